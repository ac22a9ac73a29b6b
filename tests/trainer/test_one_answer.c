/* The model does not depend on who computes it. */
#include <stdlib.h>

#include "boost/job.h"
#include "model/evaluate.h"
#include "tests/trainer/rig.h"

static const struct {
    rows_recipe rows;
    const char *settings;
    bool is_extreme;
} cases[] = {
    {{6000, 6, 1}, "rounds=4 max-depth=7"},
    {{6000, 40, 2, 2, 12, 0.2, .weighted = true}, "rounds=4 min-category-rows=3 metric=pr-auc,brier,f1"},
    {{5000, 9, 3, 4, 600, 0.1}, "head=multiclass rounds=3 max-depth=4 min-category-rows=2"},
    {{6000, 90, 4, .missing_share = 0.1, .zero_share = 0.98}, "rounds=4 max-depth=9"},
    {{3000, 5, 5, .missing_share = 0.3}, "rounds=2 max-depth=20 l2=0 min-child-weight=0 max-bins=40"},
    {{6000, 12, 6, 2, 30, 0.1}, "rounds=4 subsample=0.6 colsample-tree=0.7 colsample-node=0.5 seed=9"},
    {{6000, 8, 7, .missing_share = 0.1}, "rounds=4 max-leaves=23 max-depth=0"},
    {{5000, 6, 9, .weighted = true}, "head=quantile quantile=0.8 rounds=5 max-leaves=12 subsample=0.7"},
    {{4000, 60, 10, 4, 20, 0.1, 0.97}, "head=multiclass leaves=diagonal rounds=3 max-depth=4 l1=0.1"},
    {{4000, 6, 11, 4, 20, 0.1, .weighted = true}, "head=multiclass leaves=full rounds=3 max-depth=4 l2=0"},
    {{6000, 8, 8, .missing_share = 0.1},
     "rounds=4 l1=3 max-step=1.5 min-gain=2 monotone=f0=1 monotone=f3=-1 interaction=f0,f1 "
     "interaction=f2,f3,f7"},
    {{6000, 8, 9, 2, 12, 0.1, .weighted = true},
     "rounds=4 class-weight=balanced valid-fraction=0.3 subsample=0.8"},
    /* Trees that grow together, and end at different steps. */
    {{4000, 12, 18, 7, 40, 0.1},
     "head=multiclass rounds=3 max-leaves=9 min-gain=3 subsample=0.7 colsample-tree=0.6"},
    /* So many features that summaries are coarse. */
    {{2000, 200, 12, .missing_share = 0.1}, "rounds=2 max-depth=5 l2=0"},
    {{3000, 12, 19, 2, 20, 0.1}, "rounds=3 random-thresholds=1"},
    {{3000, 6, 20, 3, 20, 0.1}, "head=multiclass leaves=diagonal rounds=2 max-depth=4 random-thresholds=5"},
    {{3000, 8, 21, 2, 40, 0.1}, "rounds=4 min-leaf-rows=40 min-child-weight=0"},
    {{3000, 6, 22, 0, 20, 0.1, .weighted = true},
     "rounds=3 subsample=0.3 sampling=gradient valid-fraction=0.2"},
    {{3000, 6, 23, 3, 20}, "head=multiclass rounds=2 max-depth=3 subsample=0.5 sampling=gradient"},
    {{3000, 6, 24, 3, .weighted = true},
     "head=multiclass leaves=full rounds=2 max-depth=3 subsample=0.5 sampling=gradient",
     true},
    {{3000, 6, 25, .weighted = true},
     "head=quantile quantiles=0.2,0.5,0.9 rounds=2 max-depth=3 leaves=diagonal"},
    {{3000, 6, 26, 0, 600, 0.1, .weighted = true}, "rounds=3 label-means=50 valid-fraction=0.2"},
    {{3000, 6, 27, 9, 100, 0.1}, "head=multiclass leaves=diagonal rounds=2 max-depth=3 label-means=50"},
    {{4000, 6, 13, 0, 20, 0.1, .weighted = true}, "head=huber rounds=3 valid-fraction=0.2"},
    {{4000, 40, 14, 0, 20, 0.1, 0.97, true}, "rounds=3 max-depth=4 monotone=f0=1", true},
    {{4000, 6, 15, .weighted = true}, "head=absolute rounds=3 max-depth=4 subsample=0.8", true},
    {{4000, 6, 16, 3, 20, 0.1, .weighted = true}, "head=multiclass rounds=2 max-depth=3", true},
    {{4000, 6, 17, 3, 20, 0.1, .weighted = true}, "head=multiclass leaves=full rounds=2 max-depth=3", true},
};

