/* FIND_BINS: counts each feature's values, in finer cells with each pass, until its bins are known. Rows of
 * weight 0 do not count.
 * Request: ranges of values by feature. Partial: counts by cell (boost/bins/bin_finder.h). Next:
 * EXACT_VALUES. */
#include <stdlib.h>

#include "boost/steps/steps.h"

typedef struct {
    _Alignas(64) sg_key_counter *counters[SG_PATCH_FEATURES];
    float *patch;
    sg_buf counts;
    size_t partial_at; /* Where they go. */
    sg_pool pool;
} counting_thread;

/* A patch's width of features, in one of n_parts parts of the chunks. */
typedef struct {
    uint32_t first_request, n_requests, part, n_parts;
    sg_buf counts; /* So far. Those of its feature i are from ends[i] up to ends[i + 1]. */
    uint32_t ends[SG_PATCH_FEATURES + 1];
} counting_task;

/* Floats in a scratch file are taken a window of chunks at a time, so that all features share one reading. */
typedef struct {
    const sg_engine *engine;
    sg_count_request *requests;
    size_t n_requests, max_cells, first_chunk, end_chunk;
    counting_task *tasks;
    size_t n_tasks, tasks_capacity;
    uint32_t *divided; /* The first task of each group of features that has several. */
    counting_thread *threads;
    sg_buf *partial;
} counting_pass;

enum {
    TASKS_PER_THREAD = 4,
    WINDOW_BYTES_PER_FEATURE = 256 << 10, /* With less, setting counts aside would cost more than counting. */
};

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

/* By the thread itself, which may never get a task. */
static bool equip(counting_thread *own, const counting_pass *pass, size_t n_counters)
{
    if (!own->patch)
        SG_POOL_NEW(&own->pool, own->patch, (size_t)SG_PATCH_FEATURES * SG_PATCH_STRIDE);
    for (size_t i = 0; i < n_counters; i++)
        if (!own->counters[i])
            own->counters[i] = sg_key_counter_in(&own->pool, pass->max_cells);
    return !own->pool.failed;
}

static sg_bytes counts_of(const counting_task *task, size_t i)
{
    size_t size = task->ends[i + 1] - task->ends[i];
    return (sg_bytes){size ? task->counts.data + task->ends[i] : NULL, size};
}

static sg_status count_values(void *context, size_t index, int thread, sg_error *err)
{
    counting_pass *pass = context;
    const sg_engine *engine = pass->engine;
    counting_thread *own = &pass->threads[thread];
    counting_task *task = &pass->tasks[index];
    if (!equip(own, pass, task->n_requests))
        return sg_fail_memory(err);
    uint32_t features[SG_PATCH_FEATURES] = {0};
    for (size_t i = 0; i < task->n_requests; i++) {
        features[i] = pass->requests[task->first_request + i].feature;
        sg_key_counter_start(own->counters[i], &pass->requests[task->first_request + i]);
        sg_key_counter_merge(own->counters[i], counts_of(task, i));
    }
    sg_buf_release(&task->counts);
    size_t n_chunks = pass->end_chunk - pass->first_chunk;
    for (size_t c = n_chunks * task->part / task->n_parts; c < n_chunks * (task->part + 1) / task->n_parts;
         c++) {
        sg_scratch_trim(engine->scratch);
        count_chunk(own, sg_raw_at(engine->chunks[pass->first_chunk + c]), features, task->n_requests,
                    engine);
    }
    bool is_whole = task->n_parts == 1 && pass->end_chunk == engine->n_chunks;
    sg_buf *counts = is_whole ? &own->counts : &task->counts;
    for (size_t i = 0; i < task->n_requests; i++) {
        sg_key_counter_finish(own->counters[i], counts);
        task->ends[i + 1] = (uint32_t)counts->size;
    }
    return sg_buf_status(counts, err);
}

/* Of one feature, so that the trainer has one list from each worker however many threads counted. */
static sg_status merge_parts(void *context, size_t index, int thread, sg_error *err)
{
    counting_pass *pass = context;
    counting_thread *own = &pass->threads[thread];
    const counting_task *first = &pass->tasks[pass->divided[index / SG_PATCH_FEATURES]];
    size_t i = index % SG_PATCH_FEATURES;
    if (i >= first->n_requests)
        return SG_OK;
    if (!equip(own, pass, 1))
        return sg_fail_memory(err);
    sg_key_counter_start(own->counters[0], &pass->requests[first->first_request + i]);
    for (const counting_task *task = first; task < first + first->n_parts; task++)
        sg_key_counter_merge(own->counters[0], counts_of(task, i));
    sg_key_counter_finish(own->counters[0], &own->counts);
    return sg_buf_status(&own->counts, err);
}

/* The work in counting these features, as far as the first chunk shows. */
static size_t n_values_of(const counting_pass *pass, size_t first_request, size_t n_requests)
{
    const sg_raw_chunk *raw = sg_raw_at(pass->engine->chunks[0]);
    size_t n_values = n_requests;
    for (size_t i = first_request; i < first_request + n_requests; i++) {
        size_t feature = pass->requests[i].feature;
        n_values +=
            raw->chunk->columns ? raw->chunk->n_rows : raw->starts[feature + 1] - raw->starts[feature];
    }
    return n_values;
}

