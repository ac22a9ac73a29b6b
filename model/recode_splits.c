/* Restates an old model's splits under the schema of the job that continues it. */
#include "model/model.h"

#include <float.h>
#include <stdlib.h>

#include "model/predict/predictor.h"

/* The two outermost thresholds part all numbers from missing values, however the numbers are stored. */
static bool has_threshold(const sg_tree_node *node)
{
    return node->left && !node->by_category && fabsf(node->threshold) != FLT_MAX;
}

void sg_model_list_cuts(const sg_model *model, size_t index, sg_buf *cuts)
{
    const sg_feature *feature = &model->schema->features[index];
    if (feature->n_cuts)
        sg_buf_put(cuts, feature->cuts, feature->n_cuts * sizeof *feature->cuts);
    for (size_t t = 0; !feature->n_cuts && t < model->forest.count; t++) {
        const sg_tree *tree = &model->forest.trees[t];
        for (const sg_tree_node *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++) {
            if (!has_threshold(node) || node->feature != index)
                continue;
            sg_amount cut = sg_feature_boundary(feature, node->threshold);
            if (isfinite(cut.high))
                sg_buf_put(cuts, &cut, sizeof cut);
        }
    }
}

static sg_status recode_threshold(sg_tree_node *node, const sg_feature *old, const sg_feature *new,
                                  sg_error *err)
{
    /* A schema never loses a cut, so as many are the same. */
    if (old->n_cuts == new->n_cuts && old->offset == new->offset)
        return SG_OK;
    sg_amount cut = sg_feature_boundary(old, node->threshold);
    uint32_t rank = new->n_cuts ? sg_feature_rank(new, cut) : 0;
    if (isinf(cut.high))
        node->threshold = cut.high < 0 ? -FLT_MAX : FLT_MAX;
    else if (rank && sg_amount_equal(new->cuts[rank - 1], cut))
        node->threshold = (float)rank - (float)new->zero_rank - 0.5F;
    else
        return sg_fail(err, SG_ECORRUPT, "the model to continue has a threshold that its job lacks");
    return SG_OK;
}

/* To the old trees a new category was missing, so it goes where missing values do. */
static sg_status add_new_codes(sg_tree *tree, size_t index, const sg_feature *old, const sg_feature *new,
                               sg_error *err)
{
    const sg_tree_node *node = &tree->nodes[index];
    if (!node->missing_left || new->n_categories <= old->n_categories)
        return SG_OK;
    uint16_t *codes = calloc(node->n_codes + new->n_categories, sizeof *codes);
    if (!codes)
        return sg_fail_memory(err);
    size_t count = 0;
    for (; count < node->n_codes; count++)
        codes[count] = tree->codes[node->first_code + count];
    for (size_t code = old->n_categories; code < new->n_categories; code++)
        codes[count++] = (uint16_t)code;
    sg_status rc = sg_tree_set_codes(tree, index, codes, count, err);
    free(codes);
    return rc;
}

static bool differs(const sg_schema *old, const sg_schema *new)
{
    for (size_t i = 0; i < old->n_features; i++) {
        const sg_feature *a = &old->features[i], *b = &new->features[i];
        if (a->n_cuts != b->n_cuts || a->offset != b->offset || a->n_categories != b->n_categories)
            return true;
    }
    return false;
}

sg_status sg_model_recode(sg_model *model, const sg_schema *schema, sg_error *err)
{
    if (model->schema->n_features != schema->n_features)
        return sg_fail(err, SG_ECORRUPT, "the model to continue does not fit its job");
    if (!differs(model->schema, schema))
        return SG_OK;
    for (sg_tree *tree = model->forest.trees; tree && tree < model->forest.trees + model->forest.count;
         tree++) {
        for (size_t i = 0; i < tree->n_nodes; i++) {
            sg_tree_node *node = &tree->nodes[i];
            const sg_feature *old = &model->schema->features[node->feature],
                             *new = &schema->features[node->feature];
            if (has_threshold(node))
                SG_TRY(recode_threshold(node, old, new, err));
            else if (node->left && node->by_category)
                SG_TRY(add_new_codes(tree, i, old, new, err));
        }
        SG_TRY(sg_tree_check(tree, schema, model->objective.n_outputs, err));
    }
    SG_TRY(sg_schema_copy_features(model->schema, schema, err));
    sg_predictor_free(model->predictor);
    return sg_predictor_new(model, &model->predictor, err);
}
