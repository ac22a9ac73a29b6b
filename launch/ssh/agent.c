/* The agent's entry point, its "list" action, and what its actions share. */
#include "launch/ssh/agent.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/job_client.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"

enum { HEARTBEAT_MS = 1000, STATUS_TRY_S = 2 };

void sg_agent_answer(sg_agent *agent, json_t *answer)
{
    json_dumpf(answer, stdout, JSON_COMPACT);
    json_decref(answer);
    putchar('\n');
    fflush(stdout);
    agent->answered_ms = sg_now_ms();
}

void sg_agent_answer_state(sg_agent *agent, const sg_daemon *daemon, const char *state)
{
    pid_t pid = sg_daemon_pid(daemon);
    json_t *record = pid ? sg_daemon_record(daemon) : NULL;
    sg_agent_answer(agent, json_pack("{ss ss so* sO*}", "process", daemon->name, "state", state, "pid",
                                     pid > 0 ? json_integer(pid) : NULL, "version",
                                     json_object_get(record, "version")));
    json_decref(record);
}

void sg_agent_pause(sg_agent *agent, unsigned pause_ms)
{
    poll(NULL, 0, (int)pause_ms);
    if (sg_now_ms() >= agent->answered_ms + HEARTBEAT_MS)
        sg_agent_answer(agent, NULL);
}

sg_status sg_cluster_dir_make(const char *dir, sg_error *err)
{
    enum { N_DEFAULT_PARENTS = 3 }; /* Up to the home folder. */
    char path[PATH_MAX];
    SG_TRY(sg_path_expand_home(dir, path, err));
    return sg_folder_make_with_parents(path, strcmp(dir, SG_DEFAULT_CLUSTER_DIR) == 0 ? N_DEFAULT_PARENTS : 0,
                                       0700, err);
}

sg_status sg_path_expand_home(const char *path, char out[PATH_MAX], sg_error *err)
{
    const char *home = getenv("HOME");
    if (strncmp(path, "~/", 2) != 0)
        return sg_path_format(out, err, "%s", path);
    return home && *home == '/'
               ? sg_path_format(out, err, "%s%s", home, path + 1)
               : sg_fail(err, SG_EINVAL, "$HOME is not set; name a folder in place of %s", path);
}

sg_status sg_agent_visit(sg_agent *agent, const char *extension, sg_daemon_visitor *visit, void *context,
                         sg_error *err)
{
    struct dirent **entries;
    int n_entries = scandir(agent->folder, &entries, NULL, versionsort);
    if (n_entries < 0)
        return errno == ENOENT ? SG_OK : sg_fail_errno(err, "cannot read %s", agent->folder);
    sg_status rc = SG_OK;
    for (int i = 0; i < n_entries; i++) {
        char *dot = strchr(entries[i]->d_name, '.');
        sg_daemon daemon;
        if (rc == SG_OK && dot && strcmp(dot + 1, extension) == 0) {
            *dot = '\0';
            if ((rc = sg_daemon_init(&daemon, agent->folder, entries[i]->d_name, err)) == SG_OK)
                rc = visit(agent, &daemon, context, err);
        }
        free(entries[i]);
    }
    free(entries);
    return rc;
}

sg_status sg_agent_key_path(const sg_agent *agent, const char *role, char out[PATH_MAX], sg_error *err)
{
    return sg_path_format(out, err, "%s/%s.key", agent->folder, role);
}

sg_status sg_agent_ask_status(const sg_agent *agent, const char *role, json_t **out, sg_error *err)
{
    char key_path[PATH_MAX];
    *out = NULL;
    SG_TRY(sg_agent_key_path(agent, role, key_path, err));
    sg_net_settings net = {.endpoint = (char *)sg_json_text(agent->request, "endpoint"),
                           .timeout_s = STATUS_TRY_S,
                           .key_file = key_path,
                           .takes_standby = true};
    sg_job_client client = {0};
    sg_status rc = sg_job_client_init(&client, &net, NULL, err);
    if (rc == SG_OK)
        rc = sg_job_client_json(&client, sg_ClusterType_MSG_STATUS, (sg_JobRequest){0}, out, err);
    sg_job_client_release(&client);
    return rc;
}

