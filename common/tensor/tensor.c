#include <statgrove/tensor.h>

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/pages.h"

#define MAX_ELEMENTS (1ULL << 48)

/* A list of blocks. The last holds the elements; those before it hold the bytes of strings. */
struct sg_tensor_memory {
    struct sg_tensor_memory *next;
    size_t n_used, capacity;
    _Alignas(max_align_t) char bytes[];
};

static const struct {
    const char *name;
    size_t size;
} dtypes[SG_DTYPE_COUNT] = {
    [SG_FLOAT64] = {"float64", 8},
    [SG_FLOAT32] = {"float32", 4},
    [SG_FLOAT16] = {"float16", 2},
    [SG_INT64] = {"int64", 8},
    [SG_INT32] = {"int32", 4},
    [SG_INT16] = {"int16", 2},
    [SG_INT8] = {"int8", 1},
    [SG_UINT64] = {"uint64", 8},
    [SG_UINT32] = {"uint32", 4},
    [SG_UINT16] = {"uint16", 2},
    [SG_UINT8] = {"uint8", 1},
    [SG_BOOL] = {"bool", 1},
    [SG_COMPLEX64] = {"complex64", 8},
    [SG_COMPLEX128] = {"complex128", 16},
    [SG_STRING] = {"string", sizeof(sg_string)},
};

const char *sg_dtype_name(sg_dtype dtype)
{
    return (unsigned)dtype < SG_DTYPE_COUNT ? dtypes[dtype].name : "unknown";
}

size_t sg_dtype_size(sg_dtype dtype)
{
    return (unsigned)dtype < SG_DTYPE_COUNT ? dtypes[dtype].size : 0;
}

sg_status sg_dtype_parse(const char *name, sg_dtype *out, sg_error *err)
{
    for (*out = 0; *out < SG_DTYPE_COUNT; ++*out)
        if (strcmp(name, dtypes[*out].name) == 0)
            return SG_OK;
    return sg_fail(err, SG_ETYPE, "unknown type '%s'; try float64, float32, int64, int32 or string", name);
}

sg_status sg_shape_check(const sg_shape *shape, sg_error *err)
{
    char text[SG_SHAPE_TEXT_SIZE];
    if (shape->rank > SG_MAX_RANK)
        return sg_fail(err, SG_ESHAPE, "a tensor has at most %d axes, not %zu", SG_MAX_RANK, shape->rank);
    uint64_t count = 1; /* Of the axes that are not empty, so that no partial product overflows either. */
    for (size_t i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0)
            return sg_fail(err, SG_ESHAPE, "the shape %s has a negative size", sg_shape_text(shape, text));
        if (__builtin_mul_overflow(count, SG_MAX(shape->dims[i], 1), &count) || count > MAX_ELEMENTS)
            return sg_fail(err, SG_ELIMIT, "the shape %s has over 2^48 elements", sg_shape_text(shape, text));
    }
    return SG_OK;
}

size_t sg_shape_count(const sg_shape *shape)
{
    size_t count = 1;
    for (size_t i = 0; i < shape->rank; i++)
        count *= (size_t)shape->dims[i];
    return count;
}

