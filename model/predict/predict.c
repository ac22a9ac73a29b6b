/* Predicts chunks of rows, by walking the trees or through the bitset predictor. */
#include <stdlib.h>

#include "model/predict/bitset_predictor.h"

/* Fewer walks at once than MIN_WALKS would wait for their own loads. */
enum { MIN_WALKS = 32, STRIP_ROWS = 8, MAX_BATCH_ROWS = 256, BATCH_BYTES = 128 << 10 };

/* Rows of a chunk, copied into the predictor's columns. A row has a spare column for unused features. */
typedef struct {
    const sg_model *model;
    const sg_chunk *chunk;
    size_t first, n_rows, width;
    uint32_t *rows;
    sg_margins margins; /* Of the whole chunk. */
    int32_t *leaves;    /* Likewise, in their place, if it is set. */
} batch;

static inline uint32_t key_of(const sg_predictor *predictor, size_t column, float value)
{
    float held = sg_column_value(predictor, column, value);
    return column >= predictor->n_numbers ? sg_float_bits(held) : isnan(held) ? 0 : sg_float_key(held);
}

static void copy_dense(const batch *in)
{
    const sg_predictor *predictor = in->model->predictor;
    for (size_t first = 0; first < in->n_rows; first += STRIP_ROWS) {
        size_t end = SG_MIN(first + STRIP_ROWS, in->n_rows);
        for (size_t column = 0; column < predictor->n_columns; column++) {
            sg_column_view view = in->chunk->columns[predictor->column_features[column]];
            for (size_t i = first; i < end; i++)
                in->rows[i * in->width + column] =
                    key_of(predictor, column, view.values[(in->first + i) * view.stride]);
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
            in->rows[i * in->width + column] =
                key_of(predictor, column, undo ? in->model->schema->absent_value : chunk->entry_values[at]);
        }
    }
}

static void note_leaves(const batch *in, size_t tree_index, const uint32_t *leaves, size_t first, size_t n)
{
    size_t n_trees = in->model->forest.count;
    for (size_t i = 0; i < n; i++)
        in->leaves[(in->first + first + i) * n_trees + tree_index] =
            (int32_t)in->model->predictor->forest.nodes[leaves[i]].least;
}

/* Adds one tree's leaves to the rows from `first` on. */
static inline void add_leaves(const batch *in, size_t tree_index, const uint32_t *leaves, size_t first,
                              size_t n)
{
    const sg_tree *tree = &in->model->forest.trees[tree_index];
    const sg_walk_tree *walked = &in->model->predictor->trees[tree_index];
    for (size_t k = 0; k < tree->n_values; k++) {
        size_t output = tree->first_output + k, row = in->first + first;
        float *floats = in->margins.floats + output * in->margins.stride + row;
        double *doubles = sg_margins_float64(in->margins, &in->model->objective, output);
        if (__builtin_expect(!doubles, 1))
            for (size_t i = 0; i < n; i++)
                floats[i] += walked->values[(size_t)(leaves[i] - walked->root) * tree->n_values + k];
        else
            for (size_t i = 0; i < n; i++)
                doubles[row + i] += walked->values[(size_t)(leaves[i] - walked->root) * tree->n_values + k];
    }
}

/* Takes all rows through one tree after another. */
static void walk_rows_together(const batch *in)
{
    const sg_predictor *predictor = in->model->predictor;
    for (size_t t = 0; t < in->model->forest.count; t++) {
        const sg_walk_tree *walked = &predictor->trees[t];
        sg_walk_forest forest = predictor->forest;
        forest.sets = walked->has_categories ? forest.sets : NULL;
        uint32_t at[MAX_BATCH_ROWS];
        for (size_t i = 0; i < in->n_rows; i++)
            at[i] = walked->root;
        sg_walk[predictor->cpu](&forest, in->rows, in->width, walked->depth, at, in->n_rows);
        if (in->leaves)
            note_leaves(in, t, at, 0, in->n_rows);
        else
            add_leaves(in, t, at, 0, in->n_rows);
    }
}

/* Takes one row through several trees at a time. */
static void walk_trees_together(const batch *in, size_t row)
{
    const sg_predictor *predictor = in->model->predictor;
    for (size_t first = 0; first < in->model->forest.count; first += MIN_WALKS) {
        size_t n = SG_MIN(in->model->forest.count - first, MIN_WALKS);
        uint32_t at[MIN_WALKS], depth = 0;
        sg_walk_forest forest = {predictor->forest.nodes, NULL, predictor->forest.set_bits};
        for (size_t i = 0; i < n; i++) {
            const sg_walk_tree *walked = &predictor->trees[first + i];
            at[i] = walked->root;
            depth = SG_MAX(depth, walked->depth);
            forest.sets = walked->has_categories ? predictor->forest.sets : forest.sets;
        }
        sg_walk[predictor->cpu](&forest, in->rows + row * in->width, 0, depth, at, n);
        for (size_t i = 0; i < n; i++)
            add_leaves(in, first + i, &at[i], row, 1);
    }
}

static void predict_batch(const batch *in)
{
    if (in->chunk->columns)
        copy_dense(in);
    else
        copy_sparse(in, false);
    bool rows_go_together = in->n_rows >= MIN_WALKS || in->leaves;
    if (rows_go_together)
        walk_rows_together(in);
    for (size_t row = 0; !rows_go_together && row < in->n_rows; row++)
        walk_trees_together(in, row);
    if (!in->chunk->columns)
        copy_sparse(in, true);
}

