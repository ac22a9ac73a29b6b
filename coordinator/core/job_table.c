/* The table of jobs, and what can be asked of one. A job is its spec and its trainer's records; the result
 * and the metrics of one that is not running are rebuilt from those when someone asks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "coordinator/core/state.h"
#include "job/spec.h"

sg_job *sg_job_find(const sg_coordinator *core, uint64_t id)
{
    for (size_t i = core->n_jobs; i-- > 0;)
        if (core->jobs[i]->id == id)
            return core->jobs[i];
    return NULL;
}

uint64_t sg_job_key(const sg_job *job)
{
    return sg_hash(sg_draw(job->id ^ job->spec_hash, job->order), sg_buf_bytes(&job->parts)) | 1;
}

sg_status sg_job_require(const sg_coordinator *core, uint64_t id, sg_job **out, sg_error *err)
{
    *out = sg_job_find(core, id);
    return *out ? SG_OK : sg_fail(err, SG_ENOTFOUND, "there is no job %016" PRIx64, id);
}

sg_status sg_job_add(sg_coordinator *core, uint64_t id, sg_job **out, sg_error *err)
{
    bool is_grown = SG_GROW(core->jobs, core->jobs_capacity, core->n_jobs + 1);
    *out = is_grown ? calloc(1, sizeof **out) : NULL;
    if (!*out)
        return sg_fail_memory(err);
    (*out)->id = id;
    (*out)->type = core->config.job_type;
    (*out)->algorithm = core->config.job_type->version;
    core->jobs[core->n_jobs++] = *out;
    return SG_OK;
}

static void unlist(sg_coordinator *core, const sg_job *job)
{
    size_t at = 0;
    while (core->jobs[at] != job)
        at++;
    memmove(core->jobs + at, core->jobs + at + 1, (--core->n_jobs - at) * sizeof *core->jobs);
}

void sg_job_close(sg_job *job)
{
    job->must_close = job->is_computing;
    if (job->is_computing)
        return;
    job->type->trainer.free(job->trainer);
    job->trainer = NULL;
}

/* One trainer is kept beside the running jobs'. */
void sg_jobs_close_idle(sg_coordinator *core)
{
    for (size_t i = 0; i < core->n_jobs; i++)
        if (!core->jobs[i]->run)
            sg_job_close(core->jobs[i]);
}

void sg_job_free(sg_job *job)
{
    job->type->trainer.free(job->trainer);
    sg_job_spec_free(job->owned_spec);
    json_decref(job->curves);
    free(job->submissions);
    free(job->warning);
    free(job->known_shards);
    sg_buf_release(&job->parts);
    sg_buf_release(&job->records);
    free(job);
}

static sg_status check_new(const sg_coordinator *core, const sg_job_spec *spec, bool is_known, sg_error *err)
{
    if (!is_known && core->n_jobs >= SG_MAX_JOBS)
        return sg_fail(err, SG_ELIMIT, "there are %d jobs already; remove old ones", SG_MAX_JOBS);
    if (spec->algorithm != spec->type->version)
        return sg_fail(err, SG_EVERSION,
                       "the job comes from an earlier version of statgrove; upgrade the client");
    if (!spec->n_shards == !spec->n_holders || spec->n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_EINVAL, "a job needs either holders, or from 1 to %d shards", SG_MAX_SHARDS);
    return SG_OK;
}

static void forget_shards(sg_job *job)
{
    free(job->known_shards);
    job->known_shards = NULL;
}

static void queue(sg_coordinator *core, sg_job *job)
{
    unlist(core, job);
    core->jobs[core->n_jobs++] = job;
    job->order = ++core->last_order;
    job->state = SG_JOB_QUEUED;
    job->failure = (sg_error){0};
    job->holder_deadline_ms = 0;
    job->aside.waiting_for[0] = '\0';
    job->least_workers = 0;
    job->has_pass = job->has_had_turn = false;
    sg_scheduler_review_soon(core);
}

static const char earlier_release[] =
    "an earlier release of statgrove began this job, and its rounds and settings stay as they were; "
    "to train afresh, remove the job or its state folder";

void sg_job_mention_release(const sg_job *job)
{
    if (job->algorithm != job->type->version)
        sg_log(SG_LOG_WARNING, "job %016" PRIx64 ": %s", job->id, earlier_release);
}

