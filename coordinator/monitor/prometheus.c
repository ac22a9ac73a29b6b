/* The status report in Prometheus's text format. A metric is a row that says where in the report its samples
 * are. The table in docs/reference/status.md is made from this one by: SG_WRITE_DOCS=1 scripts/test.sh -R
 * e2e_metrics */
#include <string.h>

#include "common/base/memory.h"
#include "coordinator/monitor/status_views.h"

/* One step down into the report. Each element of an array is visited, and some of its members become labels.
 */
typedef struct {
    const char *member;
    struct {
        const char *name, *member;
    } labels[3];
} step;

typedef struct {
    const char *name; /* After "statgrove_". It is a counter if it ends in _total, else a gauge. */
    const step *path;
    const char *member; /* A number, a truth value, or an array to count. NULL is the constant 1. */
    const char *help;
    const char *by; /* If set, the member is an object of numbers, and this label takes their names. */
} metric;

/* Prometheus has the label "job" for itself. Workers may share a name. */
static const step top[] = {{0}};
static const step build[] = {{"", {{"version", "version"}}}, {0}};
static const step job[] = {{"jobs", {{"job_id", "id"}, {"job_name", "name"}}}, {0}};
static const step curve[] = {{"jobs", {{"job_id", "id"}, {"job_name", "name"}}},
                             {"curves"},
                             {"series", {{"set", "set"}, {"metric", "metric"}}},
                             {0}};
static const step worker[] = {{"workers", {{"worker_id", "id"}, {"worker", "name"}}}, {0}};
static const step entry[] = {
    {"stats"}, {"entries", {{"container", "container"}, {"name", "name"}, {"kind", "kind"}}}, {0}};
static const step group[] = {{"group", {{"group", "name"}}}, {0}};
static const step role[] = {{"group", {{"group", "name"}, {"role", "role"}}}, {0}};
static const step standby[] = {{"group", {{"group", "name"}}}, {"standbys", {{"standby", "endpoint"}}}, {0}};
static const step standby_state[] = {
    {"group", {{"group", "name"}}}, {"standbys", {{"standby", "endpoint"}, {"state", "state"}}}, {0}};
static const step timing[] = {{"time"}, {0}};
static const step training[] = {{"training"}, {0}};
static const step reducers[] = {{"reducers"}, {0}};
static const step traffic[] = {{"reducers"}, {"busiest_link"}, {0}};
static const step checkpoints[] = {{"checkpoints"}, {0}};
static const step store[] = {{"store"}, {0}};
static const step network[] = {{"network"}, {0}};
static const step stats[] = {{"stats"}, {0}};

