/* A model's binary form, for messages and checkpoints. The model file is JSON: see write_json.c. */
#ifndef SG_MODEL_BINARY_FORM_H
#define SG_MODEL_BINARY_FORM_H

#include "model/model.h"

/* Appends JSON as sized text, and releases it. NULL counts as a lack of memory. */
void sg_write_json(json_t *json, sg_buf *out);
SG_NODISCARD sg_status sg_read_json(sg_cursor *in, json_t **out, sg_error *err);
SG_NODISCARD sg_status sg_read_schema(sg_cursor *in, sg_schema **out, sg_error *err);

/* A model's definition is its settings and its schema. Reading one gives a model without trees. */
void sg_model_write_definition(const sg_model *model, sg_buf *out);
SG_NODISCARD sg_status sg_model_read_definition(sg_bytes written, sg_model **out, sg_error *err);

/* A whole model on its way to a caller's memory, which the file's text would take many times as long to
 * reach. `definition` is what sg_model_write_definition gave. *out is ready to predict, or NULL on failure.
 */
void sg_model_pack(const sg_model *model, sg_bytes definition, sg_buf *out);
SG_NODISCARD sg_status sg_model_unpack(sg_bytes packed, sg_model **out, sg_error *err);

#endif
