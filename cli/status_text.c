/* The status report as text. It came over the network, so a member that is missing reads as zero or empty. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/status_text.h"
#include "cli/text_table.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/memory.h"

enum { BAR_CELLS = 20, CURVE_CELLS = 32, MAX_ENTRIES = 12, MAX_FAULTS = 8 };

/* Returned by value, so that several can be arguments of one call. */
typedef struct {
    char text[128];
} words;

static double number(const json_t *object, const char *member)
{
    return json_number_value(json_object_get(object, member));
}

static words duration(const json_t *object, const char *member)
{
    static const struct {
        double below, unit_s;
        const char *name;
    } units[] = {{0.0009995, 1e-6, "us"}, {0.9995, 1e-3, "ms"}, {120, 1, "s"},
                 {7200, 60, "min"},       {172800, 3600, "h"},  {INFINITY, 86400, "d"}};
    words out = {"-"};
    double seconds = number(object, member);
    size_t i = 0;
    while (seconds >= units[i].below)
        i++;
    double amount = seconds / units[i].unit_s;
    if (json_is_number(json_object_get(object, member)))
        snprintf(out.text, sizeof out.text, "%.*f %s", i && amount < 9.95, amount, units[i].name);
    return out;
}

static words size(const json_t *object, const char *member)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double amount = number(object, member);
    size_t i = 0;
    for (; amount >= 1000 && i + 1 < SG_COUNT(units); i++)
        amount /= 1024;
    words out;
    snprintf(out.text, sizeof out.text, "%.*f %s", i && amount < 9.95, amount, units[i]);
    return out;
}

static words bar(double share)
{
    words out = {""};
    for (int cell = 0; cell < BAR_CELLS; cell++)
        out.text[cell] = cell + 0.5 <= share * BAR_CELLS ? '#' : '.';
    return out;
}

/* The curve from its lowest value to its highest, in blocks of eight heights. */
static words sparkline(json_t *values)
{
    static const char blocks[][4] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t n_values = json_array_size(values), n_cells = SG_MIN(n_values, CURVE_CELLS), used = 0;
    double picked[CURVE_CELLS], least = INFINITY, greatest = -INFINITY;
    for (size_t i = 0; i < n_cells; i++) {
        const json_t *value = json_array_get(values, i * (n_values - 1) / SG_MAX(n_cells - 1, 1));
        picked[i] = json_is_number(value) ? json_number_value(value) : NAN;
        least = fmin(least, picked[i]);
        greatest = fmax(greatest, picked[i]);
    }
    words out = {""};
    for (size_t i = 0; i < n_cells; i++) {
        double height = fmin(fmax(8 * (picked[i] - least) / (greatest - least), 0), 7);
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s",
                                 isnan(picked[i]) ? " " : blocks[(int)height]);
    }
    return out;
}

static void put_line(sg_buf *out, const char *lead, const char *anyones_text)
{
    sg_buf_printf(out, "%s", lead);
    sg_buf_printable(out, sg_bytes_of_text(anyones_text));
    sg_buf_printf(out, "\n");
}

static void put_health(json_t *report, sg_buf *out)
{
    sg_buf_printf(out, "%s\n", sg_report_is_healthy(report) ? "Healthy" : "NOT HEALTHY");
    size_t i;
    json_t *problem;
    json_array_foreach (json_object_get(report, "problems"), i, problem)
        put_line(out, "  ", json_is_string(problem) ? json_string_value(problem) : "");
}

static void put_coordinator(json_t *report, sg_buf *out)
{
    sg_buf_printf(out, "  up %s, epoch %" PRId64 ", ", duration(report, "uptime_s").text,
                  sg_json_int(report, "epoch"));
    put_line(out, "version ", sg_json_text(report, "version"));
}