/* Returns the number of groups that it divides, or SIZE_MAX if memory is short. */
static size_t make_tasks(counting_pass *pass)
{
    size_t n_threads = (size_t)pass->engine->team.n_threads, n_divided = 0;
    size_t task_values = 1 + n_values_of(pass, 0, pass->n_requests) / (TASKS_PER_THREAD * n_threads);
    for (uint32_t first = 0; first < pass->n_requests; first += SG_PATCH_FEATURES) {
        uint32_t n_requests = (uint32_t)SG_MIN(pass->n_requests - first, SG_PATCH_FEATURES);
        uint32_t n_parts = (uint32_t)SG_MIN(SG_CEIL_DIV(n_values_of(pass, first, n_requests), task_values),
                                            SG_MIN(n_threads, pass->engine->n_chunks));
        if (!SG_GROW(pass->tasks, pass->tasks_capacity, pass->n_tasks + n_parts))
            return SIZE_MAX;
        if (n_parts > 1)
            pass->divided[n_divided++] = (uint32_t)pass->n_tasks;
        for (uint32_t part = 0; part < n_parts; part++)
            pass->tasks[pass->n_tasks++] = (counting_task){first, n_requests, part, n_parts};
    }
    return n_divided;
}

static sg_status count_in_windows(counting_pass *pass, sg_error *err)
{
    const sg_engine *engine = pass->engine;
    size_t n_divided = make_tasks(pass);
    if (n_divided == SIZE_MAX)
        return sg_fail_memory(err);
    size_t n_windows = SG_MIN(
        sg_scratch_n_windows(engine->scratch, UINT64_MAX),
        1 + SG_MIN(sg_scratch_file_bytes(engine->scratch) / WINDOW_BYTES_PER_FEATURE / pass->n_requests,
                   engine->n_chunks / TASKS_PER_THREAD / (size_t)engine->team.n_threads));
    for (size_t window = 0; window < n_windows; window++) {
        pass->first_chunk = pass->end_chunk;
        pass->end_chunk = engine->n_chunks * (window + 1) / n_windows;
        SG_TRY(sg_parallel_for(engine->team, pass->n_tasks, count_values, pass, err));
    }
    return sg_parallel_for(engine->team, n_divided * SG_PATCH_FEATURES, merge_parts, pass, err);
}

static sg_status copy_counts(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread, (void)err;
    const counting_pass *pass = context;
    const counting_thread *from = &pass->threads[index];
    if (from->counts.size)
        memcpy(pass->partial->data + from->partial_at, from->counts.data, from->counts.size);
    return SG_OK;
}

/* On all threads, since the partial of a wide table has many fresh pages. */
static sg_status write_partial(counting_pass *pass, sg_error *err)
{
    size_t n_threads = (size_t)pass->engine->team.n_threads, end = pass->partial->size;
    for (counting_thread *own = pass->threads; own < pass->threads + n_threads; own++) {
        own->partial_at = end;
        end += own->counts.size;
    }
    sg_buf_extend(pass->partial, end - pass->partial->size);
    SG_TRY(sg_buf_status(pass->partial, err));
    return sg_parallel_for(pass->engine->team, n_threads, copy_counts, pass, err);
}

static sg_status count_all(counting_pass *pass, sg_pool *pool, sg_error *err)
{
    size_t n_threads = (size_t)pass->engine->team.n_threads;
    for (size_t i = 0; i < pass->n_requests; i++)
        pass->max_cells = SG_MAX(pass->max_cells, pass->requests[i].n_cells);
    SG_POOL_NEW(pool, pass->divided, SG_CEIL_DIV(pass->n_requests, SG_PATCH_FEATURES));
    SG_POOL_NEW(pool, pass->threads, n_threads);
    if (pool->failed)
        return sg_fail_memory(err);
    sg_status rc = count_in_windows(pass, err);
    for (size_t i = 0; i < pass->n_tasks; i++)
        sg_buf_release(&pass->tasks[i].counts);
    free(pass->tasks);
    if (rc == SG_OK)
        rc = write_partial(pass, err);
    for (size_t thread = 0; thread < n_threads; thread++) {
        sg_buf_release(&pass->threads[thread].counts);
        sg_pool_release(&pass->threads[thread].pool);
    }
    return rc;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    sg_pool pool = {0};
    counting_pass pass = {engine, .partial = partial};
    sg_status rc = sg_count_requests_read(request, engine->model->schema->n_features, &pool, &pass.requests,
                                          &pass.n_requests, err);
    if (rc == SG_OK && pass.n_requests && engine->n_chunks)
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
    trainer->n_counted_cells =
        SG_MAX(trainer->n_counted_cells, sg_bin_finder_most_cells(trainer->bin_finder));
    return done ? sg_ask_exact_values(trainer, err) : SG_OK;
}

sg_status sg_ask_find_bins(sg_trainer *trainer, sg_error *err)
{
    sg_model *model = trainer->model;
    if (model->objective.pool.failed)
        return sg_fail_memory(err);
    sg_bin_finder_free(trainer->bin_finder);
    SG_TRY(sg_bin_finder_new(model->schema, (size_t)model->params.max_bins, &trainer->bin_finder, err));
    sg_bin_finder_use_threads(trainer->bin_finder, trainer->spec->n_threads);
    return advance(trainer, err);
}

const sg_step_type sg_step_find_bins = {SG_NEEDS_MODEL, compute, merge, advance,
                                        .prepare = sg_prepare_on_rows};
