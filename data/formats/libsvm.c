/* LibSVM: "label qid:7 3:0.5 10:1 # comment". */
#include "common/base/number.h"
#include "data/formats/format.h"
#include "data/rows/rows.h"
#include "data/rows/sidecar.h"
#include "data/text/csv.h"

typedef struct {
    const char *at, *end;
} scanner;

static scanner scanner_of(sg_string text)
{
    return (scanner){text.data, text.data + text.size};
}

/* The next word of this line; empty at its end, or at a comment. */
static sg_string next_word(scanner *in)
{
    while (in->at < in->end && sg_is_blank(*in->at))
        in->at++;
    const char *start = in->at;
    while (in->at < in->end && !sg_is_blank(*in->at) && !sg_is_line_end(*in->at) && *in->at != '#')
        in->at++;
    return sg_string_between(start, in->at);
}

static void next_line(scanner *in)
{
    while (in->at < in->end && !sg_is_line_end(*in->at))
        in->at++;
    if (in->at < in->end && *in->at++ == '\r' && in->at < in->end && *in->at == '\n')
        in->at++;
}

static bool is_query(sg_string word)
{
    return sg_string_starts(word, sg_string_of("qid:"));
}

static bool split_entry(sg_string word, size_t *index, double *value)
{
    const char *colon = memchr(word.data, ':', word.size);
    return colon && sg_text_to_index(sg_string_between(word.data, colon), index) &&
           sg_parse_double(colon + 1, word.data + word.size, value);
}

static size_t count_rows(const sg_source *source, sg_string records)
{
    (void)source;
    size_t n_rows = 0;
    for (scanner in = scanner_of(records); in.at < in.end; next_line(&in))
        n_rows += next_word(&in).size > 0;
    return n_rows;
}

/* Times of day and durations, such as 08:15, have the form of entries too. */
typedef struct {
    size_t n_in_first_row;
    bool ruled_out; /* An entry is no time, or rows differ in length. */
    bool likely;    /* A number is padded with a zero, or an index repeats or falls within a row. */
    bool varies;    /* Rows start with different indices, unlike those of a dense table in LibSVM's form. */
    size_t first_index;
} clock_evidence;

static void weigh_as_time(clock_evidence *seen, sg_string word, size_t index, size_t position,
                          size_t previous)
{
    const char *minutes = word.data + word.size - 2;
    seen->ruled_out |= word.size < 4 || minutes[-1] != ':' || !sg_is_digit(minutes[0]) || minutes[0] > '5' ||
                       !sg_is_digit(minutes[1]);
    seen->likely |= !seen->ruled_out && (minutes[0] == '0' || (word.data[0] == '0' && word.size > 4) ||
                                         (position && index <= previous));
    if (!position && !seen->n_in_first_row)
        seen->first_index = index;
    seen->varies |= !position && index != seen->first_index;
}

/* The first rows must hold nothing but entries. Later ones are left to the parser, which can say more. */
static bool recognize(sg_string head)
{
    enum { ENOUGH_ENTRIES = 8 };
    clock_evidence clock = {0};
    size_t n_entries = 0;
    double value;
    for (scanner in = scanner_of(sg_text_without_mark(head));
         in.at < in.end && (n_entries < ENOUGH_ENTRIES || !clock.ruled_out); next_line(&in)) {
        size_t n_in_row = 0, index = 0;
        sg_string word = next_word(&in);
        if (word.size && sg_parse_double(word.data, word.data + word.size, &value))
            word = next_word(&in);
        /* The head may end inside a word. */
        for (; word.size && (in.at < in.end || n_entries + n_in_row < ENOUGH_ENTRIES);
             word = next_word(&in)) {
            size_t previous = index;
            if (!is_query(word) && !split_entry(word, &index, &value))
                return false;
            clock.ruled_out |= is_query(word);
            weigh_as_time(&clock, word, index, n_in_row++, previous);
        }
        clock.n_in_first_row = n_entries ? clock.n_in_first_row : n_in_row;
        clock.ruled_out |= !clock.likely && n_in_row && in.at < in.end && n_in_row != clock.n_in_first_row;
        n_entries += n_in_row;
    }
    return n_entries && (clock.ruled_out || !(clock.likely || clock.varies));
}

