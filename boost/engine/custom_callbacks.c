/* Calls to a custom head or metric that takes all rows at once. Such a job has one engine, whose blocks of a
 * set are in the rows' order. */
#include "boost/engine/booster.h"
#include "model/heads/objective.h"

static sg_status compute_gradients(sg_booster *booster, sg_scored_rows *runs, sg_pool *pool, sg_error *err)
{
    const sg_objective *objective = &booster->engine->model->objective;
    const sg_bin_matrix *matrix = &booster->matrix;
    size_t count = objective->n_outputs * matrix->n_rows;
    float *g = sg_pool_alloc(pool, 2 * count, sizeof *g);
    if (!g)
        return sg_fail_memory(err);
    for (size_t b = 0; b < matrix->n_blocks; b++)
        runs[b] = sg_row_block_scored(matrix->blocks[b]);
    SG_TRY(sg_custom_gradients(objective, runs, matrix->n_blocks, g, g + count, err));
    for (size_t i = 0; objective->parts->loss_weight != 1 && i < 2 * count; i++)
        g[i] *= (float)objective->parts->loss_weight;
    for (size_t k = 0; k < objective->n_outputs; k++)
        sg_weigh[booster->engine->cpu](sg_bin_matrix_gradients(matrix, k, 0), matrix->gradient_stride,
                                       g + k * matrix->n_rows, g + count + k * matrix->n_rows, NULL,
                                       matrix->n_rows, &booster->threads->largest[k]);
    return SG_OK;
}

static sg_status evaluate(sg_booster *booster, uint32_t set, sg_scored_rows *runs, sg_error *err)
{
    size_t n_runs = 0;
    for (size_t b = 0; b < booster->n_blocks; b++)
        if (booster->blocks[b]->evaluated.set == set && booster->blocks[b]->evaluated.n_rows)
            runs[n_runs++] = booster->blocks[b]->evaluated;
    /* An evaluation is reported only if it has rows. */
    for (int thread = 0; thread < booster->engine->team.n_threads; thread++)
        if (sg_evaluation_n_rows(booster->threads[thread].evaluations[set]))
            return sg_evaluation_add_custom(booster->threads[thread].evaluations[set], runs, n_runs, err);
    return SG_OK;
}

sg_status sg_booster_call_on_all_rows(sg_booster *booster, unsigned flags, sg_error *err)
{
    const sg_hooks *hooks = booster->engine->hooks;
    if (!hooks)
        return SG_OK;
    SG_SCOPED(sg_pool) pool = {0};
    sg_scored_rows *runs = sg_pool_alloc(&pool, booster->n_blocks, sizeof *runs);
    SG_TRY(sg_memory_status(runs, err));
    for (uint32_t set = 0; hooks->metric_takes_all_rows && set < booster->engine->n_sets; set++)
        SG_TRY(evaluate(booster, set, runs, err));
    if (hooks->head_takes_all_rows && (flags & SG_ROUND_GRADIENTS))
        SG_TRY(compute_gradients(booster, runs, &pool, err));
    return SG_OK;
}
