/* Leaves hold what they should: after one round at a rate of 1, they are checked against their own rows. */
#include <stdlib.h>

#include "tests/trainer/rig.h"

enum { N_CLASSES = 4 };

static const test_rows *sorted_rows;

static int by_label(const void *a, const void *b)
{
    return SG_COMPARE(sorted_rows->labels[*(const size_t *)a], sorted_rows->labels[*(const size_t *)b]);
}

/* Lists the rows that share row 0's leaf, by label. */
static size_t leaf_of_first_row(const test_rows *rows, const double *predictions, size_t n_outputs,
                                size_t *members)
{
    size_t n = 0;
    for (size_t i = 0; i < rows->n_rows; i++)
        if (predictions[i * n_outputs] == predictions[0])
            members[n++] = i;
    sorted_rows = rows;
    qsort(members, n, sizeof *members, by_label);
    ck_assert(n > 20 && n < rows->n_rows);
    return n;
}

START_TEST(a_quantile_leaf_is_the_weighted_quantile_of_its_rows)
{
    test_rows rows = make_rows((rows_recipe){3000, 5, (uint64_t)_i, .weighted = true});
    sg_model *model =
        rig_model(rows.table, "head=quantile quantile=0.8 rounds=1 learning-rate=1 max-depth=2");
    double *predictions = predict_rows(model, rows.values, rows.n_rows), total = 0, passed = 0;
    size_t members[3000], n = leaf_of_first_row(&rows, predictions, 1, members), at = 0;
    for (size_t i = 0; i < n; i++)
        total += rows.weights[members[i]];
    while ((passed += rows.weights[members[at]]) < 0.8 * total)
        at++;
    ck_assert_double_eq_tol(predictions[0], rows.labels[members[at]], 1e-5);
    free(predictions);
    sg_model_free(model);
    release_rows(&rows);
}
END_TEST

START_TEST(a_median_starts_at_the_median_and_falls_midway_between_two_rows)
{
    test_rows rows = make_rows((rows_recipe){6, 4});
    memcpy(rows.labels, (double[]){1, 2, 3, 5, 8, 1000}, 6 * sizeof *rows.labels);
    sg_model *model = rig_model(rows.table, "head=absolute rounds=1 learning-rate=0.01 min-child-weight=6");
    double *predictions = predict_rows(model, rows.values, 1);
    ck_assert_double_eq_tol(predictions[0], 4, 1e-4);
    free(predictions);
    sg_model_free(model);
    release_rows(&rows);
}
END_TEST

/* The gradients' softness is found from the trees, so no unit of the label is special. */
START_TEST(a_median_does_not_depend_on_the_units_of_the_label)
{
    double *predictions[2];
    test_rows rows = make_rows((rows_recipe){1000, 5, 3, .weighted = true});
    for (size_t run = 0; run < 2; run++) {
        sg_model *model = rig_model(rows.table, "head=absolute rounds=6 max-depth=3");
        predictions[run] = predict_rows(model, rows.values, rows.n_rows);
        sg_model_free(model);
        for (size_t i = 0; i < rows.n_rows; i++)
            rows.labels[i] *= 1024;
    }
    for (size_t i = 0; i < rows.n_rows; i++)
        ck_assert_double_eq(predictions[1][i], 1024 * predictions[0][i]);
    free(predictions[0]);
    free(predictions[1]);
    release_rows(&rows);
}
END_TEST

START_TEST(a_few_wild_labels_do_not_move_the_median)
{
    test_rows rows = make_rows((rows_recipe){3000, 5, 1}), clean = make_rows((rows_recipe){1000, 5, 2});
    for (size_t i = 0; i < rows.n_rows; i += 50)
        rows.labels[i] += 1e5;
    sg_model *model = rig_model(rows.table, "head=absolute");
    double *predictions = predict_rows(model, clean.values, clean.n_rows), error = 0;
    for (size_t i = 0; i < clean.n_rows; i++)
        error += fabs(predictions[i] - clean.labels[i]) / (double)clean.n_rows;
    ck_assert_double_lt(error, 1);
    free(predictions);
    sg_model_free(model);
    release_rows(&rows);
    release_rows(&clean);
}
END_TEST

