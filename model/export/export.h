/* The formats that a model can be written in. Each is a row of a table. */
#ifndef SG_MODEL_EXPORT_EXPORT_H
#define SG_MODEL_EXPORT_EXPORT_H

#include <statgrove/export.h>

#include "data/formats/output.h"

typedef struct {
    const char *name, *help;
    /* Appends to `notes` a line for each thing that those who score rows must do. */
    sg_status (*write)(const sg_model *model, sg_buf *out, sg_buf *notes, sg_error *err);
    sg_content content;
} sg_export_format;

extern const sg_export_format sg_export_xgboost, sg_export_xgboost_dense, sg_export_xgboost_sparse,
    sg_export_xgboost_converted, sg_export_onnx;

/* SG_EUSAGE, with the known formats, for an unknown name or NULL. */
SG_NODISCARD sg_status sg_export_find(const char *name, const sg_export_format **out, sg_error *err);

#endif
