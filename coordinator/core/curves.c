/* A job's learning curves for the status, thinned so that their cost does not grow with the job. */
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
    json_t *curves = json_pack("{so so so}", "rounds", rounds, "series", series, "best_round",
                               best ? json_integer((json_int_t)best) : json_null());
    if (is_whole)
        return curves;
    json_decref(curves);
    return NULL;
}

void sg_curves_update(sg_job *job)
{
    if (job->is_computing || !job->trainer)
        return;
    json_decref(job->curves);
    job->curves = curves_of(job);
}

void sg_curves_keep(sg_coordinator *core, sg_job *job)
{
    json_decref(job->curves);
    job->curves = NULL;
    if (!core->config.closed)
        sg_curves_update(job);
    size_t n_past = 0;
    for (size_t i = core->n_jobs; i-- > 0;) {
        if (sg_job_is_over(core->jobs[i]->state) && ++n_past > SG_N_PAST_JOBS) {
            json_decref(core->jobs[i]->curves);
            core->jobs[i]->curves = NULL;
        }
    }
}
