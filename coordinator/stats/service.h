/* The statistics server without its I/O: accumulators, metrics and parameters for any client.
 *
 *     service.c    takes messages, and holds each reply back until all that it shows is durable
 *     sessions.c   client ids, and the outcomes that a resent write gets again
 *     add.c, writes.c, reads.c, waits.c, leases.c   the operations
 *     ahead.c, off_loop.c          how a large request holds up no other
 *     job_container.c              a job's model and metrics, as entries
 *     registry.c, entry.c, containers.c   the named things and their memory
 *     reply_contents.c     entries as replies show them; large ones are sorted on another thread
 *     journal.c, replay.c, log_parts.c, format1.c   their records in the store
 */
#ifndef SG_COORDINATOR_STATS_SERVICE_H
#define SG_COORDINATOR_STATS_SERVICE_H

#include "common/base/options.h"
#include "coordinator/core/service.h"

typedef struct {
    int64_t memory_mb; /* 0 is a quarter of machine_bytes. */
    int64_t max_slots, max_entries, max_clients;
    /* These are not options. */
    uint64_t machine_bytes; /* sg_memory_limit_bytes() */
    uint64_t seed;          /* Secret, and new at each start: client ids and hash functions come from it. */
    bool is_volatile;       /* There is no store: emit no changes, and reply at once. */
    void (*compute_long)(void *long_context, sg_computation computation); /* For the sg_service_host. */
    void *long_context;
} sg_stats_settings;
extern const sg_option sg_stats_options[];

/* *out is {0} on failure. */
SG_NODISCARD sg_status sg_stats_service_new(const sg_stats_settings *settings, sg_service *out,
                                            sg_error *err);
void sg_stats_service_free(sg_service *interface); /* Accepts {0}. */

#endif
