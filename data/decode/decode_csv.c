/* TensorFlow's decode_csv: CSV records to a tensor for each column. */
#include <locale.h>
#include <stdlib.h>

#include "common/base/number.h"
#include "data/decode/elements.h"
#include "data/text/csv.h"

typedef struct {
    const sg_tensor *defaults;
    sg_tensor *columns;
    size_t n_columns;
    sg_csv_settings settings;
    sg_buf scratch;
} decoder;

static sg_string trim_white(sg_string text)
{
    while (text.size && text.data[0] && strchr(" \t\n\v\f\r", text.data[0]))
        text.data++, text.size--;
    while (text.size && text.data[text.size - 1] && strchr(" \t\n\v\f\r", text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool parse_integer(sg_string text, int64_t *out)
{
    bool negative = text.size && text.data[0] == '-';
    *out = 0;
    for (size_t i = negative; i < text.size; i++)
        if (!sg_is_digit(text.data[i]) || __builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, negative ? '0' - text.data[i] : text.data[i] - '0', out))
            return false;
    return text.size > negative;
}

/* The C library, for what is rare: hexadecimal, and a float32 that rounding twice would get wrong. */
static bool parse_slowly(sg_string text, sg_dtype dtype, double *out)
{
    char *copy = strndup(text.data, text.size), *end = NULL;
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (copy && plain)
        *out = dtype == SG_FLOAT32 ? strtof_l(copy, &end, plain) : strtod_l(copy, &end, plain);
    bool whole = end && text.size && end == copy + text.size;
    if (plain)
        freelocale(plain);
    free(copy);
    return whole;
}

static bool parse_real(sg_string text, sg_dtype dtype, double *out)
{
    enum { BITS_BELOW_HALF_A_FLOAT = 28 };
    uint64_t bits;
    if (!sg_parse_double(text.data, text.data + text.size, out))
        return parse_slowly(text, dtype, out);
    memcpy(&bits, out, sizeof bits);
    bool may_be_a_tie =
        dtype == SG_FLOAT32 && (float)*out != *out && !(bits & ((1U << BITS_BELOW_HALF_A_FLOAT) - 1));
    return !may_be_a_tie || parse_slowly(text, dtype, out);
}

static bool put_number(sg_tensor *column, size_t row, sg_string text)
{
    int64_t integer;
    double real;
    if (column->dtype == SG_INT64)
        return parse_integer(text, (int64_t *)column->data + row);
    if (column->dtype == SG_INT32)
        return parse_integer(text, &integer) &&
               (((int32_t *)column->data)[row] = (int32_t)integer) == integer;
    if (!parse_real(text, column->dtype, &real))
        return false;
    if (column->dtype == SG_FLOAT32)
        ((float *)column->data)[row] = (float)real;
    else
        ((double *)column->data)[row] = real;
    return true;
}

static sg_status put_field(decoder *d, size_t row, size_t index, const sg_csv_field *field, sg_error *err)
{
    sg_tensor *column = &d->columns[index];
    sg_string text = sg_csv_unescape(field, &d->scratch);
    SG_TRY(sg_buf_status(&d->scratch, err));
    if (!text.size || (d->settings.na_value && sg_string_equal(text, sg_string_of(d->settings.na_value))))
        return sg_shape_count(&d->defaults[index].shape)
                   ? sg_copy_elements(column, row, &d->defaults[index], 0, 1, err)
                   : sg_fail(err, SG_EPARSE, "column %zu is required, but has no value", index);
    if (column->dtype == SG_STRING)
        return sg_tensor_set_string(column, row, text, err);
    return put_number(column, row, trim_white(text))
               ? SG_OK
               : sg_fail(err, SG_EPARSE, "column %zu: '%s' is not a valid %s", index, SG_SHOW(text),
                         sg_dtype_name(column->dtype));
}

static sg_status decode_record(decoder *d, size_t row, sg_string record, sg_error *err)
{
    const int64_t *selected = d->settings.select_cols;
    size_t n_taken = 0, n_fields = 0;
    if (record.size) {
        sg_csv csv = sg_csv_of(record, d->settings.field_delim[0]);
        csv.strict = true;
        csv.no_quotes = d->settings.ignore_quotes;
        for (sg_csv_field field = {0}; !field.last && !(selected && n_taken == d->n_columns); n_fields++) {
            field = sg_csv_next_field(&csv);
            if (csv.problem)
                return sg_fail(err, SG_EPARSE, "field %zu: %s", n_fields, csv.problem);
            if (n_taken < d->n_columns && (!selected || selected[n_taken] == (int64_t)n_fields))
                SG_TRY(put_field(d, row, n_taken++, &field, err));
        }
    }
    if (n_taken < d->n_columns || (!selected && n_fields > d->n_columns))
        return sg_fail(err, SG_EPARSE, "it has %zu fields, not %zu", n_fields,
                       selected ? (size_t)selected[d->n_columns - 1] + 1 : d->n_columns);
    return SG_OK;
}

static sg_status check_settings(const decoder *d, sg_error *err)
{
    const sg_csv_settings *settings = &d->settings;
    if (strlen(settings->field_delim) != 1)
        return sg_fail(err, SG_EINVAL, "field_delim must be one byte");
    if (settings->select_cols && settings->n_select_cols != d->n_columns)
        return sg_fail(err, SG_EINVAL, "select_cols has %zu entries for %zu defaults",
                       settings->n_select_cols, d->n_columns);
    for (size_t i = 0; i < d->n_columns; i++) {
        sg_dtype dtype = d->defaults[i].dtype;
        if (settings->select_cols && settings->select_cols[i] <= (i ? settings->select_cols[i - 1] : -1))
            return sg_fail(err, SG_EINVAL, "select_cols must rise strictly, from 0 or more");
        SG_TRY(sg_tensor_check(&d->defaults[i], err));
        if (dtype != SG_INT32 && dtype != SG_INT64 && dtype != SG_FLOAT32 && dtype != SG_FLOAT64 &&
            dtype != SG_STRING)
            return sg_fail(err, SG_ETYPE, "column %zu cannot be %s", i, sg_dtype_name(dtype));
        if (sg_shape_count(&d->defaults[i].shape) > 1)
            return sg_fail(err, SG_EINVAL, "the default of column %zu has more than one value", i);
    }
    return SG_OK;
}

static sg_status decode(decoder *d, const sg_tensor *records, sg_error *err)
{
    SG_TRY(sg_require_strings(records, "the records", err));
    SG_TRY(check_settings(d, err));
    for (size_t i = 0; i < d->n_columns; i++)
        SG_TRY(sg_tensor_new(d->defaults[i].dtype, &records->shape, &d->columns[i], err));
    for (size_t row = 0, n_rows = sg_shape_count(&records->shape); row < n_rows; row++)
        SG_TRY(sg_error_wrap(err, decode_record(d, row, ((const sg_string *)records->data)[row], err),
                             "record %zu", row));
    return SG_OK;
}

sg_status sg_decode_csv(const sg_tensor *records, const sg_tensor *defaults, size_t n_columns,
                        const sg_csv_settings *settings, sg_tensor *columns, sg_error *err)
{
    decoder d = {defaults, columns, n_columns, settings ? *settings : (sg_csv_settings){0}};
    if (!d.settings.field_delim)
        d.settings.field_delim = ",";
    for (size_t i = 0; i < n_columns; i++)
        columns[i] = (sg_tensor){0};
    sg_status rc = decode(&d, records, err);
    for (size_t i = 0; rc != SG_OK && i < n_columns; i++)
        sg_tensor_release(&columns[i]);
    sg_buf_release(&d.scratch);
    return rc;
}
