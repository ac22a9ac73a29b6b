/* A model file's trees, which go straight from its text into nodes. They may come before the schema, so they
 * are taken first and checked afterwards. */
#ifndef SG_MODEL_READ_TREES_H
#define SG_MODEL_READ_TREES_H

#include "common/base/json_reader.h"
#include "model/model.h"

/* Starts as {0}. The forest ends with the first tree that is malformed. */
typedef struct {
    sg_forest forest;
    sg_error fault; /* Of that tree. */
    /* The nodes of the tree that is being taken. Until its end, nobody knows how many values a leaf has. */
    struct sg_taken_node *nodes;
    float *values;
    size_t n_nodes, n_values, nodes_capacity, values_capacity;
} sg_taken_trees;

/* Takes one item of "trees" into an sg_taken_trees. An sg_json_item_taker. */
void sg_take_tree(void *context, sg_json_reader *in);
/* Checks the trees against the model, and moves them into it. */
SG_NODISCARD sg_status sg_taken_trees_move(sg_taken_trees *taken, sg_model *model, sg_error *err);
void sg_taken_trees_release(sg_taken_trees *taken);

#endif
