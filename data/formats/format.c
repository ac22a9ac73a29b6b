#include "data/formats/format.h"

#include "data/io/unsupported_formats.h"

static const sg_format *const sg_formats[] = {
    &sg_format_parquet, &sg_format_tfrecord, &sg_format_npy, &sg_format_libsvm, &sg_format_csv,
    &sg_format_raw,     &sg_format_dense,    &sg_format_csr, &sg_format_arrow,
};

const sg_format *sg_format_find(sg_string name)
{
    for (size_t i = 0; i < SG_COUNT(sg_formats); i++)
        if (sg_text_among(name, sg_formats[i]->name) ||
            (sg_formats[i]->extensions && sg_text_among(name, sg_formats[i]->extensions)))
            return sg_formats[i];
    return NULL;
}

/* Takes the last extension off the name. */
static sg_string take_extension(sg_string *name)
{
    const char *end = name->data + name->size, *dot = memrchr(name->data, '.', name->size);
    *name = sg_string_between(name->data, dot ? dot : end);
    return sg_string_between(dot ? dot + 1 : end, end);
}

sg_string sg_path_extension(const char *path, sg_string *packing)
{
    sg_string name = sg_string_of(basename(path)), last = take_extension(&name);
    bool packed = sg_text_among(last, SG_GZIP_EXTENSIONS "|" SG_ZSTD_EXTENSIONS);
    if (packing)
        *packing = packed ? last : sg_string_of("");
    return packed ? take_extension(&name) : last;
}

const sg_format *sg_format_recognize(sg_string head, bool text)
{
    const sg_format *found = NULL;
    for (size_t i = 0; i < SG_COUNT(sg_formats); i++)
        if (sg_formats[i]->text == text && sg_formats[i]->recognize && !found &&
            sg_formats[i]->recognize(head))
            found = sg_formats[i];
    return found;
}

const sg_format *sg_format_named(const sg_source *source)
{
    const char *wanted = source->options.format;
    const sg_format *named =
        sg_format_find(wanted ? sg_string_of(wanted) : sg_path_extension(source->name, NULL));
    return named && named->open ? named : NULL;
}

sg_status sg_format_choose(const sg_source *source, sg_string head, const sg_format **out, sg_error *err)
{
    const char *wanted = source->options.format;
    const sg_format *named = sg_format_named(source);
    if (wanted && !named)
        return sg_fail(err, SG_EUSAGE, "--format takes csv, libsvm, parquet, tfrecord, npy or raw, not '%s'",
                       SG_SHOW_NAME(wanted));
    /* A binary format's magic outweighs the file's name. A raw array may start with any bytes. */
    const sg_format *binary = named == &sg_format_raw ? named : sg_format_recognize(head, false);
    if (binary && wanted && binary != named)
        return sg_fail(err, SG_EUSAGE, "%s is %s, not %s; leave --format out", source->name, binary->title,
                       named->title);
    *out = binary ? binary : named ? named : sg_format_recognize(head, true);
    *out = *out ? *out : &sg_format_csv;
    if (binary || !head.size)
        return SG_OK;
    SG_TRY(sg_foreign_check_head(source->name, head, err));
    /* A file that is named as a binary format, and is not it, gets that format's own message. */
    return (*out)->text ? sg_foreign_check_text(source->name, head, err) : SG_OK;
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
