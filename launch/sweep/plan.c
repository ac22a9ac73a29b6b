/* Makes a sweep's trials from a grid or from draws, and orders them. */
#include "launch/sweep/plan.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/json.h"
#include "launch/sweep/tried_setting.h"

enum { DRAWS_PER_SAMPLE = 50 }; /* Few combinations may be left that have not been drawn. */

typedef struct {
    sg_sweep_plan *plan;
    const sg_train_settings *settings;
    const sg_sweep_options *options;
    sg_tried_setting tried[SG_MAX_TRIED_SETTINGS];
    size_t n_tried;
    json_t *seen; /* A member for each trial so far. */
} planner;

void sg_sweep_put_value(json_t *value, sg_buf *out)
{
    value = json_array_size(value) == 1 ? json_array_get(value, 0) : value;
    if (json_is_string(value))
        sg_buf_printf(out, "%s", json_string_value(value));
    else
        sg_json_write(value, 0, out);
}

void sg_sweep_put_settings(json_t *settings, sg_buf *out)
{
    const char *name, *gap = "";
    json_t *value;
    sg_buf_printf(out, "%s", gap);
    json_object_foreach (settings, name, value) {
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++, gap = " ") {
            sg_buf_printf(out, "%s--%s ", gap, name);
            sg_sweep_put_value(json_is_array(value) ? json_array_get(value, i) : value, out);
        }
    }
}

/* Scores can be compared only if each trial measures the same thing on the same rows. */
static sg_status check_comparable(const sg_option *row, const sg_params *fixed, sg_error *err)
{
    if (sg_words_contain("valid-fraction metric rank-at", row->name))
        return sg_fail(err, SG_EUSAGE, "%s cannot be tried: it decides how the trials are judged", row->name);
    if (row->offset == offsetof(sg_params, seed) && fixed->valid_fraction > 0)
        return sg_fail(
            err, SG_EUSAGE,
            "seed cannot be tried with --valid-fraction, since each trial would be judged on other "
            "rows; give --valid DATA");
    if (sg_words_contain("head quantile quantiles huber-delta tweedie-power loss-weight", row->name) &&
        !fixed->metric)
        return sg_fail(err, SG_EUSAGE,
                       "trying %s changes the loss, so name a --metric that does not depend on it",
                       row->name);
    return SG_OK;
}

static sg_status read_tries(planner *self, sg_error *err)
{
    const sg_sweep_options *options = self->options;
    if (!options->n_tries)
        return sg_fail(err, SG_EUSAGE, "nothing to try; give such as --try max-depth=4,6,8");
    if (options->n_tries > SG_MAX_TRIED_SETTINGS)
        return sg_fail(err, SG_ELIMIT, "a sweep may try up to %d settings", SG_MAX_TRIED_SETTINGS);
    while (self->n_tried < options->n_tries) {
        sg_tried_setting *tried = &self->tried[self->n_tried];
        SG_TRY(sg_tried_setting_parse(options->tries[self->n_tried++], tried, err));
        SG_TRY(check_comparable(tried->row, &self->settings->params, err));
        for (const sg_tried_setting *earlier = self->tried; earlier < tried; earlier++)
            if (earlier->row == tried->row)
                return sg_fail(err, SG_EUSAGE, "%s is tried twice; give all its values at once",
                               tried->row->name);
        if (!tried->values && !options->n_samples)
            return sg_fail(err, SG_EUSAGE,
                           "the range of %s needs --samples N; or list its values, as in 4,6,8",
                           tried->row->name);
    }
    return SG_OK;
}

static sg_status make_spec(const planner *self, sg_planned_trial *trial, sg_error *err)
{
    sg_train_settings own = *self->settings;
    json_auto_t *all = NULL;
    SG_TRY(sg_options_get_json(sg_params_group(&own.params), "settings", &all, err));
    /* A trial has the settings that it is listed with, unless tuning is asked for. */
    if (json_object_update(all, trial->settings) ||
        (!own.params.tune && json_object_set_new(all, "tune", json_string("none"))))
        return sg_fail_memory(err);
    for (size_t i = 0; i < self->n_tried; i++)
        own.given_params |= 1ULL << (self->tried[i].row - sg_param_table);
    own.params = (sg_params){0};
    sg_status rc = sg_options_from_json(sg_params_group(&own.params), all, err);
    if (rc == SG_OK)
        rc = sg_train_settings_bare_job(&own, &trial->spec, err);
    sg_options_release(sg_params_group(&own.params));
    return rc;
}

