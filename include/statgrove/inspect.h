/* What a model takes and gives. Texts are UTF-8 and live as long as the model. An index out of range gives
 * NULL or 0. */
#ifndef STATGROVE_INSPECT_H
#define STATGROVE_INSPECT_H

#include <stdbool.h>
#include <stdint.h>

#include <statgrove/model.h>

SG_BEGIN_DECLS

/* If not, the features are called f0, f1, ... and are matched by position. */
SG_API bool sg_model_has_names(const sg_model *model);
SG_API const char *sg_model_feature_name(const sg_model *model, size_t feature);
/* "number", "date", "category" or "ordered". */
SG_API const char *sg_model_feature_kind(const sg_model *model, size_t feature);
SG_API size_t sg_model_n_categories(const sg_model *model, size_t feature);
SG_API const char *sg_model_category(const sg_model *model, size_t feature, size_t code);
/* Returns how many features the trees split on, and lists them in rising order unless `out` is NULL. */
SG_API size_t sg_model_used_features(const sg_model *model, uint32_t *out);

/* Each label has a head. */
SG_API size_t sg_model_n_labels(const sg_model *model);
SG_API const char *sg_model_label(const sg_model *model, size_t label);
SG_API const char *sg_model_head_name(const sg_model *model, size_t label);
/* 0 unless the label holds classes. They are ordered by value. */
SG_API size_t sg_model_n_classes(const sg_model *model);
SG_API const char *sg_model_class(const sg_model *model, size_t index);
/* What sg_model_set_class_type noted, or NULL. */
SG_API const char *sg_model_class_type(const sg_model *model);
/* The markers of missing values that training was given. The model applies them to whatever it scores. */
SG_API size_t sg_model_n_missing(const sg_model *model);
SG_API const char *sg_model_missing(const sg_model *model, size_t index);
SG_API size_t sg_model_n_trees(const sg_model *model);
SG_API size_t sg_model_n_rounds(const sg_model *model);
/* A copy with only so many rounds. The caller owns *out, which is NULL on failure. */
SG_API SG_NODISCARD sg_status sg_model_first_rounds(const sg_model *model, size_t n_rounds, sg_model **out,
                                                    sg_error *err);

/* For a model that was trained on an array of labels, and that no other thread has yet: names its label, its
 * classes, or both. Either may be NULL. After a failure the model is fit only to be freed. */
SG_API SG_NODISCARD sg_status sg_model_name_label(sg_model *model, const char *name,
                                                  const char *const *classes, size_t n_classes,
                                                  sg_error *err);

/* For such a model too: notes in its file what its classes were before they became text, such as "text" for
 * classes that look like numbers. NULL takes the note back. */
SG_API SG_NODISCARD sg_status sg_model_set_class_type(sg_model *model, const char *type, sg_error *err);

/* The text of the model's file, for sg_model_parse. A NUL follows its *size bytes. The caller owns *text,
 * which is NULL on failure, and frees it with sg_text_free. */
SG_API SG_NODISCARD sg_status sg_model_to_json(const sg_model *model, char **text, size_t *size,
                                               sg_error *err);
SG_API void sg_text_free(char *text); /* Accepts NULL. */

SG_END_DECLS
#endif
