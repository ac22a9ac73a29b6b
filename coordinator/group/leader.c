/* The leader's standbys: who has joined, what each has, and what it is sent next.
 *
 * A copy needs no snapshot. Its parts are ranges of keys, each read at whatever commit the store has reached,
 * and the batches since the copy began go out between them. A change only sets or deletes keys, so applying a
 * batch over a part that shows it already does no harm, as long as all later batches follow. That holds
 * because a standby that copies is sent only batches that are in the store, and none while a part is being
 * read. */
#include "coordinator/group/state.h"

static sg_standby *first(const sg_group *group)
{
    return (sg_standby *)group->leading.standbys;
}

static sg_standby *end(const sg_group *group)
{
    return first(group) + group->leading.n_standbys;
}

void sg_leader_start(sg_group *group)
{
    sg_standby_hang_up(group);
    sg_leading *leading = &group->leading;
    group->led_epoch = group->effects.leading_epoch = group->membership.epoch;
    leading->started_ms = leading->unblocked_ms = group->now_ms;
    leading->expected = sg_leader_listed(group);
    sg_log(SG_LOG_INFO, "leading the group '%s' in epoch %" PRIu64, group->config.name, group->led_epoch);
}

void sg_leader_stop(sg_group *group)
{
    for (sg_standby *standby = first(group); standby < end(group); standby++)
        sg_buf_release(&standby->copy.last_key);
    sg_group_drop_held(group);
    sg_changes_release(&group->leading.changes);
    memset(&group->leading, 0, sizeof group->leading);
    group->effects.leading_epoch = group->effects.serving_epoch = 0;
}

sg_standby *sg_leader_find(const sg_group *group, sg_peer peer)
{
    for (sg_standby *standby = first(group); standby < end(group); standby++)
        if (standby->peer == peer)
            return standby;
    return NULL;
}

static sg_standby *find_at(const sg_group *group, const char *endpoint)
{
    for (sg_standby *standby = first(group); standby < end(group); standby++)
        if (strcmp(standby->member.endpoint, endpoint) == 0)
            return standby;
    return NULL;
}

const sg_standby *sg_leader_find_up_to_date(const sg_group *group, const sg_group_member *member)
{
    const sg_standby *standby = find_at(group, member->endpoint);
    bool is_found =
        standby && standby->member.store == member->store && standby->phase == SG_STANDBY_STREAMING;
    return is_found &&
                   standby->ack.batch >= SG_MAX(group->leading.acknowledged_batch, group->membership.batch)
               ? standby
               : NULL;
}

sg_group_members sg_leader_listed(const sg_group *group)
{
    sg_group_members listed = group->membership.up_to_date;
    for (size_t i = 0; i < group->leading.proposed.count; i++)
        sg_group_members_add(&listed, &group->leading.proposed.items[i]);
    sg_group_members_remove(&listed, group->self.endpoint);
    return listed;
}

/* The least that the listed standbys have acknowledged. False if one of them is missing. */
static bool find_least_ack(const sg_group *group, sg_Ack *least)
{
    *least = (sg_Ack){.heartbeat = UINT64_MAX, .batch = UINT64_MAX};
    sg_group_members listed = sg_leader_listed(group);
    for (size_t i = 0; i < listed.count; i++) {
        const sg_standby *standby = sg_leader_find_up_to_date(group, &listed.items[i]);
        if (!standby)
            return false;
        least->heartbeat = SG_MIN(least->heartbeat, standby->ack.heartbeat);
        least->batch = SG_MIN(least->batch, standby->ack.batch);
    }
    return true;
}

bool sg_group_standbys_have(const sg_group *group, uint64_t batch)
{
    for (sg_standby *standby = first(group); standby < end(group); standby++)
        if (standby->is_awaited && standby->ack.batch < batch)
            return false;
    sg_Ack least;
    return find_least_ack(group, &least) && least.batch >= batch;
}

uint64_t sg_leader_confirmed(const sg_group *group)
{
    sg_Ack least;
    return find_least_ack(group, &least) ? least.heartbeat : 0;
}

