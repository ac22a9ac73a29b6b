/* A job's status to and from JSON. */
#include "job/status.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "job/fingerprint.h"

static const char *const state_names[] = {"queued", "running", "succeeded", "failed", "cancelled", "paused"};

static const struct {
    const char *name;
    size_t offset;
} counters[] = {
    {"round", offsetof(sg_job_status, n_rounds_done)},
    {"rounds", offsetof(sg_job_status, n_rounds)},
    {"durable_round", offsetof(sg_job_status, n_rounds_durable)},
    {"resumed_round", offsetof(sg_job_status, n_rounds_resumed)},
    {"workers", offsetof(sg_job_status, n_workers)},
    {"priority", offsetof(sg_job_status, priority)},
};

sg_status sg_job_outcome(const sg_job_status *status, sg_error *err)
{
    if (status->warning[0])
        sg_log(SG_LOG_WARNING, "%s", status->warning);
    if (status->state == SG_JOB_SUCCEEDED)
        return SG_OK;
    if (status->state == SG_JOB_FAILED && status->failure.status != SG_OK)
        return sg_fail(err, status->failure.status, "%s", status->failure.message);
    char id[SG_JOB_ID_TEXT_SIZE];
    return sg_fail(err, SG_ECANCELLED, "job %s was cancelled%s%s", sg_job_id_format(status->id, id),
                   status->cancelled_by[0] ? " by " : "", status->cancelled_by);
}

sg_bytes sg_user_of(const char *who)
{
    const char *at = strrchr(who, '@');
    return (sg_bytes){(const uint8_t *)who, at ? (size_t)(at - who) : strlen(who)};
}

double sg_job_left_s(const sg_job_status *status, double round_s)
{
    double left_s = round_s * (double)(status->n_rounds - status->n_rounds_done);
    return status->time_limit_s > 0
               ? SG_MIN(left_s, SG_MAX(status->time_limit_s - status->running_s, round_s))
               : left_s;
}

const char *sg_job_state_name(sg_job_state state)
{
    return state_names[state];
}

void sg_job_status_release(sg_job_status *status)
{
    json_decref(status->metrics);
    json_decref(status->best);
    json_decref(status->submissions);
    json_decref(status->validation);
    json_decref(status->data_report);
    *status = (sg_job_status){0};
}

json_t *sg_job_status_to_json(const sg_job_type *type, const sg_job_status *status)
{
    char id[SG_JOB_ID_TEXT_SIZE];
    json_t *json = json_pack("{ss so ss ss}", "id", sg_job_id_format(status->id, id), "name",
                             sg_json_printable(sg_bytes_of_text(status->name)), "state",
                             state_names[status->state], "phase", type->phase_names[status->phase]);
    for (size_t i = 0; i < SG_COUNT(counters); i++) {
        const uint64_t *count = (const void *)((const char *)status + counters[i].offset);
        sg_json_set(&json, counters[i].name, json_integer((json_int_t)*count));
    }
    sg_json_set(&json, "running_s", json_real(status->running_s));
    if (status->time_limit_s > 0)
        sg_json_set(&json, "time_limit_s", json_real(status->time_limit_s));
    if (status->has_timed_out)
        sg_json_set(&json, "timed_out", json_true());
    if (status->submitter[0])
        sg_json_set(&json, "submitter", sg_json_printable(sg_bytes_of_text(status->submitter)));
    if (status->cancelled_by[0])
        sg_json_set(&json, "cancelled_by", sg_json_printable(sg_bytes_of_text(status->cancelled_by)));
    if (status->submissions)
        sg_json_set(&json, "submissions", json_incref(status->submissions));
    /* Messages quote paths and cells, which may hold any bytes. */
    if (status->waiting_for[0])
        sg_json_set(&json, "waiting_for", sg_json_printable(sg_bytes_of_text(status->waiting_for)));
    if (status->warning[0])
        sg_json_set(&json, "warning", sg_json_printable(sg_bytes_of_text(status->warning)));
    if (status->metrics)
        sg_json_set(&json, "metrics", json_incref(status->metrics));
    if (status->best)
        sg_json_set(&json, "best", json_incref(status->best));
    if (status->n_trial_rounds)
        sg_json_set(&json, "trial_rounds", json_integer((json_int_t)status->n_trial_rounds));
    if (status->validation)
        sg_json_set(&json, "validation", json_incref(status->validation));
    if (status->data_report)
        sg_json_set(&json, "data", json_incref(status->data_report));
    if (status->failure.status != SG_OK)
        sg_json_set(&json, "error",
                    json_pack("{ss so}", "status", sg_status_name(status->failure.status), "message",
                              sg_json_printable(sg_bytes_of_text(status->failure.message))));
    return json;
}

