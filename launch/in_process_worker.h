/* A worker's core on the coordinator's own thread. Messages are handed over, with no socket or copy. */
#ifndef SG_LAUNCH_IN_PROCESS_WORKER_H
#define SG_LAUNCH_IN_PROCESS_WORKER_H

#include "coordinator/server.h"
#include "launch/launch.h"
#include "worker/core/core.h"

/* Starts as {0}, and must not move. */
typedef struct {
    sg_worker_config config;
    sg_worker_core *core;
    sg_worker_effects effects;
} sg_in_process_worker;

SG_NODISCARD sg_status sg_in_process_worker_start(sg_in_process_worker *worker, const sg_launch *launch,
                                                  sg_error *err);
/* Runs the worker's task, if it has one, and gives the server a turn. Returns early once *stop is set. */
SG_NODISCARD sg_status sg_in_process_worker_turn(sg_in_process_worker *worker, sg_server *server,
                                                 const atomic_bool *stop, sg_error *err);
void sg_in_process_worker_release(sg_in_process_worker *worker);

#endif
