/* Walking trees for prediction. Many walks advance in step, so that their loads overlap. */
#ifndef SG_MODEL_PREDICT_WALK_KERNEL_H
#define SG_MODEL_PREDICT_WALK_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/cpu.h"

/* A row has a key for each column: 0 if the value is missing, else a number's sg_float_key or a category's
 * code plus 1. A walk goes to child `first`, or to the next node if its one test holds:
 * - the key is among the `count` from `least` on. These never include 0, so `first` takes missing values.
 * - the key, capped at set_end, has its bit set among those that start at set_start.
 * A leaf passes neither, and is its own first child. Its `least` is its index in the model's tree. */
typedef struct {
    uint32_t least, count, column, first;
} sg_walk_node;

typedef struct {
    uint32_t set_start, set_end;
} sg_walk_set;

typedef struct {
    const sg_walk_node *nodes;
    const sg_walk_set *sets; /* One for each node, or NULL if no split is by category. */
    const uint32_t *set_bits;
} sg_walk_forest;

/* Takes n walks from the nodes at[i] to their leaves, at most `depth` steps away.
 * Walk i reads the row at rows + i * row_stride. */
typedef void sg_walk_kernel(const sg_walk_forest *forest, const uint32_t *rows, size_t row_stride,
                            uint32_t depth, uint32_t *at, size_t n);
extern sg_walk_kernel *const sg_walk[SG_N_CPU_LEVELS];

#endif
