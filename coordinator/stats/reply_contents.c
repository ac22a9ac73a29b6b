/* While a report is being written, its computation alone touches `draft` and `sum`. All else stays in the
 * loop. */
#include "coordinator/stats/reply_contents.h"

#include <assert.h>

#include "common/base/memory.h"
#include "common/net/transport.h"
#include "common/stats/item.h"
#include "coordinator/store/table.h"

enum { MIN_DEFERRED_SLOTS = 1 << 14 }; /* Fewer take under a millisecond. */

static void write_sum(sg_report *report, const void *sum)
{
    report->type->write(sum, SG_FOR_CLIENTS, &report->draft);
    sg_item_end(report->data_start, &report->draft);
}

sg_status sg_report_new(sg_buf *header, const sg_sum_type *type, const void *sum, bool may_defer,
                        sg_report **out, sg_error *err)
{
    sg_report *report = *out = header->failed ? NULL : malloc(sizeof *report);
    if (!report) {
        sg_buf_release(header);
        return sg_fail_memory(err);
    }
    sg_sum_size size = type->size(sum);
    *report = (sg_report){.n_refs = 1,
                          .draft = *header,
                          .data_start = header->size,
                          .estimated_bytes = size.written_bytes,
                          .type = type};
    if (may_defer && type->snapshot && size.n_slots >= MIN_DEFERRED_SLOTS)
        return SG_OK;
    write_sum(report, sum);
    return SG_KEEP_IF_OK(sg_blob_adopt(&report->draft, &report->bytes, err), out, sg_report_unref);
}

void sg_report_unref(sg_report *report)
{
    if (!report || --report->n_refs)
        return;
    if (report->sum)
        report->type->destroy(report->sum);
    sg_buf_release(&report->draft);
    sg_blob_unref(report->bytes);
    free(report);
}

size_t sg_report_size(const sg_report *report)
{
    return report->bytes ? sg_blob_bytes(report->bytes).size : report->estimated_bytes;
}

sg_status sg_reply_check_size(size_t size, sg_error *err)
{
    if (size <= SG_MAX_BULK_SIZE)
        return SG_OK;
    return sg_fail(err, SG_ELIMIT,
                   "the summaries take more than the %d GiB of one reply; read them one by one",
                   (int)(SG_MAX_BULK_SIZE >> 30));
}

sg_status sg_reports_add(sg_reports *reports, sg_report *report, sg_error *err)
{
    if (!SG_GROW(reports->items, reports->capacity, reports->count + 1))
        return sg_fail_memory(err);
    reports->items[reports->count++] = report;
    report->n_refs++;
    reports->n_bytes += sg_blob_bytes(report->bytes).size;
    return sg_reply_check_size(reports->n_bytes, err);
}

static void run_writing(void *context)
{
    sg_report *report = context;
    write_sum(report, report->sum);
    if (report->draft.failed) { /* It keeps the sum, for another try. */
        report->draft.failed = false;
        report->draft.size = report->data_start;
        return;
    }
    report->type->destroy(report->sum);
    report->sum = NULL;
}

/* The report has left its list. */
static void finish(sg_report *report)
{
    report->running = NULL;
    if (!report->sum && sg_blob_adopt(&report->draft, &report->bytes, NULL) != SG_OK)
        report->estimated_bytes = 0;
    sg_report_unref(report);
}

static void end_writing(void *context)
{
    sg_report *report = context;
    assert(report->running && *report->running);
    DL_DELETE(*report->running, report);
    finish(report);
}

void sg_reports_start(const sg_reports *reports, const sg_service_host *host, sg_report **running)
{
    for (size_t i = 0; i < reports->count; i++) {
        sg_report *report = reports->items[i];
        if (report->running || !report->sum)
            continue;
        report->running = running;
        DL_APPEND(*running, report);
        report->n_refs++;
        host->compute(host->context, (sg_computation){run_writing, end_writing, report});
    }
}

void sg_reports_abandon(sg_report **running)
{
    for (sg_report *report = *running, *next; report; report = next) {
        next = report->next;
        finish(report);
    }
    *running = NULL;
}

bool sg_reports_are_pending(const sg_reports *reports)
{
    for (size_t i = 0; i < reports->count; i++)
        if (reports->items[i]->running)
            return true;
    return false;
}

sg_status sg_reports_join(const sg_reports *reports, sg_blob **out, sg_error *err)
{
    assert(!sg_reports_are_pending(reports));
    size_t n_bytes = 0;
    for (size_t i = 0; i < reports->count; i++) {
        if (!reports->items[i]->bytes)
            return sg_fail_memory(err);
        n_bytes += sg_report_size(reports->items[i]);
    }
    SG_TRY(sg_reply_check_size(n_bytes, err));
    if (reports->count == 1) {
        *out = sg_blob_ref(reports->items[0]->bytes);
        return SG_OK;
    }
    sg_buf joined = {0};
    for (size_t i = 0; i < reports->count; i++)
        sg_buf_put(&joined, sg_blob_bytes(reports->items[i]->bytes).data, sg_report_size(reports->items[i]));
    return sg_blob_adopt(&joined, out, err);
}

void sg_reports_release(sg_reports *reports)
{
    while (reports->count)
        sg_report_unref(reports->items[--reports->count]);
    free(reports->items);
    *reports = (sg_reports){0};
}
