/* What a trainer tells others: progress, metrics and the model. */
#include "boost/trainer/state.h"
#include "common/base/json.h"
#include "model/name_labels.h"
#include "model/out_of_fold.h"

/* With trials or folds that may stop early, it is an estimate until the job is done. */
static uint64_t n_rounds_in_all(const sg_trainer *trainer)
{
    const sg_params *params = sg_boost_params(trainer->spec);
    if (trainer->has_folds || params->tune) {
        if (sg_trainer_is_done(trainer))
            return sg_trainer_n_rounds_done(trainer);
        if (params->tune && trainer->n_records)
            return sg_tuner_expected_rounds(trainer);
    }
    return (uint64_t)(params->rounds * SG_MAX(params->folds, 1));
}

sg_trainer_progress sg_trainer_get_progress(const sg_trainer *trainer)
{
    sg_phase phase = sg_trainer_is_done(trainer) ? SG_PHASE_DONE
                     : trainer->n_records        ? SG_PHASE_ROUNDS
                     : trainer->model            ? SG_PHASE_PREPARING
                                                 : SG_PHASE_READING;
    const sg_trial *trial = &trainer->trial;
    uint64_t n_done = sg_trainer_n_rounds_done(trainer), n_best = trial->mean.n_best_rounds;
    bool grows_model = trial->plan.is_last && sg_trial_n_fits(trial) == 1;
    return (sg_trainer_progress){
        .phase = phase,
        .n_rounds_done = n_done,
        .n_rounds = n_rounds_in_all(trainer),
        .data_report = json_object_size(trainer->data_report) ? trainer->data_report : NULL,
        .best_round = grows_model && trial->plan.patience && n_best ? trial->first_round + n_best : 0,
        .n_trial_rounds = grows_model ? trial->first_round : n_done,
        .validation = trainer->model ? trainer->model->validation : NULL};
}

const char *sg_trainer_set_name(const sg_trainer *trainer, size_t set)
{
    const sg_text_list *names = &trainer->spec->set_names;
    if (set < names->count)
        return names->items[set];
    return set > 1 ? "held-out" : !set ? "train" : trainer->has_folds ? "fold" : "valid";
}

json_t *sg_trainer_metrics(const sg_trainer *trainer, uint64_t round)
{
    json_t *sets = json_object();
    for (size_t set = 0; set < trainer->n_sets && round < sg_trainer_n_rounds_done(trainer); set++) {
        const double *values = sg_trainer_metric_values(trainer, round, set);
        bool is_trial = trainer->model->params.tune &&
                        (!trainer->trial.plan.is_last || round < trainer->trial.first_round);
        if (is_trial ? set + 1 < trainer->n_sets : isnan(values[0]) && (!set || trainer->has_folds))
            continue;
        /* A trial may have computed no metric but the watched one. */
        size_t watched = trainer->watched_metric;
        json_object_set_new(sets, sg_trainer_set_name(trainer, set),
                            is_trial
                                ? json_pack("{so}", sg_evaluation_name(trainer->evaluations[set], watched),
                                            sg_json_of_real(values[watched]))
                                : sg_evaluation_to_json(trainer->evaluations[set], values));
    }
    return sets;
}

/* A model that shares its memory with the trainer, but for the array of trees and any scaled copies. */
typedef struct {
    sg_model model;
    sg_forest scaled;
    sg_pool pool;
} model_view;

static void model_view_release(model_view *view)
{
    sg_forest_release(&view->scaled);
    sg_pool_release(&view->pool);
}

/* See model/out_of_fold.h. */
static sg_status average_fits(const sg_trainer *trainer, sg_forest *out, sg_error *err)
{
    const sg_trial *trial = &trainer->trial;
    size_t n_fits = sg_trial_n_fits(trial), per_round = trainer->setup.trees_per_round;
    for (uint64_t round = 0; round < sg_trial_kept_rounds(trial); round++) {
        for (size_t fit = 0; fit < n_fits; fit++) {
            const sg_forest *forest =
                fit == trial->current ? &trainer->model->forest : &trial->fits[fit].forest;
            SG_TRY(sg_forest_add_scaled(out, forest->trees + round * per_round, per_round, 1 / (double)n_fits,
                                        err));
        }
    }
    return SG_OK;
}

