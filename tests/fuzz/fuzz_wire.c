/* The input is a series of ZeroMQ messages from one peer: [flags] [sized envelope] [sized chunk]. */
#include "common/base/hash.h"
#include "common/net/wire.h"
#include "tests/fuzz/fuzz.h"

/* A fuzzer would never guess a checksum, or write a whole chunk. */
enum { MEND_CHECKSUM = 1, FULL_CHUNK = 2, MAX_FULL_CHUNKS = 4 };

static void check_round_trip(const sg_message *message)
{
    uint8_t encoded[sg_Envelope_size];
    sg_bytes chunk;
    sg_Envelope again;
    size_t size = sg_wire_encode(message, 0, encoded, &chunk);
    assert(sg_wire_decode((sg_bytes){encoded, size}, &again, NULL) == SG_OK);
    assert(again.type == message->type && again.sequence == message->sequence);
    assert(again.bulk_size == sg_blob_bytes(message->bulk).size && again.body.size == message->body_size);
    sg_Greeting greeting;
    sg_error err;
    sg_status rc = sg_message_get_body(message, sg_Greeting_fields, &greeting, &err);
    assert(rc != SG_OK || message->status == SG_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t zeros[SG_CHUNK_SIZE];
    sg_assembler assembler = {0};
    sg_wire_budget budget = {.limit = 3 * SG_CHUNK_SIZE};
    int n_full_chunks = 0;
    for (sg_cursor input = sg_cursor_of((sg_bytes){data, size}); input.left;) {
        uint64_t flags = sg_cursor_uint(&input);
        sg_bytes encoded = sg_cursor_sized(&input), chunk = sg_cursor_sized(&input);
        sg_Envelope envelope;
        if (sg_wire_decode(encoded, &envelope, &fuzz_refusal) != SG_OK)
            continue;
        if ((flags & FULL_CHUNK) && n_full_chunks++ < MAX_FULL_CHUNKS)
            chunk = (sg_bytes){zeros, sizeof zeros};
        if (flags & MEND_CHECKSUM)
            envelope.chunk_crc = sg_crc32c(0, chunk);
        sg_message message;
        bool whole;
        if (sg_assembler_add(&assembler, &budget, &envelope, chunk, &message, &whole, &fuzz_refusal) ==
                SG_OK &&
            whole) {
            assert(sg_blob_bytes(message.bulk).size == envelope.bulk_size);
            check_round_trip(&message);
            sg_message_release(&message);
        }
        assert(budget.used <= budget.limit);
    }
    sg_assembler_release(&assembler, &budget);
    assert(budget.used == 0);
    return 0;
}
