/* Draws a running job's progress, and prints its result. */
#include "cli/progress.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "boost/job.h"
#include "cli/command.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "data/profile/profile.h"
#include "model/explain/report.h"

/* A wait that ends at once, as for workers that are starting, is not worth a word. */
enum { REDRAW_MS = 50, MENTION_WAIT_MS = 1000, BAR_CELLS = 20 };

const sg_option sg_display_option_table[] = {
    {"json", SG_OPTION_FLAG, offsetof(sg_display_options, json), NULL, NULL, "Print the result as JSON."},
    {"quiet", SG_OPTION_FLAG, offsetof(sg_display_options, quiet), NULL, NULL, "Show no progress."},
    {"progress-every", SG_OPTION_REAL, offsetof(sg_display_options, every_s), "S", "2",
     "Seconds between lines of progress, when not on a terminal.", 0, 1e6},
    {0},
};

/* Global, like the terminal and the signals that it serves. */
static struct {
    atomic_bool stop;
    bool on_terminal, showed_data, showed_resume, was_waiting;
    uint64_t interval_ms, draw_at_ms, waiting_since_ms;
    uint64_t first_round, first_round_ms; /* The first that was seen to end; the pace is counted from it. */
    uint64_t shown_round;
    char shown_activity[320];
} display;

static json_t *latest_metrics(const sg_job_status *status)
{
    return json_array_get(status->metrics, json_array_size(status->metrics) - 1);
}

static void put_metrics(json_t *sets, const char *separator, sg_buf *out)
{
    const char *set, *name;
    json_t *metrics, *value;
    json_object_foreach (sets, set, metrics) {
        sg_buf_printable(out, sg_bytes_of_text(set));
        json_object_foreach (metrics, name, value) {
            sg_buf_printf(out, " ");
            sg_buf_printable(out, sg_bytes_of_text(name));
            sg_buf_printf(out, " %#.5g", sg_json_real(value));
        }
        sg_buf_printf(out, "%s", separator);
    }
}

void sg_display_metrics(const sg_job_status *status, sg_buf *out)
{
    if (status->best)
        sg_buf_printf(out, "round %lld of %" PRIu64 " is the best, and the last that the model keeps:\n",
                      (long long)sg_json_int(status->best, "round") - (long long)status->n_trial_rounds,
                      status->n_rounds_done - status->n_trial_rounds);
    put_metrics(sg_job_result_metrics(status), "\n", out);
    sg_validation_text(status->validation, out);
}

sg_status sg_display_result(const sg_display_options *options, const sg_job_status *status, sg_error *err)
{
    if (options->json)
        return sg_cli_print_json(sg_job_status_for_users(&sg_boost_job, status), err);
    sg_buf text = {0};
    sg_display_metrics(status, &text);
    return sg_cli_print_text(&text, err);
}

/* Writes above the bar, which the next report draws again. */
static void say(void *context, const char *lines)
{
    (void)context;
    fprintf(stderr, "%s%s", display.on_terminal ? "\r\033[K" : "", lines);
}

static void announce(const sg_job_status *status)
{
    SG_SCOPED(sg_buf) text = {0};
    if (status->data_report && !display.showed_data) {
        display.showed_data = true;
        sg_profile_report_text(status->data_report, &text);
    }
    if (status->n_rounds_resumed && !display.showed_resume) {
        display.showed_resume = true;
        sg_buf_printf(&text, "resuming after round %" PRIu64 "\n", status->n_rounds_resumed);
    }
    sg_buf_put(&text, "", 1);
    if (text.size > 1 && !text.failed)
        sg_log_say((const char *)text.data);
}

/* What the job does other than growing trees, or "". */
static void describe_activity(const sg_job_status *status, uint64_t now_ms, char *out, size_t size)
{
    if (!status->waiting_for[0] || !display.was_waiting)
        display.waiting_since_ms = now_ms;
    display.was_waiting = status->waiting_for[0];
    if (now_ms - display.waiting_since_ms >= MENTION_WAIT_MS)
        snprintf(out, size, "waiting for %s", status->waiting_for);
    else if (status->state == SG_JOB_RUNNING && status->phase < SG_PHASE_ROUNDS)
        snprintf(out, size, "%s the data", sg_boost_job.phase_names[status->phase]);
    else
        out[0] = '\0';
}

