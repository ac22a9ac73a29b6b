#include "common/train/params.h"

#define INT(field) SG_OPTION_INT, offsetof(sg_params, field), "N"
#define REAL(field) SG_OPTION_REAL, offsetof(sg_params, field), "X"

const sg_option sg_param_table[] = {
    {"head", SG_OPTION_TEXT, offsetof(sg_params, head), "NAME", NULL,
     "What to predict. It follows from the label unless named."},
    {"rounds", INT(rounds), "100", "Boosting rounds.", 1, 1e6},
    {"max-depth", INT(max_depth), "6", "Most splits from root to leaf.", 1, 64},
    {"learning-rate", REAL(learning_rate), "0.1", "Factor on every leaf value.", 1e-9, 10},
    {"l2", REAL(l2), "1", "L2 penalty on leaf values.", 0, 1e30},
    {"min-child-weight", REAL(min_child_weight), "1", "Least sum of hessians in a leaf.", 0, 1e30},
    {"max-bins", INT(max_bins), "255", "Most bins for a numeric feature.", 2, 256},
    {"subsample", REAL(subsample), "1", "Share of the rows that each round sees.", 1e-6, 1},
    {"seed", INT(seed), "0", "Seed of the sampling."},
    {0},
};
