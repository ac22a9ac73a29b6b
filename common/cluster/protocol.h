/* What the coordinator and its workers both read and write, beside the messages of proto/cluster.proto. */
#ifndef SG_CLUSTER_PROTOCOL_H
#define SG_CLUSTER_PROTOCOL_H

#include "cluster.pb.h"
#include "common/net/mesh.h"

#define SG_NEVER UINT64_MAX

enum { SG_MAX_REDUCERS = SG_MAX_DIALED };

/* Gives the message this body, unless `fields` is NULL, and adds it. The outbox remembers a failure. */
void sg_cluster_post(sg_outbox *outbox, sg_peer peer, sg_message *message, const pb_msgdesc_t *fields,
                     const void *body);
/* Copies a peer's or a user's text as printable UTF-8, cut between characters to fit. */
void sg_copy_printable(char *out, size_t size, sg_bytes text);
/* For poll: the time from now until then, but at most max_wait_ms, where -1 is no limit. */
int sg_timeout_ms(uint64_t now_ms, uint64_t wake_at_ms, int max_wait_ms);

/* Shards' numbers in their job, strictly ascending. Starts as {0}; free `items`. */
typedef struct {
    uint32_t *items;
    size_t count, capacity;
} sg_indices;

SG_NODISCARD sg_status sg_indices_add(sg_indices *indices, uint32_t index, sg_error *err);
void sg_indices_move(sg_indices *to, sg_indices *from); /* Replaces `to`, and leaves `from` {0}. */
bool sg_indices_contain(const sg_indices *indices, uint32_t index);
void sg_indices_write(const sg_indices *indices, sg_buf *out);
/* Replaces the contents. */
SG_NODISCARD sg_status sg_indices_read(sg_cursor *from, sg_indices *indices, sg_error *err);

#endif
