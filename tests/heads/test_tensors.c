/* The public heads, in what the conformance vectors leave out. */
#include <statgrove/head.h>

#include <math.h>

#include "tests/support/test.h"

#define MATRIX(n_rows, n_columns, ...)                                                                       \
    (&(sg_tensor){SG_FLOAT32, {2, {n_rows, n_columns}}, (float[]){__VA_ARGS__}})
#define IDS(n_rows, ...) (&(sg_tensor){SG_INT32, {1, {n_rows}}, (int32_t[]){__VA_ARGS__}})

static sg_model_head *head_of(sg_head_settings settings)
{
    sg_model_head *head;
    assert_ok(sg_head_new(&settings, &head, &test_error));
    return head;
}

static double loss_of(sg_model_head *head, const sg_head_call *call)
{
    sg_head_result result;
    assert_ok(sg_head_run(head, call, &result, &test_error));
    double loss = result.loss;
    sg_head_result_release(&result);
    return loss;
}

static double metric_of(sg_model_head *head, const sg_head_call *call, const char *name)
{
    sg_head_result result;
    assert_ok(sg_head_run(head, call, &result, &test_error));
    const sg_tensor *metric = sg_named_tensors_find(&result.metrics, name);
    ck_assert_msg(metric, "no metric %s", name);
    double value = *(double *)metric->data;
    sg_head_result_release(&result);
    return value;
}

/* Moves each element in turn, and compares the change of the loss with the derivatives. */
static void assert_derivatives(sg_model_head *head, const sg_head_call *call, const sg_tensor *of,
                               const sg_tensor *gradients, const sg_tensor *hessians)
{
    const float step = 0x1p-6F;
    for (size_t i = 0; i < sg_shape_count(&of->shape); i++) {
        float *element = (float *)of->data + i, kept = *element;
        double here = loss_of(head, call);
        *element = kept + step;
        double above = loss_of(head, call);
        *element = kept - step;
        double below = loss_of(head, call);
        *element = kept;
        ck_assert_double_eq_tol(((float *)gradients->data)[i], (above - below) / (2 * step), 1e-3);
        if (hessians)
            ck_assert_double_eq_tol(((float *)hessians->data)[i], (above - 2 * here + below) / (step * step),
                                    1e-3);
    }
}

static const char *const numeric_types[] = {"regression", "absolute", "quantile", "huber",     "pseudo-huber",
                                            "poisson",    "gamma",    "tweedie",  "proportion"};

START_TEST(derivatives_are_those_of_the_loss)
{
    sg_model_head *head = head_of((sg_head_settings){numeric_types[_i], 2, .weight_column = "w",
                                                     .parameters = "quantile=0.9 huber_delta=0.5"});
    const sg_named_input weights = {"w", MATRIX(2, 1, 1, 3)};
    sg_head_call call = {SG_MODE_TRAIN,
                         {&weights, 1},
                         MATRIX(2, 2, 0.5F, 1, 0.25F, 0.75F),
                         .logits = MATRIX(2, 2, -1, 0.75F, 1.5F, 0.5F),
                         .diagonal_hessians = true};
    sg_head_result result;
    assert_ok(sg_head_run(head, &call, &result, &test_error));
    assert_derivatives(head, &call, call.logits, &result.gradients, &result.hessians);
    sg_head_result_release(&result);
    sg_head_free(head);
}
END_TEST

static sg_status descend(void *context, const sg_head_result *result, sg_named_tensors *variables,
                         sg_error *err)
{
    (void)err;
    ++*(int *)context;
    for (size_t v = 0; v < variables->count; v++)
        for (size_t i = 0; i < sg_shape_count(&variables->tensors[v].shape); i++)
            ((float *)variables->tensors[v].data)[i] -=
                ((float *)result->variable_gradients.tensors[v].data)[i];
    return SG_OK;
}

