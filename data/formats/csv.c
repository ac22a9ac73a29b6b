/* CSV and TSV: the records. csv_layout.c works out the dialect and the header. */
#include "data/text/csv.h"
#include "data/formats/format.h"
#include "data/rows/rows.h"
#include "data/rows/sidecar.h"

static size_t frame(const sg_source *source, sg_string bytes)
{
    return sg_csv_frame(bytes, (char)source->layout.delimiter);
}

/* If the next record holds nothing, gives its number of fields and the text after it. Else 0. */
static size_t measure_blank(const sg_csv *csv, sg_csv *after)
{
    char first = *csv->at;
    if (first != csv->delimiter && first != '"' && !sg_is_blank(first) && !sg_is_line_end(first))
        return 0;
    *after = *csv;
    size_t n_fields = 0;
    for (sg_csv_field field = {0}; !field.last; n_fields++) {
        field = sg_csv_next_field(after);
        if (sg_trim(field.text).size || after->problem)
            return 0;
    }
    return n_fields;
}

/* In a table of features alone, bare separators are a row to predict, unless sidecars count the rows. */
static bool skip_blank(const sg_rows *rows, sg_csv *csv)
{
    const sg_binding *binding = rows->binding;
    sg_csv after;
    size_t n_fields = measure_blank(csv, &after);
    if (!n_fields ||
        (binding->schema && binding->n_features == binding->n_rules && n_fields >= binding->n_rules &&
         (n_fields > 1 || *csv->at == '"') && !rows->source->layout.sides))
        return false;
    *csv = after;
    return true;
}

static size_t count_rows(const sg_source *source, sg_string records)
{
    size_t n_rows = 0;
    for (sg_csv csv = sg_csv_of(records, (char)source->layout.delimiter), after; csv.at < csv.end;) {
        n_rows += !measure_blank(&csv, &after);
        while (!sg_csv_next_field(&csv).last)
            continue;
    }
    return n_rows;
}

/* Once a column's flags cannot change, only a number outside its range has to come here. */
static void note_number(const sg_rows *rows, sg_column *column, sg_string text, double value)
{
    if (rows->binding->schema) {
        column->known_min = -INFINITY, column->known_max = INFINITY;
        return;
    }
    sg_precision_add_decimal(&column->precision, value, text.size);
    bool awaits_comma = rows->notation.decimal == ',' && !(column->shows & SG_SHOWS_COMMA);
    if (awaits_comma && memchr(text.data, ',', text.size))
        column->shows |= SG_SHOWS_COMMA;
    if (!awaits_comma && sg_may_merge(column->precision.flags))
        column->known_min = column->precision.min.high, column->known_max = column->precision.max.high;
}

/* Reads plain numbers from `column` on, for as long as they come, and returns the first column that is left.
 */
static size_t put_plain_numbers(sg_rows *rows, sg_csv *csv, size_t column, bool *ended)
{
    const sg_column_rule *rules = rows->binding->rules;
    sg_column *columns = rows->columns;
    size_t n_columns = rows->binding->n_rules;
    float *values = sg_rows_values(rows);
    char delimiter = csv->delimiter, mark = rows->notation.decimal ? rows->notation.decimal : '.';
    const char *at = csv->at, *end;
    double value;
    if (mark == delimiter || mark == '?')
        mark = '0'; /* No byte after the digits is that, so only whole numbers pass. */
    while (column < n_columns && (columns[column].plain || columns[column].small_plain) &&
           (end = sg_scan_decimal(at, mark, &value)) && (*end == delimiter || sg_is_line_end(*end))) {
        sg_column *state = &columns[column];
        if (!state->plain && !sg_small_set_add(&state->small, sg_string_between(at, end), value))
            break;
        if (state->plain && (value < state->known_min || value > state->known_max))
            note_number(rows, state, sg_string_between(at, end), value);
        values[rules[column].stored] = (float)value;
        column++;
        at = end + 1;
        if (*end != delimiter) {
            at += *end == '\r' && *at == '\n';
            *ended = true;
            csv->line++;
            break;
        }
    }
    csv->at = at;
    return column;
}

static void parse_record(sg_rows *rows, sg_csv *csv, sg_buf *scratch)
{
    size_t n_columns = rows->binding->n_rules, column = 0;
    bool ended = false, surplus = false;
    while (column = put_plain_numbers(rows, csv, column, &ended), !ended) {
        sg_csv_field field = sg_csv_next_field(csv);
        if (csv->problem)
            sg_rows_fail(rows, csv->line - rows->line, SG_NO_COLUMN, SG_EPARSE, "%s", csv->problem);
        if (column >= n_columns)
            surplus |= sg_trim(field.text).size;
        else if (sg_rows_wants(rows, (ptrdiff_t)column))
            sg_rows_put_text(rows, 0, (ptrdiff_t)column,
                             field.escaped ? sg_csv_unescape(&field, scratch) : field.text);
        column++;
        if (field.last)
            break;
    }
    if (column >= n_columns && !surplus)
        return;
    if (!csv->problem)
        rows->status = SG_OK; /* What its cells lack follows from this. */
    sg_rows_fail(rows, 0, SG_NO_COLUMN, SG_EPARSE, "%zu field%s where the table has %zu columns; %s", column,
                 column == 1 ? "" : "s", n_columns,
                 surplus ? "put quotes round a value that holds the delimiter, or check --delimiter"
                         : "complete or remove the line");
}

static void parse(sg_rows *rows, sg_string records, uint64_t first_line, uint64_t first_row)
{
    sg_csv csv = sg_csv_of(records, (char)rows->source->layout.delimiter);
    SG_SCOPED(sg_buf) scratch = {0};
    csv.line = first_line;
    while (csv.at < csv.end) {
        if (skip_blank(rows, &csv))
            continue;
        if (!sg_rows_reserve(rows, 1))
            break;
        rows->line = csv.line;
        parse_record(rows, &csv, &scratch);
        if (rows->source->layout.sides)
            sg_sidecars_put(rows, first_row++);
        sg_rows_commit(rows, 1);
    }
    if (scratch.failed)
        sg_rows_fail_memory(rows);
}

const sg_format sg_format_csv = {
    "csv",
    "line",
    "CSV",
    .extensions = "tsv|tab|psv",
    .text = true,
    .open = sg_csv_open,
    .frame = frame,
    .count = sg_format_count_lines,
    .count_rows = count_rows,
    .parse = parse,
};
