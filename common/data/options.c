#include "common/data/options.h"

#define FIELD(name) offsetof(sg_data_options, name)

const sg_option sg_data_option_table[] = {
    {"label", SG_OPTION_TEXT, FIELD(label), "COL", NULL,
     "The column to learn: its name or, with no header, its position from 0."},
    {"weight", SG_OPTION_TEXT, FIELD(weight), "COL", NULL, "The column of row weights."},
    {"query", SG_OPTION_TEXT, FIELD(query), "COL", NULL, "The column of query ids, for ranking."},
    {"categorical", SG_OPTION_LIST, FIELD(categorical), "COL,...", NULL,
     "Columns that hold categories, whatever they look like."},
    {"ignore", SG_OPTION_LIST, FIELD(ignore), "COL,...", NULL, "Columns to leave out."},
    {"na", SG_OPTION_LIST, FIELD(na), "TEXT", NULL, "Another spelling of a missing value; may be repeated."},
    {"format", SG_OPTION_TEXT, FIELD(format), "NAME", NULL,
     "csv, libsvm, tfrecord, npy or raw, if not what the file looks like."},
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
    json_t *json = sg_options_to_json(sg_data_options_group((sg_data_options *)from));
    if (!json)
        return sg_fail(err, SG_EUSAGE, "the data options must be UTF-8 text");
    sg_status rc = sg_options_from_json(sg_data_options_group(to), json, err);
    json_decref(json);
    return rc;
}
