/* A small protobuf message within a byte string, after its size. `fields` is a generated X_fields and
 * `message` an X, which has no callbacks and takes at most SG_MAX_PROTO_SIZE bytes. */
#ifndef SG_BASE_PROTOBUF_H
#define SG_BASE_PROTOBUF_H

#include <pb.h>

#include "common/base/bytes.h"

enum { SG_MAX_PROTO_SIZE = 1024 };

void sg_buf_proto(sg_buf *out, const pb_msgdesc_t *fields, const void *message);
/* *message must come zeroed. Malformed bytes fail the cursor. */
void sg_cursor_proto(sg_cursor *in, const pb_msgdesc_t *fields, void *message);

#endif
