/* Works out, from the first lines of a CSV file, its delimiter, where its table starts, whether that has a
 * header, and how it writes fractions and dates. Whatever is guessed wrong here makes the parser fail. */
#include <inttypes.h>
#include <stdlib.h>

#include "data/formats/format.h"
#include "data/text/csv.h"

enum { MAX_SAMPLE = 48, COMPARED_ROWS = 16 };

typedef struct {
    sg_csv start;
    size_t n_fields, n_filled, n_amounts, n_words;
    bool hinted, open_ended; /* It holds a name that we look for; its last field is empty. */
    bool all_quoted;
    sg_csv_field first;
} summary;

typedef struct {
    char delimiter;
    summary rows[MAX_SAMPLE];
    size_t n_rows;
    size_t width, n_fitting; /* The commonest number of fields, and how many rows have it. */
    bool hinted;
} sample;

typedef struct {
    sg_probe *probe;
    sg_string text;
    uint64_t first_line;
    sg_names hints;
    sg_csv_record record, other;
    bool lacks_memory; /* The guess is then worthless. */
} guesser;

static sg_cell_kind kind_of(const sg_csv_field *field)
{
    static const sg_notation either_mark = {0};
    sg_string text = sg_trim(field->text);
    double value;
    return sg_cell_decimal_mark(text) ? SG_CELL_NUMBER : sg_cell_classify(&either_mark, text, &value);
}

static bool is_amount(sg_cell_kind kind)
{
    return kind >= SG_CELL_NUMBER && kind <= SG_CELL_UNCLEAR_DATE;
}

/* False at the end of the text, and at a record that is malformed or cut off. */
static bool next_record(guesser *g, sg_csv *csv, sg_csv_record *record)
{
    sg_status rc = sg_csv_next_record(csv, record, NULL);
    g->lacks_memory |= rc == SG_ENOMEM;
    return rc == SG_OK && record->count && (g->probe->whole || csv->at < csv->end);
}

static summary summarize(const guesser *g, sg_csv start)
{
    summary row = {start, g->record.count, .all_quoted = true, .first = g->record.fields[0]};
    for (const sg_csv_field *field = g->record.fields; field < g->record.fields + row.n_fields; field++) {
        sg_cell_kind kind = kind_of(field);
        row.all_quoted &= field->quoted;
        row.open_ended = !sg_trim(field->text).size;
        row.n_filled += !row.open_ended;
        row.n_amounts += is_amount(kind);
        row.n_words += kind >= SG_CELL_MALFORMED_NUMBER;
        row.hinted |=
            kind >= SG_CELL_MALFORMED_NUMBER && sg_names_find(&g->hints, field->text) != SG_NAME_ABSENT;
    }
    return row;
}

static void take_sample(guesser *g, char delimiter, sample *out)
{
    sg_csv csv = sg_csv_of(g->text, delimiter);
    csv.line = g->first_line;
    *out = (sample){delimiter};
    for (sg_csv start = csv; out->n_rows < MAX_SAMPLE && next_record(g, &csv, &g->record); start = csv) {
        summary row = summarize(g, start);
        if (row.n_filled)
            out->rows[out->n_rows++] = row;
        out->hinted |= row.hinted && row.n_fields > 1;
    }
    for (size_t i = 0; i < out->n_rows; i++) {
        size_t width = out->rows[i].n_fields, n_fitting = 0;
        for (size_t j = 0; j < out->n_rows; j++)
            n_fitting += out->rows[j].n_fields == width;
        /* Titles are narrow, and come first. */
        if (n_fitting >= out->n_fitting || (width > 1 && out->width == 1 && i + n_fitting == out->n_rows))
            out->width = width, out->n_fitting = n_fitting;
    }
}

static size_t score(const sample *s)
{
    return s->width < 2 ? 0 : s->n_fitting + (s->hinted ? MAX_SAMPLE : 0);
}

