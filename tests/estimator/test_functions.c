#include <statgrove/estimator.h>

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include <statgrove/inspect.h>
#include <statgrove/predict.h>
#include <statgrove/train.h>

#include "common/base/bytes.h"
#include "tests/support/test.h"

enum { N_ROWS = 600 };

#define SETTINGS(...) ((sg_settings){(sg_setting[]){__VA_ARGS__}, SG_COUNT(((sg_setting[]){__VA_ARGS__}))})
#define COLUMN(dtype, n_rows, data) (&(sg_tensor){dtype, {1, {n_rows}}, data})
#define ANY_ROWS                                                                                             \
    {                                                                                                        \
        1,                                                                                                   \
        {                                                                                                    \
            SG_ANY_ROWS                                                                                      \
        }                                                                                                    \
    }

/* The same rows as arrays, as a CSV file and as tf.Examples. */
static float sizes[N_ROWS];
static sg_string colours[N_ROWS], kinds[N_ROWS], examples[N_ROWS];
static sg_tensor tensors[3];
static const sg_named_input named[] = {{"colour", &tensors[0]}, {"size", &tensors[1]}, {"kind", &tensors[2]}};
static const sg_function_input columns = {{named, 2}, {named + 2, 1}};
static const sg_input_spec specs[] = {
    {"colour", SG_STRING, ANY_ROWS}, {"size", SG_FLOAT32, ANY_ROWS}, {"kind", SG_STRING, ANY_ROWS}};
static const sg_signature signature = {specs, 2, specs + 2, 1};
static sg_pool pool;
static sg_table *file;
static sg_model *model;

static sg_string text(const char *letters)
{
    return (sg_string){letters, strlen(letters)};
}

/* Field `number` of a message, holding `size` more bytes. All are short here. */
static void open_field(sg_buf *out, int number, size_t size)
{
    sg_buf_put(out, (uint8_t[]){(uint8_t)(number << 3 | 2), (uint8_t)size}, 2);
}

static void put_entry(sg_buf *out, const char *key, int list_field, const void *value, size_t size)
{
    open_field(out, 1, strlen(key) + size + 8);
    open_field(out, 1, strlen(key));
    sg_buf_put(out, key, strlen(key));
    open_field(out, 2, size + 4);
    open_field(out, list_field, size + 2);
    open_field(out, 1, size);
    sg_buf_put(out, value, size);
}

static sg_string example_of(size_t row)
{
    sg_buf bytes = {0};
    open_field(&bytes, 1, 0);
    if (!isnan(sizes[row]))
        put_entry(&bytes, "size", 2, &sizes[row], sizeof(float));
    put_entry(&bytes, "kind", 1, kinds[row].data, kinds[row].size);
    put_entry(&bytes, "colour", 1, colours[row].data, colours[row].size);
    bytes.data[1] = (uint8_t)(bytes.size - 2);
    sg_string example = {sg_pool_copy(&pool, bytes.data, bytes.size, 1), bytes.size};
    sg_buf_release(&bytes);
    return example;
}

static sg_model *train_on_file(const char *rounds)
{
    sg_training *training;
    sg_model *trained;
    assert_ok(sg_training_new(&training, &test_error));
    assert_ok(sg_training_set(training, "rounds", rounds, &test_error));
    assert_ok(sg_training_set(training, "max-depth", "3", &test_error));
    assert_ok(sg_train(training, file, &trained, &test_error));
    sg_training_free(training);
    return trained;
}

