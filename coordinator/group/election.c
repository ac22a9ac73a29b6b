/* Reads the membership in etcd, and swaps in another. A swap takes effect only if the key is as this member
 * last saw it, so of a leader that drops a standby and that standby taking over, only one succeeds. */
#include "coordinator/group/state.h"

static uint64_t retry_ms(const sg_group *group)
{
    enum { MOST_RETRY_MS = 100 }; /* A long --failover must not hold up a group's start. */
    return SG_MIN(group->config.failover_ms / 20, MOST_RETRY_MS) + 1;
}

/* An empty store that came first does not count: the members with data keep what they knew. */
static bool is_successor(const sg_group *group, const sg_membership *read)
{
    if (read->cluster != group->store.cluster)
        return !group->store.n_records || !read->is_empty || !sg_group_was_member(group);
    uint64_t stored_epoch = sg_group_was_member(group) ? sg_backlog_last(&group->backlog).epoch : 0;
    return read->epoch >= SG_MAX(group->membership.epoch, stored_epoch);
}

static void accept(sg_group *group, const sg_membership *read)
{
    const sg_membership *known = &group->membership;
    if (read->cluster != group->store.cluster && group->store.n_records && !read->is_empty) {
        sg_error_set(
            &group->fatal, SG_EINVAL,
            "the store has the data of another cluster than the group '%s', which %s leads; to join "
            "as a standby, start with an empty folder, and to go on from this store, choose another --group",
            group->config.name, read->up_to_date.items[0].endpoint);
        return;
    }
    if (read->epoch != known->epoch || read->incarnation != known->incarnation) {
        if (group->effects.leading_epoch)
            sg_log(group->leading.hand_over.is_swapping ? SG_LOG_INFO : SG_LOG_WARNING,
                   "no longer leading: %s leads in epoch %" PRIu64, read->up_to_date.items[0].endpoint,
                   read->epoch);
        sg_leader_stop(group);
        sg_standby_hang_up(group);
        sg_standby_heard(group);
    }
    group->membership = *read;
    group->leading.proposed.count = 0;
    group->leading.is_in_doubt = false;
}

static bool is_reservation(sg_bytes value)
{
    return sg_bytes_compare(value, sg_bytes_of_text(SG_RESERVATION)) == 0;
}

/* An etcd that has lost its data gives the same revisions out again, so the value counts too. */
static bool has_key_changed(const sg_group *group, const sg_group_event *event)
{
    return !group->has_read || event->revision != group->effects.etcd.seen_revision ||
           sg_bytes_compare(event->value, sg_buf_bytes(&group->effects.etcd.seen_value)) != 0;
}

/* `read` is all zero if the key has no membership. */
static void take_key(sg_group *group, const sg_group_event *event, const sg_membership *read)
{
    group->has_read = true;
    group->key_changed_ms = group->now_ms;
    group->effects.etcd.seen_revision = event->revision;
    group->effects.etcd.seen_value.size = 0;
    sg_buf_put(&group->effects.etcd.seen_value, event->value.data, event->value.size);
    group->is_key_free = !event->revision || read->is_empty;
    group->is_key_reserved = is_reservation(event->value);
    group->is_membership_lost = !read->epoch || !is_successor(group, read);
    if (!group->is_membership_lost) {
        accept(group, read);
    } else if (group->effects.leading_epoch && group->is_key_reserved && group->membership.is_empty) {
        sg_log(SG_LOG_WARNING, "no longer leading: this store is empty, and another member's is not");
        sg_leader_stop(group);
    } else if (group->effects.leading_epoch) {
        group->leading.rewrite_heartbeat = group->leading.wanted_heartbeat = group->leading.heartbeat + 1;
    }
}

void sg_election_answered(sg_group *group, const sg_group_event *event)
{
    group->is_calling_etcd = false;
    group->etcd_ended_ms = group->now_ms;
    sg_membership read = {0};
    sg_error failure = event->error ? *event->error : (sg_error){0};
    if (failure.status == SG_OK && event->revision && !is_reservation(event->value))
        failure.status = sg_membership_read(event->value, &read, &failure);
    if (failure.status != SG_OK && group->etcd_failure.status == SG_OK)
        sg_log(SG_LOG_WARNING, "%s", failure.message);
    else if (failure.status == SG_OK && group->etcd_failure.status != SG_OK)
        sg_log(SG_LOG_INFO, "etcd answers again");
    group->etcd_failure = failure;

    if (failure.status == SG_OK && has_key_changed(group, event))
        take_key(group, event, &read);
    if (group->leading.hand_over.is_swapping)
        sg_hand_over_fail(group, failure.status
                                     ? &failure
                                     : &(sg_error){SG_EBUSY, "the group changed meanwhile; try again"});
    sg_group_wake_by(group, 0);
}

