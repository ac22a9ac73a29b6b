/* Every way to predict, at every CPU level, gives the bits of a plain walk down each tree. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include <statgrove/predict.h>

#include "model/predict/bitset_predictor.h"
#include "tests/kernels/levels.h"

enum { MAX_FEATURES = 21, MAX_OUTPUTS = 5, MAX_ROWS = 2 * SG_BITSET_ROWS + 200, N_LEVELS = 300 };

typedef struct {
    size_t n_features, n_outputs, n_trees, n_splits;
    size_t n_thresholds;  /* For each feature. */
    size_t category_step; /* Its multiples hold categories; 0 for none. */
    bool chains;          /* Each split is below the one before. */
} recipe;

static const recipe recipes[] = {
    {3, 1, 0, 0, 1},      {1, 1, 3, 0, 1},        {2, 1, 9, 1, 1},          {21, 1, 20, 40, 5},
    {8, 2, 12, 255, 100}, {17, 5, 12, 70, 30, 9}, {2, 1, 12, 300, 254 - 4}, {2, 1, 12, 300, 255 - 4},
    {3, 1, 6, 700, 2000}, {4, 3, 15, 31, 8, 1},   {9, 1, 4, 200, 50, 4, 1}, {12, 2, 8, 400, 20, 11},
};

static const float extremes[] = {FLT_MAX, -FLT_MAX, 0x1.fffffcp127F, FLT_TRUE_MIN, 0, -0.0F};

static bool holds_categories(const recipe *how, size_t feature)
{
    return how->category_step && feature % how->category_step == 0;
}

static float random_threshold(const recipe *how, test_random *random)
{
    if (how->n_thresholds > 1 && !random_below(random, 20))
        return extremes[random_below(random, SG_COUNT(extremes))];
    return ((float)random_below(random, how->n_thresholds) - floorf((float)how->n_thresholds / 2)) / 4;
}

static void split_at_random(sg_tree *tree, uint32_t leaf, const recipe *how, test_random *random)
{
    uint32_t left = (uint32_t)tree->n_nodes, feature = (uint32_t)random_below(random, how->n_features);
    assert_ok(sg_tree_extend(tree, left + 2, &test_error));
    tree->nodes[leaf] = (sg_tree_node){left, feature, .missing_left = random_below(random, 2)};
    if (!holds_categories(how, feature)) {
        tree->nodes[leaf].threshold = random_threshold(how, random);
        return;
    }
    uint16_t codes[N_LEVELS];
    size_t n_codes = 0, end = random_below(random, N_LEVELS - 20);
    for (size_t code = 0; code < end; code++)
        if (random_below(random, 2))
            codes[n_codes++] = (uint16_t)code;
    assert_ok(sg_tree_set_codes(tree, leaf, codes, n_codes, &test_error));
}

static void grow_at_random(sg_tree *tree, const recipe *how, test_random *random)
{
    size_t first = random_below(random, how->n_outputs);
    assert_ok(sg_tree_start(tree, first, 1 + random_below(random, how->n_outputs - first), &test_error));
    for (size_t n = how->n_splits - random_below(random, how->n_splits / 2 + 1); n--;) {
        if (!random_below(random, 50)) { /* A file may hold a split that the root does not reach. */
            assert_ok(sg_tree_extend(tree, tree->n_nodes + 1, &test_error));
            split_at_random(tree, (uint32_t)tree->n_nodes - 1, how, random);
        }
        uint32_t leaf = 0;
        while (tree->nodes[leaf].left)
            leaf = tree->nodes[leaf].left + (how->chains ? 1 : (uint32_t)random_below(random, 2));
        split_at_random(tree, leaf, how, random);
    }
    for (size_t i = 0; i < tree->n_nodes * tree->n_values; i++)
        tree->values[i] = (float)random_between(random, -1, 1);
}

