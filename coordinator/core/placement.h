/* Which worker gets which shard: arithmetic on sizes, speeds and memory, with no idea of messages or time. */
#ifndef SG_CORE_PLACEMENT_H
#define SG_CORE_PLACEMENT_H

#include <stdint.h>

#include "common/base/memory.h"

#define SG_NO_OWNER SIZE_MAX

typedef struct {
    double speed;                /* Work in a unit of time. */
    uint64_t holds;              /* The key of the data that it holds, or 0. */
    size_t pool;                 /* The first of the workers that share its memory. */
    uint64_t memory_bytes;       /* Of the pool. */
    bool needs_copies;           /* It keeps the bytes of its shards, which it cannot read itself. */
    uint64_t engine_bytes;       /* What it needs beside its shards, if it has any. */
    bool is_excluded;            /* It takes no shard. */
    uint64_t least_window_bytes; /* What it needs besides to use scratch files. 0 if it cannot. */
    /* Kept up by the functions below. */
    uint64_t work, pool_used_bytes, movable_bytes;
    size_t n_shards;
} sg_place_worker;

typedef struct {
    uint64_t work; /* Its size, at least 1. */
    uint64_t memory_bytes;
    uint64_t holder; /* If not 0, only a worker that holds this can take it. */
    size_t owner;
    uint64_t movable_bytes; /* Of its memory, what may lie in scratch files. */
    size_t first_owner;     /* Before the placement was completed. */
    size_t keeper;          /* Another worker that had it earlier and may have kept it loaded, if any. */
} sg_place_shard;

typedef struct {
    sg_place_worker *workers;
    sg_place_shard *shards;
    size_t n_workers, n_shards;
    sg_place_shard **by_size;
    bool spills; /* The shards do not fit in memory, so workers that can use scratch files do. */
    sg_pool pool;
} sg_placement;

/* How a worker divides the memory that its engine and the fixed part of its shards leave. */
typedef struct {
    uint64_t cache_bytes, row_bytes, window_bytes;
    uint64_t keep_bytes; /* Of row_bytes, what the data of other jobs may take. */
} sg_budget;

/* Makes the arrays, with no shard owned, for the caller to fill. False if memory is short. Release `pool`. */
bool sg_placement_init(sg_placement *placement, size_t n_workers, size_t n_shards);
/* What the most frugal worker needs beside its shards. */
uint64_t sg_placement_least_overhead(const sg_placement *placement);
/* Leaves shards with their owners as far as they fit, and gives the others to whoever would finish first.
 * Scratch files are the last resort. Returns the memory needed by the shards that fit nowhere, or 0 if all
 * have an owner. */
uint64_t sg_placement_complete(sg_placement *placement);
/* After completing it: moves shards off the workers that would finish late. Returns the work moved. */
uint64_t sg_placement_balance(sg_placement *placement);
/* After completing it. Before the job is prepared its estimates will still grow, which this leaves room for.
 */
sg_budget sg_placement_budget(const sg_placement *placement, size_t worker, bool is_prepared);
/* Whether a budget that was given under earlier estimates still does. */
bool sg_placement_allows(const sg_placement *placement, size_t worker, bool is_prepared, sg_budget given);
/* The least that the shards and the most frugal worker take together. */
uint64_t sg_placement_least_bytes(const sg_placement *placement);
/* When the last worker would finish. */
double sg_placement_duration(const sg_placement *placement);

#endif
