#include <stdlib.h>

#include "common/model/predictor.h"

enum { MAX_BATCH_ROWS = 256, BATCH_BYTES = 128 << 10 };

/* Rows of a chunk, copied into the predictor's columns. A row has a spare column for unused features. */
typedef struct {
    const sg_model *model;
    const sg_chunk *chunk;
    size_t first, n_rows, width;
    float *rows;
    float *margins; /* The first row's. */
    size_t stride;
} batch;

static void copy_dense(const batch *in)
{
    const sg_predictor *predictor = in->model->predictor;
    for (size_t first = 0; first < in->n_rows; first += SG_WALKS) {
        size_t end = SG_MIN(first + SG_WALKS, in->n_rows);
        for (size_t column = 0; column < predictor->n_columns; column++) {
            sg_column_view view = in->chunk->columns[predictor->column_features[column]];
            for (size_t i = first; i < end; i++)
                in->rows[i * in->width + column] =
                    sg_column_value(predictor, column, view.values[(in->first + i) * view.stride]);
        }
    }
}

/* Writes the rows' entries over the absent values or, to undo that, absent values over the entries. */
static void copy_sparse(const batch *in, bool undo)
{
    const sg_predictor *predictor = in->model->predictor;
    const sg_chunk *chunk = in->chunk;
    for (size_t i = 0; i < in->n_rows; i++) {
        for (uint64_t at = chunk->row_starts[in->first + i]; at < chunk->row_starts[in->first + i + 1];
             at++) {
            size_t column = predictor->feature_columns[chunk->entry_features[at]];
            in->rows[i * in->width + column] = sg_column_value(
                predictor, column, undo ? in->model->schema->absent_value : chunk->entry_values[at]);
        }
    }
}

static inline void add_leaf(const batch *in, size_t tree_index, uint32_t leaf, size_t row)
{
    const sg_tree *tree = &in->model->forest.trees[tree_index];
    const sg_walk_tree *walked = &in->model->predictor->trees[tree_index];
    for (size_t k = 0; k < tree->n_values; k++)
        in->margins[(tree->first_output + k) * in->stride + row] +=
            walked->values[(size_t)(leaf - walked->root) * tree->n_values + k];
}

/* Takes whole groups of rows through one tree after another. Returns the number of rows done. */
static size_t walk_rows_together(const batch *in)
{
    const sg_predictor *predictor = in->model->predictor;
    size_t n_rows = in->n_rows / SG_WALKS * SG_WALKS;
    for (size_t t = 0; n_rows && t < in->model->forest.count; t++) {
        const sg_walk_tree *walked = &predictor->trees[t];
        sg_walk_forest forest = predictor->forest;
        forest.sets = walked->has_categories ? forest.sets : NULL;
        uint32_t at[MAX_BATCH_ROWS];
        for (size_t i = 0; i < n_rows; i++)
            at[i] = walked->root;
        for (size_t i = 0; i < n_rows; i += SG_WALKS)
            sg_walk[predictor->cpu](&forest, in->rows + i * in->width, in->width, walked->depth, at + i);
        for (size_t i = 0; i < n_rows; i++)
            add_leaf(in, t, at[i], i);
    }
    return n_rows;
}

/* Takes one row through several trees at a time. */
static void walk_trees_together(const batch *in, size_t row)
{
    const sg_predictor *predictor = in->model->predictor;
    size_t n_trees = in->model->forest.count;
    for (size_t first = 0; first < n_trees; first += SG_WALKS) {
        uint32_t at[SG_WALKS], depth = 0;
        sg_walk_forest forest = {predictor->forest.nodes, NULL, predictor->forest.set_bits};
        for (size_t i = 0; i < SG_WALKS; i++) {
            const sg_walk_tree *walked = &predictor->trees[SG_MIN(first + i, n_trees - 1)];
            at[i] = walked->root;
            depth = SG_MAX(depth, walked->depth);
            forest.sets = walked->has_categories ? predictor->forest.sets : forest.sets;
        }
        sg_walk[predictor->cpu](&forest, in->rows + row * in->width, 0, depth, at);
        for (size_t i = 0; i < SG_WALKS && first + i < n_trees; i++)
            add_leaf(in, first + i, at[i], row);
    }
}

static void predict_batch(const batch *in)
{
    const sg_objective *objective = &in->model->objective;
    for (size_t k = 0; k < objective->n_outputs; k++)
        for (size_t i = 0; i < in->n_rows; i++)
            in->margins[k * in->stride + i] =
                objective->base_scores[k] + (in->chunk->offsets ? in->chunk->offsets[in->first + i] : 0);
    if (in->chunk->columns)
        copy_dense(in);
    else
        copy_sparse(in, false);
    for (size_t row = walk_rows_together(in); row < in->n_rows; row++)
        walk_trees_together(in, row);
    if (!in->chunk->columns)
        copy_sparse(in, true);
}

sg_status sg_predict_margins(const sg_model *model, const sg_chunk *chunk, float *margins, size_t stride,
                             sg_error *err)
{
    const sg_predictor *predictor = model->predictor;
    batch in = {model, chunk, .width = predictor->n_columns + 1, .stride = stride};
    size_t fitting = SG_ROUND_UP(BATCH_BYTES / sizeof(float) / in.width + 1, (size_t)8 * SG_WALKS);
    size_t batch_rows = SG_MIN(SG_MIN(fitting, MAX_BATCH_ROWS), chunk->n_rows);
    in.rows = calloc(batch_rows * in.width + 1, sizeof *in.rows);
    if (!in.rows)
        return sg_fail_memory(err);
    for (size_t i = 0; !chunk->columns && i < batch_rows; i++)
        for (size_t column = 0; column < in.width; column++)
            in.rows[i * in.width + column] = sg_column_value(predictor, column, model->schema->absent_value);
    for (; in.first < chunk->n_rows; in.first += batch_rows) {
        in.n_rows = SG_MIN(batch_rows, chunk->n_rows - in.first);
        in.margins = margins + in.first;
        predict_batch(&in);
    }
    free(in.rows);
    return SG_OK;
}

sg_status sg_predict_chunk(const sg_model *model, const sg_chunk *chunk, double *out, sg_error *err)
{
    size_t n_outputs = model->objective.n_outputs;
    float *margins = malloc((chunk->n_rows * n_outputs + 1) * sizeof *margins);
    sg_status rc =
        margins ? sg_predict_margins(model, chunk, margins, chunk->n_rows, err) : sg_fail_memory(err);
    for (size_t i = 0; rc == SG_OK && i < chunk->n_rows; i++)
        sg_objective_predict(&model->objective, margins + i, chunk->n_rows, out + i * n_outputs);
    free(margins);
    return rc;
}

double sg_class_probability(const sg_model *model, const double *predictions, size_t class_index)
{
    return sg_part_probability(model->objective.parts, predictions, class_index);
}

size_t sg_predicted_class(const sg_model *model, const double *predictions)
{
    return sg_part_class(model->objective.parts, predictions);
}
