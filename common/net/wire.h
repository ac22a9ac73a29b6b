/* Cutting a message into chunks and putting it together again. No I/O.
 *
 *   one ZeroMQ message:  [ Envelope ] [ up to SG_CHUNK_SIZE bytes of the bulk, if it has any ]
 *
 * The first chunk's envelope carries the body. A message's chunks are sent in order, with nothing between. */
#ifndef SG_NET_WIRE_H
#define SG_NET_WIRE_H

#include "common/net/message.h"
#include "wire.pb.h"

enum { SG_CHUNK_SIZE = 1 << 20 };
enum { SG_TYPE_HELLO = 1, SG_TYPE_WELCOME, SG_TYPE_RESET };

/* Encodes the envelope of the chunk at `offset`, returns its size, and points *chunk at the bulk's part. */
size_t sg_wire_encode(const sg_message *message, size_t offset, uint8_t out[sg_Envelope_size],
                      sg_bytes *chunk);
/* SG_EVERSION, with the envelope filled in, if it comes from another version. */
SG_NODISCARD sg_status sg_wire_decode(sg_bytes frame, sg_Envelope *envelope, sg_error *err);
/* The message that an envelope starts, without its bulk. */
void sg_wire_open(const sg_Envelope *envelope, sg_message *message);

/* What all of a transport's unfinished messages may hold together, and so the most for any one. */
typedef struct {
    uint64_t limit, used;
} sg_wire_budget;

/* The unfinished message of one connection. Starts as {0}. */
typedef struct {
    sg_message message;
    sg_buf bulk;
    size_t bulk_size;
} sg_assembler;

/* Sets *whole, and then *out too, when the chunk ends a message. A failure discards the unfinished one. */
SG_NODISCARD sg_status sg_assembler_add(sg_assembler *assembler, sg_wire_budget *budget,
                                        const sg_Envelope *envelope, sg_bytes chunk, sg_message *out,
                                        bool *whole, sg_error *err);
void sg_assembler_release(sg_assembler *assembler, sg_wire_budget *budget);

#endif
