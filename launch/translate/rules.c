/* The parameters of XGBoost, LightGBM and CatBoost whose meaning depends on their value, or on each other.
 * Those that are only another name for an option are in that option's row. */
#include "launch/translate/rules.h"

#define BAGGING_FREQ "bagging_freq subsample_freq"
#define BOOSTING "booster boosting boosting_type boost"
#define BY_LEVEL "colsample_bylevel rsm"
#define UNBALANCED "is_unbalance unbalance unbalanced_sets"
#define IS_POSITIVE "[1-9]*"

const sg_translation_rule sg_translation_rules[] = {
    /* Reports, and ways to reach the same model. */
    {{"verbosity silent logging_level verbose_eval metric_period metric_freq output_freq train_dir "
      "allow_writing_files validate_parameters use_label_encoder disable_default_eval_metric"}},
    {{"verbose", "-[0-9]* [0-9]*"}},
    {{"deterministic force_col_wise force_row_wise histogram_pool_size feature_pre_filter two_round "
      "is_enable_sparse enable_bundle enable_categorical"}},
    {{"subsample_for_bin bin_construct_sample_cnt data_random_seed"}},
    {{"tree_learner", "serial data feature"}},
    {{"device device_type task_type", "cpu CPU"}},
    {{"device device_type task_type"}, .refusal = "training runs on CPUs"},
    {{"gpu_id", "-1"}},
    {{"predictor", "auto cpu_predictor"}},
    {{"task", "train"}},

    /* The kind of model. */
    {{BOOSTING, "gbtree gbdt gbrt Plain"}},
    {{BOOSTING " data_sample_strategy", "goss"},
     .refusal = "the nearest thing is --sampling gradient, with --subsample"},
    {{"tree_method", "hist auto"}},
    {{"num_parallel_tree leaf_estimation_iterations sigmoid", "1"}},
    {{"leaf_estimation_method", "Newton"}},
    {{"linear_tree zero_as_missing reg_sqrt use_quantized_grad", "false"}},
    {{"boost_from_average use_missing ndcg_exp_gain", "true"}},
    {{"path_smooth monotone_penalty random_strength bagging_temperature early_stopping_min_delta", "0"}},
    {{"random_strength"}, .refusal = "the nearest thing is --random-thresholds"},
    {{"base_score"}, .refusal = "the start follows from the labels, unless --offset gives each row's"},
    {{"multi_strategy", "one_output_per_tree"}},
    {{"multi_strategy", "multi_output_tree"}, "leaves=diagonal"},
    {{"grow_policy", "depthwise Depthwise"}, "max-leaves=0", .without = {"max_leaves"}},
    {{"grow_policy", "depthwise Depthwise"}, .without = {"max_leaves", IS_POSITIVE}},
    {{"grow_policy", "depthwise Depthwise"}, .refusal = "with --max-leaves, trees grow best-first"},
    {{"grow_policy", "Lossguide"}, "max-leaves=31", .without = {"max_leaves"}},
    {{"grow_policy", "lossguide Lossguide"}},
    {{"grow_policy"},
     .refusal = "trees grow by depth, or best-first with --max-leaves, and are not symmetric"},
    {{"border_count"}, "max-bins", .increment = 1},
    {{"min_data_in_bin"}, .refusal = "the nearest thing is --max-bins"},
    {{"max_cat_to_onehot one_hot_max_size"}, .refusal = "the nearest thing is --max-category-set"},
    {{"nan_mode"}, .refusal = "each split learns which side missing values take"},
    {{"extra_trees extra_tree", "true"}, "random-thresholds=1"},
    {{"extra_trees extra_tree", "false"}, "random-thresholds=0", .without = {"random_thresholds"}},
    {{"extra_trees extra_tree", "false"}},

    /* Objectives. */
    {{"num_class num_classes classes_count"}},
    {{"alpha"}, "quantile", .with = {"head", "quantile"}},
    {{"alpha"}, "huber-delta", .with = {"head", "huber"}},
    {{"alpha"}, "l1", .with = {"head", "*:*"}},
    {{"alpha"}, "l1", .without = {"head"}},
    {{"quantile_alpha", "*,*"}, "quantiles"},
    {{"head", "Quantile:alpha=*"}, "head=quantile quantile"},
    {{"head", "MultiQuantile:alpha=*"}, "head=quantile quantiles"},
    {{"head", "Huber:delta=*"}, "head=huber huber-delta"},
    {{"head", "Tweedie:variance_power=*"}, "head=tweedie tweedie-power"},
    {{"poisson_max_delta_step"}, "max-step", .with = {"head", "poisson"}, .without = {"max_step"}},
    {{"poisson_max_delta_step"}, .without = {"head", "poisson"}},
    {{"scale_pos_weight", "1"}},
    {{UNBALANCED, "false"}},
    {{UNBALANCED, "true"}, "class-weight=balanced"},
    {{"auto_class_weights", "None"}},
    {{"auto_class_weights", "Balanced"}, "class-weight=balanced"},

    /* Sampling. */
    {{BAGGING_FREQ, "0"}, "subsample=1", .without = {"subsample"}},
    {{BAGGING_FREQ, "0 1"}},
    {{BAGGING_FREQ, IS_POSITIVE},
     .with = {"subsample", "0.*"},
     .warning = "rows are drawn afresh in every round"},
    {{BAGGING_FREQ, IS_POSITIVE}},
    {{"subsample", "0.*"},
     "subsample=1",
     .with = {BAGGING_FREQ, "0"},
     .warning = "as in LightGBM, no rows are sampled while the frequency is 0"},
    {{"pos_bagging_fraction neg_bagging_fraction " BY_LEVEL, "1"}},
    {{BY_LEVEL}, .refusal = "the nearest thing is --colsample-node"},
    {{"sampling_method bootstrap_type", "uniform Bernoulli"},
     "sampling=contents",
     .without = {"subsample sampling rounds learning_rate tune"}},
    {{"data_sample_strategy sampling_method bootstrap_type", "bagging uniform Bernoulli"}},
    {{"bootstrap_type", "No"}, "subsample=1", .without = {"subsample"}},
    {{"bootstrap_type", "No"}, .without = {"subsample", "0.*"}},
    {{"bootstrap_type", "MVS"}, "sampling=gradient subsample=0.8", .without = {"subsample"}},
    {{"sampling_method bootstrap_type", "gradient_based MVS"},
     "sampling=gradient",
     .with = {"subsample", "0.*"}},
    {{"sampling_method bootstrap_type", "gradient_based MVS"}},
    {{"bagging_seed bagging_fraction_seed feature_fraction_seed extra_seed"},
     .warning = "every draw follows --seed"},

    /* Metrics and early stopping. */
    {{"metric", "None none null na custom"}},
    {{"custom_metric custom_loss"},
     .warning = "the metrics are the objective's own, and those that --metric lists"},
    {{"first_metric_only", "true"},
     .with = {"metric", "*,*"},
     .refusal = "early stopping watches the last metric"},
    {{"first_metric_only"}},
    {{"od_type", "Iter"}, "early-stopping=20", .without = {"early_stopping"}},
    {{"od_type", "Iter"}},
    {{"use_best_model", "true"}, "early-stopping=1000000", .without = {"early_stopping od_type"}},
    {{"use_best_model", "true"}},
    {{"use_best_model", "false"}, .without = {"early_stopping od_type"}},
    {{"use_best_model", "false"}, .refusal = "early stopping keeps the rounds up to the best"},
    {{0}},
};
