/* Copies and compares tensors' elements, and reads protobuf fields. */
#include "data/decode/elements.h"

sg_status sg_require_strings(const sg_tensor *tensor, const char *what, sg_error *err)
{
    SG_TRY(sg_tensor_check(tensor, err));
    return tensor->dtype == SG_STRING
               ? SG_OK
               : sg_fail(err, SG_ETYPE, "%s must be strings, not %s", what, sg_dtype_name(tensor->dtype));
}

sg_status sg_copy_elements(sg_tensor *to, size_t at, const sg_tensor *from, size_t first, size_t count,
                           sg_error *err)
{
    size_t size = sg_dtype_size(to->dtype);
    if (to->dtype != SG_STRING && count)
        memcpy((char *)to->data + at * size, (const char *)from->data + first * size, count * size);
    for (size_t i = 0; to->dtype == SG_STRING && i < count; i++)
        SG_TRY(sg_tensor_set_string(to, at + i, ((const sg_string *)from->data)[first + i], err));
    return SG_OK;
}

sg_status sg_sparse_new(sg_dtype dtype, size_t n_values, size_t rank, sg_sparse_tensor *out, sg_error *err)
{
    SG_TRY(sg_tensor_new(SG_INT64, &(sg_shape){2, {(int64_t)n_values, (int64_t)rank}}, &out->indices, err));
    SG_TRY(sg_tensor_new(dtype, &(sg_shape){1, {(int64_t)n_values}}, &out->values, err));
    return sg_tensor_new(SG_INT64, &(sg_shape){1, {(int64_t)rank}}, &out->dense_shape, err);
}

void sg_sparse_tensor_release(sg_sparse_tensor *sparse)
{
    sg_tensor_release(&sparse->indices);
    sg_tensor_release(&sparse->values);
    sg_tensor_release(&sparse->dense_shape);
}

void sg_swap_elements(void *bytes, size_t size, sg_dtype dtype)
{
    size_t width = sg_dtype_size(dtype) / (dtype == SG_COMPLEX64 || dtype == SG_COMPLEX128 ? 2 : 1);
    for (char *element = bytes; size >= width; element += width, size -= width) {
        for (size_t i = 0; i < width / 2; i++) {
            char byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
    }
}

int sg_compare_indices(const int64_t *a, const int64_t *b, size_t rank)
{
    for (size_t i = 0; i < rank; i++)
        if (a[i] != b[i])
            return SG_COMPARE(a[i], b[i]);
    return 0;
}

bool sg_proto_next(sg_cursor *message, sg_proto_field *field)
{
    if (!message->left)
        return false;
    uint64_t tag = sg_cursor_uint(message);
    *field = (sg_proto_field){tag >> 3, tag & 7};
    if (field->type == SG_WIRE_VARINT)
        field->integer = sg_cursor_uint(message);
    else if (field->type == SG_WIRE_BYTES)
        field->bytes = sg_cursor_sized(message);
    else if (field->type == SG_WIRE_FIXED32 || field->type == SG_WIRE_FIXED64)
        field->bytes = sg_cursor_take(message, field->type == SG_WIRE_FIXED32 ? 4 : 8);
    else
        sg_cursor_fail(message);
    if (!field->number)
        sg_cursor_fail(message);
    return !message->failed;
}
