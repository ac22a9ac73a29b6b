/* Loads and saves cluster.json, and derives addresses and arguments from it. */
#include "launch/ssh/cluster_config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/endpoint.h"
#include "common/net/keys.h"
#include "common/net/transport.h"
#include "launch/ssh/forwarded_options.h"

#define FIELD(name) offsetof(sg_cluster_settings, name)

const sg_option sg_cluster_options[] = {
    {"hosts", SG_OPTION_TEXT, FIELD(hosts_file), "FILE", NULL,
     "A host a line; the first also runs the coordinator. By default, this machine alone."},
    {"workers", SG_OPTION_TEXT, FIELD(workers), "N", "auto", "Workers in all; auto is one on each host."},
    {"data-root", SG_OPTION_TEXT, FIELD(data_root), "DIR", ".",
     "Jobs read only under this folder or s3:// prefix."},
    {"state", SG_OPTION_TEXT, FIELD(state), "DIR", NULL,
     "The store, on a local disk of the first host; by default, 'store' under --dir."},
    {"address", SG_OPTION_TEXT, FIELD(address), "HOST", NULL,
     "The first host, as the others reach it; by default, its name in the file."},
    {"bind", SG_OPTION_TEXT, FIELD(bind), "ADDRESS", NULL,
     "Where the coordinator listens; by default at every address, or 127.0.0.1 for localhost alone."},
    {"port", SG_OPTION_INT, FIELD(port), "N", "7447", "The coordinator's port.", 1, 65535, "~listen"},
    {"etcd", SG_OPTION_TEXT, FIELD(etcd), "URL[,URL...]", NULL,
     "Run a group of coordinators, which elects its leader through this etcd."},
    {"coordinators", SG_OPTION_INT, FIELD(n_coordinators), "N", "2",
     "With --etcd, the first so many hosts each run a coordinator.", 1, SG_MAX_COORDINATORS},
    {"key-file", SG_OPTION_TEXT, FIELD(key_file), "FILE", NULL,
     "The key to hand out, if not $SG_KEY_FILE or the one in the config folder."},
    {"executable", SG_OPTION_TEXT, FIELD(executable), "PATH", NULL,
     "statgrove on the other hosts, if it is not at the same path as here."},
    {"ssh-config", SG_OPTION_TEXT, FIELD(ssh_config), "FILE", NULL, "For ssh, in place of ~/.ssh/config."},
    {"coordinator-option", SG_OPTION_LIST, FIELD(coordinator_options), "NAME=VALUE", NULL,
     "Passed to the coordinator. May be repeated."},
    {"worker-option", SG_OPTION_LIST, FIELD(worker_options), "NAME=VALUE", NULL,
     "Passed to every worker. May be repeated."},
    {0},
};

static sg_status make_absolute(const char *path, char out[PATH_MAX], sg_error *err)
{
    char here[PATH_MAX];
    SG_TRY(sg_path_check(path, err));
    if (path[0] == '/' || strncmp(path, "~/", 2) == 0)
        return sg_path_format(out, err, "%s", path);
    if (!getcwd(here, sizeof here))
        return sg_fail_errno(err, "cannot tell the current folder");
    return strcmp(path, ".") == 0 ? sg_path_format(out, err, "%s", here)
                                  : sg_path_format(out, err, "%s/%s", here, path);
}

static sg_status set_path(char **field, const char *path, sg_error *err)
{
    char absolute[PATH_MAX];
    SG_TRY(make_absolute(path, absolute, err));
    free(*field);
    return (*field = strdup(absolute)) ? SG_OK : sg_fail_memory(err);
}

