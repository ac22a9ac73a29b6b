/* Runs one job on a coordinator in this process. Its workers are this thread, child processes or ranks. */
#include <inttypes.h>
#include <string.h>

#include "common/base/system.h"
#include "launch/local_cluster.h"

typedef struct {
    const sg_launch *launch;
    sg_local_cluster cluster;
    bool job_is_new;
    uint64_t id, report_at_ms;
    sg_job_status summary, *reported;
} local_run;

static sg_status start(local_run *run, sg_error *err)
{
    SG_TRY(sg_local_cluster_open(&run->cluster, err));
    sg_coordinator *core = sg_server_core(run->cluster.server);
    run->job_is_new = sg_coordinator_n_jobs(core) == 0;
    SG_TRY(sg_coordinator_submit(core, run->launch->spec, &run->id, err));
    return sg_local_cluster_start_workers(&run->cluster, err);
}

static bool is_news(const local_run *run)
{
    const sg_job_status *now = &run->summary, *before = run->reported;
    return now->n_rounds_done != before->n_rounds_done || now->phase != before->phase ||
           strcmp(now->waiting_for, before->waiting_for) != 0 || sg_now_ms() >= run->report_at_ms;
}

static sg_status report(local_run *run, sg_error *err)
{
    const sg_progress_listener *listener = &run->launch->listener;
    sg_coordinator *core = sg_server_core(run->cluster.server);
    SG_TRY(sg_coordinator_job_summary(core, run->id, &run->summary, err));
    SG_TRY(sg_state_folder_poll(&run->cluster.state, &run->summary, err));
    if (!sg_job_is_over(run->summary.state) && !(listener->report && is_news(run)))
        return SG_OK;
    uint64_t first_round = sg_listener_first_round(listener, run->reported->n_rounds_done);
    sg_job_status_release(run->reported);
    SG_TRY(sg_coordinator_job_status(core, run->id, first_round, run->reported, err));
    run->reported->n_rounds_durable = run->summary.n_rounds_durable;
    run->report_at_ms = sg_now_ms() + SG_PROGRESS_INTERVAL_MS;
    if (listener->report)
        listener->report(listener->context, run->reported);
    return SG_OK;
}

static sg_status follow(local_run *run, sg_error *err)
{
    do {
        SG_TRY(sg_local_cluster_turn(&run->cluster, run->summary.n_rounds_done + run->summary.phase, err));
        SG_TRY(report(run, err));
        if (*run->launch->listener.stop || run->cluster.is_stopped)
            return sg_fail(err, SG_ECANCELLED, "stopped after %" PRIu64 " of %" PRIu64 " rounds",
                           run->summary.n_rounds_done, run->summary.n_rounds);
    } while (!sg_job_is_over(run->summary.state));
    sg_server_report(run->cluster.server);
    return sg_job_outcome(run->reported, err);
}

sg_status sg_launch_local(const sg_launch *launch, sg_job_status *status, sg_error *err)
{
    local_run run = {launch, {launch}, .reported = status};
    *status = (sg_job_status){0};
    sg_status rc = start(&run, err);
    if (rc == SG_OK)
        rc = follow(&run, err);
    sg_local_cluster_stop_workers(&run.cluster);
    if (rc == SG_OK || sg_launch_is_finished_early(launch, rc))
        rc = sg_local_cluster_deliver(&run.cluster, run.id, err);
    /* Default state goes once the model is safe, or if there is nothing in it. */
    const sg_state_folder *state = &run.cluster.state;
    bool discard = state->is_default && (rc == SG_OK || (run.job_is_new && !run.summary.n_rounds_done));
    bool is_saved = sg_local_cluster_close(&run.cluster, discard, run.id != 0);
    if (rc == SG_ECANCELLED && err && is_saved && run.summary.n_rounds_done)
        sg_error_set(err, rc, "%s; running it again resumes from %s", err->message, state->folder);
    return rc;
}
