/* LibSVM: "label qid:7 3:0.5 10:1 # comment". Queries may instead be group sizes in a .query file. */
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/number.h"
#include "common/data/csv.h"
#include "common/data/format.h"
#include "common/data/rows.h"

#define MAX_QUERY_FILE_BYTES ((size_t)1 << 30)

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

size_t sg_libsvm_count_rows(sg_string records)
{
    size_t n_rows = 0;
    for (scanner in = scanner_of(records); in.at < in.end; next_line(&in))
        n_rows += next_word(&in).size > 0;
    return n_rows;
}

static bool recognize(sg_string head)
{
    enum { ENOUGH_ENTRIES = 8 };
    size_t n_entries = 0, index;
    double value;
    if (sg_string_starts(head, sg_string_of(SG_BYTE_ORDER_MARK)))
        head = sg_string_between(head.data + strlen(SG_BYTE_ORDER_MARK), head.data + head.size);
    for (scanner in = scanner_of(head); in.at < in.end && n_entries < ENOUGH_ENTRIES; next_line(&in)) {
        sg_string word = next_word(&in);
        if (word.size && sg_parse_double(word.data, word.data + word.size, &value))
            word = next_word(&in);
        for (; word.size && n_entries < ENOUGH_ENTRIES; word = next_word(&in), n_entries++)
            if (!is_query(word) && !split_entry(word, &index, &value))
                return false;
    }
    return n_entries;
}

static sg_status parse_groups(sg_groups *groups, sg_string text, const char *path, sg_error *err)
{
    size_t line = 1, end = 0, size;
    for (scanner in = scanner_of(text); in.at < in.end; next_line(&in), line++) {
        for (sg_string word; (word = next_word(&in)).size;) {
            if (!sg_text_to_index(word, &size))
                return sg_fail(err, SG_EPARSE, "%s, line %zu: '%s' is not the size of a group", path, line,
                               SG_SHOW(word));
            if (!SG_GROW(groups->ends, groups->capacity, groups->count + 1))
                return sg_fail_memory(err);
            groups->ends[groups->count++] = end += size;
        }
    }
    return SG_OK;
}

/* For a.libsvm.gz: a.libsvm.gz.query, a.libsvm.query or a.query. */
static sg_status read_groups(sg_source *source, sg_error *err)
{
    char path[PATH_MAX];
    const char *file_name = basename(source->name), *end = source->name + strlen(source->name);
    for (int i = 0; i < 3 && end; i++) {
        SG_TRY(sg_path_format(path, err, "%.*s.query", (int)(end - source->name), source->name));
        if (access(path, F_OK) == 0) {
            sg_buf text = {0};
            sg_status rc = sg_file_read(path, MAX_QUERY_FILE_BYTES, &text, err);
            if (rc == SG_OK && text.size)
                rc = parse_groups(&source->groups, sg_string_of_bytes(sg_buf_bytes(&text)), path, err);
            sg_buf_release(&text);
            return rc;
        }
        const char *dot = memrchr(file_name, '.', (size_t)(end - file_name));
        end = dot && sg_text_among(sg_string_between(dot + 1, end), "gz|zst|libsvm|svm|svmlight|txt") ? dot
                                                                                                      : NULL;
    }
    return SG_OK;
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
    if (source->path && !(source->layout.sides & SG_SIDE_BIT(SG_SIDE_QUERY)))
        SG_TRY(read_groups(source, err));
    if (source->groups.count)
        source->layout.sides |= SG_SIDE_BIT(SG_SIDE_QUERY);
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
    const sg_groups *groups = &rows->source->groups;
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
    if (groups->count)
        sg_rows_put_integer(rows, 0, SG_SIDE_QUERY,
                            (int64_t)(groups->first_id + sg_groups_find(groups, row_in_file)));
    else
        sg_rows_put_text(rows, 0, SG_SIDE_QUERY, query);
    for (; word.size; word = next_word(in)) {
        size_t index;
        double value;
        if (split_entry(word, &index, &value))
            sg_rows_put_entry(rows, 0, index, value);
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
    .sparse = true,
    .extensions = "svm|svmlight",
    .text = true,
    .recognize = recognize,
    .open = open_file,
    .frame = frame,
    .count = sg_format_count_lines,
    .parse = parse,
};
