/* The inside of the public heads: rows of the head table, dressed to take and give tensors. */
#ifndef SG_MODEL_HEADS_TENSORS_TENSOR_HEAD_H
#define SG_MODEL_HEADS_TENSORS_TENSOR_HEAD_H

#include <statgrove/head.h>

#include "common/metrics/streaming.h"
#include "model/heads/objective.h"

/* What a streaming metric is fed. */
typedef enum {
    SG_PROBE_LOSS,
    SG_PROBE_BATCH_LOSS,
    SG_PROBE_QUERY_METRIC, /* The head's metric number `column`. */
    SG_PROBE_LOGIT,
    SG_PROBE_PREDICTION,
    SG_PROBE_CLASS,
    SG_PROBE_REACHES_THRESHOLD,
    SG_PROBE_LABEL,
} sg_probed;

enum { SG_EVERY_COLUMN = -1 };

typedef struct {
    const char *name, *type, *settings;
    sg_probed probed;
    ptrdiff_t column; /* A class id, or SG_EVERY_COLUMN. */
    float threshold;
} sg_probe_row;

typedef struct {
    sg_part part;       /* Its outputs are its columns of the logits. */
    size_t n_row_terms; /* Labels, and terms of the loss, in a row. */
    const char *name, *label_name, *weight_column, *query_column; /* Any may be NULL. */
    sg_params params;
    sg_probe_row *probes;
    size_t n_probes, probes_capacity;
} sg_tensor_head;

typedef struct sg_head_scope {
    struct sg_head_scope *next;
    char *name; /* NULL for none. */
    sg_named_tensors variables;
    sg_metric_set *metrics; /* The members' probes, in order. */
} sg_head_scope;

struct sg_model_head {
    sg_tensor_head *members;
    size_t n_members, n_logits;
    bool is_multi;
    sg_cpu_level cpu;
    sg_head_scope *scopes;
    sg_pool pool;
};

/* One member's share of a call. Arrays are row after row. */
typedef struct {
    const sg_tensor_head *member;
    sg_cpu_level cpu;
    size_t n_rows, n_terms;
    float *logits;
    double *predictions;
    /* Unless the mode is infer; one for each term. */
    double *labels, *weights, *losses;
    double *queries;    /* By row; NULL unless the head ranks. */
    sg_head_batch view; /* All the terms, as the kernels take them. */
    sg_pool *pool;
} sg_tensor_head_batch;

/* Takes the member's columns of the logits and, unless the mode is infer, its labels and weights. */
SG_NODISCARD sg_status sg_tensor_head_read(sg_tensor_head_batch *batch, const sg_head_call *call,
                                           const sg_tensor *logits, sg_error *err);
/* The number of terms from `first` on that a kernel takes at once: a query, or all. */
size_t sg_tensor_head_run_length(const sg_tensor_head_batch *batch, size_t first);
/* Each term's value of one of the head's metrics. Every row of a query has the query's. */
void sg_tensor_head_terms(const sg_tensor_head_batch *batch, size_t metric, double *out);
/* Fills in `losses`, and returns their weighted sum. */
double sg_tensor_head_sum_losses(sg_tensor_head_batch *batch);
/* Fills the member's columns of the result's gradients and hessians, for the sum of its terms over `divisor`.
 */
SG_NODISCARD sg_status sg_tensor_head_derive(const sg_tensor_head_batch *batch, double divisor,
                                             sg_head_result *result, sg_error *err);
/* Whether the row is predicted to be of a class, or to have a label. */
bool sg_tensor_head_picks(const sg_tensor_head_batch *batch, size_t row, size_t column);
size_t sg_tensor_head_class(const sg_tensor_head_batch *batch, size_t row);
/* Appends the predictions, each as "prefix/key". */
SG_NODISCARD sg_status sg_tensor_head_predict(const sg_tensor_head_batch *batch, const char *prefix,
                                              sg_named_tensors *out, sg_error *err);

SG_NODISCARD sg_status sg_tensor_head_list_probes(sg_tensor_head *member, const sg_head_settings *settings,
                                                  sg_pool *pool, sg_error *err);
SG_NODISCARD sg_status sg_tensor_head_probe(const sg_tensor_head_batch *batch, const sg_probe_row *probe,
                                            sg_metric *metric, sg_error *err);

/* The linear layer. Both want an input that has passed sg_matrix_check. */
SG_NODISCARD sg_status sg_layer_forward(sg_head_scope *scope, const sg_tensor *input, size_t n_logits,
                                        sg_tensor *logits, sg_error *err);
SG_NODISCARD sg_status sg_layer_backward(const sg_head_scope *scope, const sg_tensor *input,
                                         sg_head_result *result, sg_error *err);

/* Checks for real numbers of shape [n_rows, n_columns], or [n_rows] if there is one column. Either count may
 * be SIZE_MAX for any. */
SG_NODISCARD sg_status sg_matrix_check(const sg_tensor *tensor, const char *what, size_t n_rows,
                                       size_t n_columns, sg_error *err);
/* NULL if there is no such scope yet. */
sg_head_scope *sg_head_find_scope(const sg_model_head *head, const char *name);
SG_NODISCARD sg_status sg_head_scope_new(const sg_model_head *head, const char *name, sg_head_scope **out,
                                         sg_error *err);
void sg_head_scope_free(sg_head_scope *scope);

static inline sg_shape sg_matrix_shape(size_t n_rows, size_t n_columns)
{
    return (sg_shape){2, {(int64_t)n_rows, (int64_t)n_columns}};
}

#endif
