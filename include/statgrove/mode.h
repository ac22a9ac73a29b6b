/* What heads and estimator functions have in common: a mode, and inputs by name. */
#ifndef STATGROVE_MODE_H
#define STATGROVE_MODE_H

#include <statgrove/tensor.h>

SG_BEGIN_DECLS

typedef enum { SG_MODE_TRAIN, SG_MODE_EVAL, SG_MODE_INFER } sg_mode;

/* "train", "eval" or "infer"; NULL for any other value. */
SG_API const char *sg_mode_name(sg_mode mode);
SG_API SG_NODISCARD sg_status sg_mode_parse(const char *name, sg_mode *out, sg_error *err);

typedef struct {
    const char *name;
    const sg_tensor *tensor;
} sg_named_input;

/* Borrowed for the call. {0} has none. */
typedef struct {
    const sg_named_input *items;
    size_t count;
} sg_named_inputs;

SG_API const sg_tensor *sg_named_inputs_find(sg_named_inputs inputs, const char *name); /* Or NULL. */

SG_END_DECLS
#endif
