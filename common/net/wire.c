/* Cuts a message into chunks, and reassembles them within a memory budget. */
#include "common/net/wire.h"

#include <assert.h>
#include <inttypes.h>
#include <pb_decode.h>
#include <pb_encode.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/hash.h"
#include "common/base/memory.h"

enum { HUGE_PAGE = 2 << 20 };

_Static_assert(sizeof((sg_Envelope *)0)->body.bytes == SG_MAX_BODY_SIZE, "wire.options must agree");
_Static_assert(sizeof((sg_Envelope *)0)->position.bytes == sizeof(sg_position), "wire.options must agree");

size_t sg_wire_encode(const sg_message *message, size_t offset, uint8_t out[sg_Envelope_size],
                      sg_bytes *chunk)
{
    sg_bytes bulk = sg_blob_bytes(message->bulk);
    *chunk = bulk.size ? (sg_bytes){bulk.data + offset, SG_MIN(bulk.size - offset, SG_CHUNK_SIZE)} : bulk;
    sg_Envelope envelope = {.version = SG_PROTOCOL_VERSION,
                            .type = message->type,
                            .epoch = message->epoch,
                            .sender = message->sender,
                            .incarnation = message->incarnation,
                            .sequence = message->sequence,
                            .status = message->status,
                            .body.size = offset ? 0 : (pb_size_t)message->body_size,
                            .bulk_size = bulk.size,
                            .chunk_offset = offset,
                            .chunk_crc = sg_crc32c(0, *chunk)};
    memcpy(envelope.body.bytes, message->body, envelope.body.size);
    envelope.position.size = message->position.cluster ? sizeof message->position : 0;
    memcpy(envelope.position.bytes, &message->position, envelope.position.size);
    pb_ostream_t stream = pb_ostream_from_buffer(out, sg_Envelope_size);
    bool fits = pb_encode(&stream, sg_Envelope_fields, &envelope);
    assert(fits);
    (void)fits;
    return stream.bytes_written;
}

sg_status sg_wire_decode(sg_bytes frame, sg_Envelope *envelope, sg_error *err)
{
    pb_istream_t stream = pb_istream_from_buffer(frame.data, frame.size);
    if (!pb_decode(&stream, sg_Envelope_fields, envelope))
        return sg_fail(err, SG_ECORRUPT, "malformed envelope");
    if (envelope->version != SG_PROTOCOL_VERSION)
        return sg_fail(
            err, SG_EVERSION,
            "protocol versions %u and %d do not match; run the same statgrove release at both ends",
            envelope->version, SG_PROTOCOL_VERSION);
    if (envelope->type == 0 || envelope->type >= SG_TYPE_END)
        return sg_fail(err, SG_ECORRUPT, "unknown message type %u", envelope->type);
    return SG_OK;
}

void sg_wire_open(const sg_Envelope *envelope, sg_message *message)
{
    message->type = envelope->type;
    message->status = (sg_status)envelope->status;
    message->epoch = envelope->epoch;
    message->sender = envelope->sender;
    message->incarnation = envelope->incarnation;
    message->sequence = envelope->sequence;
    message->bulk = NULL;
    message->position = (sg_position){0};
    if (envelope->position.size == sizeof message->position)
        memcpy(&message->position, envelope->position.bytes, sizeof message->position);
    message->body_size = envelope->body.size;
    memcpy(message->body, envelope->body.bytes, envelope->body.size);
}

static sg_status check_chunk(const sg_assembler *assembler, const sg_wire_budget *budget,
                             const sg_Envelope *envelope, sg_bytes chunk, sg_error *err)
{
    if (envelope->bulk_size > budget->limit)
        return sg_fail(err, SG_ELIMIT, "a message of %" PRIu64 " bytes is over the limit of %" PRIu64,
                       envelope->bulk_size, budget->limit);
    size_t offset = assembler->bulk.size;
    if (envelope->chunk_offset != offset || (offset && envelope->bulk_size != assembler->bulk_size))
        return sg_fail(err, SG_ECORRUPT, "a chunk is out of order");
    if (chunk.size != SG_MIN(envelope->bulk_size - offset, SG_CHUNK_SIZE))
        return sg_fail(err, SG_ECORRUPT, "a chunk has the wrong size");
    if (envelope->chunk_crc != sg_crc32c(0, chunk))
        return sg_fail(err, SG_ECORRUPT, "a chunk fails its checksum");
    if (envelope->bulk_size > SG_CHUNK_SIZE && budget->used + chunk.size > budget->limit)
        return sg_fail(err, SG_ELIMIT, "unfinished messages already hold %" PRIu64 " bytes", budget->used);
    return SG_OK;
}

/* Pages cost memory only once a chunk is written to them. Huge ones spare most of the faults. */
static sg_buf reserve(size_t size)
{
    sg_buf buf = {.data = malloc(size + 1), .capacity = size + 1};
    buf.failed = !buf.data;
    size_t skipped = -(uintptr_t)buf.data % HUGE_PAGE;
    if (buf.data && size >= skipped + HUGE_PAGE)
        madvise(buf.data + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return buf;
}

static sg_status append_chunk(sg_assembler *assembler, sg_wire_budget *budget, const sg_Envelope *envelope,
                              sg_bytes chunk, sg_error *err)
{
    SG_TRY(check_chunk(assembler, budget, envelope, chunk, err));
    if (!assembler->bulk.size) {
        sg_wire_open(envelope, &assembler->message);
        assembler->bulk_size = envelope->bulk_size;
        if (!chunk.size)
            return SG_OK;
        assembler->bulk = reserve(envelope->bulk_size);
    }
    sg_buf_put(&assembler->bulk, chunk.data, chunk.size);
    SG_TRY(sg_buf_status(&assembler->bulk, err));
    budget->used += chunk.size;
    return SG_OK;
}

sg_status sg_assembler_add(sg_assembler *assembler, sg_wire_budget *budget, const sg_Envelope *envelope,
                           sg_bytes chunk, sg_message *out, bool *whole, sg_error *err)
{
    sg_status rc = append_chunk(assembler, budget, envelope, chunk, err);
    *whole = rc == SG_OK && assembler->bulk.size == assembler->bulk_size;
    if (rc != SG_OK)
        sg_assembler_release(assembler, budget);
    if (!*whole)
        return rc;
    budget->used -= assembler->bulk.size;
    sg_message_copy(out, &assembler->message);
    return sg_blob_adopt(&assembler->bulk, &out->bulk, err);
}

void sg_assembler_release(sg_assembler *assembler, sg_wire_budget *budget)
{
    budget->used -= assembler->bulk.size;
    sg_buf_release(&assembler->bulk);
}
