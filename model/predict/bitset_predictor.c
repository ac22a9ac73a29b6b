/* Takes blocks of rows through the bitset predictor. */
#include "model/predict/bitset_predictor.h"

#include <stdlib.h>

enum { COLUMNS_AHEAD = 24, FETCHED_ROWS = 64 };

typedef struct {
    sg_bitset_values strip[SG_STRIP_COLUMNS];
    sg_row_set sets[]; /* The bitset predictor's, then the scratch of a tree. */
} workspace;

typedef struct {
    const sg_model *model;
    const sg_predictor *predictor;
    const sg_bitset_predictor *bitsets;
    const sg_chunk *chunk;
    size_t first, n_rows;
    workspace *scratch;
} block;

static inline void add_row(sg_row_set *set, size_t row)
{
    set->words[row / 64] |= (uint64_t)1 << row % 64;
}

static inline size_t bin_of(const block *in, size_t c, float value)
{
    const sg_bitset_column *column = &in->bitsets->columns[c];
    if (c >= in->predictor->n_numbers) {
        uint32_t key = sg_float_bits(sg_column_value(in->predictor, c, value));
        return SG_MIN(key, column->n_bins - 1);
    }
    size_t passed = 0;
    for (size_t n = column->n_bins - SG_FIRST_CUT_BIN; n > 1; n -= n / 2)
        passed += column->cuts[passed + n / 2] <= value ? n / 2 : 0;
    return passed + (column->cuts[passed] <= value) + !isnan(value);
}

/* The sets of a column of numbers first get the rows of their own bin alone. */
static void accumulate(const block *in, size_t c)
{
    const sg_bitset_column *column = &in->bitsets->columns[c];
    if (c < in->predictor->n_numbers)
        sg_accumulate_sets[in->predictor->cpu](in->scratch->sets + column->first_set + SG_FIRST_CUT_BIN,
                                               column->n_bins - SG_FIRST_CUT_BIN);
}

static void test_column(const block *in, size_t c, const sg_bitset_values *values)
{
    const sg_bitset_column *column = &in->bitsets->columns[c];
    sg_row_set *sets = in->scratch->sets + column->first_set;
    sg_cpu_level cpu = in->predictor->cpu;
    if (c < in->predictor->n_numbers && !column->table) {
        sg_compare_with_cuts[cpu](values, column->cuts, column->n_bins - SG_FIRST_CUT_BIN, sets,
                                  sets + SG_FIRST_CUT_BIN);
        return;
    }
    memset(sets, 0, column->n_bins * sizeof *sets);
    if (column->table) {
        uint8_t bins[SG_BITSET_ROWS];
        sg_bin[cpu](bins, values->values, in->n_rows, column->table);
        for (size_t i = 0, n = in->n_rows; i < n; i++)
            add_row(&sets[bins[i]], i);
        accumulate(in, c);
    } else {
        for (size_t i = 0; i < in->n_rows; i++)
            add_row(&sets[bin_of(in, c, values->values[i])], i);
    }
}

/* Whether the strip of features from this one on are neighbours in each row. */
static bool starts_strip(const block *in, size_t feature)
{
    const sg_column_view *views = in->chunk->columns + feature;
    bool adjacent = feature + SG_STRIP_COLUMNS <= in->model->schema->n_features;
    for (size_t j = 1; adjacent && j < SG_STRIP_COLUMNS; j++)
        adjacent = views[j].values == views[j - 1].values + 1 && views[j].stride == views->stride;
    return adjacent;
}

/* Neighbouring columns share their cache lines, so each asks for a part of the rows, well ahead. Asked for
 * all at once, the lines would hold the arithmetic up. */
static void fetch_ahead(const block *in, size_t c)
{
    if (c + COLUMNS_AHEAD >= in->predictor->n_columns)
        return;
    sg_column_view view = in->chunk->columns[in->predictor->column_features[c + COLUMNS_AHEAD]];
    const float *values = view.values + in->first * view.stride;
    if (view.stride == 1) {
        sg_prefetch(values, in->n_rows * sizeof *values);
        return;
    }
    size_t first = c * FETCHED_ROWS % SG_BITSET_ROWS;
    for (size_t i = first; i < SG_MIN(first + FETCHED_ROWS, in->n_rows); i++)
        sg_prefetch(values + i * view.stride, sizeof *values);
}

