/* CSV rows into metrics. */
#ifndef SG_STATISTICS_METRIC_INPUT_H
#define SG_STATISTICS_METRIC_INPUT_H

#include "cli/statistics/action.h"

/* Updates each summary's metric with the input. Built-in metrics read predictions, labels and weights; a
 * user's own reads terms for its variables. */
SG_NODISCARD sg_status sg_metrics_read_input(sg_action_call *call, const sg_summaries *metrics,
                                             sg_error *err);

#endif
