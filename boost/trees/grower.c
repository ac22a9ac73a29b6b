/* Grows a tree by depth or best-first. sg_grower_accept turns each node's best split into two children. */
#include "boost/trees/grower.h"

#include <assert.h>
#include <stdlib.h>

#include "boost/splits/constraints.h"
#include "common/base/hash.h"

typedef struct {
    uint32_t parent, depth;
    uint64_t key; /* Follows from the path, so draws do not depend on the order of growth. */
    double lower, upper, gain;
    bool awaits_search;
} node_state;

struct sg_grower {
    const sg_setup *setup;
    const sg_params *params;
    sg_constraints constraints;
    sg_tree tree;
    node_state *states;
    float *mean_gradients; /* By node and output. */
    size_t states_capacity, means_capacity;
    double min_weight;
    sg_pair *right_sums, *joined;
    double *values;
    uint32_t cursor; /* Growing by depth: the next node to expand. */
    uint32_t *heap;  /* Growing best-first: splits that could be taken next. */
    size_t heap_size;
    sg_batch batch;
    size_t most_batch_nodes;
    uint32_t *batch_nodes;
    sg_node_rules *rules;
    bool *allowed;
    sg_pool pool;
};

sg_status sg_grower_new(const sg_setup *setup, size_t most_batch_nodes, sg_grower **out, sg_error *err)
{
    *out = NULL;
    sg_grower *grower = calloc(1, sizeof *grower);
    if (!grower)
        return sg_fail_memory(err);
    grower->setup = setup;
    grower->most_batch_nodes = most_batch_nodes;
    grower->params = &setup->model->params;
    sg_pool *pool = &grower->pool;
    sg_status rc = sg_constraints_init(&grower->constraints, grower->params, setup->model->schema,
                                       setup->bins, pool, err);
    SG_POOL_NEW(pool, grower->right_sums, setup->n_planes);
    SG_POOL_NEW(pool, grower->joined, sg_shape_n_planes(setup->shape));
    SG_POOL_NEW(pool, grower->values, setup->shape.n_outputs);
    SG_POOL_NEW(pool, grower->heap, (size_t)grower->params->max_leaves + 1);
    SG_POOL_NEW(pool, grower->batch.expansions, most_batch_nodes);
    SG_POOL_NEW(pool, grower->batch_nodes, most_batch_nodes);
    SG_POOL_NEW(pool, grower->rules, most_batch_nodes);
    if (sg_constraints_restrict(&grower->constraints))
        SG_POOL_NEW(pool, grower->allowed, most_batch_nodes * setup->layout.n_features);
    if (rc == SG_OK && pool->failed)
        rc = sg_fail_memory(err);
    if (rc == SG_OK)
        *out = grower;
    else
        sg_grower_free(grower);
    return rc;
}

void sg_grower_free(sg_grower *grower)
{
    if (!grower)
        return;
    sg_tree_release(&grower->tree);
    sg_pool_release(&grower->pool);
    free(grower->states);
    free(grower->mean_gradients);
    free(grower);
}

sg_tree *sg_grower_tree(sg_grower *grower)
{
    return &grower->tree;
}

const bool *sg_grower_features(const sg_grower *grower)
{
    return grower->params->colsample_tree < 1 ? grower->constraints.is_in_tree : NULL;
}

static bool make_room(sg_grower *grower, size_t n_nodes)
{
    return SG_GROW(grower->states, grower->states_capacity, n_nodes) &&
           SG_GROW(grower->mean_gradients, grower->means_capacity, n_nodes * grower->setup->shape.n_outputs);
}

sg_status sg_grower_start(sg_grower *grower, uint64_t tree_number, const sg_pair *quanta, sg_error *err)
{
    const sg_params *params = grower->params;
    const sg_setup *setup = grower->setup;
    SG_TRY(sg_tree_start(&grower->tree, (uint32_t)(tree_number % setup->trees_per_round),
                         (uint32_t)setup->shape.n_outputs, err));
    if (!make_room(grower, 1))
        return sg_fail_memory(err);
    memset(grower->mean_gradients, 0, setup->shape.n_outputs * sizeof *grower->mean_gradients);
    uint64_t key = sg_draw(sg_draw((uint64_t)params->seed, SG_DRAW_COLUMNS),
                           setup->first_round * setup->trees_per_round + tree_number);
    double bound = params->max_step > 0 ? params->max_step : INFINITY;
    grower->states[0] = (node_state){SG_NO_PARENT, 0, ~key, -bound, bound, .awaits_search = true};
    grower->min_weight =
        fmax(params->min_child_weight, quanta[setup->n_planes - sg_shape_n_planes(setup->shape)].h);
    grower->cursor = 0;
    if (grower->allowed)
        sg_constraints_start_tree(&grower->constraints, key);
    return SG_OK;
}

