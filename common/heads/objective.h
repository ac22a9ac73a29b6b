/* What a model predicts: a head for each label, each with its own run of the model's outputs. */
#ifndef SG_HEADS_OBJECTIVE_H
#define SG_HEADS_OBJECTIVE_H

#include <statgrove/custom.h>

#include "common/data/profile.h"
#include "common/heads/head.h"
#include "common/stats/exact.h"

enum { SG_MAX_OUTPUTS = 10000 };

typedef struct {
    const sg_head *head;
    const char *label; /* Its name, in the schema. */
    size_t first_output, n_outputs;
    double label_offset; /* Taken from labels and added to predictions, where the head has no link. */
    double loss_weight;
} sg_part;

/* Either callback may be NULL. The metric has a term or more. */
typedef struct sg_hooks {
    sg_custom_head head;
    sg_custom_metric metric;
} sg_hooks;

/* Starts as {0}. The schema and the params must outlive it. */
typedef struct {
    size_t n_parts, n_outputs;
    sg_part *parts;
    float *base_scores;    /* The margins before the first tree. */
    double *class_weights; /* For training. NULL without --class-weight. */
    bool balances_classes;
    const sg_params *params;
    const char *name;      /* What --head would say in full. */
    const sg_hooks *hooks; /* Borrowed while training; else NULL. */
    sg_pool pool;
} sg_objective;

/* How the label column is to be read for the head that the params name. */
SG_NODISCARD sg_status sg_objective_label_use(const sg_params *params, sg_label_use *use, sg_error *err);
/* SG_EUSAGE unless --head is well formed, and is custom just if there is a callback for it. */
SG_NODISCARD sg_status sg_objective_check_heads(const sg_params *params, const sg_hooks *hooks,
                                                sg_error *err);
/* Picks the heads. Offsets and base scores start at 0. A --max-step of 0 becomes the head's default. */
SG_NODISCARD sg_status sg_objective_init(sg_objective *objective, sg_params *params, const sg_schema *schema,
                                         sg_error *err);
/* The class that --class-weight means by a name. */
SG_NODISCARD sg_status sg_find_weighted_class(const sg_schema *schema, sg_string name, size_t *out,
                                              sg_error *err);
void sg_objective_release(sg_objective *objective);
/* Whether all labels have the same head. */
bool sg_objective_is_uniform(const sg_objective *objective);
/* SG_ERANGE, naming the label and the rule, if one of the chunk's labels does not suit its head; *row is its
 * row. */
SG_NODISCARD sg_status sg_check_labels(const sg_objective *objective, const sg_chunk *chunk, size_t *row,
                                       sg_error *err);

static inline const sg_part *sg_part_of_output(const sg_objective *objective, size_t output)
{
    const sg_part *part = objective->parts;
    while (output >= part->first_output + part->n_outputs)
        part++;
    return part;
}

/* Copies the base scores and label offsets of an objective with the same heads. */
void sg_objective_copy_start(sg_objective *objective, const sg_objective *from);
/* The same two, for the wire and the store. */
void sg_objective_write_start(const sg_objective *objective, sg_buf *out);
void sg_objective_read_start(sg_objective *objective, sg_cursor *in);
/* Reads --class-weight; part of sg_objective_init. */
SG_NODISCARD sg_status sg_objective_read_class_weights(sg_objective *objective, const sg_schema *schema,
                                                       sg_error *err);
/* A chunk's labels as heads take them: those of part p start at out[p * stride]. */
void sg_objective_labels(const sg_objective *objective, const sg_chunk *chunk, float *out, size_t stride);
/* Turns one row's margins, at margins[k * stride], into its predictions. */
void sg_objective_predict(const sg_objective *objective, const float *margins, size_t stride, double *out);

SG_NODISCARD sg_status sg_part_check_label(const sg_part *part, double label, sg_error *err);
/* 0 if the part predicts numbers. */
size_t sg_part_n_classes(const sg_part *part);
/* From a row's predictions for all parts: the index of the part's likeliest class, and the probability of
 * one. A head without `predict` has no probabilities. */
size_t sg_part_class(const sg_part *part, const double *predictions);
double sg_part_probability(const sg_part *part, const double *predictions, size_t class_index);

/* Rows with their current margins. Margins and labels are at [k * stride + i]. */
typedef struct {
    size_t n_rows, stride;
    const float *margins, *labels;
    const float *weights;    /* NULL if all are 1. */
    const uint64_t *queries; /* As in a chunk. */
    uint32_t set;
    uint64_t first_row; /* Within the set. */
} sg_scored_rows;

/* Adds the weights of n rows, which are 1 if there are none. */
void sg_exact_add_weights(sg_exact *sum, const float *weights, size_t n);
/* Adds each term times its weight. One of weight 0 does not count, even if it is not finite. */
void sg_exact_add_terms(sg_exact *sum, const double *terms, const float *weights, size_t n);

enum { SG_HEAD_BATCH_ROWS = 1024 }; /* Unless the batch is a query, or is for a callback. */

size_t sg_objective_max_batch_rows(const sg_objective *objective);
/* What a batch needs as its scratch. */
size_t sg_objective_scratch_bytes(const sg_objective *objective);
/* Part p's view of the rows from `first` on, as many as it takes at once. */
sg_head_batch sg_objective_batch(const sg_objective *objective, size_t p, const sg_scored_rows *rows,
                                 size_t first, void *scratch);
/* What the trainer fits to such a batch of part p, before row weights, at [k * batch->n_rows + i]. */
SG_NODISCARD sg_status sg_objective_gradients(const sg_objective *objective, size_t p, sg_cpu_level cpu,
                                              const sg_scored_rows *rows, const sg_head_batch *batch,
                                              float *g, float *h, sg_error *err);

#endif
