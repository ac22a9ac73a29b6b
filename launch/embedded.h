/* A worker's core on the coordinator's own thread. Messages are handed over, with no socket or copy. */
#ifndef SG_LAUNCH_EMBEDDED_H
#define SG_LAUNCH_EMBEDDED_H

#include "coordinator/server.h"
#include "worker/core/core.h"

/* Starts as {0}, and must not move. */
typedef struct {
    sg_worker_config config;
    sg_worker_core *core;
    sg_worker_effects effects;
} sg_embedded;

SG_NODISCARD sg_status sg_embedded_start(sg_embedded *worker, const sg_job_spec *spec, int n_threads,
                                         sg_error *err);
/* Runs the worker's task, if it has one, and gives the server a turn. Returns early once *stop is set. */
SG_NODISCARD sg_status sg_embedded_turn(sg_embedded *worker, sg_server *server, const atomic_bool *stop,
                                        sg_error *err);
void sg_embedded_release(sg_embedded *worker);

#endif
