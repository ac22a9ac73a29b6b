#include "common/train/params.h"

#define INT(field) SG_OPTION_INT, offsetof(sg_params, field), "N"
#define REAL(field) SG_OPTION_REAL, offsetof(sg_params, field), "X"
#define TEXT(field, placeholder) SG_OPTION_TEXT, offsetof(sg_params, field), placeholder, NULL
#define LIST(field, placeholder) SG_OPTION_LIST, offsetof(sg_params, field), placeholder, NULL

const sg_option sg_param_table[] = {
    {"head", TEXT(head, "NAME"),
     "What to predict, or a list with one for each label. It follows from the label unless named."},
    {"rounds", INT(rounds), "100", "Boosting rounds.", 1, 1e6},
    {"learning-rate", REAL(learning_rate), "0.1", "Factor on every leaf value.", 1e-9, 10},
    {"max-depth", INT(max_depth), "6", "Most splits from root to leaf; 0 for no limit.", 0, 255},
    {"max-leaves", INT(max_leaves), "0", "Grow best-first to this many leaves; 0 grows by depth.", 0,
     1 << 17},
    {"l2", REAL(l2), "1", "L2 penalty on leaf values.", 0, 1e30},
    {"l1", REAL(l1), "0", "L1 penalty on leaf values.", 0, 1e30},
    {"min-child-weight", REAL(min_child_weight), "1", "Least sum of hessians in a leaf.", 0, 1e30},
    {"min-gain", REAL(min_gain), "0", "Least gain of a split.", 0, 1e30},
    {"max-step", REAL(max_step), "0",
     "Greatest leaf value, before the learning rate; 0 for no limit, or 0.7 with the head poisson.", 0, 1e30},
    {"max-bins", INT(max_bins), "255", "Most bins for a numeric feature; 256 means 255 and one for missing.",
     2, 256},
    {"subsample", REAL(subsample), "1", "Share of the rows that each round sees.", 1e-6, 1},
    {"colsample-tree", REAL(colsample_tree), "1", "Share of the features that each tree sees.", 1e-6, 1},
    {"colsample-node", REAL(colsample_node), "1", "Share of the tree's features that each node sees.", 1e-6,
     1},
    {"seed", INT(seed), "0", "Seed of the sampling."},
    {"monotone", LIST(monotone, "COL=+1|-1"),
     "The prediction only rises, or only falls, with this feature. Repeatable."},
    {"interaction", LIST(interaction, "COL,COL..."),
     "Features that may share a path from the root. Repeatable."},
    {"min-category-rows", INT(min_category_rows), "10", "Rows that a category needs in a node to be picked.",
     1, 1e12},
    {"max-category-set", INT(max_category_set), "128", "Most categories picked by one split.", 1, 128},
    {"category-smoothing", REAL(category_smoothing), "10",
     "Pulls light categories to the middle when ranking them.", 0, 1e30},
    {"category-l2", REAL(category_l2), "10", "Extra L2 penalty when judging a split by category.", 0, 1e30},
    {"loss-weight", TEXT(loss_weight, "X,X..."), "With several labels, a factor on the loss of each."},
    {"quantile", REAL(quantile), "0.5", "The quantile that the head quantile predicts.", 1e-6, 1 - 1e-6},
    {"huber-delta", REAL(huber_delta), "1",
     "The error, in the label's units, past which a Huber loss is linear.", 1e-30, 1e30},
    {"tweedie-power", REAL(tweedie_power), "1.5",
     "The head tweedie's variance grows as this power of the mean.", 1.001, 1.999},
    {"rank-at", INT(rank_at), "10", "The k of ndcg@k and map@k.", 1, 1 << 16},
    {"rank-depth", INT(rank_depth), "32",
     "Ranking learns from the pairs with a row among this many at the top.", 1, 1 << 16},
    {0},
};
