/* Keeps long work out of the coordinator's loop: computing, and freeing what is large. */
#ifndef SG_COORDINATOR_STATS_OFF_LOOP_H
#define SG_COORDINATOR_STATS_OFF_LOOP_H

#include "coordinator/core/service.h"

/* In bytes that are gone through: each of these takes about a millisecond. */
enum { SG_SORT_ALLOWANCE = 384 << 10, SG_COPY_ALLOWANCE = 2 << 20 };

/* Gives a long computation a thread of its own, and queues any other. The host must be able to compute. */
void sg_compute(const sg_service_host *host, size_t n_bytes, sg_computation computation);

/* What is waiting to be freed, perhaps on another thread. Starts as {0}. */
typedef struct {
    struct sg_trash_item *items;
    size_t count, capacity, n_bytes;
} sg_trash;

/* With `trash` NULL, it is freed at once. */
void sg_trash_add(sg_trash *trash, void (*destroy)(void *), void *object, size_t n_bytes);
void sg_trash_empty(sg_trash *trash, const sg_service_host *host);
void sg_trash_release(sg_trash *trash);

#endif
