#include "coordinator/stats/embedding_log.h"

enum { MAX_LOG_RATIO = 3, MIN_LOG_BYTES = 64 << 10 };
/* The rows that were owed while they were being written to are caught up on a little at a time. */
enum { MIN_SLICE_BYTES = 16 << 10, MAX_CATCH_UP_BYTES = 2 << 20 };

static size_t begin_item(const sg_item *item, sg_entry_log *log)
{
    log->log_bytes -= log->pending.size;
    return sg_item_begin(item, &log->pending);
}

static void end_item(size_t data_start, sg_entry_log *log)
{
    sg_item_end(data_start, &log->pending);
    log->log_bytes += log->pending.size;
}

static void begin_generation(sg_stats_journal *journal, sg_entry *entry)
{
    sg_stats_journal_write_pending(journal, &entry->log);
    entry->embedding->log.generation = (sg_log_position){entry->log.parts.end, entry->log.log_bytes};
    entry->log.log_bytes += SG_RECORD_OVERHEAD;
}

static void write_history(sg_entry *entry)
{
    sg_entry_log *log = &entry->log;
    size_t data_start = begin_item(&(sg_item){.flags = SG_ITEM_IS_HISTORY}, log);
    for (const sg_flushed *flushed = entry->history; flushed < entry->history + entry->n_flushed; flushed++) {
        sg_bytes summary = sg_blob_bytes(flushed->summary->bytes);
        sg_buf_put(&log->pending, &flushed->flush_id, sizeof flushed->flush_id);
        sg_buf_put(&log->pending, summary.data, summary.size);
    }
    end_item(data_start, log);
}

static void cut_log(sg_stats_journal *journal, sg_entry *entry, sg_log_position start)
{
    sg_stats_journal_write_pending(journal, &entry->log);
    sg_garbage_trim(&journal->garbage, &entry->log.parts, start.part, &journal->changes);
    entry->log.log_bytes -= start.n_bytes;
    entry->embedding->log.generation.n_bytes -= start.n_bytes;
}

/* A start forgets a checkpoint that was under way. So that one ends all the same, a longer log hurries it. */
void sg_embedding_log_checkpoint(sg_stats_journal *journal, sg_entry *entry, size_t n_bytes)
{
    const sg_embedding *embedding = entry->embedding;
    const sg_row_table *table = &embedding->table;
    sg_embedding_log *own = &entry->embedding->log;
    size_t row_bytes = sg_embedding_row_bytes(&table->config);
    size_t pace = own->generation.n_bytes / (MAX_LOG_RATIO * embedding->n_rows * row_bytes + MIN_LOG_BYTES);
    bool starts = own->next_row >= own->end_row;
    if (starts && !pace)
        return;
    n_bytes *= SG_MAX(pace, 1);
    own->owed_bytes += n_bytes;
    if (embedding->n_queued_writes || (!starts && own->owed_bytes < MIN_SLICE_BYTES))
        return;
    if (starts) {
        *own = (sg_embedding_log){own->generation, own->generation, 0, table->count, own->owed_bytes};
        write_history(entry);
    }
    n_bytes = SG_MAX(SG_MIN(own->owed_bytes, n_bytes + MAX_CATCH_UP_BYTES), MIN_SLICE_BYTES);
    size_t count = SG_MIN(SG_CEIL_DIV(n_bytes, row_bytes), own->end_row - own->next_row);
    size_t data_start = begin_item(&(sg_item){.flags = SG_ITEM_IS_REWRITE}, &entry->log);
    sg_row_table_save(table, own->next_row, count, &entry->log.pending);
    end_item(data_start, &entry->log);
    own->next_row += count;
    own->owed_bytes -= SG_MIN(own->owed_bytes, n_bytes);
    if (own->next_row < own->end_row)
        return;
    own->owed_bytes = 0;
    cut_log(journal, entry, own->start);
}

void sg_embedding_log_replaced(sg_stats_journal *journal, sg_entry *entry)
{
    sg_entry_log *log = &entry->log;
    begin_generation(journal, entry);
    size_t data_start = sg_entry_begin_item(entry, (sg_item){.flags = SG_ITEM_IS_CONTENTS}, &log->pending);
    entry->type->write(entry->generation.sum, SG_FOR_STORAGE, &log->pending);
    end_item(data_start, log);
}

void sg_embedding_log_flushing(sg_stats_journal *journal, sg_entry *entry, const sg_item *flush)
{
    sg_entry_log *log = &entry->log;
    sg_embedding_log_checkpoint(journal, entry, 2 * SG_RECORD_OVERHEAD);
    size_t data_start = begin_item(flush, log);
    sg_buf_put(&log->pending, flush->data.data, flush->data.size);
    end_item(data_start, log);
    begin_generation(journal, entry);
    end_item(begin_item(&(sg_item){.flags = SG_ITEM_IS_CONTENTS, .stamp = flush->next_stamp}, log), log);
}

