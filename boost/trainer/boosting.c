/* The steps of a round. */
#include "boost/trainer/state.h"
#include "common/base/system.h"

/* Each has scratch of its own, and a batch has few nodes. */
enum { MOST_SEARCH_THREADS = 16 };

static void clear_report(sg_trainer *trainer)
{
    memset(trainer->largest, 0, trainer->setup.n_gradients * sizeof *trainer->largest);
    for (size_t set = 0; set < trainer->n_sets; set++)
        sg_evaluation_reset(trainer->evaluations[set]);
}

sg_status sg_merge_report(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    for (size_t k = 0; k < trainer->setup.n_gradients; k++) {
        sg_gradient largest;
        sg_cursor_get(partial, &largest, sizeof largest);
        trainer->largest[k] = sg_larger_gradient(trainer->largest[k], largest);
    }
    while (partial->left)
        SG_TRY(sg_evaluation_merge_from(trainer->evaluations[sg_cursor_below(partial, trainer->n_sets)],
                                        partial, err));
    return SG_OK;
}

sg_status sg_ask_sync(sg_trainer *trainer, sg_error *err)
{
    (void)err;
    const sg_forest *forest = &trainer->model->forest;
    sg_buf *request = sg_trainer_ask(trainer, SG_STEP_SYNC);
    sg_write_first_rows(trainer, request);
    sg_buf_sized(request, trainer->written_setup);
    sg_buf_uint(request, forest->count);
    for (size_t t = 0; t < forest->count; t++)
        sg_tree_write(&forest->trees[t], request);
    clear_report(trainer);
    return SG_OK;
}

/* Asks for the step that ends the round. */
static sg_buf *ask_round_end(sg_trainer *trainer, sg_step_kind step)
{
    bool last = sg_trainer_n_rounds_done(trainer) + 1 == (uint64_t)trainer->model->params.rounds;
    sg_buf *request = sg_trainer_ask(trainer, step);
    sg_buf_uint(request, SG_ROUND_ENDS | (!last                  ? SG_ROUND_GRADIENTS
                                          : trainer->n_sets == 1 ? SG_ROUND_TRAINING_METRICS
                                                                 : 0));
    clear_report(trainer);
    return request;
}

/* Of the growing tree in its round. */
static size_t tree_place(const sg_trainer *trainer)
{
    return trainer->model->forest.count % trainer->setup.trees_per_round;
}

static sg_status ask_finish(sg_trainer *trainer, sg_error *err)
{
    const sg_tree *tree = sg_grower_tree(trainer->grower);
    SG_TRY(sg_trainer_add_tree(trainer, tree, err));
    if (tree_place(trainer) == 0)
        ask_round_end(trainer, SG_STEP_FINISH);
    else
        sg_buf_uint(sg_trainer_ask(trainer, SG_STEP_FINISH), 0);
    sg_tree_write(tree, &trainer->request);
    return SG_OK;
}

static sg_status ask_residuals(sg_trainer *trainer, sg_error *err)
{
    if (trainer->refit.is_done)
        return ask_finish(trainer, err);
    sg_refit_write(&trainer->refit, sg_trainer_ask(trainer, SG_STEP_RESIDUALS));
    return SG_OK;
}

static sg_status ask_next_batch(sg_trainer *trainer, sg_error *err)
{
    const sg_node_rules *rules;
    const sg_batch *batch = sg_grower_next(trainer->grower, &rules);
    if (!batch->n_nodes) {
        SG_TRY(sg_refit_start(&trainer->refit, &trainer->setup, sg_grower_tree(trainer->grower), err));
        return ask_residuals(trainer, err);
    }
    sg_buf *request = sg_trainer_ask(trainer, SG_STEP_SUMMARIZE);
    if (batch->expansions->parent == SG_NO_PARENT)
        sg_buf_put(request, &trainer->largest[tree_place(trainer)],
                   sg_shape_n_planes(trainer->setup.shape) * sizeof *trainer->largest);
    sg_batch_write(batch, sg_grower_tree(trainer->grower), request);
    sg_summary_search_start(trainer->search, rules, batch->n_nodes, request);
    return SG_OK;
}

static sg_status start_tree(sg_trainer *trainer, sg_error *err)
{
    const sg_setup *setup = &trainer->setup;
    if (!trainer->grower)
        SG_TRY(sg_grower_new(setup, &trainer->grower, err));
    if (!trainer->search)
        SG_TRY(
            sg_summary_search_new(&(sg_summary_scope){&setup->layout, setup->n_planes, setup->max_batch_nodes,
                                                      trainer->quanta, .cpu = trainer->cpu},
                                  SG_MIN(sg_thread_count(0), MOST_SEARCH_THREADS), &trainer->search, err));
    SG_TRY(sg_setup_quanta(setup, &trainer->largest[tree_place(trainer)], trainer->quanta, err));
    SG_TRY(sg_grower_start(trainer->grower, trainer->model->forest.count, trainer->quanta, err));
    return ask_next_batch(trainer, err);
}

sg_status sg_after_sync(sg_trainer *trainer, sg_error *err)
{
    if (!sg_trainer_n_rounds_done(trainer))
        SG_TRY(sg_trainer_note_starting_loss(trainer, err));
    if (!trainer->sole_owner)
        return start_tree(trainer, err);
    ask_round_end(trainer, SG_STEP_GROW);
    return SG_OK;
}

sg_status sg_merge_grown(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    for (size_t t = 0; t < trainer->setup.trees_per_round; t++)
        SG_TRY(sg_trainer_read_tree(trainer, partial, err));
    return sg_merge_report(trainer, partial, err);
}

sg_status sg_after_round(sg_trainer *trainer, sg_error *err)
{
    SG_TRY(sg_record_round(trainer, err));
    return sg_trainer_is_done(trainer) ? SG_OK : sg_after_sync(trainer, err);
}

sg_status sg_merge_summarize(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_summary_search_merge(trainer->search, partial, err);
}

sg_status sg_after_summarize(sg_trainer *trainer, sg_error *err)
{
    bool is_done;
    SG_TRY(sg_summary_search_request_bins(trainer->search, sg_trainer_ask(trainer, SG_STEP_FETCH_BINS),
                                          &is_done, err));
    if (!is_done)
        return SG_OK;
    SG_TRY(sg_grower_accept(trainer->grower, sg_summary_search_results(trainer->search), err));
    return ask_next_batch(trainer, err);
}

sg_status sg_merge_fetch_bins(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_summary_search_merge_bins(trainer->search, partial);
    return SG_OK;
}

sg_status sg_merge_residuals(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_refit_merge_weights(&trainer->refit, trainer->quanta, trainer->cpu, partial);
    return SG_OK;
}

sg_status sg_after_residuals(sg_trainer *trainer, sg_error *err)
{
    sg_refit_narrow(&trainer->refit);
    return ask_residuals(trainer, err);
}

sg_status sg_merge_finish(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return tree_place(trainer) == 0 ? sg_merge_report(trainer, partial, err) : SG_OK;
}

sg_status sg_after_finish(sg_trainer *trainer, sg_error *err)
{
    return tree_place(trainer) == 0 ? sg_after_round(trainer, err) : start_tree(trainer, err);
}
