/* Matches the metrics that a user names with those of an objective. */
#include "model/heads/metric_names.h"

#include <statgrove/train.h>

#include "data/text/text.h"

/* Other libraries' metrics that are best at the same round as one of ours. */
static const struct {
    const char *own, *others;
} synonyms[] = {
    {"logloss", "mlogloss binary_logloss multi_logloss cross_entropy Logloss CrossEntropy MultiClass"},
    {"auc", "AUC"},
    {"accuracy", "error merror binary_error multi_error Accuracy"},
    {"mae", "l1 MAE"},
    {"rmse", "l2 mse RMSE"},
    {"pinball", "quantile Quantile"},
    {"pseudo-huber", "mphe"},
    {"deviance", "poisson-nloglik gamma-deviance"},
    {"pr-auc", "pr_auc average_precision aucpr PRAUC"},
    {"brier", "BrierScore"},
    {"f1", "F1"},
    {"mape", "MAPE mean_absolute_percentage_error"},
    {"rmsle", "MSLE"},
};

bool sg_names_metric(const char *name, const char *metric)
{
    for (size_t i = 0; i < SG_COUNT(synonyms); i++)
        if (strcmp(metric, synonyms[i].own) == 0 && sg_words_contain(synonyms[i].others, name))
            return true;
    size_t length = strlen(name);
    return strncmp(name, metric, length) == 0 && (!metric[length] || metric[length] == '@');
}

/* What follows the item, or NULL. */
static const char *rest_of(const char *list)
{
    const char *comma = strchr(list, ',');
    return comma ? comma + 1 : NULL;
}

bool sg_metric_is_reported(const sg_head_metric *metric, const sg_params *params)
{
    for (const char *list = params->metric; list; list = rest_of(list)) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)SG_MIN(strcspn(list, ",/"), sizeof name), list);
        if (sg_names_metric(name, metric->name))
            return true;
    }
    return !metric->is_optional;
}

static bool find(const sg_evaluation *evaluation, const char *name, size_t *out)
{
    for (*out = 0; *out < sg_evaluation_n_metrics(evaluation); ++*out)
        if (sg_names_metric(name, sg_evaluation_name(evaluation, *out)))
            return true;
    return false;
}

static sg_status refuse(const sg_objective *objective, const sg_evaluation *evaluation, const char *name,
                        sg_error *err)
{
    SG_SCOPED(sg_buf) known = {0};
    for (size_t m = 0; m < sg_evaluation_n_metrics(evaluation); m++)
        sg_buf_printf(&known, "%s%s", m ? ", " : "", SG_SHOW_NAME(sg_evaluation_name(evaluation, m)));
    const sg_head *head = objective->parts->head;
    for (size_t m = 0; sg_objective_is_uniform(objective) && m < SG_MAX_HEAD_METRICS && head->metrics[m]; m++)
        if (!sg_metric_is_reported(head->metrics[m], objective->params))
            sg_buf_printf(&known, ", %s", head->metrics[m]->name);
    sg_error_set(err, SG_EUSAGE, "--metric: the head %s has no metric '%s'%s; choose among %s",
                 objective->name, SG_SHOW_NAME(name),
                 strchr(name, '@') ? " (--rank-at sets the number after @)" : "",
                 known.failed ? "those it prints" : (const char *)known.data);
    return SG_EUSAGE;
}

sg_status sg_find_listed_metric(const sg_objective *objective, const sg_evaluation *evaluation, size_t *out,
                                sg_error *err)
{
    SG_SCOPED(sg_buf) name = {0};
    *out = 0;
    /* The last name may have commas of its own, from a label or a custom metric. */
    for (const char *list = objective->params->metric; list && !find(evaluation, list, out);
         list = rest_of(list)) {
        name.size = 0;
        sg_buf_printf(&name, "%.*s", (int)strcspn(list, ","), list);
        SG_TRY(sg_buf_status(&name, err));
        if (!find(evaluation, (const char *)name.data, out))
            return refuse(objective, evaluation, (const char *)name.data, err);
    }
    return SG_OK;
}

const sg_head_metric *sg_head_metric_named(const char *name)
{
    size_t length = strcspn(name, "@/");
    for (const sg_head *const *head = sg_heads; *head; head++)
        for (size_t m = 0; m < SG_MAX_HEAD_METRICS && (*head)->metrics[m]; m++)
            if (strncmp((*head)->metrics[m]->name, name, length) == 0 && !(*head)->metrics[m]->name[length])
                return (*head)->metrics[m];
    return NULL;
}

sg_status sg_check_metric_can_choose(const char *name, sg_error *err)
{
    const sg_head_metric *metric = sg_head_metric_named(name);
    if (!metric || !metric->has_no_best)
        return SG_OK;
    return sg_fail(
        err, SG_EUSAGE,
        "neither more nor less %s is better, so it cannot choose a model; put another last in --metric",
        metric->name);
}
