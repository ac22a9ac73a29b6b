#include "common/heads/evaluation.h"

#include "common/heads/auc.h"
#include "common/stats/exact.h"

typedef struct {
    const char *name;
    const sg_head_metric *metric;
    size_t part;
    sg_exact total;
    sg_auc auc;
} tally;

struct sg_evaluation {
    const sg_objective *objective;
    sg_cpu_level cpu;
    uint64_t n_rows;
    sg_exact weight;
    size_t n_tallies;
    tally *tallies;
    sg_pool pool;
};

#define EACH_TALLY(item, evaluation)                                                                         \
    for (tally *item = (evaluation)->tallies; (item) < (evaluation)->tallies + (evaluation)->n_tallies;      \
         (item)++)

sg_status sg_evaluation_new(const sg_objective *objective, sg_cpu_level cpu, sg_evaluation **out,
                            sg_error *err)
{
    sg_pool pool = {0};
    sg_evaluation *evaluation = sg_pool_alloc(&pool, 1, sizeof *evaluation);
    tally *tallies = sg_pool_alloc(&pool, objective->n_parts * SG_MAX_HEAD_METRICS, sizeof *tallies);
    *out = NULL;
    if (pool.failed) {
        sg_pool_release(&pool);
        return sg_fail_memory(err);
    }
    *evaluation = (sg_evaluation){.objective = objective, .cpu = cpu, .tallies = tallies, .pool = pool};
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_head *head = objective->parts[p].head;
        for (size_t m = 0; m < SG_MAX_HEAD_METRICS && head->metrics[m]; m++)
            tallies[evaluation->n_tallies++] = (tally){head->metrics[m]->name, head->metrics[m], p};
    }
    *out = evaluation;
    return SG_OK;
}

void sg_evaluation_reset(sg_evaluation *evaluation)
{
    evaluation->n_rows = 0;
    evaluation->weight = (sg_exact){0};
    EACH_TALLY (item, evaluation) {
        item->total = (sg_exact){0};
        sg_auc_release(&item->auc);
    }
}

void sg_evaluation_free(sg_evaluation *evaluation)
{
    if (!evaluation)
        return;
    sg_evaluation_reset(evaluation);
    sg_pool_release(&evaluation->pool);
}

static sg_status add_batch(tally *item, sg_cpu_level cpu, const sg_head_batch *batch, const float *weights,
                           sg_error *err)
{
    if (item->metric->reduction == SG_AREA_UNDER_ROC)
        return sg_auc_add(&item->auc, batch->margins, batch->labels, weights, batch->n_rows, err);
    double terms[SG_HEAD_BATCH_ROWS];
    item->metric->terms[cpu](batch, terms);
    for (size_t i = 0; i < batch->n_rows; i++)
        if (!weights || weights[i] > 0)
            sg_exact_add(&item->total, weights ? terms[i] * weights[i] : terms[i]);
    return SG_OK;
}

sg_status sg_evaluation_add(sg_evaluation *evaluation, const sg_scored_rows *rows, sg_error *err)
{
    evaluation->n_rows += rows->n_rows;
    sg_exact_add_weights(&evaluation->weight, rows->weights, rows->n_rows);
    EACH_TALLY (item, evaluation) {
        for (size_t first = 0; first < rows->n_rows;) {
            sg_head_batch batch = sg_objective_batch(evaluation->objective, item->part, rows, first);
            SG_TRY(
                add_batch(item, evaluation->cpu, &batch, rows->weights ? rows->weights + first : NULL, err));
            first += batch.n_rows;
        }
    }
    return SG_OK;
}

sg_status sg_evaluation_write(sg_evaluation *evaluation, sg_buf *out, sg_error *err)
{
    sg_buf_uint(out, evaluation->n_rows);
    sg_exact_write(&evaluation->weight, out);
    EACH_TALLY (item, evaluation) {
        if (item->metric->reduction == SG_AREA_UNDER_ROC)
            SG_TRY(sg_auc_write(&item->auc, out, err));
        else
            sg_exact_write(&item->total, out);
    }
    return sg_buf_status(out, err);
}

sg_status sg_evaluation_merge_from(sg_evaluation *evaluation, sg_cursor *in, sg_error *err)
{
    evaluation->n_rows += sg_cursor_uint(in);
    sg_exact_merge_from(&evaluation->weight, in);
    EACH_TALLY (item, evaluation) {
        if (item->metric->reduction == SG_AREA_UNDER_ROC)
            SG_TRY(sg_auc_merge_from(&item->auc, in, err));
        else
            sg_exact_merge_from(&item->total, in);
    }
    return SG_OK;
}

sg_status sg_evaluation_absorb(sg_evaluation *evaluation, sg_evaluation *other, sg_error *err)
{
    sg_buf partial = {0};
    sg_status rc = sg_evaluation_write(other, &partial, err);
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&partial));
    if (rc == SG_OK)
        rc = sg_evaluation_merge_from(evaluation, &in, err);
    sg_buf_release(&partial);
    sg_evaluation_reset(other);
    return rc;
}

uint64_t sg_evaluation_n_rows(const sg_evaluation *evaluation)
{
    return evaluation->n_rows;
}

size_t sg_evaluation_n_metrics(const sg_evaluation *evaluation)
{
    return evaluation->n_tallies;
}

const char *sg_evaluation_name(const sg_evaluation *evaluation, size_t metric)
{
    return evaluation->tallies[metric].name;
}

bool sg_evaluation_higher_is_better(const sg_evaluation *evaluation, size_t metric)
{
    return evaluation->tallies[metric].metric->higher_is_better;
}

sg_status sg_evaluation_values(sg_evaluation *evaluation, double *values, sg_error *err)
{
    double weight = sg_exact_value(&evaluation->weight);
    EACH_TALLY (item, evaluation) {
        *values = weight > 0 ? sg_exact_value(&item->total) / weight : NAN;
        if (item->metric->reduction == SG_ROOT_MEAN_OF_TERMS)
            *values = sqrt(*values);
        if (item->metric->reduction == SG_AREA_UNDER_ROC)
            SG_TRY(sg_auc_value(&item->auc, values, err));
        values++;
    }
    return SG_OK;
}

json_t *sg_evaluation_to_json(const sg_evaluation *evaluation, const double *values)
{
    json_t *object = json_object();
    for (size_t i = 0; i < evaluation->n_tallies; i++)
        json_object_set_new(object, evaluation->tallies[i].name,
                            isfinite(values[i]) ? json_real(values[i]) : json_null());
    return object;
}
