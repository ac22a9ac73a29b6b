/* The agent's "converge" action: starts, restarts and stops this host's coordinator or workers, until they
 * are those that the request asks for. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/keys.h"
#include "launch/ssh/agent.h"

enum { EXIT_POLL_MS = 5, JOIN_POLL_MS = 20 };

typedef struct {
    sg_agent *agent;
    const char *role;
    int64_t count;
    bool is_coordinator, restarts;
    bool awaits_group; /* A group's coordinator is ready only when it leads or could take over. */
    char key_path[PATH_MAX];
} role_request;

static bool await_exit(sg_agent *agent, const sg_daemon *daemon)
{
    for (uint64_t deadline_ms = sg_now_ms() + agent->timeout_ms; sg_now_ms() < deadline_ms;) {
        if (!sg_daemon_pid(daemon))
            return true;
        sg_agent_pause(agent, EXIT_POLL_MS);
    }
    return false;
}

static sg_status stop(sg_agent *agent, const sg_daemon *daemon, const char **outcome, sg_error *err)
{
    SG_TRY(sg_daemon_signal(daemon, SIGTERM, err));
    SG_TRY(sg_daemon_signal(daemon, SIGCONT, err));
    *outcome = "stopped";
    if (await_exit(agent, daemon))
        return SG_OK;
    *outcome = "killed";
    SG_TRY(sg_daemon_signal(daemon, SIGKILL, err));
    return await_exit(agent, daemon) ? SG_OK
                                     : sg_fail(err, SG_EBUSY, "%s has outlived SIGKILL", daemon->name);
}

static sg_status stop_if_surplus(sg_agent *agent, sg_daemon *daemon, void *context, sg_error *err)
{
    const role_request *wanted = context;
    size_t length = strlen(wanted->role);
    if (strncmp(daemon->name, wanted->role, length) != 0)
        return SG_OK;
    long number = daemon->name[length] ? strtol(daemon->name + length + 1, NULL, 10) : 1;
    if (number <= wanted->count)
        return SG_OK;
    const char *outcome;
    SG_TRY(stop(agent, daemon, &outcome, err));
    sg_daemon_forget(daemon);
    sg_agent_answer_state(agent, daemon, outcome);
    return SG_OK;
}

/* One that starts must have been to etcd before the next does, so that the first store founds the group. A
 * restored store must lead by then, or the next would go on from its own. */
static sg_status check_member(const role_request *wanted, json_t *status, sg_error *err)
{
    json_t *group = json_object_get(status, "group");
    bool has_leader = *sg_json_text(group, "leader");
    if (!group || (wanted->awaits_group ? has_leader && json_is_true(json_object_get(group, "up_to_date"))
                                        : sg_json_int(group, "epoch") > 0 &&
                                              !json_is_true(json_object_get(group, "promoted"))))
        return SG_OK;
    const char *problem = json_string_value(json_array_get(json_object_get(status, "problems"), 0));
    return sg_fail(err, SG_EBUSY, "%s", problem ? problem : "it has not joined its group");
}

/* A coordinator has printed its endpoint and answers; a worker is among those that it lists. */
static sg_status check_ready(const role_request *wanted, const sg_daemon *daemon, sg_error *err)
{
    if (wanted->is_coordinator && !sg_daemon_has_printed(daemon))
        return sg_fail(err, SG_EBUSY, "it is still opening its store");
    json_t *status;
    SG_TRY(sg_agent_ask_status(wanted->agent, wanted->role, &status, err));
    const char *host = sg_json_text(wanted->agent->request, "host");
    sg_status rc = wanted->is_coordinator ? check_member(wanted, status, err)
                   : sg_status_has_worker(status, host, daemon->name, sg_daemon_pid(daemon))
                       ? SG_OK
                       : sg_fail(err, SG_EBUSY, "it has not joined; see %s", daemon->log);
    json_decref(status);
    return rc;
}

