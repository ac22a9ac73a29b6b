/* A trained model. It never changes, so any number of threads may share one. */
#ifndef STATGROVE_MODEL_H
#define STATGROVE_MODEL_H

#include <stddef.h>

#include <statgrove/status.h>

SG_BEGIN_DECLS

typedef struct sg_model sg_model;

/* The caller owns *out, which is NULL on failure. SG_ECORRUPT for a damaged model, SG_EVERSION for a newer
 * one. */
SG_API SG_NODISCARD sg_status sg_model_load(const char *path, sg_model **out, sg_error *err);
SG_API SG_NODISCARD sg_status sg_model_parse(const char *json, size_t size, sg_model **out, sg_error *err);
/* The file appears whole or not at all. */
SG_API SG_NODISCARD sg_status sg_model_save(const sg_model *model, const char *path, sg_error *err);
SG_API void sg_model_free(sg_model *model); /* Accepts NULL. */

SG_API size_t sg_model_n_features(const sg_model *model);
/* Values that a prediction has: 1 for a number or for the probability of the second of two classes, else a
 * probability for each class. */
SG_API size_t sg_model_n_outputs(const sg_model *model);

SG_END_DECLS
#endif
