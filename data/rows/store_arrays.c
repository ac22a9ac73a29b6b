/* Puts arrays of any real type and strides into rows. */
#include "data/rows/rows.h"

enum { TILE_ROWS = 256, MIN_RUN_COLUMNS = 4, PREFETCH_COLUMNS = 2 };

typedef double unaligned_double __attribute__((aligned(1), may_alias));

/* Up to TILE_ROWS elements, which may be unaligned. */
static void put_tile(sg_rows *rows, size_t row, ptrdiff_t column, sg_strided_matrix from, size_t count)
{
    double values[TILE_ROWS];
    union {
        int64_t integers[TILE_ROWS];
        uint32_t words[TILE_ROWS];
        char bytes[TILE_ROWS * sizeof(int64_t)];
    } tile;
    size_t width = sg_dtype_size(from.dtype);
    if (from.dtype == SG_FLOAT64 && from.row_stride == sizeof(double) &&
        (uintptr_t)from.data % sizeof(double) == 0) {
        sg_rows_put_numbers(rows, row, column, (const void *)from.data, count);
        return;
    }
    for (ptrdiff_t i = 0; width == 4 && i < (ptrdiff_t)count; i++)
        memcpy(&tile.words[i], from.data + i * from.row_stride, 4);
    for (ptrdiff_t i = 0; width == 8 && i < (ptrdiff_t)count; i++)
        memcpy(&tile.integers[i], from.data + i * from.row_stride, 8);
    for (size_t i = 0; width < 4 && i < count * width; i++)
        tile.bytes[i] =
            from.data[(ptrdiff_t)(i >> (width - 1)) * from.row_stride + (ptrdiff_t)(i & (width - 1))];
    if (width == 8 && (from.dtype == SG_INT64 || from.dtype == SG_UINT64)) {
        uint64_t bias = from.dtype == SG_INT64 ? (uint64_t)1 << 52 : 0, bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint64_t)tile.integers[i] + bias;
        for (size_t i = 0; bits >> 53 && i < count; i++)
            sg_rows_put_amount(rows, row + i, column,
                               bias ? sg_amount_of_int(tile.integers[i])
                                    : sg_amount_of_uint((uint64_t)tile.integers[i]));
        if (bits >> 53)
            return;
    }
    sg_tensor_read_doubles(&(sg_tensor){from.dtype, .data = &tile}, 0, count, values);
    sg_rows_put_numbers(rows, row, column, values, count);
}

void sg_rows_put_strided(sg_rows *rows, size_t row, ptrdiff_t column, sg_strided_matrix from, size_t count)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    if (!rule->carried && (rule->role == SG_ROLE_NONE || rule->stored == SG_VIEWED))
        return;
    const char *start = from.data;
    for (size_t done = 0; done < count; done += TILE_ROWS) {
        from.data = start + (ptrdiff_t)done * from.row_stride;
        put_tile(rows, row + done, column, from, SG_MIN(count - done, (size_t)TILE_ROWS));
    }
}

/* How many columns from this one on are neighbouring doubles that need only be rounded, and stored side by
 * side. */
static size_t plain_run(const sg_rows *rows, const sg_strided_matrix *matrix, size_t first)
{
    const sg_column_rule *rules = rows->binding->rules;
    size_t end = first;
    if (matrix->dtype != SG_FLOAT64 || matrix->column_stride != sizeof(double) || rows->notation.n_na_numbers)
        return 0;
    while (end < rows->binding->n_rules && sg_rule_is_plain(&rules[end]) && !rules[end].carried &&
           rules[end].stored == rules[first].stored + (int32_t)(end - first))
        end++;
    return end - first;
}

static void put_run(sg_rows *rows, size_t row, size_t column, sg_strided_matrix from, size_t count,
                    size_t n_columns)
{
    size_t stride = rows->binding->n_stored;
    float *to = sg_rows_values(rows) + row * stride + rows->binding->rules[column].stored;
    for (size_t i = 0; i < count; i++, to += stride) {
        const char *doubles = from.data + (ptrdiff_t)i * from.row_stride;
#pragma omp simd
        for (size_t j = 0; j < n_columns; j++)
            to[j] = (float)((const unaligned_double *)doubles)[j];
    }
    for (size_t j = 0; !rows->binding->schema && j < n_columns; j++) {
        rows->columns[column + j].overflowed = true;
        sg_precision_add_all(&rows->columns[column + j].precision, from.data + j * sizeof(double),
                             from.row_stride, count);
    }
}

/* A tile of rows at a time, so that each is fetched from memory once. */
void sg_rows_put_matrix(sg_rows *rows, const sg_strided_matrix *matrix, size_t n_rows)
{
    const sg_binding *binding = rows->binding;
    size_t width = sg_dtype_size(matrix->dtype);
    bool has_sides =
        binding->label >= 0 || binding->weight >= 0 || binding->query >= 0 || binding->offset >= 0;
    for (size_t row = 0; row < n_rows && (binding->n_stored || binding->n_carried || has_sides);
         row += TILE_ROWS) {
        size_t count = SG_MIN(n_rows - row, (size_t)TILE_ROWS);
        for (size_t column = 0; column < binding->n_rules;) {
            sg_strided_matrix from = *matrix;
            from.data += (ptrdiff_t)row * from.row_stride + (ptrdiff_t)column * from.column_stride;
            if (from.row_stride == (ptrdiff_t)width && column + PREFETCH_COLUMNS < binding->n_rules)
                sg_prefetch(from.data + PREFETCH_COLUMNS * from.column_stride, count * width);
            size_t n_plain = plain_run(rows, matrix, column);
            if (n_plain >= MIN_RUN_COLUMNS) {
                put_run(rows, row, column, from, count, n_plain);
                column += n_plain;
            } else {
                sg_rows_put_strided(rows, row, (ptrdiff_t)column++, from, count);
            }
        }
    }
}

void sg_rows_put_sides(sg_rows *rows, size_t first, size_t n_rows)
{
    for (ptrdiff_t i = 0; i < SG_N_SIDES; i++) {
        sg_vector side = rows->source->arrays.sides[i];
        size_t size = sg_dtype_size(side.dtype), width = sg_side_width(rows->source, (size_t)i);
        for (size_t k = 0; side.data && k < width; k++) {
            rows->side_label = k;
            sg_strided_matrix from = {(const char *)side.data + (first * width + k) * size, side.dtype,
                                      (ptrdiff_t)(width * size)};
            sg_rows_put_strided(rows, 0, -i - 1, from, n_rows);
        }
        rows->side_label = 0;
    }
}
