/* Precision and recall of the k best-scored classes of each row, against a set of labels. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/number.h"
#include "common/metrics/streaming.h"
#include "common/tensor/codec.h"

enum { HITS, MISSES };

typedef struct {
    size_t n_classes, n_labels;
    double *scores, *labels;
    size_t *best; /* A heap of k classes, with the worst of them first. */
} scored_row;

static sg_status configure(sg_metric *metric, const sg_metric_params *params, sg_error *err)
{
    if (params->k < 1)
        return sg_fail(err, SG_EUSAGE, "%s needs k", metric->type);
    metric->k = (size_t)params->k;
    sg_metric_note_number(metric, "k", params->k);
    if (params->class_id) {
        double id;
        if (!sg_parse_double(params->class_id, strchr(params->class_id, 0), &id) || !(fabs(id) < 0x1p53) ||
            id != floor(id))
            return sg_fail(err, SG_EUSAGE, "class_id must be a whole number");
        metric->has_class_id = true;
        metric->class_id = (int64_t)id;
        sg_metric_note_number(metric, "class_id", metric->class_id);
    }
    return SG_OK;
}

static bool is_worse(const scored_row *row, size_t a, size_t b)
{
    return row->scores[a] < row->scores[b] || (row->scores[a] == row->scores[b] && a > b);
}

static void sift_down(const scored_row *row, size_t k, size_t at, size_t id)
{
    for (size_t child; (child = 2 * at + 1) < k; at = child) {
        child += child + 1 < k && is_worse(row, row->best[child + 1], row->best[child]);
        if (!is_worse(row, row->best[child], id))
            break;
        row->best[at] = row->best[child];
    }
    row->best[at] = id;
}

static void find_best(const scored_row *row, size_t k)
{
    for (size_t id = 0; id < row->n_classes; id++)
        if (isnan(row->scores[id]))
            row->scores[id] = -INFINITY;
    for (size_t id = k; id--;)
        sift_down(row, k, id, id);
    for (size_t id = k; id < row->n_classes; id++)
        if (is_worse(row, row->best[0], id))
            sift_down(row, k, 0, id);
}

static bool is_among_best(const scored_row *row, double id)
{
    return id >= 0 && id < (double)row->n_classes && !is_worse(row, (size_t)id, row->best[0]);
}

static int compare_doubles(const void *a, const void *b)
{
    return SG_COMPARE(*(const double *)a, *(const double *)b);
}

static void add_row(sg_metric *metric, const scored_row *row, double weight)
{
    find_best(row, metric->k);
    if (row->n_labels > 1)
        qsort(row->labels, row->n_labels, sizeof *row->labels, compare_doubles);
    size_t n_hits = 0, n_wanted = 0;
    for (size_t i = 0; i < row->n_labels; i++) {
        double label = row->labels[i];
        if ((i && label == row->labels[i - 1]) || (metric->has_class_id && label != (double)metric->class_id))
            continue;
        n_wanted++;
        n_hits += is_among_best(row, label);
    }
    size_t n_chosen = metric->has_class_id ? is_among_best(row, (double)metric->class_id) : metric->k;
    size_t n_misses = (metric->row == &sg_streaming_recall_at_k ? n_wanted : n_chosen) - n_hits;
    sg_metric_add_term(metric, HITS, weight * (double)n_hits);
    sg_metric_add_term(metric, MISSES, weight * (double)n_misses);
}

/* Finds the shape of the rows, which is that of the predictions without their last axis. */
static sg_status find_rows(const sg_metric *metric, const sg_metric_batch *batch, sg_shape *rows,
                           scored_row *row, sg_error *err)
{
    SG_TRY(sg_tensor_check_real(batch->predictions, "predictions", err));
    SG_TRY(sg_tensor_check_real(batch->labels, "labels", err));
    sg_shape labels = batch->labels->shape;
    *rows = batch->predictions->shape;
    SG_TRY(sg_expand_targets(rows, &labels, err));
    if (!rows->rank || (size_t)rows->dims[rows->rank - 1] < metric->k)
        return sg_fail(err, SG_ESHAPE, "each row of predictions needs at least k = %zu scores", metric->k);
    row->n_classes = (size_t)rows->dims[--rows->rank];
    row->n_labels = (size_t)labels.dims[--labels.rank];
    return sg_match_axes(rows, &labels, NULL, 0, err);
}

static sg_status check_labels(const sg_tensor *labels, sg_error *err)
{
    for (size_t i = 0, count = sg_shape_count(&labels->shape); labels->dtype <= SG_FLOAT16 && i < count;
         i++) {
        double label;
        sg_tensor_read_doubles(labels, i, 1, &label);
        if (label != floor(label))
            return sg_fail(err, SG_ERANGE, "a label must be a whole number, not %g", label);
    }
    return SG_OK;
}

static sg_status add_rows(sg_metric *metric, const sg_metric_batch *batch, bool only_checks, sg_error *err)
{
    sg_shape rows;
    scored_row row;
    sg_tensor weights = batch->weights ? *batch->weights : (sg_tensor){SG_FLOAT64, {0}, &(double){1}};
    SG_TRY(find_rows(metric, batch, &rows, &row, err));
    SG_TRY(sg_weights_fit(&weights, rows, err));
    if (only_checks)
        return check_labels(batch->labels, err);
    SG_SCOPED(sg_pool) pool = {0};
    SG_POOL_NEW(&pool, row.scores, row.n_classes);
    SG_POOL_NEW(&pool, row.labels, row.n_labels);
    SG_POOL_NEW(&pool, row.best, metric->k);
    SG_TRY(sg_memory_status(!pool.failed, err));
    for (size_t i = 0, count = sg_shape_count(&rows); i < count; i++) {
        double weight;
        sg_tensor_read_doubles(batch->predictions, i * row.n_classes, row.n_classes, row.scores);
        sg_tensor_read_doubles(batch->labels, i * row.n_labels, row.n_labels, row.labels);
        sg_weights_read(&weights, &rows, i, 1, &weight);
        add_row(metric, &row, weight);
    }
    return SG_OK;
}

static void hit_rate_or_nan(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    (void)metric;
    double hits = *(double *)variables[HITS].data;
    *out = hits / (hits + *(double *)variables[MISSES].data);
}

const sg_metric_row sg_streaming_precision_at_k = {
    "precision_at_k",
    "Of each row's k best-scored classes, the share among its labels.",
    "k class-id",
    configure,
    .scalars = {"tp", "fp"},
    .add_rows = add_rows,
    .value = hit_rate_or_nan};
const sg_metric_row sg_streaming_recall_at_k = {
    "recall_at_k",
    "Of each row's labels, the share among its k best-scored classes.",
    "k class-id",
    configure,
    .scalars = {"tp", "fn"},
    .add_rows = add_rows,
    .value = hit_rate_or_nan};
