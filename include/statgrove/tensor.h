/* Dense arrays, as metrics, parameters, heads and the decoding operations take and give them. */
#ifndef STATGROVE_TENSOR_H
#define STATGROVE_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <statgrove/status.h>

SG_BEGIN_DECLS

/* The numbers travel on the wire and are stored: add new types at the end. */
typedef enum {
    SG_FLOAT64,
    SG_FLOAT32,
    SG_FLOAT16, /* The bits of an IEEE half, in a uint16_t. */
    SG_INT64,
    SG_INT32,
    SG_INT16,
    SG_INT8,
    SG_UINT64,
    SG_UINT32,
    SG_UINT16,
    SG_UINT8,
    SG_BOOL,       /* A byte; any but 0 is true. */
    SG_COMPLEX64,  /* Two floats: real, imaginary. */
    SG_COMPLEX128, /* Two doubles. */
    SG_STRING,     /* An sg_string. */
    SG_DTYPE_COUNT
} sg_dtype;

/* Any bytes, with no NUL after them. */
typedef struct {
    const char *data;
    size_t size;
} sg_string;

enum { SG_MAX_RANK = 8, SG_SHAPE_TEXT_SIZE = 176 };

/* {0} is a scalar, and {2, {n, k}} has n rows of k. */
typedef struct {
    size_t rank;
    int64_t dims[SG_MAX_RANK];
} sg_shape;

/* Row-major and contiguous. To pass an array of your own, fill in the first three members:
 *     sg_tensor scores = {SG_FLOAT32, {1, {n}}, array};
 * A tensor that the library fills in owns its memory: give it to sg_tensor_release. */
typedef struct {
    sg_dtype dtype;
    sg_shape shape;
    void *data;
    struct sg_tensor_memory *memory; /* NULL in a view of someone else's array. */
} sg_tensor;

SG_API const char *sg_dtype_name(sg_dtype dtype); /* Such as "float32". */
SG_API size_t sg_dtype_size(sg_dtype dtype);      /* Of an element, in bytes. */
SG_API SG_NODISCARD sg_status sg_dtype_parse(const char *name, sg_dtype *out, sg_error *err);

/* SG_ESHAPE for too high a rank or a negative size; SG_ELIMIT past 2^48 elements. */
SG_API SG_NODISCARD sg_status sg_shape_check(const sg_shape *shape, sg_error *err);
SG_API size_t sg_shape_count(const sg_shape *shape); /* The number of elements, for a valid shape. */
SG_API bool sg_shape_equal(const sg_shape *a, const sg_shape *b);
/* Writes, say, "[2,3]" and returns `text`. */
SG_API const char *sg_shape_text(const sg_shape *shape, char text[SG_SHAPE_TEXT_SIZE]);

/* Filled with zeros, or empty strings. On failure *out is {0}. */
SG_API SG_NODISCARD sg_status sg_tensor_new(sg_dtype dtype, const sg_shape *shape, sg_tensor *out,
                                            sg_error *err);
SG_API SG_NODISCARD sg_status sg_tensor_copy(const sg_tensor *from, sg_tensor *out, sg_error *err);
/* Leaves {0}. Accepts that, and views. */
SG_API void sg_tensor_release(sg_tensor *tensor);
/* Checks the type, the shape and that there is data, in a tensor that came from a caller. */
SG_API SG_NODISCARD sg_status sg_tensor_check(const sg_tensor *tensor, sg_error *err);
/* Copies the bytes into a string tensor that owns its memory. */
SG_API SG_NODISCARD sg_status sg_tensor_set_string(sg_tensor *tensor, size_t index, sg_string value,
                                                   sg_error *err);
/* Converts `count` elements, from `first` on. The type must be real: below SG_COMPLEX64. */
SG_API void sg_tensor_read_doubles(const sg_tensor *tensor, size_t first, size_t count, double *out);

SG_END_DECLS
#endif