/* Whether a header stands over rows of one width, as R's write.table has it: with its names in quotes, or
 * with one that we look for. */
static bool is_spaced_table(const sample *s)
{
    const summary *header = s->rows;
    return s->n_rows > 1 && s->width > 1 && s->n_fitting + 1 >= s->n_rows &&
           s->width - header->n_fields <= 1 &&
           (header->all_quoted ? header->n_fields > 1 || s->rows[1].first.quoted
                               : header->hinted && header->n_fields > 1);
}

/* On a tie the comma loses, since it also marks fractions. A space counts only between numbers, or where a
 * header shows it. */
static void choose_delimiter(guesser *g, sample *best)
{
    char given = sg_data_delimiter(&g->probe->source->options);
    sample other;
    take_sample(g, given ? given : ',', best);
    for (const char *c = "|;\t"; !given && *c; c++) {
        if (!memchr(g->text.data, *c, g->text.size))
            continue;
        take_sample(g, *c, &other);
        if (score(&other) && score(&other) >= score(best))
            *best = other;
    }
    if (given || !memchr(g->text.data, ' ', g->text.size))
        return;
    take_sample(g, ' ', &other);
    const summary *last = &other.rows[other.n_rows ? other.n_rows - 1 : 0];
    bool undivided = !score(best) && best->n_rows && !best->rows[best->n_rows - 1].n_amounts;
    if ((undivided && last->n_amounts > 1 && last->n_amounts * 2 > last->n_filled) ||
        (is_spaced_table(&other) && (undivided || other.rows->all_quoted)))
        *best = other;
}

static bool have_trailing_separator(const sample *s, size_t first)
{
    bool trailing = s->width > 1;
    for (size_t i = first; i < s->n_rows; i++)
        trailing &= s->rows[i].open_ended;
    return trailing;
}

/* As wide as the table, give or take a trailing separator. */
static bool fits(const sample *s, const summary *row)
{
    return row->n_fields >= s->width || (row->n_fields + 1 == s->width && s->rows[s->n_rows - 1].open_ended);
}

static bool is_title(const sample *s, const summary *row)
{
    size_t most_filled = 0;
    for (size_t i = 0; i < s->n_rows; i++)
        most_filled = SG_MAX(most_filled, s->rows[i].n_filled);
    return !fits(s, row) || (row->n_words && row->n_filled * 2 <= most_filled && most_filled > 2);
}

/* As pandas names the columns of an array. */
static bool counts_from_zero(const sg_csv_record *record)
{
    size_t first = !record->fields[0].text.size, n_counted = 0, value;
    while (first + n_counted < record->count &&
           sg_text_to_index(record->fields[first + n_counted].text, &value) && value == n_counted)
        n_counted++;
    return n_counted >= 4 && first + n_counted == record->count;
}

/* Compares a record with those below it, column by column. */
static bool looks_like_header(guesser *g, const summary *row)
{
    sg_csv csv = row->start;
    if (row->hinted || !next_record(g, &csv, &g->record) || counts_from_zero(&g->record))
        return true;
    size_t n_fields = g->record.count, n_recurring = 0, n_over_amounts = 0;
    enum { RECURS = 1, HAS_AMOUNT = 2, HAS_WORD = 4 };
    uint8_t *below = calloc(n_fields, 1);
    for (size_t i = 0; below && i < COMPARED_ROWS && next_record(g, &csv, &g->other); i++) {
        for (size_t j = 0; j < SG_MIN(n_fields, g->other.count); j++) {
            sg_cell_kind kind = kind_of(&g->other.fields[j]);
            below[j] |=
                (is_amount(kind) ? HAS_AMOUNT : 0) | (kind >= SG_CELL_MALFORMED_NUMBER ? HAS_WORD : 0) |
                (kind && sg_string_equal(g->other.fields[j].text, g->record.fields[j].text) ? RECURS : 0);
        }
    }
    for (size_t j = 0; below && j < n_fields; j++) {
        n_recurring += below[j] & RECURS;
        n_over_amounts += below[j] == HAS_AMOUNT && kind_of(&g->record.fields[j]) == SG_CELL_TEXT;
    }
    free(below);
    /* Names may be years, but then some other name stands over numbers, and the row is unlike the rest. */
    if (row->n_amounts)
        return n_over_amounts * 2 > row->n_amounts;
    return row->n_words && (n_over_amounts || n_recurring * 2 <= n_fields);
}

