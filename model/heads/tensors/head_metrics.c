/* A member's metrics. Each is a built-in streaming metric, and a probe that says what to feed it. */
#include <stdarg.h>

#include "common/base/number.h"
#include "model/heads/tensors/tensor_head.h"

typedef struct {
    sg_tensor_head *member;
    sg_pool *pool; /* Remembers failures. */
} listing;

SG_PRINTF(3) static void add(listing list, sg_probe_row probe, const char *name_format, ...)
{
    sg_tensor_head *member = list.member;
    char name[96];
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(name, sizeof name, name_format, arguments);
    va_end(arguments);
    probe.name = sg_pool_text(list.pool, name);
    probe.settings = sg_pool_text(list.pool, probe.settings ? probe.settings : "");
    if (SG_GROW(member->probes, member->probes_capacity, member->n_probes + 1))
        member->probes[member->n_probes++] = probe;
    else
        list.pool->failed = true;
}

static sg_probe_row of_all(const char *type, sg_probed probed)
{
    return (sg_probe_row){.type = type, .probed = probed, .column = SG_EVERY_COLUMN};
}

static void add_areas(listing list, ptrdiff_t column, const char *suffix)
{
    add(list, (sg_probe_row){NULL, "auc", NULL, SG_PROBE_PREDICTION, column}, "auc%s", suffix);
    add(list, (sg_probe_row){NULL, "auc", "curve=PR", SG_PROBE_PREDICTION, column}, "auc_precision_recall%s",
        suffix);
}

static sg_status add_threshold(listing list, double threshold, sg_error *err)
{
    if (!(threshold >= 0 && threshold <= 1))
        return sg_fail(err, SG_EINVAL, "a threshold is from 0 to 1, not %g", threshold);
    /* TensorFlow's "%f", whatever the locale. */
    long millionths = lround(threshold * 1e6);
    char key[64], settings[16 + SG_NUMBER_TEXT_SIZE] = "thresholds=";
    snprintf(key, sizeof key, "threshold_%ld.%06ld_mean", millionths / 1000000, millionths % 1000000);
    sg_format_double(threshold, settings + strlen(settings));
    add(list, (sg_probe_row){NULL, "accuracy", NULL, SG_PROBE_REACHES_THRESHOLD, 0, (float)threshold},
        "accuracy/%s", key);
    add(list, (sg_probe_row){NULL, "precision_at_thresholds", settings, SG_PROBE_PREDICTION},
        "precision/positive_%s", key);
    add(list, (sg_probe_row){NULL, "recall_at_thresholds", settings, SG_PROBE_PREDICTION},
        "recall/positive_%s", key);
    return SG_OK;
}

static sg_status add_logistic(listing list, const sg_head_settings *settings, sg_error *err)
{
    add(list, of_all("mean", SG_PROBE_PREDICTION), "labels/prediction_mean");
    add(list, of_all("mean", SG_PROBE_LABEL), "labels/actual_label_mean");
    add(list, of_all("mean", SG_PROBE_LABEL), "accuracy/baseline_label_mean");
    for (size_t i = 0; i < SG_MAX(settings->n_thresholds, 1); i++)
        SG_TRY(add_threshold(list, settings->n_thresholds ? settings->thresholds[i] : 0.5, err));
    return SG_OK;
}

static sg_status add_class(listing list, int64_t id, sg_error *err)
{
    static const struct {
        const char *name;
        sg_probed probed;
    } means[] = {{"prediction", SG_PROBE_CLASS},
                 {"actual_label", SG_PROBE_LABEL},
                 {"probability", SG_PROBE_PREDICTION},
                 {"logits", SG_PROBE_LOGIT}};
    const sg_part *part = &list.member->part;
    if (part->head->target == SG_TARGET_NUMBER || part->n_outputs == 1)
        return sg_fail(err, SG_EINVAL, "only multi_class and multi_label take metric_class_ids");
    if (id < 0 || (size_t)id >= part->n_outputs)
        return sg_fail(err, SG_EINVAL, "a class id is from 0 to %zu, not %lld", part->n_outputs - 1,
                       (long long)id);
    char suffix[32];
    snprintf(suffix, sizeof suffix, "/class%d", (int)id);
    for (size_t i = 0; i < SG_COUNT(means); i++)
        add(list, (sg_probe_row){NULL, "mean", NULL, means[i].probed, id}, "labels/%s_mean%s", means[i].name,
            suffix);
    if (part->head == &sg_head_binary)
        add_areas(list, id, suffix);
    return SG_OK;
}

