/* Weights and split gains from sums that are kept in several limbs. */
#include "boost/histograms/limbs.h"

#include "common/base/memory.h"

enum { MAX_FULL_PLANES = SG_MAX_FULL_OUTPUTS + SG_MAX_FULL_OUTPUTS * SG_MAX_FULL_OUTPUTS / 4 };

double sg_limbs_weight(sg_leaf_shape shape, const sg_pair *sums)
{
    double weight = 0;
    for (size_t k = 0; k < shape.n_outputs; k++)
        weight += sg_join_limbs(shape, sums, k, 1).h;
    return weight;
}

/* One plane of the two children, by side and lane. */
typedef struct {
    double g[2][SG_LANES], h[2][SG_LANES];
} children;

static inline children join_children(const sg_vector_node *node, const sg_pair *left, size_t plane)
{
    children sums = {0};
    for (size_t limb = node->shape.n_lower_limbs + 1; limb--;) {
        size_t at = limb * sg_shape_n_planes(node->shape) + plane;
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            sg_pair own = left[at * SG_LANES + lane];
            sums.g[0][lane] += own.g;
            sums.h[0][lane] += own.h;
            sums.g[1][lane] += node->totals[at].g - own.g;
            sums.h[1][lane] += node->totals[at].h - own.h;
        }
    }
    return sums;
}

static inline double value_of(const sg_leaf_rule *rule, double g, double h)
{
    double value = sg_leaf_value(rule, g, h);
    return h + rule->l2 > 0 ? value : 0;
}

/* The children's scores at their parent's value add up to the parent's, less one more leaf's penalties. What
 * each gains by moving from there to its own value has their difference as a factor, so nothing cancels. */
static void add_gains(const sg_vector_node *node, const sg_leaf_rule *own_rule, const double *slopes,
                      const children *sums, sg_pair total, double *restrict gains)
{
    const sg_leaf_rule rule = node->rule;
    double parent = value_of(own_rule, total.g, total.h), values[2][SG_LANES];
    double penalty = 2 * rule.l1 * fabs(parent) + (2 * rule.l2 - own_rule->l2) * parent * parent;
    for (size_t side = 0; side < 2; side++) {
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            double g = sums->g[side][lane], h = sums->h[side][lane];
            double value = values[side][lane] = value_of(&rule, g, h);
            gains[lane] -= (value - parent) * (2 * g + (h + rule.l2) * (value + parent)) +
                           2 * rule.l1 * (fabs(value) - fabs(parent));
        }
    }
    for (size_t lane = 0; lane < SG_LANES; lane++)
        gains[lane] =
            slopes[lane] * (values[1][lane] - values[0][lane]) < 0 ? -INFINITY : gains[lane] - penalty;
}

static void find_full_gains(const sg_vector_node *node, const sg_leaf_rule *own_rule, const sg_pair *left,
                            double *gains)
{
    sg_pair totals[MAX_FULL_PLANES], sides[SG_LANES][2][MAX_FULL_PLANES];
    for (size_t plane = 0; plane < sg_shape_n_planes(node->shape); plane++) {
        children sums = join_children(node, left, plane);
        totals[plane] = sg_join_limbs(node->shape, node->totals, plane, 1);
        for (size_t lane = 0; lane < SG_LANES; lane++)
            for (size_t side = 0; side < 2; side++)
                sides[lane][side][plane] = (sg_pair){sums.g[side][lane], sums.h[side][lane]};
    }
    double own = sg_vector_leaf(node->shape, own_rule, totals, NULL);
    for (size_t lane = 0; lane < SG_LANES; lane++)
        gains[lane] = sg_vector_leaf(node->shape, &node->rule, sides[lane][0], NULL) +
                      sg_vector_leaf(node->shape, &node->rule, sides[lane][1], NULL) - own;
}

void sg_limbs_gains(const sg_vector_node *node, double own_l2, const double *slopes, const sg_pair *left,
                    double *gains)
{
    sg_leaf_rule own_rule = node->rule;
    own_rule.l2 = own_l2;
    double weights[2][SG_LANES] = {{0}};
    for (size_t lane = 0; lane < SG_LANES; lane++)
        gains[lane] = 0;
    for (size_t k = 0; k < node->shape.n_outputs; k++) {
        children sums = join_children(node, left, k);
        for (size_t side = 0; side < 2; side++)
            for (size_t lane = 0; lane < SG_LANES; lane++)
                weights[side][lane] += sums.h[side][lane];
        if (!node->shape.full)
            add_gains(node, &own_rule, slopes, &sums, sg_join_limbs(node->shape, node->totals, k, 1), gains);
    }
    if (node->shape.full)
        find_full_gains(node, &own_rule, left, gains);
    for (size_t lane = 0; lane < SG_LANES; lane++)
        if (!(SG_MIN(weights[0][lane], weights[1][lane]) >= node->rule.min_weight))
            gains[lane] = -INFINITY;
}
