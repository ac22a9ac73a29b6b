/* What the conformance vectors leave out: exact merges, metrics of one's own, and collections. */
#include <math.h>

#include <statgrove/client.h>

#include "common/metrics/streaming.h"
#include "tests/stats/samples.h"

enum { N_ROWS = 3000, N_CLASSES = 4 };

static sg_metric *make(const char *type, const char *settings)
{
    sg_metric *metric;
    assert_ok(sg_metric_new(type, settings, &metric, &test_error));
    return metric;
}

static sg_metric *make_from_row(const sg_metric_row *row)
{
    const char *settings = sg_words_contain(row->settings, "k")             ? "k=2"
                           : sg_words_contain(row->settings, "thresholds")  ? "thresholds=0.7,0.1,0.7"
                           : sg_words_contain(row->settings, "num-classes") ? "num_classes=4"
                                                                            : NULL;
    return make(row->name, settings);
}

static double value_of(const sg_metric *metric)
{
    sg_tensor tensor;
    assert_ok(sg_metric_get_value(metric, &tensor, &test_error));
    double value = *(double *)tensor.data;
    sg_tensor_release(&tensor);
    return value;
}

static double scores[N_ROWS * N_CLASSES], classes[N_ROWS], labels[N_ROWS], weights[N_ROWS];

static void update_rows(sg_metric *metric, size_t first, size_t count)
{
    sg_shape shape = {1, {(int64_t)count}};
    bool takes_classes =
        sg_words_contain(metric->row->settings, "num-classes") || metric->row->tests_equality;
    sg_tensor predictions = {SG_FLOAT64, shape, (takes_classes ? classes : scores) + first};
    if (metric->row->add_rows)
        predictions = (sg_tensor){SG_FLOAT64, {2, {(int64_t)count, N_CLASSES}}, scores + first * N_CLASSES};
    sg_metric_batch batch = {&predictions, &(sg_tensor){SG_FLOAT64, shape, labels + first},
                             &(sg_tensor){SG_FLOAT64, shape, weights + first}};
    assert_ok(sg_metric_update(metric, &batch, NULL, &test_error));
}

START_TEST(no_split_or_order_changes_a_bit)
{
    test_random random = {_i};
    for (size_t i = 0; i < N_ROWS * N_CLASSES; i++) {
        scores[i] = random_unit(&random);
        classes[i / N_CLASSES] = (double)random_below(&random, N_CLASSES);
        labels[i / N_CLASSES] = (double)random_below(&random, N_CLASSES);
        weights[i / N_CLASSES] = i < N_ROWS ? 1 : exp(30 * random_unit(&random) - 15);
    }
    const sg_metric_row *row = sg_metric_rows[_i];
    sg_metric *whole = make_from_row(row), *merged = make_from_row(row), *partial = make_from_row(row);
    update_rows(whole, 0, N_ROWS);
    for (size_t end = N_ROWS, count; end; end -= count) {
        count = 1 + random_below(&random, SG_MIN(end, 200));
        sg_metric_reset(partial);
        update_rows(partial, end - count, count);
        assert_ok(sg_metric_merge(merged, partial, &test_error));
    }
    sg_named_tensors want, got;
    assert_ok(sg_metric_get_variables(whole, &want, &test_error));
    assert_ok(sg_metric_get_variables(merged, &got, &test_error));
    for (size_t i = 0; i < want.count; i++)
        ck_assert_mem_eq(got.tensors[i].data, want.tensors[i].data,
                         sg_shape_count(&want.tensors[i].shape) * sizeof(double));
    ck_assert(value_of(whole) > 0 && value_of(merged) == value_of(whole));
    sg_named_tensors_release(&want);
    sg_named_tensors_release(&got);
    sg_metric_free(whole);
    sg_metric_free(merged);
    sg_metric_free(partial);
}
END_TEST

START_TEST(settings_are_checked_and_must_match_to_merge)
{
    sg_metric *metric;
    assert_fails(sg_metric_new("acuracy", NULL, &metric, &test_error), SG_EUSAGE, "did you mean accuracy");
    assert_fails(sg_metric_new("auc", "k=2", &metric, &test_error), SG_EUSAGE, "no setting k");
    assert_fails(sg_metric_new("auc", "curve=DET", &metric, &test_error), SG_EUSAGE, "ROC or PR");
    assert_fails(sg_metric_new("recall_at_thresholds", "thresholds=0.5,", &metric, &test_error), SG_EUSAGE,
                 "0 to 1");
    assert_fails(sg_metric_new("confusion_matrix", "num_classes=100000", &metric, &test_error), SG_ELIMIT,
                 "elements");
    sg_metric *roc = make("auc", NULL), *same = make("auc", "curve=roc num_thresholds=200"),
              *pr = make("auc", "curve=PR");
    assert_ok(sg_metric_merge(roc, same, &test_error));
    assert_fails(sg_metric_merge(roc, pr, &test_error), SG_ETYPE, "curve=ROC");
    sg_metric_free(roc);
    sg_metric_free(same);
    sg_metric_free(pr);
}
END_TEST

