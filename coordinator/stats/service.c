/* Takes the clients' messages, runs the operations, and decides when each reply may leave. */
#include "coordinator/stats/service.h"

#include "common/base/hash.h"
#include "coordinator/stats/operations.h"
#include "coordinator/stats/sessions.h"

#define AT(field) offsetof(sg_stats_settings, field)
const sg_option sg_stats_options[] = {
    {"stats-memory-mb", SG_OPTION_INT, AT(memory_mb), "N", NULL,
     "Memory for accumulators, their history and parameters; a quarter of the machine's if not given.", 1,
     1e9},
    {"stats-max-slots", SG_OPTION_INT, AT(max_slots), "N", "100000000", "Most keys in one accumulator.", 1,
     1 << 30},
    {"stats-max-entries", SG_OPTION_INT, AT(max_entries), "N", "1000000",
     "Most accumulators, metrics and parameters.", 1, 1e9},
    {"stats-max-clients", SG_OPTION_INT, AT(max_clients), "N", "65536",
     "Most clients whose writes are remembered.", 1, 1e9},
    {0},
};

enum { MAX_PARKED = 16, MAX_BACKLOG_BYTES = 64 << 20 }; /* Of one connection. */

typedef struct {
    UT_hash_handle hh;
    sg_peer peer;
    uint64_t client_id; /* The last that was issued to it. */
    size_t n_parked;
    /* While a write of its own is parked ahead of its turn, its later requests wait, to keep their order. */
    bool is_held;
    sg_outbox backlog;
    size_t backlog_bytes;
} sg_connection;

typedef struct {
    sg_registry registry;
    sg_stats_journal journal;
    sg_sessions sessions;
    sg_service_host host;
    sg_connection *connections;
    sg_connections open;
    sg_stats_counters counters;
    struct call *parked;
    struct sg_reply *running_replies;
    bool has_written;          /* Since the last tick; or a lease may have ended. */
    uint64_t last_batch;       /* The last that had changes of ours. */
    uint64_t last_shown_batch; /* The last that had some which a reply may show. */
} service;

/* A request, from its arrival to its reply. One that cannot be answered yet is parked, and resumed at ticks.
 */
typedef struct call {
    struct call *prev, *next;
    service *self;
    sg_connection *connection;
    const sg_message *message;
    sg_stats_operation *operation;
    sg_stats_request request;
    uint64_t deadline_ms;
    bool (*resume)(struct call *current); /* True once it has replied. */
    bool needs_write;                     /* Nothing but a write or the time can end it. */
} call;

typedef struct {
    call call;
    sg_message message; /* The request's items point into its bulk. */
} parked_call;

static bool is_dirty(const service *self)
{
    return sg_stats_journal_is_dirty(&self->journal) || sg_sessions_are_dirty(&self->sessions);
}

/* Takes the reply's bulk. It need not wait for a commit that has nothing of what it may show. */
static void send_when_durable(const call *current, sg_message *reply)
{
    sg_reply_gate *gate = current->self->host.gate;
    if (is_dirty(current->self) || gate->durable_batch < current->self->last_shown_batch ||
        current->request.job.name.size)
        sg_gate_hold(gate, current->connection->peer, reply, sg_StatsType_STATS_REFUSED);
    else
        sg_outbox_add(&gate->ready, current->connection->peer, reply);
    sg_message_release(reply);
}

/* One acknowledgement covers all of a client's pushes in a batch. It is filled in when the batch ends. */
static void promise_ack(service *self, sg_peer peer, sg_session *session)
{
    sg_reply_gate *gate = self->host.gate;
    if (session->ack_peer != peer || session->ack_batch != sg_gate_open_batch(gate))
        sg_gate_hold(gate, peer, &(sg_message){sg_StatsType_STATS_ACK, .sender = session->id},
                     sg_StatsType_STATS_REFUSED);
    session->ack_peer = peer;
    session->ack_batch = sg_gate_open_batch(gate);
}

