/* A worker has at most one assignment and one request, each the latest by its stamp. It reports both at
 * every heartbeat; the coordinator sees from that what to send again. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/cluster/position.h"
#include "worker/core/reduction.h"

/* Until the coordinator's first ping says otherwise. */
enum { FIRST_INTERVAL_MS = 500, FIRST_PATIENCE_MS = 12 * 1000, QUIET_WAIT_MS = 2000 };

struct sg_worker_core {
    sg_worker_config config;
    uint64_t now_ms;
    sg_worker_effects *effects; /* During a step. */

    uint64_t incarnation, epoch, echo;
    sg_seen seen;
    bool is_connected, has_joined, is_draining, has_complained, was_refused;
    uint64_t interval_ms, patience_ms, heard_ms, report_at_ms;

    sg_Assign assignment;
    sg_blob *shard_list;
    sg_indices shards;
    bool must_release;

    struct {
        int64_t stamp;
        sg_task_kind kind;
        sg_blob *bytes;
        uint64_t job;
        /* With reducers it is REDUCING from the end of its own task, and only a reducer comes to answer. */
        enum { DROPPED, DUE, COMPUTING, FETCHING, REDUCING, ANSWERED } state;
        sg_Result result;
        sg_blob *answer; /* Kept to be sent again. */
        size_t n_sent_ahead;
    } request;

    struct {
        uint32_t shard; /* Plus one, or 0. */
        sg_buf bytes;
        bool is_whole;
    } fetch;

    char address[sizeof((sg_Hello *)0)->address];
    sg_reducer_links links;
    sg_worker_reduction reduction;

    bool is_busy, is_task_wanted;
    uint64_t task_started_ms, active_ms; /* The second is of the last task or message of another worker. */
    sg_task task;
};

sg_status sg_worker_core_new(const sg_worker_config *config, uint64_t now_ms, sg_worker_core **out,
                             sg_error *err)
{
    sg_worker_core *core = *out = calloc(1, sizeof *core);
    if (!core)
        return sg_fail_memory(err);
    core->config = *config;
    core->task.config = &core->config;
    core->task.kept = (sg_kept_data){config->job_type, PTHREAD_MUTEX_INITIALIZER};
    core->reduction = (sg_worker_reduction){&core->links};
    core->links.own_id = config->id;
    core->interval_ms = FIRST_INTERVAL_MS;
    core->patience_ms = FIRST_PATIENCE_MS;
    core->heard_ms = now_ms;
    return SG_OK;
}

void sg_worker_core_free(sg_worker_core *core)
{
    if (!core)
        return;
    sg_task_release(&core->task);
    sg_reduction_release(&core->reduction);
    free(core->links.callers);
    sg_blob_unref(core->shard_list);
    sg_blob_unref(core->request.bytes);
    sg_blob_unref(core->request.answer);
    sg_buf_release(&core->fetch.bytes);
    free(core->shards.items);
    free(core);
}

bool sg_worker_core_drop_kept(sg_worker_core *core)
{
    return sg_task_expire_kept(&core->task, 0, 0);
}

static void share(sg_blob **holder, sg_blob *blob)
{
    sg_blob *old = *holder;
    *holder = sg_blob_ref(blob);
    sg_blob_unref(old);
}

static void send(sg_worker_core *core, sg_ClusterType type, const pb_msgdesc_t *fields, const void *body,
                 sg_blob *bulk)
{
    sg_message message = {.type = type,
                          .epoch = core->epoch,
                          .sender = core->config.id,
                          .incarnation = core->incarnation,
                          .bulk = bulk,
                          .position = sg_seen_position(&core->seen)};
    sg_cluster_post(&core->effects->send, SG_SERVER_PEER, &message, fields, body);
}

