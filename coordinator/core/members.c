/* Who the workers are: joining, leases and leaving. */
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

void sg_member_forget_job(sg_member *member)
{
    free(member->inventory.shards);
    member->inventory = (sg_inventory){0};
    member->is_surveyed = member->needs_copies = member->is_settled = false;
    sg_buf_release(&member->pieces);
    member->speed = 0;
    member->question = 0;
    member->shards.count = member->overdue.shards.count = 0;
    member->overdue.patience_ms = member->shipment.read = 0;
    member->job_key |= 1; /* Even one that was never given shards is told of the end. */
}

void sg_member_free(sg_member *member)
{
    if (!member)
        return;
    free(member->inventory.shards);
    free(member->shards.items);
    free(member->overdue.shards.items);
    sg_buf_release(&member->pieces);
    free(member);
}

void sg_member_send(sg_coordinator *core, sg_member *member, sg_ClusterType type, const pb_msgdesc_t *fields,
                    const void *body, sg_blob *bulk)
{
    sg_message message = {.type = type,
                          .epoch = core->config.epoch,
                          .sender = member->id,
                          .incarnation = member->incarnation,
                          .sequence = ++core->last_sequence,
                          .bulk = bulk};
    member->totals.bytes_sent += sg_blob_bytes(bulk).size;
    sg_cluster_post(&core->effects->send, member->peer, &message, fields, body);
}

static void ping(sg_coordinator *core, sg_member *member)
{
    sg_Ping body = {.interval_ms = (uint32_t)core->ping_interval_ms,
                    .patience_ms = (uint32_t)(2 * core->lease_ms)};
    sg_member_send(core, member, sg_ClusterType_MSG_PING, sg_Ping_fields, &body, NULL);
}

/* n_members if there is none. */
static size_t find(const sg_coordinator *core, uint64_t id)
{
    size_t at = 0;
    while (at < core->n_members && core->members[at]->id != id)
        at++;
    return at;
}

static void remove_member(sg_coordinator *core, size_t at, bool has_died)
{
    sg_member *member = core->members[at];
    memmove(core->members + at, core->members + at + 1, (--core->n_members - at) * sizeof *core->members);
    sg_run_farewell(core, member, has_died);
    sg_member_free(member);
}

static void forget_loss(sg_coordinator *core, size_t at)
{
    memmove(core->losses + at, core->losses + at + 1, (--core->n_losses - at) * sizeof *core->losses);
}

static void lose(sg_coordinator *core, size_t at, bool has_died, const char *reason)
{
    const sg_member *member = core->members[at];
    size_t n_shards = core->run.job ? member->shards.count : 0;
    core->totals.n_workers_lost++;
    sg_core_fault(core, "lost worker %s, with %zu shards: %s", member->hello.name, n_shards, reason);
    if (core->n_losses == SG_COUNT(core->losses))
        forget_loss(core, 0);
    sg_loss *loss = &core->losses[core->n_losses++];
    *loss = (sg_loss){member->hello, core->now_ms, n_shards};
    snprintf(loss->reason, sizeof loss->reason, "%s", reason);
    remove_member(core, at, has_died);
}

static sg_status read_hello(const sg_coordinator *core, const sg_message *message, sg_member *member,
                            sg_error *err)
{
    sg_Hello *hello = &member->hello;
    sg_cursor loaded = sg_cursor_of(sg_blob_bytes(message->bulk));
    SG_TRY(sg_message_get_body(message, sg_Hello_fields, hello, err));
    SG_TRY(sg_indices_read(&loaded, &member->shards, err));
    sg_copy_printable(hello->name, sizeof hello->name, sg_bytes_of_text(hello->name));
    hello->n_threads = SG_MAX(hello->n_threads, 1);
    hello->in_process = hello->in_process && core->config.closed;
    member->job_key = hello->job_key;
    return sg_cursor_finish(&loaded, "hello", err);
}

static sg_status join(sg_coordinator *core, sg_peer peer, const sg_message *message, sg_error *err)
{
    if (core->n_members == SG_MAX_MEMBERS)
        return sg_fail(err, SG_ELIMIT, "there are %d workers already", SG_MAX_MEMBERS);
    sg_member *member = calloc(1, sizeof *member);
    bool has_room = member && SG_GROW(core->members, core->members_capacity, core->n_members + 1);
    sg_status rc = has_room ? read_hello(core, message, member, err) : sg_fail_memory(err);
    if (rc != SG_OK) {
        sg_member_free(member);
        return rc;
    }
    member->id = message->sender;
    member->incarnation = message->incarnation;
    member->peer = peer;
    member->joined_ms = member->heard_ms = core->last_join_ms = core->now_ms;
    core->n_joins++;
    core->members[core->n_members++] = member;
    for (size_t i = core->n_losses; i-- > 0;)
        if (strcmp(core->losses[i].hello.name, member->hello.name) == 0)
            forget_loss(core, i);
    if (!member->hello.in_process)
        sg_log(SG_LOG_INFO, "worker %s joined, with %u threads, %.0f MB and %zu shards loaded",
               member->hello.name, member->hello.n_threads, SG_MEGABYTES(member->hello.memory_bytes),
               member->shards.count);
    ping(core, member);
    sg_run_welcome(core, member);
    return SG_OK;
}

