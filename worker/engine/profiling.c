/* The steps that look at rows before their schema is settled. */
#include <pthread.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/data/distinct.h"
#include "worker/engine/state.h"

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

/* Both steps' partials are lists whose parts may come in any order. Releases the part. */
static sg_status add_part(pass *p, sg_buf *part, sg_status status, sg_error *err)
{
    pthread_mutex_lock(&p->merging);
    sg_buf_put(p->partial, part->data, part->size);
    pthread_mutex_unlock(&p->merging);
    if (status == SG_OK)
        status = sg_buf_status(part, err);
    sg_buf_release(part);
    return status;
}

static sg_status write_texts(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    pass *p = context;
    const sg_held_shard *shard = &p->engine->shards[index];
    if (shard->id.set)
        return SG_OK;
    if (!shard->rows)
        return sg_fail(err, SG_ECORRUPT, "texts were asked for before a profile");
    sg_buf part = {0};
    return add_part(p, &part, sg_rows_write_texts(shard->rows, shard->id.index, &p->texts, &part, err), err);
}

sg_status sg_step_texts(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    pass p = {engine, .partial = partial, .merging = PTHREAD_MUTEX_INITIALIZER};
    sg_status rc = sg_text_request_read(&p.texts, request, err);
    if (rc == SG_OK)
        rc = sg_parallel_for(engine->team, engine->n_shards, write_texts, &p, err);
    sg_text_request_release(&p.texts);
    return rc;
}

/* A bit for each row that the census did not count. */
static void mark_weightless(const sg_held_shard *shard, sg_buf *bits)
{
    uint64_t row = 0;
    uint8_t *marks =
        shard->n_raw && shard->raw->chunk->weights ? sg_buf_extend(bits, shard->n_rows / 8 + 1) : NULL;
    if (marks)
        memset(marks, 0, bits->size);
    for (const sg_raw_chunk *raw = shard->raw; marks && raw < shard->raw + shard->n_raw; raw++)
        for (size_t i = 0; i < raw->chunk->n_rows; i++, row++)
            marks[row / 8] |= (uint8_t)((raw->chunk->weights[i] == 0) << row % 8);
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
        const sg_held_shard *shard = &engine->shards[i];
        if (shard->id.set)
            continue;
        sg_buf weightless = {0};
        mark_weightless(shard, &weightless);
        rc = weightless.failed
                 ? sg_fail_memory(err)
                 : sg_shard_sample(shard->id.shard, engine->model->schema, sg_buf_bytes(&weightless),
                                   engine->team.cancel, &distinct, err);
        sg_buf_release(&weightless);
    }
    sg_buf part = {0};
    sg_distinct_write_values(&distinct, &part);
    sg_distinct_release(&distinct);
    return add_part(p, &part, rc, err);
}

sg_status sg_step_values(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    pass p = {engine, .request = *request, .partial = partial, .merging = PTHREAD_MUTEX_INITIALIZER};
    sg_cursor_take(request, request->left);
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    return sg_parallel_for(engine->team, SG_MIN(engine->n_shards, (size_t)engine->team.n_threads),
                           sample_shards, &p, err);
}
