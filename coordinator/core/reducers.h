/* What the coordinator knows of reducers: workers that merge other workers' partials.
 *
 * It offers some workers as reducers, each in a *slot*, and every worker dials them. A step uses only slots
 * to which all of its workers have a link, and as many as pay. With none, partials come to the coordinator.
 * Sets of slots have a bit for each. */
#ifndef SG_CORE_REDUCERS_H
#define SG_CORE_REDUCERS_H

#include "common/cluster/protocol.h"
#include "job/type.h"

enum { SG_MANY_WORKERS = 8 };

/* The bytes that a worker has received from anyone, and that the coordinator has from it. */
typedef struct {
    uint64_t to_worker, to_coordinator;
} sg_traffic;

typedef struct {
    uint64_t list_version, list_sequence; /* Of the last list that it was sent. */
    uint64_t linked, unlinked_ms;         /* The slots that it reaches, and when it last lost one. */
    uint64_t slot;                        /* Its own, as a set. */

    /* After a failure as a reducer it is not offered for a while. */
    uint64_t barred_until_ms;
    unsigned n_failures;
    char failure[640]; /* Until all reach it again. */

    /* In the step under way, if that has reducers. */
    bool has_counted; /* Its result. */
    uint64_t idle_ms, compute_us;

    uint64_t bytes_sent, bytes_received, messages_sent; /* To and from other workers, as it last reported. */
    sg_traffic before_job;
} sg_worker_links;

/* The time that steps took beyond their computing, and what they moved, with older steps counting less. */
typedef struct {
    double microseconds, amount;
} sg_measured_cost;

typedef struct {
    struct {
        struct sg_worker_state *worker;
        uint64_t version, offered_ms; /* Of the list that first had it. */
    } slots[SG_MAX_REDUCERS];
    uint64_t offered;
    uint64_t version, changed_ms, review_at_ms;
    size_t n_wanted;  /* The most that any step could have used. */
    size_t next_slot; /* Steps that need few take turns. */
    sg_measured_cost of_messages, of_bytes;
    uint64_t n_steps; /* That used reducers. */
} sg_reducers;

static inline size_t sg_count_slots(uint64_t slots)
{
    return (size_t)__builtin_popcountll(slots);
}

#endif
