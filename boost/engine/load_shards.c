/* Takes shards from their source to blocks. */
#include <stdlib.h>

#include "boost/engine/join_shards.h"
#include "common/base/hash.h"
#include "data/rows/check_set.h"
#include "model/evaluate.h"
#include "model/model.h"

void sg_shard_drop_rows(sg_held_shard *shard)
{
    for (size_t i = 0; i < shard->n_raw; i++)
        sg_pool_release(&shard->raw[i].pool);
    free(shard->raw);
    sg_rows_free(shard->rows);
    shard->raw = NULL;
    shard->rows = NULL;
    shard->n_raw = 0;
}

void sg_shard_drop_blocks(sg_held_shard *shard)
{
    for (size_t i = 0; i < shard->n_blocks; i++)
        sg_row_block_release(&shard->blocks[i]);
    free(shard->blocks);
    shard->blocks = NULL;
    shard->n_blocks = 0;
}

static sg_status check_labels(const sg_held_shard *shard, size_t index, const sg_objective *objective,
                              sg_error *err)
{
    size_t row;
    sg_status rc = sg_check_labels(objective, sg_rows_chunk(shard->rows, index), &row, err);
    if (rc == SG_OK)
        return SG_OK;
    char place[512];
    sg_rows_locate(shard->rows, index, row, place, sizeof place);
    return sg_error_wrap(err, rc, "%s", place);
}

static sg_status describe_rows(sg_held_shard *shard, sg_error *err)
{
    sg_buf sides = {0};
    sg_set_check_describe(shard->rows, &sides);
    sg_buf_release(&shard->description);
    sg_buf_sized(&shard->description, sg_buf_bytes(&sides));
    sg_buf_sized(&shard->description, shard->id.set ? sg_rows_unseen(shard->rows) : (sg_bytes){0});
    shard->description.failed |= sides.failed;
    sg_buf_release(&sides);
    return sg_buf_status(&shard->description, err);
}

/* Gives the shard rows in the schema's terms, and checks them. */
static sg_status load_rows(const sg_engine *engine, sg_held_shard *shard, sg_error *err)
{
    const sg_schema *schema = engine->model->schema;
    sg_load_options options = sg_engine_load_options(engine);
    if (!shard->rows)
        SG_TRY(sg_rows_load(shard->id.shard, schema, &options, &shard->rows, err));
    SG_TRY(sg_rows_conform(shard->rows, schema, err));
    shard->n_rows = 0;
    for (size_t i = 0; i < sg_rows_n_chunks(shard->rows); i++) {
        const sg_chunk *chunk = sg_rows_chunk(shard->rows, i);
        if (engine->base && chunk->offsets && !schema->offset_column)
            return sg_fail(err, SG_EUSAGE,
                           "the model to continue was trained without offsets, so it takes none");
        SG_TRY(check_labels(shard, i, &engine->model->objective, err));
        shard->n_rows += chunk->n_rows;
    }
    return describe_rows(shard, err);
}

static sg_status make_raw(const sg_engine *engine, sg_held_shard *shard, sg_error *err)
{
    SG_TRY(load_rows(engine, shard, err));
    size_t n_chunks = sg_rows_n_chunks(shard->rows);
    if (!(shard->raw = calloc(n_chunks + 1, sizeof *shard->raw)))
        return sg_fail_memory(err);
    shard->n_raw = n_chunks;
    for (size_t i = 0; i < n_chunks; i++)
        sg_raw_init(&shard->raw[i], sg_rows_chunk(shard->rows, i));
    return SG_OK;
}

static sg_status make_joined_raw(const sg_engine *engine, sg_held_shard *leader, sg_error *err)
{
    sg_joiner joiner = {leader, engine->model, engine->scratch};
    sg_status rc = SG_OK;
    for (sg_held_shard *member = leader; member && rc == SG_OK; member = member->next) {
        rc = load_rows(engine, member, err);
        for (size_t i = 0; rc == SG_OK && i < sg_rows_n_chunks(member->rows); i++)
            rc = sg_joiner_add(&joiner, sg_rows_chunk(member->rows, i), err);
        sg_rows_free(member->rows);
        member->rows = NULL;
    }
    return sg_joiner_finish(&joiner, rc, err);
}

typedef struct {
    sg_engine *engine;
    bool for_binning;
} loading;

static bool is_wanted(const loading *load, const sg_held_shard *shard)
{
    return !sg_shard_follows(shard) && (load->for_binning ? !shard->blocks : !shard->id.set);
}

