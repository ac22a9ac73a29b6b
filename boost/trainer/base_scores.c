/* What follows from the sums of the labels: the class weights, and the margins before the first tree. */
#include "boost/trainer/state.h"

enum { MAX_LOG_OFFSET = 80 }; /* Its exponential is near the end of float32. */
/* A mean that is further above the median than this is that of a few rows. */
enum { MOST_MEDIANS = 128 };

/* The sum of the row weights in a class of the only label. */
static double class_total(const sg_trainer *trainer, size_t class_index)
{
    if (trainer->model->objective.n_outputs > 1)
        return sg_trainer_label_sum(trainer, SG_SUM_LABELS + class_index);
    double positive = sg_trainer_label_sum(trainer, SG_SUM_LABELS);
    return class_index ? positive : sg_trainer_label_sum(trainer, SG_SUM_WEIGHTS) - positive;
}

static void balance_classes(sg_trainer *trainer)
{
    size_t n_classes = trainer->model->schema->n_classes;
    double even_share = sg_trainer_label_sum(trainer, SG_SUM_WEIGHTS) / (double)n_classes;
    for (size_t c = 0; c < n_classes; c++)
        if (class_total(trainer, c) > 0)
            trainer->model->objective.class_weights[c] *= even_share / class_total(trainer, c);
}

static double total_weight(const sg_trainer *trainer)
{
    const double *class_weights = trainer->model->objective.class_weights;
    double total = class_weights ? 0 : sg_trainer_label_sum(trainer, SG_SUM_WEIGHTS);
    for (size_t c = 0; class_weights && c < trainer->model->schema->n_classes; c++)
        total += class_weights[c] * class_total(trainer, c);
    return total;
}

/* The margin that the offsets stand for on average: that of their mean prediction. With a log link, the base
 * score less this makes the predictions add up to the labels. A softmax is blind to offsets, and some heads
 * always start at 0. */
static double typical_offset(const sg_trainer *trainer, size_t p, size_t first_sum)
{
    const sg_objective *objective = &trainer->model->objective;
    const sg_head *head = objective->parts[p].head;
    if (!trainer->model->schema->offset_column || head->target == SG_TARGET_CLASSES ||
        head->link == sg_link_to_zero)
        return 0;
    double mean = sg_trainer_label_sum(trainer, first_sum + SG_SUM_LABELS + objective->n_outputs + p) /
                  sg_trainer_label_sum(trainer, first_sum + SG_SUM_WEIGHTS);
    return head->predict && head->link ? head->link(mean) : mean;
}

/* Whether a few rows hold nearly all the weight. Their mean would put a link's margin so far out that the
 * other rows had no hessian left to learn with. */
static bool has_lopsided_weights(const sg_trainer *trainer)
{
    double mean = sg_trainer_label_sum(trainer, SG_SUM_WEIGHTS) / (double)sg_spread_count(trainer->spreads);
    return mean > MOST_MEDIANS * sg_spread_magnitude(trainer->spreads, 0.5);
}

static sg_status start_part(sg_trainer *trainer, size_t p, double weight, sg_error *err)
{
    sg_objective *objective = &trainer->model->objective;
    sg_part *part = &objective->parts[p];
    bool ignores_weights = part->head->predict && has_lopsided_weights(trainer);
    size_t first_sum = ignores_weights ? sg_n_label_sums(objective) : 0;
    const double *class_weights = ignores_weights ? NULL : objective->class_weights;
    if (ignores_weights)
        weight = sg_trainer_label_sum(trainer, first_sum + SG_SUM_WEIGHTS);
    double offset = typical_offset(trainer, p, first_sum);
    if (part->head->predict && !(fabs(offset) < MAX_LOG_OFFSET))
        return sg_fail(err, SG_ERANGE,
                       "the offsets are too large for the head %s: they are added to the margin, so give the "
                       "logarithm of an exposure",
                       part->head->name);
    for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++) {
        double factor = class_weights ? class_weights[part->n_outputs > 1 ? k : 1] : 1;
        double mean = factor * sg_trainer_label_sum(trainer, first_sum + SG_SUM_LABELS + k) / weight;
        if (part->head == &sg_head_gamma) /* A row's hessian is its label over its prediction. */
            mean = fmin(mean, MOST_MEDIANS * sg_spread_magnitude(&trainer->spreads[1 + p], 0.5));
        if (part->head->link)
            objective->base_scores[k] = (float)(part->head->link(mean) - offset);
        else
            part->label_offset = mean - offset;
    }
    return SG_OK;
}

static sg_status check_rows(const sg_trainer *trainer, uint64_t n_rows, sg_error *err)
{
    double fraction = trainer->model->params.valid_fraction;
    uint64_t n_held_out =
        (uint64_t)fmin(fmax(sg_trainer_label_sum(trainer, SG_SUM_HELD_OUT_ROWS), 0), (double)n_rows);
    if (!n_rows)
        return sg_fail(err, SG_EINVAL, "nothing can be learned: there are no rows");
    if (fraction > 0 && (!n_held_out || n_held_out == n_rows))
        return sg_fail(err, SG_EINVAL, "--valid-fraction %g holds out %s of the %llu rows; %s it", fraction,
                       n_held_out ? "all" : "none", (unsigned long long)n_rows,
                       n_held_out ? "lower" : "raise");
    return SG_OK;
}

sg_status sg_trainer_set_base_scores(sg_trainer *trainer, uint64_t n_rows, sg_error *err)
{
    sg_objective *objective = &trainer->model->objective;
    SG_TRY(check_rows(trainer, n_rows, err));
    /* A restart may bring this step back, and balancing must start from the named weights. */
    SG_TRY(sg_objective_read_class_weights(objective, trainer->model->schema, err));
    if (objective->balances_classes)
        balance_classes(trainer);
    double weight = total_weight(trainer);
    if (!(weight > 0))
        return sg_fail(err, SG_EINVAL, "nothing can be learned: every weight is zero");
    if (trainer->base)
        sg_objective_copy_start(objective, &trainer->base->objective);
    for (size_t p = 0; !trainer->base && p < objective->n_parts; p++)
        SG_TRY(start_part(trainer, p, weight, err));
    return SG_OK;
}
