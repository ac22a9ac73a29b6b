/* The table of export formats. */
#include "model/export/export.h"

#include "common/base/log.h"
#include "common/base/memory.h"
#include "data/text/text.h"

static const sg_export_format *const formats[] = {&sg_export_xgboost, &sg_export_xgboost_dense,
                                                  &sg_export_xgboost_sparse, &sg_export_xgboost_converted,
                                                  &sg_export_onnx};

sg_status sg_export_find(const char *name, const sg_export_format **out, sg_error *err)
{
    for (size_t i = 0; name && i < SG_COUNT(formats); i++) {
        *out = formats[i];
        if (strcmp(name, formats[i]->name) == 0)
            return SG_OK;
    }
    SG_SCOPED(sg_buf) known = {0};
    for (size_t i = 0; i < SG_COUNT(formats); i++)
        sg_buf_printf(&known, "%s%s (%s)", i ? ", " : "", formats[i]->name, formats[i]->help);
    const char *list = known.failed ? "" : (const char *)known.data;
    if (name)
        sg_error_set(err, SG_EUSAGE, "unknown format '%s'; the formats are %s", SG_SHOW_NAME(name), list);
    else
        sg_error_set(err, SG_EUSAGE, "give a --format: %s", list);
    return SG_EUSAGE;
}

sg_status sg_model_export(const sg_model *model, const char *format, const char *path, sg_error *err)
{
    const sg_export_format *found;
    SG_TRY(sg_export_find(format, &found, err));
    SG_SCOPED(sg_buf) text = {0}, notes = {0};
    SG_TRY(sg_error_wrap(err, found->write(model, &text, &notes, err), "cannot export as %s", format));
    SG_TRY(sg_buf_status(&notes, err));
    SG_TRY(sg_named_output_write(path, found->content, sg_buf_bytes(&text), err));
    for (char *rest = (char *)notes.data; rest && *rest;)
        sg_log(SG_LOG_WARNING, "%s", strsep(&rest, "\n"));
    return SG_OK;
}
