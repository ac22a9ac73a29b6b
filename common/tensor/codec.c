#include "common/tensor/codec.h"

void sg_shape_write(const sg_shape *shape, sg_buf *out)
{
    sg_buf_uint(out, shape->rank);
    for (size_t i = 0; i < shape->rank; i++)
        sg_buf_uint(out, (uint64_t)shape->dims[i]);
}

sg_shape sg_shape_read(sg_cursor *in)
{
    sg_shape shape = {sg_cursor_below(in, SG_MAX_RANK + 1)};
    for (size_t i = 0; i < shape.rank; i++)
        shape.dims[i] = (int64_t)sg_cursor_below(in, INT64_MAX);
    if (sg_shape_check(&shape, NULL) == SG_OK)
        return shape;
    sg_cursor_fail(in);
    return (sg_shape){0};
}

void sg_tensor_write(const sg_tensor *tensor, sg_buf *out)
{
    size_t count = sg_shape_count(&tensor->shape);
    sg_buf_uint(out, tensor->dtype);
    sg_shape_write(&tensor->shape, out);
    if (tensor->dtype != SG_STRING) {
        sg_buf_put(out, tensor->data, count * sg_dtype_size(tensor->dtype));
        return;
    }
    const sg_string *strings = tensor->data;
    for (size_t i = 0; i < count; i++)
        sg_buf_sized(out, (sg_bytes){(const uint8_t *)strings[i].data, strings[i].size});
}

sg_status sg_tensor_read(sg_bytes bytes, sg_tensor *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    sg_dtype dtype = (sg_dtype)sg_cursor_below(&in, SG_DTYPE_COUNT);
    sg_shape shape = sg_shape_read(&in);
    size_t count = sg_shape_count(&shape);
    sg_cursor elements = in;
    if (dtype != SG_STRING)
        sg_cursor_take(&in, count * sg_dtype_size(dtype));
    for (size_t i = 0; dtype == SG_STRING && i < count && !in.failed; i++)
        sg_cursor_sized(&in);
    SG_TRY(sg_cursor_finish(&in, "tensor", err));
    if (!out)
        return SG_OK;
    SG_TRY(sg_tensor_new(dtype, &shape, out, err));
    if (dtype != SG_STRING)
        sg_cursor_get(&elements, out->data, elements.left);
    for (size_t i = 0; elements.left; i++) {
        sg_bytes text = sg_cursor_sized(&elements);
        sg_string string = {(const char *)text.data, text.size};
        SG_TRY(SG_ON_FAILURE(sg_tensor_set_string(out, i, string, err), sg_tensor_release(out)));
    }
    return SG_OK;
}

sg_status sg_tensor_check_real(const sg_tensor *tensor, const char *what, sg_error *err)
{
    if (!tensor)
        return sg_fail(err, SG_EMISSING, "there are no %s", what);
    sg_status rc = sg_tensor_check(tensor, err);
    if (rc == SG_OK && tensor->dtype >= SG_COMPLEX64)
        return sg_fail(err, SG_ETYPE, "%s must be real numbers, not %s", what, sg_dtype_name(tensor->dtype));
    return sg_error_wrap(err, rc, "%s", what);
}
