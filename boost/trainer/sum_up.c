/* Writes the model's member "validation": what tuning chose, or how the folds did. */
#include "boost/trainer/state.h"
#include "common/base/json.h"

typedef struct {
    double mean, deviation;
} spread;

static spread over_folds(const sg_trainer *trainer, uint64_t round, size_t metric)
{
    size_t n_folds = trainer->trial.plan.n_folds;
    double sum = 0, squares = 0;
    for (size_t fold = 0; fold < n_folds; fold++)
        sum += sg_trainer_fit_metric(trainer, fold, round, metric);
    double mean = sum / (double)n_folds;
    for (size_t fold = 0; fold < n_folds; fold++) {
        double distance = sg_trainer_fit_metric(trainer, fold, round, metric) - mean;
        squares += distance * distance;
    }
    return (spread){mean, sqrt(squares / (double)(n_folds - 1))};
}

static json_t *metrics_over_folds(const sg_trainer *trainer, uint64_t round)
{
    json_t *metrics = json_object();
    for (size_t metric = 0; metric < sg_trainer_n_metrics(trainer); metric++) {
        json_t *values = json_array();
        for (size_t fold = 0; fold < trainer->trial.plan.n_folds; fold++)
            sg_json_append(&values, sg_json_of_real(sg_trainer_fit_metric(trainer, fold, round, metric)));
        spread found = over_folds(trainer, round, metric);
        sg_json_set(&metrics, sg_evaluation_name(trainer->evaluations[0], metric),
                    json_pack("{so so so}", "mean", sg_json_of_real(found.mean), "std",
                              sg_json_of_real(found.deviation), "folds", values));
    }
    return metrics;
}

static void sum_up_folds(const sg_trainer *trainer, json_t **out)
{
    const sg_trial *trial = &trainer->trial;
    uint64_t n_kept = sg_trial_kept_rounds(trial);
    json_t *curve = json_array();
    for (uint64_t round = 0; round < trial->mean.n_rounds; round++)
        sg_json_append(&curve, sg_json_of_real(over_folds(trainer, round, trainer->watched_metric).mean));
    sg_json_set(out, "folds", json_integer(trial->plan.n_folds));
    sg_json_set(out, "rounds", json_integer((json_int_t)n_kept));
    sg_json_set(out, "best_round",
                isnan(trial->mean.best_loss) ? json_null()
                                             : json_integer((json_int_t)trial->mean.n_best_rounds));
    sg_json_set(out, "metrics", metrics_over_folds(trainer, n_kept - 1));
    sg_json_set(out, "curve", curve);
    sg_json_set(out, "split", sg_folds_to_json(&trainer->setup.folds, trainer->model));
}

/* A last trial on all rows has no figure of its own, so the best before it stands in. */
static void sum_up_tuning(const sg_trainer *trainer, json_t **out)
{
    const sg_trial *trial = &trainer->trial;
    const sg_tuner *tuner = &trainer->tuner;
    if (tuner->skipped) {
        sg_json_set(out, "skipped", json_string(tuner->skipped));
        return;
    }
    json_t *chosen = json_pack("{sI}", "rounds", (json_int_t)sg_trial_kept_rounds(trial));
    chosen = sg_json_unless(json_object_update(chosen, trial->plan.settings), chosen);
    if (!json_array_size(json_object_get(chosen, "leave-out")))
        json_object_del(chosen, "leave-out");
    sg_json_set(out, "chosen", chosen);
    double loss = sg_trainer_watched_set(trainer) ? trial->mean.best_loss : tuner->loss;
    sg_json_set(out, "expected", sg_json_of_real(sg_trainer_flip_metric(trainer, loss)));
    if (!trainer->has_folds)
        sg_json_set(out, "set", json_string(sg_trainer_set_name(trainer, trainer->n_sets - 1)));
    sg_json_set(out, "trials", json_incref(tuner->trials));
}

sg_status sg_trainer_sum_up(sg_trainer *trainer, sg_error *err)
{
    const sg_params *params = &trainer->model->params;
    if (!params->tune && !params->folds)
        return SG_OK;
    json_t *found =
        json_pack("{ss}", "metric", sg_evaluation_name(trainer->evaluations[0], trainer->watched_metric));
    (params->tune ? sum_up_tuning : sum_up_folds)(trainer, &found);
    return sg_memory_status(trainer->model->validation = found, err);
}
