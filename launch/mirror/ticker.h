/* Calls a function again and again on a thread of its own, so that a slow file server holds up nothing else.
 */
#ifndef SG_MIRROR_TICKER_H
#define SG_MIRROR_TICKER_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/thread.h"

typedef uint64_t sg_tick(void *context); /* Returns the milliseconds until the next call. */

/* Starts as {0}, and must not move. */
typedef struct {
    sg_tick *tick;
    void *context;
    uint64_t first_ms;
    int stop_fd;
    pthread_t thread;
    bool is_running;
} sg_ticker;

SG_NODISCARD sg_status sg_ticker_start(sg_ticker *ticker, uint64_t first_ms, sg_tick *tick, void *context,
                                       sg_error *err);
/* Waits for a call that is under way. Does nothing to one that is not running. */
void sg_ticker_stop(sg_ticker *ticker);

#endif