uint64_t sg_coordinator_id_for(const sg_coordinator *core, const sg_job_spec *spec)
{
    if (sg_job_find(core, sg_job_id(spec)))
        return sg_job_id(spec);
    for (size_t i = core->n_jobs; i-- > 0;) {
        const sg_job *job = core->jobs[i];
        /* A job on held data that is over says nothing about the data of today. */
        bool is_of_use = !sg_job_is_over(job->state) || (job->n_rounds_done && !spec->n_holders);
        if (job->algorithm != job->type->version && is_of_use && sg_job_asks_the_same(job->spec, spec))
            return job->id;
    }
    return sg_job_id(spec);
}

static sg_status encode(const sg_coordinator *core, const sg_job_spec *spec, sg_blob **out, sg_error *err)
{
    SG_SCOPED(sg_buf) bytes = {0};
    *out = NULL;
    SG_TRY(core->config.epoch ? sg_job_spec_write(spec, &bytes, err) : SG_OK);
    return sg_blob_adopt(&bytes, out, err);
}

/* The stored spec keeps the version that began the job, so that the job is found again after a restart. */
static void store_spec(sg_coordinator *core, sg_job *job, sg_blob *encoded)
{
    if (job->algorithm == job->spec->algorithm) {
        sg_journal_put_spec(core, job, encoded);
        return;
    }
    sg_job_spec stored = *job->spec;
    stored.algorithm = job->algorithm;
    if (encode(core, &stored, &encoded, &core->fatal) == SG_OK)
        sg_journal_put_spec(core, job, encoded);
    sg_blob_unref(encoded);
}

static bool keeps_its_spec(const sg_job *job)
{
    return job->spec && (job->state == SG_JOB_RUNNING || job->state == SG_JOB_SUCCEEDED);
}

bool sg_job_submit_must_wait(const sg_coordinator *core, const sg_job_spec *spec)
{
    const sg_job *job = sg_job_find(core, sg_coordinator_id_for(core, spec));
    return job && job->n_works && !keeps_its_spec(job);
}

static sg_status note_submission(sg_coordinator *core, sg_job *job, const sg_job_spec *spec, sg_submission by,
                                 sg_error *err)
{
    by.priority = SG_MAX(spec->priority, 1);
    sg_copy_printable(by.name, sizeof by.name, sg_bytes_of_text(spec->name ? spec->name : ""));
    sg_status rc = sg_submission_add(job, &by, err);
    if (rc == SG_ENOMEM)
        sg_core_out_of_memory(core);
    SG_TRY(rc);
    if (!core->config.closed)
        sg_log(SG_LOG_INFO, "%s submitted job %016" PRIx64 " as '%s'", sg_who_or_someone(by.submitter),
               job->id, by.name);
    sg_job_mention_release(job);
    sg_journal_touch(core, job, core->checkpoint_ms);
    return SG_OK;
}

sg_status sg_job_submit(sg_coordinator *core, const sg_job_spec *spec, sg_job_spec *owned_spec,
                        sg_blob *encoded, sg_submission by, uint64_t *id, sg_error *err)
{
    *id = sg_coordinator_id_for(core, spec);
    sg_job *job = sg_job_find(core, *id);
    const sg_submission *known = job ? sg_submission_find(job, by.id) : NULL;
    bool is_repeat = known && by.token && known->token == by.token;
    bool stays = job && (keeps_its_spec(job) || (job->spec && is_repeat));
    sg_status rc = check_new(core, spec, job != NULL, err);
    if (rc == SG_OK && !job)
        rc = sg_job_add(core, *id, &job, err);
    if (rc == SG_OK && !is_repeat)
        rc = note_submission(core, job, spec, by, err);
    if (rc != SG_OK || stays) {
        sg_job_spec_free(owned_spec);
        return rc;
    }
    assert(!job->n_works);
    sg_job_close(job);
    sg_job_spec_free(job->owned_spec);
    job->spec = spec;
    job->owned_spec = owned_spec;
    job->lacks_initial_result = false;
    forget_shards(job);
    job->n_rounds = *(const uint64_t *)(const void *)((const char *)spec->params + spec->type->rounds_offset);
    if (!job->order || sg_job_is_over(job->state))
        queue(core, job);
    store_spec(core, job, encoded);
    return SG_OK;
}

sg_status sg_coordinator_submit(sg_coordinator *core, const sg_job_spec *spec, uint64_t *id, sg_error *err)
{
    if (sg_job_submit_must_wait(core, spec))
        return sg_fail(err, SG_EBUSY, "the job is still in use; try again");
    sg_blob *encoded;
    SG_TRY(encode(core, spec, &encoded, err));
    sg_status rc = sg_job_submit(core, spec, NULL, encoded, (sg_submission){.id = 1}, id, err);
    sg_blob_unref(encoded);
    return rc;
}

