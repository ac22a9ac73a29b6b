/* Metrics of predicted classes. */
#include "common/metrics/streaming.h"

enum { HITS, MISSES };

/* Of the elements where `among` is true, counts those where `hit` is too, and the rest. */
static void add_hits(sg_metric *metric, const sg_metric_block *block, const double *among, const double *hit)
{
    for (size_t i = 0; i < block->count; i++)
        sg_metric_add_term(metric, hit[i] != 0 ? HITS : MISSES, block->weights[i] * (among[i] != 0));
}

static void add_precision(sg_metric *metric, const sg_metric_block *block)
{
    add_hits(metric, block, block->predictions, block->labels);
}

static void add_recall(sg_metric *metric, const sg_metric_block *block)
{
    add_hits(metric, block, block->labels, block->predictions);
}

static void hit_rate(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    (void)metric;
    double hits = *(double *)variables[HITS].data;
    *out = sg_safe_div(hits, hits + *(double *)variables[MISSES].data);
}

const sg_metric_row sg_streaming_precision = {
    "precision", "Of the nonzero predictions, the share with a nonzero label.", .scalars = {"tp", "fp"},
    .add = add_precision, .value = hit_rate};
const sg_metric_row sg_streaming_recall = {"recall",
                                           "Of the nonzero labels, the share with a nonzero prediction.",
                                           .scalars = {"tp", "fn"}, .add = add_recall, .value = hit_rate};

static sg_status take_classes(sg_metric *metric, const sg_metric_params *params, sg_error *err)
{
    if (params->num_classes < 1)
        return sg_fail(err, SG_EUSAGE, "%s needs num_classes", metric->type);
    metric->n_classes = (size_t)params->num_classes;
    sg_metric_note_number(metric, "num_classes", params->num_classes);
    return SG_OK;
}

static sg_status check_ids(const sg_metric *metric, const double *ids, size_t count, const char *what,
                           sg_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!(ids[i] >= 0 && ids[i] < (double)metric->n_classes) || ids[i] != (double)(int64_t)ids[i])
            return sg_fail(err, SG_ERANGE, "a %s must be a class from 0 to %zu, not %g", what,
                           metric->n_classes - 1, ids[i]);
    return SG_OK;
}

static sg_status check_labels(const sg_metric *metric, const sg_metric_block *block, sg_error *err)
{
    return check_ids(metric, block->labels, block->count, "label", err);
}

static sg_status check_both(const sg_metric *metric, const sg_metric_block *block, sg_error *err)
{
    SG_TRY(check_labels(metric, block, err));
    return check_ids(metric, block->predictions, block->count, "prediction", err);
}

static sg_status configure_matrix(sg_metric *metric, const sg_metric_params *params, sg_error *err)
{
    SG_TRY(take_classes(metric, params, err));
    metric->value_shape = (sg_shape){2, {params->num_classes, params->num_classes}};
    return sg_metric_declare(metric, "matrix", metric->value_shape, err);
}

static void add_to_matrix(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++)
        sg_metric_add_term(metric,
                           (size_t)block->labels[i] * metric->n_classes + (size_t)block->predictions[i],
                           block->weights[i]);
}

static void matrix(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    sg_tensor_read_doubles(variables, 0, metric->n_cells, out);
}

static sg_status configure_per_class(sg_metric *metric, const sg_metric_params *params, sg_error *err)
{
    SG_TRY(take_classes(metric, params, err));
    SG_TRY(sg_metric_declare(metric, "correct", (sg_shape){1, {params->num_classes}}, err));
    return sg_metric_declare(metric, "seen", (sg_shape){1, {params->num_classes}}, err);
}

static void add_per_class(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        size_t label = (size_t)block->labels[i];
        sg_metric_add_term(metric, label, block->weights[i] * (block->predictions[i] == block->labels[i]));
        sg_metric_add_term(metric, metric->n_classes + label, block->weights[i]);
    }
}

static void mean_accuracy(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    const double *correct = variables[0].data, *seen = variables[1].data;
    double sum = 0;
    for (size_t i = 0; i < metric->n_classes; i++)
        sum += sg_safe_div(correct[i], seen[i]);
    *out = sum / (double)metric->n_classes;
}

const sg_metric_row sg_streaming_confusion_matrix = {
    "confusion_matrix", "The weight of each [label][prediction].",
    "num-classes",      configure_matrix,
    check_both,         add_to_matrix,
    .value = matrix};
const sg_metric_row sg_streaming_mean_per_class_accuracy = {
    "mean_per_class_accuracy",
    "The mean over all classes of the accuracy on that class.",
    "num-classes",
    configure_per_class,
    check_labels,
    add_per_class,
    .value = mean_accuracy};
