#include <sys/stat.h>

#include "cli/inspect.h"
#include "data/io/input.h"
#include "model/explain/report.h"

/* One JSON object is taken for a model. An object on each line is data, if not of a format that we read. */
bool sg_cli_looks_like_model(const char *path)
{
    struct stat about;
    if (stat(path, &about) || !S_ISREG(about.st_mode))
        return false;
    sg_buf start = {0};
    sg_status rc =
        sg_input_read_file(path, 0, &start, NULL); /* It stops at the first piece past the limit. */
    sg_buf_put(&start, "", 1);
    const char *at = (rc == SG_OK || rc == SG_ELIMIT) && !start.failed ? (const char *)start.data : "";
    at += strspn(at, SG_BYTE_ORDER_MARK " \t\r\n");
    bool is_model = *at == '{' && at[1 + strspn(at + 1, " \t\r\n")] == '"' && !strstr(at, "}\n{") &&
                    !strstr(at, "}\r\n{");
    sg_buf_release(&start);
    return is_model;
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
