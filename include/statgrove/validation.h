/* What training with the option "tune" or "folds" found on held-out rows. */
#ifndef STATGROVE_VALIDATION_H
#define STATGROVE_VALIDATION_H

#include <stdint.h>

#include <statgrove/data.h>
#include <statgrove/model.h>

SG_BEGIN_DECLS

/* The member "validation" of the model's file, as JSON: the settings that were chosen and the loss to expect,
 * or each metric's mean and spread over the folds. It is "null" for any other model. The caller owns *text,
 * which is NULL on failure, and frees it with sg_text_free. */
SG_API SG_NODISCARD sg_status sg_model_validation(const sg_model *model, char **text, sg_error *err);

/* As sg_model_predict, for a model that was trained with "folds" and the table that it was trained on, labels
 * included: predicts each row with the trees of the fit that held it out. Unless `folds` is NULL it gets each
 * row's fold, from 0. The earliest rows of folds by time are in none: theirs is -1, and they get NaN. */
SG_API SG_NODISCARD sg_status sg_model_predict_out_of_fold(const sg_model *model, const sg_table *table,
                                                           int n_threads, double *out, int32_t *folds,
                                                           size_t max_rows, size_t *n_rows, sg_error *err);

SG_END_DECLS
#endif
