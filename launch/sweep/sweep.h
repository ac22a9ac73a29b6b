/* Trains a plan's trials, drops those without prospects, and delivers the best model. */
#ifndef SG_LAUNCH_SWEEP_SWEEP_H
#define SG_LAUNCH_SWEEP_SWEEP_H

#include "launch/launch.h"
#include "launch/sweep/plan.h"

/* Each trial has the data of the launch's spec. The listener is shown the first trial, and any that takes
 * long. *results is NULL on failure; docs/reference/sweep.md describes it. */
SG_NODISCARD sg_status sg_launch_sweep(const sg_launch *launch, const sg_sweep_plan *plan,
                                       const sg_sweep_options *options, json_t **results, sg_error *err);

#endif
