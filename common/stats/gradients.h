/* The sum of an embedding or a dense parameter: the adds under the present stamp, kept as they came.
 *
 * They are summed only when a flush applies them, each key's exactly and with one rounding at the end. So
 * neither their order nor the way that they were batched changes a bit. */
#ifndef SG_STATS_GRADIENTS_H
#define SG_STATS_GRADIENTS_H

#include "common/base/blob.h"
#include "common/stats/row_table.h"

typedef struct {
    sg_kind kind;
    sg_embedding_config config;
    sg_blob **adds;             /* Each has rows alone, without their header. */
    size_t n_adds, n_rows;      /* Those that were merged. */
    size_t n_kept, n_kept_rows; /* With those that were only prepared. */
    size_t capacity;
} sg_gradients;

/* It shares the adds' bytes. NULL if memory is short. */
sg_gradients *sg_gradients_copy(const sg_gradients *gradients);
/* Updates each row that has a gradient, and counts a flush. False, and no change, if memory is short. */
bool sg_gradients_apply(const sg_gradients *gradients, sg_row_table *table);
/* What that takes for each row of gradients, beside the table. */
enum { SG_APPLY_ROW_BYTES = 40 };

static inline sg_float_rows sg_gradients_of_add(const sg_gradients *gradients, size_t add)
{
    sg_float_rows rows = {gradients->config.layout, 1 + gradients->config.rule->takes_hessians};
    sg_bytes bytes = sg_blob_bytes(gradients->adds[add]);
    rows.count = bytes.size / sg_float_rows_stride(&rows);
    rows.bytes = (uint8_t *)bytes.data;
    return rows;
}

#endif
