#include "cli/statistics/sheet.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/number.h"

enum { CHUNK_BYTES = 1 << 18, MAX_RECORD_BYTES = 1 << 28 };

const char *sg_action_input_path(const sg_action_options *options)
{
    return options->input && strcmp(options->input, "-") != 0 ? options->input : "/dev/stdin";
}

/* Appends to the text at least as much as it has, so that a long record is not framed again and again. */
static sg_status read_more(sg_sheet *input, sg_error *err)
{
    size_t wanted = SG_MAX(CHUNK_BYTES, input->text.size);
    if (input->text.size >= MAX_RECORD_BYTES)
        return sg_fail(err, SG_ELIMIT, "line %" PRIu64 ": a row of over %d MiB; is a quote left open?",
                       input->csv.line, MAX_RECORD_BYTES >> 20);
    char *space = sg_buf_extend(&input->text, wanted);
    if (!space)
        return sg_fail_memory(err);
    input->text.size -= wanted - fread(space, 1, wanted, input->file);
    return ferror(input->file) ? sg_fail_errno(err, "cannot be read") : SG_OK;
}

static sg_status read_record(sg_sheet *input, sg_error *err)
{
    sg_csv *csv = &input->csv;
    for (;;) {
        SG_TRY(sg_csv_next_record(csv, &input->record, err));
        size_t n_left = input->text.size - (size_t)(csv->end - (const char *)input->text.data);
        if (input->record.count || (!n_left && feof(input->file)))
            return SG_OK;
        memmove(input->text.data, csv->end, n_left);
        input->text.size = n_left;
        if (!feof(input->file))
            SG_TRY(read_more(input, err));
        sg_string text = sg_string_of_bytes(sg_buf_bytes(&input->text));
        csv->at = text.data;
        csv->end = text.data + (feof(input->file) ? text.size : sg_csv_frame(text, csv->delimiter));
    }
}

static sg_status choose_marks(sg_sheet *input, const sg_action_options *options, sg_string text,
                              sg_error *err)
{
    const char *delimiter =
        options->delimiter && strcmp(options->delimiter, "tab") == 0 ? "\t" : options->delimiter;
    if (delimiter && (strlen(delimiter) != 1 || *delimiter == '"' || sg_is_line_end(*delimiter)))
        return sg_fail(err, SG_EUSAGE, "--delimiter is one character, or tab");
    if (options->decimal && !sg_words_contain("point comma", options->decimal))
        return sg_fail(err, SG_EUSAGE, "--decimal is point or comma");
    input->has_decimal_comma = options->decimal && strcmp(options->decimal, "comma") == 0;
    bool is_quoted = false, has_begun = false;
    for (const char *at = text.data; !delimiter && at < text.data + text.size; at++) {
        if (has_begun && !is_quoted && sg_is_line_end(*at))
            break;
        has_begun |= !sg_is_line_end(*at);
        is_quoted ^= *at == '"';
        if (!is_quoted && *at && strchr(",;\t|", *at))
            delimiter = at;
    }
    input->csv.delimiter = delimiter ? *delimiter : ',';
    return SG_OK;
}

static sg_status read_header(sg_sheet *input, const sg_action_options *options, sg_error *err)
{
    static const sg_string byte_order_mark = {"\xef\xbb\xbf", 3};
    SG_TRY(read_more(input, err));
    sg_string text = sg_string_of_bytes(sg_buf_bytes(&input->text));
    size_t start = sg_string_starts(text, byte_order_mark) ? byte_order_mark.size : 0;
    input->csv = sg_csv_of((sg_string){text.data + start}, ',');
    SG_TRY(choose_marks(input, options, text, err));
    SG_TRY(read_record(input, err));
    if (!input->record.count)
        return sg_fail(err, SG_EPARSE, "there is no header row");
    for (size_t i = 0; i < input->record.count; i++) {
        sg_string name = sg_sheet_text(input, i);
        if (!sg_text_is_utf8(name))
            return sg_fail(err, SG_EPARSE, "the header is not UTF-8 text; convert the file with iconv");
        SG_TRY(sg_names_add(&input->names, name, err));
    }
    return SG_POOL_NEW(&input->pool, input->is_used, input->names.count) ? SG_OK : sg_fail_memory(err);
}

