/* The trainer's start and end of a round. A round ends with a report from each worker: its largest gradients,
 * which set the next trees' quanta; their sizes, if rows are sampled by them; and its sums for each set's
 * metrics. boost/engine/score_blocks.c writes it. */
#include "boost/steps/steps.h"

void sg_clear_report(sg_trainer *trainer)
{
    memset(trainer->largest, 0, trainer->setup.n_gradients * sizeof *trainer->largest);
    trainer->sizes = (sg_gradient_sizes){0};
    for (size_t set = 0; set < trainer->n_sets; set++)
        sg_evaluation_reset(trainer->evaluations[set]);
}

sg_status sg_report_merge(sg_report report, sg_cursor *partial, sg_error *err)
{
    for (size_t k = 0; k < report.n_gradients; k++) {
        sg_gradient largest;
        sg_cursor_get(partial, &largest, sizeof largest);
        report.largest[k] = sg_larger_gradient(report.largest[k], largest);
    }
    if (report.sizes)
        sg_gradient_sizes_merge_from(report.sizes, partial);
    while (partial->left)
        SG_TRY(sg_evaluation_merge_from(report.evaluations[sg_cursor_below(partial, report.n_sets)], partial,
                                        err));
    return SG_OK;
}

sg_status sg_merge_report(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_report_merge(
        (sg_report){trainer->largest, trainer->setup.n_gradients, trainer->evaluations, trainer->n_sets,
                    sg_samples_by_gradient(&trainer->model->params) ? &trainer->sizes : NULL},
        partial, err);
}

sg_buf *sg_ask_round_end(sg_trainer *trainer, sg_step_kind kind)
{
    uint32_t flags = SG_ROUND_ENDS;
    const sg_trial *trial = &trainer->trial;
    if (sg_trial_fit_rounds(trial) + 1 != trial->plan.most_rounds)
        flags |= SG_ROUND_GRADIENTS;
    else if (!sg_trainer_watched_set(trainer))
        flags |= SG_ROUND_TRAINING_METRICS;
    /* Only a head whose first metric is its own loss has a starting loss. */
    if (!trial->plan.is_last && !trainer->watched_metric && !isnan(trainer->starting_loss))
        flags |= SG_ROUND_LOSS_ONLY;
    sg_clear_report(trainer);
    return sg_start_request(trainer, (sg_StepHeader){kind, flags});
}

sg_status sg_start_round(sg_trainer *trainer, sg_error *err)
{
    if (!sg_trial_fit_rounds(&trainer->trial))
        SG_TRY(sg_trainer_note_starting_loss(trainer, err));
    if (!trainer->sole_owner)
        return sg_start_trees(trainer, err);
    sg_ask_round_end(trainer, SG_STEP_GROW);
    return SG_OK;
}

sg_status sg_end_round(sg_trainer *trainer, sg_error *err)
{
    SG_TRY(sg_record_round(trainer, err));
    if (sg_trainer_is_done(trainer))
        return SG_OK;
    return trainer->needs_sync ? sg_ask_sync(trainer, err) : sg_start_round(trainer, err);
}