static void send_hello(sg_worker_core *core)
{
    const sg_worker_config *config = &core->config;
    sg_Hello hello = {.pid = config->pid,
                      .n_threads = (uint32_t)config->n_threads,
                      .memory_bytes = config->memory_bytes,
                      .memory_pool = config->memory_pool,
                      .program_bytes = config->program_bytes,
                      .has_scratch = config->scratch_folder != NULL,
                      .holds_data = config->n_tables > 0,
                      .once = config->once,
                      .in_process = config->local_job != NULL,
                      .job_key = core->assignment.job_key};
    sg_copy_printable(hello.name, sizeof hello.name, sg_bytes_of_text(config->name ? config->name : "local"));
    memcpy(hello.address, core->address, sizeof hello.address);
    sg_buf loaded = {0};
    sg_blob *bulk;
    sg_indices_write(&core->shards, &loaded);
    core->effects->send.failed |= sg_blob_adopt(&loaded, &bulk, NULL) != SG_OK;
    send(core, sg_ClusterType_MSG_HELLO, sg_Hello_fields, &hello, bulk);
    sg_blob_unref(bulk);
}

static bool has_computed(const sg_worker_core *core)
{
    return core->request.state == REDUCING || core->request.state == ANSWERED;
}

static void send_heartbeat(sg_worker_core *core)
{
    core->report_at_ms = core->now_ms + core->interval_ms;
    bool is_fetching = core->request.state == FETCHING;
    sg_Report report = {.echo = core->echo,
                        .assignment = core->assignment.stamp,
                        .stamp = core->request.stamp,
                        .answered = core->request.state == ANSWERED,
                        .wanted_shard = is_fetching ? core->fetch.shard : 0,
                        .wanted_offset = is_fetching ? core->fetch.bytes.size : 0,
                        .task_ms = core->is_busy ? core->now_ms - core->task_started_ms : 0,
                        .list_version = core->links.version,
                        .linked = core->links.linked,
                        .idle_ms = core->is_busy || !has_computed(core) ? 0 : core->now_ms - core->active_ms,
                        .bytes_sent = core->links.bytes_sent,
                        .bytes_received = core->links.bytes_received,
                        .messages_sent = core->links.messages_sent};
    if (core->has_joined)
        send(core, sg_ClusterType_MSG_REPORT, sg_Report_fields, &report, NULL);
    else if (core->is_connected)
        send_hello(core);
}

/* Sends what has not gone ahead yet. */
static void send_rest(sg_worker_core *core, sg_ClusterType type, sg_Result result, sg_bytes partial)
{
    sg_blob *rest;
    result.offset = core->request.n_sent_ahead;
    sg_bytes unsent = {partial.data + result.offset, partial.size - result.offset};
    core->effects->send.failed |= sg_blob_copy(unsent, &rest, NULL) != SG_OK;
    send(core, type, sg_Result_fields, &result, rest);
    sg_blob_unref(rest);
    core->request.n_sent_ahead = type == sg_ClusterType_MSG_PIECE ? partial.size : 0;
}

/* The wire works while the task does. */
static void send_ahead(sg_worker_core *core, sg_bytes output)
{
    if (core->request.state == COMPUTING && !core->reduction.step.reducers)
        send_rest(core, sg_ClusterType_MSG_PIECE, (sg_Result){core->request.stamp}, output);
}

static void send_answer(sg_worker_core *core)
{
    sg_ClusterType type = core->request.kind == SG_TASK_INVENTORY ? sg_ClusterType_MSG_INVENTORY
                          : core->request.kind == SG_TASK_MEASURE ? sg_ClusterType_MSG_MEASURED
                                                                  : sg_ClusterType_MSG_PARTIAL;
    if (core->request.n_sent_ahead)
        send_rest(core, sg_ClusterType_MSG_PARTIAL, core->request.result,
                  sg_blob_bytes(core->request.answer));
    else
        send(core, type, sg_Result_fields, &core->request.result, core->request.answer);
}

static void drop_request(sg_worker_core *core)
{
    core->effects->cancel_task |= core->request.state == COMPUTING;
    core->request.state = DROPPED;
    core->is_task_wanted = false;
    sg_reduction_drop(&core->reduction);
    core->request.n_sent_ahead = 0;
}

