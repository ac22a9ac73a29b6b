/* Converts between the caller's arrays of keyed statistics and their encoded rows. */
#include "common/stats/rows.h"

#include <assert.h>
#include <inttypes.h>

#include "common/base/memory.h"
#include "common/tensor/codec.h"

enum { BLOCK = 512, UNSIGNED_IDS = 4 };

static const size_t value_sizes[SG_VALUE_TYPES] = {8, 4, 16};
static const char *const id_names[SG_ID_COLUMNS] = {"partition ids", "dimensions", "feature ids"};
static const char *const value_names[SG_VALUE_COLUMNS] = {"gradients", "hessians"};

sg_status sg_row_layout_check(const sg_row_layout *layout, sg_kind kind, sg_error *err)
{
    const sg_shape *gradient = &layout->shapes[SG_GRADIENTS], *hessian = &layout->shapes[SG_HESSIANS];
    char gradient_text[SG_SHAPE_TEXT_SIZE], hessian_text[SG_SHAPE_TEXT_SIZE];
    int64_t k = gradient->dims[0];
    bool is_plain = sg_shape_equal(hessian, gradient) || sg_shape_equal(hessian, &SG_NO_HESSIAN);
    bool is_scalar = gradient->rank == 0 && is_plain;
    bool is_tensor =
        gradient->rank == 1 && k > 0 && (is_plain || sg_shape_equal(hessian, &(sg_shape){2, {k, k}}));
    if (kind == SG_KIND_SCALAR ? !is_scalar : !is_tensor)
        return sg_fail(err, SG_ESHAPE, "a %s gradient and hessian have the shapes %s, not %s and %s",
                       sg_kind_name(kind),
                       kind == SG_KIND_SCALAR ? "[] and []" : "[k] and either [k] or [k,k]",
                       sg_shape_text(gradient, gradient_text), sg_shape_text(hessian, hessian_text));
    if (sg_shape_count(gradient) + sg_shape_count(hessian) > SG_MAX_ROW_VALUES)
        return sg_fail(err, SG_ELIMIT, "a gradient and its hessian have at most %d elements",
                       SG_MAX_ROW_VALUES);
    return SG_OK;
}

void sg_row_layout_write(const sg_row_layout *layout, sg_buf *out)
{
    for (int i = 0; i < SG_VALUE_COLUMNS; i++)
        sg_shape_write(&layout->shapes[i], out);
}

sg_row_layout sg_row_layout_read(sg_cursor *in)
{
    sg_row_layout layout;
    for (int i = 0; i < SG_VALUE_COLUMNS; i++)
        layout.shapes[i] = sg_shape_read(in);
    return layout;
}

static size_t value_bytes(const sg_encoded_rows *rows, int column)
{
    assert((size_t)rows->value_type < SG_COUNT(value_sizes));
    return sg_shape_count(&rows->layout.shapes[column]) * value_sizes[rows->value_type];
}

static size_t row_bytes(const sg_encoded_rows *rows)
{
    return rows->ids[SG_PARTITION].width + rows->ids[SG_DIMENSION].width + rows->ids[SG_FEATURE].width +
           value_bytes(rows, SG_GRADIENTS) + value_bytes(rows, SG_HESSIANS);
}

static void place_columns(sg_encoded_rows *rows, uint8_t *at)
{
    for (int i = 0; i < SG_ID_COLUMNS; at += rows->count * rows->ids[i++].width)
        rows->ids[i].offsets = at;
    for (int i = 0; i < SG_VALUE_COLUMNS; at += rows->count * value_bytes(rows, i++))
        rows->values[i] = at;
}

/* Its ids have their bases and widths. */
static bool write_header(sg_encoded_rows *rows, sg_buf *out)
{
    sg_buf_uint(out, rows->count);
    sg_row_layout_write(&rows->layout, out);
    sg_buf_uint(out, rows->value_type + (rows->has_unsigned_ids ? UNSIGNED_IDS : 0));
    for (int i = 0; i < SG_ID_COLUMNS; i++) {
        sg_buf_int(out, rows->ids[i].base);
        sg_buf_uint(out, rows->ids[i].width);
    }
    uint8_t *columns = sg_buf_extend(out, rows->count * row_bytes(rows));
    if (columns)
        place_columns(rows, columns);
    return columns != NULL;
}

