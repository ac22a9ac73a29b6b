/* The quantiles that some heads start from, and then the deltas of Huber's losses. */
#include "boost/trainer/state.h"

/* Delta is a multiple of this quantile of the labels' distances from their median. So a quarter of them may
 * be wild, and any larger group is within reach. For normal errors it comes to 1.38 standard deviations, near
 * Huber's own choice. */
#define DEVIATION_QUANTILE 0.75
#define DELTA_IN_DEVIATIONS 1.2

static void start_selection(sg_trainer *trainer, size_t p, double quantile, double centre)
{
    sg_selection_start(&trainer->selections[p], quantile, centre,
                       sg_trainer_label_sum(trainer, SG_SUM_WEIGHTS));
}

static sg_status ask_pass(sg_trainer *trainer, sg_error *err)
{
    sg_buf *request = sg_trainer_ask(trainer, SG_STEP_QUANTILES);
    size_t empty_size = request->size;
    for (size_t p = 0; trainer->selections && p < trainer->model->objective.n_parts; p++) {
        if (trainer->selections[p].is_done)
            continue;
        sg_buf_uint(request, p);
        sg_buf_put(request, &trainer->selections[p].range, sizeof(sg_selection_range));
    }
    return request->size > empty_size ? SG_OK : sg_ask_find_bins(trainer, err);
}

sg_status sg_ask_quantiles(sg_trainer *trainer, sg_error *err)
{
    const sg_objective *objective = &trainer->model->objective;
    bool is_needed = false;
    for (size_t p = 0; p < objective->n_parts; p++)
        is_needed |= objective->parts[p].head->start_quantile && !trainer->base;
    if (is_needed && !trainer->selections &&
        !SG_POOL_NEW(&trainer->pool, trainer->selections, objective->n_parts))
        return sg_fail_memory(err);
    for (size_t p = 0; is_needed && p < objective->n_parts; p++) {
        const sg_head *head = objective->parts[p].head;
        trainer->selections[p].is_done = true;
        if (head->start_quantile)
            start_selection(trainer, p, head->start_quantile(objective->params), NAN);
    }
    return ask_pass(trainer, err);
}

sg_status sg_merge_quantiles(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    while (partial->left)
        sg_selection_merge_cells(
            &trainer->selections[sg_cursor_below(partial, trainer->model->objective.n_parts)], partial);
    return SG_OK;
}

sg_status sg_after_quantiles(sg_trainer *trainer, sg_error *err)
{
    sg_objective *objective = &trainer->model->objective;
    for (size_t p = 0; p < objective->n_parts; p++) {
        sg_selection *selection = &trainer->selections[p];
        sg_part *part = &objective->parts[p];
        if (selection->is_done)
            continue;
        sg_selection_narrow(selection);
        if (!selection->is_done)
            continue;
        double found = selection->value;
        if (!isnan(selection->range.centre)) { /* Labels that are all the same have no deviation. */
            sg_objective_set_delta(objective, part,
                                   isnan(found) ? 1 : sg_clamp(DELTA_IN_DEVIATIONS * found, 1e-30, 1e30));
        } else if (!isnan(found)) {
            part->label_offset = found;
            if (part->head->has_delta && objective->params->huber_delta == 0)
                start_selection(trainer, p, DEVIATION_QUANTILE, found);
        }
    }
    return ask_pass(trainer, err);
}
