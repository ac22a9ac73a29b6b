/* Folds and tuning: several fits in one job. */
#include <stdlib.h>

#include <statgrove/validation.h>

#include "boost/steps/steps.h"
#include "tests/trainer/rig.h"

static const struct {
    rows_recipe rows;
    const char *settings;
} cases[] = {
    {{3000, 5, 1, 3, 20, 0.1, .weighted = true}, "head=multiclass folds=3 rounds=2 class-weight=balanced"},
    {{3000, 5, 2}, "folds=2 rounds=40 early-stopping=2 learning-rate=1 max-depth=4"},
    {{3000, 5, 3}, "head=quantile folds=2 fold-by=time rounds=3 max-depth=3"},
};

START_TEST(every_placement_gives_the_same_folds)
{
    test_rows rows = make_rows(cases[_i].rows);
    sg_job_spec *spec = make_spec(rows.table, NULL, cases[_i].settings);
    ck_assert_uint_gt(spec->n_shards, 1);
    char *expected = rig_model_text(spec, (rig_options){1, 2}),
         *text = rig_model_text(spec, (rig_options){3, .restart_every = 7});
    ck_assert(strcmp(text, expected) == 0);
    free(text);
    free(expected);
    sg_job_spec_free(spec);
    release_rows(&rows);
}
END_TEST

/* Labels that are mostly noise keep the trials short. */
static test_rows noisy_rows(size_t n_rows)
{
    test_rows rows = make_rows((rows_recipe){n_rows, 4, 4});
    test_random random = {5};
    for (size_t i = 0; i < rows.n_rows; i++)
        rows.labels[i] += 60 * random_unit(&random);
    return rows;
}

static void reverse(test_rows *rows)
{
    for (size_t i = 0, j = rows->n_rows - 1; i < j; i++, j--) {
        double label = rows->labels[i];
        rows->labels[i] = rows->labels[j], rows->labels[j] = label;
        for (size_t f = 0, n = rows->n_features; f < n; f++) {
            float value = rows->values[i * n + f];
            rows->values[i * n + f] = rows->values[j * n + f], rows->values[j * n + f] = value;
        }
    }
}

START_TEST(tuning_depends_neither_on_the_cluster_nor_on_the_order_of_the_rows)
{
    static const char settings[] = "tune=l2,subsample,random-thresholds max-depth=2 max-bins=16";
    test_rows rows = noisy_rows(2500);
    sg_job_spec *spec = make_spec(rows.table, NULL, settings);
    ck_assert_uint_gt(spec->n_shards, 1);
    char *expected = rig_model_text(spec, (rig_options){1});
    ck_assert_ptr_nonnull(strstr(expected, "\"chosen\""));
    sg_job_spec_free(spec);
    reverse(&rows);
    spec = make_spec(rows.table, NULL, settings);
    char *text = rig_model_text(spec, (rig_options){2, .restart_every = 50});
    ck_assert(strcmp(text, expected) == 0);
    free(text);
    free(expected);
    sg_job_spec_free(spec);
    release_rows(&rows);
}
END_TEST

START_TEST(a_fit_sees_no_label_of_its_fold)
{
    enum { N_ROWS = 600 };
    test_rows rows = make_rows((rows_recipe){N_ROWS, 4, 6});
    double before[N_ROWS], after[N_ROWS];
    int32_t folds[N_ROWS], folds_after[N_ROWS];
    for (size_t i = 0; i < N_ROWS; i++)
        rows.labels[i] = round(8 * rows.labels[i]);
    sg_model *model = rig_model(rows.table, "folds=4 rounds=5");
    assert_ok(sg_model_predict_out_of_fold(model, rows.table, 1, before, folds, N_ROWS, NULL, &test_error));
    sg_model_free(model);
    for (size_t i = 0, last = SIZE_MAX; i < N_ROWS; i++) { /* Shifts fold 2's labels, which keeps the mean. */
        if (folds[i] != 2)
            continue;
        if (last != SIZE_MAX) {
            double label = rows.labels[i];
            rows.labels[i] = rows.labels[last], rows.labels[last] = label;
        }
        last = i;
    }
    model = rig_model(rows.table, "folds=4 rounds=5");
    assert_ok(
        sg_model_predict_out_of_fold(model, rows.table, 1, after, folds_after, N_ROWS, NULL, &test_error));
    ck_assert_mem_eq(folds, folds_after, sizeof folds);
    size_t n_changed[4] = {0};
    for (size_t i = 0; i < N_ROWS; i++)
        n_changed[folds[i]] += before[i] != after[i];
    ck_assert(n_changed[0] > 100 && n_changed[1] > 100 && n_changed[2] == 0 && n_changed[3] > 100);
    sg_model_free(model);
    release_rows(&rows);
}
END_TEST

START_TEST(cuts_leave_no_fold_empty_while_there_are_keys_for_all)
{
    static uint64_t counts[SG_N_FOLD_KEYS];
    test_random random = {7};
    for (uint32_t n_folds = 2; n_folds < 9; n_folds++) {
        uint64_t cuts[8], n_rows[8] = {0}, n_keys = n_folds + random_below(&random, 3);
        sg_folds folds = {n_folds, .n_strata = 1, .cuts = cuts};
        memset(counts, 0, sizeof counts);
        for (size_t key = 0; key < n_keys; key++)
            counts[1000 * key + 7] = 1ULL << random_below(&random, 30);
        sg_folds_cut(&folds, 0, counts);
        for (size_t key = 0; key < SG_N_FOLD_KEYS; key++)
            n_rows[sg_fold_of_key(&folds, 0, key)] += counts[key];
        for (size_t fold = 0; fold < n_folds; fold++)
            ck_assert_uint_gt(n_rows[fold], 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_placement_gives_the_same_folds, 0, SG_COUNT(cases));
    tcase_add_test(tests, tuning_depends_neither_on_the_cluster_nor_on_the_order_of_the_rows);
    tcase_add_test(tests, a_fit_sees_no_label_of_its_fold);
    tcase_add_test(tests, cuts_leave_no_fold_empty_while_there_are_keys_for_all);
}
