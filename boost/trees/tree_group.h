/* The trees of a round that grow together on a cluster, so that they share their round trips. One step
 * searches the next batch of each. The trainer grows them, and each worker follows in a group of its own. */
#ifndef SG_BOOST_TREES_TREE_GROUP_H
#define SG_BOOST_TREES_TREE_GROUP_H

#include "boost/splits/summaries.h"
#include "boost/trees/grower.h"

/* How much one step may search. */
typedef struct {
    uint32_t n_trees, n_nodes;
} sg_group_limits;

/* Starts as {0}. */
typedef struct {
    const sg_setup *setup;
    sg_group_limits limits;
    uint32_t n_trees;
    const sg_pair *quanta; /* By tree and plane. */

    /* By tree. */
    sg_grower **growers;
    sg_batch *batches;        /* Empty once the tree is finished. */
    sg_tree *received;        /* A worker's copies, with the splits that it has been told. */
    sg_expansion *expansions; /* Of a worker's batches. */

    /* By node, through all the batches. */
    size_t n_nodes;
    sg_node_rules *rules;
    uint32_t *node_trees;
    float *mean_gradients; /* And by output. */
    sg_pair *own_totals;   /* And by plane: of a worker's rows. */
    sg_pool pool;
} sg_tree_group;

/* For a worker with so many rows: as many trees as have room for whole levels in a step, and for their
 * histograms in its budget. One at least. If its rows do not fit in memory, each node of a step needs a
 * histogram. */
sg_group_limits sg_group_limits_of(const sg_setup *setup, uint64_t n_rows, bool rows_fit,
                                   uint64_t histogram_budget_bytes);
/* No worker's are greater. */
static inline sg_group_limits sg_greatest_group_limits(const sg_setup *setup)
{
    return sg_group_limits_of(setup, 0, true, UINT64_MAX);
}
void sg_group_limits_write(sg_group_limits limits, sg_buf *out);
/* Lowers the limits to those that it reads. */
void sg_group_limits_merge(sg_group_limits *limits, sg_cursor *in);

/* Starts the tree with this number, and as many more of its round as the limits allow. The set-up and the
 * quanta are borrowed. */
SG_NODISCARD sg_status sg_tree_group_start(sg_tree_group *group, const sg_setup *setup,
                                           sg_group_limits limits, uint64_t first_tree, const sg_pair *quanta,
                                           sg_error *err);
static inline uint32_t sg_tree_group_size(const sg_setup *setup, sg_group_limits limits, uint64_t first_tree)
{
    return (uint32_t)SG_MIN(limits.n_trees, setup->trees_per_round - first_tree % setup->trees_per_round);
}
void sg_tree_group_release(sg_tree_group *group);

/* The trainer's side: takes the next batches. False once all trees are finished. */
bool sg_tree_group_next(sg_tree_group *group);
/* For each tree: its batch, with the parents' splits, and its nodes' rules. Then all mean gradients. */
void sg_tree_group_write(const sg_tree_group *group, sg_buf *out);
/* Takes a result for each node. */
SG_NODISCARD sg_status sg_tree_group_accept(sg_tree_group *group, const sg_search_result *results,
                                            sg_error *err);

/* A worker's side. */
SG_NODISCARD sg_status sg_tree_group_read(sg_tree_group *group, bool are_roots, sg_cursor *in, sg_error *err);

/* Of the nodes of the present batches. */
sg_summary_scope sg_tree_group_scope(const sg_tree_group *group, const sg_setup *setup, sg_cpu_level cpu);

#endif
