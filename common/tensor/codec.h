/* Shapes and tensors as bytes. A shape is its rank and sizes, as varints. A tensor is its type, its shape and
 * its elements as they lie in memory, or for strings each with its size. */
#ifndef SG_TENSOR_CODEC_H
#define SG_TENSOR_CODEC_H

#include <statgrove/tensor.h>

#include "common/base/bytes.h"

void sg_shape_write(const sg_shape *shape, sg_buf *out);
sg_shape sg_shape_read(sg_cursor *in); /* Fails the cursor unless the shape is valid. */

void sg_tensor_write(const sg_tensor *tensor, sg_buf *out);
/* With `out` NULL it only checks the bytes. */
SG_NODISCARD sg_status sg_tensor_read(sg_bytes bytes, sg_tensor *out, sg_error *err);

/* For a tensor that sg_tensor_read_doubles is to read. The message names it as `what`. */
SG_NODISCARD sg_status sg_tensor_check_real(const sg_tensor *tensor, const char *what, sg_error *err);

#endif