static void fill_in_ack(service *self, sg_message *ack)
{
    const sg_session *session = sg_sessions_find(&self->sessions, ack->sender);
    if (!session) {
        ack->type = sg_StatsType_STATS_REFUSED;
        sg_message_set_error(ack, &(sg_error){SG_ECANCELLED, "the coordinator has forgotten the client"});
        return;
    }
    ack->sequence = session->last_sequence;
    if (session->outcomes.size)
        self->host.gate->ready.failed |=
            sg_blob_copy(sg_buf_bytes(&session->outcomes), &ack->bulk, NULL) != SG_OK;
}

static void answer(call *current, sg_error *outcome)
{
    sg_stats_request *request = &current->request;
    sg_message reply;
    sg_message_reply(&reply, current->message, current->message->type);
    if (outcome->status == SG_OK && request->reports.reply)
        outcome->status = sg_reports_take(&request->reports, &reply.bulk, outcome);
    if (reply.type == sg_StatsType_STATS_FLUSH && outcome->status == SG_OK)
        outcome->status = sg_message_set_body(&reply, sg_StatsFlushed_fields,
                                              &(sg_StatsFlushed){request->result.size > 0}, outcome);
    else if ((request->result.size || request->result.failed) &&
             sg_blob_adopt(&request->result, &reply.bulk, NULL) != SG_OK)
        outcome->status = sg_fail_memory(outcome);
    if (outcome->status != SG_OK)
        sg_message_set_error(&reply, outcome);
    send_when_durable(current, &reply);
}

/* It shows no state, so it need not wait. */
static void refuse(service *self, sg_peer peer, const sg_message *message, const sg_error *reason)
{
    sg_message refusal;
    sg_message_reply(&refusal, message, sg_StatsType_STATS_REFUSED);
    sg_message_set_error(&refusal, reason);
    sg_outbox_add(&self->host.gate->ready, peer, &refusal);
}

static void release_request(sg_stats_request *request)
{
    sg_discard_staged(request);
    free(request->items);
    free(request->selection.choices);
    sg_reports_release(&request->reports);
    sg_pool_release(&request->pool);
    sg_buf_release(&request->result);
}

/* Resumes the call now and, unless that ends it, takes over its request. */
static sg_status resume_or_park(call *current, bool (*resume)(call *), sg_error *err)
{
    current->resume = resume;
    if (resume(current))
        return SG_OK;
    parked_call *parked = malloc(sizeof *parked);
    if (!parked)
        return sg_fail_memory(err);
    parked->call = *current;
    parked->call.message = &parked->message;
    sg_message_copy(&parked->message, current->message);
    current->request = (sg_stats_request){0};
    current->connection->n_parked++;
    DL_APPEND(current->self->parked, &parked->call);
    return SG_OK;
}

static void drop_parked(service *self, call *parked)
{
    parked->connection->n_parked--;
    DL_DELETE(self->parked, parked);
    release_request(&parked->request);
    sg_message_release(&((parked_call *)parked)->message);
    free(parked);
}

static sg_status read_items(const sg_message *message, sg_stats_request *request, sg_error *err)
{
    sg_cursor in = sg_cursor_of(sg_blob_bytes(message->bulk));
    request->n_bytes = in.left;
    request->n_items = 0;
    for (sg_item item; sg_item_read(&in, &item); request->items[request->n_items++] = item) {
        if (request->n_items == SG_MAX_ITEMS)
            return sg_fail(err, SG_ELIMIT, "a request names at most %d accumulators", SG_MAX_ITEMS);
        if (!SG_GROW(request->items, request->item_capacity, request->n_items + 1))
            return sg_fail_memory(err);
        SG_TRY(sg_item_check_names(&item, err));
        item.owner = message->bulk;
    }
    return sg_cursor_finish(&in, "request", err);
}

static sg_status perform_write(call *current, sg_error *err)
{
    sg_stats_request *request = &current->request;
    if (!request->n_items)
        SG_TRY(read_items(current->message, request, err));
    for (const sg_item *item = request->items; item < request->items + request->n_items; item++)
        if (sg_is_job_container(item->container, NULL))
            return sg_fail(
                err, SG_EINVAL,
                "the container '%.*s' is a job's, and read-only; 'statgrove job remove' removes it",
                (int)item->container.size, (const char *)item->container.data);
    return SG_ON_FAILURE(current->operation(request, err), sg_buf_release(&request->result));
}

