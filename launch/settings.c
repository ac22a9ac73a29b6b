#include "launch/settings.h"

#include <string.h>

#include "common/base/system.h"
#include "common/model/model.h"

#define FIELD(name) offsetof(sg_run_options, name)

static const sg_option run_table[] = {
    {"threads", SG_OPTION_INT, FIELD(threads), "N", NULL,
     "Threads in all, shared among --workers, or of each rank; as many as the CPUs unless set.", 0, 4096,
     .others = "nthread n_jobs num_threads"},
    {"workers", SG_OPTION_INT, FIELD(workers), "N", NULL, "Train in so many processes on this machine.", 0,
     1024, .others = "~num_machines"},
    {"executable", SG_OPTION_TEXT, FIELD(executable), "FILE", NULL,
     "The statgrove program that --workers starts."},
    {"state", SG_OPTION_TEXT, FIELD(state), "DIR", NULL,
     "A folder for checkpoints that stays when the job is done."},
    {"holders", SG_OPTION_INT, FIELD(holders), "N", NULL,
     "With --coordinator: train on the data that so many workers hold.", 0, SG_MAX_HOLDERS},
    {0},
};

void sg_train_settings_groups(sg_train_settings *settings, sg_options groups[SG_N_TRAIN_GROUPS])
{
    groups[0] = sg_data_options_group(&settings->data);
    groups[1] = (sg_options){sg_param_table, &settings->params, &settings->given_params};
    groups[2] = (sg_options){run_table, &settings->run};
    groups[3] = (sg_options){sg_dial_options, &settings->net};
    groups[4] = (sg_options){sg_coordinator_options, &settings->coordinator};
}

sg_status sg_train_settings_check(const sg_train_settings *settings, bool has_data, sg_error *err)
{
    const sg_run_options *run = &settings->run;
    if (settings->net.endpoint && run->workers)
        return sg_fail(err, SG_EUSAGE,
                       "--workers starts a cluster and --coordinator uses one: give only one");
    if (settings->net.endpoint && run->state)
        return sg_fail(err, SG_EUSAGE, "--state does not go with --coordinator, which keeps the checkpoints");
    if (run->holders && !settings->net.endpoint)
        return sg_fail(err, SG_EUSAGE, "--holders needs --coordinator");
    if (run->holders && has_data)
        return sg_fail(err, SG_EUSAGE, "--holders trains on the workers' own data, so it takes none here");
    if (!run->holders && !has_data)
        return sg_fail(err, SG_EUSAGE, "no data to train on");
    return SG_OK;
}

/* When to stop is a matter of each run. */
static bool is_inherited(const sg_option *row)
{
    return row->offset != offsetof(sg_params, rounds) && row->offset != offsetof(sg_params, early_stopping) &&
           row->offset != offsetof(sg_params, metric);
}

static sg_status inherit_params(const sg_train_settings *settings, json_t *json, uint64_t *given,
                                sg_error *err)
{
    json_t *old = sg_model_settings(settings->base);
    bool failed = !old;
    for (size_t i = 0; sg_param_table[i].name; i++) {
        json_t *value = json_object_get(old, sg_param_table[i].name);
        if (!value || !is_inherited(&sg_param_table[i]) || *given >> i & 1)
            continue;
        *given |= (uint64_t)!json_equal(value, json_object_get(json, sg_param_table[i].name)) << i;
        failed |= json_object_set(json, sg_param_table[i].name, value) != 0;
    }
    json_decref(old);
    return failed ? sg_fail_memory(err) : SG_OK;
}

static sg_status copy_params(const sg_train_settings *settings, sg_job_spec *spec, sg_error *err)
{
    json_t *json = sg_options_to_json(sg_params_group((sg_params *)&settings->params));
    if (!json)
        return sg_fail(err, SG_EUSAGE, "the settings must be UTF-8 text");
    spec->given_params = settings->given_params;
    sg_status rc = settings->base ? inherit_params(settings, json, &spec->given_params, err) : SG_OK;
    if (rc == SG_OK)
        rc = sg_options_from_json(sg_job_spec_params(spec), json, err);
    json_decref(json);
    return rc;
}

sg_status sg_train_settings_job(const sg_train_settings *settings, const char *name,
                                const sg_named_table *sets, size_t n_sets, sg_job_spec **out, sg_error *err)
{
    SG_TRY(sg_job_spec_new(out, err));
    sg_job_spec *spec = *out;
    if (!(spec->name = strdup(name)))
        return sg_fail_memory(err);
    SG_TRY(copy_params(settings, spec, err));
    sg_data_options data = settings->data;
    if (settings->base) {
        SG_TRY(sg_model_write(settings->base, &spec->initial_model, err));
        spec->schema = settings->base->schema;
        /* Holders cut their files before they see the schema. */
        data.query = data.query ? data.query : (char *)spec->schema->query;
    }
    spec->n_holders = (uint32_t)settings->run.holders;
    spec->n_workers_expected = (uint32_t)settings->run.workers;
    if (spec->n_holders)
        SG_TRY(sg_job_spec_set_data_options(spec, &data, err));
    int n_threads = sg_thread_count(settings->run.threads);
    for (size_t i = 0; i < n_sets; i++) {
        if (!sets[i].table != (spec->n_holders > 0))
            return sg_fail(err, SG_EUSAGE, "either workers hold every set, or each has a table");
        SG_TRY(sets[i].table ? sg_job_spec_add_table(spec, sets[i].name, sets[i].table, n_threads, err)
                             : sg_job_spec_add_set(spec, sets[i].name, err));
    }
    return SG_OK;
}
