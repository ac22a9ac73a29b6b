/* Updating and reading a metric. */
#include "common/metrics/streaming.h"

#include <stdlib.h>
#include <string.h>

#include "common/tensor/codec.h"

void sg_metric_reset(sg_metric *metric)
{
    for (size_t i = 0; metric->cells && i < metric->n_cells; i++)
        if (metric->cells[i].head != 0 || metric->cells[i].tail)
            sg_compact_sum_clear(&metric->cells[i]);
    metric->failed = false;
}

void sg_metric_free(sg_metric *metric)
{
    if (!metric)
        return;
    sg_metric_reset(metric);
    sg_buf_release(&metric->settings);
    sg_buf_release(&metric->definition);
    sg_pool_release(&metric->pool);
    free(metric->cells);
    free(metric->variables);
    free(metric->staged);
    free(metric);
}

const char *sg_metric_type(const sg_metric *metric)
{
    return metric->type;
}

const char *sg_metric_settings(const sg_metric *metric)
{
    return metric->settings.size ? (const char *)metric->settings.data : "";
}

static sg_status check_intact(const sg_metric *metric, sg_error *err)
{
    return metric->failed ? sg_fail(err, SG_ENOMEM, "memory ran out during an update; reset the metric")
                          : SG_OK;
}

/* Strings and large integers have no doubles to stand for them, so they are compared as they are. */
static bool compares_raw(const sg_metric *metric, const sg_metric_batch *batch)
{
    if (!metric->row->tests_equality || !batch->predictions || !batch->labels)
        return false;
    sg_dtype dtype = batch->labels->dtype;
    return batch->predictions->dtype == dtype &&
           (dtype == SG_STRING || dtype == SG_INT64 || dtype == SG_UINT64);
}

static bool are_equal(const sg_tensor *a, const sg_tensor *b, size_t index)
{
    if (a->dtype != SG_STRING)
        return ((const uint64_t *)a->data)[index] == ((const uint64_t *)b->data)[index];
    sg_string x = ((const sg_string *)a->data)[index], y = ((const sg_string *)b->data)[index];
    return x.size == y.size && (!x.size || memcmp(x.data, y.data, x.size) == 0);
}

static void read_block(const sg_metric *metric, const sg_metric_batch *batch, size_t first,
                       sg_metric_block *block)
{
    if (compares_raw(metric, batch)) {
        for (size_t i = 0; i < block->count; i++) {
            block->predictions[i] = are_equal(batch->predictions, batch->labels, first + i);
            block->labels[i] = 1;
        }
        return;
    }
    sg_tensor_read_doubles(batch->predictions, first, block->count, block->predictions);
    if (!metric->row->ignores_labels)
        sg_tensor_read_doubles(batch->labels, first, block->count, block->labels);
}

static sg_status check_types(const sg_metric *metric, const sg_metric_batch *batch, sg_error *err)
{
    if (compares_raw(metric, batch)) {
        SG_TRY(sg_tensor_check(batch->predictions, err));
        return sg_tensor_check(batch->labels, err);
    }
    SG_TRY(sg_tensor_check_real(batch->predictions, "predictions", err));
    return metric->row->ignores_labels ? SG_OK : sg_tensor_check_real(batch->labels, "labels", err);
}

sg_status sg_metric_add_elements(sg_metric *metric, const sg_metric_batch *batch, bool only_checks,
                                 sg_error *err)
{
    const sg_metric_row *row = metric->row;
    SG_TRY(check_types(metric, batch, err));
    sg_shape shape = batch->predictions->shape, labels = row->ignores_labels ? shape : batch->labels->shape;
    SG_TRY(sg_match_axes(&shape, &labels, NULL, 0, err));
    sg_tensor weights = batch->weights ? *batch->weights : (sg_tensor){0};
    if (batch->weights)
        SG_TRY(sg_weights_fit(&weights, shape, err));
    size_t count = only_checks && !row->check ? 0 : sg_shape_count(&shape);
    sg_metric_block block;
    for (size_t first = 0; first < count; first += SG_METRIC_BLOCK) {
        block.count = SG_MIN(SG_METRIC_BLOCK, count - first);
        read_block(metric, batch, first, &block);
        if (only_checks) {
            SG_TRY(row->check(metric, &block, err));
        } else {
            sg_weights_read(batch->weights ? &weights : NULL, &shape, first, block.count, block.weights);
            row->add(metric, &block);
        }
    }
    return SG_OK;
}

