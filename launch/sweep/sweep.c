/* Trials are decided in the plan's order, each against the best of those before it, from its curve alone. So
 * jobs may run side by side, run past the round at which they are dropped, or be interrupted, and the outcome
 * is the same. */
#include "launch/sweep/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/system.h"
#include "job/fingerprint.h"
#include "launch/sweep/coordinator.h"

enum { LONG_TRIAL_MS = 500, REVIEW_MS = 500 };

typedef enum { FINISHED, DROPPED, FAILED } outcome;

typedef struct {
    const sg_planned_trial *planned;
    sg_job_spec
        spec; /* Borrows its settings from the plan, its name from the sweep and all else from the launch. */
    sg_curve curve;
    bool is_running, is_saved; /* The latter: the curve file has its curve. */
    uint64_t started_ms;
    /* The first round at which it is hopeless against `checked_score`, or else the next to look at. */
    size_t drop_round;
    double checked_score;
    /* Once it is decided. */
    outcome outcome;
    double score; /* Oriented. */
    json_t *row;
} trial;

typedef struct {
    const sg_launch *launch;
    const sg_sweep_options *options;
    sg_sweep_coordinator *coordinator;
    trial *trials, *best;
    size_t n_trials, n_started, n_decided;
    size_t n_running, most_running;
    uint64_t review_at_ms;
    json_t *metric;
    sg_pool pool;
} sweep;

static size_t number_of(const sweep *self, const trial *item)
{
    return (size_t)(item - self->trials) + 1;
}

static sg_status blame(const sweep *self, const trial *item, sg_status status, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    sg_sweep_put_settings(item->planned->settings, &text);
    return sg_error_wrap(err, status, "trial %zu (%.300s)", number_of(self, item),
                         text.failed ? "" : (const char *)text.data);
}

/* While earlier trials are undecided the best score can still rise, which only drops a trial sooner. */
static bool is_hopeless(const sweep *self, trial *item)
{
    if (!self->best || item == self->best || self->options->drops_none)
        return false;
    if (!item->drop_round || item->checked_score != self->best->score)
        item->drop_round = 1;
    item->checked_score = self->best->score;
    uint64_t n_rounds = (uint64_t)sg_boost_params(&item->spec)->rounds;
    for (; item->drop_round <= item->curve.n_rounds; item->drop_round++)
        if (sg_curve_is_hopeless(&item->curve, item->drop_round, n_rounds, item->checked_score))
            return true;
    return false;
}

static bool needs_rounds(const sweep *self, trial *item)
{
    return !is_hopeless(self, item) && !item->curve.end;
}

static void set_running(sweep *self, trial *item, bool is_running)
{
    self->n_running += (size_t)is_running - (size_t)item->is_running;
    item->is_running = is_running;
}

static sg_status submit(sweep *self, trial *item, sg_error *err)
{
    SG_TRY(self->coordinator->submit(self->coordinator, &item->spec, err));
    set_running(self, item, true);
    item->started_ms = sg_now_ms();
    return SG_OK;
}

/* A failure that the settings cause is a trial's outcome. One that may pass ends the sweep, and so does one
 * of the first trial before its rounds, which is most likely the data's. */
static sg_status take_failure(const sweep *self, trial *item, const sg_job_status *status, sg_error *err)
{
    sg_status cause = status->failure.status;
    bool is_its_own = cause == SG_EUSAGE || cause == SG_EINVAL || cause == SG_ERANGE;
    if (status->state == SG_JOB_FAILED && is_its_own &&
        (item > self->trials || status->phase >= SG_PHASE_ROUNDS)) {
        json_decref(item->curve.end);
        item->curve.end = json_pack("{ss}", "error", status->failure.message);
        return sg_memory_status(item->curve.end, err);
    }
    sg_status rc = sg_job_outcome(status, err);
    return status->phase == SG_PHASE_READING && cause != SG_EUSAGE ? rc : blame(self, item, rc, err);
}

static sg_status take_status(sweep *self, trial *item, const sg_job_status *status, sg_error *err)
{
    size_t n_before = item->curve.n_rounds;
    SG_TRY(sg_curve_update(&item->curve, status, sg_boost_params(&item->spec)->metric, err));
    item->is_saved &= item->curve.n_rounds == n_before && !sg_job_is_over(status->state);
    if (!self->metric)
        self->metric = json_incref(item->curve.metric);
    if (item->curve.metric && !json_equal(item->curve.metric, self->metric))
        return blame(self, item,
                     sg_fail(err, SG_EUSAGE, "it is judged by %s and others by %s; name one --metric",
                             sg_json_text(item->curve.metric, "name"), sg_json_text(self->metric, "name")),
                     err);
    bool is_over = sg_job_is_over(status->state), is_wanted = needs_rounds(self, item);
    if (is_over && is_wanted && item->is_running)
        SG_TRY(take_failure(self, item, status, err));
    if (!is_over && !is_wanted)
        SG_TRY(self->coordinator->cancel(self->coordinator, &item->spec, err));
    if (is_over || !is_wanted)
        set_running(self, item, false);
    return SG_OK;
}

