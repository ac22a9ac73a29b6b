/* The job API over the wire. Every request may come twice, and gets one reply each time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "coordinator/core/state.h"

enum { MAX_WAITING = 1024, MAX_WAIT_MS = 60 * 1000 };

typedef struct {
    sg_coordinator *core;
    sg_waiting_request asked; /* A handler that must wait says so here. */
    sg_buf reply;
} exchange;

/* Releases the value. */
static sg_status reply_json(exchange *call, json_t *value, sg_error *err)
{
    sg_json_write(value, 0, &call->reply);
    json_decref(value);
    return sg_buf_status(&call->reply, err);
}

/* The submission that a request follows, if that is cancelled; else NULL. */
static const sg_submission *find_cancelled(const sg_waiting_request *asked, const sg_job *job)
{
    const sg_submission *own = sg_submission_find(job, asked->request.submission);
    return asked->reply.type == sg_ClusterType_MSG_JOB_SHOW && own && own->cancelled_by[0] ? own : NULL;
}

static bool is_over_for(const sg_waiting_request *asked, const sg_job *job)
{
    return sg_job_is_over(job->state) || find_cancelled(asked, job);
}

/* An end that a crash could undo is not told, unless the store is failing and would never let it be. */
static void hold_if_just_over(exchange *call, const sg_job *job)
{
    call->asked.needs_commit |= is_over_for(&call->asked, job) && (job->is_dirty || job->is_committing) &&
                                call->core->journal.failure.status == SG_OK;
}

static void resume(sg_coordinator *core, size_t at, sg_blob *bytes, const sg_error *error);

static void work_ended(sg_coordinator *core, sg_work *work)
{
    /* Records that cannot be read must not hide the job's state, which says so. */
    bool has_failed = work->failure.status != SG_OK && work->run != sg_work_open_job;
    for (size_t i = core->n_waiting; i-- > 0;)
        if (core->waiting[i].ticket == work->ticket)
            resume(core, i, work->bytes, has_failed ? &work->failure : NULL);
}

/* Has the request wait for the job's stored records if they are not in memory, and otherwise for `run`. */
static void wait_for(exchange *call, sg_job *job, sg_status (*run)(sg_work *work, sg_error *err))
{
    sg_waiting_request *asked = &call->asked;
    if ((asked->ticket = sg_journal_load(call->core, job)))
        return;
    asked->ticket = ++call->core->last_ticket;
    asked->has_tried_to_open = true;
    sg_work_add(call->core, (sg_work){.job = job,
                                      .run = run,
                                      .end = work_ended,
                                      .ticket = asked->ticket,
                                      .packed = asked->request.packed});
}

static sg_status show(exchange *call, sg_error *err)
{
    sg_job *job;
    SG_TRY(sg_job_require(call->core, call->asked.request.job, &job, err));
    if ((call->asked.is_deferred = job->is_computing))
        return SG_OK;
    /* Many may be following jobs that wait for their turn, and have seen their rounds already. */
    bool has_seen_all = job->state == SG_JOB_QUEUED && call->asked.request.wait_ms &&
                        call->asked.request.from_round >= job->n_rounds_done;
    if (job->n_records && !job->trainer && !call->asked.has_tried_to_open && !has_seen_all) {
        wait_for(call, job, sg_work_open_job);
        return SG_OK;
    }
    sg_job_status status;
    sg_status rc = sg_job_describe(call->core, job, call->asked.request.from_round, &status, err);
    const sg_submission *cancelled = find_cancelled(&call->asked, job);
    if (cancelled) {
        status.state = SG_JOB_CANCELLED;
        status.failure.status = SG_OK;
        status.waiting_for[0] = '\0';
        memcpy(status.cancelled_by, cancelled->cancelled_by, sizeof status.cancelled_by);
    }
    if (!call->asked.request.with_report) {
        json_decref(status.data_report);
        status.data_report = NULL;
    }
    if (rc == SG_OK)
        rc = reply_json(call, sg_job_status_to_json(call->core->config.job_type, &status), err);
    sg_job_status_release(&status);
    hold_if_just_over(call, job);
    return rc;
}

static sg_status submit_checked(exchange *call, sg_error *err)
{
    sg_waiting_request *asked = &call->asked;
    sg_job_spec *spec = asked->spec;
    if ((asked->is_deferred = sg_job_submit_must_wait(call->core, spec)))
        return SG_OK;
    SG_TRY(sg_uploads_claim(call->core, spec, err));
    asked->spec = NULL;
    sg_submission by = {.id = SG_MAX(asked->request.submission, 1),
                        .token = sg_draw(asked->reply.sender, asked->reply.sequence) | 1};
    memcpy(by.submitter, asked->request.who, sizeof by.submitter);
    SG_TRY(sg_job_submit(call->core, spec, spec, asked->encoded_spec, by, &asked->request.job, err));
    return show(call, err);
}

