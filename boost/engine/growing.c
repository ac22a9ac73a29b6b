/* Growing trees: alone, or a batch of nodes at a time for the coordinator. */
#include "boost/engine/booster.h"
#include "boost/histograms/packing.h"
#include "boost/splits/distributed_search.h"

static sg_status start_tree(sg_booster *booster, sg_error *err)
{
    const sg_setup *setup = &booster->engine->setup;
    SG_TRY(sg_setup_quanta(setup, &booster->largest[booster->n_trees % setup->trees_per_round],
                           booster->quanta, err));
    SG_TRY(sg_grower_start(booster->grower, booster->n_trees, booster->quanta, err));
    if (sg_grower_features(booster->grower))
        sg_bin_matrix_pick(&booster->matrix, sg_grower_features(booster->grower));
    return SG_OK;
}

static sg_status route_block(void *context, size_t index, int thread, sg_error *err)
{
    const sg_booster *booster = context;
    sg_router *router = booster->threads[thread].router;
    uint64_t round = booster->n_trees / booster->engine->setup.trees_per_round;
    if (!booster->is_started)
        sg_bin_matrix_cut_limbs(&booster->matrix, booster->blocks[index],
                                booster->n_trees % booster->engine->setup.trees_per_round, booster->quanta);
    return booster->is_started ? sg_route_along(router, booster->blocks[index], &booster->routes, err)
                               : sg_route_start(router, booster->blocks[index], &round, err);
}

static sg_status expand(sg_booster *booster, sg_histogram_request order, sg_error *err)
{
    order.quanta = booster->quanta;
    order.context = booster;
    if (booster->is_started)
        SG_TRY(sg_routes_of_batch(&booster->routes, order.tree, order.batch, err));
    SG_TRY(sg_parallel_for(booster->engine->team, booster->matrix.n_blocks, route_block, booster, err));
    booster->is_started = true;
    return sg_histograms_build(booster->histograms, &order, booster->engine->team, err);
}

static void search_section(void *context, const sg_section_view *view)
{
    const sg_booster *booster = context;
    const sg_booster_thread *own = &booster->threads[view->thread];
    sg_search_result *result = &own->results[view->place];
    result->n_rows = view->n_rows;
    memcpy(result->sums, view->totals, booster->engine->setup.n_planes * sizeof *view->totals);
    sg_search_result_set_total(result, booster->engine->setup.shape);
    sg_search search = {&booster->rules[view->place], result, booster->engine->cpu, own->search_scratch};
    sg_search_section(&search, view->section, view->slots, view->plane_stride);
}

/* Leaves each node's best result with thread 0. */
static sg_status search_batch(sg_booster *booster, const sg_batch *batch, sg_error *err)
{
    sg_booster_thread *first = booster->threads, *end = first + booster->engine->team.n_threads;
    size_t n_sums = 2 * booster->engine->setup.n_planes;
    for (const sg_booster_thread *own = first; own < end; own++) {
        memset(own->result_sums, 0, batch->n_nodes * n_sums * sizeof *own->result_sums);
        for (size_t i = 0; i < batch->n_nodes; i++)
            own->results[i] =
                (sg_search_result){.best.score = -INFINITY, .sums = own->result_sums + i * n_sums};
    }
    SG_TRY(expand(booster,
                  (sg_histogram_request){batch, sg_grower_tree(booster->grower), .visit = search_section},
                  err));
    for (const sg_booster_thread *own = first + 1; own < end; own++) {
        for (size_t i = 0; i < batch->n_nodes; i++) {
            const sg_split *split = &own->results[i].best;
            if (!first->results[i].n_rows ||
                sg_split_beats(split->score, split->feature, split->rank, &first->results[i].best))
                first->results[i] = own->results[i];
        }
    }
    return SG_OK;
}

static sg_status refit_leaves(sg_booster *booster, sg_error *err)
{
    SG_TRY(sg_refit_start(&booster->refit, &booster->engine->setup, sg_grower_tree(booster->grower), err));
    for (; !booster->refit.is_done; sg_refit_narrow(&booster->refit))
        SG_TRY(sg_booster_weigh_residuals(booster, err));
    return SG_OK;
}

sg_status sg_step_grow(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    unsigned flags = sg_cursor_below(request, SG_ROUND_FLAG_VALUES);
    for (size_t t = 0; t < engine->setup.trees_per_round; t++) {
        SG_TRY(start_tree(booster, err));
        for (const sg_batch *batch; (batch = sg_grower_next(booster->grower, &booster->rules))->n_nodes;) {
            SG_TRY(search_batch(booster, batch, err));
            SG_TRY(sg_grower_accept(booster->grower, booster->threads->results, err));
        }
        SG_TRY(refit_leaves(booster, err));
        sg_tree_write(sg_grower_tree(booster->grower), partial);
        SG_TRY(sg_booster_add_tree(booster, sg_grower_tree(booster->grower),
                                   t + 1 == engine->setup.trees_per_round ? flags : 0, partial, err));
    }
    return SG_OK;
}

