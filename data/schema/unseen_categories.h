/* Categories that a model never saw count as missing. A few are normal; many mean that the data is written
 * otherwise than in training, and the user must hear of it. */
#ifndef SG_DATA_SCHEMA_UNSEEN_CATEGORIES_H
#define SG_DATA_SCHEMA_UNSEEN_CATEGORIES_H

#include "data/schema/schema.h"

/* Starts as {0}. */
typedef struct {
    uint64_t n_rows;
    uint64_t *counts; /* For each feature; NULL while all are 0. */
} sg_unseen;

/* `listed` is what sg_rows_list_unseen wrote of so many rows. */
SG_NODISCARD sg_status sg_unseen_merge(sg_unseen *unseen, const sg_schema *schema, sg_bytes listed,
                                       uint64_t n_rows, sg_error *err);
/* Appends a sentence if some feature's share is unusual. `what` names the data. */
void sg_unseen_describe(const sg_unseen *unseen, const sg_schema *schema, const char *what, sg_buf *out);
void sg_unseen_release(sg_unseen *unseen);

#endif
