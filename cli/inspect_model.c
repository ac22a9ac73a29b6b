#include <stdio.h>
#include <sys/stat.h>

#include "cli/inspect.h"
#include "common/data/text.h"
#include "common/explain/report.h"

bool sg_cli_looks_like_model(const char *path)
{
    struct stat about;
    FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char start[256];
    start[fread(start, 1, sizeof start - 1, file)] = '\0';
    fclose(file);
    const char *at = start + strspn(start, SG_BYTE_ORDER_MARK " \t\r\n");
    return *at == '{' && at[1 + strspn(at + 1, " \t\r\n")] == '"';
}

static sg_status print_tree(const sg_model *model, const char *tree, bool json, sg_error *err)
{
    size_t index;
    if (!sg_text_to_index(sg_string_of(tree), &index) || index >= model->forest.count)
        return sg_fail(err, SG_EUSAGE, "there is no tree '%s': the model has %zu, counted from 0",
                       SG_SHOW_NAME(tree), model->forest.count);
    json_t *report = sg_tree_report(model, index);
    return json ? sg_cli_print_json(report, err) : sg_cli_print_report(report, sg_tree_report_text, err);
}

static sg_status print_summary(const sg_model *model, bool json, sg_error *err)
{
    json_t *report = sg_model_report(model);
    return json ? sg_cli_print_json(report, err) : sg_cli_print_report(report, sg_model_report_text, err);
}

sg_status sg_cli_inspect_model(const sg_invocation *call, const char *tree, bool json, sg_error *err)
{
    sg_model *model;
    if (call->n_operands != 1)
        return sg_fail(err, SG_EUSAGE, "--tree needs one model");
    SG_TRY(sg_model_load(call->operands[0], &model, err));
    sg_status rc = tree ? print_tree(model, tree, json, err) : print_summary(model, json, err);
    sg_model_free(model);
    return rc;
}
