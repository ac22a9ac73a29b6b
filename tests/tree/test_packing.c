/* The wire form of exact sums. */
#include <math.h>

#include "common/tree/packing.h"
#include "tests/support/test.h"

enum { MAX_VALUES = 600, MAX_BITS = 53 };

/* Whole numbers of either sign, of up to n_bits. */
static void draw_values(double *values, size_t n, unsigned n_bits, double zero_share, test_random *random)
{
    unsigned n_trailing_zeros = (unsigned)random_below(random, 2) * (unsigned)random_below(random, n_bits);
    for (size_t i = 0; i < n; i++) {
        uint64_t size = random_below(random, 8) ? random_bits(random) : UINT64_MAX;
        size = size >> (64 - n_bits + n_trailing_zeros) << n_trailing_zeros;
        values[i] = random_unit(random) < zero_share ? 0
                    : random_below(random, 2)        ? (double)size
                                                     : -(double)size;
    }
}

static sg_buf packed(const double *values, size_t n, size_t stride, double quantum)
{
    sg_buf out = {0};
    sg_pack(values, n, stride, quantum, &out);
    sg_pack_finish(&out);
    return out;
}

static sg_status unpack(double *values, size_t n, size_t stride, double quantum, sg_bytes bytes)
{
    sg_cursor in = sg_cursor_of(bytes);
    sg_unpack_add(values, n, stride, quantum, &in);
    sg_unpack_finish(&in);
    return sg_cursor_finish(&in, "sums", &test_error);
}

START_TEST(sums_of_every_width_and_length_come_back_exactly)
{
    static const double zero_shares[] = {0, 0.3, 0.95, 1};
    test_random random = {(uint64_t)_i};
    for (size_t n = 0; n <= MAX_VALUES; n++) {
        double values[2 * MAX_VALUES], sums[2 * MAX_VALUES] = {0};
        double quantum = ldexp(1, (int)random_below(&random, 300) - 180);
        size_t stride = 1 + random_below(&random, 2), n_wrong = 0;
        draw_values(values, SG_COUNT(values), 1 + n % MAX_BITS, zero_shares[_i], &random);
        for (size_t i = 0; i < SG_COUNT(values); i++)
            values[i] *= quantum;
        sg_buf bytes = packed(values, n, stride, quantum);
        for (int worker = 0; worker < 2; worker++)
            assert_ok(unpack(sums, n, stride, quantum, sg_buf_bytes(&bytes)));
        for (size_t i = 0; i < SG_COUNT(values); i++)
            n_wrong += sums[i] != (i % stride == 0 && i < n * stride ? 2 * values[i] : 0);
        ck_assert_msg(n_wrong == 0, "%zu of %zu values are wrong", n_wrong, n);
        sg_buf_release(&bytes);
    }
}
END_TEST

START_TEST(small_sums_and_zeros_take_little_room)
{
    static const struct {
        double zero_share, most_bits;
    } cases[] = {{0, 11.5}, {0.9, 3}, {1, 0.2}};
    test_random random = {1};
    for (size_t i = 0; i < SG_COUNT(cases); i++) {
        double values[MAX_VALUES];
        draw_values(values, MAX_VALUES, 10, cases[i].zero_share, &random);
        sg_buf bytes = packed(values, MAX_VALUES, 1, 0x1p-30);
        ck_assert_double_le(8.0 * (double)bytes.size / MAX_VALUES, cases[i].most_bits);
        sg_buf_release(&bytes);
    }
}
END_TEST

START_TEST(cut_bytes_are_refused_and_garbled_ones_stay_in_bounds)
{
    enum { N = 300 };
    test_random random = {2};
    double values[N], sums[MAX_VALUES] = {0}, zeros[MAX_VALUES - N] = {0};
    draw_values(values, N, 12, 0.7, &random);
    sg_buf bytes = packed(values, N, 1, 1);
    for (size_t size = 0; size < bytes.size; size++) {
        assert_fails(unpack(sums, N, 1, 1, (sg_bytes){bytes.data, size}), SG_ECORRUPT, "malformed");
        for (int bit = 0; bit < 8; bit++) {
            bytes.data[size] ^= 1 << bit;
            unpack(sums, N, 1, 1, sg_buf_bytes(&bytes));
            bytes.data[size] ^= 1 << bit;
        }
    }
    ck_assert_mem_eq(sums + N, zeros, sizeof zeros);
    sg_buf_release(&bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sums_of_every_width_and_length_come_back_exactly, 0, 4);
    tcase_add_test(tests, small_sums_and_zeros_take_little_room);
    tcase_add_test(tests, cut_bytes_are_refused_and_garbled_ones_stay_in_bounds);
}