/* Unsets the settings that are empty, and makes paths absolute, as the next command may run elsewhere. */
static sg_status normalize_settings(sg_cluster_config *config, sg_error *err)
{
    sg_cluster_settings *settings = &config->settings;
    char **optional[] = {&settings->hosts_file, &settings->state,    &settings->address,
                         &settings->bind,       &settings->key_file, &settings->executable,
                         &settings->ssh_config, &settings->etcd};
    for (size_t i = 0; i < SG_COUNT(optional); i++) {
        if (*optional[i] && !**optional[i]) {
            free(*optional[i]);
            *optional[i] = NULL;
        }
    }
    char **paths[] = {&settings->hosts_file, &settings->state, &settings->data_root, &settings->ssh_config};
    for (size_t i = 0; i < SG_COUNT(paths); i++)
        if (*paths[i] && !(paths[i] == &settings->data_root && sg_is_object_url(*paths[i])))
            SG_TRY(set_path(paths[i], *paths[i], err));
    if (settings->executable && strchr(settings->executable, '/'))
        SG_TRY(set_path(&settings->executable, settings->executable, err));
    char key_path[PATH_MAX];
    SG_TRY(sg_keyring_path(settings->key_file, key_path, err));
    SG_TRY(set_path(&settings->key_file, key_path, err));
    return settings->state ? sg_path_format(config->state, err, "%s", settings->state)
                           : sg_path_format(config->state, err, "%s/store", config->dir);
}

static sg_status add_saved_settings(sg_cluster_config *config, sg_error *err)
{
    json_t *settings = json_deep_copy(config->former),
           *given = sg_options_to_json(sg_cluster_config_options(config));
    int failed = 0;
    for (const sg_option *row = sg_cluster_options; row->name; row++) {
        if (!(config->given >> (row - sg_cluster_options) & 1))
            continue;
        if (row->type != SG_OPTION_LIST || !given) {
            json_object_del(settings, row->name);
            continue;
        }
        failed |= json_object_set_new(settings, row->name,
                                      sg_forwarded_options_merge(json_object_get(settings, row->name),
                                                                 json_object_get(given, row->name)));
        sg_options_release((sg_options){(sg_option[]){*row, {0}}, &config->settings});
    }
    sg_status rc =
        failed ? sg_fail_memory(err)
               : sg_options_from_json((sg_options){sg_cluster_options, &config->settings}, settings, err);
    json_decref(settings);
    json_decref(given);
    return rc;
}

static sg_status read_saved(sg_cluster_config *config, sg_error *err)
{
    if (access(config->path, F_OK) && errno == ENOENT)
        return (config->saved = json_pack("{si}", "format", SG_CLUSTER_FORMAT)) ? SG_OK : sg_fail_memory(err);
    json_error_t problem;
    if (!(config->saved = json_load_file(config->path, 0, &problem)))
        return sg_fail(err, SG_ECORRUPT, "%s; remove it and run 'up' with the cluster's options",
                       problem.text);
    config->hosts = json_incref(json_object_get(config->saved, "hosts"));
    if (sg_json_int(config->saved, "format") != SG_CLUSTER_FORMAT || !json_array_size(config->hosts))
        return sg_fail(err, SG_EVERSION, "it is not in the format of statgrove %s", sg_version());
    config->former = json_incref(json_object_get(config->saved, "settings"));
    return add_saved_settings(config, err);
}

static sg_status lock(sg_cluster_config *config, const char *folder, sg_error *err)
{
    SG_TRY(sg_cluster_dir_make(config->dir, err));
    char path[PATH_MAX];
    SG_TRY(sg_path_format(path, err, "%s/cluster.lock", folder));
    sg_status rc = sg_lock_take(path, 0, &config->lock_fd, err);
    return rc == SG_EBUSY ? sg_fail(err, rc, "another command is changing the cluster of %s", folder) : rc;
}

