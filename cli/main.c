/* The executable's entry point: sets up OpenMP, then runs the command. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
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

static char *find_variable(const char *name)
{
    size_t size = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    return NULL;
}

/* Stands in for the C library's, since OpenMP reads its settings before main. Its idle threads would spin for
 * long, on cores that other workers need. A short spin still bridges the gaps between parallel regions. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
SG_API char *getenv(const char *name)
{
    char *value = find_variable(name);
    return !value && strcmp(name, "GOMP_SPINCOUNT") == 0 && !find_variable("OMP_WAIT_POLICY") ? "3000"
                                                                                              : value;
}

int main(int argc, char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    /* OpenMP's binding would put all of a host's workers on the same cores. Undoing it takes a fresh start.
     */
    if (sg_affinity_unbind() && self && argc > 1 && sg_cli_computes(argv[1]))
        execv(self, argv);
    int code = sg_cli_main(argc, argv, self);
    free(self);
    return code;
}
