/* The wire form of exact sums and of summaries. */
#include <math.h>

#include "boost/histograms/packing.h"
#include "tests/kernels/levels.h"

enum { MAX_PAIRS = 300, MAX_BITS = 53 };

/* A whole number of either sign, of up to n_bits. */
static double draw_value(unsigned n_bits, unsigned n_trailing_zeros, test_random *random)
{
    uint64_t size = random_below(random, 8) ? random_bits(random) : UINT64_MAX;
    size = size >> (64 - n_bits + n_trailing_zeros) << n_trailing_zeros;
    return random_below(random, 2) ? (double)size : -(double)size;
}

static void draw_pairs(sg_pair *pairs, unsigned n_bits, double zero_share, sg_pair quantum,
                       test_random *random)
{
    unsigned n_trailing_zeros = (unsigned)random_below(random, 2) * (unsigned)random_below(random, n_bits);
    bool has_hessians = random_below(random, 8);
    for (size_t i = 0; i < MAX_PAIRS; i++) {
        pairs[i] = (sg_pair){quantum.g * draw_value(n_bits, 0, random),
                             quantum.h * draw_value(n_bits, n_trailing_zeros, random) * has_hessians};
        if (random_unit(random) < zero_share)
            pairs[i] = (sg_pair){0};
    }
}

static sg_buf packed(sg_cpu_level cpu, const sg_pair *pairs, size_t n, sg_pair quantum)
{
    sg_buf out = {0};
    sg_pack[cpu](pairs, n, quantum, &out);
    sg_pack_finish(&out);
    return out;
}

static sg_status unpack(sg_cpu_level cpu, sg_pair *pairs, size_t n, sg_pair quantum, sg_bytes bytes)
{
    sg_cursor in = sg_cursor_of(bytes);
    sg_unpack_add[cpu](pairs, n, quantum, &in);
    sg_unpack_finish(&in);
    return sg_cursor_finish(&in, "sums", &test_error);
}

START_TEST(sums_of_every_width_and_length_come_back_exactly)
{
    static const double zero_shares[] = {0, 0.3, 0.95, 1};
    test_random random = {1};
    for (size_t trial = 0; trial < SG_COUNT(zero_shares) * MAX_PAIRS; trial++) {
        size_t n = trial / SG_COUNT(zero_shares), n_wrong = 0;
        sg_pair pairs[MAX_PAIRS], sums[MAX_PAIRS] = {{0}};
        sg_pair quantum = {ldexp(1, (int)random_below(&random, 300) - 180), 0x1p-20};
        draw_pairs(pairs, 1 + n % MAX_BITS, zero_shares[trial % SG_COUNT(zero_shares)], quantum, &random);
        sg_buf bytes = packed(_i, pairs, n, quantum);
        assert_ok(unpack(_i, sums, n, quantum, sg_buf_bytes(&bytes)));
        assert_ok(unpack(SG_CPU_PORTABLE, sums, n, quantum, sg_buf_bytes(&bytes)));
        for (size_t i = 0; i < MAX_PAIRS; i++)
            n_wrong += sums[i].g != (i < n) * 2 * pairs[i].g || sums[i].h != (i < n) * 2 * pairs[i].h;
        ck_assert_msg(n_wrong == 0, "%zu of %zu pairs are wrong", n_wrong, n);
        sg_buf_release(&bytes);
    }
}
END_TEST

START_TEST(small_sums_and_zeros_take_little_room)
{
    static const struct {
        double zero_share, most_bits;
    } cases[] = {{0, 23.5}, {0.9, 5}, {1, 0.4}};
    test_random random = {1};
    for (size_t i = 0; i < SG_COUNT(cases); i++) {
        sg_pair pairs[MAX_PAIRS];
        draw_pairs(pairs, 10, cases[i].zero_share, (sg_pair){1, 1}, &random);
        sg_buf bytes = packed(SG_CPU_PORTABLE, pairs, MAX_PAIRS, (sg_pair){0x1p-30, 0x1p-30});
        ck_assert_double_le(8.0 * (double)bytes.size / MAX_PAIRS, cases[i].most_bits);
        sg_buf_release(&bytes);
    }
}
END_TEST

START_TEST(cut_bytes_are_refused_and_garbled_ones_stay_in_bounds)
{
    enum { N = 150 };
    const sg_pair one = {1, 1};
    test_random random = {2};
    sg_pair pairs[MAX_PAIRS], sums[MAX_PAIRS] = {{0}}, zeros[MAX_PAIRS - N] = {{0}};
    draw_pairs(pairs, 12, 0.7, one, &random);
    sg_buf bytes = packed(_i, pairs, N, one);
    for (size_t size = 0; size < bytes.size; size++) {
        assert_fails(unpack(_i, sums, N, one, (sg_bytes){bytes.data, size}), SG_ECORRUPT, "malformed");
        for (int bit = 0; bit < 8; bit++) {
            bytes.data[size] ^= 1 << bit;
            unpack(_i, sums, N, one, sg_buf_bytes(&bytes));
            bytes.data[size] ^= 1 << bit;
        }
    }
    ck_assert_mem_eq(sums + N, zeros, sizeof zeros);
    sg_buf_release(&bytes);
}
END_TEST

START_TEST(a_summary_comes_back_without_room_for_its_empty_cells)
{
    test_random random = {3};
    for (size_t n_cells = 1; n_cells <= SG_MAX_CELLS; n_cells++) {
        sg_histogram_summary summary = {{1, 2, 3, 4, 5, 6, 0xabcdef, 0xffffff}}, read = {{0}};
        size_t n_words = 0;
        for (size_t at = 0; at < n_cells * SG_LANES; at++) {
            summary.words[at] = random_below(&random, 3) ? (uint16_t)random_bits(&random) | 1 : 0;
            n_words += summary.words[at] != 0;
        }
        sg_buf bytes = {0};
        sg_pack_summary[_i](&summary, n_cells, &bytes);
        ck_assert_uint_eq(bytes.size, 3 * (size_t)SG_LANES + n_cells + 2 * n_words);
        sg_pack_finish(&bytes);
        for (int cpu = 0; cpu <= _i; cpu++) {
            sg_cursor in = sg_cursor_of(sg_buf_bytes(&bytes)), cut = {in.at, in.left - 1};
            sg_unpack_summary[cpu](&read, n_cells, &in);
            ck_assert_mem_eq(&read, &summary, sizeof read);
            sg_unpack_summary[cpu](&read, n_cells, &cut);
            ck_assert(cut.failed && !in.failed);
        }
        sg_buf_release(&bytes);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, sums_of_every_width_and_length_come_back_exactly);
    tcase_add_test(tests, small_sums_and_zeros_take_little_room);
    add_level_test(tests, cut_bytes_are_refused_and_garbled_ones_stay_in_bounds);
    add_level_test(tests, a_summary_comes_back_without_room_for_its_empty_cells);
}
