/* The passes over raw values that come before the bins: sums of labels, and the census. */
#include "common/stats/exact.h"
#include "worker/engine/state.h"

typedef struct {
    const sg_engine *engine;
    sg_exact *sums; /* For each thread: of the weights, then of each output's weighted label. */
} label_pass;

static sg_status sum_labels(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const label_pass *pass = context;
    const sg_objective *objective = &pass->engine->model->objective;
    sg_chunk_place place = pass->engine->chunks[index];
    const sg_chunk *chunk = place.shard->raw[place.index].chunk;
    sg_exact *weight = pass->sums + (size_t)thread * (objective->n_outputs + 1), *outputs = weight + 1;
    sg_exact_add_weights(weight, chunk->weights, chunk->n_rows);
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        for (size_t i = 0; i < chunk->n_rows; i++) {
            double label = chunk->labels[p * chunk->n_rows + i],
                   row_weight = chunk->weights ? chunk->weights[i] : 1;
            if (part->head->target == SG_TARGET_CLASSES)
                sg_exact_add(&outputs[part->first_output + (size_t)label], row_weight);
            else
                sg_exact_add(&outputs[part->first_output], row_weight * label);
        }
    }
    return SG_OK;
}

sg_status sg_step_labels(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_engine_read_first_rows(engine, request);
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    size_t n_sums = engine->model->objective.n_outputs + 1, n_threads = (size_t)engine->team.n_threads;
    sg_pool pool = {0};
    label_pass pass = {engine, sg_pool_alloc(&pool, n_threads * n_sums, sizeof(sg_exact))};
    sg_status rc = pass.sums ? sg_parallel_for(engine->team, engine->n_chunks, sum_labels, &pass, err)
                             : sg_fail_memory(err);
    for (size_t i = 0; rc == SG_OK && i < n_sums; i++) {
        for (size_t thread = 1; thread < n_threads; thread++)
            sg_exact_merge(&pass.sums[i], &pass.sums[thread * n_sums + i]);
        sg_exact_write(&pass.sums[i], partial);
    }
    sg_pool_release(&pool);
    return rc;
}

typedef struct {
    sg_key_counter *counters[SG_PATCH_FEATURES];
    float *patch;
    sg_buf counts;
} census_thread;

/* A task is a patch's width of features and a part of the chunks. */
typedef struct {
    const sg_engine *engine;
    sg_census_question *questions;
    size_t n_questions, n_parts;
    census_thread *threads;
} census_pass;

static void count_chunk(const census_thread *own, const sg_raw_chunk *raw, const uint32_t *features,
                        size_t n_features, float absent_value)
{
    const sg_chunk *chunk = raw->chunk;
    for (size_t i = 0; !chunk->columns && i < n_features; i++) {
        size_t start = raw->starts[features[i]], n = raw->starts[features[i] + 1] - start;
        sg_key_counter_add(own->counters[i], raw->values + start, n, 1);
        sg_key_counter_add(own->counters[i], &absent_value, 1, (uint32_t)(chunk->n_rows - n));
    }
    for (size_t first = 0, n; chunk->columns && first < chunk->n_rows; first += n) {
        n = sg_raw_patch(chunk, features, n_features, first, own->patch);
        for (size_t i = 0; i < n_features; i++)
            sg_key_counter_add(own->counters[i], own->patch + i * SG_PATCH_STRIDE, n, 1);
    }
}

static sg_status count_values(void *context, size_t index, int thread, sg_error *err)
{
    const census_pass *pass = context;
    const sg_engine *engine = pass->engine;
    census_thread *own = &pass->threads[thread];
    size_t first = index / pass->n_parts * SG_PATCH_FEATURES, part = index % pass->n_parts;
    size_t n_features = SG_MIN(pass->n_questions - first, SG_PATCH_FEATURES);
    uint32_t features[SG_PATCH_FEATURES];
    for (size_t i = 0; i < n_features; i++) {
        features[i] = pass->questions[first + i].feature;
        sg_key_counter_start(own->counters[i], &pass->questions[first + i]);
    }
    for (size_t c = engine->n_chunks * part / pass->n_parts;
         c < engine->n_chunks * (part + 1) / pass->n_parts; c++)
        count_chunk(own, &engine->chunks[c].shard->raw[engine->chunks[c].index], features, n_features,
                    engine->model->schema->absent_value);
    for (size_t i = 0; i < n_features; i++)
        sg_key_counter_finish(own->counters[i], &own->counts);
    return sg_buf_status(&own->counts, err);
}

static sg_status run_census(census_pass *pass, sg_pool *pool, sg_buf *partial, sg_error *err)
{
    size_t n_threads = (size_t)pass->engine->team.n_threads, max_cells = 0;
    for (size_t i = 0; i < pass->n_questions; i++)
        max_cells = SG_MAX(max_cells, pass->questions[i].n_cells);
    SG_POOL_NEW(pool, pass->threads, n_threads);
    for (size_t thread = 0; thread < n_threads && !pool->failed; thread++) {
        SG_POOL_NEW(pool, pass->threads[thread].patch, (size_t)SG_PATCH_FEATURES * SG_PATCH_STRIDE);
        for (size_t i = 0; i < SG_MIN(pass->n_questions, SG_PATCH_FEATURES); i++)
            pass->threads[thread].counters[i] = sg_key_counter_new(pool, max_cells);
    }
    if (pool->failed)
        return sg_fail_memory(err);
    size_t n_groups = SG_CEIL_DIV(pass->n_questions, SG_PATCH_FEATURES);
    pass->n_parts = n_groups >= 4 * n_threads ? 1 : SG_MIN(n_threads, pass->engine->n_chunks);
    sg_status rc = sg_parallel_for(pass->engine->team, n_groups * pass->n_parts, count_values, pass, err);
    for (size_t thread = 0; thread < n_threads; thread++) {
        sg_buf_put(partial, pass->threads[thread].counts.data, pass->threads[thread].counts.size);
        sg_buf_release(&pass->threads[thread].counts);
    }
    return rc;
}

sg_status sg_step_census(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    sg_pool pool = {0};
    census_pass pass = {engine};
    sg_status rc = sg_census_read_questions(request, engine->model->schema->n_features, &pool,
                                            &pass.questions, &pass.n_questions, err);
    if (rc == SG_OK)
        rc = run_census(&pass, &pool, partial, err);
    sg_pool_release(&pool);
    return rc;
}