static bool lags_too_far(const sg_group *group, const sg_standby *standby)
{
    return standby->phase != SG_STANDBY_NEEDS_COPY &&
           sg_backlog_bytes_after(&group->backlog, standby->sent_batch) >
               SG_MAX_LAG_PARTS * group->config.part_bytes;
}

bool sg_leader_is_too_far_ahead(const sg_group *group)
{
    for (sg_standby *standby = first(group); standby < end(group); standby++)
        if (lags_too_far(group, standby))
            return true;
    return false;
}

static void forget(sg_group *group, sg_standby *standby)
{
    sg_buf_release(&standby->copy.last_key);
    *standby = group->leading.standbys[--group->leading.n_standbys];
}

static void drop(sg_group *group, sg_standby *standby, const char *reason)
{
    sg_log(SG_LOG_WARNING, "lost the standby %s: %s", standby->member.endpoint, reason);
    sg_group_send(group, standby->peer, sg_GroupType_GROUP_NONE, NULL, NULL, NULL);
    forget(group, standby);
}

static bool is_later(sg_Batch a, sg_Batch b)
{
    return a.epoch != b.epoch ? a.epoch > b.epoch : a.number > b.number;
}

/* Decides from what a standby has whether it needs a copy. */
static void compare_stores(const sg_group *group, const sg_Join *join, sg_standby *standby)
{
    sg_Batch last = sg_backlog_last(&group->backlog);
    bool is_related =
        join->store && join->cluster == group->store.cluster && join->restored_ms == group->store.restored_ms;
    const sg_backlog_entry *entry = is_related ? sg_backlog_find(&group->backlog, join->last.number) : NULL;
    if (entry && entry->batch.epoch != join->last.epoch)
        entry = NULL;
    bool differs = entry && entry->has_digest && entry->digest != join->digest;
    bool is_earlier_state =
        entry && !differs && (entry->has_digest || join->last.number > group->stored_batch);
    standby->phase = is_earlier_state ? SG_STANDBY_STREAMING : SG_STANDBY_NEEDS_COPY;
    standby->sent_batch = standby->ack.batch = is_earlier_state ? join->last.number : 0;
    standby->is_ahead = is_related && !group->effects.serving_epoch && is_later(join->last, last);
    /* A deposed leader has one batch at most that was never acknowledged. */
    bool has_more = differs || !is_related || !join->last.epoch || join->last.number > last.number + 1;
    standby->copy.keeps_old = !join->store || (join->n_records && has_more);
}

static void take_join(sg_group *group, sg_peer peer, const sg_Join *join)
{
    sg_leading *leading = &group->leading;
    sg_standby *earlier = sg_leader_find(group, peer);
    if (earlier)
        forget(group, earlier);
    if ((earlier = find_at(group, join->endpoint)))
        drop(group, earlier, "it has connected again");
    if (leading->n_standbys == SG_COUNT(leading->standbys) ||
        strcmp(join->endpoint, group->self.endpoint) == 0) {
        sg_log(SG_LOG_WARNING,
               "cannot take %s as a standby: a group has %d members at most, each with its own endpoint",
               join->endpoint, SG_MAX_COORDINATORS);
        return;
    }
    sg_standby *standby = &leading->standbys[leading->n_standbys++];
    *standby = (sg_standby){.member.store = join->store,
                            .incarnation = join->incarnation,
                            .peer = peer,
                            .joined_ms = group->now_ms,
                            .heard_ms = group->now_ms,
                            .progress_ms = group->now_ms};
    memcpy(standby->member.endpoint, join->endpoint, sizeof join->endpoint);
    compare_stores(group, join, standby);
    sg_group_members_remove(&leading->expected, join->endpoint);
    leading->wanted_heartbeat = leading->heartbeat + 1;
    sg_log(SG_LOG_INFO, "the standby %s has joined%s", join->endpoint,
           standby->is_ahead                         ? ", and has more than this member"
           : standby->phase == SG_STANDBY_NEEDS_COPY ? ", and needs a copy of the store"
                                                     : "");
}

