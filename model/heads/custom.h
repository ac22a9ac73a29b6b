/* Calls to a user's head and metric. */
#ifndef SG_MODEL_HEADS_CUSTOM_H
#define SG_MODEL_HEADS_CUSTOM_H

#include "model/heads/objective.h"

/* Each makes one call, with the rows of all the runs strung together. */

/* The derivatives go to [k * n + i], where n counts those rows. */
SG_NODISCARD sg_status sg_custom_gradients(const sg_objective *objective, const sg_scored_rows *runs,
                                           size_t n_runs, float *g, float *h, sg_error *err);
/* Adds to one sum for each term: its weighted values, or its only one if the metric takes all rows. */
SG_NODISCARD sg_status sg_custom_add_terms(const sg_objective *objective, const sg_scored_rows *runs,
                                           size_t n_runs, sg_exact *sums, sg_error *err);

#endif
