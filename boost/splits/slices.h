/* How the search of a batch of nodes is divided among reducers. Each gets whole nodes, in turn. If there are
 * more reducers than nodes, a node is first cut into slices: runs of its histogram's sections. */
#ifndef SG_BOOST_SPLITS_SLICES_H
#define SG_BOOST_SPLITS_SLICES_H

#include <stdint.h>

#include "common/base/memory.h"

typedef struct {
    size_t n_nodes, n_sections, n_parts;
} sg_slicing;

typedef struct {
    uint32_t node, first_section, end_section;
} sg_slice;

static inline size_t sg_slices_per_node(sg_slicing slicing)
{
    return SG_MIN(SG_CEIL_DIV(slicing.n_parts, slicing.n_nodes), slicing.n_sections);
}

/* Slices are numbered node by node, and slice i belongs to part i % n_parts. */
static inline sg_slice sg_slice_at(sg_slicing slicing, size_t index)
{
    size_t n = sg_slices_per_node(slicing), i = index % n;
    return (sg_slice){(uint32_t)(index / n), (uint32_t)(slicing.n_sections * i / n),
                      (uint32_t)(slicing.n_sections * (i + 1) / n)};
}

static inline size_t sg_slice_with(sg_slicing slicing, size_t node, size_t section)
{
    size_t n = sg_slices_per_node(slicing);
    return node * n + ((section + 1) * n - 1) / slicing.n_sections;
}

#endif
