/* A member's commits, one at a time; and the leader's batches, which it ships while it commits them. */
#include "common/base/hash.h"
#include "common/base/protobuf.h"
#include "coordinator/group/state.h"

static void take_store(sg_group *group, const sg_store_info *store, sg_Batch last)
{
    group->store = *store;
    group->self.store = store->id;
    group->stored_batch = last.number;
    if (!sg_backlog_reset(&group->backlog, last, store->digest))
        sg_group_out_of_memory(group);
}

static void copy_failed(sg_group *group, const sg_error *error)
{
    sg_log(SG_LOG_WARNING, "cannot copy the leader's store, and will try again: %s", error->message);
    group->copy_failure = *error;
    sg_standby_hang_up(group);
    group->dial_at_ms = group->now_ms + 5 * group->config.failover_ms;
}

void sg_commits_ended(sg_group *group, const sg_store_info *store, const sg_error *copy_failure)
{
    sg_commit ended = group->commit;
    if (!ended.exists)
        return;
    group->commit.exists = false;
    group->store_failure.status = SG_OK;
    group->upstream.owes_ack = true;
    if (group->upstream.has_joined)
        group->upstream.stored_bytes = ended.received_bytes;
    if (copy_failure) {
        copy_failed(group, copy_failure);
    } else if (ended.part.is_last) {
        sg_log(SG_LOG_INFO, "the copy is complete, with %" PRIu64 " records", store->n_records);
        take_store(group, store, ended.batch);
        group->copy_failure.status = SG_OK;
        group->upstream.has_copied = true;
    } else if (!ended.is_copy) {
        group->store = *store;
        group->stored_batch = ended.batch.number;
        group->copy_failure.status = SG_OK;
        sg_backlog_entry *entry = sg_backlog_find(&group->backlog, ended.batch.number);
        entry->digest = store->digest;
        entry->has_digest = true;
    }
}

void sg_commits_failing(sg_group *group, const sg_error *error)
{
    if (!group->commit.exists || group->commit.is_copy)
        return;
    if (group->store_failure.status == SG_OK)
        sg_log(SG_LOG_WARNING, "cannot commit: %s", error->message);
    group->store_failure = *error;
    if (group->effects.leading_epoch) {
        /* With a standby to hand over to, no client need hear of it. */
        group->leading.must_tell_failure =
            !sg_leader_listed(group).count || group->etcd_failure.status != SG_OK;
        return;
    }
    sg_standby_hang_up(group); /* The leader then drops it at once. */
    if (error->status != SG_ECORRUPT)
        return;
    sg_changes_release(&group->next_changes);
    group->commit = group->next_commit = (sg_commit){0};
    group->store_failure.status = SG_OK;
    take_store(group, &(sg_store_info){0}, (sg_Batch){0});
}

static void make_batch(sg_group *group)
{
    sg_leading *leading = &group->leading;
    sg_Batch batch = {group->effects.leading_epoch, sg_group_last_batch(group) + 1, group->store.restored_ms};
    sg_buf record = {0};
    sg_buf_proto(&record, sg_Batch_fields, &batch);
    sg_changes_put_buf(&leading->changes, sg_bytes_of_text(SG_GROUP_BATCH_KEY), &record);
    sg_blob *encoded = sg_group_encode(group, &leading->changes);
    if (!sg_backlog_add(&group->backlog, batch, encoded, group->now_ms))
        sg_group_out_of_memory(group);
    group->commit_deadline_ms = group->now_ms + sg_group_disk_patience_ms(group, sg_blob_bytes(encoded).size);
    sg_blob_unref(encoded);
    sg_changes_move(&group->next_changes, &leading->changes);
    group->next_commit = (sg_commit){.exists = true, .batch = batch};
    leading->batch_ticket = leading->ticket;
}

/* The store may end with a batch that was never acknowledged. Nobody sees that before all have it. */
static void prepare_to_serve(sg_group *group)
{
    if (!sg_group_is_store_idle(group) || group->leading.hand_over.is_swapping ||
        !sg_group_standbys_have(group, group->stored_batch))
        return;
    if (group->store.n_records && !sg_group_was_member(group)) {
        make_batch(group); /* It marks the store as a member's, which must not serve on its own. */
        return;
    }
    group->leading.acknowledged_batch = group->stored_batch;
    group->effects.serving_epoch = group->effects.leading_epoch;
    group->effects.term = sg_draw(group->config.incarnation, group->effects.leading_epoch);
}

static void advance_leader(sg_group *group)
{
    sg_leading *leading = &group->leading;
    if (leading->acknowledged_ticket < leading->batch_ticket && sg_group_is_store_idle(group) &&
        sg_group_standbys_have(group, group->stored_batch)) {
        leading->acknowledged_batch = group->stored_batch;
        leading->acknowledged_ticket = leading->batch_ticket;
    }
    if (leading->batch_ticket == leading->ticket || leading->acknowledged_ticket < leading->batch_ticket)
        return;
    leading->is_needed = true;
    if (!group->membership.is_empty && !leading->hand_over.is_swapping && !sg_leader_is_too_far_ahead(group))
        make_batch(group);
}

void sg_commits_advance(sg_group *group)
{
    if (group->effects.serving_epoch)
        advance_leader(group);
    else if (group->effects.leading_epoch)
        prepare_to_serve(group);
    if (group->commit.exists || !group->next_commit.exists)
        return;
    group->commit = group->next_commit;
    group->next_commit = (sg_commit){0};
    sg_changes_move(&group->effects.commit.changes, &group->next_changes);
    group->effects.commit.is_due = true;
    group->effects.commit.is_copy = group->commit.is_copy;
    group->effects.commit.part = group->commit.part;
    group->effects.commit.epoch = group->membership.epoch;
}

bool sg_commits_are_done(const sg_group *group)
{
    return group->leading.told_ticket == group->leading.ticket;
}
