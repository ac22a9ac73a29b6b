/* What one thread needs to explain a block of rows. */
#ifndef SG_MODEL_EXPLAIN_SCRATCH_H
#define SG_MODEL_EXPLAIN_SCRATCH_H

#include "model/explain/explainer.h"

/* The nearest split above that tests a column: its rows' sides, the side taken, and the share of the cover
 * that it and those above it let through. */
typedef struct {
    const float *sides;
    float side;
    double share;
} sg_shap_filter;

/* Columns are the predictor's. Arrays hold the block's rows side by side, for each column or level. */
typedef struct sg_shap_scratch {
    size_t n_rows; /* With padding. */
    float *values; /* By column. A category is its code plus 1, or 0 if it is missing. */
    double *gains; /* By column. */
    sg_shap_filter *filters;
    float *sides, *no_sides; /* By level; and a level of zeros. */
    double *pulls;           /* By level. */
    double *points;          /* The root's, then those of two children for each level. */
    float *category_sides;   /* By code plus 1: -1 for those that go left at the split in hand, else 0. */
    sg_pool pool;
} sg_shap_scratch;

#endif
