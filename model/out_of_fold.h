/* A model that was trained on folds is the mean of their fits: they take turns round by round, each with its
 * leaves divided by their number. So the fits can be taken out again, to predict the rows that they held out.
 */
#ifndef SG_MODEL_OUT_OF_FOLD_H
#define SG_MODEL_OUT_OF_FOLD_H

#include <stdio.h>

#include <statgrove/data.h>

#include "model/model.h"

/* Appends copies of so many trees, with their leaves multiplied. */
SG_NODISCARD sg_status sg_forest_add_scaled(sg_forest *forest, const sg_tree *trees, size_t n_trees,
                                            double factor, sg_error *err);
/* A header, then a line for each row: `fold`, and the columns of `statgrove predict`. */
SG_NODISCARD sg_status sg_model_out_of_fold_csv(const sg_model *model, const sg_table *table, int n_threads,
                                                FILE *out, sg_error *err);

#endif
