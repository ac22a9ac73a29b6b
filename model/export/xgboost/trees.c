/* XGBoost holds a tree as parallel arrays. A tree with several values a leaf becomes one tree for each, which
 * predicts and explains the same, and which every reader of the format knows. */
#include <float.h>
#include <stdlib.h>

#include "common/base/number.h"
#include "model/explain/explainer.h"
#include "model/export/xgboost/parts.h"

typedef struct {
    const sg_tree_node *ours;
    int64_t left, parent; /* left is -1 in a leaf. */
    bool swapped, missing_left;
    float threshold, value; /* A split's value is the mean of its leaves. */
} their_node;

typedef struct {
    const sg_xgboost_export *export;
    uint32_t *listed; /* Room for one split's categories. */
    const sg_tree *tree;
    their_node *nodes;
    size_t n_nodes;
} their_tree;

static const sg_feature *feature_of(const their_tree *in, const sg_tree_node *split)
{
    return &in->export->model->schema->features[split->feature];
}

/* An ordered feature has thresholds here, but its column is one of categories, and so it is to XGBoost. */
static bool has_set(const their_tree *in, const sg_tree_node *node)
{
    return node->left && sg_feature_has_categories(feature_of(in, node));
}

static int compare_codes(const void *a, const void *b)
{
    return SG_COMPARE(*(const uint16_t *)a, *(const uint16_t *)b);
}

static bool code_goes_left(const their_tree *in, const sg_tree_node *split, size_t code)
{
    if (!split->by_category)
        return (float)code < split->threshold;
    return split->n_codes && bsearch(&(uint16_t){(uint16_t)code}, in->tree->codes + split->first_code,
                                     split->n_codes, sizeof *in->tree->codes, compare_codes);
}

static bool zero_goes_left(const their_tree *in, const sg_tree_node *split)
{
    const sg_feature *feature = feature_of(in, split);
    if (!has_set(in, split))
        return sg_clamp_feature(sg_feature_store(feature, (sg_amount){0})) < split->threshold;
    const uint32_t *values = in->export->categories[split->feature].values;
    for (size_t code = 0; values && code < feature->n_categories; code++)
        if (!values[code])
            return code_goes_left(in, split, code);
    return split->missing_left;
}

/* XGBoost sends the listed categories right and all others left. Where values serve as codes, an unseen one
 * can reach it, so there the left is the way of missing values. And it does not clamp values, so a split that
 * sends every number left becomes one that sends every number right. */
static void convert_split(const their_tree *in, their_node *node)
{
    const sg_tree_node *ours = node->ours;
    bool missing_left =
        in->export->missing == SG_XGBOOST_MISSING_AS_ZERO ? zero_goes_left(in, ours) : ours->missing_left;
    float threshold = sg_xgboost_threshold(in->export, ours);
    if (has_set(in, ours))
        node->swapped = !in->export->categories[ours->feature].values || !ours->missing_left;
    else
        node->swapped = threshold == FLT_MAX;
    node->missing_left = missing_left != node->swapped;
    node->threshold = fabsf(threshold) == FLT_MAX ? -INFINITY : threshold;
}

/* Level by level, since XGBoost takes the right child to be next to the left. */
static void lay_out(their_tree *in)
{
    in->nodes[0] = (their_node){in->tree->nodes, -1, INT32_MAX};
    in->n_nodes = 1;
    for (size_t i = 0; i < in->n_nodes; i++) {
        their_node *node = &in->nodes[i];
        if (!node->ours->left)
            continue;
        convert_split(in, node);
        node->left = (int64_t)in->n_nodes;
        for (int right = 0; right < 2; right++)
            in->nodes[in->n_nodes++] =
                (their_node){&in->tree->nodes[node->ours->left + (right != node->swapped)], -1, (int64_t)i};
    }
}