json_t *sg_job_result_metrics(const sg_job_status *status)
{
    if (status->validation && status->n_trial_rounds == status->n_rounds_done)
        return NULL; /* It is the mean of folds. */
    return status->best ? json_object_get(status->best, "metrics")
                        : json_array_get(status->metrics, json_array_size(status->metrics) - 1);
}

json_t *sg_job_status_for_users(const sg_job_type *type, const sg_job_status *status)
{
    json_t *json = sg_job_status_to_json(type, status), *metrics = sg_job_result_metrics(status);
    sg_json_set(&json, "metrics", metrics ? json_incref(metrics) : json_object());
    return json;
}

/* The place of `name` among the names, or n_names. */
static size_t find_name(const char *name, const char *const *names, size_t n_names)
{
    size_t i = 0;
    while (i < n_names && strcmp(names[i], name) != 0)
        i++;
    return i;
}

static bool read_failure(json_t *json, sg_error *out)
{
    const char *name, *message;
    if (json_unpack(json, "{ss ss}", "status", &name, "message", &message))
        return false;
    sg_status status = SG_ECANCELLED;
    while (status > SG_EINVAL && strcmp(sg_status_name(status), name) != 0)
        status--;
    sg_error_set(out, status, "%s", message);
    return true;
}

static bool read_status(const sg_job_type *type, json_t *json, sg_job_status *out)
{
    const char *id, *name, *state, *phase, *waiting_for = "", *warning = "";
    json_t *metrics = NULL, *report = NULL, *failure = NULL;
    if (json_unpack(json, "{ss ss ss ss s?s s?s s?o s?o s?o}", "id", &id, "name", &name, "state", &state,
                    "phase", &phase, "waiting_for", &waiting_for, "warning", &warning, "metrics", &metrics,
                    "data", &report, "error", &failure))
        return false;
    size_t state_index = find_name(state, state_names, SG_COUNT(state_names));
    size_t phase_index = find_name(phase, type->phase_names, SG_COUNT(type->phase_names));
    if (state_index == SG_COUNT(state_names) || phase_index == SG_COUNT(type->phase_names))
        return false;
    *out = (sg_job_status){.id = strtoull(id, NULL, 16),
                           .state = (sg_job_state)state_index,
                           .phase = (sg_phase)phase_index,
                           .metrics = json_incref(metrics),
                           .best = json_incref(json_object_get(json, "best")),
                           .n_trial_rounds = (uint64_t)sg_json_int(json, "trial_rounds"),
                           .validation = json_incref(json_object_get(json, "validation")),
                           .data_report = json_incref(report)};
    snprintf(out->name, sizeof out->name, "%s", name);
    snprintf(out->submitter, sizeof out->submitter, "%s", sg_json_text(json, "submitter"));
    snprintf(out->cancelled_by, sizeof out->cancelled_by, "%s", sg_json_text(json, "cancelled_by"));
    out->running_s = json_number_value(json_object_get(json, "running_s"));
    out->time_limit_s = json_number_value(json_object_get(json, "time_limit_s"));
    out->has_timed_out = json_is_true(json_object_get(json, "timed_out"));
    out->submissions = json_incref(json_object_get(json, "submissions"));
    snprintf(out->waiting_for, sizeof out->waiting_for, "%s", waiting_for);
    snprintf(out->warning, sizeof out->warning, "%s", warning);
    for (size_t i = 0; i < SG_COUNT(counters); i++) {
        json_t *count = json_object_get(json, counters[i].name);
        if (!json_is_integer(count) || json_integer_value(count) < 0)
            return false;
        *(uint64_t *)(void *)((char *)out + counters[i].offset) = (uint64_t)json_integer_value(count);
    }
    return out->n_trial_rounds <= out->n_rounds_done &&
           (!metrics || (json_is_array(metrics) && json_array_size(metrics) <= out->n_rounds_done)) &&
           (!failure || read_failure(failure, &out->failure));
}

sg_status sg_job_status_from_json(const sg_job_type *type, json_t *json, sg_job_status *out, sg_error *err)
{
    *out = (sg_job_status){0};
    return read_status(type, json, out) ? SG_OK : sg_fail(err, SG_ECORRUPT, "malformed job status");
}