START_TEST(accuracy_compares_strings_and_large_integers)
{
    sg_metric *accuracy = make("accuracy", NULL);
    sg_metric_batch words = {&VECTOR(SG_STRING, sg_string, {"cat", 3}, {"do", 2}),
                             &VECTOR(SG_STRING, sg_string, {"cat", 3}, {"dog", 3})};
    sg_metric_batch ids = {&VECTOR(SG_INT64, int64_t, INT64_MAX, 1),
                           &VECTOR(SG_INT64, int64_t, INT64_MAX - 1, 2)};
    assert_ok(sg_metric_update(accuracy, &words, NULL, &test_error));
    assert_ok(sg_metric_update(accuracy, &ids, NULL, &test_error));
    ck_assert_double_eq(value_of(accuracy), 0.25);
    sg_metric_free(accuracy);
}
END_TEST

START_TEST(match_axes_takes_a_rank_difference)
{
    sg_shape predictions = {2, {4, 3}}, targets = {2, {4, 1}}, row_weights = {1, {4}};
    assert_ok(sg_match_axes(&predictions, &targets, &row_weights, 1, &test_error));
    ck_assert(predictions.rank == 2 && targets.rank == 1 &&
              sg_shape_equal(&row_weights, &(sg_shape){2, {4, 1}}));
    predictions = (sg_shape){3, {4, 3, 1}};
    assert_ok(sg_match_axes(&predictions, &targets, NULL, 1, &test_error));
    ck_assert_uint_eq(predictions.rank, 2);
    assert_fails(sg_match_axes(&predictions, &(sg_shape){1, {5}}, NULL, 1, &test_error), SG_ESHAPE, "[5]");
}
END_TEST

/* The share of positive predictions, with one of each sign as a prior. */
static sg_status count_signs(void *context, sg_metric *metric, const sg_metric_batch *batch, sg_error *err)
{
    (void)context;
    const double *values = batch->predictions->data;
    for (size_t i = 0; i < sg_shape_count(&batch->predictions->shape); i++) {
        if (values[i] == 0)
            return sg_fail(err, SG_ERANGE, "zero has no sign");
        SG_TRY(sg_metric_accumulate(metric, 0, values[i] > 0, 1, err));
    }
    return sg_metric_accumulate(metric, 1, 0, 1, err);
}

static sg_status positive_share(void *context, const sg_named_tensors *variables, sg_tensor *value,
                                sg_error *err)
{
    (void)context;
    const double *signs = sg_named_tensors_find(variables, "signs")->data;
    SG_TRY(sg_tensor_new(SG_FLOAT64, &(sg_shape){0}, value, err));
    *(double *)value->data = sg_safe_div(signs[1], signs[0] + signs[1]);
    return SG_OK;
}

static sg_metric *define_share(void)
{
    sg_metric_variable variables[] = {{"signs", {1, {2}}, &(sg_tensor){SG_INT32, {0}, &(int32_t){1}}},
                                      {"batches", .collections = "debug progress"}};
    sg_metric *metric;
    assert_ok(sg_metric_define(&(sg_metric_definition){"share", variables, 2, count_signs, positive_share},
                               &metric, &test_error));
    return metric;
}

START_TEST(a_metric_of_ones_own_merges_through_a_server)
{
    sg_metric *share = define_share();
    sg_handle handle = {SG_KIND_METRIC, NULL, "share"};
    sg_client *client;
    assert_ok(sg_client_open_local(&client, &test_error));
    assert_ok(
        sg_client_create(client, &handle, &(sg_accumulator_settings){.metric = share}, NULL, &test_error));
    assert_fails(sg_metric_update(share, &(sg_metric_batch){&DOUBLES(-1, 0)}, NULL, &test_error), SG_ERANGE,
                 "no sign");
    assert_ok(sg_metric_update(share, &(sg_metric_batch){&DOUBLES(1, 2, 3)}, NULL, &test_error));
    sg_contents twice[] = {{handle, .metric = share}, {handle, .metric = share}};
    assert_ok(sg_client_add(client, &(sg_add){0, twice, 2}, NULL, &test_error));
    sg_summaries got;
    assert_ok(sg_client_flush(client, &(sg_flush){0, 1, &handle, 1}, &got, &test_error));
    sg_metric_reset(share);
    ck_assert_double_eq(value_of(share), 0.5);
    assert_ok(sg_metric_merge(share, got.items->metric, &test_error));
    ck_assert_double_eq(value_of(share), 7.0 / 8); /* The prior counts once. */
    sg_summaries_release(&got);
    sg_metric_free(share);
    assert_ok(sg_client_close(client, &test_error));
}
END_TEST

