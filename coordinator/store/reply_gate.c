/* The held replies lie in one list, so they leave in the order in which they were made. */
#include "coordinator/store/reply_gate.h"

#include <assert.h>

#include "coordinator/store/table.h"

enum { MAX_HELD = 64, MAX_HELD_BYTES = 64 << 20 }; /* For one peer. */

/* What is held for one peer. It exists while there is any. */
typedef struct sg_peer_backlog {
    UT_hash_handle hh;
    sg_peer peer;
    size_t count, bytes;
} peer_backlog;

static peer_backlog *find_backlog(const sg_reply_gate *gate, sg_peer peer)
{
    peer_backlog *backlog;
    HASH_FIND(hh, gate->backlogs, &peer, sizeof peer, backlog);
    return backlog;
}

bool sg_gate_is_full(const sg_reply_gate *gate, sg_peer peer)
{
    const peer_backlog *backlog = find_backlog(gate, peer);
    return backlog && (backlog->count >= MAX_HELD || backlog->bytes > MAX_HELD_BYTES);
}

void sg_gate_hold(sg_reply_gate *gate, sg_peer peer, const sg_message *reply, uint32_t notice_type)
{
    sg_held_reply *held = malloc(sizeof *held);
    peer_backlog *backlog = find_backlog(gate, peer), *added = NULL;
    if (held && !backlog && (backlog = added = calloc(1, sizeof *added))) {
        added->peer = peer;
        HASH_ADD(hh, gate->backlogs, peer, sizeof peer, added);
    }
    if (!held || !backlog || !backlog->hh.tbl) {
        gate->ready.failed = true;
        free(added);
        free(held);
        return;
    }
    *held = (sg_held_reply){.backlog = backlog,
                            .batch = sg_gate_open_batch(gate),
                            .counted_bytes = sg_blob_bytes(reply->bulk).size,
                            .notice_type = notice_type};
    sg_message_copy(&held->message, reply);
    backlog->count++;
    backlog->bytes += held->counted_bytes;
    DL_APPEND(gate->held, held);
}

static void drop(sg_reply_gate *gate, sg_held_reply *held)
{
    held->backlog->bytes -= held->counted_bytes;
    if (!--held->backlog->count) {
        assert(gate->backlogs);
        HASH_DELETE(hh, gate->backlogs, held->backlog);
        free(held->backlog);
    }
    DL_DELETE(gate->held, held);
    sg_message_release(&held->message);
    free(held);
}

void sg_gate_release(sg_reply_gate *gate)
{
    while (gate->held)
        drop(gate, gate->held);
    sg_outbox_release(&gate->ready);
    *gate = (sg_reply_gate){0};
}

void sg_gate_seal(sg_reply_gate *gate, bool has_changes)
{
    assert(!sg_gate_is_committing(gate));
    gate->sealed_batch++;
    gate->durable_batch += !has_changes;
}

void sg_gate_committed(sg_reply_gate *gate)
{
    assert(sg_gate_is_committing(gate));
    gate->durable_batch++;
}

static void report_failure(sg_reply_gate *gate, sg_held_reply *held, const sg_error *failure,
                           sg_outbox *outbox)
{
    sg_error reason = *failure;
    sg_message notice;
    sg_message_reply(&notice, &held->message, held->notice_type ? held->notice_type : held->message.type);
    notice.epoch = held->message.epoch;
    if (held->notice_type)
        sg_error_set(&reason, SG_EIO, "the coordinator cannot commit: %s", failure->message);
    sg_message_set_error(&notice, &reason);
    sg_outbox_add(outbox, held->backlog->peer, &notice);
    held->is_explained = true;
    if (!held->notice_type)
        drop(gate, held);
}

void sg_gate_send(sg_reply_gate *gate, const sg_error *failure, sg_outbox *outbox)
{
    while (gate->held && gate->held->batch <= gate->durable_batch) {
        sg_outbox_add(outbox, gate->held->backlog->peer, &gate->held->message);
        drop(gate, gate->held);
    }
    for (size_t i = 0; i < gate->ready.count; i++)
        sg_outbox_add(outbox, gate->ready.letters[i].peer, &gate->ready.letters[i].message);
    outbox->failed |= gate->ready.failed;
    sg_outbox_clear(&gate->ready);
    for (sg_held_reply *held = gate->held, *next; failure && held; held = next) {
        next = held->next;
        if (!held->is_explained)
            report_failure(gate, held, failure, outbox);
    }
}
