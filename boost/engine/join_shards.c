/* Groups small shards, and copies their rows into shared chunks. */
#include "boost/engine/join_shards.h"

#include <stdlib.h>

#include "boost/engine/join_limits.h"

enum { CHUNK_BYTES = 8 << 20 };

static int compare_indices(const void *a, const void *b)
{
    return SG_COMPARE(((const sg_engine_shard *)a)->index, ((const sg_engine_shard *)b)->index);
}

static bool is_kept(const sg_held_shard *shard, const sg_engine_shard *kept, size_t n_kept)
{
    const sg_engine_shard *found =
        n_kept ? bsearch(&shard->id, kept, n_kept, sizeof *kept, compare_indices) : NULL;
    return found && sg_same_shard(found, &shard->id);
}

void sg_engine_break_groups(sg_engine *engine, const sg_engine_shard *kept, size_t n_kept)
{
    for (sg_held_shard *leader = engine->shards; leader < engine->shards + engine->n_shards; leader++) {
        if (!sg_shard_leads(leader))
            continue;
        bool is_whole = true;
        for (const sg_held_shard *member = leader; member; member = member->next)
            is_whole &= is_kept(member, kept, n_kept);
        for (sg_held_shard *member = leader; member && !is_whole; member = member->next) {
            sg_shard_drop_rows(member);
            sg_shard_drop_blocks(member);
            member->is_joined = false;
        }
    }
}

sg_held_shard *sg_shard_leader(const sg_engine *engine, sg_held_shard *shard)
{
    _Static_assert(offsetof(sg_held_shard, id) == 0, "a held shard is compared as its id");
    return !shard->is_joined ? shard
                             : bsearch(&(sg_engine_shard){.index = shard->leader_index}, engine->shards,
                                       engine->n_shards, sizeof *shard, compare_indices);
}

static bool may_join(const sg_held_shard *shard)
{
    return !shard->is_joined && !shard->raw && !shard->blocks &&
           sg_shard_size(shard->id.shard) < SG_SMALL_SHARD_BYTES;
}

static void name_leaders(sg_engine *engine)
{
    const sg_held_shard *leader = NULL;
    uint64_t n_members = 0, n_bytes = 0;
    for (sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        if (!may_join(shard))
            continue;
        if (!leader || leader->id.set != shard->id.set || n_members == SG_MAX_JOINED_SHARDS ||
            n_bytes >= SG_MAX_JOINED_BYTES) {
            leader = shard;
            n_members = n_bytes = 0;
        }
        shard->is_joined = true;
        shard->leader_index = leader->id.index;
        n_members++;
        n_bytes += sg_shard_size(shard->id.shard);
    }
}

void sg_engine_form_groups(sg_engine *engine)
{
    size_t n_loose = 0;
    for (sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        n_loose += !shard->is_joined && sg_shard_size(shard->id.shard) < SG_SMALL_SHARD_BYTES;
        shard->next = NULL;
    }
    /* A callback is shown runs of consecutive rows, which those of a group need not be. */
    if (n_loose > SG_MAX_LOOSE_SHARDS && !engine->hooks)
        name_leaders(engine);
    for (size_t i = engine->n_shards; i-- > 0;) {
        sg_held_shard *shard = &engine->shards[i], *leader = sg_shard_leader(engine, shard);
        if (leader != shard) {
            shard->next = leader->next;
            leader->next = shard;
        }
    }
}

static void release_rows(sg_joiner *joiner)
{
    sg_buf *all[] = {&joiner->values,  &joiner->features, &joiner->row_ends, &joiner->labels,
                     &joiner->weights, &joiner->queries,  &joiner->offsets};
    for (size_t i = 0; i < SG_COUNT(all); i++)
        sg_buf_release(all[i]);
    joiner->n_rows = 0;
}

/* NULL for a side that the rows lack. */
static void *keep(const sg_joiner *joiner, sg_pool *pool, const sg_buf *bytes)
{
    pool->failed |= bytes->failed;
    return bytes->size ? sg_scratch_copy(joiner->scratch, SG_ARRAY_BRIEF, pool, bytes->data, bytes->size, 1)
                       : NULL;
}

static void keep_features(const sg_joiner *joiner, sg_chunk *chunk, sg_pool *pool)
{
    size_t n_features = joiner->model->schema->n_features;
    const float *values = keep(joiner, pool, &joiner->values);
    if (joiner->is_sparse) {
        chunk->row_starts = keep(joiner, pool, &joiner->row_ends);
        chunk->entry_features = keep(joiner, pool, &joiner->features);
        chunk->entry_values = values;
        return;
    }
    sg_column_view *views = sg_pool_alloc(pool, n_features, sizeof *views);
    for (size_t f = 0; views && values && f < n_features; f++)
        views[f] = (sg_column_view){values + f, n_features};
    chunk->columns = views;
}

