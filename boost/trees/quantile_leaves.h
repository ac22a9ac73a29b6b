/* Sets the leaves of a grown tree to a quantile of their rows' residuals, for heads that ask for that.
 *
 * The quantile is exact and order-free. Its float key is found a byte at a time: each pass sums the weights
 * of a leaf's rows by the next byte, among those that match so far. Where the quantile falls between two rows
 * it is midway, so each leaf looks for a lower and an upper key. */
#ifndef SG_BOOST_TREES_QUANTILE_LEAVES_H
#define SG_BOOST_TREES_QUANTILE_LEAVES_H

#include "boost/training_setup.h"

enum { SG_REFIT_PASSES = 4, SG_REFIT_DIGITS = 256 };

typedef struct {
    uint32_t node;
    uint32_t keys[2];  /* The bytes that are known, at the top. */
    double to_pass[2]; /* The weight still to be passed, among the rows that match. */
    uint64_t n_rows;   /* Filled in with the weights of the first pass. */
    bool is_empty;
} sg_refit_leaf;

/* Starts as {0}. */
typedef struct {
    const sg_setup *setup;
    sg_tree *tree;
    bool is_done;
    size_t value, pass; /* The tree's value that is being refitted, and the byte. */
    size_t n_leaves;
    sg_refit_leaf *leaves;
    /* By leaf, key and digit. The upper key's stay 0 while it equals the lower. */
    double (*weights)[2][SG_REFIT_DIGITS];
    uint32_t *nodes; /* From sg_tree_reachable. */
    size_t n_nodes, nodes_capacity, leaves_capacity, weights_capacity;
} sg_refit;

bool sg_refits_leaves(const sg_objective *objective);
/* Until is_done, fill in the weights and call sg_refit_narrow. */
SG_NODISCARD sg_status sg_refit_start(sg_refit *refit, const sg_setup *setup, sg_tree *tree, sg_error *err);
void sg_refit_narrow(sg_refit *refit);
void sg_refit_release(sg_refit *refit);
/* The part whose residuals are wanted now. */
size_t sg_refit_part(const sg_refit *refit);

/* The request of the current pass. Reading starts a refit of `tree` and takes it to that pass. */
void sg_refit_write(const sg_refit *refit, sg_buf *out);
SG_NODISCARD sg_status sg_refit_read(sg_refit *refit, const sg_setup *setup, sg_tree *tree, sg_cursor *in,
                                     sg_error *err);

/* The quantum of a leaf's weights, from those of the tree's planes. It is finer where the leaf weighs less
 * than the heaviest row. */
double sg_refit_quantum(const sg_refit *refit, size_t leaf, const sg_pair *quanta);
/* One worker's answer to a pass. Merging adds it. */
void sg_refit_write_weights(const sg_refit *refit, const sg_pair *quanta, sg_cpu_level cpu, sg_buf *out);
void sg_refit_merge_weights(sg_refit *refit, const sg_pair *quanta, sg_cpu_level cpu, sg_cursor *in);

#endif
