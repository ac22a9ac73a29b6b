/* `statgrove job`: lists, follows, pauses and cancels a running coordinator's jobs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "boost/job.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "client/job_client.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "data/formats/output.h"
#include "data/profile/profile.h"
#include "job/fingerprint.h"

typedef struct {
    char *output;
    bool unfinished, all;
    sg_display_options display;
    uint64_t given_display;
    sg_net_settings net;
    sg_log_settings log;

    sg_job_client client;
    sg_job_ref ref;
    sg_JobRequest request;
    sg_job_status status;
    json_t *jobs;
    sg_buf text; /* For stdout. */
} job_command;

static const sg_option table[] = {
    {"output", SG_OPTION_TEXT, offsetof(job_command, output), "FILE", NULL,
     "model: where it goes, if not to the standard output."},
    {"unfinished", SG_OPTION_FLAG, offsetof(job_command, unfinished), NULL, NULL,
     "model: the rounds so far will do."},
    {"all", SG_OPTION_FLAG, offsetof(job_command, all), NULL, NULL,
     "cancel: every submission of the job, not only one."},
    {0},
};

enum { SUBMITTER_WIDTH = 22 };

static void describe_field(sg_buf *out, const char *before, const char *text, const char *after)
{
    if (!text[0])
        return;
    sg_buf_printf(out, "%s", before);
    sg_buf_printable(out, sg_bytes_of_text(text));
    sg_buf_printf(out, "%s", after);
}

static void describe_row(const sg_job_status *job, sg_buf *out)
{
    char id[SG_JOB_ID_TEXT_SIZE], rounds[48];
    snprintf(rounds, sizeof rounds, "%" PRIu64 "/%" PRIu64, job->n_rounds_done, job->n_rounds);
    sg_buf_printf(out, "%s  %-9s  %-11s", sg_job_id_format(job->id, id), sg_job_state_name(job->state),
                  rounds);
    size_t end = out->size + SUBMITTER_WIDTH;
    describe_field(out, "  ", job->submitter, "");
    if (job->name[0] && out->size < end)
        sg_buf_printf(out, "%*s", (int)(end - out->size), "");
    describe_field(out, "  ", job->name, "");
    describe_field(out, "  (waiting for ", job->waiting_for, ")");
    describe_field(out, "  (", job->failure.message, ")");
    sg_buf_printf(out, "\n");
}

static void describe_submissions(const sg_job_status *job, sg_buf *out)
{
    size_t i;
    json_t *each;
    json_array_foreach (job->submissions, i, each) {
        sg_buf_printf(out, "%s", i ? "and by   " : "by       ");
        describe_field(out, "", sg_json_text(each, "submitter"), "");
        if (json_array_size(job->submissions) > 1)
            describe_field(out, ", as ", sg_json_text(each, "name"), "");
        if (sg_json_int(each, "priority") > 1)
            sg_buf_printf(out, ", with priority %" PRId64, sg_json_int(each, "priority"));
        describe_field(out, " (cancelled by ", sg_json_text(each, "cancelled_by"), ")");
        sg_buf_printf(out, "\n");
    }
}

static void describe_job(const sg_job_status *job, sg_buf *out)
{
    char id[SG_JOB_ID_TEXT_SIZE];
    sg_buf_printf(out, "job      %s\n", sg_job_id_format(job->id, id));
    describe_field(out, "name     ", job->name, "\n");
    describe_submissions(job, out);
    sg_buf_printf(out, "state    %s\n", sg_job_state_name(job->state));
    if (job->state == SG_JOB_RUNNING)
        sg_buf_printf(out, "phase    %s\nworkers  %" PRIu64 "\n", sg_boost_job.phase_names[job->phase],
                      job->n_workers);
    describe_field(out, "waiting  for ", job->waiting_for, "\n");
    describe_field(out, "warning  ", job->warning, "\n");
    describe_field(out, "error    ", job->failure.message, "\n");
    sg_buf_printf(out, "round    %" PRIu64 " of %" PRIu64 ", %" PRIu64 " saved\n", job->n_rounds_done,
                  job->n_rounds, job->n_rounds_durable);
    sg_buf_printf(out, "time     %.1f s", job->running_s);
    if (job->time_limit_s > 0)
        sg_buf_printf(out, ", with a limit of %g s", job->time_limit_s);
    sg_buf_printf(out, "\n");
    sg_display_metrics(job, out);
    if (job->data_report)
        sg_profile_report_text(job->data_report, out);
}

static sg_status list_jobs(job_command *command, sg_error *err)
{
    SG_TRY(sg_job_client_json(&command->client, sg_ClusterType_MSG_JOB_LIST, command->request, &command->jobs,
                              err));
    if (command->display.json)
        return sg_cli_print_json(json_incref(command->jobs), err);
    sg_buf_printf(&command->text, "%-16s  %-9s  %-11s%-*s  %s\n", "JOB", "STATE", "ROUND", SUBMITTER_WIDTH,
                  "  SUBMITTER", "NAME");
    for (size_t i = 0; i < json_array_size(command->jobs); i++) {
        sg_job_status_release(&command->status);
        SG_TRY(
            sg_job_status_from_json(&sg_boost_job, json_array_get(command->jobs, i), &command->status, err));
        describe_row(&command->status, &command->text);
    }
    return SG_OK;
}

typedef void describer(const sg_job_status *job, sg_buf *out);

static sg_status print_status(job_command *command, describer *describe, sg_error *err)
{
    if (command->display.json)
        return sg_cli_print_json(sg_job_status_for_users(&sg_boost_job, &command->status), err);
    describe(&command->status, &command->text);
    return SG_OK;
}

static sg_status ask(job_command *command, sg_ClusterType type, describer *describe, sg_error *err)
{
    SG_TRY(sg_job_client_status(&command->client, type, command->request, &command->status, err));
    return print_status(command, describe, err);
}

