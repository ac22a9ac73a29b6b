/* `statgrove eval`: prints a model's metrics on labelled data. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/scoring.h"
#include "common/base/log.h"
#include "model/evaluate.h"

typedef struct {
    bool json;
    int64_t threads;
    char *metric;
    sg_data_options data;
} settings;

static const sg_option options[] = {
    {"json", SG_OPTION_FLAG, offsetof(settings, json), NULL, NULL, "Print JSON."},
    {"metric", SG_OPTION_TEXT, offsetof(settings, metric), "NAME,...", NULL,
     "Metrics to print beside the head's own; by default those that training was asked for."},
    {"threads", SG_OPTION_INT, offsetof(settings, threads), "N", NULL, "Threads; all processors unless set.",
     0, 4096},
    {0},
};

static double value_at(const sg_named_tensors *metrics, size_t index)
{
    return *(const double *)metrics->tensors[index].data;
}

static sg_status print_json(const sg_function_result *result, sg_error *err)
{
    json_t *metrics = json_object();
    for (size_t i = 0; i < result->metrics.count; i++)
        sg_json_set(&metrics, result->metrics.names[i], sg_json_of_real(value_at(&result->metrics, i)));
    return sg_cli_print_json(json_pack("{so sI}", "metrics", metrics, "rows", (json_int_t)result->n_rows),
                             err);
}

/* A metric's name may hold a label's, which is the user's text. */
static sg_status print_text(const sg_function_result *result, sg_error *err)
{
    const sg_named_tensors *metrics = &result->metrics;
    size_t width = 10;
    for (size_t i = 0; i < metrics->count; i++)
        width = SG_MAX(width, strnlen(metrics->names[i], 40));
    sg_buf text = {0};
    sg_buf_printf(&text, "%-*s %" PRIu64 "\n", (int)width, "rows", result->n_rows);
    for (size_t i = 0; i < metrics->count; i++) {
        sg_buf_printable(&text, sg_bytes_of_text(metrics->names[i]));
        sg_buf_printf(&text, "%*s %.6g\n", (int)(width - strnlen(metrics->names[i], width)), "",
                      value_at(metrics, i));
    }
    return sg_cli_print_text(&text, err);
}

/* Every metric is a weighted mean. */
static bool is_weightless(const sg_named_tensors *metrics)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (!isnan(value_at(metrics, i)))
            return false;
    return metrics->count;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings *own = call->state;
    sg_options groups[] = {{options, own}, sg_data_options_group(&own->data)};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    sg_model *model = NULL;
    sg_table *table = NULL;
    sg_estimator *estimator = NULL;
    sg_estimator_function *eval;
    sg_function_result result = {0};
    sg_status rc;
    SG_TRY_DONE(sg_cli_open_operands(call, &own->data, &model, &table, err));
    if (own->metric)
        SG_TRY_DONE(sg_model_list_metrics(model, own->metric, err));
    SG_TRY_DONE(sg_cli_bind_model(model, SG_MODE_EVAL, (int)own->threads, &estimator, &eval, err));
    SG_TRY_DONE(sg_function_call(eval, &(sg_function_input){.table = table}, &result, err));
    if (!result.n_rows)
        SG_DONE(sg_fail(err, SG_EINVAL, "there are no rows to evaluate"));
    if (is_weightless(&result.metrics))
        SG_DONE(sg_fail(err, SG_EINVAL, "there are no rows with a weight above zero to evaluate"));
    rc = own->json ? print_json(&result, err) : print_text(&result, err);
done:
    sg_function_result_release(&result);
    sg_estimator_free(estimator);
    sg_table_free(table);
    sg_model_free(model);
    return rc;
}

const sg_command sg_command_eval = {
    .name = "eval",
    .summary = "Print a model's metrics on labelled data.",
    .usage = "MODEL DATA... [--json] [options]",
    .example = "statgrove eval model.json examples/penguins.csv --json",
    .run = run,
    .state_size = sizeof(settings),
    .computes = true,
};
