/* A group in one thread: the real cores of its members, their coordinators and a worker, with models of etcd,
 * the disks and the network. Clients record what they see. The same seed gives the same run. */
#ifndef SG_TESTS_SIM_GROUP_H
#define SG_TESTS_SIM_GROUP_H

#include "coordinator/group/state.h"
#include "coordinator/stats/service.h"
#include "tests/sim/disk.h"
#include "tests/sim/history.h"

enum { GROUP_FAILOVER_MS = 400, GROUP_MAX_MEMBERS = 3 };
/* The members come first among the hosts. */
enum {
    HOST_CLIENTS = GROUP_MAX_MEMBERS,
    HOST_OPERATOR = HOST_CLIENTS + SIM_N_HISTORIES,
    HOST_WORKER,
    HOST_ETCD,
    N_HOSTS
};

typedef enum {
    GROUP_NO_BUG,
    GROUP_BUG_EARLY_ACKNOWLEDGEMENT,
    GROUP_BUG_STALE_LEADER,
    GROUP_BUG_NO_CONFIRMATION
} group_bug;

typedef struct group_sim group_sim;
typedef struct host host;

typedef struct group_event {
    struct group_event *next;
    uint64_t at_ms, life;
    host *at; /* It waits while this is frozen, and is dropped if that life has ended. */
    void (*handle)(group_sim *world, host *at, struct group_event *due);
    host *caller; /* Who waits for an answer from etcd, if anyone does. */
    uint64_t caller_life, number;
    sg_read read;
    sg_buf bytes, expected;
    sg_changes records;
    sg_net_event net;
} group_event;

typedef struct {
    store data;
    uint64_t id, epoch, cluster, restored_ms; /* The id is 0 if there is no store. */
    bool is_damaged;
} disk;

struct host {
    uint64_t life; /* 0 while it is dead. */
    uint64_t frozen_until_ms, wake_at_ms;
    void (*tick)(group_sim *world, host *self);
    void (*receive)(group_sim *world, host *self, const sg_net_event *net);
    sg_peer link;     /* The connection that it has dialled, or 0. */
    uint64_t n_dials; /* Tells a dial that is under way from later ones. */

    /* A member. */
    char endpoint[8];
    sg_group *group;
    sg_group_effects *role;
    uint64_t told_epoch, core_epoch, loading_epoch;
    host *leader;
    sg_coordinator *core;
    sg_service stats;
    sg_coordinator_effects effects;
    sg_computation computation;
    disk disk, copy, image;
    uint64_t disk_full_until_ms, disk_hung_until_ms, n_commits, n_copies;
    sg_changes commit;
    bool is_committing, is_copy;
    bool was_set_back; /* To its image, while it was listed as up to date. */
    sg_copy_part part;
    sg_error refusal; /* Why it last ended by itself. */

    /* A client, or the worker. */
    bool is_loyal; /* It stays with its coordinator until the connection ends. */
    bool only_reads, sends_position, has_created;
    uint64_t id, n_writes, n_requests, link_epoch, look_at_ms, call_at_ms, max_pause_ms;
    int64_t stamp;
    sg_seen seen;
    sg_message request; /* Of type 0 while none is under way. */
    history *history;
    sg_worker_core *worker;
    sg_worker_effects worker_effects;
    sg_task *task;
};

/* Messages arrive in order, and wait while the hosts are cut off from each other. */
typedef struct {
    host *ends[2]; /* The one that dialled, and the member. */
    uint64_t lives[2], last_arrival_ms[2];
    bool is_open[2];
} connection;

typedef struct {
    uint64_t seed;
    int n_members;
    size_t part_bytes;
    bool has_job;
    group_bug bug;
} group_options;

struct group_sim {
    group_options options;
    sim *base; /* Never run. It has the clock, the log and the violation. */
    test_random random;
    group_event *events;
    host hosts[N_HOSTS];
    uint64_t cut_until_ms[N_HOSTS][N_HOSTS]; /* From, to. */
    connection *connections;                 /* By peer. */
    size_t n_connections, connections_capacity;

    sg_buf etcd_value;
    int64_t etcd_revision, n_etcd_changes; /* The revision is 0 while there is no key. */
    double slow_etcd;                      /* The chance that a call takes too long. */

    history histories[SIM_N_HISTORIES];
    uint64_t n_moments, last_end_ms;
    bool is_quiet; /* Clients start no more calls. */
    bool wants_hand_over;
    sg_error hand_over_failure;
    uint64_t job;
    sg_buf model;
};

static inline uint64_t group_now(const group_sim *world)
{
    return world->base->now_ms;
}

static inline uint64_t group_random(group_sim *world, uint64_t limit)
{
    return random_below(&world->random, limit);
}

#define GROUP_MUST(world, call)                                                                              \
    ((call) == SG_OK ? (void)0 : sim_violate((world)->base, "%s: %s", #call, test_error.message))

/* group.c. No member runs at first. Only the newest world may be run. */
group_sim *group_new(group_options options);
void group_free(group_sim *world);
group_event *group_schedule(group_sim *world, uint64_t delay_ms, host *at,
                            void (*handle)(group_sim *, host *, group_event *));
void group_run_for(group_sim *world, uint64_t ms);
/* Whether it came true within the time. */
bool group_run_until(group_sim *world, bool (*condition)(group_sim *), uint64_t ms);
bool group_can_reach(const group_sim *world, const host *a,
                     const host *b); /* Both ways, and neither is frozen. */
void group_cut(group_sim *world, const host *a, const host *b, uint64_t ms); /* Both ways. */
void group_connect(group_sim *world, host *from, host *member);
void group_send(group_sim *world, host *from, sg_peer peer, const sg_message *message);
void group_close(group_sim *world, host *from, sg_peer peer, bool tells_self);
void group_close_accepted(group_sim *world, host *member, bool tells_self);

/* group_etcd.c */
void group_call_etcd(group_sim *world, host *member);
sg_membership group_membership(const group_sim *world); /* All zero if there is none. */

/* group_disks.c */
sg_store_info group_describe_disk(const disk *described);
sg_Batch group_last_batch(const disk *read);
void group_copy_disk(disk *to, const disk *from); /* From {0}, it empties it. */
void group_start_commit(group_sim *world, host *member);
void group_lose_or_keep_commit(group_sim *world, host *member);
void group_start_read(group_sim *world, host *member);

/* group_members.c */
void group_start(group_sim *world, host *member); /* Does nothing to one that runs. */
void group_kill(group_sim *world, host *member);
void group_step(group_sim *world, host *member, sg_group_event what);
host *group_leader(group_sim *world); /* The one that serves the latest epoch, or NULL. */
/* One serves, and all the others that run are up to date. */
bool group_is_settled(group_sim *world);

/* group_clients.c */
void group_start_clients(group_sim *world);
void group_release_clients(group_sim *world);
bool group_are_clients_done(group_sim *world);

#endif
