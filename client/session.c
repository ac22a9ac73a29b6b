/* The protocol from the client's side: numbering and resending writes, and matching replies to them. */
#include "client/session.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/cluster/position.h"
#include "common/stats/item.h"

enum {
    DEFAULT_TIMEOUT_S = 60,
    DEFAULT_WINDOW = 1024,
    DEFAULT_WINDOW_BYTES = 32 << 20,
    CONNECT_MS = 1000,
    FIRST_PATIENCE_MS = 15000
};

typedef struct {
    sg_StatsType type; /* 0 once it is settled. */
    uint64_t sequence;
    sg_StatsRequest body;
    sg_blob *items;
    size_t n_items;
    int64_t stamp;
    size_t n_sends;
} outgoing;

struct sg_client {
    sg_channel *channel;
    sg_client_options options;
    bool is_connected, has_timed_out;
    uint64_t heard_at_ms, patience_ms;
    /* A wait returns at leave_at_ms if there is no connection. Such waits in a row share one timeout. */
    uint64_t leave_at_ms, unanswered_ms;
    sg_error delay; /* The last reason that the coordinator gave for not answering. */

    sg_seen seen;
    bool was_cut_off; /* Since the last reply, so the coordinator may have another store by now. */

    uint64_t id; /* 0 until the coordinator has issued one. */
    outgoing hello, read;
    uint64_t last_tag;
    /* The last that was sent. A push's body has only `acknowledged`, so it is encoded when that changes. */
    sg_message message;
    uint64_t encoded_acknowledged;
    /* The writes after `acknowledged`, up to last_sequence, in a ring. */
    outgoing *writes;
    uint64_t acknowledged, last_sequence;
    size_t first, window_bytes, window_items;

    const outgoing *awaited; /* Its reply goes to *reply. */
    sg_message *reply;
    sg_push_report report;
    sg_error first_failure;
    /* The range of stamps of the report's pushes that were stale as their accumulator had not got so far. */
    struct {
        bool any;
        int64_t least, greatest;
    } early;
};

/* Reads and hellos are numbered apart from writes, so that a refusal's sequence says what it is for. */
#define FIRST_TAG ((uint64_t)1 << 62)

static size_t n_writes(const sg_client *client)
{
    return client->last_sequence - client->acknowledged;
}

static outgoing *write_at(const sg_client *client, size_t position)
{
    return &client->writes[(client->first + position) % client->options.window];
}

static sg_status transmit(sg_client *client, outgoing *request, sg_error *err)
{
    bool is_write = request->sequence < FIRST_TAG;
    if (!request->type || !client->is_connected || (is_write && !client->id))
        return SG_OK;
    sg_message *message = &client->message;
    request->body.acknowledged = client->acknowledged;
    request->n_sends++;
    if (request->type != sg_StatsType_STATS_PUSH || message->type != sg_StatsType_STATS_PUSH ||
        client->encoded_acknowledged != client->acknowledged)
        SG_TRY(sg_message_set_body(message, sg_StatsRequest_fields, &request->body, err));
    client->encoded_acknowledged = client->acknowledged;
    message->type = request->type;
    message->sender = client->id;
    message->sequence = request->sequence;
    message->bulk = request->items;
    message->position = sg_seen_position(&client->seen);
    return client->channel->send(client->channel, message, err);
}

/* A read goes last, and only after the writes could, so that it sees their effect. */
static sg_status transmit_all(sg_client *client, sg_error *err)
{
    if (!client->id && n_writes(client)) {
        client->hello = (outgoing){sg_StatsType_STATS_HELLO, ++client->last_tag};
        return transmit(client, &client->hello, err);
    }
    for (size_t i = 0; i < n_writes(client); i++)
        SG_TRY(transmit(client, write_at(client, i), err));
    return transmit(client, &client->read, err);
}

static void settle(sg_client *client, outgoing *request)
{
    if (request != &client->read) {
        client->window_bytes -= sg_blob_bytes(request->items).size;
        client->window_items -= request->n_items;
    }
    sg_blob_unref(request->items);
    *request = (outgoing){0};
    for (; n_writes(client) && !write_at(client, 0)->type; client->acknowledged++)
        client->first = (client->first + 1) % client->options.window;
}