static const metric metrics[] = {
    {"build_info", build, NULL, "Always 1."},
    {"healthy", top, "healthy", "1 if /healthz says ok, else 0."},
    {"uptime_seconds", top, "uptime_s", "Time since the coordinator started."},
    {"epoch", top, "epoch", "Starts of a coordinator on this store."},
    {"report_age_seconds", top, "report_age_s", "Age of these figures."},
    {"busy_seconds_total", top, "busy_s", "The coordinator's own computing."},

    {"jobs", top, "job_counts", "Jobs in each state.", "state"},
    {"job_rounds_done", job, "round", "Finished rounds of a running or queued job."},
    {"job_rounds_durable", job, "durable_round", "Those of them that are committed."},
    {"job_rounds_planned", job, "rounds", "Rounds that the job asks for."},
    {"job_left_seconds", job, "left_s", "Time to its last round, at the recent pace."},
    {"job_metric", curve, "latest", "A validation metric after the latest round."},
    {"round_seconds", timing, "round_s", "Where a recent round's time went.", "part"},
    {"training_seconds_total", timing, "total_s", "Where all jobs' time went.", "part"},
    {"steps_total", training, "steps", "Steps of training that have ended."},
    {"placements_total", training, "placements", "Times that shards were given out."},
    {"partials_stale_total", training, "dropped_stale", "Workers' answers dropped for their stamp."},
    {"partials_repeated_total", training, "dropped_repeated", "Workers' answers dropped as repeats."},
    {"resends_total", training, "resends", "Orders that were lost and sent again."},
    {"bad_messages_total", training, "bad_messages", "Workers' messages that could not be read."},

    {"workers", top, "workers", "Workers that are connected."},
    {"workers_lost_total", training, "workers_lost", "Workers that went without taking leave."},
    {"worker_shards", worker, "shards", "Shards of its job that it has."},
    {"worker_slowest", worker, "slowest", "1 for a worker that holds the others up."},
    {"worker_overdue", worker, "overdue", "1 for a worker whose step is overdue, so that it may be hung."},
    {"worker_silent_seconds", worker, "silent_s", "Time since it was heard from."},
    {"worker_compute_seconds_total", worker, "compute_s", "Its computing, by its own clock."},
    {"worker_response_seconds_total", worker, "response_s", "Time from questions to its answers."},
    {"worker_sent_bytes_total", worker, "bytes_sent", "Data sent to it."},
    {"worker_received_bytes_total", worker, "bytes_received", "Data received from it."},
    {"worker_reducer", worker, "reducer", "1 for a reducer that all workers reach."},
    {"worker_to_workers_bytes_total", worker, "bytes_to_workers", "Data that it sent to other workers."},
    {"worker_from_workers_bytes_total", worker, "bytes_from_workers", "Data that it received from them."},

    {"reducers", reducers, "ready", "Reducers that all workers reach."},
    {"reducers_unreachable", reducers, "unreachable", "Workers that some other could not reach."},
    {"reduced_steps_total", reducers, "steps", "Steps that reducers merged."},
    {"job_traffic_bytes", traffic, "all_bytes", "Data that the running or last job has moved."},
    {"job_busiest_link_bytes", traffic, "bytes", "The most of that which one process received."},

    {"commits_total", checkpoints, "commits", "Commits to the store."},
    {"commits_failing", checkpoints, "failing", "1 while the store refuses commits."},
    {"checkpoint_age_seconds", checkpoints, "last_age_s",
     "Time since the last commit; absent before the first."},
    {"store_file_bytes", store, "file_bytes", "Size of the store's file."},
    {"disk_size_bytes", store, "disk_bytes", "Size of the store's file system."},
    {"disk_free_bytes", store, "disk_free_bytes", "Room left on it."},

    {"group_role", role, NULL, "Always 1. The role is leader or standby."},
    {"group_epoch", group, "epoch", "It rises with each change of leader."},
    {"group_up_to_date", group, "up_to_date", "1 if this coordinator has every acknowledged write."},
    {"group_etcd_reachable", group, "etcd_reachable", "1 while etcd answers."},
    {"standby_state", standby_state, NULL, "Always 1, for each standby of a leader."},
    {"standby_lag_batches", standby, "lag_batches", "The leader's commits that are not on its disk yet."},
    {"standby_lag_bytes", standby, "lag_bytes", "Their size."},
    {"standby_lag_seconds", standby, "lag_s", "The age of the oldest of them."},
    {"standby_silent_seconds", standby, "silent_s", "Time since it was heard from."},

    {"network_sent_bytes_total", network, "bytes_sent", "All that was sent, before encryption."},
    {"network_received_bytes_total", network, "bytes_received", "All that was received."},
    {"network_refused_total", network, "refused", "Connections refused for their key or version."},

    {"stats_accumulators", stats, "accumulators", "Accumulators in the statistics server."},
    {"stats_metrics", stats, "metrics", "Streaming metrics in it."},
    {"stats_parameters", stats, "parameters", "Parameters in it."},
    {"stats_clients", stats, "clients", "Clients that it remembers."},
    {"stats_memory_bytes", stats, "memory_bytes", "Memory that it uses."},
    {"stats_memory_limit_bytes", stats, "memory_limit_bytes", "Memory that it may use."},
    {"stats_adds_applied_total", stats, "adds_applied", "Adds that counted."},
    {"stats_adds_stale_total", stats, "adds_stale", "Adds dropped for their stamp."},
    {"stats_adds_repeated_total", stats, "adds_repeated", "Adds dropped because their shard had counted."},
    {"stats_flushes_total", stats, "flushes", "Flushes."},
    {"accumulator_stamp", entry, "stamp", "The stamp of an entry that the status lists."},
    {"accumulator_adds_applied_total", entry, "adds_applied", "Its adds that counted."},
    {"accumulator_adds_stale_total", entry, "adds_stale", "Its adds dropped for their stamp."},
    {"accumulator_adds_repeated_total", entry, "adds_repeated", "Its adds dropped as repeats."},
};

