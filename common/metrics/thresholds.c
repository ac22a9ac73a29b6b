/* Metrics of scores against thresholds. An element adds to one cell, chosen by its label and by how many
 * thresholds its score exceeds. The variables (tp, fp, fn, tn for each threshold) are running sums of cells.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/number.h"
#include "common/metrics/streaming.h"

enum { DEFAULT_THRESHOLDS = 200 };
enum { TP, FP, FN, TN };
enum { ROC, PR };
enum { TRAPEZOIDAL, MINORING, MAJORING, CAREFUL };

static const char *const curves[] = {"ROC", "PR", NULL};
static const char *const methods[] = {"trapezoidal", "minoring", "majoring", "careful_interpolation", NULL};

struct sg_thresholds {
    size_t count;
    float *given, *sorted;
    int curve, method;
};

/* How many thresholds are below the score. */
static size_t rank_of(const struct sg_thresholds *thresholds, float score)
{
    size_t first = 0;
    for (size_t count = thresholds->count + 1; count > 1; count -= count / 2)
        first += thresholds->sorted[first + count / 2 - 1] < score ? count / 2 : 0;
    return first;
}

static sg_status allocate(sg_metric *metric, size_t count, sg_error *err)
{
    if (!SG_POOL_NEW(&metric->pool, metric->thresholds, 1))
        return sg_fail_memory(err);
    metric->thresholds->count = count;
    SG_POOL_NEW(&metric->pool, metric->thresholds->given, count);
    SG_POOL_NEW(&metric->pool, metric->thresholds->sorted, count);
    return metric->pool.failed ? sg_fail_memory(err) : SG_OK;
}

static sg_status declare(sg_metric *metric, const char *const *names, size_t n_names, sg_error *err)
{
    for (size_t i = 0; i < n_names; i++)
        SG_TRY(sg_metric_declare(metric, names[i], (sg_shape){1, {(int64_t)metric->thresholds->count}}, err));
    metric->n_cells = 2 * (metric->thresholds->count + 1);
    return SG_OK;
}

static int compare_floats(const void *a, const void *b)
{
    return SG_COMPARE(*(const float *)a, *(const float *)b);
}

static sg_status configure_listed(sg_metric *metric, const sg_metric_params *params, sg_error *err)
{
    if (!params->thresholds)
        return sg_fail(err, SG_EUSAGE, "%s needs thresholds, such as 0.25,0.5", metric->type);
    size_t count = 1;
    for (const char *at = params->thresholds; *at; at++)
        count += *at == ',';
    SG_TRY(allocate(metric, count, err));
    struct sg_thresholds *thresholds = metric->thresholds;
    sg_metric_note_setting(metric, "thresholds", "");
    const char *at = params->thresholds;
    for (size_t i = 0; i < count; i++, at = strchrnul(at, ',') + 1) {
        double value;
        char text[SG_NUMBER_TEXT_SIZE];
        if (!sg_parse_double(at, strchrnul(at, ','), &value) || !(value >= 0 && value <= 1))
            return sg_fail(err, SG_EUSAGE, "thresholds are numbers from 0 to 1, with commas between them");
        thresholds->given[i] = thresholds->sorted[i] = (float)value;
        sg_format_float((float)value, text);
        sg_buf_printf(&metric->settings, "%s%s", i ? "," : "", text);
    }
    qsort(thresholds->sorted, count, sizeof(float), compare_floats);
    metric->value_shape = (sg_shape){1, {(int64_t)count}};
    const char *names[] = {"tp", metric->row == &sg_streaming_recall_at_thresholds ? "fn" : "fp"};
    return declare(metric, names, 2, err);
}

/* The default is the first choice. */
static bool choose(sg_metric *metric, const char *setting, const char *text, const char *const *choices,
                   int *out)
{
    for (*out = 0; choices[*out]; ++*out) {
        if (!text || strcasecmp(text, choices[*out]) == 0) {
            sg_metric_note_setting(metric, setting, choices[*out]);
            return true;
        }
    }
    return false;
}

static sg_status configure_auc(sg_metric *metric, const sg_metric_params *params, sg_error *err)
{
    size_t count = params->num_thresholds ? (size_t)params->num_thresholds : DEFAULT_THRESHOLDS;
    SG_TRY(allocate(metric, count, err));
    struct sg_thresholds *thresholds = metric->thresholds;
    sg_metric_note_number(metric, "num_thresholds", (int64_t)count);
    if (!choose(metric, "curve", params->curve, curves, &thresholds->curve))
        return sg_fail(err, SG_EUSAGE, "the curve is ROC or PR");
    if (!choose(metric, "summation_method", params->summation_method, methods, &thresholds->method))
        return sg_fail(err, SG_EUSAGE,
                       "the summation method is trapezoidal, minoring, majoring or careful_interpolation");
    for (size_t i = 0; i < count; i++) {
        double beyond_the_ends = i == 0 ? -1e-7 : i == count - 1 ? 1e-7 : 0;
        thresholds->given[i] = thresholds->sorted[i] =
            (float)((double)i / (double)(count - 1) + beyond_the_ends);
    }
    return declare(metric, (const char *[]){"tp", "fp", "fn", "tn"}, thresholds->curve == ROC ? 4 : 3, err);
}

