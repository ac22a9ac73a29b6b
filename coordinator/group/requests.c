/* What the leader's core may be given, and when; and the hand-over, for which it is given nothing.
 *
 * A request waits until every standby that could take over has answered a heartbeat that was sent after it
 * came. A standby that has taken over answers none, so what the request then sees is not stale, whatever the
 * clocks did. */
#include <stdlib.h>
#include <utlist.h>

#include "cluster.pb.h"
#include "coordinator/group/state.h"
#include "stats.pb.h"

enum { N_CHECKPOINTS = 2 }; /* The second releases the replies that waited for the first. */

static bool is_from_worker(const sg_message *message)
{
    return message->type >= sg_ClusterType_MSG_HELLO && message->type < sg_ClusterType_MSG_PING;
}

/* A write's reply waits for its commit, which confirms the leader as well, and workers only compute. But a
 * peer that has seen another core's commit last may have seen a later leader's, which would stop this core
 * for good. */
static bool needs_confirmation(const sg_group *group, const sg_message *message)
{
    bool is_write = message->type >= sg_StatsType_STATS_CREATE && message->type <= sg_StatsType_STATS_DELETE;
    return !(is_write || is_from_worker(message)) || message->position.term != group->effects.term;
}

static bool is_data_request(const sg_message *message)
{
    return message->type && message->type != sg_ClusterType_MSG_STATUS && !is_from_worker(message);
}

static bool holds_any_of(const sg_leading *leading, sg_peer peer)
{
    for (const sg_held_request *held = leading->held ? leading->held->prev : NULL; held;
         held = held == leading->held ? NULL : held->prev)
        if (held->peer == peer)
            return true;
    return false;
}

bool sg_group_admit(sg_group *group, const sg_net_event *event)
{
    sg_leading *leading = &group->leading;
    if (event->kind != SG_NET_MESSAGE && event->kind != SG_NET_DISCONNECTED)
        return event->kind == SG_NET_PROGRESS && leading->is_loaded;
    const sg_message *message = event->kind == SG_NET_MESSAGE && event->message.type ? &event->message : NULL;
    bool must_confirm = message && needs_confirmation(group, message);
    if (!must_confirm && leading->is_loaded && !leading->hand_over.is_under_way &&
        !holds_any_of(leading, event->peer))
        return true;
    sg_held_request *held = calloc(1, sizeof *held);
    if (!held) {
        sg_group_out_of_memory(group);
        return false;
    }
    held->peer = event->peer;
    if (message)
        sg_message_copy(&held->message, message);
    if (must_confirm)
        held->heartbeat = leading->wanted_heartbeat = leading->heartbeat + 1;
    leading->is_needed |= is_data_request(&held->message);
    DL_APPEND(leading->held, held);
    return false;
}

void sg_group_drop_held(sg_group *group)
{
    for (sg_held_request *held; (held = group->leading.held); free(held)) {
        DL_DELETE(group->leading.held, held);
        sg_message_release(&held->message);
    }
}

const sg_standby *sg_hand_over_successor(const sg_group *group, const char *to)
{
    const sg_group_members *members = &group->membership.up_to_date;
    for (size_t i = 1; i < members->count; i++) {
        const sg_standby *standby = sg_leader_find_up_to_date(group, &members->items[i]);
        if (standby && standby->ack.batch == sg_group_last_batch(group) &&
            (!*to || strcmp(to, standby->member.endpoint) == 0))
            return standby;
    }
    return NULL;
}

bool sg_hand_over_is_drained(const sg_group *group)
{
    return group->leading.hand_over.n_checkpoints > N_CHECKPOINTS && sg_commits_are_done(group);
}

static void start_hand_over(sg_group *group, const char *to)
{
    group->leading.hand_over.is_under_way = true;
    group->leading.hand_over.deadline_ms = group->now_ms + 5 * group->config.failover_ms;
    snprintf(group->leading.hand_over.to, SG_ENDPOINT_SIZE, "%s", to);
    sg_group_wake_by(group, 0);
}

void sg_hand_over_fail(sg_group *group, const sg_error *reason)
{
    sg_leading *leading = &group->leading;
    sg_error error;
    sg_error_set(&error, reason->status, "cannot hand over: %s", reason->message);
    sg_log(SG_LOG_WARNING, "%s", error.message);
    if (leading->hand_over.peer) {
        sg_message_set_error(&leading->hand_over.reply, &error);
        sg_outbox_add(&group->effects.send, leading->hand_over.peer, &leading->hand_over.reply);
    }
    group->effects.has_stopped |= group->stop_by_ms && sg_hand_over_is_drained(group);
    memset(&leading->hand_over, 0, sizeof leading->hand_over);
    sg_group_wake_by(group, 0);
}

