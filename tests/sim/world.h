/* The inside of the simulator. */
#ifndef SG_TESTS_SIM_WORLD_H
#define SG_TESTS_SIM_WORLD_H

#include "common/cluster/position.h"
#include "tests/sim/sim.h"
#include "worker/core/core.h"

enum { SIM_CLIENT = SIM_MAX_WORKERS }; /* The node after the workers. */

typedef enum {
    /* For the coordinator. */
    EVENT_ARRIVE,
    EVENT_HANG_UP,
    EVENT_READ,
    EVENT_COMPUTE,
    EVENT_COMPUTED,
    EVENT_COMMIT,
    /* For a node. */
    EVENT_RECEIVE,
    EVENT_DIAL,
    EVENT_BROKEN,
    EVENT_TASK,
    EVENT_LINK_DIAL,
    EVENT_LINK_MESSAGE,
    EVENT_LINK_BROKEN,
    /* For a process that is not there. */
    EVENT_START_COORDINATOR,
    EVENT_START_WORKER,
    EVENT_PUT_RIGHT, /* The operator sees to it that the latest store serves. */
} event_kind;

/* How far a store had got, by the simulator's own count. Clusters are 1 and 2, or 0 for none. */
typedef struct {
    uint64_t cluster, restored_ms;
    size_t commit;  /* An index of `parents`. */
    uint64_t epoch; /* Of the coordinator that made it. */
} view;

typedef struct event {
    struct event *next;
    uint64_t at_ms;
    event_kind kind;
    int node;
    uint64_t life; /* The coordinator's epoch or the node's life that it is meant for; 0 is any. */
    sg_peer peer;
    sg_message message;
    view view; /* The sender's. */
    sg_read read;
} event;

/* A process that dials the coordinator. */
typedef struct {
    uint64_t life; /* 0 while it is dead. A worker's id. */
    uint64_t frozen_until_ms, stalled_until_ms, last_up_ms, last_down_ms;
    uint64_t hung_until_ms; /* No task of this life ends earlier. */
    sg_peer peer;           /* 0 while it has no connection. */
    uint64_t cluster, incarnation;
    view seen[3]; /* By cluster. */

    sim_worker_options options;
    char name[16], part[16], address[32];
    sg_table *table;
    sg_worker_core *core;
    sg_worker_effects effects;
    sg_task *task;
    uint64_t task_ms;
    uint64_t counted_ranks; /* In its present pass as a reducer. */
    uint64_t links[SG_MAX_REDUCERS],
        is_dialling; /* Each slot's connection, counted from 1; a bit for each. */
} node;

/* A connection between workers. Each pair is for the end that dialled, then the other. */
typedef struct {
    int ends[2];
    uint64_t lives[2];
    size_t slot;
    bool is_open;
    uint64_t last_ms[2]; /* Of the last arrival there. */
} worker_link;

typedef struct {
    sg_blob *key, *value;
} record;

typedef struct {
    record *records; /* By key. */
    size_t n_records, records_capacity;
    view last;
    bool may_stop, has_stopped; /* Its coordinator has met a later history; it has said so. */
} store;

/* What a client was told, and so must outlast any crash. */
typedef struct {
    uint64_t id, n_rounds_durable;
    bool has_succeeded;
} promise;

/* A job's latest step, as the coordinators' messages show it. */
typedef struct {
    uint64_t key;
    int64_t stamp;
    uint64_t epoch;
    uint64_t owners[SIM_N_FILES]; /* The worker that each shard was last assigned to. */
    unsigned times_merged[SIM_N_FILES];
    size_t n_reducers, n_results;
} job_step;

struct sim {
    sim_options options;
    test_random random;
    sim_faults faults;
    uint64_t now_ms, trace, n_lives, n_garbled_left, n_loads;
    event *events; /* By time, then by age. */
    size_t n_events;
    char violation[1200];
    sg_buf log;