/* The coordinator may have cut a long name short. */
bool sg_status_has_worker(json_t *status, const char *host, const char *process, int64_t pid)
{
    char name[2 * (NAME_MAX + 1)];
    snprintf(name, sizeof name, "%s/%s", host, process);
    size_t i;
    json_t *worker;
    json_array_foreach (json_object_get(status, "workers"), i, worker) {
        const char *listed = sg_json_text(worker, "name");
        if (sg_json_int(worker, "pid") == pid && strncmp(name, listed, strlen(listed)) == 0)
            return true;
    }
    return false;
}

static sg_status list_one(sg_agent *agent, sg_daemon *daemon, void *context, sg_error *err)
{
    (void)context, (void)err;
    sg_agent_answer_state(agent, daemon, sg_daemon_pid(daemon) ? "running" : "dead");
    return SG_OK;
}

static sg_status list(sg_agent *agent, sg_error *err)
{
    SG_TRY(sg_agent_visit(agent, "lock", list_one, NULL, err));
    char state[PATH_MAX], data[PATH_MAX];
    SG_TRY(sg_path_expand_home(sg_json_text(agent->request, "state"), state, err));
    SG_TRY(sg_path_format(data, err, "%s/data.mdb", state));
    sg_agent_answer(agent, json_pack("{sb}", "has_store", access(data, F_OK) == 0));

    sg_daemon coordinator;
    SG_TRY(sg_daemon_init(&coordinator, agent->folder, "coordinator", err));
    if (!json_object_get(agent->request, "endpoint") || !sg_daemon_pid(&coordinator))
        return SG_OK;
    json_t *status;
    sg_status rc;
    uint64_t deadline_ms = sg_now_ms() + agent->timeout_ms;
    while ((rc = sg_agent_ask_status(agent, "coordinator", &status, err)) == SG_ETIMEOUT &&
           sg_now_ms() < deadline_ms)
        sg_agent_pause(agent, 0);
    if (rc == SG_OK)
        sg_agent_answer(agent, json_pack("{so}", "status", status));
    return rc;
}

static const struct {
    const char *name;
    sg_status (*run)(sg_agent *agent, sg_error *err);
} actions[] = {{"list", list}, {"converge", sg_agent_converge}, {"logs", sg_agent_logs}};

static sg_status act(sg_agent *agent, sg_error *err)
{
    if (sg_json_int(agent->request, "format") != SG_CLUSTER_FORMAT)
        return sg_fail(err, SG_EVERSION,
                       "statgrove %s cannot read this request; install one release everywhere", sg_version());
    char dir[PATH_MAX];
    SG_TRY(sg_path_expand_home(sg_json_text(agent->request, "dir"), dir, err));
    SG_TRY(sg_path_format(agent->folder, err, "%s/run/%s", dir, sg_json_text(agent->request, "host")));
    agent->timeout_ms = (uint64_t)(1000 * json_number_value(json_object_get(agent->request, "timeout")));
    for (size_t i = 0; i < SG_COUNT(actions); i++)
        if (strcmp(actions[i].name, sg_json_text(agent->request, "action")) == 0)
            return actions[i].run(agent, err);
    return sg_fail(err, SG_EVERSION, "statgrove %s does not know this action", sg_version());
}

sg_status sg_agent_serve(const char *executable, sg_error *err)
{
    if (isatty(STDIN_FILENO))
        return sg_fail(err, SG_EUSAGE, "'agent' is what the other actions run on each host");
    signal(SIGPIPE, SIG_IGN); /* A broken connection must not leave a process half restarted. */
    umask(077);
    sg_agent agent = {.request = json_loadf(stdin, 0, NULL), .executable = executable};
    sg_agent_answer(&agent, NULL); /* Ends any line that a login script has begun. */
    sg_status rc = act(&agent, err);
    sg_buf message = {0};
    sg_buf_printable(&message, sg_bytes_of_text(rc == SG_OK ? "" : err->message));
    sg_agent_answer(&agent,
                    rc == SG_OK ? json_pack("{sb}", "done", true) : json_pack("{ss}", "error", message.data));
    sg_buf_release(&message);
    json_decref(agent.request);
    return rc;
}
