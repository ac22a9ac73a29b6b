/* `statgrove predict`: writes the prediction for each row. */
#include "cli/scoring.h"
#include "model/predict/csv_output.h"

static const sg_option options[] = {
    {"leaves", SG_OPTION_FLAG, offsetof(sg_scoring_settings, leaves), NULL, NULL,
     "Write the leaf that the row reaches in each tree, as its index among that tree's nodes."},
    {0},
};

static sg_status write_predictions(const sg_scoring *in, sg_error *err)
{
    if (in->settings->leaves)
        return sg_model_leaves_csv(in->model, in->table, in->settings->carry, in->n_threads, in->out, err);
    sg_estimator *estimator;
    sg_estimator_function *infer;
    sg_status rc = sg_cli_bind_model(in->model, SG_MODE_INFER, in->n_threads, &estimator, &infer, err);
    if (rc == SG_OK)
        rc = sg_function_write_csv(infer, &(sg_function_input){.table = in->table},
                                   (const char *const *)in->settings->carry.items, in->settings->carry.count,
                                   in->out, err);
    sg_estimator_free(estimator);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_cli_score(call, options, write_predictions, err);
}

const sg_command sg_command_predict = {
    .name = "predict",
    .summary = "Write a model's prediction for each row, as CSV.",
    .usage = "MODEL DATA... [--output FILE] [--carry COL] [options]",
    .example = "statgrove predict model.json examples/penguins.csv --carry island --output predictions.csv",
    .run = run,
    .state_size = sizeof(sg_scoring_settings),
    .computes = true,
};
