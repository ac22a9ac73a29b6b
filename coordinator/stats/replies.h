/* Replies that wait for a commit, and what each connection has outstanding. Batches are numbered from 1. */
#ifndef SG_COORDINATOR_STATS_REPLIES_H
#define SG_COORDINATOR_STATS_REPLIES_H

#include "common/net/message.h"
#include "coordinator/stats/sessions.h"

typedef struct {
    UT_hash_handle hh;
    sg_peer peer;
    uint64_t client_id; /* The last that was issued to it. */
    size_t n_held, held_bytes, n_waits;
} sg_connection;

/* Starts as {0}, and remembers a failed allocation. */
typedef struct {
    sg_connection *connections;
    struct sg_held_reply *held; /* In order of batch. */
    sg_outbox ready;
    bool failed;
} sg_replies;

void sg_replies_release(sg_replies *replies);
/* Finds or adds it. NULL if memory is short. */
sg_connection *sg_replies_connection(sg_replies *replies, sg_peer peer);
void sg_replies_disconnect(sg_replies *replies, sg_peer peer);
/* Whether a connection asks for more than it waits for. */
bool sg_connection_is_greedy(const sg_connection *connection);

/* Takes the message's bulk. */
void sg_replies_hold(sg_replies *replies, sg_connection *connection, sg_message *reply, uint64_t batch);
/* One acknowledgement covers all of a client's writes in a batch. */
void sg_replies_promise_ack(sg_replies *replies, sg_connection *connection, sg_session *session,
                            uint64_t batch);
/* Fills in the acknowledgements up to that batch. Nothing that they report may lie in a later one. */
void sg_replies_seal(sg_replies *replies, const sg_sessions *sessions, uint64_t batch);
/* Appends those that are ready, and those up to that batch. */
void sg_replies_send(sg_replies *replies, uint64_t durable_batch, sg_outbox *outbox);
/* Tells the owner of each held reply, once, why it is late. */
void sg_replies_explain_delay(sg_replies *replies, const sg_error *reason);
/* A STATS_REFUSED, which shows no state and so is not held. */
void sg_replies_refuse(sg_replies *replies, sg_peer peer, const sg_message *request, const sg_error *reason);

#endif
