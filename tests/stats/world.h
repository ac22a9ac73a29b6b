/* The statistics service and its clients in one thread, on a simulated network and disk. Time passes only
 * when a client waits, and a seed decides when connections break and when the coordinator crashes. */
#ifndef SG_TESTS_STATS_WORLD_H
#define SG_TESTS_STATS_WORLD_H

#include "client/session.h"
#include "coordinator/stats/service.h"
#include "tests/support/test.h"

typedef struct {
    sg_blob *key, *value;
} stored_record;

/* Starts as {{seed}}, with any of the members up to `settings`. */
typedef struct {
    test_random random;
    double fault_rate;
    bool is_disk_full, forgets_outcomes; /* The latter is a planted bug: clients' records are not stored. */
    sg_stats_settings settings;

    sg_service service;
    sg_reply_gate gate;
    sg_computation computations[64]; /* They run at the next turn, unless they are held. */
    size_t n_computations;
    bool holds_computations;
    stored_record *records; /* In order of key. */
    size_t n_records, record_capacity;
    sg_changes committing;
    struct sim_channel *channels;
    sg_peer last_peer;
    size_t n_crashes, bytes_committed;
    size_t most_bytes_committed, most_records_deleted; /* By one commit. */
} world;

void world_start(world *self);
void world_release(world *self);
sg_client *world_client(world *self, const sg_client_options *options);
/* Loses all that is not committed, and starts the service again from the records. */
void world_crash(world *self);
sg_status world_try_crash(world *self);
void world_compute(world *self);
/* Commits until the service has nothing more to write or delete. */
void world_settle(world *self);
void world_store(world *self, sg_bytes key, sg_bytes value);
size_t world_stored_bytes(const world *self);
int64_t world_counter(const world *self, const char *name);
/* Hands the service a message from a connection of its own, and appends what it answers. */
void world_exchange(world *self, sg_peer peer, const sg_message *message, sg_outbox *replies);

#endif
