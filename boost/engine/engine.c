/* Makes and frees an engine, and gives it shards. boost/steps/steps.c runs its steps. */
#include <malloc.h>
#include <stdlib.h>

#include "boost/engine/join_shards.h"

sg_status sg_engine_new(int n_threads, uint64_t histogram_bytes, sg_engine **out, sg_error *err)
{
    sg_cpu_level cpu;
    *out = NULL;
    SG_TRY(sg_cpu_choose(&cpu, err));
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    **out = (sg_engine){.team = {n_threads}, .cpu = cpu, .histogram_bytes = histogram_bytes};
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
