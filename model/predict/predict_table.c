/* Reads a table, and writes its predictions to a file or a buffer. */

#include <stdlib.h>

#include "common/base/system.h"
#include "data/io/source.h"
#include "data/text/csv.h"
#include "model/predict/csv_output.h"
#include "model/predict/predict.h"

typedef enum { PREDICTIONS, MARGINS, LEAVES } array_kind;

typedef struct {
    const sg_model *model;
    void *out;
    size_t capacity, size; /* In bytes. */
    sg_buf *all;           /* Takes them instead, if set. */
    array_kind kind;
} array_sink;

static sg_status check_trees(const sg_model *model, sg_error *err)
{
    return model->forest.count ? SG_OK : sg_fail(err, SG_EINVAL, "the model has no trees, and so no leaves");
}

static sg_status append_leaves(const sg_model *model, const sg_chunk *chunk, sg_buf *out, sg_error *err)
{
    int32_t *to = sg_buf_extend(out, chunk->n_rows * model->forest.count * sizeof *to);
    SG_TRY(sg_buf_status(out, err));
    return sg_predict_leaves(model, chunk, to, err);
}

static sg_status append_predictions(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    const array_sink *sink = context;
    const sg_model *model = sink->model;
    if (sink->kind == LEAVES)
        return append_leaves(model, batch->chunk, out, err);
    const sg_objective *objective = &model->objective;
    size_t n_rows = batch->chunk->n_rows, count = n_rows * objective->n_outputs;
    double *to = sg_buf_extend(out, count * sizeof *to);
    if (to && sink->kind == PREDICTIONS)
        return sg_predict_chunk(model, batch->chunk, to, err);
    sg_margins margins = sg_margins_alloc(objective, n_rows);
    sg_status rc =
        to && margins.floats ? sg_predict_margins(model, batch->chunk, margins, err) : sg_fail_memory(err);
    for (size_t row = 0; row < n_rows && rc == SG_OK; row++)
        for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++)
            for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
                *to++ = sg_margin(margins, part, k, row);
    free(margins.floats);
    return rc;
}

static sg_status copy_predictions(void *context, sg_bytes bytes, sg_error *err)
{
    array_sink *sink = context;
    if (sink->all) {
        sg_buf_put(sink->all, bytes.data, bytes.size);
        return sg_buf_status(sink->all, err);
    }
    if (sink->size < sink->capacity)
        memcpy((char *)sink->out + sink->size, bytes.data, SG_MIN(bytes.size, sink->capacity - sink->size));
    sink->size += bytes.size;
    return SG_OK;
}

static sg_status scan_into(array_sink *sink, const sg_table *table, int n_threads, sg_error *err)
{
    sg_scan scan = {sink->model->schema, .n_threads = sg_scan_thread_count(table, n_threads), .context = sink,
                    .visit = append_predictions, .emit = copy_predictions};
    const sg_source *arrays = sg_table_arrays(table);
    if (arrays && arrays->arrays.n_rows > sg_rows_worth_a_thread(sink->model)) {
        scan.n_threads = sg_thread_count(n_threads);
        scan.run_rows = sg_short_run_rows(sink->model, arrays->arrays.n_rows, scan.n_threads);
    }
    return sg_table_scan(table, &scan, err);
}

sg_status sg_model_predict_all(const sg_model *model, const sg_table *table, int n_threads, sg_buf *out,
                               sg_error *err)
{
    return scan_into(&(array_sink){model, .all = out}, table, n_threads, err);
}

static sg_status fill_array(const sg_model *model, const sg_table *table, array_kind kind, int n_threads,
                            void *out, size_t max_rows, size_t *n_rows, sg_error *err)
{
    size_t row_bytes =
        kind == LEAVES ? model->forest.count * sizeof(int32_t) : sg_model_n_outputs(model) * sizeof(double);
    array_sink sink = {model, out, max_rows * row_bytes, .kind = kind};
    sg_status rc = scan_into(&sink, table, n_threads, err);
    if (n_rows)
        *n_rows = sink.size / row_bytes;
    if (rc == SG_OK && sink.size > sink.capacity)
        return sg_fail(err, SG_ESHAPE, "the table has %zu rows, but there is room for %zu",
                       sink.size / row_bytes, max_rows);
    return rc;
}

