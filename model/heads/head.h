/* Heads and their metrics: what a model's margins mean, and how they are judged. Each is a row of a table. */
#ifndef SG_MODEL_HEADS_HEAD_H
#define SG_MODEL_HEADS_HEAD_H

#include "common/base/cpu.h"
#include "common/base/exp_log.h"
#include "model/heads/gradient.h"
#include "model/params.h"

/* Rows to work on. Output k of row i is margins[k * stride + i]. A ranking head gets one query at a time. */
typedef struct {
    size_t n_rows, n_outputs, stride;
    const float *margins;
    const float *labels;
    const sg_params *params;
    void *scratch; /* For a query: SG_QUERY_SCRATCH_BYTES, aligned as malloc aligns. */
    /* Metrics of numbers go by these, if they are given: the margins as predicted, at [k * n_rows + i], and
     * the labels as read. */
    const double *exact_margins, *exact_labels;
    const double *quantiles; /* By output, from --quantiles; else NULL. */
} sg_head_batch;

#define SG_QUERY_SCRATCH_BYTES ((size_t)36 << 16) /* For the longest query. */

/* Unweighted derivatives of the loss, at [k * n_rows + i]. */
typedef void sg_gradient_kernel(const sg_head_batch *batch, float *g, float *h);
/* A metric's unweighted term for each row. */
typedef void sg_term_kernel(const sg_head_batch *batch, double *terms);

typedef enum {
    SG_MEAN_OF_TERMS,
    SG_ROOT_MEAN_OF_TERMS,
    SG_AREA_UNDER_ROC,    /* Has no terms. */
    SG_AVERAGE_PRECISION, /* Nor has this. */
    SG_F1_SCORE,          /* A row's term is its predicted class. */
    SG_MEAN_OF_QUERIES,   /* One term for a query, which has the mean weight of its rows. Named with @k. */
} sg_reduction;

typedef struct {
    const char *name;
    sg_reduction reduction;
    sg_term_kernel *const *terms; /* By CPU level. */
    bool higher_is_better;
    bool is_optional; /* Computed only if --metric names it. */
    bool has_no_best; /* Neither higher nor lower is better. */
} sg_head_metric;

/* Whether it needs the rows in the order of their margins. */
static inline bool sg_metric_is_area(const sg_head_metric *metric)
{
    return metric->reduction == SG_AREA_UNDER_ROC || metric->reduction == SG_AVERAGE_PRECISION;
}

typedef enum { SG_TARGET_NUMBER, SG_TARGET_TWO_CLASSES, SG_TARGET_CLASSES } sg_target;

enum { SG_MAX_HEAD_METRICS = 6 };

typedef struct {
    const char *name;
    const char *aliases; /* Other names that are accepted, between spaces. */
    const char *help;
    const char *options; /* Its own, between spaces. They are refused with a head that does not list them. */
    sg_target target;
    bool by_query;
    /* For numbers: what a label must be, as a test and in words. NULL if any will do. */
    bool (*accepts)(double label);
    const char *label_rule;
    /* The margin that predicts this mean label. NULL where the margin is in the label's own units: labels are
     * then centred on where the model starts, so that float32 keeps their differences. */
    double (*link)(double mean);
    /* Turns one row's margins into predictions, in place. NULL if they are the same. */
    void (*predict)(double *margins, size_t n_outputs);
    /* If set, trees grow on softened gradients, and each leaf is refitted to this quantile of the residuals.
     */
    double (*leaf_quantile)(const sg_params *params);
    /* If set, the model starts from this quantile of the labels, and not from their mean. */
    double (*start_quantile)(const sg_params *params);
    bool has_delta;          /* It uses --huber-delta. */
    bool is_unbounded;       /* Its gradient grows without bound with the label. */
    bool lifts_zeros;        /* See sg_part.zero_label. */
    double default_max_step; /* Stands in for a --max-step of 0. */
    /* The least that a leaf may add to the margin, given its value before the learning rate. It rises with
     * that value, so monotone constraints hold. NULL for no limit. */
    double (*least_step)(double value);
    /* The trainer's factor on the hessians. NULL for 1. */
    double (*damping)(const sg_params *params);
    sg_gradient_kernel *const *gradients; /* By CPU level. */
    sg_gradient_kernel *const
        *bounding_gradients; /* If set, trees grow on these, whose hessians are larger. */
    /* The hessian's entries between two outputs, from the batch's gradients. NULL if they are all 0. */
    void (*cross_hessians)(const sg_head_batch *batch, const float *g, size_t a, size_t b, float *out);
    bool is_halved; /* They are those of half the loss. */
    /* Whether the true hessian is 0 where the gradient is this; the kernel then gives 1. NULL for nowhere. */
    bool (*is_flat)(float gradient, const sg_params *params);
    const sg_head_metric *metrics[SG_MAX_HEAD_METRICS]; /* The first is the loss. */
} sg_head;

