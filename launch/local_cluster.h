/* A coordinator in this process, with its state folder and its workers: this thread, child processes or
 * ranks.
 */
#ifndef SG_LAUNCH_LOCAL_CLUSTER_H
#define SG_LAUNCH_LOCAL_CLUSTER_H

#include "launch/in_process_worker.h"
#include "launch/state_folder.h"
#include "launch/worker_processes.h"

/* Starts as {launch}, and must not move. */
typedef struct {
    const sg_launch *launch;
    sg_state_folder state;
    sg_server *server;
    sg_worker_processes *workers;
    sg_in_process_worker own_worker;
    bool is_stopped; /* By a signal to another rank. */
} sg_local_cluster;

/* Close it afterwards, whatever this returned. */
SG_NODISCARD sg_status sg_local_cluster_open(sg_local_cluster *cluster, sg_error *err);
SG_NODISCARD sg_status sg_local_cluster_start_workers(sg_local_cluster *cluster, sg_error *err);
/* Does what is due, or waits a moment. Fails if workers keep dying while `progress` stays the same. */
SG_NODISCARD sg_status sg_local_cluster_turn(sg_local_cluster *cluster, uint64_t progress, sg_error *err);
void sg_local_cluster_stop_workers(sg_local_cluster *cluster); /* But for ranks. */
/* Puts the job's model where the launch says. */
SG_NODISCARD sg_status sg_local_cluster_deliver(sg_local_cluster *cluster, uint64_t id, sg_error *err);
/* Deletes the state, or else brings it up to date if it `has_job`. Returns whether it was saved. */
bool sg_local_cluster_close(sg_local_cluster *cluster, bool discard, bool has_job);

#endif
