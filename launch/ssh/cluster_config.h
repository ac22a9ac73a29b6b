/* What a cluster should be: its settings and hosts, kept in DIR/cluster.json from one command to the next. */
#ifndef SG_SSH_CLUSTER_CONFIG_H
#define SG_SSH_CLUSTER_CONFIG_H

#include "common/base/options.h"
#include "launch/ssh/agent.h"

typedef struct {
    char *hosts_file, *workers, *data_root, *state, *address, *bind, *key_file, *executable, *ssh_config,
        *etcd;
    int64_t port, n_coordinators;
    sg_text_list coordinator_options, worker_options;
} sg_cluster_settings;
extern const sg_option sg_cluster_options[];

typedef struct {
    sg_cluster_settings settings;
    uint64_t given; /* The rows of the settings that the command line has set. */
    /* These two may start with "~/", which each host reads as its own home. */
    char dir[PATH_MAX], state[PATH_MAX];
    char path[PATH_MAX];
    json_t *saved;  /* The file: {"format", "settings", "hosts", "store"}. */
    json_t *former; /* Its settings before this command, or NULL. */
    json_t *hosts;  /* As in hosts_file.h, with their workers shared out, and a group's marked "in_group". */
    int lock_fd;
} sg_cluster_config;

static inline sg_options sg_cluster_config_options(sg_cluster_config *config)
{
    return (sg_options){sg_cluster_options, &config->settings, &config->given};
}

/* Completes the settings with those that were kept. With `locks` it keeps every other such command out.
 * `hosts` stays NULL if no cluster was ever up here. Call sg_cluster_config_release whatever this returned.
 */
SG_NODISCARD sg_status sg_cluster_config_load(sg_cluster_config *config, const char *dir, bool locks,
                                              sg_error *err);
void sg_cluster_config_release(sg_cluster_config *config);
/* Replaces config->hosts with what the hosts file says now. Those in config->saved stay until the next save.
 */
SG_NODISCARD sg_status sg_cluster_config_read_hosts(sg_cluster_config *config, sg_error *err);
/* Until a coordinator has run with them, new settings do not replace those that were kept. */
SG_NODISCARD sg_status sg_cluster_config_save(sg_cluster_config *config, bool coordinator_runs,
                                              sg_error *err);
/* Puts that setting in the file back to what it was before this command. */
SG_NODISCARD sg_status sg_cluster_config_forget(sg_cluster_config *config, const char *setting,
                                                sg_error *err);

/* How many hosts run a coordinator. They come first. */
size_t sg_hosts_n_coordinators(json_t *hosts);
/* The first host. */
const char *sg_cluster_config_head(const sg_cluster_config *config);
/* Where that host finds the coordinator, or all of a group's. These four are NULL if memory is short. */
json_t *sg_cluster_config_endpoint(const sg_cluster_config *config, const char *host);
/* Where a coordinator's host finds its own. */
json_t *sg_cluster_config_own_endpoint(const sg_cluster_config *config, json_t *host);
json_t *sg_cluster_config_coordinator_arguments(const sg_cluster_config *config, json_t *host);
json_t *sg_cluster_config_worker_arguments(const sg_cluster_config *config, json_t *host);

#endif
