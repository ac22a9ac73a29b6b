/* The job API over the wire. Every request may come twice, and gets one reply each time. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "coordinator/core/state.h"

enum { MAX_WATCHERS = 1024, MAX_WAIT_MS = 60 * 1000 };

typedef struct {
    sg_coordinator *core;
    sg_watcher asked; /* A handler that must wait for a read says so here. */
    sg_buf reply;
} exchange;

/* Releases the value. */
static sg_status reply_json(exchange *call, json_t *value, sg_error *err)
{
    sg_json_write(value, 0, &call->reply);
    json_decref(value);
    return sg_buf_status(&call->reply, err);
}

/* An end that a crash could undo is not told, unless the store is failing and would never let it be. */
static void hold_if_just_over(exchange *call, const sg_job *job)
{
    call->asked.needs_commit |= job && sg_job_is_over(job->state) && (job->is_dirty || job->is_committing) &&
                                call->core->journal.failure.status == SG_OK;
}

static bool must_wait_for_records(exchange *call)
{
    sg_job *job = sg_job_find(call->core, call->asked.request.job);
    call->asked.read = job && job->n_records ? sg_journal_load(call->core, job) : 0;
    return call->asked.read;
}

static sg_status show(exchange *call, sg_error *err)
{
    if (must_wait_for_records(call))
        return SG_OK;
    sg_job_status status;
    sg_status rc = sg_coordinator_job_status(call->core, call->asked.request.job,
                                             call->asked.request.from_round, &status, err);
    if (!call->asked.request.with_report) {
        json_decref(status.data_report);
        status.data_report = NULL;
    }
    if (rc == SG_OK)
        rc = reply_json(call, sg_job_status_to_json(call->core->config.job_type, &status), err);
    sg_job_status_release(&status);
    hold_if_just_over(call, sg_job_find(call->core, call->asked.request.job));
    return rc;
}

static sg_status submit_checked(exchange *call, sg_error *err)
{
    sg_watcher *asked = &call->asked;
    sg_job_spec *spec = asked->spec;
    asked->spec = NULL;
    uint64_t token = sg_draw(asked->reply.sender, asked->reply.sequence) | 1;
    SG_TRY(sg_job_submit(call->core, spec, spec, asked->encoded_spec, token, &asked->request.job, err));
    return show(call, err);
}

static sg_status submit(exchange *call, sg_error *err)
{
    sg_watcher *asked = &call->asked;
    SG_TRY(
        sg_job_spec_read(call->core->config.job_type, sg_blob_bytes(asked->encoded_spec), &asked->spec, err));
    asked->read = sg_reads_check_paths(call->core, asked->spec);
    return asked->read ? SG_OK : submit_checked(call, err);
}

static sg_status cancel(exchange *call, sg_error *err)
{
    SG_TRY(sg_coordinator_cancel(call->core, call->asked.request.job, err));
    return show(call, err);
}

static sg_status remove_job(exchange *call, sg_error *err)
{
    return sg_coordinator_remove(call->core, call->asked.request.job, err);
}

static sg_status list(exchange *call, sg_error *err)
{
    return reply_json(call, sg_status_of_jobs(call->core), err);
}

static sg_status result(exchange *call, sg_error *err)
{
    const sg_job *job = sg_job_find(call->core, call->asked.request.job);
    if (job && job->state != SG_JOB_SUCCEEDED && !call->asked.request.unfinished)
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " has no finished %s: its state is %s", job->id,
                       job->type->result_name, sg_job_state_name(job->state));
    if (must_wait_for_records(call))
        return SG_OK;
    const sg_trainer *trainer;
    SG_TRY(sg_coordinator_job_trainer(call->core, call->asked.request.job, &trainer, err));
    return (call->asked.request.packed ? job->type->trainer.pack_result
                                       : job->type->trainer.write_result)(trainer, &call->reply, err);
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
    {sg_ClusterType_MSG_JOB_SUBMIT, submit, true}, {sg_ClusterType_MSG_JOB_LIST, list},
    {sg_ClusterType_MSG_JOB_SHOW, show},           {sg_ClusterType_MSG_JOB_CANCEL, cancel, true},
    {sg_ClusterType_MSG_JOB_RESULT, result},       {sg_ClusterType_MSG_JOB_REMOVE, remove_job, true},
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