sg_status sg_model_predict(const sg_model *model, const sg_table *table, int n_threads, double *out,
                           size_t max_rows, size_t *n_rows, sg_error *err)
{
    return fill_array(model, table, PREDICTIONS, n_threads, out, max_rows, n_rows, err);
}

sg_status sg_model_margins(const sg_model *model, const sg_table *table, int n_threads, double *out,
                           size_t max_rows, size_t *n_rows, sg_error *err)
{
    return fill_array(model, table, MARGINS, n_threads, out, max_rows, n_rows, err);
}

sg_status sg_model_leaves(const sg_model *model, const sg_table *table, int n_threads, int32_t *out,
                          size_t max_rows, size_t *n_rows, sg_error *err)
{
    SG_TRY(check_trees(model, err));
    return fill_array(model, table, LEAVES, n_threads, out, max_rows, n_rows, err);
}

sg_status sg_model_predict_row(const sg_model *model, const void *values, sg_dtype dtype, size_t n_values,
                               double *out, sg_error *err)
{
    if (values && sg_is_plain_row(model, dtype, n_values))
        return sg_predict_plain_row(model, values, dtype, out, err);
    sg_table *table;
    ptrdiff_t width = (ptrdiff_t)sg_dtype_size(dtype);
    SG_TRY(sg_table_from_dense(values, dtype, 1, n_values, width * (ptrdiff_t)n_values, width, &table, err));
    sg_status rc = sg_model_predict(model, table, 1, out, 1, NULL, err);
    sg_table_free(table);
    return rc;
}

typedef struct {
    const sg_model *model;
    sg_lines lines;
} text_sink;

static void put_part(const sg_schema *schema, const sg_part *part, const double *predictions, sg_buf *out)
{
    size_t n_classes = sg_part_n_classes(part);
    if (schema->n_classes)
        sg_csv_write(sg_string_of(schema->classes[sg_part_class(part, predictions)]), out);
    else if (n_classes)
        sg_lines_put_number((double)sg_part_class(part, predictions), out);
    bool by_class = schema->n_classes && part->head->predict;
    for (size_t k = 0; k < (by_class ? n_classes : part->n_outputs); k++) {
        sg_buf_put(out, ",", k || n_classes);
        sg_lines_put_number(
            by_class ? sg_part_probability(part, predictions, k) : predictions[part->first_output + k], out);
    }
}

void sg_lines_put_predictions(const sg_model *model, const double *predictions, sg_buf *out)
{
    for (size_t p = 0; p < model->objective.n_parts; p++) {
        put_part(model->schema, &model->objective.parts[p], predictions, out);
        sg_buf_put(out, p + 1 < model->objective.n_parts ? "," : "\n", 1);
    }
}

static sg_status append_lines(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    const text_sink *sink = context;
    size_t n_rows = batch->chunk->n_rows, n_outputs = sg_model_n_outputs(sink->model);
    double *predictions = reallocarray(NULL, n_rows * n_outputs, sizeof *predictions);
    sg_status rc =
        predictions ? sg_predict_chunk(sink->model, batch->chunk, predictions, err) : sg_fail_memory(err);
    for (size_t row = 0; row < n_rows && rc == SG_OK; row++) {
        sg_lines_put_carried(&sink->lines, batch, row, out);
        sg_lines_put_predictions(sink->model, predictions + row * n_outputs, out);
    }
    free(predictions);
    return rc;
}

