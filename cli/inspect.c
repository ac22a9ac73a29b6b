#include <stdio.h>

#include "cli/command.h"
#include "cli/inspect.h"
#include "common/base/given.h"
#include "common/base/system.h"
#include "data/profile/profile.h"

typedef struct {
    bool json;
    int64_t threads;
    char *tree;
} settings;

static const sg_option options[] = {
    {"json", SG_OPTION_FLAG, offsetof(settings, json), NULL, NULL, "Print JSON."},
    {"tree", SG_OPTION_TEXT, offsetof(settings, tree), "N", NULL,
     "Show this tree of a model, counted from 0."},
    {"threads", SG_OPTION_INT, offsetof(settings, threads), "N", NULL, "Threads; all processors unless set.",
     0, 4096},
    {0},
};

sg_status sg_cli_print_report(json_t *report, void (*to_text)(json_t *report, sg_buf *out), sg_error *err)
{
    sg_buf text = {0};
    if (report)
        to_text(report, &text);
    sg_status rc = report ? sg_buf_status(&text, err) : sg_fail_memory(err);
    if (rc == SG_OK)
        fwrite(text.data, 1, text.size, stdout);
    sg_buf_release(&text);
    json_decref(report);
    return rc;
}

static sg_status inspect_data(const sg_invocation *call, const sg_data_options *data, const settings *own,
                              sg_error *err)
{
    enum { MAX_SPARSE_LINES = 20 };
    sg_table *table = NULL;
    sg_profile *profile = NULL;
    sg_schema *schema = NULL;
    sg_status rc = sg_table_open(call->operands, call->n_operands, data, &table, err);
    if (rc == SG_OK)
        rc = sg_profile_table(table, sg_thread_count(own->threads), &profile, err);
    if (rc == SG_OK)
        rc = sg_profile_decide(profile, SG_LABEL_DESCRIBE, 0, &schema, err);
    if (rc == SG_OK) {
        size_t max_columns = schema->has_index_base && !own->json ? MAX_SPARSE_LINES : SIZE_MAX;
        json_t *report = sg_profile_report_columns(profile, schema, max_columns);
        rc = own->json ? sg_cli_print_json(report, err)
                       : sg_cli_print_report(report, sg_profile_report_text, err);
    }
    sg_schema_free(schema);
    sg_profile_free(profile);
    sg_table_free(table);
    return rc;
}

static sg_status run(sg_invocation *call, sg_error *err)
{
    settings own = {0};
    sg_data_options data = {0};
    uint64_t given_data = 0;
    sg_options groups[] = {{options, &own}, {sg_data_option_table, &data, &given_data}};
    sg_status rc = sg_cli_parse(call, groups, SG_COUNT(groups), err);
    bool is_model = own.tree || (call->n_operands == 1 && sg_cli_looks_like_model(call->operands[0]));
    if (rc == SG_OK && is_model)
        rc = sg_options_refuse(groups[1], NULL, "is for reading data, and this is a model", err);
    if (rc == SG_OK)
        rc = is_model ? sg_cli_inspect_model(call, own.tree, own.json, err)
                      : inspect_data(call, &data, &own, err);
    sg_cli_release(groups, SG_COUNT(groups));
    return rc;
}

const sg_command sg_command_inspect = {
    .name = "inspect",
    .summary = "Show a table's columns and classes, or a model's signature, importances and trees.",
    .usage = "DATA... [options]\n       statgrove inspect MODEL [--tree N] [--json]",
    .example =
        "statgrove inspect examples/penguins.csv --label species\n  statgrove inspect model.json --tree 0",
    .run = run,
};
