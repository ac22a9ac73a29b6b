#include "common/kernels/traverse.h"

#include "common/base/memory.h"
#include "common/base/sort.h"

SG_INLINE void walk_as(const sg_walk_forest *forest, const float *rows, size_t row_stride, uint32_t depth,
                       uint32_t *ends, const bool categories)
{
    const sg_walk_forest in = *forest;
    size_t at[SG_WALKS];
    for (size_t i = 0; i < SG_WALKS; i++)
        at[i] = ends[i];
    for (uint32_t step = 0; step < depth; step++) {
#pragma GCC unroll 16
        for (size_t i = 0; i < SG_WALKS; i++) {
            const sg_walk_node *node = in.nodes + at[i];
            uint32_t bits = sg_float_bits(rows[i * row_stride + node->column]);
            size_t second = sg_float_of_bits(bits ^ node->sign) >= node->threshold;
            if (categories) {
                uint32_t bit = in.sets[at[i]].set_start + SG_MIN(bits, in.sets[at[i]].set_end);
                second |= in.set_bits[bit / 32] >> bit % 32 & 1;
            }
            at[i] = node->first + second;
        }
    }
    for (size_t i = 0; i < SG_WALKS; i++)
        ends[i] = (uint32_t)at[i];
}

SG_INLINE void walk(const sg_walk_forest *forest, const float *rows, size_t row_stride, uint32_t depth,
                    uint32_t *at)
{
    if (forest->sets)
        walk_as(forest, rows, row_stride, depth, at, true);
    else
        walk_as(forest, rows, row_stride, depth, at, false);
}
SG_KERNEL(sg_walk_kernel, sg_walk, walk,
          (const sg_walk_forest *forest, const float *rows, size_t row_stride, uint32_t depth, uint32_t *at),
          (forest, rows, row_stride, depth, at));