/* A connection has one id at a time, so that asking again and again pushes no other client out. */
static sg_status on_hello(call *current, sg_error *err)
{
    sg_message reply;
    sg_sessions_forget(&current->self->sessions, current->connection->client_id);
    SG_TRY(sg_sessions_issue(&current->self->sessions, &current->connection->client_id, err));
    sg_message_reply(&reply, current->message, current->message->type);
    reply.sender = current->connection->client_id;
    send_when_durable(current, &reply);
    return SG_OK;
}

static sg_status on_bye(call *current, sg_error *err)
{
    (void)err;
    sg_sessions_forget(&current->self->sessions, current->message->sender);
    return SG_OK;
}

static bool resume_reports(call *current)
{
    sg_stats_request *request = &current->request;
    sg_reports_state state =
        sg_reports_advance(&request->reports, request->host, &current->self->running_replies);
    request->is_runnable = state == SG_REPORTS_FILLING;
    if (state != SG_REPORTS_READY)
        return false;
    answer(current, &(sg_error){SG_OK});
    return true;
}

/* Answers now, or else leaves that to resume_reports. */
static bool answer_with_reports(call *current, sg_error *outcome)
{
    if (outcome->status != SG_OK) {
        answer(current, outcome);
        return true;
    }
    current->resume = resume_reports;
    current->needs_write = false;
    return resume_reports(current);
}

static bool resume_read(call *current)
{
    sg_stats_request *request = &current->request;
    sg_error outcome;
    if (current->operation == sg_serve_read && !sg_settle_ahead(request))
        return false;
    outcome.status = sg_job_container_open(&request->job, request->registry, request->host, request->items,
                                           request->n_items, current->operation == sg_serve_read, &outcome);
    if (outcome.status == SG_OK)
        outcome.status = current->operation(request, &outcome);
    sg_job_container_close(&request->job, request->registry);
    if (outcome.status != SG_OK)
        sg_buf_release(&request->result);
    return !request->job.must_wait && answer_with_reports(current, &outcome);
}

static sg_status on_read(call *current, sg_error *err)
{
    if (read_items(current->message, &current->request, err) == SG_OK)
        return resume_or_park(current, resume_read, err);
    answer(current, err);
    return SG_OK;
}

/* The flush has happened, now or when it was first sent. */
static bool reply_to_flush(call *current)
{
    sg_stats_request *request = &current->request;
    sg_error outcome;
    outcome.status = request->n_items ? SG_OK : read_items(current->message, request, &outcome);
    if (outcome.status == SG_OK)
        outcome.status = sg_serve_reply_flushed(request, &outcome);
    if (outcome.status != SG_OK)
        sg_buf_release(&request->result);
    return answer_with_reports(current, &outcome);
}

static sg_status on_write(call *current, sg_error *err)
{
    service *self = current->self;
    const sg_message *message = current->message;
    sg_stats_request *request = &current->request;
    sg_session *session;
    bool is_new;
    SG_TRY(sg_sessions_admit(&self->sessions, message->sender, message->sequence, request->body.acknowledged,
                             &session, &is_new, err));
    request->id = sg_draw(message->sender, message->sequence);
    if (is_new) {
        size_t used_bytes = self->registry.used_bytes;
        err->status = perform_write(current, err);
        if (err->status == SG_OK && self->registry.used_bytes < used_bytes)
            self->registry.is_full = false;
        sg_sessions_record(&self->sessions, session, err->status,
                           err->status == SG_OK ? sg_buf_bytes(&request->result)
                                                : sg_bytes_of_text(err->message));
        self->counters.n_failed += err->status != SG_OK;
        self->has_written = true;
    } else {
        self->counters.n_resent++;
        if (message->type != sg_StatsType_STATS_PUSH)
            err->status = sg_session_recall(session, message->sequence, &request->result, err);
    }
    if (message->type == sg_StatsType_STATS_PUSH)
        promise_ack(self, current->connection->peer, session);
    else if (message->type == sg_StatsType_STATS_FLUSH && err->status == SG_OK)
        return resume_or_park(current, reply_to_flush, err);
    else
        answer(current, err);
    return SG_OK;
}

