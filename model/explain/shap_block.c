/* Takes a block of rows through every split of every tree, depth first. split.h has the mathematics. */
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

static void explain_output(const sg_explainer *explainer, sg_shap_scratch *scratch, size_t output)
{
    const sg_model *model = explainer->model;
    fill(scratch->gains, model->predictor->n_columns * scratch->n_rows, 0);
    for (size_t t = 0; t < model->forest.count; t++) {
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

static void store_row(const sg_explainer *explainer, const sg_shap_scratch *scratch, size_t row, double *out)
{
    const sg_predictor *predictor = explainer->model->predictor;
    if (explainer->width > predictor->n_columns + 1)
        fill(out, explainer->width, 0);
    for (size_t i = 0; i < predictor->n_columns; i++) {
        size_t feature = explainer->used[i];
        out[explainer->features == SG_EXPLAIN_USED ? i : feature] =
            scratch->gains[predictor->feature_columns[feature] * scratch->n_rows + row];
    }
}

sg_status sg_explain_block(const sg_explainer *explainer, int thread, const sg_chunk *chunk, size_t first,
                           double *out, sg_error *err)
{
    const sg_model *model = explainer->model;
    sg_shap_scratch *scratch = &explainer->scratch[thread];
    size_t n_rows = SG_MIN(chunk->n_rows - first, explainer->block_rows);
    size_t n_outputs = model->objective.n_outputs, width = explainer->width;
    if (!scratch->n_rows)
        SG_TRY(allocate_scratch(explainer, scratch, err));
    scratch->n_rows = SG_ROUND_UP(n_rows, SG_SHAP_LANES);
    if (chunk->columns)
        load_dense(model->predictor, chunk, first, n_rows, scratch);
    else
        load_sparse(model, chunk, first, n_rows, scratch);
    for (size_t k = 0; k < n_outputs; k++) {
        explain_output(explainer, scratch, k);
        for (size_t i = 0; i < n_rows; i++) {
            double *values = out + (i * n_outputs + k) * width;
            store_row(explainer, scratch, i, values);
            values[width - 1] = explainer->bases[k] + (chunk->offsets ? chunk->offsets[first + i] : 0);
        }
    }
    return SG_OK;
}
