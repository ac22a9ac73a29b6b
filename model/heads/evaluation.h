/* The metrics of an objective over some rows. Partials merge exactly, so the values do not depend on
 * batches, threads or workers. One thread at a time. */
#ifndef SG_MODEL_HEADS_EVALUATION_H
#define SG_MODEL_HEADS_EVALUATION_H

#include "common/base/parallel.h"
#include "model/heads/objective.h"

typedef struct sg_evaluation sg_evaluation;

/* The objective must outlive it. */
SG_NODISCARD sg_status sg_evaluation_new(const sg_objective *objective, sg_cpu_level cpu, sg_evaluation **out,
                                         sg_error *err);
void sg_evaluation_free(sg_evaluation *evaluation);
void sg_evaluation_reset(sg_evaluation *evaluation);

SG_NODISCARD sg_status sg_evaluation_add(sg_evaluation *evaluation, const sg_scored_rows *rows,
                                         sg_error *err);
/* The same for the first metric alone, which is far cheaper. Adds nothing unless that is a built-in loss. */
SG_NODISCARD sg_status sg_evaluation_add_loss(sg_evaluation *evaluation, const sg_scored_rows *rows,
                                              sg_error *err);
/* Calls a custom metric that takes all rows: once, with every run of rows that is added anywhere, in order.
 */
SG_NODISCARD sg_status sg_evaluation_add_custom(sg_evaluation *evaluation, const sg_scored_rows *runs,
                                                size_t n_runs, sg_error *err);
SG_NODISCARD sg_status sg_evaluation_write(sg_evaluation *evaluation, sg_buf *out, sg_error *err);
/* Adds what sg_evaluation_write wrote. Malformed bytes fail the cursor. */
SG_NODISCARD sg_status sg_evaluation_merge_from(sg_evaluation *evaluation, sg_cursor *in, sg_error *err);
/* Has the first absorb all the others. */
SG_NODISCARD sg_status sg_evaluation_gather(sg_evaluation *const *evaluations, size_t n, sg_team team,
                                            sg_error *err);
/* Adds `other` and resets it. */
SG_NODISCARD sg_status sg_evaluation_absorb(sg_evaluation *evaluation, sg_evaluation *other, sg_error *err);

uint64_t sg_evaluation_n_rows(const sg_evaluation *evaluation);
/* The first metric is the custom one if there is any, else the loss. With several labels, those over all of
 * them come before each label's own, which are named METRIC/LABEL. */
size_t sg_evaluation_n_metrics(const sg_evaluation *evaluation);
const char *sg_evaluation_name(const sg_evaluation *evaluation, size_t metric);
bool sg_evaluation_higher_is_better(const sg_evaluation *evaluation, size_t metric);
/* A value for each metric: NaN where it is not defined, as for no rows. */
SG_NODISCARD sg_status sg_evaluation_values(sg_evaluation *evaluation, double *values, sg_error *err);
/* Values by name, with null for NaN. */
json_t *sg_evaluation_to_json(const sg_evaluation *evaluation, const double *values);

#endif
