/* All that is settled before the first tree: base scores, bins, and the layout that follows from them. */
#ifndef SG_BOOST_TRAINING_SETUP_H
#define SG_BOOST_TRAINING_SETUP_H

#include "boost/bins/bin_finder.h"
#include "boost/histograms/layout.h"
#include "boost/histograms/limbs.h"
#include "model/folds.h"

#define SG_MAX_ROWS (1ULL << 40)

/* Reading a row again, for the few features whose bins are fetched, costs about as much as holding so many
 * slots of a histogram. */
enum { SG_REREADING_COST = 256 };

/* Each use of the seed has its own stream of draws. */
enum { SG_DRAW_COLUMNS, SG_DRAW_ROWS, SG_DRAW_HELD_OUT, SG_DRAW_MEAN_FOLDS };

/* Starts as {0}. */
typedef struct {
    const sg_model *model; /* For its schema, settings and objective. */
    uint64_t n_rows;       /* For training. */
    uint64_t first_round;  /* The rounds of the model that is continued; sampling counts on from them. */
    sg_folds folds;
    sg_feature_bins *bins;
    sg_bytes label_means; /* Only for writing: from sg_label_means_write. */
    sg_layout layout;
    sg_leaf_shape shape;
    size_t trees_per_round;
    size_t n_planes; /* Pairs that a row adds to a tree's histogram: one, but for vector leaves or limbs. */
    size_t n_gradients; /* Pairs that a row has for all trees of a round, before they are cut into limbs. */
    size_t histogram_bytes, summary_bytes; /* Of one node. A worker sends about the latter at most. */
    size_t max_batch_nodes;                /* Where each node of a batch needs a histogram. */
    size_t max_summarized_nodes;           /* In one step of a cluster, of all trees together. No fewer. */
    sg_pool pool;
} sg_setup;

/* What --leaves means for this model. SG_EUSAGE if it does not go with the other settings. */
SG_NODISCARD sg_status sg_leaf_shape_of(const sg_model *model, sg_leaf_shape *shape, sg_error *err);

/* From a set-up that has just its model, with the base scores set, its rows, first round, folds and limbs,
 * and from a finished bin finder of n_counted rows. */
void sg_setup_write(const sg_setup *setup, const sg_bin_finder *finder, uint64_t n_counted, sg_buf *out);
/* Sets the model's base scores and class weights too. The model must outlive the set-up. */
SG_NODISCARD sg_status sg_setup_read(sg_setup *setup, sg_model *model, sg_bytes written, sg_error *err);
void sg_setup_release(sg_setup *setup);

/* Where a tree's plane is among a row's gradients. The lower limbs of the growing tree come after all others.
 */
static inline size_t sg_setup_gradient_index(const sg_setup *setup, size_t first_output, size_t plane)
{
    size_t n_top = sg_shape_n_planes(setup->shape);
    return plane < n_top ? first_output + plane : setup->n_gradients + plane - n_top;
}

/* The nodes that a worker with every shard searches at a time. If its rows fit in memory, most of them need
 * no histogram, and fewer batches leave its threads less to wait for. */
static inline size_t sg_setup_most_searched(const sg_setup *setup, bool rows_fit)
{
    return SG_MAX(setup->max_batch_nodes, rows_fit ? SG_MIN(setup->max_summarized_nodes, 128) : 0);
}

/* With those lower limbs. */
static inline size_t sg_setup_n_row_pairs(const sg_setup *setup)
{
    return sg_setup_gradient_index(setup, 0, setup->n_planes);
}

/* The quantum (see boost/kernels/histogram.h) of each plane and limb, for gradients up to these magnitudes.
 * Fails if they are not finite. */
SG_NODISCARD sg_status sg_setup_quanta(const sg_setup *setup, const sg_gradient *largest, sg_pair *quanta,
                                       sg_error *err);

#endif
