/* The parts of XGBoost's JSON model. docs/reference/xgboost-export.md says how ours map to them. */
#ifndef SG_MODEL_EXPORT_XGBOOST_PARTS_H
#define SG_MODEL_EXPORT_XGBOOST_PARTS_H

#include "model/model.h"

/* Whether XGBoost's missing branch serves the entries that a sparse row leaves out, which we take as 0. */
typedef enum { SG_XGBOOST_MISSING_AS_MISSING, SG_XGBOOST_MISSING_AS_ZERO } sg_xgboost_missing;

/* A feature's categories, in the order of XGBoost's codes. */
typedef struct {
    size_t count;
    const char **texts;
    bool integers; /* XGBoost gets them as 64-bit integers, not as texts. */
    /* XGBoost takes a column of plain numbers for codes. So where the categories are small whole numbers,
     * each is its own code, and this has that for each of our codes. Else it is NULL, and the codes are ours.
     */
    uint32_t *values;
} sg_xgboost_categories;

typedef struct {
    const sg_model *model;
    sg_xgboost_missing missing;
    sg_xgboost_categories *categories; /* By feature. */
    bool *recoded; /* By feature: XGBoost must get its values as we store them, not raw. */
    sg_pool pool;
} sg_xgboost_export;

/* Each fills in its member. */
SG_NODISCARD sg_status sg_xgboost_find_recoded(sg_xgboost_export *export, sg_error *err);
SG_NODISCARD sg_status sg_xgboost_find_categories(sg_xgboost_export *export, sg_error *err);
/* SG_EINVAL if XGBoost would score rows like the training data otherwise than we do, and not notice. */
SG_NODISCARD sg_status sg_xgboost_check_raw_rows(const sg_xgboost_export *export, sg_error *err);

float sg_xgboost_threshold(const sg_xgboost_export *export, const sg_tree_node *split);
/* With a point or an exponent: XGBoost refuses a whole number where it expects a float. */
void sg_xgboost_put_float(sg_buf *out, float value);

/* Each appends members of an object, with a comma after each but the forest's last. */

/* "gbtree_model_param", "iteration_indptr", "tree_info" and "trees". shifts[k] is added to the leaves of
 * output k's first tree. */
SG_NODISCARD sg_status sg_xgboost_put_forest(const sg_xgboost_export *export, const double *shifts,
                                             sg_buf *out, sg_error *err);
/* "attributes", "feature_names" and "feature_types". */
SG_NODISCARD sg_status sg_xgboost_put_columns(const sg_xgboost_export *export, sg_buf *out, sg_buf *notes,
                                              sg_error *err);
/* "cats", by which XGBoost recodes a data frame's categories. */
void sg_xgboost_put_categories(const sg_xgboost_export *export, sg_buf *out);

#endif
