/* Reading a file as the model's training data was read, where the file itself shows no other way. */
#ifndef SG_FORMATS_TRAINING_LAYOUT_H
#define SG_FORMATS_TRAINING_LAYOUT_H

#include "data/io/source.h"
#include "data/schema/schema.h"

/* Sets those of the source's unset options that the schema remembers and that suit the file: its format,
 * encoding and layout. A stream is spooled if that takes a look at it. */
SG_NODISCARD sg_status sg_source_apply_training_layout(sg_source *source, const sg_schema *schema,
                                                       sg_error *err);

#endif