/* The trees of the model that is continued, then those of the rounds to keep. Until all folds are done, those
 * are the current fit's. */
static sg_status view_model(const sg_trainer *trainer, model_view *view, sg_error *err)
{
    if (!trainer->n_records)
        return sg_fail(err, SG_ENOTFOUND, "the job has no model yet");
    const sg_trial *trial = &trainer->trial;
    sg_params *params = &view->model.params;
    view->model = *trainer->model;
    if (params->folds && trial->is_over) {
        SG_TRY(average_fits(trainer, &view->scaled, err));
        view->model.forest = view->scaled;
        return SG_OK;
    }
    const sg_curve *curve = &trial->fits[trial->current].curve;
    uint64_t n_rounds = trial->plan.patience ? curve->n_best_rounds : curve->n_rounds;
    size_t n_old = trainer->base ? trainer->base->forest.count : 0,
           n_trees = n_old + n_rounds * trainer->setup.trees_per_round;
    sg_tree *trees = sg_pool_alloc(&view->pool, n_trees + 1, sizeof *trees);
    if (!trees)
        return sg_fail_memory(err);
    for (size_t t = 0; t < n_trees; t++)
        trees[t] = t < n_old ? trainer->base->forest.trees[t] : trainer->model->forest.trees[t - n_old];
    view->model.forest = (sg_forest){trees, n_trees};
    /* So that a model trained in stages is the very file of one trained at once. */
    params->rounds = SG_MIN(params->rounds + (int64_t)trainer->setup.first_round, SG_MAX_ROUNDS);
    if (params->tune) { /* Its settings are those of plain boosting. */
        params->rounds = (int64_t)SG_MAX(n_rounds, 1);
        params->tune = params->fold_by = NULL;
    }
    return SG_OK;
}

static sg_status pack_view(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    SG_SCOPED(model_view) view = {0};
    SG_SCOPED(sg_buf) changed = {0};
    SG_TRY(view_model(trainer, &view, err));
    /* The workers' definition has the job's settings, and the categories in their first order. */
    if (trainer->model->params.tune || trainer->model->params.label_means)
        sg_model_write_definition(&view.model, &changed);
    SG_TRY(sg_buf_status(&changed, err));
    sg_model_pack(&view.model, sg_buf_bytes(changed.size ? &changed : &trainer->definition), out);
    return sg_buf_status(out, err);
}

sg_status sg_trainer_model(const sg_trainer *trainer, sg_model **out, sg_error *err)
{
    SG_SCOPED(sg_buf) packed = {0};
    *out = NULL;
    SG_TRY(pack_view(trainer, &packed, err));
    SG_TRY(sg_model_unpack(sg_buf_bytes(&packed), out, err));
    sg_bytes names = sg_buf_bytes(&trainer->spec->result_names);
    return SG_KEEP_IF_OK(sg_label_names_apply(names, *out, err), out, sg_model_free);
}

/* Names go into a copy, as the trainer's own schema must go on matching the data. */
static sg_status write_named(const sg_trainer *trainer, bool is_packed, sg_buf *out, sg_error *err)
{
    sg_model *copy;
    SG_TRY(sg_trainer_model(trainer, &copy, err));
    SG_SCOPED(sg_buf) definition = {0};
    if (is_packed) {
        sg_model_write_definition(copy, &definition);
        sg_model_pack(copy, sg_buf_bytes(&definition), out);
        out->failed |= definition.failed;
    }
    sg_status rc = is_packed ? sg_buf_status(out, err) : sg_model_write(copy, out, err);
    sg_model_free(copy);
    return rc;
}

sg_status sg_trainer_write_model(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    if (trainer->spec->result_names.size)
        return write_named(trainer, false, out, err);
    SG_SCOPED(model_view) view = {0};
    SG_TRY(view_model(trainer, &view, err));
    return sg_model_write(&view.model, out, err);
}

sg_status sg_trainer_pack_model(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    return trainer->spec->result_names.size ? write_named(trainer, true, out, err)
                                            : pack_view(trainer, out, err);
}
