/* SUMMARIZE: workers build the histograms of a batch of nodes, and send summaries that bound each split's
 * score. Request: for roots, the group's limits, the trees' largest gradients and any scale for sampling by
 * them; then see boost/trees/tree_group.h. Partial: see boost/splits/summaries.h. Next: FETCH_BINS. One
 * process has no need of this step: see grow_on_one_worker.c. */
#include <pthread.h>

#include "boost/histograms/packing.h"
#include "boost/steps/steps.h"
#include "common/base/system.h"

/* Each has scratch of its own, and a batch has few nodes. */
enum { MOST_SEARCH_THREADS = 16 };

static void write_batches(sg_trainer *trainer, sg_buf *request)
{
    sg_tree_group_write(&trainer->group, request);
    sg_summary_search_start(trainer->search,
                            sg_tree_group_scope(&trainer->group, &trainer->setup, trainer->cpu), 0, 1);
}

sg_status sg_ask_summarize(sg_trainer *trainer, sg_error *err)
{
    if (sg_tree_group_next(&trainer->group)) {
        write_batches(trainer, sg_start_request(trainer, (sg_StepHeader){SG_STEP_SUMMARIZE}));
        return SG_OK;
    }
    /* A tree whose leaves are refitted grows alone. */
    SG_TRY(sg_refit_start(&trainer->refit, &trainer->setup, sg_grower_tree(*trainer->group.growers), err));
    return sg_ask_residuals(trainer, err);
}

sg_status sg_start_trees(sg_trainer *trainer, sg_error *err)
{
    const sg_setup *setup = &trainer->setup;
    if (!trainer->search)
        SG_TRY(sg_summary_search_new(&setup->layout, setup->shape, setup->max_summarized_nodes,
                                     SG_MIN(sg_thread_count(0), MOST_SEARCH_THREADS), &trainer->search, err));
    size_t first = sg_trainer_tree_in_round(trainer),
           n_trees = sg_tree_group_size(setup, trainer->limits, first);
    for (size_t t = 0; t < n_trees; t++)
        SG_TRY(
            sg_setup_quanta(setup, &trainer->largest[first + t], trainer->quanta + t * setup->n_planes, err));
    SG_TRY(sg_tree_group_start(&trainer->group, setup, trainer->limits, trainer->model->forest.count,
                               trainer->quanta, err));
    sg_tree_group_next(&trainer->group);
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_SUMMARIZE});
    sg_group_limits_write(trainer->limits, request);
    sg_buf_put(request, &trainer->largest[first],
               n_trees * sg_shape_n_planes(setup->shape) * sizeof *trainer->largest);
    if (sg_samples_by_gradient(&trainer->model->params))
        sg_buf_put(request, &(float){sg_gradient_sizes_scale(&trainer->sizes, &trainer->model->params)},
                   sizeof(float));
    write_batches(trainer, request);
    return SG_OK;
}

static sg_status start_trees(sg_booster *booster, sg_cursor *request, sg_error *err)
{
    const sg_setup *setup = &booster->engine->setup;
    size_t first = booster->n_trees % setup->trees_per_round;
    sg_group_limits limits = sg_greatest_group_limits(setup);
    sg_group_limits_merge(&limits, request);
    booster->n_growing = sg_tree_group_size(setup, limits, first);
    for (size_t k = first; k < first + booster->n_growing * sg_shape_n_planes(setup->shape); k++) {
        sg_gradient anywhere;
        sg_cursor_get(request, &anywhere, sizeof anywhere);
        /* With less than our own, sums would outgrow what packing can hold. */
        booster->largest[k] = sg_larger_gradient(booster->largest[k], anywhere);
    }
    if (sg_samples_by_gradient(&setup->model->params))
        sg_cursor_get(request, &booster->sampling_scale, sizeof booster->sampling_scale);
    SG_TRY(sg_booster_start_tree(booster, err));
    return sg_tree_group_start(&booster->group, setup, limits, booster->n_trees, booster->quanta, err);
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
    sg_summary_scope scope = sg_booster_summary_scope(booster);
    size_t n_planes = sg_scope_n_planes(&scope);
    if (view->section == scope.layout->sections)
        memcpy(booster->group.own_totals + view->place * n_planes, view->totals,
               n_planes * sizeof *view->totals);
    sg_write_section_summary(&scope, view, sections);
    /* No thread waits for another's turn: it comes back with its next section. */
    if (!outlet->offer || sections->size < outlet->piece_bytes ||
        pthread_mutex_trylock(&booster->partial_lock))
        return;
    merge_sections(booster->partial, sections);
    if (!booster->partial->failed)
        outlet->offer(outlet->context, sg_buf_bytes(booster->partial));
    pthread_mutex_unlock(&booster->partial_lock);
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    sg_tree_group *group = &booster->group;
    if (!booster->is_started)
        SG_TRY(start_trees(booster, request, err));
    SG_TRY(sg_tree_group_read(group, !booster->is_started, request, err));
    booster->partial = partial;
    SG_TRY(sg_booster_build_histograms(booster,
                                       (sg_histogram_request){group->batches, group->received,
                                                              .visit = summarize_section,
                                                              .hold = booster->has_summaries},
                                       err));
    for (int thread = 0; thread < engine->team.n_threads; thread++)
        merge_sections(partial, &booster->threads[thread].report);
    sg_pack_finish(partial);
    return SG_OK;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_summary_search_merge(trainer->search, partial, err);
}

static sg_status merge_result(sg_trainer *trainer, sg_cursor *result, sg_error *err)
{
    (void)err;
    sg_summary_search_merge_results(trainer->search, result);
    return SG_OK;
}

const sg_step_type sg_step_summarize = {SG_NEEDS_BOOSTER, compute, merge, sg_ask_fetch_bins, merge_result};
