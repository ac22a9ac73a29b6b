/* Writes each entry's log to the store, and replays it at the start. */
#include "coordinator/stats/journal.h"

#include <inttypes.h>

enum { PART_BYTES = 1 << 20, RECORD_OVERHEAD = 128, MIN_LOG_BYTES = 4096, MAX_LOG_RATIO = 3 };

void sg_stats_journal_release(sg_stats_journal *journal)
{
    sg_changes_release(&journal->changes);
    sg_buf_release(&journal->log);
}

bool sg_stats_journal_is_dirty(const sg_stats_journal *journal)
{
    return journal->dirty || journal->changes.count || journal->changes.failed;
}

/* The path is an id, perhaps a generation, and perhaps a part. With no value, deletes all that the path leads
 * to.
 */
static void change(sg_stats_journal *journal, const uint64_t *path, size_t depth, const sg_bytes *value)
{
    SG_SCOPED(sg_buf) key = {0};
    sg_buf_printf(&key, SG_ENTRY_KEY_PREFIX);
    for (size_t i = 0; i < depth; i++)
        sg_key_put_number(&key, path[i]);
    if (key.failed)
        journal->changes.failed = true;
    else if (value)
        sg_changes_put(&journal->changes, sg_buf_bytes(&key), *value);
    else
        sg_changes_delete_prefix(&journal->changes, sg_buf_bytes(&key));
    journal->bytes_written += value ? value->size : 0;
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
    sg_buf_release(&entry->log.pending);
    entry->log.needs_rewrite = true;
    mark_dirty(journal, entry);
}

void sg_stats_journal_created(sg_stats_journal *journal, sg_entry *entry)
{
    if (journal->is_off)
        return;
    SG_SCOPED(sg_buf) record = {0};
    sg_item item = sg_entry_describe(entry);
    sg_buf_uint(&record, SG_STATS_FORMAT);
    sg_item_write(&item, &record);
    entry->log.id = ++journal->last_id;
    journal->changes.failed |= record.failed;
    change(journal, &entry->log.id, 1, &(sg_bytes){record.data, record.size});
    sg_stats_journal_replaced(journal, entry);
}

void sg_stats_journal_added(sg_stats_journal *journal, sg_entry *entry, const sg_item *add)
{
    sg_entry_log *log = &entry->log;
    if (journal->is_off || log->needs_rewrite)
        return;
    log->log_bytes += add->encoded.size + (log->pending.size ? 0 : RECORD_OVERHEAD);
    size_t contents_bytes = entry->type->size(entry->generation.sum).written_bytes +
                            entry->generation.boundaries.size +
                            entry->generation.accumulator.n_covered * sizeof(uint32_t);
    /* The add is logged as it came, unless it has flags, which would make it another kind of record. */
    if (add->flags || log->log_bytes > MAX_LOG_RATIO * contents_bytes + MIN_LOG_BYTES) {
        sg_stats_journal_replaced(journal, entry);
        return;
    }
    sg_buf_put(&log->pending, add->encoded.data, add->encoded.size);
    mark_dirty(journal, entry);
}

static void rewrite_if_due(sg_stats_journal *journal, sg_entry *entry)
{
    sg_entry_log *log = &entry->log;
    if (!log->needs_rewrite)
        return;
    if (log->n_parts)
        change(journal, (uint64_t[]){log->id, log->generation}, 2, NULL);
    size_t data_start = sg_entry_begin_item(entry, (sg_item){0}, &log->pending);
    entry->type->write(entry->generation.sum, SG_FOR_STORAGE, &log->pending);
    sg_item_end(data_start, &log->pending);
    log->needs_rewrite = false;
    log->n_parts = 0;
    log->log_bytes = log->pending.size;
}

static void write_pending(sg_stats_journal *journal, sg_entry *entry)
{
    sg_entry_log *log = &entry->log;
    journal->changes.failed |= log->pending.failed;
    for (sg_cursor rest = sg_cursor_of(sg_buf_bytes(&log->pending)); rest.left;) {
        sg_bytes part = sg_cursor_take(&rest, SG_MIN(rest.left, PART_BYTES));
        change(journal, (uint64_t[]){log->id, log->generation, log->n_parts++}, 3, &part);
    }
    sg_buf_release(&log->pending);
    mark_clean(journal, entry);
}

