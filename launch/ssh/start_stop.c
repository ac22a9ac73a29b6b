/* The actions that start and stop processes. Each tells the hosts what should run, so each can be repeated.
 */
#include <string.h>

#include "common/net/keys.h"
#include "launch/ssh/forwarded_options.h"
#include "launch/ssh/session.h"

enum { MAX_KEY_FILE_BYTES = 4096 };

static const char *name_of(json_t *host)
{
    return sg_json_text(host, "name");
}

static sg_status send_and_report(sg_cluster_session *session, sg_error *err)
{
    SG_TRY(sg_cluster_send(session, err));
    return sg_cluster_report_all(session, err);
}

static void request_none(sg_cluster_session *session, const char *host, const char *role)
{
    sg_cluster_request(session, host, "converge", json_pack("{ss si}", "role", role, "count", 0));
}

static const char *name_at(const sg_cluster_config *config, size_t index)
{
    return name_of(json_array_get(config->hosts, index));
}

/* A coordinator that came up empty would look as if the jobs had never been. In a group one store is enough,
 * and so the hosts that do not answer are noted and passed over. */
static sg_status check_store(sg_cluster_session *session, sg_error *err)
{
    const sg_cluster_config *config = &session->config;
    const char *former = sg_json_text(config->saved, "store");
    size_t count = sg_hosts_n_coordinators(config->hosts);
    if (!*former || session->fresh)
        return SG_OK;
    for (size_t i = 0; i < count; i++)
        sg_cluster_request(session, name_at(config, i), "list", json_object());
    SG_TRY(sg_cluster_send(session, err));
    /* Until there is a group, the first host founds it, and so must have the store. */
    bool was_group = json_object_get(config->former, "etcd"), has_store = false;
    for (size_t i = 0; i < (was_group ? count : 1); i++) {
        session->is_absent[i] = sg_cluster_answer(session, name_at(config, i), "error");
        has_store |= json_is_true(sg_cluster_answer(session, name_at(config, i), "has_store"));
    }
    if (has_store)
        return SG_OK;
    for (size_t i = 0; i < count; i++)
        if (session->is_absent[i])
            return sg_cluster_report_all(session, err);
    return sg_fail(err, SG_ENOTFOUND,
                   "there is no store in %s on %s, and the jobs were in %s; restore a backup there, or add "
                   "--fresh to start with none",
                   config->state, name_at(config, 0), former);
}

static bool runs_coordinator(const sg_cluster_config *config, const char *host)
{
    for (size_t i = 0; i < sg_hosts_n_coordinators(config->hosts); i++)
        if (strcmp(name_at(config, i), host) == 0)
            return true;
    return false;
}

/* A host may have left the file because it is gone for good, so a failure here is only reported. */
static sg_status stop_former_hosts(sg_cluster_session *session, sg_error *err)
{
    json_t *former = json_object_get(session->config.saved, "hosts"), *host;
    size_t i;
    json_array_foreach (former, i, host)
        if (strcmp(name_of(sg_hosts_find(session->config.hosts, name_of(host))), name_of(host)) != 0)
            request_none(session, name_of(host), "worker");
    SG_TRY(sg_cluster_send(session, err));
    size_t n_failed = sg_cluster_report(session);
    for (i = 0; i < sg_hosts_n_coordinators(former); i++) {
        const char *name = name_of(json_array_get(former, i));
        if (!runs_coordinator(&session->config, name) && !sg_cluster_answer(session, name, "error"))
            request_none(session, name, "coordinator");
    }
    SG_TRY(sg_cluster_send(session, err));
    if (n_failed + sg_cluster_report(session))
        session->show_note("Going on: such a host is no longer the cluster's. What still runs there must be "
                           "stopped by hand.\n");
    return SG_OK;
}

