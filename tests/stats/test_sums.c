/* Keyed sums and sketches, against plain computations of the same. */
#include <math.h>
#include <stdlib.h>

#include "tests/stats/samples.h"

static sg_pool pool;

typedef struct {
    int64_t partition, dimension, feature;
    size_t position;
    double gradient;
} row;

static row row_at(const sg_stats *rows, size_t i)
{
    return (row){((int32_t *)rows->partition_ids.data)[i], ((int32_t *)rows->dimensions.data)[i],
                 ((int64_t *)rows->feature_ids.data)[i], i, ((double *)rows->gradients.data)[i]};
}

static int compare_keys(const row *a, const row *b)
{
    return 4 * SG_COMPARE(a->partition, b->partition) + 2 * SG_COMPARE(a->dimension, b->dimension) +
           SG_COMPARE(a->feature, b->feature);
}

static int compare_rows(const void *a, const void *b)
{
    return 2 * compare_keys(a, b) + SG_COMPARE(((const row *)a)->position, ((const row *)b)->position);
}

/* From keys that are all alike to keys of the full 128 bits. */
START_TEST(a_summary_is_the_sorted_rows_with_repeats_summed)
{
    enum { N = 20000 };
    static const uint64_t id_counts[] = {1, 2, 20, 300, 70000, 1ULL << 33, UINT64_MAX};
    sg_stats rows = random_rows(&pool, &(test_random){_i}, N, id_counts[_i], 0), got;
    for (size_t i = 0; i < N; i += 3) { /* So that the low bits of long keys decide too. */
        ((int32_t *)rows.partition_ids.data)[i] = -1;
        ((int32_t *)rows.dimensions.data)[i] = 0;
        ((int64_t *)rows.feature_ids.data)[i] %= 1000;
    }
    row *want = sg_pool_alloc(&pool, N, sizeof *want);
    for (size_t i = 0; i < N; i++)
        want[i] = row_at(&rows, i);
    qsort(want, N, sizeof *want, compare_rows);
    size_t n_slots = 1, n_wrong = 0;
    for (size_t i = 1; i < N; i++) {
        if (compare_keys(&want[n_slots - 1], &want[i]) == 0)
            want[n_slots - 1].gradient += want[i].gradient;
        else
            want[n_slots++] = want[i];
    }
    assert_ok(sg_make_summary(SG_KIND_SCALAR, &rows, &got, &test_error));
    ck_assert_int_eq(got.gradients.shape.dims[0], n_slots);
    for (size_t i = 0; i < n_slots; i++) {
        row slot = row_at(&got, i);
        n_wrong += compare_keys(&slot, &want[i]) != 0 || slot.gradient != want[i].gradient;
    }
    ck_assert_uint_eq(n_wrong, 0);
    sg_stats_release(&got);
}
END_TEST

static uint64_t sum_in_order(const sg_stats *batches, size_t count, size_t stride, unsigned fraction_bits)
{
    sg_client *client;
    sg_handle handle = {SG_KIND_TENSOR, NULL, "sums"};
    assert_ok(sg_client_open_local(&client, &test_error));
    create(client, &handle, (sg_accumulator_settings){0, 0, {1, {3}}, {2, {3, 3}}, fraction_bits});
    for (size_t i = 0; i < count; i++)
        assert_ok(sg_client_push(
            client, &(sg_add){0, &(sg_contents){handle, &batches[i * stride % count]}, 1}, &test_error));
    sg_summaries got;
    sg_buf bytes = {0};
    assert_ok(sg_client_flush(client, &(sg_flush){0, 1, &handle, 1}, &got, &test_error));
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += tensor_total(&batches[i].hessians);
    ck_assert_double_eq_tol(tensor_total(&got.items->stats.hessians), total, 1e-8);
    digest(&got, &bytes);
    uint64_t hash = sg_hash(0, sg_buf_bytes(&bytes));
    sg_buf_release(&bytes);
    assert_ok(sg_client_close(client, &test_error));
    return hash;
}

START_TEST(no_order_changes_fixed_point_sums)
{
    sg_stats batches[31];
    test_random random = {1};
    for (size_t i = 0; i < SG_COUNT(batches); i++)
        batches[i] = random_rows(&pool, &random, 50, 3, 3);
    ck_assert_uint_ne(sum_in_order(batches, 31, 1, 0), sum_in_order(batches, 31, 7, 0));
    ck_assert_uint_eq(sum_in_order(batches, 31, 1, 48), sum_in_order(batches, 31, 7, 48));
    ck_assert_uint_eq(sum_in_order(batches, 31, 1, 96), sum_in_order(batches, 31, 30, 96));
}
END_TEST

typedef struct {
    double value, weight;
} point;

static int compare_points(const void *a, const void *b)
{
    return SG_COMPARE(((const point *)a)->value, ((const point *)b)->value);
}

