/* `statgrove coordinator`: serves jobs and statistics until a signal stops it. */
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "boost/job.h"
#include "cli/command.h"
#include "common/base/log.h"
#include "common/base/mounts.h"
#include "common/base/system.h"
#include "common/net/keys.h"
#include "coordinator/monitor/http_server.h"
#include "coordinator/server.h"
#include "launch/state_folder.h"

enum { POLL_INTERVAL_MS = 200 };

typedef struct {
    char *state;
    double snapshot_s;
    bool needs_key;
    sg_net_settings net;
    sg_log_settings log;
    sg_http_settings http;
    sg_stats_settings stats;
    sg_group_settings group;
    sg_server_config server;
} settings;

static const sg_option options[] = {
    {"state", SG_OPTION_TEXT, offsetof(settings, state), "DIR", NULL,
     "The folder of its store, on a local disk. Required."},
    {"snapshot", SG_OPTION_REAL, offsetof(settings, snapshot_s), "SECONDS", NULL,
     "Lets --state be on a network file system or an s3:// prefix, which then gets a copy of the store this "
     "often. A kill loses "
     "what came after the last copy.",
     0.001, 86400},
    {"data-root", SG_OPTION_LIST, offsetof(settings, server.data_roots), "DIR", NULL,
     "Jobs read only under this folder or s3:// prefix; the current folder unless set. May be repeated."},
    {"no-keygen", SG_OPTION_FLAG, offsetof(settings, needs_key), NULL, NULL,
     "Fail if the cluster key is missing, and do not make one."},
    {0},
};

static sg_status open_server(sg_state_folder *state, sg_server_config config, double snapshot_s,
                             sg_server **out, sg_error *err)
{
    static const atomic_bool never;
    sg_shared_checkpoint_config copies = {state->folder, config.settings.lease_s, snapshot_s, &never};
    if (!snapshot_s && sg_is_object_url(state->folder))
        return sg_fail(err, SG_EUSAGE,
                       "%s can hold only snapshots of a store: add --snapshot SECONDS, or use a local disk",
                       state->folder);
    /* Copies do not keep all that was acknowledged, so without the option the store refuses such a folder. */
    if (snapshot_s || !sg_network_file_system(state->folder))
        SG_TRY(sg_shared_checkpoint_new(&copies, &state->checkpoint, &config.state_folder, err));
    SG_TRY(sg_server_open(&config, out, err));
    return state->checkpoint ? sg_shared_checkpoint_start(state->checkpoint, sg_server_store(*out), 0, err)
                             : SG_OK;
}

static sg_status serve(sg_server *server, const sg_server_config *config, sg_shared_checkpoint *checkpoint,
                       int signal_fd, sg_error *err)
{
    if (config->group)
        sg_log(SG_LOG_INFO, "listening on %s, as a member of the group '%s'", sg_server_endpoint(server),
               config->group->name);
    else
        sg_log(SG_LOG_INFO, "listening on %s, with %zu stored jobs", sg_server_endpoint(server),
               sg_coordinator_n_jobs(sg_server_core(server)));
    printf("%s\n", sg_server_endpoint(server));
    fflush(stdout);
    struct pollfd stop = {signal_fd, POLLIN};
    while (!stop.revents) {
        SG_TRY(sg_server_turn(server, &stop, 1, checkpoint ? POLL_INTERVAL_MS : -1, err));
        SG_TRY(checkpoint ? sg_shared_checkpoint_poll(checkpoint, &(uint64_t){0}, err) : SG_OK);
    }
    SG_TRY(sg_server_finish(server, err));
    SG_TRY(checkpoint ? sg_shared_checkpoint_finish(checkpoint, err) : SG_OK);
    sg_log(SG_LOG_INFO, config->group ? "stopped" : "stopped, with everything committed");
    return SG_OK;
}

static sg_status serve_until_signalled(const sg_server_config *config, double snapshot_s, sg_error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN); /* Losing the reader of the log must not end the jobs. */
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0)
        return sg_fail_errno(err, "cannot wait for signals");
    sg_state_folder state = {config->state_folder};
    sg_server *server = NULL;
    sg_status rc = open_server(&state, *config, snapshot_s, &server, err);
    if (rc == SG_OK)
        rc = serve(server, config, state.checkpoint, signal_fd, err);
    sg_status closed = sg_state_folder_close(&state, server, false, rc == SG_OK ? err : NULL);
    close(signal_fd);
    return rc == SG_OK ? closed : rc;
}

static sg_status check_key(const sg_net_settings *net, sg_error *err)
{
    char path[PATH_MAX];
    if (net->insecure)
        return sg_fail(err, SG_EUSAGE, "--no-keygen does not go with --insecure, which uses no key");
    SG_TRY(sg_keyring_path(net->key_file, path, err));
    return sg_keyring_load(path, &(sg_keyring){0}, err);
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings *own = call->state;
    own->stats = (sg_stats_settings){.machine_bytes = sg_memory_limit_bytes()};
    uint64_t given_of_group = 0, given_of_etcd = 0;
    const sg_options group = {sg_group_options, &own->group, &given_of_group},
                     etcd = {sg_etcd_options, &own->group.etcd, &given_of_etcd};
    const sg_options groups[] = {{options, own},
                                 {sg_listen_options, &own->net},
                                 etcd,
                                 group,
                                 {sg_http_options, &own->http},
                                 {sg_coordinator_options, &own->server.settings},
                                 {sg_upload_options, &own->server.settings},
                                 {sg_stats_options, &own->stats},
                                 {sg_log_options, &own->log}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    if (call->n_operands)
        return sg_fail(err, SG_EUSAGE, "unexpected argument '%s'", call->operands[0]);
    if (!own->state)
        return sg_fail(err, SG_EUSAGE, "--state is required");
    if (!own->group.etcd.urls) {
        SG_TRY(sg_options_refuse(etcd, NULL, "needs --etcd", err));
        SG_TRY(sg_options_refuse(group, NULL, "needs --etcd", err));
    } else if (own->snapshot_s) {
        return sg_fail(err, SG_EUSAGE,
                       "--snapshot does not go with --etcd: each member keeps its store on a local disk");
    }
    SG_TRY(own->needs_key ? check_key(&own->net, err) : SG_OK);
    SG_TRY(sg_log_configure(&own->log, SG_LOG_INFO, err));
    sg_http *http;
    SG_TRY(sg_http_new(&own->http, &http, err));
    char *here[] = {"."};
    sg_server_config config = own->server;
    config.job_type = &sg_boost_job;
    config.listen = &own->net;
    config.stats = &own->stats;
    config.group = own->group.etcd.urls ? &own->group : NULL;
    config.observer = sg_http_observer(http);
    config.state_folder = own->state;
    if (!config.data_roots.count)
        config.data_roots = (sg_text_list){here, 1};
    sg_status rc = serve_until_signalled(&config, own->snapshot_s, err);
    sg_http_free(http);
    return rc;
}

const sg_command sg_command_coordinator = {
    .name = "coordinator",
    .summary = "Serve jobs, workers and statistics, and print the endpoint when ready.",
    .usage = "--state DIR [OPTIONS]",
    .example = "statgrove coordinator --state /var/lib/statgrove --listen 0.0.0.0:7447 --data-root /data",
    .run = run,
    .state_size = sizeof(settings),
    .computes = true,
};