/* Notes what the records show: labels, query ids, and an index that only one base allows. */
static void survey(sg_file_layout *layout, sg_string records, const sg_schema *schema)
{
    size_t index;
    double value;
    for (scanner in = scanner_of(records); in.at < in.end; next_line(&in)) {
        bool first = true;
        for (sg_string word; (word = next_word(&in)).size; first = false) {
            if (is_query(word))
                layout->sides |= SG_SIDE_BIT(SG_SIDE_QUERY);
            else if (!split_entry(word, &index, &value))
                layout->sides |= first ? SG_SIDE_BIT(SG_SIDE_LABEL) : 0;
            else if (!index || (schema && index == schema->n_features && layout->index_base))
                layout->index_base = index > 0;
        }
    }
}

static sg_status open_file(sg_probe *probe, sg_error *err)
{
    sg_source *source = probe->source;
    const sg_schema *schema = probe->schema;
    bool needs_base = schema && !schema->has_index_base && !source->options.index_base;
    sg_string records;
    source->layout.first_line = 1;
    source->layout.n_columns = probe->head.size > 0; /* Only so that it does not count as empty. */
    do {
        SG_TRY(sg_probe_next(probe, &records, err));
        survey(&source->layout, records, needs_base ? schema : NULL);
    } while (records.size &&
             (needs_base ? source->layout.index_base == SG_BASE_UNKNOWN : !source->layout.sides));
    return SG_OK;
}

static size_t frame(const sg_source *source, sg_string bytes)
{
    (void)source;
    return sg_frame_lines(bytes);
}

/* The usual " 12:0.5", with no look-ahead. A NUL ends the block. */
static void put_plain_entries(sg_rows *rows, scanner *in)
{
    for (const char *at = in->at; *at == ' '; in->at = at) {
        const char *digits = ++at;
        uint64_t index = 0;
        double value;
        while (sg_is_digit(*at))
            index = index * 10 + (uint64_t)(*at++ - '0');
        if (at == digits || at - digits > 9 || *at != ':' || !(at = sg_scan_decimal(at + 1, '.', &value)) ||
            (*at != ' ' && !sg_is_line_end(*at)))
            return;
        sg_rows_put_entry(rows, 0, index, value);
    }
}

static void parse_row(sg_rows *rows, scanner *in, sg_string word, uint64_t row_in_file)
{
    sg_string label = sg_string_of(""), query = label;
    if (!memchr(word.data, ':', word.size)) {
        label = word;
        word = next_word(in);
    }
    if (is_query(word)) {
        query = sg_string_between(word.data + strlen("qid:"), word.data + word.size);
        word = next_word(in);
    }
    sg_rows_put_text(rows, 0, SG_SIDE_LABEL, label);
    if (!rows->source->groups.count)
        sg_rows_put_text(rows, 0, SG_SIDE_QUERY, query);
    sg_sidecars_put(rows, row_in_file);
    for (; word.size; word = next_word(in)) {
        size_t index;
        double value;
        if (split_entry(word, &index, &value))
            sg_rows_put_exact_entry(
                rows, 0, index,
                sg_amount_of_text(sg_string_between(strchr(word.data, ':') + 1, word.data + word.size),
                                  value));
        else
            sg_rows_fail(rows, 0, SG_NO_COLUMN, SG_EPARSE, "'%s' is not INDEX:NUMBER, with an index up to %d",
                         SG_SHOW(word), SG_MAX_FEATURES);
        put_plain_entries(rows, in);
    }
    sg_rows_end_entries(rows, 0);
}

static void parse(sg_rows *rows, sg_string records, uint64_t first_line, uint64_t first_row)
{
    scanner in = scanner_of(records);
    for (uint64_t line = first_line, row = first_row; in.at < in.end; next_line(&in), line++) {
        sg_string word = next_word(&in);
        if (!word.size)
            continue;
        if (!sg_rows_reserve(rows, 1))
            return;
        rows->line = line;
        parse_row(rows, &in, word, row++);
        sg_rows_commit(rows, 1);
    }
}

const sg_format sg_format_libsvm = {
    "libsvm",
    "line",
    "LibSVM",
    .sparse = true,
    .extensions = "svm|svmlight",
    .text = true,
    .recognize = recognize,
    .open = open_file,
    .frame = frame,
    .count = sg_format_count_lines,
    .count_rows = count_rows,
    .parse = parse,
};
