/* Takes blocks of rows through every split of every tree, depth first. shap_split.h has the mathematics. */
#include <stdlib.h>

#include "common/base/parallel.h"
#include "model/explain/explainer.h"
#include "model/explain/shap_split.h"

static sg_status allocate_scratch(const sg_explainer *explainer, sg_shap_scratch *scratch, sg_error *err)
{
    const sg_predictor *predictor = explainer->model->predictor;
    size_t n_rows = explainer->block_rows, n_levels = explainer->max_depth;
    sg_pool *pool = &scratch->pool;
    SG_POOL_NEW(pool, scratch->values,
                (predictor->n_columns + 1) * n_rows); /* One takes the unused features. */
    SG_POOL_NEW(pool, scratch->gains, predictor->n_columns * n_rows);
    SG_POOL_NEW(pool, scratch->totals, predictor->n_columns * n_rows);
    SG_POOL_NEW(pool, scratch->filters, predictor->n_columns);
    SG_POOL_NEW(pool, scratch->sides, n_levels * n_rows);
    SG_POOL_NEW(pool, scratch->no_sides, n_rows);
    SG_POOL_NEW(pool, scratch->pulls, n_levels * n_rows);
    SG_POOL_NEW(pool, scratch->points, (2 * n_levels + 1) * explainer->max_points * n_rows);
    SG_POOL_NEW(pool, scratch->category_sides,
                predictor->n_columns > predictor->n_numbers ? SG_MAX_CATEGORIES + 1 : 0);
    if (pool->failed)
        return sg_fail_memory(err);
    for (size_t column = 0; column < predictor->n_columns; column++)
        scratch->filters[column] = (sg_shap_filter){scratch->no_sides, 0, 1};
    return SG_OK;
}

static void load_dense(const sg_predictor *predictor, const sg_chunk *chunk, size_t first, size_t n_rows,
                       sg_shap_scratch *scratch)
{
    for (size_t column = 0; column < predictor->n_columns; column++) {
        sg_column_view view = chunk->columns[predictor->column_features[column]];
        for (size_t i = 0; i < scratch->n_rows; i++)
            scratch->values[column * scratch->n_rows + i] =
                sg_column_value(predictor, column, i < n_rows ? view.values[(first + i) * view.stride] : 0);
    }
}

static void load_sparse(const sg_model *model, const sg_chunk *chunk, size_t first, size_t n_rows,
                        sg_shap_scratch *scratch)
{
    const sg_predictor *predictor = model->predictor;
    for (size_t column = 0; column < predictor->n_columns; column++) {
        float absent = sg_column_value(predictor, column, model->schema->absent_value);
        for (size_t i = 0; i < scratch->n_rows; i++)
            scratch->values[column * scratch->n_rows + i] = absent;
    }
    for (size_t i = 0; i < n_rows; i++) {
        for (uint64_t at = chunk->row_starts[first + i]; at < chunk->row_starts[first + i + 1]; at++) {
            size_t column = predictor->feature_columns[chunk->entry_features[at]];
            scratch->values[column * scratch->n_rows + i] =
                sg_column_value(predictor, column, chunk->entry_values[at]);
        }
    }
}

/* One output of one tree. */
typedef struct {
    const sg_predictor *predictor;
    sg_shap_scratch *scratch;
    const sg_tree *tree;
    const float *leaves; /* Node i's value is leaves[i * tree->n_values]. */
    size_t n_points;
    const sg_quadrature_point *points;
} descent;

static void mark_categories(const descent *in, const sg_tree_node *node, float mark)
{
    in->scratch->category_sides[0] = node->missing_left ? mark : 0;
    for (size_t i = node->first_code; i < node->first_code + node->n_codes; i++)
        in->scratch->category_sides[in->tree->codes[i] + 1] = mark;
}

/* Turns a split by category into one of numbers at 0. They stand in `sides`, which the kernel overwrites. */
static void look_up_categories(const descent *in, const sg_tree_node *node, sg_shap_split *split)
{
    mark_categories(in, node, -1);
    for (size_t i = 0; i < split->n_rows; i++)
        split->sides[i] = in->scratch->category_sides[sg_float_bits(split->values[i])];
    mark_categories(in, node, 0);
    split->values = split->sides;
    split->threshold = 0;
}

static void fill(double *points, size_t count, double value)
{
    for (size_t i = 0; i < count; i++)
        points[i] = value;
}

