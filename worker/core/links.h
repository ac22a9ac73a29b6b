/* A worker's links: to the reducers that its coordinator has named, and from workers for which it is one. No
 * I/O. */
#ifndef SG_WORKER_LINKS_H
#define SG_WORKER_LINKS_H

#include "worker/core/core.h"

/* Starts as {.own_id = ...}. Sets of slots have a bit for each. */
typedef struct {
    uint64_t own_id;
    uint64_t version; /* Of the coordinator's list. */
    sg_Reducer reducers[SG_MAX_REDUCERS];
    uint64_t listed, linked;
    struct {
        uint64_t id;
        sg_peer peer;
    } * callers; /* The workers that have dialled this one. */
    size_t n_callers, callers_capacity;
    uint64_t bytes_sent, bytes_received, messages_sent;
} sg_reducer_links;

/* Takes a newer list. Adds the slots whose link must be replaced to *redial. */
SG_NODISCARD sg_status sg_links_take_list(sg_reducer_links *links, const sg_message *message,
                                          uint64_t *redial, sg_error *err);

/* For each event of another worker's connection: opens and closes links. */
void sg_links_hear(sg_reducer_links *links, const sg_worker_event *event, sg_outbox *send);
void sg_links_post(sg_reducer_links *links, sg_peer peer, sg_message *message, const pb_msgdesc_t *fields,
                   const void *body, sg_outbox *send);
/* Passes a step on to the workers that it names. */
void sg_links_relay(sg_reducer_links *links, const sg_Step *step, sg_blob *request, sg_outbox *send);

#endif
