/* Tensors as TensorFlow's TensorProto: {1: dtype, 2: shape{2: dim{1: size}}, 4: content}. */
#ifndef SG_DATA_DECODE_TENSOR_PROTO_H
#define SG_DATA_DECODE_TENSOR_PROTO_H

#include "data/decode/elements.h"

void sg_tensor_proto_write(const sg_tensor *tensor, sg_buf *out);
/* Release *out whatever this returns. */
SG_NODISCARD sg_status sg_tensor_proto_read(sg_bytes proto, sg_tensor *out, sg_error *err);

#endif
