/* Why a model predicts what it does. Any number of threads may make these calls on one model at once. */
#ifndef STATGROVE_EXPLAIN_H
#define STATGROVE_EXPLAIN_H

#include <statgrove/data.h>
#include <statgrove/inspect.h>

SG_BEGIN_DECLS

typedef enum {
    SG_EXPLAIN_ALL,  /* A value for each of the model's features. */
    SG_EXPLAIN_USED, /* For those of sg_model_used_features alone; the others' would be 0. */
} sg_explain_features;

/* The values that one output of one row has: one for each chosen feature, then the base value. */
SG_API size_t sg_model_explain_width(const sg_model *model, sg_explain_features features);

/* Exact SHAP values (path-dependent TreeSHAP). Those of row i and output k start at
 * out[(i * sg_model_n_outputs(model) + k) * width], and add up to its margin: the prediction before the
 * head's link. The other arguments are as for sg_model_predict. */
SG_API SG_NODISCARD sg_status sg_model_explain(const sg_model *model, const sg_table *table,
                                               sg_explain_features features, int n_threads, double *out,
                                               size_t max_rows, size_t *n_rows, sg_error *err);

/* Writes a value for each feature; 0 for one that no tree uses. `kind` is "gain" or "cover", which are means
 * over the feature's splits, "total_gain", "total_cover", or "splits", their number. SG_EUSAGE for another.
 */
SG_API SG_NODISCARD sg_status sg_model_importances(const sg_model *model, const char *kind, double *out,
                                                   sg_error *err);

SG_END_DECLS
#endif
