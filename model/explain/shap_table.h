/* A table's SHAP values as CSV. */
#ifndef SG_MODEL_EXPLAIN_SHAP_TABLE_H
#define SG_MODEL_EXPLAIN_SHAP_TABLE_H

#include <stdio.h>

#include <statgrove/explain.h>

#include "common/base/options.h"

/* A header, then a line for each row: the carried columns, then for each output `shap_<feature>` for each
 * chosen feature, and `base`. With several outputs these are `shap_<output>_<feature>` and `base_<output>`.
 */
SG_NODISCARD sg_status sg_model_explain_csv(const sg_model *model, const sg_table *table,
                                            sg_explain_features features, sg_text_list carry, int n_threads,
                                            FILE *out, sg_error *err);

#endif
