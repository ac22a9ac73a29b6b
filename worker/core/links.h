/* A worker's links to the reducers that its coordinator has named. No I/O. */
#ifndef SG_WORKER_LINKS_H
#define SG_WORKER_LINKS_H

#include "common/cluster/protocol.h"

/* Starts as {0}. Sets of slots have a bit for each. */
typedef struct {
    uint64_t version; /* Of the coordinator's list. */
    sg_Reducer reducers[SG_MAX_REDUCERS];
    uint64_t listed, linked;
} sg_reducer_links;

/* Takes a newer list. Adds the slots whose link must be replaced to *redial. */
SG_NODISCARD sg_status sg_links_take_list(sg_reducer_links *links, const sg_message *message, uint64_t own_id,
                                          uint64_t *redial, sg_error *err);

static inline sg_peer sg_peer_of_slot(size_t slot)
{
    return SG_FIRST_DIALED_PEER + slot;
}

static inline bool sg_peer_is_dialed(sg_peer peer)
{
    return peer >= SG_FIRST_DIALED_PEER && peer < SG_FIRST_ACCEPTED_PEER;
}

#endif
