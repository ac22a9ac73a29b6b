/* `statgrove inspect`: describes a table or a model. */
#include <sys/stat.h>

#include "cli/command.h"
#include "common/base/system.h"
#include "data/io/input.h"
#include "data/profile/profile.h"
#include "model/explain/report.h"

typedef struct {
    bool json;
    int64_t threads;
    char *tree;
    sg_data_options data;
} settings;

static const sg_option options[] = {
    {"json", SG_OPTION_FLAG, offsetof(settings, json), NULL, NULL, "Print JSON."},
    {"tree", SG_OPTION_TEXT, offsetof(settings, tree), "N", NULL,
     "Show this tree of a model, counted from 0."},
    {"threads", SG_OPTION_INT, offsetof(settings, threads), "N", NULL, "Threads; all processors unless set.",
     0, 4096},
    {0},
};

/* Releases the report. NULL counts as a lack of memory. */
static sg_status print_report(json_t *report, bool json, void (*to_text)(json_t *, sg_buf *), sg_error *err)
{
    if (json || !report)
        return sg_cli_print_json(report, err);
    sg_buf text = {0};
    to_text(report, &text);
    json_decref(report);
    return sg_cli_print_text(&text, err);
}

/* One JSON object is taken for a model. An object on each line is data, if not of a format that we read. */
static bool looks_like_model(const char *path)
{
    struct stat about;
    if (!sg_is_object_url(path) && (stat(path, &about) || !S_ISREG(about.st_mode)))
        return false;
    SG_SCOPED(sg_buf) start = {0};
    sg_status rc =
        sg_input_read_file(path, 0, &start, NULL); /* It stops at the first piece past the limit. */
    sg_buf_put(&start, "", 1);
    const char *at = (rc == SG_OK || rc == SG_ELIMIT) && !start.failed ? (const char *)start.data : "";
    at += strspn(at, SG_BYTE_ORDER_MARK " \t\r\n");
    return *at == '{' && at[1 + strspn(at + 1, " \t\r\n")] == '"' && !strstr(at, "}\n{") &&
           !strstr(at, "}\r\n{");
}

static sg_status inspect_model(const sg_invocation *call, const settings *own, sg_error *err)
{
    sg_model *model;
    if (call->n_operands != 1)
        return sg_fail(err, SG_EUSAGE, "--tree needs one model");
    SG_TRY(sg_model_load(call->operands[0], &model, err));
    size_t index;
    sg_status rc;
    if (!own->tree)
        rc = print_report(sg_model_report(model), own->json, sg_model_report_text, err);
    else if (sg_text_to_index(sg_string_of(own->tree), &index) && index < model->forest.count)
        rc = print_report(sg_tree_report(model, index), own->json, sg_tree_report_text, err);
    else
        rc = sg_fail(err, SG_EUSAGE, "there is no tree '%s': the model has %zu, counted from 0",
                     SG_SHOW_NAME(own->tree), model->forest.count);
    sg_model_free(model);
    return rc;
}

static sg_status inspect_data(const sg_invocation *call, const settings *own, sg_error *err)
{
    enum { MAX_SPARSE_LINES = 20 };
    sg_table *table = NULL;
    sg_profile *profile = NULL;
    sg_schema *schema = NULL;
    sg_status rc;
    SG_TRY_DONE(sg_table_open(call->operands, call->n_operands, &own->data, &table, err));
    SG_TRY_DONE(sg_profile_table(table, sg_thread_count(own->threads), &profile, err));
    SG_TRY_DONE(sg_profile_infer_schema(profile, SG_LABEL_DESCRIBE, 0, &schema, err));
    size_t max_columns = schema->has_index_base && !own->json ? MAX_SPARSE_LINES : SIZE_MAX;
    json_t *report = sg_profile_report_columns(profile, schema, max_columns);
    rc = print_report(report, own->json, sg_profile_report_text, err);
done:
    sg_schema_free(schema);
    sg_profile_free(profile);
    sg_table_free(table);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings *own = call->state;
    uint64_t given_data = 0;
    sg_options groups[] = {{options, own}, {sg_data_option_table, &own->data, &given_data}};
    SG_TRY(sg_cli_parse(call, groups, SG_COUNT(groups), err));
    if (!own->tree && (call->n_operands != 1 || !looks_like_model(call->operands[0])))
        return inspect_data(call, own, err);
    SG_TRY(sg_options_refuse(groups[1], NULL, "is for reading data, and this is a model", err));
    return inspect_model(call, own, err);
}

const sg_command sg_command_inspect = {
    .name = "inspect",
    .summary = "Show a table's columns and classes, or a model's signature, importances and trees.",
    .usage = "DATA... [options]\n       statgrove inspect MODEL [--tree N] [--json]",
    .example =
        "statgrove inspect examples/penguins.csv --label species\n  statgrove inspect model.json --tree 0",
    .run = run,
    .state_size = sizeof(settings),
};
