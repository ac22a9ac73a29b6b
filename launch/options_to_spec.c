/* Turns a run's options and tables into the job's specification. */
#include "launch/options_to_spec.h"

#include <stdlib.h>
#include <string.h>

#include "boost/trainer/tuner.h"
#include "client/job_client.h"
#include "common/base/system.h"
#include "data/shards/unused_options.h"
#include "data/table.h"
#include "model/model.h"

#define FIELD(name) offsetof(sg_run_options, name)

static const sg_option run_table[] = {
    {"threads", SG_OPTION_INT, FIELD(threads), "N", NULL,
     "Threads in all, shared among --workers, or of each rank; as many as the CPUs unless set.", -1, 4096,
     .others = "nthread nthreads n_jobs num_thread num_threads thread_count"},
    {"workers", SG_OPTION_INT, FIELD(workers), "N", NULL, "Train in so many processes on this machine.", 0,
     1024, .others = "~num_machines"},
    {"memory-mb", SG_OPTION_INT, FIELD(memory_mb), "N", NULL,
     "The most memory to take, shared among --workers, or of each rank; by default the cgroup's or "
     "machine's.",
     0, 1 << 30},
    {"scratch", SG_OPTION_TEXT, FIELD(scratch), "DIR", NULL,
     "For rows that do not fit in memory; by default $TMPDIR, /var/tmp or /tmp, if on a disk."},
    {"executable", SG_OPTION_TEXT, FIELD(executable), "FILE", NULL,
     "The statgrove program that --workers starts."},
    {"state", SG_OPTION_TEXT, FIELD(state), "DIR", NULL,
     "A folder for checkpoints that stays when the job is done."},
    {"holders", SG_OPTION_INT, FIELD(holders), "N", NULL,
     "With --coordinator: train on the data that so many workers hold.", 0, SG_MAX_HOLDERS},
    {"time-limit", SG_OPTION_REAL, FIELD(time_limit_s), "SECONDS", NULL,
     "End with the rounds so far, once the job has run for so long.", 0.001, 1e9},
    {"name", SG_OPTION_TEXT, FIELD(name), "TEXT", NULL,
     "What the job is called in lists and logs; by default the model's file name."},
    {"priority", SG_OPTION_INT, FIELD(priority), "N", NULL,
     "With --coordinator: the job's share is so many times the usual one.", 1, SG_MAX_PRIORITY},
    {0},
};

void sg_train_settings_groups(sg_train_settings *settings, sg_options groups[SG_N_TRAIN_GROUPS])
{
    groups[SG_GROUP_DATA] = sg_data_options_group(&settings->data);
    groups[SG_GROUP_PARAMS] = (sg_options){sg_param_table, &settings->params, &settings->given_params};
    groups[SG_GROUP_RUN] = (sg_options){run_table, &settings->run};
    groups[SG_GROUP_NET] = (sg_options){sg_dial_options, &settings->net, &settings->given_net};
    groups[SG_GROUP_COORDINATOR] =
        (sg_options){sg_coordinator_options, &settings->coordinator, &settings->given_coordinator};
}

/* When to stop, and how to validate, is a matter of each run. */
static bool is_inherited(const sg_option *row)
{
    return !sg_words_contain("rounds early-stopping metric tune folds fold-by", row->name);
}

static sg_status inherit_params(const sg_train_settings *settings, json_t *json, uint64_t *given,
                                sg_error *err)
{
    json_auto_t *old = sg_model_settings(settings->base);
    bool failed = !old;
    for (size_t i = 0; sg_param_table[i].name; i++) {
        json_t *value = json_object_get(old, sg_param_table[i].name);
        if (!value || !is_inherited(&sg_param_table[i]) || *given >> i & 1)
            continue;
        *given |= (uint64_t)!json_equal(value, json_object_get(json, sg_param_table[i].name)) << i;
        failed |= json_object_set(json, sg_param_table[i].name, value) != 0;
    }
    return failed ? sg_fail_memory(err) : SG_OK;
}

