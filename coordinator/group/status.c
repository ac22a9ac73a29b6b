/* A member's section of the status, and what makes it unhealthy. docs/reference/status.md says what they
 * mean. */
#include "coordinator/group/state.h"

static double seconds_since(const sg_group *group, uint64_t then_ms)
{
    return (double)(group->now_ms - then_ms) / 1000;
}

static json_t *describe_standby(const sg_group *group, const sg_standby *standby)
{
    bool is_streaming = standby->phase == SG_STANDBY_STREAMING;
    bool is_listed = sg_group_members_have(&group->membership.up_to_date, &standby->member);
    uint64_t batch = is_streaming ? standby->ack.batch : 0,
             lag_bytes = standby->sent_bytes - standby->ack.bytes;
    if (standby->phase != SG_STANDBY_NEEDS_COPY)
        lag_bytes += sg_backlog_bytes_after(&group->backlog, standby->sent_batch);
    if (!is_streaming && !standby->copy.has_read_all)
        lag_bytes += group->store.record_bytes - SG_MIN(group->store.record_bytes, standby->copy.read_bytes);
    const sg_backlog_entry *oldest = sg_backlog_find(&group->backlog, batch + 1);
    uint64_t n_behind = sg_group_last_batch(group) - SG_MIN(batch, sg_group_last_batch(group));
    uint64_t since_ms = !is_streaming ? standby->joined_ms
                        : oldest      ? oldest->added_ms
                        : n_behind    ? standby->progress_ms
                                      : group->now_ms;
    return json_pack("{ss ss sI sI sf sf}", "endpoint", standby->member.endpoint, "state",
                     !is_streaming ? "copying"
                     : is_listed   ? "up_to_date"
                                   : "catching_up",
                     "lag_batches", (json_int_t)n_behind, "lag_bytes", (json_int_t)lag_bytes, "lag_s",
                     seconds_since(group, since_ms), "silent_s", seconds_since(group, standby->heard_ms));
}

static json_t *describe_standbys(const sg_group *group)
{
    json_t *standbys = json_array();
    if (!group->effects.leading_epoch)
        return standbys;
    sg_group_members absent = sg_leader_listed(group);
    for (size_t i = 0; i < group->leading.n_standbys; i++) {
        json_array_append_new(standbys, describe_standby(group, &group->leading.standbys[i]));
        sg_group_members_remove(&absent, group->leading.standbys[i].member.endpoint);
    }
    for (size_t i = 0; i < absent.count; i++)
        json_array_append_new(standbys,
                              json_pack("{ss ss si si sf sf}", "endpoint", absent.items[i].endpoint, "state",
                                        "absent", "lag_batches", 0, "lag_bytes", 0, "lag_s", 0.0, "silent_s",
                                        seconds_since(group, group->leading.unblocked_ms)));
    return standbys;
}

static sg_status check_leader(const sg_group *group, sg_error *err)
{
    if (group->membership.up_to_date.count < 2)
        return sg_fail(
            err, SG_EBUSY,
            "the leader has no up-to-date standby, so the loss of its disk would lose acknowledged writes");
    return group->leading.is_loaded ? SG_OK : sg_fail(err, SG_EBUSY, "the leader is still taking over");
}

static sg_status check_standby(const sg_group *group, sg_error *err)
{
    const char *afresh = group->store.n_records ? "" : "; to begin a new group, choose another --group";
    if (group->upstream.has_heard)
        return sg_group_is_up_to_date(group)
                   ? SG_OK
                   : sg_fail(err, SG_EBUSY, "this standby is catching up, and cannot take over yet");
    if (group->refusal.status != SG_OK)
        return sg_fail(err, SG_EBUSY, "%s", group->refusal.message);
    if (!group->has_read)
        return sg_fail(err, SG_EBUSY, "the group's membership has not been read from etcd yet");
    if (!group->store.id)
        return sg_fail(err, SG_EBUSY,
                       "the store is damaged, and no leader answers to replace it; start an up-to-date "
                       "member, or restore a backup with 'statgrove store restore'");
    if (!group->store.n_records && group->is_membership_lost && !group->is_key_reserved)
        return sg_fail(err, SG_EBUSY, "the group has no leader yet");
    if (group->is_membership_lost)
        return sg_fail(
            err, SG_EBUSY,
            "etcd has lost the group's membership, or never had it, and no leader has put it back; "
            "check --etcd and --group, or else stop all members, run 'statgrove store promote' on "
            "the store that led last, and start that one first%s",
            afresh);
    if (sg_group_is_up_to_date(group) || sg_group_is_promoted(group))
        return sg_fail(err, SG_EBUSY, "the leader %s does not answer", sg_group_leader(group));
    bool shares_endpoint = strcmp(sg_group_leader(group), group->self.endpoint) == 0;
    return sg_fail(err, SG_EBUSY,
                   "the leader %s does not answer, and this member cannot take over, since it may lack "
                   "acknowledged writes; start an up-to-date member at its own endpoint or, if none has its "
                   "store, run 'statgrove store promote' on the best store that is left%s%s",
                   sg_group_leader(group), afresh,
                   shares_endpoint
                       ? "; if the leader runs on another machine, give each its own --listen or --advertise"
                       : "");
}

void sg_group_log_wait(sg_group *group)
{
    sg_error problem = {0};
    if ((group->refusal.status != SG_OK ||
         group->now_ms >= group->leader_heard_ms + 2 * group->config.failover_ms) &&
        check_standby(group, &problem) != SG_OK &&
        strcmp(problem.message, group->logged_problem.message) != 0)
        sg_log(SG_LOG_WARNING, "%s", problem.message);
    group->logged_problem = problem;
}

void sg_group_extend_status(const sg_group *group, json_t *status)
{
    bool leads = group->effects.leading_epoch;
    json_object_set_new(status, "group",
                        json_pack("{ss ss ss sI ss? sb sb sb sI so}", "name", group->config.name, "endpoint",
                                  group->self.endpoint, "role", leads ? "leader" : "standby", "epoch",
                                  (json_int_t)group->membership.epoch, "leader",
                                  leads || group->upstream.has_heard ? sg_group_leader(group) : NULL,
                                  "up_to_date", sg_group_is_up_to_date(group), "promoted",
                                  sg_group_is_promoted(group), "etcd_reachable",
                                  group->has_read && group->etcd_failure.status == SG_OK, "batch",
                                  (json_int_t)group->stored_batch, "standbys", describe_standbys(group)));
    json_t *problems = json_object_get(status, "problems");
    sg_error problem;
    if ((leads ? check_leader : check_standby)(group, &problem) != SG_OK)
        json_array_append_new(problems, json_string(problem.message));
    if (group->etcd_failure.status != SG_OK)
        json_array_append_new(
            problems, json_sprintf("no member can take over or be dropped: %s", group->etcd_failure.message));
    if (!group->leading.is_loaded && group->store_failure.status != SG_OK)
        json_array_append_new(problems,
                              json_sprintf("commits are failing: %s", group->store_failure.message));
    if (group->copy_failure.status != SG_OK)
        json_array_append_new(
            problems, json_sprintf("the leader's store cannot be copied: %s", group->copy_failure.message));
    if (json_array_size(problems))
        json_object_set_new(status, "healthy", json_false());
}
