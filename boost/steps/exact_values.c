/* EXACT_VALUES: reads the shards again for the numbers that float32 may have merged, so that bins can part
 * them. Most data skips it.
 * Request: those float32s. Partial: the values behind them. Next: LOAD if a feature got exact cuts; else
 * FOLDS. */
#include <pthread.h>
#include <statgrove/inspect.h>
#include <stdlib.h>

#include "boost/steps/steps.h"
#include "model/model.h"

typedef struct {
    sg_engine *engine;
    sg_cursor request;
    sg_buf *partial;
    pthread_mutex_t merging;
} pass;

/* A bit for each row that the bin finder did not count. */
static void mark_weightless(const sg_engine *engine, sg_held_shard *shard, sg_buf *bits)
{
    const sg_held_shard *leader = sg_shard_leader(engine, shard);
    uint8_t *marks =
        leader->n_raw && leader->raw->chunk->weights ? sg_buf_extend(bits, shard->n_rows / 8 + 1) : NULL;
    if (!marks)
        return;
    memset(marks, 0, bits->size);
    uint64_t at = 0;
    for (const sg_held_shard *earlier = leader; earlier != shard; earlier = earlier->next)
        at += earlier->n_rows;
    const sg_raw_chunk *raw = leader->raw;
    for (uint64_t row = 0; row < shard->n_rows; row++, at++) {
        for (; at >= raw->chunk->n_rows; raw++)
            at -= raw->chunk->n_rows;
        marks[row / 8] |= (uint8_t)((raw->chunk->weights[at] == 0) << row % 8);
    }
}

/* A task takes every n-th shard, so that the partial has one set of samples for each thread. */
static sg_status sample_shards(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    pass *p = context;
    const sg_engine *engine = p->engine;
    sg_distinct distinct = {0};
    sg_cursor request = p->request;
    sg_distinct_read_request(&distinct, engine->model->schema->n_features, &request);
    sg_status rc = sg_cursor_finish(&request, "request for values", err);
    for (size_t i = index; rc == SG_OK && i < engine->n_shards; i += (size_t)engine->team.n_threads) {
        sg_held_shard *shard = &engine->shards[i];
        if (shard->id.set)
            continue;
        sg_buf weightless = {0};
        sg_scratch_trim(engine->scratch);
        mark_weightless(engine, shard, &weightless);
        rc = weightless.failed
                 ? sg_fail_memory(err)
                 : sg_shard_sample(shard->id.shard, engine->model->schema, sg_buf_bytes(&weightless),
                                   engine->team.cancel, &distinct, err);
        sg_buf_release(&weightless);
    }
    pthread_mutex_lock(&p->merging);
    sg_distinct_write_values(&distinct, p->partial);
    pthread_mutex_unlock(&p->merging);
    sg_distinct_release(&distinct);
    return rc;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    pass p = {engine, .request = *request, .partial = partial, .merging = PTHREAD_MUTEX_INITIALIZER};
    sg_cursor_take(request, request->left);
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    return sg_parallel_for(engine->team, SG_MIN(engine->n_shards, (size_t)engine->team.n_threads),
                           sample_shards, &p, err);
}

static sg_status rewrite_definition(sg_trainer *trainer, sg_error *err)
{
    trainer->definition.size = 0;
    sg_model_write_definition(trainer->model, &trainer->definition);
    return sg_buf_status(&trainer->definition, err);
}

static sg_status note_sparse_nan(sg_trainer *trainer, uint64_t n_counted, sg_error *err)
{
    sg_schema *schema = trainer->model->schema;
    for (size_t i = 0; schema->sparse == SG_SPARSE && i < schema->n_features; i++) {
        if (schema->features[i].kind != SG_FEATURE_CATEGORY &&
            sg_bin_finder_n_present(trainer->bin_finder, i) < n_counted) {
            schema->sparse = SG_SPARSE_WITH_NAN;
            return rewrite_definition(trainer, err);
        }
    }
    return SG_OK;
}

