/* The inside of an engine, and its answer to each kind of step. */
#ifndef SG_ENGINE_STATE_H
#define SG_ENGINE_STATE_H

#include "common/base/parallel.h"
#include "common/train/steps.h"
#include "worker/engine/block.h"
#include "worker/engine/engine.h"

/* A shard goes from rows, to raw chunks once there is a schema, to blocks once there are bins.
 * Each form is dropped for the next, and read again if an earlier step is repeated. */
typedef struct {
    sg_engine_shard id;
    sg_rows *rows;
    sg_raw_chunk *raw;
    sg_block *blocks;
    size_t n_raw, n_blocks;
    uint64_t n_rows, first_row;
} sg_held_shard;

typedef struct {
    sg_held_shard *shard;
    size_t index;
} sg_chunk_place;

struct sg_engine {
    sg_team team;
    sg_cpu_level cpu;
    size_t histogram_bytes;
    sg_held_shard *shards;
    size_t n_shards, n_sets;
    sg_model *model; /* Without trees. */
    const sg_hooks *hooks;
    sg_plan plan;
    uint64_t setup_hash, plan_hash;
    sg_chunk_place *chunks;
    size_t n_chunks, chunks_capacity;
    struct sg_booster *booster;
};

typedef sg_status sg_step_handler(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err);

sg_step_handler sg_step_profile, sg_step_setup, sg_step_labels, sg_step_census;
sg_step_handler sg_step_sync, sg_step_grow, sg_step_survey, sg_step_bins, sg_step_finish;

void sg_shard_drop_rows(sg_held_shard *shard);
void sg_shard_drop_blocks(sg_held_shard *shard);
/* Gives the training shards, or all that have no blocks, their raw chunks, and lists these in engine->chunks.
 */
SG_NODISCARD sg_status sg_engine_load_chunks(sg_engine *engine, bool for_binning, sg_error *err);
/* Reads the number of each shard's first row within its set. */
void sg_engine_read_first_rows(sg_engine *engine, sg_cursor *request);
/* Gives every shard its blocks. */
SG_NODISCARD sg_status sg_engine_bin(sg_engine *engine, sg_error *err);
/* Forgets all that depends on the plan, or just on which shards are held. */
void sg_engine_drop_plan(sg_engine *engine);
void sg_engine_drop_booster(sg_engine *engine);

#endif