/* Takes what an earlier run found of it, and trains only if that does not decide it. */
static sg_status start(sweep *self, trial *item, sg_error *err)
{
    sg_sweep_coordinator *coordinator = self->coordinator;
    SG_TRY(sg_job_identify(&item->spec, err));
    SG_TRY(sg_curve_file_get(&coordinator->curves, item->spec.id, &item->curve, err));
    if (!self->metric)
        self->metric = json_incref(item->curve.metric);
    if ((item->is_saved = !needs_rounds(self, item)))
        return SG_OK;
    SG_SCOPED(sg_job_status) status = {0};
    sg_status rc = coordinator->show(coordinator, item->spec.id, item->curve.n_rounds, false, &status, err);
    if (rc != SG_ENOTFOUND)
        SG_TRY(rc == SG_OK ? take_status(self, item, &status, err) : rc);
    return needs_rounds(self, item) ? submit(self, item, err) : SG_OK;
}

/* Another job runs beside the others only on workers that these leave idle. */
static sg_status review_width(sweep *self, uint64_t workers_per_job, sg_error *err)
{
    json_auto_t *status = NULL;
    SG_TRY(self->coordinator->status(self->coordinator, &status, err));
    json_t *workers = json_object_get(status, "workers");
    size_t n_idle = 0;
    for (size_t i = 0; i < json_array_size(workers); i++)
        n_idle += !json_array_size(json_object_get(json_array_get(workers, i), "shards"));
    self->most_running = SG_MAX(self->most_running, self->n_running + n_idle / workers_per_job);
    return SG_OK;
}

/* Waits a moment for the first trial that runs, and looks at all that do. */
static sg_status follow(sweep *self, sg_error *err)
{
    const sg_progress_listener *listener = &self->launch->listener;
    uint64_t workers_per_job = 0;
    bool is_first = true, all_have_workers = true;
    size_t n_left = self->n_running;
    for (trial *item = self->n_decided < self->n_trials ? self->trials + self->n_decided : self->best; n_left;
         item++) {
        if (!item->is_running)
            continue;
        n_left--;
        SG_SCOPED(sg_job_status) status = {0};
        SG_TRY(self->coordinator->show(self->coordinator, item->spec.id, item->curve.n_rounds, is_first,
                                       &status, err));
        if (is_first && listener->report &&
            (item == self->trials || sg_now_ms() >= item->started_ms + LONG_TRIAL_MS))
            listener->report(listener->context, &status);
        is_first = false;
        SG_TRY(take_status(self, item, &status, err));
        workers_per_job = SG_MAX(workers_per_job, status.n_workers);
        all_have_workers &= item->is_running && status.n_workers && status.n_rounds_done;
    }
    if (*listener->stop)
        return SG_ECANCELLED;
    if (!all_have_workers || !workers_per_job || sg_now_ms() < self->review_at_ms)
        return SG_OK;
    self->review_at_ms = sg_now_ms() + REVIEW_MS;
    return review_width(self, workers_per_job, err);
}

static json_t *describe(const sweep *self, const trial *item)
{
    static const char *const outcomes[] = {"finished", "dropped", "failed"};
    char id[SG_JOB_ID_TEXT_SIZE];
    json_t *row = json_pack("{sI ss sO ss}", "trial", (json_int_t)number_of(self, item), "job",
                            sg_job_id_format(item->spec.id, id), "settings", item->planned->settings,
                            "outcome", outcomes[item->outcome]);
    if (item->outcome != DROPPED)
        return sg_json_unless(json_object_update(row, item->curve.end), row);
    sg_json_set(&row, "rounds", json_integer((json_int_t)item->drop_round));
    sg_json_set(&row, "score", sg_json_of_real(sg_curve_orient(&item->curve, item->score)));
    return row;
}

static sg_status tell(const sweep *self, const trial *item, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    sg_json_write(item->row, 0, &text);
    if (!text.failed && self->options->callback)
        self->options->callback(self->options->context, (const char *)text.data);
    return sg_buf_status(&text, err);
}

static sg_status decide(sweep *self, trial *item, sg_error *err)
{
    sg_sweep_coordinator *coordinator = self->coordinator;
    json_t *score = json_object_get(item->curve.end, "score");
    item->outcome = is_hopeless(self, item) ? DROPPED : score ? FINISHED : FAILED;
    item->score = item->outcome == DROPPED ? item->curve.best[item->drop_round - 1]
                  : score                  ? sg_curve_orient(&item->curve, json_number_value(score))
                                           : -INFINITY;
    item->row = describe(self, item);
    if (!item->is_saved)
        SG_TRY(sg_curve_file_put(&coordinator->curves, item->spec.id, &item->curve, err));
    sg_curve_release(&item->curve);
    const trial *beaten = item;
    if (item->outcome == FINISHED && (!self->best || item->score > self->best->score)) {
        beaten = self->best;
        self->best = item;
    }
    if (beaten && coordinator->discard)
        coordinator->discard(coordinator, beaten->spec.id);
    self->n_decided++;
    return tell(self, item, err);
}

