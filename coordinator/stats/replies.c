#include "coordinator/stats/replies.h"

#include "stats.pb.h"

enum { MAX_HELD = 64, MAX_HELD_BYTES = 64 << 20, MAX_WAITS = 16 };

typedef struct sg_held_reply {
    struct sg_held_reply *prev, *next;
    sg_peer peer;
    uint64_t batch;
    size_t counted_bytes;
    bool is_unsealed_ack, is_explained;
    sg_message message;
} held_reply;

static sg_connection *find_connection(const sg_replies *replies, sg_peer peer)
{
    sg_connection *connection;
    HASH_FIND(hh, replies->connections, &peer, sizeof peer, connection);
    return connection;
}

sg_connection *sg_replies_connection(sg_replies *replies, sg_peer peer)
{
    sg_connection *connection = find_connection(replies, peer);
    if (connection || !(connection = calloc(1, sizeof *connection)))
        return connection;
    connection->peer = peer;
    HASH_ADD(hh, replies->connections, peer, sizeof peer, connection);
    if (connection->hh.tbl)
        return connection;
    free(connection);
    return NULL;
}

void sg_replies_disconnect(sg_replies *replies, sg_peer peer)
{
    sg_connection *connection = find_connection(replies, peer);
    if (connection)
        HASH_DELETE(hh, replies->connections, connection);
    free(connection);
}

bool sg_connection_is_greedy(const sg_connection *connection)
{
    return connection->n_held >= MAX_HELD || connection->held_bytes > MAX_HELD_BYTES ||
           connection->n_waits >= MAX_WAITS;
}

static void drop_first(sg_replies *replies)
{
    held_reply *held = replies->held;
    sg_connection *connection = find_connection(replies, held->peer);
    if (connection) {
        connection->n_held--;
        connection->held_bytes -= held->counted_bytes;
    }
    DL_DELETE(replies->held, held);
    sg_message_release(&held->message);
    free(held);
}

void sg_replies_release(sg_replies *replies)
{
    while (replies->held)
        drop_first(replies);
    while (replies->connections)
        sg_replies_disconnect(replies, replies->connections->peer);
    sg_outbox_release(&replies->ready);
}

static held_reply *hold(sg_replies *replies, sg_connection *connection, const sg_message *reply,
                        uint64_t batch)
{
    held_reply *held = calloc(1, sizeof *held);
    replies->failed |= !held;
    if (!held)
        return NULL;
    held->peer = connection->peer;
    held->batch = batch;
    held->counted_bytes = sg_blob_bytes(reply->bulk).size;
    sg_message_copy(&held->message, reply);
    connection->n_held++;
    connection->held_bytes += held->counted_bytes;
    DL_APPEND(replies->held, held);
    return held;
}

void sg_replies_hold(sg_replies *replies, sg_connection *connection, sg_message *reply, uint64_t batch)
{
    hold(replies, connection, reply, batch);
    sg_message_release(reply);
}

void sg_replies_promise_ack(sg_replies *replies, sg_connection *connection, sg_session *session,
                            uint64_t batch)
{
    if (session->ack_peer == connection->peer && session->ack_batch == batch)
        return;
    held_reply *held =
        hold(replies, connection, &(sg_message){sg_StatsType_STATS_ACK, .sender = session->id}, batch);
    if (held)
        held->is_unsealed_ack = true;
    session->ack_peer = connection->peer;
    session->ack_batch = batch;
}

void sg_replies_seal(sg_replies *replies, const sg_sessions *sessions, uint64_t batch)
{
    for (held_reply *held = replies->held; held && held->batch <= batch; held = held->next) {
        if (!held->is_unsealed_ack)
            continue;
        held->is_unsealed_ack = false;
        sg_session *session = sg_sessions_find(sessions, held->message.sender);
        if (!session) {
            held->message.type = sg_StatsType_STATS_REFUSED;
            sg_message_set_error(&held->message,
                                 &(sg_error){SG_ECANCELLED, "the coordinator has forgotten the client"});
            continue;
        }
        session->ack_peer = 0;
        held->message.sequence = session->last_sequence;
        if (session->outcomes.size)
            replies->failed |=
                sg_blob_copy(sg_buf_bytes(&session->outcomes), &held->message.bulk, NULL) != SG_OK;
    }
}

void sg_replies_send(sg_replies *replies, uint64_t durable_batch, sg_outbox *outbox)
{
    for (size_t i = 0; i < replies->ready.count; i++)
        sg_outbox_add(outbox, replies->ready.letters[i].peer, &replies->ready.letters[i].message);
    replies->failed |= replies->ready.failed;
    sg_outbox_clear(&replies->ready);
    while (replies->held && replies->held->batch <= durable_batch) {
        sg_outbox_add(outbox, replies->held->peer, &replies->held->message);
        drop_first(replies);
    }
}

void sg_replies_refuse(sg_replies *replies, sg_peer peer, const sg_message *request, const sg_error *reason)
{
    sg_message refusal;
    sg_message_reply(&refusal, request, sg_StatsType_STATS_REFUSED);
    sg_message_set_error(&refusal, reason);
    sg_outbox_add(&replies->ready, peer, &refusal);
}

void sg_replies_explain_delay(sg_replies *replies, const sg_error *reason)
{
    sg_error delay;
    sg_error_set(&delay, SG_EIO, "the coordinator cannot commit: %s", reason->message);
    for (held_reply *held = replies->held; held; held = held->next) {
        if (!held->is_explained)
            sg_replies_refuse(replies, held->peer, &held->message, &delay);
        held->is_explained = true;
    }
}
