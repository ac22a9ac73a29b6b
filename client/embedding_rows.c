#include "client/embedding_rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/sort.h"
#include "common/stats/embedding_config.h"
#include "common/tensor/codec.h"

enum { BLOCK = 256 };

static sg_status check_keys(sg_kind kind, const sg_tensor *keys, sg_error *err)
{
    if (kind == SG_KIND_DENSE)
        return keys ? sg_fail(err, SG_EINVAL, "a dense parameter has no keys") : SG_OK;
    SG_TRY(sg_tensor_check_real(keys, "keys", err));
    if (keys->dtype < SG_INT64 || keys->dtype == SG_BOOL)
        return sg_fail(err, SG_ETYPE, "keys must be integers, not %s", sg_dtype_name(keys->dtype));
    if (keys->shape.rank == SG_MAX_RANK)
        return sg_fail(err, SG_ESHAPE, "keys have at most %d axes", SG_MAX_RANK - 1);
    return SG_OK;
}

/* With no keys, the rows are numbered. */
static void put_keys(const sg_tensor *keys, const sg_float_rows *rows)
{
    bool is_wide = keys && sg_dtype_size(keys->dtype) == sizeof(uint64_t);
    for (size_t i = 0; is_wide && i < rows->count; i++)
        sg_float_rows_at(rows, i)->key = ((const uint64_t *)keys->data)[i];
    for (size_t i = 0; !is_wide && i < rows->count; i++) {
        double key = (double)i;
        if (keys)
            sg_tensor_read_doubles(keys, i, 1, &key);
        sg_float_rows_at(rows, i)->key = (uint64_t)(int64_t)key;
    }
}

sg_status sg_keys_write(sg_kind kind, const sg_tensor *keys, sg_buf *out, sg_error *err)
{
    SG_TRY(check_keys(kind, keys, err));
    sg_float_rows rows = {.count = keys ? sg_shape_count(&keys->shape) : 0};
    if (!(rows.bytes = sg_buf_extend(out, sg_float_rows_bytes(&rows).size)))
        return sg_fail_memory(err);
    put_keys(keys, &rows);
    return SG_OK;
}

/* Sets the layout and count of the rows that hold these values. */
static sg_status lay_out(sg_kind kind, const sg_tensor *keys, const sg_tensor *values, const char *what,
                         sg_float_rows *rows, sg_error *err)
{
    SG_TRY(check_keys(kind, keys, err));
    SG_TRY(sg_tensor_check_real(values, what, err));
    sg_shape shape = values->shape;
    if (keys) {
        char texts[2][SG_SHAPE_TEXT_SIZE];
        int64_t width = shape.rank > keys->shape.rank ? shape.dims[--shape.rank] : 1;
        if (!sg_shape_equal(&shape, &keys->shape))
            return sg_fail(
                err, SG_ESHAPE, "keys of the shape %s need a row each, and the %s have the shape %s",
                sg_shape_text(&keys->shape, texts[0]), what, sg_shape_text(&values->shape, texts[1]));
        shape = (sg_shape){1, {width}};
    }
    SG_TRY(sg_row_shape_of(kind, &shape, &rows->layout, err));
    rows->count = keys ? sg_shape_count(&keys->shape) : rows->layout.n_dense_rows;
    return SG_OK;
}

/* Returns whether all are finite. */
static inline bool copy_floats(const float *from, size_t count, sg_unaligned_float *to)
{
    uint32_t overflow = 0;
#pragma omp simd reduction(| : overflow)
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        overflow |= !(fabsf(from[i]) <= __FLT_MAX__);
    }
    return !overflow;
}

static bool convert(const sg_tensor *tensor, size_t first, size_t count, sg_unaligned_float *to)
{
    if (tensor->dtype == SG_FLOAT32)
        return copy_floats((const float *)tensor->data + first, count, to);
    bool are_finite = true;
    for (size_t done = 0; done < count; done += BLOCK) {
        double wide[BLOCK];
        size_t n = SG_MIN(count - done, BLOCK);
        sg_tensor_read_doubles(tensor, first + done, n, wide);
        for (size_t i = 0; i < n; i++) {
            to[done + i] = (float)wide[i];
            are_finite &= isfinite(to[done + i]) != 0;
        }
    }
    return are_finite;
}

/* One NaN would spoil its row for good. */
static sg_status put_part(const sg_tensor *tensor, const char *what, const sg_float_rows *rows, size_t part,
                          sg_error *err)
{
    size_t width = rows->layout.width, total = sg_shape_count(&tensor->shape);
    for (size_t i = 0; i < rows->count; i++) {
        sg_unaligned_float *to = sg_row_floats(sg_float_rows_at(rows, i)) + part * width;
        size_t count = SG_MIN(width, total - i * width), at = 0;
        if (count < width)
            memset(to + count, 0, (width - count) * sizeof(float));
        if (convert(tensor, i * width, count, to))
            continue;
        while (isfinite(to[at]))
            at++;
        double value;
        sg_tensor_read_doubles(tensor, i * width + at, 1, &value);
        if (rows->layout.n_dense_rows)
            return sg_fail(err, SG_ERANGE, "element %zu of the %s is %g, which is no finite float32",
                           i * width + at, what, value);
        return sg_fail(err, SG_ERANGE, "row %zu, column %zu of the %s is %g, which is no finite float32", i,
                       at, what, value);
    }
    return SG_OK;
}

