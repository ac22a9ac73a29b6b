/* SHAP values for blocks of rows. Time and memory follow the features that the trees use, not all there are.
 */
#ifndef SG_MODEL_EXPLAIN_EXPLAINER_H
#define SG_MODEL_EXPLAIN_EXPLAINER_H

#include <statgrove/explain.h>
#include <stdio.h>

#include "model/explain/quadrature.h"
#include "model/predict/predictor.h"

enum { SG_SHAP_MAX_POINTS = (SG_MAX_DEPTH + 1) / 2 };

/* The caller sets the first three members, and leaves the others zero. */
typedef struct {
    const sg_model *model;
    sg_explain_features features;
    int n_threads;

    size_t width, block_rows;
    /* Values are summed within groups of so many trees, then over the groups. So threads can share the trees
     * of a few rows, and give the same bits. */
    size_t group_trees;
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

/* Explains n_rows rows, from `first` on, into `out` as sg_model_explain lays them out, on all threads. */
SG_NODISCARD sg_status sg_explain_rows(const sg_explainer *explainer, const sg_chunk *chunk, size_t first,
                                       size_t n_rows, double *out, sg_error *err);

/* The share of a split's cover that goes left. */
double sg_left_share(const sg_tree *tree, const sg_tree_node *split);

/* The nearest split above that tests a column: its rows' sides, the side taken, and the share of the cover
 * that it and those above it let through. */
typedef struct {
    const float *sides;
    float side;
    double share;
} sg_shap_filter;

/* One thread's. Columns are the predictor's. Arrays hold the block's rows side by side, by column or level.
 */
typedef struct sg_shap_scratch {
    size_t n_rows;          /* With padding. */
    float *values;          /* By column. A category is its code plus 1, or 0 if it is missing. */
    double *gains, *totals; /* By column: of the group in hand, and of all so far. */
    sg_shap_filter *filters;
    float *sides, *no_sides; /* By level; and a level of zeros. */
    double *pulls;           /* By level. */
    double *points;          /* The root's, then those of two children for each level. */
    float *category_sides;   /* By code plus 1: -1 for those that go left at the split in hand, else 0. */
    sg_pool pool;
} sg_shap_scratch;

/* CSV with a line for each row: the carried columns, then for each output `shap_<feature>` for each
 * chosen feature, and `base`. With several outputs these are `shap_<output>_<feature>` and `base_<output>`.
 */
SG_NODISCARD sg_status sg_model_explain_csv(const sg_model *model, const sg_table *table,
                                            sg_explain_features features, sg_text_list carry, int n_threads,
                                            FILE *out, sg_error *err);

#endif
