/* A job's learning curves for the status, thinned so that their cost does not grow with the job. Those of a
 * job that has no trainer are made again from its records, when a viewer asks. */
#include <string.h>

#include "common/base/json.h"
#include "coordinator/core/state.h"

enum { MAX_POINTS = 200, MAX_METRICS = 8, MAX_SERIES = 32 };

/* One for each metric of the latest round. */
static json_t *new_series(json_t *latest)
{
    json_t *series = json_array(), *metrics, *value;
    const char *set, *name;
    json_object_foreach (latest, set, metrics) {
        size_t limit = SG_MIN(json_array_size(series) + MAX_METRICS, MAX_SERIES);
        json_object_foreach (metrics, name, value)
            if (json_array_size(series) < limit)
                json_array_append_new(series, json_pack("{ss ss sO s[]}", "set", set, "metric", name,
                                                        "latest", value, "values"));
    }
    return series;
}

static bool add_point(json_t *rounds, json_t *series, const sg_job *job, uint64_t round)
{
    json_auto_t *sets = job->type->trainer.metrics(job->trainer, round - 1);
    json_t *each;
    int failed = json_array_append_new(rounds, json_integer((json_int_t)round));
    size_t i;
    json_array_foreach (series, i, each) {
        json_t *metrics = json_object_get(sets, json_string_value(json_object_get(each, "set")));
        json_t *value = json_object_get(metrics, json_string_value(json_object_get(each, "metric")));
        failed |= json_array_append(json_object_get(each, "values"), value ? value : json_null());
    }
    return !failed;
}

/* NULL before the first round. */
static json_t *curves_of(const sg_job *job)
{
    sg_trainer_progress progress = job->type->trainer.progress(job->trainer);
    uint64_t last = progress.n_rounds_done, best = progress.best_round, stride = 1;
    if (!last)
        return NULL;
    /* By doubling, so that the points stay where they are as the curve grows. */
    while (last / stride > MAX_POINTS)
        stride *= 2;
    json_t *latest = job->type->trainer.metrics(job->trainer, last - 1), *series = new_series(latest),
           *rounds = json_array();
    json_decref(latest);
    bool is_whole = true;
    for (uint64_t round = 1; is_whole && json_array_size(series) && round <= last;) {
        is_whole = add_point(rounds, series, job, round);
        /* A curve bends most at its start, so there the gaps only double. */
        uint64_t next = round < stride ? 2 * round : (round / stride + 1) * stride;
        if (round < best)
            next = SG_MIN(next, best);
        round = round < last ? SG_MIN(next, last) : next;
    }
    json_t *curves = json_pack("{sI so so so}", "round", (json_int_t)last, "rounds", rounds, "series", series,
                               "best_round", best ? json_integer((json_int_t)best) : json_null());
    if (is_whole)
        return curves;
    json_decref(curves);
    return NULL;
}

static bool are_current(const sg_job *job)
{
    return (uint64_t)sg_json_int(job->curves, "round") == job->n_rounds_done;
}

void sg_curves_update(sg_job *job)
{
    if (job->is_computing || !job->trainer || are_current(job))
        return;
    json_decref(job->curves);
    job->curves = curves_of(job);
}

/* The job's curves stay in memory, in place of those that have been there longest. */
static void remember(sg_coordinator *core, const sg_job *job)
{
    uint64_t *kept = core->curves.kept;
    size_t at = 0;
    while (at + 1 < SG_COUNT(core->curves.kept) && kept[at] != job->id)
        at++;
    sg_job *oldest = kept[at] == job->id ? NULL : sg_job_find(core, kept[at]);
    if (oldest) {
        json_decref(oldest->curves);
        oldest->curves = NULL;
    }
    memmove(kept + 1, kept, at * sizeof *kept);
    kept[0] = job->id;
}

void sg_curves_keep(sg_coordinator *core, sg_job *job)
{
    if (!core->config.closed)
        sg_curves_update(job);
    if (job->curves)
        remember(core, job);
}

bool sg_curves_fetch(sg_coordinator *core, sg_job *job)
{
    if (job->state == SG_JOB_RUNNING || job->id == core->curves.unreadable)
        return true;
    sg_curves_update(job);
    if (are_current(job)) {
        sg_curves_keep(core, job);
        return true;
    }
    if (!core->curves.wanted) {
        core->curves.wanted = job->id;
        core->curves.has_read = false;
        core->is_due = true;
    }
    return false;
}

/* A job whose records cannot be read is shown without curves. */
static void end_fetch(sg_coordinator *core, sg_job *job)
{
    sg_curves_keep(core, job);
    core->curves.unreadable = are_current(job) ? 0 : job->id;
    core->curves.wanted = 0;
    core->curves.is_opening = false;
}

static void opened(sg_coordinator *core, sg_work *work)
{
    end_fetch(core, work->job);
}

void sg_curves_tick(sg_coordinator *core)
{
    sg_job *job = core->curves.wanted ? sg_job_find(core, core->curves.wanted) : NULL;
    if (!job || (job->state == SG_JOB_RUNNING && !core->curves.is_opening))
        core->curves.wanted = 0;
    if (!core->curves.wanted || core->curves.is_opening || job->read)
        return;
    if (core->curves.has_read && job->has_failed_to_load) {
        end_fetch(core, job);
    } else if (sg_journal_load(core, job)) {
        core->curves.has_read = true;
    } else {
        core->curves.is_opening = true;
        sg_work_add(core, (sg_work){.job = job, .run = sg_work_open_job, .end = opened});
    }
}
