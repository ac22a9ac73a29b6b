/* What is known of one trial's job: its score after each round, and how it ended. A sweep's outcome follows
 * from these alone, so it does not depend on timing. */
#ifndef SG_LAUNCH_SWEEP_CURVE_H
#define SG_LAUNCH_SWEEP_CURVE_H

#include "job/status.h"

/* Starts as {0}. */
typedef struct {
    /* {"set", "name", "higher_is_better"}, from the first round on. */
    json_t *metric;
    double
        *best; /* By round, the best score so far, negated if lower is better. -INFINITY if there is none. */
    size_t n_rounds, capacity;
    /* Once it is over: {"rounds", "score", "metrics"} of the model and any "warning"; or {"error"}. */
    json_t *end;
} sg_curve;

/* Adds the status's new rounds, and the end of a job that has succeeded. `metric_name` may be NULL. */
SG_NODISCARD sg_status sg_curve_update(sg_curve *curve, const sg_job_status *status, const char *metric_name,
                                       sg_error *err);
void sg_curve_release(sg_curve *curve);

/* From a metric's value to one of which more is better, and back. */
double sg_curve_orient(const sg_curve *curve, double value);
/* Whether, as seen after `round` of at most n_rounds, it has no prospect of reaching the oriented score. What
 * is hopeless for one score is so for every better one. */
bool sg_curve_is_hopeless(const sg_curve *curve, size_t round, uint64_t n_rounds, double score);

json_t *sg_curve_to_json(const sg_curve *curve); /* NULL if memory is short. */
SG_NODISCARD sg_status sg_curve_from_json(json_t *json, sg_curve *out, sg_error *err);

#endif
