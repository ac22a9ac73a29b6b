/* How many digits the margins and the sums of gradients need. Ordinary data takes the fast forms: float32,
 * and one limb. */
#include "boost/trainer/state.h"

/* What the hessian of a light row keeps at the least. */
#define LIGHT_ROW_STEP 0x1p-14

/* Of the lightest rows that matter to the heaviest. Rows that all together are lost beside the penalty, and
 * too light for a leaf, do not matter. */
static double weight_ratio(const sg_trainer *trainer)
{
    const sg_model *model = trainer->model;
    const double *class_weights = model->objective.class_weights;
    double least = class_weights ? INFINITY : 1, most = class_weights ? 0 : 1;
    for (size_t c = 0; class_weights && c < model->schema->n_classes; c++) {
        least = class_weights[c] > 0 ? fmin(least, class_weights[c]) : least;
        most = fmax(most, class_weights[c]);
    }
    double light = sg_spread_magnitude_reaching(
        trainer->spreads, fmax(model->params.min_child_weight, model->params.l2) / most);
    return least * light / (most * sg_spread_magnitude(trainer->spreads, 1));
}

size_t sg_trainer_choose_precision(sg_trainer *trainer, uint64_t n_rows)
{
    sg_objective *objective = &trainer->model->objective;
    double step = LIGHT_ROW_STEP; /* As a share of the largest gradient, before the weights. */
    for (size_t p = 0; p < objective->n_parts; p++) {
        sg_part *part = &objective->parts[p];
        const sg_spread *labels = &trainer->spreads[1 + p];
        if (!trainer->base && sg_head_may_be_float64(part->head))
            part->is_float64 = sg_spread_step(labels, part->label_offset) < 0x1p-24;
        if (part->head->is_unbounded && labels->most > labels->least)
            step = fmin(step, sg_spread_step(labels, NAN) / (labels->most - labels->least));
        /* As if all rows together had half a typical amount more than they show. */
        if (part->head->lifts_zeros)
            part->zero_label =
                sg_spread_magnitude(labels, 0.5) / 2 / (double)sg_spread_count(trainer->spreads);
    }
    step *= weight_ratio(trainer);
    size_t n_limbs = 1;
    double finer = sg_quantum(0.5F, n_rows);
    for (; n_limbs < SG_MAX_LIMBS && step < finer; n_limbs++)
        step /= finer;
    return n_limbs - 1;
}
