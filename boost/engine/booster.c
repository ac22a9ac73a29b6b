/* Makes a worker's state for boosting, and routes its rows to the nodes whose histograms are wanted. */
#include "boost/engine/booster.h"

#include <stdlib.h>

void sg_engine_drop_booster(sg_engine *engine)
{
    sg_engine_retire_booster(engine);
    sg_bin_matrix_release(&engine->idle_matrix);
}

void sg_engine_retire_booster(sg_engine *engine)
{
    sg_booster *booster = engine->booster;
    if (!booster)
        return;
    for (int thread = 0; booster->threads && thread < booster->most_threads; thread++) {
        for (size_t set = 0; set < SG_MAX_SETS; set++)
            sg_evaluation_free(booster->threads[thread].evaluations[set]);
        sg_buf_release(&booster->threads[thread].report);
        sg_pool_release(&booster->threads[thread].pool);
    }
    engine->team.n_threads = booster->n_engine_threads;
    pthread_mutex_destroy(&booster->partial_lock);
    sg_grower_free(booster->grower);
    sg_refit_release(&booster->refit);
    sg_histograms_free(booster->histograms);
    engine->idle_matrix = booster->matrix;
    sg_tree_group_release(&booster->group);
    sg_tree_release(&booster->replayed);
    for (size_t t = 0; booster->routed && t < engine->setup.trees_per_round; t++) {
        sg_routes_release(&booster->routed[t].routes);
        free(booster->routed[t].reachable);
    }
    sg_pool_release(&booster->pool);
    sg_routes_release(&booster->routes);
    free(booster);
    engine->booster = NULL;
}

