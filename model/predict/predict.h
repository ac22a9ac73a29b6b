/* Predictions for chunks of rows. Any number of threads may predict with one model at once. */
#ifndef SG_MODEL_PREDICT_PREDICT_H
#define SG_MODEL_PREDICT_PREDICT_H

#include "model/model.h"

/* A model's trees, laid out for walking. Every model that users get has one. */
typedef struct sg_predictor sg_predictor;

/* The trees must pass sg_tree_check. */
SG_NODISCARD sg_status sg_predictor_new(const sg_model *model, sg_predictor **out, sg_error *err);
void sg_predictor_free(sg_predictor *predictor);

size_t sg_rows_worth_a_thread(const sg_model *model);
/* Each thread's share of the rows, if it is sooner walked than a whole block is predicted; else 0. */
size_t sg_short_run_rows(const sg_model *model, size_t n_rows, int n_threads);

/* They are the very bits that training reached. */
SG_NODISCARD sg_status sg_predict_margins(const sg_model *model, const sg_chunk *chunk, sg_margins margins,
                                          sg_error *err);
/* Row i's predictions start at out[i * sg_model_n_outputs(model)]. */
SG_NODISCARD sg_status sg_predict_chunk(const sg_model *model, const sg_chunk *chunk, double *out,
                                        sg_error *err);
/* Row i's leaves start at out[i * the number of trees]. */
SG_NODISCARD sg_status sg_predict_leaves(const sg_model *model, const sg_chunk *chunk, int32_t *out,
                                         sg_error *err);
/* Whether a row of this type needs nothing of a table: no category looked up, and no offset. */
bool sg_is_plain_row(const sg_model *model, sg_dtype dtype, size_t n_values);
/* For such a row. It reads only the values that the trees use. */
SG_NODISCARD sg_status sg_predict_plain_row(const sg_model *model, const void *values, sg_dtype dtype,
                                            double *out, sg_error *err);
/* For a model with classes: the index of the likeliest, from a row's predictions. */
size_t sg_predicted_class(const sg_model *model, const double *predictions);

#endif