static sg_model *random_model(const recipe *how, test_random *random)
{
    static char digits[N_LEVELS][4];
    static const char *names[N_LEVELS];
    for (size_t i = 0; i < N_LEVELS; i++) {
        snprintf(digits[i], sizeof digits[i], "%zu", i);
        names[i] = digits[i];
    }
    sg_schema *schema;
    sg_model *model;
    assert_ok(sg_schema_new(how->n_features, &schema, &test_error));
    for (size_t f = 0; f < how->n_features; f++)
        if (holds_categories(how, f))
            schema->features[f] = (sg_feature){schema->features[f].name, SG_FEATURE_CATEGORY,
                                               .n_categories = N_LEVELS, .categories = names};
    schema->classes = names;
    schema->n_classes = how->n_outputs > 1 ? how->n_outputs : 0;
    assert_ok(sg_schema_index(schema, &test_error));
    json_t *settings = json_pack("{ss}", "head", how->n_outputs > 1 ? "multiclass" : "regression");
    assert_ok(sg_model_new(schema, settings, &model, &test_error));
    json_decref(settings);
    for (size_t k = 0; k < model->objective.n_outputs; k++)
        model->objective.base_scores[k] = (float)random_unit(random);
    for (size_t t = 0; t < how->n_trees; t++)
        grow_at_random(sg_forest_add(&model->forest), how, random);
    assert_ok(sg_predictor_new(model, &model->predictor, &test_error));
    return model;
}

static float random_value(const recipe *how, size_t feature, test_random *random)
{
    static const float specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0, 0, 0};
    size_t kind = random_below(random, 30);
    if (holds_categories(how, feature))
        return kind < 2 ? NAN : (float)random_below(random, N_LEVELS);
    if (kind < SG_COUNT(specials))
        return specials[kind];
    float threshold = random_threshold(how, random);
    return kind % 3 ? nextafterf(threshold, kind % 2 ? INFINITY : -INFINITY) : threshold;
}

static bool goes_left(const sg_tree *tree, const sg_tree_node *node, float value)
{
    if (isnan(value))
        return node->missing_left;
    if (!node->by_category)
        return sg_clamp_feature(value) < node->threshold;
    for (size_t i = 0; i < node->n_codes; i++)
        if ((float)tree->codes[node->first_code + i] == value)
            return true;
    return false;
}

static void walk_plainly(const sg_model *model, const float *row, float offset, float *margins, size_t stride)
{
    for (size_t k = 0; k < model->objective.n_outputs; k++)
        margins[k * stride] = model->objective.base_scores[k] + offset;
    for (size_t t = 0; t < model->forest.count; t++) {
        const sg_tree *tree = &model->forest.trees[t];
        size_t at = 0;
        while (tree->nodes[at].left)
            at = tree->nodes[at].left + !goes_left(tree, &tree->nodes[at], row[tree->nodes[at].feature]);
        for (size_t k = 0; k < tree->n_values; k++)
            margins[(tree->first_output + k) * stride] += tree->values[at * tree->n_values + k];
    }
}

typedef struct {
    sg_model *model;
    size_t n_rows, n_features;
    float *rows; /* Of just their size, so that a sanitizer sees a load past their end. */
    double offsets[MAX_ROWS];
    float wanted[MAX_OUTPUTS * MAX_ROWS];
} trial;

static void check_chunk(const trial *in, sg_chunk chunk)
{
    static float got[MAX_OUTPUTS * MAX_ROWS];
    chunk.n_rows = in->n_rows;
    chunk.offsets = in->offsets;
    memset(got, 0, sizeof got);
    assert_ok(sg_predict_margins(in->model, &chunk, (sg_margins){got, .stride = MAX_ROWS}, &test_error));
    ck_assert_mem_eq(got, in->wanted, sizeof got);
}

static void check_dense(const trial *in)
{
    static float by_column[MAX_FEATURES * MAX_ROWS];
    sg_column_view views[MAX_FEATURES];
    for (size_t f = 0; f < in->n_features; f++)
        views[f] = (sg_column_view){in->rows + f, in->n_features};
    check_chunk(in, (sg_chunk){.columns = views});
    for (size_t f = in->n_features / 2; f < in->n_features; f++) {
        for (size_t i = 0; i < in->n_rows; i++)
            by_column[f * MAX_ROWS + i] = in->rows[i * in->n_features + f];
        views[f] = (sg_column_view){by_column + f * MAX_ROWS, 1};
    }
    check_chunk(in, (sg_chunk){.columns = views});
}

/* Most absent values are left out, and the entries of a row come in falling order. */
static void check_sparse(const trial *in, float absent)
{
    static uint64_t starts[MAX_ROWS + 1];
    static uint32_t features[MAX_FEATURES * MAX_ROWS];
    static float values[MAX_FEATURES * MAX_ROWS];
    size_t n = 0;
    for (size_t i = 0; i < in->n_rows; i++) {
        for (size_t f = in->n_features; f--;) {
            features[n] = (uint32_t)f;
            values[n] = in->rows[i * in->n_features + f];
            n += i % 4 == 0 || !(isnan(absent) ? isnan(values[n]) : values[n] == absent);
        }
        starts[i + 1] = n;
    }
    in->model->schema->absent_value = absent;
    check_chunk(in, (sg_chunk){.row_starts = starts, .entry_features = features, .entry_values = values});
}

