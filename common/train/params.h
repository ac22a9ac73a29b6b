/* The settings that shape a model. Data options, such as the label's name, are not among them. */
#ifndef SG_TRAIN_PARAMS_H
#define SG_TRAIN_PARAMS_H

#include "common/base/options.h"

/* Raised whenever the same data and settings would give another model, so that old state is not resumed. */
enum { SG_ALGORITHM_VERSION = 1 };

typedef struct {
    char *head; /* NULL: it follows from the label. */
    int64_t rounds, max_depth, max_bins, seed;
    double learning_rate, l2, min_child_weight, subsample;
} sg_params;

extern const sg_option sg_param_table[];

#endif
