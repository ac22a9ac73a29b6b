/* A message as the cores see it: an envelope, a small encoded body and bulk bytes. No I/O here. */
#ifndef SG_NET_MESSAGE_H
#define SG_NET_MESSAGE_H

#include <pb.h>

#include "common/base/blob.h"

enum { SG_PROTOCOL_VERSION = 4, SG_MAX_BODY_SIZE = 2048 };

/* Each service numbers its message types within its range. Lower numbers are the transport's own. */
enum { SG_TYPE_FIRST_CLUSTER = 16, SG_TYPE_FIRST_STATS = 128, SG_TYPE_END = 256 };

/* Names one connection and is never reused by a transport. Never 0. */
typedef uint64_t sg_peer;

/* A point in the history of a coordinator's store. All zero is none. It is sent and stored as it lies here.
 */
typedef struct {
    uint64_t cluster;      /* Random. A store shares it with its copies, its backups and their restores. */
    uint64_t restored_ms;  /* The Unix time of the last restore, or 0. It rises even if the clock does not. */
    uint64_t term;         /* The random id of the coordinator's start that made the last commit. */
    uint64_t commit;       /* That commit's number, counted through all terms. */
    uint64_t committed_ms; /* Its Unix time, for people only. */
} sg_position;

/* Starts as {.type = ...}. It owns one reference to `bulk`. The transport adds and checks the protocol
 * version, and carries the other fields without looking at them. */
typedef struct {
    uint32_t type;
    sg_status status; /* If not SG_OK, the body is the error's text. */
    uint64_t epoch, sender, incarnation, sequence;
    sg_blob *bulk; /* Set it with sg_blob_adopt. */
    sg_position position;
    size_t body_size;
    uint8_t body[SG_MAX_BODY_SIZE];
} sg_message;

void sg_message_release(sg_message *message);
/* The copy shares the bulk, and needs a release of its own. */
void sg_message_copy(sg_message *to, const sg_message *from);
/* Starts an empty answer, with the request's sender, incarnation and sequence. */
void sg_message_reply(sg_message *reply, const sg_message *request, uint32_t type);

/* `fields` is a generated X_fields and `body` an X. SG_ELIMIT past SG_MAX_BODY_SIZE. */
SG_NODISCARD sg_status sg_message_set_body(sg_message *message, const pb_msgdesc_t *fields, const void *body,
                                           sg_error *err);
/* SG_ECORRUPT if the body is malformed. For an error reply, that error. */
SG_NODISCARD sg_status sg_message_get_body(const sg_message *message, const pb_msgdesc_t *fields, void *body,
                                           sg_error *err);
/* Makes the message an error reply. Its type and bulk stay. */
void sg_message_set_error(sg_message *message, const sg_error *error);
/* The message's status, with its text in *err. */
SG_NODISCARD sg_status sg_message_get_error(const sg_message *message, sg_error *err);

/* Messages that a core wants sent, in order. Starts as {0} and remembers a failed allocation. */
typedef struct {
    sg_peer peer;
    sg_message message;
} sg_letter;

typedef struct {
    sg_letter *letters;
    size_t count, capacity;
    bool failed;
} sg_outbox;

/* Adds a copy; the caller keeps its own reference to the bulk. */
void sg_outbox_add(sg_outbox *outbox, sg_peer peer, const sg_message *message);
void sg_outbox_clear(sg_outbox *outbox); /* Keeps the array for reuse. */
void sg_outbox_release(sg_outbox *outbox);

#endif
