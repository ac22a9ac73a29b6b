/* Leaf values and the scores of splits, as in XGBoost. A split's gain is its score less its parent's.
 * Every search goes through these, which have no branches, so that vector and scalar code agree. */
#ifndef SG_BOOST_KERNELS_GAIN_H
#define SG_BOOST_KERNELS_GAIN_H

#include "boost/kernels/histogram.h"
#include "common/base/exp_log.h"

/* What holds for the children of one node. */
typedef struct {
    double l1, l2;
    double min_weight;   /* Above 0. */
    double lower, upper; /* On leaf values, from --max-step and monotone constraints. */
    bool plain;          /* No L1, bounds or monotone features: one division scores a split. */
} sg_leaf_rule;

SG_INLINE double sg_leaf_value(const sg_leaf_rule *rule, double g, double h)
{
    double shrunk = g - sg_clamp(g, -rule->l1, rule->l1);
    return sg_clamp(-shrunk / (h + rule->l2), rule->lower, rule->upper);
}

/* Twice the loss that a leaf with this value saves. */
SG_INLINE double sg_leaf_score(const sg_leaf_rule *rule, double g, double h, double value)
{
    return -(2 * (g * value + rule->l1 * fabs(value)) + (h + rule->l2) * value * value);
}

/* The score of sending (g, h) of `total` left, or -INFINITY if that is not allowed. `slope` is 1 or -1 where
 * the value must rise or fall from left to right, else 0. Pass rule->plain as a constant to lose the other
 * branch. */
SG_INLINE double sg_split_score(const sg_leaf_rule *rule, bool plain, double g, double h, sg_pair total,
                                double slope)
{
    double right_g = total.g - g, right_h = total.h - h, score;
    if (plain) {
        double left_weight = h + rule->l2, right_weight = right_h + rule->l2;
        score = (g * g * right_weight + right_g * right_g * left_weight) / (left_weight * right_weight);
    } else {
        double left = sg_leaf_value(rule, g, h), right = sg_leaf_value(rule, right_g, right_h);
        score = sg_leaf_score(rule, g, h, left) + sg_leaf_score(rule, right_g, right_h, right);
        score = slope * (right - left) < 0 ? -INFINITY : score;
    }
    return (h < right_h ? h : right_h) >= rule->min_weight ? score : -INFINITY;
}

#endif