sg_add_result sg_add_result_read(sg_cursor *results, int64_t stamp)
{
    if (!results->left)
        return (sg_add_result){SG_ADD_APPLIED, stamp};
    sg_add_outcome outcome = (sg_add_outcome)sg_cursor_below(results, SG_ADD_REPEATED + 1);
    return (sg_add_result){outcome, sg_cursor_int(results)};
}

static void note_early_push(sg_client *client, int64_t stamp)
{
    client->early.least = client->early.any ? SG_MIN(client->early.least, stamp) : stamp;
    client->early.greatest = client->early.any ? SG_MAX(client->early.greatest, stamp) : stamp;
    client->early.any = true;
}

/* For a write that no call is waiting for. */
static void note_outcome(sg_client *client, outgoing *write, const sg_outcome *outcome)
{
    sg_push_report *report = &client->report;
    if (outcome->status != SG_OK && !report->n_failed++)
        client->first_failure.status = sg_outcome_status(outcome, &client->first_failure);
    bool is_add = write->type == sg_StatsType_STATS_PUSH || write->type == sg_StatsType_STATS_ADD;
    sg_cursor results = sg_cursor_of(outcome->result);
    for (size_t i = 0; is_add && outcome->status == SG_OK && i < write->n_items; i++) {
        sg_add_result result = sg_add_result_read(&results, 0);
        report->n_applied += result.outcome == SG_ADD_APPLIED;
        report->n_repeated += result.outcome == SG_ADD_REPEATED;
        report->n_stale += result.outcome == SG_ADD_STALE;
        if (result.outcome == SG_ADD_STALE)
            report->stamp = result.stamp;
        if (result.outcome == SG_ADD_STALE && result.stamp < write->stamp)
            note_early_push(client, write->stamp);
    }
    settle(client, write);
}

static void take_reply(sg_client *client, outgoing *request, const sg_message *reply)
{
    sg_error failure;
    if (request == client->awaited) {
        sg_message_copy(client->reply, reply);
        client->awaited = NULL;
        settle(client, request);
    } else if (sg_message_get_error(reply, &failure) != SG_OK) {
        note_outcome(client, request, &(sg_outcome){0, failure.status, sg_bytes_of_text(failure.message)});
    } else {
        note_outcome(client, request, &(sg_outcome){0, SG_OK, sg_blob_bytes(reply->bulk)});
    }
}

/* NULL if it is settled. */
static outgoing *find_request(sg_client *client, uint64_t sequence)
{
    if (sequence >= FIRST_TAG)
        return client->read.type && client->read.sequence == sequence ? &client->read : NULL;
    if (sequence <= client->acknowledged || sequence > client->last_sequence)
        return NULL;
    outgoing *write = write_at(client, sequence - client->acknowledged - 1);
    return write->type ? write : NULL;
}

static void take_ack(sg_client *client, const sg_message *ack)
{
    sg_cursor outcomes = sg_cursor_of(sg_blob_bytes(ack->bulk));
    sg_outcome listed = {0};
    uint64_t last = SG_MIN(ack->sequence, client->last_sequence);
    for (uint64_t sequence = client->acknowledged + 1; sequence <= last; sequence++) {
        while (listed.sequence < sequence && sg_outcome_read(&outcomes, &listed))
            ;
        outgoing *write = find_request(client, sequence);
        if (write && write->type == sg_StatsType_STATS_PUSH)
            note_outcome(client, write, listed.sequence == sequence ? &listed : &(sg_outcome){0});
    }
}

/* A write that was turned away on its only journey did not count, nor did any after it, so they may go again
 * under a new id. Of any other there is no telling, and it must fail. */
