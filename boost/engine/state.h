/* What a worker holds of a boosting job, or of several on the same data. */
#ifndef SG_BOOST_ENGINE_STATE_H
#define SG_BOOST_ENGINE_STATE_H

#include "boost.pb.h"
#include "boost/engine/engine.h"
#include "boost/engine/partial_cache.h"
#include "boost/engine/thread_choice.h"
#include "boost/histograms/row_major_bins.h"
#include "boost/job.h"
#include "common/base/parallel.h"
#include "common/base/scratch.h"

/* A shard goes from rows, to raw chunks once there is a schema, to blocks once there are bins.
 * Each form is dropped for the next, and read again if an earlier step is repeated. */
typedef struct sg_held_shard {
    sg_engine_shard id;
    sg_rows *rows;
    sg_raw_chunk *raw;
    sg_row_block *blocks;
    size_t n_raw, n_blocks;
    uint64_t n_rows, first_row;
    sg_buf description; /* What the LOAD step tells of its rows. */
    /* In a group: see join_shards.h. */
    bool is_joined;
    uint32_t leader_index;
    struct sg_held_shard *next;
} sg_held_shard;

static inline bool sg_shard_leads(const sg_held_shard *shard)
{
    return shard->is_joined && shard->leader_index == shard->id.index;
}

static inline bool sg_shard_follows(const sg_held_shard *shard)
{
    return shard->is_joined && shard->leader_index != shard->id.index;
}

static inline bool sg_same_shard(const sg_engine_shard *a, const sg_engine_shard *b)
{
    return a->index == b->index && a->set == b->set;
}

typedef struct {
    sg_held_shard *shard;
    size_t index;
    uint64_t first_row; /* Within its set. */
} sg_chunk_place;

static inline sg_raw_chunk *sg_raw_at(sg_chunk_place place)
{
    return &place.shard->raw[place.index];
}

struct sg_engine {
    sg_team team;
    sg_thread_choice thread_choice;
    sg_StepHeader step; /* Of the request that it is computing. */
    sg_cpu_level cpu;
    size_t histogram_bytes;
    sg_scratch *scratch; /* Places every array that grows with the rows. */
    sg_scratch_limits limits;
    size_t max_chunk_rows;
    bool trims_heap, has_first_rows;
    sg_held_shard *shards;
    size_t n_shards, n_sets;
    sg_model *model; /* Without trees. */
    sg_model *base;  /* The model that is continued, or NULL. */
    const sg_hooks *hooks;
    sg_outlet outlet;
    sg_setup setup;
    sg_schema *guide; /* Of the rows that have no schema yet, or NULL. */
    uint64_t guide_hash, definition_hash, setup_hash;
    sg_chunk_place *chunks;
    size_t n_chunks, chunks_capacity;
    struct sg_booster *booster;

    /* What outlasts a job. */
    bool is_shared;
    uint64_t spare_bytes;
    uint64_t shards_hash;
    uint64_t data_hash; /* Of all in the definition that rows depend on. */
    struct {
        uint64_t data_hash, setup_hash;
    } binned;                     /* What the blocks were made under. */
    sg_held_shard *former_shards; /* With their blocks, though no longer assigned. By ascending index. */
    size_t n_former_shards;
    sg_bin_matrix idle_matrix; /* Of the blocks, while there is no booster. It may be {0}. */
    sg_partial_cache partials;
};

/* The shard that has its raw chunks and blocks: itself, unless it is in a group. */
sg_held_shard *sg_shard_leader(const sg_engine *engine, sg_held_shard *shard);
static inline sg_load_options sg_engine_load_options(const sg_engine *engine)
{
    return (sg_load_options){engine->team.cancel, engine->scratch, engine->max_chunk_rows};
}

/* Once it has its shards and limits: how finely to cut their rows, and how many floats to keep in memory. */
void sg_engine_plan_loading(sg_engine *engine);
/* Once its rows are counted and it has a set-up: leaves room in memory for the arrays that each tree changes.
 */
void sg_engine_plan_binning(sg_engine *engine);
/* Call when much has been freed. The C library would keep it, though large arrays do not come from there. */
void sg_engine_trim_heap(const sg_engine *engine);
void sg_shard_drop_rows(sg_held_shard *shard);
void sg_shard_drop_blocks(sg_held_shard *shard);
/* Gives the training shards, or all that have no blocks, their raw chunks, and lists these in engine->chunks.
 */
SG_NODISCARD sg_status sg_engine_load_chunks(sg_engine *engine, bool for_binning, sg_error *err);
/* Lists the chunk's rows that --valid-fraction holds out, in order, and returns their number. */
size_t sg_list_held_out(const sg_engine *engine, sg_chunk_place place, uint16_t *rows);
/* Each row's weight times that of its class, if there are class weights; 0 for a row that is held out. */
void sg_fitting_weights(const sg_chunk *chunk, const double *class_weights, const uint16_t *held_out,
                        size_t n_held_out, float *out);
/* Gives a binned block what it needs from its chunk beside features and labels: its weights, its held-out
 * rows and its first margins. */
SG_NODISCARD sg_status sg_engine_start_block(const sg_engine *engine, sg_chunk_place place, sg_error *err);
/* Unless the block is at the fit with this hash, holds out the fold. */
void sg_engine_start_fit(const sg_engine *engine, sg_row_block *block, uint64_t fit_hash, uint8_t fold);
/* Gives every shard its blocks. */
SG_NODISCARD sg_status sg_engine_bin(sg_engine *engine, sg_error *err);
/* Forgets the job's definition and set-up. Blocks stay, since the next job may have the same. */
void sg_engine_drop_model(sg_engine *engine);
void sg_engine_drop_blocks(sg_engine *engine);
void sg_engine_drop_booster(sg_engine *engine);
/* The same, for when the blocks stay as they are: the next booster takes over its matrix. */
void sg_engine_retire_booster(sg_engine *engine);

/* Cached partials come out of the histograms' budget. */
static inline uint64_t sg_engine_partials_limit(const sg_engine *engine)
{
    return engine->is_shared ? engine->histogram_bytes / 4 : 0;
}

#endif