static sg_status close_chunk(sg_joiner *joiner, sg_error *err)
{
    sg_held_shard *leader = joiner->leader;
    if (!SG_GROW(leader->raw, joiner->raw_capacity, leader->n_raw + 1))
        return sg_fail_memory(err);
    if (!joiner->n_rows)
        return SG_OK;
    size_t n_rows = joiner->n_rows, n_labels = joiner->model->objective.n_parts;
    sg_raw_chunk *raw = &leader->raw[leader->n_raw++];
    *raw = (sg_raw_chunk){0};
    sg_chunk *chunk = sg_pool_alloc(&raw->pool, 1, sizeof *chunk);
    double *labels =
        sg_scratch_alloc(joiner->scratch, SG_ARRAY_BRIEF, &raw->pool, n_labels * n_rows, sizeof *labels);
    if (raw->pool.failed || joiner->labels.failed)
        return sg_fail_memory(err);
    for (size_t i = 0; i < n_labels * n_rows; i++)
        labels[i % n_labels * n_rows + i / n_labels] = ((const double *)joiner->labels.data)[i];
    *chunk = (sg_chunk){n_rows, .labels = labels};
    chunk->weights = keep(joiner, &raw->pool, &joiner->weights);
    chunk->queries = keep(joiner, &raw->pool, &joiner->queries);
    chunk->offsets = keep(joiner, &raw->pool, &joiner->offsets);
    keep_features(joiner, chunk, &raw->pool);
    release_rows(joiner);
    if (raw->pool.failed)
        return sg_fail_memory(err);
    sg_raw_init(raw, chunk);
    sg_scratch_trim(joiner->scratch);
    return SG_OK;
}

static void add_dense(sg_joiner *joiner, const sg_chunk *chunk)
{
    size_t n_features = joiner->model->schema->n_features;
    float *to = sg_buf_extend(&joiner->values, chunk->n_rows * n_features * sizeof *to);
    for (size_t i = 0; to && i < chunk->n_rows; i++)
        for (size_t f = 0; f < n_features; f++)
            *to++ = chunk->columns[f].values[i * chunk->columns[f].stride];
}

static void add_sparse(sg_joiner *joiner, const sg_chunk *chunk)
{
    uint64_t first = chunk->row_starts[0], n_entries = chunk->row_starts[chunk->n_rows] - first,
             n_before = joiner->values.size / sizeof(float);
    for (size_t i = joiner->n_rows > 0; i <= chunk->n_rows; i++)
        sg_buf_put(&joiner->row_ends, &(uint64_t){n_before + chunk->row_starts[i] - first}, sizeof first);
    if (!n_entries)
        return;
    sg_buf_put(&joiner->features, chunk->entry_features + first, n_entries * sizeof(uint32_t));
    sg_buf_put(&joiner->values, chunk->entry_values + first, n_entries * sizeof(float));
}

/* Shards whose sides differ are refused only later, by the coordinator. */
static bool has_room_for(const sg_joiner *joiner, const sg_chunk *chunk)
{
    return joiner->n_rows + chunk->n_rows <= SG_CHUNK_MAX_ROWS && joiner->values.size < CHUNK_BYTES &&
           joiner->is_sparse == !chunk->columns && !joiner->weights.size == !chunk->weights &&
           !joiner->queries.size == !chunk->queries && !joiner->offsets.size == !chunk->offsets;
}

sg_status sg_joiner_add(sg_joiner *joiner, const sg_chunk *chunk, sg_error *err)
{
    if (!has_room_for(joiner, chunk))
        SG_TRY(close_chunk(joiner, err));
    size_t n_rows = chunk->n_rows;
    joiner->is_sparse = !chunk->columns;
    (joiner->is_sparse ? add_sparse : add_dense)(joiner, chunk);
    for (size_t i = 0; i < n_rows; i++)
        for (size_t p = 0; p < joiner->model->objective.n_parts; p++)
            sg_buf_double(&joiner->labels, chunk->labels[p * n_rows + i]);
    if (chunk->weights)
        sg_buf_put(&joiner->weights, chunk->weights, n_rows * sizeof *chunk->weights);
    if (chunk->queries)
        sg_buf_put(&joiner->queries, chunk->queries, n_rows * sizeof *chunk->queries);
    if (chunk->offsets)
        sg_buf_put(&joiner->offsets, chunk->offsets, n_rows * sizeof *chunk->offsets);
    joiner->n_rows += n_rows;
    return SG_OK;
}

sg_status sg_joiner_finish(sg_joiner *joiner, sg_status status, sg_error *err)
{
    if (status == SG_OK)
        status = close_chunk(joiner, err);
    release_rows(joiner);
    return status;
}

bool sg_group_number_rows(sg_held_shard *leader, sg_scratch *scratch)
{
    const sg_held_shard *member = leader;
    uint64_t n_done = 0; /* Of the member's rows. */
    for (sg_raw_chunk *raw = leader->raw; raw < leader->raw + leader->n_raw; raw++) {
        sg_scratch_trim(scratch);
        if (!raw->row_numbers &&
            !SG_SCRATCH_NEW(scratch, SG_ARRAY_BRIEF, &raw->pool, raw->row_numbers, raw->chunk->n_rows))
            return false;
        for (size_t i = 0; i < raw->chunk->n_rows; i++) {
            for (; n_done == member->n_rows; n_done = 0)
                member = member->next;
            raw->row_numbers[i] = member->first_row + n_done++;
        }
    }
    return true;
}
