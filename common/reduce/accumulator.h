/* The rules that every accumulator obeys, the trainer's and a user's alike: an update counts only under the
 * current stamp, a shard counts once a stamp, and a flush moves the stamp. What is summed is up to the sink.
 */
#ifndef SG_REDUCE_ACCUMULATOR_H
#define SG_REDUCE_ACCUMULATOR_H

#include "common/base/bytes.h"

enum { SG_MAX_SHARDS = 1 << 20 };

/* Where partials are summed. `merge` must check what it reads. If it is NULL, updates only count. */
typedef struct {
    sg_status (*merge)(void *sum, sg_bytes partial, sg_error *err);
    void *sum;
} sg_sink;

typedef struct {
    int64_t stamp;
    const uint32_t *shards; /* Those that the partial covers, strictly ascending. May be none. */
    size_t n_shards;
    sg_bytes partial;
} sg_update;

typedef enum { SG_UPDATE_APPLIED, SG_UPDATE_STALE, SG_UPDATE_REPEATED, SG_UPDATE_OUTCOMES } sg_update_outcome;

/* Starts as {.stamp = ...}. */
typedef struct {
    int64_t stamp;
    uint64_t n_updates;
    size_t n_covered;
    sg_buf covered; /* A bit for each shard that has counted under this stamp. */
} sg_accumulator;

/* Merges the update into the sink, unless it is stale or one of its shards has counted already. */
SG_NODISCARD sg_status sg_accumulator_add(sg_accumulator *accumulator, const sg_update *update, sg_sink sink,
                                          sg_update_outcome *outcome, sg_error *err);
/* What an add would do. After this, that add fails only if its sink does. */
SG_NODISCARD sg_status sg_accumulator_judge(sg_accumulator *accumulator, const sg_update *update,
                                            sg_update_outcome *outcome, sg_error *err);

/* Whether each of the shards 0 to n_shards - 1 has counted under this stamp. */
bool sg_accumulator_covers(const sg_accumulator *accumulator, size_t n_shards);
/* The first of them from `shard` on that has not; or n_shards. */
size_t sg_accumulator_next_missing(const sg_accumulator *accumulator, size_t shard, size_t n_shards);
/* Appends those of them that have not, as text such as "0-3, 7", and returns their number. */
size_t sg_accumulator_name_missing(const sg_accumulator *accumulator, size_t n_shards, sg_buf *text);
/* Appends the shards that have counted, as rising uint32. */
void sg_accumulator_write_shards(const sg_accumulator *accumulator, sg_buf *out);

/* The status that this flush would return. */
SG_NODISCARD sg_status sg_accumulator_check_flush(const sg_accumulator *accumulator, int64_t stamp,
                                                  int64_t next_stamp, sg_error *err);
/* Moves the stamp and forgets the updates; the caller takes the sum. SG_ESTALE or SG_ESAMESTAMP change
 * nothing. */
SG_NODISCARD sg_status sg_accumulator_flush(sg_accumulator *accumulator, int64_t stamp, int64_t next_stamp,
                                            sg_error *err);
void sg_accumulator_release(sg_accumulator *accumulator);

#endif