static void drop_fetch(sg_worker_core *core)
{
    sg_buf_release(&core->fetch.bytes);
    core->fetch.shard = 0;
    core->fetch.is_whole = false;
}

/* The shards stay loaded. Stamps start afresh, since this may be a coordinator with another store. */
static void join(sg_worker_core *core)
{
    core->reduction.incarnation = ++core->incarnation;
    core->links.version = 0;
    core->has_joined = false;
    core->echo = 0;
    core->assignment.stamp = core->request.stamp = 0;
    drop_request(core);
    send_heartbeat(core);
}

static void drain(sg_worker_core *core)
{
    if (core->is_connected && !core->is_draining)
        send(core, sg_ClusterType_MSG_LEAVE, NULL, NULL, NULL);
    drop_request(core);
    core->is_draining = core->effects->finished = true;
}

static sg_status receive_assignment(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    sg_Assign assignment;
    SG_TRY(sg_message_get_body(message, sg_Assign_fields, &assignment, err));
    if (assignment.stamp <= core->assignment.stamp)
        return SG_OK;
    bool is_other_job = assignment.job_key != core->assignment.job_key;
    if (core->config.once && (!assignment.job_key || (is_other_job && core->assignment.job_key))) {
        drain(core);
        return SG_OK;
    }
    sg_cursor list = sg_cursor_of(sg_blob_bytes(message->bulk));
    sg_status rc = sg_indices_read(&list, &core->shards, err);
    if (rc != SG_OK) {
        core->shards.count = 0;
        return rc;
    }
    if (core->request.kind != SG_TASK_INVENTORY)
        drop_request(core);
    if (is_other_job || !sg_indices_contain(&core->shards, core->fetch.shard - 1))
        drop_fetch(core);
    core->assignment = assignment;
    core->must_release = !core->shards.count;
    share(&core->shard_list, message->bulk);
    return SG_OK;
}

/* A request is computed once; when it comes again, its answer was lost. */
static void take_request(sg_worker_core *core, const sg_Step *step, sg_task_kind kind, sg_blob *request,
                         uint64_t job)
{
    int64_t stamp = step->stamp;
    if (stamp == core->request.stamp && core->request.state == ANSWERED)
        send_answer(core);
    if (stamp <= core->request.stamp)
        return;
    drop_request(core);
    core->request.stamp = stamp;
    core->request.kind = kind;
    core->request.job = job;
    core->request.state = DUE;
    share(&core->request.bytes, request);
    core->effects->send.failed |= !sg_reduction_start(&core->reduction, step);
}

static sg_status receive_step(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    sg_Step step;
    SG_TRY(sg_message_get_body(message, sg_Step_fields, &step, err));
    if (step.reducers && (step.rank >= step.n_ranks || step.n_ranks > SG_MAX_SHARDS))
        return sg_fail(err, SG_ECORRUPT, "malformed step");
    sg_links_relay(&core->links, &step, message->bulk, &core->effects->send_to_workers);
    if (step.assignment == core->assignment.stamp && core->shards.count)
        take_request(core, &step, step.stamp == step.assignment ? SG_TASK_BEGIN : SG_TASK_STEP, message->bulk,
                     0);
    return SG_OK;
}

static sg_status receive_inventory_request(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    sg_TakeInventory body;
    SG_TRY(sg_message_get_body(message, sg_TakeInventory_fields, &body, err));
    take_request(core, &(sg_Step){body.stamp}, SG_TASK_INVENTORY, message->bulk, body.job);
    return SG_OK;
}

static sg_status receive_measure_request(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    sg_Step body;
    SG_TRY(sg_message_get_body(message, sg_Step_fields, &body, err));
    take_request(core, &(sg_Step){body.stamp}, SG_TASK_MEASURE, message->bulk, 0);
    return SG_OK;
}

