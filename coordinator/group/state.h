/* The inside of a group's member. */
#ifndef SG_GROUP_STATE_H
#define SG_GROUP_STATE_H

#include <inttypes.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "coordinator/group/backlog.h"
#include "coordinator/group/group.h"

/* In parts: what may be in flight to a standby, what is kept for one that may return, and how far behind one
 * may fall before commits wait for it. */
enum { SG_WINDOW_PARTS = 2, SG_KEPT_PARTS = 4, SG_MAX_LAG_PARTS = 16 };

typedef enum {
    SG_STANDBY_NEEDS_COPY, /* It must first be dropped from the membership, since a copy replaces its store.
                            */
    SG_STANDBY_COPYING,
    SG_STANDBY_INSTALLING, /* It has been sent a whole copy, and will join again. */
    SG_STANDBY_STREAMING,  /* Its store is an earlier state of the leader's. */
} sg_standby_phase;

/* A standby that has joined, as its leader sees it. */
typedef struct {
    sg_group_member member;
    uint64_t incarnation;
    sg_peer peer;
    sg_standby_phase phase;
    bool is_awaited; /* It has been sent every batch once, so commits wait for it. */
    bool is_ahead;   /* It is up to date and has more than this member, which has not served yet. */
    uint64_t sent_batch, sent_bytes;
    sg_Ack ack;
    uint64_t joined_ms, heard_ms, progress_ms;
    struct {
        bool keeps_old, has_read_all;
        sg_buf last_key;
        uint64_t read_bytes;
        uint64_t until_batch;     /* No part shows a later one. */
        uint64_t next_part_bytes; /* Once sent_bytes reaches this, a part goes before more batches. */
    } copy;
} sg_standby;

typedef struct sg_held_request {
    struct sg_held_request *prev, *next;
    sg_peer peer;
    uint64_t heartbeat; /* The first to be sent after it came. */
    sg_message message; /* Of type 0 for the end of the connection. */
} sg_held_request;

/* All zero in a standby. */
typedef struct {
    sg_standby standbys[SG_MAX_COORDINATORS - 1];
    size_t n_standbys;
    sg_group_members expected; /* Up to date when the epoch began, and not heard from since. */
    sg_group_members proposed; /* Named in a swap that may yet take effect. */
    bool is_in_doubt;          /* There is such a swap. */
    bool is_needed;            /* A request waits for the membership to say that the group is not empty. */
    bool is_loaded;
    uint64_t started_ms, unblocked_ms, heartbeat_at_ms, read_at_ms;
    uint64_t heartbeat, wanted_heartbeat; /* The last that was sent, and the last that someone waits for. */
    uint64_t rewrite_heartbeat;           /* Once this is confirmed, it may put a lost membership back. */
    sg_peer reading_for;

    sg_changes changes;            /* For the next batch. */
    uint64_t ticket, batch_ticket; /* The core's latest, and the one that the last batch covers. */
    uint64_t acknowledged_batch, acknowledged_ticket, told_ticket;
    bool must_tell_failure;
    sg_held_request *held; /* Oldest first. */

    struct {
        bool is_under_way;
        sg_peer peer; /* 0 if nobody asked. */
        sg_message reply;
        char to[SG_ENDPOINT_SIZE];
        int n_checkpoints;
        bool is_swapping;
        uint64_t deadline_ms;
    } hand_over;
} sg_leading;

/* A standby's link to the leader. */
typedef struct {
    uint64_t epoch; /* 0 while it dials nobody. */
    bool is_connected, has_joined, has_heard, owes_ack;
    bool is_copying, keeps_old, has_copied;
    uint64_t dialled_ms, ack_at_ms;
    uint64_t heartbeat, received_bytes, stored_bytes;
} sg_upstream;

/* Changes for the store, and the state that they lead to. */
typedef struct {
    bool exists, is_copy;
    sg_copy_part part;
    sg_Batch batch;
    uint64_t received_bytes;
} sg_commit;

struct sg_group {
    sg_group_config config;
    sg_group_effects effects;
    sg_error fatal;
    /* This clock stands still while the process does, so that a pause of its own is not taken for another's.
     */
    uint64_t now_ms, outer_ms;
    uint64_t stop_by_ms; /* 0 unless it is stopping. */

    sg_group_member self;
    sg_store_info store;
    uint64_t stored_batch;
    sg_backlog backlog; /* It ends with the last batch that is in the store or on its way there. */
    sg_changes next_changes;
    sg_commit next_commit, commit; /* The second is under way. */
    uint64_t commit_deadline_ms;
    sg_error store_failure, copy_failure;
    bool is_reading;

    sg_membership membership;          /* The latest that was read. Its epoch is 0 before the first. */
    bool has_read, is_membership_lost; /* Lost: etcd now has none, or an earlier one. */
    bool is_key_free;                  /* An empty store could found a group there, or has. */
    bool is_key_reserved;              /* See SG_RESERVATION. */
    uint64_t key_changed_ms;
    bool is_calling_etcd;
    uint64_t etcd_ended_ms;
    sg_error etcd_failure;
    uint64_t led_epoch; /* No epoch is led twice. */

