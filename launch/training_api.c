/* The public training API, over the launchers. */
#include <statgrove/train.h>

#include <statgrove/inspect.h>

#include <inttypes.h>
#include <stdlib.h>

#include "boost/job.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/base/system.h"
#include "launch/launch.h"
#include "launch/options_to_spec.h"
#include "launch/sweep/sweep.h"
#include "model/heads/objective.h"
#include "model/name_labels.h"

struct sg_training {
    sg_train_settings settings;
    sg_options groups[SG_N_TRAIN_GROUPS];
    bool has_data_options;
    sg_named_table sets[SG_MAX_SETS]; /* The first is the training table of the current run. */
    size_t n_sets;
    sg_pool names;
    sg_model *base;
    sg_buf label_names;
    sg_hooks hooks;
    sg_progress_callback *callback;
    void *context;
    atomic_bool stop;
    uint64_t n_rounds_told, n_rounds_kept; /* The latter is 0 unless the callback has finished the run. */
};

sg_status sg_training_new(sg_training **out, sg_error *err)
{
    sg_training *training = *out = calloc(1, sizeof *training);
    if (!training)
        return sg_fail_memory(err);
    training->n_sets = 1;
    sg_train_settings_groups(&training->settings, training->groups);
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        SG_TRY(SG_KEEP_IF_OK(sg_options_init(training->groups[i], err), out, sg_training_free));
    return SG_OK;
}

void sg_training_free(sg_training *training)
{
    if (!training)
        return;
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        sg_options_release(training->groups[i]);
    sg_pool_release(&training->names);
    sg_model_free(training->base);
    sg_buf_release(&training->label_names);
    free(training);
}

sg_status sg_training_set(sg_training *training, const char *name, const char *value, sg_error *err)
{
    name = sg_options_own_name(training->groups, SG_N_TRAIN_GROUPS, name);
    /* The first group has the data options. */
    if (sg_options_set(training->groups + 1, SG_N_TRAIN_GROUPS - 1, name, value, NULL) == SG_OK)
        return SG_OK;
    SG_TRY(sg_options_set(training->groups, SG_N_TRAIN_GROUPS, name, value, err));
    training->has_data_options = true;
    return SG_OK;
}

sg_status sg_training_head(const sg_training *training, const char **out, sg_error *err)
{
    uint64_t heads;
    SG_TRY(sg_train_settings_heads(&training->settings, &heads, err));
    *out = heads ? sg_heads[__builtin_ctzll(heads)]->name : NULL;
    return SG_OK;
}

sg_status sg_training_add_validation(sg_training *training, const char *name, const sg_table *table,
                                     sg_error *err)
{
    if (training->n_sets == SG_MAX_SETS)
        return sg_fail(err, SG_ELIMIT, "a job has at most %d validation sets", SG_MAX_SETS - 1);
    const char *copy = sg_pool_text(&training->names, name);
    if (!copy)
        return sg_fail_memory(err);
    training->sets[training->n_sets++] = (sg_named_table){copy, table};
    return SG_OK;
}

sg_status sg_training_set_base(sg_training *training, const sg_model *model, sg_error *err)
{
    sg_model *copy = NULL;
    if (model)
        SG_TRY(sg_model_first_rounds(model, sg_model_n_rounds(model), &copy, err));
    sg_model_free(training->base);
    training->settings.base = training->base = copy;
    return SG_OK;
}

sg_status sg_training_name_label(sg_training *training, const char *name, const char *const *classes,
                                 size_t n_classes, const char *class_type, sg_error *err)
{
    sg_buf *names = &training->label_names;
    sg_buf_release(names);
    if (!name && !classes)
        return SG_OK;
    return SG_ON_FAILURE(sg_label_names_write(name, classes, classes ? n_classes : 0, class_type, names, err),
                         sg_buf_release(names));
}

sg_status sg_training_set_head(sg_training *training, const sg_custom_head *head, sg_error *err)
{
    if (!head->gradients || head->n_outputs > SG_MAX_OUTPUTS)
        return sg_fail(err, SG_EUSAGE, "a custom head needs a callback, and has up to %d outputs",
                       SG_MAX_OUTPUTS);
    char name[32];
    snprintf(name, sizeof name, "%s:%zu", sg_head_custom.name, SG_MAX(head->n_outputs, 1));
    SG_TRY(sg_training_set(training, "head", name, err));
    training->hooks.head = *head;
    training->hooks.head_takes_all_rows = false;
    return SG_OK;
}

sg_status sg_training_set_head_on_all_rows(sg_training *training, const sg_custom_head *head, sg_error *err)
{
    SG_TRY(sg_training_set_head(training, head, err));
    training->hooks.head_takes_all_rows = true;
    return SG_OK;
}

