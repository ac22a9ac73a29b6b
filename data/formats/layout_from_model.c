/* Applies the reading options that a model remembers to a new file. */
#include "data/formats/block_reader.h"

#include <fcntl.h>
#include <strings.h>

#include "data/formats/format.h"
#include "data/io/unsupported_formats.h"
#include "data/text/csv.h"

static sg_status set_option(sg_source *source, const char *name, const char *value, sg_error *err)
{
    sg_options group = sg_data_options_group(&source->options);
    return sg_options_set(&group, 1, name, value, err);
}

/* Reads whole lines until `wanted` takes an interest in some, or the file ends. */
static sg_status read_until(const sg_source *source, bool (*wanted)(sg_string lines), sg_buf *out,
                            sg_error *err)
{
    sg_input *input;
    sg_status rc = sg_input_open(source, SG_WHOLE_FILE, true, &input, err);
    while (rc == SG_OK) {
        size_t n_kept = out->size;
        rc = sg_input_read(input, SG_BLOCK_BYTES, out, err);
        sg_string text = sg_string_of_bytes(sg_buf_bytes(out));
        if (rc != SG_OK || text.size < n_kept + SG_BLOCK_BYTES || text.size > SG_MAX_RECORD_BYTES)
            break;
        size_t whole = sg_frame_lines(text);
        if (whole && wanted((sg_string){text.data, whole})) {
            out->size = whole;
            break;
        }
        memmove(out->data, out->data + whole, out->size -= whole);
    }
    sg_input_close(input);
    return rc;
}

static bool is_any(sg_string lines)
{
    return lines.size;
}

static bool is_past_ascii(sg_string lines)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < lines.size; i++)
        bits |= (uint8_t)lines.data[i];
    return bits >= 0x80;
}

/* A file to be scored may lack the label, and so be narrower. Its size must rule that out. */
static sg_status recall_array(sg_source *source, const sg_schema *schema, sg_error *err)
{
    const sg_data_options *known = &schema->reading;
    if (known->dtype && !source->options.dtype)
        SG_TRY(set_option(source, "dtype", known->dtype, err));
    sg_dtype dtype = SG_FLOAT32;
    if (source->options.columns ||
        (source->options.dtype && sg_dtype_parse(source->options.dtype, &dtype, NULL) != SG_OK))
        return SG_OK;
    sg_input *input;
    SG_TRY(sg_input_open(source, SG_WHOLE_FILE, true, &input, err));
    bool is_size_known = !sg_input_is_packed(input);
    sg_input_close(input);
    size_t n_fitting = 0, fitting = 0;
    for (size_t width = SG_MAX(schema->n_features, 1); width <= (size_t)known->columns; width++)
        if (!is_size_known || source->size % (width * SG_MAX(sg_dtype_size(dtype), 1)) == 0)
            n_fitting++, fitting = width;
    source->options.columns = n_fitting == 1 ? (int64_t)fitting : 0;
    return SG_OK;
}

/* Text that is valid UTF-8 is taken as such. Only UTF-16 and UTF-32 have NUL bytes. */
static sg_status recall_encoding(sg_source *source, const char *encoding, sg_string head, sg_error *err)
{
    bool is_wide = strncasecmp(encoding, "ucs", 3) == 0 ||
                   (strncasecmp(encoding, "utf", 3) == 0 && strpbrk(encoding, "13"));
    bool applies = is_wide && memchr(head.data, 0, head.size);
    if (!is_wide && !memchr(head.data, 0, head.size)) {
        SG_SCOPED(sg_buf) lines = {0};
        SG_TRY(read_until(source, is_past_ascii, &lines, err));
        applies = !sg_text_is_utf8(sg_string_of_bytes(sg_buf_bytes(&lines)));
    }
    return applies ? set_option(source, "encoding", encoding, err) : SG_OK;
}

typedef struct {
    const char *delimiter, *header;
    int64_t skip_lines;
} dialect;

static sg_status apply_dialect(sg_source *source, dialect d, sg_error *err)
{
    if (d.delimiter && !source->options.delimiter)
        SG_TRY(set_option(source, "delimiter", d.delimiter, err));
    if (d.header && !source->options.header)
        SG_TRY(set_option(source, "header", d.header, err));
    source->options.skip_lines = source->options.skip_lines ? source->options.skip_lines : d.skip_lines;
    return SG_OK;
}

/* What a file proves to be in some dialect. All is 0 if it cannot be read so. */
typedef struct {
    size_t n_columns, n_named; /* Of the model's features. */
    char delimiter;
} finding;

static finding try_dialect(const sg_source *source, const sg_schema *schema, dialect d)
{
    sg_schema forgetful = *schema;
    forgetful.reading = (sg_data_options){0};
    finding found = {0};
    sg_source *trial;
    sg_reader reader = {0};
    if (sg_source_new(&trial, NULL) != SG_OK)
        return found;
    trial->name = strdup(source->name);
    trial->path = source->path ? strdup(source->path) : NULL;
    trial->fd = source->fd < 0 ? -1 : fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
    trial->size = source->size;
    if (source->object && (trial->object = malloc(sizeof *trial->object)))
        *trial->object = *source->object;
    if (trial->name && sg_data_options_copy(&trial->options, &source->options, NULL) == SG_OK &&
        apply_dialect(trial, d, NULL) == SG_OK &&
        sg_reader_probe(&reader, trial, &forgetful, NULL, NULL) == SG_OK) {
        found = (finding){trial->layout.n_columns, 0, (char)trial->layout.delimiter};
        for (size_t i = 0; schema->named && i < schema->n_features; i++)
            found.n_named += sg_names_find(&trial->names, sg_string_of(schema->features[i].name)) >= 0;
        found.n_named += !schema->named && sg_names_find(&trial->names, sg_string_of("f0")) >= 0;
    }
    sg_reader_close(&reader);
    sg_source_release(trial);
    return found;
}