bool sg_encoded_rows_begin(sg_encoded_rows *rows, const sg_id_range ranges[SG_ID_COLUMNS], sg_buf *out)
{
    for (int i = 0; i < SG_ID_COLUMNS; i++) {
        uint64_t span = rows->count ? (uint64_t)ranges[i].max - (uint64_t)ranges[i].min : 0;
        rows->ids[i].base = rows->count ? ranges[i].min : 0;
        rows->ids[i].width = span > UINT32_MAX ? 8 : span > UINT16_MAX ? 4 : span > UINT8_MAX ? 2 : span > 0;
    }
    return write_header(rows, out);
}

static void gather(uint8_t *to, const uint8_t *from, size_t size, const size_t *positions, size_t count)
{
    for (size_t i = 0; size && i < count; i++)
        memcpy(to + i * size, from + positions[i] * size, size);
}

void sg_encoded_rows_pick(const sg_encoded_rows *rows, const size_t *positions, size_t count, sg_buf *out)
{
    sg_encoded_rows picked = *rows;
    picked.count = count;
    if (!write_header(&picked, out))
        return;
    for (int i = 0; i < SG_ID_COLUMNS; i++)
        gather(picked.ids[i].offsets, rows->ids[i].offsets, rows->ids[i].width, positions, count);
    for (int i = 0; i < SG_VALUE_COLUMNS; i++)
        gather(picked.values[i], rows->values[i], value_bytes(rows, i), positions, count);
}

sg_status sg_encoded_rows_open(sg_bytes bytes, sg_encoded_rows *rows, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    rows->count = sg_cursor_count(&in);
    rows->layout = sg_row_layout_read(&in);
    uint64_t types = sg_cursor_below(&in, UNSIGNED_IDS + SG_VALUE_TYPES);
    rows->value_type = (sg_value_type)(types % UNSIGNED_IDS);
    rows->has_unsigned_ids = types >= UNSIGNED_IDS;
    if (rows->value_type == SG_VALUE_TYPES)
        sg_cursor_fail(&in);
    for (int i = 0; i < SG_ID_COLUMNS; i++) {
        rows->ids[i].base = sg_cursor_int(&in);
        rows->ids[i].width = sg_cursor_below(&in, 9);
        if (rows->ids[i].width & (rows->ids[i].width - 1))
            sg_cursor_fail(&in);
    }
    size_t size;
    if (in.failed || __builtin_mul_overflow(rows->count, row_bytes(rows), &size) || size != in.left)
        return sg_fail(err, SG_ECORRUPT, "malformed rows of statistics");
    place_columns(rows, (uint8_t *)in.at);
    return SG_OK;
}

/* Expands STEP once for each width, so that every loop moves offsets of a constant size. */
#define FOR_WIDTH(width, STEP)                                                                               \
    switch (width) {                                                                                         \
    case 1:                                                                                                  \
        STEP(uint8_t) break;                                                                                 \
    case 2:                                                                                                  \
        STEP(uint16_t) break;                                                                                \
    case 4:                                                                                                  \
        STEP(uint32_t) break;                                                                                \
    case 8:                                                                                                  \
        STEP(uint64_t) break;                                                                                \
    }

void sg_ids_get(const sg_id_column *column, size_t first, size_t count, int64_t *out)
{
    const uint8_t *offsets = column->offsets + first * column->width;
    uint64_t base = (uint64_t)column->base;
    for (size_t i = 0; !column->width && i < count; i++)
        out[i] = (int64_t)base;
#define GET(type)                                                                                            \
    for (size_t i = 0; i < count; i++) {                                                                     \
        type offset;                                                                                         \
        memcpy(&offset, offsets + i * sizeof offset, sizeof offset);                                         \
        out[i] = (int64_t)(base + offset);                                                                   \
    }
    FOR_WIDTH(column->width, GET)
}

void sg_ids_set(const sg_id_column *column, size_t first, size_t count, const int64_t *ids)
{
    uint8_t *offsets = column->offsets + first * column->width;
    uint64_t base = (uint64_t)column->base;
#define SET(type)                                                                                            \
    for (size_t i = 0; i < count; i++)                                                                       \
        memcpy(offsets + i * sizeof(type), &(type){(type)((uint64_t)ids[i] - base)}, sizeof(type));
    FOR_WIDTH(column->width, SET)
}

sg_status sg_ids_check(const sg_tensor *ids, int column, sg_error *err)
{
    SG_TRY(sg_tensor_check_real(ids, id_names[column], err));
    if (ids->dtype == SG_INT32 || ids->dtype == SG_INT64 || ids->dtype == SG_UINT32 ||
        ids->dtype == SG_UINT64)
        return SG_OK;
    return sg_fail(err, SG_ETYPE, "%s must be int32, int64, uint32 or uint64, not %s", id_names[column],
                   sg_dtype_name(ids->dtype));
}

