/* What requests do differently for an embedding or a dense parameter. */
#include <inttypes.h>

#include "coordinator/stats/operations.h"

/* An add outside those shards would count or not by when it came. */
sg_status sg_embedding_check_add(const sg_entry *entry, const sg_update *update, sg_error *err)
{
    int64_t n_shards = entry->embedding->table.config.options.flush_shards;
    if (n_shards && (!update->n_shards || update->shards[update->n_shards - 1] >= n_shards))
        return sg_fail(err, SG_ERANGE,
                       "it flushes once the shards 0 to %" PRId64
                       " are in, so an add must name some of those",
                       n_shards - 1);
    if (n_shards && update->stamp == INT64_MAX)
        return sg_fail(err, SG_ERANGE, "there is no stamp after this one");
    return SG_OK;
}

sg_status sg_embedding_flush_if_due(sg_stats_request *request, sg_entry *entry, sg_error *err)
{
    const sg_accumulator *accumulator = &entry->generation.accumulator;
    size_t n_shards = (size_t)entry->embedding->table.config.options.flush_shards;
    if (!n_shards || !sg_accumulator_covers(accumulator, n_shards))
        return SG_OK;
    sg_flushed flushed = {accumulator->stamp, accumulator->stamp + 1, request->id};
    sg_generation next = {0};
    sg_status rc = sg_entry_prepare_flush(entry, false, false, &flushed, &next, err);
    if (rc == SG_OK)
        sg_stats_flush(request, entry, &flushed, &next);
    sg_generation_release(entry, &next);
    sg_registry_recount(request->registry, entry);
    return sg_error_wrap(err, sg_entry_blame(entry, rc, err),
                         "the add has counted, but its flush has failed");
}

sg_status sg_embedding_prepare_put(const sg_entry *entry, sg_item *contents, sg_budget *budget,
                                   sg_embedding_put *out, sg_error *err)
{
    const sg_embedding_config *config = &entry->embedding->table.config;
    sg_cursor in = sg_cursor_of(contents->data);
    SG_TRY(sg_saved_rows_read(entry->kind, &in, &out->saved, err));
    SG_TRY(sg_embedding_check_saved(config, &out->saved, err));
    out->bytes = (sg_bytes){contents->data.data, contents->data.size - in.left};
    out->owner = contents->owner;
    contents->data = sg_cursor_take(&in, in.left);
    size_t bytes = sg_embedding_bytes_for(config, out->saved.rows.count);
    out->added_bytes = bytes - SG_MIN(bytes, entry->embedding->table_bytes);
    SG_TRY(sg_budget_check(*budget, out->added_bytes, err));
    budget->spare_bytes -= out->added_bytes;
    return sg_embedding_prepare(entry->embedding, err);
}

static sg_status check_read(const sg_stats_request *request, const sg_embedding *embedding,
                            const sg_item *item, sg_error *err)
{
    const sg_embedding_config *config = &embedding->table.config;
    bool has_keys = item->flags & SG_ITEM_VALUES && !config->layout.n_dense_rows;
    if (has_keys ? item->data.size % sizeof(sg_float_row) : item->data.size)
        return sg_fail(err, SG_EINVAL, "it has no partitions, and an embedding is read by key with get");
    if (!has_keys)
        return sg_reply_check_size(embedding->n_rows * sg_embedding_row_bytes(config), err);
    size_t max_bytes = SG_MIN(request->registry->max_bytes / 2, (size_t)1 << 30);
    size_t max_keys = max_bytes / (config->layout.width * sizeof(float));
    if (item->data.size / sizeof(sg_float_row) > max_keys)
        return sg_fail(err, SG_ELIMIT, "a read of it names at most %zu keys; read in batches", max_keys);
    return SG_OK;
}

sg_status sg_embedding_report(sg_stats_request *request, const sg_entry *entry, const sg_item *item,
                              sg_error *err)
{
    sg_embedding *embedding = entry->embedding;
    SG_TRY(sg_entry_blame(entry, check_read(request, embedding, item, err), err));
    SG_TRY(sg_embedding_prepare(embedding, err));
    sg_buf header = {0};
    sg_report *report;
    sg_entry_begin_report(entry, &header);
    SG_TRY(sg_report_new(&header, entry->type, entry->generation.sum, true, &report, err));
    sg_status rc = sg_reports_add(&request->reports, report, err);
    sg_gradients *gradients;
    if (rc == SG_OK && item->flags & SG_ITEM_VALUES)
        sg_embedding_report_values(embedding, item->data, item->owner, report);
    else if (rc == SG_OK && (gradients = sg_gradients_copy(entry->generation.sum)))
        sg_embedding_report_all(embedding, gradients, report);
    else if (rc == SG_OK)
        rc = sg_fail_memory(err);
    sg_report_unref(report);
    return rc;
}
