/* What happens between trees: margins, metrics and gradients. A thread takes a block through all three. */
#include "boost/engine/booster.h"
#include "common/base/system.h"

typedef struct {
    sg_booster *booster;
    uint32_t n_trees; /* To add, by the booster's routes. */
    unsigned flags;
} scoring_pass;

/* The mean size of the leaves' values by cover, taken over square roots so that a leaf of outliers counts
 * little. */
static double typical_step(const sg_routed_tree *routed, const sg_tree *tree, size_t value)
{
    double sum = 0, cover = 0;
    for (const uint32_t *at = routed->reachable; at < routed->reachable + routed->n_reachable; at++) {
        const sg_tree_node *node = &tree->nodes[*at];
        if (node->left)
            continue;
        sum += (double)node->cover * sqrtf(fabsf(tree->values[(size_t)*at * tree->n_values + value]));
        cover += node->cover;
    }
    return cover > 0 ? (sum / cover) * (sum / cover) : 0;
}

/* A bare sign treats a row that the next step will carry past its label like one that is far off. So the
 * softness is a few of the last tree's steps. It shrinks as they do, which brings back the true gradient. */
static sg_status note_tree(sg_booster *booster, sg_routed_tree *routed, const sg_tree *tree, sg_error *err)
{
    const double n_steps = 4;
    const sg_model *model = booster->engine->model;
    if (!SG_GROW(routed->reachable, routed->reachable_capacity, tree->n_nodes))
        return sg_fail_memory(err);
    routed->n_reachable = sg_tree_reachable(tree, routed->reachable);
    for (size_t value = 0, output = tree->first_output; value < tree->n_values; value++, output++)
        if (sg_part_of_output(&model->objective, output)->head->leaf_quantile)
            booster->softness[output] =
                n_steps * typical_step(routed, tree, value) / model->params.learning_rate;
    return SG_OK;
}

sg_status sg_booster_note_tree(sg_booster *booster, const sg_tree *tree, sg_error *err)
{
    return note_tree(booster, booster->routed, tree, err);
}

/* Fades the gradients of rows whose error is small beside the softness. */
static void soften_gradients(const sg_head_batch *batch, size_t k, double softness, float *g)
{
    const float *margins = batch->margins + k * batch->stride;
    for (size_t i = 0; i < batch->n_rows; i++) {
        double error = (double)margins[i] - batch->labels[i];
        g[i] *= (float)(fabs(error) / sqrt(error * error + softness * softness));
    }
}

/* Puts the entries below the diagonal of a part's hessian in their planes. All others stay 0. */
static void store_cross_hessians(const sg_booster *booster, const sg_part *part, const sg_head_batch *batch,
                                 size_t position, const float *weights, const sg_booster_thread *own)
{
    size_t n_outputs = booster->engine->setup.shape.n_outputs;
    part->head->gradients[booster->engine->cpu](batch, own->g, own->h); /* Without the loss weight. */
    for (size_t a = 1; a < part->n_outputs; a++) {
        for (size_t b = 0; b < a; b++) {
            size_t row = part->first_output + a, entry = row * (row - 1) / 2 + part->first_output + b;
            size_t plane = n_outputs + entry / 2;
            float *out = (float *)sg_bin_matrix_gradients(&booster->matrix, plane, position) + entry % 2,
                  largest = 0;
            part->head->cross_hessians(batch, own->g, a, b, own->h);
            for (size_t i = 0; i < batch->n_rows; i++) {
                out[2 * i] = own->h[i] * (float)part->loss_weight * (weights ? weights[i] : 1);
                largest = SG_MAX(largest, fabsf(out[2 * i]));
            }
            own->largest[plane] = sg_larger_gradient(own->largest[plane], (sg_gradient){largest, largest});
        }
    }
}

