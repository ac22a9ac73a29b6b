/* Sums are right however features share a tile's columns, and whichever of those a tree picks. Such a fault
 * would be the same on every placement, so the trees are checked against the rows. */
#include <stdlib.h>

#include "boost/kernels/histogram.h"
#include "tests/trainer/rig.h"

enum { N_ROWS = 8000, MOST_FEATURES = 60 };

static const struct {
    size_t n_features;
    double share;
} cases[] = {{12, 1}, {12, 0.5}, {28, 0.25}, {MOST_FEATURES, 1}, {MOST_FEATURES, 0.5}};

/* Features with few values and many, some with gaps, and labels that are noise. */
static test_rows make_mixed_rows(size_t n_features)
{
    static const uint64_t n_values[] = {2, 5, 200, 3, 40, 4};
    test_rows rows = make_rows((rows_recipe){N_ROWS, n_features});
    test_random random = {n_features};
    for (size_t i = 0; i < N_ROWS; i++) {
        rows.labels[i] = random_unit(&random);
        for (size_t f = 0; f < n_features; f++) {
            uint64_t value = random_below(&random, n_values[f % SG_COUNT(n_values)]);
            rows.values[i * n_features + f] = f % 5 == 1 && !random_below(&random, 4) ? NAN : (float)value;
        }
    }
    assert_ok(sg_table_set_labels(rows.table, rows.labels, SG_FLOAT64, &test_error));
    return rows;
}

static void assert_leaves_are_means(const sg_tree *tree, const test_rows *rows, double base)
{
    sg_pair *sums = calloc(tree->n_nodes, sizeof *sums);
    for (size_t i = 0; i < rows->n_rows; i++) {
        const sg_tree_node *node = tree->nodes;
        while (node->left) {
            float value = rows->values[i * rows->n_features + node->feature];
            node = &tree->nodes[node->left + (isnan(value) ? !node->missing_left : value >= node->threshold)];
        }
        sums[node - tree->nodes] =
            sg_pair_add(sums[node - tree->nodes], (sg_pair){rows->labels[i] - base, 1});
    }
    for (size_t i = 0; i < tree->n_nodes; i++) {
        if (tree->nodes[i].left)
            continue;
        ck_assert_double_eq(tree->nodes[i].cover, sums[i].h);
        ck_assert_double_eq_tol(tree->values[i], sums[i].g / sums[i].h, 3e-5); /* Gradients keep 21 bits. */
    }
    free(sums);
}

static size_t count_features(const sg_tree *tree)
{
    uint64_t used = 0;
    for (const sg_tree_node *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++)
        used |= (uint64_t)(node->left != 0) << node->feature;
    return (size_t)__builtin_popcountll(used);
}

START_TEST(a_deep_tree_uses_every_sampled_feature_and_sums_it_right)
{
    test_rows rows = make_mixed_rows(cases[_i].n_features);
    char settings[128];
    snprintf(settings, sizeof settings, "rounds=1 learning-rate=1 l2=0 max-depth=40 colsample-tree=%g",
             cases[_i].share);
    sg_model *model = rig_model(rows.table, settings);
    assert_leaves_are_means(model->forest.trees, &rows,
                            model->objective.parts->label_offset + model->objective.base_scores[0]);
    ck_assert_uint_eq(count_features(model->forest.trees),
                      (size_t)(cases[_i].share * (double)rows.n_features));
    sg_model_free(model);
    release_rows(&rows);
}
END_TEST

enum { N_SPARSE_ROWS = 12000, N_SPARSE_FEATURES = 360, N_DENSE = 4 };

/* The sparse tile is large, and its first features are common enough to make a band busy. */
static test_rows make_sparse_rows(rows_recipe recipe)
{
    test_rows rows = make_rows(recipe);
    test_random random = {5};
    for (size_t i = 0; i < rows.n_rows; i++) {
        for (size_t f = N_DENSE; f < rows.n_features; f++) {
            double density = f < 12 ? 0.33 : f % 8 ? 0.03 : 0.002, value = 2 * random_unit(&random) - 1;
            float *x = &rows.values[i * rows.n_features + f];
            *x = random_unit(&random) < density ? (float)value : 0;
            if (!recipe.n_classes && f % 5 == 0)
                rows.labels[i] += 6 * *x;
        }
    }
    assert_ok(sg_table_set_labels(rows.table, rows.labels, SG_FLOAT64, &test_error));
    return rows;
}

START_TEST(sorted_sparse_entries_are_summed_right)
{
    test_rows rows = make_sparse_rows((rows_recipe){N_SPARSE_ROWS, N_SPARSE_FEATURES});
    sg_model *model = rig_model(rows.table, "rounds=1 learning-rate=1 l2=0 max-depth=7");
    assert_leaves_are_means(model->forest.trees, &rows,
                            model->objective.parts->label_offset + model->objective.base_scores[0]);
    sg_model_free(model);
    release_rows(&rows);
}
END_TEST

static const struct {
    rows_recipe recipe;
    const char *settings;
} sparse_cases[] = {
    {{N_SPARSE_ROWS, N_SPARSE_FEATURES, .n_categories = 700}, "rounds=1 max-depth=7 min-child-weight=3"},
    {{N_SPARSE_ROWS, N_SPARSE_FEATURES, .n_classes = 3},
     "rounds=1 head=multiclass max-depth=3 leaves=diagonal"},
};

/* Whole, in pieces or sorted; with and without kept parents. Several engines skip no section. */
START_TEST(every_way_to_share_a_sparse_tile_gives_one_model)
{
    const rig_options others[] = {{1, 2}, {1, 16}, {1, 16, .histogram_bytes = 1}, {2, 5}};
    test_rows rows = make_sparse_rows(sparse_cases[_i].recipe);
    sg_job_spec *spec = make_spec(rows.table, NULL, sparse_cases[_i].settings);
    char *wanted = rig_model_text(spec, (rig_options){1});
    for (size_t i = 0; i < SG_COUNT(others); i++) {
        char *text = rig_model_text(spec, others[i]);
        ck_assert_msg(strcmp(text, wanted) == 0, "the model differs with options %zu", i);
        free(text);
    }
    free(wanted);
    sg_job_spec_free(spec);
    release_rows(&rows);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sorted_sparse_entries_are_summed_right);
    tcase_add_loop_test(tests, every_way_to_share_a_sparse_tile_gives_one_model, 0, SG_COUNT(sparse_cases));
    tcase_add_loop_test(tests, a_deep_tree_uses_every_sampled_feature_and_sums_it_right, 0, SG_COUNT(cases));
}
