/* NumPy's .npy files, and raw arrays, which are the same without the header. */
#include <inttypes.h>
#include <stdlib.h>

#include "data/decode/elements.h"
#include "data/formats/format.h"
#include "data/rows/rows.h"

static const char magic[] = "\x93NUMPY";

static size_t row_size(const sg_source *source)
{
    return source->layout.n_columns * sg_dtype_size((sg_dtype)source->layout.dtype);
}

static bool recognize(sg_string head)
{
    return sg_string_starts(head, sg_string_of(magic));
}

/* The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
static const char *member(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool read_type(const char *descr, sg_file_layout *layout)
{
    static const char *const codes[SG_COMPLEX64] = {
        [SG_FLOAT64] = "f8", [SG_FLOAT32] = "f4", [SG_FLOAT16] = "f2", [SG_INT64] = "i8",
        [SG_INT32] = "i4",   [SG_INT16] = "i2",   [SG_INT8] = "i1",    [SG_UINT64] = "u8",
        [SG_UINT32] = "u4",  [SG_UINT16] = "u2",  [SG_UINT8] = "u1",   [SG_BOOL] = "b1"};
    layout->big_endian = descr[0] == '>';
    for (size_t i = 0; descr[0] && strchr("<>|=", descr[0]) && i < SG_COUNT(codes); i++) {
        layout->dtype = i;
        if (strncmp(descr + 1, codes[i], 2) == 0 && !sg_is_digit(descr[3]))
            return true;
    }
    return false;
}

static sg_status refuse_type(const sg_source *source, const char *descr, sg_error *err)
{
    static const struct {
        const char *codes, *name, *advice;
    } varieties[] = {
        {"(", "a structured array", "save pandas.DataFrame(x) as Parquet or CSV"},
        {"O", "an array of pickled Python objects", "save x.astype(float), or a DataFrame as Parquet or CSV"},
        {"USa", "an array of strings", "save it as CSV"},
        {"Mm", "an array of datetime64 or timedelta64", "save pandas.DataFrame(x) as Parquet or CSV"},
        {"c", "an array of complex numbers", "save the real and imaginary parts as columns"},
        {"f", "an array of long doubles", "save it as float64"},
    };
    for (size_t i = 0; descr[0] && descr[1] && i < SG_COUNT(varieties); i++)
        if (strchr(varieties[i].codes, descr[1]))
            return sg_fail(err, SG_ETYPE, "%s is %s; that is not read, so %s", source->name,
                           varieties[i].name, varieties[i].advice);
    return sg_fail(err, SG_ETYPE, "%s does not hold plain real numbers; save it as float32 or float64",
                   source->name);
}

/* Axes past the second are flattened into it. Returns the rank, or 0. */
static size_t read_shape(const char *at, uint64_t *n_rows, uint64_t *n_columns)
{
    size_t rank = 0;
    *n_columns = 1;
    if (*at++ != '(')
        return 0;
    for (char *end; sg_is_digit(*at); at = end + strspn(end, "L, "), rank++) {
        uint64_t size = strtoull(at, &end, 10);
        if (!rank)
            *n_rows = size;
        else if (__builtin_mul_overflow(*n_columns, size, n_columns))
            return 0;
    }
    return *at == ')' ? rank : 0;
}

static sg_status check_width(const sg_source *source, sg_error *err)
{
    if (!source->layout.n_columns || source->layout.n_columns > SG_MAX_COLUMNS)
        return sg_fail(err, SG_ELIMIT, "%s must have from 1 to %d columns", source->name, SG_MAX_COLUMNS);
    return SG_OK;
}

static sg_status read_header(sg_source *source, const char *header, sg_error *err)
{
    sg_file_layout *layout = &source->layout;
    uint64_t n_rows = 0, size;
    if (!read_type(member(header, "descr"), layout))
        return refuse_type(source, member(header, "descr"), err);
    size_t rank = read_shape(member(header, "shape"), &n_rows, &layout->n_columns);
    bool by_column = member(header, "fortran_order")[0] == 'T' && rank > 1;
    if (!rank)
        return sg_fail(err, SG_EPARSE, "%s has no shape of one axis or more", source->name);
    SG_TRY(check_width(source, err));
    if (by_column && (rank > 2 || layout->packed || source->stream))
        return sg_fail(err, SG_EINVAL,
                       "%s is in Fortran order, which is read only from a plain file of two axes; "
                       "save numpy.ascontiguousarray(x)",
                       source->name);
    if (!layout->packed && !source->stream &&
        (__builtin_mul_overflow(n_rows, row_size(source), &size) ||
         size != source->size - layout->data_start))
        return sg_fail(err, SG_ECORRUPT, "%s is not as long as its header says; %s", source->name,
                       size < source->size - layout->data_start ? SG_SEVERAL_ARRAYS : "is it cut short?");
    layout->transposed_rows = by_column ? n_rows : 0;
    return SG_OK;
}