static sg_status change_id(sg_client *client, uint64_t refused_sequence, sg_error *err)
{
    static const sg_error unknown = {
        SG_ENOTFOUND, "the coordinator has forgotten this client, so it is unknown whether a write counted"};
    sg_message failure = {sg_StatsType_STATS_REFUSED};
    sg_message_set_error(&failure, &unknown);
    uint64_t last_doubtful = refused_sequence - 1;
    for (size_t i = 0; i < n_writes(client); i++)
        if (write_at(client, i)->n_sends > 1)
            last_doubtful = SG_MAX(last_doubtful, write_at(client, i)->sequence);
    while (n_writes(client) && write_at(client, 0)->sequence <= last_doubtful)
        take_reply(client, write_at(client, 0), &failure);
    client->last_sequence = n_writes(client);
    client->id = client->acknowledged = 0;
    for (size_t i = 0; i < n_writes(client); i++) {
        write_at(client, i)->sequence = i + 1;
        write_at(client, i)->n_sends = 0;
    }
    client->read.sequence = ++client->last_tag; /* A reply on its way has missed those writes. */
    return transmit_all(client, err);
}

static sg_status take_refusal(sg_client *client, const sg_message *refusal, sg_error *err)
{
    bool is_about_id = client->id && refusal->sender == client->id;
    if (refusal->status == SG_ECANCELLED && is_about_id)
        return change_id(client, client->last_sequence + 1, err);
    if (refusal->status == SG_ENOTFOUND && is_about_id)
        return change_id(client, refusal->sequence, err);
    if (refusal->status == SG_EVERSION || refusal->status == SG_ECORRUPT)
        return sg_message_get_error(refusal, err);
    client->delay.status = sg_message_get_error(refusal, &client->delay);
    return SG_OK;
}

static void redial(sg_client *client)
{
    if (!client->channel->reset)
        return;
    client->channel->reset(client->channel);
    client->is_connected = false;
    client->was_cut_off = true;
}

/* The unanswered writes rest on what this store lacks, so none of them may go to it later. The new connection
 * drops their refusals, which would fail the next call too. */
static sg_status abandon_writes(sg_client *client, const sg_error *reason, sg_error *err)
{
    while (n_writes(client)) {
        outgoing *write = write_at(client, 0);
        if (write == client->awaited)
            settle(client, write);
        else
            note_outcome(client, write, &(sg_outcome){0, reason->status, sg_bytes_of_text(reason->message)});
    }
    /* There is no telling which of their sequences were used up, so the next write needs a new id. */
    client->id = client->acknowledged = client->last_sequence = 0;
    redial(client);
    client->was_cut_off = reason->status == SG_ESUPERSEDED;
    return sg_fail(err, reason->status, "%s", reason->message);
}

static sg_status take_message(sg_client *client, const sg_message *message, sg_error *err)
{
    sg_error refusal;
    if (sg_seen_note(&client->seen, message, &refusal) != SG_OK)
        return abandon_writes(client, &refusal, err);
    client->was_cut_off = false;
    if (message->type == sg_StatsType_STATS_REFUSED)
        return take_refusal(client, message, err);
    client->delay.status = SG_OK;
    client->patience_ms = FIRST_PATIENCE_MS;
    if (message->type == sg_StatsType_STATS_HELLO && !client->id &&
        message->sequence == client->hello.sequence) {
        client->id = message->sender;
        return client->id ? transmit_all(client, err)
                          : sg_fail(err, SG_ECORRUPT, "the coordinator issued no id");
    }
    if (message->sequence < FIRST_TAG && message->sender != client->id)
        return SG_OK;
    outgoing *request = find_request(client, message->sequence);
    if (message->type == sg_StatsType_STATS_ACK)
        take_ack(client, message);
    else if (request && request->type == message->type)
        take_reply(client, request, message);
    return SG_OK;
}

static sg_status take_events(sg_client *client, sg_error *err)
{
    for (sg_net_event event;;) {
        SG_TRY(client->channel->receive(client->channel, &event, err));
        if (event.kind == SG_NET_NOTHING)
            return SG_OK;
        client->heard_at_ms = sg_now_ms();
        if (event.kind == SG_NET_CONNECTED || event.kind == SG_NET_DISCONNECTED) {
            client->is_connected = event.kind == SG_NET_CONNECTED;
            client->was_cut_off |= !client->is_connected;
            SG_TRY(transmit_all(client, err));
        } else if (event.kind == SG_NET_MESSAGE) {
            sg_status rc = take_message(client, &event.message, err);
            sg_message_release(&event.message);
            SG_TRY(rc);
        }
    }
}