static sg_status receive_piece(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    sg_Shipment piece;
    SG_TRY(sg_message_get_body(message, sg_Shipment_fields, &piece, err));
    if (core->request.state != FETCHING || piece.job_key != core->assignment.job_key ||
        piece.shard + 1 != core->fetch.shard || piece.offset != core->fetch.bytes.size)
        return SG_OK;
    sg_bytes bytes = sg_blob_bytes(message->bulk);
    sg_buf_put(&core->fetch.bytes, bytes.data, bytes.size);
    core->effects->send.failed |= core->fetch.bytes.failed;
    core->fetch.is_whole = piece.last;
    if (piece.last)
        core->request.state = DUE;
    else
        send_heartbeat(core);
    return SG_OK;
}

static sg_status receive_ping(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    sg_Ping ping;
    SG_TRY(sg_message_get_body(message, sg_Ping_fields, &ping, err));
    core->interval_ms = SG_MAX(ping.interval_ms, 1);
    core->patience_ms = SG_MAX(ping.patience_ms, 2 * core->interval_ms);
    core->report_at_ms = SG_MIN(core->report_at_ms, core->now_ms + core->interval_ms);
    return SG_OK;
}

/* The coordinator hears at once when all links are up, and of the others with the next heartbeat. */
static void report_if_linked(sg_worker_core *core)
{
    if (core->has_joined && core->links.linked == core->links.listed)
        send_heartbeat(core);
}

static sg_status receive_reducers(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    SG_TRY(sg_links_take_list(&core->links, message, &core->effects->redial, err));
    report_if_linked(core);
    return SG_OK;
}

const char *sg_worker_core_link_address(const sg_worker_core *core, size_t index)
{
    return core->links.reducers[index].address;
}

/* A worker keeps nothing durable, so it loses nothing by joining a restored store or another cluster. A
 * superseded coordinator counts as silent, so that it dials again, in case the name has come to mean another
 * host. */
static void take_refusal(sg_worker_core *core, const sg_message *message, const sg_error *refusal)
{
    if (refusal->status == SG_ELOST) {
        sg_log(SG_LOG_INFO, "%s", refusal->message);
        join(core);
        return;
    }
    sg_seen_disown(&core->seen, message);
    if (!core->was_refused)
        sg_log(SG_LOG_WARNING, "%s", refusal->message);
    core->was_refused = core->has_complained = true;
}

static bool is_addressed_here(const sg_worker_core *core, const sg_message *message)
{
    return message->sender == core->config.id && message->incarnation == core->incarnation;
}

static sg_status receive(sg_worker_core *core, const sg_message *message, sg_error *err)
{
    if (!is_addressed_here(core, message))
        return SG_OK;
    if (sg_seen_note(&core->seen, message, err) != SG_OK) {
        take_refusal(core, message, err);
        return SG_OK;
    }
    core->heard_ms = core->now_ms;
    if (message->type == sg_ClusterType_MSG_DISMISS) {
        sg_log(SG_LOG_WARNING, "the coordinator had given this worker up; joining again");
        join(core);
        return SG_OK;
    }
    if (!core->has_joined && !core->config.local_job)
        sg_log(SG_LOG_INFO, "joined the coordinator as %s", core->config.name);
    core->has_joined = true;
    core->has_complained = core->was_refused = false;
    core->epoch = message->epoch;
    core->echo = SG_MAX(core->echo, message->sequence);
    switch (message->type) {
    case sg_ClusterType_MSG_PING:
        return receive_ping(core, message, err);
    case sg_ClusterType_MSG_ASSIGN:
        return receive_assignment(core, message, err);
    case sg_ClusterType_MSG_STEP:
        return receive_step(core, message, err);
    case sg_ClusterType_MSG_TAKE_INVENTORY:
        return receive_inventory_request(core, message, err);
    case sg_ClusterType_MSG_MEASURE_RANGE:
        return receive_measure_request(core, message, err);
    case sg_ClusterType_MSG_REDUCERS:
        return receive_reducers(core, message, err);
    case sg_ClusterType_MSG_SHARD:
        return receive_piece(core, message, err);
    default:
        return sg_fail(err, SG_EINVAL, "unknown type %u", message->type);
    }
}