static void release_watcher(sg_watcher *watcher)
{
    sg_message_release(&watcher->reply);
    sg_job_spec_free(watcher->spec);
    sg_blob_unref(watcher->encoded_spec);
}

static bool add_watcher(sg_coordinator *core, const sg_watcher *watcher)
{
    if (core->n_watchers == MAX_WATCHERS ||
        !SG_GROW(core->watchers, core->watchers_capacity, core->n_watchers + 1))
        return false;
    core->watchers[core->n_watchers++] = *watcher;
    return true;
}

/* After a handler has returned `rc`. */
static void answer_or_wait(exchange *call, sg_status rc, sg_error *err)
{
    sg_coordinator *core = call->core;
    sg_watcher *asked = &call->asked;
    if (rc == SG_OK && asked->read && add_watcher(core, asked))
        return;
    if (rc == SG_OK && asked->read)
        rc = sg_fail(err, SG_EBUSY, "%d requests are waiting already", MAX_WATCHERS);
    if (rc == SG_OK)
        rc = sg_blob_adopt(&call->reply, &asked->reply.bulk, err);
    if (rc != SG_OK)
        sg_message_set_error(&asked->reply, err);
    asked->reply.epoch = core->config.epoch;
    if (rc == SG_OK && asked->needs_commit)
        sg_journal_hold(core, asked->peer, &asked->reply);
    else
        sg_outbox_add(&core->effects->send, asked->peer, &asked->reply);
    release_watcher(asked);
    sg_buf_release(&call->reply);
}

void sg_requests_receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    exchange call = {core, {.peer = peer, .encoded_spec = sg_blob_ref(message->bulk)}};
    sg_watcher *asked = &call.asked;
    sg_error err;
    sg_message_reply(&asked->reply, message, message->type);
    sg_status rc = sg_message_get_body(message, sg_JobRequest_fields, &asked->request, &err);
    asked->deadline_ms = core->now_ms + SG_MIN(asked->request.wait_ms, MAX_WAIT_MS);
    bool may_wait = rc == SG_OK && message->type == sg_ClusterType_MSG_JOB_SHOW && asked->request.wait_ms;
    if (!may_wait || !add_watcher(core, asked))
        answer_or_wait(&call, rc == SG_OK ? serve(&call, message->type, &err) : rc, &err);
}

/* What it waited for has come, or has failed with `error`. */
static void resume(sg_coordinator *core, size_t at, const sg_error *error)
{
    exchange call = {core, core->watchers[at]};
    core->watchers[at] = core->watchers[--core->n_watchers];
    call.asked.read = 0;
    sg_error err;
    if (error)
        answer_or_wait(&call, sg_fail(&err, error->status, "%s", error->message), &err);
    else if (call.asked.spec)
        answer_or_wait(&call, submit_checked(&call, &err), &err);
    else
        answer_or_wait(&call,
                       (call.asked.reply.type == sg_ClusterType_MSG_JOB_RESULT ? result : show)(&call, &err),
                       &err);
}

void sg_requests_read_ended(sg_coordinator *core, uint64_t id, const sg_error *error)
{
    for (size_t i = core->n_watchers; i-- > 0;)
        if (core->watchers[i].read == id)
            resume(core, i, error);
}

void sg_requests_disconnected(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = core->n_watchers; i-- > 0;) {
        if (core->watchers[i].peer == peer) {
            release_watcher(&core->watchers[i]);
            core->watchers[i] = core->watchers[--core->n_watchers];
        }
    }
}

void sg_requests_tick(sg_coordinator *core)
{
    for (size_t i = core->n_watchers; i-- > 0;) {
        const sg_watcher *watcher = &core->watchers[i];
        if (watcher->read)
            continue;
        const sg_job *job = sg_job_find(core, watcher->request.job);
        if (job && !sg_job_is_over(job->state) && core->now_ms < watcher->deadline_ms)
            sg_wake_by(core, watcher->deadline_ms);
        else
            resume(core, i, NULL);
    }
}

void sg_requests_release(sg_coordinator *core)
{
    while (core->n_watchers)
        release_watcher(&core->watchers[--core->n_watchers]);
    free(core->watchers);
}
