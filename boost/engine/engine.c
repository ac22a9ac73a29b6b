/* Makes and frees an engine, and gives it shards. boost/steps/steps.c runs its steps. */
#include <malloc.h>
#include <stdlib.h>

#include "boost/engine/join_shards.h"

enum { MIN_WINDOW_BYTES = 1 << 20 };

sg_status sg_engine_new(int n_threads, uint64_t histogram_bytes, sg_engine **out, sg_error *err)
{
    sg_cpu_level cpu;
    *out = NULL;
    SG_TRY(sg_cpu_choose(&cpu, err));
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    **out = (sg_engine){.team = {n_threads}, .cpu = cpu, .histogram_bytes = histogram_bytes};
    sg_status rc = sg_scratch_new(&(*out)->scratch, err);
    if (rc != SG_OK) {
        free(*out);
        *out = NULL;
    }
    return rc;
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
    sg_scratch_free(engine->scratch);
    free(engine);
}

/* What was placed under a larger budget is dropped, the cheapest to make again first. */
static void set_limits(sg_engine *engine, sg_scratch_limits limits)
{
    /* A budget that is only just enough leaves no window, and yet a few arrays may not fit. */
    limits.window_bytes = SG_MAX(limits.window_bytes, MIN_WINDOW_BYTES);
    engine->limits = limits;
    sg_scratch_set_limits(engine->scratch, limits);
    if (sg_scratch_memory_bytes(engine->scratch) > limits.memory_bytes)
        sg_engine_drop_booster(engine);
    for (size_t i = 0; i < engine->n_shards && sg_scratch_memory_bytes(engine->scratch) > limits.memory_bytes;
         i++) {
        sg_shard_drop_rows(&engine->shards[i]);
        sg_shard_drop_blocks(&engine->shards[i]);
    }
    sg_engine_plan_loading(engine);
}

void sg_engine_configure(sg_engine *engine, const sg_engine_config *config)
{
    if (config->cache_bytes < engine->histogram_bytes)
        sg_engine_drop_booster(engine);
    engine->histogram_bytes = config->cache_bytes;
    engine->hooks = config->hooks;
    engine->trims_heap = config->trims_heap;
    engine->outlet = config->outlet;
    set_limits(engine, config->rows);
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
    sg_engine_plan_loading(engine);
    return SG_OK;
}