/* The header that is one name short of its rows, or n_rows. */
static size_t find_short_header(guesser *g, const sample *s)
{
    size_t at = 0;
    while (at + 1 < s->n_rows && s->rows[at + 1].n_fields != s->width)
        at++;
    const summary *row = &s->rows[at], *next = row + 1;
    if (at + 1 == s->n_rows || row->n_fields + 1 != s->width || row->n_filled != row->n_fields ||
        next->hinted || have_trailing_separator(s, at + 1))
        return s->n_rows;
    /* It may also be a title, above a header or above bare rows. */
    bool quoted = row->all_quoted && next->first.quoted;
    if (row->hinted || (quoted && (s->delimiter == ' ' || is_amount(kind_of(&next->first)))))
        return at;
    bool has_names = quoted || (row->n_fields > 1 && row->n_words == row->n_fields);
    return has_names && !looks_like_header(g, next) ? at : s->n_rows;
}

/* R leaves the column of row names out of the header. But the name that is lacking could be another, or a
 * value could hold the delimiter, and then every name would go to the wrong column. */
static bool starts_with_row_names(const sample *s, size_t header)
{
    bool quoted = s->rows[header].all_quoted;
    for (size_t i = header + 1; i < s->n_rows; i++) {
        sg_string name = sg_trim(s->rows[i].first.text);
        quoted &= s->rows[i].first.quoted;
        if (!name.size || (!quoted && sg_cell_decimal_mark(name)))
            return false;
        for (size_t j = header + 1; j < i; j++)
            if (sg_string_equal(name, sg_trim(s->rows[j].first.text)))
                return false;
    }
    return quoted || (sg_is_blank(s->delimiter) &&
                      !sg_text_among(sg_trim(s->rows[header].first.text), "id|index|key|name|row"));
}

static sg_status read_header(guesser *g, sg_csv *csv, bool after_row_names, sg_error *err)
{
    sg_source *source = g->probe->source;
    SG_SCOPED(sg_buf) scratch = {0};
    sg_status rc = sg_csv_next_record(csv, &g->record, err);
    size_t count = g->record.count;
    while (count && !sg_trim(g->record.fields[count - 1].text).size)
        count--;
    if (rc == SG_OK && after_row_names)
        rc = sg_names_add(&source->names, sg_string_of(""), err);
    for (size_t i = 0; i < count && rc == SG_OK; i++)
        rc = sg_names_add(&source->names, sg_csv_unescape(&g->record.fields[i], &scratch), err);
    source->layout.n_columns = source->names.count;
    if (rc == SG_OK)
        rc = sg_buf_status(&scratch, err);
    return sg_error_wrap(err, rc, "%s", source->name);
}

static size_t headerless_width(const sample *s, size_t first, const sg_schema *schema)
{
    return s->width - (have_trailing_separator(s, first) && !(schema && schema->n_features == s->width));
}

/* The sample is empty: the file is, or its first record says what is wrong. */
static sg_status explain_no_sample(guesser *g, sg_csv csv, sg_error *err)
{
    const char *name = g->probe->source->name;
    sg_status rc = sg_csv_next_record(&csv, &g->record, err);
    if (rc == SG_OK && !g->probe->whole)
        rc = sg_fail(err, SG_ELIMIT,
                     "its first line is longer than the limit of %d MiB, or it starts with a "
                     "great many blank ones",
                     SG_MAX_RECORD_BYTES >> 20);
    return sg_error_wrap(err, rc, "%s", name);
}

