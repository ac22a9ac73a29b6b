/* Solves and scores leaves with several outputs, under a diagonal or a full hessian. */
#include "boost/kernels/vector_gain.h"

enum { MAX_BELOW = SG_MAX_FULL_OUTPUTS * (SG_MAX_FULL_OUTPUTS - 1) / 2 };

/* A softmax hessian is singular. Without L2, a pivot that is this small a part of its entry is rounding. */
static const double least_pivot = 1e-5;

/* Leaves side by side. Their sums are those at `sums` or, given `totals`, what these leave of them. */
typedef struct {
    const sg_pair *sums, *totals;
    size_t n_lanes;
} leaves;

/* Takes a plane's pairs apart: gradients to out[0] and hessians to out[1]. */
SG_INLINE void load_plane(leaves in, size_t plane, double (*restrict out)[SG_LANES])
{
    const sg_pair *sums = in.sums + plane * in.n_lanes;
    double total_g = in.totals ? in.totals[plane].g : 0, total_h = in.totals ? in.totals[plane].h : 0;
#pragma omp simd
    for (size_t lane = 0; lane < in.n_lanes; lane++) {
        out[0][lane] = in.totals ? total_g - sums[lane].g : sums[lane].g;
        out[1][lane] = in.totals ? total_h - sums[lane].h : sums[lane].h;
    }
}

/* H + l2 I = L D L', with y = L^-1 g. The score is y' D^-1 y. */
typedef struct {
    double entries[2 * SG_MAX_FULL_OUTPUTS + MAX_BELOW + 1][SG_LANES]; /* The planes, taken apart. */
    double below[MAX_BELOW][SG_LANES], inverse[SG_MAX_FULL_OUTPUTS][SG_LANES],
        y[SG_MAX_FULL_OUTPUTS][SG_LANES];
} factors;

SG_INLINE size_t row_start(size_t row)
{
    return row * (row - 1) / 2;
}

SG_INLINE void factor_row(leaves in, size_t n_outputs, double l2, size_t i, factors *restrict out)
{
    double scaled[SG_MAX_FULL_OUTPUTS][SG_LANES], pivot[SG_LANES], y[SG_LANES];
    for (size_t lane = 0; lane < in.n_lanes; lane++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): each output has its plane. */
        pivot[lane] = out->entries[2 * i + 1][lane] + l2;
        y[lane] = out->entries[2 * i][lane];
    }
    for (size_t j = 0; j < i; j++) {
        for (size_t lane = 0; lane < in.n_lanes; lane++)
            scaled[j][lane] = out->entries[2 * n_outputs + row_start(i) + j][lane];
        for (size_t k = 0; k < j; k++) {
#pragma omp simd
            for (size_t lane = 0; lane < in.n_lanes; lane++)
                scaled[j][lane] -= scaled[k][lane] * out->below[row_start(j) + k][lane];
        }
#pragma omp simd
        for (size_t lane = 0; lane < in.n_lanes; lane++) {
            double factor = out->below[row_start(i) + j][lane] = scaled[j][lane] * out->inverse[j][lane];
            pivot[lane] -= scaled[j][lane] * factor;
            y[lane] -= factor * out->y[j][lane];
        }
    }
#pragma omp simd
    for (size_t lane = 0; lane < in.n_lanes; lane++) {
        out->inverse[i][lane] =
            pivot[lane] > least_pivot * out->entries[2 * i + 1][lane] ? 1 / pivot[lane] : 0;
        out->y[i][lane] = y[lane];
    }
}

SG_INLINE double own_value(const sg_leaf_rule *rule, double g, double h)
{
    double value = sg_leaf_value(rule, g, h);
    return h + rule->l2 > 0 ? value : 0;
}

/* Adds to the scores and the weights. */
SG_INLINE void judge(sg_leaf_shape shape, sg_leaf_rule rule, leaves in, factors *work,
                     double *restrict scores, double *restrict weights)
{
    for (size_t plane = 0; shape.full && plane < sg_shape_n_planes(shape); plane++)
        load_plane(in, plane, work->entries + 2 * plane);
    for (size_t k = 0; shape.full && k < shape.n_outputs; k++) {
        factor_row(in, shape.n_outputs, rule.l2, k, work);
        for (size_t lane = 0; lane < in.n_lanes; lane++) {
            scores[lane] += work->y[k][lane] * work->y[k][lane] * work->inverse[k][lane];
            weights[lane] += work->entries[2 * k + 1][lane];
        }
    }
    for (size_t k = 0; !shape.full && k < shape.n_outputs; k++) {
        double sums[2][SG_LANES];
        load_plane(in, k, sums);
#pragma omp simd
        for (size_t lane = 0; lane < in.n_lanes; lane++) {
            double g = sums[0][lane], h = sums[1][lane];
            scores[lane] += sg_leaf_score(&rule, g, h, own_value(&rule, g, h));
            weights[lane] += h;
        }
    }
}

double sg_vector_weight(sg_leaf_shape shape, const sg_pair *sums)
{
    double weight = 0;
    for (size_t k = 0; k < shape.n_outputs; k++)
        weight += sums[k].h;
    return weight;
}

double sg_vector_leaf(sg_leaf_shape shape, const sg_leaf_rule *rule, const sg_pair *sums, double *values)
{
    factors work;
    double score = 0, weight = 0;
    judge(shape, *rule, (leaves){sums, NULL, 1}, &work, &score, &weight);
    for (size_t k = shape.n_outputs; values && k-- > 0;) {
        values[k] = shape.full ? -work.y[k][0] * work.inverse[k][0] : own_value(rule, sums[k].g, sums[k].h);
        for (size_t later = k + 1; shape.full && later < shape.n_outputs; later++)
            values[k] -= work.below[row_start(later) + k][0] * values[later];
    }
    return score;
}

SG_INLINE void score_vectors(const sg_vector_node *node, const sg_pair *left, double *out)
{
    factors work;
    double scores[2][SG_LANES] = {{0}}, weights[2][SG_LANES] = {{0}};
    if (!node->totals)
        __builtin_unreachable(); /* Spares load_plane its test. */
    judge(node->shape, node->rule, (leaves){left, NULL, SG_LANES}, &work, scores[0], weights[0]);
    judge(node->shape, node->rule, (leaves){left, node->totals, SG_LANES}, &work, scores[1], weights[1]);
    for (size_t lane = 0; lane < SG_LANES; lane++) {
        double lighter = weights[0][lane] < weights[1][lane] ? weights[0][lane] : weights[1][lane];
        out[lane] = lighter >= node->rule.min_weight ? scores[0][lane] + scores[1][lane] : -INFINITY;
    }
}
SG_KERNEL(sg_score_vectors_kernel, sg_score_vectors, score_vectors,
          (const sg_vector_node *node, const sg_pair *left, double *scores), (node, left, scores));
