/* The kernels that sum gradients, against sums of integers. */
#include <math.h>

#include "boost/kernels/histogram.h"
#include "tests/kernels/levels.h"

enum { N_ROWS = 300, N_SLOTS = SG_TILE_FEATURES * 256, MAX_ENTRIES = 9, LONG_LIST = 1200 };

typedef struct {
    sg_gradient gradients[N_ROWS];
    uint32_t rows[LONG_LIST + SG_ROW_LOOKAHEAD];
    sg_row_list list;
    sg_pair slots[N_SLOTS];
    int64_t quanta[N_SLOTS][2]; /* What the slots should hold. */
} summing;

static summing *start_summing(test_random *random, sg_pool *pool)
{
    summing *self = sg_pool_alloc(pool, 1, sizeof *self);
    for (size_t i = 0; i < N_ROWS; i++)
        self->gradients[i] =
            (sg_gradient){ldexpf((float)random_between(random, -50, 50), -(int)random_below(random, 40)),
                          ldexpf((float)random_unit(random), -(int)random_below(random, 40))};
    self->list =
        (sg_row_list){self->rows, 0, self->gradients, 1, {sg_quantum(50, 1 << 20), sg_quantum(1, 1 << 20)}};
    return self;
}

static void draw_rows(summing *self, size_t n_rows, test_random *random)
{
    self->list.n_rows = n_rows;
    for (size_t i = 0; i < n_rows + SG_ROW_LOOKAHEAD; i++)
        self->rows[i] = (uint32_t)random_below(random, N_ROWS);
}

static void expect(summing *self, size_t slot, uint32_t row)
{
    self->quanta[slot][0] += llrint(self->gradients[row].g / self->list.quantum.g);
    self->quanta[slot][1] += llrint(self->gradients[row].h / self->list.quantum.h);
}

static size_t count_wrong_slots(const summing *self)
{
    size_t n_wrong = 0;
    for (size_t i = 0; i < N_SLOTS; i++)
        n_wrong += self->slots[i].g != (double)self->quanta[i][0] * self->list.quantum.g ||
                   self->slots[i].h != (double)self->quanta[i][1] * self->list.quantum.h;
    return n_wrong;
}

/* Whole groups of lanes lie side by side, as numbers do. The rest lie alone, as categories do. */
static sg_tile_shape shape_of(uint32_t n_features)
{
    sg_tile_shape shape = {.n_columns = n_features};
    for (uint32_t f = 0; f < n_features; f++) {
        bool in_lanes = f < n_features / SG_LANES * SG_LANES;
        shape.bases[f] = (uint16_t)(in_lanes ? f / SG_LANES * SG_LANES * 256 + f % SG_LANES : f * 256);
        shape.strides[f] = in_lanes ? SG_LANES : 1;
    }
    return shape;
}

START_TEST(dense_rows_of_every_width_sum_exactly)
{
    test_random random = {1};
    for (uint32_t n_features = 1; n_features <= SG_TILE_FEATURES; n_features++) {
        sg_pool pool = {0};
        summing *self = start_summing(&random, &pool);
        sg_tile_shape shape = shape_of(n_features);
        size_t width = sg_tile_row_bytes(n_features) << n_features % 2;
        uint8_t *bins = sg_pool_alloc(&pool, N_ROWS, width);
        for (size_t i = 0; i < N_ROWS * width; i++)
            bins[i] = (uint8_t)random_bits(&random);
        /* The last few lists are longer than what the kernel stages at once. */
        for (size_t n = 0; n <= LONG_LIST; n += n < MAX_TAIL ? 1 : 332) {
            draw_rows(self, n, &random);
            sg_dense_rows tile = {&shape, bins, width};
            for (uint32_t f = 0; f < n_features; f++)
                if (n % 3 || !f || random_below(&random, 2))
                    tile.picked[tile.n_picked++] = (uint8_t)f;
            sg_add_dense[_i](self->slots, &self->list, &tile);
            for (size_t i = 0; i < n; i++)
                for (const uint8_t *f = tile.picked; f < tile.picked + tile.n_picked; f++)
                    expect(self, shape.bases[*f] + bins[self->rows[i] * width + *f] * shape.strides[*f],
                           self->rows[i]);
        }
        ck_assert_msg(count_wrong_slots(self) == 0, "wrong sums with %u features", n_features);
        sg_pool_release(&pool);
    }
}
END_TEST

