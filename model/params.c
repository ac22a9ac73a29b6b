/* The table of training settings, with their defaults, ranges and help. */
#include "model/params.h"

#include <stdlib.h>
#include <string.h>

#include "data/limits.h"

#define INT(field) SG_OPTION_INT, offsetof(sg_params, field), "N"
#define REAL(field) SG_OPTION_REAL, offsetof(sg_params, field), "X"
#define TEXT(field, placeholder) SG_OPTION_TEXT, offsetof(sg_params, field), placeholder, NULL
#define LIST(field, placeholder) SG_OPTION_LIST, offsetof(sg_params, field), placeholder, NULL

const sg_option sg_param_table[] = {
    {"head", TEXT(head, "NAME"),
     "What to predict, or a list with one for each label. It follows from the label unless named.",
     .others = "objective application objective_type loss_function ~num_class"},
    {"rounds", INT(rounds), "100",
     "Boosting rounds; when a model is continued, so many more. Tuning chooses them unless this or the "
     "learning rate is named.",
     1, SG_MAX_ROUNDS,
     .others = "n_estimators num_boost_round num_round num_rounds num_iteration num_iterations "
               "n_iter num_tree num_trees nrounds max_iter iterations"},
    {"learning-rate", REAL(learning_rate), "0.1", "Factor on every leaf value.", 1e-9, 10,
     .others = "eta shrinkage_rate"},
    {"max-depth", INT(max_depth), "6",
     "Most splits from root to leaf; 0 or -1 for no limit, which is the default with --max-leaves.", -1, 255,
     .others = "depth"},
    {"max-leaves", INT(max_leaves), "0", "Grow best-first to this many leaves; 0 or -1 grows by depth.", -1,
     1 << 17, .others = "num_leaves num_leaf max_leaf max_leaf_nodes ~grow_policy"},
    {"leaves", SG_OPTION_TEXT, offsetof(sg_params, leaves), "KIND", "scalar",
     "scalar grows a tree for each output; diagonal and full grow one for all, with that much of the "
     "hessian.",
     .others = "~multi_strategy"},
    {"l2", REAL(l2), "1", "L2 penalty on leaf values.", 0, 1e30,
     .others = "lambda reg_lambda lambda_l2 l2_regularization l2_leaf_reg"},
    {"l1", REAL(l1), "0", "L1 penalty on leaf values.", 0, 1e30,
     .others = "reg_alpha lambda_l1 l1_regularization ~alpha"},
    {"min-child-weight", REAL(min_child_weight), "1", "Least sum of hessians in a leaf.", 0, 1e30,
     .others = "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian"},
    {"min-gain", REAL(min_gain), "0", "Least gain of a split.", 0, 1e30,
     .others = "gamma min_split_loss min_gain_to_split min_split_gain"},
    {"max-step", REAL(max_step), "0",
     "Greatest leaf value, before the learning rate; 0 for no limit, or 0.7 with the head poisson.", 0, 1e30,
     .others = "max_delta_step max_tree_output max_leaf_output ~poisson_max_delta_step"},
    {"max-bins", INT(max_bins), "255", "Most bins for a numeric feature; 256 means 255 and one for missing.",
     2, 256, .others = "max_bin"},
    {"subsample", REAL(subsample), "1", "Share of the rows that each round sees.", 1e-6, 1,
     .others = "bagging_fraction bagging sub_row ~bagging_freq ~subsample_freq"},
    {"colsample-tree", REAL(colsample_tree), "1", "Share of the features that each tree sees.", 1e-6, 1,
     .others = "colsample_bytree feature_fraction sub_feature"},
    {"colsample-node", REAL(colsample_node), "1", "Share of the tree's features that each node sees.", 1e-6,
     1, .others = "colsample_bynode feature_fraction_bynode sub_feature_bynode ~colsample_bylevel"},
    {"seed", INT(seed), "0", "Seed of the sampling.", .others = "random_state random_seed"},
    {"monotone", LIST(monotone, "COL=+1|-1"),
     "The prediction only rises, or only falls, with this feature. Repeatable.",
     .others = "~monotone_constraints"},
    {"interaction", LIST(interaction, "COL,COL..."),
     "Features that may share a path from the root. Repeatable.", .others = "~interaction_constraints"},
    {"min-category-rows", INT(min_category_rows), "30",
     "Rows that a category needs in a node to be picked, in a feature of 100 levels or more.", 1, 1e12,
     .others = "~min_data_per_group"},
    {"max-category-set", INT(max_category_set), "128", "Most categories picked by one split.", 1, 128,
     .others = "max_cat_threshold"},
    {"category-smoothing", REAL(category_smoothing), "10",
     "Pulls light categories to the middle when ranking them.", 0, 1e30, .others = "cat_smooth"},
    {"category-l2", REAL(category_l2), "10", "Extra L2 penalty when judging a split by category.", 0, 1e30,
     .others = "cat_l2"},
    {"loss-weight", TEXT(loss_weight, "X,X..."), "With several labels, a factor on the loss of each."},
    {"quantile", REAL(quantile), "0.5", "The quantile that the head quantile predicts.", 1e-6, 1 - 1e-6,
     .others = "quantile_alpha ~alpha"},
    {"huber-delta", REAL(huber_delta), "0",
     "The error, in the label's units, past which a Huber loss is linear; 0 takes it from the labels.", 0,
     1e30, .others = "huber_slope"},
    {"tweedie-power", REAL(tweedie_power), "1.5",
     "The head tweedie's variance grows as this power of the mean.", 1.001, 1.999,
     .others = "tweedie_variance_power"},
    {"rank-at", INT(rank_at), "10", "The k of ndcg@k and map@k.", 1, 1 << 16,
     .others = "eval_at ndcg_eval_at ndcg_at map_eval_at map_at"},
    {"rank-depth", INT(rank_depth), "32",
     "Ranking learns from the pairs with a row among this many at the top.", 1, 1 << 16,
     .others = "lambdarank_truncation_level lambdarank_num_pair_per_sample"},
    {"class-weight", LIST(class_weight, "CLASS=X"),
     "A factor on the training rows of a class; X alone is for the positive class, and 'balanced' evens the "
     "classes out. Repeatable.",
     .others = "scale_pos_weight ~is_unbalance"},
    {"valid-fraction", REAL(valid_fraction), "0",
     "Share of the training rows, or of whole queries, to hold out as the last validation set.", 0, 0.99,
     .others = "validation_fraction"},
    {"early-stopping", INT(early_stopping), "0",
     "Stop after so many rounds without a better metric on the last validation set, and keep the rounds up "
     "to "
     "the best.",
     0, 1e6, .others = "early_stopping_rounds early_stopping_round n_iter_no_change od_wait"},
    {"metric", TEXT(metric, "NAME,..."),
     "Metrics to report beside the head's own. Early stopping watches the last, or else the head's first.",
     .others = "eval_metric"},
    /* A model file lists the rows from here on only if they are set: see sg_model_settings. */
    {"random-thresholds", INT(random_thresholds), "0",
     "Each node tries at most so many thresholds of a numeric feature, placed at random; 0 tries all.", 0,
     255, .others = "~extra_trees"},
    {"min-leaf-rows", INT(min_leaf_rows), "0",
     "Least number of rows in a leaf, where a row counts as its hessian over its node's mean.", 0, 1e12,
     .others = "min_data_in_leaf min_child_samples min_data min_samples_leaf"},
    {"sampling", TEXT(sampling, "KIND"),
     "How --subsample draws rows: by position, which is the default; by their contents, so that their order "
     "does not matter; or, likewise, by gradient, which prefers the rows that are fitted worst.",
     .others = "~sampling_method ~bootstrap_type ~data_sample_strategy"},
    {"quantiles", TEXT(quantiles, "X,X..."),
     "Several rising quantiles for the head quantile to predict, each as an output. They never cross."},
    {"label-means", INT(label_means), "0",
     "A feature of so many categories or more is put in the order of their mean label, and split like a "
     "number; 0 for none.",
     0, SG_MAX_CATEGORIES},
    {"tune", TEXT(tune, "NAME,..."),
     "What to choose by validation, beside the rounds and the learning rate: all, some settings, or none. "
     "It is all unless one of those two is named."},
    {"folds", INT(folds), "0", "Cross-validate on so many folds. The model is the mean of their fits.", 0,
     SG_MAX_FOLDS, .others = "nfold"},
    {"fold-by", TEXT(fold_by, "contents|time"),
     "contents draws folds from a row's features, or its --query; time takes the rows in their order."},
    {"leave-out", LIST(leave_out, "COL,COL..."),
     "Features that no split uses. Tuning names those that only mislead, such as ids. Repeatable."},
    {0},
};

_Static_assert(sizeof sg_param_table / sizeof *sg_param_table <= 64,
               "sg_options.given has a bit for each row");

sg_status sg_params_take_trial(sg_params *params, json_t *settings, sg_error *err)
{
    while (json_object_get(settings, "leave-out") && params->leave_out.count) /* A list would only grow. */
        free(params->leave_out.items[--params->leave_out.count]);
    return sg_options_from_json(sg_params_group(params), settings, err);
}

sg_sampling sg_sampling_of(const sg_params *params)
{
    static const char *const names[SG_N_SAMPLINGS] = {"position", "contents", "gradient"};
    sg_sampling kind = SG_SAMPLING_POSITION;
    while (params->sampling && kind < SG_N_SAMPLINGS && strcmp(params->sampling, names[kind]) != 0)
        kind++;
    return kind;
}