uint64_t sg_deadline_after(double timeout_s)
{
    return timeout_s >= 0 && timeout_s < 1e12 ? sg_now_ms() + (uint64_t)ceil(timeout_s * 1000) : UINT64_MAX;
}

bool sg_client_has_timed_out(const sg_client *client)
{
    return client->has_timed_out;
}

static sg_status time_out(sg_client *client, bool is_past_deadline, sg_error *err)
{
    char time[32] = "";
    client->has_timed_out = is_past_deadline;
    if (is_past_deadline)
        snprintf(time, sizeof time, " in %g s", client->options.timeout_s);
    const sg_channel *channel = client->channel;
    sg_error reason;
    if (!channel->explain || !channel->explain(channel, &reason))
        reason = client->delay;
    if (reason.status != SG_OK)
        return sg_fail(err, SG_ETIMEOUT, "no answer from %s%s: %s", channel->name, time, reason.message);
    return sg_fail(err, SG_ETIMEOUT, "no answer from %s%s%s", channel->name, time,
                   client->is_connected ? "" : "; is 'statgrove coordinator' running there?");
}

typedef bool condition(const sg_client *client, const sg_request *request);

/* A host that dies or is cut off closes no connection, so a long silence ends it. Patience doubles each time,
 * in case the silence is only a slow upload. */
static sg_status run_until(sg_client *client, condition *is_met, const sg_request *request,
                           uint64_t deadline_ms, sg_error *err)
{
    SG_TRY(take_events(client, err));
    client->heard_at_ms = sg_now_ms();
    while (!is_met(client, request)) {
        uint64_t now_ms = sg_now_ms(), give_up_ms = client->heard_at_ms + client->patience_ms;
        uint64_t end_ms = client->is_connected ? deadline_ms : SG_MIN(deadline_ms, client->leave_at_ms);
        if (now_ms >= end_ms)
            return time_out(client, now_ms >= deadline_ms, err);
        if (now_ms < give_up_ms) {
            SG_TRY(client->channel->wait(client->channel, (int)(SG_MIN(end_ms, give_up_ms) - now_ms), err));
        } else {
            client->heard_at_ms = now_ms;
            client->patience_ms = SG_MIN(2 * client->patience_ms, 3600000);
            redial(client);
        }
        SG_TRY(take_events(client, err));
    }
    client->has_timed_out = false;
    return SG_OK;
}

static bool has_room(const sg_client *client, const sg_request *request)
{
    return !n_writes(client) || (n_writes(client) < client->options.window &&
                                 client->window_bytes + request->items.size <= client->options.window_bytes &&
                                 client->window_items + request->n_items <= SG_MAX_ITEMS);
}

static bool is_answered(const sg_client *client, const sg_request *request)
{
    (void)request;
    return !client->awaited;
}

static bool is_all_durable(const sg_client *client, const sg_request *request)
{
    (void)request;
    return !n_writes(client);
}

static bool always(const sg_client *client, const sg_request *request)
{
    (void)client;
    (void)request;
    return true;
}

static sg_status submit(sg_client *client, sg_request *request, uint64_t deadline_ms, sg_message *reply,
                        sg_error *err)
{
    bool is_write = request->type < sg_StatsType_STATS_READ;
    if (request->items.size > SG_MAX_BULK_SIZE || request->n_items > SG_MAX_ITEMS)
        return sg_fail(err, SG_ELIMIT, "a request has at most %d handles and %d GiB", SG_MAX_ITEMS,
                       (int)(SG_MAX_BULK_SIZE >> 30));
    sg_status rc = run_until(client, is_write ? has_room : always, request, deadline_ms, err);
    /* Callers tell from SG_ETIMEOUT that their write is on its way, and this one is not. */
    if (rc == SG_ETIMEOUT && reply)
        return sg_fail(err, SG_EBUSY, "not sent, as the window is full: %s", err ? err->message : "");
    SG_TRY(rc);
    outgoing next = {request->type, 0, request->body, NULL, request->n_items, request->stamp};
    SG_TRY(sg_blob_adopt(&request->items, &next.items, err));
    outgoing *place = is_write ? write_at(client, n_writes(client)) : &client->read;
    bool was_idle = !n_writes(client);
    next.sequence = is_write ? ++client->last_sequence : ++client->last_tag;
    *place = next;
    client->window_bytes += is_write ? sg_blob_bytes(next.items).size : 0;
    client->window_items += is_write ? next.n_items : 0;
    client->awaited = reply ? place : NULL;
    client->reply = reply;
    if (client->id)
        return transmit(client, place, err);
    return was_idle ? transmit_all(client, err) : SG_OK;
}

