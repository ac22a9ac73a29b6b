/* The CSV tokenizer, and quoting for output. */
#include "data/text/csv.h"

#include <inttypes.h>

#include "common/base/memory.h"
#include "common/base/number.h"
#include "data/limits.h"

static sg_csv_field refuse(sg_csv *csv, const char *problem)
{
    csv->problem = problem;
    csv->at = csv->end;
    return (sg_csv_field){.text = {csv->end, 0}, .last = true};
}

static bool ends_field(const sg_csv *csv, const char *at)
{
    return at == csv->end || *at == csv->delimiter || (sg_is_line_end(*at) && !csv->strict);
}

/* Steps over the delimiter or line end at `at`. */
static sg_csv_field finish(sg_csv *csv, sg_csv_field field, const char *at)
{
    field.last = at == csv->end || *at != csv->delimiter;
    if (at < csv->end) {
        csv->line += field.last;
        at += 1 + (field.last && *at == '\r' && at + 1 < csv->end && at[1] == '\n');
    }
    csv->at = at;
    return field;
}

static sg_csv_field bare_field(sg_csv *csv, const char *start)
{
    const char *at = start;
    while (!ends_field(csv, at))
        at++;
    for (const char *c = start; csv->strict && c < at; c++)
        if (sg_is_line_end(*c) || (*c == '"' && !csv->no_quotes))
            return refuse(csv, "a field without quotes holds a quote or a line end");
    return finish(csv, (sg_csv_field){sg_string_between(start, at)}, at);
}

/* The quote that closes the field opened at `open`, or NULL. */
static const char *closing_quote(const char *open, const char *end, bool *escaped)
{
    for (const char *at = open + 1; (at = memchr(at, '"', (size_t)(end - at))); at += 2) {
        if (at + 1 == end || at[1] != '"')
            return at;
        *escaped = true;
    }
    return NULL;
}

static sg_csv_field quoted_field(sg_csv *csv, const char *open)
{
    sg_csv_field field = {.quoted = true};
    const char *close = closing_quote(open, csv->end, &field.escaped);
    if (!close)
        return refuse(csv, "a quote is never closed");
    field.text = sg_string_between(open + 1, close);
    size_t n_lines = 0;
    for (const char *c = open + 1; c < close; c++)
        n_lines += *c == '\n' || (*c == '\r' && c[1] != '\n');
    const char *at = close + 1;
    while (!csv->strict && !ends_field(csv, at) && *at == ' ')
        at++;
    if (ends_field(csv, at)) {
        csv->line += n_lines;
        return finish(csv, field, at);
    }
    /* As in: "Weird" Al. It is safe only if the quotes hide nothing. */
    if (!csv->strict && !n_lines && !memchr(field.text.data, csv->delimiter, field.text.size))
        return bare_field(csv, open);
    return refuse(csv, "text follows a closing quote; a quote inside a quoted field is written twice");
}

sg_csv_field sg_csv_next_field(sg_csv *csv)
{
    const char *at = csv->at;
    while (!csv->strict && at < csv->end && *at == ' ')
        at++;
    return at < csv->end && *at == '"' && !csv->no_quotes ? quoted_field(csv, at) : bare_field(csv, at);
}

sg_string sg_csv_unescape(const sg_csv_field *field, sg_buf *scratch)
{
    if (!field->escaped)
        return field->text;
    scratch->size = 0;
    char *copy = sg_buf_extend(scratch, field->text.size);
    size_t size = 0;
    for (size_t i = 0; copy && i < field->text.size; i += 1 + (field->text.data[i] == '"'))
        copy[size++] = field->text.data[i];
    return (sg_string){copy ? copy : "", size};
}

sg_status sg_csv_next_record(sg_csv *csv, sg_csv_record *record, sg_error *err)
{
    record->count = 0;
    while (csv->at < csv->end && !record->count) {
        record->line = csv->line;
        do {
            if (record->count > SG_MAX_COLUMNS)
                return sg_fail(err, SG_ELIMIT, "line %" PRIu64 ": more than the limit of %d columns",
                               record->line, SG_MAX_COLUMNS);
            if (!SG_GROW(record->fields, record->capacity, record->count + 1))
                return sg_fail_memory(err);
            record->fields[record->count] = sg_csv_next_field(csv);
        } while (!record->fields[record->count++].last);
        if (csv->problem)
            return sg_fail(err, SG_EPARSE, "line %" PRIu64 ": %s", csv->line, csv->problem);
        if (record->count == 1 && !sg_trim(record->fields[0].text).size)
            record->count = 0;
    }
    return SG_OK;
}

/* What follows the last line end in [from, to), or NULL. A CR at the very end may be half of a CRLF. */
static const char *after_last_line(const char *from, const char *to, const char *end)
{
    for (; to > from; to--)
        if (to[-1] == '\n' || (to[-1] == '\r' && to < end))
            return to;
    return NULL;
}

size_t sg_frame_lines(sg_string text)
{
    const char *end = text.data + text.size, *cut = after_last_line(text.data, end, end);
    return cut ? (size_t)(cut - text.data) : 0;
}

static bool opens_field(const char *start, const char *quote, char delimiter)
{
    while (quote > start && quote[-1] == ' ' && delimiter != ' ')
        quote--;
    return quote == start || quote[-1] == delimiter || sg_is_line_end(quote[-1]);
}

size_t sg_csv_frame(sg_string text, char delimiter)
{
    const char *cut = text.data, *end = text.data + text.size;
    for (const char *at = text.data; at < end; at++) {
        const char *quote = memchr(at, '"', (size_t)(end - at));
        const char *line = after_last_line(at, quote ? quote : end, end);
        bool escaped;
        cut = line ? line : cut;
        at = quote && opens_field(text.data, quote, delimiter) ? closing_quote(quote, end, &escaped) : quote;
        if (!at)
            break;
    }
    return (size_t)(cut - text.data);
}

static bool is_formula(sg_string text)
{
    double number;
    while (text.size && text.data[0] == ' ')
        text.data++, text.size--;
    if (!text.size || !text.data[0] || !strchr("=+-@\t\r\n", text.data[0]))
        return false;
    bool lone_sign = text.size == 1 && (text.data[0] == '+' || text.data[0] == '-');
    return !lone_sign && !sg_parse_double(text.data, text.data + text.size, &number);
}

void sg_csv_write(sg_string text, sg_buf *out)
{
    /* The other delimiters too: a spreadsheet may split at them, and sg_named_output may switch to one. */
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        quoted |= c == ',' || c == '"' || c == ';' || c == '\t' || c == '|' || sg_is_line_end(c);
    }
    sg_buf_put(out, "\"", quoted);
    sg_buf_put(out, "'", is_formula(text));
    for (const char *quote; quoted && (quote = memchr(text.data, '"', text.size));) {
        sg_buf_put(out, text.data, (size_t)(quote + 1 - text.data));
        sg_buf_put(out, "\"", 1);
        text = sg_string_between(quote + 1, text.data + text.size);
    }
    sg_buf_put(out, text.data, text.size);
    sg_buf_put(out, "\"", quoted);
}
