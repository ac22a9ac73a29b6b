/* Grows one tree: says which nodes to search next, and turns what was found into splits and leaves.
 * It sees no rows and no histograms. The coordinator drives it, or a worker that has every shard. */
#ifndef SG_BOOST_TREES_GROWER_H
#define SG_BOOST_TREES_GROWER_H

#include "boost/splits/search.h"
#include "boost/training_setup.h"
#include "model/tree.h"

enum { SG_NO_PARENT = SG_MAX_NODES };

/* A node whose rows are to be sent to its children, so that they can be searched.
 * With SG_NO_PARENT the left child is the root. */
typedef struct {
    uint32_t parent;
    bool searched[2];
    bool last; /* The children will not be expanded, so their histograms need not be kept. */
} sg_expansion;

/* The nodes to search are the children marked `searched`, in order. */
typedef struct {
    size_t n_expansions, n_nodes;
    sg_expansion *expansions;
    uint32_t oldest_open; /* No node before this one will be expanded any more. */
} sg_batch;

typedef struct sg_grower sg_grower;

/* The set-up must outlive it. A batch has room for two nodes at least. */
SG_NODISCARD sg_status sg_grower_new(const sg_setup *setup, size_t most_batch_nodes, sg_grower **out,
                                     sg_error *err);
void sg_grower_free(sg_grower *grower);

/* Trees are numbered from 0 over all rounds. `quanta` are those of the tree's planes. */
SG_NODISCARD sg_status sg_grower_start(sg_grower *grower, uint64_t tree_number, const sg_pair *quanta,
                                       sg_error *err);
/* The next batch, and its nodes' rules. Empty once the tree is finished. */
const sg_batch *sg_grower_next(sg_grower *grower, const sg_node_rules **rules);
/* By node of that batch and by output: G / H, or 0 in a root. */
void sg_grower_mean_gradients(const sg_grower *grower, float *out);
/* Appends what another grower needs to know the rules of that batch. */
void sg_grower_write_rules(const sg_grower *grower, sg_buf *out);
/* For a grower that has started the same tree. */
const sg_node_rules *sg_grower_read_rules(sg_grower *grower, size_t n_nodes, sg_cursor *in);
/* Takes a result for each node of the batch. */
SG_NODISCARD sg_status sg_grower_accept(sg_grower *grower, const sg_search_result *results, sg_error *err);
/* By feature: whether any node of the tree may split on it. NULL if that holds for all. */
const bool *sg_grower_features(const sg_grower *grower);
sg_tree *sg_grower_tree(sg_grower *grower);

/* The score that a split of the node must exceed. */
double sg_score_to_beat(const sg_node_rules *rules, const sg_search_result *result);

#endif
