#include <float.h>
#include <stdlib.h>

#include <statgrove/predict.h>

#include "tests/explain/forests.h"

static bool goes_left(const sg_tree *tree, const sg_tree_node *node, float value)
{
    if (isnan(value) || (node->by_category && value >= N_CATEGORIES))
        return node->missing_left;
    if (!node->by_category)
        return node->threshold == FLT_MAX || node->threshold > fmaxf(value, -FLT_MAX);
    for (size_t i = 0; i < node->n_codes; i++)
        if ((float)tree->codes[node->first_code + i] == value)
            return true;
    return false;
}

/* The mean of value k below a node, when just the features in the mask are known. */
static double expected_leaf(const sg_tree *tree, size_t index, size_t k, const float *row, unsigned known)
{
    const sg_tree_node *node = &tree->nodes[index];
    if (!node->left)
        return tree->values[index * tree->n_values + k];
    if (known >> node->feature & 1)
        return expected_leaf(tree, node->left + !goes_left(tree, node, row[node->feature]), k, row, known);
    double left = tree->nodes[node->left].cover, right = tree->nodes[node->left + 1].cover;
    double share = left + right > 0 ? left / (left + right) : 0.5;
    return share * expected_leaf(tree, node->left, k, row, known) +
           (1 - share) * expected_leaf(tree, node->left + 1, k, row, known);
}

static double expected_margin(const sg_model *model, size_t output, const float *row, unsigned known)
{
    double sum = model->objective.base_scores[output];
    for (const sg_tree *tree = model->forest.trees; tree < model->forest.trees + model->forest.count; tree++)
        if (output >= tree->first_output && output < tree->first_output + tree->n_values)
            sum += expected_leaf(tree, 0, output - tree->first_output, row, known);
    return sum;
}

enum { MAX_BRUTE_FEATURES = 9 };

/* Shapley's definition, over every subset. Both sides work in doubles, on sums of size 1. */
static void check_by_definition(const sg_model *model, size_t output, const float *row, const double *values)
{
    int n = (int)sg_model_n_features(model);
    double worth[1 << MAX_BRUTE_FEATURES] = {0};
    for (unsigned known = 0; known < 1U << n; known++)
        worth[known] = expected_margin(model, output, row, known);
    ck_assert_double_eq_tol(values[n], worth[0], 1e-12);
    for (int f = 0; f < n; f++) {
        double sum = 0;
        for (unsigned known = 0; known < 1U << n; known++) {
            int size = __builtin_popcount(known);
            if (!(known >> f & 1))
                sum += tgamma(size + 1) * tgamma(n - size) / tgamma(n + 1) *
                       (worth[known | 1U << f] - worth[known]);
        }
        ck_assert_double_eq_tol(values[f], sum, 1e-12);
    }
}

static void check_model(forest_recipe recipe, size_t n_rows)
{
    size_t n_features = recipe.n_features;
    sg_model *model = random_model(recipe);
    float *rows = random_rows(recipe.seed, n_rows, n_features);
    sg_table *table = dense_table(rows, n_rows, n_features);
    double *values = explain_table(model, table, n_rows, SG_EXPLAIN_ALL, 1);
    for (size_t i = 0; i < n_rows * recipe.n_outputs; i++)
        check_by_definition(model, i % recipe.n_outputs, rows + i / recipe.n_outputs * n_features,
                            values + i * (n_features + 1));
    free(values);
    sg_table_free(table);
    free(rows);
    sg_model_free(model);
}

START_TEST(values_are_shapleys)
{
    for (uint64_t seed = 0; seed < 32; seed++)
        check_model((forest_recipe){seed, 2 + seed % 8, 1 + seed % 3, .n_trees = 4, .n_splits = 40},
                    1 + seed % 19);
}
END_TEST

START_TEST(values_are_shapleys_at_the_greatest_depth)
{
    check_model((forest_recipe){1, 8, 1, .n_trees = 3, .n_splits = SG_MAX_DEPTH, .chains = true}, 20);
}
END_TEST

/* One leaf is 1 and needs n features, each of which holds for a share p. For a row that has them all they are
 * interchangeable, so each gets an equal part of 1 - p^n. */
