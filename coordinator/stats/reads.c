/* The requests that reply with items. */
#include <inttypes.h>

#include "coordinator/stats/operations.h"

sg_status sg_stats_select(sg_stats_request *request, unsigned flags, sg_error *err)
{
    request->selection.count = 0;
    return sg_registry_select(request->registry, request->items, request->n_items, flags, &request->selection,
                              err);
}

static size_t begin_report(const sg_entry *entry, sg_buf *out)
{
    sg_item header = sg_entry_describe(entry);
    header.n_slots = entry->type->size(entry->generation.sum).n_slots;
    header.memory_bytes = entry->counted_bytes;
    return sg_entry_begin_item(entry, header, out);
}

void sg_entry_report(const sg_entry *entry, bool with_data, sg_buf *out)
{
    size_t data_start = begin_report(entry, out);
    if (with_data)
        entry->type->write(entry->generation.sum, SG_FOR_CLIENTS, out);
    sg_item_end(data_start, out);
}

/* Adds go on while a large sum is written, so its report gets a snapshot. */
static sg_status report_contents(sg_stats_request *request, const sg_entry *entry, sg_error *err)
{
    sg_buf header = {0};
    sg_report *report;
    begin_report(entry, &header);
    SG_TRY(sg_report_new(&header, entry->type, entry->generation.sum, request->host->compute != NULL, &report,
                         err));
    if (!report->bytes)
        report->sum = entry->type->snapshot(entry->generation.sum);
    sg_status rc =
        report->bytes || report->sum ? sg_reports_add(&request->reports, report, err) : sg_fail_memory(err);
    sg_report_unref(report);
    return rc;
}

sg_status sg_serve_read(sg_stats_request *request, sg_error *err)
{
    SG_TRY(sg_stats_select(request, 0, err));
    for (size_t i = 0; i < request->selection.count; i++)
        SG_TRY(report_contents(request, request->selection.choices[i].entry, err));
    return SG_OK;
}

/* An item's data is the stamps in its history. */
sg_status sg_serve_list(sg_stats_request *request, sg_error *err)
{
    SG_TRY(sg_stats_select(request, SG_SELECT_MAY_BE_NONE, err));
    for (size_t i = 0; i < request->selection.count; i++) {
        const sg_entry *entry = request->selection.choices[i].entry;
        size_t data_start = begin_report(entry, &request->result);
        for (size_t j = 0; j < entry->n_flushed; j++)
            sg_buf_put(&request->result, &entry->history[j].stamp, sizeof(int64_t));
        sg_item_end(data_start, &request->result);
    }
    return sg_reply_check_size(request->result.size, err);
}

typedef const sg_flushed *flush_finder(const sg_stats_request *request, const struct sg_choice *choice);

static sg_status reply_from_history(sg_stats_request *request, flush_finder *find, sg_error *err)
{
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
        SG_TRY(sg_reports_add(&request->reports, flushed->summary, err));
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
    return reply_from_history(request, find_by_stamp, err);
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
    return sg_error_wrap(err, reply_from_history(request, sg_stats_find_flush, err),
                         "the flush has happened, but its reply cannot be given");
}