static sg_status compute_gradients(const sg_booster *booster, const sg_row_block *block,
                                   const sg_booster_thread *own, sg_error *err)
{
    const sg_objective *objective = &booster->engine->model->objective;
    sg_cpu_level cpu = booster->engine->cpu;
    if (objective->hooks && objective->hooks->head_takes_all_rows)
        return SG_OK;
    sg_scored_rows rows = sg_row_block_scored(block);
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        for (size_t first = 0; first < rows.n_rows;) {
            sg_head_batch batch = sg_objective_batch(objective, p, &rows, first, own->head_scratch);
            SG_TRY(sg_objective_gradients(objective, p, cpu, &rows, &batch, own->g, own->h, err));
            for (size_t k = 0; part->head->leaf_quantile && k < part->n_outputs; k++)
                if (booster->softness[part->first_output + k] > 0)
                    soften_gradients(&batch, k, booster->softness[part->first_output + k],
                                     own->g + k * batch.n_rows);
            for (size_t k = 0, output = part->first_output; k < part->n_outputs; k++, output++)
                sg_weigh[cpu](sg_bin_matrix_gradients(&booster->matrix, output, block->position + first),
                              booster->matrix.gradient_stride, own->g + k * batch.n_rows,
                              own->h + k * batch.n_rows, rows.weights ? rows.weights + first : NULL,
                              batch.n_rows, &own->largest[output]);
            if (booster->engine->setup.shape.full && part->head->cross_hessians)
                store_cross_hessians(booster, part, &batch, block->position + first,
                                     rows.weights ? rows.weights + first : NULL, own);
            first += batch.n_rows;
        }
    }
    return SG_OK;
}

static sg_status score_block(void *context, size_t index, int thread, sg_error *err)
{
    const scoring_pass *pass = context;
    const sg_booster *booster = pass->booster;
    const sg_booster_thread *own = &booster->threads[thread];
    sg_row_block *block = booster->blocks[index];
    for (uint32_t t = 0; t < pass->n_trees && block->n_trees == booster->n_trees + t; t++) {
        const sg_routed_tree *routed = &booster->routed[t];
        if (block->set || !booster->is_started)
            SG_TRY(sg_route_start_all(block, routed->routes.place, err));
        SG_TRY(sg_route_finish(own->router, block, &routed->routes, routed->reachable, routed->n_reachable,
                               err));
    }
    sg_scratch_trim(block->scratch);
    if (!block->set && (pass->flags & SG_ROUND_GRADIENTS))
        SG_TRY(compute_gradients(booster, block, own, err));
    uint32_t set = block->evaluated.set;
    bool is_watched = set + 1 == booster->engine->n_sets || block->folds;
    if (block->evaluated.n_rows && (pass->flags & (SG_ROUND_STARTING_LOSS | SG_ROUND_LOSS_ONLY)) &&
        is_watched)
        return sg_evaluation_add_loss(own->evaluations[set],
                                      sg_row_block_evaluated(block, &booster->engine->model->objective), err);
    if (!block->evaluated.n_rows || (pass->flags & SG_ROUND_LOSS_ONLY) ||
        !(pass->flags & (set ? SG_ROUND_ENDS : SG_ROUND_TRAINING_METRICS)))
        return SG_OK;
    return sg_evaluation_add(own->evaluations[set],
                             sg_row_block_evaluated(block, &booster->engine->model->objective), err);
}

static sg_status write_evaluations(sg_booster *booster, sg_buf *partial, sg_error *err)
{
    const sg_engine *engine = booster->engine;
    sg_evaluation **used = booster->used_evaluations;
    for (size_t set = 0; set < engine->n_sets; set++) {
        size_t n_used = 0;
        for (int thread = 0; thread < engine->team.n_threads; thread++)
            if (sg_evaluation_n_rows(booster->threads[thread].evaluations[set]))
                used[n_used++] = booster->threads[thread].evaluations[set];
        if (!n_used)
            continue;
        SG_TRY(sg_evaluation_gather(used, n_used, engine->team, err));
        sg_buf_uint(partial, set);
        SG_TRY(sg_evaluation_write(*used, partial, err));
        sg_evaluation_reset(*used);
    }
    return SG_OK;
}

