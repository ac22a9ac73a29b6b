/* The steps before the first tree: the schema, the base scores and the bins. */
#include <statgrove/inspect.h>

#include "common/data/set_check.h"
#include "common/tree/constraints.h"
#include "coordinator/trainer/state.h"

/* Rarer categories count as missing, which empties an id-like column. A small table keeps them all. */
static uint64_t min_dictionary_rows(const sg_trainer *trainer)
{
    uint64_t at_most = SG_MIN((uint64_t)trainer->spec->params.min_category_rows, 5);
    return SG_MIN(at_most, 1 + sg_profile_n_rows(trainer->profile) / 1000);
}

sg_status sg_ask_profile(sg_trainer *trainer, sg_error *err)
{
    sg_trainer_ask(trainer, SG_STEP_PROFILE);
    sg_profile_free(trainer->profile);
    return sg_profile_new(&trainer->profile, err);
}

sg_status sg_merge_profile(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_profile_merge(trainer->profile, sg_cursor_take(partial, partial->left), err);
}

sg_status sg_trainer_adopt_model(sg_trainer *trainer, sg_model *model, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    trainer->model = model;
    model->objective.hooks = trainer->spec->hooks;
    sg_setup_write(model, &trainer->setup);
    SG_POOL_NEW(&trainer->pool, trainer->label_sums, sg_n_label_sums(objective));
    sg_leaf_shape shape;
    SG_TRY(sg_leaf_shape_of(model, &shape, err));
    SG_POOL_NEW(&trainer->pool, trainer->largest, SG_MAX(objective->n_outputs, sg_shape_n_planes(shape)));
    SG_POOL_NEW(&trainer->pool, trainer->quanta, sg_shape_n_planes(shape));
    if (trainer->pool.failed || trainer->setup.failed)
        return sg_fail_memory(err);
    for (size_t set = 0; set < trainer->n_sets; set++)
        SG_TRY(sg_evaluation_new(objective, trainer->cpu, &trainer->evaluations[set], err));
    SG_TRY(sg_trainer_choose_metric(trainer, err));
    sg_pool scratch = {0};
    sg_status rc =
        sg_constraints_init(&(sg_constraints){0}, &model->params, model->schema, NULL, &scratch, err);
    sg_pool_release(&scratch);
    return rc;
}

sg_status sg_after_profile(sg_trainer *trainer, sg_error *err)
{
    if (trainer->base) {
        SG_TRY(sg_profile_check_queries(trainer->profile, err));
        return sg_continue_base(trainer, err);
    }
    const sg_params *params = &trainer->spec->params;
    sg_label_use label_use;
    sg_schema *schema;
    sg_model *model;
    SG_TRY(sg_objective_label_use(params, &label_use, err));
    SG_TRY(sg_profile_decide(trainer->profile, label_use, min_dictionary_rows(trainer), &schema, err));
    trainer->data_report = sg_profile_report(trainer->profile, schema);
    sg_profile_free(trainer->profile);
    trainer->profile = NULL;
    json_t *settings = sg_options_to_json(sg_job_spec_params(trainer->spec));
    sg_status rc = sg_model_new(schema, settings, &model, err);
    json_decref(settings);
    SG_TRY(rc);
    SG_TRY(sg_trainer_adopt_model(trainer, model, err));
    return sg_ask_setup(trainer, err);
}

sg_status sg_continue_base(sg_trainer *trainer, sg_error *err)
{
    const sg_model *base = trainer->base;
    sg_params params = trainer->spec->params;
    params.head = params.head ? params.head : (char *)base->objective.name;
    json_t *columns = sg_schema_to_json(base->schema),
           *settings = sg_options_to_json(sg_params_group(&params));
    sg_schema *schema;
    sg_model *model = NULL;
    sg_status rc = columns && settings ? sg_schema_from_json(columns, &schema, err) : sg_fail_memory(err);
    if (rc == SG_OK)
        rc = sg_model_new(schema, settings, &model, err);
    json_decref(columns);
    json_decref(settings);
    if (rc == SG_EINVAL || (model && strcmp(model->objective.name, base->objective.name) != 0)) {
        sg_model_free(model);
        return sg_fail(err, SG_EUSAGE, "the model to continue has the head %s, not %s; leave --head out",
                       base->objective.name, params.head);
    }
    SG_TRY(rc);
    SG_TRY(sg_trainer_adopt_model(trainer, model, err));
    return sg_ask_setup(trainer, err);
}

sg_status sg_ask_setup(sg_trainer *trainer, sg_error *err)
{
    (void)err;
    sg_buf *request = sg_trainer_ask(trainer, SG_STEP_SETUP);
    sg_buf_uint(request, trainer->n_sets);
    sg_buf_sized(request, sg_buf_bytes(&trainer->setup));
    sg_buf_sized(request, sg_buf_bytes(&trainer->spec->initial_model));
    return SG_OK;
}