/* Releases the arguments and the endpoint. */
static void request_role(sg_cluster_session *session, const char *host, const char *role, int64_t count,
                         json_t *arguments, json_t *endpoint, json_t *common)
{
    json_t *fields = json_pack("{ss sI so so}", "role", role, "count", (json_int_t)count, "arguments",
                               arguments, "endpoint", endpoint);
    session->is_short_of_memory |= json_object_update(fields, common) != 0;
    sg_cluster_request(session, host, "converge", fields);
}

static bool is_chosen(const sg_cluster_session *session, const char *host)
{
    for (size_t i = 0; i < session->n_operands; i++)
        if (strcasecmp(session->operands[i], host) == 0)
            return true;
    return !session->n_operands;
}

/* Options on which a process has exited would fail every later command too, so they are not remembered. */
static sg_status send_role_requests(sg_cluster_session *session, const char *setting, sg_error *err)
{
    sg_status rc = send_and_report(session, err);
    bool has_exited = false;
    const char *host;
    json_t *answers;
    json_object_foreach (session->answers, host, answers)
        has_exited |= sg_cluster_answer(session, host, "has_exited") != NULL;
    sg_cluster_config *config = &session->config;
    json_t *saved = json_object_get(json_object_get(config->saved, "settings"), setting);
    if (!has_exited || !json_array_size(saved) || json_equal(saved, json_object_get(config->former, setting)))
        return rc;
    SG_TRY(sg_cluster_config_forget(config, setting, err));
    session->show_note("This command's --%s is not remembered.\n", setting);
    return rc;
}

/* One at a time, so that a group always has a leader or a standby that can take over. */
static sg_status converge_coordinators(sg_cluster_session *session, json_t *common, sg_error *err)
{
    sg_cluster_config *config = &session->config;
    for (size_t i = 0; i < sg_hosts_n_coordinators(config->hosts); i++) {
        json_t *host = json_array_get(config->hosts, i);
        if (!is_chosen(session, name_of(host)) || session->is_absent[i])
            continue;
        request_role(session, name_of(host), "coordinator", 1,
                     sg_cluster_config_coordinator_arguments(config, host),
                     sg_cluster_config_own_endpoint(config, host), common);
        SG_TRY(send_role_requests(session, "coordinator-option", err));
        SG_TRY(sg_cluster_config_save(config, true, err));
    }
    return SG_OK;
}

/* A coordinator that has just started may have had to wait for a later host's, so this comes after all. */
static sg_status await_group(sg_cluster_session *session, json_t *common, sg_error *err)
{
    sg_cluster_config *config = &session->config;
    json_t *fields = json_pack("{sO sb}", "key", json_object_get(common, "key"), "awaits_group", true);
    for (size_t i = 0; i < sg_hosts_n_coordinators(config->hosts); i++) {
        json_t *host = json_array_get(config->hosts, i);
        if (is_chosen(session, name_of(host)))
            request_role(session, name_of(host), "coordinator", 1,
                         sg_cluster_config_coordinator_arguments(config, host),
                         sg_cluster_config_own_endpoint(config, host), fields);
    }
    json_decref(fields);
    SG_TRY(sg_cluster_send(session, err));
    const char *host;
    json_t *answers;
    json_object_foreach (session->answers, host, answers)
        if (sg_cluster_answer(session, host, "error"))
            return sg_cluster_report_all(session, err);
    return SG_OK;
}

/* `common` has the key, and whether to restart. A restart takes one host at a time and ends at a failure. */
static sg_status converge(sg_cluster_session *session, json_t *common, sg_error *err)
{
    sg_cluster_config *config = &session->config;
    SG_TRY(converge_coordinators(session, common, err));
    size_t i;
    json_t *host;
    json_array_foreach (config->hosts, i, host) {
        if (is_chosen(session, name_of(host)))
            request_role(session, name_of(host), "worker", sg_json_int(host, "workers"),
                         sg_cluster_config_worker_arguments(config, host),
                         sg_cluster_config_endpoint(config, name_of(host)), common);
        if (json_is_true(json_object_get(common, "restart")) &&
            send_role_requests(session, "worker-option", err) != SG_OK)
            return sg_fail(err, SG_EIO, "failed on %s; the hosts after it were left as they are",
                           name_of(host));
    }
    SG_TRY(send_role_requests(session, "worker-option", err));
    return config->settings.etcd ? await_group(session, common, err) : SG_OK;
}

