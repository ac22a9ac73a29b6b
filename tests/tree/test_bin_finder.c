/* The bins that a bin finder finds. */
#include <math.h>
#include <stdlib.h>

#include "boost/bins/bin_finder.h"
#include "common/base/sort.h"
#include "model/cut_table.h"
#include "tests/support/test.h"

enum { N_ROWS = 60000, MAX_BINS = 255, MAX_PASSES = 8 };

static float values[N_ROWS];

typedef struct {
    sg_feature_bins bins;
    float cuts[SG_MAX_CUTS];
    size_t counts[MAX_BINS + 1];
} outcome;

static void answer(sg_bin_finder *finder, sg_bytes request, size_t first, size_t end, uint32_t times)
{
    sg_pool pool = {0};
    sg_buf counts = {0};
    sg_cursor in = sg_cursor_of(request);
    sg_count_request *asked;
    size_t n_asked;
    assert_ok(sg_count_requests_read(&in, 1, &pool, &asked, &n_asked, &test_error));
    sg_key_counter *counter = sg_key_counter_in(&pool, asked->n_cells);
    sg_key_counter_start(counter, asked);
    sg_key_counter_add[first % (sg_cpu_supported() + 1)](counter, values + first, end - first, times);
    sg_key_counter_finish(counter, &counts);
    in = sg_cursor_of(sg_buf_bytes(&counts));
    assert_ok(sg_bin_finder_merge(finder, &in, &test_error));
    assert_ok(sg_cursor_finish(&in, "counts", &test_error));
    sg_buf_release(&counts);
    sg_pool_release(&pool);
}

static size_t bin_of(const outcome *found, float value)
{
    size_t bin = !isnan(value);
    while (bin && bin + 1 < found->bins.n_bins && found->cuts[bin - 1] <= value)
        bin++;
    return bin;
}

/* Counts each of the values so many times, in uneven parts, and checks what holds for any bins. */
static outcome take_finder(size_t max_bins, size_t n_parts, uint32_t times)
{
    sg_schema *schema;
    sg_bin_finder *finder;
    assert_ok(sg_schema_new(1, &schema, &test_error));
    assert_ok(sg_bin_finder_new(schema, max_bins, &finder, &test_error));
    bool done = false;
    for (size_t pass = 0; !done; pass++) {
        sg_buf request = {0};
        ck_assert_uint_le(pass, MAX_PASSES);
        assert_ok(sg_bin_finder_request_counts(finder, &request, &done, &test_error));
        for (size_t part = n_parts; !done && part > 0; part--)
            answer(finder, sg_buf_bytes(&request), N_ROWS * (part - 1) * (part - 1) / n_parts / n_parts,
                   N_ROWS * part * part / n_parts / n_parts, times);
        sg_buf_release(&request);
    }
    outcome found = {0};
    found.bins = sg_bin_finder_bins(finder, 0, (uint64_t)N_ROWS * times, found.cuts);
    found.bins.cuts = NULL;
    sg_bin_finder_free(finder);
    sg_schema_free(schema);
    ck_assert_uint_le(found.bins.n_bins, max_bins + 1);
    for (size_t c = 0; c + 2 < found.bins.n_bins; c++)
        ck_assert(isfinite(found.cuts[c]) && (!c || found.cuts[c - 1] < found.cuts[c]));
    for (size_t i = 0; i < N_ROWS; i++)
        found.counts[bin_of(&found, values[i])]++;
    ck_assert(found.bins.has_missing == (found.counts[0] > 0));
    ck_assert_uint_eq(found.bins.n_uncommon, (N_ROWS - found.counts[found.bins.common_bin]) * times);
    for (size_t bin = 1; bin < found.bins.n_bins; bin++)
        ck_assert((found.counts[bin] || found.counts[0] == N_ROWS) &&
                  found.counts[bin] <= found.counts[found.bins.common_bin]);
    return found;
}

enum {
    UNIFORM,
    SKEWED,
    ALL_SIZES,
    OUTLIERS,
    FAR_FROM_ZERO,
    CLUSTERS,
    MOSTLY_ZERO,
    SPIKES,
    MOSTLY_MISSING,
    N_SHAPES
};

/* Values that many rows share are whole numbers. */
static float draw(int shape, test_random *random)
{
    double u = random_unit(random), choice = random_unit(random);
    switch (shape) {
    case SKEWED:
        return (float)exp(30 * u * u);
    case ALL_SIZES:
        return (float)((choice - 0.5) * exp(160 * u - 80));
    case OUTLIERS:
        return choice < 0.001 ? -INFINITY : choice < 0.002 ? 3e38F : (float)u;
    case FAR_FROM_ZERO:
        return (float)(1e6 + 500 * u);
    case CLUSTERS:
        return (float)((1 + u / 1000) * pow(1000, floor(5 * choice)));
    case MOSTLY_ZERO:
        return choice < 0.9 ? 0 : (float)(u - 0.3);
    case SPIKES:
        return (float)(choice < 0.6 ? floor(10 * u) : 10 * u);
    case MOSTLY_MISSING:
        return choice < 0.7 ? NAN : (float)u;
    default:
        return (float)(2 * u - 1);
    }
}