const int64_t *sg_ids_widen(const sg_tensor *ids, size_t first, size_t count, int64_t *scratch)
{
    if (ids->dtype == SG_INT32)
        for (size_t i = 0; i < count; i++)
            scratch[i] = ((const int32_t *)ids->data)[first + i];
    else if (ids->dtype == SG_UINT32)
        for (size_t i = 0; i < count; i++)
            scratch[i] = ((const uint32_t *)ids->data)[first + i];
    else if (count)
        return (const int64_t *)ids->data + first;
    return scratch;
}

/* A tensor that was left {0}. */
static bool is_absent(const sg_tensor *column)
{
    return !column->data && !column->shape.rank;
}

static sg_status check_length(const sg_tensor *column, const char *name, size_t count, size_t max_rank,
                              sg_error *err)
{
    char text[SG_SHAPE_TEXT_SIZE];
    if (!column->shape.rank || column->shape.rank > max_rank || (size_t)column->shape.dims[0] != count)
        return sg_fail(err, SG_ESHAPE, "there are %zu rows, but the %s have the shape %s", count, name,
                       sg_shape_text(&column->shape, text));
    return SG_OK;
}

static sg_status find_range(const sg_tensor *ids, int column, size_t count, sg_id_range *range, sg_error *err)
{
    int64_t scratch[BLOCK], min = INT64_MAX, max = INT64_MIN;
    SG_TRY(sg_ids_check(ids, column, err));
    SG_TRY(check_length(ids, id_names[column], count, 1, err));
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t n = SG_MIN(BLOCK, count - first);
        const int64_t *block = sg_ids_widen(ids, first, n, scratch);
        for (size_t i = 0; i < n; i++) {
            min = SG_MIN(min, block[i]);
            max = SG_MAX(max, block[i]);
        }
    }
    *range = (sg_id_range){min, max};
    if (column != SG_FEATURE && ids->dtype == SG_UINT64 && min < 0)
        return sg_fail(err, SG_ERANGE, "%s must fit in 32 bits, and %" PRIu64 " does not", id_names[column],
                       (uint64_t)min);
    if (column != SG_FEATURE && (min < INT32_MIN || max > INT32_MAX))
        return sg_fail(err, SG_ERANGE, "%s must fit in 32 bits, and %" PRId64 " does not", id_names[column],
                       max > INT32_MAX ? max : min);
    return SG_OK;
}

static sg_status find_row_shape(const sg_tensor *values, int column, size_t count, sg_shape *out,
                                sg_error *err)
{
    SG_TRY(sg_tensor_check_real(values, value_names[column], err));
    if (values->dtype > SG_FLOAT32)
        return sg_fail(err, SG_ETYPE, "%s must be float32 or float64, not %s", value_names[column],
                       sg_dtype_name(values->dtype));
    SG_TRY(check_length(values, value_names[column], count, SG_MAX_RANK, err));
    *out = (sg_shape){values->shape.rank - 1};
    memcpy(out->dims, values->shape.dims + 1, out->rank * sizeof(int64_t));
    return SG_OK;
}

static void write_ids(const sg_id_column *column, const sg_tensor *ids, size_t count)
{
    int64_t scratch[BLOCK];
    for (size_t first = 0; column->width && first < count; first += BLOCK) {
        size_t n = SG_MIN(BLOCK, count - first);
        sg_ids_set(column, first, n, sg_ids_widen(ids, first, n, scratch));
    }
}

static void write_values(uint8_t *to, sg_value_type type, const sg_tensor *values)
{
    size_t count = sg_shape_count(&values->shape);
    if (type == SG_VALUES_FLOAT64 && values->dtype == SG_FLOAT32)
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * sizeof(double), &(double){((const float *)values->data)[i]}, sizeof(double));
    else if (count)
        memcpy(to, values->data, count * value_sizes[type]);
}

