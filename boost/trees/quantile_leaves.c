/* Narrows down each leaf's quantile of residuals, and writes and merges the passes' messages. */
#include "boost/trees/quantile_leaves.h"

#include <stdlib.h>

#include "boost/histograms/packing.h"

enum { STEPS_PER_ROW = 8, SURE_ROWS = 10 };

size_t sg_refit_part(const sg_refit *refit)
{
    const sg_objective *objective = &refit->setup->model->objective;
    return (size_t)(sg_part_of_output(objective, refit->tree->first_output + refit->value) -
                    objective->parts);
}

static const sg_head *current_head(const sg_refit *refit)
{
    return refit->setup->model->objective.parts[sg_refit_part(refit)].head;
}

static double current_quantile(const sg_refit *refit)
{
    const sg_model *model = refit->setup->model;
    const sg_part *part = &model->objective.parts[sg_refit_part(refit)];
    return sg_part_quantile(part, refit->tree->first_output + refit->value - part->first_output,
                            part->head->leaf_quantile, &model->params);
}

/* Moves to the first value from `value` on whose head wants a quantile. */
static void seek(sg_refit *refit, size_t value)
{
    refit->value = value;
    while (refit->value < refit->tree->n_values && !current_head(refit)->leaf_quantile)
        refit->value++;
    refit->is_done = refit->value >= refit->tree->n_values;
    refit->pass = 0;
    for (size_t i = 0; i < refit->n_leaves; i++)
        refit->leaves[i] = (sg_refit_leaf){refit->leaves[i].node};
}

bool sg_refits_leaves(const sg_objective *objective)
{
    bool refits = false;
    for (size_t p = 0; p < objective->n_parts; p++)
        refits |= objective->parts[p].head->leaf_quantile != NULL;
    return refits;
}

sg_status sg_refit_start(sg_refit *refit, const sg_setup *setup, sg_tree *tree, sg_error *err)
{
    refit->setup = setup;
    refit->tree = tree;
    refit->n_leaves = 0;
    seek(refit, 0);
    if (refit->is_done)
        return SG_OK;
    size_t most_leaves = tree->n_nodes / 2 + 2;
    if (!SG_GROW(refit->nodes, refit->nodes_capacity, tree->n_nodes) ||
        !SG_GROW(refit->leaves, refit->leaves_capacity, most_leaves) ||
        !SG_GROW(refit->weights, refit->weights_capacity, most_leaves))
        return sg_fail_memory(err);
    refit->n_nodes = sg_tree_reachable(tree, refit->nodes);
    for (size_t i = 0; i < refit->n_nodes; i++)
        if (!tree->nodes[refit->nodes[i]].left)
            refit->leaves[refit->n_leaves++] = (sg_refit_leaf){refit->nodes[i]};
    memset(refit->weights, 0, refit->n_leaves * sizeof *refit->weights);
    return SG_OK;
}

void sg_refit_release(sg_refit *refit)
{
    free(refit->nodes);
    free(refit->leaves);
    free(refit->weights);
    *refit = (sg_refit){0};
}

/* The lower key is the first at which the running weight reaches the target; the upper, the first past it. */
static uint32_t pick_digit(const double *weights, bool upper, double *to_pass)
{
    uint32_t digit = 0;
    for (; digit + 1 < SG_REFIT_DIGITS; digit++) {
        if (weights[digit] > 0 && (upper ? weights[digit] > *to_pass : weights[digit] >= *to_pass))
            break;
        *to_pass -= weights[digit];
    }
    return digit;
}

static void narrow_leaf(const sg_refit *refit, sg_refit_leaf *leaf, double (*weights)[SG_REFIT_DIGITS])
{
    if (refit->pass == 0) {
        double total = 0;
        for (size_t digit = 0; digit < SG_REFIT_DIGITS; digit++)
            total += weights[0][digit];
        leaf->to_pass[0] = leaf->to_pass[1] = total * current_quantile(refit);
        leaf->is_empty = !(total > 0);
    }
    bool apart = leaf->keys[0] != leaf->keys[1];
    for (size_t upper = 0; upper < 2; upper++)
        leaf->keys[upper] |= pick_digit(weights[upper && apart], upper, &leaf->to_pass[upper])
                             << (24 - 8 * refit->pass);
}

static double quantile_of(const sg_refit_leaf *leaf)
{
    return leaf->is_empty ? 0 : ((double)sg_float_of_key(leaf->keys[0]) + sg_float_of_key(leaf->keys[1])) / 2;
}

