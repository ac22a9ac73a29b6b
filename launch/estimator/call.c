/* Calls, and what they do in infer and eval mode. */
#include <stdlib.h>

#include "common/base/system.h"
#include "common/metrics/streaming.h"
#include "data/io/source.h"
#include "data/shards/parallel_scan.h"
#include "launch/estimator/state.h"
#include "model/evaluate.h"
#include "model/predict/csv_output.h"
#include "model/predict/predict.h"

/* Files do not say how many rows they have, so their predictions are gathered first. */
static sg_status infer(sg_estimator *estimator, const sg_table *table, sg_function_result *out, sg_error *err)
{
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(estimator);
    SG_TRY(sg_require_model(shared, err));
    const sg_model *model = shared->model;
    const sg_source *arrays = sg_table_arrays(table);
    size_t n_outputs = sg_model_n_outputs(model);
    SG_SCOPED(sg_buf) gathered = {0};
    if (!arrays)
        SG_TRY(sg_model_predict_all(model, table, (int)estimator->threads, &gathered, err));
    size_t n_rows = out->n_rows = arrays ? arrays->arrays.n_rows : gathered.size / sizeof(double) / n_outputs;
    sg_shape shape = {2, {(int64_t)n_rows, (int64_t)n_outputs}};
    SG_TRY(sg_tensor_new(SG_FLOAT64, &shape, &out->predictions, err));
    double *predictions = out->predictions.data;
    if (arrays)
        SG_TRY(sg_model_predict(model, table, (int)estimator->threads, predictions, n_rows, NULL, err));
    else if (n_rows)
        memcpy(predictions, gathered.data, gathered.size);
    if (!model->schema->n_classes)
        return SG_OK;
    SG_TRY(sg_tensor_new(SG_STRING, &(sg_shape){1, {(int64_t)n_rows}}, &out->classes, err));
    for (size_t row = 0; row < n_rows; row++) {
        size_t index = sg_predicted_class(model, predictions + row * n_outputs);
        SG_TRY(sg_tensor_set_string(&out->classes, row, sg_string_of(model->schema->classes[index]), err));
    }
    return SG_OK;
}

sg_status sg_result_add_metric(sg_function_result *result, const char *name, double value, sg_error *err)
{
    sg_tensor scalar;
    SG_TRY(sg_tensor_new(SG_FLOAT64, &(sg_shape){0}, &scalar, err));
    *(double *)scalar.data = value;
    return sg_named_tensors_append(&result->metrics, NULL, name, &scalar, err);
}

static sg_status report(sg_evaluation *evaluation, sg_function_result *out, sg_error *err)
{
    size_t n_metrics = sg_evaluation_n_metrics(evaluation);
    double *values = malloc(n_metrics * sizeof *values);
    sg_status rc = values ? sg_evaluation_values(evaluation, values, err) : sg_fail_memory(err);
    for (size_t i = 0; i < n_metrics && rc == SG_OK; i++)
        rc = sg_result_add_metric(out, sg_evaluation_name(evaluation, i), values[i], err);
    out->n_rows = sg_evaluation_n_rows(evaluation);
    free(values);
    return rc;
}

/* Adds a call's rows to the function's, and may take *own for that. If the model has been replaced meanwhile,
 * they are reported alone. With `evaluating` held. */
static sg_status accumulate(sg_estimator *estimator, sg_shared_model *shared, sg_evaluation **own,
                            sg_function_result *out, sg_error *err)
{
    if (shared != estimator->current)
        return report(*own, out, err);
    if (estimator->evaluation) {
        SG_TRY(sg_evaluation_absorb(estimator->evaluation, *own, err));
    } else {
        estimator->evaluated = sg_estimator_hold_model(estimator);
        estimator->evaluation = *own;
        *own = NULL;
    }
    return report(estimator->evaluation, out, err);
}

static sg_status evaluate(sg_estimator *estimator, const sg_table *table, sg_function_result *out,
                          sg_error *err)
{
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(estimator);
    sg_evaluation *own;
    SG_TRY(sg_require_model(shared, err));
    SG_TRY(sg_evaluation_new(&shared->model->objective, SG_CPU_PORTABLE, &own, err));
    int n_threads = sg_scan_thread_count(table, (int)estimator->threads);
    sg_status rc = sg_model_evaluate(shared->model, table, n_threads, own, err);
    if (rc == SG_OK) {
        pthread_mutex_lock(&estimator->evaluating);
        rc = accumulate(estimator, shared, &own, out, err);
        pthread_mutex_unlock(&estimator->evaluating);
    }
    sg_evaluation_free(own);
    return rc;
}

void sg_function_reset_metrics(sg_estimator_function *function)
{
    if (function->mode != SG_MODE_EVAL)
        return;
    pthread_mutex_lock(&function->estimator->evaluating);
    sg_estimator_drop_metrics(function->estimator);
    pthread_mutex_unlock(&function->estimator->evaluating);
}

sg_status sg_function_run(sg_estimator_function *function, const sg_function_input *input,
                          sg_function_result *out, sg_error *err)
{
    static sg_mode_runner *const runners[SG_N_MODES] = {
        [SG_MODE_TRAIN] = sg_estimator_train, evaluate, infer};
    SG_SCOPED(sg_call_rows) rows = {0};
    SG_TRY(sg_call_rows_open(&rows, function, input, err));
    return SG_ON_FAILURE(runners[function->mode](function->estimator, rows.table, out, err),
                         sg_function_result_release(out));
}

sg_status sg_function_call(sg_estimator_function *function, const sg_function_input *input,
                           sg_function_result *out, sg_error *err)
{
    *out = (sg_function_result){0};
    SG_TRY(sg_function_check_input(function, input, err));
    return sg_function_run(function, input, out, err);
}

sg_status sg_function_write_csv(sg_estimator_function *function, const sg_function_input *input,
                                const char *const *carried_columns, size_t n_carried, FILE *out,
                                sg_error *err)
{
    if (function->mode != SG_MODE_INFER)
        return sg_fail(err, SG_EINVAL, "only a function of the mode infer writes predictions");
    SG_TRY(sg_function_check_input(function, input, err));
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(function->estimator);
    SG_SCOPED(sg_call_rows) rows = {0};
    SG_TRY(sg_require_model(shared, err));
    SG_TRY(sg_call_rows_open(&rows, function, input, err));
    return sg_model_predict_csv(shared->model, rows.table,
                                (sg_text_list){(char **)carried_columns, n_carried},
                                sg_thread_count(function->estimator->threads), out, err);
}

void sg_function_result_release(sg_function_result *result)
{
    sg_tensor_release(&result->predictions);
    sg_tensor_release(&result->classes);
    sg_named_tensors_release(&result->metrics);
    *result = (sg_function_result){0};
}
