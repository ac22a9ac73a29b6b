/* FOLDS: counts the rows by class and key, to cut the keys into folds. See model/folds.h.
 * Request: which features the keys ignore. Partial: whether the rows have queries, then the counts that are
 * not 0. Next: the training set-up is recorded, and SYNC follows. */
#include "boost/splits/constraints.h"
#include "boost/steps/steps.h"
#include "boost/trainer/doubtful_features.h"

/* Copies of a row that differ only in a feature that the model does without are still copies. */
static sg_status ask_folds(sg_trainer *trainer, bool ignores_ids, sg_error *err)
{
    sg_folds *folds = &trainer->folds;
    uint64_t n_rows = sg_trainer_n_training_rows(trainer);
    if (!trainer->has_folds)
        return sg_finish_setup(trainer, err);
    uint32_t n_named = (uint32_t)trainer->model->params.folds;
    SG_TRY(sg_folds_init(folds, trainer->model, n_named ? n_named : sg_n_tuning_folds(n_rows), err));
    if (folds->by_time) {
        if (n_named >= n_rows)
            return sg_fail(err, SG_EINVAL, "%u folds by time need more than %llu rows; lower --folds",
                           n_named, (unsigned long long)n_rows);
        sg_folds_cut_by_time(folds, n_rows);
        return sg_finish_setup(trainer, err);
    }
    const sg_model *model = trainer->model;
    SG_TRY(sg_mark_left_out(&model->params, model->schema, folds->is_ignored, err));
    trainer->folds_ignore_ids = ignores_ids && sg_mark_ids(trainer, folds->is_ignored);
    sg_buf_put(sg_start_request(trainer, (sg_StepHeader){SG_STEP_FOLDS}), folds->is_ignored,
               model->schema->n_features);
    trainer->key_counts = sg_pool_alloc(&folds->pool, folds->n_strata * SG_N_FOLD_KEYS, sizeof(uint64_t));
    return sg_memory_status(trainer->key_counts, err);
}

sg_status sg_ask_folds(sg_trainer *trainer, sg_error *err)
{
    return ask_folds(trainer, sg_tunes(&trainer->model->params, "leave-out"), err);
}

typedef struct {
    const sg_engine *engine;
    sg_folds folds;
    _Atomic uint32_t *counts; /* A worker has fewer than 2^32 rows. */
    atomic_bool has_queries;
} counting_pass;

static sg_status count_keys(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    counting_pass *pass = context;
    const sg_chunk *chunk = sg_raw_at(pass->engine->chunks[index])->chunk;
    SG_SCOPED(sg_pool) pool = {0};
    uint64_t *keys = sg_pool_alloc(&pool, chunk->n_rows, sizeof *keys);
    SG_TRY(sg_memory_status(keys, err));
    sg_scratch_trim(pass->engine->scratch);
    sg_fold_keys(&pass->folds, pass->engine->model, chunk, keys);
    if (chunk->queries)
        pass->has_queries = true;
    for (size_t i = 0; i < chunk->n_rows; i++) {
        size_t stratum = chunk->queries ? 0 : sg_stratum_of(&pass->folds, chunk, i);
        if (!chunk->weights || chunk->weights[i] > 0)
            atomic_fetch_add_explicit(&pass->counts[stratum * SG_N_FOLD_KEYS + keys[i]], 1,
                                      memory_order_relaxed);
    }
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    counting_pass pass = {engine};
    sg_status rc;
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    SG_TRY_DONE(sg_folds_init(&pass.folds, engine->model, 0, err));
    for (size_t f = 0; f < engine->model->schema->n_features; f++)
        pass.folds.is_ignored[f] = sg_cursor_below(request, 2);
    size_t n_counts = pass.folds.n_strata * SG_N_FOLD_KEYS;
    void *counts = sg_pool_alloc(&pass.folds.pool, n_counts, sizeof *pass.counts);
    SG_TRY_DONE(sg_memory_status(counts, err));
    pass.counts = counts;
    SG_TRY_DONE(sg_parallel_for(engine->team, engine->n_chunks, count_keys, &pass, err));
    sg_buf_uint(partial, pass.has_queries);
    for (size_t i = 0, next = 0; i < n_counts; i++) {
        uint32_t count = atomic_load_explicit(&pass.counts[i], memory_order_relaxed);
        if (!count)
            continue;
        sg_buf_uint(partial, i - next);
        sg_buf_uint(partial, count);
        next = i + 1;
    }
done:
    sg_folds_release(&pass.folds);
    return rc;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    if (sg_cursor_below(partial, 2)) { /* A query may hold several classes, and stays whole. */
        trainer->folds.by_query = true;
        trainer->folds.n_strata = 1;
    }
    for (size_t i = 0, n_counts = trainer->folds.n_strata * SG_N_FOLD_KEYS; partial->left; i++) {
        i += sg_cursor_below(partial, n_counts - i);
        uint64_t count = sg_cursor_below(partial, SG_MAX_ROWS);
        if (!partial->failed)
            trainer->key_counts[i] += count;
    }
    return SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    sg_folds *folds = &trainer->folds;
    bool has_rows[SG_MAX_FOLDS] = {0};
    for (size_t stratum = 0; stratum < folds->n_strata; stratum++)
        sg_folds_cut(folds, stratum, trainer->key_counts + stratum * SG_N_FOLD_KEYS);
    for (size_t key = 0; key < SG_N_FOLD_KEYS; key++) {
        bool is_used = false;
        for (size_t stratum = 0; stratum < folds->n_strata; stratum++)
            if (trainer->key_counts[stratum * SG_N_FOLD_KEYS + key])
                has_rows[sg_fold_of_key(folds, stratum, key)] = is_used = true;
        folds->n_keys += is_used;
    }
    if (trainer->folds_ignore_ids && sg_reason_against_folds(folds, sg_trainer_n_training_rows(trainer)))
        return ask_folds(trainer, false, err); /* Little else tells the rows apart, so those were no ids. */
    if (trainer->model->params.folds && memchr(has_rows, false, folds->n_folds))
        return sg_fail(err, SG_EINVAL, "%u folds need more than %llu distinct %s; lower --folds",
                       folds->n_folds, (unsigned long long)folds->n_keys,
                       folds->by_query       ? "groups"
                       : folds->n_strata > 1 ? "rows, or a larger class"
                                             : "rows");
    return sg_finish_setup(trainer, err);
}

const sg_step_type sg_step_folds = {SG_NEEDS_MODEL, compute, merge, advance, .prepare = sg_prepare_on_rows};