bool sg_shape_equal(const sg_shape *a, const sg_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

const char *sg_shape_text(const sg_shape *shape, char text[SG_SHAPE_TEXT_SIZE])
{
    int size = 1;
    text[0] = '[';
    for (size_t i = 0; i < SG_MIN(shape->rank, SG_MAX_RANK); i++)
        size += snprintf(text + size, SG_SHAPE_TEXT_SIZE - size, "%s%" PRId64, i ? "," : "", shape->dims[i]);
    memcpy(text + size, "]", 2);
    return text;
}

static sg_status add_block(sg_tensor *tensor, size_t capacity, sg_error *err)
{
    struct sg_tensor_memory *block = calloc(1, sizeof *block + capacity);
    if (!block)
        return sg_fail_memory(err);
    sg_prefer_huge_pages(block);
    block->next = tensor->memory;
    block->capacity = capacity;
    tensor->memory = block;
    return SG_OK;
}

static sg_status check_layout(sg_dtype dtype, const sg_shape *shape, sg_error *err)
{
    if ((unsigned)dtype >= SG_DTYPE_COUNT)
        return sg_fail(err, SG_ETYPE, "%u is not a tensor type", (unsigned)dtype);
    return sg_shape_check(shape, err);
}

sg_status sg_tensor_new(sg_dtype dtype, const sg_shape *shape, sg_tensor *out, sg_error *err)
{
    sg_tensor tensor = {dtype, *shape};
    *out = (sg_tensor){0};
    SG_TRY(check_layout(dtype, &tensor.shape, err));
    SG_TRY(add_block(&tensor, sg_shape_count(&tensor.shape) * sg_dtype_size(dtype), err));
    tensor.memory->n_used = tensor.memory->capacity;
    tensor.data = tensor.memory->bytes;
    *out = tensor;
    return SG_OK;
}

sg_status sg_tensor_copy(const sg_tensor *from, sg_tensor *out, sg_error *err)
{
    *out = (sg_tensor){0};
    SG_TRY(sg_tensor_check(from, err));
    SG_TRY(sg_tensor_new(from->dtype, &from->shape, out, err));
    size_t count = sg_shape_count(&from->shape);
    if (from->dtype != SG_STRING && count)
        memcpy(out->data, from->data, count * sg_dtype_size(from->dtype));
    sg_status rc = SG_OK;
    for (size_t i = 0; from->dtype == SG_STRING && i < count && rc == SG_OK; i++)
        rc = sg_tensor_set_string(out, i, ((const sg_string *)from->data)[i], err);
    return SG_ON_FAILURE(rc, sg_tensor_release(out));
}

void sg_tensor_release(sg_tensor *tensor)
{
    for (struct sg_tensor_memory *block = tensor->memory, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *tensor = (sg_tensor){0};
}

sg_status sg_tensor_check(const sg_tensor *tensor, sg_error *err)
{
    SG_TRY(check_layout(tensor->dtype, &tensor->shape, err));
    if (!tensor->data && sg_shape_count(&tensor->shape))
        return sg_fail(err, SG_EINVAL, "the tensor has elements but no data");
    return SG_OK;
}

sg_status sg_tensor_set_string(sg_tensor *tensor, size_t index, sg_string value, sg_error *err)
{
    enum { MAX_BLOCK_SIZE = 1 << 20 };
    if (tensor->dtype != SG_STRING || !tensor->memory)
        return sg_fail(err, SG_ETYPE, "not a string tensor that owns its memory");
    if (index >= sg_shape_count(&tensor->shape))
        return sg_fail(err, SG_ERANGE, "the tensor has no element %zu", index);
    if (value.size > tensor->memory->capacity - tensor->memory->n_used)
        SG_TRY(
            add_block(tensor, SG_MAX(value.size, SG_MIN(2 * tensor->memory->capacity, MAX_BLOCK_SIZE)), err));
    char *copy = tensor->memory->bytes + tensor->memory->n_used;
    if (value.size)
        memcpy(copy, value.data, value.size);
    tensor->memory->n_used += value.size;
    ((sg_string *)tensor->data)[index] = (sg_string){copy, value.size};
    return SG_OK;
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

#define CONVERT(dtype, type, function)                                                                       \
    case dtype:                                                                                              \
        for (size_t i = 0; i < count; i++)                                                                   \
            out[i] = function(((const type *)tensor->data)[first + i]);                                      \
        return

void sg_tensor_read_doubles(const sg_tensor *tensor, size_t first, size_t count, double *out)
{
    switch (tensor->dtype) {
        CONVERT(SG_FLOAT64, double, (double));
        CONVERT(SG_FLOAT32, float, (double));
        CONVERT(SG_FLOAT16, uint16_t, half_value);
        CONVERT(SG_INT64, int64_t, (double));
        CONVERT(SG_INT32, int32_t, (double));
        CONVERT(SG_INT16, int16_t, (double));
        CONVERT(SG_INT8, int8_t, (double));
        CONVERT(SG_UINT64, uint64_t, (double));
        CONVERT(SG_UINT32, uint32_t, (double));
        CONVERT(SG_UINT16, uint16_t, (double));
        CONVERT(SG_UINT8, uint8_t, (double));
        CONVERT(SG_BOOL, uint8_t, (bool));
    default:
        assert(!"the type is real");
    }
}