sg_status sg_job_shards(const sg_job *job, sg_job_shard **shards, size_t *n_shards, sg_error *err)
{
    const sg_job_spec *spec = job->spec;
    if (spec->n_holders)
        return sg_holders_shards(job, shards, n_shards, err);
    *shards = calloc(spec->n_shards, sizeof **shards);
    if (!*shards)
        return sg_fail_memory(err);
    *n_shards = spec->n_shards;
    for (size_t i = 0; i < spec->n_shards; i++)
        (*shards)[i] = (sg_job_shard){spec->shard_sets[i], sg_shard_size(spec->shards[i]),
                                      sg_shard_memory_bytes(spec->shards[i])};
    return SG_OK;
}

static sg_status new_trainer(sg_job *job, sg_error *err)
{
    sg_job_shard *shards = NULL;
    size_t n_shards = 0;
    sg_status rc = sg_job_shards(job, &shards, &n_shards, err);
    uint32_t *sets = calloc(n_shards + 1, sizeof *sets);
    if (rc == SG_OK && !sets)
        rc = sg_fail_memory(err);
    for (size_t i = 0; rc == SG_OK && i < n_shards; i++)
        sets[i] = shards[i].set;
    if (rc == SG_OK)
        rc = job->type->trainer.create(job->spec, sets, n_shards, &job->trainer, err);
    free(sets);
    free(shards);
    return rc;
}

sg_status sg_job_open(sg_job *job, sg_error *err)
{
    if (job->trainer)
        return SG_OK;
    if (!job->spec)
        return sg_fail(err, SG_EVERSION, "job %016" PRIx64 " was stored by another version", job->id);
    if (job->is_unloaded)
        return sg_fail(err, SG_EBUSY, "the rounds of job %016" PRIx64 " are not in memory", job->id);
    sg_status rc = new_trainer(job, err);
    for (sg_cursor records = sg_cursor_of(sg_buf_bytes(&job->records)); rc == SG_OK && records.left;)
        rc = job->type->trainer.restore(job->trainer, sg_cursor_sized(&records), err);
    return SG_KEEP_IF_OK(rc, &job->trainer, job->type->trainer.free);
}

/* For a caller in this process, who waits for it. */
static sg_status open_now(sg_coordinator *core, sg_job *job, sg_error *err)
{
    if (!job->trainer)
        sg_jobs_close_idle(core);
    return sg_job_open(job, err);
}

static void write_warning(const sg_job *job, char *out, size_t size)
{
    int length = 0;
    if (job->has_timed_out)
        length = snprintf(out, size,
                          "the time limit of %g s ended the job after %" PRIu64 " of %" PRIu64 " rounds",
                          (double)job->spec->time_limit_ms / 1000, job->n_rounds_done, job->n_rounds);
    char doubt[sizeof((sg_job_status *)0)->warning] = "";
    if (job->type->trainer.warning)
        job->type->trainer.warning(job->trainer, doubt, sizeof doubt);
    snprintf(out + length, size - (size_t)length, "%s%s", length && doubt[0] ? "; " : "", doubt);
}

static void keep_warning(sg_coordinator *core, sg_job *job)
{
    char text[2 * sizeof((sg_job_status *)0)->warning];
    write_warning(job, text, sizeof text);
    if (text[0] && !(job->warning = strdup(text)))
        sg_core_out_of_memory(core);
}

void sg_job_end(sg_coordinator *core, sg_job *job, sg_job_state state, const sg_error *failure)
{
    if (state == SG_JOB_SUCCEEDED)
        keep_warning(core, job);
    forget_shards(job);
    sg_scheduler_review_soon(core);
    job->end_order = ++core->last_order;
    job->state = state;
    job->was_running = false;
    if (failure) {
        job->failure.status = failure->status;
        sg_copy_printable(job->failure.message, sizeof job->failure.message,
                          sg_bytes_of_text(failure->message));
    }
    sg_curves_keep(core, job);
    sg_journal_unload_soon(core);
    if (state != SG_JOB_SUCCEEDED)
        sg_job_close(job);
    /* In a closed cluster the caller tells the user, and usually deletes the store next. */
    sg_journal_touch(core, job, core->config.closed ? core->checkpoint_ms : 0);
    if (core->config.closed)
        return;
    if (failure)
        sg_core_fault(core, "job %016" PRIx64 " failed: %s", job->id, failure->message);
    else
        sg_log(SG_LOG_INFO, "job %016" PRIx64 " is over: %s", job->id, sg_job_state_name(state));
}

