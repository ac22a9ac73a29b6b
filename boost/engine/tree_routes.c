/* Turns a tree's splits into sets of bins, in the order in which rows are routed. */
#include "boost/engine/tree_routes.h"

#include <stdlib.h>

#include "boost/kernels/partition.h"
#include "common/base/sort.h"

/* A thin column is read as its bins xor the common one. */
static void xor_bins(uint32_t *bits, uint32_t common)
{
    uint32_t plain[SG_BYTE_BIN_WORDS];
    memcpy(plain, bits, sizeof plain);
    memset(bits, 0, sizeof plain);
    for (uint32_t bin = 0; bin < 32 * SG_BYTE_BIN_WORDS; bin++)
        bits[(bin ^ common) / 32] |= (plain[bin / 32] >> bin % 32 & 1) << (bin ^ common) % 32;
}

static void add_left_bins(sg_routes *routes, const sg_tree_node *node)
{
    size_t n_words = SG_MAX(SG_CEIL_DIV(routes->layout->bins[node->feature].n_bins, 32), SG_BYTE_BIN_WORDS);
    uint32_t *bits = sg_buf_extend(&routes->bins, n_words * sizeof *bits);
    if (!bits)
        return;
    memset(bits, 0, n_words * sizeof *bits);
    for (size_t i = 0; i < node->n_codes; i++) {
        uint32_t bin = routes->tree->codes[node->first_code + i] + 1U;
        bits[bin / 32] |= 1U << bin % 32;
    }
    if (!node->by_category) {
        memset(bits, 0xff, node->bin / 32 * sizeof *bits);
        bits[node->bin / 32] = (2U << node->bin % 32) - 1;
    }
    bits[0] = (bits[0] & ~1U) | node->missing_left;
    if (routes->layout->columns[node->feature].storage == SG_STORE_THIN)
        xor_bins(bits, routes->layout->bins[node->feature].common_bin);
}

/* False if memory is short. */
static bool start(sg_routes *routes, const sg_tree *tree, size_t most_splits)
{
    routes->tree = tree;
    routes->n_splits = routes->bins.size = 0;
    return SG_GROW(routes->splits, routes->splits_capacity, most_splits) &&
           SG_GROW(routes->keys, routes->keys_capacity, 2 * most_splits);
}

static uint64_t key_of(const sg_tree *tree, uint32_t node)
{
    return (uint64_t)tree->nodes[node].feature << 32 | node;
}

/* Adds the splits of the first n keys. */
static void add_level(sg_routes *routes, size_t n, uint32_t level)
{
    sg_sort_keyed(routes->keys, routes->keys + n, n);
    for (size_t i = 0; i < n; i++) {
        uint32_t index = (uint32_t)routes->keys[i];
        const sg_tree_node *node = &routes->tree->nodes[index];
        routes->splits[routes->n_splits++] =
            (sg_route_split){sg_node_index(routes->place, index), sg_node_index(routes->place, node->left),
                             node->feature, level, routes->bins.size};
        add_left_bins(routes, node);
    }
}

sg_status sg_routes_of_batch(sg_routes *routes, const sg_tree *tree, const sg_batch *batch, sg_error *err)
{
    if (!start(routes, tree, batch->n_expansions))
        return sg_fail_memory(err);
    for (size_t i = 0; i < batch->n_expansions; i++)
        routes->keys[i] = key_of(tree, batch->expansions[i].parent);
    add_level(routes, batch->n_expansions, 0);
    return sg_buf_status(&routes->bins, err);
}

sg_status sg_routes_of_tree(sg_routes *routes, const sg_tree *tree, const uint32_t *nodes, size_t n_nodes,
                            sg_error *err)
{
    if (!start(routes, tree, n_nodes))
        return sg_fail_memory(err);
    for (size_t level = 0, first = 0, width = 1; width; level++) {
        size_t n = 0;
        for (size_t i = first; i < first + width; i++)
            if (tree->nodes[nodes[i]].left)
                routes->keys[n++] = key_of(tree, nodes[i]);
        add_level(routes, n, (uint32_t)level);
        first += width;
        width = 2 * n;
    }
    return sg_buf_status(&routes->bins, err);
}

void sg_routes_release(sg_routes *routes)
{
    sg_buf_release(&routes->bins);
    free(routes->splits);
    free(routes->keys);
}
