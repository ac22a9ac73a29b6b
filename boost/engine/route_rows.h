/* Sending a block's rows down a tree. Each node's rows are a segment of the block's order, and a split
 * partitions that segment in place, so a block's work stays in one core's cache. */
#ifndef SG_BOOST_ENGINE_ROUTE_ROWS_H
#define SG_BOOST_ENGINE_ROUTE_ROWS_H

#include "boost/engine/row_block.h"
#include "boost/engine/tree_routes.h"
#include "boost/kernels/partition.h"

/* One for each thread. Starts zeroed, but for the first two members. */
typedef struct {
    const sg_setup *setup;
    sg_cpu_level cpu;
    sg_partition_scratch scratch;
    uint8_t flags[SG_CHUNK_MAX_ROWS]; /* All zero between calls. */
    uint8_t bins[SG_CHUNK_MAX_ROWS];

} sg_router;

/* Puts the rows that sg_sample_rows drew, or else all, into the roots of so many trees. */
SG_NODISCARD sg_status sg_route_start(sg_router *router, sg_row_block *block, uint32_t n_trees,
                                      sg_error *err);
/* Puts all rows into the root of a tree that did not grow on them. */
SG_NODISCARD sg_status sg_route_start_all(sg_row_block *block, sg_tree_place tree, sg_error *err);
/* Makes those of the splits that the block has not made yet. */
SG_NODISCARD sg_status sg_route_along(sg_router *router, sg_row_block *block, const sg_routes *routes,
                                      sg_error *err);
/* Sends all rows along a whole tree's routes, and adds the leaves to the margins. `nodes` is from
 * sg_tree_reachable. */
SG_NODISCARD sg_status sg_route_finish(sg_router *router, sg_row_block *block, const sg_routes *routes,
                                       const uint32_t *nodes, size_t n_nodes, sg_error *err);

/* The bins of a segment's rows, for a feature with up to 256. Valid until the router's next use. */
const uint8_t *sg_route_read_bins(sg_router *router, const sg_row_block *block, uint32_t feature,
                                  sg_segment segment);

#endif
