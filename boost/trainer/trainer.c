/* Makes and frees a trainer. boost/steps/steps.c takes it through the steps. */
#include <stdlib.h>

#include "boost/trainer/state.h"
#include "data/text/text.h"

static sg_status check_folds(const sg_trainer *trainer, sg_error *err)
{
    const sg_params *params = sg_boost_params(trainer->spec);
    if (params->fold_by && !sg_words_contain("contents time", params->fold_by))
        return sg_fail(err, SG_EUSAGE, "--fold-by is contents or time, not '%s'",
                       SG_SHOW_NAME(params->fold_by));
    if (params->folds == 1)
        return sg_fail(err, SG_EUSAGE,
                       "--folds is 2 or more; for one set of held-out rows, use --valid-fraction");
    if (params->folds && !trainer->has_folds)
        return sg_fail(err, SG_EUSAGE, "--folds makes its own validation sets, so it takes no others");
    if (params->fold_by && !trainer->has_folds)
        return sg_fail(err, SG_EUSAGE, "--fold-by needs --folds, or tuning without a validation set");
    if (params->folds && params->tune)
        return sg_fail(err, SG_EUSAGE,
                       "--folds validates the settings as they are, so it does not go with --tune");
    if (params->folds && params->label_means)
        return sg_fail(
            err, SG_EUSAGE,
            "--label-means orders categories by every row's label, so --folds would hold out none; "
            "validate it with --valid-fraction");
    if (params->tune && trainer->spec->time_limit_ms)
        return sg_fail(err, SG_EUSAGE,
                       "--time-limit could end the job among its trials, so it does not go with --tune");
    if ((params->folds || params->tune) && trainer->spec->initial_result.size)
        return sg_fail(err, SG_EUSAGE, "--%s does not go with a model to continue",
                       params->tune ? "tune" : "folds");
    if (params->folds * params->rounds > SG_MAX_ROUNDS)
        return sg_fail(err, SG_ELIMIT, "the folds may have %d rounds in all; lower --rounds", SG_MAX_ROUNDS);
    return SG_OK;
}

static sg_status check_and_load(sg_trainer *trainer, sg_error *err)
{
    const sg_job_spec *spec = trainer->spec;
    if (trainer->pool.failed)
        return sg_fail_memory(err);
    if (trainer->n_sets > SG_MAX_SETS)
        return sg_fail(err, SG_ELIMIT, "a job may have %d sets of data", SG_MAX_SETS);
    SG_TRY(check_folds(trainer, err));
    if (sg_boost_params(spec)->early_stopping && !sg_boost_params(spec)->folds &&
        trainer->n_sets - trainer->has_folds == 1)
        return sg_fail(err, SG_EUSAGE,
                       "--early-stopping needs validation data: give --valid DATA, or --valid-fraction 0.1");
    for (size_t set = 0; sg_boost_params(spec)->valid_fraction > 0 && set + 1 < trainer->n_sets; set++)
        if (strcmp(sg_trainer_set_name(trainer, set), sg_trainer_set_name(trainer, trainer->n_sets - 1)) == 0)
            return sg_fail(err, SG_EUSAGE,
                           "the name '%s' is for the rows of --valid-fraction; choose another",
                           sg_trainer_set_name(trainer, set));
    if (!spec->initial_result.size)
        return SG_OK;
    sg_status rc = sg_model_parse((const char *)spec->initial_result.data, spec->initial_result.size,
                                  &trainer->base, err);
    return sg_error_wrap(err, rc, "cannot read the model to continue");
}

sg_status sg_trainer_new(const sg_job_spec *spec, const uint32_t *shard_sets, size_t n_shards,
                         sg_trainer **out, sg_error *err)
{
    sg_cpu_level cpu;
    *out = NULL;
    SG_TRY(sg_cpu_choose(&cpu, err));
    SG_TRY(sg_objective_check_heads(sg_boost_params(spec), spec->hooks, err));
    sg_trainer *trainer = calloc(1, sizeof *trainer);
    if (!trainer)
        return sg_fail_memory(err);
    *trainer = (sg_trainer){spec, SG_MAX(spec->set_names.count, 1), n_shards, .cpu = cpu};
    for (size_t i = 0; i < n_shards; i++)
        trainer->n_sets = SG_MAX(trainer->n_sets, (size_t)shard_sets[i] + 1);
    const sg_params *params = sg_boost_params(spec);
    trainer->n_sets += params->valid_fraction > 0;
    trainer->has_folds = trainer->n_sets == 1 && (params->folds || params->tune);
    trainer->n_sets += trainer->has_folds;
    trainer->shard_sets = sg_pool_copy(&trainer->pool, shard_sets, n_shards, sizeof *shard_sets);
    SG_POOL_NEW(&trainer->pool, trainer->shard_rows, n_shards);
    SG_POOL_NEW(&trainer->pool, trainer->shard_descriptions, n_shards);
    sg_status rc = check_and_load(trainer, err);
    if (rc == SG_OK)
        *out = trainer;
    else
        sg_trainer_free(trainer);
    return rc;
}

void sg_trainer_free(sg_trainer *trainer)
{
    if (!trainer)
        return;
    for (size_t i = 0; i < trainer->n_records; i++)
        sg_buf_release(&trainer->records[i]);
    for (size_t set = 0; set < SG_MAX_SETS; set++) {
        sg_evaluation_free(trainer->evaluations[set]);
        sg_unseen_release(&trainer->unseen[set]);
    }
    for (size_t i = 0; trainer->shard_descriptions && i < trainer->n_shards; i++)
        sg_buf_release(&trainer->shard_descriptions[i]);
    free(trainer->records);
    free(trainer->metrics);
    sg_trial_release(&trainer->trial);
    sg_tuner_release(&trainer->tuner);
    sg_folds_release(&trainer->folds);
    sg_tree_release(&trainer->received);
    sg_refit_release(&trainer->refit);
    sg_pool_release(&trainer->mean_pass.pool);
    sg_buf_release(&trainer->label_means);
    sg_summary_search_free(trainer->search);
    sg_tree_group_release(&trainer->group);
    sg_setup_release(&trainer->setup);
    sg_bin_finder_free(trainer->bin_finder);
    sg_model_free(trainer->model);
    sg_model_free(trainer->base);
    json_decref(trainer->data_report);
    sg_profile_free(trainer->profile);
    sg_schema_free(trainer->guide);
    sg_distinct_release(&trainer->distinct);
    sg_buf_release(&trainer->definition);
    sg_buf_release(&trainer->request);
    sg_pool_release(&trainer->pool);
    free(trainer);
}

uint64_t sg_trainer_n_training_rows(const sg_trainer *trainer)
{
    uint64_t n_rows = 0;
    for (size_t i = 0; i < trainer->n_shards; i++)
        n_rows += trainer->shard_sets[i] ? 0 : trainer->shard_rows[i];
    return n_rows;
}

size_t sg_trainer_tree_in_round(const sg_trainer *trainer)
{
    return trainer->model->forest.count % trainer->setup.trees_per_round;
}
