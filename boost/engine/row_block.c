/* Bins a chunk's values into a block's columns. */
#include "boost/engine/row_block.h"

#include <stdlib.h>

#include "model/cut_table.h"

typedef struct {
    sg_row_block *block;
    const sg_raw_chunk *raw;
    const sg_layout *layout;
    sg_cpu_level cpu;
    float absent_value;
    sg_cut_table *tables;
    float *patch;
    uint8_t *whole_columns; /* For thin features on their way to lists. */
    sg_buf thin_rows, thin_bins;
} binner;

/* So few values are searched for one by one, which spares their feature its table. */
enum { FEW_VALUES = 12 };

static uint8_t bin_of_number(const sg_feature_bins *bins, float value)
{
    size_t n_passed = 0;
    for (size_t n_left = bins->n_bins - 1; n_left > 1; n_left -= n_left / 2)
        n_passed += bins->cuts[n_passed + n_left / 2 - 1] <= value ? n_left / 2 : 0;
    return (uint8_t)(n_passed + !isnan(value));
}

/* `table` is NULL for a few values. */
static void bin_values(const binner *in, uint32_t feature, const sg_cut_table *table, const float *values,
                       size_t n, uint8_t *out)
{
    const sg_feature_bins *bins = &in->layout->bins[feature];
    if (!bins->is_category) {
        if (table)
            sg_bin[in->cpu](out, values, n, table);
        for (size_t i = 0; !table && i < n; i++)
            out[i] = bin_of_number(bins, values[i]);
        return;
    }
    float n_codes = (float)bins->n_bins - 1;
    bool words = in->layout->columns[feature].storage == SG_STORE_WORDS;
    for (size_t i = 0; i < n; i++) {
        int bin = (int)(values[i] >= 0 && values[i] < n_codes ? values[i] : -1) + 1;
        if (words)
            ((uint16_t *)out)[i] = (uint16_t)bin;
        else
            out[i] = (uint8_t)bin;
    }
}

/* Lists the entries of a thin column that are outside its common bin. `rows` is NULL if it has every row. */
static void add_thin(binner *in, uint32_t feature, const uint16_t *rows, const uint8_t *bins, size_t n)
{
    size_t start = in->thin_bins.size, n_kept = 0;
    uint16_t *kept_rows = sg_buf_extend(&in->thin_rows, n * sizeof *kept_rows);
    uint8_t *kept_bins = sg_buf_extend(&in->thin_bins, n),
            common = (uint8_t)in->layout->bins[feature].common_bin;
    if (!kept_rows || !kept_bins)
        return;
    for (size_t i = 0; i < n; i++) {
        kept_rows[n_kept] = rows ? rows[i] : (uint16_t)i;
        kept_bins[n_kept] = bins[i];
        n_kept += bins[i] != common;
    }
    in->thin_bins.size = start + n_kept;
    in->thin_rows.size = in->thin_bins.size * sizeof *kept_rows;
    in->block->thin_starts[in->layout->columns[feature].index + 1] = in->thin_bins.size;
}

static uint8_t *column_for(const binner *in, uint32_t feature, size_t spare)
{
    sg_column_place place = in->layout->columns[feature];
    return place.storage == SG_STORE_THIN ? in->whole_columns + spare * in->block->stride
                                          : sg_row_block_column(in->block, place);
}

static size_t bin_bytes(const binner *in, uint32_t feature)
{
    return in->layout->columns[feature].storage == SG_STORE_WORDS ? 2 : 1;
}

static void bin_dense(binner *in, const uint32_t *features, size_t n_features)
{
    for (size_t first = 0, n; first < in->block->n_rows; first += n) {
        n = sg_raw_patch(in->raw->chunk, features, n_features, first, in->patch);
        for (size_t i = 0; i < n_features; i++)
            bin_values(in, features[i], &in->tables[i], in->patch + i * SG_PATCH_STRIDE, n,
                       column_for(in, features[i], i) + first * bin_bytes(in, features[i]));
    }
    for (size_t i = 0; i < n_features; i++)
        if (in->layout->columns[features[i]].storage == SG_STORE_THIN)
            add_thin(in, features[i], NULL, column_for(in, features[i], i), in->block->n_rows);
}

static void bin_sparse(binner *in, uint32_t feature, const sg_cut_table *table)
{
    size_t start = in->raw->starts[feature], n = in->raw->starts[feature + 1] - start,
           width = bin_bytes(in, feature);
    const uint16_t *rows = in->raw->rows + start;
    uint8_t *entry_bins = in->whole_columns + 2 * in->block->stride, *column = column_for(in, feature, 0);
    uint16_t absent = 0;
    bin_values(in, feature, table, &in->absent_value, 1, (uint8_t *)&absent);
    bin_values(in, feature, table, in->raw->values + start, n, entry_bins);
    bool thin = in->layout->columns[feature].storage == SG_STORE_THIN;
    if (thin && absent == in->layout->bins[feature].common_bin) {
        add_thin(in, feature, rows, entry_bins, n);
    } else if (width == 2) {
        for (size_t row = 0; row < in->block->n_rows; row++)
            ((uint16_t *)column)[row] = absent;
        for (size_t i = 0; i < n; i++)
            ((uint16_t *)column)[rows[i]] = ((uint16_t *)entry_bins)[i];
    } else {
        memset(column, absent, in->block->n_rows);
        for (size_t i = 0; i < n; i++)
            column[rows[i]] = entry_bins[i];
        if (thin)
            add_thin(in, feature, NULL, column, in->block->n_rows);
    }
}

