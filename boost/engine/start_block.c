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

/* A copy of what metrics need of the held-out rows, so that a round has only their margins to gather. */
typedef struct {
    sg_margins margins;
    float *labels, *weights;
    double *exact_labels;
    uint64_t *queries;
} held_out_copy;

struct sg_block_folds {
    uint8_t *of_rows;
    const float *row_weights, *full_weights; /* As read, and with the class weights. NULL if all are 1. */
    float *fit_weights;
    held_out_copy copy; /* With room for the largest fold. */
};

static held_out_copy make_room_to_hold_out(const sg_engine *engine, sg_row_block *block, size_t n)
{
    const sg_objective *objective = &engine->model->objective;
    size_t stride = SG_ROUND_UP(n, 16);
    held_out_copy copy = {sg_margins_in(sg_scratch_alloc(engine->scratch, SG_ARRAY_WRITTEN, &block->pool,
                                                         sg_margins_bytes(objective, stride), 1),
                                        objective, stride)};
    if (block->exact_labels)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, copy.exact_labels,
                       objective->n_parts * stride);
    SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, copy.labels, objective->n_parts * stride);
    if (block->weights || objective->class_weights)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, copy.weights, n);
    if (block->queries)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, copy.queries, n);
    return copy;
}

static void set_aside(const sg_engine *engine, sg_row_block *block, held_out_copy copy, const float *weights)
{
    const sg_objective *objective = &engine->model->objective;
    size_t stride = copy.margins.stride;
    for (size_t i = 0; i < block->n_held_out && !block->pool.failed; i++) {
        size_t row = block->held_out[i];
        for (size_t p = 0; p < objective->n_parts; p++)
            copy.labels[p * stride + i] = block->labels[p * block->stride + row];
        for (size_t p = 0; copy.exact_labels && p < objective->n_parts; p++)
            copy.exact_labels[p * stride + i] = block->exact_labels[p * block->stride + row];
        if (weights && copy.weights)
            copy.weights[i] = weights[row];
        if (copy.queries)
            copy.queries[i] = block->queries[row];
    }
    block->evaluated = (sg_scored_rows){block->n_held_out,
                                        copy.margins,
                                        copy.labels,
                                        copy.exact_labels,
                                        weights ? copy.weights : NULL,
                                        copy.queries,
                                        (uint32_t)engine->n_sets - 1,
                                        block->first_row};
}

static void note_weightless(sg_row_block *block)
{
    block->has_weightless = false;
    for (size_t i = 0; block->weights && i < block->n_rows; i++)
        block->has_weightless |= block->weights[i] == 0;
}

/* By time, a query goes where its first row does. */
static void find_folds(const sg_engine *engine, sg_chunk_place place, uint64_t *keys, uint8_t *out)
{
    const sg_folds *folds = &engine->setup.folds;
    const sg_chunk *chunk = sg_raw_at(place)->chunk;
    if (!folds->by_time)
        sg_fold_keys(folds, engine->model, chunk, keys);
    for (size_t i = 0; i < chunk->n_rows; i++) {
        if (folds->by_time)
            keys[i] = i && chunk->queries && chunk->queries[i] == chunk->queries[i - 1]
                          ? keys[i - 1]
                          : sg_row_number(place.first_row, sg_raw_at(place)->row_numbers, i);
        out[i] = sg_fold_of_key(folds, sg_stratum_of(folds, chunk, i), keys[i]);
    }
}

static void prepare_folds(const sg_engine *engine, sg_chunk_place place, sg_row_block *block)
{
    SG_SCOPED(sg_pool) temporary = {0};
    uint64_t *keys = sg_pool_alloc(&temporary, block->n_rows, sizeof *keys);
    sg_block_folds *folds = SG_POOL_NEW(&block->pool, block->folds, 1);
    if (!keys || !folds ||
        !SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, folds->of_rows, block->n_rows)) {
        block->pool.failed = true;
        return;
    }
    find_folds(engine, place, keys, folds->of_rows);
    size_t sizes[SG_NO_FOLD + 1] = {0}, largest = 0;
    for (size_t i = 0; i < block->n_rows; i++)
        sizes[folds->of_rows[i]]++;
    for (size_t fold = 0; fold < engine->setup.folds.n_folds; fold++)
        largest = SG_MAX(largest, sizes[fold]);
    folds->row_weights = block->evaluated.weights;
    folds->full_weights = block->weights;
    folds->copy = make_room_to_hold_out(engine, block, largest);
    SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->held_out, largest);
    SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, folds->fit_weights, block->n_rows);
}

static void hold_out_fold(const sg_engine *engine, sg_row_block *block, uint8_t fold)
{
    const sg_block_folds *folds = block->folds;
    block->n_held_out = 0;
    block->weights = fold == SG_NO_FOLD ? (float *)folds->full_weights : folds->fit_weights;
    for (size_t i = 0; fold != SG_NO_FOLD && i < block->n_rows; i++) {
        float weight = folds->full_weights ? folds->full_weights[i] : 1;
        block->weights[i] = sg_fit_trains_on(&engine->setup.folds, fold, folds->of_rows[i]) ? weight : 0;
        if (folds->of_rows[i] == fold)
            block->held_out[block->n_held_out++] = (uint16_t)i;
    }
    note_weightless(block);
    if (fold == SG_NO_FOLD) {
        block->evaluated = sg_row_block_scored(block);
        block->evaluated.weights = folds->row_weights;
    } else { /* Tuning judges by what training minimises, so there the class weights count. */
        set_aside(engine, block, folds->copy,
                  engine->model->params.tune ? folds->full_weights : folds->row_weights);
    }
}

void sg_engine_start_fit(const sg_engine *engine, sg_row_block *block, uint64_t fit_hash, uint8_t fold)
{
    if (block->fit_hash == fit_hash)
        return;
    block->fit_hash = fit_hash;
    if (block->folds)
        hold_out_fold(engine, block, fold);
}

static void prepare_fitting(const sg_engine *engine, sg_chunk_place place, sg_row_block *block)
{
    const double *class_weights = engine->model->objective.class_weights;
    if (engine->model->params.valid_fraction > 0 &&
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->held_out, block->n_rows)) {
        block->n_held_out = sg_list_held_out(engine, place, block->held_out);
        set_aside(engine, block, make_room_to_hold_out(engine, block, block->n_held_out), block->weights);
    }
    if ((class_weights || block->n_held_out) &&
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->weights, block->n_rows))
        sg_fitting_weights(sg_raw_at(place)->chunk, class_weights, block->held_out, block->n_held_out,
                           block->weights);
    if (sg_params_need_hashes(&engine->model->params) &&
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_READ, &block->pool, block->hashes, block->n_rows))
        sg_hash_rows(sg_raw_at(place)->chunk, engine->model->schema, block->hashes);
    note_weightless(block);
    if (engine->setup.folds.n_folds)
        prepare_folds(engine, place, block);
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
