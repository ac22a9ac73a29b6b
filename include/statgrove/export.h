/* A model in another program's format. docs/guides/export.md says what each carries. */
#ifndef STATGROVE_EXPORT_H
#define STATGROVE_EXPORT_H

#include <statgrove/model.h>

SG_BEGIN_DECLS

/* `format` is "onnx", "xgboost", "xgboost-dense", "xgboost-sparse" or "xgboost-converted"; SG_EUSAGE for an
 * unknown one. SG_EINVAL, naming the part, for a model that the format cannot express. The file appears whole
 * or not at all. */
SG_API SG_NODISCARD sg_status sg_model_export(const sg_model *model, const char *format, const char *path,
                                              sg_error *err);

SG_END_DECLS
#endif