/* The geometric mean of the leaves' steps, by rows, which a few wild leaves hardly move. */
static double typical_step(const sg_refit *refit)
{
    double sum = 0, n_rows = 0;
    for (const sg_refit_leaf *leaf = refit->leaves; leaf < refit->leaves + refit->n_leaves; leaf++) {
        double step = fabs(quantile_of(leaf));
        if (step > DBL_MIN) {
            sum += (double)leaf->n_rows * sg_ln(step);
            n_rows += (double)leaf->n_rows;
        }
    }
    return n_rows > 0 ? sg_exp(sum / n_rows) : 0;
}

/* The quantile of a handful of outliers is an outlier, so a leaf may move only so far for each of its rows,
 * unless it has many on both sides of its quantile. A heavy row counts as several. */
static void set_values(const sg_refit *refit)
{
    const sg_params *params = &refit->setup->model->params;
    const sg_tree *tree = refit->tree;
    double reach = STEPS_PER_ROW * typical_step(refit), quantile = current_quantile(refit);
    double rows_per_cover = tree->nodes->cover > 0 ? (double)refit->setup->n_rows / tree->nodes->cover : 0;
    for (const sg_refit_leaf *leaf = refit->leaves; leaf < refit->leaves + refit->n_leaves; leaf++) {
        double n_rows = fmax((double)leaf->n_rows, rows_per_cover * tree->nodes[leaf->node].cover);
        double bound = n_rows * fmin(quantile, 1 - quantile) >= SURE_ROWS ? INFINITY : reach * n_rows;
        if (params->max_step > 0)
            bound = fmin(bound, params->max_step);
        tree->values[(size_t)leaf->node * tree->n_values + refit->value] =
            (float)(params->learning_rate * sg_clamp(quantile_of(leaf), -bound, bound));
    }
}

void sg_refit_narrow(sg_refit *refit)
{
    for (size_t i = 0; i < refit->n_leaves; i++)
        narrow_leaf(refit, &refit->leaves[i], refit->weights[i]);
    memset(refit->weights, 0, refit->n_leaves * sizeof *refit->weights);
    if (++refit->pass < SG_REFIT_PASSES)
        return;
    set_values(refit);
    seek(refit, refit->value + 1);
}

void sg_refit_write(const sg_refit *refit, sg_buf *out)
{
    sg_tree_write(refit->tree, out);
    sg_buf_uint(out, refit->value);
    sg_buf_uint(out, refit->pass);
    for (size_t i = 0; i < refit->n_leaves; i++)
        sg_buf_put(out, refit->leaves[i].keys, sizeof refit->leaves[i].keys);
}

sg_status sg_refit_read(sg_refit *refit, const sg_setup *setup, sg_tree *tree, sg_cursor *in, sg_error *err)
{
    SG_TRY(sg_tree_read(tree, in, setup->model->schema, setup->model->objective.n_outputs, err));
    SG_TRY(sg_refit_start(refit, setup, tree, err));
    seek(refit, sg_cursor_below(in, tree->n_values));
    refit->pass = sg_cursor_below(in, SG_REFIT_PASSES);
    for (size_t i = 0; i < refit->n_leaves; i++)
        sg_cursor_get(in, refit->leaves[i].keys, sizeof refit->leaves[i].keys);
    if (refit->is_done)
        sg_cursor_fail(in);
    return sg_cursor_finish(in, "request for residuals", err);
}

double sg_refit_quantum(const sg_refit *refit, size_t leaf, const sg_pair *quanta)
{
    float cover = refit->tree->nodes[refit->leaves[leaf].node].cover;
    return fmin(quanta[refit->value].h, cover > 0 ? sg_quantum(cover, refit->setup->n_rows) : INFINITY);
}

void sg_refit_write_weights(const sg_refit *refit, const sg_pair *quanta, sg_cpu_level cpu, sg_buf *out)
{
    for (size_t i = 0; i < refit->n_leaves; i++) {
        double quantum = sg_refit_quantum(refit, i, quanta);
        if (refit->pass == 0)
            sg_buf_uint(out, refit->leaves[i].n_rows);
        sg_pack[cpu]((const sg_pair *)refit->weights[i], SG_REFIT_DIGITS, (sg_pair){quantum, quantum}, out);
    }
    sg_pack_finish(out);
}

void sg_refit_merge_weights(sg_refit *refit, const sg_pair *quanta, sg_cpu_level cpu, sg_cursor *in)
{
    for (size_t i = 0; i < refit->n_leaves; i++) {
        double quantum = sg_refit_quantum(refit, i, quanta);
        if (refit->pass == 0)
            refit->leaves[i].n_rows += sg_cursor_uint(in);
        sg_unpack_add[cpu]((sg_pair *)refit->weights[i], SG_REFIT_DIGITS, (sg_pair){quantum, quantum}, in);
    }
    sg_unpack_finish(in);
}
