/* Continued training may store a feature otherwise than the old model did, and may know more categories. The
 * old trees are then put in the new schema's terms, in which they predict as before. */
#ifndef SG_MODEL_RECODE_H
#define SG_MODEL_RECODE_H

#include "model/model.h"

/* Appends, as sg_amounts in any order, the cuts that a new schema must have if it has any for the feature. */
void sg_model_list_cuts(const sg_model *model, size_t index, sg_buf *cuts);
/* The model takes the schema's cuts and categories. After a failure it is fit only to be freed. */
SG_NODISCARD sg_status sg_model_recode(sg_model *model, const sg_schema *schema, sg_error *err);

#endif
