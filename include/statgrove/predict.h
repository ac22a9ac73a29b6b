/* Predictions for a whole table. Any number of threads may predict with one model at once. */
#ifndef STATGROVE_PREDICT_H
#define STATGROVE_PREDICT_H

#include <statgrove/data.h>
#include <statgrove/model.h>

SG_BEGIN_DECLS

/* Row i's predictions start at out[i * sg_model_n_outputs(model)], and `out` has room for max_rows rows.
 * Columns are matched by name if both sides have names, else by position. n_threads 0 means every processor.
 * Sets *n_rows, if that is not NULL, to the table's rows, even when they are too many, which is SG_ESHAPE. */
SG_API SG_NODISCARD sg_status sg_model_predict(const sg_model *model, const sg_table *table, int n_threads,
                                               double *out, size_t max_rows, size_t *n_rows, sg_error *err);

/* The same, but before the head's link: log odds, say, in place of probabilities. */
SG_API SG_NODISCARD sg_status sg_model_margins(const sg_model *model, const sg_table *table, int n_threads,
                                               double *out, size_t max_rows, size_t *n_rows, sg_error *err);
/* The leaf that each row reaches in each tree, as its index among that tree's nodes in the model's file. Row
 * i's start at out[i * sg_model_n_trees(model)]. The other arguments are as for sg_model_predict. */
SG_API SG_NODISCARD sg_status sg_model_leaves(const sg_model *model, const sg_table *table, int n_threads,
                                              int32_t *out, size_t max_rows, size_t *n_rows, sg_error *err);
/* Predicts for one row, given as a contiguous array of any real type with the features in the model's order.
 */
SG_API SG_NODISCARD sg_status sg_model_predict_row(const sg_model *model, const void *values, sg_dtype dtype,
                                                   size_t n_values, double *out, sg_error *err);

SG_END_DECLS
#endif
