/* Grows, compacts, writes and reads a tree's array of nodes. */
#include "model/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MISSING_LEFT = 1, BY_CATEGORY = 2, N_FLAG_VALUES = 4 };

sg_status sg_tree_start(sg_tree *tree, uint32_t first_output, uint32_t n_values, sg_error *err)
{
    tree->first_output = first_output;
    tree->n_values = n_values;
    tree->n_nodes = tree->n_codes = 0;
    return sg_tree_extend(tree, 1, err);
}

sg_status sg_tree_extend(sg_tree *tree, size_t n_nodes, sg_error *err)
{
    if (n_nodes <= tree->n_nodes)
        return SG_OK;
    if (n_nodes > SG_MAX_NODES)
        return sg_fail(err, SG_ELIMIT, "a tree has over %d nodes; lower --max-depth", SG_MAX_NODES);
    if (!SG_GROW(tree->nodes, tree->nodes_capacity, n_nodes) ||
        !SG_GROW(tree->values, tree->values_capacity, n_nodes * tree->n_values))
        return sg_fail_memory(err);
    size_t added = n_nodes - tree->n_nodes;
    memset(tree->nodes + tree->n_nodes, 0, added * sizeof *tree->nodes);
    memset(tree->values + tree->n_nodes * tree->n_values, 0, added * tree->n_values * sizeof *tree->values);
    tree->n_nodes = n_nodes;
    return SG_OK;
}

sg_status sg_tree_set_codes(sg_tree *tree, size_t node, const uint16_t *codes, size_t n_codes, sg_error *err)
{
    if (!SG_GROW(tree->codes, tree->codes_capacity, tree->n_codes + n_codes + 1))
        return sg_fail_memory(err);
    if (n_codes)
        memcpy(tree->codes + tree->n_codes, codes, n_codes * sizeof *codes);
    tree->nodes[node].by_category = true;
    tree->nodes[node].first_code = (uint32_t)tree->n_codes;
    tree->nodes[node].n_codes = (uint32_t)n_codes;
    tree->n_codes += n_codes;
    return SG_OK;
}

void sg_tree_release(sg_tree *tree)
{
    free(tree->nodes);
    free(tree->values);
    free(tree->codes);
    *tree = (sg_tree){0};
}

size_t sg_tree_reachable(const sg_tree *tree, uint32_t *order)
{
    size_t n = 1;
    order[0] = 0;
    for (size_t i = 0; i < n; i++) {
        uint32_t left = tree->nodes[order[i]].left;
        if (left) {
            order[n++] = left;
            order[n++] = left + 1;
        }
    }
    return n;
}

sg_status sg_tree_compact(const sg_tree *tree, sg_tree *out, sg_error *err)
{
    SG_TRY(sg_tree_start(out, tree->first_output, tree->n_values, err));
    uint32_t *order = malloc(tree->n_nodes * sizeof *order), next_child = 1;
    if (!order)
        return sg_fail_memory(err);
    size_t n = sg_tree_reachable(tree, order);
    sg_status rc = sg_tree_extend(out, n, err);
    for (size_t i = 0; rc == SG_OK && i < n; i++) {
        const sg_tree_node *node = &tree->nodes[order[i]];
        if (!node->left) {
            out->nodes[i].cover = node->cover;
            memcpy(out->values + i * out->n_values, tree->values + (size_t)order[i] * out->n_values,
                   out->n_values * sizeof *out->values);
            continue;
        }
        out->nodes[i] = *node;
        out->nodes[i].left = next_child;
        next_child += 2;
        if (node->by_category)
            rc = sg_tree_set_codes(out, i, tree->codes + node->first_code, node->n_codes, err);
    }
    free(order);
    return rc;
}

static inline const char *split_fault(const sg_tree *tree, size_t index, const sg_schema *schema)
{
    const sg_tree_node *node = &tree->nodes[index];
    if (node->left <= index || node->left >= tree->n_nodes - 1)
        return "its children are out of place";
    if (node->feature >= schema->n_features)
        return "its feature does not exist";
    const sg_feature *feature = &schema->features[node->feature];
    if (node->by_category != sg_feature_splits_by_set(feature))
        return "its split does not suit its feature";
    for (size_t i = node->first_code; i < node->first_code + node->n_codes; i++)
        if (tree->codes[i] >= feature->n_categories ||
            (i > node->first_code && tree->codes[i] <= tree->codes[i - 1]))
            return "its categories are unknown or out of order";
    return isfinite(node->threshold) && isfinite(node->gain) ? NULL : "a number is not finite";
}

/* depths[i] is 0 until node i has a parent. */
static const char *node_fault(const sg_tree *tree, size_t index, const sg_schema *schema, uint8_t *depths)
{
    const sg_tree_node *node = &tree->nodes[index];
    bool finite = isfinite(node->cover);
    for (size_t k = 0; k < tree->n_values; k++)
        finite &= isfinite(tree->values[index * tree->n_values + k]) != 0;
    if (!finite)
        return "a number is not finite";
    if (!node->left)
        return NULL;
    const char *fault = split_fault(tree, index, schema);
    if (fault)
        return fault;
    if (depths[node->left] || depths[node->left + 1] || depths[index] == SG_MAX_DEPTH)
        return "its children are shared or too deep";
    depths[node->left] = depths[node->left + 1] = depths[index] + 1;
    return NULL;
}

