/* `statgrove explain`: writes the SHAP values of each row. */
#include <string.h>

#include "cli/scoring.h"
#include "common/base/log.h"
#include "model/explain/explainer.h"

enum { MOST_FEATURES_SHOWN_IN_FULL = 10000 };

static const sg_option options[] = {
    {"features", SG_OPTION_TEXT, offsetof(sg_scoring_settings, features), "all|used", NULL,
     "Which features get a column: all, or those that the trees use. All, unless there are over 10,000."},
    {0},
};

static sg_status write_explanations(const sg_scoring *in, sg_error *err)
{
    const char *choice = in->settings->features;
    if (choice && strcmp(choice, "all") != 0 && strcmp(choice, "used") != 0)
        return sg_fail(err, SG_EUSAGE, "--features must be all or used");
    size_t n_features = sg_model_n_features(in->model);
    bool used = choice ? strcmp(choice, "used") == 0 : n_features > MOST_FEATURES_SHOWN_IN_FULL;
    if (used && !choice)
        sg_log(SG_LOG_WARNING, "only the %zu of %zu features that the trees use get a column; see --features",
               sg_model_used_features(in->model, NULL), n_features);
    return sg_model_explain_csv(in->model, in->table, used ? SG_EXPLAIN_USED : SG_EXPLAIN_ALL,
                                in->settings->carry, in->n_threads, in->out, err);
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_cli_score(call, options, write_explanations, err);
}

const sg_command sg_command_explain = {
    .name = "explain",
    .summary = "Write what each feature adds to each row's prediction (exact SHAP values), as CSV.",
    .usage = "MODEL DATA... [--output FILE] [--carry COL] [options]",
    .example = "statgrove explain model.json examples/penguins.csv --carry species --output shap.csv",
    .run = run,
    .state_size = sizeof(sg_scoring_settings),
    .computes = true,
};