static sg_status converge_with_key(sg_cluster_session *session, bool restarts, sg_error *err)
{
    sg_buf key = {0};
    sg_status rc = sg_file_read(session->config.settings.key_file, MAX_KEY_FILE_BYTES, &key, err);
    json_t *common = json_pack("{ss% sb}", "key", key.data, key.size, "restart", restarts);
    if (rc == SG_OK)
        rc = converge(session, common, err);
    json_decref(common);
    sg_buf_release(&key);
    return rc;
}

static sg_status prepare(sg_cluster_session *session, sg_keyring *ring, sg_error *err)
{
    sg_cluster_config *config = &session->config;
    SG_TRY(sg_forwarded_options_check(&config->settings.coordinator_options, err));
    SG_TRY(sg_forwarded_options_check(&config->settings.worker_options, err));
    SG_TRY(sg_cluster_config_read_hosts(config, err));
    for (size_t i = 0; i < session->n_operands; i++)
        SG_TRY(sg_cluster_check_host(session, session->operands[i], err));
    bool is_new;
    SG_TRY(sg_keyring_ensure(config->settings.key_file, ring, &is_new, err));
    SG_TRY(check_store(session, err));
    SG_TRY(stop_former_hosts(session, err));
    return sg_cluster_config_save(config, false, err);
}

sg_status sg_cluster_up(sg_cluster_session *session, sg_error *err)
{
    SG_TRY(prepare(session, &(sg_keyring){0}, err));
    return converge_with_key(session, false, err);
}

sg_status sg_cluster_restart(sg_cluster_session *session, sg_error *err)
{
    SG_TRY(prepare(session, &(sg_keyring){0}, err));
    return converge_with_key(session, true, err);
}

/* The old key is retired only once every host has the next. */
sg_status sg_cluster_rotate_key(sg_cluster_session *session, sg_error *err)
{
    const char *path = session->config.settings.key_file;
    sg_keyring ring;
    SG_TRY(prepare(session, &ring, err));
    if (ring.count == 1)
        SG_TRY(sg_keyring_rotate(path, &ring, err));
    sg_status rc = converge_with_key(session, false, err);
    SG_TRY(sg_error_wrap(err, rc, "the old key stays in use until 'rotate-key' is run again"));
    SG_TRY(sg_keyring_retire(path, &ring, err));
    session->show_note("Every host has the next key, %08x; retiring the old one.\n",
                       sg_cluster_key_id(ring.keys));
    json_array_clear(json_object_get(session->report, "processes"));
    rc = converge_with_key(session, false, err);
    return sg_error_wrap(err, rc, "the old key may be in use until 'up' is run");
}

sg_status sg_cluster_down(sg_cluster_session *session, sg_error *err)
{
    const sg_cluster_config *config = &session->config;
    if (!config->hosts) {
        session->show_note("No cluster was started with the --dir %s.\n", config->dir);
        return SG_OK;
    }
    size_t i;
    json_t *host;
    json_array_foreach (config->hosts, i, host)
        request_none(session, name_of(host), "worker");
    sg_status rc = send_and_report(session, err);
    /* One at a time, so that a leader never hands over to a standby that is stopping too. */
    for (i = sg_hosts_n_coordinators(config->hosts); i-- > 0;) {
        request_none(session, name_at(config, i), "coordinator");
        sg_status stopped = send_and_report(session, err);
        rc = stopped == SG_OK ? rc : stopped;
    }
    return rc;
}
