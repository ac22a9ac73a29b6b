/* What a model predicts: a head for each label, each with its own run of the model's outputs. */
#ifndef SG_HEADS_OBJECTIVE_H
#define SG_HEADS_OBJECTIVE_H

#include "common/data/profile.h"
#include "common/heads/head.h"
#include "common/stats/exact.h"

enum { SG_MAX_OUTPUTS = 10000 };

typedef struct {
    const sg_head *head;
    const char *label; /* Its name, in the schema. */
    size_t first_output, n_outputs;
    double label_offset; /* Taken from labels and added to predictions, where the head has no link. */
} sg_part;

/* Starts as {0}. The schema and the params must outlive it. */
typedef struct {
    size_t n_parts, n_outputs;
    sg_part *parts;
    float *base_scores; /* The margins before the first tree. */
    const sg_params *params;
    sg_pool pool;
} sg_objective;

/* How the label column is to be read for the head that the params name. */
SG_NODISCARD sg_status sg_objective_label_use(const sg_params *params, sg_label_use *use, sg_error *err);
/* Picks the heads. Offsets and base scores start at 0. */
SG_NODISCARD sg_status sg_objective_init(sg_objective *objective, const sg_params *params,
                                         const sg_schema *schema, sg_error *err);
void sg_objective_release(sg_objective *objective);

/* Sets an output's base score, or its part's offset, from the mean label or the class's share. */
void sg_objective_set_base(sg_objective *objective, size_t output, double mean);
/* A chunk's labels as heads take them: those of part p start at out[p * stride]. */
void sg_objective_labels(const sg_objective *objective, const sg_chunk *chunk, float *out, size_t stride);
/* Turns one row's margins, at margins[k * stride], into its predictions. */
void sg_objective_predict(const sg_objective *objective, const float *margins, size_t stride, double *out);

/* Rows with their current margins. Margins and labels are at [k * stride + i]. */
typedef struct {
    size_t n_rows, stride;
    const float *margins, *labels;
    const float *weights; /* NULL if all are 1. */
} sg_scored_rows;

/* Adds the weights of n rows, which are 1 if there are none. */
void sg_exact_add_weights(sg_exact *sum, const float *weights, size_t n);

enum { SG_HEAD_BATCH_ROWS = 1024 };

/* Part p's view of the rows from `first` on, as many as it takes at once. */
sg_head_batch sg_objective_batch(const sg_objective *objective, size_t p, const sg_scored_rows *rows,
                                 size_t first);

#endif
