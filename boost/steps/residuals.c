/* RESIDUALS: for heads whose leaves are quantiles, finds each leaf's a byte at a time
 * (boost/trees/quantile_leaves.h).
 * Request: the tree, and the bytes known so far. Partial: each leaf's weights by the next byte. Next:
 * FINISH. */
#include "boost/steps/steps.h"

sg_status sg_ask_residuals(sg_trainer *trainer, sg_error *err)
{
    if (trainer->refit.is_done)
        return sg_ask_finish(trainer, err);
    sg_refit_write(&trainer->refit, sg_start_request(trainer, (sg_StepHeader){SG_STEP_RESIDUALS}));
    return SG_OK;
}

/* They lie in the blocks' order, so a leaf's are side by side. */
typedef struct sg_residual {
    uint32_t key;
    float weight;
} residual;

static sg_status list_residuals(void *context, size_t index, int thread, sg_error *err)
{
    const sg_booster *booster = context;
    const sg_refit *refit = &booster->refit;
    sg_row_block *block = booster->blocks[index];
    SG_TRY(sg_route_along(booster->threads[thread].router, block, &booster->routes, err));
    if (refit->pass > 0)
        return SG_OK;
    size_t output = refit->tree->first_output + refit->value;
    const float *labels = block->labels + sg_refit_part(refit) * block->stride,
                *margins = block->margins.floats + output * block->stride;
    /* These heads train with the row's weight in place of a hessian. */
    const sg_gradient *gradients = sg_bin_matrix_gradients(&booster->matrix, output, block->position);
    for (size_t i = 0; i < block->n_sampled; i++) {
        size_t row = block->order[i];
        booster->residuals[block->position + i] = (residual){
            sg_float_key(labels[row] - margins[row]), gradients[row * booster->matrix.gradient_stride].h};
    }
    return SG_OK;
}

typedef struct {
    const sg_booster *booster;
    size_t first_block, end_block;
} block_window;

static sg_status weigh_leaf(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread, (void)err;
    const block_window *window = context;
    const sg_booster *booster = window->booster;
    sg_scratch_trim(booster->matrix.scratch);
    const sg_refit *refit = &booster->refit;
    sg_refit_leaf *leaf = &refit->leaves[index];
    unsigned shift = 24 - 8 * (unsigned)refit->pass;
    double rounder = sg_rounder(sg_refit_quantum(refit, index, booster->quanta));
    for (size_t upper = 0; upper <= (leaf->keys[0] != leaf->keys[1]); upper++) {
        double *weights = refit->weights[index][upper];
        uint32_t known = leaf->keys[upper];
        for (size_t b = window->first_block; b < window->end_block; b++) {
            sg_segment segment = booster->blocks[b]->segments[leaf->node];
            leaf->n_rows += refit->pass == 0 ? segment.end - segment.begin : 0;
            const residual *rows = booster->residuals + booster->blocks[b]->position;
            for (size_t i = segment.begin; i < segment.end; i++) {
                uint32_t digit = (rows[i].key ^ known) >> shift;
                if (digit < SG_REFIT_DIGITS)
                    weights[digit] += (rows[i].weight + rounder) - rounder;
            }
        }
    }
    return SG_OK;
}

sg_status sg_booster_weigh_residuals(sg_booster *booster, sg_error *err)
{
    if (!booster->residuals && !SG_SCRATCH_NEW(booster->matrix.scratch, SG_ARRAY_WRITTEN, &booster->pool,
                                               booster->residuals, booster->matrix.n_rows))
        return sg_fail_memory(err);
    const sg_refit *refit = &booster->refit;
    SG_TRY(sg_routes_of_tree(&booster->routes, refit->tree, refit->nodes, refit->n_nodes, err));
    SG_TRY(sg_parallel_for(booster->engine->team, booster->matrix.n_blocks, list_residuals, booster, err));
    size_t n_blocks = booster->matrix.n_blocks,
           n_windows =
               sg_scratch_n_windows(booster->matrix.scratch, booster->matrix.n_rows * sizeof(residual));
    for (size_t i = 0; i < n_windows; i++) {
        block_window window = {booster, n_blocks * i / n_windows, n_blocks * (i + 1) / n_windows};
        SG_TRY(sg_parallel_for(booster->engine->team, refit->n_leaves, weigh_leaf, &window, err));
    }
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    sg_refit *refit = &booster->refit;
    if (!booster->is_started || booster->group.n_trees != 1)
        return sg_fail(err, SG_ECORRUPT, "a request for residuals is out of order");
    SG_TRY(sg_refit_read(refit, &engine->setup, booster->group.received, request, err));
    if (refit->value >= engine->setup.shape.n_outputs ||
        refit->tree->first_output != booster->n_trees % engine->setup.trees_per_round)
        return sg_fail(err, SG_ECORRUPT, "a request for residuals is out of order");
    SG_TRY(sg_booster_weigh_residuals(booster, err));
    sg_refit_write_weights(refit, booster->quanta, engine->cpu, partial);
    return SG_OK;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    sg_refit_merge_weights(&trainer->refit, trainer->quanta, trainer->cpu, partial);
    return SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    sg_refit_narrow(&trainer->refit);
    return sg_ask_residuals(trainer, err);
}

const sg_step_type sg_step_residuals = {SG_NEEDS_BOOSTER, compute, merge, advance};
