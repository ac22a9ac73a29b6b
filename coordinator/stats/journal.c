/* Writes each entry's log to the store. */
#include "coordinator/stats/journal.h"

#include "coordinator/stats/embedding_log.h"

enum { MIN_LOG_BYTES = 4096, MAX_LOG_RATIO = 3 };
enum { MAX_COPIED_ADD = 64 << 10, MAX_WHOLE_REWRITE = 256 << 10, STAGED_EACH_COMMIT = 4 << 20 };
enum { SLICE_RATIO = 2 }; /* The bytes that a commit rewrites, for each that it adds. */

void sg_stats_journal_release(sg_stats_journal *journal)
{
    sg_changes_release(&journal->changes);
    sg_changes_release(&journal->staged);
    sg_garbage_release(&journal->garbage);
    sg_buf_release(&journal->log);
}

bool sg_stats_journal_is_dirty(const sg_stats_journal *journal)
{
    return journal->dirty || journal->changes.count || journal->changes.failed;
}

static void mark_dirty(sg_stats_journal *journal, sg_entry *entry)
{
    if (!entry->log.prev)
        DL_APPEND2(journal->dirty, entry, log.prev, log.next);
}

static void mark_clean(sg_stats_journal *journal, sg_entry *entry)
{
    if (entry->log.prev)
        DL_DELETE2(journal->dirty, entry, log.prev, log.next);
    entry->log.prev = NULL;
}

void sg_stats_journal_replaced(sg_stats_journal *journal, sg_entry *entry)
{
    if (journal->is_off)
        return;
    if (entry->embedding) {
        sg_embedding_log_replaced(journal, entry);
    } else {
        sg_buf_release(&entry->log.pending);
        entry->log.needs_rewrite = true;
    }
    mark_dirty(journal, entry);
}

static void write_settings(sg_stats_journal *journal, const sg_entry *entry)
{
    sg_buf record = {0};
    sg_item item = sg_entry_describe(entry);
    sg_buf_uint(&record, SG_STATS_FORMAT);
    sg_item_write(&item, &record);
    journal->bytes_written += record.size;
    sg_stats_change(&journal->changes, SG_ENTRY_KEY_PREFIX, &entry->log.parts.id, 1, &record);
}

void sg_stats_journal_created(sg_stats_journal *journal, sg_entry *entry)
{
    if (journal->is_off)
        return;
    entry->log.parts.id = ++journal->last_id;
    write_settings(journal, entry);
    sg_stats_journal_replaced(journal, entry);
}

void sg_stats_journal_write_pending(sg_stats_journal *journal, sg_entry_log *log)
{
    sg_blob *pending;
    journal->bytes_written += log->pending.size;
    journal->changes.failed |= sg_blob_adopt(&log->pending, &pending, NULL) != SG_OK;
    sg_log_parts_append(&log->parts, pending, sg_blob_bytes(pending), &journal->changes);
    sg_blob_unref(pending);
}

static size_t contents_bytes(const sg_entry *entry)
{
    return entry->type->size(entry->generation.sum).written_bytes + entry->generation.boundaries.size +
           entry->generation.accumulator.n_covered * sizeof(uint32_t);
}

static bool is_too_long(const sg_entry *entry)
{
    return entry->log.log_bytes > MAX_LOG_RATIO * contents_bytes(entry) + MIN_LOG_BYTES;
}

static bool takes_slices(const sg_entry *entry)
{
    return entry->type->write_slice &&
           entry->type->size(entry->generation.sum).written_bytes > MAX_WHOLE_REWRITE;
}

void sg_stats_journal_added(sg_stats_journal *journal, sg_entry *entry, const sg_item *add)
{
    sg_entry_log *log = &entry->log;
    if (journal->is_off || log->needs_rewrite)
        return;
    size_t n_bytes = add->encoded.size + (log->pending.size ? 0 : SG_RECORD_OVERHEAD);
    log->log_bytes += n_bytes;
    log->added_bytes += n_bytes;
    /* The add is logged as it came, unless it has flags, which would make it another kind of record. */
    if (add->flags || (is_too_long(entry) && !takes_slices(entry) && !entry->embedding)) {
        sg_stats_journal_replaced(journal, entry);
        return;
    }
    if (add->owner && add->encoded.size > MAX_COPIED_ADD) {
        sg_stats_journal_write_pending(journal, log);
        sg_log_parts_append(&log->parts, add->owner, add->encoded, &journal->changes);
        journal->bytes_written += add->encoded.size;
    } else {
        sg_buf_put(&log->pending, add->encoded.data, add->encoded.size);
    }
    if (entry->embedding)
        sg_embedding_log_checkpoint(journal, entry, n_bytes);
    mark_dirty(journal, entry);
}

static void rewrite_if_due(sg_stats_journal *journal, sg_entry *entry)
{
    sg_entry_log *log = &entry->log;
    if (!log->needs_rewrite)
        return;
    sg_garbage_trim(&journal->garbage, &log->parts, log->parts.end, &journal->changes);
    size_t data_start = sg_entry_begin_item(entry, (sg_item){0}, &log->pending);
    entry->type->write(entry->generation.sum, SG_FOR_STORAGE, &log->pending);
    sg_item_end(data_start, &log->pending);
    log->needs_rewrite = false;
    log->log_bytes = log->pending.size;
    log->added_bytes = log->slices.next_slot = log->slices.end_slot = 0;
}