static sg_status submit(exchange *call, sg_error *err)
{
    sg_waiting_request *asked = &call->asked;
    SG_TRY(
        sg_job_spec_read(call->core->config.job_type, sg_blob_bytes(asked->encoded_spec), &asked->spec, err));
    asked->ticket = sg_reads_check_paths(call->core, asked->spec);
    return asked->ticket ? SG_OK : submit_checked(call, err);
}

/* Cancels, pauses or resumes it. */
static sg_status change_job(exchange *call, sg_error *err)
{
    const sg_JobRequest *request = &call->asked.request;
    const char *who = sg_who_or_someone(request->who);
    uint32_t type = call->asked.reply.type;
    sg_job *job;
    SG_TRY(sg_job_require(call->core, request->job, &job, err));
    if (type == sg_ClusterType_MSG_JOB_CANCEL)
        sg_job_cancel(call->core, job, request->submission, who);
    else
        (type == sg_ClusterType_MSG_JOB_PAUSE ? sg_job_pause : sg_job_resume)(call->core, job, who);
    return show(call, err);
}

static sg_status remove_job(exchange *call, sg_error *err)
{
    const sg_JobRequest *request = &call->asked.request;
    sg_job *job;
    SG_TRY(sg_job_require(call->core, request->job, &job, err));
    if ((call->asked.is_deferred = sg_job_is_over(job->state) && job->n_works))
        return SG_OK;
    sg_submission leading = *sg_submission_leading(job);
    SG_TRY(sg_coordinator_remove(call->core, request->job, err));
    sg_log(SG_LOG_INFO, "%s removed job %016" PRIx64 ", which %s submitted as '%s'",
           sg_who_or_someone(request->who), request->job, sg_who_or_someone(leading.submitter), leading.name);
    return SG_OK;
}

static sg_status list(exchange *call, sg_error *err)
{
    return reply_json(call, sg_status_of_jobs(call->core), err);
}

static sg_status result(exchange *call, sg_error *err)
{
    sg_job *job;
    SG_TRY(sg_job_require(call->core, call->asked.request.job, &job, err));
    if (job->state != SG_JOB_SUCCEEDED && !call->asked.request.unfinished)
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " has no finished %s: its state is %s", job->id,
                       job->type->result_name, sg_job_state_name(job->state));
    if (!job->n_records)
        return sg_fail(err, SG_ENOTFOUND, "job %016" PRIx64 " has no %s yet", job->id,
                       job->type->result_name);
    wait_for(call, job, sg_work_write_result);
    return SG_OK;
}

static sg_status status(exchange *call, sg_error *err)
{
    return reply_json(call, sg_coordinator_status(call->core), err);
}

static const struct {
    sg_ClusterType type;
    sg_status (*serve)(exchange *call, sg_error *err);
    bool writes;
} handlers[] = {
    {sg_ClusterType_MSG_JOB_SUBMIT, submit, true},
    {sg_ClusterType_MSG_JOB_LIST, list},
    {sg_ClusterType_MSG_JOB_SHOW, show},
    {sg_ClusterType_MSG_JOB_CANCEL, change_job, true},
    {sg_ClusterType_MSG_JOB_PAUSE, change_job, true},
    {sg_ClusterType_MSG_JOB_RESUME, change_job, true},
    {sg_ClusterType_MSG_JOB_RESULT, result},
    {sg_ClusterType_MSG_JOB_REMOVE, remove_job, true},
    {sg_ClusterType_MSG_STATUS, status},
};

static sg_status serve(exchange *call, uint32_t type, sg_error *err)
{
    const sg_error *store_failure = &call->core->journal.failure;
    for (size_t i = 0; i < SG_COUNT(handlers); i++) {
        if (handlers[i].type != type)
            continue;
        if (handlers[i].writes && store_failure->status != SG_OK)
            return sg_fail(err, store_failure->status, "%s", store_failure->message);
        call->asked.needs_commit = handlers[i].writes;
        return handlers[i].serve(call, err);
    }
    return sg_fail(err, SG_EINVAL, "this coordinator serves no request of type %u", type);
}

static void release_request(sg_waiting_request *waiting)
{
    sg_message_release(&waiting->reply);
    sg_job_spec_free(waiting->spec);
    sg_blob_unref(waiting->encoded_spec);
}

