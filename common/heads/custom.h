/* Calls to a user's head and metric. */
#ifndef SG_HEADS_CUSTOM_H
#define SG_HEADS_CUSTOM_H

#include "common/heads/objective.h"

/* Derivatives for all the rows, at [k * n_rows + i]. */
SG_NODISCARD sg_status sg_custom_gradients(const sg_objective *objective, const sg_scored_rows *rows,
                                           float *g, float *h, sg_error *err);
/* Adds the rows' weighted terms to one sum for each. */
SG_NODISCARD sg_status sg_custom_add_terms(const sg_objective *objective, const sg_scored_rows *rows,
                                           sg_exact *sums, sg_error *err);

#endif