static uint32_t max_depth(const sg_grower *grower)
{
    return grower->params->max_depth ? (uint32_t)grower->params->max_depth : SG_MAX_DEPTH;
}

/* Lists the features of the splits above a node. */
static void trace_path(const sg_grower *grower, const node_state *state, uint32_t *path)
{
    for (uint32_t i = 0, above = state->parent; i < state->depth; i++, above = grower->states[above].parent)
        path[i] = grower->tree.nodes[above].feature;
}

static void set_rules(sg_grower *grower, size_t place, const node_state *state, const uint32_t *path)
{
    const sg_params *params = grower->params;
    assert(place < grower->most_batch_nodes);
    bool plain = params->l1 == 0 && params->max_step == 0 && !grower->constraints.slopes;
    bool *allowed = grower->allowed ? grower->allowed + place * grower->setup->layout.n_features : NULL;
    grower->rules[place] =
        (sg_node_rules){{params->l1, params->l2, grower->min_weight, state->lower, state->upper, plain},
                        allowed,
                        grower->constraints.slopes,
                        params,
                        grower->setup->shape,
                        grower->setup->bins,
                        state->key};
    if (allowed)
        sg_constraints_allow(&grower->constraints, state->key, path, state->depth, allowed);
}

static void add_to_batch(sg_grower *grower, uint32_t index)
{
    uint32_t path[SG_MAX_DEPTH];
    if (grower->allowed)
        trace_path(grower, &grower->states[index], path);
    set_rules(grower, grower->batch.n_nodes, &grower->states[index], path);
    grower->batch_nodes[grower->batch.n_nodes++] = index;
}

void sg_grower_mean_gradients(const sg_grower *grower, float *out)
{
    size_t n_outputs = grower->setup->shape.n_outputs;
    for (size_t place = 0; place < grower->batch.n_nodes; place++)
        memcpy(out + place * n_outputs, grower->mean_gradients + grower->batch_nodes[place] * n_outputs,
               n_outputs * sizeof *out);
}

static bool uses_keys(const sg_grower *grower)
{
    return grower->allowed || grower->params->random_thresholds;
}

void sg_grower_write_rules(const sg_grower *grower, sg_buf *out)
{
    for (size_t place = 0; place < grower->batch.n_nodes; place++) {
        const node_state *state = &grower->states[grower->batch_nodes[place]];
        if (grower->constraints.slopes) {
            sg_buf_double(out, state->lower);
            sg_buf_double(out, state->upper);
        }
        if (uses_keys(grower))
            sg_buf_uint(out, state->key);
        if (!grower->allowed)
            continue;
        uint32_t path[SG_MAX_DEPTH];
        trace_path(grower, state, path);
        sg_buf_uint(out, state->depth);
        for (size_t i = 0; i < state->depth; i++)
            sg_buf_uint(out, path[i]);
    }
}

const sg_node_rules *sg_grower_read_rules(sg_grower *grower, size_t n_nodes, sg_cursor *in)
{
    for (size_t place = 0; place < n_nodes; place++) {
        node_state state = grower->states[0];
        uint32_t path[SG_MAX_DEPTH];
        if (grower->constraints.slopes) {
            state.lower = sg_cursor_double(in);
            state.upper = sg_cursor_double(in);
        }
        if (uses_keys(grower))
            state.key = sg_cursor_uint(in);
        if (grower->allowed)
            state.depth = sg_cursor_below(in, SG_MAX_DEPTH);
        for (size_t i = 0; i < state.depth; i++)
            path[i] = sg_cursor_below(in, grower->setup->layout.n_features);
        set_rules(grower, place, &state, path);
    }
    return grower->rules;
}

static bool batch_has_room(const sg_grower *grower)
{
    return grower->batch.n_nodes + 2 <= grower->most_batch_nodes;
}

/* Adds the node's children to the batch if they await their search. */
static void expand(sg_grower *grower, uint32_t parent)
{
    uint32_t left = grower->tree.nodes[parent].left;
    const node_state *children = &grower->states[left];
    if (!left || (!children[0].awaits_search && !children[1].awaits_search))
        return;
    sg_expansion *expansion = &grower->batch.expansions[grower->batch.n_expansions++];
    *expansion = (sg_expansion){parent,
                                {children[0].awaits_search, children[1].awaits_search},
                                children->depth + 1 >= max_depth(grower)};
    for (uint32_t side = 0; side < 2; side++)
        if (expansion->searched[side])
            add_to_batch(grower, left + side);
}

