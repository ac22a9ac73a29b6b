#include <sys/stat.h>

#include "cli/command.h"
#include "common/base/file.h"
#include "common/base/system.h"
#include "common/data/table.h"
#include "common/model/score.h"

typedef struct {
    char *output;
    sg_text_list carry;
    int64_t threads;
} settings;

static const sg_option options[] = {
    {"output", SG_OPTION_TEXT, offsetof(settings, output), "FILE", NULL,
     "Where to write, if not the standard output."},
    {"carry", SG_OPTION_LIST, offsetof(settings, carry), "COL", NULL,
     "A column, such as an id, to copy in front of the predictions; may be repeated."},
    {"threads", SG_OPTION_INT, offsetof(settings, threads), "N", NULL, "Threads; all processors unless set.",
     0, 4096},
    {0},
};

static sg_status refuse_overwriting(const char *output, char *const *inputs, size_t n_inputs, sg_error *err)
{
    struct stat to, from;
    if (!output || stat(output, &to) || !S_ISREG(to.st_mode))
        return SG_OK;
    for (size_t i = 0; i < n_inputs; i++)
        if (stat(inputs[i], &from) == 0 && from.st_dev == to.st_dev && from.st_ino == to.st_ino)
            return sg_fail(err, SG_EUSAGE, "--output would replace the input %s", inputs[i]);
    return SG_OK;
}

static sg_status write_predictions(const sg_invocation *call, const sg_model *model, const sg_table *table,
                                   const settings *own, sg_error *err)
{
    sg_output output;
    SG_TRY(refuse_overwriting(own->output, call->operands, 1, err));
    SG_TRY(refuse_overwriting(own->output, sg_table_paths(table)->items, sg_table_paths(table)->count, err));
    SG_TRY(sg_output_open(&output, own->output, 0666, err));
    sg_status rc =
        sg_model_predict_csv(model, table, own->carry, sg_thread_count(own->threads), output.stream, err);
    return sg_output_close(&output, rc, err);
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings own = {0};
    sg_data_options data = {0};
    sg_options groups[] = {{options, &own}, sg_data_options_group(&data)};
    sg_model *model = NULL;
    sg_table *table = NULL;
    sg_status rc = sg_cli_parse(call, groups, SG_COUNT(groups), err);
    if (rc == SG_OK && call->n_operands < 2)
        rc = sg_fail(err, SG_EUSAGE, "name a model, then the data (- for the standard input)");
    if (rc == SG_OK)
        rc = sg_model_load(call->operands[0], &model, err);
    if (rc == SG_OK)
        rc = sg_table_open(call->operands + 1, call->n_operands - 1, &data, &table, err);
    if (rc == SG_OK)
        rc = write_predictions(call, model, table, &own, err);
    sg_table_free(table);
    sg_model_free(model);
    sg_cli_release(groups, SG_COUNT(groups));
    return rc;
}

const sg_command sg_command_predict = {
    .name = "predict",
    .summary = "Write a model's prediction for each row, as CSV.",
    .usage = "MODEL DATA... [--output FILE] [--carry COL] [options]",
    .example = "statgrove predict model.json examples/penguins.csv --carry island --output predictions.csv",
    .run = run,
};