/* A Newton step w has (H + l2 I) w + g = 0, with all of the hessian or just its diagonal. */
START_TEST(a_vector_leaf_is_a_newton_step)
{
    bool full = _i;
    test_rows rows = make_rows((rows_recipe){3000, 5, 7, N_CLASSES, 9, 0.1, .weighted = true});
    sg_model *model = rig_model(
        rows.table, full ? "head=multiclass leaves=full rounds=1 learning-rate=1 max-depth=2 l2=3"
                         : "head=multiclass leaves=diagonal rounds=1 learning-rate=1 max-depth=2 l2=3");
    ck_assert_uint_eq(model->forest.count, 1);
    double *predictions = predict_rows(model, rows.values, rows.n_rows), p[N_CLASSES], g[N_CLASSES] = {0},
           weight = 0;
    size_t members[3000], n = leaf_of_first_row(&rows, predictions, N_CLASSES, members);
    sg_objective_predict(&model->objective, (sg_margins){model->objective.base_scores, .stride = 1}, 0, 1, p);
    for (size_t i = 0; i < n; i++) {
        weight += rows.weights[members[i]];
        for (size_t k = 0; k < N_CLASSES; k++)
            g[k] += rows.weights[members[i]] * (p[k] - (rows.labels[members[i]] == (double)k));
    }
    sg_column_view columns[5];
    for (size_t f = 0; f < 5; f++)
        columns[f] = (sg_column_view){rows.values + f, 5};
    /* The predictor takes a category's place in the dictionary. */
    for (size_t code = 0, raw = isnan(rows.values[1]) ? SIZE_MAX : (size_t)rows.values[1];
         code < model->schema->features[1].n_categories; code++)
        if (strtoul(model->schema->features[1].categories[code], NULL, 10) == raw)
            rows.values[1] = (float)code;
    float margins[N_CLASSES];
    assert_ok(
        sg_predict_margins(model, &(sg_chunk){1, columns}, (sg_margins){margins, .stride = 1}, &test_error));
    for (size_t k = 0; k < N_CLASSES; k++) {
        double residual = g[k];
        for (size_t j = 0; j < N_CLASSES; j++) {
            double entry = j == k ? weight * p[k] * (1 - p[k]) + 3 : full ? -weight * p[k] * p[j] : 0;
            residual += entry * (margins[j] - model->objective.base_scores[j]);
        }
        ck_assert_double_eq_tol(residual, 0, 1e-5 * weight);
    }
    free(predictions);
    sg_model_free(model);
    release_rows(&rows);
}
END_TEST

START_TEST(settings_that_leaves_cannot_honour_are_refused)
{
    static const char *const cases[][2] = {
        {"head=multiclass leaves=vector", "scalar, diagonal or full"},
        {"head=multiclass leaves=diagonal monotone=f0=1", "--leaves scalar"},
        {"head=multiclass leaves=full l1=1", "--leaves diagonal"},
        {"head=absolute monotone=f0=1", "--head huber"},
    };
    test_rows rows = make_rows((rows_recipe){200, 5, 1, N_CLASSES});
    for (size_t i = 0; i < SG_COUNT(cases); i++) {
        sg_job_spec *spec = make_spec(rows.table, NULL, cases[i][0]);
        rig_result result = rig_run(spec, (rig_options){1});
        assert_fails(result.status, SG_EUSAGE, cases[i][1]);
        sg_trainer_free(result.trainer);
        sg_job_spec_free(spec);
    }
    release_rows(&rows);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_quantile_leaf_is_the_weighted_quantile_of_its_rows, 0, 4);
    tcase_add_test(tests, a_median_starts_at_the_median_and_falls_midway_between_two_rows);
    tcase_add_test(tests, a_median_does_not_depend_on_the_units_of_the_label);
    tcase_add_test(tests, a_few_wild_labels_do_not_move_the_median);
    tcase_add_loop_test(tests, a_vector_leaf_is_a_newton_step, 0, 2);
    tcase_add_test(tests, settings_that_leaves_cannot_honour_are_refused);
}