static bool resume_large_write(call *current)
{
    sg_stats_request *request = &current->request;
    if (!sg_stage_ahead(request) || (current->operation == sg_serve_flush && !sg_settle_ahead(request)))
        return false;
    sg_error refusal;
    current->connection->is_held = false;
    if (on_write(current, &refusal) != SG_OK)
        refuse(current->self, request->peer, current->message, &refusal);
    return true;
}

/* A write that may have work to do ahead of its turn. One that is resent or malformed has none. */
static sg_status on_large_write(call *current, sg_error *err)
{
    const sg_session *session = sg_sessions_find(&current->self->sessions, current->message->sender);
    if (!session || current->message->sequence != session->last_sequence + 1 ||
        read_items(current->message, &current->request, NULL) != SG_OK) {
        current->request.n_items = 0;
        return on_write(current, err);
    }
    current->connection->is_held = true;
    return SG_ON_FAILURE(resume_or_park(current, resume_large_write, err),
                         current->connection->is_held = false);
}

static bool resume_wait(call *current)
{
    sg_stats_request *request = &current->request;
    sg_error outcome;
    bool is_lease = current->message->type == sg_StatsType_STATS_LEASE;
    return (is_lease ? sg_lease_ends : sg_wait_ends)(request, request->now_ms >= current->deadline_ms,
                                                     &outcome) &&
           answer_with_reports(current, &outcome);
}

static sg_status on_wait(call *current, sg_error *err)
{
    sg_stats_request *request = &current->request;
    if (read_items(current->message, request, err) != SG_OK || sg_wait_check(request, err) != SG_OK) {
        answer(current, err);
        return SG_OK;
    }
    current->deadline_ms = request->now_ms + request->body.timeout_ms;
    current->needs_write = !sg_is_job_container(request->items->container, NULL);
    return resume_or_park(current, resume_wait, err);
}

static sg_status on_renew(call *current, sg_error *err)
{
    current->self->has_written = true;
    return on_read(current, err);
}

static sg_status on_usage(call *current, sg_error *err)
{
    sg_stats_request *request = &current->request;
    if (read_items(current->message, request, err) == SG_OK)
        err->status = request->n_items == 1 ? SG_OK : sg_fail(err, SG_EINVAL, "name one container");
    if (err->status != SG_OK) {
        answer(current, err);
        return SG_OK;
    }
    const sg_container *found = sg_containers_find(&request->registry->containers, request->items->container);
    sg_StatsUsage usage = {0};
    if (found)
        usage = (sg_StatsUsage){found->n_entries, found->used_bytes, found->limit_bytes};
    sg_message reply;
    sg_message_reply(&reply, current->message, current->message->type);
    SG_TRY(sg_message_set_body(&reply, sg_StatsUsage_fields, &usage, err));
    send_when_durable(current, &reply);
    return SG_OK;
}

static const struct {
    sg_status (*handle)(call *current, sg_error *err); /* A failure is a refusal. */
    sg_stats_operation *operation;
} handlers[SG_TYPE_END] = {
    [sg_StatsType_STATS_HELLO] = {on_hello},
    [sg_StatsType_STATS_BYE] = {on_bye},
    [sg_StatsType_STATS_CREATE] = {on_write, sg_serve_create},
    [sg_StatsType_STATS_ADD] = {on_write, sg_serve_add},
    [sg_StatsType_STATS_PUSH] = {on_write, sg_serve_add},
    [sg_StatsType_STATS_FLUSH] = {on_large_write, sg_serve_flush},
    [sg_StatsType_STATS_RESTORE] = {on_large_write, sg_serve_restore},
    [sg_StatsType_STATS_RESET] = {on_write, sg_serve_reset},
    [sg_StatsType_STATS_DELETE] = {on_write, sg_serve_delete},
    [sg_StatsType_STATS_LIMIT] = {on_write, sg_serve_limit},
    [sg_StatsType_STATS_READ] = {on_read, sg_serve_read},
    [sg_StatsType_STATS_HISTORY] = {on_read, sg_serve_history},
    [sg_StatsType_STATS_LIST] = {on_read, sg_serve_list},
    [sg_StatsType_STATS_WAIT] = {on_wait},
    [sg_StatsType_STATS_LEASE] = {on_wait},
    [sg_StatsType_STATS_RENEW] = {on_renew, sg_serve_renew},
    [sg_StatsType_STATS_USAGE] = {on_usage},
};

