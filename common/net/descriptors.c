/* Checks that enough file descriptors are left for a new socket. */
#include "common/net/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

void sg_descriptors_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* The system gives out the lowest numbers first, so the free ones are found at the top. */
sg_status sg_descriptors_check(int count, sg_error *err)
{
    int limit = getdtablesize();
    for (int fd = limit - 1; fd >= 0 && count > 0; fd--)
        count -= fcntl(fd, F_GETFD) < 0;
    if (count <= 0)
        return SG_OK;
    return sg_fail(
        err, SG_ELIMIT,
        "out of file descriptors: the limit of %d is at least %d too low; raise it with 'ulimit -n'", limit,
        count);
}