static void bin_features(binner *in)
{
    uint32_t group[SG_PATCH_FEATURES];
    for (uint32_t f = 0, n = 0; f < in->layout->n_features; f++) {
        const sg_feature_bins *bins = &in->layout->bins[f];
        if (in->layout->columns[f].storage != SG_STORE_NOTHING) {
            bool has_table =
                in->raw->chunk->columns || in->raw->starts[f + 1] - in->raw->starts[f] > FEW_VALUES;
            if (has_table && !bins->is_category)
                sg_cut_table_fill(&in->tables[n], bins->cuts, bins->n_bins - 2);
            if (in->raw->chunk->columns)
                group[n++] = f;
            else
                bin_sparse(in, f, has_table ? in->tables : NULL);
        }
        if (n == SG_PATCH_FEATURES || (n && f + 1 == in->layout->n_features)) {
            bin_dense(in, group, n);
            n = 0;
        }
    }
}

static void copy_labels(sg_row_block *block, const sg_chunk *chunk, const sg_objective *objective)
{
    sg_objective_labels(objective, chunk, block->labels, block->stride);
    for (size_t p = 0, n = chunk->n_rows; block->exact_labels && p < objective->n_parts; p++) {
        memcpy(block->exact_labels + p * block->stride, chunk->labels + p * n, n * sizeof *chunk->labels);
        if (objective->parts[p].is_float64)
            memset(block->labels + p * block->stride, 0, n * sizeof *block->labels);
    }
}

sg_status sg_row_block_init(sg_row_block *block, const sg_raw_chunk *raw, const sg_setup *setup,
                            sg_cpu_level cpu, sg_scratch *scratch, sg_error *err)
{
    const sg_chunk *chunk = raw->chunk;
    const sg_objective *objective = &setup->model->objective;
    sg_pool temporary = {0}, *pool = &block->pool;
    /* An odd number of cache lines, so that one row of many columns does not crowd one set of the cache. */
    size_t stride = (SG_CEIL_DIV(chunk->n_rows, 64) | 1) * 64;
    *block = (sg_row_block){chunk->n_rows, stride, .scratch = scratch};
    SG_SCRATCH_NEW(scratch, SG_ARRAY_READ, pool, block->columns, setup->layout.column_bytes * stride);
    SG_SCRATCH_NEW(scratch, SG_ARRAY_READ, pool, block->thin_starts, setup->layout.n_thin_columns + 1);
    SG_SCRATCH_NEW(scratch, SG_ARRAY_READ, pool, block->labels, objective->n_parts * stride);
    if (sg_objective_has_numbers(objective))
        SG_SCRATCH_NEW(scratch, SG_ARRAY_READ, pool, block->exact_labels, objective->n_parts * stride);
    block->margins = sg_margins_in(
        sg_scratch_alloc(scratch, SG_ARRAY_WRITTEN, pool, sg_margins_bytes(objective, stride), 1), objective,
        stride);
    SG_SCRATCH_NEW(scratch, SG_ARRAY_WRITTEN, pool, block->order, stride);
    if (chunk->weights)
        block->weights = sg_scratch_copy(scratch, SG_ARRAY_READ, pool, chunk->weights, chunk->n_rows,
                                         sizeof *chunk->weights);
    if (chunk->queries && (objective->parts->head->by_query || objective->hooks))
        block->queries = sg_scratch_copy(scratch, SG_ARRAY_READ, pool, chunk->queries, chunk->n_rows,
                                         sizeof *chunk->queries);
    if (raw->row_numbers)
        block->row_numbers = sg_scratch_copy(scratch, SG_ARRAY_READ, pool, raw->row_numbers, chunk->n_rows,
                                             sizeof *raw->row_numbers);
    binner in = {block, raw, &setup->layout, cpu, setup->model->schema->absent_value};
    SG_POOL_NEW(&temporary, in.tables, SG_PATCH_FEATURES);
    SG_POOL_NEW(&temporary, in.patch, (size_t)SG_PATCH_FEATURES * SG_PATCH_STRIDE);
    SG_POOL_NEW(&temporary, in.whole_columns, SG_PATCH_FEATURES * stride);
    if (!pool->failed && !temporary.failed) {
        bin_features(&in);
        block->thin_rows =
            sg_scratch_copy(scratch, SG_ARRAY_READ, pool, in.thin_rows.data, in.thin_rows.size, 1);
        block->thin_bins =
            sg_scratch_copy(scratch, SG_ARRAY_READ, pool, in.thin_bins.data, in.thin_bins.size, 1);
        copy_labels(block, chunk, objective);
    }
    bool failed = pool->failed || temporary.failed || in.thin_rows.failed || in.thin_bins.failed;
    sg_buf_release(&in.thin_rows);
    sg_buf_release(&in.thin_bins);
    sg_pool_release(&temporary);
    return failed ? sg_fail_memory(err) : SG_OK;
}

void sg_row_block_release(sg_row_block *block)
{
    sg_pool_release(&block->pool);
    free(block->segments);
    *block = (sg_row_block){0};
}
