/* Streaming metrics. A metric is a few named variables, each a weighted sum over all that it has seen, and a
 * value that follows from them. The sums are exact, so no split into batches, workers or merges changes a
 * bit. One thread at a time for each metric or set. See docs/reference/streaming-metrics.md. */
#ifndef STATGROVE_METRICS_H
#define STATGROVE_METRICS_H

#include <statgrove/tensor.h>

SG_BEGIN_DECLS

SG_API double sg_safe_div(double numerator, double denominator);        /* 0 unless denominator > 0. */
SG_API double sg_safe_scalar_div(double numerator, double denominator); /* 0 if denominator is 0. */
/* sg_safe_div of each pair. */
SG_API void sg_safe_div_each(const double *numerators, const double *denominators, size_t count, double *out);
/* Drops or adds a last axis of size 1, so that the predictions' rank is the labels' plus expected_rank_diff,
 * and the weights, unless scalar, have the predictions' rank. Labels and weights may be NULL.
 * SG_ESHAPE, and no change, if predictions and labels then disagree. */
SG_API SG_NODISCARD sg_status sg_match_axes(sg_shape *predictions, sg_shape *labels, sg_shape *weights,
                                            int expected_rank_diff, sg_error *err);
/* Gives labels that are one axis short of the predictions a last axis of size 1. */
SG_API SG_NODISCARD sg_status sg_expand_targets(const sg_shape *predictions, sg_shape *labels, sg_error *err);

typedef struct {
    size_t count;
    char **names;
    sg_tensor *tensors;
} sg_named_tensors;

SG_API const sg_tensor *sg_named_tensors_find(const sg_named_tensors *list, const char *name); /* Or NULL. */
SG_API void sg_named_tensors_release(sg_named_tensors *list);

/* Tensors of any real type. `weights` may be NULL, and for a mean so may `labels`. */
typedef struct {
    const sg_tensor *predictions, *labels, *weights;
} sg_metric_batch;

typedef struct sg_metric sg_metric;

/* A built-in metric, such as ("auc", "curve=PR num_thresholds=500"). `settings` may be NULL. */
SG_API SG_NODISCARD sg_status sg_metric_new(const char *type, const char *settings, sg_metric **out,
                                            sg_error *err);
SG_API void sg_metric_free(sg_metric *metric); /* Accepts NULL. */
SG_API const char *sg_metric_type(const sg_metric *metric);
SG_API const char *sg_metric_settings(const sg_metric *metric); /* All of them, defaults too. */

/* Results are float64, and the caller releases them. A refused update changes nothing. `value` may be NULL.
 */
SG_API SG_NODISCARD sg_status sg_metric_update(sg_metric *metric, const sg_metric_batch *batch,
                                               sg_tensor *value, sg_error *err);
SG_API SG_NODISCARD sg_status sg_metric_get_value(const sg_metric *metric, sg_tensor *value, sg_error *err);
SG_API SG_NODISCARD sg_status sg_metric_get_variables(const sg_metric *metric, sg_named_tensors *out,
                                                      sg_error *err);
SG_API void sg_metric_reset(sg_metric *metric);
/* Adds all that `partial` has seen. SG_ETYPE unless both have the same type, settings and variables. */
SG_API SG_NODISCARD sg_status sg_metric_merge(sg_metric *metric, const sg_metric *partial, sg_error *err);

/* All of a metric but its functions, as a uint8 vector for a file or another process. The caller releases
 * *bytes. */
SG_API SG_NODISCARD sg_status sg_metric_to_bytes(const sg_metric *metric, sg_tensor *bytes, sg_error *err);
/* The caller owns *out, which is NULL on failure. SG_ECORRUPT for damaged bytes. */
SG_API SG_NODISCARD sg_status sg_metric_from_bytes(const void *bytes, size_t size, sg_metric **out,
                                                   sg_error *err);

typedef struct {
    const char *name;
    sg_shape shape;
    const sg_tensor *initial; /* NULL for zeros; else a scalar, or of that shape. Merges count it once. */
    const char *collections;  /* Names with spaces between them, or NULL. */
} sg_metric_variable;

/* A metric of your own. A server needs only its type and variables, so either function may be NULL. */
typedef struct {
    const char *type;
    const sg_metric_variable *variables;
    size_t n_variables;
    /* Calls sg_metric_accumulate. If it fails, none of those calls count. */
    sg_status (*update)(void *context, sg_metric *metric, const sg_metric_batch *batch, sg_error *err);
    /* Gets the variables in the order above, and makes *value with sg_tensor_new. */
    sg_status (*value)(void *context, const sg_named_tensors *variables, sg_tensor *value, sg_error *err);
    void *context;
} sg_metric_definition;

SG_API SG_NODISCARD sg_status sg_metric_define(const sg_metric_definition *definition, sg_metric **out,
                                               sg_error *err);
/* Adds to one element of a variable of a metric of your own. */
SG_API SG_NODISCARD sg_status sg_metric_accumulate(sg_metric *metric, size_t variable, size_t element,
                                                   double term, sg_error *err);
/* Adds many terms, or none if it refuses them. With NULL `elements` the terms' last axes are the variable's,
 * and any before those are summed over. Otherwise it has the terms' shape, and the element of each. */
SG_API SG_NODISCARD sg_status sg_metric_accumulate_tensor(sg_metric *metric, size_t variable,
                                                          const sg_tensor *elements, const sg_tensor *terms,
                                                          sg_error *err);

/* Named metrics, to be read, updated or reset a collection at a time. The collection NULL has them all, and
 * so do "metric_values", "metric_updates", "metric_resets" and "metric_variables". */
typedef struct sg_metric_set sg_metric_set;

SG_API SG_NODISCARD sg_status sg_metric_set_new(sg_metric_set **out, sg_error *err);
SG_API void sg_metric_set_free(sg_metric_set *set); /* Accepts NULL. */
/* Takes the metric, even on failure. `collections` has names with spaces between them, or is NULL. */
SG_API SG_NODISCARD sg_status sg_metric_set_add(sg_metric_set *set, const char *name, sg_metric *metric,
                                                const char *collections, sg_error *err);
/* In order of addition; NULL past the last. `name` may be NULL. */
SG_API sg_metric *sg_metric_set_at(const sg_metric_set *set, size_t index, const char **name);
/* If one member refuses the batch, none changes. */
SG_API SG_NODISCARD sg_status sg_metric_set_update(sg_metric_set *set, const char *collection,
                                                   const sg_metric_batch *batch, sg_error *err);
SG_API SG_NODISCARD sg_status sg_metric_set_values(const sg_metric_set *set, const char *collection,
                                                   sg_named_tensors *out, sg_error *err);
/* Those of the collection's metrics and those that name it themselves, each as "metric/variable". */
SG_API SG_NODISCARD sg_status sg_metric_set_variables(const sg_metric_set *set, const char *collection,
                                                      sg_named_tensors *out, sg_error *err);
SG_API void sg_metric_set_reset(sg_metric_set *set, const char *collection);

SG_END_DECLS
#endif