/* Extreme rows have two far groups of labels, and weights from 0 to 1e14. */
static test_rows rows_of_case(size_t index)
{
    test_rows rows = make_rows(cases[index].rows);
    for (size_t i = 0; cases[index].is_extreme && i < rows.n_rows; i++) {
        rows.weights[i] *= i % 1000 == 1 ? 1e14F : i % 7 ? 1.0F : 0;
        if (!cases[index].rows.n_classes && rows.values[i * rows.n_features] > 0)
            rows.labels[i] += 1e9;
    }
    return rows;
}

START_TEST(every_placement_gives_the_same_bytes)
{
    static const rig_options placements[] = {
        {1, 2},
        {2, 1},
        {5, 2},
        {1, 2, .histogram_bytes = 1},
        {3, 1, .histogram_bytes = 300000},
        {3, 1, .restart_every = 5},
    };
    test_rows rows = rows_of_case(_i);
    sg_job_spec *spec = make_spec(rows.table, NULL, cases[_i].settings);
    ck_assert_uint_gt(spec->n_shards, 2);
    char *expected = rig_model_text(spec, (rig_options){1});
    for (size_t i = 0; i < SG_COUNT(placements); i++) {
        setenv("SG_CPU", sg_cpu_names[i % SG_N_CPU_LEVELS], 1);
        char *text = rig_model_text(spec, placements[i]);
        ck_assert_msg(strcmp(text, expected) == 0, "placement %zu gives another model", i);
        free(text);
    }
    free(expected);
    sg_job_spec_free(spec);
    release_rows(&rows);
}
END_TEST

/* Training routes bins, and prediction compares raw values. Both must reach the same margins. */
START_TEST(validation_metrics_are_those_of_the_saved_model)
{
    rows_recipe other = cases[_i].rows;
    other.seed += 100;
    other.missing_share = 0.15;
    test_rows rows = rows_of_case(_i), held_out = cases[_i].is_extreme ? rows_of_case(_i) : make_rows(other);
    sg_job_spec *spec = make_spec(rows.table, held_out.table, cases[_i].settings);
    rig_result result = rig_run(spec, (rig_options){3});
    assert_ok(result.status);
    sg_buf text = {0};
    sg_model *model;
    sg_evaluation *evaluation;
    double values[8];
    assert_ok(sg_trainer_write_model(result.trainer, &text, &test_error));
    assert_ok(sg_model_parse((char *)text.data, text.size, &model, &test_error));
    assert_ok(sg_evaluation_new(&model->objective, SG_CPU_PORTABLE, &evaluation, &test_error));
    assert_ok(sg_model_evaluate(model, held_out.table, 2, evaluation, &test_error));
    assert_ok(sg_evaluation_values(evaluation, values, &test_error));
    json_t *evaluated = sg_evaluation_to_json(evaluation, values),
           *first = sg_trainer_metrics(result.trainer, 0);
    json_t *last = sg_trainer_metrics(result.trainer, (uint64_t)sg_boost_params(spec)->rounds - 1);
    ck_assert(json_equal(evaluated, json_object_get(last, "valid")));
    ck_assert_double_lt(values[0], json_number_value(json_object_get(json_object_get(first, "valid"),
                                                                     sg_evaluation_name(evaluation, 0))));
    json_decref(evaluated);
    json_decref(first);
    json_decref(last);
    sg_evaluation_free(evaluation);
    sg_model_free(model);
    sg_buf_release(&text);
    sg_trainer_free(result.trainer);
    sg_job_spec_free(spec);
    release_rows(&rows);
    release_rows(&held_out);
}
END_TEST

START_TEST(a_round_s_trees_share_their_steps)
{
    test_rows rows = make_rows((rows_recipe){4000, 6, 1, 8});
    size_t n_steps[2][2];
    for (size_t i = 0; i < 4; i++) {
        sg_job_spec *spec = make_spec(rows.table, NULL,
                                      i % 2 ? "head=multiclass rounds=2 max-depth=3"
                                            : "head=multiclass rounds=1 max-depth=3");
        rig_result result = rig_run(spec, (rig_options){2, .histogram_bytes = i / 2});
        assert_ok(result.status);
        n_steps[i / 2][i % 2] = result.n_steps;
        sg_trainer_free(result.trainer);
        sg_job_spec_free(spec);
    }
    ck_assert_uint_le(n_steps[0][1] - n_steps[0][0], 3 * 3 + 1);
    /* Without room for their histograms they grow one by one. */
    ck_assert_uint_ge(n_steps[1][1] - n_steps[1][0], 8 * (3 + 1));
    release_rows(&rows);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_placement_gives_the_same_bytes, 0, SG_COUNT(cases));
    tcase_add_test(tests, a_round_s_trees_share_their_steps);
    tcase_add_loop_test(tests, validation_metrics_are_those_of_the_saved_model, 0, SG_COUNT(cases));
}
