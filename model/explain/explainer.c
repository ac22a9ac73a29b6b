/* What is worked out once for a model: its base values, and a quadrature rule for each tree. */
#include "model/explain/explainer.h"
#include "model/explain/shap_split.h"

double sg_left_share(const sg_tree *tree, const sg_tree_node *split)
{
    double left = SG_MAX(tree->nodes[split->left].cover, 0);
    double right = SG_MAX(tree->nodes[split->left + 1].cover, 0);
    return left + right > 0 ? left / (left + right) : 0.5;
}

typedef struct {
    sg_explainer *explainer;
    const sg_tree *tree;
    bool *on_path; /* By column. */
} tree_walk;

/* Adds the leaves' shares to the bases. Returns the most features that a path adds from here down. */
static size_t count_node(const tree_walk *in, size_t index, double share)
{
    const sg_tree *tree = in->tree;
    const sg_tree_node *node = &tree->nodes[index];
    if (!node->left) {
        for (size_t k = 0; k < tree->n_values; k++)
            in->explainer->bases[tree->first_output + k] += share * tree->values[index * tree->n_values + k];
        return 0;
    }
    bool *on_path = &in->on_path[in->explainer->model->predictor->feature_columns[node->feature]];
    bool is_repeat = *on_path;
    double left_share = sg_left_share(tree, node);
    *on_path = true;
    size_t left = count_node(in, node->left, share * left_share);
    size_t right = count_node(in, node->left + 1, share * (1 - left_share));
    *on_path = is_repeat;
    return SG_MAX(left, right) + !is_repeat;
}

static void count_trees(sg_explainer *explainer, bool *on_path)
{
    const sg_model *model = explainer->model;
    for (size_t t = 0; t < model->forest.count; t++) {
        size_t n_points =
            (count_node(&(tree_walk){explainer, &model->forest.trees[t], on_path}, 0, 1) + 1) / 2;
        explainer->n_points[t] = (uint8_t)n_points;
        explainer->max_points = SG_MAX(explainer->max_points, n_points);
        explainer->max_depth = SG_MAX(explainer->max_depth, model->predictor->trees[t].depth);
        if (!explainer->rules[n_points] &&
            SG_POOL_NEW(&explainer->pool, explainer->rules[n_points], n_points))
            sg_quadrature_rule(n_points, explainer->rules[n_points]);
    }
    const sg_objective *objective = &model->objective;
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++)
        for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
            explainer->bases[k] += objective->base_scores[k] + part->label_offset;
}

size_t sg_model_explain_width(const sg_model *model, sg_explain_features features)
{
    return (features == SG_EXPLAIN_USED ? sg_model_used_features(model, NULL) : sg_model_n_features(model)) +
           1;
}

sg_status sg_explainer_init(sg_explainer *explainer, sg_error *err)
{
    enum { USUAL_BLOCK_ROWS = 128, BLOCK_VALUES = 1 << 19, GROUP_TREES = 32 };
    const sg_model *model = explainer->model;
    if (explainer->features != SG_EXPLAIN_ALL && explainer->features != SG_EXPLAIN_USED)
        return sg_fail(err, SG_EINVAL, "the features must be SG_EXPLAIN_ALL or SG_EXPLAIN_USED");
    explainer->width = sg_model_explain_width(model, explainer->features);
    size_t fitting = BLOCK_VALUES / (explainer->width * model->objective.n_outputs);
    explainer->block_rows = SG_MIN(SG_ROUND_UP(fitting + 1, SG_SHAP_LANES), USUAL_BLOCK_ROWS);
    explainer->group_trees =
        GROUP_TREES *
        SG_CEIL_DIV(model->objective.n_outputs, model->forest.count ? model->forest.trees->n_values : 1);
    sg_pool *pool = &explainer->pool;
    SG_POOL_NEW(pool, explainer->used, model->predictor->n_columns);
    SG_POOL_NEW(pool, explainer->bases, model->objective.n_outputs);
    SG_POOL_NEW(pool, explainer->n_points, model->forest.count);
    SG_POOL_NEW(pool, explainer->scratch, (size_t)explainer->n_threads);
    bool *on_path = sg_pool_alloc(pool, model->predictor->n_columns, sizeof *on_path);
    if (pool->failed)
        return sg_fail_memory(err);
    sg_model_used_features(model, explainer->used);
    count_trees(explainer, on_path);
    return pool->failed ? sg_fail_memory(err) : SG_OK;
}

void sg_explainer_release(sg_explainer *explainer)
{
    for (int i = 0; explainer->scratch && i < explainer->n_threads; i++)
        sg_pool_release(&explainer->scratch[i].pool);
    sg_pool_release(&explainer->pool);
}
