/* Sums, merges and names the metrics of an objective. */
#include "model/heads/evaluation.h"

#include <stdlib.h>

#include "model/heads/auc.h"
#include "model/heads/metric_names.h"

/* One metric of one label. */
typedef struct {
    const sg_head_metric *metric;
    size_t part, place; /* The latter among the label's metrics. */
    /* One, or none for an area. F1 has two for each class: its right predictions, and its labels and
     * predictions. */
    sg_exact *totals;
    size_t n_totals;
    sg_auc auc;
} metric_sum;

/* The metrics are the custom one if any, then those over all labels, then each label's own. */
struct sg_evaluation {
    const sg_objective *objective;
    const sg_custom_metric *custom;
    sg_cpu_level cpu;
    uint64_t n_rows;
    sg_exact *sums; /* Of the rows' weights, of the queries' weights, then of the custom terms. */
    size_t n_sums, n_overall, n_metric_sums;
    metric_sum *metric_sums;
    const char **names;
    double *terms, *exact_margins;
    void *scratch;
    sg_pool pool;
};

enum { ROW_WEIGHT, QUERY_WEIGHT, CUSTOM_TERMS };

#define EACH_METRIC_SUM(item, evaluation)                                                                    \
    for (metric_sum * (item) = (evaluation)->metric_sums;                                                    \
         (item) < (evaluation)->metric_sums + (evaluation)->n_metric_sums; (item)++)

static const char *name_metric(sg_evaluation *evaluation, const metric_sum *item)
{
    const sg_objective *objective = evaluation->objective;
    SG_SCOPED(sg_buf) name = {0};
    sg_buf_printf(&name, "%s", item->metric->name);
    if (item->metric->reduction == SG_MEAN_OF_QUERIES)
        sg_buf_printf(&name, "@%d", (int)objective->params->rank_at);
    if (objective->n_parts > 1)
        sg_buf_printf(&name, "/%s", objective->parts[item->part].label);
    const char *kept = sg_pool_text(&evaluation->pool, name.failed ? "" : (const char *)name.data);
    evaluation->pool.failed |= name.failed;
    return kept;
}

/* A name that a custom metric has asks for that one. */
static bool is_wanted(const sg_evaluation *evaluation, const sg_head_metric *metric)
{
    if (metric->is_optional && evaluation->custom && strcmp(evaluation->custom->name, metric->name) == 0)
        return false;
    return sg_metric_is_reported(metric, evaluation->objective->params);
}

static void add_metric(sg_evaluation *evaluation, metric_sum item)
{
    item.n_totals = item.metric->reduction == SG_F1_SCORE
                        ? 2 * sg_part_n_classes(&evaluation->objective->parts[item.part])
                        : !sg_metric_is_area(item.metric);
    SG_POOL_NEW(&evaluation->pool, item.totals, item.n_totals);
    evaluation->metric_sums[evaluation->n_metric_sums++] = item;
}

static void list_metrics(sg_evaluation *evaluation)
{
    const sg_objective *objective = evaluation->objective;
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_head *head = objective->parts[p].head;
        if (head == &sg_head_custom && evaluation->custom)
            continue;
        for (size_t m = 0, place = 0; m < SG_MAX_HEAD_METRICS && head->metrics[m]; m++)
            if (is_wanted(evaluation, head->metrics[m]))
                add_metric(evaluation, (metric_sum){head->metrics[m], p, place++});
    }
    const char **name = evaluation->names;
    if (evaluation->custom)
        *name++ = evaluation->custom->name;
    bool uniform = sg_objective_is_uniform(objective);
    if (objective->n_parts > 1)
        evaluation->n_overall = uniform ? evaluation->n_metric_sums / objective->n_parts : 1;
    for (size_t m = 0; m < evaluation->n_overall; m++)
        *name++ = uniform ? evaluation->metric_sums[m].metric->name : "loss";
    EACH_METRIC_SUM (item, evaluation)
        *name++ = name_metric(evaluation, item);
}

