/* Opens the model, the data and the output for predict, explain and eval. */
#include "cli/scoring.h"

#include <sys/stat.h>

#include "common/base/system.h"
#include "data/formats/output.h"
#include "data/table.h"

static const sg_option options[] = {
    {"output", SG_OPTION_TEXT, offsetof(sg_scoring_settings, output), "FILE", NULL,
     "Where to write, if not the standard output. .tsv, .gz and .zst are honoured."},
    {"carry", SG_OPTION_LIST, offsetof(sg_scoring_settings, carry), "COL", NULL,
     "A column, such as an id, to copy to the front of each line; may be repeated."},
    {"threads", SG_OPTION_INT, offsetof(sg_scoring_settings, threads), "N", NULL,
     "Threads; all processors unless set.", 0, 4096},
    {0},
};

const char *sg_cli_same_file(const char *output, char *const *inputs, size_t n_inputs)
{
    for (size_t i = 0; sg_is_object_url(output) && i < n_inputs; i++)
        if (strcmp(inputs[i], output) == 0)
            return inputs[i];
    struct stat to, from;
    if (!output || stat(output, &to) || !S_ISREG(to.st_mode))
        return NULL;
    for (size_t i = 0; i < n_inputs; i++)
        if (stat(inputs[i], &from) == 0 && from.st_dev == to.st_dev && from.st_ino == to.st_ino)
            return inputs[i];
    return NULL;
}

sg_status sg_cli_refuse_overwriting(const char *output, char *const *inputs, size_t n_inputs, sg_error *err)
{
    const char *input = sg_cli_same_file(output, inputs, n_inputs);
    return input ? sg_fail(err, SG_EUSAGE, "--output would replace the input %s", input) : SG_OK;
}

sg_status sg_cli_bind_model(const sg_model *model, sg_mode mode, int n_threads, sg_estimator **estimator,
                            sg_estimator_function **function, sg_error *err)
{
    char threads[16];
    snprintf(threads, sizeof threads, "%d", n_threads);
    SG_TRY(sg_estimator_new(model, (sg_settings){&(sg_setting){"threads", threads}, 1}, (sg_settings){0},
                            estimator, err));
    return sg_estimator_add_mode(*estimator, mode, NULL, function, err);
}

sg_status sg_cli_open_operands(const sg_invocation *call, const sg_data_options *data, sg_model **model,
                               sg_table **table, sg_error *err)
{
    if (call->n_operands < 2)
        return sg_fail(err, SG_EUSAGE, "name a model, then the data (- for the standard input)");
    SG_TRY(sg_model_load(call->operands[0], model, err));
    return sg_table_open(call->operands + 1, call->n_operands - 1, data, table, err);
}

sg_status sg_cli_score(sg_invocation *call, const sg_option *own, sg_scoring_writer *writer, sg_error *err)
{
    static const sg_option none[] = {{0}};
    sg_scoring_settings *settings = call->state;
    sg_options groups[] = {
        {options, settings}, {own ? own : none, settings}, sg_data_options_group(&settings->data)};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    sg_model *model = NULL;
    sg_table *table = NULL;
    sg_named_output output;
    sg_status rc;
    SG_TRY_DONE(sg_cli_open_operands(call, &settings->data, &model, &table, err));
    const sg_text_list *data = sg_table_paths(table);
    SG_TRY_DONE(sg_cli_refuse_overwriting(settings->output, call->operands, 1, err));
    SG_TRY_DONE(sg_cli_refuse_overwriting(settings->output, data->items, data->count, err));
    SG_TRY_DONE(sg_named_output_open(&output, settings->output, SG_CONTENT_CSV, err));
    sg_scoring scoring = {settings, model, table, sg_thread_count(settings->threads), output.stream};
    rc = sg_named_output_close(&output, writer(&scoring, err), err);
done:
    sg_table_free(table);
    sg_model_free(model);
    return rc;
}