START_TEST(sparse_rows_sum_exactly)
{
    test_random random = {2};
    sg_pool pool = {0};
    summing *self = start_summing(&random, &pool);
    uint64_t starts[N_ROWS + 1] = {0};
    uint32_t *entries = sg_pool_alloc(&pool, (size_t)N_ROWS * MAX_ENTRIES, sizeof *entries);
    for (size_t row = 0; row < N_ROWS; row++)
        starts[row + 1] = starts[row] + random_below(&random, MAX_ENTRIES);
    for (size_t at = 0; at < starts[N_ROWS]; at++)
        entries[at] = 1 + (uint32_t)random_below(&random, N_SLOTS - 1);
    for (size_t n = 0; n <= MAX_TAIL; n++) {
        draw_rows(self, n, &random);
        sg_add_sparse[_i](self->slots, &self->list, &(sg_sparse_rows){starts, entries});
        for (const uint32_t *row = self->rows; row < self->rows + n; row++) {
            expect(self, 0, *row);
            for (size_t at = starts[*row]; at < starts[*row + 1]; at++)
                expect(self, entries[at], *row);
        }
        ck_assert_uint_eq(count_wrong_slots(self), 0);
    }
    sg_pool_release(&pool);
}
END_TEST

START_TEST(histograms_add_and_subtract_in_place)
{
    test_random random = {3};
    for (size_t n = 0; n < MAX_TAIL; n++) {
        sg_pair a[MAX_TAIL], b[MAX_TAIL], wanted[MAX_TAIL];
        double sign = random_below(&random, 2) ? 1 : -1;
        for (size_t i = 0; i < MAX_TAIL; i++) {
            a[i] = (sg_pair){random_unit(&random), random_unit(&random)};
            b[i] = (sg_pair){random_unit(&random), random_unit(&random)};
            wanted[i] = i >= n ? a[i] : sign > 0 ? sg_pair_add(a[i], b[i]) : sg_pair_subtract(a[i], b[i]);
        }
        sg_combine[_i](a, a, b, sign, n);
        ck_assert_mem_eq(a, wanted, sizeof a);
    }
}
END_TEST

static float top_bits(float value)
{
    int exponent;
    float mantissa = frexpf(value, &exponent);
    return ldexpf(truncf(ldexpf(mantissa, 21)), exponent - 21);
}

START_TEST(weighing_pairs_up_and_finds_the_largest)
{
    test_random random = {4};
    for (size_t n = 0; n < 2 * MAX_TAIL; n++) {
        float g[MAX_TAIL], h[MAX_TAIL], weights[MAX_TAIL];
        sg_gradient out[MAX_TAIL] = {0}, wanted[MAX_TAIL] = {0}, largest = {0.5F, 0.1F}, most = largest;
        for (size_t i = 0; i < n / 2; i++) {
            g[i] = (float)random_between(&random, -2, 1);
            h[i] = (float)random_unit(&random);
            weights[i] = n % 2 ? (float)random_between(&random, 0, 9) : 1;
            wanted[i] = (sg_gradient){top_bits(g[i]) * weights[i], top_bits(h[i]) * weights[i]};
            most = (sg_gradient){fmaxf(most.g, fabsf(wanted[i].g)), fmaxf(most.h, wanted[i].h)};
        }
        sg_weigh[_i](out, 1, g, h, n % 2 ? weights : NULL, n / 2, &largest);
        ck_assert_mem_eq(out, wanted, sizeof out);
        ck_assert(largest.g == most.g && largest.h == most.h);
        if (n / 2) {
            g[random_below(&random, n / 2)] = NAN;
            sg_weigh[_i](out, 1, g, h, NULL, n / 2, &largest);
            ck_assert(isnan(largest.g) && isnan(sg_larger_gradient(most, largest).g));
        }
    }
}
END_TEST

START_TEST(no_sum_outgrows_a_double)
{
    static const float sizes[] = {0x1p-149F, 1e-20F, 0.25F, 0.9999999F, 1, 3e38F};
    for (size_t i = 0; i < SG_COUNT(sizes); i++) {
        for (uint64_t n_rows = 1; n_rows < 1ULL << 40; n_rows += n_rows / 2 + 1) {
            double quantum = sg_quantum(sizes[i], n_rows), most = ceil(sizes[i] / quantum) * (double)n_rows;
            ck_assert(frexp(quantum, &(int){0}) == 0.5);
            ck_assert(most <= 0x1p52);
            ck_assert_msg(most >= fmin(0x1p50, 0x1p31 * (double)n_rows), "precision is wasted");
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, dense_rows_of_every_width_sum_exactly);
    add_level_test(tests, sparse_rows_sum_exactly);
    add_level_test(tests, histograms_add_and_subtract_in_place);
    add_level_test(tests, weighing_pairs_up_and_finds_the_largest);
    tcase_add_test(tests, no_sum_outgrows_a_double);
}
