/* Predicts a table's rows and computes the model's metrics on them. */
#include "model/evaluate.h"

#include <stdlib.h>

#include "data/shards/parallel_scan.h"
#include "model/heads/metric_names.h"
#include "model/predict/predictor.h"

typedef struct {
    const sg_model *model;
    sg_evaluation **by_thread;
} evaluating;

static sg_status evaluate_chunk(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    (void)out;
    const evaluating *pass = context;
    const sg_objective *objective = &pass->model->objective;
    const sg_chunk *chunk = batch->chunk;
    size_t n = chunk->n_rows;
    SG_TRY(sg_check_labels(objective, chunk, &(size_t){0}, err));
    sg_margins margins = sg_margins_alloc(objective, n);
    float *labels = malloc((objective->n_parts * n + 1) * sizeof *labels);
    sg_status rc =
        margins.floats && labels ? sg_predict_margins(pass->model, chunk, margins, err) : sg_fail_memory(err);
    if (rc == SG_OK) {
        sg_objective_labels(objective, chunk, labels, n);
        rc = sg_evaluation_add(
            pass->by_thread[batch->thread],
            &(sg_scored_rows){n, margins, labels, chunk->labels, chunk->weights, chunk->queries}, err);
    }
    free(margins.floats);
    free(labels);
    return rc;
}

sg_status sg_model_evaluate(const sg_model *model, const sg_table *table, int n_threads,
                            sg_evaluation *evaluation, sg_error *err)
{
    evaluating pass = {model, calloc((size_t)n_threads, sizeof(void *))};
    if (!pass.by_thread)
        return sg_fail_memory(err);
    sg_status rc = SG_OK;
    for (int thread = 0; thread < n_threads && rc == SG_OK; thread++)
        rc = sg_evaluation_new(&model->objective, model->predictor->cpu, &pass.by_thread[thread], err);
    if (rc == SG_OK)
        rc = sg_table_scan(table,
                           &(sg_scan){.schema = model->schema,
                                      .labels = true,
                                      .n_threads = n_threads,
                                      .context = &pass,
                                      .visit = evaluate_chunk},
                           err);
    if (rc == SG_OK)
        rc = sg_evaluation_gather(pass.by_thread, (size_t)n_threads, (sg_team){n_threads}, err);
    if (rc == SG_OK)
        rc = sg_evaluation_absorb(evaluation, *pass.by_thread, err);
    for (int thread = 0; thread < n_threads; thread++)
        sg_evaluation_free(pass.by_thread[thread]);
    free(pass.by_thread);
    return rc;
}

sg_status sg_model_list_metrics(sg_model *model, const char *list, sg_error *err)
{
    sg_options params = sg_params_group(&model->params);
    SG_TRY(sg_options_set(&params, 1, "metric", list, err));
    sg_evaluation *evaluation;
    SG_TRY(sg_evaluation_new(&model->objective, SG_CPU_PORTABLE, &evaluation, err));
    sg_status rc = sg_find_listed_metric(&model->objective, evaluation, &(size_t){0}, err);
    sg_evaluation_free(evaluation);
    return rc;
}
