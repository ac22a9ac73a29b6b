/* GROW: a worker that has every shard grows a whole round alone. Each batch of nodes goes through
 * boost/histograms/build.c, whose sections search_section searches.
 * Request: only the header. Partial: the round's trees, and a report (start_and_end_round.c). Next: another
 * round. */
#include "boost/steps/steps.h"

static void search_section(void *context, const sg_section_view *view)
{
    const sg_booster *booster = context;
    const sg_setup *setup = &booster->engine->setup;
    sg_booster_thread *own = &booster->threads[view->thread];
    sg_search_result *result = &own->results[view->place];
    if (!result->sums) {
        own->searched_places[own->n_searched++] = (uint32_t)view->place;
        *result = (sg_search_result){view->n_rows, .best.score = -INFINITY,
                                     .sums = own->result_sums + view->place * 2 * setup->n_planes};
        memcpy(result->sums, view->totals, setup->n_planes * sizeof *view->totals);
        sg_search_result_set_total(result, setup->shape);
    }
    sg_node_rules room;
    sg_search search = {sg_limit_leaf_rows(&booster->rules[view->place], result, &room), result,
                        booster->engine->cpu, own->search_scratch};
    sg_search_section(&search, view->section, view->slots, view->plane_stride);
}

static sg_status search_batch(sg_booster *booster, const sg_batch *batch, sg_error *err)
{
    sg_histogram_request request = {batch, sg_grower_tree(booster->grower), .visit = search_section,
                                    .min_weight = booster->rules->leaf.min_weight};
    SG_TRY(sg_booster_build_histograms(booster, request, err));
    for (size_t i = 0; i < batch->n_nodes; i++)
        booster->results[i].sums = NULL;
    for (int thread = 0; thread < booster->engine->team.n_threads; thread++) {
        for (sg_booster_thread *own = &booster->threads[thread]; own->n_searched;) {
            size_t place = own->searched_places[--own->n_searched];
            sg_search_result *found = &own->results[place], *best = &booster->results[place];
            if (!best->sums ||
                sg_split_beats(found->best.score, found->best.feature, found->best.rank, &best->best))
                *best = *found;
            found->sums = NULL;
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

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    (void)request;
    sg_booster *booster = engine->booster;
    unsigned flags = engine->step.round_flags;
    if (booster->is_started)
        return sg_fail(err, SG_ECORRUPT, "a request for a round came in the middle of a tree");
    for (size_t t = 0; t < engine->setup.trees_per_round; t++) {
        SG_TRY(sg_booster_start_tree(booster, err));
        for (const sg_batch *batch; (batch = sg_grower_next(booster->grower, &booster->rules))->n_nodes;) {
            SG_TRY(search_batch(booster, batch, err));
            SG_TRY(sg_grower_accept(booster->grower, booster->results, err));
        }
        SG_TRY(refit_leaves(booster, err));
        sg_tree_write(sg_grower_tree(booster->grower), partial);
        SG_TRY(sg_booster_add_tree(booster, sg_grower_tree(booster->grower),
                                   t + 1 == engine->setup.trees_per_round ? flags : 0, partial, err));
    }
    return SG_OK;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    for (size_t t = 0; t < trainer->setup.trees_per_round; t++)
        SG_TRY(sg_trainer_read_tree(trainer, partial, err));
    return sg_merge_report(trainer, partial, err);
}

const sg_step_type sg_step_grow = {SG_NEEDS_BOOSTER, compute, merge, sg_end_round};
