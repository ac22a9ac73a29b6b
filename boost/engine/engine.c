#include <malloc.h>
#include <stdlib.h>

#include "boost/engine/joining.h"

sg_status sg_engine_new(int n_threads, uint64_t histogram_bytes, sg_engine **out, sg_error *err)
{
    sg_cpu_level cpu;
    *out = NULL;
    SG_TRY(sg_cpu_choose(&cpu, err));
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    **out = (sg_engine){{n_threads}, cpu, histogram_bytes};
    return SG_OK;
}

void sg_engine_drop_setup(sg_engine *engine)
{
    sg_engine_drop_booster(engine);
    for (size_t i = 0; i < engine->n_shards; i++)
        sg_shard_drop_blocks(&engine->shards[i]);
    sg_setup_release(&engine->setup);
    engine->setup_hash = 0;
}

static void drop_shards(sg_engine *engine)
{
    sg_engine_drop_booster(engine);
    for (size_t i = 0; i < engine->n_shards; i++) {
        sg_shard_drop_rows(&engine->shards[i]);
        sg_shard_drop_blocks(&engine->shards[i]);
        sg_buf_release(&engine->shards[i].description);
    }
    free(engine->shards);
}

void sg_engine_free(sg_engine *engine)
{
    if (!engine)
        return;
    drop_shards(engine);
    sg_setup_release(&engine->setup);
    sg_model_free(engine->model);
    sg_model_free(engine->base);
    sg_schema_free(engine->guide);
    free(engine->chunks);
    free(engine);
}

void sg_engine_configure(sg_engine *engine, const sg_engine_config *config)
{
    if (config->cache_bytes < engine->histogram_bytes)
        sg_engine_drop_booster(engine);
    engine->histogram_bytes = config->cache_bytes;
    engine->hooks = config->hooks;
    engine->trims_heap = config->trims_heap;
    engine->outlet = config->outlet;
}

void sg_engine_trim_heap(const sg_engine *engine)
{
    if (engine->trims_heap)
        malloc_trim(0);
}

sg_status sg_engine_assign(sg_engine *engine, const sg_engine_shard *shards, size_t n_shards, sg_error *err)
{
    bool unchanged = n_shards == engine->n_shards;
    for (size_t i = 0; unchanged && i < n_shards; i++)
        unchanged = sg_same_shard(&shards[i], &engine->shards[i].id);
    if (unchanged)
        return SG_OK;
    sg_held_shard *held = calloc(n_shards + 1, sizeof *held);
    if (!held)
        return sg_fail_memory(err);
    sg_engine_break_groups(engine, shards, n_shards);
    for (size_t i = 0, old = 0; i < n_shards; i++) {
        while (old < engine->n_shards && engine->shards[old].id.index < shards[i].index)
            old++;
        held[i].id = shards[i];
        if (old < engine->n_shards && sg_same_shard(&shards[i], &engine->shards[old].id)) {
            held[i] = engine->shards[old];
            engine->shards[old++] = (sg_held_shard){0};
        }
    }
    drop_shards(engine);
    engine->shards = held;
    engine->n_shards = n_shards;
    sg_engine_form_groups(engine);
    return SG_OK;
}

typedef enum { NEEDS_NOTHING, NEEDS_MODEL, NEEDS_BOOSTER } prerequisite;

static const struct {
    sg_step_handler *run;
    prerequisite needs;
} steps[SG_N_STEPS] = {
    [SG_STEP_PROFILE] = {sg_step_profile, NEEDS_NOTHING},
    [SG_STEP_TEXTS] = {sg_step_texts, NEEDS_NOTHING},
    [SG_STEP_LOAD] = {sg_step_load, NEEDS_NOTHING},
    [SG_STEP_LABELS] = {sg_step_labels, NEEDS_MODEL},
    [SG_STEP_QUANTILES] = {sg_step_quantiles, NEEDS_MODEL},
    [SG_STEP_FIND_BINS] = {sg_step_find_bins, NEEDS_MODEL},
    [SG_STEP_VALUES] = {sg_step_values, NEEDS_MODEL},
    [SG_STEP_SYNC] = {sg_step_sync, NEEDS_MODEL},
    [SG_STEP_GROW] = {sg_step_grow, NEEDS_BOOSTER},
    [SG_STEP_SUMMARIZE] = {sg_step_summarize, NEEDS_BOOSTER},
    [SG_STEP_FETCH_BINS] = {sg_step_fetch_bins, NEEDS_BOOSTER},
    [SG_STEP_RESIDUALS] = {sg_step_residuals, NEEDS_BOOSTER},
    [SG_STEP_FINISH] = {sg_step_finish, NEEDS_BOOSTER},
};

typedef struct {
    sg_step_handler *run;
    sg_engine *engine;
    sg_cursor *request;
    sg_buf *partial;
} step_call;

static sg_status call_step(void *context, sg_error *err)
{
    const step_call *call = context;
    return call->run(call->engine, call->request, call->partial, err);
}

sg_status sg_engine_run(sg_engine *engine, sg_bytes request, const atomic_bool *cancel, sg_buf *partial,
                        sg_error *err)
{
    sg_cursor in = sg_cursor_of(request);
    size_t kind = sg_cursor_below(&in, SG_N_STEPS);
    prerequisite met = engine->booster ? NEEDS_BOOSTER : engine->model ? NEEDS_MODEL : NEEDS_NOTHING;
    if (in.failed || steps[kind].needs > met)
        return sg_fail(err, SG_ECORRUPT, "a training step is unknown or out of order");
    engine->team.cancel = cancel;
    sg_status rc =
        sg_team_run(engine->team, call_step, &(step_call){steps[kind].run, engine, &in, partial}, err);
    if (steps[kind].needs != NEEDS_BOOSTER)
        sg_engine_trim_heap(engine);
    if (rc == SG_OK)
        rc = sg_cursor_finish(&in, "training step", err);
    if (rc == SG_OK)
        return sg_buf_status(partial, err);
    sg_engine_drop_booster(engine);
    return rc;
}
