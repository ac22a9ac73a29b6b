/* `statgrove cluster`: parses the action, hands it to launch/ssh and prints what the hosts answer. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "common/base/log.h"
#include "launch/ssh/session.h"

#define FIELD(name) offsetof(sg_cluster_session, name)

static const sg_option options[] = {
    {"dir", SG_OPTION_TEXT, FIELD(dir), "DIR", NULL,
     "The cluster's folder, here and on each host, if not $SG_CLUSTER_DIR or " SG_DEFAULT_CLUSTER_DIR "."},
    {"timeout", SG_OPTION_REAL, FIELD(timeout_s), "SECONDS", "30",
     "How long to wait for a host, or for a process to start or stop.", 1, 86400},
    {"fresh", SG_OPTION_FLAG, FIELD(fresh), NULL, NULL,
     "up: start an empty store if the first host has none, though the cluster had one."},
    {"lines", SG_OPTION_INT, FIELD(n_lines), "N", "20", "logs: the last so many of each.", 0, 1e9},
    {"follow", SG_OPTION_FLAG, FIELD(follow), NULL, NULL, "logs: go on as they grow."},
    {"json", SG_OPTION_FLAG, FIELD(json), NULL, NULL, "Print one JSON object; for logs, one a line."},
    {0},
};

static const struct action {
    const char *name;
    sg_cluster_action *run;
    size_t max_operands;
    const char *setting; /* That its operand stands for. */
    bool changes, needs_cluster;
} actions[] = {
    {"up", sg_cluster_up, 1, "hosts", .changes = true},
    {"scale", sg_cluster_up, 1, "workers", .changes = true, .needs_cluster = true},
    {"restart", sg_cluster_restart, SG_MAX_HOSTS, .changes = true, .needs_cluster = true},
    {"rotate-key", sg_cluster_rotate_key, .changes = true, .needs_cluster = true},
    {"down", sg_cluster_down, .changes = true},
    {"status", sg_cluster_status, .needs_cluster = true},
    {"logs", sg_cluster_logs, 2, .needs_cluster = true},
};

/* What a host says must not drive the terminal. Releases the line. */
static void print_line(FILE *to, sg_buf *line)
{
    sg_buf safe = {0};
    sg_buf_printable(&safe, sg_buf_bytes(line));
    fprintf(to, "%s\n", safe.failed ? "(out of memory)" : (char *)safe.data);
    fflush(to);
    sg_buf_release(&safe);
    sg_buf_release(line);
}

static void print_log_line(const sg_cluster_session *session, const char *host, json_t *answer)
{
    sg_buf line = {0};
    if (!session->json) {
        sg_buf_printf(&line, "%s/%s: %s", host, sg_json_text(answer, "process"),
                      sg_json_text(answer, "line"));
        print_line(stdout, &line);
    } else if (json_object_set_new(answer, "host", json_string(host)) == 0) {
        json_dumpf(answer, stdout, 0);
        print_line(stdout, &line);
    }
}

static void print_process(const sg_cluster_session *session, const char *host, json_t *answer)
{
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(session->config.hosts); i++)
        width = SG_MAX(width, strlen(sg_json_text(json_array_get(session->config.hosts, i), "name")));
    int64_t pid = sg_json_int(answer, "pid");
    sg_buf line = {0};
    sg_buf_printf(&line, "%-*s  %-11s  %-*s", (int)width, host, sg_json_text(answer, "process"), pid ? 9 : 0,
                  sg_json_text(answer, "state"));
    if (pid)
        sg_buf_printf(&line, "  pid %-7" PRId64 "  %s", pid, sg_json_text(answer, "version"));
    if (json_object_get(answer, "role"))
        sg_buf_printf(&line, "  %s", sg_json_text(answer, "role"));
    print_line(stdout, &line);
}

static void show_answer(const sg_cluster_session *session, const char *host, json_t *answer)
{
    if (json_object_get(answer, "error")) {
        sg_buf line = {0};
        sg_buf_printf(&line, "%s: %s", host, sg_json_text(answer, "error"));
        print_line(stderr, &line);
    } else if (json_object_get(answer, "line")) {
        print_log_line(session, host, answer);
    } else if (!session->json) {
        print_process(session, host, answer);
    }
}

SG_PRINTF(1) static void show_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
}

static sg_status refuse_unused(const struct action *action, sg_options settings, sg_options own,
                               sg_error *err)
{
    if (action->run != sg_cluster_logs)
        SG_TRY(sg_options_refuse(own, "follow lines", "goes only with logs", err));
    if (action->changes && action->run != sg_cluster_down)
        return SG_OK;
    const char *reason = "goes only with an action that starts processes, such as up";
    SG_TRY(sg_options_refuse(own, "fresh", reason, err));
    return sg_options_refuse(
        settings, "hosts workers data-root state etcd coordinators coordinator-option worker-option", reason,
        err);
}