static void test_dense(const block *in)
{
    sg_bitset_values *strip = in->scratch->strip;
    size_t strip_start = 0, strip_end = 0;
    for (size_t c = 0; c < in->predictor->n_columns; c++) {
        size_t feature = in->predictor->column_features[c];
        fetch_ahead(in, c);
        if (feature < strip_start || feature >= strip_end) {
            sg_column_view view = in->chunk->columns[feature];
            const float *values = view.values + in->first * view.stride;
            bool whole = starts_strip(in, feature);
            if (whole)
                sg_copy_strip[in->predictor->cpu](strip, values, view.stride, in->n_rows);
            else if (view.stride == 1)
                memcpy(strip->values, values, in->n_rows * sizeof *values);
            else
                for (size_t i = 0; i < in->n_rows; i++)
                    strip->values[i] = values[i * view.stride];
            strip_start = feature;
            strip_end = feature + (whole ? SG_STRIP_COLUMNS : 1);
        }
        test_column(in, c, &strip[feature - strip_start]);
    }
}

static void test_sparse(const block *in)
{
    const sg_chunk *chunk = in->chunk;
    const sg_bitset_column *columns = in->bitsets->columns;
    sg_row_set *sets = in->scratch->sets;
    memset(sets, 0, in->bitsets->n_sets * sizeof *sets);
    for (size_t i = 0; i < in->n_rows; i++) {
        for (uint64_t at = chunk->row_starts[in->first + i]; at < chunk->row_starts[in->first + i + 1];
             at++) {
            size_t c = in->predictor->feature_columns[chunk->entry_features[at]];
            if (c < in->predictor->n_columns)
                add_row(&sets[columns[c].first_set + bin_of(in, c, chunk->entry_values[at])], i);
        }
    }
    for (size_t c = 0; c < in->predictor->n_columns; c++) {
        sg_add_absent_rows[in->predictor->cpu](sets + columns[c].first_set, columns[c].n_bins,
                                               bin_of(in, c, in->model->schema->absent_value));
        accumulate(in, c);
    }
}

static void add_trees(const block *in, sg_margins margins)
{
    const float *values = in->bitsets->values;
    sg_cpu_level cpu = in->predictor->cpu;
    for (size_t t = 0; t < in->model->forest.count; t++) {
        const sg_tree *tree = &in->model->forest.trees[t];
        size_t n_leaves = in->bitsets->trees[t].n_splits + 1;
        _Alignas(64) uint16_t leaves[SG_BITSET_ROWS];
        sg_find_leaves[cpu](&in->bitsets->trees[t], in->scratch->sets,
                            in->scratch->sets + in->bitsets->n_sets, leaves);
        for (size_t k = tree->first_output; k < tree->first_output + tree->n_values;
             k++, values += n_leaves) {
            double *doubles = sg_margins_float64(margins, &in->model->objective, k);
            if (!doubles)
                sg_add_leaves[cpu](margins.floats + k * margins.stride + in->first, leaves, in->n_rows,
                                   values, n_leaves);
            for (size_t i = 0; doubles && i < in->n_rows; i++)
                doubles[in->first + i] += values[leaves[i]];
        }
    }
}

sg_status sg_bitset_add_trees(const sg_model *model, const sg_chunk *chunk, size_t n_rows, sg_margins margins,
                              sg_error *err)
{
    const sg_bitset_predictor *bitsets = model->predictor->bitsets;
    size_t bytes = sizeof(workspace) +
                   (bitsets->n_sets + bitsets->most_splits + SG_BITSET_SPARE_SETS) * sizeof(sg_row_set);
    /* Not from a pool, whose large arrays come fresh from the system: a fault for each page of each chunk. */
    block in = {model, model->predictor, bitsets, chunk,
                .scratch = aligned_alloc(_Alignof(workspace), bytes)};
    if (!in.scratch)
        return sg_fail_memory(err);
    memset(in.scratch, 0, sizeof(workspace) + sizeof(sg_row_set));
    for (; in.first < n_rows; in.first += SG_BITSET_ROWS) {
        in.n_rows = SG_MIN(n_rows - in.first, (size_t)SG_BITSET_ROWS);
        if (chunk->columns)
            test_dense(&in);
        else
            test_sparse(&in);
        add_trees(&in, margins);
    }
    free(in.scratch);
    return SG_OK;
}
