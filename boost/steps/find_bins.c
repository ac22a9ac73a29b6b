/* FIND_BINS: counts each feature's values, in finer cells with each pass, until its bins are known. Rows of
 * weight 0 do not count.
 * Request: ranges of values by feature. Partial: counts by cell (boost/bins/bin_finder.h). Next:
 * EXACT_VALUES. */
#include <pthread.h>

#include "boost/steps/steps.h"

typedef struct {
    sg_key_counter *counters[SG_PATCH_FEATURES];
    float *patch;
    sg_buf counts;
} counting_thread;

/* A task is a patch's width of features and a part of the chunks. */
typedef struct {
    const sg_engine *engine;
    sg_count_request *requests;
    size_t n_requests, n_parts;
    counting_thread *threads;
    sg_buf *partial;
    pthread_mutex_t appending;
} counting_pass;

/* Counts a sparse feature's entries in the rows that have weight, and returns their number. */
static size_t count_entries(const counting_thread *own, size_t i, const sg_raw_chunk *raw, uint32_t feature,
                            sg_key_counter_add_kernel *count)
{
    size_t at = raw->starts[feature], end = raw->starts[feature + 1], n_counted = 0;
    if (!raw->n_weightless) {
        count(own->counters[i], raw->values + at, end - at, 1);
        return end - at;
    }
    while (at < end) {
        size_t n = 0;
        for (; at < end && n < SG_PATCH_ROWS; at++) {
            own->patch[n] = raw->values[at];
            n += raw->chunk->weights[raw->rows[at]] > 0;
        }
        count(own->counters[i], own->patch, n, 1);
        n_counted += n;
    }
    return n_counted;
}

static void count_chunk(const counting_thread *own, const sg_raw_chunk *raw, const uint32_t *features,
                        size_t n_features, const sg_engine *engine)
{
    sg_key_counter_add_kernel *count = sg_key_counter_add[engine->cpu];
    float absent_value = engine->model->schema->absent_value;
    const sg_chunk *chunk = raw->chunk;
    for (size_t i = 0; !chunk->columns && i < n_features; i++) {
        size_t n = count_entries(own, i, raw, features[i], count);
        count(own->counters[i], &absent_value, 1, (uint32_t)(chunk->n_rows - raw->n_weightless - n));
    }
    for (size_t first = 0, n; chunk->columns && first < chunk->n_rows; first += n) {
        n = sg_raw_patch(chunk, features, n_features, first, own->patch);
        for (size_t i = 0; i < n_features; i++) {
            float *values = own->patch + i * SG_PATCH_STRIDE;
            for (size_t row = 0; raw->n_weightless && row < n; row++)
                values[row] = chunk->weights[first + row] > 0 ? values[row] : NAN;
            count(own->counters[i], values, n, 1);
        }
    }
}

static sg_status count_values(void *context, size_t index, int thread, sg_error *err)
{
    counting_pass *pass = context;
    const sg_engine *engine = pass->engine;
    counting_thread *own = &pass->threads[thread];
    size_t first = index / pass->n_parts * SG_PATCH_FEATURES, part = index % pass->n_parts;
    size_t n_features = SG_MIN(pass->n_requests - first, SG_PATCH_FEATURES);
    uint32_t features[SG_PATCH_FEATURES];
    for (size_t i = 0; i < n_features; i++) {
        features[i] = pass->requests[first + i].feature;
        sg_key_counter_start(own->counters[i], &pass->requests[first + i]);
    }
    for (size_t c = engine->n_chunks * part / pass->n_parts;
         c < engine->n_chunks * (part + 1) / pass->n_parts; c++)
        count_chunk(own, &engine->chunks[c].shard->raw[engine->chunks[c].index], features, n_features,
                    engine);
    for (size_t i = 0; i < n_features; i++)
        sg_key_counter_finish(own->counters[i], &own->counts);
    pthread_mutex_lock(&pass->appending);
    sg_buf_put(pass->partial, own->counts.data, own->counts.size);
    pthread_mutex_unlock(&pass->appending);
    own->counts.size = 0;
    return sg_buf_status(&own->counts, err);
}

static sg_status count_all(counting_pass *pass, sg_pool *pool, sg_error *err)
{
    size_t n_threads = (size_t)pass->engine->team.n_threads, max_cells = 0;
    for (size_t i = 0; i < pass->n_requests; i++)
        max_cells = SG_MAX(max_cells, pass->requests[i].n_cells);
    SG_POOL_NEW(pool, pass->threads, n_threads);
    for (size_t thread = 0; thread < n_threads && !pool->failed; thread++) {
        SG_POOL_NEW(pool, pass->threads[thread].patch, (size_t)SG_PATCH_FEATURES * SG_PATCH_STRIDE);
        for (size_t i = 0; i < SG_MIN(pass->n_requests, SG_PATCH_FEATURES); i++)
            pass->threads[thread].counters[i] = sg_key_counter_in(pool, max_cells);
    }
    if (pool->failed)
        return sg_fail_memory(err);
    size_t n_groups = SG_CEIL_DIV(pass->n_requests, SG_PATCH_FEATURES);
    pass->n_parts = n_groups >= 4 * n_threads ? 1 : SG_MIN(n_threads, pass->engine->n_chunks);
    sg_status rc = sg_parallel_for(pass->engine->team, n_groups * pass->n_parts, count_values, pass, err);
    for (size_t thread = 0; thread < n_threads; thread++)
        sg_buf_release(&pass->threads[thread].counts);
    return rc;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    sg_pool pool = {0};
    counting_pass pass = {engine, .partial = partial, .appending = PTHREAD_MUTEX_INITIALIZER};
    sg_status rc = sg_count_requests_read(request, engine->model->schema->n_features, &pool, &pass.requests,
                                          &pass.n_requests, err);
    if (rc == SG_OK)
        rc = count_all(&pass, &pool, err);
    sg_pool_release(&pool);
    return rc;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_bin_finder_merge(trainer->bin_finder, partial, err);
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    bool done;
    SG_TRY(sg_bin_finder_request_counts(
        trainer->bin_finder, sg_start_request(trainer, (sg_StepHeader){SG_STEP_FIND_BINS}), &done, err));
    return done ? sg_ask_exact_values(trainer, err) : SG_OK;
}

sg_status sg_ask_find_bins(sg_trainer *trainer, sg_error *err)
{
    sg_model *model = trainer->model;
    if (model->objective.pool.failed)
        return sg_fail_memory(err);
    sg_bin_finder_free(trainer->bin_finder);
    SG_TRY(sg_bin_finder_new(model->schema, (size_t)model->params.max_bins, &trainer->bin_finder, err));
    return advance(trainer, err);
}

const sg_step_type sg_step_find_bins = {SG_NEEDS_MODEL, compute, merge, advance};
