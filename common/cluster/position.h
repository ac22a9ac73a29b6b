/* Positions in a store's history, and what a worker or a client remembers of them. No I/O.
 *
 * Each message of a coordinator has the position of its last commit, and each message to it has the latest
 * that its sender has seen. coordinator/core/fencing.c compares them. */
#ifndef SG_CLUSTER_POSITION_H
#define SG_CLUSTER_POSITION_H

#include "common/net/message.h"

/* The stored form. */
void sg_position_write(const sg_position *position, sg_buf *out);
SG_NODISCARD sg_status sg_position_read(sg_bytes bytes, sg_position *out, sg_error *err);

/* The latest position of each cluster that has answered lately, the present one first. Starts as {0}. */
typedef struct {
    sg_position latest[4];
} sg_seen;

static inline sg_position sg_seen_position(const sg_seen *seen)
{
    return seen->latest[0];
}

/* For each message from a coordinator, before it is acted on. SG_ELOST if that has a restored or another
 * store, which serves the next request. SG_ESUPERSEDED if its history is earlier than one that was seen. */
SG_NODISCARD sg_status sg_seen_note(sg_seen *seen, const sg_message *message, sg_error *err);
/* After a refusal: forgets the commits that the refusing coordinator made, which must not stop the one that
 * has superseded it. Only for a peer that loses nothing with them. */
void sg_seen_disown(sg_seen *seen, const sg_message *refusal);

#endif
