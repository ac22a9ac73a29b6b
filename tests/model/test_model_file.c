#include <float.h>

#include "common/base/sort.h"
#include "model/model.h"
#include "tests/support/test.h"

static const char one_leaf[] =
    "{\"format\":\"statgrove\",\"version\":2,\"settings\":{\"head\":\"regression\"},"
    "\"schema\":{\"labels\":[\"y\"],\"classes\":[],\"absent\":\"zero\",\"index_base\":null,\"n_features\":1,"
    "\"names\":[],\"features\":[]},\"label_offsets\":[0.0],\"base_scores\":[0],"
    "\"trees\":[{\"output\":0,\"nodes\":[[1,[0]]]}],\"checksum\":null}";

START_TEST(floats_of_every_size_come_back_with_their_bits)
{
    static const float hard[] = {7.0385307e-26F, -7.0385307e-26F, FLT_MAX,
                                 FLT_TRUE_MIN,   1.2345679e19F,   1e15F};
    enum { N_SPREAD = 50000 };
    sg_model *model, *again;
    assert_ok(sg_model_parse(one_leaf, strlen(one_leaf), &model, &test_error));
    for (uint32_t i = 0; i < N_SPREAD; i++) {
        sg_tree *tree = sg_forest_add(&model->forest);
        if (!tree || sg_tree_start(tree, 0, 1, NULL) != SG_OK)
            ck_abort_msg("out of memory");
        tree->values[0] = i < SG_COUNT(hard)
                              ? hard[i]
                              : sg_float_of_bits(i << 31 | i * (sg_float_bits(FLT_MAX) / N_SPREAD));
    }
    sg_buf text = {0};
    assert_ok(sg_model_write(model, &text, &test_error));
    assert_ok(sg_model_parse((const char *)text.data, text.size, &again, &test_error));
    ck_assert_uint_eq(again->forest.count, model->forest.count);
    for (size_t t = 0; t < model->forest.count; t++)
        if (again->forest.trees[t].values[0] != model->forest.trees[t].values[0])
            ck_abort_msg("%.9g has changed", model->forest.trees[t].values[0]);
    sg_buf_release(&text);
    sg_model_free(again);
    sg_model_free(model);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, floats_of_every_size_come_back_with_their_bits);
}