void sg_stats_journal_flushing(sg_stats_journal *journal, sg_entry *entry, const sg_flushed *flushed,
                               bool keeps_boundaries)
{
    if (journal->is_off)
        return;
    sg_entry_log *log = &entry->log;
    sg_item flush = {.flags = SG_ITEM_IS_FLUSHED | (keeps_boundaries ? 0 : SG_ITEM_HAS_BOUNDARIES),
                     .stamp = flushed->stamp,
                     .next_stamp = flushed->next_stamp,
                     .data = {(const uint8_t *)&flushed->flush_id, sizeof flushed->flush_id}};
    rewrite_if_due(journal, entry);
    sg_item_write(&flush, &log->pending);
    write_pending(journal, entry);
    if (entry->n_flushed == entry->max_flushed)
        change(journal, (uint64_t[]){log->id, log->generation - entry->max_flushed}, 2, NULL);
    log->generation++;
    log->n_parts = 0;
    sg_stats_journal_replaced(journal, entry);
}

void sg_stats_journal_deleting(sg_stats_journal *journal, sg_entry *entry)
{
    mark_clean(journal, entry);
    if (!journal->is_off)
        change(journal, &entry->log.id, 1, NULL);
}

void sg_stats_journal_take(sg_stats_journal *journal, sg_changes *out)
{
    for (sg_entry *entry; (entry = journal->dirty);) {
        rewrite_if_due(journal, entry);
        write_pending(journal, entry);
    }
    sg_changes_move(out, &journal->changes);
}

sg_status sg_stats_format_read(sg_cursor *record, uint64_t *version, sg_error *err)
{
    *version = sg_cursor_uint(record);
    if (*version >= 1 && *version <= SG_STATS_FORMAT)
        return SG_OK;
    return sg_fail(err, SG_EVERSION,
                   "the stored statistics have format %" PRIu64 ", and this build reads 1 to %d", *version,
                   SG_STATS_FORMAT);
}

static sg_status replay_contents(sg_entry *entry, const sg_item *item, sg_error *err)
{
    sg_generation generation;
    sg_status rc = sg_generation_open(entry, item, SG_UNLIMITED_BUDGET, &generation, err);
    sg_entry_set_generation(entry, &generation);
    return rc;
}

static sg_status replay_add(sg_entry *entry, const sg_item *item, sg_error *err)
{
    SG_SCOPED(sg_pool) pool = {0};
    sg_update update;
    sg_update_outcome outcome;
    SG_TRY(sg_update_of(item, &pool, &update, err));
    SG_TRY(sg_accumulator_judge(&entry->generation.accumulator, &update, &outcome, err));
    if (outcome != SG_UPDATE_APPLIED)
        return sg_fail(err, SG_ECORRUPT, "a stored add does not apply");
    if (item->data.size)
        SG_TRY(entry->type->prepare(entry->generation.sum, item->data, SG_UNLIMITED_BUDGET, err));
    return sg_entry_merge(entry, &update, err);
}

static sg_status replay_flush(sg_entry *entry, const sg_item *item, sg_error *err)
{
    sg_flushed flushed = {item->stamp, item->next_stamp};
    sg_generation next = {0};
    sg_cursor id = sg_cursor_of(item->data);
    sg_cursor_get(&id, &flushed.flush_id, sizeof flushed.flush_id);
    SG_TRY(sg_cursor_finish(&id, "flush record", err));
    sg_status rc =
        sg_entry_prepare_flush(entry, !(item->flags & SG_ITEM_HAS_BOUNDARIES), false, &flushed, &next, err);
    if (rc == SG_OK)
        sg_entry_flush(entry, &flushed, &next);
    sg_generation_release(entry, &next);
    return rc;
}

