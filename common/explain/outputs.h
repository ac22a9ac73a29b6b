/* What a model's outputs are called in reports. */
#ifndef SG_EXPLAIN_OUTPUTS_H
#define SG_EXPLAIN_OUTPUTS_H

#include "common/model/model.h"

/* Replaces *out with the output's class, its label, or LABEL_N for one of a label's several; returns that, or
 * NULL if memory is short. */
const char *sg_output_name(const sg_model *model, size_t output, sg_buf *out);

#endif
