/* nanopb's own delimited form encodes twice, and its decoder clears a message field by field. Both show in
 * the time of a small push. */
#include "common/base/protobuf.h"

#include <assert.h>
#include <pb_decode.h>
#include <pb_encode.h>

void sg_buf_proto(sg_buf *out, const pb_msgdesc_t *fields, const void *message)
{
    uint8_t bytes[SG_MAX_PROTO_SIZE];
    pb_ostream_t stream = pb_ostream_from_buffer(bytes, sizeof bytes);
    bool fits = pb_encode(&stream, fields, message);
    assert(fits);
    sg_buf_sized(out, (sg_bytes){bytes, stream.bytes_written});
}

void sg_cursor_proto(sg_cursor *in, const pb_msgdesc_t *fields, void *message)
{
    sg_bytes bytes = sg_cursor_sized(in);
    pb_istream_t stream = pb_istream_from_buffer(bytes.data, bytes.size);
    if (!pb_decode_ex(&stream, fields, message, PB_DECODE_NOINIT))
        sg_cursor_fail(in);
}
