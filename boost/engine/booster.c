/* Setting up for boosting, and catching up with the coordinator's trees. */
#include "boost/engine/booster.h"

#include <stdlib.h>

#include "common/base/hash.h"

void sg_engine_drop_booster(sg_engine *engine)
{
    sg_booster *booster = engine->booster;
    if (!booster)
        return;
    for (int thread = 0; booster->threads && thread < engine->team.n_threads; thread++) {
        for (size_t set = 0; set < SG_MAX_SETS; set++)
            sg_evaluation_free(booster->threads[thread].evaluations[set]);
        sg_buf_release(&booster->threads[thread].report);
    }
    pthread_mutex_destroy(&booster->partial_lock);
    sg_grower_free(booster->grower);
    sg_refit_release(&booster->refit);
    sg_histograms_free(booster->histograms);
    sg_bin_matrix_release(&booster->matrix);
    sg_tree_release(&booster->received);
    sg_pool_release(&booster->pool);
    sg_routes_release(&booster->routes);
    free(booster->reachable);
    free(booster);
    engine->booster = NULL;
}

static sg_status init_thread(sg_booster *booster, sg_booster_thread *thread, sg_error *err)
{
    const sg_engine *engine = booster->engine;
    const sg_objective *objective = &engine->model->objective;
    sg_pool *pool = &booster->pool;
    SG_POOL_NEW(pool, thread->router, 1);
    SG_POOL_NEW(pool, thread->g, objective->n_outputs * sg_objective_max_batch_rows(objective));
    SG_POOL_NEW(pool, thread->h, objective->n_outputs * sg_objective_max_batch_rows(objective));
    thread->head_scratch = sg_pool_alloc(pool, sg_objective_scratch_bytes(objective), 1);
    SG_POOL_NEW(pool, thread->largest, engine->setup.n_gradients);
    SG_POOL_NEW(pool, thread->results, engine->setup.max_batch_nodes);
    SG_POOL_NEW(pool, thread->result_sums, engine->setup.max_batch_nodes * 2 * engine->setup.n_planes);
    thread->search_scratch =
        sg_pool_alloc(pool, sg_search_scratch_bytes(&engine->setup.layout, engine->setup.n_planes), 1);
    if (pool->failed)
        return sg_fail_memory(err);
    thread->router->setup = &engine->setup;
    thread->router->cpu = engine->cpu;
    for (size_t set = 0; set < engine->n_sets; set++)
        SG_TRY(sg_evaluation_new(objective, engine->cpu, &thread->evaluations[set], err));
    return SG_OK;
}

static void list_blocks(sg_booster *booster, bool validation)
{
    const sg_engine *engine = booster->engine;
    for (const sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++)
        for (size_t i = 0; i < shard->n_blocks && validation == (shard->id.set > 0); i++)
            booster->blocks[booster->n_blocks++] = &shard->blocks[i];
}

static sg_status make_booster(sg_engine *engine, sg_error *err)
{
    const sg_setup *setup = &engine->setup;
    sg_booster *booster = engine->booster = calloc(1, sizeof *booster);
    if (!booster)
        return sg_fail_memory(err);
    booster->engine = engine;
    booster->routes.layout = &setup->layout;
    pthread_mutex_init(&booster->partial_lock, NULL);
    size_t n_blocks = 0;
    for (size_t i = 0; i < engine->n_shards; i++)
        n_blocks += engine->shards[i].n_blocks;
    booster->blocks = sg_pool_alloc(&booster->pool, n_blocks, sizeof(void *));
    SG_POOL_NEW(&booster->pool, booster->threads, (size_t)engine->team.n_threads);
    SG_POOL_NEW(&booster->pool, booster->largest, setup->n_gradients);
    SG_POOL_NEW(&booster->pool, booster->softness, engine->model->objective.n_outputs);
    SG_POOL_NEW(&booster->pool, booster->quanta, setup->n_planes);
    SG_POOL_NEW(&booster->pool, booster->batch.expansions, setup->max_batch_nodes);
    SG_POOL_NEW(&booster->pool, booster->mean_gradients, setup->max_batch_nodes);
    if (booster->pool.failed)
        return sg_fail_memory(err);
    for (int thread = 0; thread < engine->team.n_threads; thread++)
        SG_TRY(init_thread(booster, &booster->threads[thread], err));
    list_blocks(booster, false);
    size_t n_training_blocks = booster->n_blocks;
    list_blocks(booster, true);
    SG_TRY(
        sg_bin_matrix_init(&booster->matrix, setup, booster->blocks, n_training_blocks, engine->team, err));
    SG_TRY(sg_grower_new(setup, &booster->grower, err));
    return sg_histograms_new(&booster->matrix, engine->team.n_threads, engine->cpu, engine->histogram_bytes,
                             &booster->histograms, err);
}

/* A model that is continued goes on as if it had never stopped. */
static sg_status start_softness(sg_booster *booster, sg_error *err)
{
    const sg_model *base = booster->engine->base;
    memset(booster->softness, 0, booster->engine->model->objective.n_outputs * sizeof *booster->softness);
    for (size_t t = 0; base && t < base->forest.count; t++)
        SG_TRY(sg_booster_note_tree(booster, &base->forest.trees[t], err));
    return SG_OK;
}

/* A block that is ahead starts over, since taking a float back out of a sum does not restore its bits. */
static sg_status replay(sg_booster *booster, sg_cursor *request, sg_error *err)
{
    const sg_model *model = booster->engine->model;
    size_t n_trees = sg_cursor_count(request), first_needed = n_trees;
    for (size_t b = 0; b < booster->n_blocks; b++) {
        if (booster->blocks[b]->n_trees > n_trees)
            sg_row_block_rewind(booster->blocks[b], &model->objective);
        first_needed = SG_MIN(first_needed, booster->blocks[b]->n_trees);
    }
    booster->is_started = false;
    SG_TRY(start_softness(booster, err));
    for (booster->n_trees = 0; booster->n_trees < n_trees;) {
        SG_TRY(sg_tree_read(&booster->received, request, model->schema, model->objective.n_outputs, err));
        if (booster->n_trees < first_needed) {
            SG_TRY(sg_booster_note_tree(booster, &booster->received, err));
            booster->n_trees++;
        } else {
            SG_TRY(sg_booster_add_tree(booster, &booster->received, 0, NULL, err));
        }
    }
    return SG_OK;
}

sg_status sg_step_sync(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    if (!partial->size) /* It may have the room of a bin finder's answer, which is the largest. */
        sg_buf_release(partial);
    sg_engine_read_first_rows(engine, request);
    sg_bytes setup = sg_cursor_sized(request);
    uint64_t hash = sg_hash(0, setup);
    if (hash != engine->setup_hash) {
        sg_engine_drop_setup(engine);
        SG_TRY(sg_setup_read(&engine->setup, engine->model, setup, err));
        engine->setup_hash = hash;
    }
    if (!engine->booster) {
        SG_TRY(sg_engine_bin(engine, err));
        SG_TRY(make_booster(engine, err));
    }
    SG_TRY(replay(engine->booster, request, err));
    unsigned flags = SG_ROUND_GRADIENTS | (engine->booster->n_trees ? 0 : SG_ROUND_STARTING_LOSS);
    return sg_booster_report(engine->booster, flags, partial, err);
}
