#include "cli/scoring.h"
#include "common/model/score.h"

static sg_status write_predictions(const sg_scoring *in, sg_error *err)
{
    return sg_model_predict_csv(in->model, in->table, in->carry, in->n_threads, in->out, err);
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_cli_score(call, (sg_options){0}, write_predictions, err);
}

const sg_command sg_command_predict = {
    .name = "predict",
    .summary = "Write a model's prediction for each row, as CSV.",
    .usage = "MODEL DATA... [--output FILE] [--carry COL] [options]",
    .example = "statgrove predict model.json examples/penguins.csv --carry island --output predictions.csv",
    .run = run,
};