static bool add_waiting(sg_coordinator *core, const sg_waiting_request *waiting)
{
    if (core->n_waiting == MAX_WAITING ||
        !SG_GROW(core->waiting, core->waiting_capacity, core->n_waiting + 1))
        return false;
    core->waiting[core->n_waiting++] = *waiting;
    return true;
}

/* After a handler has returned `rc`. */
static void answer_or_wait(exchange *call, sg_status rc, sg_error *err)
{
    sg_coordinator *core = call->core;
    sg_waiting_request *asked = &call->asked;
    bool must_wait = rc == SG_OK && (asked->ticket || asked->is_deferred);
    if (must_wait && add_waiting(core, asked))
        return;
    if (must_wait)
        rc = sg_fail(err, SG_EBUSY, "%d requests are waiting already", MAX_WAITING);
    if (rc == SG_OK && !asked->reply.bulk)
        rc = sg_blob_adopt(&call->reply, &asked->reply.bulk, err);
    if (rc != SG_OK)
        sg_message_set_error(&asked->reply, err);
    asked->reply.epoch = core->config.epoch;
    if (rc == SG_OK && asked->needs_commit)
        sg_journal_hold(core, asked->peer, &asked->reply);
    else
        sg_outbox_add(&core->effects->send, asked->peer, &asked->reply);
    release_request(asked);
    sg_buf_release(&call->reply);
}

void sg_requests_receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    exchange call = {core, {.peer = peer, .encoded_spec = sg_blob_ref(message->bulk)}};
    sg_waiting_request *asked = &call.asked;
    sg_error err;
    sg_message_reply(&asked->reply, message, message->type);
    sg_status rc = sg_message_get_body(message, sg_JobRequest_fields, &asked->request, &err);
    sg_copy_printable(asked->request.who, sizeof asked->request.who, sg_bytes_of_text(asked->request.who));
    asked->deadline_ms = core->now_ms + SG_MIN(asked->request.wait_ms, MAX_WAIT_MS);
    if (rc == SG_OK && message->type == sg_ClusterType_MSG_MEASURE) {
        sg_measuring_start(core, peer, message, asked->deadline_ms - core->now_ms);
        release_request(asked);
        return;
    }
    bool may_wait = rc == SG_OK && message->type == sg_ClusterType_MSG_JOB_SHOW && asked->request.wait_ms;
    if (!may_wait || !add_waiting(core, asked))
        answer_or_wait(&call, rc == SG_OK ? serve(&call, message->type, &err) : rc, &err);
}

/* What it waited for has come, which may be the bytes of its reply, or has failed with `error`. */
static void resume(sg_coordinator *core, size_t at, sg_blob *bytes, const sg_error *error)
{
    exchange call = {core, core->waiting[at]};
    sg_waiting_request *asked = &call.asked;
    core->waiting[at] = core->waiting[--core->n_waiting];
    asked->ticket = 0;
    asked->is_deferred = false;
    sg_error err;
    sg_status rc = SG_OK;
    if (error)
        rc = sg_fail(&err, error->status, "%s", error->message);
    else if (bytes)
        asked->reply.bulk = sg_blob_ref(bytes);
    else if (asked->spec)
        rc = submit_checked(&call, &err);
    else if (asked->reply.type == sg_ClusterType_MSG_JOB_REMOVE)
        rc = remove_job(&call, &err);
    else
        rc = (asked->reply.type == sg_ClusterType_MSG_JOB_RESULT ? result : show)(&call, &err);
    answer_or_wait(&call, rc, &err);
}

void sg_requests_read_ended(sg_coordinator *core, uint64_t ticket, const sg_error *error)
{
    for (size_t i = core->n_waiting; i-- > 0;)
        if (core->waiting[i].ticket == ticket)
            resume(core, i, NULL, error);
}

void sg_requests_disconnected(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = core->n_waiting; i-- > 0;) {
        if (core->waiting[i].peer == peer) {
            release_request(&core->waiting[i]);
            core->waiting[i] = core->waiting[--core->n_waiting];
        }
    }
}

void sg_requests_tick(sg_coordinator *core)
{
    for (size_t i = core->n_waiting; i-- > 0;) {
        const sg_waiting_request *waiting = &core->waiting[i];
        if (waiting->ticket)
            continue;
        const sg_job *job = sg_job_find(core, waiting->request.job);
        if (!waiting->is_deferred && job && !is_over_for(waiting, job) && core->now_ms < waiting->deadline_ms)
            sg_wake_by(core, waiting->deadline_ms);
        else
            resume(core, i, NULL, NULL);
    }
}

void sg_requests_release(sg_coordinator *core)
{
    while (core->n_waiting)
        release_request(&core->waiting[--core->n_waiting]);
    free(core->waiting);
}
