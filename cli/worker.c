/* `statgrove worker`: works for a coordinator until a signal stops it. */
#include <signal.h>
#include <unistd.h>

#include "boost/job.h"
#include "cli/command.h"
#include "common/base/log.h"
#include "common/net/transport.h"
#include "data/table.h"
#include "job/spec.h"
#include "worker/worker.h"

typedef struct {
    char *coordinator, *key_file, *name, *part, *listen, *advertise, *scratch;
    bool insecure, once;
    int64_t n_threads, memory_mb;
    double keep_s;
    sg_text_list data, valid;
    sg_log_settings log;
} settings;

static const sg_option options[] = {
    {"coordinator", SG_OPTION_TEXT, offsetof(settings, coordinator), "ENDPOINT", SG_DEFAULT_ENDPOINT,
     "The coordinator to join."},
    {"insecure", SG_OPTION_FLAG, offsetof(settings, insecure), NULL, NULL,
     "Use TCP without the cluster key."},
    {"key-file", SG_OPTION_TEXT, offsetof(settings, key_file), "FILE", NULL,
     "The cluster key, if not $SG_KEY_FILE or the one in the config folder."},
    {"listen", SG_OPTION_TEXT, offsetof(settings, listen), "ADDRESS", NULL,
     "PORT, HOST, HOST:PORT or none, for other workers; by default a free port at the address by which it "
     "reaches the coordinator."},
    {"advertise", SG_OPTION_TEXT, offsetof(settings, advertise), "ADDRESS", NULL,
     "PORT, HOST or HOST:PORT for other workers to dial, if not where it listens."},
    {"threads", SG_OPTION_INT, offsetof(settings, n_threads), "N", NULL,
     "Threads to compute on; by default, all that the CPU quota allows.", 0, 4096},
    {"memory-mb", SG_OPTION_INT, offsetof(settings, memory_mb), "N", NULL,
     "The most memory that this process takes; by default it shares its cgroup's or machine's.", 0, 1 << 30},
    {"scratch", SG_OPTION_TEXT, offsetof(settings, scratch), "DIR", NULL,
     "For rows that do not fit in memory; by default $TMPDIR, /var/tmp or /tmp, if on a disk."},
    {"keep", SG_OPTION_REAL, offsetof(settings, keep_s), "SECONDS", "600",
     "How long a job's binned data stays, as far as memory allows, for other jobs on the same data.", 0, 1e9},
    {"name", SG_OPTION_TEXT, offsetof(settings, name), "NAME", NULL,
     "For logs and status; by default HOST:PID."},
    {"data", SG_OPTION_LIST, offsetof(settings, data), "DATA", NULL,
     "Training data that only this worker has: a file, folder or glob. May be repeated."},
    {"valid", SG_OPTION_LIST, offsetof(settings, valid), "DATA", NULL,
     "Validation data that goes with --data."},
    {"part", SG_OPTION_TEXT, offsetof(settings, part), "NAME", NULL,
     "Orders this worker's rows among the holders'; by default its first file's name."},
    {"once", SG_OPTION_FLAG, offsetof(settings, once), NULL, NULL, "Exit when the first job is over."},
    {0},
};

enum { STOP_PATIENCE_S = 3 };

static sg_worker *_Atomic running;

/* A task that hangs, as on a dead mount, ends only with the process. Its shards were given up already. */
static void abandon_task(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

static void stop(int signal_number)
{
    (void)signal_number;
    sg_worker *worker = running;
    if (worker)
        sg_worker_stop(worker);
    signal(SIGALRM, abandon_task);
    alarm(STOP_PATIENCE_S);
}

static sg_status work(const sg_worker_options *worker_options, double keep_s, sg_worker_host host,
                      sg_error *err)
{
    sg_worker *worker;
    SG_TRY(sg_worker_new(worker_options, &sg_boost_job, true, (uint64_t)(keep_s * 1000), host, &worker, err));
    running = worker;
    /* A second signal ends the process without a farewell. */
    struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    sg_status rc = sg_worker_run(worker, err);
    running = NULL;
    sg_worker_close(worker);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings *given = call->state;
    const sg_options groups[] = {{options, given}, {sg_log_options, &given->log}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    if (call->n_operands)
        return sg_fail(err, SG_EUSAGE, "unexpected argument '%s'; give each path its own --data",
                       call->operands[0]);
    SG_TRY(sg_log_configure(&given->log, SG_LOG_INFO, err));
    if (!given->data.count && (given->valid.count || given->part))
        return sg_fail(err, SG_EUSAGE, "--valid and --part need --data");
    const sg_text_list *lists[] = {&given->data, &given->valid};
    sg_table *tables[SG_COUNT(lists)] = {0};
    size_t n_tables = 0;
    sg_status rc = SG_OK;
    for (; rc == SG_OK && n_tables < SG_COUNT(lists) && lists[n_tables]->count; n_tables++)
        rc = sg_table_from_files((const char *const *)lists[n_tables]->items, lists[n_tables]->count,
                                 &tables[n_tables], err);
    sg_worker_options worker_options = {.coordinator = given->coordinator,
                                        .key_file = given->key_file,
                                        .insecure = given->insecure,
                                        .name = given->name,
                                        .n_threads = (int)given->n_threads,
                                        .memory_bytes = (uint64_t)given->memory_mb << 20,
                                        .once = given->once,
                                        .tables = (const sg_table *const *)tables,
                                        .n_tables = n_tables,
                                        .part = given->part};
    if (rc == SG_OK)
        rc = work(&worker_options, given->keep_s,
                  (sg_worker_host){given->scratch, given->listen, given->advertise}, err);
    for (size_t i = 0; i < n_tables; i++)
        sg_table_free(tables[i]);
    return rc;
}

const sg_command sg_command_worker = {
    .name = "worker",
    .summary = "Compute for a coordinator's jobs, until SIGTERM drains it.",
    .usage = "[--coordinator ENDPOINT] [OPTIONS]",
    .example = "statgrove worker --coordinator head:7447 --threads 8",
    .run = run,
    .state_size = sizeof(settings),
    .computes = true,
};
