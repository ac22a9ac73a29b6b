/* Holds replies back until what they report is durable, so that nobody sees what a crash could take back.
 *
 * Changes gather in the open batch. Its owner seals it, commits it, and says when that has ended; meanwhile
 * the next batch gathers. So one commit is under way at most, and commits grow with the load. */
#ifndef SG_STORE_REPLY_GATE_H
#define SG_STORE_REPLY_GATE_H

#include "common/net/message.h"

typedef struct sg_held_reply {
    struct sg_held_reply *prev, *next;
    struct sg_peer_backlog *backlog;
    uint64_t batch;
    size_t counted_bytes;
    uint32_t notice_type;
    bool is_explained;
    sg_message message; /* Whoever held it may fill it in until its batch is sealed. */
} sg_held_reply;

/* Starts as {0}. Batches are numbered from 1. A failed allocation shows in the outbox of sg_gate_send. */
typedef struct {
    uint64_t sealed_batch, durable_batch;
    sg_held_reply *held; /* Oldest first. */
    struct sg_peer_backlog *backlogs;
    sg_outbox ready; /* Add to it the replies that need not wait. */
} sg_reply_gate;

void sg_gate_release(sg_reply_gate *gate);

static inline uint64_t sg_gate_open_batch(const sg_reply_gate *gate)
{
    return gate->sealed_batch + 1;
}

static inline bool sg_gate_is_committing(const sg_reply_gate *gate)
{
    return gate->durable_batch < gate->sealed_batch;
}

/* Holds a copy until the open batch is durable. If commits fail, a reply whose notice_type is 0 becomes that
 * error. Any other goes on waiting, and its peer gets one message of that type which says why. */
void sg_gate_hold(sg_reply_gate *gate, sg_peer peer, const sg_message *reply, uint32_t notice_type);
/* Whether so much is held for this peer that its further requests should be refused. */
bool sg_gate_is_full(const sg_reply_gate *gate, sg_peer peer);
/* Ends the open batch, while no commit is under way. One with no changes is durable at once. */
void sg_gate_seal(sg_reply_gate *gate, bool has_changes);
void sg_gate_committed(sg_reply_gate *gate);
/* Appends all that may leave. `failure` is NULL unless commits are failing. */
void sg_gate_send(sg_reply_gate *gate, const sg_error *failure, sg_outbox *outbox);

#endif