    uint64_t leader_heard_ms, take_over_ms, dial_at_ms;
    sg_error
        refusal; /* The leader's. It stands until the leader is heard, or has not repeated it for long. */
    uint64_t refused_ms;
    sg_error logged_problem;
    sg_upstream upstream;
    sg_leading leading;
};

static inline uint64_t sg_group_heartbeat_ms(const sg_group *group)
{
    return group->config.failover_ms / 8 + 1;
}

/* How long a disk may take over so many bytes before it counts as stuck. */
static inline uint64_t sg_group_disk_patience_ms(const sg_group *group, uint64_t n_bytes)
{
    enum { SLOWEST_BYTES_A_MS = 5000 };
    return 2 * group->config.failover_ms + n_bytes / SLOWEST_BYTES_A_MS;
}

static inline bool sg_group_is_store_idle(const sg_group *group)
{
    return !group->commit.exists && !group->next_commit.exists;
}

static inline uint64_t sg_group_last_batch(const sg_group *group)
{
    return sg_backlog_last(&group->backlog).number;
}

static inline bool sg_group_was_member(const sg_group *group)
{
    return sg_group_has_used(&group->store, sg_backlog_last(&group->backlog));
}

static inline const char *sg_group_leader(const sg_group *group)
{
    return group->membership.up_to_date.items[0].endpoint;
}

/* group.c */
void sg_group_out_of_memory(sg_group *group);
void sg_group_wake_by(sg_group *group, uint64_t at_ms);
/* `fields` and `body` may be NULL. */
void sg_group_send(sg_group *group, sg_peer peer, sg_GroupType type, const pb_msgdesc_t *fields,
                   const void *body, sg_blob *bulk);
/* The number alone does not tell, since a group starts again from 1 when etcd has lost its key. */
bool sg_group_is_of_this_epoch(const sg_group *group, const sg_message *message);
/* NULL if memory is short. */
sg_blob *sg_group_encode(sg_group *group, const sg_changes *changes);
/* Whether this member has every acknowledged batch, as far as it knows. */
bool sg_group_is_up_to_date(const sg_group *group);
/* Whether its store was restored or promoted after the group's. */
bool sg_group_is_promoted(const sg_group *group);

/* election.c */
void sg_election_answered(sg_group *group, const sg_group_event *event);
void sg_election_advance(sg_group *group);

/* leader.c */
void sg_leader_start(sg_group *group);
void sg_leader_stop(sg_group *group);
sg_standby *sg_leader_find(const sg_group *group, sg_peer peer);
/* The member's, if it streams and has every acknowledged batch. */
const sg_standby *sg_leader_find_up_to_date(const sg_group *group, const sg_group_member *member);
/* The other members that the membership names or may come to name. Any of them may take over. */
sg_group_members sg_leader_listed(const sg_group *group);
/* Whether each of those, and each other standby that commits wait for, has the batch on its disk. */
bool sg_group_standbys_have(const sg_group *group, uint64_t batch);
/* The last heartbeat that each of those has answered. */
uint64_t sg_leader_confirmed(const sg_group *group);
bool sg_leader_is_too_far_ahead(const sg_group *group);
void sg_leader_receive(sg_group *group, const sg_net_event *event);
void sg_leader_read_ended(sg_group *group, const sg_changes *records, const sg_error *error);
void sg_leader_advance(sg_group *group);
void sg_leader_tick(sg_group *group);

/* standby.c */
void sg_standby_receive(sg_group *group, const sg_net_event *event);
void sg_standby_hang_up(sg_group *group);
void sg_standby_heard(sg_group *group); /* From the leader, or of a new one. */
void sg_standby_refused(sg_group *group, const sg_error *reason);
void sg_standby_advance(sg_group *group);
void sg_standby_tick(sg_group *group);

/* commits.c */
void sg_commits_ended(sg_group *group, const sg_store_info *store, const sg_error *copy_failure);
void sg_commits_failing(sg_group *group, const sg_error *error);
void sg_commits_advance(sg_group *group);
/* Whether the leader's core has been told that all that it submitted is durable. */
bool sg_commits_are_done(const sg_group *group);

/* requests.c */
/* True if the event need not wait. Otherwise it is held. */
bool sg_group_admit(sg_group *group, const sg_net_event *event);
void sg_group_take_next(sg_group *group, sg_coordinator_event *event, sg_message *message);
void sg_group_drop_held(sg_group *group);
/* The standby that can take over now, or NULL. `to` may be empty for any. */
const sg_standby *sg_hand_over_successor(const sg_group *group, const char *to);
bool sg_hand_over_is_drained(const sg_group *group);
void sg_hand_over_fail(sg_group *group, const sg_error *reason);
void sg_hand_over_advance(sg_group *group);

/* status.c. Says once why a standby has had no leader for a while. */
void sg_group_log_wait(sg_group *group);

#endif
