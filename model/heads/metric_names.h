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
/* By the name that it is reported under, which may go on with @K or /LABEL. NULL for a custom one. */
const sg_head_metric *sg_head_metric_named(const char *name);
/* SG_EUSAGE if that metric cannot tell which of two models is better. */
SG_NODISCARD sg_status sg_check_metric_can_choose(const char *name, sg_error *err);

#endif
