#include "common/data/format.h"

static const sg_format *const sg_formats[] = {
    &sg_format_parquet, &sg_format_tfrecord, &sg_format_npy, &sg_format_libsvm, &sg_format_csv,
    &sg_format_raw,     &sg_format_dense,    &sg_format_csr, &sg_format_arrow,
};

/* What people try, and would otherwise be told is bad CSV. */
static const struct {
    const char *magic, *advice;
} refusals[] = {
    {"ARROW1", "is an Arrow file, which this command cannot read; save it as CSV, or pass it as a stream"},
    {"PK\x03\x04", "is a zip archive, such as a workbook; unpack it, or save it as CSV"},
    {"\xd0\xcf\x11\xe0", "is a workbook; save it as CSV"},
    {"BZh91AY", "is packed with bzip2; unpack it, or use gzip or zstd"},
    {"\xfd\x37zXZ", "is packed with xz; unpack it, or use gzip or zstd"},
    {"\xff\xfe", "is UTF-16 text; give --encoding utf-16"},
    {"\xfe\xff", "is UTF-16 text; give --encoding utf-16"},
};

const sg_format *sg_format_find(sg_string name)
{
    for (size_t i = 0; i < SG_COUNT(sg_formats); i++)
        if (sg_text_among(name, sg_formats[i]->name) ||
            (sg_formats[i]->extensions && sg_text_among(name, sg_formats[i]->extensions)))
            return sg_formats[i];
    return NULL;
}

static const sg_format *by_extension(sg_string path)
{
    for (const char *dot; (dot = memrchr(path.data, '.', path.size)); path.size = (size_t)(dot - path.data)) {
        sg_string extension = sg_string_between(dot + 1, path.data + path.size);
        if (!sg_text_among(extension, "gz|gzip|zst|zstd")) {
            const sg_format *format = sg_format_find(extension);
            return format && format->open ? format : NULL;
        }
    }
    return NULL;
}

sg_status sg_format_choose(const sg_source *source, sg_string head, const sg_format **out, sg_error *err)
{
    const char *wanted = source->options.format;
    const sg_format *format =
        wanted ? sg_format_find(sg_string_of(wanted)) : by_extension(sg_string_of(source->name));
    if (wanted && (!format || !format->open))
        return sg_fail(err, SG_EUSAGE, "--format takes csv, libsvm, parquet, tfrecord, npy or raw, not '%s'",
                       SG_SHOW_NAME(wanted));
    for (size_t i = 0; !format && i < SG_COUNT(sg_formats); i++)
        if (sg_formats[i]->recognize && sg_formats[i]->recognize(head))
            format = sg_formats[i];
    *out = format ? format : &sg_format_csv;
    for (size_t i = 0; (*out)->text && i < SG_COUNT(refusals); i++)
        if (sg_string_starts(head, sg_string_of(refusals[i].magic)))
            return sg_fail(err, SG_EPARSE, "%s %s", source->name, refusals[i].advice);
    return SG_OK;
}

size_t sg_format_count_lines(const sg_source *source, sg_string records)
{
    (void)source;
    return sg_text_count_lines(records) + (records.size && !sg_is_line_end(records.data[records.size - 1]));
}

uint64_t sg_format_size_of_cells(const sg_source *source, size_t begin, size_t end)
{
    return (end - begin) * source->layout.n_columns * sizeof(double);
}
