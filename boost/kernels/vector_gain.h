/* Scores and values of leaves that hold a value for each output.
 *
 * A node's sums are planes of pairs. Plane k has output k's gradient and hessian. With a full hessian the
 * entries below its diagonal follow, row by row, two to a plane. A node's weight is its hessian's trace. */
#ifndef SG_BOOST_KERNELS_VECTOR_GAIN_H
#define SG_BOOST_KERNELS_VECTOR_GAIN_H

#include "boost/kernels/gain.h"

enum { SG_MAX_FULL_OUTPUTS = 32 };

typedef struct {
    size_t n_outputs;
    bool full;            /* The rule's L1 and bounds then do not apply. */
    size_t n_lower_limbs; /* See boost/histograms/limbs.h. The functions here take sums that are joined. */
} sg_leaf_shape;

static inline size_t sg_shape_n_planes(sg_leaf_shape shape)
{
    return shape.n_outputs + (shape.full ? (shape.n_outputs * (shape.n_outputs - 1) / 2 + 1) / 2 : 0);
}

double sg_vector_weight(sg_leaf_shape shape, const sg_pair *sums);
/* Returns the score of one leaf, and gives its values unless `values` is NULL. */
double sg_vector_leaf(sg_leaf_shape shape, const sg_leaf_rule *rule, const sg_pair *sums, double *values);

typedef struct {
    sg_leaf_shape shape;
    sg_leaf_rule rule;
    const sg_pair *totals;
} sg_vector_node;

/* As sg_split_score, for eight splits whose left sums are at left[plane * SG_LANES + lane]. */
typedef void sg_score_vectors_kernel(const sg_vector_node *node, const sg_pair *left, double *scores);
extern sg_score_vectors_kernel *const sg_score_vectors[SG_N_CPU_LEVELS];

#endif
