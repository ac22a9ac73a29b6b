/* Heads for models of your own: from logits and labels to predictions, loss, derivatives and metrics, as
 * TensorFlow's create_model_fn_ops gives them. They are the trainer's heads; docs/reference/tensor-heads.md
 * has the formulas and the keys. One thread at a time for each head. */
#ifndef STATGROVE_HEAD_H
#define STATGROVE_HEAD_H

#include <statgrove/metrics.h>
#include <statgrove/mode.h>
#include <statgrove/stats.h>

SG_BEGIN_DECLS

typedef struct sg_model_head sg_model_head;

/* Only `type` and `size` are needed. */
typedef struct {
    const char *type; /* As for --head, or binary_logistic, binary_svm, multi_class or multi_label. */
    size_t size;      /* Classes, or labels in a row. Binary, SVM and ranking heads may leave it 0, for 1. */
    const char *name;
    const char *label_name;    /* Its key in labels_by_name, if that is not `name`. */
    const char *weight_column; /* The feature that has the weights. */
    const char *query_column;  /* For ranking: a feature of numbers, equal in the neighbours of one query. */
    const char *parameters;    /* Such as "quantile=0.9", with spaces between several. */
    const double *thresholds;  /* For a logistic head's metrics; 0.5 if there are none. */
    size_t n_thresholds;
    const int64_t *metric_class_ids; /* Classes that get metrics of their own. */
    size_t n_metric_class_ids;
} sg_head_settings;

/* The caller owns *out, which is NULL on failure. Both copy what they are given. */
SG_API SG_NODISCARD sg_status sg_head_new(const sg_head_settings *settings, sg_model_head **out,
                                          sg_error *err);
/* The members need distinct names, and take the logits' columns in order. The loss is the sum of theirs,
 * times the weights, of which there are none or one for each. */
SG_API SG_NODISCARD sg_status sg_multi_head_new(const sg_head_settings *members, size_t n_members,
                                                const double *loss_weights, size_t n_loss_weights,
                                                sg_model_head **out, sg_error *err);
SG_API void sg_head_free(sg_model_head *head); /* Accepts NULL. */
SG_API size_t sg_head_logits_dimension(const sg_model_head *head);

/* What the mode does not give is {0}. Classes are int64, metrics float64, and all else float32. */
typedef struct {
    sg_named_tensors predictions; /* Every mode, but a multi-head has none in train. */
    double loss;                  /* Train and eval: of this batch. */
    sg_tensor gradients;          /* Train: of the loss by the logits, [n, d]. */
    sg_tensor hessians;           /* Train: [n, d, d], or [n, d] with diagonal_hessians. */
    /* Train with logits_input: of the loss by that input, and by each variable of the layer. */
    sg_tensor input_gradients;
    sg_named_tensors variable_gradients;
    sg_named_tensors metrics; /* Eval: scalars, over all the scope's calls so far. */
} sg_head_result;

SG_API void sg_head_result_release(sg_head_result *result); /* Leaves {0}. */

/* Tensors are of any real type. Give the logits in just one of the three ways. */
typedef struct {
    sg_mode mode;
    sg_named_inputs features;
    const sg_tensor *labels; /* [n, size], or [n] if that is 1 or they are class ids. */
    sg_named_inputs labels_by_name;
    const sg_tensor *logits; /* [n, d] */
    sg_named_inputs logits_by_name;
    /* [n, m]. The scope's linear layer makes the logits. Its variables, "logits/weights" [m, d] and
     * "logits/biases" [d], come into being at 0. */
    const sg_tensor *logits_input;
    /* Puts "scope/" before every name. Each scope has its own layer and metrics. May be NULL. */
    const char *scope;
    bool diagonal_hessians;
    /* Called in train mode, if set, to take a step. Its failure is the call's. */
    sg_status (*train)(void *context, const sg_head_result *result, sg_named_tensors *variables,
                       sg_error *err);
    void *context;
} sg_head_call;

/* A refused call changes nothing, and leaves *out {0}. */
SG_API SG_NODISCARD sg_status sg_head_run(sg_model_head *head, const sg_head_call *call, sg_head_result *out,
                                          sg_error *err);

/* The same for the sum of the loss's terms, not their mean. So a row's derivatives do not depend on its
 * batch, and those of several workers add up. They have the shapes of an sg_stats: with one logit, both are
 * [n]. */
SG_API SG_NODISCARD sg_status sg_head_run_summed(sg_model_head *head, const sg_head_call *call,
                                                 sg_head_result *out, sg_error *err);

/* The keys of a batch's rows. Each tensor is integers: a scalar or [n]; or, where a row counts under m keys,
 * such as its bucket of each feature, [n, m] or [1, m]. NULL stands for 0. */
typedef struct {
    const sg_tensor *partition_ids, *feature_ids, *dimensions;
} sg_row_keys;

/* Sums the gradients and hessians of such a result by key, for an accumulator: a scalar one with one logit,
 * else a tensor one. The caller releases *out. */
SG_API SG_NODISCARD sg_status sg_head_sum_by_key(const sg_head_result *result, const sg_row_keys *keys,
                                                 sg_stats *out, sg_error *err);

/* These belong to the head, and are NULL until a call has used the scope. The variables' elements may be
 * changed; the metrics may be reset, merged or sent to a server. */
SG_API sg_named_tensors *sg_head_variables(sg_model_head *head, const char *scope);
SG_API sg_metric_set *sg_head_metrics(sg_model_head *head, const char *scope);

SG_END_DECLS
#endif
