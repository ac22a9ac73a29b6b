/* The statistics server without its I/O: accumulators, metrics and parameters for any client. Its host loops:
 *
 *     receive(each message);  step(&effects);  commit effects.changes, if any;  send effects.outbox;
 *
 * and calls sg_stats_service_committed once those changes are durable. The service keeps one batch under way,
 * so commits group themselves, and it holds back each reply until all that the reply shows is durable. */
#ifndef SG_COORDINATOR_STATS_SERVICE_H
#define SG_COORDINATOR_STATS_SERVICE_H

#include "common/base/options.h"
#include "common/net/message.h"
#include "coordinator/store/changes.h"

/* All of the service's keys start with this. */
#define SG_STATS_KEY_PREFIX "stats/"

typedef struct {
    int64_t memory_mb; /* 0 is a quarter of machine_bytes. */
    int64_t max_slots, max_entries, max_clients;
    /* These are not options. */
    uint64_t machine_bytes; /* sg_memory_limit_bytes() */
    uint64_t seed;          /* Secret, and new at each start: client ids and hash functions come from it. */
    bool is_volatile;       /* There is no store: emit no changes, and reply at once. */
} sg_stats_settings;
extern const sg_option sg_stats_options[];

typedef struct sg_stats_service sg_stats_service;

SG_NODISCARD sg_status sg_stats_service_new(const sg_stats_settings *settings, sg_stats_service **out,
                                            sg_error *err);
void sg_stats_service_free(sg_stats_service *service); /* Accepts NULL. */
/* Before anything else, give it each of its stored records, in key order; then call ..._loaded. */
sg_record_visitor sg_stats_service_load;
SG_NODISCARD sg_status sg_stats_service_loaded(sg_stats_service *service, sg_error *err);

/* For every type from SG_TYPE_FIRST_STATS up. A bad request gets an error reply. */
void sg_stats_service_receive(sg_stats_service *service, sg_peer peer, const sg_message *message,
                              uint64_t now_ms);
void sg_stats_service_disconnected(sg_stats_service *service, sg_peer peer);
void sg_stats_service_committed(sg_stats_service *service);

typedef struct {
    sg_changes *changes; /* Appended to. */
    sg_outbox *outbox;   /* Appended to; these may leave at once. */
    bool wants_commit;   /* Set if this step appended changes. */
    uint64_t wake_at_ms; /* Set to when the next step is due, or UINT64_MAX. */
} sg_stats_effects;

/* Call it after any of the three above, best once for many messages. Cheap when there is nothing to do.
 * It fails only if memory ran out while a change was being recorded; the host must then stop. */
SG_NODISCARD sg_status sg_stats_service_step(sg_stats_service *service, uint64_t now_ms,
                                             sg_stats_effects *effects, sg_error *err);
/* Its section of `statgrove status`: an object of counters. NULL if memory is short. */
json_t *sg_stats_service_status(const sg_stats_service *service);

#endif