static sg_status set_values(const their_tree *in, size_t k, double shift, sg_error *err)
{
    const sg_tree *tree = in->tree;
    for (size_t i = in->n_nodes; i--;) {
        their_node *node = &in->nodes[i];
        if (node->left < 0) {
            node->value =
                (float)(tree->values[(size_t)(node->ours - tree->nodes) * tree->n_values + k] + shift);
            if (!isfinite(node->value))
                return sg_fail(err, SG_EINVAL, "a leaf and its base score do not fit XGBoost's floats");
        } else {
            double share = sg_left_share(tree, node->ours);
            node->value = (float)(share * in->nodes[node->left + node->swapped].value +
                                  (1 - share) * in->nodes[node->left + !node->swapped].value);
        }
    }
    return SG_OK;
}

/* Arrays are written with a comma after each item; the last becomes the bracket. */
static void open_array(sg_buf *out, const char *name)
{
    sg_buf_printf(out, "\"%s\":[", name);
}

static void close_array(sg_buf *out)
{
    out->size -= !out->failed && out->data[out->size - 1] == ',';
    sg_buf_put(out, "],", 2);
}

static void put_integer(sg_buf *out, int64_t value)
{
    char text[SG_NUMBER_TEXT_SIZE];
    size_t size = sg_format_integer(value, text);
    text[size] = ',';
    sg_buf_put(out, text, size + 1);
}

/* JSON has no infinity, but XGBoost reads a number beyond float32 as one. */
static void put_real(sg_buf *out, float value)
{
    if (value == -INFINITY)
        sg_buf_printf(out, "-1e39");
    else
        sg_xgboost_put_float(out, value);
    sg_buf_put(out, ",", 1);
}

#define PUT_ARRAY(name, put, value)                                                                          \
    do {                                                                                                     \
        open_array(out, name);                                                                               \
        for (const their_node *node = in->nodes; node < in->nodes + in->n_nodes; node++)                     \
            put(out, value);                                                                                 \
        close_array(out);                                                                                    \
    } while (0)

typedef enum { SET_NODES, SET_SEGMENTS, SET_SIZES, SET_CODES } set_array;

/* Fills in->listed. XGBoost refuses an empty set, so that becomes one with a code that no category has. */
static int64_t list_categories(const their_tree *in, const their_node *node)
{
    const sg_tree_node *split = node->ours;
    const sg_xgboost_categories *categories = &in->export->categories[split->feature];
    bool is_our_set = split->by_category && node->swapped;
    size_t n_candidates = is_our_set ? split->n_codes : feature_of(in, split)->n_categories;
    int64_t count = 0;
    for (size_t i = 0; i < n_candidates; i++) {
        uint32_t code = is_our_set ? in->tree->codes[split->first_code + i] : (uint32_t)i;
        if (code_goes_left(in, split, code) == node->swapped)
            in->listed[count++] = categories->values ? categories->values[code] : code;
    }
    if (!count)
        in->listed[count++] = (uint32_t)categories->count;
    return count;
}

static void put_set_array(const their_tree *in, const char *name, set_array array, sg_buf *out)
{
    int64_t n_before = 0;
    open_array(out, name);
    for (size_t i = 0; i < in->n_nodes; i++) {
        if (!has_set(in, in->nodes[i].ours))
            continue;
        int64_t size = list_categories(in, &in->nodes[i]);
        if (array != SET_CODES)
            put_integer(out, array == SET_NODES ? (int64_t)i : array == SET_SEGMENTS ? n_before : size);
        for (int64_t c = 0; array == SET_CODES && c < size; c++)
            put_integer(out, in->listed[c]);
        n_before += size;
    }
    close_array(out);
}

