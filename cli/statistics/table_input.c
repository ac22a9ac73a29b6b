/* Reads the input of a statistics command, row by row, through the readers of data/. */
#include "cli/statistics/table_input.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/number.h"
#include "data/formats/format.h"
#include "data/rows/sidecar.h"

const char *sg_action_input_path(const sg_action_options *options)
{
    return options->input && strcmp(options->input, "-") != 0 ? options->input : "/dev/stdin";
}

/* pandas writes its index without a name, or marks it. */
static bool is_index(const sg_source *source, size_t column)
{
    return !*sg_names_at(&source->names, column) || (source->optional.size && source->optional.data[column]);
}

static void close_file(sg_table_input *input)
{
    sg_rows_release(&input->rows);
    sg_binding_release(&input->binding);
    sg_reader_close(&input->reader);
    sg_source_release(input->source);
    input->rows = (sg_rows){0};
    input->binding = (sg_binding){0};
    input->source = NULL;
    input->ranges.count = input->n_runs_read = 0;
}

/* Passes over empty files. There is no source after the last. */
static sg_status open_next_file(sg_table_input *input, sg_error *err)
{
    do {
        close_file(input);
        if (input->n_opened == sg_table_paths(input->table)->count)
            return SG_OK;
        SG_TRY(sg_table_locate_file(input->table, input->n_opened++, &input->source, err));
        if (!(input->path = sg_pool_text(&input->pool, input->source->name)))
            return sg_fail_memory(err);
        SG_TRY(sg_reader_probe(&input->reader, input->source, NULL, NULL, err));
    } while (!input->source->layout.n_columns);
    const sg_source *source = input->source;
    input->reader.refuses_totals = false; /* An accumulator may be called "total". */
    if (!source->names.count)
        return sg_fail(err, SG_EPARSE, "%s is %s, whose columns have no names; give CSV, Parquet or TFRecord",
                       source->name, source->format->title);
    if (sg_source_has_sidecars(source))
        return sg_fail(
            err, SG_EINVAL,
            "%s has weights, groups or offsets in a file beside it; make them a column, or move that file",
            source->name);
    return source->format->cut ? source->format->cut(source, SG_BLOCK_BYTES, &input->ranges, err) : SG_OK;
}

sg_status sg_table_input_open(sg_table_input *input, const sg_action_options *options,
                              const char *likely_name, sg_error *err)
{
    sg_data_options reading = {.labels = {(char **)&likely_name, 1},
                               .header = "yes",
                               .delimiter = options->delimiter,
                               .decimal = options->decimal,
                               .encoding = options->encoding,
                               .skip_lines = options->skip_lines};
    char *path = options->input ? options->input : "-";
    *input = (sg_table_input){0};
    SG_TRY(sg_table_open(&path, 1, &reading, &input->table, err));
    SG_TRY(open_next_file(input, err));
    if (!input->source)
        return sg_fail(err, SG_EPARSE, "%s: there is no header row", input->path);
    const sg_source *source = input->source;
    if (!SG_POOL_NEW(&input->pool, input->is_used, source->names.count))
        return sg_fail_memory(err);
    for (size_t i = 0; i < source->names.count; i++)
        SG_TRY(sg_names_add(&input->names, sg_string_of(sg_names_at(&source->names, i)), err));
    return SG_OK;
}

void sg_table_input_close(sg_table_input *input)
{
    close_file(input);
    sg_table_free(input->table);
    sg_names_release(&input->names);
    sg_buf_release(&input->block.bytes);
    free(input->ranges.items);
    sg_pool_release(&input->pool);
}

/* The position of `stem` with `rank` indices after it. */
static ptrdiff_t position_of(const sg_table_input *input, const char *stem, size_t rank, size_t first,
                             size_t second)
{
    char name[128];
    if (!rank)
        return sg_names_find(&input->names, sg_string_of(stem));
    snprintf(name, sizeof name, rank == 1 ? "%.64s_%zu" : "%.64s_%zu_%zu", stem, first, second);
    return sg_names_find(&input->names, sg_string_of(name));
}

static sg_status fail_to_find(const sg_table_input *input, ptrdiff_t position, const char *name,
                              sg_error *err)
{
    if (position == SG_NAME_REPEATED)
        return sg_fail(err, SG_EPARSE, "%s: two columns are named '%s'", input->path, SG_SHOW_NAME(name));
    return sg_fail(err, SG_EMISSING, "%s: the header lacks a column for '%s'; it starts with '%s'",
                   input->path, SG_SHOW_NAME(name), SG_SHOW_NAME(sg_names_at(&input->names, 0)));
}

sg_status sg_table_input_find(sg_table_input *input, const char *stem, sg_columns *out, sg_error *err)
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

