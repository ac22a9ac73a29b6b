/* The list of formats, how a file's is chosen, and what several of them share. */
#include "data/formats/format.h"

#include "common/base/hash.h"
#include "data/io/unsupported_formats.h"

enum { SHIPPED_ALIGNMENT = 8 };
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
    SG_TRY(sg_unsupported_check_head(source->name, head, err));
    /* A file that is named as a binary format, and is not it, gets that format's own message. */
    return (*out)->text ? sg_unsupported_check_text(source->name, head, err) : SG_OK;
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

void sg_packer_put(sg_packer *packer, const void *data, size_t size)
{
    uint64_t from = SG_MAX(packer->at, packer->offset), to = SG_MIN(packer->at + size, packer->end);
    if (!packer->out)
        packer->crc = sg_crc32c(packer->crc, (sg_bytes){data, size});
    else if (from < to)
        sg_buf_put(packer->out, (const char *)data + (from - packer->at), to - from);
    packer->at += size;
}

void sg_packer_put_array(sg_packer *packer, sg_vector array, size_t first, size_t count)
{
    uint64_t dtype = array.dtype, zero = 0;
    size_t width = sg_dtype_size(array.dtype);
    sg_packer_put(packer, &zero, -packer->at % SHIPPED_ALIGNMENT);
    sg_packer_put(packer, &dtype, sizeof dtype);
    if (count)
        sg_packer_put(packer, (const char *)array.data + first * width, count * width);
}

sg_vector sg_unpack_array(sg_cursor *in, uint64_t count)
{
    uint64_t dtype;
    sg_cursor_take(in, -(uintptr_t)in->at % SHIPPED_ALIGNMENT);
    sg_cursor_get(in, &dtype, sizeof dtype);
    if (dtype >= SG_COMPLEX64 || count > in->left)
        sg_cursor_fail(in);
    if (in->failed)
        return (sg_vector){0};
    sg_vector array = {in->at, (sg_dtype)dtype};
    sg_cursor_take(in, count * sg_dtype_size(array.dtype));
    return array;
}
