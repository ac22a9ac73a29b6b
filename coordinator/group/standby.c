/* A standby's link to the leader of the latest epoch that it knows. It answers no other. */
#include "coordinator/group/state.h"

static void end_stream(sg_group *group)
{
    if (group->next_commit.is_copy) {
        sg_changes_release(&group->next_changes);
        group->next_commit = (sg_commit){0};
    }
    group->upstream = (sg_upstream){.epoch = group->upstream.epoch, .dialled_ms = group->now_ms};
}

void sg_standby_hang_up(sg_group *group)
{
    if (group->upstream.epoch) {
        group->effects.dial.is_due = true;
        *group->effects.dial.endpoint = 0;
    }
    group->upstream.epoch = 0;
    end_stream(group);
}

void sg_standby_heard(sg_group *group)
{
    group->leader_heard_ms = group->now_ms;
    group->take_over_ms = group->now_ms + group->config.failover_ms;
    group->refusal.status = SG_OK;
}

void sg_standby_refused(sg_group *group, const sg_error *reason)
{
    sg_error_set(&group->refusal, reason->status, "cannot follow the leader: %s", reason->message);
    group->refused_ms = group->now_ms;
}

static sg_status queue_changes(sg_group *group, const sg_message *message, sg_error *err)
{
    sg_changes changes = {0};
    sg_status rc = sg_changes_read(sg_blob_bytes(message->bulk), &changes, err);
    if (rc == SG_OK) {
        sg_changes_move(&group->next_changes, &changes);
        group->next_commit.exists = true;
        group->next_commit.is_copy = group->upstream.is_copying;
        group->next_commit.received_bytes = group->upstream.received_bytes +=
            sg_blob_bytes(message->bulk).size;
    }
    sg_changes_release(&changes);
    return rc;
}

static sg_status take_batch(sg_group *group, const sg_message *message, sg_error *err)
{
    if (group->upstream.is_copying)
        return queue_changes(group, message, err);
    sg_Batch batch;
    SG_TRY(sg_message_get_body(message, sg_Batch_fields, &batch, err));
    if (batch.number != sg_group_last_batch(group) + 1)
        return sg_fail(err, SG_ECORRUPT, "batch %" PRIu64 " came after batch %" PRIu64, batch.number,
                       sg_group_last_batch(group));
    SG_TRY(queue_changes(group, message, err));
    group->next_commit.batch = batch;
    if (!sg_backlog_add(&group->backlog, batch, message->bulk, group->now_ms))
        sg_group_out_of_memory(group);
    return SG_OK;
}

static sg_status start_copy(sg_group *group, const sg_message *message, sg_error *err)
{
    sg_CopyStart start;
    SG_TRY(sg_message_get_body(message, sg_CopyStart_fields, &start, err));
    if (!sg_group_is_store_idle(group))
        return sg_fail(err, SG_ECORRUPT, "a copy began among batches");
    sg_log(SG_LOG_INFO, "copying the store of %s", sg_group_leader(group));
    group->upstream.is_copying = true;
    group->upstream.keeps_old = start.keeps_old;
    group->next_commit.part =
        (sg_copy_part){.is_first = true, .cluster = start.cluster, .restored_ms = start.restored_ms};
    return queue_changes(group, message, err);
}

static sg_status take_message(sg_group *group, const sg_message *message, sg_error *err)
{
    sg_upstream *upstream = &group->upstream;
    sg_Heartbeat heartbeat;
    if (message->type == sg_GroupType_GROUP_HEARTBEAT) {
        SG_TRY(sg_message_get_body(message, sg_Heartbeat_fields, &heartbeat, err));
        upstream->heartbeat = heartbeat.number;
        upstream->owes_ack = true;
        return SG_OK;
    }
    if (message->type == sg_GroupType_GROUP_BATCH)
        return take_batch(group, message, err);
    if (message->type == sg_GroupType_GROUP_COPY_START)
        return start_copy(group, message, err);
    if (message->type == sg_GroupType_GROUP_COPY_PART && upstream->is_copying)
        return queue_changes(group, message, err);
    if (message->type != sg_GroupType_GROUP_COPY_END || !upstream->is_copying)
        return sg_fail(err, SG_ECORRUPT, "unexpected message of type %u", message->type);
    SG_TRY(sg_message_get_body(message, sg_Batch_fields, &group->next_commit.batch, err));
    group->next_commit.part.is_last = true;
    group->next_commit.part.keeps_old = upstream->keeps_old;
    return queue_changes(group, message, err);
}

