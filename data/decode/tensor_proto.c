/* Writes and reads TensorFlow's TensorProto. */
#include "data/decode/elements.h"

enum { DTYPE = 1, SHAPE = 2, CONTENT = 4, SHAPE_DIM = 2, DIM_SIZE = 1 };

static const uint8_t tensorflow_types[SG_DTYPE_COUNT] = {
    [SG_FLOAT32] = 1, [SG_FLOAT64] = 2,     [SG_INT32] = 3,     [SG_UINT8] = 4,   [SG_INT16] = 5,
    [SG_INT8] = 6,    [SG_STRING] = 7,      [SG_COMPLEX64] = 8, [SG_INT64] = 9,   [SG_BOOL] = 10,
    [SG_UINT16] = 17, [SG_COMPLEX128] = 18, [SG_FLOAT16] = 19,  [SG_UINT32] = 22, [SG_UINT64] = 23,
};

static size_t varint_size(uint64_t value)
{
    size_t size = 1;
    while (value >>= 7)
        size++;
    return size;
}

/* A tag, then a varint: the value, or the size of the bytes that follow. */
static void put_field(sg_buf *out, unsigned number, unsigned type, uint64_t value)
{
    sg_buf_uint(out, number << 3 | type);
    sg_buf_uint(out, value);
}

static size_t dim_size(int64_t size)
{
    return size ? 1 + varint_size((uint64_t)size) : 0;
}

void sg_tensor_proto_write(const sg_tensor *tensor, sg_buf *out)
{
    const sg_shape *shape = &tensor->shape;
    const sg_string *strings = tensor->dtype == SG_STRING ? tensor->data : NULL;
    size_t count = sg_shape_count(shape), shape_size = 0,
           size = strings ? 0 : count * sg_dtype_size(tensor->dtype);
    for (size_t i = 0; i < shape->rank; i++)
        shape_size += 2 + dim_size(shape->dims[i]);
    put_field(out, DTYPE, SG_WIRE_VARINT, tensorflow_types[tensor->dtype]);
    put_field(out, SHAPE, SG_WIRE_BYTES, shape_size);
    for (size_t i = 0; i < shape->rank; i++) {
        put_field(out, SHAPE_DIM, SG_WIRE_BYTES, dim_size(shape->dims[i]));
        if (shape->dims[i])
            put_field(out, DIM_SIZE, SG_WIRE_VARINT, (uint64_t)shape->dims[i]);
    }
    for (size_t i = 0; strings && i < count; i++)
        size += varint_size(strings[i].size) + strings[i].size;
    if (size)
        put_field(out, CONTENT, SG_WIRE_BYTES, size);
    if (!strings)
        sg_buf_put(out, tensor->data, size);
    for (size_t i = 0; strings && i < count; i++)
        sg_buf_uint(out, strings[i].size);
    for (size_t i = 0; strings && i < count; i++)
        sg_buf_put(out, strings[i].data, strings[i].size);
}

static bool read_shape(sg_bytes proto, sg_shape *shape)
{
    sg_cursor dims = sg_cursor_of(proto);
    for (sg_proto_field field; sg_proto_next(&dims, &field);) {
        if (field.number != SHAPE_DIM)
            continue;
        if (shape->rank == SG_MAX_RANK)
            return false;
        sg_cursor dim = sg_cursor_of(field.bytes);
        while (sg_proto_next(&dim, &field))
            if (field.number == DIM_SIZE)
                shape->dims[shape->rank] = (int64_t)field.integer;
        shape->rank++;
        if (dim.failed)
            return false;
    }
    return !dims.failed && sg_shape_check(shape, NULL) == SG_OK;
}

static sg_status read_strings(sg_bytes content, sg_tensor *out, sg_error *err)
{
    size_t count = sg_shape_count(&out->shape);
    sg_cursor sizes = sg_cursor_of(content), text = sizes;
    for (size_t i = 0; i < count; i++)
        sg_cursor_uint(&text);
    for (size_t i = 0; i < count; i++)
        SG_TRY(sg_tensor_set_string(out, i, sg_string_of_bytes(sg_cursor_take(&text, sg_cursor_uint(&sizes))),
                                    err));
    return text.failed || text.left
               ? sg_fail(err, SG_EPARSE, "the strings of a TensorProto do not fit its shape")
               : SG_OK;
}

sg_status sg_tensor_proto_read(sg_bytes proto, sg_tensor *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(proto);
    sg_dtype dtype = SG_DTYPE_COUNT;
    sg_shape shape = {0};
    sg_bytes content = {0};
    *out = (sg_tensor){0};
    for (sg_proto_field field; sg_proto_next(&in, &field);) {
        if (field.number == DTYPE)
            for (dtype = 0; dtype < SG_DTYPE_COUNT && tensorflow_types[dtype] != field.integer;)
                dtype++;
        if (field.number == SHAPE && !read_shape(field.bytes, &shape))
            sg_cursor_fail(&in);
        if (field.number == CONTENT)
            content = field.bytes;
    }
    if (in.failed || dtype == SG_DTYPE_COUNT)
        return sg_fail(err, SG_EPARSE, "not a TensorProto");
    size_t count = sg_shape_count(&shape);
    if (dtype == SG_STRING ? count > content.size : count * sg_dtype_size(dtype) != content.size)
        return sg_fail(err, SG_EPARSE, "the tensor_content of a TensorProto does not fit its shape");
    SG_TRY(sg_tensor_new(dtype, &shape, out, err));
    if (dtype == SG_STRING)
        return read_strings(content, out, err);
    if (content.size)
        memcpy(out->data, content.data, content.size);
    return SG_OK;
}
