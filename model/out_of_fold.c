/* Predicts each row of the training data with the fit that held it out. */
#include "model/out_of_fold.h"

#include <statgrove/inspect.h>
#include <statgrove/validation.h>

#include "common/base/json.h"
#include "common/base/system.h"
#include "model/folds.h"
#include "model/predict/csv_output.h"
#include "model/predict/predict.h"

sg_status sg_model_validation(const sg_model *model, char **text, sg_error *err)
{
    sg_buf written = {0};
    sg_json_write(model->validation ? model->validation : json_null(), 0, &written);
    sg_status rc = sg_buf_status(&written, err);
    if (rc != SG_OK)
        sg_buf_release(&written);
    *text = (char *)written.data;
    return rc;
}

sg_status sg_forest_add_scaled(sg_forest *forest, const sg_tree *trees, size_t n_trees, double factor,
                               sg_error *err)
{
    for (const sg_tree *tree = trees; tree < trees + n_trees; tree++) {
        sg_tree *copy = sg_forest_add(forest);
        SG_TRY(copy ? sg_tree_compact(tree, copy, err) : sg_fail_memory(err));
        for (size_t i = 0; i < copy->n_nodes * copy->n_values; i++)
            copy->values[i] = (float)(copy->values[i] * factor);
    }
    return SG_OK;
}

typedef struct {
    const sg_model *model;
    sg_folds folds;
    sg_buf row_folds, predictions; /* A byte, and a double for each output, by row. */
} out_of_fold;

static void out_of_fold_release(out_of_fold *self)
{
    sg_folds_release(&self->folds);
    sg_buf_release(&self->row_folds);
    sg_buf_release(&self->predictions);
}

/* A byte for each row: its fold or, by time, whether it goes with the row before it. */
static sg_status visit_rows(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    const out_of_fold *self = context;
    const sg_chunk *chunk = batch->chunk;
    SG_SCOPED(sg_pool) pool = {0};
    uint64_t *keys = sg_pool_alloc(&pool, chunk->n_rows, sizeof *keys);
    uint8_t *bytes = sg_buf_extend(out, chunk->n_rows);
    if (!keys || !bytes)
        return sg_fail_memory(err);
    if (!self->folds.by_time)
        sg_fold_keys(&self->folds, self->model, chunk, keys);
    for (size_t i = 0; i < chunk->n_rows; i++)
        bytes[i] = self->folds.by_time
                       ? i && chunk->queries && chunk->queries[i] == chunk->queries[i - 1]
                       : sg_fold_of_key(&self->folds, sg_stratum_of(&self->folds, chunk, i), keys[i]);
    return SG_OK;
}

static sg_status keep_folds(void *context, sg_bytes bytes, sg_error *err)
{
    out_of_fold *self = context;
    size_t first = self->row_folds.size;
    sg_buf_put(&self->row_folds, bytes.data, bytes.size);
    SG_TRY(sg_buf_status(&self->row_folds, err));
    uint8_t *folds = self->row_folds.data;
    for (size_t row = first; self->folds.by_time && row < self->row_folds.size; row++)
        folds[row] = folds[row] ? folds[row - 1] : sg_fold_of_key(&self->folds, 0, row);
    return SG_OK;
}

/* A row's fold follows from all its features, also from those that the trees do not use. */
static sg_status find_folds(out_of_fold *self, const sg_table *table, int n_threads, sg_error *err)
{
    sg_schema *schema;
    SG_TRY(sg_schema_copy(self->model->schema, &schema, err));
    for (size_t f = 0; f < schema->n_features; f++)
        schema->features[f].unused = false;
    sg_scan scan = {schema,
                    .labels = true,
                    .n_threads = sg_thread_count(n_threads),
                    .context = self,
                    .visit = visit_rows,
                    .emit = keep_folds,
                    .queries_may_recur = true};
    sg_status rc = sg_table_scan(table, &scan, err);
    sg_schema_free(schema);
    return rc;
}

static sg_status take_fit(const out_of_fold *self, size_t fold, sg_model *fit, sg_error *err)
{
    const sg_forest *all = &self->model->forest;
    size_t n_folds = self->folds.n_folds, per_round = all->count / sg_model_n_rounds(self->model);
    sg_forest_truncate(&fit->forest, 0);
    for (size_t first = fold * per_round; first + per_round <= all->count; first += n_folds * per_round)
        SG_TRY(sg_forest_add_scaled(&fit->forest, all->trees + first, per_round, (double)n_folds, err));
    sg_predictor_free(fit->predictor);
    fit->predictor = NULL;
    return sg_predictor_new(fit, &fit->predictor, err);
}

