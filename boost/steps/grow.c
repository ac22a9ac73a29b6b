/* GROW: a worker that has every shard grows a whole round alone. Each batch of nodes goes through
 * boost/histograms/build.c, whose sections search_section searches.
 * Request: only the header. Partial: the round's trees, and a report (round.c). Next: another round. */
#include "boost/steps/steps.h"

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
    SG_TRY(sg_booster_build_histograms(
        booster, (sg_histogram_request){batch, sg_grower_tree(booster->grower), .visit = search_section},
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

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    (void)request;
    sg_booster *booster = engine->booster;
    unsigned flags = engine->step.round_flags;
    for (size_t t = 0; t < engine->setup.trees_per_round; t++) {
        SG_TRY(sg_booster_start_tree(booster, err));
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

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    for (size_t t = 0; t < trainer->setup.trees_per_round; t++)
        SG_TRY(sg_trainer_read_tree(trainer, partial, err));
    return sg_merge_report(trainer, partial, err);
}

const sg_step_type sg_step_grow = {SG_NEEDS_BOOSTER, compute, merge, sg_end_round};
