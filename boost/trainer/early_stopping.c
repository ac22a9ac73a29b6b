/* When a job ends, and whether it has diverged. Both look only at what is in the records, so a resumed job
 * decides as the first did. */
#include "boost/trainer/state.h"
#include "data/text/text.h"
#include "model/heads/metric_names.h"

sg_status sg_trainer_choose_metric(sg_trainer *trainer, sg_error *err)
{
    return sg_find_listed_metric(&trainer->model->objective, trainer->evaluations[0],
                                 &trainer->watched_metric, err);
}

static double watched_value(const sg_trainer *trainer, uint64_t round)
{
    double value = sg_trainer_metric_values(trainer, round, trainer->n_sets - 1)[trainer->watched_metric];
    return sg_evaluation_higher_is_better(trainer->evaluations[0], trainer->watched_metric) ? value : -value;
}

static sg_status refuse_undefined(const sg_trainer *trainer, sg_error *err)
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

sg_status sg_trainer_update_best_round(sg_trainer *trainer, sg_error *err)
{
    if (!trainer->model->params.early_stopping)
        return SG_OK;
    uint64_t round = sg_trainer_n_rounds_done(trainer);
    double value = watched_value(trainer, round);
    if (!round && isnan(value))
        return refuse_undefined(trainer, err);
    if (!round || value > watched_value(trainer, trainer->n_best_rounds - 1))
        trainer->n_best_rounds = round + 1;
    return SG_OK;
}

static bool ends_after(const sg_trainer *trainer, uint64_t n_rounds)
{
    const sg_params *params = &trainer->model->params;
    return n_rounds >= (uint64_t)params->rounds ||
           (params->early_stopping && n_rounds - trainer->n_best_rounds >= (uint64_t)params->early_stopping);
}

bool sg_trainer_is_done(const sg_trainer *trainer)
{
    return trainer->n_records && ends_after(trainer, sg_trainer_n_rounds_done(trainer));
}

/* Growth of the loss, in multiples of the starting one. The first rounds' overshoot on a rare class can make
 * it a few times worse in a model that still ranks well, so that is only a warning. So is any growth on a
 * validation set, where overfitting or other data can cause it. */
#define NOTABLE_GROWTH 0.05
#define DIVERGED_GROWTH 9
#define ROUNDING_NOISE 1e-6

enum { CHANGE_SIZE = 320 };

/* Of the model that `n_rounds` rounds leave. NaN if it is not known. */
static double loss_growth(const sg_trainer *trainer, uint64_t n_rounds, char change[CHANGE_SIZE])
{
    size_t set = trainer->n_sets - 1;
    uint64_t n_kept = trainer->n_best_rounds ? trainer->n_best_rounds : n_rounds;
    double start = trainer->starting_loss, end = sg_trainer_metric_values(trainer, n_kept - 1, set)[0];
    snprintf(change, CHANGE_SIZE, "%s on the set '%s' went from %.5g before the first round to %.5g",
             SG_SHOW_NAME(sg_evaluation_name(trainer->evaluations[0], 0)),
             SG_SHOW_NAME(sg_trainer_set_name(trainer, set)), start, end);
    return (end - start) / (fabs(start) + ROUNDING_NOISE);
}

sg_status sg_trainer_check_divergence(const sg_trainer *trainer, sg_error *err)
{
    uint64_t n_rounds = sg_trainer_n_rounds_done(trainer) + 1;
    char change[CHANGE_SIZE];
    if (trainer->n_sets == 1 && ends_after(trainer, n_rounds) &&
        loss_growth(trainer, n_rounds, change) > DIVERGED_GROWTH)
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
    uint64_t n_rounds = sg_trainer_n_rounds_done(trainer);
    out[0] = '\0';
    if (!n_rounds)
        return;
    const sg_forest *forest = &trainer->model->forest;
    char change[CHANGE_SIZE];
    if (!trainer->base && !has_split(forest)) /* Weights that add up to 1 are the usual cause. */
        snprintf(out, size,
                 "no tree has a split, so the model ignores every feature; the rows weigh %g in hessians: "
                 "scale the weights up, or lower --min-child-weight, --min-gain or --l1",
                 forest->trees->nodes->cover);
    else if (loss_growth(trainer, n_rounds, change) > NOTABLE_GROWTH)
        snprintf(out, size, "the trees do harm: %s; lower --learning-rate%s", change,
                 trainer->n_sets > 1 ? ", or use fewer rounds or --early-stopping" : "");
    sg_trainer_add_data_warnings(trainer, out, size);
}
