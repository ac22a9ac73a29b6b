/* The job API over the wire. Every request may come twice, and gets one reply each time. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "coordinator/core/state.h"

enum { MAX_WATCHERS = 1024, MAX_WAIT_MS = 60 * 1000 };

typedef struct {
    sg_coordinator *core;
    const sg_message *message; /* NULL once the request has waited. */
    sg_JobRequest request;
    sg_buf reply;
    bool needs_commit; /* The reply must not leave before what it says is durable. */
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
    call->needs_commit |= job && sg_job_is_over(job->state) && (job->is_dirty || job->is_committing) &&
                          call->core->journal.failure.status == SG_OK;
}

static sg_status show(exchange *call, sg_error *err)
{
    sg_job_status status;
    sg_status rc =
        sg_coordinator_job_status(call->core, call->request.job, call->request.from_round, &status, err);
    if (!call->request.with_report) {
        json_decref(status.data_report);
        status.data_report = NULL;
    }
    if (rc == SG_OK)
        rc = reply_json(call, sg_job_status_to_json(&status), err);
    sg_job_status_release(&status);
    hold_if_just_over(call, sg_job_find(call->core, call->request.job));
    return rc;
}

static sg_status submit(exchange *call, sg_error *err)
{
    const sg_message *message = call->message;
    sg_job_spec *spec;
    SG_TRY(sg_job_spec_read(sg_blob_bytes(message->bulk), &spec, err));
    uint64_t token = sg_draw(message->sender, message->sequence) | 1;
    SG_TRY(sg_job_submit(call->core, spec, spec, message->bulk, token, &call->request.job, err));
    return show(call, err);
}

static sg_status cancel(exchange *call, sg_error *err)
{
    SG_TRY(sg_coordinator_cancel(call->core, call->request.job, err));
    return show(call, err);
}

static sg_status remove_job(exchange *call, sg_error *err)
{
    return sg_coordinator_remove(call->core, call->request.job, err);
}

static sg_status list(exchange *call, sg_error *err)
{
    return reply_json(call, sg_status_of_jobs(call->core), err);
}

static sg_status model(exchange *call, sg_error *err)
{
    const sg_job *job = sg_job_find(call->core, call->request.job);
    if (job && job->state != SG_JOB_SUCCEEDED && !call->request.unfinished)
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " has no finished model: its state is %s", job->id,
                       sg_job_state_name(job->state));
    const sg_trainer *trainer;
    SG_TRY(sg_coordinator_job_trainer(call->core, call->request.job, &trainer, err));
    return (call->request.packed ? sg_trainer_pack_model : sg_trainer_write_model)(trainer, &call->reply,
                                                                                   err);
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
    {sg_ClusterType_MSG_JOB_MODEL, model},         {sg_ClusterType_MSG_JOB_REMOVE, remove_job, true},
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
        call->needs_commit = handlers[i].writes;
        return handlers[i].serve(call, err);
    }
    return sg_fail(err, SG_EINVAL, "this coordinator serves no request of type %u", type);
}

static void answer(exchange *call, sg_peer peer, sg_message *reply, sg_status rc, sg_error *err)
{
    sg_coordinator *core = call->core;
    if (rc == SG_OK)
        rc = serve(call, reply->type, err);
    if (rc == SG_OK)
        rc = sg_blob_adopt(&call->reply, &reply->bulk, err);
    if (rc != SG_OK)
        sg_message_set_error(reply, err);
    reply->epoch = core->config.epoch;
    if (rc == SG_OK && call->needs_commit)
        sg_journal_hold(core, peer, reply);
    else
        sg_outbox_add(&core->effects->send, peer, reply);
    sg_message_release(reply);
    sg_buf_release(&call->reply);
}

void sg_requests_receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    exchange call = {.core = core, .message = message};
    sg_message reply;
    sg_error err;
    sg_message_reply(&reply, message, message->type);
    sg_status rc = sg_message_get_body(message, sg_JobRequest_fields, &call.request, &err);
    bool may_wait = rc == SG_OK && message->type == sg_ClusterType_MSG_JOB_SHOW && call.request.wait_ms;
    if (may_wait && core->n_watchers < MAX_WATCHERS &&
        SG_GROW(core->watchers, core->watchers_capacity, core->n_watchers + 1))
        core->watchers[core->n_watchers++] =
            (sg_watcher){peer, reply, call.request, core->now_ms + SG_MIN(call.request.wait_ms, MAX_WAIT_MS)};
    else
        answer(&call, peer, &reply, rc, &err);
}

void sg_requests_disconnected(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = core->n_watchers; i-- > 0;)
        if (core->watchers[i].peer == peer)
            core->watchers[i] = core->watchers[--core->n_watchers];
}

void sg_requests_tick(sg_coordinator *core)
{
    for (size_t i = core->n_watchers; i-- > 0;) {
        sg_watcher *watcher = &core->watchers[i];
        const sg_job *job = sg_job_find(core, watcher->request.job);
        if (job && !sg_job_is_over(job->state) && core->now_ms < watcher->deadline_ms) {
            sg_wake_by(core, watcher->deadline_ms);
            continue;
        }
        sg_error err;
        answer(&(exchange){.core = core, .request = watcher->request}, watcher->peer, &watcher->reply, SG_OK,
               &err);
        *watcher = core->watchers[--core->n_watchers];
    }
}
