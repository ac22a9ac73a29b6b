#include "worker/engine/routing.h"

#include "common/base/hash.h"

/* A thin column is searched row by row for a node with this many times fewer rows than it has entries. */
enum { SEARCH_BELOW_ONE_IN = 16, BYTE_BIN_WORDS = 256 / 32 };

/* Moves the rows whose flag is `left` to the front. */
static size_t partition_by_flag(sg_router *router, uint16_t *rows, size_t n, bool left)
{
    uint32_t goes_left[BYTE_BIN_WORDS] = {1U << left};
    return sg_partition[router->cpu](rows, n, &(sg_route){router->flags, 1, goes_left}, router->rows);
}

static size_t sample_rows(sg_router *router, sg_block *block, uint64_t round)
{
    const sg_params *params = &router->plan->model->params;
    if (params->subsample < 1) {
        uint64_t key = sg_draw(sg_draw((uint64_t)params->seed, SG_DRAW_ROWS),
                               router->plan->first_round + round),
                 below = (uint64_t)(params->subsample * 0x1p64);
        for (size_t i = 0; i < block->n_rows; i++)
            router->flags[i] = sg_draw(key, block->first_row + i) < below;
    } else {
        memset(router->flags, 1, block->n_rows);
    }
    for (size_t i = 0; i < block->n_held_out; i++)
        router->flags[block->held_out[i]] = 0;
    size_t n_sampled = partition_by_flag(router, block->order, block->n_rows, true);
    memset(router->flags, 0, block->n_rows);
    return n_sampled;
}

sg_status sg_route_start(sg_router *router, sg_block *block, const uint64_t *round, sg_error *err)
{
    if (!SG_GROW(block->segments, block->segments_capacity, 1))
        return sg_fail_memory(err);
    for (uint32_t i = 0, n = (uint32_t)block->n_rows; i < n; i++)
        block->order[i] = (uint16_t)i;
    bool leaves_some_out = round && (router->plan->model->params.subsample < 1 || block->n_held_out);
    block->n_sampled = leaves_some_out ? sample_rows(router, block, *round) : block->n_rows;
    block->segments[0] = (sg_segment){0, (uint32_t)block->n_sampled};
    return SG_OK;
}

static void mark_left_bins(const sg_tree *tree, const sg_tree_node *node, size_t n_bins, uint32_t *bits)
{
    memset(bits, 0, SG_MAX(SG_CEIL_DIV(n_bins, 32), BYTE_BIN_WORDS) * sizeof *bits);
    for (size_t i = 0; i < node->n_codes; i++) {
        uint32_t bin = tree->codes[node->first_code + i] + 1U;
        bits[bin / 32] |= 1U << bin % 32;
    }
    if (!node->by_category) {
        memset(bits, 0xff, node->bin / 32 * sizeof *bits);
        bits[node->bin / 32] = (2U << node->bin % 32) - 1;
    }
    bits[0] = (bits[0] & ~1U) | node->missing_left;
}

static bool has_bin(const uint32_t *bits, unsigned bin)
{
    return bits[bin / 32] >> bin % 32 & 1;
}

/* Flags the rows that leave the common bin's side, and partitions by the flags. */
static size_t partition_thin(sg_router *router, const sg_block *block, uint32_t feature, uint16_t *rows,
                             size_t n)
{
    const sg_layout *layout = &router->plan->layout;
    const size_t *starts = block->thin_starts + layout->columns[feature].index;
    const uint16_t *listed = block->thin_rows + starts[0];
    const uint8_t *bins = block->thin_bins + starts[0];
    size_t n_listed = starts[1] - starts[0];
    bool common_left = has_bin(router->bins, layout->bins[feature].common_bin),
         search = n * SEARCH_BELOW_ONE_IN < n_listed;
    for (size_t i = 0; search && i < n; i++) {
        size_t at = 0;
        for (size_t n_left = n_listed; n_left > 1; n_left -= n_left / 2)
            at += listed[at + n_left / 2] <= rows[i] ? n_left / 2 : 0;
        router->flags[rows[i]] = listed[at] == rows[i] && has_bin(router->bins, bins[at]) != common_left;
    }
    for (size_t at = 0; !search && at < n_listed; at++)
        router->flags[listed[at]] = has_bin(router->bins, bins[at]) != common_left;
    size_t n_left = partition_by_flag(router, rows, n, !common_left);
    for (size_t i = 0; i < (search ? n : n_listed); i++)
        router->flags[search ? rows[i] : listed[i]] = 0;
    return n_left;
}