static const sg_tensor *if_given(const sg_tensor *tensor)
{
    return tensor->data || tensor->shape.rank ? tensor : NULL;
}

sg_status sg_gradients_write(sg_kind kind, const sg_stats *stats, sg_buf *out, sg_error *err)
{
    const sg_tensor *keys = if_given(&stats->feature_ids), *hessians = if_given(&stats->hessians);
    if (if_given(&stats->partition_ids) || if_given(&stats->dimensions))
        return sg_fail(err, SG_EINVAL, "an embedding's rows have one key, and no partition or dimension");
    sg_float_rows rows = {.n_parts = hessians ? 2 : 1};
    SG_TRY(lay_out(kind, keys, &stats->gradients, "gradients", &rows, err));
    if (hessians)
        SG_TRY(sg_tensor_check_real(hessians, "hessians", err));
    if (hessians && !sg_shape_equal(&hessians->shape, &stats->gradients.shape))
        return sg_fail(err, SG_ESHAPE, "the hessians must have the gradients' shape");
    if (!sg_float_rows_begin(&rows, out))
        return sg_fail_memory(err);
    put_keys(keys, &rows);
    SG_TRY(put_part(&stats->gradients, "gradients", &rows, 0, err));
    return hessians ? put_part(hessians, "hessians", &rows, 1, err) : SG_OK;
}

/* The rows' numbers in order of key, in the lower halves; or NULL. A key's low half is sorted first. */
static uint64_t *sort_by_key(const sg_float_rows *rows, sg_pool *pool)
{
    uint64_t *order, *scratch;
    if (!SG_POOL_NEW(pool, order, rows->count) || !SG_POOL_NEW(pool, scratch, rows->count))
        return NULL;
    for (size_t i = 0; i < rows->count; i++)
        order[i] = sg_float_rows_at(rows, i)->key << 32 | i;
    sg_sort_bits(&order, &scratch, rows->count, 32, 32);
    for (size_t i = 0; i < rows->count; i++)
        order[i] = sg_float_rows_at(rows, (uint32_t)order[i])->key >> 32 << 32 | (uint32_t)order[i];
    sg_sort_bits(&order, &scratch, rows->count, 32, 32);
    return order;
}

static sg_status check_distinct(const sg_float_rows *rows, sg_error *err)
{
    SG_SCOPED(sg_pool) pool = {0};
    const uint64_t *order = sort_by_key(rows, &pool);
    if (!order)
        return sg_fail_memory(err);
    for (size_t i = 1; i < rows->count; i++) {
        uint32_t first = (uint32_t)order[i - 1], second = (uint32_t)order[i];
        if (sg_float_rows_at(rows, first)->key == sg_float_rows_at(rows, second)->key)
            return sg_fail(err, SG_EINVAL, "the rows %" PRIu32 " and %" PRIu32 " have the same key", first,
                           second);
    }
    return SG_OK;
}

sg_status sg_values_write(sg_kind kind, const sg_tensor *keys, const sg_tensor *values, sg_buf *out,
                          sg_error *err)
{
    sg_saved_rows saved = {.rows.n_parts = 1};
    SG_TRY(lay_out(kind, keys, values, "values", &saved.rows, err));
    if (saved.rows.count > INT32_MAX)
        return sg_fail(err, SG_ELIMIT, "an embedding has at most %d rows", INT32_MAX);
    if (!sg_saved_rows_begin(&saved, out))
        return sg_fail_memory(err);
    put_keys(keys, &saved.rows);
    SG_TRY(put_part(values, "values", &saved.rows, 0, err));
    return check_distinct(&saved.rows, err);
}

sg_status sg_embedding_pack(const sg_item *item, sg_tensor *out, sg_error *err)
{
    SG_SCOPED(sg_buf) config = {0};
    sg_buf_sized(&config, item->config);
    SG_TRY(sg_buf_status(&config, err));
    SG_TRY(sg_tensor_new(SG_UINT8, &(sg_shape){1, {(int64_t)(config.size + item->data.size)}}, out, err));
    void *data = mempcpy(out->data, config.data, config.size);
    if (item->data.size)
        memcpy(data, item->data.data, item->data.size);
    return SG_OK;
}

static sg_status split_packed(const sg_summary *summary, sg_bytes *config, sg_bytes *data, sg_error *err)
{
    const sg_tensor *value = &summary->value;
    if (!sg_kind_has_rows(summary->handle.kind) || value->dtype != SG_UINT8)
        return sg_fail(err, SG_ETYPE, "it is no summary of an embedding or a dense parameter");
    SG_TRY(sg_tensor_check(value, err));
    sg_cursor in = sg_cursor_of((sg_bytes){value->data, sg_shape_count(&value->shape)});
    *config = sg_cursor_sized(&in);
    *data = sg_cursor_take(&in, in.left);
    return sg_cursor_finish(&in, "summary", err);
}