void sg_embedding_log_put(sg_stats_journal *journal, sg_entry *entry, sg_bytes rows, sg_blob *owner)
{
    sg_entry_log *log = &entry->log;
    sg_embedding_log *own = &entry->embedding->log;
    if (journal->is_off)
        return;
    write_history(entry);
    end_item(begin_item(&(sg_item){.flags = SG_ITEM_IS_REWRITE | SG_ITEM_IS_CONTENTS}, log), log);
    if (!log->pending.failed) /* The data follows in parts of its own, without a copy. */
        memcpy(log->pending.data + log->pending.size - sizeof(uint64_t), &(uint64_t){rows.size},
               sizeof(uint64_t));
    sg_stats_journal_write_pending(journal, &entry->log);
    sg_log_parts_append(&log->parts, owner, rows, &journal->changes);
    log->log_bytes += rows.size;
    journal->bytes_written += rows.size;
    *own = (sg_embedding_log){own->generation};
    cut_log(journal, entry, own->generation);
}

static sg_status replay_history(sg_entry *entry, const sg_item *item, sg_error *err)
{
    while (entry->n_flushed)
        sg_report_unref(entry->history[--entry->n_flushed].summary);
    sg_cursor in = sg_cursor_of(item->data);
    while (in.left && entry->n_flushed < entry->max_flushed) {
        sg_flushed *flushed = &entry->history[entry->n_flushed];
        sg_item summary;
        sg_cursor_get(&in, &flushed->flush_id, sizeof flushed->flush_id);
        if (!sg_item_read(&in, &summary) || summary.data.size)
            return sg_fail(err, SG_ECORRUPT, "malformed history");
        sg_buf header = {0};
        sg_buf_put(&header, summary.encoded.data, summary.encoded.size);
        SG_TRY(sg_report_new(&header, entry->type, entry->generation.sum, false, &flushed->summary, err));
        flushed->stamp = summary.stamp;
        flushed->next_stamp = summary.next_stamp;
        entry->n_flushed++;
    }
    return sg_cursor_finish(&in, "history", err);
}

static sg_status replay_rows(sg_entry *entry, const sg_item *item, sg_error *err)
{
    sg_cursor in = sg_cursor_of(item->data);
    sg_saved_rows saved;
    SG_TRY(sg_saved_rows_read(entry->kind, &in, &saved, err));
    SG_TRY(sg_cursor_finish(&in, "rows", err));
    SG_TRY(sg_embedding_check_saved(&entry->embedding->table.config, &saved, err));
    return sg_embedding_load(entry->embedding, &saved, item->flags & SG_ITEM_IS_CONTENTS, err);
}

/* `start` is where the item lies, if it is the first of a part. */
static sg_status replay_item(sg_entry *entry, const sg_item *item, sg_log_position start, sg_error *err)
{
    if (item->flags == SG_ITEM_IS_CONTENTS) {
        entry->embedding->log.generation = start;
        return sg_replay_contents(entry, item, err);
    }
    if (!entry->generation.sum)
        return sg_fail(err, SG_ECORRUPT, "its contents are missing");
    if (item->flags & SG_ITEM_IS_REWRITE)
        return replay_rows(entry, item, err);
    if (item->flags & SG_ITEM_IS_HISTORY)
        return replay_history(entry, item, err);
    return (item->flags & SG_ITEM_IS_FLUSHED ? sg_replay_flush : sg_replay_add)(entry, item, err);
}

sg_status sg_embedding_log_replay(sg_stats_journal *journal, bool is_last, sg_error *err)
{
    sg_entry *entry = journal->loading;
    sg_buf *gathered = &journal->log;
    sg_log_position *start = &entry->embedding->log.start; /* Of what is gathered. */
    start->part = SG_MAX(start->part, entry->log.parts.first);
    sg_cursor in = sg_cursor_of(sg_buf_bytes(gathered));
    size_t n_left = in.left;
    for (sg_item item; sg_item_read(&in, &item); n_left = in.left) {
        SG_TRY(replay_item(entry, &item, *start, err));
        entry->log.log_bytes += item.encoded.size;
    }
    if (n_left && n_left < gathered->size)
        memmove(gathered->data, gathered->data + gathered->size - n_left, n_left);
    gathered->size = n_left;
    if (!n_left && !is_last)
        *start = (sg_log_position){entry->log.parts.end, entry->log.log_bytes += SG_RECORD_OVERHEAD};
    if (is_last && (n_left || !entry->generation.sum))
        return sg_fail(err, SG_ECORRUPT, "malformed journal");
    return SG_OK;
}
