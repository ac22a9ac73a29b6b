/* Runs one job to its end: in this process, on local workers, on ranks or on a cluster. */
#ifndef SG_LAUNCH_LAUNCH_H
#define SG_LAUNCH_LAUNCH_H

#include <statgrove/model.h>

#include "client/job_client.h"
#include "coordinator/observer.h"
#include "launch/options_to_spec.h"
#include "launch/ranks/leader.h"

typedef struct {
    const sg_train_settings *settings;
    sg_job_spec *spec;
    const char *submitted; /* On a cluster, in place of a spec: the id or the name of a job to follow. */
    sg_progress_listener listener;
    const sg_observer *observer; /* Of a coordinator in this process. May be NULL. */
    sg_leader *leader;           /* If not NULL, this is rank 0 and the ranks are the workers. */
    bool owns_process;  /* So a limit on memory is one on the whole process, not on what the job adds. */
    bool has_many_jobs; /* A sweep: they share the workers, the state and the data of `spec`. */
    /* For checkpoints if the settings name no folder, or NULL for none. It is removed on success. */
    const char *default_state;
    /* Where the model goes: to this file or, if that is NULL, to *model. */
    const char *model_path;
    sg_model **model;
    const uint64_t
        *n_rounds_kept; /* If it is there and not 0, a stop gives the model of the rounds so far. */
} sg_launch;

static inline bool sg_launch_is_finished_early(const sg_launch *launch, sg_status status)
{
    return status == SG_ECANCELLED && launch->n_rounds_kept && *launch->n_rounds_kept;
}

/* Both give SG_ECANCELLED if the listener stops them, and a failed job's first cause. Release *status
 * afterwards, whatever they returned. */
SG_NODISCARD sg_status sg_launch_local(const sg_launch *launch, sg_job_status *status, sg_error *err);
SG_NODISCARD sg_status sg_launch_remote(const sg_launch *launch, sg_job_status *status, sg_error *err);

/* Asks a cluster for a job's model, and puts that where the launch says. */
SG_NODISCARD sg_status sg_launch_fetch(const sg_launch *launch, sg_job_client *client, sg_JobRequest request,
                                       sg_error *err);
/* Leaves the job to the cluster. */
SG_NODISCARD sg_status sg_launch_detached(const sg_launch *launch, sg_job_status *status, sg_error *err);

static inline sg_status sg_launch_run(const sg_launch *launch, sg_job_status *status, sg_error *err)
{
    return launch->settings->net.endpoint ? sg_launch_remote(launch, status, err)
                                          : sg_launch_local(launch, status, err);
}

#endif
