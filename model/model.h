/* The inside of a model. docs/reference/model-format.md describes its file. */
#ifndef SG_MODEL_MODEL_H
#define SG_MODEL_MODEL_H

#include <statgrove/model.h>

#include "model/heads/objective.h"
#include "model/tree.h"

enum { SG_MODEL_FORMAT_VERSION = 2 };

struct sg_model {
    sg_schema *schema;
    sg_params params; /* Those it was trained with. */
    sg_objective objective;
    sg_forest forest;   /* Compact trees, in the order in which they are summed. */
    json_t *validation; /* What tuning or cross-validation found, or NULL. */
    struct sg_predictor *predictor;
};

/* A model with no trees yet, and settings as sg_options_to_json gives them. It owns the schema even on
 * failure. */
SG_NODISCARD sg_status sg_model_new(sg_schema *schema, json_t *settings, sg_model **out, sg_error *err);
/* The settings as the file holds them. NULL if memory is short. */
json_t *sg_model_settings(const sg_model *model);
/* Appends the file's text. */
SG_NODISCARD sg_status sg_model_write(const sg_model *model, sg_buf *out, sg_error *err);
/* Appends "name":value, a comma and a line end, and releases the value. NULL counts as a lack of memory. */
void sg_put_json_member(sg_buf *out, const char *name, json_t *value);
/* What the file's "checksum" must be, given the text before that member. White space does not count. */
uint32_t sg_model_checksum(sg_bytes text);

/* Continued training may store a feature otherwise than the old model did, and may know more categories. The
 * old trees are then put in the new schema's terms, in which they predict as before. */

/* Appends, as sg_amounts in any order, the cuts that a new schema must have if it has any for the feature. */
void sg_model_list_cuts(const sg_model *model, size_t index, sg_buf *cuts);
/* The model takes the schema's cuts and categories. After a failure it is fit only to be freed. */
SG_NODISCARD sg_status sg_model_recode(sg_model *model, const sg_schema *schema, sg_error *err);

#endif
