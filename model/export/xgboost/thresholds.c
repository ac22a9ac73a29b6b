/* A feature is recoded because float32 merges its raw values, and XGBoost rounds to float32 before it
 * compares. So XGBoost can take the raw column only if no split falls among values that round alike. */
#include <float.h>

#include "model/export/xgboost/parts.h"

/* The threshold that divides raw values as the split does, or NaN. Past 2^53, integers round in two ways. */
static float raw_threshold(const sg_feature *feature, float threshold)
{
    if (!feature->n_cuts)
        return feature->offset == 0 ? threshold : NAN;
    sg_amount cut = sg_feature_boundary(feature, threshold);
    if (isinf(cut.high))
        return cut.high > 0 ? FLT_MAX : -FLT_MAX;
    bool is_plain = fabs(cut.high) < 0x1p53 &&
                    sg_amount_equal(cut, sg_feature_boundary(&(sg_feature){0}, (float)cut.high));
    return is_plain ? (float)cut.high : NAN;
}

sg_status sg_xgboost_find_recoded(sg_xgboost_export *export, sg_error *err)
{
    const sg_schema *schema = export->model->schema;
    const sg_forest *forest = &export->model->forest;
    if (!SG_POOL_NEW(&export->pool, export->recoded, schema->n_features))
        return sg_fail_memory(err);
    for (size_t t = 0; t < forest->count; t++) {
        for (size_t i = 0; i < forest->trees[t].n_nodes; i++) {
            const sg_tree_node *node = &forest->trees[t].nodes[i];
            if (node->left && !node->by_category)
                export->recoded[node->feature] |=
                    isnan(raw_threshold(&schema->features[node->feature], node->threshold));
        }
    }
    return SG_OK;
}

float sg_xgboost_threshold(const sg_xgboost_export *export, const sg_tree_node *split)
{
    return export->recoded[split->feature]
               ? split->threshold
               : raw_threshold(&export->model->schema->features[split->feature], split->threshold);
}
