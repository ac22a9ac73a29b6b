/* A model's metrics on a table: the values that training reports for the same rows. */
#ifndef SG_MODEL_EVALUATE_H
#define SG_MODEL_EVALUATE_H

#include "common/data/table.h"
#include "common/heads/evaluation.h"
#include "common/model/model.h"

/* SG_ERANGE, naming the label and the rule, if one of the chunk's labels does not suit its head; *row is its
 * row. */
SG_NODISCARD sg_status sg_check_labels(const sg_objective *objective, const sg_chunk *chunk, size_t *row,
                                       sg_error *err);
/* Adds the table's rows to the evaluation, in one pass and in constant memory. */
SG_NODISCARD sg_status sg_model_evaluate(const sg_model *model, const sg_table *table, int n_threads,
                                         sg_evaluation *evaluation, sg_error *err);

#endif