START_TEST(the_linear_layer_learns_through_the_callback)
{
    sg_model_head *head = head_of((sg_head_settings){"multi_class", 3});
    int n_steps = 0;
    sg_head_call call = {
        SG_MODE_TRAIN,    .labels = IDS(3, 2, 0, 1), .logits_input = MATRIX(3, 2, 1, 0, 0, 1, -1, -1),
        .scope = "tower", .train = descend,          .context = &n_steps};
    ck_assert_double_eq_tol(loss_of(head, &call), log(3), 1e-12);
    while (n_steps < 5)
        loss_of(head, &call);
    call.train = NULL;
    ck_assert(loss_of(head, &call) < 0.3);

    sg_head_result result;
    sg_named_tensors *variables = sg_head_variables(head, "tower");
    assert_ok(sg_head_run(head, &call, &result, &test_error));
    ck_assert_str_eq(variables->names[0], "tower/logits/weights");
    const int64_t *classes = sg_named_tensors_find(&result.predictions, "tower/classes")->data;
    ck_assert(classes[0] == 2 && classes[1] == 0 && classes[2] == 1);
    for (size_t v = 0; v < variables->count; v++)
        assert_derivatives(head, &call, &variables->tensors[v], &result.variable_gradients.tensors[v], NULL);
    assert_derivatives(head, &call, call.logits_input, &result.input_gradients, NULL);
    sg_head_result_release(&result);

    call.logits_input = MATRIX(3, 1, 1, 2, 3);
    assert_fails(sg_head_run(head, &call, &result, &test_error), SG_ESHAPE, "must be [3,2]");
    call.scope = "other";
    ck_assert_double_eq_tol(loss_of(head, &call), log(3), 1e-12);
    sg_head_free(head);
}
END_TEST

START_TEST(the_loss_metric_does_not_depend_on_batches)
{
    sg_model_head *head = head_of((sg_head_settings){"regression", 1});
    sg_head_call first = {SG_MODE_EVAL, .labels = MATRIX(1, 1, 0), .logits = MATRIX(1, 1, 3)};
    sg_head_call rest = {SG_MODE_EVAL, .labels = MATRIX(2, 1, 0, 0), .logits = MATRIX(2, 1, 1, 1)};
    loss_of(head, &first);
    ck_assert_double_eq(metric_of(head, &rest, "loss"), 11.0 / 3);
    sg_metric_set_reset(sg_head_metrics(head, NULL), NULL);
    loss_of(head, &first);
    ck_assert_double_eq(metric_of(head, &rest, "loss_batch_mean"), 5);
    sg_head_free(head);
}
END_TEST

START_TEST(a_multi_head_takes_logits_by_name_and_refuses_as_one)
{
    sg_model_head *head;
    sg_head_result result;
    assert_ok(sg_multi_head_new((sg_head_settings[]){{"regression", 1, .name = "a"}, {"svm", .name = "b"}}, 2,
                                (double[]){2, 3}, 2, &head, &test_error));
    sg_named_input logits[] = {{"b", MATRIX(1, 1, -1)}, {"a", MATRIX(1, 1, 4)}},
                   labels[] = {{"a", IDS(1, 1)}, {"b", IDS(1, 1)}};
    sg_head_call call = {SG_MODE_EVAL, .labels_by_name = {labels, 2}, .logits_by_name = {logits, 2},
                         .scope = "s"};
    ck_assert_double_eq(metric_of(head, &call, "s/loss"), 2 * 9 + 3 * 2);

    sg_named_input bad_labels[] = {{"a", IDS(1, 100)}, {"b", IDS(1, 2)}};
    sg_head_call bad = call;
    bad.labels_by_name.items = bad_labels;
    assert_fails(sg_head_run(head, &bad, &result, &test_error), SG_ERANGE, "head 'b': row 0");
    ck_assert_double_eq(metric_of(head, &call, "s/loss/a"), 9);
    call.logits = MATRIX(1, 2, 0, 0);
    assert_fails(sg_head_run(head, &call, &result, &test_error), SG_EINVAL, "just one of");
    sg_head_free(head);
}
END_TEST

