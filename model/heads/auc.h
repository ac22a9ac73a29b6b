/* The areas under the ROC and precision-recall curves, from partials that merge in any order.
 *
 * Rows are counted by margin. Up to 2^17 distinct margins the area is exact. Past that, as few low bits of
 * the margins are dropped as leave no more than 2^17 cells. How many depends on the set of margins alone,
 * so the result does not depend on who saw which rows. */
#ifndef SG_MODEL_HEADS_AUC_H
#define SG_MODEL_HEADS_AUC_H

#include "common/base/bytes.h"
#include "common/base/parallel.h"

/* Starts as {0}. */
typedef struct {
    struct sg_auc_cell *cells; /* By rising margin. */
    size_t n_cells;
    unsigned n_dropped_bits;
    uint64_t *pending; /* Rows that are not in the cells yet. */
    size_t n_pending, pending_capacity;
} sg_auc;

/* A label above 0 is positive. `weights` may be NULL. */
SG_NODISCARD sg_status sg_auc_add(sg_auc *auc, const float *margins, const float *labels,
                                  const float *weights, size_t n, sg_error *err);
SG_NODISCARD sg_status sg_auc_merge(sg_auc *auc, sg_auc *other, sg_error *err);
/* Moves the rows of all the partials into the first. */
SG_NODISCARD sg_status sg_auc_gather(sg_auc *const *partials, size_t n_partials, sg_team team, sg_error *err);
SG_NODISCARD sg_status sg_auc_write(sg_auc *auc, sg_buf *out, sg_error *err);
/* Adds what sg_auc_write wrote. Malformed bytes fail the cursor. */
SG_NODISCARD sg_status sg_auc_merge_from(sg_auc *auc, sg_cursor *in, sg_error *err);
/* NaN unless both classes have weight. */
SG_NODISCARD sg_status sg_auc_value(sg_auc *auc, double *value, sg_error *err);
/* The mean, over the positives, of the precision at each one's margin. NaN unless some has weight. */
SG_NODISCARD sg_status sg_auc_average_precision(sg_auc *auc, double *value, sg_error *err);
void sg_auc_release(sg_auc *auc);

#endif
