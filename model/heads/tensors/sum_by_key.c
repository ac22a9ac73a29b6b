/* Sums a head's derivatives by key. Where a row has several keys, each column of them is summed on its own,
 * so that the derivatives are never repeated in memory. */
#include "common/tensor/codec.h"
#include "model/heads/tensors/tensor_head.h"

enum { N_IDS = 3, N_COLUMNS = 5 };

static sg_tensor *column_of(sg_stats *stats, size_t index)
{
    return (sg_tensor *[]){&stats->partition_ids, &stats->feature_ids, &stats->dimensions, &stats->gradients,
                           &stats->hessians}[index];
}

static size_t size_at(const sg_tensor *ids, size_t axis)
{
    return axis < ids->shape.rank ? (size_t)ids->shape.dims[axis] : 1;
}

static sg_status check_ids(const sg_tensor *ids, const char *what, size_t n_rows, size_t *n_keys,
                           sg_error *err)
{
    char text[SG_SHAPE_TEXT_SIZE];
    SG_TRY(sg_tensor_check_real(ids, what, err));
    if (ids->dtype < SG_INT64 && sg_shape_count(&ids->shape))
        return sg_fail(err, SG_ETYPE, "%s must be integers, not %s", what, sg_dtype_name(ids->dtype));
    size_t rank = ids->shape.rank, width = size_at(ids, 1);
    if (rank > 2 || (rank && size_at(ids, 0) != n_rows && !(rank == 2 && size_at(ids, 0) == 1)))
        return sg_fail(err, SG_ESHAPE, "there are %zu rows, but the %s have the shape %s", n_rows, what,
                       sg_shape_text(&ids->shape, text));
    if (!width || (width != 1 && *n_keys != 1 && width != *n_keys))
        return sg_fail(err, SG_ESHAPE, "the %s have %zu keys for a row, not %zu", what, width, *n_keys);
    *n_keys = SG_MAX(*n_keys, width);
    return SG_OK;
}

#define GATHER(dtype, type)                                                                                  \
    case dtype:                                                                                              \
        for (size_t i = 0; i < n_rows; i++)                                                                  \
            out[i] = (int64_t)((const type *)ids->data)[first + i * step];                                   \
        break

/* Each row's id in one column of keys. */
static void gather(const sg_tensor *ids, size_t key, size_t n_rows, int64_t *out)
{
    size_t width = size_at(ids, 1), first = width > 1 ? key : 0, step = size_at(ids, 0) > 1 ? width : 0;
    switch (ids->dtype) {
        GATHER(SG_INT64, int64_t);
        GATHER(SG_INT32, int32_t);
        GATHER(SG_INT16, int16_t);
        GATHER(SG_INT8, int8_t); /* NOLINT(bugprone-signed-char-misuse): it is a number. */
        GATHER(SG_UINT64, uint64_t);
        GATHER(SG_UINT32, uint32_t);
        GATHER(SG_UINT16, uint16_t);
        GATHER(SG_UINT8, uint8_t);
        GATHER(SG_BOOL, uint8_t);
    default:
        break;
    }
}

/* The summaries of the columns of keys, one after another. */
typedef struct {
    sg_stats rows;
    sg_buf columns[N_COLUMNS];
} stack;

static void stack_release(stack *self)
{
    for (size_t i = 0; i < N_COLUMNS; i++)
        sg_buf_release(&self->columns[i]);
}

static sg_status stack_summary(stack *self, sg_kind kind, const sg_stats *rows, sg_error *err)
{
    SG_SCOPED(sg_stats) summary = {0};
    SG_TRY(sg_make_summary(kind, rows, &summary, err));
    for (size_t i = 0; i < N_COLUMNS; i++) {
        const sg_tensor *from = column_of(&summary, i);
        sg_tensor *to = column_of(&self->rows, i);
        int64_t n_before = to->shape.dims[0];
        sg_buf_put(&self->columns[i], from->data, sg_shape_count(&from->shape) * sg_dtype_size(from->dtype));
        SG_TRY(sg_buf_status(&self->columns[i], err));
        *to = (sg_tensor){from->dtype, from->shape, self->columns[i].data};
        to->shape.dims[0] += n_before;
    }
    return SG_OK;
}

sg_status sg_head_sum_by_key(const sg_head_result *result, const sg_row_keys *keys, sg_stats *out,
                             sg_error *err)
{
    static const char *const names[N_IDS] = {"partition ids", "feature ids", "dimensions"};
    const sg_tensor *ids[N_IDS] = {keys->partition_ids, keys->feature_ids, keys->dimensions};
    sg_stats rows = {.gradients = result->gradients, .hessians = result->hessians};
    *out = (sg_stats){0};
    if (!rows.gradients.shape.rank)
        return sg_fail(err, SG_EINVAL, "only the mode train gives gradients");
    size_t n_rows = size_at(&rows.gradients, 0), n_keys = 1;
    SG_SCOPED(sg_pool) pool = {0};
    for (size_t i = 0; i < N_IDS; i++) {
        if (ids[i])
            SG_TRY(check_ids(ids[i], names[i], n_rows, &n_keys, err));
        sg_dtype dtype = ids[i] && ids[i]->dtype == SG_UINT64 ? SG_UINT64 : SG_INT64;
        *column_of(&rows, i) =
            (sg_tensor){dtype, {1, {(int64_t)n_rows}}, sg_pool_alloc(&pool, n_rows, sizeof(int64_t))};
    }
    SG_TRY(sg_memory_status(!pool.failed, err));
    sg_kind kind = rows.gradients.shape.rank == 1 ? SG_KIND_SCALAR : SG_KIND_TENSOR;
    SG_SCOPED(stack) stacked = {0};
    for (size_t key = 0; key < n_keys; key++) {
        for (size_t i = 0; i < N_IDS; i++)
            if (ids[i] && (!key || size_at(ids[i], 1) > 1))
                gather(ids[i], key, n_rows, column_of(&rows, i)->data);
        if (n_keys > 1)
            SG_TRY(stack_summary(&stacked, kind, &rows, err));
    }
    return sg_make_summary(kind, n_keys > 1 ? &stacked.rows : &rows, out, err);
}