static sg_status add_batch(sg_metric *metric, const sg_metric_batch *batch, bool only_checks, sg_error *err)
{
    return (metric->row->add_rows ? metric->row->add_rows : sg_metric_add_elements)(metric, batch,
                                                                                    only_checks, err);
}

sg_status sg_metric_stage(sg_metric *metric, const sg_metric_batch *batch, sg_error *err)
{
    if (metric->row)
        return add_batch(metric, batch, true, err);
    if (!metric->user.update)
        return sg_fail(err, SG_EINVAL, "the metric %s has no update function", metric->type);
    sg_error reason = {.message = "the metric's update function failed"};
    metric->n_staged = 0;
    metric->is_staging = true;
    sg_status rc = metric->user.update(metric->user.context, metric, batch, &reason);
    metric->is_staging = false;
    return rc == SG_OK ? SG_OK : sg_fail(err, rc, "%s", reason.message);
}

sg_status sg_metric_apply(sg_metric *metric, const sg_metric_batch *batch, sg_error *err)
{
    if (metric->row)
        SG_TRY(add_batch(metric, batch, false, err));
    for (size_t i = 0; i < metric->n_staged; i++)
        sg_metric_add_term(metric, metric->staged[i].cell, metric->staged[i].term);
    metric->n_staged = 0;
    return check_intact(metric, err);
}

sg_status sg_metric_update(sg_metric *metric, const sg_metric_batch *batch, sg_tensor *value, sg_error *err)
{
    if (value)
        *value = (sg_tensor){0};
    SG_TRY(sg_metric_stage(metric, batch, err));
    SG_TRY(sg_metric_apply(metric, batch, err));
    return value ? sg_metric_get_value(metric, value, err) : SG_OK;
}

sg_status sg_metric_read_variable(const sg_metric *metric, size_t index, sg_tensor *out, sg_error *err)
{
    const sg_variable *variable = &metric->variables[index];
    SG_TRY(check_intact(metric, err));
    SG_TRY(sg_tensor_new(SG_FLOAT64, &variable->shape, out, err));
    double *elements = out->data;
    if (metric->row && metric->row->derive)
        return SG_ON_FAILURE(metric->row->derive(metric, index, elements, err), sg_tensor_release(out));
    for (size_t i = 0, count = sg_shape_count(&variable->shape); i < count; i++)
        elements[i] = sg_compact_sum_value(&metric->cells[variable->first_cell + i],
                                           variable->initial ? variable->initial[i] : 0);
    return SG_OK;
}

sg_status sg_metric_get_variables(const sg_metric *metric, sg_named_tensors *out, sg_error *err)
{
    *out = (sg_named_tensors){0};
    sg_status rc = SG_OK;
    for (size_t i = 0; i < metric->n_variables && rc == SG_OK; i++) {
        sg_tensor variable;
        rc = sg_metric_read_variable(metric, i, &variable, err);
        if (rc == SG_OK)
            rc = sg_named_tensors_append(out, NULL, metric->variables[i].name, &variable, err);
    }
    return SG_ON_FAILURE(rc, sg_named_tensors_release(out));
}

sg_status sg_metric_get_value(const sg_metric *metric, sg_tensor *value, sg_error *err)
{
    sg_named_tensors variables;
    *value = (sg_tensor){0};
    if (!metric->row && !metric->user.value)
        return sg_fail(err, SG_EINVAL, "the metric %s has no value function here; read its variables",
                       metric->type);
    SG_TRY(sg_metric_get_variables(metric, &variables, err));
    sg_error reason = {.message = "the metric's value function failed"};
    sg_status rc = metric->row ? sg_tensor_new(SG_FLOAT64, &metric->value_shape, value, &reason)
                               : metric->user.value(metric->user.context, &variables, value, &reason);
    if (rc == SG_OK && metric->row)
        metric->row->value(metric, variables.tensors, value->data);
    sg_named_tensors_release(&variables);
    if (rc == SG_OK)
        return SG_OK;
    sg_tensor_release(value);
    return sg_fail(err, rc, "%s", reason.message);
}
