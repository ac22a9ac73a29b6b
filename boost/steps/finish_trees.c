/* FINISH: workers add the trees that grew together to their margins.
 * Request: the trees. Partial: after a round's last tree, a report (start_and_end_round.c). Next: more trees,
 * or another round. */
#include "boost/steps/steps.h"

sg_status sg_ask_finish(sg_trainer *trainer, sg_error *err)
{
    const sg_tree_group *group = &trainer->group;
    for (size_t t = 0; t < group->n_trees; t++)
        SG_TRY(sg_trainer_add_tree(trainer, sg_grower_tree(group->growers[t]), err));
    if (sg_trainer_tree_in_round(trainer) == 0)
        sg_ask_round_end(trainer, SG_STEP_FINISH);
    else
        sg_start_request(trainer, (sg_StepHeader){SG_STEP_FINISH});
    for (size_t t = 0; t < group->n_trees; t++)
        sg_tree_write(sg_grower_tree(group->growers[t]), &trainer->request);
    return SG_OK;
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_booster *booster = engine->booster;
    sg_tree_group *group = &booster->group;
    if (!booster->is_started)
        return sg_fail(err, SG_ECORRUPT, "it was asked to finish trees that it has not started");
    for (size_t t = 0; t < group->n_trees; t++)
        SG_TRY(sg_tree_read(&group->received[t], request, engine->model->schema,
                            engine->model->objective.n_outputs, err));
    return sg_booster_add_tree(booster, group->received, engine->step.round_flags, partial, err);
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    return sg_trainer_tree_in_round(trainer) == 0 ? sg_merge_report(trainer, partial, err) : SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    return sg_trainer_tree_in_round(trainer) == 0 ? sg_end_round(trainer, err) : sg_start_trees(trainer, err);
}

const sg_step_type sg_step_finish = {SG_NEEDS_BOOSTER, compute, merge, advance};
