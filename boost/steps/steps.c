/* The table of steps, and how the trainer and the engine go through it. */
#include "boost/steps/steps.h"

#include <assert.h>

#include "boost/steps/reducer.h"
#include "common/base/hash.h"

static const sg_step_type *const steps[SG_N_STEPS] = {
    [SG_STEP_PROFILE] = &sg_step_profile,
    [SG_STEP_TEXTS] = &sg_step_texts,
    [SG_STEP_LOAD] = &sg_step_load,
    [SG_STEP_LABELS] = &sg_step_labels,
    [SG_STEP_QUANTILES] = &sg_step_quantiles,
    [SG_STEP_LABEL_MEANS] = &sg_step_label_means,
    [SG_STEP_FIND_BINS] = &sg_step_find_bins,
    [SG_STEP_EXACT_VALUES] = &sg_step_exact_values,
    [SG_STEP_FOLDS] = &sg_step_folds,
    [SG_STEP_SYNC] = &sg_step_sync,
    [SG_STEP_GROW] = &sg_step_grow,
    [SG_STEP_SUMMARIZE] = &sg_step_summarize,
    [SG_STEP_FETCH_BINS] = &sg_step_fetch_bins,
    [SG_STEP_RESIDUALS] = &sg_step_residuals,
    [SG_STEP_FINISH] = &sg_step_finish,
};

sg_buf *sg_start_request(sg_trainer *trainer, sg_StepHeader header)
{
    /* Only the steps of a round may follow the training set-up, but for those that bring engines up to date.
     */
    assert(header.kind == SG_STEP_LOAD || (header.kind >= SG_STEP_SYNC) == (trainer->n_records > 0));
    trainer->step = header.kind;
    trainer->request.size = 0;
    sg_buf_proto(&trainer->request, sg_StepHeader_fields, &header);
    return &trainer->request;
}

static sg_status merge_partial(void *sum, sg_bytes partial, sg_error *err)
{
    sg_trainer *trainer = sum;
    sg_cursor in = sg_cursor_of(partial);
    SG_TRY(steps[trainer->step]->merge(trainer, &in, err));
    return sg_cursor_finish(&in, "partial", err);
}

static sg_status merge_result(void *sum, sg_bytes result, sg_error *err)
{
    sg_trainer *trainer = sum;
    if (!steps[trainer->step]->merge_result)
        return merge_partial(sum, result, err);
    sg_cursor in = sg_cursor_of(result);
    SG_TRY(steps[trainer->step]->merge_result(trainer, &in, err));
    return sg_cursor_finish(&in, "result of a reducer", err);
}

static sg_status next_step(sg_trainer *trainer, sg_step_sequel *put_request, sg_step *step, sg_error *err)
{
    *step = (sg_step){.sink = {merge_partial, trainer}};
    if (!sg_trainer_is_done(trainer))
        SG_TRY(put_request(trainer, err));
    if (!sg_trainer_is_done(trainer)) {
        step->request = sg_buf_bytes(&trainer->request);
        step->reduction = sg_reduction_of_step(trainer);
        step->reduction.sink = (sg_sink){merge_result, trainer};
    }
    return sg_buf_status(&trainer->request, err);
}

sg_status sg_trainer_begin(sg_trainer *trainer, bool sole_owner, sg_step *step, sg_error *err)
{
    trainer->sole_owner = sole_owner;
    if (trainer->model) {
        sg_forest_truncate(&trainer->model->forest,
                           sg_trial_fit_rounds(&trainer->trial) * trainer->setup.trees_per_round);
        return next_step(trainer, sg_ask_load, step, err);
    }
    return next_step(trainer, sg_ask_profile, step, err);
}

sg_status sg_trainer_advance(sg_trainer *trainer, sg_step *step, sg_error *err)
{
    return next_step(trainer, steps[trainer->step]->advance, step, err);
}

