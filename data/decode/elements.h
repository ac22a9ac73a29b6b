/* What the decoding operations share with each other and with the readers. */
#ifndef SG_DATA_DECODE_ELEMENTS_H
#define SG_DATA_DECODE_ELEMENTS_H

#include <statgrove/decode.h>

#include "common/base/memory.h"
#include "data/text/text.h"

SG_NODISCARD sg_status sg_require_strings(const sg_tensor *tensor, const char *what, sg_error *err);
/* Between tensors of one type. `to` must own its memory. */
SG_NODISCARD sg_status sg_copy_elements(sg_tensor *to, size_t at, const sg_tensor *from, size_t first,
                                        size_t count, sg_error *err);
SG_NODISCARD sg_status sg_sparse_new(sg_dtype dtype, size_t n_values, size_t rank, sg_sparse_tensor *out,
                                     sg_error *err);
/* Turns big-endian elements into little-endian ones, in place. */
void sg_swap_elements(void *bytes, size_t size, sg_dtype dtype);
int sg_compare_indices(const int64_t *a, const int64_t *b, size_t rank);

/* Protocol buffers. */
enum { SG_WIRE_VARINT = 0, SG_WIRE_FIXED64 = 1, SG_WIRE_BYTES = 2, SG_WIRE_FIXED32 = 5 };

typedef struct {
    uint64_t number, type;
    uint64_t integer; /* Of a varint. */
    sg_bytes bytes;   /* Of the other types. */
} sg_proto_field;

/* False at the end of the message, or if it is malformed, which fails the cursor. */
bool sg_proto_next(sg_cursor *message, sg_proto_field *field);

/* Tensors as TensorFlow's TensorProto: {1: dtype, 2: shape{2: dim{1: size}}, 4: content}. */
void sg_tensor_proto_write(const sg_tensor *tensor, sg_buf *out);
/* Release *out whatever this returns. */
SG_NODISCARD sg_status sg_tensor_proto_read(sg_bytes proto, sg_tensor *out, sg_error *err);

#endif
