/* Sums in several limbs, for data whose weights or labels span too much for one quantum.
 *
 * What rounding to the quantum takes off a gradient is summed in a plane of its own, with a finer quantum,
 * and so on. Every limb is an exact sum. A side of a split is found limb by limb, and only then joined into
 * one double, so it keeps its digits however heavy the other side is. Sums lie limb after limb, each with all
 * the planes of the leaf shape. */
#ifndef SG_BOOST_HISTOGRAMS_LIMBS_H
#define SG_BOOST_HISTOGRAMS_LIMBS_H

#include "boost/kernels/vector_gain.h"

enum { SG_MAX_LIMBS = 6 };

/* The planes of all limbs. */
static inline size_t sg_shape_n_sums(sg_leaf_shape shape)
{
    return sg_shape_n_planes(shape) * (1 + shape.n_lower_limbs);
}

/* One plane of sums that lie `stride` pairs apart. */
static inline sg_pair sg_join_limbs(sg_leaf_shape shape, const sg_pair *sums, size_t plane, size_t stride)
{
    size_t n_planes = sg_shape_n_planes(shape), limb = shape.n_lower_limbs;
    sg_pair sum = sums[(limb * n_planes + plane) * stride];
    while (limb--)
        sum = sg_pair_add(sum, sums[(limb * n_planes + plane) * stride]);
    return sum;
}

/* The hessians of all outputs. */
double sg_limbs_weight(sg_leaf_shape shape, const sg_pair *sums);

/* As sg_score_vectors, but with the node's own score taken off, since beside a heavy row's score the others'
 * gains would be lost. `own_l2` is the penalty on the node as a leaf. `slopes` is as in sg_lanes. */
void sg_limbs_gains(const sg_vector_node *node, double own_l2, const double *slopes, const sg_pair *left,
                    double *gains);

#endif
