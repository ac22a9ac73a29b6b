/* Metrics that are a weighted mean over elements. */
#include <math.h>

#include "common/metrics/streaming.h"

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
