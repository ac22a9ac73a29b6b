/* Sends a block's rows down a tree's splits, and adds its leaves to their margins. */
#include "boost/engine/route_rows.h"

/* A thin column is searched row by row for a node with this many times fewer rows than it has entries. */
enum { SEARCH_BELOW_ONE_IN = 16, LINE_BYTES = 64 };

/* Puts the rows that are drawn and have weight first, and returns their number. */
static size_t put_sample_first(sg_router *router, sg_row_block *block)
{
    if (router->setup->model->params.subsample < 1)
        memcpy(router->flags, block->is_drawn, block->n_rows);
    else
        memset(router->flags, 1, block->n_rows);
    if (block->has_weightless) {
        uint8_t *restrict flags = router->flags;
        const float *weights = block->weights;
        for (size_t i = 0, n = block->n_rows; i < n; i++)
            flags[i] &= weights[i] > 0;
    }
    sg_route route = {router->flags, 1, (uint32_t[SG_BYTE_BIN_WORDS]){1U << 1}};
    size_t n_sampled = sg_partition[router->cpu](block->order, block->n_rows, &route, &router->scratch);
    memset(router->flags, 0, block->n_rows);
    return n_sampled;
}

sg_status sg_route_start_all(sg_row_block *block, sg_tree_place tree, sg_error *err)
{
    sg_scratch_trim(block->scratch);
    if (!SG_GROW(block->segments, block->segments_capacity, tree.n_trees))
        return sg_fail_memory(err);
    for (uint32_t i = 0, n = (uint32_t)block->n_rows; i < n; i++)
        block->order[i] = (uint16_t)i;
    block->n_sampled = block->n_rows;
    block->segments[sg_node_index(tree, 0)] = (sg_segment){0, (uint32_t)block->n_rows};
    return SG_OK;
}

sg_status sg_route_start(sg_router *router, sg_row_block *block, uint32_t n_trees, sg_error *err)
{
    if (block->n_more_orders + 1 < n_trees) {
        uint16_t *order = sg_scratch_alloc(block->scratch, SG_ARRAY_WRITTEN, &block->pool,
                                           n_trees * block->stride, sizeof *order);
        if (!order)
            return sg_fail_memory(err);
        block->order = order;
        block->n_more_orders = n_trees - 1;
    }
    SG_TRY(sg_route_start_all(block, (sg_tree_place){0, n_trees}, err));
    if (router->setup->model->params.subsample < 1 || block->has_weightless)
        block->n_sampled = put_sample_first(router, block);
    for (uint32_t t = 0; t < n_trees; t++) {
        uint32_t begin = t * (uint32_t)block->stride;
        if (t)
            memcpy(block->order + begin, block->order, block->n_rows * sizeof *block->order);
        block->segments[t] = (sg_segment){begin, begin + (uint32_t)block->n_sampled};
    }
    return SG_OK;
}

/* A thin column, spread out in the router's flags for some rows: each has its bin xor the common one. */
typedef struct {
    const uint16_t *rows; /* Those whose flags may be set. */
    size_t n_rows;
} spread_column;

static spread_column spread_thin(sg_router *router, const sg_row_block *block, uint32_t feature,
                                 const uint16_t *rows, size_t n)
{
    const sg_layout *layout = &router->setup->layout;
    const size_t *starts = block->thin_starts + layout->columns[feature].index;
    const uint16_t *listed = block->thin_rows + starts[0];
    const uint8_t *bins = block->thin_bins + starts[0], common = (uint8_t)layout->bins[feature].common_bin;
    size_t n_listed = starts[1] - starts[0];
    if (n * SEARCH_BELOW_ONE_IN >= n_listed) {
        for (size_t at = 0; at < n_listed; at++)
            router->flags[listed[at]] = bins[at] ^ common;
        return (spread_column){listed, n_listed};
    }
    for (size_t i = 0; i < n; i++) {
        size_t at = 0;
        for (size_t n_left = n_listed; n_left > 1; n_left -= n_left / 2)
            at += listed[at + n_left / 2] <= rows[i] ? n_left / 2 : 0;
        router->flags[rows[i]] = listed[at] == rows[i] ? bins[at] ^ common : 0;
    }
    return (spread_column){rows, n};
}

static void clear_flags(sg_router *router, spread_column spread)
{
    for (size_t i = 0; i < spread.n_rows; i++)
        router->flags[spread.rows[i]] = 0;
}

const uint8_t *sg_route_read_bins(sg_router *router, const sg_row_block *block, uint32_t feature,
                                  sg_segment segment)
{
    const sg_layout *layout = &router->setup->layout;
    sg_scratch_trim(block->scratch);
    const uint16_t *rows = block->order + segment.begin;
    size_t n = segment.end - segment.begin;
    bool thin = layout->columns[feature].storage == SG_STORE_THIN;
    spread_column spread = thin ? spread_thin(router, block, feature, rows, n) : (spread_column){0};
    const uint8_t *column = thin ? router->flags : sg_row_block_column(block, layout->columns[feature]),
                  common = thin ? (uint8_t)layout->bins[feature].common_bin : 0;
    for (size_t i = 0; i < n; i++)
        router->bins[i] = column[rows[i]] ^ common;
    clear_flags(router, spread);
    return router->bins;
}

