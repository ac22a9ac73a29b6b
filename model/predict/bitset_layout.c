/* Lays a model's trees out for the bitset predictor. */
#include <float.h>

#include "model/predict/bitset_predictor.h"

enum {
    MIN_BINNED_CUTS = 64,
    MAX_SETS = 1 << 19 /* 32 MB for each thread. */,
    VALUES_OVERRUN = 32,
    UNREACHED = -1
};

/* Rough costs in processor cycles. They only choose between two ways to the same bits. */
enum { SET_CYCLES = 20, SPLIT_CYCLES = 10, LISTED_CYCLES = 1, TREE_CYCLES = 400 };
static const size_t percent_of_cycles[SG_N_CPU_LEVELS] = {500, 130, 100}; /* For the bitsets. */

typedef struct {
    const sg_model *model;
    sg_predictor *predictor;
    sg_bitset_predictor *bitsets;
    size_t n_splits, n_listed, n_values, most_nodes;
    uint32_t *bins; /* For each split by number, in the order of the forest: its threshold's. */
    sg_pool scratch;
} builder;

static uint32_t column_of(const builder *build, const sg_tree_node *node)
{
    return build->predictor->feature_columns[node->feature];
}

/* Counts the trees' parts. A column of numbers gets room for a cut for each split, until they are sorted. */
static void count_parts(builder *build)
{
    const sg_forest *forest = &build->model->forest;
    for (size_t t = 0; t < forest->count; t++) {
        const sg_tree *tree = &forest->trees[t];
        size_t n_splits = 0;
        for (const sg_tree_node *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++) {
            if (!node->left)
                continue;
            uint32_t *n_bins = &build->bitsets->columns[column_of(build, node)].n_bins;
            *n_bins = node->by_category ? SG_MAX(*n_bins, sg_set_end_of(tree, node) + 1) : *n_bins + 1;
            build->n_listed += node->by_category ? SG_ROUND_UP(node->n_codes, SG_BITSET_LIST_STEP) : 0;
            n_splits++;
        }
        build->n_splits += n_splits;
        build->most_nodes = SG_MAX(build->most_nodes, tree->n_nodes);
        build->n_values += (n_splits + 1) * tree->n_values;
        build->bitsets->most_splits = SG_MAX(build->bitsets->most_splits, n_splits);
    }
}

/* Training clamps values, so that all are at or above the least threshold and none reaches the greatest.
 * These cuts say the same of values that are not clamped. */
static float cut_of(float threshold)
{
    return threshold == FLT_MAX ? NAN : threshold == -FLT_MAX ? -INFINITY : threshold;
}

/* Each item is a threshold's key above the number of its split. `items` has a run for each column. */
static void list_thresholds(const builder *build, uint64_t *items, size_t *run_ends)
{
    for (size_t c = 1; c < build->predictor->n_numbers; c++)
        run_ends[c] = run_ends[c - 1] + build->bitsets->columns[c - 1].n_bins;
    const sg_forest *forest = &build->model->forest;
    uint32_t number = 0;
    for (size_t t = 0; t < forest->count; t++) {
        const sg_tree *tree = &forest->trees[t];
        for (const sg_tree_node *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++)
            if (node->left && !node->by_category)
                items[run_ends[column_of(build, node)]++] =
                    (uint64_t)sg_float_key(node->threshold) << 32 | number++;
    }
}

static sg_status choose_cuts(builder *build, sg_error *err)
{
    sg_pool *pool = &build->predictor->pool;
    uint64_t *items = sg_pool_alloc(&build->scratch, 2 * build->n_splits, sizeof *items);
    size_t *run_ends = sg_pool_alloc(&build->scratch, build->predictor->n_numbers, sizeof *run_ends);
    float *cuts = sg_pool_alloc(pool, build->n_splits, sizeof *cuts);
    SG_POOL_NEW(&build->scratch, build->bins, build->n_splits);
    if (pool->failed || build->scratch.failed)
        return sg_fail_memory(err);
    list_thresholds(build, items, run_ends);
    for (size_t c = 0; c < build->predictor->n_numbers; c++) {
        sg_bitset_column *column = &build->bitsets->columns[c];
        uint64_t *run = items + run_ends[c] - column->n_bins;
        sg_sort_keyed(run, items + build->n_splits, column->n_bins);
        uint32_t n_cuts = 0;
        for (size_t i = 0; i < column->n_bins; i++) {
            if (!i || run[i] >> 32 != run[i - 1] >> 32)
                cuts[n_cuts++] = cut_of(sg_float_of_key((uint32_t)(run[i] >> 32)));
            build->bins[(uint32_t)run[i]] = SG_FIRST_CUT_BIN + n_cuts - 1;
        }
        *column = (sg_bitset_column){.n_bins = SG_FIRST_CUT_BIN + n_cuts, .cuts = cuts};
        sg_cut_table *table;
        if (n_cuts >= MIN_BINNED_CUTS && n_cuts <= SG_MAX_CUTS &&
            (column->table = SG_POOL_NEW(pool, table, 1)))
            sg_cut_table_fill(table, cuts, n_cuts);
        cuts += n_cuts;
    }
    return pool->failed ? sg_fail_memory(err) : SG_OK;
}

