/* SYNC: brings any engine, whether new, behind or ahead, to the trainer's state: it bins its rows, replays
 * the trees that it lacks and computes gradients. It also passes from one fit to another.
 * Request: the first row numbers, the training set-up, the fit's settings, fold and trees. Partial: the
 * engine's limits on trees that grow together, and a report (start_and_end_round.c). Next: a round. */
#include "boost/steps/steps.h"
#include "common/base/hash.h"
#include "common/base/json_reader.h"

sg_status sg_ask_sync(sg_trainer *trainer, sg_error *err)
{
    (void)err;
    const sg_forest *forest = &trainer->model->forest;
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_SYNC});
    sg_write_first_rows(trainer, request);
    sg_buf_sized(request, trainer->written_setup);
    const sg_trial *trial = &trainer->trial;
    sg_write_json(trial->plan.settings ? json_incref(trial->plan.settings) : json_object(), request);
    sg_buf_uint(request, trial->plan.n_folds ? trial->current : SG_NO_FOLD);
    trainer->needs_sync = false;
    sg_buf_uint(request, forest->count);
    for (size_t t = 0; t < forest->count; t++)
        sg_tree_write(&forest->trees[t], request);
    sg_clear_report(trainer);
    trainer->limits = sg_greatest_group_limits(&trainer->setup);
    return SG_OK;
}

/* A model that is continued goes on as if it had never stopped. */
static sg_status start_softness(sg_booster *booster, sg_error *err)
{
    const sg_model *base = booster->engine->base;
    memset(booster->softness, 0, booster->engine->model->objective.n_outputs * sizeof *booster->softness);
    for (size_t t = 0; base && t < base->forest.count; t++)
        SG_TRY(sg_booster_note_tree(booster, &base->forest.trees[t], err));
    return SG_OK;
}

/* A block that is ahead starts over, since taking a float back out of a sum does not restore its bits. */
static sg_status replay(sg_booster *booster, sg_cursor *request, sg_error *err)
{
    const sg_model *model = booster->engine->model;
    size_t n_trees = sg_cursor_count(request), first_needed = n_trees;
    for (size_t b = 0; b < booster->n_blocks; b++) {
        if (booster->blocks[b]->n_trees > n_trees)
            sg_row_block_rewind(booster->blocks[b], &model->objective);
        first_needed = SG_MIN(first_needed, booster->blocks[b]->n_trees);
    }
    booster->is_started = false;
    booster->n_growing = 1;
    SG_TRY(start_softness(booster, err));
    for (booster->n_trees = 0; booster->n_trees < n_trees;) {
        SG_TRY(sg_tree_read(&booster->replayed, request, model->schema, model->objective.n_outputs, err));
        if (booster->n_trees < first_needed) {
            SG_TRY(sg_booster_note_tree(booster, &booster->replayed, err));
            booster->n_trees++;
        } else {
            SG_TRY(sg_booster_add_tree(booster, &booster->replayed, 0, NULL, err));
        }
    }
    return SG_OK;
}

/* Blocks that have been at this fit keep their margins. */
static sg_status take_up_fit(sg_engine *engine, sg_cursor *request, sg_error *err)
{
    sg_bytes written = sg_cursor_sized(request);
    uint8_t fold = (uint8_t)sg_cursor_below(request, SG_NO_FOLD + 1);
    uint64_t hash = sg_hash(engine->definition_hash, written);
    if (engine->booster && engine->booster->settings_hash != hash)
        sg_engine_retire_booster(engine);
    if (!engine->booster) {
        json_auto_t *settings = NULL;
        SG_TRY(sg_json_parse(written, &settings, err));
        SG_TRY(sg_params_take_trial(&engine->model->params, settings, err));
        SG_TRY(sg_engine_bin(engine, err));
        SG_TRY(sg_engine_make_booster(engine, err));
        engine->booster->settings_hash = hash;
    }
    for (size_t b = 0; b < engine->booster->n_blocks; b++)
        sg_engine_start_fit(engine, engine->booster->blocks[b], sg_draw(hash, fold), fold);
    /* On the same data, the same definition, settings and fold give the same trees. */
    return sg_booster_switch_margins(engine->booster, sg_draw(hash, fold), err);
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    if (!partial->size) /* Its capacity may be left from FIND_BINS, whose partial is the largest. */
        sg_buf_release(partial);
    sg_engine_read_first_rows(engine, request);
    sg_bytes setup = sg_cursor_sized(request);
    uint64_t hash = sg_hash(0, setup);
    if (hash != engine->setup_hash) {
        sg_engine_retire_booster(engine);
        sg_setup_release(&engine->setup);
        engine->setup_hash = 0;
        SG_TRY(sg_setup_read(&engine->setup, engine->model, setup, err));
        engine->setup_hash = hash;
    }
    SG_TRY(take_up_fit(engine, request, err));
    SG_TRY(replay(engine->booster, request, err));
    const sg_bin_matrix *matrix = &engine->booster->matrix;
    bool rows_fit = matrix->window_blocks >= matrix->n_blocks;
    sg_group_limits_write(
        sg_group_limits_of(&engine->setup, matrix->n_rows, rows_fit, engine->histogram_bytes), partial);
    unsigned flags = SG_ROUND_GRADIENTS | (engine->booster->n_trees ? 0 : SG_ROUND_STARTING_LOSS);
    return sg_booster_report(engine->booster, flags, partial, err);
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    sg_group_limits_merge(&trainer->limits, partial);
    return sg_merge_report(trainer, partial, err);
}

const sg_step_type sg_step_sync = {SG_NEEDS_MODEL, compute, merge, sg_start_round};