extern const sg_head sg_head_regression, sg_head_binary, sg_head_multiclass, sg_head_svm, sg_head_proportion,
    sg_head_absolute, sg_head_quantile, sg_head_huber, sg_head_pseudo_huber, sg_head_poisson, sg_head_gamma,
    sg_head_tweedie, sg_head_ranking, sg_head_custom;
extern const sg_head *const sg_heads[]; /* Ends with NULL. */

/* SG_EUSAGE, with the known names, for an unknown one. */
SG_NODISCARD sg_status sg_head_find(const char *name, const sg_head **out, sg_error *err);

/* The heads that the params name, with bit i for sg_heads[i]. 0 if the label is to decide. */
SG_NODISCARD sg_status sg_heads_named(const sg_params *params, uint64_t *out, sg_error *err);

/* Whether its margins are in the label's units, and so may need as many digits. */
static inline bool sg_head_may_be_float64(const sg_head *head)
{
    return !head->link || head == &sg_head_custom;
}

/* Whether training measures how its labels are spread. */
static inline bool sg_head_has_spread(const sg_head *head)
{
    return head->is_unbounded || sg_head_may_be_float64(head);
}

/* The link of heads whose margins start at 0. */
double sg_link_to_zero(double mean);
/* The terms of mape and rmsle. As in scikit-learn, a label of 0 counts as a tiny one. */
SG_INLINE double sg_relative_error(double prediction, double label)
{
    return fabs(prediction - label) / (fabs(label) > DBL_EPSILON ? fabs(label) : DBL_EPSILON);
}

/* A negative prediction counts as 0, since squared error gives a few even where no label is negative. */
SG_INLINE double sg_squared_log_error(double prediction, double label)
{
    double error = sg_ln(1 + (prediction > 0 ? prediction : 0)) - sg_ln(1 + fabs(label));
    return label >= 0 ? error * error : NAN;
}

/* The is_flat of a piecewise linear loss. */
bool sg_flat_everywhere(float gradient, const sg_params *params);

/* Each defines the static kernel array `name` from an SG_INLINE function of a batch. */
#define SG_GRADIENT_KERNEL(name, body)                                                                       \
    SG_KERNEL(static sg_gradient_kernel, name, body, (const sg_head_batch *batch, float *g, float *h),       \
              (batch, g, h))
#define SG_TERM_KERNEL(name, body)                                                                           \
    SG_KERNEL(static sg_term_kernel, name, body, (const sg_head_batch *batch, double *terms), (batch, terms))

/* For heads with one output, each of these starts a function of one row's `margin` and `label` and the
 * `params`, whose body follows. The first makes the kernels `name` of it, and the second the metric. */
#define SG_ROW_FORMULA(result, name, real)                                                                   \
    SG_INLINE result name##_formula(SG_UNUSED real margin, SG_UNUSED real label,                             \
                                    SG_UNUSED const sg_params *params)
#define SG_ROW_GRADIENTS(name)                                                                               \
    SG_ROW_FORMULA(sg_gradient, name, float);                                                                \
    SG_INLINE void name##_rows(const sg_head_batch *batch, float *restrict g, float *restrict h)             \
    {                                                                                                        \
        for (size_t i = 0; i < batch->n_rows; i++) {                                                         \
            sg_gradient gradient = name##_formula(batch->margins[i], batch->labels[i], batch->params);       \
            g[i] = gradient.g;                                                                               \
            h[i] = gradient.h;                                                                               \
        }                                                                                                    \
    }                                                                                                        \
    SG_GRADIENT_KERNEL(name, name##_rows);                                                                   \
    SG_ROW_FORMULA(sg_gradient, name, float)
#define SG_ROW_METRIC(name, ...)                                                                             \
    SG_ROW_FORMULA(double, name, double);                                                                    \
    SG_INLINE void name##_rows(const sg_head_batch *batch, double *restrict terms)                           \
    {                                                                                                        \
        if (batch->exact_labels)                                                                             \
            for (size_t i = 0; i < batch->n_rows; i++)                                                       \
                terms[i] = name##_formula(batch->exact_margins[i], batch->exact_labels[i], batch->params);   \
        else                                                                                                 \
            for (size_t i = 0; i < batch->n_rows; i++)                                                       \
                terms[i] = name##_formula(batch->margins[i], batch->labels[i], batch->params);               \
    }                                                                                                        \
    SG_TERM_KERNEL(name##_terms, name##_rows);                                                               \
    static const sg_head_metric name = {__VA_ARGS__, .terms = name##_terms};                                 \
    SG_ROW_FORMULA(double, name, double)

#endif
