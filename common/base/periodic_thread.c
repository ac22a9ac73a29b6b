/* The thread sleeps in poll on an eventfd, so that stopping it takes no wait. */
#include "common/base/periodic_thread.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/memory.h"

static void *run(void *context)
{
    sg_periodic_thread *periodic = context;
    for (uint64_t pause_ms = periodic->first_ms;
         poll(&(struct pollfd){periodic->stop_fd, POLLIN}, 1, (int)SG_MIN(pause_ms, INT_MAX)) <= 0;)
        pause_ms = periodic->tick(periodic->context);
    return NULL;
}

sg_status sg_periodic_thread_start(sg_periodic_thread *periodic, uint64_t first_ms,
                                   sg_periodic_function *tick, void *context, sg_error *err)
{
    *periodic = (sg_periodic_thread){tick, context, first_ms, eventfd(0, EFD_CLOEXEC)};
    if (periodic->stop_fd < 0)
        return sg_fail_errno(err, "cannot make an event descriptor");
    SG_TRY(SG_ON_FAILURE(sg_thread_start(&periodic->thread, run, periodic, err), close(periodic->stop_fd)));
    periodic->is_running = true;
    return SG_OK;
}

void sg_periodic_thread_stop(sg_periodic_thread *periodic)
{
    if (!periodic->is_running)
        return;
    eventfd_write(periodic->stop_fd, 1);
    pthread_join(periodic->thread, NULL);
    close(periodic->stop_fd);
    periodic->is_running = false;
}
