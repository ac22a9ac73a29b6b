/* Runs one job on a coordinator in this process. Its workers are this thread, child processes or ranks. */
#include <inttypes.h>
#include <string.h>

#include "boost/job.h"
#include "boost/trainer/trainer.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "data/formats/output.h"
#include "launch/in_process_worker.h"
#include "launch/launch.h"
#include "launch/state_folder.h"
#include "launch/worker_processes.h"

typedef struct {
    const sg_launch *launch;
    sg_state_folder state;
    bool job_is_new, is_stopped; /* The latter by a signal to another rank. */
    sg_server *server;
    sg_worker_processes *workers;
    sg_in_process_worker own_worker;
    uint64_t id, report_at_ms;
    sg_job_status summary, *reported;
} local_run;

static sg_status start(local_run *run, sg_error *err)
{
    const sg_train_settings *settings = run->launch->settings;
    sg_job_spec *spec = run->launch->spec;
    sg_leader *leader = run->launch->leader;
    sg_server_config config = {.job_type = &sg_boost_job,
                               .settings = settings->coordinator,
                               .observer = run->launch->observer,
                               .closed = true};
    if (leader) {
        config.listen = sg_leader_address(leader);
        spec->n_workers_expected = sg_leader_rank(leader)->place.n_ranks;
    } else if (settings->run.workers) {
        SG_TRY(sg_worker_processes_new(&settings->run, &run->workers, err));
        config.listen = sg_worker_processes_address(run->workers);
    }
    SG_TRY(sg_state_folder_open(&run->state, run->launch, config, &run->server, err));
    sg_coordinator *core = sg_server_core(run->server);
    run->job_is_new = sg_coordinator_n_jobs(core) == 0;
    SG_TRY(sg_coordinator_submit(core, spec, &run->id, err));
    if (leader)
        return sg_leader_start_work(leader, sg_server_endpoint(run->server), err);
    if (run->workers)
        return sg_worker_processes_start(run->workers, err);
    return sg_in_process_worker_start(&run->own_worker, run->launch, err);
}

static sg_status take_turn(local_run *run, sg_error *err)
{
    const sg_launch *launch = run->launch;
    /* No rank is replaced, so a job that does not fit on those that are left must not wait for more. */
    if (launch->leader)
        SG_TRY(sg_leader_poll(launch->leader, &launch->spec->n_workers_expected, &run->is_stopped, err));
    else if (run->workers)
        SG_TRY(sg_worker_processes_replace_dead(run->workers, run->summary.n_rounds_done + run->summary.phase,
                                                err));
    else
        return sg_in_process_worker_turn(&run->own_worker, run->server, launch->listener.stop, err);
    return sg_server_turn(run->server, NULL, 0, SG_PROGRESS_INTERVAL_MS, err);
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
    sg_coordinator *core = sg_server_core(run->server);
    SG_TRY(sg_coordinator_job_summary(core, run->id, &run->summary, err));
    SG_TRY(sg_state_folder_poll(&run->state, &run->summary, err));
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
        SG_TRY(take_turn(run, err));
        SG_TRY(report(run, err));
        if (*run->launch->listener.stop || run->is_stopped)
            return sg_fail(err, SG_ECANCELLED, "stopped after %" PRIu64 " of %" PRIu64 " rounds",
                           run->summary.n_rounds_done, run->summary.n_rounds);
    } while (!sg_job_is_over(run->summary.state));
    sg_server_report(run->server);
    return sg_job_outcome(run->reported, err);
}

static sg_status deliver(local_run *run, sg_error *err)
{
    const sg_trainer *trainer;
    SG_TRY(sg_coordinator_job_trainer(sg_server_core(run->server), run->id, &trainer, err));
    if (!run->launch->model_path)
        return sg_trainer_model(trainer, run->launch->model, err);
    SG_SCOPED(sg_buf) file = {0};
    SG_TRY(sg_trainer_write_model(trainer, &file, err));
    return sg_named_output_write(run->launch->model_path, SG_CONTENT_JSON, sg_buf_bytes(&file), err);
}

static bool succeeds_or_warns(sg_status rc, const sg_error *err)
{
    if (rc != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err->message);
    return rc == SG_OK;
}

/* Default state goes once the model is safe, or if there is nothing in it; all other state is brought up to
 * date, before all else, as a launcher gives little time after SIGTERM. Trouble here costs no result, so it
 * does not replace the run's outcome. Returns whether the state was saved. */
static bool close_server(local_run *run, bool delivered)
{
    sg_error err;
    sg_state_folder *state = &run->state;
    bool discard = state->is_default && (delivered || (run->job_is_new && !run->summary.n_rounds_done));
    bool is_saved = !discard && state->folder && run->id &&
                    succeeds_or_warns(sg_state_folder_save(state, run->server, &err), &err);
    if (run->launch->leader)
        sg_leader_end_work(run->launch->leader);
    succeeds_or_warns(sg_state_folder_close(state, run->server, discard, &err), &err);
    return is_saved;
}

sg_status sg_launch_local(const sg_launch *launch, sg_job_status *status, sg_error *err)
{
    local_run run = {.launch = launch, .reported = status};
    *status = (sg_job_status){0};
    sg_status rc = start(&run, err);
    if (rc == SG_OK)
        rc = follow(&run, err);
    sg_worker_processes_stop(run.workers);
    sg_in_process_worker_release(&run.own_worker);
    if (rc == SG_OK || sg_launch_is_finished_early(launch, rc))
        rc = deliver(&run, err);
    bool is_saved = close_server(&run, rc == SG_OK);
    sg_worker_processes_free(run.workers);
    if (rc == SG_ECANCELLED && err && is_saved && run.summary.n_rounds_done)
        sg_error_set(err, rc, "%s; running it again resumes from %s", err->message, run.state.folder);
    return rc;
}
