/* An estimator's life, its settings, and the model that its functions share. */
#include <stdlib.h>

#include "launch/estimator/state.h"

static const sg_option config_table[] = {
    {"threads", SG_OPTION_INT, offsetof(sg_estimator, threads), "N", NULL,
     "Threads; all processors unless set.", 0, 4096, .others = "nthread n_jobs num_threads"},
    {0},
};

/* Applies the settings, and copies them under our own names. */
static sg_status take_settings(sg_settings from, const sg_options *groups, size_t n_groups, sg_pool *pool,
                               sg_settings *out, sg_error *err)
{
    sg_setting *items = from.count ? sg_pool_alloc(pool, from.count, sizeof *items) : NULL;
    for (size_t i = 0; items && i < from.count; i++) {
        if (!from.items[i].name || !from.items[i].value)
            return sg_fail(err, SG_EUSAGE, "setting %zu lacks a name or a value", i);
        char *name = sg_pool_text(pool, sg_options_own_name(groups, n_groups, from.items[i].name));
        for (char *letter = name; letter && (letter = strchr(letter, '_'));)
            *letter = '-';
        items[i] = (sg_setting){name, sg_pool_text(pool, from.items[i].value)};
        SG_TRY(pool->failed ? sg_fail_memory(err)
                            : sg_options_set(groups, n_groups, name, items[i].value, err));
    }
    *out = (sg_settings){items, from.count};
    return pool->failed ? sg_fail_memory(err) : SG_OK;
}

static sg_status configure(sg_estimator *estimator, sg_settings config, sg_settings params, sg_error *err)
{
    sg_params checked = {0};
    const sg_options groups[] = {sg_params_group(&checked), sg_data_options_group(&estimator->data)};
    sg_status rc = take_settings(params, groups, SG_COUNT(groups), &estimator->pool, &estimator->params, err);
    if (rc == SG_OK && checked.head)
        rc = sg_objective_check_heads(&checked, NULL, err);
    sg_options_release(groups[0]);
    SG_TRY(rc);
    SG_TRY(sg_data_options_check(&estimator->data, err));
    return take_settings(config, &(sg_options){config_table, estimator}, 1, &estimator->pool,
                         &estimator->config, err);
}

sg_status sg_estimator_new(const sg_model *model, sg_settings config, sg_settings params, sg_estimator **out,
                           sg_error *err)
{
    sg_estimator *estimator = *out = malloc(sizeof *estimator);
    if (!estimator)
        return sg_fail_memory(err);
    /* The first model has a user beside `current`, so that it is never freed. */
    *estimator = (sg_estimator){.first = {model, .n_users = 2},
                                .training = PTHREAD_MUTEX_INITIALIZER,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .current = &estimator->first,
                                .evaluating = PTHREAD_MUTEX_INITIALIZER};
    return SG_KEEP_IF_OK(configure(estimator, config, params, err), out, sg_estimator_free);
}

void sg_estimator_free(sg_estimator *estimator)
{
    if (!estimator)
        return;
    sg_estimator_drop_metrics(estimator);
    sg_shared_model_release(&estimator->current);
    sg_options_release(sg_data_options_group(&estimator->data));
    sg_pool_release(&estimator->pool);
    free(estimator);
}

sg_shared_model *sg_estimator_hold_model(sg_estimator *estimator)
{
    pthread_mutex_lock(&estimator->lock);
    sg_shared_model *shared = estimator->current;
    shared->n_users++;
    pthread_mutex_unlock(&estimator->lock);
    return shared;
}

void sg_shared_model_release(sg_shared_model **held)
{
    sg_shared_model *shared = *held;
    *held = NULL;
    if (!shared || --shared->n_users || !shared->owned)
        return;
    sg_model_free(shared->owned);
    free(shared);
}

sg_status sg_require_model(const sg_shared_model *shared, sg_error *err)
{
    return shared->model
               ? SG_OK
               : sg_fail(err, SG_ENOTFOUND, "the estimator has no model yet: call its train function first");
}

void sg_estimator_drop_metrics(sg_estimator *estimator)
{
    sg_evaluation_free(estimator->evaluation);
    sg_shared_model_release(&estimator->evaluated);
    estimator->evaluation = NULL;
}

