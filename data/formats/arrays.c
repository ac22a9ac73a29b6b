/* Dense and CSR arrays in memory. */
#include <inttypes.h>

#include "data/formats/format.h"
#include "data/rows/rows.h"

static void load_dense(sg_rows *rows, size_t begin, size_t end)
{
    for (size_t count; (count = sg_rows_reserve(rows, end - begin)); begin += count) {
        sg_strided_matrix from = rows->source->arrays.dense;
        from.data += (ptrdiff_t)begin * from.row_stride;
        sg_rows_put_matrix(rows, &from, count);
        sg_rows_put_sides(rows, begin, count);
        sg_rows_commit(rows, count);
    }
}

static uint64_t size_of_dense(const sg_source *source, size_t begin, size_t end)
{
    return (end - begin) * source->layout.n_columns * sg_dtype_size(source->arrays.dense.dtype);
}

/* Row after row, whatever the strides. */
static void pack_dense(const sg_source *source, size_t begin, size_t end, sg_packer *packer)
{
    const sg_strided_matrix *matrix = &source->arrays.dense;
    ptrdiff_t width = (ptrdiff_t)sg_dtype_size(matrix->dtype),
              n_columns = (ptrdiff_t)source->layout.n_columns;
    if (matrix->column_stride == width && matrix->row_stride == width * n_columns) {
        sg_packer_put_array(packer, (sg_vector){matrix->data, matrix->dtype}, begin * (size_t)n_columns,
                            (end - begin) * (size_t)n_columns);
        return;
    }
    char gathered[4096];
    size_t size = 0;
    sg_packer_put_array(packer, (sg_vector){.dtype = matrix->dtype}, 0, 0);
    for (ptrdiff_t row = (ptrdiff_t)begin; row < (ptrdiff_t)end; row++) {
        for (ptrdiff_t column = 0; column < n_columns; column++) {
            memcpy(gathered + size, matrix->data + row * matrix->row_stride + column * matrix->column_stride,
                   (size_t)width);
            if ((size += (size_t)width) == sizeof gathered) {
                sg_packer_put(packer, gathered, size);
                size = 0;
            }
        }
    }
    sg_packer_put(packer, gathered, size);
}

static void unpack_dense(sg_source *source, sg_cursor *in)
{
    sg_vector values = sg_unpack_array(in, source->arrays.n_rows * source->layout.n_columns);
    ptrdiff_t width = (ptrdiff_t)sg_dtype_size(values.dtype);
    source->arrays.dense =
        (sg_strided_matrix){values.data, values.dtype, width * (ptrdiff_t)source->layout.n_columns, width};
}

const sg_format sg_format_dense = {
    "dense",
    "row",
    .is_matrix = true,
    .load = load_dense,
    .size = size_of_dense,
    .pack = pack_dense,
    .unpack = unpack_dense,
};

static bool is_index_type(sg_dtype dtype)
{
    return dtype == SG_INT32 || dtype == SG_UINT32 || dtype == SG_INT64 || dtype == SG_UINT64;
}

/* A negative index comes out as a huge one. */
static inline uint64_t index_at(sg_vector array, size_t i)
{
    if (array.dtype == SG_INT32)
        return (uint64_t)(int64_t)((const int32_t *)array.data)[i];
    return array.dtype == SG_UINT32 ? ((const uint32_t *)array.data)[i] : ((const uint64_t *)array.data)[i];
}

sg_status sg_csr_check(const sg_source *source, uint64_t max_entries, sg_error *err)
{
    const sg_arrays *arrays = &source->arrays;
    if (!is_index_type(arrays->row_starts.dtype) || !is_index_type(arrays->columns.dtype) ||
        (unsigned)arrays->values.dtype >= SG_COMPLEX64)
        return sg_fail(err, SG_ETYPE, "a CSR matrix needs indices of 32 or 64 bits, and real values");
    if (source->layout.n_columns > SG_MAX_FEATURES)
        return sg_fail(err, SG_ELIMIT, "the matrix has more than the limit of %d features", SG_MAX_FEATURES);
    if (!arrays->row_starts.data)
        return sg_fail(err, SG_EINVAL, "the row starts are NULL");
    uint64_t last = 0;
    for (size_t i = 0; i <= arrays->n_rows; i++) {
        uint64_t start = index_at(arrays->row_starts, i);
        if (start < last || start > SG_MIN(max_entries, (uint64_t)INT64_MAX))
            return sg_fail(err, SG_EINVAL, "the start of row %zu is out of order or out of range", i);
        last = start;
    }
    return !last || (arrays->columns.data && arrays->values.data)
               ? SG_OK
               : sg_fail(err, SG_EINVAL, "the entries are NULL");
}

static void refuse_column(sg_rows *rows, size_t row, uint64_t column)
{
    sg_rows_fail(rows, row, SG_NO_COLUMN, SG_ERANGE, "column %" PRId64 " is outside the matrix",
                 (int64_t)column);
}

