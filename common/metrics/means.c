/* Metrics that are a weighted mean over elements. */
#include <math.h>

#include "common/base/exp_log.h"
#include "common/metrics/streaming.h"
#include "common/tensor/codec.h"

enum { TOTAL, COUNT };

static inline void add_weighted(sg_metric *metric, double term, double weight)
{
    sg_metric_add_term(metric, TOTAL, term * weight);
    sg_metric_add_term(metric, COUNT, weight);
}

static void add_values(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++)
        add_weighted(metric, block->predictions[i], block->weights[i]);
}

static void add_matches(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++)
        add_weighted(metric, block->predictions[i] == block->labels[i], block->weights[i]);
}

static void add_squared_errors(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        double error = block->predictions[i] - block->labels[i];
        add_weighted(metric, error * error, block->weights[i]);
    }
}

static void add_absolute_errors(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++)
        add_weighted(metric, fabs(block->predictions[i] - block->labels[i]), block->weights[i]);
}

/* A certain miss would otherwise make the mean infinite for good. */
static double surprise(double probability)
{
    return -sg_ln(probability < 1e-15 ? 1e-15 : probability);
}

static sg_status check_shares(const double *values, size_t count, const char *what, sg_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= 0 && values[i] <= 1))
            return sg_fail(err, SG_ERANGE, "a %s must be from 0 to 1, not %g", what, values[i]);
    return SG_OK;
}

static sg_status check_binary(const sg_metric *metric, const sg_metric_block *block, sg_error *err)
{
    (void)metric;
    SG_TRY(check_shares(block->predictions, block->count, "prediction", err));
    return check_shares(block->labels, block->count, "label", err);
}

static void add_binary_losses(sg_metric *metric, const sg_metric_block *block)
{
    double losses[SG_METRIC_BLOCK]; /* In a loop of their own, which vectorizes. */
    for (size_t i = 0; i < block->count; i++)
        losses[i] = block->labels[i] * surprise(block->predictions[i]) +
                    (1 - block->labels[i]) * surprise(1 - block->predictions[i]);
    for (size_t i = 0; i < block->count; i++)
        add_weighted(metric, losses[i], block->weights[i]);
}

static sg_status check_classes(const sg_metric_batch *batch, size_t n_classes, sg_error *err)
{
    double values[SG_METRIC_BLOCK];
    for (size_t first = 0, end = sg_shape_count(&batch->predictions->shape); first < end;
         first += SG_METRIC_BLOCK) {
        size_t count = SG_MIN(SG_METRIC_BLOCK, end - first);
        sg_tensor_read_doubles(batch->predictions, first, count, values);
        SG_TRY(check_shares(values, count, "prediction", err));
    }
    for (size_t i = 0, end = sg_shape_count(&batch->labels->shape); i < end; i++) {
        sg_tensor_read_doubles(batch->labels, i, 1, values);
        if (!(*values >= 0 && *values < (double)n_classes && *values == floor(*values)))
            return sg_fail(err, SG_ERANGE, "a label must be a class from 0 to %zu, not %g", n_classes - 1,
                           *values);
    }
    return SG_OK;
}

/* Predictions have either a probability for each label, or a last axis with one for each class. */
static sg_status add_log_losses(sg_metric *metric, const sg_metric_batch *batch, bool only_checks,
                                sg_error *err)
{
    SG_TRY(sg_tensor_check_real(batch->predictions, "predictions", err));
    SG_TRY(sg_tensor_check_real(batch->labels, "labels", err));
    sg_shape rows = batch->predictions->shape, labels = batch->labels->shape;
    size_t n_classes = rows.rank > 1 ? (size_t)rows.dims[--rows.rank] : 1;
    if (n_classes < 2 || sg_match_axes(&rows, &labels, NULL, 0, NULL) != SG_OK)
        return sg_metric_add_elements(metric, batch, only_checks, err);
    sg_tensor weights = batch->weights ? *batch->weights : (sg_tensor){SG_FLOAT64, {0}, &(double){1}};
    SG_TRY(sg_weights_fit(&weights, rows, err));
    if (only_checks)
        return check_classes(batch, n_classes, err);
    for (size_t i = 0, count = sg_shape_count(&rows); i < count; i++) {
        double label, probability, weight;
        sg_tensor_read_doubles(batch->labels, i, 1, &label);
        sg_tensor_read_doubles(batch->predictions, i * n_classes + (size_t)label, 1, &probability);
        sg_weights_read(&weights, &rows, i, 1, &weight);
        add_weighted(metric, surprise(probability), weight);
    }
    return SG_OK;
}

static void mean(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    (void)metric;
    *out = sg_safe_div(*(double *)variables[TOTAL].data, *(double *)variables[COUNT].data);
}

static void root_mean(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    mean(metric, variables, out);
    *out = sqrt(*out);
}

#define MEAN_OF(add_terms) .scalars = {"total", "count"}, .add = (add_terms)
const sg_metric_row sg_streaming_mean = {"mean", "The mean of the predictions.", MEAN_OF(add_values),
                                         .value = mean, .ignores_labels = true};
const sg_metric_row sg_streaming_accuracy = {"accuracy", "How often a prediction equals its label.",
                                             MEAN_OF(add_matches), .value = mean, .tests_equality = true};
const sg_metric_row sg_streaming_mean_squared_error = {
    "mean_squared_error", "The mean of (prediction - label)^2.", MEAN_OF(add_squared_errors), .value = mean};
const sg_metric_row sg_streaming_root_mean_squared_error = {"root_mean_squared_error",
                                                            "The square root of the mean squared error.",
                                                            MEAN_OF(add_squared_errors), .value = root_mean};
const sg_metric_row sg_streaming_mean_absolute_error = {
    "mean_absolute_error", "The mean of |prediction - label|.", MEAN_OF(add_absolute_errors), .value = mean};
const sg_metric_row sg_streaming_log_loss = {"log_loss",
                                             "The mean of -ln(the probability given to the label).",
                                             MEAN_OF(add_binary_losses),
                                             .check = check_binary,
                                             .add_rows = add_log_losses,
                                             .value = mean};