sg_status sg_table_input_require(sg_table_input *input, const char *stem, sg_columns *out, sg_error *err)
{
    SG_TRY(sg_table_input_find(input, stem, out, err));
    return out->count ? SG_OK : fail_to_find(input, SG_NAME_ABSENT, stem, err);
}

sg_status sg_table_input_require_listed(sg_table_input *input, const sg_text_list *names, sg_columns *out,
                                        sg_error *err)
{
    if (names->count == 1)
        return sg_table_input_require(input, names->items[0], out, err);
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

sg_status sg_table_input_check_all_used(const sg_table_input *input, sg_error *err)
{
    for (size_t i = 0; i < input->names.count; i++)
        if (!input->is_used[i] && !is_index(input->source, i))
            return sg_fail(err, SG_EPARSE, "%s: the column '%s' has no meaning here; rename or remove it",
                           input->path, SG_SHOW_NAME(sg_names_at(&input->names, i)));
    return SG_OK;
}

/* Has the present file's columns carried to their positions in the first file. */
static sg_status bind_columns(sg_table_input *input, sg_error *err)
{
    const sg_source *source = input->source;
    sg_binding *binding = &input->binding;
    *binding = (sg_binding){source,
                            .n_rules = source->layout.n_columns,
                            .label = SG_NO_COLUMN,
                            .weight = SG_NO_COLUMN,
                            .query = SG_NO_COLUMN,
                            .offset = SG_NO_COLUMN,
                            .n_carried = input->names.count,
                            .verbatim = true,
                            .notation = sg_source_notation(source)};
    if (!SG_POOL_NEW(&binding->pool, binding->rules, binding->n_rules + SG_N_SIDES))
        return sg_fail_memory(err);
    binding->rules += SG_N_SIDES;
    for (size_t i = 0; i < source->names.count; i++) {
        const char *name = sg_names_at(&source->names, i);
        if (!is_index(source, i) && sg_names_find(&input->names, sg_string_of(name)) == SG_NAME_ABSENT)
            return sg_fail(err, SG_ESHAPE, "%s has the column '%s', but the first file does not",
                           source->name, SG_SHOW_NAME(name));
    }
    for (size_t i = 0; i < input->names.count; i++) {
        const char *name = sg_names_at(&input->names, i);
        ptrdiff_t column = sg_names_find(&source->names, sg_string_of(name));
        if (column < 0 && input->is_used[i])
            return sg_fail(err, SG_ESHAPE, "%s needs one column '%s', as the first file has", source->name,
                           SG_SHOW_NAME(name));
        if (column >= 0 && (input->is_used[i] || source->format->text))
            binding->rules[column].carried = (uint32_t)i + 1;
    }
    return SG_OK;
}

/* Reads the file's next run of rows, which may have none, or goes on to the next file. */
static sg_status read_run(sg_table_input *input, sg_error *err)
{
    const sg_format *format = input->source->format;
    sg_rows *rows = &input->rows;
    sg_record_block *block = &input->block;
    if (!input->binding.source)
        SG_TRY(bind_columns(input, err));
    sg_rows_release(rows);
    *rows = (sg_rows){0};
    input->piece = input->next_row = 0;
    if (format->read) {
        if (input->n_runs_read == input->ranges.count)
            return open_next_file(input, err);
        const sg_range *range = &input->ranges.items[input->n_runs_read++];
        sg_rows_init(rows, &input->binding, range);
        SG_TRY(format->read(rows, range, err));
    } else {
        SG_TRY(sg_reader_next(&input->reader, SG_BLOCK_BYTES, block, err));
        if (!block->bytes.size)
            return open_next_file(input, err);
        sg_rows_init(rows, &input->binding, &(sg_range){.max_rows = block->n_lines});
        format->parse(rows, sg_record_block_text(block), block->first_line, block->first_row);
    }
    return sg_rows_finish(rows, err);
}

sg_status sg_table_input_next(sg_table_input *input, sg_error *err)
{
    while (input->source && input->piece >= input->rows.n_pieces)
        SG_TRY(read_run(input, err));
    if (!(input->has_row = input->source))
        return SG_OK;
    const sg_piece *piece = &input->rows.pieces[input->piece];
    input->cells = (const sg_string *)piece->carried.data + input->next_row * input->names.count;
    input->line = sg_rows_line_of(&input->rows, piece->first_row + input->next_row);
    if (++input->next_row == piece->chunk.n_rows)
        input->piece++, input->next_row = 0;
    return SG_OK;
}

sg_string sg_table_input_text(const sg_table_input *input, size_t position)
{
    return input->cells[position].size ? input->cells[position] : sg_string_of("");
}

static bool as_integer(double value, int64_t *out)
{
    *out = fabs(value) < 0x1p53 ? (int64_t)value : 0;
    return (double)*out == value;
}

bool sg_text_to_integer(sg_string text, int64_t *out)
{
    size_t at = text.size && (text.data[0] == '-' || text.data[0] == '+');
    bool is_negative = at && text.data[0] == '-', fits = at < text.size;
    for (*out = 0; fits && at < text.size; at++)
        fits = sg_is_digit(text.data[at]) && !__builtin_mul_overflow(*out, 10, out) &&
               !__builtin_add_overflow(*out, is_negative ? '0' - text.data[at] : text.data[at] - '0', out);
    double value;
    return fits || (sg_parse_double(text.data, text.data + text.size, &value) && as_integer(value, out));
}

sg_id_class sg_text_to_id(sg_string text, int64_t *out)
{
    if (sg_text_to_integer(text, out))
        return *out < 0 ? SG_ID_NEGATIVE : SG_ID_SMALL;
    uint64_t id = 0;
    bool fits = text.size > 0;
    for (size_t at = 0; fits && at < text.size; at++)
        fits = sg_is_digit(text.data[at]) && !__builtin_mul_overflow(id, 10, &id) &&
               !__builtin_add_overflow(id, text.data[at] - '0', &id);
    *out = (int64_t)id;
    return fits ? SG_ID_HUGE : SG_NOT_AN_ID;
}

/* Here NaN is a value, and nothing else stands for a missing one. */
static bool parse_number(const sg_table_input *input, sg_string text, double *out)
{
    if (sg_cell_classify(&input->binding.notation, text, out) == SG_CELL_NUMBER)
        return true;
    *out = sg_text_among(text, "nan|-nan|+nan") ? NAN : (double)sg_text_among(text, "true");
    return isnan(*out) || sg_text_among(text, "true|false");
}

/* From the text if it can be, since a double cannot hold every id. */
static bool parse_integer(const sg_table_input *input, sg_string text, int64_t *out)
{
    double value;
    if (!sg_cell_decimal_mark(text))
        return sg_text_to_integer(text, out);
    return parse_number(input, text, &value) && as_integer(value, out);
}

sg_status sg_table_input_refuse(sg_table_input *input, size_t position, const char *wanted, sg_error *err)
{
    sg_string text = sg_table_input_text(input, position);
    double value;
    return sg_fail(err, SG_EPARSE, "%s %" PRIu64 ", column '%s': '%s' is not %s%s",
                   sg_source_place(input->source).text, input->line,
                   SG_SHOW_NAME(sg_names_at(&input->names, position)), SG_SHOW(text), wanted,
                   parse_number(input, text, &value) ? "" : sg_cell_decimal_hint(text));
}

sg_status sg_table_input_append(sg_table_input *input, const sg_columns *columns, sg_dtype dtype, sg_buf *out,
                                sg_error *err)
{
    for (size_t at = 0; at < columns->count; at++) {
        const size_t *position = &columns->positions[at];
        sg_string text = sg_table_input_text(input, *position);
        double real;
        int64_t whole;
        if (dtype == SG_INT64 || dtype == SG_INT32) {
            if (!parse_integer(input, text, &whole) || (dtype == SG_INT32 && whole != (int32_t)whole))
                return sg_table_input_refuse(
                    input, *position,
                    dtype == SG_INT32 ? "a whole number of 32 bits" : "a whole number of 64 bits", err);
            sg_buf_put(out, &whole, sg_dtype_size(dtype));
        } else if (!parse_number(input, text, &real)) {
            return sg_table_input_refuse(input, *position, "a number", err);
        } else if (dtype == SG_FLOAT32) {
            sg_buf_put(out, &(float){(float)real}, sizeof(float));
        } else {
            sg_buf_double(out, real);
        }
    }
    return sg_buf_status(out, err);
}

sg_status sg_table_input_append_id(sg_table_input *input, size_t position, unsigned *classes, sg_buf *out,
                                   sg_error *err)
{
    sg_string text = sg_table_input_text(input, position);
    int64_t id;
    if (parse_integer(input, text, &id))
        *classes |= id < 0 ? SG_ID_NEGATIVE : SG_ID_SMALL;
    else if (sg_text_to_id(text, &id) == SG_ID_HUGE)
        *classes |= SG_ID_HUGE;
    else
        return sg_table_input_refuse(input, position, "a whole number of 64 bits", err);
    if (*classes & SG_ID_NEGATIVE && *classes & SG_ID_HUGE)
        return sg_table_input_refuse(input, position,
                                     "like the ids before it; they must all fit int64, or all uint64", err);
    sg_buf_put(out, &id, sizeof id);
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
