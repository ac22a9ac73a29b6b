/* Worker processes on this machine. They cannot outlive the thread that started them, and nothing of theirs
 * stays on disk, however it ends. */
#ifndef SG_LAUNCH_WORKER_PROCESSES_H
#define SG_LAUNCH_WORKER_PROCESSES_H

#include "common/base/error.h"
#include "launch/options_to_spec.h"

typedef struct sg_worker_processes sg_worker_processes;

/* Makes a private folder for the coordinator's socket. `keep_data`: from one job to the next. */
SG_NODISCARD sg_status sg_worker_processes_new(const sg_run_options *options, bool keep_data,
                                               sg_worker_processes **out, sg_error *err);
const sg_net_settings *sg_worker_processes_address(const sg_worker_processes *workers);
/* Once the coordinator listens at that address: starts the workers and removes the folder. */
SG_NODISCARD sg_status sg_worker_processes_start(sg_worker_processes *workers, sg_error *err);
/* Replaces those that have died. Fails if they keep dying while `progress` stays the same. */
SG_NODISCARD sg_status sg_worker_processes_replace_dead(sg_worker_processes *workers, uint64_t progress,
                                                        sg_error *err);
/* Both kill the workers, and accept NULL. The address stays reserved until they are freed, so close
 * the coordinator before that. */
void sg_worker_processes_stop(sg_worker_processes *workers);
void sg_worker_processes_free(sg_worker_processes *workers);

#endif