/* Takes the settings over, and passes over those that a trial has already. */
static sg_status add_trial(planner *self, json_t *settings, sg_error *err)
{
    SG_UNUSED json_auto_t *owned = settings;
    SG_SCOPED(sg_buf) text = {0};
    sg_json_write(settings, 0, &text);
    SG_TRY(sg_buf_status(&text, err));
    if (json_object_get(self->seen, (const char *)text.data))
        return SG_OK;
    sg_sweep_plan *plan = self->plan;
    if (json_object_set_new(self->seen, (const char *)text.data, json_true()) ||
        !SG_GROW(plan->trials, plan->capacity, plan->count + 1))
        return sg_fail_memory(err);
    sg_planned_trial *trial = &plan->trials[plan->count++];
    *trial = (sg_planned_trial){json_incref(settings), .place = plan->count};
    SG_TRY(make_spec(self, trial, err));
    trial->data_hash = sg_boost_job.hash_data_settings(trial->spec->params);
    return SG_OK;
}

/* The same whatever the order in which the settings were named. */
static uint64_t bits_for(const planner *self, const sg_tried_setting *tried, uint64_t index)
{
    return sg_draw(sg_hash(self->options->seed, sg_bytes_of_text(tried->row->name)), index);
}

/* The trials are shuffled, since a grid's own order may improve all along, which would drop nothing. */
static sg_status add_grid(planner *self, uint64_t n_combinations, sg_error *err)
{
    for (uint64_t index = 0; index < n_combinations; index++) {
        json_t *settings = json_object();
        uint64_t rest = index, place = 0;
        for (const sg_tried_setting *tried = self->tried; tried < self->tried + self->n_tried; tried++) {
            size_t n_values = json_array_size(tried->values);
            sg_json_set(&settings, tried->row->name, sg_tried_setting_draw(tried, rest));
            place += bits_for(self, tried, rest % n_values);
            rest /= n_values;
        }
        SG_TRY(add_trial(self, settings, err));
        self->plan->trials[index].place = sg_draw(place, 0);
    }
    return SG_OK;
}

static sg_status add_samples(planner *self, sg_error *err)
{
    uint64_t n_samples = self->options->n_samples;
    for (uint64_t index = 0; self->plan->count < n_samples && index < DRAWS_PER_SAMPLE * n_samples; index++) {
        json_t *settings = json_object();
        for (const sg_tried_setting *tried = self->tried; tried < self->tried + self->n_tried; tried++)
            sg_json_set(&settings, tried->row->name,
                        sg_tried_setting_draw(tried, bits_for(self, tried, index)));
        SG_TRY(add_trial(self, settings, err));
    }
    return SG_OK;
}

/* Trials that share binned data follow one another. */
static int compare_trials(const void *a, const void *b)
{
    const sg_planned_trial *x = a, *y = b;
    return x->data_hash != y->data_hash ? SG_COMPARE(x->data_hash, y->data_hash)
                                        : SG_COMPARE(x->place, y->place);
}

static sg_status add_trials(planner *self, sg_error *err)
{
    SG_TRY(read_tries(self, err));
    double n_combinations = 1, n_samples = (double)self->options->n_samples;
    for (const sg_tried_setting *tried = self->tried; tried < self->tried + self->n_tried; tried++)
        n_combinations *= tried->values ? (double)json_array_size(tried->values) : INFINITY;
    bool is_grid = n_samples == 0 || n_samples >= n_combinations;
    if ((is_grid ? n_combinations : n_samples) > SG_MAX_TRIALS)
        return sg_fail(err, SG_ELIMIT,
                       "that makes %.0f trials, and a sweep may have %d; draw some with --samples N",
                       is_grid ? n_combinations : n_samples, SG_MAX_TRIALS);
    SG_TRY(is_grid ? add_grid(self, (uint64_t)n_combinations, err) : add_samples(self, err));
    qsort(self->plan->trials, self->plan->count, sizeof *self->plan->trials, compare_trials);
    return SG_OK;
}

sg_status sg_sweep_plan_init(sg_sweep_plan *plan, const sg_train_settings *settings, size_t n_validation_sets,
                             const sg_sweep_options *options, sg_error *err)
{
    if (settings->run.holders)
        return sg_fail(
            err, SG_EUSAGE,
            "a sweep does not go with --holders, since it could not tell that their data stays the same");
    planner self = {plan, settings, options, .seen = json_object()};
    sg_status rc = add_trials(&self, err);
    for (size_t i = 0; i < self.n_tried; i++)
        json_decref(self.tried[i].values);
    json_decref(self.seen);
    if (rc == SG_OK && !n_validation_sets && settings->params.valid_fraction == 0)
        return sg_fail(err, SG_EUSAGE,
                       "a sweep judges by validation data: give --valid DATA, or --valid-fraction 0.2");
    return rc;
}

void sg_sweep_plan_release(sg_sweep_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        json_decref(plan->trials[i].settings);
        sg_job_spec_free(plan->trials[i].spec);
    }
    free(plan->trials);
    *plan = (sg_sweep_plan){0};
}