/* The default depth would cap a tree at 64 leaves. A model that had a limit on leaves passes on its depth. */
static bool lifts_depth(const sg_train_settings *settings)
{
    sg_options params = {sg_param_table, .given = (uint64_t *)&settings->given_params};
    return settings->params.max_leaves && !sg_options_first_given(params, "max-depth") &&
           !(settings->base && settings->base->params.max_leaves);
}

static sg_status copy_params(const sg_train_settings *settings, sg_job_spec *spec, sg_error *err)
{
    json_t *json;
    SG_TRY(sg_options_get_json(sg_params_group((sg_params *)&settings->params), "settings", &json, err));
    spec->given_params = settings->given_params;
    sg_status rc = settings->base ? inherit_params(settings, json, &spec->given_params, err) : SG_OK;
    if (rc == SG_OK)
        rc = sg_options_from_json(sg_job_spec_params(spec), json, err);
    json_decref(json);
    if (lifts_depth(settings))
        sg_boost_params(spec)->max_depth = 0;
    SG_TRY(rc);
    /* A job's id follows from its settings' values, so those must say which were left to tuning. */
    sg_params *params = sg_boost_params(spec);
    char *tuned;
    bool may_tune = !settings->base && !params->folds && !settings->run.time_limit_s;
    SG_TRY(sg_tuned_settings(params, settings->given_params, may_tune, &tuned, err));
    free(params->tune);
    params->tune = tuned;
    return SG_OK;
}

sg_status sg_train_settings_bare_job(const sg_train_settings *settings, sg_job_spec **out, sg_error *err)
{
    SG_TRY(sg_job_spec_new(&sg_boost_job, out, err));
    SG_TRY(sg_train_settings_check_head(settings, err));
    return copy_params(settings, *out, err);
}

sg_status sg_train_settings_job(const sg_train_settings *settings, const char *name,
                                const sg_named_table *sets, size_t n_sets, sg_job_spec **out, sg_error *err)
{
    SG_TRY(sg_train_settings_bare_job(settings, out, err));
    sg_job_spec *spec = *out;
    if (settings->run.name && strlen(settings->run.name) > SG_MAX_NAME_BYTES)
        return sg_fail(err, SG_EUSAGE, "--name has at most %d bytes", SG_MAX_NAME_BYTES);
    if (!(spec->name = strdup(settings->run.name ? settings->run.name : name)))
        return sg_fail_memory(err);
    spec->priority = (uint32_t)settings->run.priority;
    spec->time_limit_ms = (uint64_t)(1000 * settings->run.time_limit_s + 0.5);
    sg_data_options data = settings->data;
    if (settings->base) {
        SG_TRY(sg_model_write(settings->base, &spec->initial_result, err));
        spec->schema = settings->base->schema;
        /* Stored jobs have this among their options, and are found by those. */
        data.query = data.query ? data.query : (char *)spec->schema->query;
    }
    spec->n_holders = (uint32_t)settings->run.holders;
    spec->n_workers_expected = (uint32_t)settings->run.workers;
    if (spec->n_holders)
        SG_TRY(sg_job_spec_set_data_options(spec, &data, err));
    int n_threads = spec->n_threads = sg_run_thread_count(&settings->run);
    if (settings->net.endpoint)
        spec->readers = sg_cluster_file_readers(&settings->net);
    for (size_t i = 0; i < n_sets; i++) {
        if (!sets[i].table != (spec->n_holders > 0))
            return sg_fail(err, SG_EUSAGE, "either workers hold every set, or each has a table");
        SG_TRY(sets[i].table ? sg_job_spec_add_table(spec, sets[i].name, sets[i].table, n_threads, err)
                             : sg_job_spec_add_set(spec, sets[i].name, err));
    }
    if (!spec->n_shards)
        return SG_OK;
    if (!settings->base)
        sg_warn_of_unused_partition(spec->shards, spec->n_shards);
    return sg_refuse_unused_options(sg_table_options(sets[0].table), spec->shards, spec->n_shards, err);
}
