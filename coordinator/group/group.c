/* Turns events into calls on the member's parts. */
#include <stdlib.h>

#include "cluster.pb.h"
#include "common/base/protobuf.h"
#include "coordinator/group/state.h"

sg_status sg_group_read_batch(sg_bytes record, sg_Batch *out, sg_error *err)
{
    *out = (sg_Batch){0};
    sg_cursor in = sg_cursor_of(record);
    if (in.left)
        sg_cursor_proto(&in, sg_Batch_fields, out);
    return sg_cursor_finish(&in, "record of the group's last batch", err);
}

bool sg_group_has_used(const sg_store_info *store, sg_Batch last)
{
    return last.epoch && last.restored_ms == store->restored_ms;
}

sg_status sg_group_new(const sg_group_config *config, uint64_t now_ms, sg_group **out, sg_error *err)
{
    *out = NULL;
    sg_Batch last = config->last_batch;
    sg_group *group = calloc(1, sizeof *group);
    if (!group || !sg_backlog_reset(&group->backlog, last, config->store.digest)) {
        free(group);
        return sg_fail_memory(err);
    }
    group->config = *config;
    group->outer_ms = now_ms;
    group->store = config->store;
    group->stored_batch = last.number;
    group->self.store = config->store.id;
    snprintf(group->self.endpoint, sizeof group->self.endpoint, "%s", config->endpoint);
    *out = group;
    return SG_OK;
}

void sg_group_free(sg_group *group)
{
    if (!group)
        return;
    sg_leader_stop(group);
    sg_backlog_release(&group->backlog);
    sg_changes_release(&group->next_changes);
    sg_outbox_release(&group->effects.send);
    sg_buf_release(&group->effects.etcd.value);
    sg_buf_release(&group->effects.etcd.seen_value);
    sg_changes_release(&group->effects.commit.changes);
    sg_buf_release(&group->effects.read.after);
    free(group);
}

sg_group_effects *sg_group_effects_of(sg_group *group)
{
    return &group->effects;
}

void sg_group_out_of_memory(sg_group *group)
{
    sg_error_set(&group->fatal, SG_ENOMEM, "the coordinator is out of memory");
}

void sg_group_wake_by(sg_group *group, uint64_t at_ms)
{
    uint64_t outer_ms = group->outer_ms + at_ms - SG_MIN(at_ms, group->now_ms);
    group->effects.wake_at_ms = SG_MIN(group->effects.wake_at_ms, outer_ms);
}

void sg_group_send(sg_group *group, sg_peer peer, sg_GroupType type, const pb_msgdesc_t *fields,
                   const void *body, sg_blob *bulk)
{
    sg_message message = {.type = type,
                          .epoch = group->membership.epoch,
                          .incarnation = group->membership.incarnation,
                          .bulk = bulk};
    if (!fields || sg_message_set_body(&message, fields, body, &group->fatal) == SG_OK)
        sg_outbox_add(&group->effects.send, peer, &message);
}

bool sg_group_is_of_this_epoch(const sg_group *group, const sg_message *message)
{
    return message->epoch == group->membership.epoch && message->incarnation == group->membership.incarnation;
}

sg_blob *sg_group_encode(sg_group *group, const sg_changes *changes)
{
    sg_buf bytes = {0};
    sg_blob *blob;
    sg_changes_write(changes, &bytes);
    return sg_blob_adopt(&bytes, &blob, &group->fatal) == SG_OK ? blob : NULL;
}

bool sg_group_is_up_to_date(const sg_group *group)
{
    const sg_membership *membership = &group->membership;
    return sg_group_members_have(&membership->up_to_date, &group->self) &&
           group->stored_batch >= membership->batch && group->store.restored_ms == membership->restored_ms;
}

bool sg_group_is_promoted(const sg_group *group)
{
    return group->store.cluster == group->membership.cluster &&
           group->store.restored_ms > group->membership.restored_ms;
}

static void set_clock(sg_group *group, uint64_t outer_ms)
{
    group->now_ms += SG_MIN(outer_ms - group->outer_ms, 2 * sg_group_heartbeat_ms(group));
    group->outer_ms = outer_ms;
}