static sg_status receive_hello(sg_coordinator *core, sg_peer peer, const sg_message *message, sg_error *err)
{
    size_t at = find(core, message->sender);
    if (at < core->n_members) {
        if (message->incarnation <= core->members[at]->incarnation)
            return SG_OK;
        lose(core, at, false, "it has dialled again");
    }
    return join(core, peer, message, err);
}

/* After a gap it takes nothing. The member's next report then shows that an answer is missing, which comes
 * again whole. */
static bool take_piece(sg_coordinator *core, sg_member *member, const sg_Result *result, sg_bytes piece)
{
    if (!member->question || result->stamp != member->question || result->offset != member->pieces.size)
        return false;
    sg_buf_put(&member->pieces, piece.data, piece.size);
    if (member->pieces.failed)
        sg_core_out_of_memory(core);
    return !member->pieces.failed;
}

static void renew_lease(const sg_coordinator *core, sg_member *member)
{
    member->heard_ms = core->now_ms;
    member->n_silent_pings = 0;
}

static void receive_partial(sg_coordinator *core, sg_member *member, const sg_Result *result, sg_blob *rest)
{
    sg_blob *joined = NULL;
    if (!result->offset)
        sg_run_partial(core, member, result, rest);
    else if (take_piece(core, member, result, sg_blob_bytes(rest)) &&
             sg_blob_adopt(&member->pieces, &joined, &core->fatal) == SG_OK)
        sg_run_partial(core, member, result, joined);
    sg_blob_unref(joined);
}

static sg_status receive_from_member(sg_coordinator *core, size_t at, const sg_message *message,
                                     sg_error *err)
{
    sg_member *member = core->members[at];
    sg_bytes bulk = sg_blob_bytes(message->bulk);
    sg_Report report;
    sg_Result result;
    renew_lease(core, member);
    member->totals.bytes_received += bulk.size;
    switch (message->type) {
    case sg_ClusterType_MSG_REPORT:
        SG_TRY(sg_message_get_body(message, sg_Report_fields, &report, err));
        sg_overdue_report(core, member, report.task_ms);
        sg_order_again(core, member, &report);
        return SG_OK;
    case sg_ClusterType_MSG_PIECE:
        SG_TRY(sg_message_get_body(message, sg_Result_fields, &result, err));
        take_piece(core, member, &result, bulk);
        return SG_OK;
    case sg_ClusterType_MSG_PARTIAL:
    case sg_ClusterType_MSG_INVENTORY:
        SG_TRY(sg_message_get_body(message, sg_Result_fields, &result, err));
        sg_overdue_end(core, member);
        if (result.status > SG_ECANCELLED)
            result.status = SG_EINVAL;
        if (message->type == sg_ClusterType_MSG_PARTIAL)
            receive_partial(core, member, &result, message->bulk);
        else
            sg_holders_inventory(core, member, &result, bulk);
        return SG_OK;
    case sg_ClusterType_MSG_LEAVE:
        sg_log(SG_LOG_INFO, "worker %s left", member->hello.name);
        remove_member(core, at, false);
        return SG_OK;
    default:
        return sg_fail(err, SG_EINVAL, "unknown type %u", message->type);
    }
}

void sg_members_receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    sg_error err;
    sg_status rc = SG_OK;
    size_t at = find(core, message->sender);
    if (message->type == sg_ClusterType_MSG_HELLO) {
        rc = receive_hello(core, peer, message, &err);
    } else if (at < core->n_members && core->members[at]->incarnation == message->incarnation) {
        rc = receive_from_member(core, at, message, &err);
    } else {
        sg_message dismissal;
        sg_message_reply(&dismissal, message, sg_ClusterType_MSG_DISMISS);
        sg_outbox_add(&core->effects->send, peer, &dismissal);
        core->totals.n_stale += message->type == sg_ClusterType_MSG_PARTIAL;
    }
    /* Only at powers of two, so that a confused peer cannot flood the log. */
    if (rc != SG_OK && __builtin_popcountll(++core->totals.n_bad_messages) == 1)
        sg_core_fault(core, "ignored a worker's message: %s", err.message);
}

void sg_members_heard(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = 0; i < core->n_members; i++)
        if (core->members[i]->peer == peer)
            renew_lease(core, core->members[i]);
}

void sg_members_disconnected(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = core->n_members; i-- > 0;)
        if (core->members[i]->peer == peer)
            lose(core, i, true, "its connection closed");
}

void sg_members_tick(sg_coordinator *core)
{
    if (core->now_ms >= core->ping_at_ms) {
        core->ping_at_ms = core->now_ms + core->ping_interval_ms;
        for (size_t i = core->n_members; i-- > 0;) {
            sg_member *member = core->members[i];
            if (member->hello.in_process)
                continue;
            /* A lease is counted in pings too, so it does not run out while this process is suspended. */
            uint64_t pinged_ms = ++member->n_silent_pings * core->ping_interval_ms;
            if (SG_MIN(pinged_ms, core->now_ms - member->heard_ms) < core->lease_ms) {
                ping(core, member);
                continue;
            }
            char reason[64];
            snprintf(reason, sizeof reason, "silent for %.1f s",
                     (double)(core->now_ms - member->heard_ms) / 1000);
            lose(core, i, false, reason);
        }
    }
    if (core->n_members)
        sg_wake_by(core, core->ping_at_ms);
}
