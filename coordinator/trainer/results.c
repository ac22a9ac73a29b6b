/* What a trainer tells others: progress, metrics, memory needs and the model. */
#include <stdlib.h>

#include "coordinator/trainer/state.h"

sg_trainer_progress sg_trainer_get_progress(const sg_trainer *trainer)
{
    sg_phase phase = sg_trainer_is_done(trainer) ? SG_PHASE_DONE
                     : trainer->n_records        ? SG_PHASE_BOOSTING
                     : trainer->model            ? SG_PHASE_BINNING
                                                 : SG_PHASE_READING;
    return (sg_trainer_progress){
        phase, sg_trainer_n_rounds_done(trainer), (uint64_t)trainer->spec->params.rounds,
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
    row_bytes += training ? (double)(sg_plan_n_row_pairs(&trainer->plan) * sizeof(sg_gradient)) : 0;
    /* The labels as read, and margins in float64. */
    double float64_bytes =
        (double)(sizeof(double) * (sg_objective_has_numbers(objective) * objective->n_parts +
                                   sg_objective_has_float64(objective) * objective->n_outputs));
    row_bytes += float64_bytes;
    /* The margins to start from, and the copy of the rows that are held out. */
    double outputs_bytes = (double)((objective->n_outputs + 1) * sizeof(float)) + float64_bytes;
    row_bytes += trainer->base ? outputs_bytes : trainer->model->schema->offset_column ? sizeof(double) : 0;
    row_bytes += training ? trainer->model->params.valid_fraction * outputs_bytes : 0;
    for (const sg_tile *tile = layout->tiles; tile < layout->tiles + layout->n_tiles; tile++)
        row_bytes += tile->is_sparse ? tile->updates_per_row * sizeof(uint32_t)
                     : training      ? (double)sg_tile_row_bytes(tile->shape.n_columns)
                                     : 0;
    uint64_t n_rows = trainer->shard_rows[shard];
    return (uint64_t)(row_bytes * (double)n_rows) +
           SG_CEIL_DIV(n_rows, SG_CHUNK_MAX_ROWS) * layout->n_thin_columns * sizeof(size_t);
}

/* About the most that a worker sends of one node. Packed sums take half of their room. */
static uint64_t survey_bytes(const sg_plan *plan)
{
    const sg_layout *layout = &plan->layout;
    uint64_t n_bytes = layout->n_cells * SG_LANES * sizeof(uint32_t);
    for (const sg_section *section = layout->sections; section < layout->sections + layout->n_sections;
         section++)
        n_bytes += section->cells.count ? 0 : plan->n_planes * section->n_slots * sizeof(sg_pair) / 2;
    return n_bytes;
}

uint64_t sg_trainer_engine_bytes(const sg_trainer *trainer)
{
    /* The schema, also as JSON, the census and the bins: measured on 100,000 sparse features. */
    uint64_t features_bytes = trainer->model ? trainer->model->schema->n_features * (uint64_t)1024 : 0;
    if (!trainer->model || !trainer->n_records)
        return features_bytes;
    const sg_params *params = &trainer->model->params;
    size_t n_nodes = trainer->plan.max_batch_nodes;
    if (params->max_depth && params->max_depth < 32)
        n_nodes = SG_MIN(n_nodes, (size_t)1 << (params->max_depth - 1));
    return features_bytes + SG_SPARE_HISTOGRAMS * trainer->plan.histogram_bytes +
           n_nodes * survey_bytes(&trainer->plan);
}

uint64_t sg_trainer_thread_bytes(const sg_trainer *trainer)
{
    /* Its stack, row lists, findings and the census's counters. */
    uint64_t n_bytes = 1 << 20;
    const sg_plan *plan = &trainer->plan;
    if (trainer->n_records)
        n_bytes += plan->n_planes * sizeof(sg_pair) *
                   (plan->layout.most_tile_slots + sg_layout_most_section_slots(&plan->layout));
    return n_bytes;
}

/* The trees of the model that is continued, then those of the rounds to keep. The view shares all its memory
 * with the trainer but for the array of trees, which the caller frees. */
static sg_status view_model(const sg_trainer *trainer, sg_model *view, sg_error *err)
{
    if (!trainer->n_records)
        return sg_fail(err, SG_ENOTFOUND, "the job has no model yet");
    uint64_t n_rounds = trainer->n_best_rounds ? trainer->n_best_rounds : sg_trainer_n_rounds_done(trainer);
    size_t n_old = trainer->base ? trainer->base->forest.count : 0,
           n_trees = n_old + n_rounds * trainer->plan.trees_per_round;
    sg_tree *trees = calloc(n_trees + 1, sizeof *trees);
    if (!trees)
        return sg_fail_memory(err);
    for (size_t t = 0; t < n_trees; t++)
        trees[t] = t < n_old ? trainer->base->forest.trees[t] : trainer->model->forest.trees[t - n_old];
    *view = *trainer->model;
    view->forest = (sg_forest){trees, n_trees};
    /* So that a model trained in stages is the very file of one trained at once. */
    view->params.rounds = SG_MIN(view->params.rounds + (int64_t)trainer->plan.first_round, SG_MAX_ROUNDS);
    return SG_OK;
}

sg_status sg_trainer_write_model(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    sg_model view;
    SG_TRY(view_model(trainer, &view, err));
    sg_status rc = sg_model_write(&view, out, err);
    free(view.forest.trees);
    return rc;
}

sg_status sg_trainer_pack_model(const sg_trainer *trainer, sg_buf *out, sg_error *err)
{
    sg_model view;
    SG_TRY(view_model(trainer, &view, err));
    sg_model_pack(&view, sg_buf_bytes(&trainer->setup), out);
    free(view.forest.trees);
    return sg_buf_status(out, err);
}

sg_status sg_trainer_model(const sg_trainer *trainer, sg_model **out, sg_error *err)
{
    sg_buf packed = {0};
    *out = NULL;
    sg_status rc = sg_trainer_pack_model(trainer, &packed, err);
    if (rc == SG_OK)
        rc = sg_model_unpack(sg_buf_bytes(&packed), out, err);
    sg_buf_release(&packed);
    return rc;
}
