/* Takes a trial's fits through their rounds. Early stopping goes by their mean, so the first fit runs until
 * it would stop alone, the others catch up, and all take further turns until the mean stops. */
#include <stdlib.h>

#include "boost/trainer/state.h"

void sg_trial_release(sg_trial *trial)
{
    for (size_t fit = 0; fit < sg_trial_n_fits(trial); fit++) {
        sg_forest_release(&trial->fits[fit].forest);
        free(trial->fits[fit].job_rounds);
    }
    json_decref(trial->plan.settings);
    *trial = (sg_trial){0};
}

size_t sg_trainer_watched_set(const sg_trainer *trainer)
{
    return trainer->has_folds && !trainer->trial.plan.n_folds ? 0 : trainer->n_sets - 1;
}

double sg_trainer_fit_metric(const sg_trainer *trainer, size_t fit, uint64_t round, size_t metric)
{
    return sg_trainer_metric_values(trainer, trainer->trial.fits[fit].job_rounds[round],
                                    sg_trainer_watched_set(trainer))[metric];
}

double sg_trainer_flip_metric(const sg_trainer *trainer, double value)
{
    return sg_evaluation_higher_is_better(trainer->evaluations[0], trainer->watched_metric) ? -value : value;
}

static double fit_loss(const sg_trainer *trainer, size_t fit, uint64_t round)
{
    return sg_trainer_flip_metric(trainer,
                                  sg_trainer_fit_metric(trainer, fit, round, trainer->watched_metric));
}

static void extend_curve(sg_curve *curve, const sg_trial_plan *plan, double loss)
{
    bool is_first = !curve->n_rounds++;
    curve->worst_loss = is_first ? loss : fmax(curve->worst_loss, loss);
    if (is_first || loss < curve->best_loss) {
        curve->best_loss = loss;
        curve->n_best_rounds = curve->n_rounds;
    }
    /* One wild label may add far more to the loss than any model can take away. */
    double scale = fmin(fabs(curve->progress_loss), 10 * (curve->worst_loss - curve->best_loss));
    if (is_first || loss < curve->progress_loss - plan->least_progress * scale) {
        curve->progress_loss = loss;
        curve->n_progress_rounds = curve->n_rounds;
    }
}

/* The round after which it stops unless it improves. */
static uint64_t last_round(const sg_curve *curve, const sg_trial_plan *plan)
{
    return plan->patience ? SG_MIN(curve->n_progress_rounds + plan->patience, plan->most_rounds)
                          : plan->most_rounds;
}

static void switch_fit(sg_trainer *trainer, size_t fit)
{
    sg_trial *trial = &trainer->trial;
    trial->fits[trial->current].forest = trainer->model->forest;
    trainer->model->forest = trial->fits[fit].forest;
    trial->fits[fit].forest = (sg_forest){0};
    trial->current = fit;
    trainer->needs_sync = true;
}

static sg_status start_trial(sg_trainer *trainer, uint64_t first_round, sg_error *err)
{
    sg_params *params = &trainer->model->params;
    sg_trial_plan plan = {NULL, (uint32_t)params->folds, (uint64_t)params->rounds,
                          (uint64_t)params->early_stopping, .is_last = true};
    if (params->tune)
        SG_TRY(sg_tuner_plan(trainer, &plan, err));
    sg_trial_release(&trainer->trial);
    sg_forest_truncate(&trainer->model->forest, 0);
    sg_tree_group_release(&trainer->group); /* Its growers were made for other settings. */
    trainer->trial.plan = plan;
    trainer->trial.first_round = first_round;
    trainer->needs_sync = true;
    return plan.settings ? sg_params_take_trial(params, plan.settings, err) : SG_OK;
}

sg_status sg_trainer_start_trials(sg_trainer *trainer, sg_error *err)
{
    return start_trial(trainer, 0, err);
}

sg_status sg_trainer_count_round(sg_trainer *trainer, sg_error *err)
{
    sg_trial *trial = &trainer->trial;
    const sg_trial_plan *plan = &trial->plan;
    sg_fit *fit = &trial->fits[trial->current];
    uint64_t round = fit->curve.n_rounds, job_round = sg_trainer_n_rounds_done(trainer);
    if (!SG_GROW(fit->job_rounds, fit->capacity, round + 1))
        return sg_fail_memory(err);
    fit->job_rounds[round] = job_round;
    double loss = fit_loss(trainer, trial->current, round);
    if (!round && isnan(loss) && plan->patience && plan->is_last)
        return sg_trainer_refuse_undefined(trainer, err);
    extend_curve(&fit->curve, plan, loss);

    size_t n_fits = sg_trial_n_fits(trial);
    if (trial->current + 1 < n_fits) {
        if (!trial->horizon && round + 1 >= last_round(&fit->curve, plan))
            trial->horizon = round + 1;
        if (round + 1 == trial->horizon)
            switch_fit(trainer, trial->current + 1);
        return SG_OK;
    }
    for (size_t other = 0; other + 1 < n_fits; other++)
        loss += fit_loss(trainer, other, round);
    extend_curve(&trial->mean, plan, loss / (double)n_fits);
    trial->is_over = round + 1 >= last_round(&trial->mean, plan);
    if (trial->is_over)
        return plan->is_last ? sg_trainer_sum_up(trainer, err) : start_trial(trainer, job_round + 1, err);
    if (round + 1 == trial->horizon) { /* Each turn replays the trees so far, so turns get longer. */
        trial->horizon = SG_MIN(SG_MAX(last_round(&trial->mean, plan), round + round / 4), plan->most_rounds);
        switch_fit(trainer, 0);
    }
    return SG_OK;
}
