/* Calls, and what they do in infer and eval mode. */
#include <stdlib.h>

#include "common/base/system.h"
#include "common/metrics/streaming.h"
#include "data/io/source.h"
#include "data/shards/scan.h"
#include "launch/estimator/state.h"
#include "model/evaluate.h"
#include "model/predict/predict.h"
#include "model/predict/predict_table.h"

/* Files do not say how many rows they have, so their predictions are gathered first. */
static sg_status predict(const sg_model *model, const sg_table *table, int n_threads, sg_tensor *out,
                         sg_error *err)
{
    const sg_source *arrays = sg_table_arrays(table);
    size_t n_outputs = sg_model_n_outputs(model);
    sg_buf gathered = {0};
    sg_status rc = arrays ? SG_OK : sg_model_predict_all(model, table, n_threads, &gathered, err);
    size_t n_rows = arrays ? arrays->arrays.n_rows : gathered.size / sizeof(double) / n_outputs;
    if (rc == SG_OK)
        rc = sg_tensor_new(SG_FLOAT64, &(sg_shape){2, {(int64_t)n_rows, (int64_t)n_outputs}}, out, err);
    if (rc == SG_OK && arrays)
        rc = sg_model_predict(model, table, n_threads, out->data, n_rows, NULL, err);
    else if (rc == SG_OK && n_rows)
        memcpy(out->data, gathered.data, gathered.size);
    sg_buf_release(&gathered);
    return rc;
}

static sg_status name_classes(const sg_model *model, sg_function_result *out, sg_error *err)
{
    const double *predictions = out->predictions.data;
    SG_TRY(sg_tensor_new(SG_STRING, &(sg_shape){1, {(int64_t)out->n_rows}}, &out->classes, err));
    for (size_t row = 0; row < out->n_rows; row++) {
        size_t index = sg_predicted_class(model, predictions + row * sg_model_n_outputs(model));
        SG_TRY(sg_tensor_set_string(&out->classes, row, sg_string_of(model->schema->classes[index]), err));
    }
    return SG_OK;
}

static sg_status infer(sg_estimator *estimator, const sg_table *table, sg_function_result *out, sg_error *err)
{
    sg_shared_model *shared = sg_estimator_hold_model(estimator);
    sg_status rc = sg_require_model(shared, err);
    if (rc == SG_OK)
        rc = predict(shared->model, table, (int)estimator->threads, &out->predictions, err);
    out->n_rows = (uint64_t)out->predictions.shape.dims[0];
    if (rc == SG_OK && shared->model->schema->n_classes)
        rc = name_classes(shared->model, out, err);
    sg_shared_model_release(shared);
    return rc;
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
    sg_shared_model *shared = sg_estimator_hold_model(estimator);
    sg_evaluation *own = NULL;
    sg_status rc = sg_require_model(shared, err);
    if (rc == SG_OK)
        rc = sg_evaluation_new(&shared->model->objective, SG_CPU_PORTABLE, &own, err);
    if (rc == SG_OK)
        rc = sg_model_evaluate(shared->model, table, sg_scan_thread_count(table, (int)estimator->threads),
                               own, err);
    if (rc == SG_OK) {
        pthread_mutex_lock(&estimator->evaluating);
        rc = accumulate(estimator, shared, &own, out, err);
        pthread_mutex_unlock(&estimator->evaluating);
    }
    sg_evaluation_free(own);
    sg_shared_model_release(shared);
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
    sg_call_rows rows = {0};
    sg_status rc = sg_call_rows_open(&rows, function, input, err);
    if (rc == SG_OK)
        rc = runners[function->mode](function->estimator, rows.table, out, err);
    sg_call_rows_release(&rows);
    if (rc != SG_OK)
        sg_function_result_release(out);
    return rc;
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
    sg_shared_model *shared = sg_estimator_hold_model(function->estimator);
    sg_call_rows rows = {0};
    sg_status rc = sg_require_model(shared, err);
    if (rc == SG_OK)
        rc = sg_call_rows_open(&rows, function, input, err);
    if (rc == SG_OK)
        rc = sg_model_predict_csv(shared->model, rows.table,
                                  (sg_text_list){(char **)carried_columns, n_carried},
                                  sg_thread_count(function->estimator->threads), out, err);
    sg_call_rows_release(&rows);
    sg_shared_model_release(shared);
    return rc;
}

void sg_function_result_release(sg_function_result *result)
{
    sg_tensor_release(&result->predictions);
    sg_tensor_release(&result->classes);
    sg_named_tensors_release(&result->metrics);
    *result = (sg_function_result){0};
}
