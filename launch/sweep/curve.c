/* Reads a trial's scores from its job's status, and judges its prospects. */
#include "launch/sweep/curve.h"

#include <statgrove/train.h>
#include <stdlib.h>

#include "common/base/exp_log.h"
#include "common/base/json.h"
#include "model/heads/head.h"
#include "model/heads/metric_names.h"

enum { FIRST_JUDGED_ROUND = 16 };

static bool higher_is_better(const char *name)
{
    const sg_head_metric *metric = sg_head_metric_named(name);
    return metric && metric->higher_is_better;
}

/* The one that early stopping would watch: the last of a list, whose name may have commas of its own. */
static json_t *choose_metric(json_t *sets, const char *wanted)
{
    const char *set, *last_set = NULL, *name;
    json_t *value;
    json_object_foreach (sets, set, value)
        last_set = set;
    json_t *metrics = last_set ? json_object_get(sets, last_set) : NULL;
    for (bool is_list = true; is_list; wanted = is_list ? strchr(wanted, ',') + 1 : NULL) {
        json_object_foreach (metrics, name, value)
            if (!wanted || sg_names_metric(wanted, name))
                return json_pack("{ss ss sb}", "set", last_set, "name", name, "higher_is_better",
                                 higher_is_better(name));
        is_list = wanted && strchr(wanted, ',');
    }
    return NULL;
}

static double score_in(const sg_curve *curve, json_t *sets)
{
    return sg_json_real(json_object_get(json_object_get(sets, sg_json_text(curve->metric, "set")),
                                        sg_json_text(curve->metric, "name")));
}

double sg_curve_orient(const sg_curve *curve, double value)
{
    return json_is_true(json_object_get(curve->metric, "higher_is_better")) ? value : -value;
}

static sg_status add_round(sg_curve *curve, double oriented, sg_error *err)
{
    if (!SG_GROW(curve->best, curve->capacity, curve->n_rounds + 1))
        return sg_fail_memory(err);
    curve->best[curve->n_rounds] =
        fmax(oriented, curve->n_rounds ? curve->best[curve->n_rounds - 1] : -INFINITY);
    curve->n_rounds++;
    return SG_OK;
}

static json_t *describe_end(const sg_curve *curve, const sg_job_status *status)
{
    json_t *metrics = status->best ? json_object_get(status->best, "metrics")
                                   : json_array_get(status->metrics, json_array_size(status->metrics) - 1);
    double score = score_in(curve, metrics);
    if (!isfinite(score))
        return json_pack("{so}", "error",
                         json_sprintf("%s is not defined on the set '%s'",
                                      sg_json_text(curve->metric, "name"),
                                      sg_json_text(curve->metric, "set")));
    json_int_t n_rounds =
        status->best ? sg_json_int(status->best, "round") : (json_int_t)status->n_rounds_done;
    return json_pack("{sI sf sO ss*}", "rounds", n_rounds, "score", score, "metrics", metrics, "warning",
                     status->warning[0] ? status->warning : NULL);
}

sg_status sg_curve_update(sg_curve *curve, const sg_job_status *status, const char *metric_name,
                          sg_error *err)
{
    uint64_t first = status->n_rounds_done - json_array_size(status->metrics);
    while (curve->n_rounds >= first && curve->n_rounds < status->n_rounds_done) {
        json_t *sets = json_array_get(status->metrics, curve->n_rounds - first);
        if (!curve->metric && !(curve->metric = choose_metric(sets, metric_name)))
            return sg_fail(err, SG_ECORRUPT, "a job's status lacks the metric that the sweep goes by");
        if (!curve->n_rounds)
            SG_TRY(sg_check_metric_can_choose(sg_json_text(curve->metric, "name"), err));
        SG_TRY(add_round(curve, sg_curve_orient(curve, score_in(curve, sets)), err));
    }
    if (status->state != SG_JOB_SUCCEEDED || curve->end)
        return SG_OK;
    if (curve->n_rounds < status->n_rounds_done)
        return sg_fail(err, SG_ECORRUPT, "the coordinator cannot read the rounds of a job; remove that job");
    return (curve->end = describe_end(curve, status)) ? SG_OK : sg_fail_memory(err);
}

void sg_curve_release(sg_curve *curve)
{
    json_decref(curve->metric);
    json_decref(curve->end);
    free(curve->best);
    *curve = (sg_curve){0};
}

/* Plotted against the logarithm of the rounds, a score first gains faster and faster, and then slower and
 * slower. Once it is past that turn, no later doubling of the rounds is expected to gain more than the last
 * did. A low learning rate turns late, so it is not taken for a poor setting. */
bool sg_curve_is_hopeless(const sg_curve *curve, size_t round, uint64_t n_rounds, double score)
{
    if (round < FIRST_JUDGED_ROUND || round % 4 || round >= n_rounds)
        return false;
    double now = curve->best[round - 1], half = curve->best[round / 2 - 1],
           quarter = curve->best[round / 4 - 1];
    double n_doublings = sg_ln((double)n_rounds / (double)round) / M_LN2;
    return now - half <= half - quarter && now + (now - half) * n_doublings < score;
}

json_t *sg_curve_to_json(const sg_curve *curve)
{
    json_t *best = json_array();
    for (size_t i = 0; i < curve->n_rounds; i++)
        sg_json_append(&best, sg_json_of_real(curve->best[i]));
    return json_pack("{sO* so sO*}", "metric", curve->metric, "best", best, "end", curve->end);
}

sg_status sg_curve_from_json(json_t *json, sg_curve *out, sg_error *err)
{
    json_t *best = json_object_get(json, "best");
    *out = (sg_curve){json_incref(json_object_get(json, "metric")),
                      .end = json_incref(json_object_get(json, "end"))};
    for (size_t i = 0; i < json_array_size(best); i++)
        SG_TRY(add_round(out, sg_json_real(json_array_get(best, i)), err));
    return SG_OK;
}
