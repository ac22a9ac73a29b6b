/* Reads the trees of a model file. */
#include "model/read_trees.h"

#include <stdlib.h>

struct sg_taken_node {
    sg_tree_node node;
    uint32_t n_values;
    enum { SOUND, MALFORMED, HAS_BAD_CODE } form;
};

static inline bool take_index(sg_json_reader *in, size_t limit, uint32_t *out)
{
    sg_json_number number;
    if (!sg_json_take_number(in, &number) || !number.is_integer || (uint64_t)number.integer >= limit)
        return false;
    *out = (uint32_t)number.integer;
    return true;
}

static inline bool take_float(sg_json_reader *in, float *out)
{
    sg_json_number number;
    return sg_json_take_number(in, &number) && isfinite(*out = (float)number.value);
}

/* These two start after the opening bracket. */
static bool take_values(sg_json_reader *in, sg_taken_trees *taken, struct sg_taken_node *leaf)
{
    do {
        if (taken->n_values == taken->values_capacity &&
            !SG_GROW(taken->values, taken->values_capacity, taken->n_values + 1))
            return sg_json_fail(in, SG_ENOMEM), false;
        if (!take_float(in, &taken->values[taken->n_values++]))
            return false;
        leaf->n_values++;
    } while (sg_json_take(in, ','));
    return sg_json_take(in, ']');
}

static bool take_codes(sg_json_reader *in, sg_tree *tree, struct sg_taken_node *split)
{
    split->node.by_category = true;
    split->node.first_code = (uint32_t)tree->n_codes;
    for (bool is_first = true;; is_first = false) {
        uint32_t code = 0;
        if (!SG_GROW(tree->codes, tree->codes_capacity, tree->n_codes + 1))
            return sg_json_fail(in, SG_ENOMEM), false;
        if (sg_json_take(in, ']'))
            return true;
        if (!is_first && !sg_json_take(in, ','))
            return false;
        const char *start = in->at;
        if (!take_index(in, SG_MAX_CATEGORIES, &code)) {
            in->at = start;
            json_decref(sg_json_take_value(in));
            split->form = HAS_BAD_CODE;
        }
        tree->codes[tree->n_codes++] = (uint16_t)code;
        split->node.n_codes++;
    }
}

/* A leaf is [cover, [values]]; a split is [cover, left, feature, threshold or [codes], missing_left, gain].
 */
static bool take_leaf_or_split(sg_json_reader *in, sg_taken_trees *taken, struct sg_taken_node *out)
{
    sg_tree_node *node = &out->node;
    if (!sg_json_take(in, '[') || !take_float(in, &node->cover) || !sg_json_take(in, ','))
        return false;
    if (sg_json_take(in, '['))
        return take_values(in, taken, out) && sg_json_take(in, ']');
    sg_tree *tree = &taken->forest.trees[taken->forest.count - 1];
    return take_index(in, SG_MAX_NODES, &node->left) && node->left && sg_json_take(in, ',') &&
           take_index(in, SG_MAX_FEATURES, &node->feature) && sg_json_take(in, ',') &&
           (sg_json_take(in, '[') ? take_codes(in, tree, out) : take_float(in, &node->threshold)) &&
           sg_json_take(in, ',') && sg_json_take_boolean(in, &node->missing_left) && sg_json_take(in, ',') &&
           take_float(in, &node->gain) && sg_json_take(in, ']');
}

static void take_node(void *context, sg_json_reader *in)
{
    sg_taken_trees *taken = context;
    if (taken->n_nodes == taken->nodes_capacity &&
        !SG_GROW(taken->nodes, taken->nodes_capacity, taken->n_nodes + 1)) {
        sg_json_fail(in, SG_ENOMEM);
        return;
    }
    struct sg_taken_node *out = &taken->nodes[taken->n_nodes++];
    *out = (struct sg_taken_node){0};
    const char *start = in->at;
    if (take_leaf_or_split(in, taken, out))
        return;
    in->at = start; /* It may still be JSON. */
    json_t *json = sg_json_take_value(in);
    out->form = MALFORMED;
    out->n_values = (uint32_t)json_array_size(json_array_get(json, 1));
    json_decref(json);
}

static sg_status fail_frame(sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "it needs an \"output\" and \"nodes\" that end with a leaf");
}

static sg_status fill_tree(const sg_taken_trees *taken, json_t *output, sg_tree *tree, sg_error *err)
{
    /* Children follow their parent, so the last node is a leaf. */
    tree->n_values = taken->n_nodes ? taken->nodes[taken->n_nodes - 1].n_values : 0;
    tree->first_output = (uint32_t)json_integer_value(output);
    if (!json_is_integer(output) || tree->first_output != json_integer_value(output) || !tree->n_values)
        return fail_frame(err);
    for (size_t i = 0; i < taken->n_nodes; i++) {
        const struct sg_taken_node *node = &taken->nodes[i];
        if (node->form == MALFORMED || (!node->node.left && node->n_values != tree->n_values))
            return sg_fail(err, SG_ECORRUPT, "node %zu is neither a leaf nor a split", i);
        if (node->form == HAS_BAD_CODE)
            return sg_fail(err, SG_ECORRUPT, "node %zu: a category is not a valid code", i);
    }
    if (tree->n_values > SG_MAX_OUTPUTS) /* Before that many are allocated for every node. */
        return fail_frame(err);
    SG_TRY(sg_tree_extend(tree, taken->n_nodes, err));
    const float *values = taken->values;
    for (size_t i = 0; i < taken->n_nodes; i++) {
        tree->nodes[i] = taken->nodes[i].node;
        for (size_t k = 0; k < taken->nodes[i].n_values; k++)
            tree->values[i * tree->n_values + k] = *values++;
    }
    return SG_OK;
}

void sg_take_tree(void *context, sg_json_reader *in)
{
    sg_taken_trees *taken = context;
    if (taken->fault.status != SG_OK) {
        json_decref(sg_json_take_value(in));
        return;
    }
    sg_tree *tree = sg_forest_add(&taken->forest);
    taken->n_nodes = taken->n_values = 0;
    json_t *json = tree ? sg_json_take_value_with(in, "nodes", take_node, taken) : NULL;
    if (!json || fill_tree(taken, json_object_get(json, "output"), tree, &taken->fault) == SG_ENOMEM)
        sg_json_fail(in, SG_ENOMEM);
    json_decref(json);
}

static sg_status check_tree(const sg_taken_trees *taken, size_t index, const sg_model *model, sg_error *err)
{
    const sg_tree *tree = &model->forest.trees[index];
    size_t n_outputs = model->objective.n_outputs;
    if (tree->first_output >= n_outputs || tree->n_values > n_outputs)
        return fail_frame(err);
    if (index + 1 == model->forest.count && taken->fault.status != SG_OK)
        return sg_fail(err, taken->fault.status, "%s", taken->fault.message);
    return sg_tree_check(tree, model->schema, n_outputs, err);
}

sg_status sg_taken_trees_move(sg_taken_trees *taken, sg_model *model, sg_error *err)
{
    model->forest = taken->forest;
    taken->forest = (sg_forest){0};
    for (size_t t = 0; t < model->forest.count; t++) {
        sg_status rc = check_tree(taken, t, model, err);
        if (rc != SG_OK)
            return sg_error_wrap(err, rc, "tree %zu", t);
    }
    return SG_OK;
}

void sg_taken_trees_release(sg_taken_trees *taken)
{
    sg_forest_release(&taken->forest);
    free(taken->nodes);
    free(taken->values);
}