static void set_up(void)
{
    static const char *const colour_names[] = {"red", "green", "blue"}, *const kind_names[] = {"a", "b", "c"};
    test_random random = {3};
    sg_buf csv = {0};
    sg_buf_printf(&csv, "colour,size,kind\n");
    for (size_t row = 0; row < N_ROWS; row++) {
        size_t colour = random_below(&random, 3), size = random_below(&random, 200);
        sizes[row] = row % 10 == 9 ? NAN : (float)size / 2;
        colours[row] = text(colour_names[colour]);
        kinds[row] = text(kind_names[(colour + (size + random_below(&random, 50)) / 125) % 3]);
        examples[row] = example_of(row);
        sg_buf_printf(&csv, "%s,%g,%s\n", colours[row].data, sizes[row], kinds[row].data);
    }
    tensors[0] = *COLUMN(SG_STRING, N_ROWS, colours);
    tensors[1] = *COLUMN(SG_FLOAT32, N_ROWS, sizes);
    tensors[2] = *COLUMN(SG_STRING, N_ROWS, kinds);
    assert_ok(sg_table_from_files((const char *[]){test_file("rows.csv", (char *)csv.data)}, 1, &file,
                                  &test_error));
    assert_ok(sg_table_set_option(file, "label", "kind", &test_error));
    sg_buf_release(&csv);
    model = train_on_file("3");
}

static void tear_down(void)
{
    sg_model_free(model);
    sg_table_free(file);
    sg_pool_release(&pool);
}

static sg_estimator *estimator_of(const sg_model *first, sg_settings params)
{
    sg_estimator *estimator;
    assert_ok(sg_estimator_new(first, SETTINGS({"threads", "1"}), params, &estimator, &test_error));
    return estimator;
}

static sg_estimator_function *add_mode(sg_estimator *estimator, sg_mode mode, const sg_signature *fixed)
{
    sg_estimator_function *function;
    assert_ok(sg_estimator_add_mode(estimator, mode, fixed, &function, &test_error));
    return function;
}

/* The first metric, and perhaps the rows that it covers. */
static double loss_after(sg_estimator_function *function, const sg_function_input *input, uint64_t *n_rows)
{
    sg_function_result result;
    assert_ok(sg_function_call(function, input, &result, &test_error));
    double loss = *(double *)result.metrics.tensors[0].data;
    if (n_rows)
        *n_rows = result.n_rows;
    sg_function_result_release(&result);
    return loss;
}

/* Releases the result. */
static void assert_predicts(sg_function_result *result, const sg_model *like, size_t first_row, size_t n_rows)
{
    static double wanted[N_ROWS][3];
    assert_ok(sg_model_predict(like, file, 1, wanted[0], N_ROWS, NULL, &test_error));
    ck_assert(sg_shape_equal(&result->predictions.shape, &(sg_shape){2, {(int64_t)n_rows, 3}}));
    ck_assert_mem_eq(result->predictions.data, wanted[first_row], n_rows * sizeof wanted[0]);
    for (size_t i = 0; i < n_rows; i++) {
        const double *row = wanted[first_row + i];
        ck_assert(row[((sg_string *)result->classes.data)[i].data[0] - 'a'] ==
                  fmax(row[0], fmax(row[1], row[2])));
    }
    sg_function_result_release(result);
}

START_TEST(every_form_of_input_predicts_the_same)
{
    sg_estimator *estimator = estimator_of(model, (sg_settings){0});
    sg_estimator_function *infer = add_mode(estimator, SG_MODE_INFER, NULL);
    const sg_function_input inputs[] = {
        columns, {.examples = COLUMN(SG_STRING, N_ROWS, examples)}, {.table = file}};
    sg_function_result result;
    for (size_t i = 0; i < SG_COUNT(inputs); i++) {
        assert_ok(sg_function_call(infer, &inputs[i], &result, &test_error));
        assert_predicts(&result, model, 0, N_ROWS);
    }
    assert_ok(sg_function_call(infer, &(sg_function_input){.examples = COLUMN(SG_STRING, 1, examples + 9)},
                               &result, &test_error));
    assert_predicts(&result, model, 9, 1);
    sg_string broken = text("\xff\xff");
    assert_fails(sg_function_call(infer, &(sg_function_input){.examples = COLUMN(SG_STRING, 1, &broken)},
                                  &result, &test_error),
                 SG_EPARSE, "example 0");
    sg_estimator_free(estimator);
}
END_TEST