static void draw_values(int shape)
{
    test_random random = {(uint64_t)shape};
    for (size_t i = 0; i < N_ROWS; i++)
        values[i] = draw(shape, &random);
}

START_TEST(bins_are_about_equally_full_beside_heavy_values)
{
    static const size_t limits[] = {32, MAX_BINS};
    size_t n_heavy = _i == MOSTLY_ZERO ? 1 : _i == SPIKES ? 10 : 0;
    draw_values(_i);
    for (size_t i = 0; i < SG_COUNT(limits); i++) {
        outcome found = take_finder(limits[i], 1, 1);
        size_t n_light_rows = 0, fullest = 0;
        for (size_t row = 0; row < N_ROWS; row++)
            if (n_heavy && values[row] == floorf(values[row]))
                found.counts[bin_of(&found, values[row])]--;
        for (size_t bin = 1; bin < found.bins.n_bins; bin++) {
            n_light_rows += found.counts[bin];
            fullest = SG_MAX(fullest, found.counts[bin]);
        }
        ck_assert_uint_ge(found.bins.n_bins, limits[i] * 9 / 10);
        ck_assert_double_le((double)fullest, 1.6 * (double)n_light_rows / (double)(limits[i] - n_heavy));
    }
}
END_TEST

static int compare_values(const void *a, const void *b)
{
    return SG_COMPARE(sg_float_key(*(const float *)a), sg_float_key(*(const float *)b));
}

START_TEST(bins_do_not_depend_on_order_or_parts)
{
    draw_values(_i);
    outcome expected = take_finder(MAX_BINS, 1, 1);
    ck_assert_mem_eq(take_finder(MAX_BINS, 7, 1).cuts, expected.cuts, sizeof expected.cuts);
    qsort(values, N_ROWS, sizeof *values, compare_values);
    ck_assert_mem_eq(take_finder(MAX_BINS, 5, 1).cuts, expected.cuts, sizeof expected.cuts);
    /* Nearly 2^33 rows. */
    ck_assert_mem_eq(take_finder(MAX_BINS, 7, 1 << 17).cuts, expected.cuts, sizeof expected.cuts);
}
END_TEST

/* Whole numbers, neighbouring floats, and denormal ones. The least nine are in one row each, the others in
 * 200, and the greatest in all the rest. */
START_TEST(few_values_each_get_a_bin)
{
    static const size_t sizes[] = {1, 2, 17, MAX_BINS - 1, MAX_BINS};
    for (size_t i = 0; i < SG_COUNT(sizes); i++) {
        for (uint32_t row = 0; row < N_ROWS; row++) {
            uint32_t rank = SG_MIN(row < 9 ? row : 9 + row / 200, (uint32_t)sizes[i] - 1);
            values[row] =
                _i == 0 ? (float)rank - 100 : sg_float_of_key(sg_float_key(_i == 1 ? -7.5F : 0) + rank);
        }
        ck_assert_uint_eq(take_finder(MAX_BINS, 3, 1).bins.n_bins, sizes[i] + 1);
    }
}
END_TEST

START_TEST(infinities_are_values_and_both_zeros_are_one)
{
    static const float special[] = {-INFINITY, -1, -0.0F, 0.0F, 1, INFINITY, NAN};
    static const size_t wanted[] = {1, 2, 3, 3, 4, 5, 0};
    for (size_t row = 0; row < N_ROWS; row++)
        values[row] = special[row % SG_COUNT(special)];
    outcome found = take_finder(MAX_BINS, 2, 1);
    for (size_t i = 0; i < SG_COUNT(special); i++)
        ck_assert_uint_eq(bin_of(&found, special[i]), wanted[i]);
    ck_assert_msg(found.cuts[1] == -0.5F && found.cuts[2] == 0.5F, "cuts lie midway");
}
END_TEST

START_TEST(a_feature_that_is_always_missing_is_of_no_use)
{
    for (size_t row = 0; row < N_ROWS; row++)
        values[row] = NAN;
    ck_assert_uint_eq(take_finder(MAX_BINS, 2, 1).bins.n_uncommon, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bins_are_about_equally_full_beside_heavy_values, 0, N_SHAPES);
    tcase_add_loop_test(tests, bins_do_not_depend_on_order_or_parts, 0, N_SHAPES);
    tcase_add_loop_test(tests, few_values_each_get_a_bin, 0, 3);
    tcase_add_test(tests, infinities_are_values_and_both_zeros_are_one);
    tcase_add_test(tests, a_feature_that_is_always_missing_is_of_no_use);
}