/* Only UTF-8 can go into the membership. */
static bool is_text(const char *endpoint)
{
    json_t *text = json_string(endpoint);
    json_decref(text);
    return text && *endpoint;
}

void sg_leader_receive(sg_group *group, const sg_net_event *event)
{
    sg_standby *standby = sg_leader_find(group, event->peer);
    const sg_message *message = &event->message;
    if (standby && event->kind == SG_NET_DISCONNECTED)
        drop(group, standby, "its connection has ended");
    if (event->kind != SG_NET_MESSAGE || !sg_group_is_of_this_epoch(group, message))
        return;
    sg_Join join;
    sg_Ack ack;
    if (message->type == sg_GroupType_GROUP_JOIN &&
        sg_message_get_body(message, sg_Join_fields, &join, NULL) == SG_OK && is_text(join.endpoint)) {
        take_join(group, event->peer, &join);
    } else if (standby && message->type == sg_GroupType_GROUP_ACK &&
               sg_message_get_body(message, sg_Ack_fields, &ack, NULL) == SG_OK &&
               ack.bytes <= standby->sent_bytes) {
        if (ack.bytes > standby->ack.bytes)
            standby->progress_ms = group->now_ms;
        standby->ack = ack;
        standby->heard_ms = group->now_ms;
    }
}

static void send_batch(sg_group *group, sg_standby *standby)
{
    const sg_backlog_entry *entry = sg_backlog_find(&group->backlog, ++standby->sent_batch);
    sg_group_send(group, standby->peer, sg_GroupType_GROUP_BATCH, sg_Batch_fields, &entry->batch,
                  entry->changes);
    standby->sent_bytes += sg_blob_bytes(entry->changes).size;
}

static void start_copy(sg_group *group, sg_standby *standby)
{
    sg_CopyStart start = {group->store.cluster, group->store.restored_ms, standby->copy.keeps_old};
    sg_group_send(group, standby->peer, sg_GroupType_GROUP_COPY_START, sg_CopyStart_fields, &start, NULL);
    standby->phase = SG_STANDBY_COPYING;
    standby->sent_batch = group->stored_batch;
}

void sg_leader_read_ended(sg_group *group, const sg_changes *records, const sg_error *error)
{
    sg_standby *standby = sg_leader_find(group, group->leading.reading_for);
    group->is_reading = false;
    group->leading.reading_for = 0;
    if (!standby || standby->phase != SG_STANDBY_COPYING)
        return;
    if (error) {
        sg_log(SG_LOG_WARNING, "cannot copy the store to %s: %s", standby->member.endpoint, error->message);
        group->leading.read_at_ms = group->now_ms + 5 * group->config.failover_ms;
        return;
    }
    standby->copy.until_batch = sg_group_last_batch(group);
    if ((standby->copy.has_read_all = !records->count))
        return;
    sg_bytes last_key = sg_blob_bytes(records->items[records->count - 1].key);
    standby->copy.last_key.size = 0;
    sg_buf_put(&standby->copy.last_key, last_key.data, last_key.size);
    if (standby->copy.last_key.failed)
        sg_group_out_of_memory(group);
    sg_blob *part = sg_group_encode(group, records);
    sg_group_send(group, standby->peer, sg_GroupType_GROUP_COPY_PART, NULL, NULL, part);
    standby->sent_bytes += sg_blob_bytes(part).size;
    standby->copy.read_bytes += sg_blob_bytes(part).size;
    standby->copy.next_part_bytes = standby->sent_bytes + group->config.part_bytes;
    sg_blob_unref(part);
}

