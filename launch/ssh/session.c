#include "launch/ssh/session.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "launch/ssh/call_agents.h"

/* More logins at once than this would trip the defaults of a jump host's sshd. */
enum { HOSTS_AT_ONCE = 10 };

void sg_cluster_request(sg_cluster_session *session, const char *host, const char *action, json_t *fields)
{
    json_t *request =
        json_pack("{si ss ss ss ss sf}", "format", SG_CLUSTER_FORMAT, "action", action, "host", host, "dir",
                  session->config.dir, "state", session->config.state, "timeout", session->timeout_s);
    session->is_short_of_memory |= json_object_update(request, fields) != 0;
    session->is_short_of_memory |= json_array_append_new(session->requests, request) != 0;
    json_decref(fields);
}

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

static void on_answer(void *context, const char *host, json_t *answer)
{
    sg_cluster_session *session = context;
    if (json_object_get(answer, "line")) {
        print_log_line(session, host, answer);
        return;
    }
    session->is_short_of_memory |= json_array_append(json_object_get(session->answers, host), answer) != 0;
    if (json_object_get(answer, "error")) {
        sg_buf line = {0};
        sg_buf_printf(&line, "%s: %s", host, sg_json_text(answer, "error"));
        print_line(stderr, &line);
    }
}

/* The Python package runs its commands through a helper that works only here. */
static const char *remote_executable(const sg_cluster_session *session)
{
    if (session->config.settings.executable)
        return session->config.settings.executable;
    return strcmp(basename(session->executable), "worker.sh") == 0 ? "statgrove" : session->executable;
}

sg_status sg_cluster_send(sg_cluster_session *session, sg_error *err)
{
    json_object_clear(session->answers);
    size_t i;
    json_t *request;
    json_array_foreach (session->requests, i, request)
        session->is_short_of_memory |=
            json_object_set_new(session->answers, sg_json_text(request, "host"), json_array()) != 0;
    sg_agent_caller caller = {.executable = session->executable,
                              .remote_executable = remote_executable(session),
                              .ssh_config = session->config.settings.ssh_config,
                              .timeout_s = session->timeout_s,
                              .n_at_once = session->follow ? SG_MAX_HOSTS : HOSTS_AT_ONCE,
                              .on_answer = on_answer,
                              .context = session};
    sg_status rc = session->is_short_of_memory ? SG_OK : sg_call_agents(&caller, session->requests, err);
    json_array_clear(session->requests);
    return session->is_short_of_memory ? sg_fail_memory(err) : rc;
}

json_t *sg_cluster_answer(const sg_cluster_session *session, const char *host, const char *member)
{
    size_t i;
    json_t *answer;
    json_array_foreach (json_object_get(session->answers, host), i, answer)
        if (json_object_get(answer, member))
            return json_object_get(answer, member);
    return NULL;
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
    print_line(stdout, &line);
}

size_t sg_cluster_report(sg_cluster_session *session)
{
    size_t n_failed = 0, i;
    const char *host;
    json_t *answers, *answer;
    json_object_foreach (session->answers, host, answers) {
        json_array_foreach (answers, i, answer) {
            bool is_error = json_object_get(answer, "error");
            if (!is_error && !json_object_get(answer, "process"))
                continue;
            n_failed += is_error;
            json_t *list = json_object_get(session->report, is_error ? "errors" : "processes");
            session->is_short_of_memory |=
                json_object_set_new(answer, "host", json_string(host)) || json_array_append(list, answer);
            if (!is_error && !session->json)
                print_process(session, host, answer);
        }
    }
    return n_failed;
}

sg_status sg_cluster_report_all(sg_cluster_session *session, sg_error *err)
{
    size_t n_failed = sg_cluster_report(session), n_asked = json_object_size(session->answers);
    if (n_failed && n_asked == 1)
        return sg_fail(err, SG_EIO, "failed on %s", json_object_iter_key(json_object_iter(session->answers)));
    return n_failed ? sg_fail(err, SG_EIO, "failed on %zu of %zu hosts", n_failed, n_asked) : SG_OK;
}

sg_status sg_cluster_check_host(const sg_cluster_session *session, const char *host, sg_error *err)
{
    return sg_hosts_find(session->config.hosts, host)
               ? SG_OK
               : sg_fail(err, SG_EUSAGE, "the cluster has no host '%s'; 'status' names them", host);
}
