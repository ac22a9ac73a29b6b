/* A head and a metric by callback. */
#include <statgrove/train.h>

#include <math.h>

#include <statgrove/predict.h>

#include "tests/support/test.h"

enum { N_ROWS = 70000, N_COLUMNS = 2, N_VALID = 500 };

static float values[N_ROWS][N_COLUMNS], labels[N_ROWS];
static sg_table *table, *valid;
static sg_training *training;
static sg_metric_value last_metrics[4];

static void set(const char *name, const char *value)
{
    assert_ok(sg_training_set(training, name, value, &test_error));
}

static sg_table *first_rows(size_t n_rows)
{
    sg_table *made;
    assert_ok(sg_table_from_dense(values, SG_FLOAT32, n_rows, N_COLUMNS, sizeof values[0], sizeof(float),
                                  &made, &test_error));
    assert_ok(sg_table_set_labels(made, labels, SG_FLOAT32, &test_error));
    return made;
}

/* Keeps the values, and of each name whether it is the custom metric's. */
static int keep_metrics(void *context, const sg_progress *progress)
{
    (void)context;
    for (size_t i = 0; i < SG_MIN(progress->n_metrics, SG_COUNT(last_metrics)); i++)
        last_metrics[i] = (sg_metric_value){
            .name = strcmp(progress->metrics[i].name, "mine") ? "other" : "mine", progress->metrics[i].value};
    return 0;
}

/* Labels come in pairs of opposite sign, so that the regression head starts from 0 too. */
static void set_up(void)
{
    test_random random = {9};
    for (size_t row = 0; row < N_ROWS; row++) {
        values[row][0] = row % 2 ? -values[row - 1][0] : (float)random_unit(&random);
        values[row][1] = (float)random_unit(&random);
        labels[row] = 3 * values[row][0];
    }
    table = first_rows(N_ROWS);
    valid = first_rows(N_VALID);
    assert_ok(sg_training_new(&training, &test_error));
    assert_ok(sg_training_add_validation(training, "valid", valid, &test_error));
    sg_training_set_callback(training, keep_metrics, NULL);
    set("rounds", "3");
}

static void tear_down(void)
{
    sg_training_free(training);
    sg_table_free(table);
    sg_table_free(valid);
}

static void train_and_predict(double *out)
{
    sg_model *model;
    assert_ok(sg_train(training, table, &model, &test_error));
    assert_ok(sg_model_predict(model, valid, 1, out, N_VALID, NULL, &test_error));
    sg_model_free(model);
}

/* Squared error, with the labels found by row index. Each further output learns them with the sign turned. */
static int squared_error(void *context, const sg_custom_rows *rows, float *gradients, float *hessians)
{
    for (size_t i = 0; i < rows->n_rows * rows->n_outputs; i++) {
        float label = labels[rows->first_row + i % rows->n_rows];
        if (label != rows->labels[i % rows->n_rows])
            return 7;
        gradients[i] = (float)rows->margins[i] - (i < rows->n_rows ? label : -label);
        hessians[i] = context ? *(float *)context : 1;
    }
    return 0;
}

START_TEST(a_custom_head_can_equal_a_built_in_one)
{
    static double built_in[N_VALID], custom[N_VALID][2];
    train_and_predict(built_in);
    assert_ok(sg_training_set_head(training, &(sg_custom_head){2, squared_error}, &test_error));
    train_and_predict(custom[0]);
    for (size_t row = 0; row < N_VALID; row++)
        ck_assert(custom[row][0] == built_in[row] && fabs(custom[row][1] + built_in[row]) < 1e-6);
    ck_assert(isnan(last_metrics[0].value));
}
END_TEST

static int two_squares(void *context, const sg_custom_rows *rows, double *terms)
{
    for (size_t i = 0; i < rows->n_rows; i++) {
        terms[i] = pow(rows->margins[i] - rows->labels[i], 2);
        terms[rows->n_rows + i] = rows->set == 1 ? 4 : 0;
    }
    return context ? 5 : 0;
}

static double root_of_product(void *context, const double *means)
{
    (void)context;
    return sqrt(means[0] * means[1]);
}

START_TEST(a_custom_metric_comes_first)
{
    static double predictions[N_VALID];
    for (size_t row = 0; row < N_ROWS; row++)
        labels[row] += 100;
    assert_ok(sg_training_set_metric(
        training, &(sg_custom_metric){"mine", 0, 2, two_squares, root_of_product}, &test_error));
    train_and_predict(predictions);
    ck_assert_str_eq(last_metrics[0].name, "mine");
    ck_assert_double_eq_tol(last_metrics[0].value, 2 * last_metrics[1].value, 1e-9);
}
END_TEST

static int count_rows(void *context, const sg_custom_rows *rows, double *terms)
{
    ++*(int *)context;
    *terms = (double)rows->n_rows + rows->predictions[0] - rows->margins[0];
    return 0;
}

START_TEST(callbacks_can_take_all_rows_at_once)
{
    static double in_runs[N_VALID][2], at_once[N_VALID][2];
    int n_calls = 0;
    assert_ok(sg_training_set_head(training, &(sg_custom_head){2, squared_error}, &test_error));
    train_and_predict(in_runs[0]);
    sg_training_free(training);
    assert_ok(sg_training_new(&training, &test_error));
    sg_training_set_callback(training, keep_metrics, NULL);
    set("rounds", "3");
    assert_ok(sg_training_set_head_on_all_rows(training, &(sg_custom_head){2, squared_error}, &test_error));
    assert_ok(sg_training_set_metric_on_all_rows(
        training, &(sg_custom_metric){"mine", .terms = count_rows, .context = &n_calls}, &test_error));
    train_and_predict(at_once[0]);
    ck_assert_mem_eq(at_once, in_runs, sizeof in_runs);
    ck_assert_int_eq(n_calls, 1);
    ck_assert_double_eq_tol(last_metrics[0].value, N_ROWS, 1e-6);
}
END_TEST

START_TEST(what_cannot_work_is_refused)
{
    sg_model *model;
    set("head", "custom");
    assert_fails(sg_train(training, table, &model, &test_error), SG_EUSAGE, "needs a callback");
    assert_ok(sg_training_set_head(training, &(sg_custom_head){1, squared_error, &(float){-1}}, &test_error));
    assert_fails(sg_train(training, table, &model, &test_error), SG_ERANGE, "row 0 the gradient");
    set("head", "regression");
    assert_fails(sg_train(training, table, &model, &test_error), SG_EUSAGE, "do not set head");
    assert_ok(sg_training_set_head(training, &(sg_custom_head){1, squared_error}, &test_error));
    assert_ok(sg_training_set_metric(training, &(sg_custom_metric){"mine", 0, 2, two_squares, NULL, table},
                                     &test_error));
    assert_fails(sg_train(training, table, &model, &test_error), SG_EINVAL, "mine returned 5");
    set("state", test_path("state"));
    assert_fails(sg_train(training, table, &model, &test_error), SG_EUSAGE, "checkpoint");
    set("workers", "2");
    assert_fails(sg_train(training, table, &model, &test_error), SG_EUSAGE, "in this process");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_custom_head_can_equal_a_built_in_one);
    tcase_add_test(tests, a_custom_metric_comes_first);
    tcase_add_test(tests, callbacks_can_take_all_rows_at_once);
    tcase_add_test(tests, what_cannot_work_is_refused);
}