static void view_rows(sg_rows *rows, size_t begin, size_t count)
{
    const sg_arrays *arrays = &rows->source->arrays;
    sg_piece *piece = rows->open;
    uint64_t first = index_at(arrays->row_starts, begin), *starts = piece->row_starts;
    const uint32_t *features = piece->chunk.entry_features = (const uint32_t *)arrays->columns.data + first;
    piece->chunk.entry_values = (const float *)arrays->values.data + first;
    for (size_t row = 0; row < count; row++) {
        starts[row + 1] = index_at(arrays->row_starts, begin + row + 1) - first;
        uint32_t greatest = 0, falls = 0;
        for (uint64_t i = starts[row]; i < starts[row + 1]; i++) {
            falls |= i > starts[row] && features[i] <= greatest;
            greatest = SG_MAX(greatest, features[i]);
        }
        if (starts[row] < starts[row + 1] && greatest >= rows->source->layout.n_columns)
            refuse_column(rows, row, (uint64_t)(int64_t)(int32_t)greatest);
        if (falls)
            sg_rows_check_entries(rows, row, features + starts[row], starts[row + 1] - starts[row]);
    }
}

static void copy_row(sg_rows *rows, size_t row, uint64_t first, uint64_t end)
{
    enum { RUN = 64 };
    const sg_arrays *arrays = &rows->source->arrays;
    const sg_tensor values = {arrays->values.dtype, .data = (void *)arrays->values.data};
    for (; first < end; first += RUN) {
        double run[RUN];
        size_t count = SG_MIN(end - first, (uint64_t)RUN);
        sg_tensor_read_doubles(&values, first, count, run);
        for (size_t i = 0; i < count; i++) {
            uint64_t column = index_at(arrays->columns, first + i);
            sg_amount value = {run[i]};
            if (values.dtype == SG_INT64)
                value = sg_amount_of_int(((const int64_t *)values.data)[first + i]);
            else if (values.dtype == SG_UINT64)
                value = sg_amount_of_uint(((const uint64_t *)values.data)[first + i]);
            if (column < rows->source->layout.n_columns)
                sg_rows_put_exact_entry(rows, row, column, value);
            else
                refuse_column(rows, row, column);
        }
    }
    sg_rows_end_entries(rows, row);
}

static void load_csr(sg_rows *rows, size_t begin, size_t end)
{
    const sg_arrays *arrays = &rows->source->arrays;
    const sg_binding *binding = rows->binding;
    bool viewable = sg_dtype_size(arrays->columns.dtype) == sizeof(uint32_t) &&
                    arrays->values.dtype == SG_FLOAT32 && arrays->values.data && !binding->n_rules &&
                    binding->query == SG_NO_COLUMN && !rows->notation.n_na_numbers && !binding->has_cuts &&
                    !rows->distinct &&
                    (!binding->schema || rows->source->layout.n_columns <= binding->n_features);
    for (size_t count; (count = sg_rows_reserve(rows, end - begin)); begin += count) {
        if (viewable)
            view_rows(rows, begin, count);
        for (size_t row = 0; !viewable && row < count; row++)
            copy_row(rows, row, index_at(arrays->row_starts, begin + row),
                     index_at(arrays->row_starts, begin + row + 1));
        sg_rows_put_sides(rows, begin, count);
        sg_rows_commit(rows, count);
    }
}

static uint64_t size_of_csr(const sg_source *source, size_t begin, size_t end)
{
    const sg_arrays *arrays = &source->arrays;
    return (end - begin) * sizeof(uint64_t) +
           (index_at(arrays->row_starts, end) - index_at(arrays->row_starts, begin)) *
               (sg_dtype_size(arrays->columns.dtype) + sg_dtype_size(arrays->values.dtype));
}

static void pack_csr(const sg_source *source, size_t begin, size_t end, sg_packer *packer)
{
    const sg_arrays *arrays = &source->arrays;
    uint64_t first = index_at(arrays->row_starts, begin), start = 0;
    sg_packer_put_array(packer, (sg_vector){.dtype = SG_UINT64}, 0, 0);
    for (size_t row = begin; row <= end; row++) {
        start = index_at(arrays->row_starts, row) - first;
        sg_packer_put(packer, &start, sizeof start);
    }
    sg_packer_put_array(packer, arrays->columns, first, start);
    sg_packer_put_array(packer, arrays->values, first, start);
}

static void unpack_csr(sg_source *source, sg_cursor *in)
{
    sg_arrays *arrays = &source->arrays;
    arrays->row_starts = sg_unpack_array(in, arrays->n_rows + 1);
    if (arrays->row_starts.dtype != SG_UINT64)
        sg_cursor_fail(in);
    uint64_t n_entries = in->failed ? 0 : index_at(arrays->row_starts, arrays->n_rows);
    arrays->columns = sg_unpack_array(in, n_entries);
    arrays->values = sg_unpack_array(in, n_entries);
    if (in->failed || sg_csr_check(source, n_entries, NULL) != SG_OK)
        sg_cursor_fail(in);
}

const sg_format sg_format_csr = {
    "csr",
    "row",
    .sparse = true,
    .load = load_csr,
    .size = size_of_csr,
    .pack = pack_csr,
    .unpack = unpack_csr,
};
