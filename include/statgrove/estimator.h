/* Estimator functions: a model bound to a mode, which leaves a function of the inputs alone. The functions of
 * one estimator share its model. Any number of threads may use them all at once: each call sees one whole
 * model, and calls in train mode take turns. See docs/reference/estimator.md. */
#ifndef STATGROVE_ESTIMATOR_H
#define STATGROVE_ESTIMATOR_H

#include <stdio.h>

#include <statgrove/data.h>
#include <statgrove/metrics.h>
#include <statgrove/mode.h>
#include <statgrove/model.h>

SG_BEGIN_DECLS

typedef struct {
    const char *name, *value;
} sg_setting;

typedef struct {
    const sg_setting *items;
    size_t count;
} sg_settings;

enum { SG_ANY_ROWS = -1 };

/* A column is [rows], and k columns are [rows, k]; rows may be SG_ANY_ROWS. */
typedef struct {
    const char *name;
    sg_dtype dtype;
    sg_shape shape;
} sg_input_spec;

typedef struct {
    const sg_input_spec *features;
    size_t n_features;
    const sg_input_spec *labels;
    size_t n_labels;
} sg_signature;

typedef struct sg_estimator sg_estimator;
typedef struct sg_estimator_function sg_estimator_function;
typedef struct sg_concrete_function sg_concrete_function;

/* Borrows the model, which is NULL to start from none, and copies the settings. `config` may set "threads".
 * `params` are training and data options, by the names of docs/reference/parameters.md; they go over the
 * model's own. The caller owns *out, which is NULL on failure. */
SG_API SG_NODISCARD sg_status sg_estimator_new(const sg_model *model, sg_settings config, sg_settings params,
                                               sg_estimator **out, sg_error *err);
SG_API void sg_estimator_free(sg_estimator *estimator); /* With its functions. Accepts NULL. */
/* Goes back to the model that it was made with, or to none, and empties the metrics. */
SG_API void sg_estimator_reinitialize(sg_estimator *estimator);
/* A copy of the present model, which the caller owns. SG_ENOTFOUND while there is none. */
SG_API SG_NODISCARD sg_status sg_estimator_get_model(sg_estimator *estimator, sg_model **out, sg_error *err);

/* Adds the mode's function; SG_EINVAL if there is one. Calls must fit the signature, which is copied. If that
 * is NULL they may give whatever the model can read. */
SG_API SG_NODISCARD sg_status sg_estimator_add_mode(sg_estimator *estimator, sg_mode mode,
                                                    const sg_signature *signature,
                                                    sg_estimator_function **out, sg_error *err);
/* SG_ENOTFOUND if the mode has not been added. */
SG_API SG_NODISCARD sg_status sg_estimator_get_function(sg_estimator *estimator, sg_mode mode,
                                                        sg_estimator_function **out, sg_error *err);

/* These live as long as the estimator. */
SG_API sg_mode sg_function_mode(const sg_estimator_function *function);
SG_API sg_settings sg_function_config(const sg_estimator_function *function);
SG_API sg_settings sg_function_params(const sg_estimator_function *function);
/* The one that was given; else a column for each that the estimator's first model reads; else an empty one.
 */
SG_API const sg_signature *sg_function_signature(const sg_estimator_function *function);
/* True in train and eval mode. Infer mode passes over labels. */
SG_API bool sg_function_expects_labels(const sg_estimator_function *function);

/* Give just one of `features`, `examples` and `table`. Weights, query ids and offsets are among the features.
 */
typedef struct {
    /* Numbers or strings. [n, k] named x is the columns x, x[1], ...; if it is the only tensor, they are
     * matched by position. */
    sg_named_inputs features;
    sg_named_inputs labels;    /* With `features`, and shaped likewise. */
    const sg_tensor *examples; /* Serialized tf.Examples, [n]. To a signature, a feature called "examples". */
    const sg_table *table;     /* With its own data options. It fits no signature that was given. */
} sg_function_input;

/* What the mode does not give is {0}. */
typedef struct {
    uint64_t n_rows;          /* Infer: in this call. Eval: in all that the metrics cover. */
    sg_tensor predictions;    /* Infer: float64 [n, sg_model_n_outputs]. */
    sg_tensor classes;        /* Infer, for a label with classes: strings [n]. */
    sg_named_tensors metrics; /* Float64 scalars. Train: on this call's rows, after the new round. */
} sg_function_result;

SG_API void sg_function_result_release(sg_function_result *result); /* Leaves {0}. */

/* Train adds a round, or as many as the parameter "rounds" says. Eval adds the rows to the function's
 * metrics, which start afresh whenever the model changes. Infer predicts. A refused call changes nothing. */
SG_API SG_NODISCARD sg_status sg_function_call(sg_estimator_function *function,
                                               const sg_function_input *input, sg_function_result *out,
                                               sg_error *err);
/* A call in infer mode that writes what `statgrove predict` does, in constant memory. */
SG_API SG_NODISCARD sg_status sg_function_write_csv(sg_estimator_function *function,
                                                    const sg_function_input *input,
                                                    const char *const *carried_columns, size_t n_carried,
                                                    FILE *out, sg_error *err);
SG_API void sg_function_reset_metrics(sg_estimator_function *function);

/* Checks a signature once, against the function's and against the model, so that calls need give only data.
 * The caller owns *out, which is NULL on failure, and frees it before the estimator. */
SG_API SG_NODISCARD sg_status sg_function_bind(sg_estimator_function *function, const sg_signature *signature,
                                               sg_concrete_function **out, sg_error *err);
SG_API void sg_concrete_free(sg_concrete_function *concrete); /* Accepts NULL. */
/* `data` has the elements of each of the signature's features, then of its labels. */
SG_API SG_NODISCARD sg_status sg_concrete_call(const sg_concrete_function *concrete, size_t n_rows,
                                               const void *const *data, sg_function_result *out,
                                               sg_error *err);

SG_END_DECLS
#endif
