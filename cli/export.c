/* `statgrove export`: writes a model in another program's format. */
#include "model/export/export.h"

#include <unistd.h>

#include "cli/scoring.h"

typedef struct {
    char *format, *output;
} settings;

static const sg_option options[] = {
    {"format", SG_OPTION_TEXT, offsetof(settings, format), "NAME", NULL,
     "onnx or xgboost; or xgboost-dense, xgboost-sparse or xgboost-converted, to say which rows it will "
     "score."},
    {"output", SG_OPTION_TEXT, offsetof(settings, output), "FILE", NULL,
     "Where to write, if not the standard output. XGBoost wants a name that ends in .json."},
    {0},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings *own = call->state;
    SG_TRY(sg_cli_parse(call, &(sg_options){options, own}, 1, err));
    const sg_export_format *format;
    sg_model *model;
    if (call->n_operands != 1)
        return sg_fail(err, SG_EUSAGE, "name one model");
    SG_TRY(sg_export_find(own->format, &format, err));
    if (format->content == SG_CONTENT_ONNX && !own->output && isatty(STDOUT_FILENO))
        return sg_fail(err, SG_EUSAGE, "ONNX is not text: give --output FILE");
    SG_TRY(sg_cli_refuse_overwriting(own->output, call->operands, 1, err));
    SG_TRY(sg_model_load(call->operands[0], &model, err));
    sg_status rc = sg_model_export(model, format->name, own->output, err);
    sg_model_free(model);
    return rc;
}

const sg_command sg_command_export = {
    .name = "export",
    .summary = "Write a model in another program's format.",
    .usage = "MODEL --format onnx|xgboost [--output FILE]",
    .example = "statgrove export model.json --format xgboost --output xgboost.json",
    .run = run,
    .state_size = sizeof(settings),
};