static void describe_time_left(const sg_job_status *status, uint64_t now_ms, sg_buf *line)
{
    uint64_t done = status->n_rounds_done;
    if (!display.first_round || done <= display.first_round || done >= status->n_rounds ||
        sg_job_is_over(status->state))
        return;
    double round_s = (double)(now_ms - display.first_round_ms) / 1000 / (double)(done - display.first_round);
    uint64_t left_s = (uint64_t)ceil(sg_job_left_s(status, round_s));
    if (left_s >= 3600)
        sg_buf_printf(line, "%" PRIu64 " h %02" PRIu64 " min left  ", left_s / 3600, left_s / 60 % 60);
    else if (left_s >= 60)
        sg_buf_printf(line, "%" PRIu64 " min %02" PRIu64 " s left  ", left_s / 60, left_s % 60);
    else
        sg_buf_printf(line, "%" PRIu64 " s left  ", left_s);
}

static void describe_round(const sg_job_status *status, uint64_t now_ms, sg_buf *line)
{
    uint64_t filled = BAR_CELLS * status->n_rounds_done / SG_MAX(status->n_rounds, 1);
    for (uint64_t cell = 0; display.on_terminal && cell < BAR_CELLS; cell++)
        sg_buf_printf(line, "%s%c%s", cell ? "" : "[", cell < filled ? '#' : '.',
                      cell + 1 < BAR_CELLS ? "" : "] ");
    sg_buf_printf(line, "%s%" PRIu64 "/%" PRIu64 "  ", display.on_terminal ? "" : "round ",
                  status->n_rounds_done, status->n_rounds);
    if (!display.on_terminal && status->n_rounds_durable && !sg_job_is_over(status->state))
        sg_buf_printf(line, "%" PRIu64 " saved  ", status->n_rounds_durable);
    describe_time_left(status, now_ms, line);
    if (sg_job_is_validating(status))
        sg_buf_printf(line, "validating  ");
    put_metrics(latest_metrics(status), "  ", line);
    if (!line->failed)
        line->size -= strlen("  ");
}

/* A line that wraps could not be erased. With `after_number`, no metric's name stays without its value. */
static size_t fit(sg_bytes line, bool after_number)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t size = SG_MIN(line.size, (size_t)(window.ws_col ? window.ws_col : 80) - 1);
    while (size > 0 && size < line.size &&
           (line.data[size] != ' ' || (after_number && !isdigit(line.data[size - 1]))))
        size--;
    return size;
}

static void draw(sg_buf *line, bool is_round)
{
    if (display.on_terminal) {
        fprintf(stderr, "\r%.*s\033[K", (int)fit(sg_buf_bytes(line), is_round), (const char *)line->data);
        return;
    }
    sg_buf_printf(line, "\n");
    if (!line->failed)
        sg_log_say((const char *)line->data);
}

static void report(void *context, const sg_job_status *status)
{
    (void)context;
    uint64_t now_ms = sg_now_ms();
    announce(status);
    if (status->state == SG_JOB_QUEUED || status->state == SG_JOB_PAUSED ||
        status->n_rounds_done <= status->n_rounds_resumed) {
        display.first_round = 0; /* The time that a restart takes is no part of the pace. */
    } else if (!display.first_round) {
        display.first_round = status->n_rounds_done;
        display.first_round_ms = now_ms;
    }
    char activity[sizeof display.shown_activity];
    describe_activity(status, now_ms, activity, sizeof activity);
    bool due = now_ms >= display.draw_at_ms, changed = strcmp(activity, display.shown_activity) != 0;
    memcpy(display.shown_activity, activity, strlen(activity) + 1);
    SG_SCOPED(sg_buf) line = {0};
    if (activity[0] && (changed || (display.on_terminal && due))) {
        sg_buf_printable(&line, sg_bytes_of_text(activity));
    } else if (!activity[0] && (due || changed || sg_job_is_over(status->state)) &&
               (display.on_terminal ? status->phase >= SG_PHASE_ROUNDS
                                    : status->n_rounds_done != display.shown_round)) {
        describe_round(status, now_ms, &line);
        display.shown_round = status->n_rounds_done;
        display.draw_at_ms = now_ms + display.interval_ms;
    }
    if (line.size && !line.failed)
        draw(&line, !activity[0]);
}

static void on_signal(int number)
{
    (void)number;
    display.stop = true;
}

sg_progress_listener sg_display_start(const sg_display_options *options)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < SG_COUNT(signals); i++) {
        struct sigaction before,
            action = {.sa_handler = on_signal, .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* As under nohup. */
            sigaction(signals[i], &action, NULL);
    }
    const char *terminal = getenv("TERM");
    display.on_terminal = !options->quiet && !sg_log_is_json() && isatty(STDERR_FILENO) && terminal &&
                          strcmp(terminal, "dumb") != 0;
    display.interval_ms = display.on_terminal ? REDRAW_MS : (uint64_t)(options->every_s * 1000);
    sg_log_set_hook(say, NULL);
    return (sg_progress_listener){.report = options->quiet ? NULL : report, .stop = &display.stop};
}

void sg_display_end(void)
{
    say(NULL, "");
    sg_log_set_hook(NULL, NULL);
}
