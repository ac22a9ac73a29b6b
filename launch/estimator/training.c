/* A call in train mode: a job in this process that continues from the estimator's model. */
#include "launch/estimator/state.h"
#include "launch/launch.h"

/* One round, unless the estimator's settings say otherwise. */
static sg_status settle(const sg_estimator *estimator, const sg_options *groups, sg_error *err)
{
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        SG_TRY(sg_options_init(groups[i], err));
    SG_TRY(sg_options_set(groups, SG_N_TRAIN_GROUPS, "rounds", "1", err));
    for (const sg_setting *item = estimator->params.items;
         item != estimator->params.items + estimator->params.count; item++)
        SG_TRY(sg_options_set(groups, SG_N_TRAIN_GROUPS, item->name, item->value, err));
    return SG_OK;
}

static sg_status report(const sg_job_status *status, sg_function_result *out, sg_error *err)
{
    json_t *last = json_array_get(status->metrics, json_array_size(status->metrics) - 1), *value;
    json_t *metrics = json_object_iter_value(json_object_iter(last));
    const char *name;
    json_object_foreach (metrics, name, value)
        SG_TRY(sg_result_add_metric(out, name, json_is_number(value) ? json_number_value(value) : NAN, err));
    return SG_OK;
}

static sg_status run_job(const sg_train_settings *settings, const sg_table *table, sg_model **trained,
                         sg_function_result *out, sg_error *err)
{
    atomic_bool stop = false;
    sg_job_status status = {0};
    sg_launch launch = {settings, .listener = {.stop = &stop}, .model = trained};
    sg_status rc =
        sg_train_settings_job(settings, "", &(sg_named_table){"train", table}, 1, &launch.spec, err);
    if (rc == SG_OK)
        rc = sg_launch_local(&launch, &status, err);
    if (rc == SG_OK)
        rc = report(&status, out, err);
    sg_job_status_release(&status);
    sg_job_spec_free(launch.spec);
    return rc;
}

sg_status sg_estimator_train(sg_estimator *estimator, const sg_table *table, sg_function_result *out,
                             sg_error *err)
{
    sg_train_settings settings = {.run.threads = estimator->threads};
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_model *trained = NULL;
    sg_train_settings_groups(&settings, groups);
    pthread_mutex_lock(&estimator->training);
    sg_shared_model *shared = sg_estimator_hold_model(estimator);
    settings.base = shared->model;
    sg_status rc = settle(estimator, groups, err);
    if (rc == SG_OK)
        rc = run_job(&settings, table, &trained, out, err);
    if (rc == SG_OK)
        rc = sg_estimator_replace_model(estimator, trained, err);
    else
        sg_model_free(trained);
    sg_shared_model_release(shared);
    pthread_mutex_unlock(&estimator->training);
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        sg_options_release(groups[i]);
    return rc;
}