START_TEST(long_paths_of_distinct_features_lose_no_digits)
{
    static const float row[SG_MAX_DEPTH] = {0};
    static const size_t lengths[] = {1, 2, 3, 16, 33, 64, 127, 254, SG_MAX_DEPTH};
    const float share = (const float[]){0x1p-20F, 0.5F, 1 - 0x1p-10F}[_i];
    for (const size_t *n = lengths; n < lengths + SG_COUNT(lengths); n++) {
        sg_model *model = empty_model(*n, 1, false);
        sg_tree *tree = sg_forest_add(&model->forest);
        assert_ok(sg_tree_start(tree, 0, 1, &test_error));
        uint32_t leaf = 0;
        for (uint32_t f = 0; f < *n; f++) {
            leaf = split_leaf(tree, leaf, f, 1, 0);
            tree->nodes[leaf].cover = share;
            tree->nodes[leaf + 1].cover = 1 - share;
        }
        tree->values[leaf] = 1;
        finish_model(model);
        sg_table *table = dense_table(row, 1, *n);
        double *values = explain_table(model, table, 1, SG_EXPLAIN_ALL, 1);
        for (size_t f = 0; f < *n; f++)
            ck_assert_double_eq_tol(values[f], (1 - pow(share, (double)*n)) / (double)*n, 1e-14);
        free(values);
        sg_table_free(table);
        sg_model_free(model);
    }
}
END_TEST

/* By their number, the rows go to threads in blocks, or each block's trees do. */
START_TEST(many_threads_give_few_rows_the_bits_of_one)
{
    enum { N_FEATURES = 9, N_OUTPUTS = 2, ROW_VALUES = N_OUTPUTS * (N_FEATURES + 1) };
    size_t n_rows = (size_t[]){1, 37, 150}[_i];
    sg_model *model = random_model((forest_recipe){8, N_FEATURES, N_OUTPUTS, .n_trees = 2000, .n_splits = 5});
    float *rows = random_rows(8, n_rows, N_FEATURES);
    sg_table *table = dense_table(rows, n_rows, N_FEATURES);
    double *wanted = explain_table(model, table, n_rows, SG_EXPLAIN_ALL, 1), margins[2][150 * N_OUTPUTS];
    assert_ok(sg_model_margins(model, table, 1, margins[0], n_rows, NULL, &test_error));
    for (int n_threads = 4; n_threads <= 64; n_threads *= 4) {
        double *got = explain_table(model, table, n_rows, SG_EXPLAIN_ALL, n_threads);
        ck_assert_mem_eq(got, wanted, n_rows * sizeof(double[ROW_VALUES]));
        assert_ok(sg_model_margins(model, table, n_threads, margins[1], n_rows, NULL, &test_error));
        ck_assert_mem_eq(margins[0], margins[1], n_rows * sizeof(double[N_OUTPUTS]));
        free(got);
    }
    ck_assert(n_rows < 150 || sg_short_run_rows(model, n_rows, 64) > 0);
    free(wanted);
    sg_table_free(table);
    free(rows);
    sg_model_free(model);
}
END_TEST

START_TEST(bits_depend_on_neither_cpu_nor_threads_nor_neighbours)
{
    enum { N_ROWS = 1111, N_FEATURES = 20, ROW_VALUES = 3 * (N_FEATURES + 1) };
    sg_model *model = random_model((forest_recipe){7, N_FEATURES, 3, .n_trees = 10, .n_splits = 100});
    float *rows = random_rows(7, N_ROWS, N_FEATURES);
    sg_table *table = dense_table(rows, N_ROWS, N_FEATURES),
             *last = dense_table(rows + (N_ROWS - 1) * N_FEATURES, 1, N_FEATURES);
    model->predictor->cpu = SG_CPU_PORTABLE;
    double *wanted = explain_table(model, table, N_ROWS, SG_EXPLAIN_ALL, 1);
    for (sg_cpu_level cpu = 0; cpu <= sg_cpu_supported(); cpu++) {
        model->predictor->cpu = cpu;
        double *got = explain_table(model, table, N_ROWS, SG_EXPLAIN_ALL, 2 + (int)cpu);
        double *alone = explain_table(model, last, 1, SG_EXPLAIN_ALL, 1);
        ck_assert_mem_eq(got, wanted, sizeof(double[N_ROWS][ROW_VALUES]));
        ck_assert_mem_eq(alone, wanted + (N_ROWS - 1) * ROW_VALUES, sizeof(double[ROW_VALUES]));
        free(got);
        free(alone);
    }
    free(wanted);
    sg_table_free(table);
    sg_table_free(last);
    free(rows);
    sg_model_free(model);
}
END_TEST