/* Starts or goes on with a rewrite in slices. */
static void write_slice_if_due(sg_stats_journal *journal, sg_entry *entry)
{
    sg_entry_log *log = &entry->log;
    const sg_item rewrite = {.flags = SG_ITEM_IS_REWRITE};
    bool starts = log->slices.next_slot >= log->slices.end_slot;
    if (starts && !(takes_slices(entry) && is_too_long(entry)))
        return;
    if (starts)
        sg_stats_journal_write_pending(journal, log);
    size_t size_before = log->pending.size;
    if (starts) {
        log->slices.next_slot = 0;
        log->slices.end_slot = entry->type->size(entry->generation.sum).n_slots;
        log->slices.log_bytes_before = log->log_bytes;
        log->slices.first_part = log->parts.end;
        sg_item_end(sg_entry_begin_item(entry, rewrite, &log->pending), &log->pending);
    }
    size_t data_start = sg_item_begin(&rewrite, &log->pending);
    log->slices.next_slot = entry->type->write_slice(entry->generation.sum, log->slices.next_slot,
                                                     SLICE_RATIO * log->added_bytes, &log->pending);
    sg_item_end(data_start, &log->pending);
    log->log_bytes += log->pending.size - size_before;
    if (log->slices.next_slot < log->slices.end_slot)
        return;
    sg_stats_journal_write_pending(journal, log);
    sg_garbage_trim(&journal->garbage, &log->parts, log->slices.first_part, &journal->changes);
    log->log_bytes -= log->slices.log_bytes_before;
}

void sg_stats_journal_flushing(sg_stats_journal *journal, sg_entry *entry, sg_flushed *flushed,
                               bool keeps_boundaries)
{
    if (journal->is_off)
        return;
    sg_entry_log *log = &entry->log;
    sg_item flush = {.flags = SG_ITEM_IS_FLUSHED | (keeps_boundaries ? 0 : SG_ITEM_HAS_BOUNDARIES),
                     .stamp = flushed->stamp,
                     .next_stamp = flushed->next_stamp,
                     .data = {(const uint8_t *)&flushed->flush_id, sizeof flushed->flush_id}};
    if (entry->embedding) {
        sg_embedding_log_flushing(journal, entry, &flush);
        mark_dirty(journal, entry);
        return;
    }
    rewrite_if_due(journal, entry);
    sg_item_write(&flush, &log->pending);
    sg_stats_journal_write_pending(journal, log);
    if (entry->n_flushed == entry->max_flushed)
        sg_garbage_add(&journal->garbage, &entry->history[0].parts, &journal->changes);
    flushed->parts = log->parts;
    log->parts = (sg_log_parts){log->parts.id, log->parts.generation + 1};
    sg_stats_journal_replaced(journal, entry);
}

void sg_stats_journal_deleting(sg_stats_journal *journal, sg_entry *entry)
{
    mark_clean(journal, entry);
    if (journal->is_off)
        return;
    SG_SCOPED(sg_buf) key = {0};
    sg_buf_printf(&key, SG_ENTRY_KEY_PREFIX);
    sg_key_put_number(&key, entry->log.parts.id);
    journal->changes.failed |= key.failed;
    sg_changes_delete(&journal->changes, sg_buf_bytes(&key));
    for (size_t i = 0; i < entry->n_flushed && !entry->embedding; i++)
        sg_garbage_add(&journal->garbage, &entry->history[i].parts, &journal->changes);
    sg_garbage_add(&journal->garbage, &entry->log.parts, &journal->changes);
}

bool sg_stats_journal_stage(sg_stats_journal *journal, const sg_item *item, sg_staged_item *staged)
{
    size_t size = SG_MIN(item->encoded.size - staged->n_bytes, STAGED_EACH_COMMIT - journal->staged_bytes);
    if (size) {
        if (!staged->parts.id)
            staged->parts.id = ++journal->last_id;
        sg_log_parts_append(&staged->parts, item->owner,
                            (sg_bytes){item->encoded.data + staged->n_bytes, size}, &journal->staged);
        sg_log_parts_set_dead(&staged->parts, true, &journal->staged);
        staged->n_bytes += size;
        journal->staged_bytes += size;
        journal->bytes_written += size;
    }
    return staged->n_bytes == item->encoded.size;
}

void sg_stats_journal_adopt(sg_stats_journal *journal, sg_entry *entry, sg_staged_item *staged)
{
    if (entry->log.parts.id)
        sg_stats_journal_deleting(journal, entry);
    sg_buf_release(&entry->log.pending);
    entry->log = (sg_entry_log){staged->parts, staged->n_bytes};
    write_settings(journal, entry);
    sg_log_parts_set_dead(&staged->parts, false, &journal->changes);
    *staged = (sg_staged_item){0};
}

void sg_stats_journal_unstage(sg_stats_journal *journal, sg_staged_item *staged)
{
    if (staged->parts.id) {
        sg_log_parts_set_dead(&staged->parts, false, &journal->staged);
        sg_garbage_add(&journal->garbage, &staged->parts, &journal->staged);
    }
    *staged = (sg_staged_item){0};
}

void sg_stats_journal_take(sg_stats_journal *journal, sg_changes *out)
{
    for (sg_entry *entry; (entry = journal->dirty);) {
        rewrite_if_due(journal, entry);
        write_slice_if_due(journal, entry);
        sg_stats_journal_write_pending(journal, &entry->log);
        entry->log.added_bytes = 0;
        mark_clean(journal, entry);
    }
    size_t n_added = journal->staged.count + journal->changes.count;
    journal->staged_bytes = 0;
    sg_changes_move(out, &journal->staged);
    sg_changes_move(out, &journal->changes);
    sg_garbage_collect(&journal->garbage, n_added, out);
}