static bool has_id(const sg_client *client, const sg_request *request)
{
    (void)request;
    return client->id || !n_writes(client);
}

/* For an exchange that a call can do without: only news of a lost history fails it. */
static sg_status unless_refused(sg_client *client, sg_status status)
{
    client->has_timed_out = false;
    return status == SG_ELOST || status == SG_ESUPERSEDED ? status : SG_OK;
}

sg_status sg_session_push(sg_client *client, sg_request *request, sg_status status, sg_error *err)
{
    if (status == SG_OK)
        status = submit(client, request, sg_deadline_after(client->options.timeout_s), NULL, err);
    sg_buf_release(&request->items);
    /* Nothing moves between calls, so the first push stays until it can leave, or for a moment. */
    if (status != SG_OK || client->id || n_writes(client) != 1)
        return status;
    return unless_refused(client, run_until(client, has_id, NULL, sg_now_ms() + CONNECT_MS, err));
}

sg_status sg_session_call(sg_client *client, sg_request *request, sg_status status, sg_message *reply,
                          sg_error *err)
{
    uint64_t start_ms = sg_now_ms(), deadline_ms = sg_deadline_after(client->options.timeout_s);
    uint64_t wait_ms = request->body.timeout_ms;
    if (wait_ms)
        client->leave_at_ms = start_ms + SG_MAX(wait_ms, CONNECT_MS);
    if (wait_ms && deadline_ms < UINT64_MAX)
        deadline_ms = deadline_ms + wait_ms - client->unanswered_ms;
    reply->type = request->type;
    reply->bulk = NULL;
    if (status == SG_OK)
        status = submit(client, request, deadline_ms, reply, err);
    sg_buf_release(&request->items);
    if (status == SG_OK)
        status = run_until(client, is_answered, NULL, deadline_ms, err);
    bool has_left_early = wait_ms && status == SG_ETIMEOUT && !client->has_timed_out;
    client->unanswered_ms = has_left_early ? client->unanswered_ms + sg_now_ms() - start_ms : 0;
    client->leave_at_ms = UINT64_MAX;
    client->awaited = NULL;
    settle(client, &client->read);
    return status == SG_OK ? sg_message_get_error(reply, err) : status;
}

/* What was acknowledged is not durable after all if the store has been restored since. A coordinator that is
 * away cannot say, and is not waited for. */
static sg_status check_history(sg_client *client, sg_error *err)
{
    if (!client->was_cut_off || !sg_seen_position(&client->seen).cluster)
        return SG_OK;
    sg_message reply;
    client->leave_at_ms = sg_now_ms() + CONNECT_MS;
    sg_status rc = sg_session_call(client, &(sg_request){sg_StatsType_STATS_READ}, SG_OK, &reply, err);
    sg_message_release(&reply);
    return unless_refused(client, rc);
}

sg_status sg_client_drain(sg_client *client, sg_push_report *report, sg_error *err)
{
    sg_status rc = run_until(client, is_all_durable, NULL, sg_deadline_after(client->options.timeout_s), err);
    if (rc == SG_OK)
        rc = check_history(client, err);
    if (report)
        *report = rc == SG_OK ? client->report : (sg_push_report){0};
    return rc;
}

sg_status sg_client_sync(sg_client *client, sg_push_report *report, sg_error *err)
{
    SG_TRY(sg_client_drain(client, report, err));
    bool has_failed = client->report.n_failed;
    client->report = (sg_push_report){0};
    client->early.any = false;
    return has_failed ? sg_fail(err, client->first_failure.status, "%s", client->first_failure.message)
                      : SG_OK;
}

sg_status sg_session_check_failures(const sg_client *client, const char *effect, sg_error *err)
{
    if (!client->report.n_failed)
        return SG_OK;
    return sg_fail(err, client->first_failure.status, "%s (sync clears this): %s", effect,
                   client->first_failure.message);
}