/* Replays the log that has been gathered. Only an entry's last generation has no flush. */
static sg_status replay_generation(sg_stats_journal *journal, bool is_last, sg_error *err)
{
    sg_entry *entry = journal->loading;
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&journal->log));
    sg_item item;
    if (!sg_stored_item_read(&in, &item))
        return sg_fail(err, SG_ECORRUPT, "its contents are missing");
    SG_TRY(replay_contents(entry, &item, err));
    bool is_flushed = false;
    while (!is_flushed && sg_stored_item_read(&in, &item)) {
        is_flushed = item.flags & SG_ITEM_IS_FLUSHED;
        SG_TRY(is_flushed ? replay_flush(entry, &item, err) : replay_add(entry, &item, err));
    }
    if (is_flushed == is_last)
        sg_cursor_fail(&in);
    entry->log.log_bytes = journal->log.size + entry->log.n_parts * RECORD_OVERHEAD;
    sg_status rc = sg_cursor_finish(&in, "journal", err);
    journal->log.size = 0; /* Fresh pages for each log would cost more than the copying does. */
    return rc;
}

static sg_status finish_entry(sg_stats_journal *journal, sg_registry *registry, sg_error *err)
{
    sg_entry *entry = journal->loading;
    if (!entry)
        return SG_OK;
    SG_TRY(sg_entry_blame(entry, replay_generation(journal, true, err), err));
    if (entry->n_flushed != SG_MIN(entry->log.generation, entry->max_flushed))
        return sg_entry_blame(entry, sg_fail(err, SG_ECORRUPT, "a kept summary is missing"), err);
    sg_registry_recount(registry, entry);
    journal->loading = NULL;
    return SG_OK;
}

sg_status sg_stats_journal_loaded(sg_stats_journal *journal, sg_registry *registry, sg_error *err)
{
    SG_TRY(finish_entry(journal, registry, err));
    sg_buf_release(&journal->log);
    return SG_OK;
}

static sg_status load_entry(sg_stats_journal *journal, sg_registry *registry, uint64_t id, sg_bytes value,
                            sg_error *err)
{
    sg_cursor in = sg_cursor_of(value);
    sg_item item = {0};
    sg_entry *namesake;
    SG_TRY(finish_entry(journal, registry, err));
    uint64_t version;
    SG_TRY(sg_stats_format_read(&in, &version, err));
    sg_stored_item_read(&in, &item);
    SG_TRY(sg_cursor_finish(&in, "record of an accumulator", err));
    SG_TRY(sg_item_check_names(&item, err));
    SG_TRY(sg_registry_look_up(registry, &item, &namesake, err));
    if (namesake)
        return sg_entry_blame(namesake, sg_fail(err, SG_ECORRUPT, "it is stored twice"), err);
    SG_TRY(sg_registry_insert(registry, &item, &journal->loading, err));
    journal->loading->log.id = journal->last_id = id;
    return SG_OK;
}

sg_status sg_stats_journal_load(sg_stats_journal *journal, sg_registry *registry, sg_cursor key,
                                sg_bytes value, sg_error *err)
{
    uint64_t id = sg_key_get_number(&key);
    if (!key.failed && !key.left)
        return load_entry(journal, registry, id, value, err);
    uint64_t generation = sg_key_get_number(&key), part = sg_key_get_number(&key);
    SG_TRY(sg_cursor_finish(&key, "key of a statistics record", err));
    sg_entry *entry = journal->loading;
    if (!entry || entry->log.id != id)
        return sg_fail(err, SG_ECORRUPT, "a statistics record belongs to no accumulator");
    if (!entry->log.n_parts) {
        entry->log.generation = generation;
    } else if (generation == entry->log.generation + 1) {
        SG_TRY(sg_entry_blame(entry, replay_generation(journal, false, err), err));
        entry->log.generation = generation;
        entry->log.n_parts = 0;
    }
    if (generation != entry->log.generation || part != entry->log.n_parts++)
        return sg_entry_blame(entry, sg_fail(err, SG_ECORRUPT, "a part of its journal is missing"), err);
    sg_buf_put(&journal->log, value.data, value.size);
    return sg_buf_status(&journal->log, err);
}
