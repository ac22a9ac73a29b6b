/* Joins the batches of several growers into one, and carries it to the workers. */
#include "boost/trees/tree_group.h"

#include "boost/trees/quantile_leaves.h"

static uint64_t most_nodes_in_a_level(const sg_setup *setup)
{
    const sg_params *params = &setup->model->params;
    uint64_t n_nodes = SG_MIN(setup->n_rows, SG_MAX_NODES);
    if (params->max_depth && params->max_depth < 32)
        n_nodes = SG_MIN(n_nodes, (uint64_t)1 << (params->max_depth - 1));
    /* Growing best-first also searches the children of the leaves. */
    return SG_MAX(params->max_leaves ? SG_MIN(n_nodes, 2 * (uint64_t)params->max_leaves) : n_nodes, 2);
}

sg_group_limits sg_group_limits_of(const sg_setup *setup, uint64_t n_rows, bool rows_fit,
                                   uint64_t histogram_budget_bytes)
{
    sg_group_limits limits = {1, (uint32_t)(rows_fit ? setup->max_summarized_nodes : setup->max_batch_nodes)};
    /* A worker has room for the lower limbs, and for the residuals, of one tree. */
    if (setup->shape.n_lower_limbs || sg_refits_leaves(&setup->model->objective))
        return limits;
    uint64_t n_nodes = most_nodes_in_a_level(setup);
    uint64_t n_histograms = 1 + SG_MIN(n_nodes, n_rows * SG_REREADING_COST / setup->layout.n_slots);
    uint64_t n_trees =
        SG_MIN(limits.n_nodes / n_nodes, histogram_budget_bytes / 2 / setup->histogram_bytes / n_histograms);
    limits.n_trees = (uint32_t)SG_MAX(SG_MIN(n_trees, setup->trees_per_round), 1);
    return limits;
}

void sg_group_limits_write(sg_group_limits limits, sg_buf *out)
{
    sg_buf_uint(out, limits.n_trees);
    sg_buf_uint(out, limits.n_nodes);
}

void sg_group_limits_merge(sg_group_limits *limits, sg_cursor *in)
{
    uint64_t n_trees = sg_cursor_below(in, UINT32_MAX), n_nodes = sg_cursor_below(in, UINT32_MAX);
    if (n_trees && n_nodes >= 2 * n_trees)
        *limits = (sg_group_limits){(uint32_t)SG_MIN(limits->n_trees, n_trees),
                                    (uint32_t)SG_MIN(limits->n_nodes, n_nodes)};
    else
        sg_cursor_fail(in);
}

void sg_tree_group_release(sg_tree_group *group)
{
    for (size_t t = 0; t < group->limits.n_trees; t++) {
        sg_grower_free(group->growers[t]);
        sg_tree_release(&group->received[t]);
    }
    sg_pool_release(&group->pool);
    *group = (sg_tree_group){0};
}

/* Each tree has an equal share of a step's nodes. */
static size_t most_batch_nodes(const sg_tree_group *group)
{
    return group->limits.n_nodes / group->limits.n_trees;
}

static sg_status make_room(sg_tree_group *group, const sg_setup *setup, sg_group_limits limits, sg_error *err)
{
    sg_tree_group_release(group);
    group->setup = setup;
    sg_pool *pool = &group->pool;
    group->growers = sg_pool_alloc(pool, limits.n_trees, sizeof(void *));
    SG_POOL_NEW(pool, group->batches, limits.n_trees);
    SG_POOL_NEW(pool, group->received, limits.n_trees);
    SG_POOL_NEW(pool, group->rules, limits.n_nodes);
    SG_POOL_NEW(pool, group->node_trees, limits.n_nodes);
    SG_POOL_NEW(pool, group->mean_gradients, limits.n_nodes * setup->shape.n_outputs);
    SG_POOL_NEW(pool, group->own_totals, limits.n_nodes * setup->n_planes);
    SG_POOL_NEW(pool, group->expansions, limits.n_nodes);
    if (pool->failed)
        return sg_fail_memory(err);
    group->limits = limits;
    sg_status rc = SG_OK;
    for (size_t t = 0; t < limits.n_trees && rc == SG_OK; t++)
        rc = sg_grower_new(setup, most_batch_nodes(group), &group->growers[t], err);
    if (rc != SG_OK)
        sg_tree_group_release(group);
    return rc;
}

sg_status sg_tree_group_start(sg_tree_group *group, const sg_setup *setup, sg_group_limits limits,
                              uint64_t first_tree, const sg_pair *quanta, sg_error *err)
{
    if (group->limits.n_trees != limits.n_trees || group->limits.n_nodes != limits.n_nodes)
        SG_TRY(make_room(group, setup, limits, err));
    group->n_trees = sg_tree_group_size(setup, limits, first_tree);
    group->quanta = quanta;
    group->n_nodes = 0;
    for (size_t t = 0; t < group->n_trees; t++) {
        SG_TRY(sg_grower_start(group->growers[t], first_tree + t, quanta + t * setup->n_planes, err));
        const sg_tree *tree = sg_grower_tree(group->growers[t]);
        SG_TRY(sg_tree_start(&group->received[t], tree->first_output, tree->n_values, err));
    }
    return SG_OK;
}

