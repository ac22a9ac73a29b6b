/* Which metric is watched, and whether a job has diverged. That looks only at what is in the records, so a
 * resumed job decides as the first did. */
#include "boost/trainer/state.h"
#include "data/text/text.h"
#include "model/heads/metric_names.h"

sg_status sg_trainer_choose_metric(sg_trainer *trainer, sg_error *err)
{
    const sg_model *model = trainer->model;
    SG_TRY(sg_find_listed_metric(&model->objective, trainer->evaluations[0], &trainer->watched_metric, err));
    if (!model->params.metric || !(model->params.early_stopping || model->params.tune))
        return SG_OK;
    return sg_check_metric_can_choose(sg_evaluation_name(trainer->evaluations[0], trainer->watched_metric),
                                      err);
}

sg_status sg_trainer_refuse_undefined(const sg_trainer *trainer, sg_error *err)
{
    const sg_objective *objective = &trainer->model->objective;
    if (objective->parts->head == &sg_head_custom && !(objective->hooks && objective->hooks->metric.terms))
        return sg_fail(err, SG_EUSAGE, "early stopping with a custom head needs a custom metric");
    return sg_fail(
        err, SG_EINVAL,
        "--early-stopping watches %s, which is not defined on the set '%s', as when that has no rows, "
        "no weight or a single class; give it more data, or choose another --metric",
        SG_SHOW_NAME(sg_evaluation_name(trainer->evaluations[0], trainer->watched_metric)),
        sg_trainer_set_name(trainer, trainer->n_sets - 1));
}

bool sg_trainer_is_done(const sg_trainer *trainer)
{
    return trainer->trial.is_over && trainer->trial.plan.is_last;
}

/* Growth of the loss, in multiples of the starting one. The first rounds' overshoot on a rare class can make
 * it a few times worse in a model that still ranks well, so that is only a warning. So is any growth on a
 * validation set, where overfitting or other data can cause it. */
#define NOTABLE_GROWTH 0.05
#define DIVERGED_GROWTH 9
#define ROUNDING_NOISE 1e-6

enum { CHANGE_SIZE = 320 };

/* Of the last fit of a job that is done. NaN if it is not known. */
static double loss_growth(const sg_trainer *trainer, char change[CHANGE_SIZE])
{
    size_t set = sg_trainer_watched_set(trainer);
    double start = trainer->starting_loss,
           end = sg_trainer_fit_metric(trainer, trainer->trial.current,
                                       sg_trial_kept_rounds(&trainer->trial) - 1, 0);
    snprintf(change, CHANGE_SIZE, "%s on the set '%s' went from %.5g before the first round to %.5g",
             SG_SHOW_NAME(sg_evaluation_name(trainer->evaluations[0], 0)),
             SG_SHOW_NAME(sg_trainer_set_name(trainer, set)), start, end);
    return (end - start) / (fabs(start) + ROUNDING_NOISE);
}

sg_status sg_trainer_check_divergence(const sg_trainer *trainer, sg_error *err)
{
    char change[CHANGE_SIZE];
    if (sg_trainer_is_done(trainer) && !sg_trainer_watched_set(trainer) &&
        loss_growth(trainer, change) > DIVERGED_GROWTH)
        return sg_fail(err, SG_EINVAL, "training has diverged: %s; lower --learning-rate, or set --max-step",
                       change);
    return SG_OK;
}

static bool has_split(const sg_forest *forest)
{
    for (size_t t = 0; t < forest->count; t++)
        if (forest->trees[t].n_nodes > 1)
            return true;
    return false;
}

void sg_trainer_warning(const sg_trainer *trainer, char *out, size_t size)
{
    out[0] = '\0';
    if (!trainer->n_records || !sg_trial_kept_rounds(&trainer->trial))
        return;
    const sg_forest *forest = &trainer->model->forest;
    char change[CHANGE_SIZE];
    if (!trainer->base && !has_split(forest)) /* Weights that add up to 1 are the usual cause. */
        snprintf(out, size,
                 "no tree has a split, so the model ignores every feature; the rows weigh %g in hessians: "
                 "scale the weights up, or lower --min-child-weight, --min-gain or --l1",
                 forest->trees->nodes->cover);
    else if (loss_growth(trainer, change) > NOTABLE_GROWTH)
        snprintf(out, size, "the trees do harm: %s; lower --learning-rate%s", change,
                 sg_trainer_watched_set(trainer) ? ", or use fewer rounds or --early-stopping" : "");
    sg_trainer_add_data_warnings(trainer, out, size);
}