sg_status sg_merge_setup(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    while (partial->left) {
        size_t shard = sg_cursor_below(partial, trainer->n_shards);
        trainer->shard_rows[shard] = sg_cursor_below(partial, SG_MAX_ROWS);
        sg_bytes described = sg_cursor_sized(partial);
        sg_buf *kept = &trainer->shard_descriptions[shard];
        kept->size = 0;
        sg_buf_put(kept, described.data, described.size);
        SG_TRY(sg_buf_status(kept, err));
    }
    return SG_OK;
}

/* In the order of the shards, so that the same line is named on any cluster. A job that has begun goes on. */
static sg_status check_sets(sg_trainer *trainer, sg_error *err)
{
    sg_status rc = SG_OK;
    for (size_t set = 0; set < trainer->n_sets && !trainer->n_records; set++) {
        sg_set_check check = {0};
        for (size_t i = 0; i < trainer->n_shards && rc == SG_OK; i++)
            if (trainer->shard_sets[i] == set)
                rc = sg_set_check_add(&check, sg_buf_bytes(&trainer->shard_descriptions[i]), err);
        sg_set_check_release(&check);
    }
    for (size_t i = 0; i < trainer->n_shards; i++)
        sg_buf_release(&trainer->shard_descriptions[i]);
    return rc;
}

static uint64_t count_training_rows(const sg_trainer *trainer)
{
    uint64_t n_rows = 0;
    for (size_t i = 0; i < trainer->n_shards; i++)
        n_rows += trainer->shard_sets[i] ? 0 : trainer->shard_rows[i];
    return n_rows;
}

void sg_write_first_rows(const sg_trainer *trainer, sg_buf *request)
{
    uint64_t n_rows[SG_MAX_SETS] = {0};
    sg_buf_uint(request, trainer->n_shards);
    for (size_t i = 0; i < trainer->n_shards; i++) {
        sg_buf_uint(request, n_rows[trainer->shard_sets[i]]);
        n_rows[trainer->shard_sets[i]] += trainer->shard_rows[i];
    }
}

sg_status sg_after_setup(sg_trainer *trainer, sg_error *err)
{
    SG_TRY(check_sets(trainer, err));
    uint64_t n_rows = count_training_rows(trainer);
    if (n_rows >= SG_MAX_ROWS)
        return sg_fail(err, SG_ELIMIT, "a job may have up to 2^40 rows");
    if (trainer->n_records && n_rows != trainer->plan.n_rows)
        return sg_fail(err, SG_EINVAL, "the job began with %llu rows, and now has %llu",
                       (unsigned long long)trainer->plan.n_rows, (unsigned long long)n_rows);
    if (trainer->n_records)
        return sg_ask_sync(trainer, err);
    memset(trainer->label_sums, 0, sg_n_label_sums(&trainer->model->objective) * sizeof *trainer->label_sums);
    sg_write_first_rows(trainer, sg_trainer_ask(trainer, SG_STEP_LABELS));
    return SG_OK;
}

sg_status sg_merge_labels(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    for (size_t i = 0; i < sg_n_label_sums(&trainer->model->objective); i++)
        sg_exact_merge_from(&trainer->label_sums[i], partial);
    return SG_OK;
}

sg_status sg_after_labels(sg_trainer *trainer, sg_error *err)
{
    sg_model *model = trainer->model;
    SG_TRY(sg_trainer_set_base_scores(trainer, count_training_rows(trainer), err));
    sg_census_free(trainer->census);
    SG_TRY(sg_census_new(model->schema, (size_t)model->params.max_bins, &trainer->census, err));
    return sg_after_census(trainer, err);
}

sg_status sg_merge_census(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_census_merge(trainer->census, partial, err);
}

sg_status sg_after_census(sg_trainer *trainer, sg_error *err)
{
    bool done;
    SG_TRY(sg_census_ask(trainer->census, sg_trainer_ask(trainer, SG_STEP_CENSUS), &done, err));
    if (!done)
        return SG_OK;
    sg_buf plan = {0};
    sg_plan_write(trainer->model, trainer->census, count_training_rows(trainer),
                  trainer->base ? sg_model_n_rounds(trainer->base) : 0, &plan);
    sg_census_free(trainer->census);
    trainer->census = NULL;
    sg_status rc = plan.failed ? sg_fail_memory(err) : sg_record_plan(trainer, sg_buf_bytes(&plan), err);
    sg_buf_release(&plan);
    return rc == SG_OK ? sg_ask_sync(trainer, err) : rc;
}
