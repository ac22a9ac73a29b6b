/* The measures of feature importance, summed over the trees' splits. */
#include "model/explain/report.h"

#include <stdlib.h>

#include "data/text/text.h"

static double gain_of(const sg_tree_node *split)
{
    return split->gain;
}

static double cover_of(const sg_tree_node *split)
{
    return split->cover;
}

static double one(const sg_tree_node *split)
{
    (void)split;
    return 1;
}

const sg_importance sg_importances[SG_N_IMPORTANCES] = {
    {"total_gain", gain_of},   {"gain", gain_of, true},           {"total_cover", cover_of},
    {"cover", cover_of, true}, {"splits", one, .is_count = true},
};

static void add_splits(const sg_forest *forest, double (*of_split)(const sg_tree_node *), double *sums)
{
    for (size_t t = 0; t < forest->count; t++) {
        const sg_tree *tree = &forest->trees[t];
        for (const sg_tree_node *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++)
            if (node->left)
                sums[node->feature] += of_split(node);
    }
}

static sg_status measure(const sg_model *model, const sg_importance *importance, double *out, sg_error *err)
{
    size_t n_features = model->schema->n_features;
    memset(out, 0, n_features * sizeof *out);
    add_splits(&model->forest, importance->of_split, out);
    if (!importance->is_mean)
        return SG_OK;
    double *counts = calloc(n_features, sizeof *counts);
    if (!counts)
        return sg_fail_memory(err);
    add_splits(&model->forest, one, counts);
    for (size_t f = 0; f < n_features; f++)
        out[f] /= SG_MAX(counts[f], 1);
    free(counts);
    return SG_OK;
}

sg_status sg_model_importances(const sg_model *model, const char *kind, double *out, sg_error *err)
{
    for (size_t i = 0; i < SG_N_IMPORTANCES; i++)
        if (strcmp(kind, sg_importances[i].name) == 0)
            return measure(model, &sg_importances[i], out, err);
    SG_SCOPED(sg_buf) known = {0};
    for (size_t i = 0; i < SG_N_IMPORTANCES; i++)
        sg_buf_printf(&known, "%s%s", i ? ", " : "", sg_importances[i].name);
    sg_error_set(err, SG_EUSAGE, "unknown importance '%s'; the known ones are %s", SG_SHOW_NAME(kind),
                 known.failed ? "" : (char *)known.data);
    return SG_EUSAGE;
}
