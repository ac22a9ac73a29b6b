/* Walks many rows down a tree in step. */
#include "model/predict/walk_kernel.h"

#include "common/base/memory.h"

SG_INLINE void walk_as(const sg_walk_forest *forest, const uint32_t *rows, size_t row_stride, uint32_t depth,
                       uint32_t *restrict at, size_t n, const bool categories)
{
    const sg_walk_forest in = *forest;
    for (uint32_t step = 0; step < depth; step++) {
        const uint32_t *row = rows;
#pragma GCC unroll 4
        for (size_t i = 0; i < n; i++, row += row_stride) {
            size_t index = at[i];
            __asm__("" : "+r"(index)); /* Keeps the vectorizer out: gathers are slower than these loads. */
            const sg_walk_node *node = in.nodes + index;
            uint32_t key = row[node->column], next = node->first + (key - node->least < node->count);
            if (categories) {
                uint32_t bit = in.sets[index].set_start + SG_MIN(key, in.sets[index].set_end);
                next += in.set_bits[bit / 32] >> bit % 32 & 1;
            }
            at[i] = next;
        }
    }
}

SG_INLINE void walk(const sg_walk_forest *forest, const uint32_t *rows, size_t row_stride, uint32_t depth,
                    uint32_t *at, size_t n)
{
    if (forest->sets)
        walk_as(forest, rows, row_stride, depth, at, n, true);
    else
        walk_as(forest, rows, row_stride, depth, at, n, false);
}
SG_KERNEL(sg_walk_kernel, sg_walk, walk,
          (const sg_walk_forest *forest, const uint32_t *rows, size_t row_stride, uint32_t depth,
           uint32_t *at, size_t n),
          (forest, rows, row_stride, depth, at, n));
