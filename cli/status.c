/* `statgrove status`: fetches a coordinator's status report and shows it, once or repeatedly. */
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/status_text.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "common/net/transport.h"

#define WATCH_PATIENCE_S 3.0 /* Then a watch says that there is no answer, and asks again. */

typedef struct {
    bool json, watch;
    double interval_s;
    sg_net_settings net;
    sg_transport *transport;
    uint64_t n_requests;
} status_command;

static const sg_option options[] = {
    {"json", SG_OPTION_FLAG, offsetof(status_command, json), NULL, NULL,
     "Print one JSON object; with --watch, one on each line."},
    {"watch", SG_OPTION_FLAG, offsetof(status_command, watch), NULL, NULL,
     "Show it again and again, until interrupted."},
    {"interval", SG_OPTION_REAL, offsetof(status_command, interval_s), "SECONDS", "1",
     "The pause between the looks of --watch.", 0.01, 86400},
    {0},
};

static atomic_bool is_interrupted;

static void interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

static sg_status check_interruption(void *context, uint64_t silence_ms, sg_error *err)
{
    (void)context, (void)silence_ms;
    return is_interrupted ? sg_fail(err, SG_ECANCELLED, "interrupted") : SG_OK;
}

static sg_status fetch(status_command *command, double timeout_s, json_t **out, sg_error *err)
{
    sg_message request = {sg_ClusterType_MSG_STATUS, .sequence = ++command->n_requests}, reply = {0};
    sg_patience patience = {timeout_s, check_interruption};
    sg_status rc = sg_transport_call_with(command->transport, &request, &patience, &reply, err);
    sg_bytes text = sg_blob_bytes(reply.bulk);
    *out = rc == SG_OK ? json_loadb((const char *)text.data, text.size, 0, NULL) : NULL;
    if (rc == SG_OK && !json_is_object(*out))
        rc = sg_fail(err, SG_ECORRUPT, "malformed status");
    sg_message_release(&reply);
    return rc;
}

/* Over the last picture. What does not fit is cut, since scrolling would push the top out of sight. */
static void redraw(sg_bytes picture)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    fputs("\033[H\033[?7l", stdout); /* To the top, and no wrapping. */
    const char *line = (const char *)picture.data;
    for (int row = 1; *line && row != window.ws_row; row++) {
        size_t size = strcspn(line, "\n");
        printf("\033[K%.*s\n", (int)size, line);
        line += size + 1;
    }
    printf("\033[?7h\033[J%s", *line ? "(more below)\r" : "");
}

static sg_status show(const status_command *command, json_t *report, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    (command->json ? sg_view_json : sg_view_terminal)(report, &text);
    bool is_watched_text = command->watch && !command->json;
    if (!text.failed && is_watched_text && isatty(STDOUT_FILENO))
        redraw(sg_buf_bytes(&text));
    else if (!text.failed)
        printf("%s%s", (const char *)text.data, is_watched_text ? "\n" : "");
    SG_TRY(sg_buf_status(&text, err));
    return sg_cli_flush(err);
}

static sg_status judge(json_t *report, sg_error *err)
{
    if (sg_report_is_healthy(report))
        return SG_OK;
    const char *problem = json_string_value(json_array_get(json_object_get(report, "problems"), 0));
    char safe[512];
    sg_copy_printable(safe, sizeof safe, sg_bytes_of_text(problem ? problem : "see the status"));
    return sg_fail(err, SG_EBUSY, "not healthy: %s", safe);
}

/* Stands in for the report when none comes. */
static json_t *describe_silence(const status_command *command)
{
    sg_error reason;
    bool is_known = sg_transport_explain(command->transport, &reason);
    return json_pack("{sb s[s s*]}", "healthy", false, "problems", "the coordinator does not answer",
                     is_known ? reason.message : NULL);
}

static sg_status show_once(status_command *command, sg_error *err)
{
    json_t *report;
    sg_status rc = fetch(command, command->net.timeout_s, &report, err);
    if (rc == SG_ETIMEOUT && command->json)
        SG_TRY(sg_cli_print_json(describe_silence(command), err));
    if (rc == SG_OK)
        rc = show(command, report, err);
    if (rc == SG_OK)
        rc = judge(report, err);
    json_decref(report);
    return rc;
}

/* It outlasts a coordinator that is away, and ends with the verdict of its last look. */
static sg_status watch(status_command *command, sg_error *err)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sg_status verdict = sg_fail(err, SG_ECANCELLED, "interrupted before an answer came");
    while (!is_interrupted) {
        json_t *report;
        sg_error failure;
        sg_status rc = fetch(command, WATCH_PATIENCE_S, &report, &failure);
        if (rc != SG_ECANCELLED)
            verdict = rc == SG_OK ? judge(report, err) : sg_fail(err, rc, "%s", failure.message);
        if (rc == SG_ETIMEOUT)
            report = describe_silence(command);
        if (rc == SG_OK || rc == SG_ETIMEOUT)
            rc = show(command, report, err);
        json_decref(report);
        if (rc != SG_OK)
            return rc == SG_ECANCELLED ? verdict : rc;
        uint64_t until_ms = sg_now_ms() + (uint64_t)(command->interval_s * 1000);
        while (!is_interrupted && sg_now_ms() < until_ms)
            poll(NULL, 0, sg_timeout_ms(sg_now_ms(), until_ms, SG_IDLE_INTERVAL_MS));
    }
    return verdict;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    status_command *command = call->state;
    uint64_t given_net = 0, given_own = 0;
    const sg_options groups[] = {{sg_dial_options, &command->net, &given_net},
                                 {options, command, &given_own}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    if (call->n_operands)
        return sg_fail(err, SG_EUSAGE, "unexpected argument '%s'", call->operands[0]);
    SG_TRY(command->watch
               ? sg_options_refuse(groups[0], "timeout",
                                   "does not go with --watch, which asks until it is interrupted", err)
               : sg_options_refuse(groups[1], "interval", "needs --watch", err));
    command->net.takes_standby = true;
    SG_TRY(sg_transport_dial(&command->net, &command->transport, err));
    sg_status rc = command->watch ? watch(command, err) : show_once(command, err);
    sg_transport_close(command->transport);
    return rc;
}

const sg_command sg_command_status = {
    .name = "status",
    .summary = "Show a cluster's jobs, workers, accumulators and faults. Exits 1 if it is not healthy.",
    .usage = "[--coordinator ENDPOINT] [--watch] [--json]",
    .example = "statgrove status --coordinator head:7447 --watch",
    .run = run,
    .state_size = sizeof(status_command),
};
