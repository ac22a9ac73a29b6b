/* The arithmetic of TreeSHAP at one split, for a block of rows.
 *
 * Let each feature be known with probability t. A known one follows the row; an unknown one takes both
 * branches, in the shares of their covers. A feature's Shapley value is the integral, over t from 0 to 1, of
 * what knowing it adds to the expected leaf value. That is a polynomial in t, of degree below the number of
 * features on a path, so a quadrature rule of half as many points gives it exactly.
 *
 * Say the splits above on the same feature let a share z of the cover through, and let the row through too.
 * Then a walk that gets here has that feature known with probability t / f, where f = t + (1 - t) z, so
 *
 *     chance of going left   a = left_share + pull * t / f
 *     value of the split     right + a * (left - right)
 *     the feature gains      reach * pull * (left - right) * z / f^2
 *
 * where `pull` is the right share for a row that goes left, minus the left share for one that goes right, and
 * 0 for one that has already turned off on this feature. Each reach is a probability and each value a
 * weighted mean of leaves, so no depth makes anything grow or blow up. */
#ifndef SG_MODEL_EXPLAIN_SHAP_SPLIT_H
#define SG_MODEL_EXPLAIN_SHAP_SPLIT_H

#include <stddef.h>

#include "common/base/cpu.h"
#include "model/explain/quadrature.h"

enum { SG_SHAP_LANES = 16 };

/* Arrays of points hold point q of row i at [q * n_rows + i]. */
typedef struct {
    size_t n_rows; /* A multiple of SG_SHAP_LANES. */
    size_t n_points;
    const sg_quadrature_point *points;
    /* A row goes left if its value is below the threshold, or is NaN and missing_left is set. */
    const float *values;
    float threshold;
    bool missing_left;
    /* A row is still on its way if its side at the nearest split above on this feature is `side_above`. */
    const float *sides_above;
    float side_above;
    double share_above, left_share; /* share_above is z. */
    float *sides;                   /* For each row: 1 for left, -1 for right, 0 if it has turned off. */
    double *pulls;
    /* Points. Each holds the node's reach, the chance of getting there, until its value replaces that. */
    double *own, *children[2];
    double leaves[2];
    double *gains; /* The feature's sum, for each row. */
} sg_shap_split;

typedef void sg_shap_kernel(const sg_shap_split *split);

/* Sets the sides and pulls, and the children's reach. */
extern sg_shap_kernel *const sg_shap_descend[SG_N_CPU_LEVELS];
/* From the children's values, adds to the gains and sets the value. */
extern sg_shap_kernel *const sg_shap_ascend[SG_N_CPU_LEVELS];
/* Both at once, for a split between two leaves. */
extern sg_shap_kernel *const sg_shap_last_split[SG_N_CPU_LEVELS];

#endif
