/* The names in --metric, which is one name or a list between commas. */
#ifndef SG_MODEL_HEADS_METRIC_NAMES_H
#define SG_MODEL_HEADS_METRIC_NAMES_H

#include "model/heads/evaluation.h"

/* Whether a head's metric is computed under these settings. */
bool sg_metric_is_reported(const sg_head_metric *metric, const sg_params *params);

/* Finds the last metric of the objective's list among those of an evaluation of it, or the first without a
 * list. SG_EUSAGE if the list has an unknown name. */
SG_NODISCARD sg_status sg_find_listed_metric(const sg_objective *objective, const sg_evaluation *evaluation,
                                             size_t *out, sg_error *err);

#endif
