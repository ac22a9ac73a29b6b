/* Metric partials as bytes, and the accumulator that merges them. After the definition, each cell that is not
 * zero comes as the number of cells skipped before it, and its sum. */
#include <stdlib.h>

#include "common/metrics/streaming.h"
#include "common/stats/saved.h"
#include "common/stats/sum.h"

typedef struct {
    sg_metric *metric;
    size_t n_tails;
    bool is_prepared;
} merger;

void sg_metric_write(const sg_metric *metric, sg_buf *out)
{
    out->failed |= metric->failed;
    sg_buf_sized(out, sg_buf_bytes(&metric->definition));
    for (size_t i = 0, next = 0; i < metric->n_cells; i++) {
        if (metric->cells[i].head == 0 && !metric->cells[i].tail)
            continue;
        sg_buf_uint(out, i - next);
        sg_compact_sum_write(&metric->cells[i], out);
        next = i + 1;
    }
}

typedef struct {
    sg_cursor in;
    size_t next;
    sg_compact_sum *cell; /* Where `sum` belongs. */
    sg_compact_sum sum;
    sg_exact tail;
} cell_reader;

static sg_status open_cells(const sg_metric *metric, sg_bytes partial, cell_reader *reader, sg_error *err)
{
    reader->in = sg_cursor_of(partial);
    reader->next = 0;
    if (sg_bytes_compare(sg_cursor_sized(&reader->in), sg_buf_bytes(&metric->definition)) == 0)
        return SG_OK;
    return sg_fail(err, SG_ETYPE, "the partial is of another metric than %s%s%.200s", metric->type,
                   metric->settings.size ? " with " : "", sg_metric_settings(metric));
}

static bool read_cell(const sg_metric *metric, cell_reader *reader)
{
    if (!reader->in.left)
        return false;
    size_t index = reader->next + sg_cursor_below(&reader->in, metric->n_cells - reader->next);
    reader->cell = &metric->cells[index];
    reader->next = index + 1;
    reader->sum = sg_compact_sum_read(&reader->in, &reader->tail);
    return !reader->in.failed;
}

static sg_status create(sg_bytes definition, uint64_t seed, void **out, sg_error *err)
{
    (void)seed;
    merger *self = *out = calloc(1, sizeof *self);
    SG_TRY(sg_memory_status(self, err));
    return SG_KEEP_IF_OK(sg_metric_from_definition(definition, &self->metric, err), out, free);
}

static void destroy(void *sum)
{
    sg_metric_free(((merger *)sum)->metric);
    free(sum);
}

/* Gives a tail to each cell that will need one. An unused tail is zero, so there is nothing to undo. */
static sg_status prepare(void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    merger *self = sum;
    cell_reader reader;
    SG_TRY(open_cells(self->metric, partial, &reader, err));
    for (size_t n_new = 0; read_cell(self->metric, &reader);) {
        /* After another partial of the same request, there is no telling what the head will be. */
        bool fits_head =
            !self->is_prepared && !reader.sum.tail && sg_adds_exactly(reader.cell->head, reader.sum.head);
        if (reader.cell->tail || fits_head)
            continue;
        SG_TRY(sg_budget_check(budget, ++n_new * sizeof(sg_exact), err));
        if (!sg_compact_sum_make_tail(reader.cell))
            return sg_fail_memory(err);
        self->n_tails++;
    }
    self->is_prepared = true;
    return sg_cursor_finish(&reader.in, "partial of a metric", err);
}

static void abandon(void *sum)
{
    ((merger *)sum)->is_prepared = false;
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    merger *self = sum;
    cell_reader reader;
    self->is_prepared = false;
    SG_TRY(open_cells(self->metric, partial, &reader, err));
    while (read_cell(self->metric, &reader))
        if (!sg_compact_sum_merge(reader.cell, &reader.sum))
            return sg_fail_memory(err);
    return SG_OK;
}

static void write_cells(const void *sum, sg_sum_form form, sg_buf *partial)
{
    (void)form;
    sg_metric_write(((const merger *)sum)->metric, partial);
}

static sg_sum_size measure(const void *sum)
{
    const merger *self = sum;
    size_t n_cells = self->metric->n_cells,
           bytes = n_cells * sizeof(sg_compact_sum) + self->metric->definition.size;
    return (sg_sum_size){n_cells, sizeof(sg_metric) + 2 * bytes + self->n_tails * sizeof(sg_exact), bytes};
}

static void describe(const void *sum, sg_buf *out)
{
    const sg_metric *metric = ((const merger *)sum)->metric;
    sg_buf_printf(out, "%s", metric->type);
    if (metric->settings.size)
        sg_buf_printf(out, " %.*s", (int)SG_MIN(metric->settings.size, 200),
                      (const char *)metric->settings.data);
    for (size_t i = 0; !metric->row && i < metric->n_variables; i++) {
        char shape[SG_SHAPE_TEXT_SIZE];
        sg_buf_printf(out, " %s%s", metric->variables[i].name,
                      sg_shape_text(&metric->variables[i].shape, shape));
    }
}

const sg_sum_type sg_metric_sum = {"metric", create,      destroy, prepare, abandon,
                                   merge,    write_cells, measure, describe};

sg_status sg_metric_read(sg_bytes partial, sg_metric **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(partial);
    SG_TRY(sg_metric_from_definition(sg_cursor_sized(&in), out, err));
    sg_status rc = sg_sum_add(&sg_metric_sum, &(merger){*out}, partial, SG_UNLIMITED_BUDGET, err);
    return SG_KEEP_IF_OK(rc, out, sg_metric_free);
}

sg_status sg_metric_merge(sg_metric *metric, const sg_metric *partial, sg_error *err)
{
    SG_SCOPED(sg_buf) bytes = {0};
    sg_metric_write(partial, &bytes);
    SG_TRY(sg_buf_status(&bytes, err));
    return sg_sum_add(&sg_metric_sum, &(merger){metric}, sg_buf_bytes(&bytes), SG_UNLIMITED_BUDGET, err);
}

sg_status sg_metric_to_bytes(const sg_metric *metric, sg_tensor *bytes, sg_error *err)
{
    SG_SCOPED(sg_buf) saved = {0};
    sg_metric_write(metric, &saved);
    return sg_saved_finish(&saved, SG_KIND_METRIC, bytes, err);
}

sg_status sg_metric_from_bytes(const void *bytes, size_t size, sg_metric **out, sg_error *err)
{
    sg_bytes partial = {bytes, size};
    *out = NULL;
    SG_TRY(sg_saved_open(&partial, SG_KIND_METRIC, err));
    return sg_metric_read(partial, out, err);
}