static sg_status dispatch(call *current, sg_error *err)
{
    uint32_t type = current->message->type;
    if (type >= SG_TYPE_END || !handlers[type].handle)
        return sg_fail(err, SG_EVERSION, "unknown request of type %u", type);
    if (current->connection->is_held || current->connection->n_parked >= MAX_PARKED ||
        sg_gate_is_full(current->self->host.gate, current->connection->peer))
        return sg_fail(err, SG_EBUSY, "too many of this connection's requests are unanswered");
    SG_TRY(sg_message_get_body(current->message, sg_StatsRequest_fields, &current->request.body, err));
    current->operation = handlers[type].operation;
    return handlers[type].handle(current, err);
}

static sg_connection *find_connection(const service *self, sg_peer peer)
{
    sg_connection *connection;
    HASH_FIND(hh, self->connections, &peer, sizeof peer, connection);
    return connection;
}

/* NULL if memory is short. */
static sg_connection *find_or_add_connection(service *self, sg_peer peer)
{
    sg_connection *connection = find_connection(self, peer);
    if (connection || !(connection = calloc(1, sizeof *connection)))
        return connection;
    connection->peer = peer;
    HASH_ADD(hh, self->connections, peer, sizeof peer, connection);
    if (connection->hh.tbl)
        return connection;
    free(connection);
    return NULL;
}

static bool is_open(const void *context, sg_peer peer)
{
    return find_connection(context, peer) != NULL;
}

static void serve(service *self, sg_connection *connection, const sg_message *message, uint64_t now_ms)
{
    size_t size = sg_blob_bytes(message->bulk).size;
    if (connection->is_held && connection->backlog.count <= SG_MAX_UNACKNOWLEDGED &&
        connection->backlog_bytes <= MAX_BACKLOG_BYTES) {
        sg_outbox_add(&connection->backlog, connection->peer, message);
        connection->backlog_bytes += size;
        self->host.gate->ready.failed |= connection->backlog.failed;
        return;
    }
    call current = {.self = self,
                    .connection = connection,
                    .message = message,
                    .request = {&self->registry, &self->journal, &self->counters, &self->host, &self->open,
                                connection->peer, now_ms}};
    sg_error err;
    if (dispatch(&current, &err) != SG_OK)
        refuse(self, connection->peer, message, &err);
    release_request(&current.request);
}

static void serve_backlog(service *self, sg_connection *connection, uint64_t now_ms)
{
    SG_SCOPED(sg_outbox) backlog = connection->backlog;
    connection->backlog = (sg_outbox){0};
    connection->backlog_bytes = 0;
    for (size_t i = 0; i < backlog.count; i++)
        serve(self, connection, &backlog.letters[i].message, now_ms);
}

static void receive(void *context, sg_peer peer, const sg_message *message, uint64_t now_ms)
{
    service *self = context;
    sg_connection *connection = find_or_add_connection(self, peer);
    if (connection)
        serve(self, connection, message, now_ms);
    else
        refuse(self, peer, message, &(sg_error){SG_ENOMEM, "out of memory"});
}

static void disconnected(void *context, sg_peer peer)
{
    service *self = context;
    for (call *parked = self->parked, *next; parked; parked = next) {
        next = parked->next;
        if (parked->connection->peer == peer)
            drop_parked(self, parked);
    }
    sg_connection *connection = find_connection(self, peer);
    if (!connection)
        return;
    self->open.n_closed++;
    self->has_written = true;
    HASH_DELETE(hh, self->connections, connection);
    sg_outbox_release(&connection->backlog);
    free(connection);
}

/* When a parked call needs a tick even if nothing happens. */
static uint64_t due_at(const call *parked, uint64_t now_ms)
{
    uint64_t deadline_ms = parked->resume == resume_wait ? parked->deadline_ms : UINT64_MAX;
    if (parked->request.is_runnable)
        return now_ms;
    return parked->request.retry_at_ms ? SG_MIN(parked->request.retry_at_ms, deadline_ms) : deadline_ms;
}

