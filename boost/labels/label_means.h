/* --label-means: a column of many categories is put in the order of their mean label, and split like a
 * number.
 *
 * A row must not be binned by a mean that has its own label in it, or trees would trust the order too much.
 * So rows fall into folds by a hash of their features, and each is binned by its category's mean over the
 * other folds. The cuts lie between the means over all folds, which new rows go by. So in the model a split
 * is a threshold on the category's place in the order. */
#ifndef SG_BOOST_LABELS_LABEL_MEANS_H
#define SG_BOOST_LABELS_LABEL_MEANS_H

#include "boost/bins/bins.h"
#include "model/model.h"

/* A target is a label's number, or whether it is some class. More than SG_MAX_MEAN_TARGETS share their sums.
 */
enum { SG_MEAN_FOLDS = 8, SG_MAX_MEAN_TARGETS = 8 };

/* A cell is one category in one fold. Its sums are those of the weights, then of each weighted target. */
static inline size_t sg_mean_cell_sums(const sg_objective *objective)
{
    size_t n_targets = 0;
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++)
        n_targets += part->head->target == SG_TARGET_CLASSES ? part->n_outputs : 1;
    return 1 + SG_MIN(n_targets, SG_MAX_MEAN_TARGETS);
}

/* Of one feature. */
typedef struct {
    size_t feature;
    const uint64_t *sums; /* By category, fold and sum. */
    double unit;          /* The weight that a sum of 1 stands for. */
    double row_weight;    /* The mean one. */
} sg_mean_sums;

/* Appends the feature's order and bins, or nothing if the folds cannot part its categories' rows. */
SG_NODISCARD sg_status sg_label_means_write(const sg_model *model, const sg_mean_sums *sums, sg_buf *out,
                                            sg_error *err);
/* Replaces the bins of each feature that was written, and marks it in the schema as by_label. */
void sg_label_means_read(sg_cursor *in, sg_schema *schema, uint64_t n_rows, sg_feature_bins *bins,
                         sg_pool *pool);
/* Lists those features' categories in their order, as the trees' thresholds expect. Training rows keep the
 * old codes, so this is for the trainer's schema, once. */
SG_NODISCARD sg_status sg_label_means_reorder(const sg_feature_bins *bins, sg_schema *schema, sg_error *err);

/* `fold` is SG_MEAN_FOLDS for a row that is in none. */
static inline uint8_t sg_label_mean_bin(const sg_feature_bins *bins, size_t code, size_t fold)
{
    return bins->mean_bins[code * (SG_MEAN_FOLDS + 1) + fold];
}

#endif