sg_status sg_cluster_config_load(sg_cluster_config *config, const char *dir, bool locks, sg_error *err)
{
    char folder[PATH_MAX];
    config->lock_fd = -1;
    SG_TRY(make_absolute(dir, config->dir, err));
    SG_TRY(sg_path_expand_home(config->dir, folder, err));
    SG_TRY(sg_path_format(config->path, err, "%s/cluster.json", folder));
    if (locks)
        SG_TRY(lock(config, folder, err));
    sg_status rc = read_saved(config, err);
    SG_TRY(sg_error_wrap(err, rc, "%s", config->path));
    SG_TRY(normalize_settings(config, err));
    json_t *settings = sg_options_to_json(sg_cluster_config_options(config)),
           *dir_text = json_string(config->dir);
    rc =
        settings && dir_text ? SG_OK : sg_fail(err, SG_EUSAGE, "a cluster's paths and options must be UTF-8");
    json_decref(settings);
    json_decref(dir_text);
    return rc;
}

void sg_cluster_config_release(sg_cluster_config *config)
{
    json_decref(config->saved);
    json_decref(config->former);
    json_decref(config->hosts);
    if (config->lock_fd >= 0)
        close(config->lock_fd);
}

static bool is_every_address(const char *address)
{
    return strcmp(address, "0.0.0.0") == 0 || strcmp(address, "[::]") == 0;
}

static sg_status mark_group(sg_cluster_config *config, sg_error *err)
{
    const sg_cluster_settings *settings = &config->settings;
    if (!settings->etcd)
        return sg_options_refuse(sg_cluster_config_options(config), "coordinators", "needs --etcd", err);
    size_t count = (size_t)settings->n_coordinators;
    if (count > json_array_size(config->hosts))
        return sg_fail(err, SG_EUSAGE,
                       "%zu coordinators need as many hosts; list more, or lower --coordinators", count);
    if (count > 1 && settings->bind && !is_every_address(settings->bind))
        return sg_fail(err, SG_EUSAGE, "several coordinators cannot all listen at %s; give --bind 0.0.0.0",
                       settings->bind);
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(json_array_get(config->hosts, i), "in_group", json_true()))
            return sg_fail_memory(err);
    return SG_OK;
}

sg_status sg_cluster_config_read_hosts(sg_cluster_config *config, sg_error *err)
{
    const char *text = config->settings.workers;
    bool is_auto = strcmp(text, "auto") == 0;
    if (!is_auto && (!*text || text[strspn(text, "0123456789")]))
        return sg_fail(err, SG_EUSAGE, "the number of workers is a whole number or auto, not '%s'", text);
    json_decref(config->hosts);
    SG_TRY(sg_hosts_read(config->settings.hosts_file, &config->hosts, err));
    SG_TRY(mark_group(config, err));
    return sg_hosts_share_workers(config->hosts, is_auto ? -1 : strtoll(text, NULL, 10), err);
}

static sg_status write_saved(const sg_cluster_config *config, sg_error *err)
{
    char *text = json_dumps(config->saved, JSON_INDENT(2));
    sg_status rc =
        text ? sg_file_write(config->path, sg_bytes_of_text(text), 0600, err) : sg_fail_memory(err);
    free(text);
    return rc;
}

sg_status sg_cluster_config_save(sg_cluster_config *config, bool coordinator_runs, sg_error *err)
{
    int failed = json_object_set(config->saved, "hosts", config->hosts);
    if (coordinator_runs || !json_object_get(config->saved, "store"))
        failed |= json_object_set_new(config->saved, "settings",
                                      sg_options_to_json(sg_cluster_config_options(config)));
    if (coordinator_runs)
        failed |= json_object_set_new(
            config->saved, "store", json_sprintf("%s on %s", config->state, sg_cluster_config_head(config)));
    return failed ? sg_fail_memory(err) : write_saved(config, err);
}

sg_status sg_cluster_config_forget(sg_cluster_config *config, const char *setting, sg_error *err)
{
    json_t *settings = json_object_get(config->saved, "settings"),
           *former = json_object_get(config->former, setting);
    if (!former)
        json_object_del(settings, setting);
    return former && json_object_set(settings, setting, former) ? sg_fail_memory(err)
                                                                : write_saved(config, err);
}

const char *sg_cluster_config_head(const sg_cluster_config *config)
{
    return sg_json_text(json_array_get(config->hosts, 0), "name");
}

