/* The parts of XGBoost's JSON model. docs/export.md says how ours map to them. */
#ifndef SG_EXPORT_XGBOOST_PARTS_H
#define SG_EXPORT_XGBOOST_PARTS_H

#include "common/model/model.h"

/* Whether XGBoost's missing branch serves the entries that a sparse row leaves out, which we take as 0. */
typedef enum { SG_XGBOOST_MISSING_AS_MISSING, SG_XGBOOST_MISSING_AS_ZERO } sg_xgboost_missing;

/* With a point or an exponent: XGBoost refuses a whole number where it expects a float. */
void sg_xgboost_put_float(sg_buf *out, float value);

/* Each appends members of an object, with a comma after each but the forest's last. */

/* "gbtree_model_param", "iteration_indptr", "tree_info" and "trees". shifts[k] is added to the leaves of
 * output k's first tree. */
SG_NODISCARD sg_status sg_xgboost_put_forest(const sg_model *model, const double *shifts,
                                             sg_xgboost_missing missing, sg_buf *out, sg_error *err);
/* "attributes", "feature_names" and "feature_types". */
SG_NODISCARD sg_status sg_xgboost_put_columns(const sg_model *model, sg_xgboost_missing missing, sg_buf *out,
                                              sg_buf *notes, sg_error *err);
/* "cats", by which XGBoost recodes a data frame's categories. */
void sg_xgboost_put_categories(const sg_schema *schema, sg_buf *out);

/* Whether XGBoost gets the feature's categories as 64-bit integers, not as texts. */
bool sg_xgboost_has_integer_categories(const sg_feature *feature);

#endif