static size_t partition(sg_router *router, const sg_row_block *block, uint32_t feature,
                        const uint32_t *goes_left, uint16_t *rows, size_t n)
{
    sg_column_place place = router->setup->layout.columns[feature];
    if (!n || place.storage == SG_STORE_NOTHING)
        return 0;
    bool thin = place.storage == SG_STORE_THIN;
    spread_column spread = thin ? spread_thin(router, block, feature, rows, n) : (spread_column){0};
    sg_route route = {thin ? router->flags : sg_row_block_column(block, place),
                      place.storage == SG_STORE_WORDS ? 2 : 1, goes_left};
    size_t n_left = sg_partition[router->cpu](rows, n, &route, &router->scratch);
    clear_flags(router, spread);
    return n_left;
}

/* Memory delivers an array several times faster in order than scattered. */
static void bring_into_cache(const void *array, size_t n_bytes)
{
    for (size_t at = 0; at < n_bytes; at += LINE_BYTES)
        (void)((const volatile char *)array)[at];
}

/* The rows of the split's node, unless it is made already. */
static size_t n_waiting(const sg_row_block *block, const sg_route_split *split)
{
    const sg_segment *segment = &block->segments[split->node];
    return segment->left == split->left ? 0 : segment->end - segment->begin;
}

/* The splits share a feature. */
static void route_group(sg_router *router, sg_row_block *block, const sg_routes *routes,
                        const sg_route_split *first, const sg_route_split *end)
{
    sg_column_place place = router->setup->layout.columns[first->feature];
    size_t n_rows = 0, n_bytes = place.storage == SG_STORE_BYTES   ? block->n_rows
                                 : place.storage == SG_STORE_WORDS ? 2 * block->n_rows
                                                                   : 0;
    for (const sg_route_split *split = first; split < end; split++)
        n_rows += n_waiting(block, split);
    if (n_bytes && 2 * n_rows > n_bytes / LINE_BYTES)
        bring_into_cache(sg_row_block_column(block, place), n_bytes);
    for (const sg_route_split *split = first; split < end; split++) {
        sg_segment *segment = &block->segments[split->node];
        if (segment->left == split->left)
            continue;
        size_t n_left = partition(router, block, split->feature, sg_routes_bins(routes, split),
                                  block->order + segment->begin, segment->end - segment->begin);
        uint32_t middle = segment->begin + (uint32_t)n_left;
        block->segments[split->left] = (sg_segment){segment->begin, middle};
        block->segments[split->left + routes->place.n_trees] = (sg_segment){middle, segment->end};
        segment->left = split->left;
    }
}

sg_status sg_route_along(sg_router *router, sg_row_block *block, const sg_routes *routes, sg_error *err)
{
    sg_scratch_trim(block->scratch);
    if (!SG_GROW(block->segments, block->segments_capacity, routes->tree->n_nodes * routes->place.n_trees))
        return sg_fail_memory(err);
    sg_segment root = block->segments[sg_node_index(routes->place, 0)];
    if (routes->n_splits > 8)
        bring_into_cache(block->order + root.begin, (root.end - root.begin) * sizeof *block->order);
    for (const sg_route_split *first = routes->splits, *end = first;
         first < routes->splits + routes->n_splits; first = end) {
        while (end < routes->splits + routes->n_splits && end->feature == first->feature &&
               end->level == first->level)
            end++;
        route_group(router, block, routes, first, end);
    }
    return SG_OK;
}

static void add_leaves(sg_row_block *block, const sg_objective *objective, const sg_routes *routes,
                       const uint32_t *nodes, size_t n_nodes)
{
    const sg_tree *tree = routes->tree;
    for (size_t k = 0; k < tree->n_values; k++) {
        float *margins = block->margins.floats + (tree->first_output + k) * block->stride;
        double *doubles = sg_margins_float64(block->margins, objective, tree->first_output + k);
        bring_into_cache(margins, block->n_rows * sizeof *margins);
        for (const uint32_t *node = nodes; node < nodes + n_nodes; node++) {
            if (tree->nodes[*node].left)
                continue;
            sg_segment segment = block->segments[sg_node_index(routes->place, *node)];
            float value = tree->values[(size_t)*node * tree->n_values + k];
            if (doubles) {
                for (size_t i = segment.begin; i < segment.end; i++)
                    doubles[block->order[i]] += value;
                continue;
            }
#pragma GCC unroll 4
            for (size_t i = segment.begin; i < segment.end; i++)
                margins[block->order[i]] += value;
        }
    }
}

sg_status sg_route_finish(sg_router *router, sg_row_block *block, const sg_routes *routes,
                          const uint32_t *nodes, size_t n_nodes, sg_error *err)
{
    const sg_objective *objective = &router->setup->model->objective;
    block->n_trees++;
    SG_TRY(sg_route_along(router, block, routes, err));
    add_leaves(block, objective, routes, nodes, n_nodes);
    if (block->n_sampled < block->n_rows) {
        sg_segment *root = &block->segments[sg_node_index(routes->place, 0)];
        *root = (sg_segment){root->end, root->begin + (uint32_t)block->n_rows};
        SG_TRY(sg_route_along(router, block, routes, err));
        add_leaves(block, objective, routes, nodes, n_nodes);
    }
    sg_row_block_update_errors(block, objective, routes->tree->first_output, routes->tree->n_values);
    return SG_OK;
}