size_t sg_hosts_n_coordinators(json_t *hosts)
{
    size_t count = json_array_size(hosts) > 0;
    while (json_object_get(json_array_get(hosts, count), "in_group"))
        count++;
    return count;
}

/* NULL unless the user has said how the others reach that host. */
static const char *given_address(const sg_cluster_config *config, json_t *host)
{
    const char *address = sg_json_text(host, "address");
    return config->settings.address && host == json_array_get(config->hosts, 0) ? config->settings.address
           : *address                                                           ? address
                                                                                : NULL;
}

/* What other hosts dial when a coordinator listens at all of its addresses. */
static const char *public_address(const sg_cluster_config *config, json_t *host, sg_host_name *own_name)
{
    const char *name = sg_json_text(host, "name");
    *own_name = sg_this_host();
    return given_address(config, host)       ? given_address(config, host)
           : strcmp(name, SG_THIS_HOST) == 0 ? own_name->text
           : strrchr(name, '@')              ? strrchr(name, '@') + 1
                                             : name;
}

static const char *bind_address(const sg_cluster_config *config, json_t *host)
{
    sg_host_name own_name;
    bool is_alone =
        json_array_size(config->hosts) == 1 && strcmp(sg_cluster_config_head(config), SG_THIS_HOST) == 0;
    return config->settings.bind                                                 ? config->settings.bind
           : is_alone && !given_address(config, host)                            ? "127.0.0.1"
           : sg_host_family(public_address(config, host, &own_name)) == AF_INET6 ? "[::]"
                                                                                 : "0.0.0.0";
}

/* Of the coordinator on that host. */
static json_t *endpoint_of(const sg_cluster_config *config, json_t *host, bool is_from_there)
{
    const char *address = bind_address(config, host);
    sg_host_name own_name;
    if (is_from_there)
        address = is_every_address(address) ? "127.0.0.1" : address;
    else if (given_address(config, host) || is_every_address(address))
        address = public_address(config, host, &own_name);
    return json_sprintf("%s:%d", address, (int)config->settings.port);
}

json_t *sg_cluster_config_own_endpoint(const sg_cluster_config *config, json_t *host)
{
    return endpoint_of(config, host, true);
}

json_t *sg_cluster_config_endpoint(const sg_cluster_config *config, const char *host)
{
    json_t *list = NULL;
    for (size_t i = 0; i < sg_hosts_n_coordinators(config->hosts) && (list || !i); i++) {
        json_t *member = json_array_get(config->hosts, i), *before = list;
        json_t *last = endpoint_of(config, member, strcmp(host, sg_json_text(member, "name")) == 0);
        list =
            i ? json_pack("s++", json_string_value(before), ",", json_string_value(last)) : json_incref(last);
        json_decref(before);
        json_decref(last);
    }
    return list;
}

json_t *sg_cluster_config_coordinator_arguments(const sg_cluster_config *config, json_t *host)
{
    const sg_cluster_settings *settings = &config->settings;
    json_t *listen = json_sprintf("--listen=%s:%d", bind_address(config, host), (int)settings->port);
    json_t *endpoint = endpoint_of(config, host, false);
    json_t *arguments =
        settings->etcd ? json_pack("[o s+ s+ s+]", listen, "--data-root=", settings->data_root,
                                   "--etcd=", settings->etcd, "--advertise=", json_string_value(endpoint))
                       : json_pack("[o s+]", listen, "--data-root=", settings->data_root);
    json_decref(endpoint);
    return sg_forwarded_options_append(arguments, &settings->coordinator_options);
}

json_t *sg_cluster_config_worker_arguments(const sg_cluster_config *config, json_t *host)
{
    json_t *arguments = sg_forwarded_options_append(json_array(), &config->settings.worker_options);
    if (json_array_extend(arguments, json_object_get(host, "arguments")) == 0)
        return arguments;
    json_decref(arguments);
    return NULL;
}