static sg_status find_table(guesser *g, const sample *s, sg_error *err)
{
    sg_source *source = g->probe->source;
    const char *option = source->options.header;
    size_t first = 0;
    while (first < s->n_rows && !(s->rows[first].hinted && fits(s, &s->rows[first])))
        first++;
    if (first == s->n_rows || sg_data_option_is(option, "no"))
        for (first = 0; first + 1 < s->n_rows && is_title(s, &s->rows[first]);)
            first++;
    size_t short_header = sg_data_option_is(option, "no") ? s->n_rows : find_short_header(g, s);
    sg_csv csv = s->rows[short_header < s->n_rows ? short_header : first].start;
    if (short_header < s->n_rows) {
        if (!starts_with_row_names(s, short_header))
            return sg_fail(err, SG_EPARSE,
                           "%s, line %" PRIu64
                           ": the header has %zu name%s, but the rows have %zu fields; if they "
                           "start with a row name, give that column a name too, and if a value holds the "
                           "delimiter, put quotes round it",
                           source->name, csv.line, s->width - 1, s->width == 2 ? "" : "s", s->width);
        SG_TRY(read_header(g, &csv, true, err));
    } else if (option ? sg_data_option_is(option, "yes") : looks_like_header(g, &s->rows[first])) {
        SG_TRY(read_header(g, &csv, false, err));
    } else {
        /* Without a header to mark the table's start, anything more than a lone phrase may be data. */
        for (first = 0; !option && first + 1 < s->n_rows && s->rows[first].n_fields == 1 && s->width > 1 &&
                        s->rows[first].n_words;)
            first++;
        csv = first ? s->rows[first].start : (sg_csv){g->text.data, .line = g->first_line};
        source->layout.n_columns = headerless_width(s, first, g->probe->schema);
    }
    source->layout.data_start = (uint64_t)(csv.at - g->probe->head.data);
    source->layout.first_line = csv.line;
    /* One that lacks a name, or stands over no rows, may mean something else in another file. */
    if (source->names.count && short_header == s->n_rows && first + 1 < s->n_rows)
        sg_buf_put(&source->header, g->probe->head.data, source->layout.data_start);
    return sg_buf_status(&source->header, err);
}

typedef struct {
    size_t n_points, n_commas;
    bool unclear_comma, unclear_point, unclear_date;
    unsigned orders;
} evidence;

static void weigh(evidence *seen, sg_string text)
{
    char mark = sg_cell_decimal_mark(text);
    sg_date date = mark ? (sg_date){0} : sg_date_parse(text, SG_ORDER_UNKNOWN);
    seen->n_points += mark == '.';
    seen->n_commas += mark == ',';
    if (mark == '?')
        *(memchr(text.data, ',', text.size) ? &seen->unclear_comma : &seen->unclear_point) = true;
    seen->unclear_date |= date.ambiguous;
    if (date.shows)
        seen->orders |= 1U << date.shows;
}

/* Where semicolons separate fields, points often separate thousands. */
static char decimal_mark(const evidence *seen, const sg_source *source)
{
    if (source->options.decimal)
        return sg_data_option_is(source->options.decimal, "comma") ? ',' : '.';
    if (seen->n_commas > seen->n_points)
        return ',';
    return seen->n_points || source->layout.delimiter == ',' ? '.'
           : source->layout.delimiter == ';'                 ? '?'
                                                             : 0;
}

static bool is_in_doubt(const evidence *seen, const sg_source *source)
{
    char mark = decimal_mark(seen, source);
    return (seen->unclear_date && !seen->orders && !source->options.date_format) ||
           (seen->unclear_comma && (!mark || mark == '?')) || (seen->unclear_point && mark == '?');
}