static sg_status open_npy(sg_probe *probe, sg_error *err)
{
    sg_cursor in = sg_cursor_of(sg_bytes_of_string(probe->head));
    uint8_t version[2];
    uint32_t header_size = 0;
    sg_cursor_take(&in, strlen(magic));
    sg_cursor_get(&in, version, sizeof version);
    sg_cursor_get(&in, &header_size, version[0] == 1 ? 2 : 4);
    sg_string text = sg_string_of_bytes(sg_cursor_take(&in, header_size));
    if (!recognize(probe->head) || !text.size || version[0] < 1 || version[0] > 3)
        return sg_fail(err, SG_EPARSE, "%s is not a .npy file of version 1 to 3", probe->source->name);
    probe->source->layout.data_start = probe->head.size - in.left;
    char *header = strndup(text.data, text.size);
    sg_status rc = header ? read_header(probe->source, header, err) : sg_fail_memory(err);
    free(header);
    return rc;
}

static uint64_t count_announced(sg_string header)
{
    static const char key[] = "shape";
    const char *end = header.data + header.size, *at = memmem(header.data, header.size, key, strlen(key));
    uint64_t n_rows = 0;
    while (at && at < end && !sg_is_digit(*at))
        at++;
    while (at && at < end && sg_is_digit(*at))
        n_rows = n_rows * 10 + (uint64_t)(*at++ - '0');
    return n_rows;
}

static sg_status open_raw(sg_probe *probe, sg_error *err)
{
    sg_source *source = probe->source;
    sg_dtype dtype = SG_FLOAT32;
    if (source->options.dtype &&
        (sg_dtype_parse(source->options.dtype, &dtype, err) != SG_OK || dtype >= SG_COMPLEX64))
        return sg_fail(err, SG_EUSAGE, "--dtype takes a real type, such as float32, float64, int32 or uint8");
    if (!source->options.columns)
        return sg_fail(err, SG_EUSAGE, "%s is a raw array; give its width with --columns, and its --dtype",
                       source->name);
    source->layout.dtype = dtype;
    source->layout.n_columns = (uint64_t)source->options.columns;
    return check_width(source, err);
}

static size_t count(const sg_source *source, sg_string records)
{
    return records.size / row_size(source);
}

static size_t frame(const sg_source *source, sg_string bytes)
{
    return count(source, bytes) * row_size(source);
}

static void parse(sg_rows *rows, sg_string records, uint64_t first_line, uint64_t first_row)
{
    const sg_source *source = rows->source;
    sg_dtype dtype = (sg_dtype)source->layout.dtype;
    sg_strided_matrix from = {records.data, dtype, (ptrdiff_t)row_size(source),
                              (ptrdiff_t)sg_dtype_size(dtype)};
    size_t n_left = count(source, records);
    SG_SCOPED(sg_tensor) swapped = {0};
    (void)first_row;
    rows->line = first_line;
    if (source->layout.big_endian && n_left) {
        sg_string whole = {records.data, frame(source, records)};
        if (sg_decode_raw(&(sg_tensor){SG_STRING, .data = &whole}, dtype, false, SG_ANY_LENGTH, &swapped,
                          NULL) != SG_OK)
            sg_rows_fail_memory(rows);
        from.data = swapped.data;
    }
    for (size_t n_rows; (n_rows = sg_rows_reserve(rows, n_left)); n_left -= n_rows) {
        sg_rows_put_matrix(rows, &from, n_rows);
        sg_rows_commit(rows, n_rows);
        from.data += (ptrdiff_t)n_rows * from.row_stride;
    }
    if (records.size % row_size(source))
        sg_rows_fail(rows, 0, SG_NO_COLUMN, SG_ECORRUPT, "the file ends inside this row of %" PRIu64 " %s",
                     source->layout.n_columns, sg_dtype_name(dtype));
}

const sg_format sg_format_npy = {
    "npy",
    "row",
    "a NumPy array",
    .recognize = recognize,
    .open = open_npy,
    .frame = frame,
    .count = count,
    .count_announced = count_announced,
    .parse = parse,
};

const sg_format sg_format_raw = {
    "raw", "row", "a raw array", .open = open_raw, .frame = frame, .count = count, .parse = parse,
};
