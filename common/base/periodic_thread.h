/* Calls a function repeatedly on a thread of its own, for work that must go on while the caller is busy. */
#ifndef SG_BASE_PERIODIC_THREAD_H
#define SG_BASE_PERIODIC_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/thread.h"

typedef uint64_t sg_periodic_function(void *context); /* Returns the milliseconds until the next call. */

/* Starts as {0}, and must not move. */
typedef struct {
    sg_periodic_function *tick;
    void *context;
    uint64_t first_ms;
    int stop_fd;
    pthread_t thread;
    bool is_running;
} sg_periodic_thread;

SG_NODISCARD sg_status sg_periodic_thread_start(sg_periodic_thread *periodic, uint64_t first_ms,
                                                sg_periodic_function *tick, void *context, sg_error *err);
/* Waits for a call that is under way. Does nothing to one that is not running. */
void sg_periodic_thread_stop(sg_periodic_thread *periodic);

#endif
