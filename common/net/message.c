/* Encodes and decodes a message's body, and collects messages to send. */
#include "common/net/message.h"

#include <pb_decode.h>
#include <pb_encode.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "wire.pb.h"

_Static_assert(sizeof(pb_size_t) == 2, "the packaged nanopb archive is built without PB_FIELD_32BIT");
_Static_assert((int)sg_ErrorBody_size <= (int)SG_MAX_BODY_SIZE, "every error must fit in a body");

void sg_message_release(sg_message *message)
{
    sg_blob_unref(message->bulk);
    message->bulk = NULL;
}

void sg_message_copy(sg_message *to, const sg_message *from)
{
    memcpy(to, from, offsetof(sg_message, body) + from->body_size);
    sg_blob_ref(to->bulk);
}

void sg_message_reply(sg_message *reply, const sg_message *request, uint32_t type)
{
    *reply = (sg_message){.type = type,
                          .sender = request->sender,
                          .incarnation = request->incarnation,
                          .sequence = request->sequence};
}

sg_status sg_message_set_body(sg_message *message, const pb_msgdesc_t *fields, const void *body,
                              sg_error *err)
{
    pb_ostream_t stream = pb_ostream_from_buffer(message->body, sizeof message->body);
    if (!pb_encode(&stream, fields, body))
        return sg_fail(err, SG_ELIMIT, "cannot encode a message of type %u: %s", message->type,
                       PB_GET_ERROR(&stream));
    message->body_size = stream.bytes_written;
    return SG_OK;
}

static sg_status decode_body(const sg_message *message, const pb_msgdesc_t *fields, void *body, sg_error *err)
{
    pb_istream_t stream = pb_istream_from_buffer(message->body, message->body_size);
    if (!pb_decode(&stream, fields, body))
        return sg_fail(err, SG_ECORRUPT, "malformed message of type %u: %s", message->type,
                       PB_GET_ERROR(&stream));
    return SG_OK;
}

sg_status sg_message_get_body(const sg_message *message, const pb_msgdesc_t *fields, void *body,
                              sg_error *err)
{
    SG_TRY(sg_message_get_error(message, err));
    return decode_body(message, fields, body, err);
}

void sg_message_set_error(sg_message *message, const sg_error *error)
{
    sg_ErrorBody body;
    body.text.size = (pb_size_t)strnlen(error->message, sizeof body.text.bytes);
    memcpy(body.text.bytes, error->message, body.text.size);
    message->status = error->status;
    if (sg_message_set_body(message, sg_ErrorBody_fields, &body, NULL) != SG_OK)
        message->body_size = 0;
}

sg_status sg_message_get_error(const sg_message *message, sg_error *err)
{
    if (message->status == SG_OK)
        return SG_OK;
    sg_ErrorBody body;
    SG_TRY(decode_body(message, sg_ErrorBody_fields, &body, err));
    return sg_fail(err, message->status, "%.*s", (int)body.text.size, (const char *)body.text.bytes);
}

void sg_outbox_add(sg_outbox *outbox, sg_peer peer, const sg_message *message)
{
    if (!SG_GROW(outbox->letters, outbox->capacity, outbox->count + 1)) {
        outbox->failed = true;
        return;
    }
    sg_letter *letter = &outbox->letters[outbox->count++];
    letter->peer = peer;
    sg_message_copy(&letter->message, message);
}

void sg_outbox_clear(sg_outbox *outbox)
{
    while (outbox->count)
        sg_message_release(&outbox->letters[--outbox->count].message);
    outbox->failed = false;
}

void sg_outbox_release(sg_outbox *outbox)
{
    sg_outbox_clear(outbox);
    free(outbox->letters);
    *outbox = (sg_outbox){0};
}
