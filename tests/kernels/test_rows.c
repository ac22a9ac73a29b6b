/* The kernels that place rows: in bins, in children and in leaves. */
#include <float.h>
#include <math.h>

#include "boost/kernels/partition.h"
#include "common/base/sort.h"
#include "model/cut_table.h"
#include "model/predict/walk_kernel.h"
#include "tests/kernels/levels.h"

static bool has_bit(const uint32_t *bits, size_t bit)
{
    return bits[bit / 32] >> bit % 32 & 1;
}

/* A cut, its neighbour below, or a value that is special. */
static float value_near(const float *cuts, size_t n_cuts, test_random *random)
{
    static const float special[] = {NAN,      -NAN, INFINITY, -INFINITY, FLT_MAX,
                                    -FLT_MAX, 0.0F, -0.0F,    0x1p-149F, -0x1p-149F};
    if (!n_cuts || random_below(random, 4) == 0)
        return special[random_below(random, SG_COUNT(special))];
    float cut = cuts[random_below(random, n_cuts)];
    return random_below(random, 2) ? cut : nextafterf(cut, -INFINITY);
}

START_TEST(a_bin_counts_the_cuts_at_or_below)
{
    test_random random = {1};
    for (size_t n_cuts = 0; n_cuts <= SG_MAX_CUTS; n_cuts++) {
        float cuts[SG_MAX_CUTS], values[MAX_TAIL];
        uint8_t bins[MAX_TAIL] = {0}, wanted[MAX_TAIL] = {0};
        size_t middle = n_cuts / 2;
        for (size_t c = 0; c < n_cuts; c++)
            cuts[c] = 0.1F * ((float)c - (float)middle);
        size_t n = (SG_MAX_CUTS - n_cuts + 100) % (MAX_TAIL + 1);
        for (size_t i = 0; i < n; i++) {
            values[i] = value_near(cuts, n_cuts, &random);
            wanted[i] = !isnan(values[i]);
            for (size_t c = 0; c < n_cuts; c++)
                wanted[i] += cuts[c] <= values[i];
        }
        sg_cut_table table;
        sg_cut_table_fill(&table, cuts, n_cuts);
        sg_bin[_i](bins, values, n, &table);
        ck_assert_mem_eq(bins, wanted, sizeof bins);
    }
}
END_TEST

enum { N_WALKS = 11 };
enum { N_ROWS = 1 << 16, MAX_LISTED = 3000 };

/* Rows of neighbouring nodes follow the n that are partitioned, and must stay as they are. */
static void check_partition(sg_cpu_level cpu, const sg_route *route, size_t n, test_random *random)
{
    uint16_t rows[MAX_LISTED + 64], wanted[SG_COUNT(rows)];
    static sg_partition_scratch scratch;
    size_t n_placed = 0, n_left = 0;
    for (size_t i = 0; i < SG_COUNT(rows); i++)
        rows[i] = wanted[i] = (uint16_t)random_bits(random);
    /* Ascending, from side by side to far apart, with a wide gap now and then. */
    size_t most_step = 1 + random_below(random, random_below(random, 2) ? 4 : 2 * N_ROWS / (n + 1));
    for (size_t i = 0, row = random_below(random, 99); i < n; i++) {
        rows[i] = (uint16_t)SG_MIN(row, N_ROWS - n + i);
        row += 1 + random_below(random, random_below(random, 200) ? most_step : 2000);
    }
    for (int left = 1; left >= 0; left--) {
        n_left = n_placed;
        for (const uint16_t *row = rows; row < rows + n; row++)
            if (left == has_bit(route->goes_left, route->bin_bytes == 1
                                                      ? route->column[*row]
                                                      : ((const uint16_t *)route->column)[*row]))
                wanted[n_placed++] = *row;
    }
    ck_assert_uint_eq(sg_partition[cpu](rows, n, route, &scratch), n_left);
    ck_assert_mem_eq(rows, wanted, sizeof rows);
}