/* This and the next return whether they have sent a batch, and so may have more to send. */
static bool continue_copy(sg_group *group, sg_standby *standby)
{
    if (group->leading.reading_for == standby->peer)
        return false;
    bool has_batch = standby->sent_batch < group->stored_batch;
    const sg_backlog_entry *reached = sg_backlog_find(&group->backlog, standby->sent_batch);
    if (standby->copy.has_read_all && standby->sent_batch >= standby->copy.until_batch) {
        sg_group_send(group, standby->peer, sg_GroupType_GROUP_COPY_END, sg_Batch_fields, &reached->batch,
                      NULL);
        standby->phase = SG_STANDBY_INSTALLING;
        return false;
    }
    bool may_read =
        !standby->copy.has_read_all && !group->is_reading && group->now_ms >= group->leading.read_at_ms;
    if (may_read && (!has_batch || standby->sent_bytes >= standby->copy.next_part_bytes)) {
        group->is_reading = group->effects.read.is_due = true;
        group->leading.reading_for = standby->peer;
        sg_buf_put(&group->effects.read.after, standby->copy.last_key.data, standby->copy.last_key.size);
        return false;
    }
    if (has_batch)
        send_batch(group, standby);
    return has_batch;
}

static bool continue_stream(sg_group *group, sg_standby *standby)
{
    bool has_batch = standby->sent_batch < sg_group_last_batch(group);
    if (has_batch)
        send_batch(group, standby);
    standby->is_awaited |= standby->sent_batch == sg_group_last_batch(group);
    return has_batch;
}

static void supply(sg_group *group, sg_standby *standby)
{
    if (standby->phase == SG_STANDBY_NEEDS_COPY) {
        sg_group_members listed = sg_leader_listed(group);
        if (sg_group_members_find(&listed, standby->member.endpoint))
            return;
        start_copy(group, standby);
    }
    while (standby->phase != SG_STANDBY_INSTALLING &&
           standby->sent_bytes < standby->ack.bytes + SG_WINDOW_PARTS * group->config.part_bytes &&
           (standby->phase == SG_STANDBY_COPYING ? continue_copy : continue_stream)(group, standby))
        continue;
}

void sg_leader_advance(sg_group *group)
{
    uint64_t unneeded = group->stored_batch;
    for (sg_standby *standby = first(group); standby < end(group); standby++) {
        supply(group, standby);
        if (standby->phase != SG_STANDBY_NEEDS_COPY)
            unneeded = SG_MIN(unneeded, standby->sent_batch);
    }
    sg_backlog_trim(&group->backlog, unneeded, SG_KEPT_PARTS * group->config.part_bytes);
}

static void drop_stalled(sg_group *group)
{
    sg_leading *leading = &group->leading;
    uint64_t patience_ms = group->config.failover_ms / 2;
    if (group->now_ms >= leading->started_ms + patience_ms)
        leading->expected.count = 0;
    for (size_t i = leading->n_standbys; i-- > 0;) {
        sg_standby *standby = &leading->standbys[i];
        if (!lags_too_far(group, standby) &&
            (standby->phase != SG_STANDBY_STREAMING || standby->ack.batch >= group->stored_batch))
            standby->progress_ms = group->now_ms;
        if (group->now_ms >= standby->heard_ms + patience_ms)
            drop(group, standby, "it is silent");
        else if (group->now_ms >= standby->progress_ms + sg_group_disk_patience_ms(
                                                             group, standby->sent_bytes - standby->ack.bytes))
            drop(group, standby, "it does not keep up");
        else
            sg_group_wake_by(group, standby->heard_ms + patience_ms);
    }
}

void sg_leader_tick(sg_group *group)
{
    sg_leading *leading = &group->leading;
    drop_stalled(group);
    if (leading->wanted_heartbeat > leading->heartbeat || group->now_ms >= leading->heartbeat_at_ms) {
        sg_Heartbeat heartbeat = {++leading->heartbeat};
        for (sg_standby *standby = first(group); standby < end(group); standby++)
            sg_group_send(group, standby->peer, sg_GroupType_GROUP_HEARTBEAT, sg_Heartbeat_fields, &heartbeat,
                          NULL);
        leading->heartbeat_at_ms = group->now_ms + sg_group_heartbeat_ms(group);
    }
    sg_group_wake_by(group, leading->heartbeat_at_ms);
}