static sg_summary_scope scope_of(const sg_booster *booster)
{
    const sg_setup *setup = &booster->engine->setup;
    return (sg_summary_scope){
        &setup->layout,  setup->n_planes,         booster->is_started ? booster->batch.n_nodes : 0,
        booster->quanta, booster->mean_gradients, booster->engine->cpu};
}

static void merge_sections(sg_buf *partial, sg_buf *sections)
{
    sg_buf_put(partial, sections->data, sections->size);
    partial->failed |= sections->failed;
    sections->size = 0;
}

static void summarize_section(void *context, const sg_section_view *view)
{
    sg_booster *booster = context;
    const sg_outlet *outlet = &booster->engine->outlet;
    sg_buf *sections = &booster->threads[view->thread].report;
    sg_summary_scope scope = scope_of(booster);
    sg_write_section_summary(&scope, view, sections);
    if (!outlet->offer || sections->size < outlet->piece_bytes)
        return;
    pthread_mutex_lock(&booster->partial_lock);
    merge_sections(booster->partial, sections);
    if (!booster->partial->failed)
        outlet->offer(outlet->context, sg_buf_bytes(booster->partial));
    pthread_mutex_unlock(&booster->partial_lock);
}

sg_status sg_step_summarize(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    if (!booster->is_started) {
        size_t output = booster->n_trees % engine->setup.trees_per_round;
        sg_gradient *largest = &booster->largest[output];
        for (size_t plane = 0; plane < sg_shape_n_planes(engine->setup.shape); plane++) {
            sg_gradient anywhere;
            sg_cursor_get(request, &anywhere, sizeof anywhere);
            /* With less than our own, sums would outgrow what packing can hold. */
            largest[plane] = sg_larger_gradient(largest[plane], anywhere);
        }
        SG_TRY(start_tree(booster, err));
        SG_TRY(sg_tree_start(&booster->received, (uint32_t)output, (uint32_t)engine->setup.shape.n_outputs,
                             err));
    }
    SG_TRY(sg_batch_read(&booster->batch, &booster->received, &engine->setup, request, err));
    if (booster->is_started == (booster->batch.expansions->parent == SG_NO_PARENT))
        return sg_fail(err, SG_ECORRUPT, "a tree's batches are out of order");
    sg_cursor_get(request, booster->mean_gradients, booster->batch.n_nodes * sizeof *booster->mean_gradients);
    booster->partial = partial;
    SG_TRY(expand(
        booster,
        (sg_histogram_request){&booster->batch, &booster->received, .visit = summarize_section, .hold = true},
        err));
    for (int thread = 0; thread < engine->team.n_threads; thread++)
        merge_sections(partial, &booster->threads[thread].report);
    sg_pack_finish(partial);
    return SG_OK;
}

static const sg_pair *find_bins(void *context, size_t place, const sg_section *section, size_t lane,
                                size_t *stride)
{
    sg_booster *booster = context;
    const sg_bin_matrix *matrix = &booster->matrix;
    sg_searched_node searched = sg_histograms_searched(booster->histograms, place);
    *stride = searched.histogram ? SG_LANES : 1;
    if (searched.histogram)
        return searched.histogram + matrix->setup->layout.tiles[section->tile].first_slot +
               section->first_slot + lane;
    sg_pair *slots = memset(booster->reread_bins, 0, section->n_bins * sizeof *slots);
    for (size_t b = 0; b < matrix->n_blocks; b++) {
        const sg_row_block *block = matrix->blocks[b];
        sg_segment segment = block->segments[searched.node];
        const uint8_t *bins =
            sg_route_read_bins(booster->threads->router, block, section->features[lane], segment);
        sg_add_column(slots, bins, block->order + segment.begin, segment.end - segment.begin,
                      sg_bin_matrix_gradients(matrix, booster->received.first_output, block->position),
                      matrix->gradient_stride, *booster->quanta);
    }
    return slots;
}

sg_status sg_step_fetch_bins(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_summary_scope scope = scope_of(engine->booster);
    return sg_write_requested_bins(&scope, (sg_bin_source){find_bins, engine->booster}, request, partial,
                                   err);
}

sg_status sg_step_finish(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    unsigned flags = sg_cursor_below(request, SG_ROUND_FLAG_VALUES);
    SG_TRY(sg_tree_read(&booster->received, request, engine->model->schema,
                        engine->model->objective.n_outputs, err));
    return sg_booster_add_tree(booster, &booster->received, flags, partial, err);
}
