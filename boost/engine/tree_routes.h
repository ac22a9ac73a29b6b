/* Some splits of a tree, made ready once for all blocks: each as the set of bins that go left, in an order
 * that has parents first and otherwise reads each column once. */
#ifndef SG_BOOST_ENGINE_TREE_ROUTES_H
#define SG_BOOST_ENGINE_TREE_ROUTES_H

#include "boost/engine/row_block.h"
#include "boost/trees/grower.h"

typedef struct {
    uint32_t node, left; /* From sg_node_index. */
    uint32_t feature;
    uint32_t level; /* Splits of one level do not depend on each other. */
    size_t bins_at;
} sg_route_split;

/* Starts as {layout, place}. */
typedef struct {
    const sg_layout *layout;
    sg_tree_place place;
    const sg_tree *tree;
    sg_route_split *splits;
    size_t n_splits;
    sg_buf bins;
    uint64_t *keys;
    size_t splits_capacity, keys_capacity;
} sg_routes;

/* The splits of a batch's parents. It is not the root's batch. */
SG_NODISCARD sg_status sg_routes_of_batch(sg_routes *routes, const sg_tree *tree, const sg_batch *batch,
                                          sg_error *err);
/* All splits. `nodes` is from sg_tree_reachable. */
SG_NODISCARD sg_status sg_routes_of_tree(sg_routes *routes, const sg_tree *tree, const uint32_t *nodes,
                                         size_t n_nodes, sg_error *err);
void sg_routes_release(sg_routes *routes);

/* As sg_route takes them. */
static inline const uint32_t *sg_routes_bins(const sg_routes *routes, const sg_route_split *split)
{
    return (const uint32_t *)(routes->bins.data + split->bins_at);
}

#endif