static size_t partition(sg_router *router, const sg_block *block, const sg_tree *tree,
                        const sg_tree_node *node, uint16_t *rows, size_t n)
{
    const sg_layout *layout = &router->plan->layout;
    sg_column_place place = layout->columns[node->feature];
    if (!n || place.storage == SG_STORE_NOTHING)
        return 0;
    mark_left_bins(tree, node, layout->bins[node->feature].n_bins, router->bins);
    if (place.storage == SG_STORE_THIN)
        return partition_thin(router, block, node->feature, rows, n);
    sg_route route = {sg_block_column(block, place), place.storage == SG_STORE_WORDS ? 2 : 1, router->bins};
    return sg_partition[router->cpu](rows, n, &route, router->rows);
}

sg_status sg_route_split(sg_router *router, sg_block *block, const sg_tree *tree, uint32_t index,
                         sg_error *err)
{
    const sg_tree_node *node = &tree->nodes[index];
    if (!SG_GROW(block->segments, block->segments_capacity, tree->n_nodes))
        return sg_fail_memory(err);
    sg_segment *segment = &block->segments[index];
    uint32_t middle =
        segment->begin + (uint32_t)partition(router, block, tree, node, block->order + segment->begin,
                                             segment->end - segment->begin);
    block->segments[node->left] = (sg_segment){segment->begin, middle};
    block->segments[node->left + 1] = (sg_segment){middle, segment->end};
    segment->left = node->left;
    return SG_OK;
}

static void add_leaf(sg_block *block, const sg_tree *tree, uint32_t node)
{
    sg_segment segment = block->segments[node];
    for (size_t k = 0; k < tree->n_values; k++) {
        float value = tree->values[(size_t)node * tree->n_values + k],
              *margins = block->margins + (tree->first_output + k) * block->stride;
#pragma GCC unroll 4
        for (size_t i = segment.begin; i < segment.end; i++)
            margins[block->order[i]] += value;
    }
}

sg_status sg_route_rest(sg_router *router, sg_block *block, const sg_tree *tree, const uint32_t *nodes,
                        size_t n_nodes, sg_error *err)
{
    for (size_t i = 0; i < n_nodes; i++)
        if (tree->nodes[nodes[i]].left && block->segments[nodes[i]].left != tree->nodes[nodes[i]].left)
            SG_TRY(sg_route_split(router, block, tree, nodes[i], err));
    return SG_OK;
}

static sg_status descend(sg_router *router, sg_block *block, const sg_tree *tree, const uint32_t *nodes,
                         size_t n_nodes, sg_error *err)
{
    SG_TRY(sg_route_rest(router, block, tree, nodes, n_nodes, err));
    for (size_t i = 0; i < n_nodes; i++)
        if (!tree->nodes[nodes[i]].left)
            add_leaf(block, tree, nodes[i]);
    return SG_OK;
}

sg_status sg_route_finish(sg_router *router, sg_block *block, const sg_tree *tree, const uint32_t *nodes,
                          size_t n_nodes, sg_error *err)
{
    block->n_trees++;
    SG_TRY(descend(router, block, tree, nodes, n_nodes, err));
    if (block->n_sampled == block->n_rows)
        return SG_OK;
    block->segments[0] = (sg_segment){(uint32_t)block->n_sampled, (uint32_t)block->n_rows};
    return descend(router, block, tree, nodes, n_nodes, err);
}