static void add_nodes(sg_tree_group *group, uint32_t tree, const sg_node_rules *rules)
{
    for (size_t i = 0; i < group->batches[tree].n_nodes; i++) {
        group->rules[group->n_nodes] = rules[i];
        group->node_trees[group->n_nodes++] = tree;
    }
}

bool sg_tree_group_next(sg_tree_group *group)
{
    size_t n_outputs = group->setup->shape.n_outputs;
    bool are_roots = !group->n_nodes;
    group->n_nodes = 0;
    for (uint32_t t = 0; t < group->n_trees; t++) {
        if (!are_roots && !group->batches[t].n_nodes)
            continue;
        const sg_node_rules *rules;
        group->batches[t] = *sg_grower_next(group->growers[t], &rules);
        sg_grower_mean_gradients(group->growers[t], group->mean_gradients + group->n_nodes * n_outputs);
        add_nodes(group, t, rules);
    }
    return group->n_nodes;
}

void sg_tree_group_write(const sg_tree_group *group, sg_buf *out)
{
    for (size_t t = 0; t < group->n_trees; t++) {
        const sg_batch *batch = &group->batches[t];
        sg_buf_uint(out, batch->n_expansions);
        if (batch->n_expansions)
            sg_buf_uint(out, batch->oldest_open);
        for (const sg_expansion *at = batch->expansions; at < batch->expansions + batch->n_expansions; at++) {
            sg_buf_uint(out, at->parent);
            sg_buf_uint(out, at->searched[0] | at->searched[1] << 1 | at->last << 2);
            if (at->parent != SG_NO_PARENT)
                sg_tree_write_split(sg_grower_tree(group->growers[t]), at->parent, out);
        }
        sg_grower_write_rules(group->growers[t], out);
    }
    sg_buf_put(out, group->mean_gradients,
               group->n_nodes * group->setup->shape.n_outputs * sizeof *group->mean_gradients);
}

sg_status sg_tree_group_accept(sg_tree_group *group, const sg_search_result *results, sg_error *err)
{
    for (size_t t = 0; t < group->n_trees; results += group->batches[t++].n_nodes)
        SG_TRY(sg_grower_accept(group->growers[t], results, err));
    return SG_OK;
}

/* Puts the splits of the batch's parents into the tree. */
static sg_status read_batch(sg_tree_group *group, size_t index, bool is_root, sg_cursor *in, sg_error *err)
{
    sg_batch *batch = &group->batches[index];
    sg_tree *tree = &group->received[index];
    *batch = (sg_batch){sg_cursor_below(in, most_batch_nodes(group) + 1), 0,
                        group->expansions + index * most_batch_nodes(group)};
    batch->oldest_open = batch->n_expansions ? sg_cursor_below(in, SG_MAX_NODES) : SG_MAX_NODES;
    bool valid = !is_root || batch->n_expansions == 1;
    for (sg_expansion *at = batch->expansions; valid && at < batch->expansions + batch->n_expansions; at++) {
        uint32_t parent = sg_cursor_below(in, SG_NO_PARENT + 1), flags = sg_cursor_below(in, 8);
        *at = (sg_expansion){parent, {flags & 1, flags & 2}, flags & 4};
        batch->n_nodes += at->searched[0] + at->searched[1];
        if (is_root) {
            valid = parent == SG_NO_PARENT && flags % 4 == 1;
            continue;
        }
        valid = flags % 4 && parent < tree->n_nodes && !tree->nodes[parent].left;
        if (valid)
            SG_TRY(sg_tree_read_split(tree, parent, in, group->setup->model->schema, err));
        valid = valid && tree->nodes[parent].left;
    }
    if (!valid || batch->n_nodes > most_batch_nodes(group))
        sg_cursor_fail(in);
    return in->failed ? sg_fail(err, SG_ECORRUPT, "malformed batch of nodes") : SG_OK;
}

sg_status sg_tree_group_read(sg_tree_group *group, bool are_roots, sg_cursor *in, sg_error *err)
{
    group->n_nodes = 0;
    for (uint32_t t = 0; t < group->n_trees; t++) {
        SG_TRY(read_batch(group, t, are_roots, in, err));
        add_nodes(group, t, sg_grower_read_rules(group->growers[t], group->batches[t].n_nodes, in));
    }
    sg_cursor_get(in, group->mean_gradients,
                  group->n_nodes * group->setup->shape.n_outputs * sizeof *group->mean_gradients);
    return in->failed || !group->n_nodes ? sg_fail(err, SG_ECORRUPT, "malformed batch of nodes") : SG_OK;
}

sg_summary_scope sg_tree_group_scope(const sg_tree_group *group, const sg_setup *setup, sg_cpu_level cpu)
{
    return (sg_summary_scope){&setup->layout,    setup->shape,          group->n_nodes, group->rules,
                              group->node_trees, group->mean_gradients, group->quanta,  cpu};
}