static sg_status show_job(job_command *command, sg_error *err)
{
    command->request.with_report = true;
    return ask(command, sg_ClusterType_MSG_JOB_SHOW, describe_job, err);
}

static sg_status pause_job(job_command *command, sg_error *err)
{
    return ask(command, sg_ClusterType_MSG_JOB_PAUSE, describe_row, err);
}

static sg_status resume_job(job_command *command, sg_error *err)
{
    return ask(command, sg_ClusterType_MSG_JOB_RESUME, describe_row, err);
}

static sg_status cancel_job(job_command *command, sg_error *err)
{
    SG_TRY(sg_job_client_cancel(&command->client, command->ref, command->all, &command->status, err));
    if (!sg_job_is_over(command->status.state))
        sg_log(SG_LOG_WARNING,
               "one submission is cancelled, and the job goes on for another; --all cancels every one");
    return print_status(command, describe_row, err);
}

static sg_status wait_for_job(job_command *command, sg_error *err)
{
    sg_job_status *status = &command->status;
    command->request.submission = command->ref.submission;
    /* Following waits out any silence, which a mistyped endpoint should not earn. */
    SG_TRY(
        sg_job_client_status(&command->client, sg_ClusterType_MSG_JOB_SHOW, command->request, status, err));
    command->client.listener = sg_display_start(&command->display);
    sg_status rc = sg_job_client_follow(&command->client, status, err);
    sg_display_end();
    if (rc == SG_OK || (command->display.json && sg_job_is_over(status->state)))
        SG_TRY(sg_display_result(&command->display, status, err));
    return rc;
}

static sg_status save_model(job_command *command, sg_error *err)
{
    sg_blob *model;
    command->request.unfinished = command->unfinished;
    sg_status rc =
        sg_job_client_bytes(&command->client, sg_ClusterType_MSG_JOB_RESULT, command->request, &model, err);
    if (rc == SG_OK)
        rc = sg_named_output_write(command->output, SG_CONTENT_JSON, sg_blob_bytes(model), err);
    sg_blob_unref(model);
    return rc;
}

static sg_status remove_job(job_command *command, sg_error *err)
{
    SG_TRY(sg_job_client_remove(&command->client, command->ref, err));
    char id[SG_JOB_ID_TEXT_SIZE];
    sg_job_id_format(command->ref.job, id);
    return command->display.json ? sg_cli_print_json(json_pack("{ss}", "removed", id), err) : SG_OK;
}

static const struct action {
    const char *name;
    sg_status (*run)(job_command *command, sg_error *err);
    bool takes_job;
} actions[] = {
    {"list", list_jobs, false},   {"show", show_job, true},     {"wait", wait_for_job, true},
    {"cancel", cancel_job, true}, {"pause", pause_job, true},   {"resume", resume_job, true},
    {"model", save_model, true},  {"remove", remove_job, true},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    job_command *command = call->state;
    command->request.from_round = UINT64_MAX;
    sg_options groups[] = {{table, command},
                           {sg_display_option_table, &command->display, &command->given_display},
                           {sg_dial_options, &command->net},
                           {sg_log_options, &command->log}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    SG_TRY(sg_log_configure(&command->log, SG_LOG_WARNING, err));
    sg_status rc;
    const struct action *action = NULL;
    for (size_t i = 0; call->n_operands && i < SG_COUNT(actions); i++)
        if (strcmp(actions[i].name, call->operands[0]) == 0)
            action = &actions[i];
    if (!action)
        SG_DONE(sg_fail(err, SG_EUSAGE,
                        "say what to do: list, show, wait, pause, resume, cancel, model or remove"));
    if (call->n_operands != 1U + action->takes_job)
        SG_DONE(
            sg_fail(err, SG_EUSAGE, "'job %s' takes %s job", action->name, action->takes_job ? "one" : "no"));
    if (action->run != save_model && (command->output || command->unfinished))
        SG_DONE(sg_fail(err, SG_EUSAGE, "--output and --unfinished go with 'job model'"));
    if (action->run != cancel_job && command->all)
        SG_DONE(sg_fail(err, SG_EUSAGE, "--all goes with 'job cancel'"));
    if (action->run != wait_for_job)
        SG_TRY_DONE(sg_options_refuse(
            (sg_options){sg_display_option_table, &command->display, &command->given_display},
            "progress-every", "goes with 'job wait'", err));
    SG_TRY_DONE(sg_job_client_init(&command->client, &command->net, NULL, err));
    if (action->takes_job)
        SG_TRY_DONE(sg_job_client_find(&command->client, call->operands[1], &command->ref, err));
    command->request.job = command->ref.job;
    SG_TRY_DONE(action->run(command, err));
    rc = sg_cli_print_text(&command->text, err);
done:
    sg_job_client_release(&command->client);
    sg_job_status_release(&command->status);
    json_decref(command->jobs);
    sg_buf_release(&command->text);
    return rc;
}

const sg_command sg_command_job = {
    .name = "job",
    .summary = "List, follow, pause, cancel or remove a cluster's jobs, or fetch a model.",
    .usage =
        "list | show JOB | wait JOB | pause JOB | resume JOB | cancel JOB | model JOB | remove JOB "
        "[OPTIONS]\n\n"
        "JOB is an id, the start of one, or a name. 'wait' exits with 0 only if the job succeeds. Identical\n"
        "submissions share a job, and 'cancel' takes back one of them: the one named, or your latest. A "
        "cancelled\n"
        "job keeps its rounds until it is removed, and goes on from them if it is submitted again.",
    .example = "statgrove job wait 3f9a && statgrove job model 3f9a --output model.json",
    .run = run,
    .state_size = sizeof(job_command),
};