void sg_write_first_rows(const sg_trainer *trainer, sg_buf *request)
{
    uint64_t n_rows[SG_MAX_SETS] = {0};
    sg_buf_uint(request, trainer->n_shards);
    for (size_t i = 0; i < trainer->n_shards; i++) {
        sg_buf_uint(request, n_rows[trainer->shard_sets[i]]);
        n_rows[trainer->shard_sets[i]] += trainer->shard_rows[i];
    }
}

void sg_engine_read_first_rows(sg_engine *engine, sg_cursor *request)
{
    sg_held_shard *shard = engine->shards;
    engine->has_first_rows = true;
    for (size_t index = 0, n_shards = sg_cursor_count(request); index < n_shards; index++) {
        uint64_t first_row = sg_cursor_uint(request);
        if (shard < engine->shards + engine->n_shards && shard->id.index == index)
            shard++->first_row = first_row;
    }
}

typedef struct {
    sg_engine *engine;
    sg_cursor *request;
    sg_buf *partial;
} step_call;

static sg_status call_step(void *context, sg_error *err)
{
    const step_call *call = context;
    return steps[call->engine->step.kind]->compute(call->engine, call->request, call->partial, err);
}

sg_status sg_prepare_on_rows(sg_engine *engine, sg_cursor *request, uint64_t *hash, sg_error *err)
{
    (void)request, (void)err;
    *hash = engine->data_hash;
    for (size_t i = 0; i < engine->n_shards; i++) /* Draws depend on them. */
        *hash = sg_draw(*hash, engine->shards[i].first_row);
    return SG_OK;
}

static sg_status compute_or_recall(step_call *call, sg_error *err)
{
    sg_engine *engine = call->engine;
    const sg_step_type *step = steps[engine->step.kind];
    uint64_t key = 0;
    size_t start = call->partial->size;
    if (step->prepare)
        SG_TRY(step->prepare(engine, call->request, &key, err));
    bool is_cached = step->prepare && engine->is_shared && !call->request->failed;
    if (is_cached) {
        key = sg_hash(sg_draw(key ^ engine->shards_hash, engine->step.kind),
                      (sg_bytes){call->request->at, call->request->left});
        if (sg_partial_cache_get(&engine->partials, key, call->partial)) {
            sg_cursor_take(call->request, call->request->left);
            return sg_buf_status(call->partial, err);
        }
    }
    sg_status rc = sg_team_run(engine->team, call_step, call, err);
    if (step->needs != SG_NEEDS_BOOSTER)
        sg_engine_trim_heap(engine);
    SG_TRY(rc);
    SG_TRY(sg_cursor_finish(call->request, "training step", err));
    SG_TRY(sg_buf_status(call->partial, err));
    if (is_cached) {
        sg_cursor written = sg_cursor_of(sg_buf_bytes(call->partial));
        sg_cursor_take(&written, start);
        sg_partial_cache_put(&engine->partials, key, (sg_bytes){written.at, written.left},
                             sg_engine_partials_limit(engine));
    }
    return SG_OK;
}

sg_status sg_engine_run(sg_engine *engine, sg_bytes request, const atomic_bool *cancel, sg_buf *partial,
                        sg_error *err)
{
    sg_cursor in = sg_cursor_of(request);
    engine->step = (sg_StepHeader){0};
    sg_cursor_proto(&in, sg_StepHeader_fields, &engine->step);
    size_t kind = engine->step.kind;
    sg_step_needs met = engine->booster ? SG_NEEDS_BOOSTER
                        : engine->model ? SG_NEEDS_MODEL
                                        : SG_NEEDS_NOTHING;
    if (in.failed || kind >= SG_N_STEPS || steps[kind]->needs > met || engine->step.n_sets > SG_MAX_SETS ||
        engine->step.round_flags >= SG_ROUND_STARTING_LOSS)
        return sg_fail(err, SG_ECORRUPT, "a training step is unknown or out of order");
    engine->team.cancel = cancel;
    sg_status rc = compute_or_recall(&(step_call){engine, &in, partial}, err);
    if (rc == SG_OK)
        return SG_OK;
    sg_engine_drop_booster(engine);
    return sg_scratch_explain(engine->scratch, rc, err);
}
