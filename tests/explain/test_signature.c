#include <stdlib.h>

#include <statgrove/export.h>

#include "common/base/file.h"
#include "tests/explain/forests.h"

/* Feature 2 splits twice, feature 0 once. */
static sg_model *small_model(size_t n_outputs)
{
    sg_model *model = empty_model(4, n_outputs, true);
    sg_tree *tree = sg_forest_add(&model->forest);
    assert_ok(sg_tree_start(tree, 0, 1, &test_error));
    tree->nodes->cover = 16;
    split_leaf(tree, split_leaf(tree, split_leaf(tree, 0, 2, 3, 0.5), 0, 1, 0.5), 2, 1, 0.5);
    tree->nodes[0].gain = 9;
    tree->nodes[1].gain = 5;
    tree->nodes[3].gain = 3;
    finish_model(model);
    return model;
}

START_TEST(importances_sum_or_average_over_splits)
{
    static const struct {
        const char *kind;
        double values[4];
    } cases[] = {{"total_gain", {5, 0, 12}},
                 {"gain", {5, 0, 6}},
                 {"total_cover", {8, 0, 20}},
                 {"cover", {8, 0, 10}},
                 {"splits", {1, 0, 2}}};
    sg_model *model = small_model(1);
    double got[4] = {7, 7, 7, 7};
    for (size_t i = 0; i < SG_COUNT(cases); i++) {
        assert_ok(sg_model_importances(model, cases[i].kind, got, &test_error));
        ck_assert_mem_eq(got, cases[i].values, sizeof got);
    }
    assert_fails(sg_model_importances(model, "weight", got, &test_error), SG_EUSAGE, "cover, splits");
    sg_model_free(model);
}
END_TEST

START_TEST(accessors_tell_the_signature_and_nothing_past_it)
{
    sg_model *model = small_model(3);
    uint32_t used[2];
    ck_assert(sg_model_used_features(model, used) == 2 && used[0] == 0 && used[1] == 2);
    ck_assert(!sg_model_has_names(model) && sg_model_n_trees(model) == 1 && sg_model_n_labels(model) == 1);
    ck_assert(sg_model_n_classes(model) == 3 && sg_model_n_categories(model, 1) == N_CATEGORIES);
    ck_assert_str_eq(sg_model_feature_name(model, 3), "f3");
    ck_assert_str_eq(sg_model_feature_kind(model, 1), "category");
    ck_assert_str_eq(sg_model_category(model, 1, 5), "5");
    ck_assert_str_eq(sg_model_label(model, 0), "label");
    ck_assert_str_eq(sg_model_head_name(model, 0), "multiclass");
    ck_assert_str_eq(sg_model_class(model, 2), "2");
    ck_assert(!sg_model_feature_name(model, 4) && !sg_model_feature_kind(model, 4) &&
              !sg_model_n_categories(model, 4));
    ck_assert(!sg_model_category(model, 1, 6) && !sg_model_category(model, 0, 0) &&
              !sg_model_class(model, 3));
    ck_assert(!sg_model_label(model, 1) && !sg_model_head_name(model, 1));
    sg_model_free(model);
}
END_TEST

START_TEST(the_text_in_memory_is_the_file)
{
    sg_model *model = small_model(1);
    sg_buf file = {0};
    char *text;
    size_t size;
    assert_ok(sg_model_to_json(model, &text, &size, &test_error));
    assert_ok(sg_model_save(model, test_path("model.json"), &test_error));
    assert_ok(sg_file_read(test_path("model.json"), 1 << 20, &file, &test_error));
    ck_assert(size == file.size && size == strlen(text));
    ck_assert_mem_eq(text, file.data, size);
    sg_text_free(text);
    sg_buf_release(&file);
    sg_model_free(model);
}
END_TEST

START_TEST(a_refused_export_leaves_no_file)
{
    sg_model *model = small_model(3);
    const char *path = test_path("out.json");
    assert_fails(sg_model_export(model, "pmml", path, &test_error), SG_EUSAGE, "the formats are xgboost");
    assert_fails(sg_model_export(model, "xgboost", path, &test_error), SG_EINVAL, "output 1 has no tree");
    ck_assert_ptr_null(fopen(path, "rbe"));
    sg_model_free(model);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, importances_sum_or_average_over_splits);
    tcase_add_test(tests, accessors_tell_the_signature_and_nothing_past_it);
    tcase_add_test(tests, the_text_in_memory_is_the_file);
    tcase_add_test(tests, a_refused_export_leaves_no_file);
}