static void expand_by_depth(sg_grower *grower)
{
    grower->batch.oldest_open = grower->cursor;
    while (grower->cursor < grower->tree.n_nodes && !grower->states[grower->cursor].awaits_search &&
           batch_has_room(grower))
        expand(grower, grower->cursor++);
}

static bool comes_first(const sg_grower *grower, uint32_t a, uint32_t b)
{
    const node_state *first = &grower->states[a], *second = &grower->states[b];
    return first->gain != second->gain ? first->gain > second->gain : first->key < second->key;
}

static void push_split(sg_grower *grower, uint32_t node)
{
    if (!grower->tree.nodes[node].left)
        return;
    size_t at = grower->heap_size++;
    for (; at && comes_first(grower, node, grower->heap[(at - 1) / 2]); at = (at - 1) / 2)
        grower->heap[at] = grower->heap[(at - 1) / 2];
    grower->heap[at] = node;
}

static uint32_t pop_split(sg_grower *grower)
{
    uint32_t *heap = grower->heap, best = heap[0], last = heap[--grower->heap_size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < grower->heap_size; at = child) {
        child += child + 1 < grower->heap_size && comes_first(grower, heap[child + 1], heap[child]);
        if (!comes_first(grower, heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

/* Replays best-first growth on what is known. Past the first split whose children are not searched yet, the
 * order is a guess; going on a while fills the batch, and a wrong guess only costs time. The tree is the one
 * that expanding one node at a time would give. */
static void expand_best_first(sg_grower *grower)
{
    size_t n_splits = (size_t)grower->params->max_leaves - 1, limit = n_splits;
    grower->heap_size = 0;
    push_split(grower, 0);
    for (size_t taken = 0; taken < limit && grower->heap_size && batch_has_room(grower); taken++) {
        uint32_t node = pop_split(grower), left = grower->tree.nodes[node].left;
        bool certain = grower->batch.n_nodes == 0;
        if (taken + 1 < n_splits)
            expand(grower, node);
        if (certain && grower->batch.n_nodes)
            limit = taken + 1 + (n_splits - taken) / 3;
        push_split(grower, left);
        push_split(grower, left + 1);
    }
    for (size_t i = 0; i < grower->heap_size && !grower->batch.n_nodes; i++)
        grower->tree.nodes[grower->heap[i]].left = 0;
}

const sg_batch *sg_grower_next(sg_grower *grower, const sg_node_rules **rules)
{
    grower->batch = (sg_batch){.expansions = grower->batch.expansions};
    if (grower->states[0].awaits_search) {
        grower->batch.expansions[grower->batch.n_expansions++] =
            (sg_expansion){SG_NO_PARENT, {true, false}, max_depth(grower) == 1};
        add_to_batch(grower, 0);
    } else if (grower->params->max_leaves) {
        expand_best_first(grower);
    } else {
        expand_by_depth(grower);
    }
    *rules = grower->rules;
    return &grower->batch;
}

/* Returns the score of a leaf with these sums, and gives its values unless `values` is NULL. */
static double solve_leaf(const sg_node_rules *rules, const sg_pair *sums, double *values)
{
    if (rules->shape.n_outputs > 1)
        return sg_vector_leaf(rules->shape, &rules->leaf, sums, values);
    double value = sg_leaf_value(&rules->leaf, sums->g, sums->h);
    if (values)
        *values = value;
    return sg_leaf_score(&rules->leaf, sums->g, sums->h, value);
}

double sg_score_to_beat(const sg_node_rules *rules, const sg_search_result *result)
{
    double own = solve_leaf(rules, result->sums, NULL);
    bool is_gain = rules->shape.n_lower_limbs > 0;
    /* Less than this is rounding, of the scores or else of the leaves' values, which enter a gain squared. */
    double noise = (is_gain && !rules->shape.full ? 1e-24 : 1e-12) * fabs(own);
    return (is_gain ? 0 : own) + fmax(rules->params->min_gain, noise);
}

static float saturated(double value)
{
    return (float)sg_clamp(value, -FLT_MAX, FLT_MAX);
}

static float step_for(const sg_head *head, double learning_rate, double value)
{
    double step = learning_rate * value;
    return saturated(head->least_step ? fmax(step, head->least_step(value)) : step);
}

/* Returns the first value, before the learning rate. */
static double set_leaf(sg_grower *grower, uint32_t node, const sg_node_rules *rules, const sg_pair *sums)
{
    size_t n_values = rules->shape.n_outputs;
    double weight = sg_limbs_weight(rules->shape, sums);
    for (size_t plane = 0; plane < sg_shape_n_planes(rules->shape); plane++)
        grower->joined[plane] = sg_join_limbs(rules->shape, sums, plane, 1);
    solve_leaf(rules, grower->joined, grower->values);
    for (size_t k = 0; k < n_values; k++) {
        sg_pair sum = grower->joined[k];
        grower->mean_gradients[node * n_values + k] = sum.h > 0 ? saturated(sum.g / sum.h) : 0;
    }
    for (size_t k = 0; k < n_values && weight >= rules->leaf.min_weight; k++) {
        const sg_part *part =
            sg_part_of_output(&grower->setup->model->objective, grower->tree.first_output + k);
        grower->tree.values[node * n_values + k] =
            step_for(part->head, grower->params->learning_rate, grower->values[k]);
    }
    grower->tree.nodes[node].cover = saturated(weight);
    return grower->values[0];
}

static int compare_codes(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

static sg_status set_test(sg_grower *grower, uint32_t index, const sg_search_result *result, sg_error *err)
{
    const sg_split *split = &result->best;
    const sg_feature_bins *bins = &grower->setup->bins[split->feature];
    sg_tree_node *node = &grower->tree.nodes[index];
    node->feature = split->feature;
    node->missing_left = split->rank % 2;
    if (!bins->is_category) {
        node->bin = (uint8_t)(split->rank / 2);
        node->threshold = sg_bins_threshold(bins, node->bin);
        /* Where training shows no missing value, the heavier child is the better guess for one. */
        if (!bins->has_missing)
            node->missing_left = 2 * split->left.h > result->total.h;
        return SG_OK;
    }
    uint16_t codes[SG_MAX_CATEGORY_SET];
    memcpy(codes, split->codes, split->n_codes * sizeof *codes);
    qsort(codes, split->n_codes, sizeof *codes, compare_codes);
    return sg_tree_set_codes(&grower->tree, index, codes, split->n_codes, err);
}

static sg_status split_node(sg_grower *grower, uint32_t index, const sg_node_rules *rules,
                            const sg_search_result *result, sg_error *err)
{
    uint32_t left = (uint32_t)grower->tree.n_nodes;
    SG_TRY(sg_tree_extend(&grower->tree, (size_t)left + 2, err));
    if (!make_room(grower, (size_t)left + 2))
        return sg_fail_memory(err);
    node_state *state = &grower->states[index], *children = &grower->states[left];
    state->gain =
        result->best.score - (rules->shape.n_lower_limbs ? 0 : solve_leaf(rules, result->sums, NULL));
    grower->tree.nodes[index].left = left;
    grower->tree.nodes[index].gain = saturated(state->gain);
    size_t n_planes = grower->setup->n_planes;
    const sg_pair *sums[2] = {n_planes > 1 ? result->sums + n_planes : &result->best.left,
                              grower->right_sums};
    for (size_t plane = 0; plane < n_planes; plane++)
        grower->right_sums[plane] = sg_pair_subtract(result->sums[plane], sums[0][plane]);
    double middle = 0;
    for (uint32_t side = 0; side < 2; side++) {
        middle += set_leaf(grower, left + side, rules, sums[side]) / 2;
        children[side] = (node_state){index,
                                      state->depth + 1,
                                      sg_draw(~state->key, side),
                                      state->lower,
                                      state->upper,
                                      .awaits_search = state->depth + 1 < max_depth(grower) &&
                                                       sg_limbs_weight(rules->shape, sums[side]) >=
                                                           2 * grower->min_weight};
    }
    int slope = rules->slopes ? rules->slopes[result->best.feature] : 0;
    if (slope) {
        children[slope < 0].upper = middle;
        children[slope > 0].lower = middle;
    }
    return set_test(grower, index, result, err);
}

sg_status sg_grower_accept(sg_grower *grower, const sg_search_result *results, sg_error *err)
{
    for (size_t i = 0; i < grower->batch.n_nodes; i++) {
        uint32_t node = grower->batch_nodes[i];
        grower->states[node].awaits_search = false;
        if (node == 0)
            set_leaf(grower, 0, &grower->rules[i], results[i].sums);
        if (results[i].best.score > sg_score_to_beat(&grower->rules[i], &results[i]))
            SG_TRY(split_node(grower, node, &grower->rules[i], &results[i], err));
    }
    return SG_OK;
}