START_TEST(a_collection_acts_as_one)
{
    sg_metric_set *set;
    sg_named_tensors got;
    assert_ok(sg_metric_set_new(&set, &test_error));
    assert_ok(sg_metric_set_add(set, "mean", make("mean", NULL), "train test", &test_error));
    assert_ok(sg_metric_set_add(set, "share", define_share(), "test", &test_error));
    assert_fails(sg_metric_set_add(set, "mean", make("mean", NULL), NULL, &test_error), SG_EINVAL, "already");
    assert_fails(sg_metric_set_update(set, "test", &(sg_metric_batch){&DOUBLES(9, 0)}, &test_error),
                 SG_ERANGE, "share");
    assert_ok(sg_metric_set_update(set, "train", &(sg_metric_batch){&DOUBLES(0)}, &test_error));
    assert_ok(sg_metric_set_update(set, "metric_updates", &(sg_metric_batch){&DOUBLES(4, 8)}, &test_error));
    assert_ok(sg_metric_set_values(set, NULL, &got, &test_error));
    ck_assert(got.count == 2 && *(double *)got.tensors[0].data == 4 &&
              *(double *)got.tensors[1].data == 0.75);
    sg_named_tensors_release(&got);
    assert_ok(sg_metric_set_variables(set, "progress", &got, &test_error));
    ck_assert(got.count == 1 && *(double *)sg_named_tensors_find(&got, "share/batches")->data == 1);
    sg_named_tensors_release(&got);
    sg_metric_set_reset(set, "train");
    ck_assert(value_of(sg_metric_set_at(set, 0, NULL)) == 0 &&
              value_of(sg_metric_set_at(set, 1, NULL)) == 0.75);
    sg_metric_set_free(set);
}
END_TEST

START_TEST(saved_bytes_give_the_sums_back_unless_damaged)
{
    sg_metric *metric, *twin;
    sg_sketch *sketch;
    assert_ok(sg_metric_define(&(sg_metric_definition){"own", &(sg_metric_variable){"pair", {1, {2}}}, 1},
                               &metric, &test_error));
    sg_tensor terms = {SG_FLOAT64, {2, {2, 2}}, (double[]){1e30, 1, 3, 2}}, bytes;
    assert_ok(sg_metric_accumulate_tensor(metric, 0, NULL, &terms, &test_error));
    assert_fails(sg_metric_accumulate_tensor(metric, 0, &terms, &terms, &test_error), SG_ERANGE,
                 "no element");
    assert_ok(sg_metric_to_bytes(metric, &bytes, &test_error));
    size_t size = sg_shape_count(&bytes.shape);
    for (size_t cut = 0; cut < size; cut++)
        assert_fails(sg_metric_from_bytes(bytes.data, cut, &twin, &test_error), SG_ECORRUPT, "metric");
    assert_fails(sg_sketch_from_bytes(bytes.data, size, &sketch, &test_error), SG_ETYPE,
                 "not those of a sketch");
    assert_ok(sg_metric_from_bytes(bytes.data, size, &twin, &test_error));
    assert_ok(sg_metric_accumulate(twin, 0, 0, -1e30, &test_error));
    sg_named_tensors variables;
    assert_ok(sg_metric_get_variables(twin, &variables, &test_error));
    const double *found = variables.tensors->data;
    ck_assert(found[0] == 3 && found[1] == 3);
    sg_named_tensors_release(&variables);
    sg_tensor_release(&bytes);
    sg_metric_free(twin);
    sg_metric_free(metric);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, saved_bytes_give_the_sums_back_unless_damaged);
    int n_rows = 0;
    while (sg_metric_rows[n_rows])
        n_rows++;
    tcase_add_loop_test(tests, no_split_or_order_changes_a_bit, 0, n_rows);
    tcase_add_test(tests, settings_are_checked_and_must_match_to_merge);
    tcase_add_test(tests, accuracy_compares_strings_and_large_integers);
    tcase_add_test(tests, match_axes_takes_a_rank_difference);
    tcase_add_test(tests, a_metric_of_ones_own_merges_through_a_server);
    tcase_add_test(tests, a_collection_acts_as_one);
}