static void put_tree(const their_tree *in, size_t id, sg_buf *out)
{
    sg_buf_printf(out, "\n{\"id\":%zu,", id);
    PUT_ARRAY("left_children", put_integer, node->left);
    PUT_ARRAY("right_children", put_integer, node->left < 0 ? -1 : node->left + 1);
    PUT_ARRAY("parents", put_integer, node->parent);
    PUT_ARRAY("split_indices", put_integer, node->ours->feature);
    PUT_ARRAY("split_type", put_integer, has_set(in, node->ours));
    PUT_ARRAY("split_conditions", put_real, node->left < 0 ? node->value : node->threshold);
    PUT_ARRAY("default_left", put_integer, node->missing_left);
    PUT_ARRAY("base_weights", put_real, node->value);
    PUT_ARRAY("loss_changes", put_real, node->ours->gain / (float)in->tree->n_values);
    PUT_ARRAY("sum_hessian", put_real, node->ours->cover);
    put_set_array(in, "categories_nodes", SET_NODES, out);
    put_set_array(in, "categories_segments", SET_SEGMENTS, out);
    put_set_array(in, "categories_sizes", SET_SIZES, out);
    put_set_array(in, "categories", SET_CODES, out);
    sg_buf_printf(out,
                  "\"tree_param\":{\"num_deleted\":\"0\",\"num_feature\":\"%zu\",\"num_nodes\":\"%zu\","
                  "\"size_leaf_vector\":\"1\"}},",
                  in->export->model->schema->n_features, in->n_nodes);
}

static sg_status put_trees(const sg_model *model, their_tree *in, const double *shifts, bool *has_tree,
                           sg_buf *out, sg_error *err)
{
    size_t id = 0;
    open_array(out, "trees");
    for (size_t t = 0; t < model->forest.count; t++) {
        in->tree = &model->forest.trees[t];
        lay_out(in);
        for (size_t k = 0; k < in->tree->n_values; k++) {
            size_t output = in->tree->first_output + k;
            SG_TRY(set_values(in, k, has_tree[output] ? 0 : shifts[output], err));
            has_tree[output] = true;
            put_tree(in, id++, out);
        }
    }
    close_array(out);
    sg_buf_printf(out, "\n\"gbtree_model_param\":{\"num_parallel_tree\":\"1\",\"num_trees\":\"%zu\"}", id);
    for (size_t output = 0; output < model->objective.n_outputs; output++)
        if (!has_tree[output])
            return sg_fail(err, SG_EINVAL, "output %zu has no tree", output);
    return SG_OK;
}

/* A round ends where the outputs start over. */
static void put_rounds(const sg_forest *forest, sg_buf *out)
{
    open_array(out, "tree_info");
    for (size_t t = 0; t < forest->count; t++)
        for (size_t k = 0; k < forest->trees[t].n_values; k++)
            put_integer(out, (int64_t)(forest->trees[t].first_output + k));
    close_array(out);
    open_array(out, "iteration_indptr");
    int64_t n_trees = 0;
    for (size_t t = 0; t < forest->count; n_trees += forest->trees[t++].n_values)
        if (!t || forest->trees[t].first_output <= forest->trees[t - 1].first_output)
            put_integer(out, n_trees);
    put_integer(out, n_trees);
    close_array(out);
}

sg_status sg_xgboost_put_forest(const sg_xgboost_export *export, const double *shifts, sg_buf *out,
                                sg_error *err)
{
    const sg_model *model = export->model;
    size_t most_nodes = 0;
    for (size_t t = 0; t < model->forest.count; t++)
        most_nodes = SG_MAX(most_nodes, model->forest.trees[t].n_nodes);
    SG_SCOPED(sg_pool) pool = {0};
    their_tree in = {export, sg_pool_alloc(&pool, SG_MAX_CATEGORIES, sizeof *in.listed),
                     .nodes = sg_pool_alloc(&pool, most_nodes, sizeof *in.nodes)};
    bool *has_tree = sg_pool_alloc(&pool, model->objective.n_outputs, sizeof *has_tree);
    put_rounds(&model->forest, out);
    return pool.failed ? sg_fail_memory(err) : put_trees(model, &in, shifts, has_tree, out, err);
}
