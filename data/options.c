/* The table of data options, with their checks and their encoding. */
#include "data/options.h"

#include <errno.h>

#include "common/base/json.h"
#include "common/base/memory.h"
#include "data/text/text.h"

#define FIELD(name) offsetof(sg_data_options, name)

const sg_option sg_data_option_table[] = {
    {"label", SG_OPTION_LIST, FIELD(labels), "COL", NULL,
     "The column to learn: its name or, with no header, its position from 0. May be repeated.",
     .others = "~label_column"},
    {"weight", SG_OPTION_TEXT, FIELD(weight), "COL", NULL, "The column of row weights.",
     .others = "~weight_column ~sample_weight"},
    {"query", SG_OPTION_TEXT, FIELD(query), "COL", NULL, "The column of query ids, for ranking.",
     .others = "~group_column ~qid ~group"},
    {"offset", SG_OPTION_TEXT, FIELD(offset), "COL", NULL,
     "A column of numbers to add to the margin, in training and in prediction.",
     .others = "~base_margin ~init_score"},
    {"categorical", SG_OPTION_LIST, FIELD(categorical), "COL,...", NULL,
     "Columns that hold categories, whatever they look like.",
     .others = "~categorical_feature ~enable_categorical"},
    {"ordered", SG_OPTION_LIST, FIELD(ordered), "COL=A,B,...", NULL,
     "A column of categories that have this order, from least to greatest; may be repeated."},
    {"ignore", SG_OPTION_LIST, FIELD(ignore), "COL,...", NULL, "Columns to leave out.",
     .others = "~ignore_column"},
    {"na", SG_OPTION_LIST, FIELD(na), "TEXT", NULL, "Another spelling of a missing value; may be repeated.",
     .others = "~missing"},
    {"format", SG_OPTION_TEXT, FIELD(format), "NAME", NULL,
     "csv, libsvm, parquet, tfrecord, npy or raw, if not what the file looks like."},
    {"delimiter", SG_OPTION_TEXT, FIELD(delimiter), "CHAR", NULL, "CSV: one character, tab or space."},
    {"decimal", SG_OPTION_TEXT, FIELD(decimal), "MARK", NULL, "CSV: point or comma."},
    {"header", SG_OPTION_TEXT, FIELD(header), "yes|no", NULL, "CSV: whether a row names the columns."},
    {"skip-lines", SG_OPTION_INT, FIELD(skip_lines), "N", NULL, "CSV: lines to pass over at the top.", 0,
     1e4},
    {"encoding", SG_OPTION_TEXT, FIELD(encoding), "NAME", NULL,
     "The text's encoding if not UTF-8, such as windows-1252 or utf-16."},
    {"date-format", SG_OPTION_TEXT, FIELD(date_format), "FORMAT", NULL,
     "dmy, mdy, ymd, or a strptime format such as %d/%m/%Y."},
    {"absent", SG_OPTION_TEXT, FIELD(absent), "zero|missing", NULL,
     "Sparse data: what a left-out entry is; zero unless set."},
    {"index-base", SG_OPTION_TEXT, FIELD(index_base), "0|1", NULL, "LibSVM: the index of the first feature."},
    {"dtype", SG_OPTION_TEXT, FIELD(dtype), "TYPE", NULL,
     "Raw arrays: the element type; float32 unless set."},
    {"columns", SG_OPTION_INT, FIELD(columns), "N", NULL, "Raw arrays: the elements in a row.", 0, 1 << 20},
    {0},
};

sg_status sg_data_options_copy(sg_data_options *to, const sg_data_options *from, sg_error *err)
{
    json_t *json;
    SG_TRY(sg_options_get_json(sg_data_options_group((sg_data_options *)from), "data options", &json, err));
    sg_status rc = sg_options_from_json(sg_data_options_group(to), json, err);
    json_decref(json);
    return rc;
}

/* A shard's fingerprint covers these bytes, so an option that is not set is left out, but for the first few.
 */