sg_status sg_training_set_metric(sg_training *training, const sg_custom_metric *metric, sg_error *err)
{
    if (!metric->terms || metric->n_terms > SG_MAX_CUSTOM_TERMS)
        return sg_fail(err, SG_EUSAGE, "a custom metric needs a callback, and has up to %d terms",
                       SG_MAX_CUSTOM_TERMS);
    if (!metric->name || !sg_is_set_name(metric->name, strlen(metric->name)))
        return sg_fail(err, SG_EUSAGE, "name the custom metric with letters, digits, '_' and '-'");
    sg_custom_metric copy = *metric;
    copy.n_terms = SG_MAX(copy.n_terms, 1);
    if (!(copy.name = sg_pool_text(&training->names, metric->name)))
        return sg_fail_memory(err);
    training->hooks.metric = copy;
    training->hooks.metric_takes_all_rows = false;
    return SG_OK;
}

sg_status sg_training_set_metric_on_all_rows(sg_training *training, const sg_custom_metric *metric,
                                             sg_error *err)
{
    SG_TRY(sg_training_set_metric(training, metric, err));
    training->hooks.metric_takes_all_rows = true;
    return SG_OK;
}

static sg_status attach_hooks(const sg_training *training, sg_job_spec *spec, sg_error *err)
{
    const sg_train_settings *settings = &training->settings;
    if (!training->hooks.head.gradients && !training->hooks.metric.terms)
        return SG_OK;
    if (settings->run.workers || settings->net.endpoint)
        return sg_fail(err, SG_EUSAGE,
                       "a custom head or metric is code in this process, so it cannot go with workers or "
                       "coordinator; use threads");
    if (settings->run.state)
        return sg_fail(err, SG_EUSAGE,
                       "a custom head or metric cannot go with state: a checkpoint cannot tell whether its "
                       "code has changed");
    spec->hooks = &training->hooks;
    return SG_OK;
}

void sg_training_set_callback(sg_training *training, sg_progress_callback *callback, void *context)
{
    training->callback = callback;
    training->context = context;
}

void sg_training_stop(sg_training *training)
{
    training->stop = true;
}

void sg_training_finish(sg_training *training)
{
    training->n_rounds_kept = training->n_rounds_told;
    training->stop = true;
}

static void tell(sg_training *training, const sg_progress *progress)
{
    if (!training->stop && training->callback(training->context, progress))
        training->stop = true;
}

static void tell_round(sg_training *training, sg_progress progress, json_t *sets)
{
    sg_metric_value values[SG_MAX_SETS * 16];
    const char *set, *name;
    json_t *metrics, *value;
    json_object_foreach (sets, set, metrics)
        json_object_foreach (metrics, name, value)
            if (progress.n_metrics < SG_COUNT(values))
                values[progress.n_metrics++] = (sg_metric_value){set, name, sg_json_real(value)};
    progress.round = ++training->n_rounds_told;
    progress.round_is_new = 1;
    progress.metrics = values;
    tell(training, &progress);
}

static void relay(void *context, const sg_job_status *status)
{
    sg_training *training = context;
    uint64_t n_trial_rounds = status->n_trial_rounds;
    sg_progress progress = {.phase = status->state == SG_JOB_QUEUED || status->state == SG_JOB_PAUSED
                                         ? "queued"
                                     : sg_job_is_validating(status) ? "validating"
                                                                    : sg_boost_job.phase_names[status->phase],
                            .waiting_for = status->waiting_for[0] ? status->waiting_for : NULL,
                            .round = training->n_rounds_told,
                            .n_rounds = status->n_rounds - n_trial_rounds,
                            .n_job_rounds_done = status->n_rounds_done,
                            .n_job_rounds = status->n_rounds};
    /* After a coordinator's restart the job repeats rounds, which the caller has had already. */
    if (status->n_rounds_done <= n_trial_rounds + training->n_rounds_told)
        tell(training, &progress);
    uint64_t first = status->n_rounds_done - json_array_size(status->metrics);
    for (uint64_t round = n_trial_rounds + training->n_rounds_told; round < status->n_rounds_done; round++)
        tell_round(training, progress, round < first ? NULL : json_array_get(status->metrics, round - first));
}

static sg_status launch_and_wait(void *launch, sg_error *err)
{
    sg_job_status status;
    sg_status rc = sg_launch_run(launch, &status, err);
    sg_job_status_release(&status);
    return rc;
}

/* Where each step would be handed to another thread, the whole run is, unless the caller is to be called. */
static sg_status launch_on_team(const sg_training *training, sg_launch *launch, sg_error *err)
{
    const sg_train_settings *settings = &training->settings;
    if (training->callback || sg_thread_has_warning_handler() || settings->run.workers ||
        settings->net.endpoint)
        return launch_and_wait(launch, err);
    return sg_team_run((sg_team){sg_thread_count(settings->run.threads)}, launch_and_wait, launch, err);
}

