/* Loads the entries at the start, by replaying their logs. */
#include <inttypes.h>

#include "coordinator/stats/embedding_log.h"

sg_status sg_stats_format_read(sg_cursor *record, uint64_t *version, sg_error *err)
{
    *version = sg_cursor_uint(record);
    if (*version >= 1 && *version <= SG_STATS_FORMAT)
        return SG_OK;
    return sg_fail(err, SG_EVERSION,
                   "the stored statistics have format %" PRIu64 ", and this build reads 1 to %d", *version,
                   SG_STATS_FORMAT);
}

sg_status sg_replay_contents(sg_entry *entry, const sg_item *item, sg_error *err)
{
    sg_generation generation;
    sg_status rc = sg_generation_open(entry, item, SG_UNLIMITED_BUDGET, &generation, err);
    sg_entry_set_generation(entry, &generation, NULL);
    return rc;
}

sg_status sg_replay_add(sg_entry *entry, const sg_item *item, sg_error *err)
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

/* Format 1, whose items have no `encoded`, merged sketches as they came. Its summaries stay as they were. */
static void merge_as_format1_did(sg_entry *entry, const sg_item *item)
{
    if (!item->encoded.size && entry->type->compact)
        entry->type->compact(entry->generation.sum);
}

/* The item that starts a rewrite has no rows, and matters only as the first of a log. */
static sg_status replay_slice(sg_entry *entry, const sg_item *item, sg_error *err)
{
    if (!entry->type->overwrite)
        return sg_fail(err, SG_ECORRUPT, "it has no rows to rewrite");
    return item->data.size ? entry->type->overwrite(entry->generation.sum, item->data, err) : SG_OK;
}

sg_status sg_replay_flush(sg_entry *entry, const sg_item *item, sg_error *err)
{
    sg_flushed flushed = {item->stamp, item->next_stamp, .parts = entry->log.parts};
    sg_generation next = {0};
    sg_cursor id = sg_cursor_of(item->data);
    sg_cursor_get(&id, &flushed.flush_id, sizeof flushed.flush_id);
    SG_TRY(sg_cursor_finish(&id, "flush record", err));
    sg_status rc =
        sg_entry_prepare_flush(entry, !(item->flags & SG_ITEM_HAS_BOUNDARIES), false, &flushed, &next, err);
    if (rc == SG_OK)
        sg_entry_flush(entry, &flushed, &next, NULL);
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
    SG_TRY(sg_replay_contents(entry, &item, err));
    merge_as_format1_did(entry, &item);
    bool is_flushed = false;
    while (!is_flushed && sg_stored_item_read(&in, &item)) {
        is_flushed = item.flags & SG_ITEM_IS_FLUSHED;
        bool is_slice = item.flags & SG_ITEM_IS_REWRITE;
        SG_TRY((is_flushed ? sg_replay_flush : is_slice ? replay_slice : sg_replay_add)(entry, &item, err));
        merge_as_format1_did(entry, &item);
    }
    if (is_flushed == is_last)
        sg_cursor_fail(&in);
    entry->log.log_bytes =
        journal->log.size + (entry->log.parts.end - entry->log.parts.first) * SG_RECORD_OVERHEAD;
    sg_status rc = sg_cursor_finish(&in, "journal", err);
    journal->log.size = 0; /* Fresh pages for each log would cost more than the copying does. */
    return rc;
}

static sg_status finish_entry(sg_stats_journal *journal, sg_registry *registry, sg_error *err)
{
    sg_entry *entry = journal->loading;
    if (!entry)
        return SG_OK;
    SG_TRY(sg_entry_blame(
        entry, (entry->embedding ? sg_embedding_log_replay : replay_generation)(journal, true, err), err));
    if (!entry->embedding && entry->n_flushed != SG_MIN(entry->log.parts.generation, entry->max_flushed))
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
    journal->loading->log.parts.id = id;
    journal->last_id = SG_MAX(journal->last_id, id);
    return SG_OK;
}

sg_status sg_stats_journal_load(sg_stats_journal *journal, sg_registry *registry, sg_cursor key,
                                sg_bytes value, sg_error *err)
{
    uint64_t id = sg_key_get_number(&key);
    if (!key.failed && !key.left)
        return load_entry(journal, registry, id, value, err);
    uint64_t generation = sg_key_get_number(&key), part = sg_key_get_number(&key);
    uint64_t first = sg_garbage_meet(&journal->garbage, id, generation, part);
    if (first == UINT64_MAX)
        return SG_OK;
    SG_TRY(sg_cursor_finish(&key, "key of a statistics record", err));
    sg_entry *entry = journal->loading;
    if (!entry || entry->log.parts.id != id)
        return sg_fail(err, SG_ECORRUPT, "a statistics record belongs to no accumulator");
    sg_log_parts *parts = &entry->log.parts;
    bool is_next_generation = parts->end && !entry->embedding && generation == parts->generation + 1;
    if (is_next_generation)
        SG_TRY(sg_entry_blame(entry, replay_generation(journal, false, err), err));
    if (is_next_generation || !parts->end)
        *parts = (sg_log_parts){id, generation, first, first};
    if (generation != parts->generation || part != parts->end++)
        return sg_entry_blame(entry, sg_fail(err, SG_ECORRUPT, "a part of its journal is missing"), err);
    sg_buf_put(&journal->log, value.data, value.size);
    SG_TRY(sg_buf_status(&journal->log, err));
    return entry->embedding ? sg_entry_blame(entry, sg_embedding_log_replay(journal, false, err), err)
                            : SG_OK;
}
