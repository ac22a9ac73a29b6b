/* The settings that shape a model. Data options, such as the label's name, are not among them. */
#ifndef SG_MODEL_PARAMS_H
#define SG_MODEL_PARAMS_H

#include "common/base/options.h"

/* Raised whenever the same data and settings would give another model. */
enum { SG_ALGORITHM_VERSION = 3 };

enum { SG_MAX_ROUNDS = 1000000, SG_MAX_FOLDS = 100 };

typedef struct {
    char *head; /* NULL: it follows from the label. */
    int64_t rounds, max_depth, max_bins, seed;
    double learning_rate, l2, min_child_weight, subsample;
    int64_t max_leaves;
    char *leaves;
    double l1, min_gain, max_step;
    double colsample_tree, colsample_node;
    sg_text_list monotone, interaction;
    int64_t min_category_rows, max_category_set;
    double category_smoothing, category_l2;
    char *loss_weight;
    double quantile, huber_delta, tweedie_power;
    int64_t rank_at, rank_depth;
    sg_text_list class_weight;
    double valid_fraction;
    int64_t early_stopping;
    char *metric;
    int64_t random_thresholds, min_leaf_rows, label_means;
    char *sampling, *quantiles;
    char *tune; /* In a job: the settings to choose, or NULL. */
    int64_t folds;
    char *fold_by;
    sg_text_list leave_out;
} sg_params;

extern const sg_option sg_param_table[];

/* Takes the settings of a trial, in place of those that it has. */
SG_NODISCARD sg_status sg_params_take_trial(sg_params *params, json_t *settings, sg_error *err);

typedef enum { SG_SAMPLING_POSITION, SG_SAMPLING_CONTENTS, SG_SAMPLING_GRADIENT, SG_N_SAMPLINGS } sg_sampling;

/* SG_N_SAMPLINGS if --sampling names none. */
sg_sampling sg_sampling_of(const sg_params *params);

/* Whether training rows must keep a hash of their features once they are binned. */
static inline bool sg_params_need_hashes(const sg_params *params)
{
    return sg_sampling_of(params) != SG_SAMPLING_POSITION || params->tune;
}

static inline sg_options sg_params_group(sg_params *params)
{
    return (sg_options){sg_param_table, params};
}

#endif
