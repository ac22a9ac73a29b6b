/* What a trainer tells others: progress, metrics and the model. */
#include <stdlib.h>

#include "boost/trainer/state.h"
#include "model/name_labels.h"

sg_trainer_progress sg_trainer_get_progress(const sg_trainer *trainer)
{
    sg_phase phase = sg_trainer_is_done(trainer) ? SG_PHASE_DONE
                     : trainer->n_records        ? SG_PHASE_ROUNDS
                     : trainer->model            ? SG_PHASE_PREPARING
                                                 : SG_PHASE_READING;
    return (sg_trainer_progress){
        phase, sg_trainer_n_rounds_done(trainer), (uint64_t)sg_boost_params(trainer->spec)->rounds,
        json_object_size(trainer->data_report) ? trainer->data_report : NULL, trainer->n_best_rounds};
}

const char *sg_trainer_set_name(const sg_trainer *trainer, size_t set)
{
    const sg_text_list *names = &trainer->spec->set_names;
    if (set < names->count)
        return names->items[set];
    return set > 1 ? "held-out" : set ? "valid" : "train";
}

json_t *sg_trainer_metrics(const sg_trainer *trainer, uint64_t round)
{
    json_t *sets = json_object();
    for (size_t set = 0; set < trainer->n_sets && round < sg_trainer_n_rounds_done(trainer); set++) {
        const double *values = sg_trainer_metric_values(trainer, round, set);
        if (set || !isnan(values[0]))
            json_object_set_new(sets, sg_trainer_set_name(trainer, set),
                                sg_evaluation_to_json(trainer->evaluations[set], values));
    }
    return sets;
}

/* The trees of the model that is continued, then those of the rounds to keep. The view shares all its memory
 * with the trainer but for the array of trees, which the caller frees. */
static sg_status view_model(const sg_trainer *trainer, sg_model *view, sg_error *err)
{
    if (!trainer->n_records)
        return sg_fail(err, SG_ENOTFOUND, "the job has no model yet");
    uint64_t n_rounds = trainer->n_best_rounds ? trainer->n_best_rounds : sg_trainer_n_rounds_done(trainer);
    size_t n_old = trainer->base ? trainer->base->forest.count : 0,
           n_trees = n_old + n_rounds * trainer->setup.trees_per_round;
    sg_tree *trees = calloc(n_trees + 1, sizeof *trees);
    if (!trees)
        return sg_fail_memory(err);
    for (size_t t = 0; t < n_trees; t++)
        trees[t] = t < n_old ? trainer->base->forest.trees[t] : trainer->model->forest.trees[t - n_old];
    *view = *trainer->model;
    view->forest = (sg_forest){trees, n_trees};
    /* So that a model trained in stages is the very file of one trained at once. */
    view->params.rounds = SG_MIN(view->params.rounds + (int64_t)trainer->setup.first_round, SG_MAX_ROUNDS);
    return SG_OK;
}

static sg_status pack_view(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    sg_model view;
    SG_TRY(view_model(trainer, &view, err));
    SG_SCOPED(sg_buf) reordered = {0};
    if (view.params.label_means) /* The workers' definition has the categories in their first order. */
        sg_model_write_definition(&view, &reordered);
    out->failed |= reordered.failed;
    sg_model_pack(&view, sg_buf_bytes(reordered.size ? &reordered : &trainer->definition), out);
    free(view.forest.trees);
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
    sg_model view;
    SG_TRY(view_model(trainer, &view, err));
    sg_status rc = sg_model_write(&view, out, err);
    free(view.forest.trees);
    return rc;
}

sg_status sg_trainer_pack_model(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    return trainer->spec->result_names.size ? write_named(trainer, true, out, err)
                                            : pack_view(trainer, out, err);
}