void sg_data_options_write(const sg_data_options *options, sg_buf *out)
{
    sg_options group = sg_data_options_group((sg_data_options *)options);
    json_auto_t *json = sg_options_to_json(group);
    for (const sg_option *row = group.table; row->name; row++)
        if (!sg_option_is_set(group, row) &&
            !sg_text_among(sg_string_of(row->name), "label|categorical|ignore|na|skip-lines|columns"))
            json_object_del(json, row->name);
    sg_json_write_sized(json, out);
}

sg_status sg_data_options_read(sg_data_options *options, sg_cursor *in, sg_error *err)
{
    sg_string text = sg_string_of_bytes(sg_cursor_sized(in));
    errno = 0;
    json_auto_t *json = json_loadb(text.size ? text.data : "", text.size, 0, NULL);
    sg_status rc = !json && errno == ENOMEM
                       ? SG_ENOMEM
                       : sg_options_from_json(sg_data_options_group(options), json, NULL);
    if (rc != SG_OK || sg_data_options_check(options, NULL) != SG_OK)
        sg_cursor_fail(in);
    return rc == SG_ENOMEM ? sg_fail_memory(err) : SG_OK;
}

bool sg_data_option_is(const char *value, const char *choice)
{
    return value && sg_text_among(sg_string_of(value), choice);
}

char sg_data_delimiter(const sg_data_options *options)
{
    sg_string text = sg_string_of(options->delimiter ? options->delimiter : "");
    if (sg_text_among(text, "tab|\\t"))
        return '\t';
    if (sg_text_among(text, "space"))
        return ' ';
    return text.size == 1 && !strchr("\"\r\n0123456789.-", text.data[0]) ? text.data[0] : 0;
}

const char *sg_date_order_name(sg_date_order order)
{
    static const char *const names[] = {[SG_ORDER_DMY] = "dmy", "mdy", "ymd"};
    return names[order];
}

sg_date_order sg_data_date_order(const sg_data_options *options)
{
    for (sg_date_order order = SG_ORDER_DMY; order < SG_ORDER_COUNT; order++)
        if (sg_data_option_is(options->date_format, sg_date_order_name(order)))
            return order;
    return SG_ORDER_UNKNOWN;
}

bool sg_data_is_transcoded(const sg_data_options *options)
{
    return options->encoding && !sg_data_option_is(options->encoding, "utf-8|utf8|utf-8-sig");
}

sg_status sg_data_options_check(const sg_data_options *options, sg_error *err)
{
    const struct {
        const char *name, *value, *choices;
    } rows[] = {
        {"decimal", options->decimal, "point|comma"},
        {"header", options->header, "yes|no"},
        {"absent", options->absent, "zero|missing"},
        {"index-base", options->index_base, "0|1"},
    };
    for (size_t i = 0; i < SG_COUNT(rows); i++)
        if (rows[i].value && !sg_data_option_is(rows[i].value, rows[i].choices))
            return sg_fail(err, SG_EUSAGE, "--%s takes %s, not '%s'", rows[i].name, rows[i].choices,
                           SG_SHOW_NAME(rows[i].value));
    for (size_t i = 0; i < options->ordered.count; i++)
        if (!strchr(options->ordered.items[i], '='))
            return sg_fail(err, SG_EUSAGE, "--ordered takes COLUMN=LEAST,...,GREATEST, not '%s'",
                           SG_SHOW_NAME(options->ordered.items[i]));
    if (options->delimiter && !sg_data_delimiter(options))
        return sg_fail(err, SG_EUSAGE,
                       "--delimiter takes tab, space or one character that numbers do not hold");
    if (options->date_format && !strchr(options->date_format, '%') && !sg_data_date_order(options))
        return sg_fail(err, SG_EUSAGE, "--date-format takes dmy, mdy, ymd, or a format such as %%d/%%m/%%Y");
    return SG_OK;
}