/* The best job may be gone, if its curve is from an earlier run in which it was beaten. */
static sg_status deliver(sweep *self, sg_error *err)
{
    trial *best = self->best;
    if (!best)
        return blame(self, self->trials,
                     sg_fail(err, SG_EINVAL, "%s; every other trial failed too",
                             sg_json_text(self->trials->row, "error")),
                     err);
    SG_SCOPED(sg_job_status) status = {0};
    sg_status rc = self->coordinator->show(self->coordinator, best->spec.id, UINT64_MAX, false, &status, err);
    if (rc != SG_ENOTFOUND)
        SG_TRY(rc);
    if (status.state != SG_JOB_SUCCEEDED)
        SG_TRY(submit(self, best, err));
    while (best->is_running)
        SG_TRY(follow(self, err));
    return self->coordinator->deliver(self->coordinator, best->spec.id, err);
}

static sg_status run(sweep *self, sg_error *err)
{
    while (self->n_decided < self->n_trials) {
        trial *next = &self->trials[self->n_decided];
        if (self->n_decided < self->n_started && !next->is_running)
            SG_TRY(decide(self, next, err));
        else if (self->n_started < self->n_trials && self->n_running < self->most_running)
            SG_TRY(start(self, &self->trials[self->n_started++], err));
        else
            SG_TRY(follow(self, err));
    }
    return deliver(self, err);
}

static sg_status make_trials(sweep *self, const sg_sweep_plan *plan, sg_error *err)
{
    const sg_job_spec *common = self->launch->spec;
    if (!SG_POOL_NEW(&self->pool, self->trials, plan->count))
        return sg_fail_memory(err);
    for (; self->n_trials < plan->count; self->n_trials++) {
        const sg_planned_trial *planned = &plan->trials[self->n_trials];
        trial *item = &self->trials[self->n_trials];
        char name[256];
        snprintf(name, sizeof name, "%.200s#%zu", common->name && *common->name ? common->name : "sweep",
                 self->n_trials + 1);
        *item = (trial){planned, *common};
        item->spec.name = sg_pool_text(&self->pool, name);
        item->spec.params = planned->spec->params;
        item->spec.given_params = planned->spec->given_params;
    }
    return self->pool.failed ? sg_fail_memory(err) : SG_OK;
}

static int best_first(const void *a, const void *b)
{
    const trial *x = a, *y = b;
    if (x->outcome != y->outcome)
        return SG_COMPARE(x->outcome, y->outcome);
    return x->score != y->score ? SG_COMPARE(y->score, x->score) : SG_COMPARE(x->planned, y->planned);
}

/* Reorders the trials. */
static json_t *list_results(sweep *self)
{
    qsort(self->trials, self->n_trials, sizeof *self->trials, best_first);
    json_t *rows = json_array();
    for (size_t i = 0; i < self->n_trials; i++)
        sg_json_append(&rows, json_incref(self->trials[i].row));
    return json_pack("{sO sO so}", "metric", self->metric, "best", self->trials->row, "trials", rows);
}

/* Nobody would be there to drop them. They keep their rounds. */
static void cancel_running(sweep *self)
{
    sg_status rc = SG_OK;
    for (size_t i = 0; i < self->n_started && rc == SG_OK; i++)
        if (self->trials[i].is_running)
            rc = self->coordinator->cancel(self->coordinator, &self->trials[i].spec, NULL);
}

sg_status sg_launch_sweep(const sg_launch *launch, const sg_sweep_plan *plan, const sg_sweep_options *options,
                          json_t **results, sg_error *err)
{
    sweep self = {launch, options, .most_running = 1};
    sg_status rc = make_trials(&self, plan, err);
    if (rc == SG_OK)
        rc = (launch->settings->net.endpoint ? sg_sweep_open_remote
                                             : sg_sweep_open_local)(launch, &self.coordinator, err);
    if (rc == SG_OK)
        rc = run(&self, err);
    cancel_running(&self);
    const char *state = self.coordinator ? self.coordinator->close(self.coordinator, rc == SG_OK) : NULL;
    if (rc == SG_ECANCELLED && *launch->listener.stop)
        rc = sg_fail(err, rc, "stopped after %zu of %zu trials%s%s", self.n_decided, self.n_trials,
                     state ? "; running it again resumes from " : "", state ? state : "");
    *results = rc == SG_OK ? list_results(&self) : NULL;
    if (rc == SG_OK && !*results)
        rc = sg_fail_memory(err);
    for (size_t i = 0; i < self.n_trials; i++) {
        sg_curve_release(&self.trials[i].curve);
        json_decref(self.trials[i].row);
    }
    json_decref(self.metric);
    sg_pool_release(&self.pool);
    return rc;
}
