#include "tests/explain/forests.h"

#include <float.h>
#include <stdlib.h>

sg_model *empty_model(size_t n_features, size_t n_outputs, bool with_categories)
{
    static const char *digits[] = {"0", "1", "2", "3", "4", "5"};
    sg_schema *schema;
    sg_model *model;
    assert_ok(sg_schema_new(n_features, &schema, &test_error));
    if (with_categories)
        schema->features[1] =
            (sg_feature){"f1", SG_FEATURE_CATEGORY, .n_categories = N_CATEGORIES, .categories = digits};
    schema->classes = digits;
    schema->n_classes = n_outputs > 1 ? n_outputs : 0;
    assert_ok(sg_schema_index(schema, &test_error));
    json_t *settings = json_pack("{ss}", "head", n_outputs > 1 ? "multiclass" : "regression");
    assert_ok(sg_model_new(schema, settings, &model, &test_error));
    json_decref(settings);
    return model;
}

uint32_t split_leaf(sg_tree *tree, uint32_t leaf, uint32_t feature, float threshold, double left_share)
{
    uint32_t left = (uint32_t)tree->n_nodes;
    assert_ok(sg_tree_extend(tree, left + 2, &test_error));
    float cover = tree->nodes[leaf].cover;
    tree->nodes[leaf] = (sg_tree_node){left, feature, .threshold = threshold, .cover = cover};
    tree->nodes[left].cover = (float)(cover * left_share);
    tree->nodes[left + 1].cover = (float)(cover * (1 - left_share));
    return left;
}

void finish_model(sg_model *model)
{
    assert_ok(sg_predictor_new(model, &model->predictor, &test_error));
}

static float random_value(test_random *random)
{
    static const float extremes[] = {FLT_MAX, -FLT_MAX, 0, -0.0F};
    return random_below(random, 8) ? (float)random_below(random, 9) / 2 - 2
                                   : extremes[random_below(random, 4)];
}

static uint32_t split_at_random(sg_tree *tree, uint32_t leaf, const forest_recipe *recipe,
                                test_random *random)
{
    size_t step = SG_MAX(recipe->feature_step, 1);
    uint32_t feature = (uint32_t)(random_below(random, recipe->n_features / step) * step);
    double share =
        recipe->chains ? 0.9 + 0.1 * random_unit(random) : sg_clamp(1.2 * random_unit(random) - 0.1, 0, 1);
    uint32_t left = split_leaf(tree, leaf, feature, feature == 1 ? 0 : random_value(random), share);
    tree->nodes[leaf].missing_left = random_below(random, 2);
    uint16_t codes[N_CATEGORIES];
    size_t n_codes = 0;
    for (unsigned code = 0; code < N_CATEGORIES; code++)
        if (random_below(random, 2))
            codes[n_codes++] = (uint16_t)code;
    if (feature == 1)
        assert_ok(sg_tree_set_codes(tree, leaf, codes, n_codes, &test_error));
    return left;
}

sg_model *random_model(forest_recipe recipe)
{
    test_random random = {recipe.seed};
    sg_model *model = empty_model(recipe.n_features, recipe.n_outputs, recipe.feature_step < 2);
    for (size_t k = 0; k < recipe.n_outputs; k++)
        model->objective.base_scores[k] = (float)random_unit(&random);
    for (size_t t = 0; t < recipe.n_trees; t++) {
        sg_tree *tree = sg_forest_add(&model->forest);
        size_t first = random_below(&random, recipe.n_outputs);
        assert_ok(
            sg_tree_start(tree, first, 1 + random_below(&random, recipe.n_outputs - first), &test_error));
        tree->nodes->cover = 1000;
        size_t n_splits = recipe.chains ? recipe.n_splits : random_below(&random, recipe.n_splits + 1);
        for (uint32_t leaf = 0; n_splits--;) {
            while (tree->nodes[leaf].left)
                leaf = tree->nodes[leaf].left + (uint32_t)random_below(&random, 2);
            uint32_t left = split_at_random(tree, leaf, &recipe, &random);
            leaf = recipe.chains ? left : 0;
        }
        for (size_t i = 0; i < tree->n_nodes * tree->n_values; i++)
            tree->values[i] = (float)(2 * random_unit(&random) - 1);
    }
    finish_model(model);
    return model;
}

float *random_rows(uint64_t seed, size_t n_rows, size_t n_features)
{
    static const float specials[] = {NAN, NAN, INFINITY, -INFINITY};
    test_random random = {~seed};
    float *values = calloc(n_rows * n_features, sizeof *values);
    for (size_t i = 0; i < n_rows * n_features; i++) {
        uint64_t kind = random_below(&random, 20);
        if (i % n_features == 1)
            values[i] =
                kind < 3 ? NAN : (float)random_below(&random, N_CATEGORIES + 1); /* The last is unseen. */
        else
            values[i] = kind < SG_COUNT(specials) ? specials[kind] : random_value(&random);
    }
    return values;
}

sg_table *dense_table(const float *values, size_t n_rows, size_t n_features)
{
    sg_table *table;
    assert_ok(sg_table_from_dense(values, SG_FLOAT32, n_rows, n_features,
                                  (ptrdiff_t)(n_features * sizeof *values), sizeof *values, &table,
                                  &test_error));
    return table;
}

double *explain_table(const sg_model *model, const sg_table *table, size_t n_rows,
                      sg_explain_features features, int n_threads)
{
    size_t size =
               n_rows * sg_model_n_outputs(model) * sg_model_explain_width(model, features) * sizeof(double),
           n_done;
    double *out = memset(malloc(size), 0xff, size); /* NaN, where nothing gets written. */
    assert_ok(sg_model_explain(model, table, features, n_threads, out, n_rows, &n_done, &test_error));
    ck_assert_uint_eq(n_done, n_rows);
    return out;
}
