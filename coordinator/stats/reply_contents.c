/* While a reply is being computed, its computation alone touches `joined`, and the `draft` and `sum` of the
 * reports that it writes. All else stays in the loop. */
#include "coordinator/stats/reply_contents.h"

#include "common/base/memory.h"
#include "common/net/transport.h"
#include "common/stats/item.h"
#include "coordinator/store/table.h"

typedef struct {
    sg_report *report;
    sg_key_filter filter;
    bool must_write, is_unshared;
} part;

typedef struct sg_reply {
    struct sg_reply **running, *prev, *next; /* The list that it is in, or NULL. */
    part *parts;
    size_t count, capacity, n_bytes;
    sg_blob *request;
    sg_buf joined;
    bool must_join, is_ready, is_unwanted;
} reply;

static void write_sum(sg_report *report, const void *sum)
{
    report->type->write(sum, SG_FOR_CLIENTS, &report->draft);
    sg_item_end(report->data_start, &report->draft);
}

sg_status sg_report_new(sg_buf *header, const sg_sum_type *type, const void *sum, bool defers,
                        sg_report **out, sg_error *err)
{
    sg_report *report = *out = header->failed ? NULL : malloc(sizeof *report);
    if (!report) {
        sg_buf_release(header);
        return sg_fail_memory(err);
    }
    *report = (sg_report){.n_refs = 1,
                          .draft = *header,
                          .data_start = header->size,
                          .estimated_bytes = type->size(sum).written_bytes,
                          .type = type};
    if (defers)
        return SG_OK;
    write_sum(report, sum);
    return SG_KEEP_IF_OK(sg_blob_adopt(&report->draft, &report->bytes, err), out, sg_report_unref);
}

static void free_report(void *object)
{
    sg_report *report = object;
    if (report->sum)
        report->type->destroy(report->sum);
    sg_buf_release(&report->draft);
    sg_blob_unref(report->bytes);
    free(report);
}

void sg_report_discard(sg_report *report, sg_trash *trash)
{
    if (report && !--report->n_refs)
        sg_trash_add(trash, free_report, report, sg_report_size(report));
}

void sg_report_unref(sg_report *report)
{
    sg_report_discard(report, NULL);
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
                   "the summaries take more than the %d GiB of one reply; read them one by one, or by key",
                   (int)(SG_MAX_BULK_SIZE >> 30));
}

sg_status sg_reports_add_rows(sg_reports *reports, sg_report *report, const sg_key_filter *filter,
                              sg_blob *owner, sg_error *err)
{
    reply *self = reports->reply ? reports->reply : (reports->reply = calloc(1, sizeof *self));
    if (!self || !SG_GROW(self->parts, self->capacity, self->count + 1))
        return sg_fail_memory(err);
    self->parts[self->count++] = (part){report, *filter};
    report->n_refs++;
    self->must_join |= self->count > 1 || sg_key_filter_is_set(filter);
    if (!self->request)
        self->request = sg_blob_ref(owner);
    self->n_bytes += sg_key_filter_is_set(filter) ? 0 : sg_blob_bytes(report->bytes).size;
    return sg_reply_check_size(self->n_bytes, err);
}

sg_status sg_reports_add(sg_reports *reports, sg_report *report, sg_error *err)
{
    return sg_reports_add_rows(reports, report, &(sg_key_filter){0}, NULL, err);
}

/* If memory is short it keeps the sum, for another try. */
static bool write_report(sg_report *report)
{
    write_sum(report, report->sum);
    if (report->draft.failed) {
        report->draft.failed = false;
        report->draft.size = report->data_start;
        return false;
    }
    report->type->destroy(report->sum);
    report->sum = NULL;
    return true;
}

static void join(const part *each, sg_buf *out)
{
    sg_report *report = each->report;
    sg_bytes bytes = each->must_write ? sg_buf_bytes(&report->draft) : sg_blob_bytes(report->bytes);
    out->failed |= !bytes.size;
    if (!sg_key_filter_is_set(&each->filter)) {
        sg_buf_put(out, bytes.data, bytes.size);
    } else if (bytes.size) {
        sg_cursor in = sg_cursor_of(bytes);
        sg_buf_put(out, sg_cursor_take(&in, report->data_start).data, report->data_start);
        size_t data_start = out->size;
        sg_key_filter_apply(&each->filter, sg_cursor_take(&in, in.left), out);
        sg_item_end(data_start, out);
    }
    if (each->must_write && each->is_unshared)
        sg_buf_release(&report->draft);
}