static void assert_has_model(sg_estimator *estimator, const sg_model *like)
{
    sg_model *copy;
    double got[N_ROWS * 3], wanted[N_ROWS * 3];
    assert_ok(sg_estimator_get_model(estimator, &copy, &test_error));
    ck_assert_uint_eq(sg_model_n_trees(copy), sg_model_n_trees(like));
    assert_ok(sg_model_predict(copy, file, 1, got, N_ROWS, NULL, &test_error));
    assert_ok(sg_model_predict(like, file, 1, wanted, N_ROWS, NULL, &test_error));
    ck_assert_mem_eq(got, wanted, sizeof got);
    sg_model_free(copy);
}

START_TEST(three_calls_train_three_rounds)
{
    sg_estimator *estimator = estimator_of(NULL, _i ? SETTINGS({"max_depth", "3"}, {"label", "kind"})
                                                    : SETTINGS({"max-depth", "3"}));
    sg_estimator_function *train = add_mode(estimator, SG_MODE_TRAIN, NULL),
                          *eval = add_mode(estimator, SG_MODE_EVAL, NULL);
    const sg_function_input input =
        _i ? (sg_function_input){.examples = COLUMN(SG_STRING, N_ROWS, examples)} : columns;
    sg_function_result result;
    assert_fails(sg_function_call(eval, &input, &result, &test_error), SG_ENOTFOUND, "no model yet");
    for (int round = 0; round < 3; round++) {
        double trained = loss_after(train, &input, NULL);
        ck_assert_double_eq(loss_after(eval, &input, NULL), trained);
    }
    assert_has_model(estimator, model);
    sg_estimator_reinitialize(estimator);
    assert_fails(sg_function_call(eval, &input, &result, &test_error), SG_ENOTFOUND, "no model yet");
    sg_estimator_free(estimator);
}
END_TEST

START_TEST(training_goes_on_from_a_model_with_its_settings)
{
    sg_estimator *estimator = estimator_of(model, SETTINGS({"n_estimators", "2"}));
    sg_estimator_function *train = add_mode(estimator, SG_MODE_TRAIN, NULL);
    sg_model *longer = train_on_file("5");
    sg_function_result result;
    assert_fails(
        sg_function_call(train, &(sg_function_input){{named, 1}, {named + 2, 1}}, &result, &test_error),
        SG_EMISSING, "size");
    loss_after(train, &columns, NULL);
    assert_has_model(estimator, longer);
    sg_estimator_reinitialize(estimator);
    assert_has_model(estimator, model);
    sg_model_free(longer);
    sg_estimator_free(estimator);
}
END_TEST

START_TEST(eval_accumulates_whatever_the_batches)
{
    sg_estimator *estimator = estimator_of(model, (sg_settings){0});
    sg_estimator_function *eval = add_mode(estimator, SG_MODE_EVAL, NULL);
    sg_function_result result;
    uint64_t n_rows;
    double whole = loss_after(eval, &(sg_function_input){.table = file}, NULL);
    sg_function_reset_metrics(eval);
    ck_assert(loss_after(eval, &(sg_function_input){.examples = COLUMN(SG_STRING, 7, examples)}, NULL) !=
              whole);
    assert_fails(sg_function_call(eval, &(sg_function_input){{named, 2}}, &result, &test_error), SG_EMISSING,
                 "'kind'");
    ck_assert_double_eq(
        loss_after(eval, &(sg_function_input){.examples = COLUMN(SG_STRING, N_ROWS - 7, examples + 7)},
                   &n_rows),
        whole);
    ck_assert_uint_eq(n_rows, N_ROWS);
    sg_estimator_free(estimator);
}
END_TEST