sg_status sg_tree_check(const sg_tree *tree, const sg_schema *schema, size_t n_outputs, sg_error *err)
{
    if ((size_t)tree->first_output + tree->n_values > n_outputs)
        return sg_fail(err, SG_ECORRUPT, "its output does not exist");
    uint8_t *depths = calloc(tree->n_nodes, 1);
    if (!depths)
        return sg_fail_memory(err);
    sg_status rc = SG_OK;
    for (size_t i = 0; i < tree->n_nodes && rc == SG_OK; i++) {
        const char *fault = node_fault(tree, i, schema, depths);
        if (fault)
            rc = sg_fail(err, SG_ECORRUPT, "node %zu: %s", i, fault);
    }
    free(depths);
    return rc;
}

void sg_tree_write_split(const sg_tree *tree, size_t index, sg_buf *out)
{
    const sg_tree_node *node = &tree->nodes[index];
    sg_buf_uint(out, node->left);
    if (!node->left)
        return;
    sg_buf_uint(out, (uint64_t)node->feature * N_FLAG_VALUES + (node->missing_left ? MISSING_LEFT : 0) +
                         (node->by_category ? BY_CATEGORY : 0));
    sg_buf_put(out, &node->gain, sizeof node->gain);
    if (node->by_category) {
        sg_buf_sized(out, (sg_bytes){(const uint8_t *)(tree->codes + node->first_code),
                                     node->n_codes * sizeof *tree->codes});
    } else {
        sg_buf_put(out, &node->bin, sizeof node->bin);
        sg_buf_put(out, &node->threshold, sizeof node->threshold);
    }
}

sg_status sg_tree_read_split(sg_tree *tree, size_t index, sg_cursor *in, const sg_schema *schema,
                             sg_error *err)
{
    uint32_t left = sg_cursor_below(in, SG_MAX_NODES - 1);
    if (!left)
        return SG_OK;
    SG_TRY(sg_tree_extend(tree, (size_t)left + 2, err));
    uint64_t feature = sg_cursor_below(in, schema->n_features * N_FLAG_VALUES);
    sg_tree_node *node = &tree->nodes[index];
    *node = (sg_tree_node){left, feature / N_FLAG_VALUES, feature & MISSING_LEFT};
    sg_cursor_get(in, &node->gain, sizeof node->gain);
    if (feature & BY_CATEGORY) {
        sg_bytes codes = sg_cursor_sized(in);
        SG_TRY(
            sg_tree_set_codes(tree, index, (const void *)codes.data, codes.size / sizeof *tree->codes, err));
    } else {
        sg_cursor_get(in, &node->bin, sizeof node->bin);
        sg_cursor_get(in, &node->threshold, sizeof node->threshold);
    }
    const char *fault = split_fault(tree, index, schema);
    return fault ? sg_fail(err, SG_ECORRUPT, "node %zu: %s", index, fault) : SG_OK;
}

void sg_tree_write(const sg_tree *tree, sg_buf *out)
{
    sg_buf_uint(out, tree->first_output);
    sg_buf_uint(out, tree->n_values - 1);
    for (size_t i = 0; i < tree->n_nodes; i++) {
        sg_buf_uint(out, i + 1 < tree->n_nodes);
        sg_tree_write_split(tree, i, out);
        sg_buf_put(out, &tree->nodes[i].cover, sizeof(float));
        if (!tree->nodes[i].left)
            sg_buf_put(out, tree->values + i * tree->n_values, tree->n_values * sizeof *tree->values);
    }
}

sg_status sg_tree_read(sg_tree *tree, sg_cursor *in, const sg_schema *schema, size_t n_outputs, sg_error *err)
{
    uint32_t first_output = sg_cursor_below(in, n_outputs);
    SG_TRY(sg_tree_start(tree, first_output, sg_cursor_below(in, n_outputs) + 1, err));
    for (size_t i = 0, more = 1; more; i++) {
        more = sg_cursor_below(in, 2);
        SG_TRY(sg_tree_extend(tree, i + 1, err));
        SG_TRY(sg_tree_read_split(tree, i, in, schema, err));
        sg_cursor_get(in, &tree->nodes[i].cover, sizeof(float));
        if (!tree->nodes[i].left)
            sg_cursor_get(in, tree->values + i * tree->n_values, tree->n_values * sizeof *tree->values);
    }
    return in->failed ? sg_fail(err, SG_ECORRUPT, "malformed tree")
                      : sg_tree_check(tree, schema, n_outputs, err);
}

sg_tree *sg_forest_add(sg_forest *forest)
{
    if (!SG_GROW(forest->trees, forest->capacity, forest->count + 1))
        return NULL;
    forest->trees[forest->count] = (sg_tree){0};
    return &forest->trees[forest->count++];
}

void sg_forest_truncate(sg_forest *forest, size_t count)
{
    while (forest->count > count)
        sg_tree_release(&forest->trees[--forest->count]);
}

void sg_forest_release(sg_forest *forest)
{
    sg_forest_truncate(forest, 0);
    free(forest->trees);
    *forest = (sg_forest){0};
}