sg_status sg_finish_setup(sg_trainer *trainer, sg_error *err)
{
    uint64_t n_rows = sg_trainer_n_training_rows(trainer);
    double n_weightless = sg_clamp(sg_trainer_label_sum(trainer, SG_SUM_WEIGHTLESS_ROWS), 0, (double)n_rows);
    sg_setup draft = {trainer->model, n_rows, trainer->base ? sg_model_n_rounds(trainer->base) : 0,
                      .folds = trainer->folds,
                      .shape.n_lower_limbs = sg_trainer_choose_precision(trainer, n_rows)};
    draft.label_means = sg_buf_bytes(&trainer->label_means);
    uint64_t n_counted = n_rows - (uint64_t)n_weightless;
    SG_TRY(note_sparse_nan(trainer, n_counted, err));
    sg_buf setup = {0};
    sg_setup_write(&draft, trainer->bin_finder, n_counted, &setup);
    sg_bin_finder_free(trainer->bin_finder);
    trainer->bin_finder = NULL;
    sg_folds_release(&trainer->folds);
    sg_status rc = setup.failed ? sg_fail_memory(err) : sg_record_setup(trainer, sg_buf_bytes(&setup), err);
    sg_buf_release(&setup);
    return rc == SG_OK ? sg_ask_sync(trainer, err) : rc;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_distinct_merge_values(&trainer->distinct, partial);
    return SG_OK;
}

static int compare_cuts(const void *a, const void *b)
{
    const sg_amount *x = a, *y = b;
    return sg_amount_below(*y, *x) - sg_amount_below(*x, *y);
}

/* Gives the feature cuts if its values need them, or the old trees of a model that is continued do. */
static sg_status set_cuts(sg_trainer *trainer, size_t feature, sg_error *err)
{
    const sg_feature *old = trainer->base ? &trainer->base->schema->features[feature] : NULL;
    bool old_needs_cuts = old && (old->n_cuts || (old->offset != 0 && !old->unused));
    size_t n_samples;
    if (!sg_distinct_of(&trainer->distinct, feature, &n_samples) && !old_needs_cuts)
        return SG_OK;
    sg_exact_cuts found;
    SG_TRY(sg_bin_finder_exact_cuts(trainer->bin_finder, feature, &trainer->distinct, trainer->omits_zeros,
                                    &found, err));
    if (!found.are_needed && !old_needs_cuts)
        return SG_OK;
    sg_buf all = {0};
    sg_buf_put(&all, found.items, found.count * sizeof *found.items);
    if (old)
        sg_model_list_cuts(trainer->base, feature, &all);
    sg_amount *cuts = (sg_amount *)all.data;
    size_t n_listed = all.size / sizeof *cuts, n_cuts = 0;
    if (n_listed)
        qsort(cuts, n_listed, sizeof *cuts, compare_cuts);
    for (size_t i = 0; i < n_listed; i++)
        if (!n_cuts || sg_amount_below(cuts[n_cuts - 1], cuts[i]))
            cuts[n_cuts++] = cuts[i];
    sg_status rc = all.failed ? sg_fail_memory(err)
                              : sg_schema_set_cuts(trainer->model->schema, feature, cuts, n_cuts, err);
    sg_buf_release(&all);
    return rc;
}

/* If a feature has got cuts, the workers read their rows again as ranks, and the bin finder counts those. */
static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    const sg_schema *schema = trainer->model->schema;
    bool has_cuts = false;
    if (trainer->distinct.failed)
        return sg_fail_memory(err);
    for (size_t i = 0; i < schema->n_features; i++) {
        SG_TRY(set_cuts(trainer, i, err));
        has_cuts |= schema->features[i].n_cuts > 0;
    }
    sg_distinct_release(&trainer->distinct);
    trainer->precision_flags = NULL;
    if (!has_cuts)
        return sg_ask_folds(trainer, err);
    SG_TRY(rewrite_definition(trainer, err));
    return sg_ask_load(trainer, err);
}

sg_status sg_ask_exact_values(sg_trainer *trainer, sg_error *err)
{
    if (!trainer->precision_flags)
        return sg_ask_folds(trainer, err);
    sg_distinct_release(&trainer->distinct);
    for (size_t i = 0; i < trainer->model->schema->n_features; i++)
        sg_bin_finder_request_values(trainer->bin_finder, i, trainer->precision_flags[i], &trainer->distinct);
    sg_distinct_write_request(&trainer->distinct,
                              sg_start_request(trainer, (sg_StepHeader){SG_STEP_EXACT_VALUES}));
    return trainer->distinct.count && !trainer->distinct.failed ? SG_OK : advance(trainer, err);
}

const sg_step_type sg_step_exact_values = {SG_NEEDS_MODEL, compute, merge, advance,
                                           .prepare = sg_prepare_on_rows};