START_TEST(a_function_knows_its_mode_and_signature)
{
    sg_estimator *estimator = estimator_of(model, SETTINGS({"eta", "0.5"}));
    sg_estimator_function *eval = add_mode(estimator, SG_MODE_EVAL, NULL), *other;
    const sg_signature *derived = sg_function_signature(eval);
    ck_assert(sg_function_mode(eval) == SG_MODE_EVAL && sg_function_expects_labels(eval));
    ck_assert_str_eq(sg_function_params(eval).items[0].name, "learning-rate");
    ck_assert_str_eq(sg_function_config(eval).items[0].value, "1");
    ck_assert(derived->n_features == 2 && derived->features[0].dtype == SG_STRING &&
              derived->features[1].dtype == SG_FLOAT64);
    ck_assert_str_eq(derived->labels[0].name, "kind");
    assert_fails(sg_estimator_add_mode(estimator, SG_MODE_EVAL, NULL, &other, &test_error), SG_EINVAL,
                 "already");
    assert_fails(sg_estimator_get_function(estimator, SG_MODE_INFER, &other, &test_error), SG_ENOTFOUND,
                 "infer");
    ck_assert(!sg_function_expects_labels(add_mode(estimator, SG_MODE_INFER, NULL)));
    sg_estimator_free(estimator);
    assert_fails(
        sg_estimator_new(model, (sg_settings){0}, SETTINGS({"max-dept", "1"}), &estimator, &test_error),
        SG_EUSAGE, "max-depth");
}
END_TEST

START_TEST(each_call_must_fit_the_signature)
{
    sg_estimator *estimator = estimator_of(model, (sg_settings){0});
    sg_estimator_function *infer = add_mode(estimator, SG_MODE_INFER, &signature);
    sg_function_result result;
    sg_named_input given[] = {{"size", COLUMN(SG_FLOAT32, 2, sizes)},
                              {"colour", COLUMN(SG_STRING, 2, colours)}};
    sg_function_input input = {{given, 2}};
    assert_ok(sg_function_call(infer, &input, &result, &test_error));
    assert_predicts(&result, model, 0, 2);
    given[0].tensor = COLUMN(SG_INT32, 2, sizes);
    assert_fails(sg_function_call(infer, &input, &result, &test_error), SG_ETYPE, "'size' is int32");
    given[0].tensor = &(sg_tensor){SG_FLOAT32, {2, {2, 2}}, sizes};
    assert_fails(sg_function_call(infer, &input, &result, &test_error), SG_ESHAPE, "[2,2]");
    given[0].tensor = COLUMN(SG_FLOAT32, 3, sizes);
    assert_fails(sg_function_call(infer, &input, &result, &test_error), SG_ESHAPE, "has 2 rows");
    assert_fails(sg_function_call(infer, &(sg_function_input){{named, 1}}, &result, &test_error), SG_EMISSING,
                 "'size'");
    assert_fails(sg_function_call(infer, &(sg_function_input){{named, 3}}, &result, &test_error), SG_EINVAL,
                 "3 features");
    sg_estimator_free(estimator);
}
END_TEST

START_TEST(a_concrete_function_is_checked_once)
{
    sg_estimator *estimator = estimator_of(model, (sg_settings){0});
    sg_estimator_function *infer = add_mode(estimator, SG_MODE_INFER, NULL),
                          *eval = add_mode(estimator, SG_MODE_EVAL, &signature);
    sg_concrete_function *concrete;
    sg_function_result result;
    assert_fails(sg_function_bind(infer, &(sg_signature){specs, 1}, &concrete, &test_error), SG_EMISSING,
                 "'size'");
    assert_fails(sg_function_bind(eval, &(sg_signature){specs, 2}, &concrete, &test_error), SG_EMISSING,
                 "'kind'");
    assert_ok(sg_function_bind(infer, &(sg_signature){specs, 2}, &concrete, &test_error));
    assert_ok(sg_concrete_call(concrete, 5, (const void *[]){colours + 8, sizes + 8}, &result, &test_error));
    assert_predicts(&result, model, 8, 5);
    sg_concrete_free(concrete);

    assert_ok(sg_function_bind(infer, &(sg_signature){&(sg_input_spec){"examples", SG_STRING, {1, {1}}}, 1},
                               &concrete, &test_error));
    assert_fails(sg_concrete_call(concrete, 2, (const void *[]){examples}, &result, &test_error), SG_ESHAPE,
                 "1 rows");
    assert_ok(sg_concrete_call(concrete, 1, (const void *[]){examples + 4}, &result, &test_error));
    assert_predicts(&result, model, 4, 1);
    sg_concrete_free(concrete);
    sg_estimator_free(estimator);
}
END_TEST