/* `own` comes with the split's reach and leaves with its value. */
static void visit(const descent *in, const sg_tree_node *node, size_t level, double *own)
{
    sg_shap_scratch *scratch = in->scratch;
    const sg_tree *tree = in->tree;
    const sg_tree_node *children = &tree->nodes[node->left];
    size_t n_rows = scratch->n_rows, size = in->n_points * n_rows;
    size_t column = in->predictor->feature_columns[node->feature];
    sg_shap_filter above = scratch->filters[column];
    sg_shap_split split = {
        .n_rows = n_rows,
        .n_points = in->n_points,
        .points = in->points,
        .values = scratch->values + column * n_rows,
        .threshold = node->threshold,
        .missing_left = node->missing_left,
        .sides_above = above.sides,
        .side_above = above.side,
        .share_above = above.share,
        .left_share = sg_left_share(tree, node),
        .sides = scratch->sides + level * n_rows,
        .pulls = scratch->pulls + level * n_rows,
        .own = own,
        .children = {scratch->points + (2 * level + 1) * size, scratch->points + (2 * level + 2) * size},
        .leaves = {in->leaves[(size_t)node->left * tree->n_values],
                   in->leaves[(size_t)(node->left + 1) * tree->n_values]},
        .gains = scratch->gains + column * n_rows,
    };
    if (node->by_category)
        look_up_categories(in, node, &split);
    if (!children[0].left && !children[1].left) {
        sg_shap_last_split[in->predictor->cpu](&split);
        return;
    }
    sg_shap_descend[in->predictor->cpu](&split);
    for (int right = 0; right < 2; right++) {
        double share = right ? 1 - split.left_share : split.left_share;
        scratch->filters[column] = (sg_shap_filter){split.sides, right ? -1 : 1, above.share * share};
        if (children[right].left)
            visit(in, &children[right], level + 1, split.children[right]);
        else
            fill(split.children[right], size, split.leaves[right]);
    }
    scratch->filters[column] = above;
    sg_shap_ascend[in->predictor->cpu](&split);
}

/* Leaves the group's values in scratch->gains. */
static void explain_group(const sg_explainer *explainer, sg_shap_scratch *scratch, size_t output,
                          size_t group)
{
    const sg_model *model = explainer->model;
    fill(scratch->gains, model->predictor->n_columns * scratch->n_rows, 0);
    size_t first = group * explainer->group_trees;
    for (size_t t = first; t < SG_MIN(first + explainer->group_trees, model->forest.count); t++) {
        const sg_tree *tree = &model->forest.trees[t];
        size_t n_points = explainer->n_points[t];
        if (output < tree->first_output || output >= tree->first_output + tree->n_values || !n_points)
            continue;
        descent in = {
            model->predictor,          scratch, tree, tree->values + (output - tree->first_output), n_points,
            explainer->rules[n_points]};
        fill(scratch->points, n_points * scratch->n_rows, 1);
        visit(&in, tree->nodes, 0, scratch->points);
    }
}

/* Rows in blocks. With enough blocks a task is one of them, and else one group of trees for one output of
 * one. */
typedef struct {
    const sg_explainer *explainer;
    const sg_chunk *chunk;
    size_t first, n_rows, block_rows, n_groups;
    double *out;
    double *group_gains; /* By block, output and group. */
} row_pass;

static size_t rows_of_block(const row_pass *pass, size_t block)
{
    return SG_MIN(pass->n_rows - block * pass->block_rows, pass->block_rows);
}

static size_t n_gains(const row_pass *pass, size_t n_rows)
{
    return pass->explainer->model->predictor->n_columns * SG_ROUND_UP(n_rows, SG_SHAP_LANES);
}

static sg_status load_block(const row_pass *pass, size_t block, sg_shap_scratch *scratch, sg_error *err)
{
    const sg_model *model = pass->explainer->model;
    size_t first = pass->first + block * pass->block_rows, n_rows = rows_of_block(pass, block);
    if (!scratch->n_rows)
        SG_TRY(allocate_scratch(pass->explainer, scratch, err));
    scratch->n_rows = SG_ROUND_UP(n_rows, SG_SHAP_LANES);
    if (pass->chunk->columns)
        load_dense(model->predictor, pass->chunk, first, n_rows, scratch);
    else
        load_sparse(model, pass->chunk, first, n_rows, scratch);
    return SG_OK;
}

static void add_gains(double *restrict totals, const double *restrict gains, size_t count)
{
    for (size_t i = 0; i < count; i++)
        totals[i] += gains[i];
}

static void store_block(const row_pass *pass, size_t block, size_t output, const double *totals)
{
    const sg_explainer *explainer = pass->explainer;
    const sg_predictor *predictor = explainer->model->predictor;
    size_t n_rows = rows_of_block(pass, block), stride = SG_ROUND_UP(n_rows, SG_SHAP_LANES),
           width = explainer->width;
    for (size_t i = 0, row = block * pass->block_rows; i < n_rows; i++, row++) {
        double *out = pass->out + (row * explainer->model->objective.n_outputs + output) * width;
        if (width > predictor->n_columns + 1)
            fill(out, width, 0);
        for (size_t c = 0; c < predictor->n_columns; c++) {
            size_t feature = explainer->used[c];
            out[explainer->features == SG_EXPLAIN_USED ? c : feature] =
                totals[predictor->feature_columns[feature] * stride + i];
        }
        out[width - 1] =
            explainer->bases[output] + (pass->chunk->offsets ? pass->chunk->offsets[pass->first + row] : 0);
    }
}