static void add_standby(sg_text_table *table, const json_t *standby)
{
    words state;
    snprintf(state.text, sizeof state.text, "%s", sg_json_text(standby, "state"));
    for (char *at = state.text; (at = strchr(at, '_'));)
        *at = ' ';
    sg_text_table_cell(table, "%s", sg_json_text(standby, "endpoint"));
    sg_text_table_cell(table, "standby, %s", state.text);
    sg_text_table_cell(table, "%" PRId64, sg_json_int(standby, "lag_batches"));
    sg_text_table_cell(table, "%s", size(standby, "lag_bytes").text);
    sg_text_table_cell(table, "%.1f s", number(standby, "lag_s"));
    sg_text_table_cell(table, "%.1f s", number(standby, "silent_s"));
}

static bool is_standby(const json_t *report)
{
    return strcmp(sg_json_text(json_object_get(report, "group"), "role"), "standby") == 0;
}

static void put_group(json_t *report, sg_buf *out)
{
    json_t *group = json_object_get(report, "group"), *standbys = json_object_get(group, "standbys"),
           *standby;
    if (!group)
        return;
    put_line(out, "\nGroup: ", sg_json_text(group, "name"));
    sg_text_table table = {"llrrrr"};
    sg_text_table_cells(&table, is_standby(report) ? "COORDINATOR|ROLE||||"
                                                   : "COORDINATOR|ROLE|BATCHES BEHIND|BYTES|LAG|SILENT");
    if (sg_json_text(group, "leader")[0]) {
        sg_text_table_cell(&table, "%s", sg_json_text(group, "leader"));
        sg_text_table_cells(&table, "leader||||");
    }
    if (is_standby(report)) {
        sg_text_table_cell(&table, "%s", sg_json_text(group, "endpoint"));
        sg_text_table_cells(&table, json_is_true(json_object_get(group, "up_to_date"))
                                        ? "standby, up to date||||"
                                        : "standby, not up to date||||");
    }
    size_t i;
    json_array_foreach (standbys, i, standby)
        add_standby(&table, standby);
    sg_text_table_finish(&table, out);
}

static void add_job(sg_text_table *table, const json_t *job)
{
    bool is_running = strcmp(sg_json_text(job, "state"), "running") == 0;
    sg_text_table_cell(table, "%.8s", sg_json_text(job, "id"));
    sg_text_table_cell(table, "%s", sg_json_text(job, "name"));
    sg_text_table_cell(table, "%s", sg_json_text(job, is_running ? "phase" : "state"));
    sg_text_table_cell(table, "%s", bar(number(job, "round") / number(job, "rounds")).text);
    sg_text_table_cell(table, "%" PRId64 "/%" PRId64, sg_json_int(job, "round"), sg_json_int(job, "rounds"));
    sg_text_table_cell(table, "%" PRId64, sg_json_int(job, "durable_round"));
    if (sg_json_text(job, "waiting_for")[0])
        sg_text_table_cell(table, "waiting for %s", sg_json_text(job, "waiting_for"));
    else if (json_object_get(job, "left_s"))
        sg_text_table_cell(table, "%s left", duration(job, "left_s").text);
    else
        sg_text_table_cell(table, "%s", sg_json_text(json_object_get(job, "error"), "message"));
}

static void put_curves(const json_t *job, sg_buf *out)
{
    json_t *all = json_object_get(json_object_get(job, "curves"), "series"), *series;
    if (!json_array_size(all))
        return;
    put_line(out, "\nLearning curves of ", sg_json_text(job, sg_json_text(job, "name")[0] ? "name" : "id"));
    sg_text_table table = {"llrl"};
    size_t i;
    json_array_foreach (all, i, series) {
        sg_text_table_cell(&table, "%s", sg_json_text(series, "set"));
        sg_text_table_cell(&table, "%s", sg_json_text(series, "metric"));
        sg_text_table_cell(&table, "%#.5g",
                           json_is_number(json_object_get(series, "latest")) ? number(series, "latest")
                                                                             : NAN);
        sg_text_table_cell(&table, "%s", sparkline(json_object_get(series, "values")).text);
    }
    sg_text_table_finish(&table, out);
}

