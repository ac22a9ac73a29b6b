/* A model's metrics on a table: the values that training reports for the same rows. */
#ifndef SG_MODEL_EVALUATE_H
#define SG_MODEL_EVALUATE_H

#include "data/table.h"
#include "model/heads/evaluation.h"
#include "model/model.h"

/* Adds the table's rows to the evaluation, in one pass and in constant memory. */
SG_NODISCARD sg_status sg_model_evaluate(const sg_model *model, const sg_table *table, int n_threads,
                                         sg_evaluation *evaluation, sg_error *err);
/* Replaces the model's --metric, for evaluations that are made later. SG_EUSAGE for an unknown name. */
SG_NODISCARD sg_status sg_model_list_metrics(sg_model *model, const char *list, sg_error *err);

#endif