void sg_job_cancel(sg_coordinator *core, sg_job *job, uint64_t submission, const char *who)
{
    if (sg_job_is_over(job->state))
        return;
    if (sg_submissions_cancel(core, job, submission, who))
        sg_journal_touch(core, job, 0);
    else if (job->run)
        sg_run_end(job->run, SG_JOB_CANCELLED, NULL);
    else
        sg_job_end(core, job, SG_JOB_CANCELLED, NULL);
}

void sg_job_set_aside(sg_coordinator *core, sg_job *job, sg_job_state state)
{
    if (job->run)
        sg_run_vacate(job->run);
    job->state = state;
    job->was_running = job->had_workers = false;
    sg_curves_keep(core, job);
    sg_job_close(job);
    sg_journal_unload_soon(core);
    sg_scheduler_review_soon(core);
}

void sg_job_pause(sg_coordinator *core, sg_job *job, const char *who)
{
    if (job->state != SG_JOB_QUEUED && job->state != SG_JOB_RUNNING)
        return;
    sg_log(SG_LOG_INFO, "%s paused job %016" PRIx64, who, job->id);
    sg_job_set_aside(core, job, SG_JOB_PAUSED);
    snprintf(job->paused_by, sizeof job->paused_by, "%s", who);
    job->holder_deadline_ms = 0;
    job->aside.waiting_for[0] = '\0';
    sg_journal_touch(core, job, 0);
}

void sg_job_resume(sg_coordinator *core, sg_job *job, const char *who)
{
    if (job->state != SG_JOB_PAUSED)
        return;
    sg_log(SG_LOG_INFO, "%s resumed job %016" PRIx64, who, job->id);
    job->state = SG_JOB_QUEUED;
    job->has_had_turn = false;
    sg_scheduler_review_soon(core);
    sg_journal_touch(core, job, 0);
}

sg_status sg_coordinator_cancel(sg_coordinator *core, uint64_t id, sg_error *err)
{
    sg_job *job;
    SG_TRY(sg_job_require(core, id, &job, err));
    sg_job_cancel(core, job, 0, "the coordinator's own process");
    return SG_OK;
}

sg_status sg_coordinator_remove(sg_coordinator *core, uint64_t id, sg_error *err)
{
    sg_job *job;
    SG_TRY(sg_job_require(core, id, &job, err));
    if (!sg_job_is_over(job->state))
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " is %s; cancel it first", id,
                       sg_job_state_name(job->state));
    if (job->n_works)
        return sg_fail(err, SG_EBUSY, "the job is still in use; try again");
    sg_journal_delete(core, job);
    unlist(core, job);
    sg_job_free(job);
    return SG_OK;
}

size_t sg_coordinator_n_jobs(const sg_coordinator *core)
{
    return core->n_jobs;
}

uint64_t sg_coordinator_job_id(const sg_coordinator *core, size_t index)
{
    return core->jobs[index]->id;
}

const sg_job_spec *sg_coordinator_job_spec(const sg_coordinator *core, uint64_t id)
{
    const sg_job *job = sg_job_find(core, id);
    return job ? job->spec : NULL;
}

static void describe_turn(const sg_coordinator *core, char *out, size_t size)
{
    size_t n_running = 0;
    for (size_t i = 0; i < core->n_runs; i++) {
        const sg_job *job = core->runs[i]->job;
        if (job && !n_running++)
            snprintf(out, size, "its turn; job %016" PRIx64 " is running", job->id);
    }
    if (n_running > 1)
        snprintf(out, size, "its turn; %zu jobs are running", n_running);
}