static void put_jobs(json_t *report, sg_buf *out)
{
    json_t *lists[] = {json_object_get(report, "jobs"), json_object_get(report, "past_jobs")}, *job,
           *charted = NULL;
    json_t *counts = json_object_get(report, "job_counts");
    sg_buf_printf(out, "\nJobs: %" PRId64 " running, %" PRId64 " queued\n", sg_json_int(counts, "running"),
                  sg_json_int(counts, "queued"));
    sg_text_table table = {"llllrrl"};
    if (json_array_size(lists[0]) + json_array_size(lists[1]))
        sg_text_table_cells(&table, "ID|NAME|STATE||ROUND|SAVED|");
    for (size_t list = 0, i; list < SG_COUNT(lists); list++) {
        json_array_foreach (lists[list], i, job) {
            add_job(&table, job);
            charted = charted || strcmp(sg_json_text(job, "state"), "queued") == 0 ? charted : job;
        }
    }
    sg_text_table_finish(&table, out);
    put_curves(charted, out);
}

static void put_time(json_t *report, sg_buf *out)
{
    json_t *parts = json_object_get(json_object_get(report, "time"), "round_s"), *seconds;
    const char *name;
    double round_s = 0;
    json_object_foreach (parts, name, seconds)
        round_s += json_number_value(seconds);
    if (round_s <= 0)
        return;
    sg_buf_printf(out, "\nWhere a round's time goes\n");
    sg_text_table table = {"lrrl"};
    json_object_foreach (parts, name, seconds) {
        sg_text_table_cell(&table, "%s", name);
        sg_text_table_cell(&table, "%s", duration(parts, name).text);
        sg_text_table_cell(&table, "%.0f%%", 100 * json_number_value(seconds) / round_s);
        sg_text_table_cell(&table, "%s", bar(json_number_value(seconds) / round_s).text);
    }
    sg_text_table_finish(&table, out);
}

static void put_workers(json_t *report, sg_buf *out)
{
    json_t *workers = json_object_get(report, "workers"), *lost = json_object_get(report, "lost_workers"),
           *worker;
    sg_buf_printf(out, "\nWorkers: %zu\n", json_array_size(workers));
    sg_text_table table = {"lrrrrrrl"};
    if (json_array_size(workers) + json_array_size(lost))
        sg_text_table_cells(&table, "NAME|THREADS|SHARDS|ROUND|COMPUTE|SENT|SILENT|");
    size_t i;
    json_array_foreach (workers, i, worker) {
        sg_text_table_cell(&table, "%s", sg_json_text(worker, "name"));
        sg_text_table_cell(&table, "%" PRId64, sg_json_int(worker, "threads"));
        sg_text_table_cell(&table, "%zu", json_array_size(json_object_get(worker, "shards")));
        sg_text_table_cell(&table, "%s", duration(worker, "round_response_s").text);
        sg_text_table_cell(&table, "%s", duration(worker, "round_compute_s").text);
        sg_text_table_cell(&table, "%s", size(worker, "bytes_received").text);
        sg_text_table_cell(&table, "%.1f s", number(worker, "silent_s"));
        sg_text_table_cell(&table, "%s",
                           json_is_true(json_object_get(worker, "overdue"))   ? "overdue, and perhaps hung"
                           : json_is_true(json_object_get(worker, "slowest")) ? "slowest"
                           : json_is_true(json_object_get(worker, "reducer")) ? "reducer"
                                                                              : "");
    }
    json_array_foreach (lost, i, worker) {
        sg_text_table_cell(&table, "%s", sg_json_text(worker, "name"));
        sg_text_table_cells(&table, "-|-|-|-|-|-");
        sg_text_table_cell(&table, "lost %s ago: %s", duration(worker, "age_s").text,
                           sg_json_text(worker, "reason"));
    }
    sg_text_table_finish(&table, out);
}

static void put_reducers(json_t *report, sg_buf *out)
{
    const json_t *reducers = json_object_get(report, "reducers"),
                 *link = json_object_get(reducers, "busiest_link"),
                 *failures = json_object_get(reducers, "failures");
    if (json_array_size(json_object_get(report, "workers")) < 2)
        return;
    sg_buf_printf(out, "\nReducers: %" PRId64 "%s\n", sg_json_int(reducers, "ready"),
                  json_is_true(json_object_get(reducers, "through_coordinator"))
                      ? "; workers cannot reach each other, so all goes through the coordinator"
                      : "");
    sg_text_table table = {"l"};
    if (number(link, "all_bytes") > 0)
        sg_text_table_cell(&table, "busiest link: into %s, with %s of %s",
                           *sg_json_text(link, "worker") ? sg_json_text(link, "worker") : "the coordinator",
                           size(link, "bytes").text, size(link, "all_bytes").text);
    for (size_t i = 0; i < json_array_size(failures); i++)
        sg_text_table_cell(&table, "%s", json_string_value(json_array_get(failures, i)));
    sg_text_table_finish(&table, out);
}

