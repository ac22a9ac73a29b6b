/* The executable's entry point: sets up OpenMP, then runs the command. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/command.h"
#include "common/base/affinity.h"

/* Stands in for the C library's. ZeroMQ's ipc listener aborts on EMFILE, but tries again on ENFILE. A server
 * keeps descriptors spare, yet a burst of clients can take them all before it has turned any away. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
SG_API int accept4(int fd, __SOCKADDR_ARG address, socklen_t *restrict size, int flags)
{
    int accepted = (int)syscall(SYS_accept4, fd, address, size, flags);
    if (accepted < 0 && errno == EMFILE)
        errno = ENFILE;
    return accepted;
}

int main(int argc, char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    /* OpenMP reads its settings before main, so changing them takes a fresh start. Its binding would put all
     * of a host's workers on the same cores. */
    bool must_restart = sg_affinity_unbind();
    if (self && argc > 1 && sg_cli_computes(argv[1])) {
        /* Idle threads spin for long, on cores that other workers need. A short spin still bridges the gaps
         * between parallel regions. */
        if (!getenv("OMP_WAIT_POLICY") && !getenv("GOMP_SPINCOUNT"))
            must_restart |= setenv("GOMP_SPINCOUNT", "3000", 1) == 0;
        if (must_restart)
            execv(self, argv);
    }
    int code = sg_cli_main(argc, argv, self);
    free(self);
    return code;
}