void sg_standby_receive(sg_group *group, const sg_net_event *event)
{
    sg_upstream *upstream = &group->upstream;
    if (!upstream->epoch || group->effects.dial.is_due)
        return;
    if (event->kind == SG_NET_CONNECTED || event->kind == SG_NET_DISCONNECTED) {
        /* A leader that is alive soon takes the next connection. */
        if (upstream->has_heard)
            group->take_over_ms = SG_MIN(group->take_over_ms, group->now_ms + group->config.failover_ms / 4);
        end_stream(group);
        upstream->is_connected = event->kind == SG_NET_CONNECTED;
        return;
    }
    if (!upstream->has_joined ||
        (event->kind == SG_NET_MESSAGE && !sg_group_is_of_this_epoch(group, &event->message)))
        return;
    if (sg_group_is_promoted(group)) {
        sg_error_set(
            &group->fatal, SG_EBUSY,
            "the store was restored or promoted, but %s still leads the group '%s'; to go on from this "
            "store, stop every other member first, and to join as a standby, start with an empty folder",
            sg_group_leader(group), group->config.name);
        return;
    }
    upstream->has_heard = true;
    sg_standby_heard(group);
    sg_error err;
    if (event->kind == SG_NET_MESSAGE && take_message(group, &event->message, &err) != SG_OK) {
        sg_log(SG_LOG_WARNING, "dropped the connection to the leader: %s", err.message);
        sg_standby_hang_up(group);
        group->dial_at_ms = group->now_ms + sg_group_heartbeat_ms(group);
    }
}

static void join(sg_group *group)
{
    sg_Join join = {.store = group->store.id,
                    .incarnation = group->config.incarnation,
                    .cluster = group->store.cluster,
                    .restored_ms = group->store.restored_ms,
                    .has_last = true,
                    .last = sg_backlog_last(&group->backlog),
                    .n_records = group->store.n_records,
                    .digest = group->store.digest};
    memcpy(join.endpoint, group->self.endpoint, sizeof join.endpoint);
    sg_group_send(group, SG_LEADER_PEER, sg_GroupType_GROUP_JOIN, sg_Join_fields, &join, NULL);
    sg_upstream *upstream = &group->upstream;
    upstream->has_joined = true;
    upstream->is_copying = upstream->has_copied = false;
    upstream->received_bytes = upstream->stored_bytes = 0;
}

void sg_standby_advance(sg_group *group)
{
    sg_upstream *upstream = &group->upstream;
    const sg_membership *known = &group->membership;
    sg_backlog_trim(&group->backlog, group->stored_batch, SG_KEPT_PARTS * group->config.part_bytes);
    bool may_follow = known->epoch && strcmp(sg_group_leader(group), group->self.endpoint) != 0 &&
                      (known->cluster == group->store.cluster || !group->store.n_records);
    if (!upstream->epoch && may_follow && group->now_ms >= group->dial_at_ms &&
        group->store_failure.status == SG_OK) {
        upstream->epoch = known->epoch;
        upstream->dialled_ms = group->now_ms;
        group->effects.dial.is_due = true;
        memcpy(group->effects.dial.endpoint, sg_group_leader(group), SG_ENDPOINT_SIZE);
    }
    if (upstream->is_connected && (!upstream->has_joined || upstream->has_copied) &&
        sg_group_is_store_idle(group))
        join(group);
}

void sg_standby_tick(sg_group *group)
{
    sg_upstream *upstream = &group->upstream;
    if (group->now_ms >= group->refused_ms + 3 * group->config.failover_ms)
        group->refusal.status = SG_OK;
    sg_group_log_wait(group);
    /* A connection can die unnoticed. */
    if (group->now_ms >= SG_MAX(group->leader_heard_ms, upstream->dialled_ms) + group->config.failover_ms)
        sg_standby_hang_up(group);
    if (!upstream->has_joined)
        return;
    if (upstream->owes_ack || group->now_ms >= upstream->ack_at_ms) {
        sg_Ack ack = {upstream->heartbeat, group->stored_batch, upstream->stored_bytes};
        sg_group_send(group, SG_LEADER_PEER, sg_GroupType_GROUP_ACK, sg_Ack_fields, &ack, NULL);
        upstream->owes_ack = false;
        upstream->ack_at_ms = group->now_ms + sg_group_heartbeat_ms(group) * 3 / 2;
    }
    sg_group_wake_by(group, upstream->ack_at_ms);
}