static void compute_reply(void *context)
{
    reply *self = context;
    for (const part *each = self->parts; each < self->parts + self->count; each++) {
        if (each->must_write && !write_report(each->report))
            self->joined.failed = true;
        else if (self->must_join && self->joined.size <= SG_MAX_BULK_SIZE)
            join(each, &self->joined);
    }
}

static void free_reply(reply *self)
{
    while (self->count)
        sg_report_unref(self->parts[--self->count].report);
    sg_blob_unref(self->request);
    sg_buf_release(&self->joined);
    free(self->parts);
    free(self);
}

static void keep_written_reports(reply *self)
{
    for (const part *each = self->parts; each < self->parts + self->count; each++) {
        sg_report *report = each->report;
        if (!each->must_write)
            continue;
        report->is_running = false;
        if (!report->sum && sg_blob_adopt(&report->draft, &report->bytes, NULL) != SG_OK)
            report->estimated_bytes = 0;
    }
    self->is_ready = true;
}

/* The reply has left its list. */
static void finish(reply *self)
{
    self->running = NULL;
    keep_written_reports(self);
    if (self->is_unwanted)
        free_reply(self);
}

static void end_computation(void *context)
{
    reply *self = context;
    DL_DELETE(*self->running, self);
    finish(self);
}

void sg_reports_abandon(reply **running)
{
    for (reply *each = *running, *next; each; each = next) {
        next = each->next;
        finish(each);
    }
    *running = NULL;
}

static bool fill_snapshots(reply *self, size_t allowance_bytes)
{
    for (const part *each = self->parts; each < self->parts + self->count; each++) {
        sg_report *report = each->report;
        if (!report->is_filling)
            continue;
        if (!report->type->fill_snapshot(report->sum, &allowance_bytes))
            return false;
        report->is_filling = false;
        report->estimated_bytes = report->type->size(report->sum).written_bytes;
    }
    return true;
}

/* Takes on the reports that are not written, and returns the reply's cost, in bytes to sort. */
static size_t claim_reports(reply *self)
{
    size_t cost = 0;
    for (part *each = self->parts; each < self->parts + self->count; each++) {
        sg_report *report = each->report;
        each->must_write = report->is_running = report->sum != NULL;
        each->is_unshared = report->n_refs == 1;
        if (each->must_write)
            cost += sg_report_size(report);
        else if (self->must_join)
            cost += sg_report_size(report) / (SG_COPY_ALLOWANCE / SG_SORT_ALLOWANCE);
    }
    return cost;
}

sg_reports_state sg_reports_advance(sg_reports *reports, const sg_service_host *host, reply **running)
{
    reply *self = reports->reply;
    if (!self || self->is_ready)
        return SG_REPORTS_READY;
    if (self->running)
        return SG_REPORTS_WAITING;
    if (!fill_snapshots(self, host->compute ? SG_COPY_ALLOWANCE : SIZE_MAX))
        return SG_REPORTS_FILLING;
    for (size_t i = 0; i < self->count; i++)
        if (self->parts[i].report->is_running)
            return SG_REPORTS_WAITING;
    size_t cost = claim_reports(self);
    if (cost < SG_SORT_ALLOWANCE || !host->compute) {
        compute_reply(self);
        keep_written_reports(self);
    } else {
        self->running = running;
        DL_APPEND(*running, self);
        sg_compute(host, cost, (sg_computation){compute_reply, end_computation, self});
    }
    return self->is_ready ? SG_REPORTS_READY : SG_REPORTS_WAITING;
}

sg_status sg_reports_take(sg_reports *reports, sg_blob **out, sg_error *err)
{
    reply *self = reports->reply;
    if (self->must_join) {
        SG_TRY(sg_reply_check_size(self->joined.size, err));
        return sg_blob_adopt(&self->joined, out, err);
    }
    sg_blob *bytes = self->parts->report->bytes;
    SG_TRY(sg_memory_status(bytes, err));
    SG_TRY(sg_reply_check_size(sg_blob_bytes(bytes).size, err));
    *out = sg_blob_ref(bytes);
    return SG_OK;
}

void sg_reports_release(sg_reports *reports)
{
    if (reports->reply && reports->reply->running)
        reports->reply->is_unwanted = true;
    else if (reports->reply)
        free_reply(reports->reply);
    reports->reply = NULL;
}
