/* A table's predictions as CSV or in a growing buffer. */
#ifndef SG_MODEL_PREDICT_PREDICT_TABLE_H
#define SG_MODEL_PREDICT_PREDICT_TABLE_H

#include <stdio.h>

#include <statgrove/predict.h>

#include "common/base/options.h"

/* Appends what sg_model_predict would give. */
SG_NODISCARD sg_status sg_model_predict_all(const sg_model *model, const sg_table *table, int n_threads,
                                            sg_buf *out, sg_error *err);
/* A header, then a line for each row: the carried columns, `prediction`, and `p_<class>` for each class. */
SG_NODISCARD sg_status sg_model_predict_csv(const sg_model *model, const sg_table *table, sg_text_list carry,
                                            int n_threads, FILE *out, sg_error *err);

#endif
