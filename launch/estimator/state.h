/* The inside of an estimator. */
#ifndef SG_ESTIMATOR_STATE_H
#define SG_ESTIMATOR_STATE_H

#include <pthread.h>

#include <statgrove/estimator.h>

#include "launch/options_to_spec.h"
#include "model/heads/evaluation.h"
#include "model/model.h"

enum { SG_N_MODES = SG_MODE_INFER + 1 };
#define SG_EXAMPLES_NAME "examples"

/* A model that calls may still be using after training has replaced it. */
typedef struct {
    const sg_model *model; /* NULL for none. */
    sg_model *owned;
    atomic_size_t n_users;
} sg_shared_model;

struct sg_estimator_function {
    sg_estimator *estimator; /* NULL until the mode is added. */
    sg_mode mode;
    sg_signature signature;
    bool is_strict; /* The signature was given, and calls must fit it. */
};

struct sg_estimator {
    sg_settings config, params;
    int64_t threads;
    sg_data_options data; /* Those among the params. */
    sg_shared_model first;

    pthread_mutex_t training; /* Held from reading the model to replacing it. Taken before the others. */
    pthread_mutex_t lock;     /* For the next three members. */
    sg_shared_model *current;
    sg_estimator_function functions[SG_N_MODES];
    sg_pool pool;

    pthread_mutex_t evaluating; /* For the rest. Taken before `lock`. */
    sg_shared_model *evaluated;
    sg_evaluation *evaluation;
};

sg_shared_model *sg_estimator_hold_model(sg_estimator *estimator);
void sg_shared_model_release(sg_shared_model **held); /* Leaves NULL there, and accepts that. */
/* Takes the model, even on failure. */
SG_NODISCARD sg_status sg_estimator_replace_model(sg_estimator *estimator, sg_model *model, sg_error *err);
/* With `evaluating` held. */
void sg_estimator_drop_metrics(sg_estimator *estimator);
SG_NODISCARD sg_status sg_require_model(const sg_shared_model *shared, sg_error *err);

/* Checks the signature, and puts a deep copy in the pool. */
SG_NODISCARD sg_status sg_signature_copy(const sg_signature *from, sg_pool *pool, sg_signature *out,
                                         sg_error *err);
SG_NODISCARD sg_status sg_signature_of_model(const sg_model *model, bool with_labels, sg_pool *pool,
                                             sg_signature *out, sg_error *err);
/* The same names, each with its type and shape. Labels count if the function expects them. */
SG_NODISCARD sg_status sg_function_check_signature(const sg_estimator_function *function,
                                                   const sg_function_input *input, sg_error *err);

/* A call's input as a table. Starts as {0}; release it whatever happens. */
typedef struct {
    const sg_table *table;
    sg_table *made;
    sg_pool pool;
} sg_call_rows;

/* Checks all that holds for any input, then against the function's signature. */
SG_NODISCARD sg_status sg_function_check_input(const sg_estimator_function *function,
                                               const sg_function_input *input, sg_error *err);
SG_NODISCARD sg_status sg_call_rows_open(sg_call_rows *rows, const sg_estimator_function *function,
                                         const sg_function_input *input, sg_error *err);
void sg_call_rows_release(sg_call_rows *rows);

/* A call whose input has been checked. */
SG_NODISCARD sg_status sg_function_run(sg_estimator_function *function, const sg_function_input *input,
                                       sg_function_result *out, sg_error *err);

typedef sg_status sg_mode_runner(sg_estimator *estimator, const sg_table *table, sg_function_result *out,
                                 sg_error *err);
sg_mode_runner sg_estimator_train;
SG_NODISCARD sg_status sg_result_add_metric(sg_function_result *result, const char *name, double value,
                                            sg_error *err);

#endif