START_TEST(a_lone_array_is_matched_by_position)
{
    static double values[N_ROWS][2], targets[N_ROWS][2];
    for (size_t row = 0; row < N_ROWS; row++) {
        targets[row][1] = values[row][0] = (double)(row % 2);
        targets[row][0] = values[row][1] = (double)(row % 3);
    }
    const sg_named_input arrays[] = {{"x", &(sg_tensor){SG_FLOAT64, {2, {N_ROWS, 2}}, values}},
                                     {"y", &(sg_tensor){SG_FLOAT64, {2, {N_ROWS, 2}}, targets}}};
    const sg_function_input input = {{arrays, 1}, {arrays + 1, 1}};
    sg_estimator *estimator =
        estimator_of(NULL, SETTINGS({"head", "regression"}, {"learning-rate", "1"}, {"l2", "0"}));
    sg_function_result result;
    loss_after(add_mode(estimator, SG_MODE_TRAIN, NULL), &input, NULL);
    ck_assert_double_lt(loss_after(add_mode(estimator, SG_MODE_EVAL, NULL), &input, NULL), 1e-6);
    assert_ok(sg_function_call(add_mode(estimator, SG_MODE_INFER, NULL), &input, &result, &test_error));
    for (size_t i = 0; i < 2 * (size_t)N_ROWS; i++)
        ck_assert_double_eq_tol(((double *)result.predictions.data)[i], targets[i / 2][i % 2], 1e-6);
    sg_function_result_release(&result);
    sg_estimator_free(estimator);
}
END_TEST

enum { N_CALLS = 6 };

/* Returns NULL if every call succeeded. */
static void *call_repeatedly(void *function)
{
    bool failed = false;
    for (int i = 0; i < N_CALLS; i++) {
        sg_function_result result;
        failed |= sg_function_call(function, &columns, &result, NULL) != SG_OK;
        sg_function_result_release(&result);
    }
    return failed ? function : NULL;
}

static void run_threads(sg_estimator_function *const *functions, size_t count)
{
    pthread_t threads[8];
    for (size_t i = 0; i < count; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, call_repeatedly, functions[i]), 0);
    for (size_t i = 0; i < count; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        ck_assert_ptr_null(failed);
    }
}

START_TEST(threads_share_the_functions)
{
    sg_estimator *estimator = estimator_of(model, (sg_settings){0});
    sg_estimator_function *train = add_mode(estimator, SG_MODE_TRAIN, NULL),
                          *eval = add_mode(estimator, SG_MODE_EVAL, NULL),
                          *infer = add_mode(estimator, SG_MODE_INFER, NULL);
    uint64_t n_rows;
    run_threads((sg_estimator_function *[]){eval, eval, eval}, 3);
    loss_after(eval, &columns, &n_rows);
    ck_assert_uint_eq(n_rows, (3 * (uint64_t)N_CALLS + 1) * N_ROWS);
    run_threads((sg_estimator_function *[]){train, infer, eval, train, infer, eval}, 6);
    sg_model *longer = train_on_file("15");
    assert_has_model(estimator, longer);
    sg_model_free(longer);
    sg_estimator_free(estimator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, every_form_of_input_predicts_the_same);
    tcase_add_loop_test(tests, three_calls_train_three_rounds, 0, 2);
    tcase_add_test(tests, training_goes_on_from_a_model_with_its_settings);
    tcase_add_test(tests, eval_accumulates_whatever_the_batches);
    tcase_add_test(tests, a_function_knows_its_mode_and_signature);
    tcase_add_test(tests, each_call_must_fit_the_signature);
    tcase_add_test(tests, a_concrete_function_is_checked_once);
    tcase_add_test(tests, a_lone_array_is_matched_by_position);
    tcase_add_test(tests, threads_share_the_functions);
}