static uint64_t tick(void *context, uint64_t now_ms)
{
    service *self = context;
    bool has_written = self->has_written;
    self->has_written = false;
    for (call *parked = self->parked, *next; parked; parked = next) {
        sg_connection *connection = parked->connection;
        next = parked->next;
        if (parked->needs_write && !has_written && now_ms < due_at(parked, now_ms))
            continue;
        parked->request.now_ms = now_ms;
        parked->request.is_runnable = false;
        parked->request.retry_at_ms = 0;
        if (!parked->resume(parked))
            continue;
        drop_parked(self, parked);
        if (!connection->is_held)
            serve_backlog(self, connection, now_ms);
    }
    uint64_t wake_at_ms = sg_embeddings_tick(&self->registry.embeddings, now_ms);
    sg_trash_empty(&self->registry.trash, &self->host);
    if (self->has_written)
        wake_at_ms = now_ms;
    for (const call *parked = self->parked; parked; parked = parked->next) {
        uint64_t due_ms = due_at(parked, now_ms);
        if (due_ms > now_ms || parked->request.is_runnable) /* Else it is overdue, and waits for its job. */
            wake_at_ms = SG_MIN(wake_at_ms, due_ms);
    }
    return wake_at_ms;
}

static bool take_changes(void *context, sg_changes *changes)
{
    service *self = context;
    uint64_t batch = sg_gate_open_batch(self->host.gate);
    for (sg_held_reply *held = self->host.gate->held; held; held = held->next)
        if (held->batch == batch && held->message.type == sg_StatsType_STATS_ACK)
            fill_in_ack(self, &held->message);
    if (is_dirty(self))
        self->last_shown_batch = batch;
    else if (!self->journal.staged.count && !self->journal.staged.failed && !self->journal.garbage.dead)
        return false;
    sg_stats_journal_take(&self->journal, changes);
    sg_sessions_take(&self->sessions, changes);
    self->last_batch = batch;
    self->counters.n_commits++;
    return true;
}

static void attach(void *context, const sg_service_host *host)
{
    service *self = context;
    sg_service_host given = *host;
    given.compute_long = self->host.compute_long;
    given.long_context = self->host.long_context;
    self->host = given;
}

static bool skip_prefix(sg_cursor *key, sg_bytes whole_key, const char *prefix)
{
    *key = sg_cursor_of(whole_key);
    return sg_bytes_compare(sg_cursor_take(key, strlen(prefix)), sg_bytes_of_text(prefix)) == 0;
}

/* Whatever is wrong with a stored record, it is damage and no fault of a request. */
static sg_status as_damage(sg_status status, sg_error *err)
{
    if (status == SG_OK || status == SG_ENOMEM || status == SG_EVERSION)
        return status;
    return sg_fail(err, SG_ECORRUPT, "the stored statistics are damaged: %s", err ? err->message : "");
}

static sg_status restore(void *context, sg_bytes whole_key, sg_bytes value, sg_error *err)
{
    service *self = context;
    sg_cursor key;
    if (skip_prefix(&key, whole_key, SG_SESSION_KEY_PREFIX))
        return as_damage(sg_sessions_load(&self->sessions, key, value, err), err);
    if (skip_prefix(&key, whole_key, SG_DEAD_KEY_PREFIX))
        return as_damage(sg_garbage_load(&self->journal.garbage, key, value, &self->journal.last_id, err),
                         err);
    if (skip_prefix(&key, whole_key, SG_LIMIT_KEY_PREFIX))
        return as_damage(sg_containers_load(&self->registry.containers, key, value, err), err);
    if (skip_prefix(&key, whole_key, SG_ENTRY_KEY_PREFIX))
        return as_damage(sg_stats_journal_load(&self->journal, &self->registry, key, value, err), err);
    return sg_fail(err, SG_EVERSION, "the stored statistics have a record that this build does not know");
}

static sg_status restored(void *context, sg_error *err)
{
    service *self = context;
    SG_TRY(as_damage(sg_stats_journal_loaded(&self->journal, &self->registry, err), err));
    self->registry.embeddings.host = &self->host;
    return SG_OK;
}

