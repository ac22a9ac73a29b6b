/* The steps that look at rows before their schema is settled. */
#include <pthread.h>
#include <stdlib.h>

#include "boost/engine/state.h"
#include "common/base/hash.h"
#include "data/profile/distinct_values.h"

enum { SPARE_BYTES = 32 << 20 };

typedef struct {
    sg_engine *engine;
    sg_profile *profile;
    sg_text_request texts;
    sg_cursor request;
    sg_buf *partial;
    pthread_mutex_t merging;
} pass;

static sg_status take_guide(sg_engine *engine, sg_cursor *request, sg_error *err)
{
    uint64_t hash = request->left ? sg_hash(0, (sg_bytes){request->at, request->left}) : 0;
    if (hash == engine->guide_hash) {
        sg_cursor_take(request, request->left);
        return SG_OK;
    }
    for (size_t i = 0; i < engine->n_shards; i++)
        sg_shard_drop_rows(&engine->shards[i]);
    sg_schema_free(engine->guide);
    engine->guide = NULL;
    engine->guide_hash = 0;
    if (request->left)
        SG_TRY(sg_read_schema(request, &engine->guide, err));
    engine->guide_hash = hash;
    return SG_OK;
}

/* Rows are kept to spare reading them again, but not at any price: until there is a schema each shard has a
 * dictionary for each column. They may borrow the histograms' budget. */
static void drop_costly_rows(const sg_engine *engine, sg_held_shard *shard)
{
    uint64_t affordable = SPARE_BYTES / engine->n_shards + sg_shard_memory_bytes(shard->id.shard) / 2;
    uint64_t overhead_bytes = sg_rows_overhead_bytes(shard->rows);
    /* Joining copies the values, and the heap seldom has the copy take their place. */
    uint64_t borrowed_bytes =
        overhead_bytes + (shard->is_joined ? sg_shard_memory_bytes(shard->id.shard) : 0);
    if (overhead_bytes > affordable || borrowed_bytes > engine->histogram_bytes / engine->n_shards)
        sg_shard_drop_rows(shard);
}

static sg_status profile_shard(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    pass *p = context;
    sg_held_shard *shard = &p->engine->shards[index];
    if (shard->raw || (shard->rows && !sg_rows_are_fresh(shard->rows, p->engine->guide)))
        sg_shard_drop_rows(shard);
    if (shard->id.set)
        return SG_OK;
    if (!shard->rows)
        SG_TRY(sg_rows_load_guided(shard->id.shard, p->engine->guide, p->engine->team.cancel, &shard->rows,
                                   err));
    sg_profile *own;
    SG_TRY(sg_profile_new(&own, err));
    sg_status rc = sg_profile_add(own, shard->rows, shard->id.index, err);
    sg_rows_drop_ids(shard->rows);
    drop_costly_rows(p->engine, shard);
    pthread_mutex_lock(&p->merging);
    rc = sg_profile_absorb(p->profile, own, rc, err);
    pthread_mutex_unlock(&p->merging);
    return rc;
}

sg_status sg_step_profile(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    pass p = {engine, .merging = PTHREAD_MUTEX_INITIALIZER};
    SG_TRY(take_guide(engine, request, err));
    SG_TRY(sg_profile_new(&p.profile, err));
    sg_status rc = sg_parallel_for(engine->team, engine->n_shards, profile_shard, &p, err);
    if (rc == SG_OK)
        sg_profile_write(p.profile, partial);
    sg_profile_free(p.profile);
    return rc;
}

/* Most shards have the same texts, so these are merged here first. */
static sg_status write_texts(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    pass *p = context;
    const sg_held_shard *shard = &p->engine->shards[index];
    if (shard->id.set)
        return SG_OK;
    sg_rows *again = NULL;
    if (!shard->rows)
        SG_TRY(sg_rows_load_guided(shard->id.shard, p->engine->guide, p->engine->team.cancel, &again, err));
    sg_buf part = {0};
    sg_status rc = sg_rows_write_texts(again ? again : shard->rows, shard->id.index, &p->texts, &part, err);
    sg_rows_free(again);
    pthread_mutex_lock(&p->merging);
    if (rc == SG_OK)
        rc = sg_profile_merge_texts(p->profile, sg_buf_bytes(&part), err);
    pthread_mutex_unlock(&p->merging);
    sg_buf_release(&part);
    return rc;
}

sg_status sg_step_texts(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    pass p = {engine, .merging = PTHREAD_MUTEX_INITIALIZER};
    SG_TRY(sg_profile_new(&p.profile, err));
    sg_status rc = sg_text_request_read(&p.texts, request, err);
    if (rc == SG_OK)
        rc = sg_parallel_for(engine->team, engine->n_shards, write_texts, &p, err);
    if (rc == SG_OK)
        sg_profile_write_texts(p.profile, partial);
    sg_profile_free(p.profile);
    sg_text_request_release(&p.texts);
    return rc;
}

/* A bit for each row that the bin finder did not count. */
static void mark_weightless(const sg_engine *engine, sg_held_shard *shard, sg_buf *bits)
{
    const sg_held_shard *leader = sg_shard_leader(engine, shard);
    uint8_t *marks =
        leader->n_raw && leader->raw->chunk->weights ? sg_buf_extend(bits, shard->n_rows / 8 + 1) : NULL;
    if (!marks)
        return;
    memset(marks, 0, bits->size);
    uint64_t at = 0;
    for (const sg_held_shard *earlier = leader; earlier != shard; earlier = earlier->next)
        at += earlier->n_rows;
    const sg_raw_chunk *raw = leader->raw;
    for (uint64_t row = 0; row < shard->n_rows; row++, at++) {
        for (; at >= raw->chunk->n_rows; raw++)
            at -= raw->chunk->n_rows;
        marks[row / 8] |= (uint8_t)((raw->chunk->weights[at] == 0) << row % 8);
    }
}

/* A task takes every n-th shard, so that the partial has one set of samples for each thread. */
static sg_status sample_shards(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    pass *p = context;
    const sg_engine *engine = p->engine;
    sg_distinct distinct = {0};
    sg_cursor request = p->request;
    sg_distinct_read_request(&distinct, engine->model->schema->n_features, &request);
    sg_status rc = sg_cursor_finish(&request, "request for values", err);
    for (size_t i = index; rc == SG_OK && i < engine->n_shards; i += (size_t)engine->team.n_threads) {
        sg_held_shard *shard = &engine->shards[i];
        if (shard->id.set)
            continue;
        sg_buf weightless = {0};
        mark_weightless(engine, shard, &weightless);
        rc = weightless.failed
                 ? sg_fail_memory(err)
                 : sg_shard_sample(shard->id.shard, engine->model->schema, sg_buf_bytes(&weightless),
                                   engine->team.cancel, &distinct, err);
        sg_buf_release(&weightless);
    }
    pthread_mutex_lock(&p->merging);
    sg_distinct_write_values(&distinct, p->partial);
    pthread_mutex_unlock(&p->merging);
    sg_distinct_release(&distinct);
    return rc;
}

sg_status sg_step_values(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    pass p = {engine, .request = *request, .partial = partial, .merging = PTHREAD_MUTEX_INITIALIZER};
    sg_cursor_take(request, request->left);
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    return sg_parallel_for(engine->team, SG_MIN(engine->n_shards, (size_t)engine->team.n_threads),
                           sample_shards, &p, err);
}
