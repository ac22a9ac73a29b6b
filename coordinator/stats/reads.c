/* The requests that reply with items. */
#include <inttypes.h>

#include "coordinator/stats/operations.h"

sg_status sg_stats_select(sg_stats_request *request, unsigned flags, sg_error *err)
{
    request->selection.count = 0;
    return sg_registry_select(request->registry, request->items, request->n_items, flags, &request->selection,
                              err);
}

size_t sg_entry_begin_report(const sg_entry *entry, sg_buf *out)
{
    sg_item header = sg_entry_describe(entry);
    header.n_slots =
        entry->embedding ? entry->embedding->n_rows : entry->type->size(entry->generation.sum).n_slots;
    header.memory_bytes = entry->counted_bytes;
    return sg_entry_begin_item(entry, header, out);
}

void sg_entry_report(const sg_entry *entry, sg_buf *out)
{
    sg_item_end(sg_entry_begin_report(entry, out), out);
}

bool sg_stats_defers(sg_stats_request *request, const sg_entry *entry)
{
    size_t n_bytes = request->inline_bytes + entry->type->size(entry->generation.sum).written_bytes;
    if (n_bytes >= SG_SORT_ALLOWANCE && request->host->compute && entry->type->snapshot)
        return true;
    request->inline_bytes = n_bytes;
    return false;
}

/* Writes go on while a large sum is written, so its report gets a snapshot. */
sg_status sg_stats_report(sg_stats_request *request, const sg_entry *entry, const sg_key_filter *filter,
                          sg_error *err)
{
    sg_buf header = {0};
    sg_report *report;
    bool defers = sg_key_filter_is_set(filter) || sg_stats_defers(request, entry);
    sg_entry_begin_report(entry, &header);
    SG_TRY(sg_report_new(&header, entry->type, entry->generation.sum, defers, &report, err));
    if (defers && (report->sum = entry->type->snapshot(entry->generation.sum, filter)))
        report->is_filling = entry->type->fill_snapshot != NULL;
    sg_status rc =
        !defers || report->sum ? sg_reports_add(&request->reports, report, err) : sg_fail_memory(err);
    sg_report_unref(report);
    return rc;
}

/* `filter` has that of the choice before, which may come from the same item. */
static sg_status read_filter(const sg_selection *selection, size_t index, sg_key_filter *filter,
                             sg_error *err)
{
    const struct sg_choice *choice = &selection->choices[index];
    if (!index || choice[-1].item != choice->item || choice[-1].entry->embedding)
        SG_TRY(sg_key_filter_read(choice->item->data, filter, err));
    if (!sg_key_filter_is_set(filter) || choice->entry->type->fill_snapshot)
        return SG_OK;
    return sg_entry_blame(
        choice->entry, sg_fail(err, SG_ETYPE, "only scalar and tensor accumulators have keys and partitions"),
        err);
}

sg_status sg_serve_read(sg_stats_request *request, sg_error *err)
{
    sg_key_filter filter;
    SG_TRY(sg_stats_select(request, 0, err));
    for (size_t i = 0; i < request->selection.count; i++) {
        const struct sg_choice *choice = &request->selection.choices[i];
        if (choice->entry->embedding) {
            SG_TRY(sg_embedding_report(request, choice->entry, choice->item, err));
            continue;
        }
        SG_TRY(read_filter(&request->selection, i, &filter, err));
        SG_TRY(sg_stats_report(request, choice->entry, &filter, err));
    }
    return SG_OK;
}

/* An item's data is the stamps in its history. */
sg_status sg_serve_list(sg_stats_request *request, sg_error *err)
{
    SG_TRY(sg_stats_select(request, SG_SELECT_MAY_BE_NONE, err));
    for (size_t i = 0; i < request->selection.count; i++) {
        const sg_entry *entry = request->selection.choices[i].entry;
        size_t data_start = sg_entry_begin_report(entry, &request->result);
        for (size_t j = 0; j < entry->n_flushed; j++)
            sg_buf_put(&request->result, &entry->history[j].stamp, sizeof(int64_t));
        sg_item_end(data_start, &request->result);
    }
    return sg_reply_check_size(request->result.size, err);
}

typedef const sg_flushed *flush_finder(const sg_stats_request *request, const struct sg_choice *choice);

static sg_status reply_from_history(sg_stats_request *request, flush_finder *find, bool takes_keys,
                                    sg_error *err)
{
    sg_key_filter filter = {0};
    SG_TRY(sg_stats_select(request, SG_SELECT_NO_PARAMS, err));
    for (size_t i = 0; i < request->selection.count; i++) {
        const struct sg_choice *choice = &request->selection.choices[i];
        const sg_flushed *flushed = find(request, choice);
        if (!flushed) {
            sg_error_set(err, SG_ENOTFOUND,
                         "no summary of stamp %" PRId64 " is among the last %zu, which it keeps",
                         choice->item->stamp, choice->entry->max_flushed);
            return sg_entry_blame(choice->entry, SG_ENOTFOUND, err);
        }
        if (takes_keys)
            SG_TRY(read_filter(&request->selection, i, &filter, err));
        SG_TRY(sg_reports_add_rows(&request->reports, flushed->summary, &filter,
                                   takes_keys ? choice->item->owner : NULL, err));
    }
    return SG_OK;
}

static const sg_flushed *find_by_stamp(const sg_stats_request *request, const struct sg_choice *choice)
{
    (void)request;
    return sg_entry_find_flushed(choice->entry, choice->item->stamp);
}

sg_status sg_serve_history(sg_stats_request *request, sg_error *err)
{
    return reply_from_history(request, find_by_stamp, true, err);
}

const sg_flushed *sg_stats_find_flush(const sg_stats_request *request, const struct sg_choice *choice)
{
    for (size_t i = choice->entry->n_flushed; i--;)
        if (choice->entry->history[i].flush_id == request->id)
            return &choice->entry->history[i];
    const sg_flushed *flushed = request->body.may_repeat ? find_by_stamp(request, choice) : NULL;
    return flushed && flushed->next_stamp == choice->item->next_stamp ? flushed : NULL;
}

sg_status sg_serve_reply_flushed(sg_stats_request *request, sg_error *err)
{
    return sg_error_wrap(err, reply_from_history(request, sg_stats_find_flush, false, err),
                         "the flush has happened, but its reply cannot be given");
}
