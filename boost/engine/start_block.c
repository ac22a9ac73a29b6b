/* Where a block's rows start from, how much they count, and which of them are held out. */
#include "boost/engine/bin_by_means.h"
#include "common/base/hash.h"
#include "data/rows/row_hash.h"
#include "model/predict/predict.h"

size_t sg_list_held_out(const sg_engine *engine, sg_chunk_place place, uint16_t *rows)
{
    const sg_params *params = &engine->model->params;
    const sg_chunk *chunk = sg_raw_at(place)->chunk;
    uint64_t key = sg_draw((uint64_t)params->seed, SG_DRAW_HELD_OUT),
             below = (uint64_t)(params->valid_fraction * 0x1p64);
    const uint64_t *numbers = sg_raw_at(place)->row_numbers;
    size_t n_held_out = 0;
    /* A query goes where its first row does. */
    for (size_t i = 0, leader = 0; below && i < chunk->n_rows; i++) {
        if (!chunk->queries || chunk->queries[i] != chunk->queries[leader])
            leader = i;
        if (sg_draw(key, sg_row_number(place.first_row, numbers, leader)) < below)
            rows[n_held_out++] = (uint16_t)i;
    }
    return n_held_out;
}

void sg_fitting_weights(const sg_chunk *chunk, const double *class_weights, const uint16_t *held_out,
                        size_t n_held_out, float *out)
{
    for (size_t i = 0; i < chunk->n_rows; i++) {
        double weight = chunk->weights ? chunk->weights[i] : 1;
        out[i] = (float)(class_weights ? weight * class_weights[(size_t)chunk->labels[i]] : weight);
    }
    for (size_t i = 0; i < n_held_out; i++)
        out[held_out[i]] = 0;
}

/* Copies what metrics need of the held-out rows, so that a round has only their margins to gather. */
static void set_aside(const sg_engine *engine, sg_row_block *block)
{
    const sg_objective *objective = &engine->model->objective;
    size_t n = block->n_held_out, stride = SG_ROUND_UP(n, 16);
    float *labels, *weights = NULL;
    double *exact_labels = NULL;
    uint64_t *queries = NULL;
    sg_margins margins = sg_margins_in(sg_scratch_alloc(engine->scratch, SG_ARRAY_WRITTEN, &block->pool,
                                                        sg_margins_bytes(objective, stride), 1),
                                       objective, stride);
    if (block->exact_labels)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, exact_labels,
                       objective->n_parts * stride);
    SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, labels, objective->n_parts * stride);
    if (block->weights)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, weights, n);
    if (block->queries)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, queries, n);
    for (size_t i = 0; i < n && !block->pool.failed; i++) {
        size_t row = block->held_out[i];
        for (size_t p = 0; p < objective->n_parts; p++)
            labels[p * stride + i] = block->labels[p * block->stride + row];
        for (size_t p = 0; exact_labels && p < objective->n_parts; p++)
            exact_labels[p * stride + i] = block->exact_labels[p * block->stride + row];
        if (weights)
            weights[i] = block->weights[row];
        if (queries)
            queries[i] = block->queries[row];
    }
    block->evaluated = (sg_scored_rows){
        n, margins, labels, exact_labels, weights, queries, (uint32_t)engine->n_sets - 1, block->first_row};
}

static void prepare_fitting(const sg_engine *engine, sg_chunk_place place, sg_row_block *block)
{
    const double *class_weights = engine->model->objective.class_weights;
    if (engine->model->params.valid_fraction > 0 &&
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->held_out, block->n_rows)) {
        block->n_held_out = sg_list_held_out(engine, place, block->held_out);
        set_aside(engine, block);
    }
    if ((class_weights || block->n_held_out) &&
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->weights, block->n_rows))
        sg_fitting_weights(sg_raw_at(place)->chunk, class_weights, block->held_out, block->n_held_out,
                           block->weights);
    for (size_t i = 0; block->weights && i < block->n_rows; i++)
        block->has_weightless |= block->weights[i] == 0;
    if (sg_params_need_hashes(&engine->model->params) &&
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->hashes, block->n_rows))
        sg_hash_rows(sg_raw_at(place)->chunk, engine->model->schema, block->hashes);
}

sg_status sg_engine_start_block(const sg_engine *engine, sg_chunk_place place, sg_error *err)
{
    const sg_objective *objective = &engine->model->objective;
    const sg_chunk *chunk = sg_raw_at(place)->chunk;
    sg_row_block *block = &place.shard->blocks[place.index];
    block->set = place.shard->id.set;
    block->first_row = place.first_row;
    block->evaluated = sg_row_block_scored(block);
    if (!block->set)
        prepare_fitting(engine, place, block);
    if (engine->model->params.label_means)
        SG_TRY(sg_bin_by_means(engine, place, block, err));
    /* The old trees' thresholds need not be cuts of the new bins, so they are applied to the raw values. */
    if (engine->base &&
        (block->base_margins = sg_scratch_alloc(engine->scratch, SG_ARRAY_READ, &block->pool,
                                                sg_margins_bytes(objective, block->stride), 1)))
        SG_TRY(sg_predict_margins(engine->base, chunk,
                                  sg_margins_in(block->base_margins, objective, block->stride), err));
    else if (chunk->offsets)
        block->offsets = sg_scratch_copy(engine->scratch, SG_ARRAY_READ, &block->pool, chunk->offsets,
                                         chunk->n_rows, sizeof *chunk->offsets);
    if (block->pool.failed)
        return sg_fail_memory(err);
    sg_row_block_rewind(block, objective);
    return SG_OK;
}

void sg_row_block_rewind(sg_row_block *block, const sg_objective *objective)
{
    sg_scratch_trim(block->scratch);
    block->n_trees = 0;
    if (block->base_margins)
        memcpy(block->margins.floats, block->base_margins, sg_margins_bytes(objective, block->stride));
    else
        sg_margins_start(block->margins, objective, block->offsets, block->n_rows);
    sg_row_block_update_errors(block, objective, 0, objective->n_outputs);
}

void sg_row_block_update_errors(sg_row_block *block, const sg_objective *objective, size_t first_output,
                                size_t n_outputs)
{
    for (size_t k = first_output; k < first_output + n_outputs; k++) {
        const double *margins = sg_margins_float64(block->margins, objective, k);
        if (!margins)
            continue;
        const double *labels = block->exact_labels +
                               (size_t)(sg_part_of_output(objective, k) - objective->parts) * block->stride;
        float *errors = block->margins.floats + k * block->stride;
        for (size_t i = 0; i < block->n_rows; i++)
            errors[i] = (float)(margins[i] - labels[i]);
    }
}

const sg_scored_rows *sg_row_block_evaluated(sg_row_block *block, const sg_objective *objective)
{
    sg_margins from = block->margins, to = block->evaluated.margins;
    for (size_t k = 0; k < objective->n_outputs; k++) {
        for (size_t i = 0; i < block->n_held_out; i++)
            to.floats[k * to.stride + i] = from.floats[k * from.stride + block->held_out[i]];
        for (size_t i = 0; from.doubles && i < block->n_held_out; i++)
            to.doubles[k * to.stride + i] = from.doubles[k * from.stride + block->held_out[i]];
    }
    return &block->evaluated;
}