static size_t least_rows(const builder *build)
{
    size_t n_trees = build->model->forest.count;
    size_t by_bitsets = SET_CYCLES * build->bitsets->n_sets + SPLIT_CYCLES * build->n_splits +
                        LISTED_CYCLES * build->n_listed + TREE_CYCLES * n_trees;
    return by_bitsets / build->predictor->walk_cycles + 1;
}

/* Where the next tree's parts go. */
typedef struct {
    sg_bitset_split *splits;
    uint32_t *listed;
    float *values;
    const uint32_t *bins;
} cursor;

/* The rows that move are the right child's of a split by number, and the left child's of one by category. */
static sg_bitset_split split_of(const builder *build, const sg_tree *tree, const sg_tree_node *node,
                                cursor *at)
{
    uint32_t first_set = build->bitsets->columns[column_of(build, node)].first_set;
    sg_bitset_split split = {.sets = {node->missing_left == node->by_category ? first_set : 0}};
    if (!node->by_category) {
        split.sets[1] = first_set + *at->bins;
        return split;
    }
    for (size_t i = 0; i < node->n_codes; i++)
        at->listed[i] = first_set + 1 + tree->codes[node->first_code + i];
    split.n_listed = (uint16_t)SG_CEIL_DIV(node->n_codes, SG_BITSET_LIST_STEP);
    at->listed += (size_t)split.n_listed * SG_BITSET_LIST_STEP; /* The rest name the empty set. */
    return split;
}

/* leaves[i] gets the leaf of the bitset predictor that holds the rows of node i. A file may have nodes that
 * no row reaches. */
static sg_bitset_tree add_tree(const builder *build, const sg_tree *tree, int32_t *leaves, cursor *at)
{
    sg_bitset_tree added = {at->splits, at->listed, 0};
    for (size_t i = 0; i < tree->n_nodes; i++)
        leaves[i] = i ? UNREACHED : 0;
    for (size_t i = 0; i < tree->n_nodes; i++) {
        const sg_tree_node *node = &tree->nodes[i];
        if (node->left && leaves[i] != UNREACHED) {
            *at->splits = split_of(build, tree, node, at);
            at->splits++->leaf = (uint16_t)leaves[i];
            leaves[node->left + node->by_category] = leaves[i];
            leaves[node->left + !node->by_category] = (int32_t)++added.n_splits;
        }
        at->bins += node->left && !node->by_category;
    }
    for (size_t k = 0; k < tree->n_values; k++, at->values += added.n_splits + 1)
        for (size_t i = 0; i < tree->n_nodes; i++)
            if (!tree->nodes[i].left && leaves[i] != UNREACHED)
                at->values[leaves[i]] = tree->values[i * tree->n_values + k];
    return added;
}

static sg_status add_trees(builder *build, sg_error *err)
{
    const sg_forest *forest = &build->model->forest;
    sg_pool *pool = &build->predictor->pool;
    cursor at = {.bins = build->bins};
    SG_POOL_NEW(pool, build->bitsets->trees, forest->count);
    SG_POOL_NEW(pool, at.splits, build->n_splits);
    SG_POOL_NEW(pool, at.listed, build->n_listed);
    build->bitsets->values = SG_POOL_NEW(pool, at.values, build->n_values + VALUES_OVERRUN);
    int32_t *leaves = sg_pool_alloc(&build->scratch, build->most_nodes, sizeof *leaves);
    if (pool->failed || build->scratch.failed)
        return sg_fail_memory(err);
    for (size_t t = 0; t < forest->count; t++)
        build->bitsets->trees[t] = add_tree(build, &forest->trees[t], leaves, &at);
    return SG_OK;
}

static sg_status lay_out(builder *build, sg_error *err)
{
    sg_predictor *predictor = build->predictor;
    sg_bitset_predictor *bitsets = SG_POOL_NEW(&predictor->pool, build->bitsets, 1);
    if (!bitsets || !SG_POOL_NEW(&predictor->pool, bitsets->columns, predictor->n_columns))
        return sg_fail_memory(err);
    count_parts(build);
    SG_TRY(choose_cuts(build, err));
    bitsets->n_sets = 1;
    for (size_t c = 0; c < predictor->n_columns; c++) {
        bitsets->columns[c].first_set = (uint32_t)bitsets->n_sets;
        bitsets->n_sets += bitsets->columns[c].n_bins;
    }
    size_t least = least_rows(build);
    bitsets->least_rows = least * percent_of_cycles[predictor->cpu] / 100;
    if (least > SG_BITSET_ROWS || bitsets->n_sets > MAX_SETS || bitsets->most_splits >= SG_BITSET_MAX_LEAVES)
        return SG_OK;
    predictor->bitsets = bitsets;
    return add_trees(build, err);
}

sg_status sg_bitset_lay_out(sg_predictor *predictor, const sg_model *model, sg_error *err)
{
    builder build = {model, predictor};
    sg_status rc = lay_out(&build, err);
    sg_pool_release(&build.scratch);
    return rc;
}
