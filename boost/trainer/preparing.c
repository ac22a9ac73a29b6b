/* The steps that take the schema to the workers, and find the base scores. */
#include "boost/splits/constraints.h"
#include "boost/trainer/state.h"
#include "data/rows/check_set.h"

sg_status sg_trainer_adopt_model(sg_trainer *trainer, sg_model *model, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    trainer->model = model;
    model->objective.hooks = trainer->spec->hooks;
    if (trainer->omits_zeros && !model->schema->sparse)
        model->schema->sparse = SG_SPARSE;
    sg_model_write_definition(model, &trainer->definition);
    SG_POOL_NEW(&trainer->pool, trainer->label_sums, 2 * sg_n_label_sums(objective));
    SG_POOL_NEW(&trainer->pool, trainer->spreads, 1 + objective->n_parts);
    sg_leaf_shape shape;
    SG_TRY(sg_leaf_shape_of(model, &shape, err));
    SG_POOL_NEW(&trainer->pool, trainer->largest, SG_MAX(objective->n_outputs, sg_shape_n_planes(shape)));
    SG_POOL_NEW(&trainer->pool, trainer->quanta, SG_MAX_LIMBS * sg_shape_n_planes(shape));
    if (trainer->pool.failed || trainer->definition.failed)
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

sg_status sg_ask_load(sg_trainer *trainer, sg_error *err)
{
    (void)err;
    for (size_t set = 0; set < trainer->n_sets; set++)
        sg_unseen_release(&trainer->unseen[set]);
    sg_buf *request = sg_trainer_ask(trainer, SG_STEP_LOAD);
    sg_buf_uint(request, trainer->n_sets);
    sg_buf_sized(request, sg_buf_bytes(&trainer->definition));
    sg_buf_sized(request, sg_buf_bytes(&trainer->spec->initial_result));
    return SG_OK;
}

sg_status sg_merge_load(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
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

/* In the order of the shards, so that the same line is named on any cluster. A job that has begun goes on. */
static sg_status check_sets(sg_trainer *trainer, sg_error *err)
{
    sg_status rc = SG_OK;
    for (size_t set = 0; set < trainer->n_sets && !trainer->n_records; set++) {
        sg_set_check check = {0};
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

uint64_t sg_trainer_n_training_rows(const sg_trainer *trainer)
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

sg_status sg_after_load(sg_trainer *trainer, sg_error *err)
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
    const sg_objective *objective = &trainer->model->objective;
    memset(trainer->label_sums, 0, 2 * sg_n_label_sums(objective) * sizeof *trainer->label_sums);
    memset(trainer->spreads, 0, (1 + objective->n_parts) * sizeof *trainer->spreads);
    sg_write_first_rows(trainer, sg_trainer_ask(trainer, SG_STEP_LABELS));
    return SG_OK;
}

sg_status sg_merge_labels(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    const sg_objective *objective = &trainer->model->objective;
    for (size_t i = 0; i < 2 * sg_n_label_sums(objective); i++)
        sg_exact_merge_from(&trainer->label_sums[i], partial);
    while (partial->left)
        sg_spread_merge_from(&trainer->spreads[sg_cursor_below(partial, 1 + objective->n_parts)], partial);
    return SG_OK;
}

sg_status sg_after_labels(sg_trainer *trainer, sg_error *err)
{
    SG_TRY(sg_trainer_set_base_scores(trainer, sg_trainer_n_training_rows(trainer), err));
    return sg_ask_quantiles(trainer, err);
}

sg_status sg_ask_find_bins(sg_trainer *trainer, sg_error *err)
{
    sg_model *model = trainer->model;
    if (model->objective.pool.failed)
        return sg_fail_memory(err);
    sg_bin_finder_free(trainer->bin_finder);
    SG_TRY(sg_bin_finder_new(model->schema, (size_t)model->params.max_bins, &trainer->bin_finder, err));
    return sg_after_find_bins(trainer, err);
}
