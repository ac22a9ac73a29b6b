/* Whoever follows a job: it is told where the job stands, and may ask to stop. */
#ifndef SG_LAUNCH_WATCHER_H
#define SG_LAUNCH_WATCHER_H

#include <stdatomic.h>

#include "common/job/status.h"

enum { SG_WATCH_INTERVAL_MS = 100 };

typedef struct {
    /* May be NULL. Called after each change, and every SG_WATCH_INTERVAL_MS unless this thread is computing.
     */
    void (*report)(void *context, const sg_job_status *status);
    void *context;
    bool every_round;        /* It wants the metrics of each round, not only of the latest. */
    const atomic_bool *stop; /* Any thread, a signal handler or `report` may set it. */
} sg_watcher;

/* What to ask for, when the last report had n_rounds_seen rounds. */
static inline uint64_t sg_watcher_first_round(const sg_watcher *watcher, uint64_t n_rounds_seen)
{
    return watcher->every_round ? n_rounds_seen : UINT64_MAX;
}

#endif
