/* Formats tensors and summaries as CSV and JSON. */
#include "cli/statistics/output.h"

#include <inttypes.h>
#include <math.h>
#include <statgrove/embedding.h>
#include <stdio.h>

#include "common/base/number.h"
#include "common/stats/item.h"
#include "data/text/csv.h"

void sg_csv_put_name(const char *name, sg_buf *out)
{
    sg_csv_write(sg_string_of(name), out);
    sg_buf_put(out, ",", 1);
}

static void put_integer(uint64_t magnitude, bool is_negative, sg_buf *out)
{
    char text[24], *end = text + sizeof text, *at = end;
    do
        *--at = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (is_negative)
        *--at = '-';
    sg_buf_put(out, at, (size_t)(end - at));
}

static double real_at(const sg_tensor *tensor, size_t index)
{
    double value;
    sg_tensor_read_doubles(tensor, index, 1, &value);
    return value;
}

static int64_t integer_at(const sg_tensor *tensor, size_t index)
{
    return sg_dtype_size(tensor->dtype) == 8 ? ((const int64_t *)tensor->data)[index]
                                             : (int64_t)real_at(tensor, index);
}

void sg_csv_put_element(const sg_tensor *tensor, size_t index, sg_buf *out)
{
    char text[SG_NUMBER_TEXT_SIZE];
    if (tensor->dtype == SG_STRING) {
        sg_csv_write(((const sg_string *)tensor->data)[index], out);
    } else if (tensor->dtype == SG_FLOAT64) {
        sg_buf_put(out, text, sg_format_double(real_at(tensor, index), text));
    } else if (tensor->dtype <= SG_FLOAT16) {
        sg_buf_put(out, text, sg_format_float((float)real_at(tensor, index), text));
    } else {
        int64_t value = integer_at(tensor, index);
        bool is_negative = value < 0 && tensor->dtype != SG_UINT64;
        put_integer(is_negative ? -(uint64_t)value : (uint64_t)value, is_negative, out);
    }
    sg_buf_put(out, ",", 1);
}

void sg_csv_put_position(const char *stem, const sg_shape *shape, size_t index, sg_buf *out)
{
    sg_buf_put(out, stem, strlen(stem));
    for (size_t axis = 0, stride = sg_shape_count(shape); axis < shape->rank; axis++, index %= stride) {
        stride /= (size_t)shape->dims[axis];
        sg_buf_put(out, "_", axis || *stem);
        put_integer(index / stride, false, out);
    }
    sg_buf_put(out, ",", 1);
}

void sg_csv_end_row(sg_buf *out)
{
    if (out->failed || !out->size)
        return;
    out->data[out->size - 1] = '\n';
    if (out->size < 1 << 16)
        return;
    fwrite(out->data, 1, out->size, stdout);
    out->size = 0;
}

static sg_shape row_shape(const sg_tensor *tensor)
{
    sg_shape shape = {tensor->shape.rank - 1};
    memcpy(shape.dims, tensor->shape.dims + 1, shape.rank * sizeof *shape.dims);
    return shape;
}

void sg_csv_put_header(const char *name, const sg_named_column *columns, size_t n_columns, sg_buf *out)
{
    if (name)
        sg_csv_put_name(name, out);
    for (const sg_named_column *column = columns; column < columns + n_columns; column++) {
        sg_shape shape = row_shape(&column->tensor);
        for (size_t i = 0; i < sg_shape_count(&shape); i++)
            sg_csv_put_position(column->stem, &shape, i, out);
    }
    sg_csv_end_row(out);
}

void sg_csv_put_rows(const char *name, const sg_named_column *columns, size_t n_columns, sg_buf *out)
{
    size_t n_rows = sg_shape_count(&columns->tensor.shape) ? (size_t)columns->tensor.shape.dims[0] : 0;
    for (size_t row = 0; row < n_rows; row++) {
        if (name)
            sg_csv_put_name(name, out);
        for (const sg_named_column *column = columns; column < columns + n_columns; column++) {
            size_t width = sg_shape_count(&column->tensor.shape) / n_rows;
            for (size_t i = 0; i < width; i++)
                sg_csv_put_element(&column->tensor, row * width + i, out);
        }
        sg_csv_end_row(out);
    }
}

json_t *sg_hex_to_json(sg_bytes bytes)
{
    SG_SCOPED(sg_buf) text = {0};
    char *digits = sg_buf_extend(&text, 2 * bytes.size);
    for (size_t i = 0; digits && i < text.size; i++)
        digits[i] = "0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return json_stringn_nocheck(digits, text.size);
}

