/* The members' stores. Commits take time, are whole or absent after a crash, and may fail or hang for a
 * while. */
#include "tests/sim/group.h"

sg_store_info group_describe_disk(const disk *described)
{
    if (described->is_damaged)
        return (sg_store_info){0};
    sg_store_info info = {described->id, described->epoch, described->data.n_records,
                          .cluster = described->cluster, .restored_ms = described->restored_ms};
    for (const record *stored = described->data.records; stored < described->data.records + info.n_records;
         stored++)
        info.digest += sg_hash(sg_hash(0, sg_blob_bytes(stored->key)), sg_blob_bytes(stored->value));
    return info;
}

sg_Batch group_last_batch(const disk *read)
{
    sg_Batch last = {0};
    for (size_t i = 0; !read->is_damaged && i < read->data.n_records; i++) {
        const record *stored = &read->data.records[i];
        if (sg_bytes_compare(sg_blob_bytes(stored->key), sg_bytes_of_text(SG_GROUP_BATCH_KEY)) == 0 &&
            sg_group_read_batch(sg_blob_bytes(stored->value), &last, NULL) == SG_OK)
            break;
    }
    return last;
}

void group_copy_disk(disk *to, const disk *from)
{
    store data = to->data;
    *to = *from;
    to->data = data;
    sim_copy_store(&to->data, &from->data);
}

/* The leader would only send another, which would hide the fault. */
static void check_copy(group_sim *world, const host *member)
{
    sg_Batch last = group_last_batch(&member->copy);
    const host *leader = member->leader;
    const sg_backlog_entry *entry =
        leader && leader->life && last.number ? sg_backlog_find(&leader->group->backlog, last.number) : NULL;
    if (entry && entry->has_digest && entry->batch.epoch == last.epoch &&
        entry->digest != group_describe_disk(&member->copy).digest)
        sim_violate(world->base, "a copy differs from the leader's store");
}

static void apply_commit(group_sim *world, host *member)
{
    if (member->is_copy && member->part.is_first)
        group_copy_disk(&member->copy, &(disk){.id = random_bits(&world->random),
                                               .cluster = member->part.cluster,
                                               .restored_ms = member->part.restored_ms});
    disk *to = member->is_copy ? &member->copy : &member->disk;
    for (size_t i = 0; i < member->commit.count; i++)
        sim_apply(&to->data, &member->commit.items[i]);
    to->epoch = SG_MAX(member->disk.epoch, member->role->commit.epoch);
    if (member->is_copy && member->part.is_last) {
        check_copy(world, member);
        group_copy_disk(&member->disk, &member->copy);
        member->n_copies++;
    }
}

static const sg_error *disk_failure(const group_sim *world, const host *member)
{
    static const sg_error full = {SG_EIO, "the disk is full"},
                          damaged = {SG_ECORRUPT, "the store is damaged"};
    if (member->disk.is_damaged && !member->is_copy)
        return &damaged;
    return group_now(world) < member->disk_full_until_ms ? &full : NULL;
}

static void finish_commit(group_sim *world, host *member, group_event *due)
{
    if (due->number != member->n_commits)
        return;
    const sg_error *failure = disk_failure(world, member);
    bool is_hung = group_now(world) < member->disk_hung_until_ms;
    if (is_hung || (failure && !member->is_copy)) {
        group_schedule(world, 50, member, finish_commit)->number = due->number;
        if (!is_hung)
            group_step(world, member, (sg_group_event){SG_GROUP_STORE_FAILING, .error = failure});
        return;
    }
    if (!failure)
        apply_commit(world, member);
    sg_changes_release(&member->commit);
    member->is_committing = false;
    sg_store_info info = group_describe_disk(&member->disk);
    group_step(world, member, (sg_group_event){SG_GROUP_STORED, .store = &info, .error = failure});
}

void group_start_commit(group_sim *world, host *member)
{
    if (member->is_committing && !member->disk.is_damaged)
        sim_violate(world->base, "a commit began while another was under way");
    sg_changes_release(&member->commit);
    sg_changes_move(&member->commit, &member->role->commit.changes);
    member->is_committing = true;
    member->is_copy = member->role->commit.is_copy;
    member->part = member->role->commit.part;
    group_schedule(world, 1 + group_random(world, 12), member, finish_commit)->number = ++member->n_commits;
}

void group_lose_or_keep_commit(group_sim *world, host *member)
{
    if (member->is_committing && !disk_failure(world, member) && group_random(world, 2))
        apply_commit(world, member);
    member->is_committing = false;
    sg_changes_release(&member->commit);
    sim_empty_store(&member->copy.data);
    member->copy = (disk){0};
}

static void give_records(group_sim *world, host *member, group_event *due)
{
    group_step(world, member,
               (sg_group_event){SG_GROUP_READ, .changes = &due->records,
                                .error = member->disk.is_damaged ? disk_failure(world, member) : NULL});
}

/* Commits go on both before the records are read and before the core hears of them. */
static void read_records(group_sim *world, host *member, group_event *due)
{
    group_event *outcome = group_schedule(world, group_random(world, 15), member, give_records);
    const store *from = &member->disk.data;
    size_t n_bytes = 0;
    for (size_t i = 0; i < from->n_records && n_bytes < world->options.part_bytes; i++) {
        sg_bytes key = sg_blob_bytes(from->records[i].key);
        if (sg_bytes_compare(key, sg_buf_bytes(&due->bytes)) <= 0)
            continue;
        sg_changes_put_blob(&outcome->records, key, from->records[i].value);
        n_bytes += key.size + sg_blob_bytes(from->records[i].value).size;
    }
}

void group_start_read(group_sim *world, host *member)
{
    group_schedule(world, group_random(world, 15), member, read_records)->bytes = member->role->read.after;
    member->role->read.after = (sg_buf){0};
}