sg_status sg_tensor_head_list_probes(sg_tensor_head *member, const sg_head_settings *settings, sg_pool *pool,
                                     sg_error *err)
{
    const listing list = {member, pool};
    const sg_head *head = member->part.head;
    add(list, of_all("mean", SG_PROBE_LOSS), "loss");
    add(list, of_all("mean", SG_PROBE_BATCH_LOSS), "loss_batch_mean");
    for (ptrdiff_t m = 0; head->by_query && m < SG_MAX_HEAD_METRICS && head->metrics[m]; m++)
        add(list, (sg_probe_row){NULL, "mean", NULL, SG_PROBE_QUERY_METRIC, m}, "%s@%d",
            head->metrics[m]->name, (int)member->params.rank_at);
    if (head->target != SG_TARGET_NUMBER) {
        add(list, of_all("accuracy", SG_PROBE_CLASS), "accuracy");
    } else if (!head->by_query) {
        add(list, of_all("root_mean_squared_error", SG_PROBE_PREDICTION), "rmse");
        add(list, of_all("mean_absolute_error", SG_PROBE_PREDICTION), "mae");
    }
    if (head == &sg_head_binary)
        add_areas(list, SG_EVERY_COLUMN, "");
    if (head == &sg_head_binary && member->part.n_outputs == 1)
        SG_TRY(add_logistic(list, settings, err));
    else if (settings->n_thresholds)
        return sg_fail(err, SG_EINVAL, "only binary_logistic takes thresholds");
    for (size_t i = 0; i < settings->n_metric_class_ids; i++)
        SG_TRY(add_class(list, settings->metric_class_ids[i], err));
    return SG_OK;
}

typedef struct {
    size_t count;
    double *values, *labels, *weights;
} feed;

static void feed_elements(const sg_tensor_head_batch *batch, const sg_probe_row *probe, feed *to)
{
    size_t size = batch->member->part.n_outputs;
    bool is_softmax = batch->member->part.head->target == SG_TARGET_CLASSES,
         is_whole = probe->column == SG_EVERY_COLUMN;
    to->count = is_whole ? batch->n_terms : batch->n_rows;
    for (size_t i = 0; i < to->count; i++) {
        size_t logit = is_whole ? i : i * size + (size_t)probe->column, term = is_softmax ? i : logit;
        double label = batch->labels[term], *value = &to->values[i];
        to->labels[i] = is_softmax && !is_whole ? label == (double)probe->column : label;
        to->weights[i] = batch->weights[term];
        switch (probe->probed) {
        case SG_PROBE_LOGIT:
            *value = batch->logits[logit];
            break;
        case SG_PROBE_PREDICTION:
            *value = batch->predictions[logit];
            break;
        case SG_PROBE_CLASS:
            *value = is_softmax && is_whole ? (double)sg_tensor_head_class(batch, i)
                                            : sg_tensor_head_picks(batch, logit / size, logit % size);
            break;
        case SG_PROBE_REACHES_THRESHOLD:
            *value = (float)batch->predictions[logit] >= probe->threshold;
            break;
        case SG_PROBE_LABEL:
            *value = to->labels[i];
            break;
        default:
            *value = batch->losses[term];
        }
    }
}

/* One value for each query, with the mean weight of its rows. */
static void feed_queries(const sg_tensor_head_batch *batch, size_t metric, feed *to)
{
    sg_tensor_head_terms(batch, metric, to->values);
    for (size_t first = 0, length; first < batch->n_rows; first += length, to->count++) {
        double weight = 0;
        length = sg_tensor_head_run_length(batch, first);
        for (size_t i = first; i < first + length; i++)
            weight += batch->weights[i];
        to->values[to->count] = to->values[first];
        to->weights[to->count] = weight / (double)length;
    }
}

static void feed_batch_loss(const sg_tensor_head_batch *batch, feed *to)
{
    double total = 0, weight = 0;
    for (size_t i = 0; i < batch->n_terms; i++) {
        total += batch->losses[i] * batch->weights[i];
        weight += batch->weights[i];
    }
    to->count = 1;
    to->values[0] = weight > 0 ? total / weight : NAN;
    to->weights[0] = 1;
}

sg_status sg_tensor_head_probe(const sg_tensor_head_batch *batch, const sg_probe_row *probe,
                               sg_metric *metric, sg_error *err)
{
    size_t capacity = batch->n_terms + 1;
    SG_SCOPED(sg_pool) pool = {0};
    double *memory = sg_pool_alloc(&pool, 3 * capacity, sizeof *memory);
    SG_TRY(sg_memory_status(memory, err));
    feed fed = {0, memory, memory + capacity, memory + 2 * capacity};
    if (probe->probed == SG_PROBE_BATCH_LOSS)
        feed_batch_loss(batch, &fed);
    else if (probe->probed == SG_PROBE_QUERY_METRIC)
        feed_queries(batch, (size_t)probe->column, &fed);
    else
        feed_elements(batch, probe, &fed);
    sg_shape shape = {1, {(int64_t)fed.count}};
    sg_tensor values = {SG_FLOAT64, shape, fed.values}, labels = {SG_FLOAT64, shape, fed.labels},
              weights = {SG_FLOAT64, shape, fed.weights};
    return sg_metric_update(metric, &(sg_metric_batch){&values, &labels, &weights}, NULL, err);
}