static void hear_from_worker(sg_worker_core *core, const sg_worker_event *event)
{
    uint64_t was_linked = core->links.linked;
    sg_links_hear(&core->links, event, &core->effects->send_to_workers);
    if (core->has_joined && (was_linked & ~core->links.linked))
        send_heartbeat(core);
    else if (core->links.linked != was_linked)
        report_if_linked(core);
    uint32_t type = event->kind == SG_WORKER_MESSAGE ? event->message->type : 0;
    bool is_part = type == sg_ClusterType_MSG_PART || type == sg_ClusterType_MSG_ASK;
    if (is_part || event->kind == SG_WORKER_PROGRESS)
        core->active_ms = core->now_ms;
    if (is_part)
        core->effects->send.failed |=
            !sg_reduction_receive(&core->reduction, event->peer, event->message, core->request.stamp);
    sg_error failure;
    if (type == sg_ClusterType_MSG_STEP && is_addressed_here(core, event->message) &&
        receive_step(core, event->message, &failure) != SG_OK)
        sg_log(SG_LOG_WARNING, "ignored a message of another worker: %s", failure.message);
}

static void hand_over_task(sg_worker_core *core, bool is_wanted)
{
    core->effects->cancel_task = false;
    core->is_busy = true;
    core->is_task_wanted = is_wanted;
    core->task_started_ms = core->now_ms;
    core->effects->task = &core->task;
}

static void start_task(sg_worker_core *core)
{
    sg_task *task = &core->task;
    task->kind = core->must_release ? SG_TASK_RELEASE : core->request.kind;
    task->assignment = core->assignment;
    task->inventory_job = core->request.job;
    task->shipped_shard = 0;
    task->n_parts = core->reduction.n_parts;
    task->own_part = core->reduction.own_part;
    task->by_key = core->reduction.step.by_key;
    share(&task->shard_list, core->shard_list);
    share(&task->request, core->request.bytes);
    if (task->kind == SG_TASK_BEGIN && core->fetch.is_whole) {
        task->shipped_shard = core->fetch.shard;
        task->shipped = core->fetch.bytes;
        core->fetch.bytes = (sg_buf){0};
        drop_fetch(core);
    }
    /* The last answer's pages are warm, and fresh ones would each cost a fault. */
    if (core->request.answer && core->request.state != ANSWERED) {
        sg_buf_release(&task->answer);
        task->answer = sg_blob_recycle(core->request.answer);
        core->request.answer = NULL;
    }
    if (!core->must_release)
        core->request.state = COMPUTING;
    hand_over_task(core, !core->must_release);
    core->must_release = false;
}

static void finish_reduction_task(sg_worker_core *core, uint64_t compute_us)
{
    sg_blob *result = NULL;
    if (core->request.state == COMPUTING)
        core->request.state = REDUCING;
    if (!sg_reduction_take_outcome(&core->reduction, &core->task, compute_us, &core->effects->send_to_workers,
                                   &core->request.result, &result))
        return;
    sg_blob_unref(core->request.answer);
    core->request.answer = result;
    core->request.state = ANSWERED;
    send_answer(core);
}

static void finish_task(sg_worker_core *core, uint64_t compute_us)
{
    sg_task *task = &core->task;
    assert(core->is_busy);
    core->is_busy = false;
    core->active_ms = core->now_ms;
    if (!core->is_task_wanted)
        return;
    if (task->wanted_shard) {
        if (core->fetch.shard != task->wanted_shard)
            drop_fetch(core);
        core->fetch.shard = task->wanted_shard;
        core->request.state = FETCHING;
        send_heartbeat(core);
        return;
    }
    if (task->error.status == SG_OK && core->reduction.step.reducers) {
        finish_reduction_task(core, compute_us);
        return;
    }
    sg_blob_unref(core->request.answer);
    if (task->error.status != SG_OK) {
        sg_reduction_drop(&core->reduction);
        core->request.n_sent_ahead = 0;
        sg_buf_release(&task->answer);
        sg_buf_printf(&task->answer, "%s", task->error.message);
    }
    core->effects->send.failed |= sg_blob_adopt(&task->answer, &core->request.answer, NULL) != SG_OK;
    core->request.result =
        (sg_Result){core->request.stamp, compute_us, task->error.status, .has_outgrown = task->has_outgrown};
    core->request.state = ANSWERED;
    send_answer(core);
}

