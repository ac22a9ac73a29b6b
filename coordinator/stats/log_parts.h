/* The records that hold a generation's log, and their removal. Numbers in keys are 8 bytes, big-endian.
 *
 *     "stats/e" id generation part    up to 1 MiB of the log
 *     "stats/d" id generation         the part below which all are dead, and whether that is the whole log
 *
 * Deleting a long log at once would hold up every other write. So one small record declares it dead, and its
 * parts go a few with each commit. Parts that are written ahead of their time are dead until then too. */
#ifndef SG_COORDINATOR_STATS_LOG_PARTS_H
#define SG_COORDINATOR_STATS_LOG_PARTS_H

#include "coordinator/store/changes.h"

#define SG_STATS_KEY_PREFIX "stats/"
#define SG_ENTRY_KEY_PREFIX SG_STATS_KEY_PREFIX "e"
#define SG_DEAD_KEY_PREFIX SG_STATS_KEY_PREFIX "d"

/* The live parts of one log are `first` to `end` - 1. */
typedef struct {
    uint64_t id, generation, first, end;
} sg_log_parts;

/* Changes the record whose key is the prefix and the path. With no value, deletes all that start so. */
void sg_stats_change(sg_changes *changes, const char *prefix, const uint64_t *path, size_t depth,
                     sg_buf *value);
/* Appends bytes of `owner` to the log, without a copy. */
void sg_log_parts_append(sg_log_parts *parts, sg_blob *owner, sg_bytes bytes, sg_changes *changes);
/* Declares the log dead, or alive again, and deletes nothing. */
void sg_log_parts_set_dead(const sg_log_parts *parts, bool is_dead, sg_changes *changes);

/* The dead parts that are still stored. Starts as {0}. */
typedef struct {
    struct sg_dead_parts *dead;
    struct sg_dead_parts *loading; /* The first that a record yet to be loaded may belong to. */
} sg_garbage;

void sg_garbage_release(sg_garbage *garbage);
/* The whole log goes, with any other record under its id and generation. */
void sg_garbage_add(sg_garbage *garbage, const sg_log_parts *parts, sg_changes *changes);
/* The parts below `first` go. If that is all of them, their numbers may start again. */
void sg_garbage_trim(sg_garbage *garbage, sg_log_parts *parts, uint64_t first, sg_changes *changes);
/* Deletes some: more than this commit adds, of which `n_added` is a bound. */
void sg_garbage_collect(sg_garbage *garbage, size_t n_added, sg_changes *changes);

/* The key comes without SG_DEAD_KEY_PREFIX. Raises *last_id to the record's. */
SG_NODISCARD sg_status sg_garbage_load(sg_garbage *garbage, sg_cursor key, sg_bytes value, uint64_t *last_id,
                                       sg_error *err);
/* For each stored part, in key order: the number of its log's first live part, or UINT64_MAX if it is dead.
 */
uint64_t sg_garbage_meet(sg_garbage *garbage, uint64_t id, uint64_t generation, uint64_t part);

#endif