static sg_status choose_action(sg_cluster_session *session, const sg_invocation *call, sg_options own,
                               const struct action **out, sg_error *err)
{
    const struct action *action = actions;
    while (action < actions + SG_COUNT(actions) &&
           (!call->n_operands || strcmp(action->name, call->operands[0]) != 0))
        action++;
    if (action == actions + SG_COUNT(actions))
        return sg_fail(err, SG_EUSAGE,
                       "say what to do: up, scale, restart, rotate-key, down, status or logs");
    *out = action;
    session->operands = call->operands + 1;
    session->n_operands = call->n_operands - 1;
    if (session->n_operands > action->max_operands)
        return sg_fail(err, SG_EUSAGE, "unexpected argument '%s'", session->operands[action->max_operands]);
    sg_options settings = sg_cluster_config_options(&session->config);
    SG_TRY(refuse_unused(action, settings, own, err));
    if (!action->setting || !session->n_operands)
        return SG_OK;
    session->n_operands = 0;
    SG_TRY(sg_options_refuse(settings, action->setting, "and the operand say the same thing: give only one",
                             err));
    return sg_options_set(&settings, 1, action->setting, session->operands[0], err);
}

static sg_status conclude(sg_cluster_session *session, const struct action *action, sg_status rc,
                          sg_error *err)
{
    if (action->run == sg_cluster_logs)
        return rc;
    json_t *endpoint = session->config.hosts ? sg_cluster_config_endpoint(&session->config, "") : NULL;
    json_t *outcome = json_pack("{sb sO* so*}", "ok", rc == SG_OK, "coordinator", endpoint, "message",
                                rc == SG_OK ? NULL : json_string(err->message));
    if (rc == SG_OK && !session->json && endpoint && action->run != sg_cluster_down)
        printf("The cluster is up: --coordinator %s\n", json_string_value(endpoint));
    json_decref(endpoint);
    if (json_object_update_new(session->report, outcome) || session->is_short_of_memory)
        return sg_fail_memory(err);
    if (session->json)
        SG_TRY(sg_cli_print_json(json_incref(session->report), err));
    return rc;
}

static sg_status act(sg_cluster_session *session, const sg_invocation *call, sg_options own, sg_error *err)
{
    if (!call->executable)
        return sg_fail(err, SG_ENOTFOUND, "cannot tell where this executable is");
    if (call->n_operands == 1 && strcmp(call->operands[0], "agent") == 0)
        return sg_agent_serve(call->executable, err);
    const struct action *action;
    SG_TRY(choose_action(session, call, own, &action, err));
    const char *dir = session->dir ? session->dir : getenv("SG_CLUSTER_DIR");
    sg_status rc = sg_cluster_config_load(&session->config, dir && *dir ? dir : SG_DEFAULT_CLUSTER_DIR,
                                          action->changes, err);
    if (rc == SG_OK && action->needs_cluster && !session->config.hosts)
        rc = sg_fail(err, SG_ENOTFOUND, "no cluster was started with the --dir %s; begin with 'up'",
                     session->config.dir);
    if (rc == SG_OK)
        rc = action->run(session, err);
    rc = conclude(session, action, rc, err);
    sg_cluster_config_release(&session->config);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    sg_cluster_session *session = call->state;
    uint64_t given = 0;
    const sg_options groups[] = {sg_cluster_config_options(&session->config), {options, session, &given}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    session->executable = call->executable;
    session->show_answer = show_answer;
    session->show_note = show_note;
    session->requests = json_array();
    session->answers = json_object();
    session->report = json_pack("{s[] s[]}", "processes", "errors");
    sg_status rc = act(session, call, groups[1], err);
    json_decref(session->requests);
    json_decref(session->answers);
    json_decref(session->report);
    return rc;
}

const sg_command sg_command_cluster = {
    .name = "cluster",
    .summary = "Start, scale, restart or stop a cluster, on this machine or over ssh.",
    .usage = "ACTION [OPTIONS]\n\n"
             "  up [HOSTS-FILE]        Start what is missing, restart what has new settings, stop the rest.\n"
             "  scale [N]              Change to N workers in all, or to the hosts now in the file.\n"
             "  restart [HOST...]      Restart one process at a time. Jobs go on.\n"
             "  rotate-key             Move every host to a new cluster key. Jobs go on.\n"
             "  down                   Stop every process. The store and the logs stay.\n"
             "  status                 List the processes. Exits 1 unless all are at work and healthy.\n"
             "  logs [HOST [PROCESS]]  Print the ends of their logs.\n\n"
             "The options above --dir are remembered. An empty value takes one back.",
    .example = "statgrove cluster up hosts.txt --data-root /data\n  statgrove cluster scale 8",
    .run = run,
    .state_size = sizeof(sg_cluster_session),
};
