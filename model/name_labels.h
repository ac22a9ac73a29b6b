/* The names of a label and its classes, as they wait for the model or travel with its job. */
#ifndef SG_MODEL_NAME_LABELS_H
#define SG_MODEL_NAME_LABELS_H

#include "model/model.h"

/* The arguments are those of sg_training_name_label. */
SG_NODISCARD sg_status sg_label_names_write(const char *name, const char *const *classes, size_t n_classes,
                                            const char *class_type, sg_buf *out, sg_error *err);
/* `names` may be empty. After a failure the model is fit only to be freed. */
SG_NODISCARD sg_status sg_label_names_apply(sg_bytes names, sg_model *model, sg_error *err);

#endif