sg_status sg_stats_write(const sg_stats *stats, sg_buf *out, sg_error *err)
{
    const sg_tensor *ids[] = {&stats->partition_ids, &stats->dimensions, &stats->feature_ids};
    const sg_tensor *values[] = {&stats->gradients, &stats->hessians};
    const sg_tensor *first_ids = ids[is_absent(ids[SG_PARTITION]) ? SG_FEATURE : SG_PARTITION];
    sg_encoded_rows rows = {.count = (size_t)first_ids->shape.dims[0],
                            .layout.shapes[SG_HESSIANS] = SG_NO_HESSIAN,
                            .value_type = SG_VALUES_FLOAT32,
                            .has_unsigned_ids = stats->feature_ids.dtype == SG_UINT64};
    int n_values = is_absent(&stats->hessians) ? SG_HESSIANS : SG_VALUE_COLUMNS;
    sg_id_range ranges[SG_ID_COLUMNS] = {0};
    for (int i = 0; i < SG_ID_COLUMNS; i++)
        if (i == SG_FEATURE || !is_absent(ids[i]))
            SG_TRY(find_range(ids[i], i, rows.count, &ranges[i], err));
    for (int i = 0; i < n_values; i++) {
        SG_TRY(find_row_shape(values[i], i, rows.count, &rows.layout.shapes[i], err));
        if (values[i]->dtype == SG_FLOAT64)
            rows.value_type = SG_VALUES_FLOAT64;
    }
    if (!sg_encoded_rows_begin(&rows, ranges, out))
        return sg_fail_memory(err);
    for (int i = 0; i < SG_ID_COLUMNS; i++)
        write_ids(&rows.ids[i], ids[i], rows.count);
    for (int i = 0; i < n_values; i++)
        write_values(rows.values[i], rows.value_type, values[i]);
    return SG_OK;
}

static sg_status read_ids(const sg_encoded_rows *rows, int column, sg_tensor *out, sg_error *err)
{
    sg_shape shape = {1, {(int64_t)rows->count}};
    sg_dtype feature_dtype = rows->has_unsigned_ids ? SG_UINT64 : SG_INT64;
    SG_TRY(sg_tensor_new(column == SG_FEATURE ? feature_dtype : SG_INT32, &shape, out, err));
    if (column == SG_FEATURE) {
        sg_ids_get(&rows->ids[column], 0, rows->count, out->data);
        return SG_OK;
    }
    int64_t block[BLOCK] = {0};
    bool are_zero = !rows->ids[column].width && !rows->ids[column].base;
    for (size_t first = 0; !are_zero && first < rows->count; first += BLOCK) {
        size_t n = SG_MIN(BLOCK, rows->count - first);
        sg_ids_get(&rows->ids[column], first, n, block);
        for (size_t i = 0; i < n; i++)
            ((int32_t *)out->data)[first + i] = (int32_t)block[i];
    }
    return SG_OK;
}

static sg_status read_values(const sg_encoded_rows *rows, int column, sg_tensor *out, sg_error *err)
{
    const sg_shape *row_shape = &rows->layout.shapes[column];
    if (rows->value_type != SG_VALUES_FLOAT64 || row_shape->rank > 2)
        return sg_fail(err, SG_ECORRUPT, "malformed summary");
    if (column == SG_HESSIANS && sg_shape_equal(row_shape, &SG_NO_HESSIAN))
        return SG_OK;
    sg_shape shape = {row_shape->rank + 1, {(int64_t)rows->count}};
    memcpy(shape.dims + 1, row_shape->dims, row_shape->rank * sizeof(int64_t));
    SG_TRY(sg_tensor_new(SG_FLOAT64, &shape, out, err));
    memcpy(out->data, rows->values[column], rows->count * value_bytes(rows, column));
    return SG_OK;
}

sg_status sg_stats_read(sg_bytes bytes, sg_stats *out, sg_error *err)
{
    sg_tensor *ids[] = {&out->partition_ids, &out->dimensions, &out->feature_ids};
    sg_tensor *values[] = {&out->gradients, &out->hessians};
    sg_encoded_rows rows;
    *out = (sg_stats){0};
    sg_status rc = sg_encoded_rows_open(bytes, &rows, err);
    for (int i = 0; i < SG_ID_COLUMNS && rc == SG_OK; i++)
        rc = read_ids(&rows, i, ids[i], err);
    for (int i = 0; i < SG_VALUE_COLUMNS && rc == SG_OK; i++)
        rc = read_values(&rows, i, values[i], err);
    return SG_ON_FAILURE(rc, sg_stats_release(out));
}

void sg_stats_release(sg_stats *stats)
{
    sg_tensor_release(&stats->partition_ids);
    sg_tensor_release(&stats->feature_ids);
    sg_tensor_release(&stats->dimensions);
    sg_tensor_release(&stats->gradients);
    sg_tensor_release(&stats->hessians);
}