/* The dialect in which the header has the most of the model's names. The file's own goes first. */
static dialect choose_by_names(const sg_source *source, const sg_schema *schema, dialect known)
{
    dialect choices[] = {{0}, known, {known.delimiter, known.header}, {NULL, known.header, known.skip_lines}};
    size_t best = 0, most = 0;
    for (size_t i = 0; i < SG_COUNT(choices) && most < schema->n_features; i++) {
        size_t n_named = try_dialect(source, schema, choices[i]).n_named;
        if (n_named > most)
            best = i, most = n_named;
    }
    return choices[best];
}

/* Whether the first line has another number of fields than the table, or a word where the model has a number.
 */
static bool starts_with_remark(sg_string head, const sg_schema *schema, finding table)
{
    sg_csv csv = sg_csv_of(sg_text_without_mark(head), table.delimiter);
    size_t n_fields = 0, n_words = 0, n_numeric = 0;
    double value;
    for (sg_csv_field field = {0}; !field.last; n_fields++) {
        field = sg_csv_next_field(&csv);
        n_words += sg_cell_classify(&(sg_notation){0}, sg_trim(field.text), &value) == SG_CELL_TEXT;
    }
    for (size_t i = 0; i < schema->n_features; i++)
        n_numeric += schema->features[i].kind == SG_FEATURE_NUMBER;
    return n_fields < table.n_columns || n_fields > table.n_columns + 1 ||
           n_words + n_numeric > table.n_columns;
}

/* With no names to go by, lines are passed over only if the first cannot be a row. */
static sg_status choose_by_shape(const sg_source *source, const sg_schema *schema, dialect known,
                                 dialect *out, sg_error *err)
{
    finding own = try_dialect(source, schema, (dialect){0});
    *out = (dialect){0};
    if (own.n_named)
        return SG_OK;
    *out = known;
    finding table = try_dialect(source, schema, known);
    if (table.n_columns < SG_MAX(own.n_columns, schema->n_features)) {
        out->delimiter = NULL;
        table = try_dialect(source, schema, *out);
    }
    SG_SCOPED(sg_buf) head = {0};
    sg_status rc = read_until(source, is_any, &head, err);
    if (!table.n_columns || !starts_with_remark(sg_string_of_bytes(sg_buf_bytes(&head)), schema, table))
        out->skip_lines = 0;
    return rc;
}

static sg_status recall(sg_source *source, const sg_schema *schema, sg_string head, sg_error *err)
{
    const sg_data_options *known = &schema->reading;
    const sg_format *given = sg_format_named(source),
                    *remembered = sg_format_find(sg_string_of(known->format ? known->format : ""));
    if (given != &sg_format_raw && sg_format_recognize(head, false))
        return SG_OK;
    if (given ? given == &sg_format_raw
              : remembered == &sg_format_raw && !sg_text_is_utf8(head) &&
                    sg_unsupported_check_head(source->name, head, NULL) == SG_OK) {
        SG_TRY(set_option(source, "format", "raw", err));
        return recall_array(source, schema, err);
    }
    if (!given && remembered == &sg_format_libsvm && memchr(head.data, ':', head.size) &&
        !memchr(head.data, ',', head.size))
        SG_TRY(set_option(source, "format", "libsvm", err));
    if (sg_data_is_transcoded(known) && !source->options.encoding)
        SG_TRY(recall_encoding(source, known->encoding, head, err));
    dialect chosen = {known->delimiter, known->header, known->skip_lines};
    if (!chosen.delimiter && !chosen.header && !chosen.skip_lines)
        return SG_OK;
    if (schema->named)
        chosen = choose_by_names(source, schema, chosen);
    else
        SG_TRY(choose_by_shape(source, schema, chosen, &chosen, err));
    return apply_dialect(source, chosen, err);
}

sg_status sg_source_apply_training_layout(sg_source *source, const sg_schema *schema, sg_error *err)
{
    const sg_data_options *known = &schema->reading, *own = &source->options;
    bool has_more = (known->format && !own->format && !sg_data_option_is(known->format, "csv")) ||
                    (sg_data_is_transcoded(known) && !own->encoding) ||
                    (known->delimiter && !own->delimiter) || (known->header && !own->header) ||
                    (known->skip_lines && !own->skip_lines) || (known->columns && !own->columns) ||
                    (known->dtype && !own->dtype);
    if (!has_more)
        return SG_OK;
    if (source->stream)
        SG_TRY(sg_source_spool(source, err));
    SG_SCOPED(sg_buf) head = {0};
    SG_TRY(read_until(source, is_any, &head, err));
    return head.size ? recall(source, schema, sg_string_of_bytes(sg_buf_bytes(&head)), err) : SG_OK;
}
