/* SHAP values for blocks of rows. Time and memory follow the features that the trees use, not all there are.
 */
#ifndef SG_MODEL_EXPLAIN_EXPLAINER_H
#define SG_MODEL_EXPLAIN_EXPLAINER_H

#include <statgrove/explain.h>

#include "model/explain/quadrature.h"
#include "model/predict/predictor.h"

enum { SG_SHAP_MAX_POINTS = (SG_MAX_DEPTH + 1) / 2 };

/* The caller sets the first three members, and leaves the others zero. */
typedef struct {
    const sg_model *model;
    sg_explain_features features;
    int n_threads;

    size_t width, block_rows;
    uint32_t *used;    /* The used features, rising. */
    double *bases;     /* For each output: the margin when no feature is known. */
    uint8_t *n_points; /* For each tree. */
    sg_quadrature_point *rules[SG_SHAP_MAX_POINTS + 1]; /* By their number of points. */
    size_t max_depth, max_points;
    struct sg_shap_scratch *scratch; /* One for each thread. */
    sg_pool pool;
} sg_explainer;

/* Release it whatever this returns. */
SG_NODISCARD sg_status sg_explainer_init(sg_explainer *explainer, sg_error *err);
void sg_explainer_release(sg_explainer *explainer);

/* Explains up to block_rows rows, from `first` on, into `out` as sg_model_explain lays them out. Calls with
 * different threads may run at once. */
SG_NODISCARD sg_status sg_explain_block(const sg_explainer *explainer, int thread, const sg_chunk *chunk,
                                        size_t first, double *out, sg_error *err);

/* The share of a split's cover that goes left. */
double sg_left_share(const sg_tree *tree, const sg_tree_node *split);

#endif