static sg_status append_leaf_lines(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    const text_sink *sink = context;
    SG_SCOPED(sg_buf) leaves = {0};
    SG_TRY(append_leaves(sink->model, batch->chunk, &leaves, err));
    const int32_t *leaf = (const int32_t *)leaves.data;
    for (size_t row = 0; row < batch->chunk->n_rows; row++) {
        sg_lines_put_carried(&sink->lines, batch, row, out);
        for (size_t left = sink->model->forest.count; left; left--) {
            sg_lines_put_number(*leaf++, out);
            sg_buf_put(out, left > 1 ? "," : "\n", 1);
        }
    }
    return SG_OK;
}

static sg_status write_lines(void *context, sg_bytes lines, sg_error *err)
{
    return sg_lines_write(&((text_sink *)context)->lines, lines, err);
}

static void put_part_names(const sg_model *model, const sg_part *part, sg_lines *lines)
{
    const sg_schema *schema = model->schema;
    const char *label = model->objective.n_parts > 1 ? part->label : NULL, *stem = "prediction";
    if (sg_part_n_classes(part)) {
        sg_lines_add_name(lines, stem, label, -1);
        stem = part->head->predict ? "p" : "score";
    }
    if (schema->n_classes && part->head->predict) {
        for (size_t k = 0; k < schema->n_classes; k++)
            sg_lines_add_name(lines, stem, schema->classes[k], -1);
        return;
    }
    SG_SCOPED(sg_buf) name = {0};
    for (size_t k = 0; part->quantiles && k < part->n_outputs; k++) {
        name.size = 0;
        sg_buf_printf(&name, "%s%s%s", label ? label : "", label ? "_" : "", sg_quantile_name(part, k).text);
        lines->header.failed |= name.failed;
        sg_lines_add_name(lines, stem, name.failed ? NULL : (const char *)name.data, -1);
    }
    for (size_t k = 0; !part->quantiles && k < part->n_outputs; k++)
        sg_lines_add_name(lines, stem, label, part->n_outputs > 1 ? (long)k : -1);
}

/* Once the header has its names. */
static sg_status write_csv(text_sink *sink, const sg_table *table, sg_scan scan, sg_error *err)
{
    scan.context = sink;
    scan.emit = write_lines;
    sg_status rc = sg_lines_end_header(&sink->lines, err);
    if (rc == SG_OK)
        rc = sg_table_scan(table, &scan, err);
    if (rc == SG_OK)
        rc = write_lines(sink, (sg_bytes){0}, err);
    sg_buf_release(&sink->lines.header);
    return rc;
}

size_t sg_lines_add_prediction_names(sg_lines *lines, const sg_model *model)
{
    size_t n_before = lines->n_columns;
    for (size_t p = 0; p < model->objective.n_parts; p++)
        put_part_names(model, &model->objective.parts[p], lines);
    return lines->n_columns - n_before;
}

sg_status sg_model_predict_csv(const sg_model *model, const sg_table *table, sg_text_list carry,
                               int n_threads, FILE *out, sg_error *err)
{
    text_sink sink = {model, {out}};
    sg_lines_start_header(&sink.lines, carry);
    sg_lines_add_prediction_names(&sink.lines, model);
    return write_csv(&sink, table,
                     (sg_scan){model->schema, .carry = carry, .n_threads = n_threads, .visit = append_lines},
                     err);
}

sg_status sg_model_leaves_csv(const sg_model *model, const sg_table *table, sg_text_list carry, int n_threads,
                              FILE *out, sg_error *err)
{
    SG_TRY(check_trees(model, err));
    text_sink sink = {model, {out}};
    sg_lines_start_header(&sink.lines, carry);
    for (size_t t = 0; t < model->forest.count; t++)
        sg_lines_add_name(&sink.lines, "leaf", NULL, (long)t);
    return write_csv(
        &sink, table,
        (sg_scan){model->schema, .carry = carry, .n_threads = n_threads, .visit = append_leaf_lines}, err);
}
