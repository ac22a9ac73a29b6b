#include "common/stats/float_rows.h"

#include "common/base/memory.h"
#include "common/tensor/codec.h"

enum { MAX_DENSE_WIDTH = 1024 };

sg_status sg_row_shape_of(sg_kind kind, const sg_shape *shape, sg_row_shape *out, sg_error *err)
{
    char text[SG_SHAPE_TEXT_SIZE];
    SG_TRY(sg_shape_check(shape, err));
    size_t count = sg_shape_count(shape);
    *out = (sg_row_shape){*shape, count};
    if (kind == SG_KIND_EMBEDDING) {
        if (shape->rank != 1 || count < 1 || count > SG_MAX_WIDTH)
            return sg_fail(err, SG_ESHAPE, "an embedding's row has a width of 1 to %d, not the shape %s",
                           SG_MAX_WIDTH, sg_shape_text(shape, text));
        return SG_OK;
    }
    if (count < 1 || count > SG_MAX_DENSE_ELEMENTS || shape->rank == SG_MAX_RANK)
        return sg_fail(err, SG_ESHAPE,
                       "a dense parameter has 1 to %d elements, along at most %d axes, not the shape %s",
                       SG_MAX_DENSE_ELEMENTS, SG_MAX_RANK - 1, sg_shape_text(shape, text));
    out->n_dense_rows = SG_CEIL_DIV(count, MAX_DENSE_WIDTH);
    out->width = SG_CEIL_DIV(count, out->n_dense_rows);
    return SG_OK;
}

bool sg_float_rows_begin(sg_float_rows *rows, sg_buf *out)
{
    sg_shape_write(&rows->layout.shape, out);
    sg_buf_uint(out, rows->n_parts);
    sg_buf_uint(out, rows->count);
    rows->bytes = sg_buf_extend(out, sg_float_rows_bytes(rows).size);
    return rows->bytes != NULL;
}

sg_status sg_float_rows_read(sg_kind kind, sg_cursor *in, sg_float_rows *out, sg_error *err)
{
    sg_shape shape = sg_shape_read(in);
    out->n_parts = sg_cursor_below(in, SG_MAX_ROW_PARTS + 1);
    out->count = sg_cursor_count(in);
    if (in->failed || !out->n_parts)
        return sg_fail(err, SG_ECORRUPT, "malformed rows");
    SG_TRY(sg_row_shape_of(kind, &shape, &out->layout, err));
    out->bytes = (uint8_t *)sg_cursor_take(in, out->count * sg_float_rows_stride(out)).data;
    for (size_t i = 0; out->layout.n_dense_rows && i < out->count && !in->failed; i++)
        if (sg_float_rows_at(out, i)->key >= out->layout.n_dense_rows)
            sg_cursor_fail(in);
    return in->failed ? sg_fail(err, SG_ECORRUPT, "malformed rows") : SG_OK;
}

bool sg_saved_rows_begin(sg_saved_rows *saved, sg_buf *out)
{
    sg_buf_uint(out, saved->n_flushes);
    sg_buf_sized(out, saved->rule);
    return sg_float_rows_begin(&saved->rows, out);
}

sg_status sg_saved_rows_read(sg_kind kind, sg_cursor *in, sg_saved_rows *out, sg_error *err)
{
    out->n_flushes = sg_cursor_below(in, INT64_MAX);
    out->rule = sg_cursor_sized(in);
    return sg_float_rows_read(kind, in, &out->rows, err);
}
