/* TEXTS: fetches the texts of the categories and classes that the model keeps; a profile has only their
 * hashes.
 * Request: the hashes. Partial: the texts. Next: LOAD. */
#include <pthread.h>

#include "boost/steps/steps.h"

typedef struct {
    sg_engine *engine;
    sg_profile *profile;
    sg_text_request texts;
    pthread_mutex_t merging;
} pass;

sg_status sg_ask_texts(sg_trainer *trainer, sg_error *err)
{
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_TEXTS});
    size_t empty_size = request->size;
    SG_TRY(sg_profile_request_texts(trainer->profile, trainer->base ? trainer->guide : NULL,
                                    sg_rows_to_keep_category(sg_boost_params(trainer->spec), trainer->base),
                                    request, err));
    return request->size > empty_size ? SG_OK : sg_trainer_start_model(trainer, err);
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
    sg_load_options options = sg_engine_load_options(p->engine);
    if (!shard->rows)
        SG_TRY(sg_rows_load_guided(shard->id.shard, p->engine->guide, &options, &again, err));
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

static sg_status prepare(sg_engine *engine, sg_cursor *request, uint64_t *hash, sg_error *err)
{
    (void)request, (void)err;
    *hash = engine->guide_hash;
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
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

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_profile_merge_texts(trainer->profile, sg_cursor_take(partial, partial->left), err);
}

const sg_step_type sg_step_texts = {SG_NEEDS_NOTHING, compute, merge, sg_trainer_start_model,
                                    .prepare = prepare};