/* A leader that has handed over stays until it has joined its successor, which then need not wait for it. */
static bool may_stop(const sg_group *group)
{
    if (group->now_ms >= group->stop_by_ms)
        return true;
    if (group->effects.leading_epoch)
        return !group->leading.is_loaded ||
               (sg_hand_over_is_drained(group) && !sg_hand_over_successor(group, ""));
    return group->upstream.has_heard || group->led_epoch + 1 != group->membership.epoch ||
           !group->led_epoch || group->now_ms >= group->leader_heard_ms + group->config.failover_ms;
}

static sg_status advance(sg_group *group, sg_error *err)
{
    if (group->fatal.status == SG_OK) {
        sg_commits_advance(group);
        sg_election_advance(group);
        if (group->effects.leading_epoch) {
            sg_leader_advance(group);
            sg_hand_over_advance(group);
        } else {
            sg_standby_advance(group);
        }
        group->effects.has_stopped |= group->stop_by_ms && may_stop(group);
    }
    if (group->effects.send.failed || group->effects.etcd.value.failed ||
        group->effects.etcd.seen_value.failed || group->effects.read.after.failed)
        sg_group_out_of_memory(group);
    return group->fatal.status == SG_OK ? SG_OK
                                        : sg_fail(err, group->fatal.status, "%s", group->fatal.message);
}

sg_status sg_group_step(sg_group *group, const sg_group_event *event, uint64_t now_ms, sg_error *err)
{
    set_clock(group, now_ms);
    switch (event->kind) {
    case SG_GROUP_TICK:
        group->effects.wake_at_ms = now_ms + sg_group_heartbeat_ms(group);
        (group->effects.leading_epoch ? sg_leader_tick : sg_standby_tick)(group);
        break;
    case SG_GROUP_ETCD:
        sg_election_answered(group, event);
        break;
    case SG_GROUP_STORED:
        sg_commits_ended(group, event->store, event->error);
        break;
    case SG_GROUP_STORE_FAILING:
        sg_commits_failing(group, event->error);
        break;
    case SG_GROUP_READ:
        sg_leader_read_ended(group, event->changes, event->error);
        break;
    case SG_GROUP_LOADED:
        group->leading.is_loaded = true;
        sg_group_wake_by(group, 0);
        break;
    case SG_GROUP_SUBMIT:
        sg_changes_move(&group->leading.changes, event->changes);
        group->leading.ticket = event->ticket;
        break;
    case SG_GROUP_REFUSED:
        sg_standby_refused(group, event->error);
        break;
    case SG_GROUP_STOP:
        group->stop_by_ms = group->now_ms + 5 * group->config.failover_ms;
        sg_group_wake_by(group, 0);
        break;
    }
    return advance(group, err);
}

sg_status sg_group_receive(sg_group *group, const sg_net_event *event, uint64_t now_ms, bool *passes,
                           sg_error *err)
{
    set_clock(group, now_ms);
    *passes = false;
    uint32_t type = event->kind == SG_NET_MESSAGE ? event->message.type : 0;
    if (event->peer == SG_LEADER_PEER)
        sg_standby_receive(group, event);
    else if (!group->effects.leading_epoch)
        *passes = type == sg_ClusterType_MSG_STATUS;
    else if (type == sg_GroupType_GROUP_JOIN || type == sg_GroupType_GROUP_ACK ||
             sg_leader_find(group, event->peer))
        sg_leader_receive(group, event);
    else if ((*passes = sg_group_admit(group, event)))
        return SG_OK;
    return advance(group, err);
}

sg_status sg_group_next(sg_group *group, sg_coordinator_event *event, sg_message *message, sg_error *err)
{
    *event = (sg_coordinator_event){SG_COORDINATOR_TICK};
    message->bulk = NULL;
    if (group->leading.is_loaded)
        sg_group_take_next(group, event, message);
    return event->kind == SG_COORDINATOR_TICK ? advance(group, err) : SG_OK;
}
