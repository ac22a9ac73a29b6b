/* A decision tree, while it grows and in a model. */
#ifndef SG_MODEL_TREE_H
#define SG_MODEL_TREE_H

#include "common/base/bytes.h"
#include "data/schema/schema.h"

enum { SG_MAX_DEPTH = 255, SG_MAX_NODES = 1 << 24 };

typedef struct {
    uint32_t left; /* The right child is the next node. 0 in a leaf. */
    uint32_t feature;
    bool missing_left, by_category;
    /* A number goes left if it is below the threshold or, which is the same, its bin is at most `bin`. */
    uint8_t bin;
    float threshold;
    /* A category goes left if it is among these of the tree's codes, which ascend. */
    uint32_t first_code, n_codes;
    float gain, cover; /* The cover is the sum of hessians. */
} sg_tree_node;

/* Starts as {0}. Node 0 is the root, and children come after their parent. A growing tree may hold nodes
 * that the root no longer reaches. */
typedef struct {
    uint32_t first_output, n_values; /* A leaf adds values[node * n_values + k] to output first_output + k. */
    size_t n_nodes, n_codes;
    sg_tree_node *nodes;
    float *values;
    uint16_t *codes;
    size_t nodes_capacity, values_capacity, codes_capacity;
} sg_tree;

/* Empties the tree but for a root, keeping its memory. */
SG_NODISCARD sg_status sg_tree_start(sg_tree *tree, uint32_t first_output, uint32_t n_values, sg_error *err);
/* Adds leaves of value 0 until there are n_nodes. */
SG_NODISCARD sg_status sg_tree_extend(sg_tree *tree, size_t n_nodes, sg_error *err);
/* Makes the node a split by category. */
SG_NODISCARD sg_status sg_tree_set_codes(sg_tree *tree, size_t node, const uint16_t *codes, size_t n_codes,
                                         sg_error *err);
void sg_tree_release(sg_tree *tree);

/* Lists the nodes that the root reaches, level by level, and returns their number. `order` has room for all.
 */
size_t sg_tree_reachable(const sg_tree *tree, uint32_t *order);
/* Copies the reachable nodes, numbered level by level, so that equal trees are equal arrays. */
SG_NODISCARD sg_status sg_tree_compact(const sg_tree *tree, sg_tree *out, sg_error *err);
/* SG_ECORRUPT unless it is a tree of finite numbers whose splits and outputs exist. */
SG_NODISCARD sg_status sg_tree_check(const sg_tree *tree, const sg_schema *schema, size_t n_outputs,
                                     sg_error *err);

/* For the wire and the store. Reading checks as sg_tree_check does. */
void sg_tree_write(const sg_tree *tree, sg_buf *out);
SG_NODISCARD sg_status sg_tree_read(sg_tree *tree, sg_cursor *in, const sg_schema *schema, size_t n_outputs,
                                    sg_error *err);
/* One node's split alone. Reading adds its children to the tree. */
void sg_tree_write_split(const sg_tree *tree, size_t index, sg_buf *out);
SG_NODISCARD sg_status sg_tree_read_split(sg_tree *tree, size_t node, sg_cursor *in, const sg_schema *schema,
                                          sg_error *err);

/* Starts as {0}. */
typedef struct {
    sg_tree *trees;
    size_t count, capacity;
} sg_forest;

/* Appends an empty tree; NULL if memory is short. */
sg_tree *sg_forest_add(sg_forest *forest);
void sg_forest_truncate(sg_forest *forest, size_t count);
void sg_forest_release(sg_forest *forest);

#endif