sg_status sg_sheet_open(sg_sheet *input, const sg_action_options *options, sg_error *err)
{
    bool is_stdin = strcmp(sg_action_input_path(options), "/dev/stdin") == 0;
    *input = (sg_sheet){is_stdin ? stdin : fopen(options->input, "re"),
                        is_stdin ? "standard input" : options->input};
    if (!input->file)
        return sg_fail_errno(err, "cannot open %s", input->path);
    sg_status rc = read_header(input, options, err);
    return sg_error_wrap(err, rc, "%s", input->path);
}

void sg_sheet_close(sg_sheet *input)
{
    if (input->file && input->file != stdin)
        fclose(input->file);
    sg_names_release(&input->names);
    sg_buf_release(&input->text);
    sg_buf_release(&input->scratch);
    sg_pool_release(&input->pool);
    free(input->record.fields);
}

/* The position of `stem` with `rank` indices after it. */
static ptrdiff_t position_of(const sg_sheet *input, const char *stem, size_t rank, size_t first,
                             size_t second)
{
    char name[128];
    if (!rank)
        return sg_names_find(&input->names, sg_string_of(stem));
    snprintf(name, sizeof name, rank == 1 ? "%.64s_%zu" : "%.64s_%zu_%zu", stem, first, second);
    return sg_names_find(&input->names, sg_string_of(name));
}

static sg_status fail_to_find(const sg_sheet *input, ptrdiff_t position, const char *name, sg_error *err)
{
    if (position == SG_NAME_REPEATED)
        return sg_fail(err, SG_EPARSE, "%s: two columns are named '%s'", input->path, SG_SHOW_NAME(name));
    return sg_fail(err, SG_EMISSING, "%s: the header lacks a column for '%s'; it starts with '%s'",
                   input->path, SG_SHOW_NAME(name), SG_SHOW_NAME(sg_names_at(&input->names, 0)));
}

sg_status sg_sheet_find(sg_sheet *input, const char *stem, sg_columns *out, sg_error *err)
{
    size_t rank = 0, n_outer = 1, n_inner = 1;
    *out = (sg_columns){0};
    while (position_of(input, stem, rank, 0, 0) == SG_NAME_ABSENT)
        if (++rank > 2)
            return SG_OK;
    while (rank > 0 && position_of(input, stem, rank, n_outer, 0) != SG_NAME_ABSENT)
        n_outer++;
    while (rank > 1 && position_of(input, stem, rank, 0, n_inner) != SG_NAME_ABSENT)
        n_inner++;
    if (n_outer * n_inner > input->names.count)
        return fail_to_find(input, SG_NAME_ABSENT, stem, err);
    *out = (sg_columns){NULL, n_outer * n_inner, {rank, {(int64_t)n_outer, (int64_t)n_inner}}};
    if (!SG_POOL_NEW(&input->pool, out->positions, out->count))
        return sg_fail_memory(err);
    for (size_t i = 0; i < out->count; i++) {
        ptrdiff_t position = position_of(input, stem, rank, i / n_inner, i % n_inner);
        if (position < 0)
            return fail_to_find(input, position, stem, err);
        input->is_used[out->positions[i] = (size_t)position] = true;
    }
    return SG_OK;
}

sg_status sg_sheet_require(sg_sheet *input, const char *stem, sg_columns *out, sg_error *err)
{
    SG_TRY(sg_sheet_find(input, stem, out, err));
    return out->count ? SG_OK : fail_to_find(input, SG_NAME_ABSENT, stem, err);
}

sg_status sg_sheet_require_listed(sg_sheet *input, const sg_text_list *names, sg_columns *out, sg_error *err)
{
    if (names->count == 1)
        return sg_sheet_require(input, names->items[0], out, err);
    *out = (sg_columns){NULL, names->count, {1, {(int64_t)names->count}}};
    if (!SG_POOL_NEW(&input->pool, out->positions, out->count))
        return sg_fail_memory(err);
    for (size_t i = 0; i < names->count; i++) {
        ptrdiff_t position = position_of(input, names->items[i], 0, 0, 0);
        if (position < 0)
            return fail_to_find(input, position, names->items[i], err);
        input->is_used[out->positions[i] = (size_t)position] = true;
    }
    return SG_OK;
}

sg_status sg_sheet_check_all_used(const sg_sheet *input, sg_error *err)
{
    for (size_t i = 0; i < input->names.count; i++)
        if (!input->is_used[i] && *sg_names_at(&input->names, i))
            return sg_fail(err, SG_EPARSE, "%s: the column '%s' has no meaning here; rename or remove it",
                           input->path, SG_SHOW_NAME(sg_names_at(&input->names, i)));
    return SG_OK;
}

