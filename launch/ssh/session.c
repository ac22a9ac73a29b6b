/* Sends a batch of requests to the hosts, and collects their answers in a report. */
#include "launch/ssh/session.h"

#include <string.h>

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

static void on_answer(void *context, const char *host, json_t *answer)
{
    sg_cluster_session *session = context;
    bool is_log_line = json_object_get(answer, "line");
    if (is_log_line || json_object_get(answer, "error"))
        session->show_answer(session, host, answer);
    if (!is_log_line)
        session->is_short_of_memory |=
            json_array_append(json_object_get(session->answers, host), answer) != 0;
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
            if (!is_error)
                session->show_answer(session, host, answer);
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
