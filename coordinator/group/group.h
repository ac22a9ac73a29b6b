/* The core of a group's member. It stands between the coordinator's core and that core's peers and store, and
 * like it has no socket, file, clock or thread. One thread at a time. See docs/internals/groups.md.
 *
 *     group.c      turns events into calls on the rest
 *     election.c   reads and swaps the membership in etcd
 *     leader.c     keeps track of the standbys, and sends them batches and copies
 *     standby.c    takes those
 *     commits.c    writes the store, and decides when a batch is acknowledged
 *     requests.c   holds requests until the standbys have confirmed the leader; the hand-over
 *     status.c     the status, and what makes a member unhealthy
 */
#ifndef SG_GROUP_GROUP_H
#define SG_GROUP_GROUP_H

#include "coordinator/core/coordinator.h"
#include "coordinator/group/membership.h"
#include "coordinator/store/store.h"
#include "group.pb.h"

#define SG_GROUP_BATCH_KEY "group/batch"
#define SG_LEADER_PEER UINT64_MAX /* A standby's connection to the leader. */

typedef struct sg_group sg_group;

typedef struct {
    const char *name;     /* Borrowed. */
    const char *endpoint; /* Where the others reach this member. */
    uint64_t incarnation; /* Random. */
    /* A standby takes over after so long a silence, and the leader drops a standby after half of it. */
    uint64_t failover_ms;
    /* The size of a copy's parts. What is in flight and what is kept for standbys are multiples of it. */
    size_t part_bytes;
    sg_store_info store;
    sg_Batch last_batch; /* The store's. */
} sg_group_config;

typedef enum {
    SG_GROUP_TICK,   /* After each turn's other events, and at wake_at_ms. */
    SG_GROUP_ETCD,   /* effects.etcd has ended: value and revision, or error. */
    SG_GROUP_STORED, /* effects.commit has ended: store, and error if it was part of a copy that failed. */
    SG_GROUP_STORE_FAILING, /* error. The store goes on trying. */
    SG_GROUP_READ,    /* effects.read has ended: changes, which are none at the store's end; or error. */
    SG_GROUP_LOADED,  /* The coordinator's core for effects.serving_epoch is ready. */
    SG_GROUP_SUBMIT,  /* That core wants a commit: changes, which are taken, and ticket. */
    SG_GROUP_REFUSED, /* The leader cannot be followed, as with another cluster key: error. */
    SG_GROUP_STOP,    /* Hand over, or finish the commits. Then effects.has_stopped. */
} sg_group_event_kind;

typedef struct {
    sg_group_event_kind kind;
    sg_bytes value;
    int64_t revision;
    const sg_store_info *store;
    sg_changes *changes;
    uint64_t ticket;
    const sg_error *error;
} sg_group_event;

/* The caller takes out what it has dealt with, and clears its `is_due`. Of each kind one is under way at
 * most. */
typedef struct {
    sg_outbox send; /* A message of type 0 ends its connection. */
    struct {
        bool is_due;
        char endpoint[SG_ENDPOINT_SIZE]; /* SG_LEADER_PEER hangs up, then dials this unless it is empty. */
    } dial;
    struct {
        bool is_due;
        sg_buf value; /* Swapped in if the key is as it was seen. If it is empty, the key is only read. */
        int64_t seen_revision;
        sg_buf seen_value; /* This stays the member's, and is not changed during a call. */
    } etcd;
    struct {
        bool is_due, is_copy;
        sg_changes changes;
        sg_copy_part part;
        uint64_t epoch; /* For sg_store_raise_epoch. */
    } commit;
    struct {
        bool is_due;
        sg_buf after; /* For sg_store_read_after, with part_bytes. */
    } read;

    /* These are states. When the first changes, every connection must end. */
    uint64_t leading_epoch; /* 0 for a standby. */
    /* If not 0, load a coordinator's core from the store, with this epoch and term. Step no other. */
    uint64_t serving_epoch, term;
    bool has_stopped;
    uint64_t wake_at_ms;
} sg_group_effects;

/* From a store's record under SG_GROUP_BATCH_KEY, which may be empty. */
SG_NODISCARD sg_status sg_group_read_batch(sg_bytes record, sg_Batch *out, sg_error *err);
/* Whether a store has been a member's since it was last restored or promoted, so that another may have more.
 */
bool sg_group_has_used(const sg_store_info *store, sg_Batch last);

SG_NODISCARD sg_status sg_group_new(const sg_group_config *config, uint64_t now_ms, sg_group **out,
                                    sg_error *err);
void sg_group_free(sg_group *group); /* Accepts NULL. */
sg_group_effects *sg_group_effects_of(sg_group *group);

/* After a failure of any of these three, such as a store that does not belong in the group, only free it. */
SG_NODISCARD sg_status sg_group_step(sg_group *group, const sg_group_event *event, uint64_t now_ms,
                                     sg_error *err);
/* For all that comes from the network. If *passes, the caller gives it to the coordinator's core at once. */
SG_NODISCARD sg_status sg_group_receive(sg_group *group, const sg_net_event *event, uint64_t now_ms,
                                        bool *passes, sg_error *err);
/* Gives an event that the coordinator's core is to have now, or else a tick. Call it until then, after each
 * SG_GROUP_TICK. The event may point to *message, which the caller releases. */
SG_NODISCARD sg_status sg_group_next(sg_group *group, sg_coordinator_event *event, sg_message *message,
                                     sg_error *err);

/* Adds the section "group" and its problems to a result of sg_coordinator_status. */
void sg_group_extend_status(const sg_group *group, json_t *status);

#endif
