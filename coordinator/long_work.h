/* Threads for computations that are too long for the core's queue, where all others would wait behind them.
 */
#ifndef SG_COORDINATOR_LONG_WORK_H
#define SG_COORDINATOR_LONG_WORK_H

#include "coordinator/core/service.h"

/* Starts as {.fd = -1}. Only the loop calls these. */
typedef struct {
    struct sg_long_computation *pending;
    int fd; /* While any is pending, it becomes readable when one has run. */
} sg_long_work;

/* The first argument is an sg_long_work. `end` may be NULL. */
void sg_long_work_add(void *context, sg_computation computation);
/* Ends those that have run, and starts others. */
void sg_long_work_poll(sg_long_work *work);
/* Waits until all have run, and ends none. */
void sg_long_work_release(sg_long_work *work);

#endif