sg_status sg_session_check_pushes(sg_client *client, int64_t stamp, sg_error *err)
{
    sg_status rc = sg_client_drain(client, NULL, err);
    if (rc == SG_ETIMEOUT) /* That status would tell the caller that the flush is on its way. */
        return sg_fail(err, SG_EBUSY, "not flushed, as earlier writes are unanswered: %s",
                       err ? err->message : "");
    SG_TRY(rc);
    SG_TRY(sg_session_check_failures(client, "not flushed, as the sums may lack a push", err));
    if (client->early.any && stamp >= client->early.least && stamp <= client->early.greatest)
        return sg_fail(
            err, SG_ESTALE,
            "not flushed, as the sums lack a push (sync clears this): it came before the stamp was "
            "%" PRId64,
            stamp);
    return SG_OK;
}

sg_status sg_client_over(sg_channel *channel, const sg_client_options *options, sg_client **out,
                         sg_error *err)
{
    size_t window = SG_MIN(options->window ? options->window : DEFAULT_WINDOW, SG_MAX_UNACKNOWLEDGED);
    sg_client *client = *out = calloc(1, sizeof *client);
    if (!client || !(client->writes = calloc(window, sizeof *client->writes))) {
        channel->close(channel);
        free(client);
        *out = NULL;
        return sg_fail_memory(err);
    }
    client->channel = channel;
    client->options = (sg_client_options){
        .timeout_s = options->timeout_s != 0 ? options->timeout_s : DEFAULT_TIMEOUT_S,
        .window = window,
        .window_bytes = options->window_bytes ? options->window_bytes : DEFAULT_WINDOW_BYTES};
    client->last_tag = FIRST_TAG;
    client->leave_at_ms = UINT64_MAX;
    client->patience_ms = FIRST_PATIENCE_MS;
    return SG_OK;
}

sg_status sg_client_open(const sg_client_options *options, sg_client **out, sg_error *err)
{
    sg_client_options given = options ? *options : (sg_client_options){0};
    sg_channel *channel;
    *out = NULL;
    SG_TRY(sg_channel_dial(
        &(sg_net_settings){(char *)given.endpoint, given.insecure, .key_file = (char *)given.key_file},
        &channel, err));
    return sg_client_over(channel, &given, out, err);
}

sg_status sg_client_open_local(sg_client **out, sg_error *err)
{
    sg_channel *channel;
    *out = NULL;
    SG_TRY(sg_channel_open_local(&channel, err));
    return sg_client_over(channel, &(sg_client_options){0}, out, err);
}

sg_status sg_client_share(const sg_client *client, sg_client **out, sg_error *err)
{
    sg_channel *channel;
    *out = NULL;
    SG_TRY(client->channel->share(client->channel, &channel, err));
    SG_TRY(sg_client_over(channel, &client->options, out, err));
    (*out)->seen = client->seen;
    return SG_OK;
}

/* Nobody will read the report, so whatever did not count is an error. */
static sg_status sync_finally(sg_client *client, sg_error *err)
{
    if (n_writes(client))
        SG_TRY(take_events(client, err));
    if (client->has_timed_out && n_writes(client))
        return sg_fail(err, SG_ETIMEOUT, "%zu writes are unanswered, and may or may not count",
                       n_writes(client));
    sg_push_report report = client->report;
    if (n_writes(client) || report.n_failed)
        SG_TRY(sg_client_sync(client, &report, err));
    if (!report.n_stale)
        return SG_OK;
    return sg_fail(err, SG_ESTALE,
                   "%" PRIu64 " of the pushes were dropped as stale, the last at the stamp %" PRId64
                   "; if that is expected, sync before closing",
                   report.n_stale, report.stamp);
}

sg_status sg_client_close(sg_client *client, sg_error *err)
{
    if (!client)
        return SG_OK;
    sg_status rc = sync_finally(client, err);
    if (client->id && !n_writes(client))
        (void)transmit(client, &(outgoing){sg_StatsType_STATS_BYE, ++client->last_tag}, NULL);
    while (n_writes(client))
        settle(client, write_at(client, 0));
    client->channel->close(client->channel);
    free(client->writes);
    free(client);
    return rc;
}