static sg_status check_scores(const sg_metric *metric, const sg_metric_block *block, sg_error *err)
{
    (void)metric;
    for (size_t i = 0; i < block->count; i++)
        if (!(block->predictions[i] >= 0 && block->predictions[i] <= 1))
            return sg_fail(err, SG_ERANGE, "a prediction must be from 0 to 1, not %g", block->predictions[i]);
    return SG_OK;
}

static void add_scores(sg_metric *metric, const sg_metric_block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        size_t rank = rank_of(metric->thresholds, (float)block->predictions[i]);
        sg_metric_add_term(metric, 2 * rank + (block->labels[i] != 0), block->weights[i]);
    }
}

static sg_status derive(const sg_metric *metric, size_t variable, double *out, sg_error *err)
{
    const struct sg_thresholds *thresholds = metric->thresholds;
    const char *name = metric->variables[variable].name;
    bool is_above = name[1] == 'p', label = (name[0] == 't') == is_above;
    double *by_rank = calloc(thresholds->count, sizeof *by_rank);
    sg_compact_sum sum = {0};
    bool has_memory = by_rank != NULL;
    for (size_t i = 0; has_memory && i < thresholds->count; i++) {
        size_t rank = is_above ? thresholds->count - 1 - i : i;
        has_memory = sg_compact_sum_merge(&sum, &metric->cells[2 * (rank + is_above) + label]);
        by_rank[rank] = sg_compact_sum_value(&sum, 0);
    }
    for (size_t i = 0; has_memory && i < thresholds->count; i++)
        out[i] = by_rank[rank_of(thresholds, thresholds->given[i])];
    sg_compact_sum_clear(&sum);
    free(by_rank);
    return has_memory ? SG_OK : sg_fail_memory(err);
}

static void hit_rates(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    const double *hits = variables[0].data, *misses = variables[1].data;
    for (size_t i = 0; i < metric->thresholds->count; i++)
        out[i] = hits[i] / (hits[i] + misses[i] + 1e-7);
}

/* Between two thresholds it is the counts that change linearly, not precision (Davis and Goadrich, 2006). */
static double careful_strip(const sg_tensor *variables, size_t i)
{
    const double *tp = variables[TP].data, *fp = variables[FP].data, *fn = variables[FN].data;
    double predicted = tp[i] + fp[i], next_predicted = tp[i + 1] + fp[i + 1], gained = tp[i] - tp[i + 1];
    double slope = sg_safe_div(gained, predicted - next_predicted);
    double ratio = predicted > 0 && next_predicted > 0 ? predicted / next_predicted : 1;
    return sg_safe_div(slope * (gained + (tp[i + 1] - slope * next_predicted) * log(ratio)),
                       tp[i + 1] + fn[i + 1]);
}

typedef struct {
    double x, y;
} point;

static point curve_point(int curve, const sg_tensor *variables, size_t i)
{
    const double e = 1e-6, tp = ((double *)variables[TP].data)[i], fp = ((double *)variables[FP].data)[i];
    double recall = (tp + e) / (tp + ((double *)variables[FN].data)[i] + e);
    if (curve == PR)
        return (point){recall, (tp + e) / (tp + fp + e)};
    return (point){fp / (fp + ((double *)variables[TN].data)[i] + e), recall};
}

static void area(const sg_metric *metric, const sg_tensor *variables, double *out)
{
    int curve = metric->thresholds->curve, method = metric->thresholds->method;
    *out = 0;
    for (size_t i = 0; i + 1 < metric->thresholds->count; i++) {
        point a = curve_point(curve, variables, i), b = curve_point(curve, variables, i + 1);
        double height = method == MINORING   ? fmin(a.y, b.y)
                        : method == MAJORING ? fmax(a.y, b.y)
                                             : (a.y + b.y) / 2;
        *out += curve == PR && method == CAREFUL ? careful_strip(variables, i) : (a.x - b.x) * height;
    }
}

#define OF_SCORES .check = check_scores, .add = add_scores, .derive = derive
const sg_metric_row sg_streaming_precision_at_thresholds = {
    "precision_at_thresholds",
    "Precision when scores above each threshold count as positive.",
    "thresholds",
    configure_listed,
    OF_SCORES,
    .value = hit_rates};
const sg_metric_row sg_streaming_recall_at_thresholds = {
    "recall_at_thresholds",
    "Recall when scores above each threshold count as positive.",
    "thresholds",
    configure_listed,
    OF_SCORES,
    .value = hit_rates};
const sg_metric_row sg_streaming_auc = {
    "auc",
    "The area under the ROC or precision-recall curve, from evenly spaced thresholds.",
    "num-thresholds curve summation-method",
    configure_auc,
    OF_SCORES,
    .value = area};
