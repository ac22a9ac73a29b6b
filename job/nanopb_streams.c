/* Lets nanopb write to a buffer and read from a cursor. */
#include "job/nanopb_streams.h"

#include <pb_common.h>
#include <pb_decode.h>
#include <pb_encode.h>

static bool write_field(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const sg_bytes *bytes = *argument;
    return !bytes->size ||
           (pb_encode_tag_for_field(stream, field) && pb_encode_string(stream, bytes->data, bytes->size));
}

/* The state of a stream that reads a buffer is its position there. */
static bool read_field(pb_istream_t *stream, const pb_field_t *field, void **argument)
{
    (void)field;
    *(sg_bytes *)*argument = (sg_bytes){stream->state, stream->bytes_left};
    return pb_read(stream, NULL, stream->bytes_left);
}

pb_callback_t sg_field_from(const sg_bytes *bytes)
{
    return (pb_callback_t){.funcs.encode = write_field, .arg = (void *)bytes};
}

pb_callback_t sg_field_into(sg_bytes *bytes)
{
    *bytes = (sg_bytes){0};
    return (pb_callback_t){.funcs.decode = read_field, .arg = bytes};
}

void sg_buf_message(sg_buf *out, const pb_msgdesc_t *fields, const void *message)
{
    size_t size = 0;
    out->failed |= !pb_get_encoded_size(&size, fields, message);
    sg_buf_uint(out, size);
    pb_ostream_t stream = pb_ostream_from_buffer(sg_buf_extend(out, size), size);
    out->failed = out->failed || !pb_encode(&stream, fields, message);
}

/* nanopb would show read_field a number from its own stack, and the view of that would dangle. */
static bool has_wire_types(pb_istream_t stream, const pb_msgdesc_t *fields, void *message)
{
    pb_field_iter_t field;
    pb_wire_type_t type;
    uint32_t tag;
    bool is_end = false, is_sound = pb_field_iter_begin(&field, fields, message);
    while (is_sound && pb_decode_tag(&stream, &type, &tag, &is_end)) {
        bool is_view = pb_field_iter_find(&field, tag) && PB_ATYPE(field.type) == PB_ATYPE_CALLBACK;
        is_sound = (!is_view || type == PB_WT_STRING) && pb_skip_field(&stream, type);
    }
    return is_end;
}

void sg_cursor_message(sg_cursor *in, const pb_msgdesc_t *fields, void *message)
{
    sg_bytes bytes = sg_cursor_sized(in);
    pb_istream_t stream = pb_istream_from_buffer(bytes.data, bytes.size);
    if (!has_wire_types(stream, fields, message) || !pb_decode(&stream, fields, message))
        sg_cursor_fail(in);
}