static sg_status load_typed(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const loading *load = context;
    sg_held_shard *shard = &load->engine->shards[index];
    if (shard->raw || !is_wanted(load, shard))
        return SG_OK;
    sg_status rc = (shard->is_joined ? make_joined_raw : make_raw)(load->engine, shard, err);
    if (rc != SG_OK)
        sg_shard_drop_rows(shard);
    return rc;
}

static sg_status transpose(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const sg_engine *engine = context;
    sg_raw_chunk *raw = sg_raw_at(engine->chunks[index]);
    if (raw->chunk->columns || raw->starts)
        return SG_OK;
    sg_scratch_trim(engine->scratch);
    return sg_raw_transpose(raw, engine->model->schema->n_features, engine->scratch) ? SG_OK
                                                                                     : sg_fail_memory(err);
}

static sg_status transpose_sparse_chunks(sg_engine *engine, sg_error *err)
{
    size_t first = 0;
    while (first < engine->n_chunks &&
           (sg_raw_at(engine->chunks[first])->chunk->columns || sg_raw_at(engine->chunks[first])->starts))
        first++;
    if (first == engine->n_chunks)
        return SG_OK;
    sg_status rc = sg_parallel_for(engine->team, engine->n_chunks, transpose, engine, err);
    for (size_t i = 0; rc == SG_ENOMEM && i < engine->n_shards; i++)
        sg_shard_drop_rows(&engine->shards[i]);
    return rc;
}

sg_status sg_engine_load_chunks(sg_engine *engine, bool for_binning, sg_error *err)
{
    /* The memory that a shard is given is for one form of it. */
    if (!for_binning || engine->binned.data_hash != engine->data_hash)
        sg_engine_drop_blocks(engine);
    engine->binned.data_hash = engine->data_hash;
    loading load = {engine, for_binning};
    SG_TRY(sg_parallel_for(engine->team, engine->n_shards, load_typed, &load, err));
    engine->n_chunks = 0;
    for (sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        if (!SG_GROW(engine->chunks, engine->chunks_capacity, engine->n_chunks + shard->n_raw))
            return sg_fail_memory(err);
        if (engine->has_first_rows && sg_shard_leads(shard) && shard->raw &&
            !sg_group_number_rows(shard, engine->scratch))
            return sg_fail_memory(err);
        uint64_t first_row = shard->first_row;
        for (size_t i = 0; i < shard->n_raw && is_wanted(&load, shard); i++) {
            engine->chunks[engine->n_chunks++] = (sg_chunk_place){shard, i, first_row};
            first_row += shard->raw[i].chunk->n_rows;
        }
    }
    return transpose_sparse_chunks(engine, err);
}

/* Each chunk is dropped as soon as it is binned, so that both forms are never held whole. */
static sg_status bin_chunk(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const sg_engine *engine = context;
    sg_chunk_place place = engine->chunks[index];
    sg_scratch_trim(engine->scratch);
    sg_status rc = sg_row_block_init(&place.shard->blocks[place.index], sg_raw_at(place), &engine->setup,
                                     engine->cpu, engine->scratch, err);
    if (rc == SG_OK)
        rc = sg_engine_start_block(engine, place, err);
    sg_pool_release(&sg_raw_at(place)->pool);
    if (place.shard->rows)
        sg_rows_drop_chunk(place.shard->rows, place.index);
    return rc;
}

sg_status sg_engine_bin(sg_engine *engine, sg_error *err)
{
    if (engine->binned.setup_hash != engine->setup_hash)
        sg_engine_drop_blocks(engine);
    engine->binned.setup_hash = engine->setup_hash;
    if (engine->base)
        SG_TRY(sg_model_recode(engine->base, engine->model->schema, err));
    SG_TRY(sg_engine_load_chunks(engine, true, err));
    sg_engine_plan_binning(engine);
    sg_status rc = SG_OK;
    for (sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        if (shard->blocks || sg_shard_follows(shard))
            sg_shard_drop_rows(shard);
        else if ((shard->blocks = calloc(shard->n_raw + 1, sizeof *shard->blocks)))
            shard->n_blocks = shard->n_raw;
        else
            rc = sg_fail_memory(err);
    }
    /* Stopping halfway would lose the rows, which take far longer to read than to bin. */
    if (rc == SG_OK)
        rc = sg_parallel_for((sg_team){engine->team.n_threads}, engine->n_chunks, bin_chunk, engine, err);
    for (sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        if (rc != SG_OK && shard->raw)
            sg_shard_drop_blocks(shard);
        sg_shard_drop_rows(shard);
    }
    if (engine->n_chunks)
        sg_engine_trim_heap(engine);
    return rc;
}
