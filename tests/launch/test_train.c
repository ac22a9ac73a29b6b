/* The public training API, on arrays in memory. */
#include <statgrove/train.h>

#include "common/base/file.h"
#include "tests/support/test.h"

enum { N_ROWS = 5000, N_COLUMNS = 4, N_ROUNDS = 40 };

static float values[N_ROWS][N_COLUMNS], labels[N_ROWS];
static sg_table *table;
static sg_training *training;

static void set(const char *name, const char *value)
{
    assert_ok(sg_training_set(training, name, value, &test_error));
}

static void set_up(void)
{
    test_random random = {5};
    for (size_t row = 0; row < N_ROWS; row++) {
        for (size_t column = 0; column < N_COLUMNS; column++)
            values[row][column] = (float)random_unit(&random);
        labels[row] =
            values[row][0] * values[row][1] + values[row][2] > random_unit(&random) + 0.3 ? 1.0F : 0.0F;
    }
    assert_ok(sg_table_from_dense(values, SG_FLOAT32, N_ROWS, N_COLUMNS, sizeof values[0], sizeof(float),
                                  &table, &test_error));
    assert_ok(sg_table_set_labels(table, labels, SG_FLOAT32, &test_error));
    assert_ok(sg_training_new(&training, &test_error));
    assert_ok(sg_training_add_validation(training, "seen", table, &test_error));
    set("rounds", "40");
    set("max_depth", "3");
    set("executable", SG_EXECUTABLE);
}

static void tear_down(void)
{
    sg_training_free(training);
    sg_table_free(table);
}

static uint64_t train_and_hash(void)
{
    sg_model *model;
    sg_buf file = {0};
    assert_ok(sg_train(training, table, &model, &test_error));
    ck_assert_uint_eq(sg_model_n_features(model), N_COLUMNS);
    assert_ok(sg_model_save(model, test_path("model.json"), &test_error));
    assert_ok(sg_file_read(test_path("model.json"), SIZE_MAX, &file, &test_error));
    uint64_t hash = sg_hash(0, sg_buf_bytes(&file));
    sg_buf_release(&file);
    sg_model_free(model);
    return hash;
}

START_TEST(a_continued_model_is_that_of_one_run)
{
    set("subsample", "0.5");
    uint64_t expected = train_and_hash();
    sg_model *start;
    set("rounds", "15");
    assert_ok(sg_train(training, table, &start, &test_error));
    sg_training_free(training);
    assert_ok(sg_training_new(&training, &test_error));
    assert_ok(sg_training_set_base(training, start, &test_error));
    sg_model_free(start);
    set("rounds", "25");
    ck_assert_uint_eq(train_and_hash(), expected);
    assert_ok(sg_training_set_base(training, NULL, &test_error));
    ck_assert_uint_ne(train_and_hash(), expected);
}
END_TEST

typedef struct {
    uint64_t n_rounds, stop_at;
    double losses[N_ROUNDS];
} curve;

static int record(void *context, const sg_progress *progress)
{
    curve *seen = context;
    if (!progress->round_is_new)
        return 0;
    ck_assert_uint_eq(progress->round, ++seen->n_rounds);
    for (size_t i = 0; i < progress->n_metrics; i++)
        if (strcmp(progress->metrics[i].set, "seen") == 0 &&
            strcmp(progress->metrics[i].name, "logloss") == 0)
            seen->losses[progress->round - 1] = progress->metrics[i].value;
    return progress->round == seen->stop_at;
}

static uint64_t train_with_curve(curve *seen)
{
    *seen = (curve){0};
    sg_training_set_callback(training, record, seen);
    uint64_t hash = train_and_hash();
    ck_assert_uint_eq(seen->n_rounds, N_ROUNDS);
    return hash;
}

START_TEST(workers_give_the_same_model_and_curve)
{
    curve embedded, spread;
    uint64_t expected = train_and_hash();
    ck_assert_uint_eq(train_with_curve(&embedded), expected);
    ck_assert_double_gt(embedded.losses[N_ROUNDS - 1], 0);
    ck_assert_double_lt(embedded.losses[N_ROUNDS - 1], 0.8 * embedded.losses[0]);
    set("workers", "2");
    ck_assert_uint_eq(train_with_curve(&spread), expected);
    ck_assert_mem_eq(spread.losses, embedded.losses, sizeof spread.losses);
}
END_TEST

START_TEST(a_stopped_run_resumes_with_its_whole_curve)
{
    curve whole, resumed, cut = {.stop_at = 10};
    uint64_t expected = train_with_curve(&whole);
    set("state", test_path("state"));
    sg_training_set_callback(training, record, &cut);
    sg_model *model;
    assert_fails(sg_train(training, table, &model, &test_error), SG_ECANCELLED, "resumes");
    ck_assert_ptr_null(model);
    ck_assert_uint_eq(cut.n_rounds, 10);
    ck_assert_uint_eq(train_with_curve(&resumed), expected);
    ck_assert_mem_eq(resumed.losses, whole.losses, sizeof whole.losses);
}
END_TEST

START_TEST(a_state_folder_tells_arrays_apart)
{
    set("state", test_path("state"));
    uint64_t first = train_and_hash();
    ck_assert_uint_eq(train_and_hash(), first);
    labels[N_ROWS - 1] = 1 - labels[N_ROWS - 1];
    ck_assert_uint_ne(train_and_hash(), first);
}
END_TEST

START_TEST(an_early_stop_request_ends_one_run)
{
    sg_model *model;
    sg_training_stop(training);
    assert_fails(sg_train(training, table, &model, &test_error), SG_ECANCELLED, "stopped after 0");
    train_and_hash();
}
END_TEST

START_TEST(wrong_settings_are_refused)
{
    sg_model *model;
    assert_fails(sg_training_set(training, "max_dept", "3", &test_error), SG_EUSAGE,
                 "did you mean --max-depth");
    assert_fails(sg_training_set(training, "rounds", "-1", &test_error), SG_EUSAGE, "must be from");
    assert_fails(sg_train(training, NULL, &model, &test_error), SG_EUSAGE, "no data");
    set("weight", "0");
    assert_fails(sg_train(training, table, &model, &test_error), SG_EUSAGE, "sg_table_set_option");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_continued_model_is_that_of_one_run);
    tcase_add_test(tests, workers_give_the_same_model_and_curve);
    tcase_add_test(tests, a_stopped_run_resumes_with_its_whole_curve);
    tcase_add_test(tests, a_state_folder_tells_arrays_apart);
    tcase_add_test(tests, an_early_stop_request_ends_one_run);
    tcase_add_test(tests, wrong_settings_are_refused);
}