static trial *draw_trial(sg_model *model, const recipe *how, size_t n_rows, test_random *random)
{
    static trial in;
    free(in.rows);
    in = (trial){model, n_rows, how->n_features, malloc(n_rows * how->n_features * sizeof(float))};
    for (size_t i = 0; i < n_rows; i++) {
        for (size_t f = 0; f < how->n_features; f++)
            in.rows[i * how->n_features + f] = random_value(how, f, random);
        in.offsets[i] = (float)random_unit(random);
        walk_plainly(model, in.rows + i * how->n_features, (float)in.offsets[i], in.wanted + i, MAX_ROWS);
    }
    return &in;
}

START_TEST(the_walk_and_the_bitsets_give_the_same_bits)
{
    static const size_t row_counts[] = {1, 7, 31, 33, 64, 200, SG_BITSET_ROWS, SG_BITSET_ROWS + 1, MAX_ROWS};
    test_random random = {17};
    for (const recipe *how = recipes; how < recipes + SG_COUNT(recipes); how++) {
        sg_model *model = random_model(how, &random);
        sg_bitset_predictor *bitsets = model->predictor->bitsets;
        ck_assert_msg(bitsets, "recipe %td never uses the bitsets", how - recipes);
        model->predictor->cpu = (sg_cpu_level)_i;
        for (size_t r = 0; r < SG_COUNT(row_counts); r++) {
            const trial *in = draw_trial(model, how, row_counts[r], &random);
            /* Takes all by bitsets, then leaves a short block to the walk, then walks all. */
            for (bitsets->least_rows = 0; bitsets->least_rows <= 1000; bitsets->least_rows += 500) {
                check_dense(in);
                check_sparse(in, 0);
                check_sparse(in, NAN);
            }
        }
        sg_model_free(model);
    }
}
END_TEST

/* The public calls, which convert types and look categories up by name. _i chooses whether a feature has an
 * offset, and whether the table lies by row or by column. */
START_TEST(one_row_is_predicted_as_in_a_table)
{
    test_random random = {23};
    for (const recipe *how = recipes; how < recipes + SG_COUNT(recipes); how++) {
        sg_model *model = random_model(how, &random);
        size_t n_outputs = sg_model_n_outputs(model), width = how->n_features;
        model->schema->features[width - 1].offset = holds_categories(how, width - 1) ? 0 : 0.25 * (_i % 2);
        sg_predictor_free(model->predictor);
        assert_ok(sg_predictor_new(model, &model->predictor, &test_error));
        const trial *in = draw_trial(model, how, MAX_ROWS, &random);
        static double doubles[MAX_FEATURES * MAX_ROWS], wanted[MAX_OUTPUTS * MAX_ROWS], got[MAX_OUTPUTS];
        static double by_column[MAX_FEATURES * MAX_ROWS];
        for (size_t i = 0; i < MAX_ROWS * width; i++)
            doubles[i] = by_column[i % width * MAX_ROWS + i / width] = in->rows[i];
        ptrdiff_t row_step = _i < 2 ? (ptrdiff_t)width : 1, column_step = _i < 2 ? 1 : MAX_ROWS,
                  size = sizeof(double);
        sg_table *table;
        assert_ok(sg_table_from_dense(_i < 2 ? doubles : by_column, SG_FLOAT64, MAX_ROWS, width,
                                      row_step * size, column_step * size, &table, &test_error));
        assert_ok(sg_model_predict(model, table, 2, wanted, MAX_ROWS, NULL, &test_error));
        for (size_t i = 0; i < MAX_ROWS; i++) {
            const void *row = i % 2 ? (const void *)(doubles + i * width) : in->rows + i * width;
            assert_ok(
                sg_model_predict_row(model, row, i % 2 ? SG_FLOAT64 : SG_FLOAT32, width, got, &test_error));
            ck_assert_mem_eq(got, wanted + i * n_outputs, n_outputs * sizeof *got);
        }
        assert_fails(sg_model_predict_row(model, doubles, SG_FLOAT64, width + 1, got, &test_error), SG_ESHAPE,
                     "but the model has");
        sg_table_free(table);
        sg_model_free(model);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, the_walk_and_the_bitsets_give_the_same_bits);
    tcase_add_loop_test(tests, one_row_is_predicted_as_in_a_table, 0, 4);
}