sg_status sg_embedding_packed_data(const sg_summary *summary, sg_bytes *data, sg_error *err)
{
    sg_bytes config;
    SG_TRY(split_packed(summary, &config, data, err));
    return data->size ? SG_OK : sg_fail(err, SG_EINVAL, "the summary has no rows; serialize gives them");
}

/* A dense parameter's rows may be absent, or run past its end. */
static void unpack_row(const sg_embedding_config *config, const sg_float_row *row, size_t position,
                       sg_embedding_contents *out)
{
    size_t width = config->layout.width, total = sg_shape_count(&out->values.shape), first = position * width;
    size_t n_bytes = SG_MIN(width, total - first) * sizeof(float);
    memcpy((float *)out->values.data + first, sg_row_floats(row), n_bytes);
    for (size_t part = 0; part < config->rule->n_states; part++)
        memcpy((float *)out->state.data + part * total + first, sg_row_floats(row) + (1 + part) * width,
               n_bytes);
}

static sg_status unpack_dense(const sg_embedding_config *config, const sg_float_rows *rows,
                              sg_embedding_contents *out, sg_error *err)
{
    sg_float_row *initial = malloc(sg_embedding_row_bytes(config));
    if (!initial)
        return sg_fail_memory(err);
    sg_initial_state(config, sg_row_floats(initial) + config->layout.width);
    for (size_t key = 0; rows->count < config->layout.n_dense_rows && key < config->layout.n_dense_rows;
         key++) {
        sg_initial_values(config, key, sg_row_floats(initial));
        unpack_row(config, initial, key, out);
    }
    free(initial);
    for (size_t i = 0; i < rows->count; i++)
        unpack_row(config, sg_float_rows_at(rows, i), sg_float_rows_at(rows, i)->key, out);
    return SG_OK;
}

static sg_status unpack_keyed(const sg_embedding_config *config, const sg_float_rows *rows,
                              sg_embedding_contents *out, sg_error *err)
{
    SG_SCOPED(sg_pool) pool = {0};
    const uint64_t *order = sort_by_key(rows, &pool);
    if (!order)
        return sg_fail_memory(err);
    SG_TRY(sg_tensor_new(SG_UINT64, &(sg_shape){1, {(int64_t)rows->count}}, &out->keys, err));
    for (size_t i = 0; i < rows->count; i++) {
        const sg_float_row *row = sg_float_rows_at(rows, (uint32_t)order[i]);
        ((uint64_t *)out->keys.data)[i] = row->key;
        unpack_row(config, row, i, out);
    }
    return SG_OK;
}

static sg_status unpack_rows(sg_kind kind, const sg_embedding_config *config, sg_bytes data,
                             sg_embedding_contents *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(data);
    sg_saved_rows saved;
    SG_TRY(sg_saved_rows_read(kind, &in, &saved, err));
    SG_TRY(sg_embedding_check_saved(config, &saved, err));
    if (!saved.rule.size)
        return sg_fail(err, SG_ECORRUPT, "malformed summary");
    out->n_flushes = saved.n_flushes;
    sg_shape shape = {2, {(int64_t)saved.rows.count, (int64_t)config->layout.width}};
    if (kind == SG_KIND_DENSE)
        shape = config->layout.shape;
    sg_shape stacked = {shape.rank + 1, {(int64_t)config->rule->n_states}};
    memcpy(stacked.dims + 1, shape.dims, shape.rank * sizeof *shape.dims);
    SG_TRY(sg_tensor_new(SG_FLOAT32, &shape, &out->values, err));
    SG_TRY(sg_tensor_new(SG_FLOAT32, &stacked, &out->state, err));
    return (kind == SG_KIND_DENSE ? unpack_dense : unpack_keyed)(config, &saved.rows, out, err);
}

sg_status sg_embedding_unpack(const sg_summary *summary, sg_embedding_contents *out, sg_error *err)
{
    sg_bytes encoded, data;
    sg_embedding_config config;
    *out = (sg_embedding_contents){0};
    SG_TRY(split_packed(summary, &encoded, &data, err));
    SG_TRY(sg_embedding_config_read(summary->handle.kind, encoded, &config, err));
    sg_buf words = {0};
    sg_embedding_config_words(&config, &words);
    *out = (sg_embedding_contents){config.layout.shape, (char *)words.data};
    sg_status rc = sg_buf_status(&words, err);
    if (rc == SG_OK && data.size)
        rc = unpack_rows(summary->handle.kind, &config, data, out, err);
    return SG_ON_FAILURE(rc, sg_embedding_contents_release(out));
}

void sg_embedding_contents_release(sg_embedding_contents *contents)
{
    free(contents->options);
    sg_tensor_release(&contents->keys);
    sg_tensor_release(&contents->values);
    sg_tensor_release(&contents->state);
    *contents = (sg_embedding_contents){0};
}