/* Free *spec afterwards, whatever this returned. */
static sg_status make_job(sg_training *training, const sg_table *table, sg_job_spec **spec, sg_error *err)
{
    SG_TRY(sg_train_settings_check(&training->settings, table != NULL, err));
    if (table && training->has_data_options)
        return sg_fail(err, SG_EUSAGE, "a table has its own data options: set them with sg_table_set_option");
    training->sets[0] = (sg_named_table){"train", table};
    SG_TRY(sg_train_settings_job(&training->settings, "", training->sets, training->n_sets, spec, err));
    /* They are part of a job's id, so they stay out of a checkpoint, which only this caller reads. */
    if (training->settings.net.endpoint)
        sg_buf_put(&(*spec)->result_names, training->label_names.data, training->label_names.size);
    SG_TRY(sg_buf_status(&(*spec)->result_names, err));
    return attach_hooks(training, *spec, err);
}

static sg_launch new_launch(sg_training *training, sg_job_spec *spec, sg_model **out)
{
    training->n_rounds_told = training->n_rounds_kept = 0;
    return (sg_launch){.settings = &training->settings,
                       .spec = spec,
                       .listener = {training->callback ? relay : NULL, training, training->callback != NULL,
                                    &training->stop},
                       .model = out,
                       .n_rounds_kept = &training->n_rounds_kept};
}

static sg_status run(sg_training *training, const sg_table *table, sg_job_spec **spec, sg_model **out,
                     sg_error *err)
{
    SG_TRY(make_job(training, table, spec, err));
    sg_launch launch = new_launch(training, *spec, out);
    SG_TRY(launch_on_team(training, &launch, err));
    sg_bytes names = sg_buf_bytes(&training->label_names);
    SG_TRY(SG_KEEP_IF_OK(sg_label_names_apply(names, *out, err), out, sg_model_free));
    uint64_t n_rounds = training->n_rounds_kept + (training->base ? sg_model_n_rounds(training->base) : 0);
    if (!training->n_rounds_kept || sg_model_n_rounds(*out) <= n_rounds)
        return SG_OK;
    sg_model *longer = *out; /* The job ran ahead of its reports. */
    sg_status rc = sg_model_first_rounds(longer, n_rounds, out, err);
    sg_model_free(longer);
    return rc;
}

sg_status sg_train(sg_training *training, const sg_table *table, sg_model **out, sg_error *err)
{
    *out = NULL;
    sg_job_spec *spec = NULL;
    sg_status rc = run(training, table, &spec, out, err);
    sg_job_spec_free(spec);
    training->stop = false;
    return rc;
}

static sg_status sweep(sg_training *training, const sg_table *table, const sg_sweep_options *options,
                       sg_job_spec **spec, sg_model **best, sg_buf *text, sg_error *err)
{
    if (training->hooks.head.gradients || training->hooks.metric.terms)
        return sg_fail(err, SG_EUSAGE, "a sweep takes no custom head or metric");
    SG_SCOPED(sg_sweep_plan) plan = {0};
    SG_TRY(sg_sweep_plan_init(&plan, &training->settings, training->n_sets - 1, options, err));
    SG_TRY(make_job(training, table, spec, err));
    sg_launch launch = {
        .settings = &training->settings, .spec = *spec, .listener.stop = &training->stop, .model = best};
    json_auto_t *results = NULL;
    SG_TRY(sg_launch_sweep(&launch, &plan, options, &results, err));
    SG_TRY(sg_label_names_apply(sg_buf_bytes(&training->label_names), *best, err));
    sg_json_write(results, 0, text);
    return sg_buf_status(text, err);
}

sg_status sg_sweep(sg_training *training, const sg_table *table, const sg_sweep_options *options,
                   sg_model **best, char **results, sg_error *err)
{
    *best = NULL;
    sg_job_spec *spec = NULL;
    sg_buf text = {0};
    sg_status rc =
        SG_KEEP_IF_OK(sweep(training, table, options, &spec, best, &text, err), best, sg_model_free);
    if (rc != SG_OK)
        sg_buf_release(&text);
    *results = (char *)text.data;
    sg_job_spec_free(spec);
    training->stop = false;
    return rc;
}

static sg_status require_cluster(const sg_training *training, sg_error *err)
{
    return training->settings.net.endpoint ? SG_OK : sg_fail(err, SG_EUSAGE, "a job needs --coordinator");
}

sg_status sg_training_submit(sg_training *training, const sg_table *table, char id[SG_JOB_ID_SIZE],
                             sg_error *err)
{
    SG_TRY(require_cluster(training, err));
    sg_job_spec *spec = NULL;
    SG_SCOPED(sg_job_status) status = {0};
    sg_status rc = make_job(training, table, &spec, err);
    sg_launch launch = new_launch(training, spec, NULL);
    if (rc == SG_OK)
        rc = sg_launch_detached(&launch, &status, err);
    snprintf(id, SG_JOB_ID_SIZE, "%016" PRIx64 "/%016" PRIx64, status.id, status.submission);
    sg_job_spec_free(spec);
    training->stop = false;
    return rc;
}

sg_status sg_training_follow(sg_training *training, const char *job, sg_model **out, sg_error *err)
{
    *out = NULL;
    SG_TRY(require_cluster(training, err));
    sg_launch launch = new_launch(training, NULL, out);
    launch.submitted = job;
    sg_status rc = launch_and_wait(&launch, err);
    training->stop = false;
    return rc;
}
