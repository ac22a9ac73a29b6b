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

enum { MAX_WAITS = 16 }; /* Of one connection. */

typedef struct {
    UT_hash_handle hh;
    sg_peer peer;
    uint64_t client_id; /* The last that was issued to it. */
    size_t n_waits;
} sg_connection;

typedef struct wait {
    struct wait *prev, *next;
    sg_connection *connection;
    sg_message message; /* Its bulk holds the item's names. */
    sg_item item;
    sg_StatsRequest body;
    uint64_t deadline_ms;
} wait;

typedef struct {
    sg_registry registry;
    sg_stats_journal journal;
    sg_sessions sessions;
    sg_service_host host;
    sg_connection *connections;
    sg_stats_counters counters;
    wait *waits;
    bool has_written;      /* Since the waits were last looked at. */
    uint64_t next_wake_ms; /* No wait's deadline is earlier. */
    uint64_t last_batch;   /* The last that had changes of ours. */
} service;

static bool is_dirty(const service *self)
{
    return sg_stats_journal_is_dirty(&self->journal) || sg_sessions_are_dirty(&self->sessions);
}

/* Takes the reply's bulk. If all our changes are durable, it does not wait for a commit of the jobs' alone.
 */
static void send_when_durable(service *self, sg_peer peer, sg_message *reply)
{
    sg_reply_gate *gate = self->host.gate;
    if (is_dirty(self) || gate->durable_batch < self->last_batch)
        sg_gate_hold(gate, peer, reply, sg_StatsType_STATS_REFUSED);
    else
        sg_outbox_add(&gate->ready, peer, reply);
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

/* Takes `result`, which may be NULL, unless the reply has bulk already. */
static void answer(service *self, sg_connection *connection, sg_message *reply, const sg_error *outcome,
                   sg_buf *result)
{
    sg_error failure = {SG_OK};
    if (result && !reply->bulk && (result->size || result->failed) &&
        sg_blob_adopt(result, &reply->bulk, &failure) != SG_OK)
        outcome = &failure;
    if (outcome->status != SG_OK)
        sg_message_set_error(reply, outcome);
    send_when_durable(self, connection->peer, reply);
}

static sg_status read_items(const sg_message *message, sg_stats_request *request, sg_error *err)
{
    sg_cursor in = sg_cursor_of(sg_blob_bytes(message->bulk));
    request->n_bytes = in.left;
    for (sg_item item; sg_item_read(&in, &item); request->items[request->n_items++] = item) {
        if (request->n_items == SG_MAX_ITEMS)
            return sg_fail(err, SG_ELIMIT, "a request names at most %d accumulators", SG_MAX_ITEMS);
        if (!SG_GROW(request->items, request->item_capacity, request->n_items + 1))
            return sg_fail_memory(err);
        SG_TRY(sg_item_check_names(&item, err));
    }
    return sg_cursor_finish(&in, "request", err);
}

static void perform(sg_stats_operation *operation, const sg_message *message, sg_stats_request *request,
                    sg_error *outcome)
{
    outcome->status = read_items(message, request, outcome);
    if (outcome->status == SG_OK)
        outcome->status = operation(request, outcome);
    if (outcome->status != SG_OK)
        sg_buf_release(&request->result);
}

typedef struct {
    service *self;
    sg_connection *connection;
    const sg_message *message;
    sg_stats_operation *operation;
    uint64_t now_ms;
    sg_stats_request request;
} call;

static void reply_to(call *current, const sg_error *outcome)
{
    sg_message reply;
    sg_message_reply(&reply, current->message, current->message->type);
    reply.bulk = current->request.reply;
    answer(current->self, current->connection, &reply, outcome, &current->request.result);
}

/* A connection has one id at a time, so that asking again and again pushes no other client out. */
static sg_status on_hello(call *current, sg_error *err)
{
    sg_message reply;
    sg_sessions_forget(&current->self->sessions, current->connection->client_id);
    SG_TRY(sg_sessions_issue(&current->self->sessions, &current->connection->client_id, err));
    sg_message_reply(&reply, current->message, current->message->type);
    reply.sender = current->connection->client_id;
    send_when_durable(current->self, current->connection->peer, &reply);
    return SG_OK;
}

static sg_status on_bye(call *current, sg_error *err)
{
    (void)err;
    sg_sessions_forget(&current->self->sessions, current->message->sender);
    return SG_OK;
}

static sg_status on_read(call *current, sg_error *err)
{
    perform(current->operation, current->message, &current->request, err);
    reply_to(current, err);
    return SG_OK;
}

static void reply_to_flush(call *current, sg_error *outcome)
{
    sg_stats_request *request = &current->request;
    if (outcome->status == SG_OK && !request->n_items)
        outcome->status = read_items(current->message, request, outcome);
    if (outcome->status == SG_OK)
        outcome->status = sg_serve_reply_flushed(request, outcome);
    sg_message reply;
    sg_message_reply(&reply, current->message, current->message->type);
    reply.bulk = request->reply;
    if (outcome->status == SG_OK)
        outcome->status = sg_message_set_body(&reply, sg_StatsFlushed_fields,
                                              &(sg_StatsFlushed){request->result.size > 0}, outcome);
    answer(current->self, current->connection, &reply, outcome, NULL);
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
        perform(current->operation, message, request, err);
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
    else if (message->type == sg_StatsType_STATS_FLUSH)
        reply_to_flush(current, err);
    else
        reply_to(current, err);
    return SG_OK;
}

static void drop_wait(service *self, wait *waiting)
{
    waiting->connection->n_waits--;
    DL_DELETE(self->waits, waiting);
    sg_message_release(&waiting->message);
    free(waiting);
}

static void look_at_wait(service *self, wait *waiting, uint64_t now_ms)
{
    sg_buf result = {0};
    sg_error outcome;
    if (!sg_wait_ends(&self->registry, &waiting->item, &waiting->body, now_ms >= waiting->deadline_ms,
                      &result, &outcome)) {
        self->next_wake_ms = SG_MIN(self->next_wake_ms, waiting->deadline_ms);
        return;
    }
    sg_message reply;
    sg_message_reply(&reply, &waiting->message, waiting->message.type);
    answer(self, waiting->connection, &reply, &outcome, &result);
    drop_wait(self, waiting);
}

static sg_status check_wait(sg_stats_request *request, sg_error *err)
{
    if (request->n_bytes > SG_MAX_BODY_SIZE)
        return sg_fail(err, SG_ELIMIT, "a wait carries no data");
    return sg_wait_check(request, err);
}

static sg_status on_wait(call *current, sg_error *err)
{
    perform(check_wait, current->message, &current->request, err);
    if (err->status != SG_OK) {
        reply_to(current, err);
        return SG_OK;
    }
    wait *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return sg_fail_memory(err);
    *waiting = (wait){.connection = current->connection,
                      .item = current->request.items[0],
                      .body = current->request.body,
                      .deadline_ms = current->now_ms + current->request.body.timeout_ms};
    sg_message_copy(&waiting->message, current->message);
    current->connection->n_waits++;
    DL_APPEND(current->self->waits, waiting);
    look_at_wait(current->self, waiting, current->now_ms);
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
    [sg_StatsType_STATS_FLUSH] = {on_write, sg_serve_flush},
    [sg_StatsType_STATS_RESTORE] = {on_write, sg_serve_restore},
    [sg_StatsType_STATS_RESET] = {on_write, sg_serve_reset},
    [sg_StatsType_STATS_DELETE] = {on_write, sg_serve_delete},
    [sg_StatsType_STATS_READ] = {on_read, sg_serve_read},
    [sg_StatsType_STATS_HISTORY] = {on_read, sg_serve_history},
    [sg_StatsType_STATS_LIST] = {on_read, sg_serve_list},
    [sg_StatsType_STATS_WAIT] = {on_wait},
};

static sg_status dispatch(call *current, sg_error *err)
{
    uint32_t type = current->message->type;
    if (!current->connection)
        return sg_fail_memory(err);
    if (type >= SG_TYPE_END || !handlers[type].handle)
        return sg_fail(err, SG_EVERSION, "unknown request of type %u", type);
    if (current->connection->n_waits >= MAX_WAITS ||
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

static void receive(void *context, sg_peer peer, const sg_message *message, uint64_t now_ms)
{
    service *self = context;
    call current = {self, find_or_add_connection(self, peer), message, .now_ms = now_ms,
                    .request = {&self->registry, &self->journal, &self->counters}};
    sg_error err;
    if (dispatch(&current, &err) != SG_OK) {
        sg_message refusal; /* It shows no state, so it need not wait. */
        sg_message_reply(&refusal, message, sg_StatsType_STATS_REFUSED);
        sg_message_set_error(&refusal, &err);
        sg_outbox_add(&self->host.gate->ready, peer, &refusal);
    }
    free(current.request.items);
    free(current.request.selection.choices);
    sg_pool_release(&current.request.pool);
    sg_buf_release(&current.request.result);
}

static void disconnected(void *context, sg_peer peer)
{
    service *self = context;
    for (wait *waiting = self->waits, *next; waiting; waiting = next) {
        next = waiting->next;
        if (waiting->connection->peer == peer)
            drop_wait(self, waiting);
    }
    sg_connection *connection = find_connection(self, peer);
    if (connection)
        HASH_DELETE(hh, self->connections, connection);
    free(connection);
}

static uint64_t tick(void *context, uint64_t now_ms)
{
    service *self = context;
    if (!self->has_written && now_ms < self->next_wake_ms)
        return self->next_wake_ms;
    self->has_written = false;
    self->next_wake_ms = UINT64_MAX;
    for (wait *waiting = self->waits, *next; waiting; waiting = next) {
        next = waiting->next;
        look_at_wait(self, waiting, now_ms);
    }
    return self->next_wake_ms;
}

static bool take_changes(void *context, sg_changes *changes)
{
    service *self = context;
    uint64_t batch = sg_gate_open_batch(self->host.gate);
    for (sg_held_reply *held = self->host.gate->held; held; held = held->next)
        if (held->batch == batch && held->message.type == sg_StatsType_STATS_ACK)
            fill_in_ack(self, &held->message);
    if (!is_dirty(self))
        return false;
    sg_stats_journal_take(&self->journal, changes);
    sg_sessions_take(&self->sessions, changes);
    self->last_batch = batch;
    self->counters.n_commits++;
    return true;
}

static void attach(void *context, const sg_service_host *host)
{
    ((service *)context)->host = *host;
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
    if (skip_prefix(&key, whole_key, SG_ENTRY_KEY_PREFIX))
        return as_damage(sg_stats_journal_load(&self->journal, &self->registry, key, value, err), err);
    return sg_fail(err, SG_EVERSION, "the stored statistics have a record that this build does not know");
}

static sg_status restored(void *context, sg_error *err)
{
    service *self = context;
    return as_damage(sg_stats_journal_loaded(&self->journal, &self->registry, err), err);
}

static json_t *status(void *context)
{
    const service *self = context;
    size_t n_waits = 0;
    for (const wait *waiting = self->waits; waiting; waiting = waiting->next)
        n_waits++;
    const size_t *counts = self->registry.counts;
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        {"accumulators", counts[SG_KIND_SCALAR] + counts[SG_KIND_TENSOR] + counts[SG_KIND_QUANTILE]},
        {"metrics", counts[SG_KIND_METRIC]},
        {"parameters", counts[SG_KIND_PARAM]},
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
    return section;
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
    self->journal.is_off = settings->is_volatile;
    self->next_wake_ms = UINT64_MAX;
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
    sg_sessions_release(&self->sessions);
    sg_stats_journal_release(&self->journal);
    sg_registry_release(&self->registry);
    free(self);
}
