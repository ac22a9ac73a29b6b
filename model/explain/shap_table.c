/* A table's SHAP values, as an array or CSV. Explaining a row costs far more than reading it, and gives far
 * more bytes. So one thread scans, and all threads share each chunk's blocks: a small file keeps them all
 * busy, and a wide model's text stays small. */

#include "common/base/parallel.h"
#include "common/base/system.h"
#include "model/explain/explainer.h"
#include "model/explain/report.h"
#include "model/predict/csv_output.h"

typedef struct {
    sg_explainer explainer;
    double *out;
    size_t max_rows, n_rows; /* n_rows came before the chunk. */
} array_sink;

static size_t values_per_row(const sg_explainer *explainer)
{
    return explainer->width * sg_model_n_outputs(explainer->model);
}

/* Once the rows do not fit, they are only counted. */
static sg_status chunk_to_array(void *context, const sg_scan_batch *batch, sg_buf *unused, sg_error *err)
{
    array_sink *sink = context;
    size_t n_rows = batch->chunk->n_rows;
    (void)unused;
    if (sink->n_rows + n_rows <= sink->max_rows)
        SG_TRY(sg_explain_rows(&sink->explainer, batch->chunk, 0, n_rows,
                               sink->out + sink->n_rows * values_per_row(&sink->explainer), err));
    sink->n_rows += n_rows;
    return SG_OK;
}

sg_status sg_model_explain(const sg_model *model, const sg_table *table, sg_explain_features features,
                           int n_threads, double *out, size_t max_rows, size_t *n_rows, sg_error *err)
{
    array_sink sink = {{model, features, sg_thread_count(n_threads)}, out, max_rows};
    sg_scan scan = {model->schema, .n_threads = 1, .context = &sink, .visit = chunk_to_array};
    sg_status rc = sg_explainer_init(&sink.explainer, err);
    if (rc == SG_OK)
        rc = sg_table_scan(table, &scan, err);
    sg_explainer_release(&sink.explainer);
    if (n_rows)
        *n_rows = sink.n_rows;
    if (rc == SG_OK && sink.n_rows > max_rows)
        return sg_fail(err, SG_ESHAPE, "the table has %zu rows, but there is room for %zu", sink.n_rows,
                       max_rows);
    return rc;
}

typedef struct {
    sg_explainer explainer;
    sg_lines lines;
    /* A chunk's rows are explained and written in turns. */
    size_t turn_rows, first_row, n_rows;
    double *values;
    sg_buf *texts; /* One for each thread. */
    const sg_scan_batch *batch;
} text_sink;

static void put_line(const text_sink *sink, size_t row, const double *values, sg_buf *out)
{
    size_t n_values = values_per_row(&sink->explainer);
    sg_lines_put_carried(&sink->lines, sink->batch, row, out);
    for (size_t i = 0; i < n_values; i++) {
        sg_lines_put_number(values[i], out);
        sg_buf_put(out, i + 1 < n_values ? "," : "\n", 1);
    }
}

static sg_status share_to_text(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const text_sink *sink = context;
    size_t n_shares = (size_t)sink->explainer.n_threads, n_values = values_per_row(&sink->explainer);
    sg_buf text = sink->texts[index]; /* A copy, so that threads write to no shared cache line. */
    text.size = 0;
    for (size_t i = sink->n_rows * index / n_shares; i < sink->n_rows * (index + 1) / n_shares; i++)
        put_line(sink, sink->first_row + i, sink->values + i * n_values, &text);
    sink->texts[index] = text;
    return sg_buf_status(&text, err);
}

static sg_status chunk_to_text(void *context, const sg_scan_batch *batch, sg_buf *unused, sg_error *err)
{
    text_sink *sink = context;
    sg_team team = {sink->explainer.n_threads};
    (void)unused;
    sink->batch = batch;
    for (sink->first_row = 0; sink->first_row < batch->chunk->n_rows; sink->first_row += sink->n_rows) {
        sink->n_rows = SG_MIN(sink->turn_rows, batch->chunk->n_rows - sink->first_row);
        SG_TRY(sg_explain_rows(&sink->explainer, batch->chunk, sink->first_row, sink->n_rows, sink->values,
                               err));
        SG_TRY(sg_parallel_for(team, (size_t)team.n_threads, share_to_text, sink, err));
        for (int i = 0; i < team.n_threads; i++)
            SG_TRY(sg_lines_write(&sink->lines, sg_buf_bytes(&sink->texts[i]), err));
    }
    return SG_OK;
}

static sg_status write_table(text_sink *sink, const sg_table *table, sg_text_list carry, sg_error *err)
{
    enum { VALUES_PER_THREAD = 1 << 18 };
    sg_explainer *explainer = &sink->explainer;
    SG_TRY(sg_explainer_init(explainer, err));
    sg_lines *lines = &sink->lines;
    const sg_model *model = explainer->model;
    size_t n_outputs = sg_model_n_outputs(model);
    SG_SCOPED(sg_buf) name = {0}, stem = {0};
    sg_lines_start_header(lines, carry);
    for (size_t k = 0; k < n_outputs; k++) {
        const char *output = n_outputs > 1 ? sg_output_name(model, k, &name) : NULL;
        stem.size = 0;
        sg_buf_printf(&stem, "shap%s%s", output ? "_" : "", output ? output : "");
        for (size_t i = 0; i + 1 < explainer->width && !stem.failed; i++) {
            size_t feature = explainer->features == SG_EXPLAIN_USED ? explainer->used[i] : i;
            sg_lines_add_name(lines, (const char *)stem.data, model->schema->features[feature].name, -1);
        }
        sg_lines_add_name(lines, "base", output, -1);
    }
    lines->header.failed |= name.failed || stem.failed;
    SG_TRY(sg_lines_end_header(lines, err));
    size_t block_values = explainer->block_rows * values_per_row(explainer);
    sink->turn_rows =
        (size_t)explainer->n_threads * SG_CEIL_DIV(VALUES_PER_THREAD, block_values) * explainer->block_rows;
    SG_POOL_NEW(&explainer->pool, sink->texts, (size_t)explainer->n_threads);
    SG_POOL_NEW(&explainer->pool, sink->values, sink->turn_rows * values_per_row(explainer));
    if (explainer->pool.failed)
        return sg_fail_memory(err);
    sg_scan scan = {explainer->model->schema, .carry = carry, .n_threads = 1, .context = sink,
                    .visit = chunk_to_text};
    SG_TRY(sg_table_scan(table, &scan, err));
    return sg_lines_write(&sink->lines, (sg_bytes){0}, err);
}

sg_status sg_model_explain_csv(const sg_model *model, const sg_table *table, sg_explain_features features,
                               sg_text_list carry, int n_threads, FILE *out, sg_error *err)
{
    text_sink sink = {{model, features, n_threads}, {out}};
    sg_status rc = write_table(&sink, table, carry, err);
    for (int i = 0; sink.texts && i < n_threads; i++)
        sg_buf_release(&sink.texts[i]);
    sg_buf_release(&sink.lines.header);
    sg_explainer_release(&sink.explainer);
    return rc;
}
