/* The forest as a TreeEnsembleRegressor on float64. It has no test for a set, so a split by category becomes
 * a chain of tests for equality, which all lead to the same left child. */
#include <float.h>
#include <stdlib.h>

#include "data/text/text.h"
#include "model/export/onnx/graph.h"

typedef struct {
    const sg_model *model;
    const uint32_t *places;
    sg_buf trees, ids, features, modes, values, lefts, rights, missing_lefts;
    sg_buf leaf_trees, leaf_ids, leaf_outputs, leaf_values;
} ensemble;

typedef struct {
    size_t tree, id, feature;
    const char *mode;
    double value;
    size_t left, right;
    bool missing_left;
} onnx_node;

static void add_node(ensemble *self, onnx_node node)
{
    sg_buf_uint(&self->trees, node.tree);
    sg_buf_uint(&self->ids, node.id);
    sg_buf_uint(&self->features, node.feature);
    sg_onnx_add_string(&self->modes, node.mode);
    sg_buf_double(&self->values, node.value);
    sg_buf_uint(&self->lefts, node.left);
    sg_buf_uint(&self->rights, node.right);
    sg_buf_uint(&self->missing_lefts, node.missing_left);
}

/* The greatest input that goes left; NaN if none does. Infinities count as the finite numbers next to them.
 */
static sg_status find_greatest_left(const sg_feature *feature, float threshold, double *out, sg_error *err)
{
    sg_amount least_right =
        sg_feature_is_recoded(feature) ? sg_feature_boundary(feature, threshold) : (sg_amount){threshold};
    if (least_right.low != 0)
        return sg_fail(err, SG_EINVAL,
                       "float64 cannot tell the values of '%s' apart; round them, and train again",
                       SG_SHOW_NAME(feature->name));
    *out = threshold == FLT_MAX || least_right.high == INFINITY     ? INFINITY
           : threshold == -FLT_MAX || least_right.high == -INFINITY ? NAN
                                                                    : nextafter(least_right.high, -INFINITY);
    return SG_OK;
}

static void add_leaf(ensemble *self, size_t index, size_t id)
{
    const sg_tree *tree = &self->model->forest.trees[index];
    add_node(self, (onnx_node){index, id, .mode = "LEAF"});
    for (size_t k = 0; k < tree->n_values; k++) {
        sg_buf_uint(&self->leaf_trees, index);
        sg_buf_uint(&self->leaf_ids, id);
        sg_buf_uint(&self->leaf_outputs, tree->first_output + k);
        sg_buf_double(&self->leaf_values, tree->values[id * tree->n_values + k]);
    }
}

static sg_status add_tree(ensemble *self, size_t index, sg_error *err)
{
    const sg_tree *tree = &self->model->forest.trees[index];
    size_t next_id = tree->n_nodes; /* For the links of chains. */
    for (size_t id = 0; id < tree->n_nodes; id++) {
        const sg_tree_node *own = &tree->nodes[id];
        if (!own->left) {
            add_leaf(self, index, id);
            continue;
        }
        const sg_feature *feature = &self->model->schema->features[own->feature];
        onnx_node node = {index,
                          id,
                          self->places[own->feature],
                          own->by_category ? "BRANCH_EQ" : "BRANCH_LEQ",
                          NAN,
                          own->left,
                          own->left + 1,
                          own->missing_left};
        if (!own->by_category)
            SG_TRY(find_greatest_left(feature, own->threshold, &node.value, err));
        for (size_t i = 0; own->by_category && i < own->n_codes; i++) {
            if (i) {
                node.right = next_id++;
                add_node(self, node);
                node.id = node.right;
            }
            node.value = sg_onnx_category_value(feature, tree->codes[own->first_code + i]);
        }
        node.right = own->left + 1;
        add_node(self, node);
    }
    return SG_OK;
}

sg_status sg_onnx_trees(sg_onnx_graph *graph, const sg_model *model, const char *matrix,
                        const uint32_t *places, const char **out, sg_error *err)
{
    ensemble self = {model, places};
    sg_status rc = model->forest.count ? SG_OK : sg_fail(err, SG_EINVAL, "the model has no trees");
    for (size_t index = 0; rc == SG_OK && index < model->forest.count; index++)
        rc = add_tree(&self, index, err);
    sg_buf all = {0}; /* Also after a failure, since this releases the lists. */
    sg_onnx_int(&all, "n_targets", model->objective.n_outputs);
    sg_onnx_ints(&all, "nodes_treeids", &self.trees);
    sg_onnx_ints(&all, "nodes_nodeids", &self.ids);
    sg_onnx_ints(&all, "nodes_featureids", &self.features);
    sg_onnx_strings(&all, "nodes_modes", &self.modes);
    sg_onnx_doubles(&all, "nodes_values_as_tensor", &self.values);
    sg_onnx_ints(&all, "nodes_truenodeids", &self.lefts);
    sg_onnx_ints(&all, "nodes_falsenodeids", &self.rights);
    sg_onnx_ints(&all, "nodes_missing_value_tracks_true", &self.missing_lefts);
    sg_onnx_ints(&all, "target_treeids", &self.leaf_trees);
    sg_onnx_ints(&all, "target_nodeids", &self.leaf_ids);
    sg_onnx_ints(&all, "target_ids", &self.leaf_outputs);
    sg_onnx_doubles(&all, "target_weights_as_tensor", &self.leaf_values);
    *out = SG_ONNX_NODE(graph, "TreeEnsembleRegressor", &all, matrix);
    return rc;
}