/* The metrics go at the same moment, so that they are always those of the current model. */
static void make_current(sg_estimator *estimator, sg_shared_model *shared)
{
    shared->n_users++;
    pthread_mutex_lock(&estimator->evaluating);
    sg_estimator_drop_metrics(estimator);
    pthread_mutex_lock(&estimator->lock);
    sg_shared_model *former = estimator->current;
    estimator->current = shared;
    pthread_mutex_unlock(&estimator->lock);
    pthread_mutex_unlock(&estimator->evaluating);
    sg_shared_model_release(&former);
}

sg_status sg_estimator_replace_model(sg_estimator *estimator, sg_model *model, sg_error *err)
{
    sg_shared_model *shared = malloc(sizeof *shared);
    SG_TRY(SG_ON_FAILURE(sg_memory_status(shared, err), sg_model_free(model)));
    *shared = (sg_shared_model){model, model};
    make_current(estimator, shared);
    return SG_OK;
}

void sg_estimator_reinitialize(sg_estimator *estimator)
{
    pthread_mutex_lock(&estimator->training);
    make_current(estimator, &estimator->first);
    pthread_mutex_unlock(&estimator->training);
}

sg_status sg_estimator_get_model(sg_estimator *estimator, sg_model **out, sg_error *err)
{
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(estimator);
    SG_SCOPED(sg_buf) text = {0};
    *out = NULL;
    SG_TRY(sg_require_model(shared, err));
    SG_TRY(sg_model_write(shared->model, &text, err));
    return sg_model_parse((const char *)text.data, text.size, out, err);
}

static sg_status check_mode(sg_mode mode, sg_error *err)
{
    return sg_mode_name(mode) ? SG_OK : sg_fail(err, SG_EINVAL, "%d is not a mode", (int)mode);
}

static sg_status add_function(sg_estimator *estimator, sg_mode mode, const sg_signature *signature,
                              sg_error *err)
{
    sg_estimator_function function = {estimator, mode, .is_strict = signature != NULL};
    if (estimator->functions[mode].estimator)
        return sg_fail(err, SG_EINVAL, "the estimator has a function for the mode %s already",
                       sg_mode_name(mode));
    if (signature)
        SG_TRY(sg_signature_copy(signature, &estimator->pool, &function.signature, err));
    else if (estimator->first.model)
        SG_TRY(sg_signature_of_model(estimator->first.model, sg_function_expects_labels(&function),
                                     &estimator->pool, &function.signature, err));
    estimator->functions[mode] = function;
    return SG_OK;
}

sg_status sg_estimator_add_mode(sg_estimator *estimator, sg_mode mode, const sg_signature *signature,
                                sg_estimator_function **out, sg_error *err)
{
    *out = NULL;
    SG_TRY(check_mode(mode, err));
    pthread_mutex_lock(&estimator->lock);
    sg_status rc = add_function(estimator, mode, signature, err);
    pthread_mutex_unlock(&estimator->lock);
    *out = rc == SG_OK ? &estimator->functions[mode] : NULL;
    return rc;
}

sg_status sg_estimator_get_function(sg_estimator *estimator, sg_mode mode, sg_estimator_function **out,
                                    sg_error *err)
{
    *out = NULL;
    SG_TRY(check_mode(mode, err));
    pthread_mutex_lock(&estimator->lock);
    *out = estimator->functions[mode].estimator ? &estimator->functions[mode] : NULL;
    pthread_mutex_unlock(&estimator->lock);
    return *out ? SG_OK
                : sg_fail(err, SG_ENOTFOUND, "the estimator has no function for the mode %s",
                          sg_mode_name(mode));
}

sg_mode sg_function_mode(const sg_estimator_function *function)
{
    return function->mode;
}

sg_settings sg_function_config(const sg_estimator_function *function)
{
    return function->estimator->config;
}

sg_settings sg_function_params(const sg_estimator_function *function)
{
    return function->estimator->params;
}

const sg_signature *sg_function_signature(const sg_estimator_function *function)
{
    return &function->signature;
}

bool sg_function_expects_labels(const sg_estimator_function *function)
{
    return function->mode != SG_MODE_INFER;
}
