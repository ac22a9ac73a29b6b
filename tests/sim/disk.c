/* A store whose commits take time, are whole or absent after a crash, and may fail for a while; and the
 * coordinator's reads, which take time too. */
#include <stdlib.h>

#include "coordinator/reader_threads.h"
#include "tests/sim/disk.h"

static void schedule_commit(sim *cluster, uint64_t longest_ms)
{
    uint64_t at_ms = cluster->now_ms + 1 + random_below(&cluster->random, longest_ms);
    sim_schedule(cluster, at_ms, EVENT_COMMIT, 0, cluster->epoch);
}

static void erase(store *from, size_t at)
{
    sg_blob_unref(from->records[at].key);
    sg_blob_unref(from->records[at].value);
    memmove(from->records + at, from->records + at + 1, (--from->n_records - at) * sizeof(record));
}

static bool covers(const sg_change *change, sg_bytes key)
{
    sg_bytes changed = sg_blob_bytes(change->key);
    if (change->kind == SG_CHANGE_DELETE_PREFIX)
        key.size = SG_MIN(key.size, changed.size);
    return sg_bytes_compare(key, changed) == 0;
}

void sim_apply(store *to, const sg_change *change)
{
    size_t at = 0;
    while (at < to->n_records &&
           sg_bytes_compare(sg_blob_bytes(to->records[at].key), sg_blob_bytes(change->key)) < 0)
        at++;
    while (at < to->n_records && covers(change, sg_blob_bytes(to->records[at].key)))
        erase(to, at);
    if (change->kind != SG_CHANGE_PUT || !SG_GROW(to->records, to->records_capacity, to->n_records + 1))
        return;
    memmove(to->records + at + 1, to->records + at, (to->n_records++ - at) * sizeof(record));
    to->records[at] = (record){sg_blob_ref(change->key), sg_blob_ref(change->value)};
}

void sim_delete_record(store *from, const char *key)
{
    sg_change deletion = {SG_CHANGE_DELETE};
    assert_ok(sg_blob_copy(sg_bytes_of_text(key), &deletion.key, &test_error));
    sim_apply(from, &deletion);
    sg_blob_unref(deletion.key);
}

void sim_empty_store(store *emptied)
{
    while (emptied->n_records)
        erase(emptied, emptied->n_records - 1);
    free(emptied->records);
}

static void settle(sim *cluster, bool is_kept)
{
    for (size_t i = 0; is_kept && i < cluster->uncommitted.count; i++)
        sim_apply(cluster->store, &cluster->uncommitted.items[i]);
    if (is_kept && cluster->uncommitted.count)
        sim_note_commit(cluster);
    sg_changes_release(&cluster->uncommitted);
    cluster->uncommitted_ticket = 0;
}

void sim_start_commit(sim *cluster)
{
    if (!cluster->uncommitted_ticket)
        schedule_commit(cluster, 20);
    sg_changes_move(&cluster->uncommitted, &cluster->effects.commit);
    cluster->uncommitted_ticket = cluster->effects.commit_ticket;
    cluster->effects.commit_ticket = 0;
}

void sim_finish_commit(sim *cluster)
{
    if (cluster->now_ms < cluster->disk_full_until_ms) {
        static const sg_error full = {SG_EIO, "the disk is full"};
        schedule_commit(cluster, 200);
        sim_step_coordinator(cluster, (sg_coordinator_event){SG_COORDINATOR_COMMITTED, .error = &full});
        return;
    }
    /* Before the commit, or between it and its acknowledgement; and then just after that. */
    if (sim_maybe_crash_at_commit(cluster))
        return;
    uint64_t ticket = cluster->uncommitted_ticket;
    settle(cluster, true);
    sim_step_coordinator(cluster, (sg_coordinator_event){SG_COORDINATOR_COMMITTED, .ticket = ticket});
    sim_maybe_crash_at_commit(cluster);
}

void sim_lose_or_keep_commit(sim *cluster)
{
    settle(cluster, cluster->now_ms >= cluster->disk_full_until_ms && sim_chance(cluster, 0.5));
}

void sim_start_reads(sim *cluster)
{
    while (cluster->effects.n_reads) {
        sg_read read = cluster->effects.reads[--cluster->effects.n_reads];
        uint64_t at_ms = SG_MAX(cluster->now_ms + random_below(&cluster->random, 2),
                                cluster->reads_stalled_until_ms[read.kind]);
        sim_schedule(cluster, at_ms, EVENT_READ, 0, cluster->epoch)->read = read;
    }
}

sg_status sim_read_records(const store *from, sg_blob *prefix, sg_buf *out, sg_error *err)
{
    for (const record *stored = from->records; stored < from->records + from->n_records; stored++) {
        if (covers(&(sg_change){SG_CHANGE_DELETE_PREFIX, prefix}, sg_blob_bytes(stored->key))) {
            sg_buf_sized(out, sg_blob_bytes(stored->key));
            sg_buf_sized(out, sg_blob_bytes(stored->value));
        }
    }
    return sg_buf_status(out, err);
}

void sim_finish_read(sim *cluster, const sg_read *read)
{
    sg_coordinator_event outcome = {SG_COORDINATOR_READ, .ticket = read->id};
    sg_buf bytes = {0};
    sg_error failure;
    sg_status rc = read->kind == SG_READ_RECORDS
                       ? sim_read_records(cluster->store, read->subject, &bytes, &failure)
                       : sg_read_files(read, NULL, &bytes, &failure);
    if (rc != SG_OK || sg_blob_adopt(&bytes, &outcome.bytes, &failure) != SG_OK)
        outcome.error = &failure;
    sim_step_coordinator(cluster, outcome);
    sg_blob_unref(outcome.bytes);
    sg_buf_release(&bytes);
}

void sim_release_disk(sim *cluster)
{
    settle(cluster, false);
    for (size_t i = 0; i < SIM_N_STORES; i++)
        sim_empty_store(&cluster->stores[i]);
    sg_buf_release(&cluster->parents);
}