START_TEST(ranking_averages_over_queries)
{
    sg_model_head *head = head_of((sg_head_settings){"ranking", .query_column = "q"});
    sg_head_result result;
    const sg_named_input queries = {"q", IDS(5, 7, 7, 7, 3, 3)};
    sg_head_call call = {
        SG_MODE_EVAL, {&queries, 1}, IDS(5, 2, 1, 0, 0, 1), .logits = MATRIX(5, 1, 3, 2, 1, 5, 4)};
    ck_assert_double_eq_tol(metric_of(head, &call, "ndcg@10"), (1 + 1 / log2(3)) / 2, 1e-15);
    ck_assert_double_eq(metric_of(head, &call, "map@10"), 0.75);
    call.mode = SG_MODE_TRAIN;
    assert_ok(sg_head_run(head, &call, &result, &test_error));
    const float *gradients = result.gradients.data;
    ck_assert(gradients[3] > 0 && gradients[4] == -gradients[3]);
    sg_head_result_release(&result);
    call.features.count = 0;
    assert_fails(sg_head_run(head, &call, &result, &test_error), SG_EMISSING, "lack 'q'");
    sg_head_free(head);
}
END_TEST

START_TEST(an_empty_batch_has_no_loss)
{
    sg_model_head *head = head_of((sg_head_settings){"binary_logistic"});
    const sg_tensor none = {SG_FLOAT32, {2, {0, 1}}};
    ck_assert_double_eq(loss_of(head, &(sg_head_call){SG_MODE_TRAIN, .labels = &none, .logits = &none}), 0);
    ck_assert_double_eq(loss_of(head, &(sg_head_call){SG_MODE_EVAL, .labels = &none, .logits = &none}), 0);
    sg_head_free(head);
}
END_TEST

START_TEST(summed_gradients_add_up_by_key)
{
    sg_model_head *head = head_of((sg_head_settings){"regression", 1});
    sg_head_call call = {SG_MODE_TRAIN, .labels = IDS(3, 0, 0, 0), .logits = MATRIX(3, 1, 1, 2, 4)};
    sg_head_result result;
    assert_ok(sg_head_run_summed(head, &call, &result, &test_error));
    ck_assert(result.loss == 21 && result.gradients.shape.rank == 1 && result.hessians.shape.rank == 1);
    sg_row_keys keys = {.feature_ids = &(sg_tensor){SG_UINT8, {2, {3, 2}}, (uint8_t[]){5, 0, 5, 1, 7, 1}},
                        .dimensions = &(sg_tensor){SG_INT64, {2, {1, 2}}, (int64_t[]){0, 1}}};
    sg_stats sums;
    assert_ok(sg_head_sum_by_key(&result, &keys, &sums, &test_error));
    ck_assert_int_eq(sums.gradients.shape.dims[0], 4);
    const double gradients[] = {6, 8, 2, 12}, hessians[] = {4, 2, 2, 4};
    for (size_t i = 0; i < SG_COUNT(gradients); i++)
        ck_assert(((double *)sums.gradients.data)[i] == gradients[i] &&
                  ((double *)sums.hessians.data)[i] == hessians[i]);
    sg_stats_release(&sums);
    keys.partition_ids = IDS(2, 0, 1);
    assert_fails(sg_head_sum_by_key(&result, &keys, &sums, &test_error), SG_ESHAPE, "there are 3 rows");
    sg_head_result_release(&result);
    sg_head_free(head);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, summed_gradients_add_up_by_key);
    tcase_add_loop_test(tests, derivatives_are_those_of_the_loss, 0, SG_COUNT(numeric_types));
    tcase_add_test(tests, the_linear_layer_learns_through_the_callback);
    tcase_add_test(tests, the_loss_metric_does_not_depend_on_batches);
    tcase_add_test(tests, a_multi_head_takes_logits_by_name_and_refuses_as_one);
    tcase_add_test(tests, ranking_averages_over_queries);
    tcase_add_test(tests, an_empty_batch_has_no_loss);
}
