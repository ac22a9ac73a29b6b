/* The entries' records. log_parts.h has those of their logs.
 *
 *     "stats/e" id    the format version, and an item with the kind, names, config and history
 *
 * A generation's log is a series of items: its contents at some moment, each add since, and the flush that
 * ended it, if one has. So a commit writes only the adds that it covers, and a flush only a few bytes: a kept
 * summary *is* its generation's log, and is computed again at the next start. Once a log is three times the
 * size of the contents, it is rewritten, which bounds both the store and the time to load it.
 *
 * A large sum is rewritten in slices, among the adds that go on. First comes an item with no rows. Then each
 * commit has the present sums of some more slots, which overwrite whatever a replay has for them. After the
 * last slice, a replay can start at that first item, and all before it is dead. */
#ifndef SG_COORDINATOR_STATS_JOURNAL_H
#define SG_COORDINATOR_STATS_JOURNAL_H

#include "coordinator/stats/registry.h"
#include "coordinator/store/changes.h"
#include "stats.pb.h"

enum { SG_STATS_FORMAT = 2, SG_RECORD_OVERHEAD = 128 };

/* Starts as {0}, or {.is_off = true}. It remembers a failed allocation in `changes`. */
typedef struct {
    bool is_off;
    uint64_t last_id;
    sg_changes changes;
    sg_entry *dirty;
    uint64_t bytes_written;
    /* No reply waits for these, since no client can see them. */
    sg_changes staged;
    size_t staged_bytes;
    sg_garbage garbage;
    /* While loading. */
    sg_entry *loading;
    sg_buf log;
} sg_stats_journal;

void sg_stats_journal_release(sg_stats_journal *journal);
bool sg_stats_journal_is_dirty(const sg_stats_journal *journal);

void sg_stats_journal_created(sg_stats_journal *journal, sg_entry *entry);
void sg_stats_journal_added(sg_stats_journal *journal, sg_entry *entry, const sg_item *add);
void sg_stats_journal_replaced(sg_stats_journal *journal, sg_entry *entry);
/* Ends the part that the entry has begun. */
void sg_stats_journal_write_pending(sg_stats_journal *journal, sg_entry_log *log);

/* A parameter that is stored ahead of its put, over several commits, as the dead log of a new id. Starts as
 * {0}.
 */
typedef struct {
    sg_log_parts parts;
    size_t n_bytes;
} sg_staged_item;

/* Stages as much more of the item as one commit should carry, and returns whether that was all. */
bool sg_stats_journal_stage(sg_stats_journal *journal, const sg_item *item, sg_staged_item *staged);
/* In place of `created` or `replaced`: the parameter takes that log and its id. Each leaves *staged {0}. */
void sg_stats_journal_adopt(sg_stats_journal *journal, sg_entry *entry, sg_staged_item *staged);
void sg_stats_journal_unstage(sg_stats_journal *journal, sg_staged_item *staged);

/* These two come before the change that they record. */
void sg_stats_journal_flushing(sg_stats_journal *journal, sg_entry *entry, sg_flushed *flushed,
                               bool keeps_boundaries);
void sg_stats_journal_deleting(sg_stats_journal *journal, sg_entry *entry);
/* Appends all that has happened since the last call, and deletes some dead parts. */
void sg_stats_journal_take(sg_stats_journal *journal, sg_changes *out);

/* Takes the records in key order, each key without SG_ENTRY_KEY_PREFIX; then call sg_stats_journal_loaded. */
SG_NODISCARD sg_status sg_stats_journal_load(sg_stats_journal *journal, sg_registry *registry, sg_cursor key,
                                             sg_bytes value, sg_error *err);
SG_NODISCARD sg_status sg_stats_journal_loaded(sg_stats_journal *journal, sg_registry *registry,
                                               sg_error *err);
/* Each repeats one item of a log. */
SG_NODISCARD sg_status sg_replay_contents(sg_entry *entry, const sg_item *item, sg_error *err);
SG_NODISCARD sg_status sg_replay_add(sg_entry *entry, const sg_item *item, sg_error *err);
SG_NODISCARD sg_status sg_replay_flush(sg_entry *entry, const sg_item *item, sg_error *err);
/* Reads the version at the start of a record. */
SG_NODISCARD sg_status sg_stats_format_read(sg_cursor *record, uint64_t *version, sg_error *err);

/* Like sg_item_read, for an item of either format: a log that format 1 began goes on in format 2. */
bool sg_stored_item_read(sg_cursor *in, sg_item *item);
/* The rest of a client's record after its version. Appends the outcomes in format 2. */
void sg_format1_read_client(sg_cursor *in, sg_StatsClientRecord *record, sg_buf *outcomes);

#endif
