/* The TreeSHAP kernels for one split. */
#include "model/explain/shap_split.h"

/* Tells the vectorizer that loops have no remainder. */
SG_INLINE size_t rows_of(const sg_shap_split *split)
{
    return split->n_rows / SG_SHAP_LANES * SG_SHAP_LANES;
}

/* What a unit of pull adds to the chance of going left, and to the gain, at one point. */
typedef struct {
    double chance, gain;
} factors;

SG_INLINE factors factors_at(const sg_shap_split *split, size_t q)
{
    sg_quadrature_point point = split->points[q];
    double inverse = 1 / (point.at + (1 - point.at) * split->share_above);
    return (factors){point.at * inverse, point.weight * split->share_above * inverse * inverse};
}

SG_INLINE void take_sides(const sg_shap_split *split)
{
    const sg_shap_split in = *split;
    const size_t n = rows_of(split);
    const float missing_side = in.missing_left ? 1 : -1;
#pragma omp simd
    for (size_t i = 0; i < n; i++) {
        float side = in.values[i] < in.threshold ? 1 : missing_side;
        side = in.values[i] >= in.threshold ? -1 : side;
        side = in.sides_above[i] == in.side_above ? side : 0;
        in.sides[i] = side;
        in.pulls[i] = (double)(side > 0 ? 1.0F : 0.0F) - (double)(side * side) * in.left_share;
    }
}

SG_INLINE void descend(const sg_shap_split *split)
{
    const sg_shap_split in = *split;
    const size_t n = rows_of(split);
    take_sides(split);
    for (size_t q = 0; q < in.n_points; q++) {
        factors unit = factors_at(split, q);
        double *own = in.own + q * n, *left = in.children[0] + q * n, *right = in.children[1] + q * n;
#pragma omp simd
        for (size_t i = 0; i < n; i++) {
            double reach = own[i], left_reach = reach * (in.left_share + in.pulls[i] * unit.chance);
            left[i] = left_reach;
            right[i] = reach - left_reach;
        }
    }
}

SG_INLINE void ascend_as(const sg_shap_split *split, const bool from_leaves)
{
    const sg_shap_split in = *split;
    const size_t n = rows_of(split);
    for (size_t q = 0; q < in.n_points; q++) {
        factors unit = factors_at(split, q);
        double *own = in.own + q * n, *left = in.children[0] + q * n, *right = in.children[1] + q * n;
#pragma omp simd
        for (size_t i = 0; i < n; i++) {
            double right_value = from_leaves ? in.leaves[1] : right[i], pull = in.pulls[i];
            double difference = (from_leaves ? in.leaves[0] : left[i]) - right_value;
            in.gains[i] += own[i] * pull * (difference * unit.gain);
            own[i] = (right_value + in.left_share * difference) + pull * (difference * unit.chance);
        }
    }
}

SG_INLINE void ascend(const sg_shap_split *split)
{
    ascend_as(split, false);
}

SG_INLINE void last_split(const sg_shap_split *split)
{
    take_sides(split);
    ascend_as(split, true);
}

SG_KERNEL(sg_shap_kernel, sg_shap_descend, descend, (const sg_shap_split *split), (split));
SG_KERNEL(sg_shap_kernel, sg_shap_ascend, ascend, (const sg_shap_split *split), (split));
SG_KERNEL(sg_shap_kernel, sg_shap_last_split, last_split, (const sg_shap_split *split), (split));