static void disconnected(sg_worker_core *core, const char *reason)
{
    if (core->has_joined) {
        sg_log(SG_LOG_WARNING, "lost the coordinator: %s; waiting for it, with %zu shards loaded", reason,
               core->shards.count);
        core->has_complained = true;
    }
    core->is_connected = core->has_joined = false;
}

static void tick(sg_worker_core *core)
{
    sg_task_expire_kept(&core->task, core->now_ms, core->config.keep_ms);
    uint64_t silent_ms = core->now_ms - core->heard_ms;
    if (!core->has_joined && !core->has_complained && silent_ms >= QUIET_WAIT_MS) {
        sg_log(SG_LOG_WARNING, "waiting for the coordinator");
        core->has_complained = true;
    }
    if (silent_ms >= core->patience_ms) {
        disconnected(core, "it is silent");
        core->effects->reconnect = true;
        core->heard_ms = core->now_ms;
    }
    if (core->now_ms >= core->report_at_ms)
        send_heartbeat(core);
}

static void dispatch(sg_worker_core *core, const sg_worker_event *event)
{
    sg_error err;
    switch (event->kind) {
    case SG_WORKER_TICK:
        tick(core);
        break;
    case SG_WORKER_CONNECTED:
        core->is_connected = true;
        snprintf(core->address, sizeof core->address, "%s", event->address ? event->address : "");
        core->heard_ms = core->now_ms;
        join(core);
        break;
    case SG_WORKER_DISCONNECTED:
        disconnected(core, "the connection closed");
        break;
    case SG_WORKER_MESSAGE:
        if (receive(core, event->message, &err) == SG_OK)
            break;
        if (err.status == SG_ENOMEM && core->config.local_job)
            core->effects->send.failed = true; /* Within a process nothing is sent again. */
        else
            sg_log(SG_LOG_WARNING, "ignored a message of the coordinator: %s", err.message);
        break;
    case SG_WORKER_PROGRESS:
        core->heard_ms = core->now_ms;
        break;
    case SG_WORKER_TASK_OUTPUT:
        send_ahead(core, event->output);
        break;
    case SG_WORKER_TASK_DONE:
        finish_task(core, event->compute_us);
        break;
    case SG_WORKER_DRAIN:
        drain(core);
        break;
    }
}

sg_status sg_worker_core_step(sg_worker_core *core, const sg_worker_event *event, uint64_t now_ms,
                              sg_worker_effects *effects, sg_error *err)
{
    /* A tick comes at every heartbeat. After a longer gap the whole process was stopped, and its task not
     * hung. */
    if (now_ms - core->now_ms > 2 * core->interval_ms) {
        core->task_started_ms += now_ms - core->now_ms;
        core->active_ms = now_ms;
    }
    core->now_ms = now_ms;
    core->effects = effects;
    if (!core->is_draining)
        (event->peer ? hear_from_worker : dispatch)(core, event);
    if (!core->is_draining && !core->is_busy && (core->must_release || core->request.state == DUE))
        start_task(core);
    else if (!core->is_busy && has_computed(core) && sg_reduction_next_task(&core->reduction, &core->task))
        hand_over_task(core, true);
    effects->wake_at_ms = core->is_draining ? SG_NEVER : core->report_at_ms;
    core->effects = NULL;
    return effects->send.failed || effects->send_to_workers.failed ? sg_fail_memory(err) : SG_OK;
}