void sg_job_summarize(const sg_coordinator *core, const sg_job *job, sg_job_status *out)
{
    const sg_run *run = job->run;
    const sg_submission *leading = sg_submission_leading(job);
    *out = (sg_job_status){.id = job->id,
                           .state = job->state,
                           .phase = job->phase,
                           .n_rounds_done = job->n_rounds_done,
                           .n_rounds = job->n_rounds,
                           .n_rounds_durable = job->n_rounds_durable,
                           .n_rounds_resumed = job->n_rounds_resumed,
                           .priority = leading->priority,
                           .running_s = (double)job->running_ms / 1000,
                           .time_limit_s = job->spec ? (double)job->spec->time_limit_ms / 1000 : 0,
                           .has_timed_out = job->has_timed_out,
                           .failure = job->failure};
    memcpy(out->name, leading->name, sizeof out->name);
    memcpy(out->submitter, leading->submitter, sizeof out->submitter);
    memcpy(out->cancelled_by, leading->cancelled_by, sizeof out->cancelled_by);
    if (job->warning)
        snprintf(out->warning, sizeof out->warning, "%s", job->warning);
    if (job->state == SG_JOB_PAUSED)
        snprintf(out->waiting_for, sizeof out->waiting_for, "'job resume', since %s paused it",
                 job->paused_by);
    if (job->state == SG_JOB_QUEUED && sg_job_is_held_up(core, job))
        memcpy(out->waiting_for, job->aside.waiting_for, sizeof out->waiting_for);
    else if (job->state == SG_JOB_QUEUED)
        describe_turn(core, out->waiting_for, sizeof out->waiting_for);
    if (!run)
        return;
    sg_run_describe_wait(run, out->waiting_for, sizeof out->waiting_for);
    for (size_t i = 0; i < run->n_workers; i++)
        out->n_workers += run->workers[i]->job_key == run->key && run->workers[i]->shards.count;
}

sg_status sg_coordinator_job_summary(const sg_coordinator *core, uint64_t id, sg_job_status *out,
                                     sg_error *err)
{
    sg_job *job;
    *out = (sg_job_status){0};
    SG_TRY(sg_job_require(core, id, &job, err));
    sg_job_summarize(core, job, out);
    return SG_OK;
}

sg_status sg_coordinator_job_status(sg_coordinator *core, uint64_t id, uint64_t from_round,
                                    sg_job_status *out, sg_error *err)
{
    sg_job *job;
    *out = (sg_job_status){0};
    SG_TRY(sg_job_require(core, id, &job, err));
    if (job->n_records) /* Records that cannot be read must not hide the job's state, which says so. */
        open_now(core, job, NULL);
    return sg_job_describe(core, job, from_round, out, err);
}

sg_status sg_job_describe(const sg_coordinator *core, const sg_job *job, uint64_t from_round,
                          sg_job_status *out, sg_error *err)
{
    sg_job_summarize(core, job, out);
    out->metrics = json_array();
    out->submissions = sg_submissions_to_json(job);
    if (!out->metrics || !out->submissions)
        return sg_fail_memory(err);
    if (!job->trainer)
        return SG_OK;
    sg_trainer_progress progress = job->type->trainer.progress(job->trainer);
    out->data_report = json_incref(progress.data_report);
    out->n_trial_rounds = SG_MIN(progress.n_trial_rounds, out->n_rounds_done);
    out->validation = json_incref(progress.validation);
    if (job->state == SG_JOB_SUCCEEDED && !job->warning) /* Earlier releases stored none. */
        write_warning(job, out->warning, sizeof out->warning);
    if (!out->warning[0] && job->algorithm != job->type->version && !core->config.closed)
        snprintf(out->warning, sizeof out->warning, "%s", earlier_release);
    if (progress.best_round)
        out->best = json_pack("{sI so}", "round", (json_int_t)progress.best_round, "metrics",
                              job->type->trainer.metrics(job->trainer, progress.best_round - 1));
    uint64_t last_round = progress.n_rounds_done ? progress.n_rounds_done - 1 : 0;
    for (uint64_t round = SG_MIN(from_round, last_round); round < progress.n_rounds_done; round++)
        if (json_array_append_new(out->metrics, job->type->trainer.metrics(job->trainer, round)))
            return sg_fail_memory(err);
    return SG_OK;
}

sg_status sg_coordinator_job_trainer(sg_coordinator *core, uint64_t id, const sg_trainer **out, sg_error *err)
{
    sg_job *job;
    SG_TRY(sg_job_require(core, id, &job, err));
    if (!job->n_records)
        return sg_fail(err, SG_ENOTFOUND, "job %016" PRIx64 " has no %s yet", id, job->type->result_name);
    SG_TRY(open_now(core, job, err));
    *out = job->trainer;
    return SG_OK;
}

sg_status sg_coordinator_job_result(sg_coordinator *core, uint64_t id, sg_buf *out, sg_error *err)
{
    const sg_trainer *trainer;
    SG_TRY(sg_coordinator_job_trainer(core, id, &trainer, err));
    return core->config.job_type->trainer.write_result(trainer, out, err);
}
