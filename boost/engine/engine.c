/* Makes and frees an engine, and gives it shards. boost/steps/steps.c runs its steps. */
#include <malloc.h>
#include <stdlib.h>

#include "boost/engine/join_shards.h"
#include "common/base/hash.h"
#include "common/base/pool_item.h"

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

static void release_shard(sg_held_shard *shard)
{
    sg_shard_drop_rows(shard);
    sg_shard_drop_blocks(shard);
    sg_buf_release(&shard->description);
}

static uint64_t binned_bytes(const sg_held_shard *shard)
{
    uint64_t n_bytes = shard->description.capacity;
    for (size_t i = 0; i < shard->n_blocks; i++)
        n_bytes +=
            sg_pool_bytes(&shard->blocks[i].pool) + shard->blocks[i].segments_capacity * sizeof(sg_segment);
    return n_bytes;
}

/* Leaves those former shards that have blocks and fit. */
static void trim_former_shards(sg_engine *engine, uint64_t most_bytes)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < engine->n_former_shards; i++) {
        sg_held_shard *shard = &engine->former_shards[i];
        uint64_t n_bytes = binned_bytes(shard);
        if (shard->blocks && !shard->is_joined && n_bytes < most_bytes) {
            most_bytes -= n_bytes;
            engine->former_shards[n_kept++] = *shard;
        } else {
            release_shard(shard);
        }
    }
    engine->n_former_shards = n_kept;
}

void sg_engine_drop_blocks(sg_engine *engine)
{
    sg_engine_drop_booster(engine);
    for (size_t i = 0; i < engine->n_shards; i++)
        sg_shard_drop_blocks(&engine->shards[i]);
    trim_former_shards(engine, 0);
}

void sg_engine_drop_model(sg_engine *engine)
{
    sg_engine_retire_booster(engine);
    for (size_t i = 0; i < engine->n_shards; i++)
        if (engine->shards[i].raw) /* They refer to the schema. */
            sg_shard_drop_rows(&engine->shards[i]);
    sg_setup_release(&engine->setup);
    sg_model_free(engine->model);
    sg_model_free(engine->base);
    engine->model = engine->base = NULL;
    engine->definition_hash = engine->setup_hash = 0;
}

void sg_engine_free(sg_engine *engine)
{
    if (!engine)
        return;
    sg_engine_drop_blocks(engine);
    for (size_t i = 0; i < engine->n_shards; i++)
        release_shard(&engine->shards[i]);
    sg_engine_drop_model(engine);
    sg_partial_cache_trim(&engine->partials, 0);
    sg_schema_free(engine->guide);
    free(engine->shards);
    free(engine->former_shards);
    free(engine->chunks);
    sg_scratch_free(engine->scratch);
    free(engine);
}

sg_engine_size sg_engine_idle(sg_engine *engine)
{
    sg_engine_drop_model(engine);
    uint64_t n_bytes = engine->partials.n_bytes + sg_pool_bytes(&engine->idle_matrix.pool);
    bool has_blocks = engine->n_former_shards > 0;
    for (size_t i = 0; i < engine->n_shards; i++) {
        sg_shard_drop_rows(&engine->shards[i]);
        n_bytes += binned_bytes(&engine->shards[i]);
        has_blocks |= engine->shards[i].blocks != NULL;
    }
    for (size_t i = 0; i < engine->n_former_shards; i++)
        n_bytes += binned_bytes(&engine->former_shards[i]);
    uint64_t file_bytes = sg_scratch_file_bytes(engine->scratch);
    return has_blocks
               ? (sg_engine_size){n_bytes + SG_MIN(file_bytes, engine->limits.window_bytes), file_bytes}
               : (sg_engine_size){0};
}

/* What was placed under a larger budget is dropped, the cheapest to make again first. */
static void set_limits(sg_engine *engine, sg_scratch_limits limits)
{
    /* A budget that is only just enough leaves no window, and yet a few arrays may not fit. */
    limits.window_bytes = SG_MAX(limits.window_bytes, MIN_WINDOW_BYTES);
    engine->limits = limits;
    sg_scratch_set_limits(engine->scratch, limits);
    bool is_over = sg_scratch_memory_bytes(engine->scratch) > limits.memory_bytes;
    trim_former_shards(engine, is_over ? 0 : engine->spare_bytes / 2);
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
        sg_engine_retire_booster(engine);
    engine->histogram_bytes = config->cache_bytes;
    engine->hooks = config->hooks;
    engine->trims_heap = config->trims_heap;
    engine->outlet = config->outlet;
    engine->is_shared = config->is_shared;
    engine->spare_bytes = config->spare_bytes;
    sg_partial_cache_trim(&engine->partials, sg_engine_partials_limit(engine));
    set_limits(engine, config->rows);
}

void sg_engine_trim_heap(const sg_engine *engine)
{
    if (engine->trims_heap)
        malloc_trim(0);
}

static int compare_indices(const void *a, const void *b)
{
    return SG_COMPARE(((const sg_held_shard *)a)->id.index, ((const sg_held_shard *)b)->id.index);
}

/* Returns the former shards and the present ones together, by ascending index, and leaves the engine none. */
static sg_held_shard *take_all_shards(sg_engine *engine, size_t *count)
{
    *count = engine->n_former_shards + engine->n_shards;
    sg_held_shard *all = reallocarray(engine->former_shards, *count + 1, sizeof *all);
    if (!all)
        return NULL;
    if (engine->n_shards)
        memcpy(all + engine->n_former_shards, engine->shards, engine->n_shards * sizeof *all);
    qsort(all, *count, sizeof *all, compare_indices);
    free(engine->shards);
    engine->shards = engine->former_shards = NULL;
    engine->n_shards = engine->n_former_shards = 0;
    return all;
}

sg_status sg_engine_assign(sg_engine *engine, const sg_engine_shard *shards, size_t n_shards, sg_error *err)
{
    bool unchanged = n_shards == engine->n_shards;
    for (size_t i = 0; unchanged && i < n_shards; i++)
        unchanged = sg_same_shard(&shards[i], &engine->shards[i].id);
    if (unchanged)
        return SG_OK;
    sg_engine_drop_booster(engine);
    sg_engine_break_groups(engine, shards, n_shards);
    size_t n_old;
    sg_held_shard *held = calloc(n_shards + 1, sizeof *held),
                  *old = held ? take_all_shards(engine, &n_old) : NULL;
    if (!old) {
        free(held);
        return sg_fail_memory(err);
    }
    engine->shards_hash = 0;
    for (size_t i = 0, at = 0; i < n_shards; i++) {
        while (at < n_old && old[at].id.index < shards[i].index)
            at++;
        if (at < n_old && sg_same_shard(&shards[i], &old[at].id)) {
            held[i] = old[at];
            old[at++] = (sg_held_shard){0};
        }
        held[i].id = shards[i];
        engine->shards_hash = sg_draw(sg_draw(engine->shards_hash, shards[i].index), shards[i].set);
    }
    engine->shards = held;
    engine->n_shards = n_shards;
    engine->former_shards = old;
    engine->n_former_shards = n_old;
    trim_former_shards(engine, engine->spare_bytes / 2);
    sg_engine_form_groups(engine);
    sg_engine_plan_loading(engine);
    return SG_OK;
}