static sg_status await_ready(const role_request *wanted, const sg_daemon *daemon, sg_error *err)
{
    uint64_t deadline_ms = sg_now_ms() + wanted->agent->timeout_ms;
    while (sg_daemon_pid(daemon)) {
        sg_status rc = check_ready(wanted, daemon, err);
        if (rc == SG_OK)
            return SG_OK;
        if (rc == SG_ETIMEOUT && !wanted->is_coordinator && sg_now_ms() >= deadline_ms)
            return sg_fail(err, rc,
                           "%s runs, but this host cannot reach %s; check the firewall, or set --address",
                           daemon->name, sg_json_text(wanted->agent->request, "endpoint"));
        if (sg_now_ms() >= deadline_ms)
            return sg_error_wrap(err, rc, "%s runs, but is not ready", daemon->name);
        sg_agent_pause(wanted->agent, JOIN_POLL_MS);
    }
    sg_agent_answer(wanted->agent, json_pack("{sb}", "has_exited", true));
    return sg_daemon_fail(daemon, err);
}

/* Workers on one host share its processors, unless they are told how many threads to use. */
static json_t *thread_argument(const role_request *wanted)
{
    size_t i;
    json_t *argument;
    json_array_foreach (json_object_get(wanted->agent->request, "arguments"), i, argument)
        if (json_is_string(argument) && strncmp(json_string_value(argument), "--threads=", 10) == 0)
            return NULL;
    return json_sprintf("--threads=%d", SG_MAX(1, sg_thread_count(0) / (int)wanted->count));
}

/* The request's own arguments come last, so that they override these. */
static json_t *arguments_for(const role_request *wanted, const sg_daemon *daemon, const char *state)
{
    json_t *request = wanted->agent->request;
    json_t *arguments =
        wanted->is_coordinator
            ? json_pack("[s s+ s+]", wanted->role, "--key-file=", wanted->key_path, "--state=", state)
            : json_pack("[s s+ s+ s+++ o*]", wanted->role, "--key-file=", wanted->key_path,
                        "--coordinator=", sg_json_text(request, "endpoint"),
                        "--name=", sg_json_text(request, "host"), "/", daemon->name, thread_argument(wanted));
    if (json_array_extend(arguments, json_object_get(request, "arguments")) == 0)
        return arguments;
    json_decref(arguments);
    return NULL;
}

static sg_status start(const role_request *wanted, sg_daemon *daemon, json_t *arguments, sg_error *err)
{
    SG_TRY(sg_daemon_start(daemon, wanted->agent->executable, arguments, err));
    return await_ready(wanted, daemon, err);
}

/* A mistyped setting must not take down what was running. */
static sg_status replace(const role_request *wanted, sg_daemon *daemon, json_t *arguments, json_t *old,
                         sg_error *err)
{
    const char *outcome;
    SG_TRY(stop(wanted->agent, daemon, &outcome, err));
    sg_status rc = start(wanted, daemon, arguments, err);
    sg_error ignored;
    if (rc != SG_OK && old && !json_equal(old, arguments) && !sg_daemon_pid(daemon) &&
        start(wanted, daemon, old, &ignored) == SG_OK)
        sg_agent_answer_state(wanted->agent, daemon, "reverted");
    return rc;
}

static sg_status converge_one(role_request *wanted, int64_t number, sg_error *err)
{
    char name[32] = "coordinator", state[PATH_MAX];
    if (!wanted->is_coordinator)
        snprintf(name, sizeof name, "worker-%d", (int)number);
    sg_daemon daemon;
    SG_TRY(sg_daemon_init(&daemon, wanted->agent->folder, name, err));
    SG_TRY(sg_path_expand_home(sg_json_text(wanted->agent->request, "state"), state, err));
    json_t *arguments = arguments_for(wanted, &daemon, state);
    if (!arguments)
        return sg_fail(err, SG_EINVAL, "the path %s is not UTF-8", wanted->agent->folder);
    json_t *record = sg_daemon_record(&daemon), *old = json_object_get(record, "arguments");
    bool runs = sg_daemon_pid(&daemon), stays = runs && !wanted->restarts && json_equal(old, arguments);
    wanted->awaits_group |= runs && !stays; /* Only then may the next coordinator be restarted. */
    sg_status rc = stays  ? await_ready(wanted, &daemon, err)
                   : runs ? replace(wanted, &daemon, arguments, old, err)
                          : start(wanted, &daemon, arguments, err);
    if (rc == SG_OK)
        sg_agent_answer_state(wanted->agent, &daemon, stays ? "running" : runs ? "restarted" : "started");
    json_decref(record);
    json_decref(arguments);
    return rc;
}

