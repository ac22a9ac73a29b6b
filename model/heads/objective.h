/* What a model predicts: a head for each label, each with its own run of the model's outputs. */
#ifndef SG_MODEL_HEADS_OBJECTIVE_H
#define SG_MODEL_HEADS_OBJECTIVE_H

#include <statgrove/custom.h>

#include "common/base/number.h"
#include "common/reduce/exact_sum.h"
#include "data/profile/profile.h"
#include "model/heads/head.h"

enum { SG_MAX_OUTPUTS = 10000, SG_MAX_QUANTILES = 199 };

typedef struct {
    const sg_head *head;
    const char *label; /* Its name, in the schema. */
    size_t first_output, n_outputs;
    double label_offset; /* Where the model starts, if the head has no link. */
    double loss_weight;
    /* Its margins are summed in float64, from the label offset on, since float32 would blur its labels. */
    bool is_float64;
    /* What training takes a label of 0 for. Under a log link a leaf of zeros has no best value, and would
     * sink by the same step each round, until one amount among such rows outweighs all other errors. */
    double zero_label;
    const sg_params *params; /* NULL unless it is one of several labels and has a --huber-delta of its own. */
    const double *quantiles; /* By output, rising, if the head quantile has several; else NULL. */
} sg_part;

/* Of one of the part's outputs, which count from 0 here. `of_head` is the head's leaf or start quantile. */
static inline double sg_part_quantile(const sg_part *part, size_t k, double (*of_head)(const sg_params *),
                                      const sg_params *params)
{
    return part->quantiles ? part->quantiles[k] : of_head(params);
}

typedef struct {
    char text[SG_NUMBER_TEXT_SIZE];
} sg_quantile_text;

/* Such as "0.9", for naming an output. */
static inline sg_quantile_text sg_quantile_name(const sg_part *part, size_t k)
{
    sg_quantile_text name = {{0}};
    sg_format_double(part->quantiles[k], name.text);
    return name;
}

/* Puts one row's predictions of several quantiles, which lie `stride` apart, in order, so that they never
 * cross. */
void sg_sort_quantiles(double *predictions, size_t n, size_t stride);

/* Either callback may be NULL. The metric has a term or more. */
typedef struct sg_hooks {
    sg_custom_head head;
    sg_custom_metric metric;
    bool head_takes_all_rows, metric_takes_all_rows;
} sg_hooks;

/* Starts as {0}. The schema and the params must outlive it. */
typedef struct {
    size_t n_parts, n_outputs;
    sg_part *parts;
    float *base_scores;    /* The margins before the first tree. */
    double *class_weights; /* For training. NULL without --class-weight. */
    bool balances_classes;
    sg_params *params;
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

static inline const sg_params *sg_part_params(const sg_objective *objective, const sg_part *part)
{
    return part->params ? part->params : objective->params;
}

/* Gives a part a --huber-delta. A lack of memory fails the objective's pool. */
void sg_objective_set_delta(sg_objective *objective, sg_part *part, double delta);
bool sg_objective_has_float64(const sg_objective *objective);
/* From an objective with the same heads: where it starts, how it sums, and each delta that is not set. */
void sg_objective_copy_start(sg_objective *objective, const sg_objective *from);
/* What follows from the labels, in the two halves of a stored set-up: the label offsets and base scores; and
 * how each part sums, its delta and its zero label. */
void sg_objective_write_bases(const sg_objective *objective, sg_buf *out);
void sg_objective_read_bases(sg_objective *objective, sg_cursor *in);
void sg_objective_write_scales(const sg_objective *objective, sg_buf *out);
void sg_objective_read_scales(sg_objective *objective, sg_cursor *in);
/* Reads --class-weight; part of sg_objective_init. */
SG_NODISCARD sg_status sg_objective_read_class_weights(sg_objective *objective, const sg_schema *schema,
                                                       sg_error *err);
/* A chunk's labels as gradient kernels take them: those of part p start at out[p * stride]. */
void sg_objective_labels(const sg_objective *objective, const sg_chunk *chunk, float *out, size_t stride);

/* The running sums of some rows: that of output k and row i is at [k * stride + i]. A float64 part has its
 * sums among the doubles, which are NULL if there is no such part. */
typedef struct {
    float *floats;
    double *doubles;
    size_t stride;
} sg_margins;

size_t sg_margins_bytes(const sg_objective *objective, size_t stride);
/* Lays them out in that many bytes, which may be NULL for a lack of memory. */
sg_margins sg_margins_in(void *memory, const sg_objective *objective, size_t stride);
/* The caller frees the floats, which are NULL if memory is short. */
sg_margins sg_margins_alloc(const sg_objective *objective, size_t stride);
/* Sets the first n_rows rows to the margins before any tree. `offsets` may be NULL. */
void sg_margins_start(sg_margins margins, const sg_objective *objective, const double *offsets,
                      size_t n_rows);

/* The sums of an output if they are in float64, else NULL. */
static inline double *sg_margins_float64(sg_margins margins, const sg_objective *objective, size_t output)
{
    return margins.doubles && sg_part_of_output(objective, output)->is_float64
               ? margins.doubles + output * margins.stride
               : NULL;
}

/* A row's margin for one of the part's outputs, as users get it. */
static inline double sg_margin(sg_margins margins, const sg_part *part, size_t output, size_t row)
{
    size_t at = output * margins.stride + row;
    return part->is_float64 ? margins.doubles[at] : margins.floats[at] + part->label_offset;
}

/* Turns the margins of the rows from `first` on into predictions, one row after another. */
void sg_objective_predict(const sg_objective *objective, sg_margins margins, size_t first, size_t n_rows,
                          double *out);

SG_NODISCARD sg_status sg_part_check_label(const sg_part *part, double label, sg_error *err);
/* 0 if the part predicts numbers. */
size_t sg_part_n_classes(const sg_part *part);
/* From a row's predictions for all parts: the index of the part's likeliest class, and the probability of
 * one. A head without `predict` has no probabilities. */
size_t sg_part_class(const sg_part *part, const double *predictions);
double sg_part_probability(const sg_part *part, const double *predictions, size_t class_index);

/* Rows with their current margins. Labels have the margins' stride. */
typedef struct {
    size_t n_rows;
    sg_margins margins;
    const float *labels;        /* From sg_objective_labels. */
    const double *exact_labels; /* As read. May be NULL unless sg_objective_has_numbers. */
    const float *weights;       /* NULL if all are 1. */
    const uint64_t *queries;    /* As in a chunk. */
    uint32_t set;
    uint64_t first_row; /* Within the set. */
} sg_scored_rows;

/* Whether some label is a number, which float32 may round. */
bool sg_objective_has_numbers(const sg_objective *objective);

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

/* Each makes one call to a user's head or metric, with the rows of all the runs strung together. */

/* The derivatives go to [k * n + i], where n counts those rows. */
SG_NODISCARD sg_status sg_custom_gradients(const sg_objective *objective, const sg_scored_rows *runs,
                                           size_t n_runs, float *g, float *h, sg_error *err);
/* Adds to one sum for each term: its weighted values, or its only one if the metric takes all rows. */
SG_NODISCARD sg_status sg_custom_add_terms(const sg_objective *objective, const sg_scored_rows *runs,
                                           size_t n_runs, sg_exact *sums, sg_error *err);

#endif