static sg_status count_sizes(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const sg_booster *booster = context;
    sg_count_gradient_sizes(&booster->matrix, booster->blocks[index], booster->threads[thread].sizes);
    return SG_OK;
}

/* The scale holds if this worker has every shard. Otherwise the next SUMMARIZE brings that of all. */
static sg_status write_sizes(sg_booster *booster, unsigned flags, sg_buf *partial, sg_error *err)
{
    const sg_engine *engine = booster->engine;
    sg_gradient_sizes *all = booster->threads->sizes;
    for (int thread = 0; thread < engine->team.n_threads; thread++)
        *booster->threads[thread].sizes = (sg_gradient_sizes){0};
    if (flags & SG_ROUND_GRADIENTS)
        SG_TRY(sg_parallel_ranges(engine->team, booster->matrix.n_blocks, count_sizes, booster, err));
    for (int thread = 1; thread < engine->team.n_threads; thread++)
        for (size_t cell = 0; cell < SG_N_SIZE_CELLS; cell++)
            all->counts[cell] += booster->threads[thread].sizes->counts[cell];
    booster->sampling_scale = sg_gradient_sizes_scale(all, &engine->model->params);
    sg_gradient_sizes_write(all, partial);
    return SG_OK;
}

static sg_status write_report(sg_booster *booster, unsigned flags, sg_buf *partial, sg_error *err)
{
    sg_engine *engine = booster->engine;
    size_t n_gradients = engine->setup.n_gradients;
    SG_TRY(sg_booster_call_on_all_rows(booster, flags, err));
    memset(booster->largest, 0, n_gradients * sizeof *booster->largest);
    for (sg_booster_thread *own = booster->threads; own < booster->threads + engine->team.n_threads; own++) {
        for (size_t k = 0; k < n_gradients; k++)
            booster->largest[k] = sg_larger_gradient(booster->largest[k], own->largest[k]);
        memset(own->largest, 0, n_gradients * sizeof *own->largest);
    }
    sg_buf_put(partial, booster->largest, n_gradients * sizeof *booster->largest);
    if (sg_samples_by_gradient(&engine->model->params))
        SG_TRY(write_sizes(booster, flags, partial, err));
    bool has_metrics = engine->n_sets > 1 || (flags & (SG_ROUND_TRAINING_METRICS | SG_ROUND_STARTING_LOSS));
    if (has_metrics)
        SG_TRY(write_evaluations(booster, partial, err));
    /* No thread holds anything between rounds. */
    engine->team.n_threads = sg_choose_threads(&engine->thread_choice, booster->most_threads, sg_now_us());
    return SG_OK;
}

sg_status sg_booster_report(sg_booster *booster, unsigned flags, sg_buf *partial, sg_error *err)
{
    SG_TRY(sg_parallel_ranges(booster->engine->team, booster->n_blocks, score_block,
                              &(scoring_pass){booster, 0, flags}, err));
    return write_report(booster, flags, partial, err);
}

sg_status sg_booster_add_tree(sg_booster *booster, const sg_tree *trees, unsigned flags, sg_buf *partial,
                              sg_error *err)
{
    uint32_t n_trees = booster->is_started ? booster->n_growing : 1;
    for (uint32_t t = 0; t < n_trees; t++) {
        sg_routed_tree *routed = &booster->routed[t];
        routed->routes.place = (sg_tree_place){t, n_trees};
        SG_TRY(note_tree(booster, routed, &trees[t], err));
        SG_TRY(sg_routes_of_tree(&routed->routes, &trees[t], routed->reachable, routed->n_reachable, err));
    }
    SG_TRY(sg_parallel_ranges(booster->engine->team, booster->n_blocks, score_block,
                              &(scoring_pass){booster, n_trees, flags}, err));
    booster->n_trees += n_trees;
    booster->is_started = false;
    return flags & SG_ROUND_ENDS ? write_report(booster, flags, partial, err) : SG_OK;
}