static bool share_a_key(const sg_keyring *a, const sg_keyring *b)
{
    for (size_t i = 0; i < a->count; i++)
        for (size_t k = 0; k < b->count; k++)
            if (sg_cluster_key_id(&a->keys[i]) == sg_cluster_key_id(&b->keys[k]))
                return true;
    return false;
}

/* Running processes follow a rotation by themselves, but a key that is wholly new gets them refused. */
static sg_status install_key(role_request *wanted, sg_error *err)
{
    sg_keyring old, new;
    bool had_key = sg_keyring_load(wanted->key_path, &old, NULL) == SG_OK;
    sg_bytes text = sg_bytes_of_text(sg_json_text(wanted->agent->request, "key"));
    SG_TRY(sg_file_write(wanted->key_path, text, 0600, err));
    SG_TRY(sg_keyring_load(wanted->key_path, &new, err));
    wanted->restarts |= had_key && !share_a_key(&old, &new);
    return SG_OK;
}

static sg_status converge(sg_agent *agent, sg_error *err)
{
    role_request wanted = {.agent = agent,
                           .role = sg_json_text(agent->request, "role"),
                           .count = sg_json_int(agent->request, "count"),
                           .restarts = json_is_true(json_object_get(agent->request, "restart")),
                           .awaits_group = json_is_true(json_object_get(agent->request, "awaits_group"))};
    wanted.is_coordinator = strcmp(wanted.role, "coordinator") == 0;
    SG_TRY(sg_agent_key_path(agent, wanted.role, wanted.key_path, err));
    if (wanted.count)
        SG_TRY(install_key(&wanted, err));
    for (int64_t number = 1; number <= wanted.count; number++)
        SG_TRY(converge_one(&wanted, number, err));
    SG_TRY(sg_agent_visit(agent, "lock", stop_if_surplus, &wanted, err));
    if (!wanted.count)
        unlink(wanted.key_path);
    return SG_OK;
}

/* Whoever may write in the folder could swap the key, or the arguments that a failed restart goes back to. */
static sg_status check_folder(sg_agent *agent, int fd, sg_error *err)
{
    struct stat info;
    if (fstat(fd, &info) || info.st_uid != geteuid() || info.st_mode & (S_IWGRP | S_IWOTH))
        return sg_fail(err, SG_EAUTH, "%s must be this user's alone; choose another --dir", agent->folder);
    const char *home = getenv("HOME");
    return (home && chdir(home) == 0) || chdir("/") == 0 ? SG_OK : sg_fail_errno(err, "cannot change to /");
}

sg_status sg_agent_converge(sg_agent *agent, sg_error *err)
{
    if (!sg_json_int(agent->request, "count") && access(agent->folder, F_OK) && errno == ENOENT)
        return SG_OK;
    SG_TRY(sg_cluster_dir_make(sg_json_text(agent->request, "dir"), err));
    SG_TRY(sg_folder_make_with_parents(agent->folder, 1, 0700, err));
    int fd;
    sg_status rc;
    uint64_t deadline_ms = sg_now_ms() + agent->timeout_ms;
    while ((rc = sg_lock_take(agent->folder, 0, &fd, err)) == SG_EBUSY && sg_now_ms() < deadline_ms)
        sg_agent_pause(agent, JOIN_POLL_MS);
    if (rc == SG_EBUSY)
        return sg_fail(err, rc, "cannot lock %s; another command may be at work there", agent->folder);
    SG_TRY(rc);
    rc = check_folder(agent, fd, err);
    if (rc == SG_OK)
        rc = converge(agent, err);
    close(fd);
    return rc;
}
