/* The trainer's AUC against the exact value. */
#include <math.h>
#include <stdlib.h>

#include "common/base/sort.h"
#include "model/heads/auc.h"
#include "tests/support/test.h"

enum { N_ROWS = 600000, BATCH_ROWS = 50000, MAX_PARTS = 7 };

static float margins[N_ROWS], labels[N_ROWS], weights[N_ROWS];

/* A row's margin is centre + spread * z, rounded to a multiple of `step`; a share of them has a spread of 1.
 */
static const struct {
    const char *name;
    double centre, spread, step, wide_share, positive_share, weight_decades, tolerance;
} cases[] = {
    {"many distinct margins", 0, 2, .positive_share = 0.5, .tolerance = 1e-4},
    {"ties", 0, 2, 0.5, .positive_share = 0.3, .tolerance = 1e-12},
    {"weights", 1, 2, .positive_share = 0.5, .weight_decades = 8, .tolerance = 1e-4},
    {"ties and weights", 1, 2, 0.01, .positive_share = 0.5, .weight_decades = 8, .tolerance = 1e-10},
    {"rare positives", -8, 1, .positive_share = 0.0002, .tolerance = 1e-4},
    {"concentrated margins", -5, 1e-4, .positive_share = 0.01, .tolerance = 1e-12},
    {"a crowd among spread margins", -5, 1e-3, .wide_share = 0.5, .positive_share = 0.1, .tolerance = 1e-4},
};

/* Sorts the rows too, so that parts see different margins, and returns the exact area. */
static double draw_rows(int index)
{
    static uint64_t order[N_ROWS], scratch[N_ROWS];
    test_random random = {(uint64_t)index};
    for (size_t i = 0; i < N_ROWS; i++) {
        bool positive = random_unit(&random) < cases[index].positive_share;
        double z = 2 * (random_unit(&random) + random_unit(&random) + random_unit(&random)) - 3 + positive;
        double margin = cases[index].centre +
                        z * (random_unit(&random) < cases[index].wide_share ? 1 : cases[index].spread);
        margin = cases[index].step ? cases[index].step * round(margin / cases[index].step) : margin;
        order[i] = (uint64_t)sg_float_key((float)margin) << 32 | positive;
        weights[i] = (float)pow(10, cases[index].weight_decades * (random_unit(&random) - 0.5));
    }
    sg_sort_keyed(order, scratch, N_ROWS);
    long double totals[2] = {0}, tied[2] = {0}, pairs = 0;
    for (size_t i = 0; i < N_ROWS; i++) {
        margins[i] = sg_float_of_key(order[i] >> 32);
        labels[i] = (float)(order[i] & 1);
        tied[order[i] & 1] += weights[i];
        if (i + 1 < N_ROWS && order[i + 1] >> 32 == order[i] >> 32)
            continue;
        pairs += tied[1] * (totals[0] + tied[0] / 2);
        for (int label = 0; label < 2; label++) {
            totals[label] += tied[label];
            tied[label] = 0;
        }
    }
    return (double)(pairs / (totals[0] * totals[1]));
}

static double finish(sg_auc *auc)
{
    double value;
    assert_ok(sg_auc_value(auc, &value, &test_error));
    sg_auc_release(auc);
    return value;
}

static void merge(sg_auc *into, sg_auc *part)
{
    sg_buf bytes = {0};
    assert_ok(sg_auc_write(part, &bytes, &test_error));
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&bytes));
    assert_ok(sg_auc_merge_from(into, &in, &test_error));
    assert_ok(sg_cursor_finish(&in, "AUC", &test_error));
    sg_buf_release(&bytes);
    sg_auc_release(part);
}

/* Deals batches out to the parts in turn, and merges these in steps of `stride`. With 0, threads gather them.
 */
static double area_from_parts(size_t n_parts, size_t batch_rows, size_t stride)
{
    sg_auc parts[MAX_PARTS] = {0}, whole = {0};
    for (size_t first = 0; first < N_ROWS; first += batch_rows)
        assert_ok(sg_auc_add(&parts[first / batch_rows % n_parts], margins + first, labels + first,
                             weights + first, SG_MIN(batch_rows, N_ROWS - first), &test_error));
    if (!stride) {
        sg_auc *partials[MAX_PARTS];
        for (size_t i = 0; i < n_parts; i++)
            partials[i] = &parts[n_parts - 1 - i];
        assert_ok(sg_auc_gather(partials, n_parts, (sg_team){3}, &test_error));
        return finish(*partials);
    }
    for (size_t i = 0; i < n_parts; i++)
        merge(&whole, &parts[i * stride % n_parts]);
    return finish(&whole);
}

START_TEST(the_area_is_close_and_the_same_from_any_parts)
{
    double exact = draw_rows(_i), area = area_from_parts(1, BATCH_ROWS, 1);
    ck_assert_msg(fabs(area - exact) <= cases[_i].tolerance, "%s: %.9f for %.9f", cases[_i].name, area,
                  exact);
    ck_assert_double_eq(area_from_parts(MAX_PARTS, N_ROWS / 5, 3), area); /* Two parts are empty. */
    ck_assert_double_eq(area_from_parts(3, 999, 2), area);
    ck_assert_double_eq(area_from_parts(MAX_PARTS, _i % 2 ? N_ROWS / 5 : 999, 0), area);
}
END_TEST

static double area_of(const float *own_margins, const float *own_labels, const float *own_weights, size_t n)
{
    sg_auc auc = {0};
    assert_ok(sg_auc_add(&auc, own_margins, own_labels, own_weights, n, &test_error));
    return finish(&auc);
}

START_TEST(small_cases_by_hand)
{
    const float special[] = {-INFINITY, -0.0F, 0.0F, INFINITY}, classes[] = {0, 0, 1, 1};
    ck_assert_double_eq(area_of(special, classes, NULL, 4), 3.5 / 4);
    ck_assert_double_eq(area_of(special, classes, (float[]){0, 3, 1, 1}, 4), 4.5 / 6);
    ck_assert_double_nan(area_of(special, classes, (float[]){0, 0, 1, 1}, 4));
    ck_assert_double_nan(area_of(special, classes, NULL, 2));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_area_is_close_and_the_same_from_any_parts, 0, SG_COUNT(cases));
    tcase_add_test(tests, small_cases_by_hand);
}