static json_t *element_to_json(const sg_tensor *tensor, size_t index)
{
    if (tensor->dtype == SG_STRING) {
        sg_string text = ((const sg_string *)tensor->data)[index];
        return sg_text_is_utf8(text) ? json_stringn(text.size ? text.data : "", text.size)
                                     : json_pack("{so}", "hex", sg_hex_to_json(sg_bytes_of_string(text)));
    }
    if (tensor->dtype == SG_UINT64 && integer_at(tensor, index) < 0)
        return json_sprintf("%" PRIu64, (uint64_t)integer_at(tensor, index));
    if (tensor->dtype > SG_FLOAT16)
        return json_integer(integer_at(tensor, index));
    double value = real_at(tensor, index);
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "NaN"
                                         : value > 0  ? "Inf"
                                                      : "-Inf");
}

static json_t *axis_to_json(const sg_tensor *tensor, size_t axis, size_t *next)
{
    if (axis == tensor->shape.rank)
        return element_to_json(tensor, (*next)++);
    json_t *array = json_array();
    for (int64_t i = 0; array && i < tensor->shape.dims[axis]; i++)
        sg_json_append(&array, axis_to_json(tensor, axis + 1, next));
    return array;
}

json_t *sg_tensor_to_json(const sg_tensor *tensor)
{
    return sg_shape_count(&tensor->shape) ? axis_to_json(tensor, 0, &(size_t){0}) : json_array();
}

json_t *sg_shape_to_json(const sg_shape *shape)
{
    return sg_tensor_to_json(&(sg_tensor){SG_INT64, {1, {(int64_t)shape->rank}}, (void *)shape->dims});
}

static json_t *settings_to_json(const sg_summary *summary)
{
    const sg_accumulator_settings *settings = &summary->settings;
    json_int_t history = (json_int_t)settings->history;
    if (sg_kind_has_rows(summary->handle.kind)) {
        SG_SCOPED(sg_embedding_contents) entry = {0};
        if (sg_embedding_unpack(summary, &entry, NULL) != SG_OK)
            return NULL;
        return json_pack("{so ss sI}", "shape", sg_shape_to_json(&entry.shape), "settings", entry.options,
                         "history", history);
    }
    if (summary->handle.kind == SG_KIND_METRIC)
        return json_pack("{ss ss sI}", "type", sg_metric_type(summary->metric), "settings",
                         sg_metric_settings(summary->metric), "history", history);
    if (summary->handle.kind == SG_KIND_QUANTILE)
        return json_pack("{sf sI sb sI}", "epsilon", settings->epsilon, "num_quantiles",
                         (json_int_t)settings->num_quantiles, "generate_quantiles",
                         settings->generate_quantiles, "history", history);
    return json_pack("{so so si sI}", "gradient_shape", sg_shape_to_json(&settings->gradient_shape),
                     "hessian_shape", sg_shape_to_json(&settings->hessian_shape), "fraction_bits",
                     (int)settings->fraction_bits, "history", history);
}

static json_t *summary_to_json(const sg_summary *summary)
{
    json_t *object = json_pack("{ss ss ss sI}", "kind", sg_kind_name(summary->handle.kind), "container",
                               summary->handle.container, "name", summary->handle.name, "stamp",
                               (json_int_t)summary->stamp);
    if (summary->is_flushed)
        sg_json_set(&object, "next_stamp", json_integer(summary->next_stamp));
    else
        sg_json_set(&object, "bytes", json_integer((json_int_t)summary->memory_bytes));
    if (summary->handle.kind == SG_KIND_PARAM)
        return object;
    sg_json_set(&object, "num_updates", json_integer((json_int_t)summary->n_updates));
    sg_json_set(&object, "shards", sg_tensor_to_json(&summary->shards));
    sg_json_set(&object, "slots", json_integer((json_int_t)summary->n_slots));
    sg_json_set(&object, "settings", settings_to_json(summary));
    if (summary->kept_stamps.data)
        sg_json_set(&object, "kept_stamps", sg_tensor_to_json(&summary->kept_stamps));
    return object;
}

json_t *sg_summaries_to_json(const sg_summaries *summaries,
                             void (*add_contents)(const sg_summary *, json_t **))
{
    json_t *array = json_array();
    for (size_t i = 0; i < summaries->count; i++) {
        json_t *object = summary_to_json(&summaries->items[i]);
        if (add_contents)
            add_contents(&summaries->items[i], &object);
        sg_json_append(&array, object);
    }
    return array;
}
