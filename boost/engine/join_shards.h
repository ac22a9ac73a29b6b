/* Groups of small shards. The first of a group, its leader, has the raw chunks and the blocks of them all. */
#ifndef SG_BOOST_ENGINE_JOIN_SHARDS_H
#define SG_BOOST_ENGINE_JOIN_SHARDS_H

#include "boost/engine/state.h"

/* Before new shards are assigned: breaks up the groups that are to lose one. */
void sg_engine_break_groups(sg_engine *engine, const sg_engine_shard *kept, size_t n_kept);
/* Afterwards: links the groups again, and forms new ones of the shards that are not loaded yet. */
void sg_engine_form_groups(sg_engine *engine);

/* Copies chunks, one after another, into a leader's raw chunks. Starts as {leader, model, scratch}. */
typedef struct {
    sg_held_shard *leader;
    const sg_model *model;
    sg_scratch *scratch;
    size_t n_rows, raw_capacity;
    bool is_sparse;
    sg_buf values, features, row_ends, labels, weights, queries, offsets;
} sg_joiner;

SG_NODISCARD sg_status sg_joiner_add(sg_joiner *joiner, const sg_chunk *chunk, sg_error *err);
/* Makes the last raw chunk if `status` is SG_OK, and releases the joiner. */
SG_NODISCARD sg_status sg_joiner_finish(sg_joiner *joiner, sg_status status, sg_error *err);

/* Gives the leader's raw chunks their row numbers, from the members' first rows. False if memory is short. */
bool sg_group_number_rows(sg_held_shard *leader, sg_scratch *scratch);

#endif