START_TEST(a_partition_keeps_the_order_of_both_sides)
{
    static const size_t long_lists[] = {1023, 1024, 1025, 1056, 2048, MAX_LISTED};
    static uint16_t column[N_ROWS];
    static uint32_t goes_left[N_ROWS / 32];
    test_random random = {2};
    for (size_t row = 0; row < N_ROWS; row++)
        column[row] = (uint16_t)random_bits(&random);
    for (unsigned variant = 0; variant < 6; variant++) {
        for (size_t i = 0; i < SG_COUNT(goes_left); i++)
            goes_left[i] = variant / 2 == 0   ? 0
                           : variant / 2 == 1 ? UINT32_MAX
                                              : (uint32_t)random_bits(&random);
        sg_route route = {(const uint8_t *)column, 1 + variant % 2, goes_left};
        for (size_t n = 0; n <= MAX_TAIL; n++)
            check_partition(_i, &route, n, &random);
        for (size_t i = 0; i < SG_COUNT(long_lists); i++)
            check_partition(_i, &route, long_lists[i], &random);
    }
}
END_TEST

/* Columns from N_NUMBERS on are categories. Node i's children are 2i + 1 and 2i + 2. */
enum { DEPTH = 6, N_NODES = (2 << DEPTH) - 1, N_NUMBERS = 3, N_COLUMNS = 5, SET_BITS = 40 };

typedef struct {
    sg_walk_node nodes[N_NODES];
    sg_walk_set sets[N_NODES];
    uint32_t bits[1 + 2 * N_NODES]; /* The first word is the empty set. */
} walk_tree;

static void draw_tree(walk_tree *tree, bool categories, test_random *random)
{
    *tree = (walk_tree){0};
    for (size_t i = 1; i < SG_COUNT(tree->bits); i++)
        tree->bits[i] = (uint32_t)random_bits(random);
    for (uint32_t i = 0; i < N_NODES; i++) {
        uint32_t column = (uint32_t)random_below(random, categories ? N_COLUMNS : N_NUMBERS);
        bool leaf = i >= N_NODES / 2 || random_below(random, 8) == 0;
        tree->nodes[i] = (sg_walk_node){0, 0, column, leaf ? i : 2 * i + 1};
        if (!leaf && column >= N_NUMBERS) {
            tree->sets[i] = (sg_walk_set){32 + i * (SET_BITS + 1), SET_BITS};
        } else if (!leaf) {
            tree->nodes[i].least = 1 + (uint32_t)random_below(random, 5);
            tree->nodes[i].count =
                random_below(random, 2) ? -tree->nodes[i].least : (uint32_t)random_below(random, 4);
        }
    }
}

static uint32_t leaf_of(const walk_tree *tree, const uint32_t *row, uint32_t at)
{
    while (tree->nodes[at].first != at) {
        sg_walk_node node = tree->nodes[at];
        uint64_t key = row[node.column];
        at = node.first + (node.column < N_NUMBERS
                               ? key >= node.least && key < (uint64_t)node.least + node.count
                               : has_bit(tree->bits, tree->sets[at].set_start + SG_MIN(key, SET_BITS)));
    }
    return at;
}

START_TEST(walks_reach_their_leaves)
{
    test_random random = {3};
    for (int trial = 0; trial < 400; trial++) {
        walk_tree tree;
        bool categories = trial % 2;
        size_t stride = trial / 2 % 2 ? N_COLUMNS : 0, n = (size_t)trial / 4 % (N_WALKS + 1);
        draw_tree(&tree, categories, &random);
        uint32_t rows[N_WALKS * N_COLUMNS];
        for (size_t i = 0; i < SG_COUNT(rows); i++)
            rows[i] = (uint32_t)random_below(&random, i % N_COLUMNS >= N_NUMBERS ? SET_BITS + 9 : 8);
        uint32_t at[N_WALKS], wanted[N_WALKS];
        for (size_t i = 0; i < N_WALKS; i++) {
            at[i] = (uint32_t)random_below(&random, 3);
            wanted[i] = i < n ? leaf_of(&tree, rows + i * stride, at[i]) : at[i];
        }
        sg_walk[_i](&(sg_walk_forest){tree.nodes, categories ? tree.sets : NULL, tree.bits}, rows, stride,
                    DEPTH, at, n);
        ck_assert_mem_eq(at, wanted, sizeof at);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, a_bin_counts_the_cuts_at_or_below);
    add_level_test(tests, a_partition_keeps_the_order_of_both_sides);
    add_level_test(tests, walks_reach_their_leaves);
}