static json_t *status(void *context)
{
    const service *self = context;
    size_t n_waits = 0;
    for (const call *parked = self->parked; parked; parked = parked->next)
        n_waits += parked->resume == resume_wait;
    const size_t *counts = self->registry.counts;
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        {"accumulators", counts[SG_KIND_SCALAR] + counts[SG_KIND_TENSOR] + counts[SG_KIND_QUANTILE]},
        {"metrics", counts[SG_KIND_METRIC]},
        {"parameters", counts[SG_KIND_PARAM] + counts[SG_KIND_EMBEDDING] + counts[SG_KIND_DENSE]},
        {"entry_count", HASH_COUNT(self->registry.entries)},
        {"memory_bytes", self->registry.used_bytes},
        {"memory_limit_bytes", self->registry.max_bytes},
        {"clients", HASH_COUNT(self->sessions.by_id)},
        {"clients_forgotten", self->sessions.n_forgotten},
        {"waits", n_waits},
        {"adds_applied", self->counters.n_adds[SG_UPDATE_APPLIED]},
        {"adds_stale", self->counters.n_adds[SG_UPDATE_STALE]},
        {"adds_repeated", self->counters.n_adds[SG_UPDATE_REPEATED]},
        {"flushes", self->counters.n_flushes},
        {"writes_resent", self->counters.n_resent},
        {"writes_failed", self->counters.n_failed},
        {"commits", self->counters.n_commits - (self->host.gate->durable_batch < self->last_batch)},
        {"journal_bytes", self->journal.bytes_written},
    };
    json_t *section = json_object();
    for (size_t i = 0; section && i < SG_COUNT(rows); i++)
        json_object_set_new(section, rows[i].name, json_integer((json_int_t)rows[i].value));
    json_object_set_new(section, "entries", sg_registry_status(&self->registry));
    json_object_set_new(section, "limits", sg_containers_status(&self->registry.containers));
    return section;
}

static json_t *search(void *context, const char *text)
{
    return sg_registry_search(&((const service *)context)->registry, text);
}

static void add_problems(void *context, json_t *problems)
{
    sg_registry_problems(&((const service *)context)->registry, problems);
}

static uint64_t count_lost_writes(void *context, const sg_message *message)
{
    const service *self = context;
    const sg_session *session = sg_sessions_find(&self->sessions, message->sender);
    sg_StatsRequest body;
    if (sg_message_get_body(message, sg_StatsRequest_fields, &body, NULL) != SG_OK)
        return 0;
    return body.acknowledged - SG_MIN(body.acknowledged, session ? session->last_sequence : 0);
}

sg_status sg_stats_service_new(const sg_stats_settings *settings, sg_service *out, sg_error *err)
{
    service *self = calloc(1, sizeof *self);
    *out = (sg_service){0};
    if (!self)
        return sg_fail_memory(err);
    self->registry =
        (sg_registry){settings->memory_mb ? (size_t)settings->memory_mb << 20 : settings->machine_bytes / 4,
                      (size_t)settings->max_slots, (size_t)settings->max_entries, sg_draw(settings->seed, 0)};
    self->sessions = (sg_sessions){(size_t)settings->max_clients, settings->seed, settings->is_volatile};
    self->registry.containers.seed = self->registry.seed;
    self->host =
        (sg_service_host){.compute_long = settings->compute_long, .long_context = settings->long_context};
    self->open = (sg_connections){0, is_open, self};
    self->registry.embeddings.registry = &self->registry;
    self->journal.is_off = settings->is_volatile;
    *out = (sg_service){.self = self,
                        .name = "stats",
                        .key_prefix = SG_STATS_KEY_PREFIX,
                        .first_type = SG_TYPE_FIRST_STATS,
                        .end_type = SG_TYPE_END,
                        .attach = attach,
                        .restore = restore,
                        .restored = restored,
                        .receive = receive,
                        .disconnected = disconnected,
                        .tick = tick,
                        .take_changes = take_changes,
                        .status = status,
                        .search = search,
                        .add_problems = add_problems,
                        .count_lost_writes = count_lost_writes};
    return SG_OK;
}

void sg_stats_service_free(sg_service *interface)
{
    service *self = interface->self;
    *interface = (sg_service){0};
    if (!self)
        return;
    while (self->connections)
        disconnected(self, self->connections->peer);
    sg_reports_abandon(&self->running_replies);
    sg_sessions_release(&self->sessions);
    sg_stats_journal_release(&self->journal);
    sg_registry_release(&self->registry);
    free(self);
}