static sg_status check_hand_over(const sg_group *group, sg_error *err)
{
    const char *to = group->leading.hand_over.to;
    const sg_group_members *members = &group->membership.up_to_date;
    if (*to && !sg_group_members_find(members, to))
        return sg_fail(err, SG_EBUSY, "%s is not an up-to-date standby of the group '%s'", to,
                       group->config.name);
    if (members->count < 2)
        return sg_fail(err, SG_EBUSY, "the group '%s' has no up-to-date standby", group->config.name);
    if (group->etcd_failure.status != SG_OK)
        return sg_fail(err, group->etcd_failure.status, "%s", group->etcd_failure.message);
    if (group->now_ms >= group->leading.hand_over.deadline_ms)
        return sg_fail(err, SG_ETIMEOUT, "the last commits did not end in time");
    return SG_OK;
}

void sg_hand_over_advance(sg_group *group)
{
    sg_leading *leading = &group->leading;
    sg_error err;
    if (group->stop_by_ms && leading->is_loaded && !leading->hand_over.is_under_way &&
        !group->effects.has_stopped)
        start_hand_over(group, "");
    else if (leading->hand_over.is_under_way && !leading->hand_over.is_swapping && !group->stop_by_ms &&
             check_hand_over(group, &err) != SG_OK)
        sg_hand_over_fail(group, &err);
}

static void take_hand_over(sg_group *group, sg_peer peer, const sg_message *message)
{
    sg_HandOver asked, present = {.epoch = group->effects.leading_epoch};
    memcpy(present.to, group->self.endpoint, sizeof present.to);
    sg_message reply;
    sg_message_reply(&reply, message, message->type);
    sg_error err;
    sg_status rc = sg_message_get_body(message, sg_HandOver_fields, &asked, &err);
    if (rc == SG_OK && (*asked.to ? strcmp(asked.to, present.to) != 0 : asked.epoch >= present.epoch)) {
        start_hand_over(group, asked.to);
        group->leading.hand_over.peer = peer;
        group->leading.hand_over.reply = reply;
        return;
    }
    if (rc != SG_OK || sg_message_set_body(&reply, sg_HandOver_fields, &present, &err) != SG_OK)
        sg_message_set_error(&reply, &err);
    sg_outbox_add(&group->effects.send, peer, &reply);
}

static bool may_serve(const sg_group *group, const sg_held_request *held)
{
    return held && !group->leading.hand_over.is_under_way &&
           !(group->membership.is_empty && is_data_request(&held->message)) &&
           (!held->heartbeat || sg_leader_confirmed(group) >= held->heartbeat);
}

void sg_group_take_next(sg_group *group, sg_coordinator_event *event, sg_message *message)
{
    sg_leading *leading = &group->leading;
    if (leading->told_ticket < leading->acknowledged_ticket) {
        leading->told_ticket = leading->acknowledged_ticket;
        *event = (sg_coordinator_event){SG_COORDINATOR_COMMITTED, .ticket = leading->told_ticket};
        return;
    }
    if (leading->must_tell_failure && group->store_failure.status != SG_OK) {
        leading->must_tell_failure = false;
        *event = (sg_coordinator_event){SG_COORDINATOR_COMMITTED, .error = &group->store_failure};
        return;
    }
    for (sg_held_request *held; may_serve(group, held = leading->held);) {
        sg_peer peer = held->peer;
        sg_message_copy(message, &held->message);
        sg_message_release(&held->message);
        DL_DELETE(leading->held, held);
        free(held);
        if (message->type != sg_GroupType_GROUP_HAND_OVER) {
            *event = (sg_coordinator_event){
                message->type ? SG_COORDINATOR_MESSAGE : SG_COORDINATOR_DISCONNECTED, peer, message};
            return;
        }
        take_hand_over(group, peer, message);
        sg_message_release(message);
    }
    /* The count passes N_CHECKPOINTS only when the core has had the last. */
    if (leading->hand_over.is_under_way && leading->hand_over.n_checkpoints <= N_CHECKPOINTS &&
        sg_commits_are_done(group) && leading->hand_over.n_checkpoints++ < N_CHECKPOINTS)
        event->kind = SG_COORDINATOR_CHECKPOINT;
}
