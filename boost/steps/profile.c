/* PROFILE: reads the training shards and says what their columns hold. The schema follows from that.
 * Request: a guiding schema, if any. Partial: a table profile. Next: TEXTS, or PROFILE again with a guide
 * if only the whole table shows how to read a column. */
#include <pthread.h>

#include "boost/steps/steps.h"
#include "common/base/hash.h"

enum { SPARE_BYTES = 32 << 20 };

typedef struct {
    sg_engine *engine;
    sg_profile *profile;
    pthread_mutex_t merging;
} pass;

sg_status sg_ask_profile(sg_trainer *trainer, sg_error *err)
{
    if (trainer->base && !trainer->guide)
        SG_TRY(sg_schema_copy(trainer->base->schema, &trainer->guide, err));
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_PROFILE});
    if (trainer->guide)
        sg_write_json(sg_schema_to_json(trainer->guide), request);
    sg_profile_free(trainer->profile);
    return sg_profile_new(&trainer->profile, err);
}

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

static sg_status prepare(sg_engine *engine, sg_cursor *request, uint64_t *hash, sg_error *err)
{
    SG_TRY(take_guide(engine, request, err));
    for (sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++)
        if (shard->raw || (shard->rows && !sg_rows_are_fresh(shard->rows, engine->guide)))
            sg_shard_drop_rows(shard);
    *hash = engine->guide_hash;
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
    if (shard->id.set)
        return SG_OK;
    sg_load_options options = sg_engine_load_options(p->engine);
    if (!shard->rows)
        SG_TRY(sg_rows_load_guided(shard->id.shard, p->engine->guide, &options, &shard->rows, err));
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

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    (void)request;
    pass p = {engine, .merging = PTHREAD_MUTEX_INITIALIZER};
    sg_engine_drop_blocks(engine);
    SG_TRY(sg_profile_new(&p.profile, err));
    sg_status rc = sg_parallel_for(engine->team, engine->n_shards, profile_shard, &p, err);
    if (rc == SG_OK)
        sg_profile_write(p.profile, partial);
    sg_profile_free(p.profile);
    return rc;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_profile_merge(trainer->profile, sg_cursor_take(partial, partial->left), err);
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    if (!trainer->guide) {
        SG_TRY(sg_profile_make_guide(trainer->profile, &trainer->guide, err));
        if (trainer->guide)
            return sg_ask_profile(trainer, err);
    }
    return sg_ask_texts(trainer, err);
}

const sg_step_type sg_step_profile = {SG_NEEDS_NOTHING, compute, merge, advance, .prepare = prepare};