static sg_status explain_block(void *context, size_t block, int thread, sg_error *err)
{
    const row_pass *pass = context;
    sg_shap_scratch *scratch = &pass->explainer->scratch[thread];
    SG_TRY(load_block(pass, block, scratch, err));
    size_t count = n_gains(pass, scratch->n_rows);
    for (size_t output = 0; output < pass->explainer->model->objective.n_outputs; output++) {
        fill(scratch->totals, count, 0);
        for (size_t group = 0; group < pass->n_groups; group++) {
            explain_group(pass->explainer, scratch, output, group);
            add_gains(scratch->totals, scratch->gains, count);
        }
        store_block(pass, block, output, scratch->totals);
    }
    return SG_OK;
}

static sg_status explain_one_group(void *context, size_t index, int thread, sg_error *err)
{
    const row_pass *pass = context;
    sg_shap_scratch *scratch = &pass->explainer->scratch[thread];
    size_t n_outputs = pass->explainer->model->objective.n_outputs, sum = index / pass->n_groups;
    SG_TRY(load_block(pass, sum / n_outputs, scratch, err));
    explain_group(pass->explainer, scratch, sum % n_outputs, index % pass->n_groups);
    memcpy(pass->group_gains + index * n_gains(pass, pass->block_rows), scratch->gains,
           n_gains(pass, scratch->n_rows) * sizeof *scratch->gains);
    return SG_OK;
}

static sg_status add_groups(void *context, size_t sum, int thread, sg_error *err)
{
    (void)thread, (void)err;
    const row_pass *pass = context;
    size_t n_outputs = pass->explainer->model->objective.n_outputs, stride = n_gains(pass, pass->block_rows);
    double *totals = pass->group_gains + sum * pass->n_groups * stride;
    for (size_t group = 1; group < pass->n_groups; group++)
        add_gains(totals, totals + group * stride, n_gains(pass, rows_of_block(pass, sum / n_outputs)));
    store_block(pass, sum / n_outputs, sum % n_outputs, totals);
    return SG_OK;
}

/* As many as leave this many blocks, up to the usual number. Longer blocks take less time for a row. */
static size_t rows_for_blocks(const row_pass *pass, size_t n_blocks)
{
    return SG_MIN(SG_ROUND_UP(SG_CEIL_DIV(pass->n_rows, n_blocks), SG_SHAP_LANES),
                  pass->explainer->block_rows);
}

sg_status sg_explain_rows(const sg_explainer *explainer, const sg_chunk *chunk, size_t first, size_t n_rows,
                          double *out, sg_error *err)
{
    enum { TASKS_PER_THREAD = 2, GAINS_PER_THREAD = 1 << 19 };
    const sg_model *model = explainer->model;
    sg_team team = {explainer->n_threads};
    row_pass pass = {explainer, chunk, first, n_rows, .out = out};
    pass.n_groups = SG_MAX(SG_CEIL_DIV(model->forest.count, explainer->group_trees), 1);
    size_t n_wanted = team.n_threads > 1 ? (size_t)team.n_threads * TASKS_PER_THREAD : 1,
           tasks_per_block = model->objective.n_outputs * pass.n_groups;
    if (!n_rows)
        return SG_OK;
    pass.block_rows = rows_for_blocks(&pass, SG_CEIL_DIV(n_wanted, tasks_per_block));
    size_t n_blocks = SG_CEIL_DIV(n_rows, pass.block_rows),
           n_kept = n_blocks * tasks_per_block * n_gains(&pass, pass.block_rows);
    if (n_blocks >= n_wanted || n_kept > (size_t)team.n_threads * GAINS_PER_THREAD) {
        pass.block_rows = rows_for_blocks(&pass, n_wanted);
        return sg_parallel_for(team, SG_CEIL_DIV(n_rows, pass.block_rows), explain_block, &pass, err);
    }
    if (!(pass.group_gains = malloc((n_kept + 1) * sizeof *pass.group_gains)))
        return sg_fail_memory(err);
    sg_status rc = sg_parallel_for(team, n_blocks * tasks_per_block, explain_one_group, &pass, err);
    if (rc == SG_OK)
        rc = sg_parallel_for(team, n_blocks * model->objective.n_outputs, add_groups, &pass, err);
    free(pass.group_gains);
    return rc;
}