static void put_accumulators(json_t *report, sg_buf *out)
{
    static const char *const entry_counts[] = {"stamp", "adds_applied", "adds_stale", "adds_repeated"};
    static const char *const trainer_counts[] = {"stamp", "partials", "dropped_stale", "dropped_repeated"};
    const json_t *stats = json_object_get(report, "stats"), *entries = json_object_get(stats, "entries");
    sg_buf_printf(out, "\nAccumulators\n");
    sg_text_table table = {"llrrrr"};
    sg_text_table_cells(&table, "NAME|KIND|STAMP|ADDS|STALE|REPEATED|(training)|built in");
    for (size_t k = 0; k < SG_COUNT(trainer_counts); k++)
        sg_text_table_cell(&table, "%" PRId64,
                           sg_json_int(json_object_get(report, "training"), trainer_counts[k]));
    size_t n_shown = SG_MIN(json_array_size(entries), MAX_ENTRIES);
    for (size_t i = 0; i < n_shown; i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *container = sg_json_text(entry, "container");
        sg_text_table_cell(&table, "%s%s%s", container, container[0] ? "/" : "", sg_json_text(entry, "name"));
        sg_text_table_cell(&table, "%s", sg_json_text(entry, "kind"));
        for (size_t k = 0; k < SG_COUNT(entry_counts); k++)
            sg_text_table_cell(&table, "%" PRId64, sg_json_int(entry, entry_counts[k]));
    }
    sg_text_table_finish(&table, out);
    double n_more = number(stats, "accumulators") + number(stats, "metrics") + number(stats, "parameters") -
                    (double)n_shown;
    if (n_more > 0)
        sg_buf_printf(out, "  and %.0f more; 'statgrove stats list' lists them\n", n_more);
}

static void put_checkpoint(json_t *report, sg_buf *out)
{
    const json_t *checkpoints = json_object_get(report, "checkpoints"),
                 *store = json_object_get(report, "store");
    if (sg_json_int(checkpoints, "commits"))
        sg_buf_printf(out, "\nLast checkpoint: %s ago", duration(checkpoints, "last_age_s").text);
    else
        sg_buf_printf(out, "\nLast checkpoint: none since the start");
    sg_buf_printf(out, "; the store has %s, and its disk %s free\n", size(store, "file_bytes").text,
                  size(store, "disk_free_bytes").text);
}

static void put_faults(json_t *report, sg_buf *out)
{
    const json_t *faults = json_object_get(report, "faults");
    size_t n_faults = json_array_size(faults);
    sg_buf_printf(out, "\nRecent faults%s\n", n_faults ? "" : ": none");
    sg_text_table table = {"rl"};
    for (size_t i = n_faults; i-- > n_faults - SG_MIN(n_faults, MAX_FAULTS);) {
        sg_text_table_cell(&table, "%s ago", duration(json_array_get(faults, i), "age_s").text);
        sg_text_table_cell(&table, "%s", sg_json_text(json_array_get(faults, i), "text"));
    }
    sg_text_table_finish(&table, out);
}

void sg_view_terminal(json_t *report, sg_buf *out)
{
    static sg_view *const sections[] = {put_jobs,         put_time,       put_workers, put_reducers,
                                        put_accumulators, put_checkpoint, put_faults};
    put_health(report, out);
    /* Of a coordinator that does not answer, no more is known. */
    if (!json_object_get(report, "version"))
        return;
    put_coordinator(report, out);
    put_group(report, out);
    for (size_t i = 0; i < SG_COUNT(sections) && !is_standby(report); i++)
        sections[i](report, out);
}
