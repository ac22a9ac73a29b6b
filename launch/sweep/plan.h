/* The combinations of settings that a sweep trains, in order. Each is called a trial. */
#ifndef SG_LAUNCH_SWEEP_PLAN_H
#define SG_LAUNCH_SWEEP_PLAN_H

#include <statgrove/sweep.h>

#include "launch/options_to_spec.h"

enum { SG_MAX_TRIED_SETTINGS = 16, SG_MAX_TRIALS = 5000 };

typedef struct {
    json_t *settings;  /* Those that are tried, by name. */
    sg_job_spec *spec; /* With all its settings, and no data. */
    uint64_t data_hash, place;
} sg_planned_trial;

/* Starts as {0}. */
typedef struct {
    sg_planned_trial *trials;
    size_t count, capacity;
} sg_sweep_plan;

/* Checks every trial's settings, and reads no data. The plan follows from the options alone, on any machine.
 * Release it afterwards, whatever this returned. */
SG_NODISCARD sg_status sg_sweep_plan_init(sg_sweep_plan *plan, const sg_train_settings *settings,
                                          size_t n_validation_sets, const sg_sweep_options *options,
                                          sg_error *err);
void sg_sweep_plan_release(sg_sweep_plan *plan);

/* Appends a value as --try would spell it, and settings as options of `train`. */
void sg_sweep_put_value(json_t *value, sg_buf *out);
void sg_sweep_put_settings(json_t *settings, sg_buf *out);

#endif
