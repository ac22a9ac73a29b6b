/* Sending a block's rows down a tree. Each node's rows are a segment of the block's order, and a split
 * partitions that segment in place, so a block's work stays in one core's cache. */
#ifndef SG_ENGINE_ROUTING_H
#define SG_ENGINE_ROUTING_H

#include "common/kernels/partition.h"
#include "worker/engine/block.h"

/* One for each thread. Starts zeroed, but for the first two members. */
typedef struct {
    const sg_plan *plan;
    sg_cpu_level cpu;
    uint16_t rows[SG_CHUNK_MAX_ROWS + SG_PARTITION_SLACK];
    uint8_t flags[SG_CHUNK_MAX_ROWS]; /* All zero between calls. */
    uint32_t bins[SG_MAX_CATEGORIES / 32 + 16];
} sg_router;

/* Puts the rows that this round samples, or with NULL all, into the root. */
SG_NODISCARD sg_status sg_route_start(sg_router *router, sg_block *block, const uint64_t *round,
                                      sg_error *err);
/* Splits the rows of a node that has its segment. */
SG_NODISCARD sg_status sg_route_split(sg_router *router, sg_block *block, const sg_tree *tree, uint32_t node,
                                      sg_error *err);
/* Routes whatever of the root's rows is not routed yet. `nodes` is from sg_tree_reachable. */
SG_NODISCARD sg_status sg_route_rest(sg_router *router, sg_block *block, const sg_tree *tree,
                                     const uint32_t *nodes, size_t n_nodes, sg_error *err);
/* The same for all rows, and adds the leaves to the margins. */
SG_NODISCARD sg_status sg_route_finish(sg_router *router, sg_block *block, const sg_tree *tree,
                                       const uint32_t *nodes, size_t n_nodes, sg_error *err);

#endif