/* Of the next epoch, which this member leads alone. Cores never share an epoch, even with runs outside the
 * group. */
static sg_membership next_epoch(const sg_group *group)
{
    return (sg_membership){
        .epoch = SG_MAX(SG_MAX(group->membership.epoch, group->led_epoch) + 1, group->store.epoch),
        .up_to_date = {{group->self}, 1},
        .incarnation = group->config.incarnation,
        .cluster = group->store.cluster,
        .restored_ms = group->store.restored_ms,
        .is_empty = !group->store.n_records};
}

/* An empty store waits a little, so that a member with data can reserve the key first. */
static bool may_found_group(const sg_group *group)
{
    if (sg_group_was_member(group) || group->upstream.is_connected)
        return false;
    bool is_absent = !group->effects.etcd.seen_revision;
    return group->store.n_records ? is_absent || group->is_key_reserved
                                  : is_absent && group->now_ms >= group->key_changed_ms + 3 * retry_ms(group);
}

static bool propose_as_standby(sg_group *group, sg_membership *out)
{
    const sg_membership *known = &group->membership;
    if (!group->has_read || !group->store.id || !sg_group_is_store_idle(group) || group->stop_by_ms)
        return false;
    *out = next_epoch(group);
    if (group->is_membership_lost)
        return may_found_group(group);
    if (known->cluster != group->store.cluster && group->store.n_records)
        return known->is_empty;
    bool is_promoted = sg_group_is_promoted(group), is_up_to_date = sg_group_is_up_to_date(group);
    /* Two empty members that refuse each other would depose each other for ever. */
    if (!is_promoted && !is_up_to_date && (!known->is_empty || group->refusal.status != SG_OK))
        return false;
    bool has_led = strcmp(sg_group_leader(group), group->self.endpoint) == 0;
    /* A promoted store waits longer, so that a member that has lost nothing comes first. */
    uint64_t due_ms = is_promoted ? group->leader_heard_ms + 2 * group->config.failover_ms
                      : has_led   ? 0
                                  : group->take_over_ms;
    if (group->now_ms < due_ms) {
        sg_group_wake_by(group, due_ms);
        return false;
    }
    for (size_t i = 1; is_up_to_date && i < known->up_to_date.count; i++)
        sg_group_members_add(&out->up_to_date, &known->up_to_date.items[i]);
    out->batch = is_promoted ? 0 : known->batch;
    out->is_empty = known->is_empty && !is_promoted;
    return true;
}

/* The standby that should lead instead of this member, or NULL. */
static const sg_standby *find_successor(const sg_group *group)
{
    const sg_leading *leading = &group->leading;
    for (const sg_standby *standby = leading->standbys; standby < leading->standbys + leading->n_standbys;
         standby++)
        if (standby->is_ahead && sg_group_members_have(&group->membership.up_to_date, &standby->member))
            return standby;
    if (sg_hand_over_is_drained(group))
        return sg_hand_over_successor(group, leading->hand_over.to);
    bool is_stuck = group->store_failure.status != SG_OK ||
                    (group->commit.exists && group->now_ms >= group->commit_deadline_ms);
    return is_stuck ? sg_hand_over_successor(group, "") : NULL;
}

static bool is_kept(const sg_group *group, const sg_group_member *member)
{
    return sg_leader_find_up_to_date(group, member) ||
           sg_group_members_have(&group->leading.expected, member);
}