/* The same trees on 8 features and on every 125,000th of a million. Absent entries are 0, then missing. */
START_TEST(sparse_rows_of_a_million_columns_equal_their_dense_twins)
{
    enum { N_ROWS = 300, N_USED = 8, STEP = 125000 };
    forest_recipe recipe = {3, (size_t)N_USED * STEP, 1, .n_trees = 20, .n_splits = 30, .feature_step = STEP};
    sg_model *wide = random_model(recipe);
    recipe.n_features = (size_t)N_USED * (recipe.feature_step = 2);
    sg_model *narrow = random_model(recipe);
    float absent = wide->schema->absent_value = _i ? NAN : 0,
          *rows = random_rows(3, N_ROWS, recipe.n_features);
    static int64_t starts[N_ROWS + 1], columns[N_ROWS * 2 * N_USED];
    static float entries[N_ROWS * 2 * N_USED];
    for (size_t i = 0, n = 0; i < N_ROWS * recipe.n_features; i++) {
        size_t f = i % recipe.n_features;
        if (sg_draw(0, i) % 2) {
            rows[i] = absent;
        } else {
            columns[n] = (int64_t)(f / 2 * STEP + f % 2);
            entries[n++] = rows[i];
        }
        starts[i / recipe.n_features + 1] = (int64_t)n;
    }
    sg_table *sparse, *dense = dense_table(rows, N_ROWS, recipe.n_features);
    assert_ok(sg_table_from_csr(starts, SG_INT64, columns, SG_INT64, entries, SG_FLOAT32, N_ROWS,
                                (size_t)N_USED * STEP, &sparse, &test_error));
    uint32_t used[N_USED];
    ck_assert_uint_eq(sg_model_explain_width(wide, SG_EXPLAIN_USED), N_USED + 1);
    sg_model_used_features(wide, used);
    double *got = explain_table(wide, sparse, N_ROWS, SG_EXPLAIN_USED, 2);
    double *wanted = explain_table(narrow, dense, N_ROWS, SG_EXPLAIN_ALL, 1);
    for (size_t i = 0; i < N_ROWS; i++)
        for (size_t f = 0; f <= N_USED; f++)
            ck_assert(got[i * (N_USED + 1) + f] == wanted[i * (2 * N_USED + 1) + 2 * f] &&
                      (f == N_USED || used[f] == f * STEP));
    free(got);
    free(wanted);
    sg_table_free(sparse);
    sg_table_free(dense);
    free(rows);
    sg_model_free(wide);
    sg_model_free(narrow);
}
END_TEST

START_TEST(too_many_rows_are_counted_and_stay_inside_the_array)
{
    sg_model *model = random_model((forest_recipe){1, 3, 1, .n_trees = 2, .n_splits = 5});
    float *rows = random_rows(1, 5, 3);
    sg_table *table = dense_table(rows, 5, 3);
    double out[5][4] = {[4] = {42}};
    size_t n_rows;
    assert_fails(sg_model_explain(model, table, SG_EXPLAIN_ALL, 1, out[0], 4, &n_rows, &test_error),
                 SG_ESHAPE, "5 rows, but there is room for 4");
    ck_assert(n_rows == 5 && out[4][0] == 42);
    assert_fails(sg_model_explain(model, table, 2, 1, out[0], 5, NULL, &test_error), SG_EINVAL,
                 "SG_EXPLAIN_ALL");
    sg_table_free(table);
    free(rows);
    sg_model_free(model);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, values_are_shapleys);
    tcase_add_test(tests, values_are_shapleys_at_the_greatest_depth);
    tcase_add_loop_test(tests, long_paths_of_distinct_features_lose_no_digits, 0, 3);
    tcase_add_loop_test(tests, many_threads_give_few_rows_the_bits_of_one, 0, 3);
    tcase_add_test(tests, bits_depend_on_neither_cpu_nor_threads_nor_neighbours);
    tcase_add_loop_test(tests, sparse_rows_of_a_million_columns_equal_their_dense_twins, 0, 2);
    tcase_add_test(tests, too_many_rows_are_counted_and_stay_inside_the_array);
}
