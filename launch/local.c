/* A coordinator in this process, with its one job, and either an embedded worker or a crew. */
#include <inttypes.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "common/job/fingerprint.h"
#include "launch/crew.h"
#include "launch/embedded.h"
#include "launch/launch.h"
#include "launch/state.h"

typedef struct {
    const sg_launch *launch;
    const char *state; /* The folder, or NULL. */
    bool state_is_default, job_is_new;
    sg_server *server;
    sg_crew *crew;
    sg_embedded embedded;
    uint64_t id, report_at_ms;
    sg_job_status summary, *reported;
} local_run;

static sg_status start(local_run *run, sg_error *err)
{
    const sg_train_settings *settings = run->launch->settings;
    sg_job_spec *spec = run->launch->spec;
    sg_server_config config = {.settings = settings->coordinator,
                               .state_folder = run->state,
                               .observer = run->launch->observer,
                               .closed = true};
    if (run->state)
        SG_TRY(sg_job_identify(spec, err));
    if (settings->run.workers) {
        SG_TRY(sg_crew_new(&settings->run, &run->crew, err));
        config.listen = sg_crew_address(run->crew);
    }
    SG_TRY(sg_state_open(&config, run->state_is_default, spec, &run->server, err));
    sg_coordinator *core = sg_server_core(run->server);
    run->job_is_new = sg_coordinator_n_jobs(core) == 0;
    SG_TRY(sg_coordinator_submit(core, spec, &run->id, err));
    if (run->crew)
        return sg_crew_start(run->crew, err);
    return sg_embedded_start(&run->embedded, spec, sg_thread_count(settings->run.threads), err);
}

static sg_status take_turn(local_run *run, sg_error *err)
{
    if (!run->crew)
        return sg_embedded_turn(&run->embedded, run->server, run->launch->watcher.stop, err);
    SG_TRY(sg_crew_tend(run->crew, run->summary.n_rounds_done + run->summary.phase, err));
    return sg_server_turn(run->server, NULL, 0, SG_WATCH_INTERVAL_MS, err);
}

static bool is_news(const local_run *run)
{
    const sg_job_status *now = &run->summary, *before = run->reported;
    return now->n_rounds_done != before->n_rounds_done || now->phase != before->phase ||
           strcmp(now->waiting_for, before->waiting_for) != 0 || sg_now_ms() >= run->report_at_ms;
}

static sg_status report(local_run *run, sg_error *err)
{
    const sg_watcher *watcher = &run->launch->watcher;
    sg_coordinator *core = sg_server_core(run->server);
    SG_TRY(sg_coordinator_job_summary(core, run->id, &run->summary, err));
    if (!sg_job_is_over(run->summary.state) && !(watcher->report && is_news(run)))
        return SG_OK;
    uint64_t first_round = sg_watcher_first_round(watcher, run->reported->n_rounds_done);
    sg_job_status_release(run->reported);
    SG_TRY(sg_coordinator_job_status(core, run->id, first_round, run->reported, err));
    run->report_at_ms = sg_now_ms() + SG_WATCH_INTERVAL_MS;
    if (watcher->report)
        watcher->report(watcher->context, run->reported);
    return SG_OK;
}

static sg_status follow(local_run *run, sg_error *err)
{
    do {
        SG_TRY(take_turn(run, err));
        SG_TRY(report(run, err));
        if (*run->launch->watcher.stop)
            return sg_fail(err, SG_ECANCELLED, "stopped after %" PRIu64 " of %" PRIu64 " rounds",
                           run->summary.n_rounds_done, run->summary.n_rounds);
    } while (!sg_job_is_over(run->summary.state));
    return sg_job_outcome(&run->summary, err);
}

static sg_status deliver(local_run *run, sg_error *err)
{
    const sg_trainer *trainer;
    SG_TRY(sg_coordinator_job_trainer(sg_server_core(run->server), run->id, &trainer, err));
    if (!run->launch->model_path)
        return sg_trainer_model(trainer, run->launch->model, err);
    sg_buf file = {0};
    sg_status rc = sg_trainer_write_model(trainer, &file, err);
    if (rc == SG_OK)
        rc = sg_file_write(run->launch->model_path, sg_buf_bytes(&file), 0666, err);
    sg_buf_release(&file);
    return rc;
}

/* Default state goes once the model is safe, or if there is nothing in it; all other state is brought up to
 * date. Trouble here costs no result, so it does not replace the run's outcome. */
static void close_server(local_run *run, bool delivered)
{
    sg_error err;
    sg_status rc = SG_OK;
    if (run->state_is_default && (delivered || (run->job_is_new && !run->summary.n_rounds_done))) {
        rc = sg_server_destroy(run->server, &err);
    } else {
        if (run->state && run->id)
            rc = sg_server_checkpoint(run->server, &err);
        sg_server_close(run->server);
    }
    if (rc != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err.message);
}

sg_status sg_launch_local(const sg_launch *launch, sg_job_status *status, sg_error *err)
{
    const char *named = launch->settings->run.state;
    local_run run = {.launch = launch,
                     .state = named ? named : launch->default_state,
                     .state_is_default = !named && launch->default_state,
                     .reported = status};
    *status = (sg_job_status){0};
    sg_status rc = start(&run, err);
    if (rc == SG_OK)
        rc = follow(&run, err);
    sg_crew_stop(run.crew);
    sg_embedded_release(&run.embedded);
    if (rc == SG_OK || sg_launch_is_finished_early(launch, rc))
        rc = deliver(&run, err);
    close_server(&run, rc == SG_OK);
    sg_crew_free(run.crew);
    if (rc == SG_ECANCELLED && err && run.state && run.summary.n_rounds_done)
        sg_error_set(err, rc, "%s; running it again resumes from %s", err->message, run.state);
    return rc;
}