static bool propose_as_leader(sg_group *group, sg_membership *out)
{
    sg_leading *leading = &group->leading;
    sg_group_members listed = sg_leader_listed(group);
    const sg_standby *successor = find_successor(group);
    *out = group->membership;
    out->batch = SG_MAX(out->batch, leading->acknowledged_batch);
    out->is_empty &= !leading->is_needed;
    out->up_to_date.count = 0;
    if (successor) {
        out->epoch++;
        out->incarnation = successor->incarnation;
        sg_group_members_add(&out->up_to_date, &successor->member);
    }
    if (!successor || !successor->is_ahead) /* One that is behind may be an old image of a disk. */
        sg_group_members_add(&out->up_to_date, &group->self);
    bool drops_any = false, adds_any = false;
    for (size_t i = 0; i < listed.count; i++) {
        if (is_kept(group, &listed.items[i]))
            sg_group_members_add(&out->up_to_date, &listed.items[i]);
        else
            drops_any = true;
    }
    /* A standby is needed from the moment that it is proposed, so none is while etcd is away. */
    bool may_add = !leading->is_in_doubt && !drops_any && !successor && group->etcd_failure.status == SG_OK;
    for (const sg_standby *standby = leading->standbys;
         may_add && standby < leading->standbys + leading->n_standbys; standby++) {
        if (standby->is_awaited && !sg_group_members_have(&listed, &standby->member) &&
            sg_leader_find_up_to_date(group, &standby->member)) {
            sg_group_members_add(&out->up_to_date, &standby->member);
            adds_any = true;
        }
    }
    /* With the membership gone, only the standbys can say that nobody has taken over. */
    if (group->is_membership_lost)
        return !drops_any && sg_leader_confirmed(group) >= leading->rewrite_heartbeat;
    return successor || drops_any || adds_any || leading->is_in_doubt ||
           out->is_empty != group->membership.is_empty;
}

static void note_proposal(sg_group *group, const sg_membership *proposal)
{
    sg_leading *leading = &group->leading;
    leading->is_in_doubt = true;
    leading->hand_over.is_swapping = proposal->epoch != group->membership.epoch;
    for (size_t i = 0; i < proposal->up_to_date.count; i++)
        sg_group_members_add(&leading->proposed, &proposal->up_to_date.items[i]);
}

/* A leader that can neither reach a standby nor drop it may have been deposed. Its clients should look
 * elsewhere. */
static void step_down_if_blocked(sg_group *group)
{
    sg_group_members listed = sg_leader_listed(group);
    const sg_group_member *missing = NULL;
    for (size_t i = 0; i < listed.count; i++)
        missing = is_kept(group, &listed.items[i]) ? missing : &listed.items[i];
    if (!missing)
        group->leading.unblocked_ms = group->now_ms;
    if (group->now_ms < group->leading.unblocked_ms + group->config.failover_ms || !missing)
        return;
    sg_log(SG_LOG_WARNING, "no longer leading: the standby %s is gone, and that cannot be recorded in etcd",
           missing->endpoint);
    sg_leader_stop(group);
}

static bool is_elected(const sg_group *group)
{
    const sg_membership *known = &group->membership;
    return known->incarnation == group->config.incarnation && known->epoch > group->led_epoch &&
           sg_group_member_equals(&known->up_to_date.items[0], &group->self) && !group->stop_by_ms;
}

void sg_election_advance(sg_group *group)
{
    if (group->effects.leading_epoch)
        step_down_if_blocked(group);
    else if (is_elected(group) && sg_group_is_store_idle(group))
        sg_leader_start(group);
    if (group->is_calling_etcd)
        return;

    bool leads = group->effects.leading_epoch;
    bool expects_no_change = sg_group_is_up_to_date(group) || group->upstream.is_copying;
    bool is_settled = leads || (group->upstream.has_heard && expects_no_change &&
                                group->now_ms < group->leader_heard_ms + 2 * sg_group_heartbeat_ms(group));
    sg_membership proposal;
    bool proposes = (leads ? propose_as_leader : propose_as_standby)(group, &proposal);
    bool reserves = !leads && group->is_membership_lost && group->is_key_free && sg_group_was_member(group);
    uint64_t pause_ms = group->etcd_failure.status != SG_OK        ? retry_ms(group)
                        : proposes || reserves || !group->has_read ? 0
                        : is_settled                               ? group->config.failover_ms / 4
                                                                   : retry_ms(group);
    if (group->now_ms < group->etcd_ended_ms + pause_ms) {
        sg_group_wake_by(group, group->etcd_ended_ms + pause_ms);
        return;
    }
    group->is_calling_etcd = group->effects.etcd.is_due = true;
    if (reserves)
        sg_buf_put(&group->effects.etcd.value, SG_RESERVATION, strlen(SG_RESERVATION));
    else if (proposes)
        sg_membership_write(&proposal, &group->effects.etcd.value);
    if (proposes && leads)
        note_proposal(group, &proposal);
}
