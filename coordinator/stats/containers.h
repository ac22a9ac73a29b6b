/* What each container holds, and its memory limit. A limit outlasts the entries, in the record "stats/l"
 * name.
 */
#ifndef SG_COORDINATOR_STATS_CONTAINERS_H
#define SG_COORDINATOR_STATS_CONTAINERS_H

#include <jansson.h>

#include "coordinator/stats/log_parts.h"
#include "coordinator/store/table.h"

#define SG_LIMIT_KEY_PREFIX SG_STATS_KEY_PREFIX "l"

/* It exists while it has entries or a limit. */
typedef struct sg_container {
    UT_hash_handle hh;
    struct sg_container *prev, *next; /* Among those with a limit. */
    size_t n_entries, used_bytes, limit_bytes;
    size_t prepared_bytes; /* By the write under way. */
    char name[];
} sg_container;

/* Starts as {0}. Names must have been checked. */
typedef struct {
    sg_container *by_name, *limited;
    size_t n_limited;
    uint64_t seed;
} sg_containers;

void sg_containers_release(sg_containers *containers);
sg_container *sg_containers_find(const sg_containers *containers, sg_bytes name);
/* Counts one more entry in it. NULL if memory is short. */
sg_container *sg_containers_enter(sg_containers *containers, sg_bytes name);
void sg_containers_leave(sg_containers *containers, sg_container *container);
/* 0 removes the limit. `changes` gets its record, unless it is NULL. */
SG_NODISCARD sg_status sg_containers_limit(sg_containers *containers, sg_bytes name, size_t limit_bytes,
                                           sg_changes *changes, sg_error *err);
/* The key comes without SG_LIMIT_KEY_PREFIX. */
SG_NODISCARD sg_status sg_containers_load(sg_containers *containers, sg_cursor key, sg_bytes value,
                                          sg_error *err);
/* For the status: the first hundred that have a limit. */
json_t *sg_containers_status(const sg_containers *containers);

#endif