/* Reads on for as long as it has seen a value that could be read two ways, and none that settles it. */
static sg_status find_notation(sg_probe *probe, sg_error *err)
{
    sg_file_layout *layout = &probe->source->layout;
    evidence seen = {0};
    sg_string records;
    do {
        SG_TRY(sg_probe_next(probe, &records, err));
        /* Without quotes no comma can mark a fraction, and then plain numbers show nothing. */
        bool skips_numbers =
            probe->whole && layout->delimiter == ',' && !memchr(records.data, '"', records.size);
        for (sg_csv csv = sg_csv_of(records, (char)layout->delimiter); csv.at < csv.end;) {
            double value;
            const char *end = skips_numbers ? sg_scan_decimal(csv.at, '.', &value) : NULL;
            if (end && end < csv.end && (*end == ',' || *end == '\n'))
                csv.at = end + 1;
            else
                weigh(&seen, sg_trim(sg_csv_next_field(&csv).text));
        }
    } while (records.size && is_in_doubt(&seen, probe->source));
    if (__builtin_popcount(seen.orders) == 1)
        layout->date_order = (uint64_t)__builtin_ctz(seen.orders);
    layout->decimal = (uint64_t)decimal_mark(&seen, probe->source);
    return SG_OK;
}

static void skip_lines(guesser *g, int64_t n_lines)
{
    sg_csv csv = sg_csv_of(g->text, ',');
    csv.no_quotes = true;
    while (csv.line <= (uint64_t)n_lines && csv.at < csv.end)
        sg_csv_next_field(&csv);
    g->first_line = csv.line;
    g->text = sg_string_between(csv.at, csv.end);
}

/* Names that a header should hold. One that is not valid text just cannot help. */
static void gather_hints(guesser *g)
{
    const sg_schema *schema = g->probe->schema;
    const sg_text_list *labels = &g->probe->source->options.labels;
    const char *names[] = {labels->count ? labels->items[0] : NULL,
                           schema && schema->named ? schema->features[0].name : NULL};
    for (size_t i = 0; i < SG_COUNT(names); i++)
        g->lacks_memory |= names[i] && sg_names_add(&g->hints, sg_string_of(names[i]), NULL) == SG_ENOMEM;
}

/* A file that starts with the very header of an earlier one needs no guesses. */
static bool repeats_header(const sg_probe *probe)
{
    sg_source *source = probe->source, *like = probe->like;
    sg_string header = like ? sg_string_of_bytes(sg_buf_bytes(&like->header)) : (sg_string){0};
    if (!header.size || header.data[header.size - 1] != '\n' || !sg_string_starts(probe->head, header))
        return false;
    sg_source_take_names(source, like);
    source->layout.n_columns = like->layout.n_columns;
    source->layout.delimiter = like->layout.delimiter;
    source->layout.data_start = like->layout.data_start;
    source->layout.first_line = like->layout.first_line;
    return true;
}

sg_status sg_csv_open(sg_probe *probe, sg_error *err)
{
    if (repeats_header(probe))
        return find_notation(probe, err);
    sg_file_layout *layout = &probe->source->layout;
    guesser g = {probe, {probe->head.data + layout->data_start, probe->head.size - layout->data_start}, 1};
    sample s;
    skip_lines(&g, probe->source->options.skip_lines);
    gather_hints(&g);
    choose_delimiter(&g, &s);
    layout->delimiter = (uint64_t)s.delimiter;
    if (!s.n_rows)
        layout->data_start = probe->head.size;
    sg_status rc =
        s.n_rows ? find_table(&g, &s, err) : explain_no_sample(&g, sg_csv_of(g.text, s.delimiter), err);
    if (g.lacks_memory)
        rc = sg_fail_memory(err);
    sg_names_release(&g.hints);
    free(g.record.fields);
    free(g.other.fields);
    return rc == SG_OK && s.n_rows ? find_notation(probe, err) : rc;
}