sg_status sg_evaluation_new(const sg_objective *objective, sg_cpu_level cpu, sg_evaluation **out,
                            sg_error *err)
{
    sg_pool pool = {0};
    sg_evaluation *evaluation = sg_pool_alloc(&pool, 1, sizeof *evaluation);
    *out = NULL;
    if (!evaluation)
        return sg_fail_memory(err);
    const sg_hooks *hooks = objective->hooks;
    *evaluation =
        (sg_evaluation){objective, hooks && hooks->metric.terms ? &hooks->metric : NULL, cpu, .pool = pool};
    evaluation->n_sums = CUSTOM_TERMS + (evaluation->custom ? evaluation->custom->n_terms : 0);
    SG_POOL_NEW(&evaluation->pool, evaluation->sums, evaluation->n_sums);
    SG_POOL_NEW(&evaluation->pool, evaluation->metric_sums, objective->n_parts * SG_MAX_HEAD_METRICS);
    SG_POOL_NEW(&evaluation->pool, evaluation->names, (objective->n_parts + 1) * SG_MAX_HEAD_METRICS + 1);
    SG_POOL_NEW(&evaluation->pool, evaluation->terms, sg_objective_max_batch_rows(objective));
    size_t most_numbers = 1;
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++)
        most_numbers = part->quantiles ? part->n_outputs : most_numbers;
    SG_POOL_NEW(&evaluation->pool, evaluation->exact_margins, most_numbers * SG_HEAD_BATCH_ROWS);
    evaluation->scratch = sg_pool_alloc(&evaluation->pool, sg_objective_scratch_bytes(objective), 1);
    if (!evaluation->pool.failed)
        list_metrics(evaluation);
    if (evaluation->pool.failed) {
        sg_pool_release(&evaluation->pool);
        return sg_fail_memory(err);
    }
    *out = evaluation;
    return SG_OK;
}

