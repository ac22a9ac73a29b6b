/* Takes an exclusive flock on a file or a folder. */
#include "common/base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/system.h"

enum { RETRY_MS = 10 };

sg_status sg_lock_take(const char *path, uint64_t patience_ms, int *fd, sg_error *err)
{
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0 && (errno == ENOENT || errno == ENOTDIR)) /* NFS locks only what is open for writing. */
        *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd < 0)
        return sg_fail_errno(err, "cannot open %s", path);
    for (uint64_t deadline_ms = sg_now_ms() + patience_ms; flock(*fd, LOCK_EX | LOCK_NB);
         poll(NULL, 0, RETRY_MS)) {
        if (errno == EWOULDBLOCK && sg_now_ms() < deadline_ms)
            continue;
        sg_status rc = errno == EWOULDBLOCK ? sg_fail(err, SG_EBUSY, "%s is locked by another process", path)
                                            : sg_fail_errno(err, "cannot lock %s", path);
        close(*fd);
        *fd = -1;
        return rc;
    }
    return SG_OK;
}