static bool is_blank(const sg_csv_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (sg_trim(record->fields[i].text).size)
            return false;
    return true;
}

sg_status sg_sheet_next(sg_sheet *input, sg_error *err)
{
    sg_status rc;
    do
        rc = read_record(input, err);
    while (rc == SG_OK && input->record.count && is_blank(&input->record));
    if (rc == SG_OK && input->record.count && input->record.count != input->names.count)
        rc = sg_fail(err, SG_EPARSE, "line %" PRIu64 ": %zu fields, but the header has %zu",
                     input->record.line, input->record.count, input->names.count);
    return rc == SG_OK ? SG_OK : sg_error_wrap(err, rc, "%s", input->path);
}

sg_string sg_sheet_text(sg_sheet *input, size_t position)
{
    return sg_trim(sg_csv_unescape(&input->record.fields[position], &input->scratch));
}

bool sg_text_to_integer(sg_string text, int64_t *out)
{
    size_t at = text.size && (text.data[0] == '-' || text.data[0] == '+');
    bool is_negative = at && text.data[0] == '-', fits = at < text.size;
    for (*out = 0; fits && at < text.size; at++)
        fits = sg_is_digit(text.data[at]) && !__builtin_mul_overflow(*out, 10, out) &&
               !__builtin_add_overflow(*out, is_negative ? '0' - text.data[at] : text.data[at] - '0', out);
    double value;
    if (fits || !sg_parse_double(text.data, text.data + text.size, &value) || !(fabs(value) < 0x1p53))
        return fits;
    *out = (int64_t)value;
    return value == floor(value);
}

static bool parse_number(const sg_sheet *input, sg_string text, double *out)
{
    char copy[64];
    if (input->has_decimal_comma) {
        if (text.size > sizeof copy || memchr(text.data, '.', text.size))
            return false;
        for (size_t i = 0; i < text.size; i++)
            copy[i] = text.data[i] == ',' ? '.' : text.data[i];
        text.data = copy;
    }
    if (sg_parse_double(text.data, text.data + text.size, out))
        return true;
    *out = sg_text_among(text, "true");
    return sg_text_among(text, "true|false");
}

sg_status sg_sheet_refuse(sg_sheet *input, size_t position, const char *wanted, sg_error *err)
{
    sg_string text = sg_sheet_text(input, position);
    bool may_be_decimal = !input->has_decimal_comma && text.size && memchr(text.data, ',', text.size);
    return sg_fail(err, SG_EPARSE, "%s: line %" PRIu64 ", column '%s': '%s' is not %s%s", input->path,
                   input->record.line, SG_SHOW_NAME(sg_names_at(&input->names, position)), SG_SHOW(text),
                   wanted, may_be_decimal ? "; leave out thousands separators, or give --decimal comma" : "");
}

sg_status sg_sheet_append(sg_sheet *input, const sg_columns *columns, sg_dtype dtype, sg_buf *out,
                          sg_error *err)
{
    for (size_t at = 0; at < columns->count; at++) {
        const size_t *position = &columns->positions[at];
        sg_string text = sg_sheet_text(input, *position);
        double real;
        int64_t whole;
        if (dtype == SG_INT64 || dtype == SG_INT32) {
            if (!sg_text_to_integer(text, &whole) || (dtype == SG_INT32 && whole != (int32_t)whole))
                return sg_sheet_refuse(
                    input, *position,
                    dtype == SG_INT32 ? "a whole number of 32 bits" : "a whole number of 64 bits", err);
            sg_buf_put(out, &whole, sg_dtype_size(dtype));
        } else if (!parse_number(input, text, &real)) {
            return sg_sheet_refuse(input, *position, "a number", err);
        } else if (dtype == SG_FLOAT32) {
            sg_buf_put(out, &(float){(float)real}, sizeof(float));
        } else {
            sg_buf_double(out, real);
        }
    }
    return sg_buf_status(out, err);
}

sg_tensor sg_columns_tensor(const sg_columns *columns, sg_dtype dtype, const sg_buf *rows)
{
    if (!columns->count)
        return (sg_tensor){0};
    int64_t n_rows = (int64_t)(rows->size / sg_dtype_size(dtype) / columns->count);
    return (sg_tensor){dtype,
                       {columns->shape.rank + 1, {n_rows, columns->shape.dims[0], columns->shape.dims[1]}},
                       rows->data};
}