typedef struct {
    const metric *metric;
    sg_buf labels; /* Each with a comma before it. */
    sg_buf *out;
} walk;

static void add_label(sg_buf *labels, const char *name, const char *value)
{
    sg_buf_printf(labels, ",%s=\"", name);
    for (; value && *value; value++) {
        if (strchr("\\\"\n", *value))
            sg_buf_put(labels, "\\", 1);
        sg_buf_put(labels, *value == '\n' ? "n" : value, 1);
    }
    sg_buf_put(labels, "\"", 1);
}

static void put_sample(walk *at, const json_t *value)
{
    if (!value || json_is_null(value))
        return;
    sg_buf_printf(at->out, "statgrove_%s", at->metric->name);
    if (at->labels.size)
        sg_buf_printf(at->out, "{%.*s}", (int)at->labels.size - 1, (const char *)at->labels.data + 1);
    if (json_is_real(value))
        sg_buf_printf(at->out, " %.15g\n", json_real_value(value));
    else if (json_is_integer(value))
        sg_buf_printf(at->out, " %lld\n", json_integer_value(value));
    else
        sg_buf_printf(at->out, " %zu\n", json_is_true(value) ? 1 : json_array_size(value));
}

static void put_samples(walk *at, json_t *object)
{
    json_t *found = at->metric->member ? json_object_get(object, at->metric->member) : json_true(), *value;
    if (!at->metric->by) {
        put_sample(at, found);
        return;
    }
    size_t outer_size = at->labels.size;
    const char *name;
    json_object_foreach (found, name, value) {
        add_label(&at->labels, at->metric->by, name);
        put_sample(at, value);
        at->labels.size = outer_size;
    }
}

static void descend(walk *at, const step *path, json_t *object)
{
    if (!path->member) {
        put_samples(at, object);
        return;
    }
    json_t *inner = path->member[0] ? json_object_get(object, path->member) : object;
    size_t outer_size = at->labels.size;
    for (size_t i = 0; i < (json_is_object(inner) ? 1 : json_array_size(inner)); i++) {
        json_t *element = json_is_object(inner) ? inner : json_array_get(inner, i);
        for (size_t k = 0; k < SG_COUNT(path->labels) && path->labels[k].name; k++)
            add_label(&at->labels, path->labels[k].name,
                      json_string_value(json_object_get(element, path->labels[k].member)));
        descend(at, path + 1, element);
        at->labels.size = outer_size;
    }
}

void sg_view_metrics(json_t *report, sg_buf *out)
{
    walk at = {.out = out};
    for (at.metric = metrics; at.metric < metrics + SG_COUNT(metrics); at.metric++) {
        const char *name = at.metric->name, *ending = strrchr(name, '_');
        sg_buf_printf(out, "# HELP statgrove_%s %s\n# TYPE statgrove_%s %s\n", name, at.metric->help, name,
                      ending && strcmp(ending, "_total") == 0 ? "counter" : "gauge");
        descend(&at, at.metric->path, report);
    }
    out->failed |= at.labels.failed;
    sg_buf_release(&at.labels);
}
