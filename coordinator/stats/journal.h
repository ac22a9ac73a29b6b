/* The entries' records. Numbers in keys are 8 bytes, big-endian.
 *
 *     "stats/e" id               the format version, and an item with the kind, names, config and history
 *     "stats/e" id generation part    up to 1 MiB of the generation's log
 *
 * A generation's log is a series of items: its contents at some moment, each add since, and the flush that
 * ended it, if one has. So a commit writes only the adds that it covers, and a flush only a few bytes: a kept
 * summary *is* its generation's log, and is computed again at the next start. Once a log is three times the
 * size of the contents, it is replaced by them, which bounds both the store and the time to load it. */
#ifndef SG_COORDINATOR_STATS_JOURNAL_H
#define SG_COORDINATOR_STATS_JOURNAL_H

#include "coordinator/stats/registry.h"
#include "coordinator/store/changes.h"
#include "stats.pb.h"

#define SG_STATS_KEY_PREFIX "stats/"
#define SG_ENTRY_KEY_PREFIX SG_STATS_KEY_PREFIX "e"
enum { SG_STATS_FORMAT = 2 };

/* Starts as {0}, or {.is_off = true}. It remembers a failed allocation in `changes`. */
typedef struct {
    bool is_off;
    uint64_t last_id;
    sg_changes changes;
    sg_entry *dirty;
    uint64_t bytes_written;
    /* While loading. */
    sg_entry *loading;
    sg_buf log;
} sg_stats_journal;

void sg_stats_journal_release(sg_stats_journal *journal);
bool sg_stats_journal_is_dirty(const sg_stats_journal *journal);

void sg_stats_journal_created(sg_stats_journal *journal, sg_entry *entry);
void sg_stats_journal_added(sg_stats_journal *journal, sg_entry *entry, const sg_item *add);
void sg_stats_journal_replaced(sg_stats_journal *journal, sg_entry *entry);
/* These two come before the change that they record. */
void sg_stats_journal_flushing(sg_stats_journal *journal, sg_entry *entry, const sg_flushed *flushed,
                               bool keeps_boundaries);
void sg_stats_journal_deleting(sg_stats_journal *journal, sg_entry *entry);
/* Appends all that has happened since the last call. */
void sg_stats_journal_take(sg_stats_journal *journal, sg_changes *out);

/* Takes the records in key order, each key without SG_ENTRY_KEY_PREFIX; then call sg_stats_journal_loaded. */
SG_NODISCARD sg_status sg_stats_journal_load(sg_stats_journal *journal, sg_registry *registry, sg_cursor key,
                                             sg_bytes value, sg_error *err);
SG_NODISCARD sg_status sg_stats_journal_loaded(sg_stats_journal *journal, sg_registry *registry,
                                               sg_error *err);
/* Reads the version at the start of a record. */
SG_NODISCARD sg_status sg_stats_format_read(sg_cursor *record, uint64_t *version, sg_error *err);

/* Like sg_item_read, for an item of either format: a log that format 1 began goes on in format 2. */
bool sg_stored_item_read(sg_cursor *in, sg_item *item);
/* The rest of a client's record after its version. Appends the outcomes in format 2. */
void sg_format1_read_client(sg_cursor *in, sg_StatsClientRecord *record, sg_buf *outcomes);

#endif