/* A task, so that each thread is the first to touch its memory. */
static sg_status init_thread(void *context, size_t index, int caller, sg_error *err)
{
    (void)caller;
    const sg_booster *booster = context;
    sg_booster_thread *thread = &booster->threads[index];
    const sg_engine *engine = booster->engine;
    const sg_objective *objective = &engine->model->objective;
    sg_pool *pool = &thread->pool;
    SG_POOL_NEW(pool, thread->router, 1);
    SG_POOL_NEW(pool, thread->g, objective->n_outputs * sg_objective_max_batch_rows(objective));
    SG_POOL_NEW(pool, thread->h, objective->n_outputs * sg_objective_max_batch_rows(objective));
    thread->head_scratch = sg_pool_alloc(pool, sg_objective_scratch_bytes(objective), 1);
    SG_POOL_NEW(pool, thread->largest, engine->setup.n_gradients);
    if (sg_samples_by_gradient(&engine->model->params))
        SG_POOL_NEW(pool, thread->sizes, 1);
    SG_POOL_NEW(pool, thread->results, booster->max_batch_nodes);
    SG_POOL_NEW(pool, thread->searched_places, booster->max_batch_nodes);
    SG_POOL_NEW(pool, thread->result_sums, booster->max_batch_nodes * 2 * engine->setup.n_planes);
    SG_POOL_NEW(pool, thread->reread_bins, engine->setup.layout.most_bins);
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

/* A thread pays if its share of a level takes longer than it takes to start it and to wait for it. */
static int count_paying_threads(const sg_engine *engine)
{
    enum { ROUTING_COST = 16, SLOT_COST = 8, LEAST_SHARE = 80000 }; /* In updates of a histogram. */
    const sg_layout *layout = &engine->setup.layout;
    double row_cost = ROUTING_COST, cost = SLOT_COST * (double)layout->n_slots;
    for (size_t t = 0; t < layout->n_tiles; t++)
        row_cost += layout->tiles[t].updates_per_row;
    for (const sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++)
        for (size_t i = 0; i < shard->n_blocks; i++)
            cost += (double)shard->blocks[i].n_rows * row_cost;
    return (int)fmin(ceil(cost * (double)engine->setup.n_gradients / LEAST_SHARE), engine->team.n_threads);
}

sg_status sg_engine_make_booster(sg_engine *engine, sg_error *err)
{
    const sg_setup *setup = &engine->setup;
    sg_booster *booster = engine->booster = calloc(1, sizeof *booster);
    if (!booster)
        return sg_fail_memory(err);
    booster->engine = engine;
    booster->matrix = engine->idle_matrix;
    engine->idle_matrix = (sg_bin_matrix){0};
    booster->n_engine_threads = engine->team.n_threads;
    engine->team.n_threads = booster->most_threads = count_paying_threads(engine);
    booster->routes = (sg_routes){&setup->layout, {0, 1}};
    booster->n_growing = 1;
    booster->has_summaries = sg_has_summaries(&setup->layout, setup->shape);
    pthread_mutex_init(&booster->partial_lock, NULL);
    size_t n_blocks = 0;
    for (size_t i = 0; i < engine->n_shards; i++)
        n_blocks += engine->shards[i].n_blocks;
    booster->blocks = sg_pool_alloc(&booster->pool, n_blocks, sizeof(void *));
    SG_POOL_NEW(&booster->pool, booster->threads, (size_t)engine->team.n_threads);
    booster->used_evaluations = sg_pool_alloc(&booster->pool, (size_t)engine->team.n_threads, sizeof(void *));
    SG_POOL_NEW(&booster->pool, booster->largest, setup->n_gradients);
    SG_POOL_NEW(&booster->pool, booster->softness, engine->model->objective.n_outputs);
    SG_POOL_NEW(&booster->pool, booster->quanta, setup->trees_per_round * setup->n_planes);
    SG_POOL_NEW(&booster->pool, booster->routed, setup->trees_per_round);
    if (booster->pool.failed)
        return sg_fail_memory(err);
    for (size_t t = 0; t < setup->trees_per_round; t++)
        booster->routed[t].routes.layout = &setup->layout;
    list_blocks(booster, false);
    size_t n_training_blocks = booster->n_blocks;
    list_blocks(booster, true);
    SG_TRY(
        sg_bin_matrix_init(&booster->matrix, setup, booster->blocks, n_training_blocks, engine->team, err));
    booster->max_batch_nodes =
        sg_setup_most_searched(setup, booster->matrix.window_blocks >= n_training_blocks);
    if (!SG_POOL_NEW(&booster->pool, booster->results, booster->max_batch_nodes))
        return sg_fail_memory(err);
    SG_TRY(sg_parallel_ranges(engine->team, (size_t)engine->team.n_threads, init_thread, booster, err));
    SG_TRY(sg_grower_new(setup, booster->max_batch_nodes, &booster->grower, err));
    return sg_histograms_new(&booster->matrix, engine->team, engine->cpu,
                             engine->histogram_bytes - engine->partials.n_bytes, &booster->histograms, err);
}

sg_status sg_booster_start_tree(sg_booster *booster, sg_error *err)
{
    const sg_setup *setup = &booster->engine->setup;
    for (uint32_t t = 0; t < booster->n_growing; t++) {
        size_t output = (booster->n_trees + t) % setup->trees_per_round;
        sg_pair *quanta = booster->quanta + t * setup->n_planes;
        booster->routed[t].routes.place = (sg_tree_place){t, booster->n_growing};
        SG_TRY(sg_setup_quanta(setup, &booster->largest[output], quanta, err));
        SG_TRY(sg_grower_start(booster->grower, booster->n_trees + t, quanta, err));
        if (sg_grower_features(booster->grower))
            sg_bin_matrix_pick(&booster->matrix, output, sg_grower_features(booster->grower));
    }
    return SG_OK;
}

static sg_status route_block(void *context, size_t index, int thread, sg_error *err)
{
    const sg_booster *booster = context;
    sg_router *router = booster->threads[thread].router;
    sg_row_block *block = booster->blocks[index];
    size_t trees_per_round = booster->engine->setup.trees_per_round;
    if (!booster->is_started) {
        if (booster->engine->model->params.subsample < 1 && booster->n_trees % trees_per_round == 0)
            SG_TRY(sg_sample_rows(&booster->matrix, block, booster->n_trees / trees_per_round,
                                  booster->sampling_scale, err));
        sg_bin_matrix_cut_limbs(&booster->matrix, block, booster->n_trees % trees_per_round, booster->quanta);
        return sg_route_start(router, block, booster->n_growing, err);
    }
    for (size_t t = 0; t < booster->n_growing; t++)
        SG_TRY(sg_route_along(router, block, &booster->routed[t].routes, err));
    return SG_OK;
}

sg_status sg_booster_build_histograms(sg_booster *booster, sg_histogram_request request, sg_error *err)
{
    request.quanta = booster->quanta;
    request.n_trees = booster->n_growing;
    request.context = booster;
    for (size_t t = 0; booster->is_started && t < booster->n_growing; t++)
        SG_TRY(sg_routes_of_batch(&booster->routed[t].routes, &request.trees[t], &request.batches[t], err));
    SG_TRY(sg_parallel_ranges(booster->engine->team, booster->matrix.n_blocks, route_block, booster, err));
    booster->is_started = true;
    return sg_histograms_build(booster->histograms, &request, booster->engine->team, err);
}

sg_summary_scope sg_booster_summary_scope(const sg_booster *booster)
{
    sg_summary_scope scope =
        sg_tree_group_scope(&booster->group, &booster->engine->setup, booster->engine->cpu);
    scope.n_nodes = booster->is_started ? scope.n_nodes : 0;
    return scope;
}
