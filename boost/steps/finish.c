/* FINISH: workers add a finished tree to their margins.
 * Request: the tree. Partial: after a round's last tree, a report (round.c). Next: another tree, or
 * another round. */
#include "boost/steps/steps.h"

sg_status sg_ask_finish(sg_trainer *trainer, sg_error *err)
{
    const sg_tree *tree = sg_grower_tree(trainer->grower);
    SG_TRY(sg_trainer_add_tree(trainer, tree, err));
    if (sg_trainer_tree_in_round(trainer) == 0)
        sg_ask_round_end(trainer, SG_STEP_FINISH);
    else
        sg_start_request(trainer, (sg_StepHeader){SG_STEP_FINISH});
    sg_tree_write(tree, &trainer->request);
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    unsigned flags = engine->step.round_flags;
    SG_TRY(sg_tree_read(&booster->received, request, engine->model->schema,
                        engine->model->objective.n_outputs, err));
    return sg_booster_add_tree(booster, &booster->received, flags, partial, err);
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_trainer_tree_in_round(trainer) == 0 ? sg_merge_report(trainer, partial, err) : SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    return sg_trainer_tree_in_round(trainer) == 0 ? sg_end_round(trainer, err) : sg_start_tree(trainer, err);
}

const sg_step_type sg_step_finish = {SG_NEEDS_BOOSTER, compute, merge, advance};
