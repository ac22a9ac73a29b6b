/* The actions that change nothing: status and logs. */
#include <string.h>

#include "launch/ssh/session.h"

static bool has_process(json_t *answers, const char *name)
{
    size_t i;
    json_t *answer;
    json_array_foreach (answers, i, answer)
        if (strcmp(sg_json_text(answer, "process"), name) == 0)
            return true;
    return false;
}

/* Adds the processes that should be there and are not. */
static void add_stopped(sg_cluster_session *session, json_t *host, bool has_coordinator, json_t *answers)
{
    for (int number = !has_coordinator; number <= sg_json_int(host, "workers"); number++) {
        char name[32] = "coordinator";
        if (number)
            snprintf(name, sizeof name, "worker-%d", number);
        if (!has_process(answers, name))
            session->is_short_of_memory |=
                json_array_append_new(answers, json_pack("{ss ss}", "process", name, "state", "stopped")) !=
                0;
    }
}

/* Compares the host's answers with the configuration and the coordinator's status. Returns how many processes
 * are not at work. */
static size_t review(sg_cluster_session *session, size_t index, json_t *status)
{
    json_t *host = json_array_get(session->config.hosts, index), *answer;
    const char *name = sg_json_text(host, "name");
    json_t *answers = json_object_get(session->answers, name);
    if (!sg_cluster_answer(session, name, "error"))
        add_stopped(session, host, index < sg_hosts_n_coordinators(session->config.hosts), answers);
    json_t *role =
        json_object_get(json_object_get(sg_cluster_answer(session, name, "status"), "group"), "role");
    size_t n_down = 0, i;
    json_array_foreach (answers, i, answer) {
        const char *process = sg_json_text(answer, "process");
        bool runs = strcmp(sg_json_text(answer, "state"), "running") == 0;
        bool is_adrift = runs && strcmp(process, "coordinator") != 0 &&
                         !sg_status_has_worker(status, name, process, sg_json_int(answer, "pid"));
        if (role && strcmp(process, "coordinator") == 0)
            session->is_short_of_memory |= json_object_set(answer, "role", role) != 0;
        if (is_adrift)
            session->is_short_of_memory |= json_object_set_new(answer, "state", json_string("adrift")) != 0;
        n_down += *process && (!runs || is_adrift);
    }
    return n_down;
}

/* That of the latest leader; of a standby if none leads. */
static json_t *choose_status(const sg_cluster_session *session)
{
    json_t *chosen = NULL;
    int64_t chosen_rank = -1;
    for (size_t i = 0; i < sg_hosts_n_coordinators(session->config.hosts); i++) {
        const char *host = sg_json_text(json_array_get(session->config.hosts, i), "name");
        json_t *status = sg_cluster_answer(session, host, "status"),
               *group = json_object_get(status, "group");
        int64_t rank = strcmp(sg_json_text(group, "role"), "leader") == 0 ? sg_json_int(group, "epoch") : 0;
        if (status && rank > chosen_rank) {
            chosen = status;
            chosen_rank = rank;
        }
    }
    return chosen;
}

sg_status sg_cluster_status(sg_cluster_session *session, sg_error *err)
{
    const sg_cluster_config *config = &session->config;
    size_t n_hosts = json_array_size(config->hosts), n_down = 0;
    for (size_t i = 0; i < n_hosts; i++) {
        json_t *host = json_array_get(config->hosts, i);
        sg_cluster_request(session, sg_json_text(host, "name"), "list",
                           i < sg_hosts_n_coordinators(config->hosts)
                               ? json_pack("{so}", "endpoint", sg_cluster_config_own_endpoint(config, host))
                               : json_object());
    }
    SG_TRY(sg_cluster_send(session, err));
    json_t *status = choose_status(session);
    for (size_t i = 0; i < n_hosts; i++)
        n_down += review(session, i, status);
    session->is_short_of_memory |= status && json_object_set(session->report, "status", status);
    SG_TRY(sg_cluster_report_all(session, err));
    if (n_down)
        return sg_fail(err, SG_EBUSY,
                       "%zu process%s not at work; 'logs' may say why, and 'up' starts what is missing",
                       n_down, n_down == 1 ? " is" : "es are");
    if (!json_is_true(json_object_get(status, "healthy")))
        return sg_fail(err, SG_EBUSY,
                       "every process runs, but the cluster is not healthy; see 'statgrove status'");
    return SG_OK;
}

sg_status sg_cluster_logs(sg_cluster_session *session, sg_error *err)
{
    const char *wanted = session->n_operands ? session->operands[0] : NULL;
    if (wanted)
        SG_TRY(sg_cluster_check_host(session, wanted, err));
    size_t i;
    json_t *host;
    json_array_foreach (session->config.hosts, i, host)
        if (!wanted || host == sg_hosts_find(session->config.hosts, wanted))
            sg_cluster_request(session, sg_json_text(host, "name"), "logs",
                               json_pack("{ss sI sb}", "process",
                                         session->n_operands > 1 ? session->operands[1] : "", "lines",
                                         (json_int_t)session->n_lines, "follow", session->follow));
    SG_TRY(sg_cluster_send(session, err));
    return sg_cluster_report_all(session, err);
}
