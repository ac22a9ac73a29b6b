/* A callback that is told where a job stands, and a flag by which its owner asks to stop. */
#ifndef SG_CLIENT_PROGRESS_LISTENER_H
#define SG_CLIENT_PROGRESS_LISTENER_H

#include <stdatomic.h>

#include "job/status.h"

enum { SG_PROGRESS_INTERVAL_MS = 100 };

typedef struct {
    /* May be NULL. Called after each change, and every SG_PROGRESS_INTERVAL_MS unless this thread is
     * computing.
     */
    void (*report)(void *context, const sg_job_status *status);
    void *context;
    bool every_round;        /* It wants the metrics of each round, not only of the latest. */
    const atomic_bool *stop; /* Any thread, a signal handler or `report` may set it. */
} sg_progress_listener;

/* What to ask for, when the last report had n_rounds_seen rounds. */
static inline uint64_t sg_listener_first_round(const sg_progress_listener *listener, uint64_t n_rounds_seen)
{
    return listener->every_round ? n_rounds_seen : UINT64_MAX;
}

#endif
