/* SUMMARIZE: workers build the histograms of a batch of nodes, and send summaries that bound each split's
 * score. Request: the nodes' constraints, for reducers; for a root the largest gradients; the nodes, their
 * parents' splits and their mean gradients. Partial: see boost/splits/summary_search.h. Next: FETCH_BINS.
 *
 * To follow a histogram from rows to a split, start at `compute` below and read on in:
 *   boost/histograms/build.c        lists each node's rows
 *   boost/kernels/histogram.c       sums their gradients by bin
 *   boost/splits/summary_search.c   writes the summaries, merges them and finds the best split
 *   boost/trees/grower.c            puts that split into the tree */
#include <pthread.h>

#include "boost/histograms/packing.h"
#include "boost/steps/steps.h"
#include "common/base/system.h"

/* Each has scratch of its own, and a batch has few nodes. */
enum { MOST_SEARCH_THREADS = 16 };

static void write_batch(const sg_batch *batch, const sg_tree *tree, sg_buf *out)
{
    sg_buf_uint(out, batch->oldest_open);
    sg_buf_uint(out, batch->n_expansions);
    for (const sg_expansion *at = batch->expansions; at < batch->expansions + batch->n_expansions; at++) {
        sg_buf_uint(out, at->parent);
        sg_buf_uint(out, at->searched[0] | at->searched[1] << 1 | at->last << 2);
        if (at->parent != SG_NO_PARENT)
            sg_tree_write_split(tree, at->parent, out);
    }
}

sg_status sg_ask_summarize(sg_trainer *trainer, sg_error *err)
{
    const sg_node_rules *rules;
    const sg_batch *batch = sg_grower_next(trainer->grower, &rules);
    if (!batch->n_nodes) {
        SG_TRY(sg_refit_start(&trainer->refit, &trainer->setup, sg_grower_tree(trainer->grower), err));
        return sg_ask_residuals(trainer, err);
    }
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_SUMMARIZE});
    sg_grower_write_rules(trainer->grower, request);
    if (batch->expansions->parent == SG_NO_PARENT)
        sg_buf_put(request, &trainer->largest[sg_trainer_tree_in_round(trainer)],
                   sg_shape_n_planes(trainer->setup.shape) * sizeof *trainer->largest);
    write_batch(batch, sg_grower_tree(trainer->grower), request);
    for (size_t node = 0; node < batch->n_nodes; node++)
        sg_buf_put(request, &rules[node].mean_gradient, sizeof rules->mean_gradient);
    sg_summary_search_start(trainer->search, rules, batch->n_nodes, 0, 1);
    return SG_OK;
}

sg_status sg_start_tree(sg_trainer *trainer, sg_error *err)
{
    const sg_setup *setup = &trainer->setup;
    if (!trainer->grower)
        SG_TRY(sg_grower_new(setup, &trainer->grower, err));
    if (!trainer->search)
        SG_TRY(
            sg_summary_search_new(&(sg_summary_scope){&setup->layout, setup->n_planes, setup->max_batch_nodes,
                                                      trainer->quanta, .cpu = trainer->cpu},
                                  SG_MIN(sg_thread_count(0), MOST_SEARCH_THREADS), &trainer->search, err));
    SG_TRY(
        sg_setup_quanta(setup, &trainer->largest[sg_trainer_tree_in_round(trainer)], trainer->quanta, err));
    SG_TRY(sg_grower_start(trainer->grower, trainer->model->forest.count, trainer->quanta, err));
    return sg_ask_summarize(trainer, err);
}

/* Puts the splits of the batch's parents into the tree. */
static sg_status read_batch(sg_batch *batch, sg_tree *tree, const sg_setup *setup, sg_cursor *in,
                            sg_error *err)
{
    batch->oldest_open = sg_cursor_below(in, SG_MAX_NODES);
    batch->n_expansions = sg_cursor_below(in, setup->max_batch_nodes + 1);
    batch->n_nodes = 0;
    bool valid = batch->n_expansions > 0;
    for (sg_expansion *at = batch->expansions; valid && at < batch->expansions + batch->n_expansions; at++) {
        uint32_t parent = sg_cursor_below(in, SG_NO_PARENT + 1), flags = sg_cursor_below(in, 8);
        *at = (sg_expansion){parent, {flags & 1, flags & 2}, flags & 4};
        batch->n_nodes += at->searched[0] + at->searched[1];
        if (parent == SG_NO_PARENT) {
            valid = batch->n_expansions == 1 && flags % 4 == 1;
            continue;
        }
        valid = flags % 4 && parent < tree->n_nodes && !tree->nodes[parent].left;
        if (valid)
            SG_TRY(sg_tree_read_split(tree, parent, in, setup->model->schema, err));
        valid = valid && tree->nodes[parent].left;
    }
    if (!valid || batch->n_nodes > setup->max_batch_nodes)
        sg_cursor_fail(in);
    return in->failed ? sg_fail(err, SG_ECORRUPT, "malformed batch of nodes") : SG_OK;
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
    sg_write_section_summary(&scope, view, sections);
    if (!outlet->offer || sections->size < outlet->piece_bytes)
        return;
    pthread_mutex_lock(&booster->partial_lock);
    merge_sections(booster->partial, sections);
    if (!booster->partial->failed)
        outlet->offer(outlet->context, sg_buf_bytes(booster->partial));
    pthread_mutex_unlock(&booster->partial_lock);
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    sg_cursor_sized(request);
    if (!booster->is_started) {
        size_t output = booster->n_trees % engine->setup.trees_per_round;
        sg_gradient *largest = &booster->largest[output];
        for (size_t plane = 0; plane < sg_shape_n_planes(engine->setup.shape); plane++) {
            sg_gradient anywhere;
            sg_cursor_get(request, &anywhere, sizeof anywhere);
            /* With less than our own, sums would outgrow what packing can hold. */
            largest[plane] = sg_larger_gradient(largest[plane], anywhere);
        }
        SG_TRY(sg_booster_start_tree(booster, err));
        SG_TRY(sg_tree_start(&booster->received, (uint32_t)output, (uint32_t)engine->setup.shape.n_outputs,
                             err));
    }
    SG_TRY(read_batch(&booster->batch, &booster->received, &engine->setup, request, err));
    if (booster->is_started == (booster->batch.expansions->parent == SG_NO_PARENT))
        return sg_fail(err, SG_ECORRUPT, "a tree's batches are out of order");
    sg_cursor_get(request, booster->mean_gradients, booster->batch.n_nodes * sizeof *booster->mean_gradients);
    booster->partial = partial;
    SG_TRY(sg_booster_build_histograms(
        booster,
        (sg_histogram_request){&booster->batch, &booster->received, .visit = summarize_section, .hold = true},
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
