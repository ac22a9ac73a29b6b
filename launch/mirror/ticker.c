#include "launch/mirror/ticker.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/memory.h"

static void *run(void *context)
{
    sg_ticker *ticker = context;
    for (uint64_t pause_ms = ticker->first_ms;
         poll(&(struct pollfd){ticker->stop_fd, POLLIN}, 1, (int)SG_MIN(pause_ms, INT_MAX)) <= 0;)
        pause_ms = ticker->tick(ticker->context);
    return NULL;
}

sg_status sg_ticker_start(sg_ticker *ticker, uint64_t first_ms, sg_tick *tick, void *context, sg_error *err)
{
    *ticker = (sg_ticker){tick, context, first_ms, eventfd(0, EFD_CLOEXEC)};
    if (ticker->stop_fd < 0)
        return sg_fail_errno(err, "cannot make an event descriptor");
    sg_status rc = sg_thread_start(&ticker->thread, run, ticker, err);
    ticker->is_running = rc == SG_OK;
    if (rc != SG_OK)
        close(ticker->stop_fd);
    return rc;
}

void sg_ticker_stop(sg_ticker *ticker)
{
    if (!ticker->is_running)
        return;
    eventfd_write(ticker->stop_fd, 1);
    pthread_join(ticker->thread, NULL);
    close(ticker->stop_fd);
    ticker->is_running = false;
}
