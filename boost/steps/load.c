/* LOAD: workers take the model's definition, read under it the rows that they lack, and count them.
 * Request: the definition, and the model to continue. Partial: each shard's row count and description.
 * Next: LABELS, or SYNC once there is a training set-up. */
#include "boost/data_settings.h"
#include "boost/steps/steps.h"
#include "common/base/hash.h"
#include "data/rows/check_set.h"

sg_status sg_ask_load(sg_trainer *trainer, sg_error *err)
{
    (void)err;
    for (size_t set = 0; set < trainer->n_sets; set++)
        sg_unseen_release(&trainer->unseen[set]);
    sg_buf *request =
        sg_start_request(trainer, (sg_StepHeader){SG_STEP_LOAD, .n_sets = (uint32_t)trainer->n_sets});
    sg_buf_sized(request, sg_buf_bytes(&trainer->definition));
    sg_buf_sized(request, sg_buf_bytes(&trainer->spec->initial_result));
    return SG_OK;
}

static sg_status replace_models(sg_engine *engine, sg_bytes definition, sg_bytes base, sg_error *err)
{
    sg_engine_drop_model(engine);
    if (base.size)
        SG_TRY(sg_model_parse((const char *)base.data, base.size, &engine->base, err));
    SG_TRY(sg_model_read_definition(definition, &engine->model, err));
    engine->model->objective.hooks = engine->hooks;
    if (!engine->base || (engine->base->objective.n_outputs == engine->model->objective.n_outputs &&
                          engine->base->schema->n_features == engine->model->schema->n_features))
        return SG_OK;
    sg_model_free(engine->model);
    engine->model = NULL;
    return sg_fail(err, SG_ECORRUPT, "the model to continue does not fit its job");
}

static sg_status prepare(sg_engine *engine, sg_cursor *request, uint64_t *data_hash, sg_error *err)
{
    engine->n_sets = engine->step.n_sets;
    sg_bytes definition = sg_cursor_sized(request), base = sg_cursor_sized(request);
    uint64_t hash = sg_hash(sg_hash(engine->n_sets, definition), base);
    if (hash != engine->definition_hash) {
        SG_TRY(replace_models(engine, definition, base, err));
        engine->definition_hash = hash;
        sg_cursor past_settings = sg_cursor_of(definition);
        sg_cursor_sized(&past_settings);
        uint64_t settings_hash = sg_draw(sg_hash_data_settings(&engine->model->params), engine->n_sets);
        engine->data_hash = sg_hash(sg_hash(settings_hash, sg_cursor_sized(&past_settings)), base);
    }
    *data_hash = engine->data_hash;
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    SG_TRY(sg_engine_load_chunks(engine, true, err));
    for (const sg_held_shard *shard = engine->shards; shard < engine->shards + engine->n_shards; shard++) {
        if (shard->id.set >= engine->n_sets)
            sg_cursor_fail(request);
        sg_buf_uint(partial, shard->id.index);
        sg_buf_uint(partial, shard->n_rows);
        sg_buf_put(partial, shard->description.data, shard->description.size);
    }
    return SG_OK;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    while (partial->left) {
        size_t shard = sg_cursor_below(partial, trainer->n_shards);
        trainer->shard_rows[shard] = sg_cursor_below(partial, SG_MAX_ROWS);
        sg_bytes described = sg_cursor_sized(partial);
        sg_buf *kept = &trainer->shard_descriptions[shard];
        kept->size = 0;
        sg_buf_put(kept, described.data, described.size);
        SG_TRY(sg_buf_status(kept, err));
        SG_TRY(sg_unseen_merge(&trainer->unseen[trainer->shard_sets[shard]], trainer->model->schema,
                               sg_cursor_sized(partial), trainer->shard_rows[shard], err));
    }
    return SG_OK;
}

static bool queries_are_groups(const sg_trainer *trainer)
{
    const sg_model *model = trainer->model;
    return model->params.folds && !sg_folds_by_time(&model->params) &&
           !model->objective.parts->head->by_query && !trainer->spec->hooks;
}

/* In the order of the shards, so that the same line is named on any cluster. A job that has begun goes on. */
static sg_status check_sets(sg_trainer *trainer, sg_error *err)
{
    sg_status rc = SG_OK;
    for (size_t set = 0; set < trainer->n_sets && !trainer->n_records; set++) {
        sg_set_check check = {.queries_may_recur = queries_are_groups(trainer)};
        uint64_t n_shards = 0, n_rows = 0;
        for (size_t i = 0; i < trainer->n_shards && rc == SG_OK; i++) {
            if (trainer->shard_sets[i] != set)
                continue;
            n_shards++;
            n_rows += trainer->shard_rows[i];
            rc = sg_set_check_add(&check, sg_buf_bytes(&trainer->shard_descriptions[i]), err);
        }
        /* Its metrics would be NaN, and early stopping would go by them. */
        if (rc == SG_OK && set && n_shards && check.n_weightless == n_rows)
            rc = sg_fail(err, SG_EINVAL, "the validation set '%s' has no rows%s",
                         sg_trainer_set_name(trainer, set), n_rows ? " with a weight above zero" : "");
        sg_set_check_release(&check);
    }
    for (size_t i = 0; i < trainer->n_shards; i++)
        sg_buf_release(&trainer->shard_descriptions[i]);
    return rc;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    SG_TRY(check_sets(trainer, err));
    uint64_t n_rows = sg_trainer_n_training_rows(trainer);
    if (n_rows >= SG_MAX_ROWS)
        return sg_fail(err, SG_ELIMIT, "a job may have up to 2^40 rows");
    if (trainer->n_records && n_rows != trainer->setup.n_rows)
        return sg_fail(err, SG_EINVAL, "the job began with %llu rows, and now has %llu",
                       (unsigned long long)trainer->setup.n_rows, (unsigned long long)n_rows);
    if (trainer->n_records)
        return sg_ask_sync(trainer, err);
    SG_TRY(sg_trainer_warn_of_unseen(trainer, err));
    return sg_ask_labels(trainer, err);
}

const sg_step_type sg_step_load = {SG_NEEDS_NOTHING, compute, merge, advance, .prepare = prepare};
