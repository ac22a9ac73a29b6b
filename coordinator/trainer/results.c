/* What a trainer tells others: progress, metrics, memory needs and the model. */
#include "common/model/predict.h"
#include "coordinator/trainer/state.h"

bool sg_trainer_is_done(const sg_trainer *trainer)
{
    return trainer->n_records && sg_trainer_n_rounds_done(trainer) >= (uint64_t)trainer->model->params.rounds;
}

sg_trainer_progress sg_trainer_get_progress(const sg_trainer *trainer)
{
    sg_phase phase = sg_trainer_is_done(trainer) ? SG_PHASE_DONE
                     : trainer->n_records        ? SG_PHASE_BOOSTING
                     : trainer->model            ? SG_PHASE_BINNING
                                                 : SG_PHASE_READING;
    return (sg_trainer_progress){phase, sg_trainer_n_rounds_done(trainer),
                                 (uint64_t)trainer->spec->params.rounds, trainer->data_report};
}

json_t *sg_trainer_metrics(const sg_trainer *trainer, uint64_t round)
{
    const sg_text_list *names = &trainer->spec->set_names;
    json_t *sets = json_object();
    for (size_t set = 0; set < trainer->n_sets && round < sg_trainer_n_rounds_done(trainer); set++) {
        const double *values = sg_trainer_metric_values(trainer, round, set);
        const char *name = set < names->count ? names->items[set] : set ? "valid" : "train";
        if (set || !isnan(values[0]))
            json_object_set_new(sets, name, sg_evaluation_to_json(trainer->evaluations[set], values));
    }
    return sets;
}

uint64_t sg_trainer_shard_bytes(const sg_trainer *trainer, uint32_t shard)
{
    if (!trainer->n_records)
        return 0;
    const sg_layout *layout = &trainer->plan.layout;
    const sg_objective *objective = &trainer->model->objective;
    bool training = trainer->shard_sets[shard] == 0;
    /* Columns, labels, weights, margins and order; for training also gradients and the rows of each tile. */
    double row_bytes =
        (double)(layout->column_bytes + (objective->n_parts + 1 + objective->n_outputs) * sizeof(float) +
                 sizeof(uint16_t));
    row_bytes += training ? (double)(objective->n_outputs * sizeof(sg_gradient)) : 0;
    for (const sg_tile *tile = layout->tiles; tile < layout->tiles + layout->n_tiles; tile++)
        row_bytes += tile->is_sparse ? tile->updates_per_row * sizeof(uint32_t)
                     : training      ? (double)sg_tile_row_bytes(tile->shape.n_features)
                                     : 0;
    uint64_t n_rows = trainer->shard_rows[shard];
    return (uint64_t)(row_bytes * (double)n_rows) +
           SG_CEIL_DIV(n_rows, SG_CHUNK_MAX_ROWS) * layout->n_thin_columns * sizeof(size_t);
}

uint64_t sg_trainer_engine_bytes(const sg_trainer *trainer)
{
    if (!trainer->n_records)
        return 0;
    const sg_params *params = &trainer->model->params;
    size_t n_nodes = trainer->plan.max_batch_nodes;
    if (params->max_depth && params->max_depth < 32)
        n_nodes = SG_MIN(n_nodes, (size_t)1 << (params->max_depth - 1));
    return (n_nodes + 2) * trainer->plan.histogram_bytes; /* A batch, and scratch. */
}

/* A view that shares all its memory with the trainer's model. */
static sg_status finished_part(const sg_trainer *trainer, sg_model *view, sg_error *err)
{
    if (!trainer->n_records)
        return sg_fail(err, SG_ENOTFOUND, "the job has no model yet");
    *view = *trainer->model;
    view->forest.count = sg_trainer_n_rounds_done(trainer) * trainer->plan.trees_per_round;
    return SG_OK;
}

sg_status sg_trainer_write_model(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    sg_model view;
    SG_TRY(finished_part(trainer, &view, err));
    return sg_model_write(&view, out, err);
}

static sg_status fill_copy(sg_model *copy, const sg_model *model, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    memcpy(copy->objective.base_scores, objective->base_scores,
           objective->n_outputs * sizeof *objective->base_scores);
    for (size_t p = 0; p < objective->n_parts; p++)
        copy->objective.parts[p].label_offset = objective->parts[p].label_offset;
    for (size_t t = 0; t < model->forest.count; t++) {
        sg_tree *tree = sg_forest_add(&copy->forest);
        SG_TRY(tree ? sg_tree_compact(&model->forest.trees[t], tree, err) : sg_fail_memory(err));
    }
    return sg_predictor_new(copy, &copy->predictor, err);
}

sg_status sg_trainer_model(const sg_trainer *trainer, sg_model **out, sg_error *err)
{
    sg_model view;
    *out = NULL;
    SG_TRY(finished_part(trainer, &view, err));
    SG_TRY(sg_setup_read(sg_buf_bytes(&trainer->setup), out, err));
    sg_status rc = fill_copy(*out, &view, err);
    if (rc != SG_OK) {
        sg_model_free(*out);
        *out = NULL;
    }
    return rc;
}