    sg_coordinator *core; /* NULL while it is dead. */
    sg_coordinator_effects effects;
    sg_computation computation;
    uint64_t computation_ms; /* That each takes, if not 0. */
    uint64_t epoch, frozen_until_ms, disk_full_until_ms;
    uint64_t reads_stalled_until_ms[SG_READ_RECORDS + 1]; /* Those of each kind that start earlier. */
    sg_buf open_peers;                                    /* A byte for each connection there has been. */
    sg_changes uncommitted;
    uint64_t uncommitted_ticket;
    store stores[SIM_N_STORES], *store;
    sg_buf parents; /* For each commit to any store, the one before it, as a size_t. */
    uint64_t n_restores;
    bool must_stop, must_tell_loss; /* This coordinator; in this step. */

    node nodes[SIM_MAX_WORKERS + 1];
    int n_workers;
    sg_buf links; /* Each worker_link there has been. */
    uint64_t cut_until_ms[SIM_MAX_WORKERS][SIM_MAX_WORKERS];
    node *stepping;              /* Whose core is handling an event. */
    node *running;               /* Whose task is being run. */
    const sg_message *delivered; /* What the coordinator is handling. */

    uint64_t n_calls;
    bool is_answered;
    sg_message answer;
    sg_seen client_seen;

    bool is_unchecked;
    uint64_t n_steps;
    job_step *jobs; /* One for each key that a worker has been given. */
    size_t n_jobs, jobs_capacity;
    sg_buf keys; /* For each worker's id, the job key of its last assignment. */
    promise promises[SIM_MAX_JOBS];
    size_t n_promises;
};

static inline bool sim_chance(sim *cluster, double probability)
{
    return probability > 0 && random_unit(&cluster->random) < probability;
}

/* sim.c */
event *sim_schedule(sim *cluster, uint64_t at_ms, event_kind kind, int node_index, uint64_t life);
/* Handles the next event or tick that is due by then. False if there is none, or an invariant has broken. */
bool sim_next(sim *cluster, uint64_t until_ms);
void sim_step_coordinator(sim *cluster, sg_coordinator_event what);
void sim_step_worker(sim *cluster, node *worker, sg_worker_event what);
void sim_end_worker(sim *cluster, node *worker);
void sim_end_coordinator(sim *cluster);

/* network.c */
void sim_send_up(sim *cluster, node *from, const sg_message *message);
void sim_send_down(sim *cluster, sg_peer peer, const sg_message *message);
void sim_dial(sim *cluster, node *from);
void sim_hang_up(sim *cluster, node *from);
void sim_redial(sim *cluster, node *from);
void sim_break_all_links(sim *cluster); /* From the coordinator's end. */

bool sim_strikes(sim *cluster, double probability); /* While the budget for messages lasts. */
uint64_t sim_arrival_ms(sim *cluster, const node *end, uint64_t *last_ms);
uint64_t sim_random_delay_ms(sim *cluster);
void sim_maybe_garble(sim *cluster, sg_message *message);

/* links.c */
void sim_carry_out_links(sim *cluster, node *worker);
void sim_handle_link_event(sim *cluster, node *to, const event *due);
void sim_end_links(sim *cluster, node *worker);

/* disk.c */
void sim_start_commit(sim *cluster);
void sim_finish_commit(sim *cluster);
void sim_lose_or_keep_commit(sim *cluster);
void sim_start_reads(sim *cluster);
void sim_finish_read(sim *cluster, const sg_read *read);
void sim_delete_record(store *from, const char *key);
void sim_empty_store(store *emptied);
void sim_release_disk(sim *cluster);

/* stores.c */
void sim_note_commit(sim *cluster);
/* Whether the store in use has all that the client has seen. Any other must refuse it instead. */
bool sim_owes_promises(const sim *cluster);
void sim_note_heard(node *peer, const event *parcel);
void sim_note_delivery(sim *cluster, view seen);
void sim_check_fencing(sim *cluster, const sg_message *sent);

/* faults.c */
void sim_maybe_fault(sim *cluster);
bool sim_maybe_crash_at_commit(sim *cluster);

/* checks.c */
extern sim *sim_current;
void sim_violate(sim *cluster, const char *format, ...) SG_PRINTF(2);
void sim_check_order(sim *cluster, const sg_message *message);
void sim_check_promises(sim *cluster);
void sim_check_memory(sim *cluster);

#endif