/* Takes the chunk's rows from `first` on through the trees, into the margins or the leaves. */
static sg_status walk(batch in, sg_error *err)
{
    const sg_model *model = in.model;
    const sg_chunk *chunk = in.chunk;
    const sg_predictor *predictor = model->predictor;
    in.width = predictor->n_columns + 1;
    size_t fitting = SG_ROUND_UP(BATCH_BYTES / sizeof(float) / in.width + 1, (size_t)2 * MIN_WALKS);
    size_t batch_rows = SG_MIN(SG_MIN(fitting, MAX_BATCH_ROWS), chunk->n_rows - in.first);
    in.rows = calloc(batch_rows * in.width + 1, sizeof *in.rows);
    if (!in.rows)
        return sg_fail_memory(err);
    for (size_t i = 0; !chunk->columns && i < batch_rows; i++)
        for (size_t column = 0; column < in.width; column++)
            in.rows[i * in.width + column] = key_of(predictor, column, model->schema->absent_value);
    for (; in.first < chunk->n_rows; in.first += batch_rows) {
        in.n_rows = SG_MIN(batch_rows, chunk->n_rows - in.first);
        predict_batch(&in);
    }
    free(in.rows);
    return SG_OK;
}

/* A short block costs the bitset predictor as much as a full one. */
static size_t rows_for_bitsets(const sg_bitset_predictor *bitsets, size_t n_rows)
{
    if (!bitsets || bitsets->least_rows > SG_BITSET_ROWS)
        return 0;
    return n_rows % SG_BITSET_ROWS < bitsets->least_rows ? n_rows - n_rows % SG_BITSET_ROWS : n_rows;
}

size_t sg_rows_worth_a_thread(const sg_model *model)
{
    enum { WAKING_CYCLES = 1 << 19 };
    return SG_CEIL_DIV(WAKING_CYCLES, model->predictor->walk_cycles);
}

size_t sg_short_run_rows(const sg_model *model, size_t n_rows, int n_threads)
{
    const sg_bitset_predictor *bitsets = model->predictor->bitsets;
    size_t share = SG_MAX(SG_CEIL_DIV(n_rows, (size_t)n_threads), sg_rows_worth_a_thread(model));
    return share < SG_BITSET_ROWS && !rows_for_bitsets(bitsets, share) ? share : 0;
}

sg_status sg_predict_margins(const sg_model *model, const sg_chunk *chunk, sg_margins margins, sg_error *err)
{
    sg_margins_start(margins, &model->objective, chunk->offsets, chunk->n_rows);
    size_t n_by_bitset = rows_for_bitsets(model->predictor->bitsets, chunk->n_rows);
    if (n_by_bitset)
        SG_TRY(sg_bitset_add_trees(model, chunk, n_by_bitset, margins, err));
    return n_by_bitset < chunk->n_rows ? walk((batch){model, chunk, n_by_bitset, .margins = margins}, err)
                                       : SG_OK;
}

sg_status sg_predict_leaves(const sg_model *model, const sg_chunk *chunk, int32_t *out, sg_error *err)
{
    return chunk->n_rows && model->forest.count ? walk((batch){model, chunk, .leaves = out}, err) : SG_OK;
}

sg_status sg_predict_chunk(const sg_model *model, const sg_chunk *chunk, double *out, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    sg_margins margins = sg_margins_alloc(objective, chunk->n_rows);
    sg_status rc = margins.floats ? sg_predict_margins(model, chunk, margins, err) : sg_fail_memory(err);
    if (rc == SG_OK)
        sg_objective_predict(objective, margins, 0, chunk->n_rows, out);
    free(margins.floats);
    return rc;
}

bool sg_is_plain_row(const sg_model *model, sg_dtype dtype, size_t n_values)
{
    return (dtype == SG_FLOAT32 || dtype == SG_FLOAT64) && n_values == model->schema->n_features &&
           model->predictor->takes_plain_rows && !model->schema->offset_column;
}

/* The array may be unaligned. */
static inline double number_at(const char *values, sg_dtype dtype, size_t index)
{
    float single;
    double wide;
    if (dtype == SG_FLOAT32)
        return *(float *)memcpy(&single, values + index * sizeof single, sizeof single);
    return *(double *)memcpy(&wide, values + index * sizeof wide, sizeof wide);
}

sg_status sg_predict_plain_row(const sg_model *model, const void *values, sg_dtype dtype, double *out,
                               sg_error *err)
{
    const sg_predictor *predictor = model->predictor;
    size_t width = SG_ROUND_UP(predictor->n_columns + 1, 2); /* So that the margins after it are aligned. */
    batch in = {model, .n_rows = 1, .width = width};
    in.rows = malloc(width * sizeof *in.rows + sg_margins_bytes(&model->objective, 1));
    if (!in.rows)
        return sg_fail_memory(err);
    in.rows[0] = 0; /* Leaves look at it, even if there are no columns. */
    for (size_t column = 0; column < predictor->n_columns; column++) {
        size_t f = predictor->column_features[column];
        in.rows[column] = key_of(predictor, column, (float)number_at(values, dtype, f));
    }
    in.margins = sg_margins_in(in.rows + width, &model->objective, 1);
    sg_margins_start(in.margins, &model->objective, NULL, 1);
    walk_trees_together(&in, 0);
    sg_objective_predict(&model->objective, in.margins, 0, 1, out);
    free(in.rows);
    return SG_OK;
}

size_t sg_predicted_class(const sg_model *model, const double *predictions)
{
    return sg_part_class(model->objective.parts, predictions);
}