static point draw_point(test_random *random, int shape, size_t index)
{
    double u = random_unit(random), v = random_unit(random), i = (double)index;
    const point shapes[] = {{u - 0.5, 1},     {i, 1 + i},
                            {-i, v},          {floor(1 / (u + 1e-4)), v},
                            {u, exp(14 * v)}, {index % 2 ? i : -i, 1}};
    return shapes[shape];
}

/* The greatest share of the weight that lies strictly between two neighbouring boundaries. */
static double widest_gap(const point *sorted, size_t count, const sg_tensor *boundaries)
{
    const double *edges = boundaries->data;
    double widest = 0, gap = 0, total = 0;
    ck_assert(edges[0] == sorted[0].value && edges[boundaries->shape.dims[0] - 1] == sorted[count - 1].value);
    for (size_t i = 0, next = 0; i < count; i++) {
        for (; edges[next] < sorted[i].value; next++)
            gap = 0;
        gap += sorted[i].value < edges[next] ? sorted[i].weight : 0;
        widest = fmax(widest, gap);
        total += sorted[i].weight;
    }
    return widest / total;
}

START_TEST(merged_sketches_keep_their_rank_error_and_stay_small)
{
    enum { N = 200000 };
    const double epsilon = 0.002;
    test_random random = {_i};
    point *points = sg_pool_alloc(&pool, N, sizeof *points);
    double *values = sg_pool_alloc(&pool, N, sizeof *values),
           *weights = sg_pool_alloc(&pool, N, sizeof *weights);
    for (size_t i = 0; i < N; i++) {
        points[i] = draw_point(&random, _i, i);
        values[i] = points[i].value;
        weights[i] = points[i].weight;
    }
    sg_sketch *whole, *part;
    assert_ok(sg_sketch_new(epsilon, &whole, &test_error));
    for (size_t first = 0, count; first < N; first += count) {
        count = first ? 1 + random_below(&random, 500) : N / 3;
        count = SG_MIN(count, N - first);
        sg_shape shape = {1, {(int64_t)count}};
        assert_ok(sg_sketch_new(epsilon / 2, &part, &test_error));
        assert_ok(sg_sketch_add(part, &(sg_tensor){SG_FLOAT64, shape, values + first},
                                &(sg_tensor){SG_FLOAT64, shape, weights + first}, &test_error));
        assert_ok(sg_sketch_merge(whole, part, &test_error));
        sg_sketch_free(part);
    }
    size_t n_entries;
    sg_sketch_entries(whole, &n_entries);
    ck_assert_uint_lt(n_entries, 5 / epsilon);
    qsort(points, N, sizeof *points, compare_points);
    for (size_t n = 1; n <= 10000; n *= 10) {
        sg_tensor boundaries;
        assert_ok(sg_sketch_boundaries(whole, n, n == 100, &boundaries, &test_error));
        ck_assert_int_le(boundaries.shape.dims[0], n + 1);
        ck_assert_double_le(widest_gap(points, N, &boundaries), 1.0 / (double)n + epsilon);
        sg_tensor_release(&boundaries);
    }
    sg_sketch_free(whole);
}
END_TEST

START_TEST(a_sketch_refuses_what_would_break_its_promise)
{
    sg_sketch *fine, *coarse;
    sg_stats rows = random_rows(&pool, &(test_random){1}, 40000, 1, 0);
    assert_ok(sg_sketch_new(0, &fine, &test_error));
    assert_ok(sg_sketch_new(0.1, &coarse, &test_error));
    assert_ok(sg_sketch_add(coarse, &rows.gradients, NULL, &test_error));
    assert_ok(sg_sketch_add(fine, &rows.gradients, NULL, &test_error));
    assert_fails(sg_sketch_merge(fine, coarse, &test_error), SG_ERANGE, "rank error");
    assert_fails(sg_sketch_add(fine, &DOUBLES(1, NAN), NULL, &test_error), SG_ERANGE, "nan");
    assert_fails(sg_sketch_add(fine, &DOUBLES(1), &DOUBLES(INFINITY), &test_error), SG_ERANGE, "inf");
    assert_ok(sg_sketch_add(fine, &DOUBLES(-INFINITY, 0.0, -0.0, INFINITY), NULL, &test_error));
    size_t count;
    ck_assert_double_eq(sg_sketch_entries(fine, &count)->value, -INFINITY);
    ck_assert(count == 40003 && sg_sketch_total_weight(fine) == 40004);
    sg_sketch_free(fine);
    sg_sketch_free(coarse);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_summary_is_the_sorted_rows_with_repeats_summed, 0, 7);
    tcase_add_test(tests, no_order_changes_fixed_point_sums);
    tcase_add_loop_test(tests, merged_sketches_keep_their_rank_error_and_stay_small, 0, 6);
    tcase_add_test(tests, a_sketch_refuses_what_would_break_its_promise);
}
