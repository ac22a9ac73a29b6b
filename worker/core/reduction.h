/* A worker's share in a step that reducers merge. No I/O.
 *
 * It sends each reducer its part of the partial, and answers the requests that reducers make in turn. If it
 * is a reducer itself, it also counts each worker's part once, and has them merged. Nothing is sent twice:
 * when a message is lost the step stalls, and the coordinator starts the round anew. */
#ifndef SG_WORKER_REDUCTION_H
#define SG_WORKER_REDUCTION_H

#include "worker/core/links.h"
#include "worker/core/task.h"

/* A message of another worker, or of this one if the peer is 0. */
typedef struct {
    sg_peer peer;
    uint64_t sender;
    sg_Part header;
    sg_blob *bytes;
} sg_part_message;

typedef struct {
    sg_part_message *items;
    size_t count, capacity;
} sg_part_messages;

/* Starts as {0} but for the first two. */
typedef struct {
    sg_reducer_links *links;
    uint64_t incarnation;

    sg_Step step; /* Names no reducers unless such a step is under way. */
    size_t n_parts;
    uint32_t passes_answered[SG_MAX_REDUCERS]; /* By part. */
    sg_part_messages requests;                 /* Of reducers, yet to be answered. */
    sg_part_message answering;

    /* As a reducer. A pass is the step's partials, or the answers to one of its own requests. */
    size_t own_part;        /* SIZE_MAX if it is none. */
    sg_accumulator counted; /* Its stamp is the pass, and its shards are the workers' ranks. */
    sg_part_messages senders, inputs;
    sg_buf compute_times;
    uint64_t input_bytes;

    sg_part_messages early; /* Parts that came before their step. */
} sg_worker_reduction;

/* Ends the step under way, if any. */
void sg_reduction_drop(sg_worker_reduction *self);
void sg_reduction_release(sg_worker_reduction *self);
/* These return false if memory is short. */
bool sg_reduction_start(sg_worker_reduction *self, const sg_Step *step);
/* A PART or an ASK. `latest_stamp` is that of the worker's latest request. */
bool sg_reduction_receive(sg_worker_reduction *self, sg_peer peer, const sg_message *message,
                          int64_t latest_stamp);

/* Sets up the next merge or answer, once the step's own task is done. False if there is none for now. */
bool sg_reduction_next_task(sg_worker_reduction *self, sg_task *task);
/* Passes on what a task has made. If that is the reducer's result, it fills in *result and *bulk instead, and
 * returns true. */
bool sg_reduction_take_outcome(sg_worker_reduction *self, sg_task *task, uint64_t compute_us, sg_outbox *send,
                               sg_Result *result, sg_blob **bulk);

#endif
