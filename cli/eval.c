#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "common/base/system.h"
#include "common/model/evaluate.h"

typedef struct {
    bool json;
    int64_t threads;
} settings;

static const sg_option options[] = {
    {"json", SG_OPTION_FLAG, offsetof(settings, json), NULL, NULL, "Print JSON."},
    {"threads", SG_OPTION_INT, offsetof(settings, threads), "N", NULL, "Threads; all processors unless set.",
     0, 4096},
    {0},
};

static sg_status print_metrics(sg_evaluation *evaluation, bool json, sg_error *err)
{
    uint64_t n_rows = sg_evaluation_n_rows(evaluation);
    if (!n_rows)
        return sg_fail(err, SG_EINVAL, "there are no rows to evaluate");
    double *values = malloc(sg_evaluation_n_metrics(evaluation) * sizeof *values);
    sg_status rc = values ? sg_evaluation_values(evaluation, values, err) : sg_fail_memory(err);
    if (rc == SG_OK && json) {
        rc = sg_cli_print_json(json_pack("{so sI}", "metrics", sg_evaluation_to_json(evaluation, values),
                                         "rows", (json_int_t)n_rows),
                               err);
    } else if (rc == SG_OK) {
        printf("%-10s %" PRIu64 "\n", "rows", n_rows);
        for (size_t i = 0; i < sg_evaluation_n_metrics(evaluation); i++)
            printf("%-10s %.6g\n", sg_evaluation_name(evaluation, i), values[i]);
    }
    free(values);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings own = {0};
    sg_data_options data = {0};
    sg_options groups[] = {{options, &own}, sg_data_options_group(&data)};
    sg_model *model = NULL;
    sg_table *table = NULL;
    sg_evaluation *evaluation = NULL;
    sg_status rc = sg_cli_parse(call, groups, SG_COUNT(groups), err);
    if (rc == SG_OK && call->n_operands < 2)
        rc = sg_fail(err, SG_EUSAGE, "name a model, then the data (- for the standard input)");
    if (rc == SG_OK)
        rc = sg_model_load(call->operands[0], &model, err);
    if (rc == SG_OK)
        rc = sg_table_open(call->operands + 1, call->n_operands - 1, &data, &table, err);
    if (rc == SG_OK)
        rc = sg_evaluation_new(&model->objective, SG_CPU_PORTABLE, &evaluation, err);
    if (rc == SG_OK)
        rc = sg_model_evaluate(model, table, sg_thread_count(own.threads), evaluation, err);
    if (rc == SG_OK)
        rc = print_metrics(evaluation, own.json, err);
    sg_evaluation_free(evaluation);
    sg_table_free(table);
    sg_model_free(model);
    sg_cli_release(groups, SG_COUNT(groups));
    return rc;
}

const sg_command sg_command_eval = {
    .name = "eval",
    .summary = "Print a model's metrics on labelled data.",
    .usage = "MODEL DATA... [--json] [options]",
    .example = "statgrove eval model.json examples/penguins.csv --json",
    .run = run,
};
