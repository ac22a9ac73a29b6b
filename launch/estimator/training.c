/* A call in train mode: a job in this process that continues from the estimator's model. */
#include "common/base/json.h"
#include "launch/estimator/state.h"
#include "launch/launch.h"

static sg_status report(const sg_job_status *status, sg_function_result *out, sg_error *err)
{
    json_t *last = json_array_get(status->metrics, json_array_size(status->metrics) - 1), *value;
    json_t *metrics = json_object_iter_value(json_object_iter(last));
    const char *name;
    json_object_foreach (metrics, name, value)
        SG_TRY(sg_result_add_metric(out, name, sg_json_real(value), err));
    return SG_OK;
}

sg_status sg_estimator_train(sg_estimator *estimator, const sg_table *table, sg_function_result *out,
                             sg_error *err)
{
    sg_train_settings settings = {.run.threads = estimator->threads};
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_model *trained = NULL;
    SG_SCOPED(sg_job_status) status = {0};
    static const atomic_bool never;
    sg_launch launch = {&settings, .listener = {.stop = &never}, .model = &trained};
    sg_train_settings_groups(&settings, groups);
    pthread_mutex_lock(&estimator->training);
    sg_shared_model *shared = sg_estimator_hold_model(estimator);
    settings.base = shared->model;
    sg_status rc;
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        SG_TRY_DONE(sg_options_init(groups[i], err));
    /* One round, unless the estimator's settings say otherwise. */
    SG_TRY_DONE(sg_options_set(groups, SG_N_TRAIN_GROUPS, "rounds", "1", err));
    const sg_setting *params = estimator->params.items;
    for (size_t i = 0; i < estimator->params.count; i++)
        SG_TRY_DONE(sg_options_set(groups, SG_N_TRAIN_GROUPS, params[i].name, params[i].value, err));
    SG_TRY_DONE(
        sg_train_settings_job(&settings, "", &(sg_named_table){"train", table}, 1, &launch.spec, err));
    SG_TRY_DONE(sg_launch_local(&launch, &status, err));
    SG_TRY_DONE(report(&status, out, err));
    rc = sg_estimator_replace_model(estimator, trained, err);
    trained = NULL;
done:
    sg_model_free(trained);
    sg_job_spec_free(launch.spec);
    sg_shared_model_release(&shared);
    pthread_mutex_unlock(&estimator->training);
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        sg_options_release(groups[i]);
    return rc;
}
