/* The requests that the trainer sends and engines answer. Each starts with its kind.
 * docs/architecture.md lists what follows it, and what comes back. */
#ifndef SG_BOOST_STEPS_STEPS_H
#define SG_BOOST_STEPS_STEPS_H

#include "boost/job.h"
#include "boost/trees/grower.h"

typedef enum {
    SG_STEP_PROFILE,    /* Read the training shards and say what their columns hold. */
    SG_STEP_TEXTS,      /* Send the texts of the categories and classes that the model is to have. */
    SG_STEP_LOAD,       /* Take the schema and settings, read what is not read yet, and count the rows. */
    SG_STEP_LABELS,     /* Sum the labels, and say how they and the weights are spread. */
    SG_STEP_QUANTILES,  /* Weigh the labels by range, to find their quantiles. */
    SG_STEP_FIND_BINS,  /* Count values, to find the bins. */
    SG_STEP_VALUES,     /* Read the shards again, for values that float32 may have merged. */
    SG_STEP_SYNC,       /* Bin the rows, catch up with the trees so far, and compute gradients. */
    SG_STEP_GROW,       /* Grow a whole round: for an engine that has every shard. */
    SG_STEP_SUMMARIZE,  /* Route rows and summarize the histograms of a batch of nodes. */
    SG_STEP_FETCH_BINS, /* Send some bins of those histograms. */
    SG_STEP_RESIDUALS,  /* Sum each leaf's weights by a byte of the residuals, to find their quantile. */
    SG_STEP_FINISH,     /* Add a finished tree to the scores; after a round's last, evaluate and compute
                           gradients. */
    SG_N_STEPS,
} sg_step_kind;

/* What follows a tree. */
enum {
    SG_ROUND_ENDS = 1, /* Evaluate the validation sets, and report. */
    SG_ROUND_GRADIENTS = 2,
    SG_ROUND_TRAINING_METRICS = 4,
    SG_ROUND_FLAG_VALUES = 8,
    SG_ROUND_STARTING_LOSS = 8, /* Never sent: SYNC implies it while there is no tree. */
};

/* The sums of SG_STEP_LABELS, over the rows that are not held out. After these come each output's weighted
 * labels, then each part's weighted predictions from the offsets alone. All follow a second time with
 * each weight above 0 as 1, if there are weights. Then come the spreads: of the weights, and of each label.
 */
enum { SG_SUM_HELD_OUT_ROWS, SG_SUM_WEIGHTLESS_ROWS, SG_SUM_WEIGHTS, SG_SUM_LABELS };

static inline size_t sg_n_label_sums(const sg_objective *objective)
{
    return SG_SUM_LABELS + objective->n_outputs + objective->n_parts;
}

/* Appends JSON as sized text, and releases it. NULL counts as a lack of memory. */
void sg_write_json(json_t *json, sg_buf *out);
SG_NODISCARD sg_status sg_read_json(sg_cursor *in, json_t **out, sg_error *err);
SG_NODISCARD sg_status sg_read_schema(sg_cursor *in, sg_schema **out, sg_error *err);

/* A model's schema and settings, and a model without trees made from them. */
void sg_model_write_definition(const sg_model *model, sg_buf *out);
SG_NODISCARD sg_status sg_model_read_definition(sg_bytes written, sg_model **out, sg_error *err);

/* A whole model on its way to a caller's memory, which the file's text would take many times as long to
 * reach. `definition` is what sg_model_write_definition gave. *out is ready to predict, or NULL on failure.
 */
void sg_model_pack(const sg_model *model, sg_bytes definition, sg_buf *out);
SG_NODISCARD sg_status sg_model_unpack(sg_bytes packed, sg_model **out, sg_error *err);

/* A batch, with the splits of its parents. Reading puts these into the tree; the batch has room for
 * max_nodes. */
void sg_batch_write(const sg_batch *batch, const sg_tree *tree, sg_buf *out);
SG_NODISCARD sg_status sg_batch_read(sg_batch *batch, sg_tree *tree, const sg_setup *setup, sg_cursor *in,
                                     sg_error *err);

#endif
