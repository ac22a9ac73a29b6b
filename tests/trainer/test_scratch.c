/* The model does not depend on which rows lie in scratch files, nor on how finely they are cut. */
#include <stdlib.h>

#include "tests/trainer/rig.h"

static const struct {
    rows_recipe rows;
    const char *settings;
} cases[] = {
    {{30000, 30, 1, 2, 300, 0.1, .weighted = true}, "rounds=2 max-depth=5 valid-fraction=0.2 subsample=0.7"},
    {{30000, 6, 2}, "head=quantile rounds=2 max-depth=4"},
    {{20000, 70, 3, 3, .zero_share = 0.97}, "head=multiclass rounds=2 max-depth=3"},
    {{20000, 6, 4, 4}, "head=multiclass leaves=full rounds=2 max-depth=3"},
};

START_TEST(every_budget_gives_the_same_bytes)
{
    const char *folder = test_path(".");
    const rig_options budgets[] = {
        {1, 4, .rows = {folder}},
        {1, 1, .histogram_bytes = 1, .rows = {folder, 600000}},
        {2, 2, .restart_every = 12, .rows = {folder}},
    };
    test_rows rows = make_rows(cases[_i].rows);
    sg_job_spec *spec = make_spec(rows.table, NULL, cases[_i].settings);
    char *expected = rig_model_text(spec, (rig_options){1});
    for (size_t i = 0; i < SG_COUNT(budgets); i++) {
        char *text = rig_model_text(spec, budgets[i]);
        ck_assert_msg(strcmp(text, expected) == 0, "budget %zu gives another model", i);
        free(text);
    }
    rig_result result = rig_run(spec, (rig_options){1, .rows = {test_path("gone"), 600000}});
    assert_fails(result.status, SG_EIO, "cannot make a scratch file in");
    sg_trainer_free(result.trainer);
    free(expected);
    sg_job_spec_free(spec);
    release_rows(&rows);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_budget_gives_the_same_bytes, 0, SG_COUNT(cases));
}