static sg_status predict_fold(out_of_fold *self, const sg_model *fit, size_t fold, const sg_table *table,
                              int n_threads, sg_error *err)
{
    SG_SCOPED(sg_buf) all = {0};
    SG_TRY(sg_model_predict_all(fit, table, n_threads, &all, err));
    if (all.size != self->predictions.size)
        return sg_fail(err, SG_EINVAL, "the data has changed while it was read");
    size_t row_bytes = sg_model_n_outputs(fit) * sizeof(double);
    for (size_t row = 0; row < self->row_folds.size; row++)
        if (self->row_folds.data[row] == fold)
            memcpy(self->predictions.data + row * row_bytes, all.data + row * row_bytes, row_bytes);
    return SG_OK;
}

static sg_status predict(out_of_fold *self, const sg_table *table, int n_threads, sg_error *err)
{
    const sg_model *model = self->model;
    SG_TRY(sg_folds_from_json(&self->folds, model, json_object_get(model->validation, "split"), err));
    if (!self->folds.n_folds || !sg_model_n_rounds(model))
        return sg_fail(err, SG_EUSAGE, "only a model that was trained with --folds predicts out of fold");
    SG_TRY(find_folds(self, table, n_threads, err));
    size_t n_values = self->row_folds.size * sg_model_n_outputs(model);
    double *values = sg_buf_extend(&self->predictions, n_values * sizeof *values);
    SG_TRY(sg_buf_status(&self->predictions, err));
    for (size_t i = 0; i < n_values; i++)
        values[i] = NAN;
    sg_model *fit;
    SG_TRY(sg_model_first_rounds(model, 0, &fit, err));
    sg_status rc = SG_OK;
    for (size_t fold = 0; fold < self->folds.n_folds && rc == SG_OK; fold++)
        if ((rc = take_fit(self, fold, fit, err)) == SG_OK)
            rc = predict_fold(self, fit, fold, table, n_threads, err);
    sg_model_free(fit);
    return rc;
}

sg_status sg_model_predict_out_of_fold(const sg_model *model, const sg_table *table, int n_threads,
                                       double *out, int32_t *folds, size_t max_rows, size_t *n_rows,
                                       sg_error *err)
{
    SG_SCOPED(out_of_fold) found = {model};
    SG_TRY(predict(&found, table, n_threads, err));
    size_t count = found.row_folds.size;
    if (n_rows)
        *n_rows = count;
    if (count > max_rows)
        return sg_fail(err, SG_ESHAPE, "the table has %zu rows, but there is room for %zu", count, max_rows);
    if (count)
        memcpy(out, found.predictions.data, found.predictions.size);
    for (size_t row = 0; folds && row < count; row++)
        folds[row] = found.row_folds.data[row] == SG_NO_FOLD ? -1 : found.row_folds.data[row];
    return SG_OK;
}

sg_status sg_model_out_of_fold_csv(const sg_model *model, const sg_table *table, int n_threads, FILE *out,
                                   sg_error *err)
{
    enum { PIECE_BYTES = 1 << 16 };
    SG_SCOPED(out_of_fold) found = {model};
    SG_TRY(predict(&found, table, n_threads, err));
    SG_SCOPED(sg_buf) text = {0};
    sg_lines lines = {out};
    sg_lines_add_name(&lines, "fold", NULL, -1);
    size_t n_columns = sg_lines_add_prediction_names(&lines, model);
    sg_status rc = sg_lines_end_header(&lines, err);
    const double *predictions = (const void *)found.predictions.data;
    for (size_t row = 0, n_rows = found.row_folds.size; row < n_rows && rc == SG_OK; row++) {
        uint8_t fold = found.row_folds.data[row];
        if (fold == SG_NO_FOLD) {
            for (size_t column = 0; column <= n_columns; column++)
                sg_buf_put(&text, column < n_columns ? "," : "\n", 1);
        } else {
            sg_buf_printf(&text, "%d,", fold);
            sg_lines_put_predictions(model, predictions + row * sg_model_n_outputs(model), &text);
        }
        if ((text.size >= PIECE_BYTES || row + 1 == n_rows) && (rc = sg_buf_status(&text, err)) == SG_OK) {
            rc = sg_lines_write(&lines, sg_buf_bytes(&text), err);
            text.size = 0;
        }
    }
    sg_buf_release(&lines.header);
    return rc;
}
