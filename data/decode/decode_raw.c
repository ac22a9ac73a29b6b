/* TensorFlow's decode_raw: strings of bytes to a tensor of numbers. */
#include "data/decode/elements.h"

sg_status sg_decode_raw(const sg_tensor *input, sg_dtype dtype, bool little_endian, int64_t fixed_length,
                        sg_tensor *out, sg_error *err)
{
    *out = (sg_tensor){0};
    SG_TRY(sg_require_strings(input, "the input", err));
    if ((unsigned)dtype >= SG_STRING)
        return sg_fail(err, SG_ETYPE, "bytes cannot be decoded as %s", sg_dtype_name(dtype));
    if (fixed_length <= 0 && fixed_length != SG_ANY_LENGTH)
        return sg_fail(err, SG_EINVAL, "fixed_length must be positive");
    if (input->shape.rank == SG_MAX_RANK)
        return sg_fail(err, SG_ESHAPE, "the input has %d axes, so none can be added", SG_MAX_RANK);
    const sg_string *strings = input->data;
    size_t count = sg_shape_count(&input->shape), width = sg_dtype_size(dtype);
    size_t length = fixed_length > 0 ? (size_t)fixed_length : count ? strings[0].size : 0;
    for (size_t i = 0; fixed_length < 0 && i < count; i++)
        if (strings[i].size != length)
            return sg_fail(err, SG_ESHAPE, "string %zu has %zu bytes, but the first has %zu", i,
                           strings[i].size, length);
    if (length % width)
        return sg_fail(err, SG_ESHAPE, "%zu bytes are not a whole number of %s", length,
                       sg_dtype_name(dtype));
    sg_shape shape = input->shape;
    shape.dims[shape.rank++] = (int64_t)(length / width);
    SG_TRY(sg_tensor_new(dtype, &shape, out, err));
    for (size_t i = 0; i < count; i++)
        if (strings[i].size)
            memcpy((char *)out->data + i * length, strings[i].data, SG_MIN(strings[i].size, length));
    if (!little_endian)
        sg_swap_elements(out->data, count * length, dtype);
    return SG_OK;
}