void sg_evaluation_reset(sg_evaluation *evaluation)
{
    evaluation->n_rows = 0;
    memset(evaluation->sums, 0, evaluation->n_sums * sizeof *evaluation->sums);
    EACH_METRIC_SUM (item, evaluation) {
        memset(item->totals, 0, item->n_totals * sizeof *item->totals);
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

static float mean_weight(const float *weights, size_t n)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += weights ? weights[i] : 1;
    return (float)(sum / (double)n);
}

static void count_classes(sg_exact *totals, const double *predicted, const sg_head_batch *batch,
                          const float *weights)
{
    for (size_t i = 0; i < batch->n_rows; i++) {
        size_t guess = (size_t)predicted[i], truth = (size_t)batch->labels[i];
        double weight = weights ? weights[i] : 1;
        if (guess == truth)
            sg_exact_add(&totals[2 * truth], weight);
        sg_exact_add(&totals[2 * truth + 1], weight);
        sg_exact_add(&totals[2 * guess + 1], weight);
    }
}

static sg_status add_batch(sg_evaluation *evaluation, metric_sum *item, const sg_head_batch *batch,
                           const float *weights, sg_error *err)
{
    if (sg_metric_is_area(item->metric))
        return sg_auc_add(&item->auc, batch->margins, batch->labels, weights, batch->n_rows, err);
    item->metric->terms[evaluation->cpu](batch, evaluation->terms);
    if (item->metric->reduction == SG_F1_SCORE) {
        count_classes(item->totals, evaluation->terms, batch, weights);
        return SG_OK;
    }
    if (item->metric->reduction != SG_MEAN_OF_QUERIES) {
        sg_exact_add_terms(item->totals, evaluation->terms, weights, batch->n_rows);
        return SG_OK;
    }
    float weight = mean_weight(weights, batch->n_rows);
    sg_exact_add_terms(item->totals, evaluation->terms, &weight, 1);
    if (item == evaluation->metric_sums)
        sg_exact_add(&evaluation->sums[QUERY_WEIGHT], weight);
    return SG_OK;
}

/* Has a metric of numbers see what a user would. */
static void make_exact(sg_evaluation *evaluation, size_t p, const sg_scored_rows *rows, size_t first,
                       sg_head_batch *batch)
{
    const sg_part *part = &evaluation->objective->parts[p];
    if (part->head->target != SG_TARGET_NUMBER || part->head->by_query || part->head == &sg_head_custom)
        return;
    for (size_t k = 0; k < part->n_outputs; k++)
        for (size_t i = 0; i < batch->n_rows; i++)
            evaluation->exact_margins[k * batch->n_rows + i] =
                sg_margin(rows->margins, part, part->first_output + k, first + i);
    for (size_t i = 0; part->quantiles && i < batch->n_rows; i++)
        sg_sort_quantiles(evaluation->exact_margins + i, part->n_outputs, batch->n_rows);
    batch->exact_margins = evaluation->exact_margins;
    batch->exact_labels = rows->exact_labels + p * rows->margins.stride + first;
}

static sg_status add_rows(sg_evaluation *evaluation, const sg_scored_rows *rows, bool loss_only,
                          sg_error *err)
{
    const sg_objective *objective = evaluation->objective;
    evaluation->n_rows += rows->n_rows;
    sg_exact_add_weights(&evaluation->sums[ROW_WEIGHT], rows->weights, rows->n_rows);
    EACH_METRIC_SUM (item, evaluation) {
        if (loss_only && item->place)
            continue;
        for (size_t first = 0; first < rows->n_rows;) {
            sg_head_batch batch = sg_objective_batch(objective, item->part, rows, first, evaluation->scratch);
            make_exact(evaluation, item->part, rows, first, &batch);
            SG_TRY(add_batch(evaluation, item, &batch, rows->weights ? rows->weights + first : NULL, err));
            first += batch.n_rows;
        }
    }
    if (!evaluation->custom || objective->hooks->metric_takes_all_rows)
        return SG_OK;
    return sg_custom_add_terms(objective, rows, 1, evaluation->sums + CUSTOM_TERMS, err);
}

sg_status sg_evaluation_add_custom(sg_evaluation *evaluation, const sg_scored_rows *runs, size_t n_runs,
                                   sg_error *err)
{
    return sg_custom_add_terms(evaluation->objective, runs, n_runs, evaluation->sums + CUSTOM_TERMS, err);
}

sg_status sg_evaluation_add(sg_evaluation *evaluation, const sg_scored_rows *rows, sg_error *err)
{
    return add_rows(evaluation, rows, false, err);
}

sg_status sg_evaluation_add_loss(sg_evaluation *evaluation, const sg_scored_rows *rows, sg_error *err)
{
    bool has_loss = !evaluation->custom && evaluation->objective->parts->head != &sg_head_custom &&
                    !sg_evaluation_higher_is_better(evaluation, 0);
    return has_loss ? add_rows(evaluation, rows, true, err) : SG_OK;
}

sg_status sg_evaluation_write(sg_evaluation *evaluation, sg_buf *out, sg_error *err)
{
    sg_buf_uint(out, evaluation->n_rows);
    for (size_t i = 0; i < evaluation->n_sums; i++)
        sg_exact_write(&evaluation->sums[i], out);
    EACH_METRIC_SUM (item, evaluation) {
        if (sg_metric_is_area(item->metric))
            SG_TRY(sg_auc_write(&item->auc, out, err));
        for (size_t i = 0; i < item->n_totals; i++)
            sg_exact_write(&item->totals[i], out);
    }
    return sg_buf_status(out, err);
}

sg_status sg_evaluation_merge_from(sg_evaluation *evaluation, sg_cursor *in, sg_error *err)
{
    evaluation->n_rows += sg_cursor_uint(in);
    for (size_t i = 0; i < evaluation->n_sums; i++)
        sg_exact_merge_from(&evaluation->sums[i], in);
    EACH_METRIC_SUM (item, evaluation) {
        if (sg_metric_is_area(item->metric))
            SG_TRY(sg_auc_merge_from(&item->auc, in, err));
        for (size_t i = 0; i < item->n_totals; i++)
            sg_exact_merge_from(&item->totals[i], in);
    }
    return SG_OK;
}

sg_status sg_evaluation_absorb(sg_evaluation *evaluation, sg_evaluation *other, sg_error *err)
{
    evaluation->n_rows += other->n_rows;
    for (size_t i = 0; i < evaluation->n_sums; i++)
        sg_exact_merge(&evaluation->sums[i], &other->sums[i]);
    for (size_t i = 0; i < evaluation->n_metric_sums; i++) {
        metric_sum *item = &evaluation->metric_sums[i];
        if (sg_metric_is_area(item->metric))
            SG_TRY(sg_auc_merge(&item->auc, &other->metric_sums[i].auc, err));
        for (size_t t = 0; t < item->n_totals; t++)
            sg_exact_merge(&item->totals[t], &other->metric_sums[i].totals[t]);
    }
    sg_evaluation_reset(other);
    return SG_OK;
}

sg_status sg_evaluation_gather(sg_evaluation *const *evaluations, size_t n, sg_team team, sg_error *err)
{
    sg_auc **areas = calloc(n, sizeof(void *));
    sg_status rc = areas ? SG_OK : sg_fail_memory(err);
    for (size_t m = 0; m < evaluations[0]->n_metric_sums && rc == SG_OK; m++) {
        if (!sg_metric_is_area(evaluations[0]->metric_sums[m].metric))
            continue;
        for (size_t i = 0; i < n; i++)
            areas[i] = &evaluations[i]->metric_sums[m].auc;
        rc = sg_auc_gather(areas, n, team, err);
    }
    free((void *)areas);
    for (size_t i = 1; i < n && rc == SG_OK; i++)
        rc = sg_evaluation_absorb(evaluations[0], evaluations[i], err);
    return rc;
}

uint64_t sg_evaluation_n_rows(const sg_evaluation *evaluation)
{
    return evaluation->n_rows;
}

size_t sg_evaluation_n_metrics(const sg_evaluation *evaluation)
{
    return (evaluation->custom != NULL) + evaluation->n_overall + evaluation->n_metric_sums;
}

const char *sg_evaluation_name(const sg_evaluation *evaluation, size_t metric)
{
    return evaluation->names[metric];
}

bool sg_evaluation_higher_is_better(const sg_evaluation *evaluation, size_t metric)
{
    if (evaluation->custom && metric-- == 0)
        return evaluation->custom->higher_is_better;
    size_t index = metric < evaluation->n_overall ? metric : metric - evaluation->n_overall;
    return evaluation->metric_sums[index].metric->higher_is_better;
}

static double mean_of(const sg_evaluation *evaluation, const sg_exact *total, size_t weight_index)
{
    double weight = sg_exact_value(&evaluation->sums[weight_index]);
    return weight > 0 ? sg_exact_value(total) / weight : NAN;
}

static double custom_value(const sg_evaluation *evaluation)
{
    const sg_custom_metric *custom = evaluation->custom;
    double means[SG_MAX_CUSTOM_TERMS] = {0};
    bool are_means = evaluation->objective->hooks->metric_takes_all_rows && evaluation->n_rows;
    for (size_t t = 0; t < custom->n_terms; t++) {
        const sg_exact *sum = &evaluation->sums[CUSTOM_TERMS + t];
        means[t] = are_means ? sg_exact_value(sum) : mean_of(evaluation, sum, ROW_WEIGHT);
    }
    return custom->value && evaluation->n_rows ? custom->value(custom->context, means) : means[0];
}

/* Of the second of two classes. With an output for each class, the mean over those that are labels or
 * predicted. */
static double f1_score(const metric_sum *item, const sg_part *part)
{
    double sum = 0, n_classes = 0;
    for (size_t c = part->n_outputs == 1; 2 * c < item->n_totals; c++) {
        double both = sg_exact_value(&item->totals[2 * c + 1]);
        sum += both > 0 ? 2 * sg_exact_value(&item->totals[2 * c]) / both : 0;
        n_classes += both > 0;
    }
    return n_classes ? sum / n_classes : NAN;
}

/* Before any root is taken. */
static sg_status own_value(const sg_evaluation *evaluation, metric_sum *item, double *out, sg_error *err)
{
    sg_reduction reduction = item->metric->reduction;
    if (reduction == SG_AREA_UNDER_ROC)
        return sg_auc_value(&item->auc, out, err);
    if (reduction == SG_AVERAGE_PRECISION)
        return sg_auc_average_precision(&item->auc, out, err);
    *out = reduction == SG_F1_SCORE ? f1_score(item, &evaluation->objective->parts[item->part])
                                    : mean_of(evaluation, item->totals,
                                              reduction == SG_MEAN_OF_QUERIES ? QUERY_WEIGHT : ROW_WEIGHT);
    return SG_OK;
}

static double finish(const sg_head_metric *metric, double mean)
{
    return metric->reduction == SG_ROOT_MEAN_OF_TERMS ? sqrt(mean) : mean;
}

/* From each label's means, by loss weight: the mean of a metric that all labels have, or the sum of unlike
 * losses. */
static double overall_value(const sg_evaluation *evaluation, size_t metric, const double *means)
{
    const sg_objective *objective = evaluation->objective;
    double total = 0, weight = 0;
    EACH_METRIC_SUM (item, evaluation) {
        const sg_part *part = &objective->parts[item->part];
        if (item->place != metric)
            continue;
        total += part->loss_weight * means[item - evaluation->metric_sums];
        weight += part->loss_weight;
    }
    return sg_objective_is_uniform(objective) ? finish(evaluation->metric_sums[metric].metric, total / weight)
                                              : total;
}

sg_status sg_evaluation_values(sg_evaluation *evaluation, double *values, sg_error *err)
{
    if (evaluation->custom)
        *values++ = custom_value(evaluation);
    double *own = values + evaluation->n_overall;
    for (size_t i = 0; i < evaluation->n_metric_sums; i++)
        SG_TRY(own_value(evaluation, &evaluation->metric_sums[i], &own[i], err));
    for (size_t m = 0; m < evaluation->n_overall; m++)
        values[m] = overall_value(evaluation, m, own);
    for (size_t i = 0; i < evaluation->n_metric_sums; i++)
        own[i] = finish(evaluation->metric_sums[i].metric, own[i]);
    return SG_OK;
}

json_t *sg_evaluation_to_json(const sg_evaluation *evaluation, const double *values)
{
    json_t *object = json_object();
    for (size_t i = 0; i < sg_evaluation_n_metrics(evaluation); i++)
        json_object_set_new(object, evaluation->names[i],
                            isfinite(values[i]) ? json_real(values[i]) : json_null());
    return object;
}
