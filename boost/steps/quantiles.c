/* QUANTILES: finds the label quantiles that some heads start from, then the delta of Huber's losses. It
 * repeats, with narrower ranges, until each is exact.
 * Request: a range of values for each such label. Partial: the weight in each cell of it. Next: LABEL_MEANS.
 */
#include "boost/steps/label_pass.h"
#include "boost/steps/steps.h"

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

/* Several quantiles are found one after another. The middle one is first, and the others' base scores are
 * their distances from it. */
static size_t output_in_turn(const sg_part *part, size_t turn)
{
    return (part->n_outputs / 2 + turn) % part->n_outputs;
}

static void start_turn(sg_trainer *trainer, size_t p, size_t turn)
{
    const sg_objective *objective = &trainer->model->objective;
    const sg_part *part = &objective->parts[p];
    start_selection(
        trainer, p,
        sg_part_quantile(part, output_in_turn(part, turn), part->head->start_quantile, objective->params),
        NAN);
    trainer->selections[p].turn = turn;
}

static sg_status ask_pass(sg_trainer *trainer, sg_error *err)
{
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_QUANTILES});
    size_t empty_size = request->size;
    for (size_t p = 0; trainer->selections && p < trainer->model->objective.n_parts; p++) {
        if (trainer->selections[p].is_done)
            continue;
        sg_buf_uint(request, p);
        sg_buf_put(request, &trainer->selections[p].range, sizeof(sg_selection_range));
    }
    return request->size > empty_size ? SG_OK : sg_ask_label_means(trainer, err);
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
            start_turn(trainer, p, 0);
    }
    return ask_pass(trainer, err);
}

static sg_status weigh_labels(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const sg_label_pass *pass = context;
    sg_label_thread *own = &pass->threads[thread];
    sg_chunk chunk = sg_label_pass_rows(pass, index, own, &(size_t){0});
    sg_selection_add(own->selection, chunk.labels + pass->part * chunk.n_rows, chunk.offsets, chunk.weights,
                     chunk.n_rows);
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_label_pass pass;
    sg_status rc = sg_label_pass_init(engine, &pass, err);
    while (rc == SG_OK && request->left) {
        sg_selection_range range = {0};
        pass.part = sg_cursor_below(request, engine->model->objective.n_parts);
        sg_cursor_get(request, &range, sizeof range);
        for (sg_label_thread *own = pass.threads; own < pass.threads + pass.n_threads; own++) {
            *own->selection = (sg_selection){range};
            own->has_rows = false;
        }
        rc = sg_parallel_for(engine->team, engine->n_chunks, weigh_labels, &pass, err);
        for (const sg_label_thread *own = pass.threads; own < pass.threads + pass.n_threads; own++) {
            if (!own->has_rows)
                continue;
            sg_buf_uint(partial, pass.part);
            sg_selection_write_cells(own->selection, partial);
        }
    }
    sg_pool_release(&pass.pool);
    return rc;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    while (partial->left)
        sg_selection_merge_cells(
            &trainer->selections[sg_cursor_below(partial, trainer->model->objective.n_parts)], partial);
    return SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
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
            part->label_offset = selection->turn ? part->label_offset : found;
            objective->base_scores[part->first_output + output_in_turn(part, selection->turn)] =
                (float)(found - part->label_offset);
            if (selection->turn + 1 < part->n_outputs)
                start_turn(trainer, p, selection->turn + 1);
            else if (part->head->has_delta && objective->params->huber_delta == 0)
                start_selection(trainer, p, DEVIATION_QUANTILE, found);
        }
    }
    return ask_pass(trainer, err);
}

const sg_step_type sg_step_quantiles = {SG_NEEDS_MODEL, compute, merge, advance,
                                        .prepare = sg_prepare_on_rows};
