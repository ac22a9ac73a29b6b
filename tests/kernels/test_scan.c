/* The kernels of the split search, against trying each split in turn. */
#include "boost/kernels/histogram_summary.h"
#include "boost/trees/grower.h"
#include "tests/kernels/levels.h"

enum { MAX_BINS = 256, N_ROWS = 400, N_TRIALS = 4 * MAX_BINS };

typedef struct {
    sg_pair slots[MAX_BINS * SG_LANES];
    sg_lanes lanes;
    sg_cells cells;
} histogram;

/* Every number of bins, with and without missing values and constraints. Few gradients make many ties. */
static void draw_shifted(histogram *self, int trial, double mean_gradient)
{
    test_random random = {(uint64_t)trial};
    bool missing = trial % 2, plain = trial / 2 % 2;
    size_t n_bins = SG_MAX((size_t)trial / 4 + 1, 2);
    sg_leaf_rule rule = {plain ? 0 : 2,
                         (double)random_below(&random, 3),
                         0.25 + 20 * (double)random_below(&random, 3),
                         plain ? -INFINITY : -0.5,
                         plain ? INFINITY : 0.75,
                         plain};
    *self = (histogram){.lanes = {self->slots, n_bins, .rule = rule}, .cells = {1, {0, 1}}};
    for (size_t lane = 0; lane < SG_LANES && !plain; lane++)
        self->lanes.slopes[lane] = (double)random_below(&random, 3) - 1;
    for (size_t row = random_below(&random, N_ROWS); row < N_ROWS; row++) {
        sg_pair term = {(double)random_below(&random, 5) - 2, (double)random_below(&random, 4) / 4};
        term.g += mean_gradient * term.h;
        self->lanes.total = sg_pair_add(self->lanes.total, term);
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            size_t bin =
                missing && random_below(&random, 16) < lane ? 0 : 1 + random_below(&random, n_bins - 1);
            self->slots[bin * SG_LANES + lane] = sg_pair_add(self->slots[bin * SG_LANES + lane], term);
        }
    }
    for (size_t edge = 1; edge < n_bins;) {
        edge += self->cells.count + 1 == SG_MAX_CELLS ? n_bins : 1 + random_below(&random, 16);
        self->cells.edges[++self->cells.count] = (uint16_t)SG_MIN(edge, n_bins);
    }
}

static void draw_histogram(histogram *self, int trial)
{
    draw_shifted(self, trial, 0);
}

/* Fills scores[rank] for every rank. */
static void score_all(const histogram *self, size_t lane, double *scores)
{
    const sg_lanes *in = &self->lanes;
    sg_pair sums[2] = {{0}, self->slots[lane]};
    for (size_t rank = 0; rank < 2 * in->n_bins; rank++) {
        sg_pair *left = &sums[rank % 2];
        if (rank >= 2)
            *left = sg_pair_add(*left, self->slots[rank / 2 * SG_LANES + lane]);
        scores[rank] =
            sg_split_score(&in->rule, in->rule.plain, left->g, left->h, in->total, in->slopes[lane]);
    }
}

static sg_split best_of_lane(const histogram *self, size_t lane, uint32_t feature)
{
    double scores[2 * MAX_BINS] = {0};
    sg_split best = {-INFINITY};
    score_all(self, lane, scores);
    for (uint32_t rank = 1; rank < 2 * self->lanes.n_bins; rank++)
        if (scores[rank] > best.score)
            sg_split_set(&best, scores[rank], feature, rank, (sg_pair){0});
    for (size_t bin = !(best.rank % 2); bin <= best.rank / 2; bin++)
        best.left = sg_pair_add(best.left, self->slots[bin * SG_LANES + lane]);
    return best;
}

/* Under a great mean gradient the splits' scores differ only in their last digits. */
START_TEST(a_search_finds_the_first_of_the_best_splits)
{
    static const double means[] = {0, 3, -0x1p12, 0x1p16, 0x1p40};
    static histogram self;
    for (int trial = 0; trial < N_TRIALS; trial++) {
        draw_shifted(&self, trial, means[trial % SG_COUNT(means)]);
        sg_section section = {.n_features = SG_LANES, .n_bins = (uint32_t)self.lanes.n_bins};
        bool allowed[SG_LANES];
        int8_t slopes[SG_LANES];
        sg_split wanted = {-INFINITY};
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            uint32_t feature = section.features[lane] = lane * 3 % SG_LANES;
            slopes[feature] = (int8_t)self.lanes.slopes[lane];
            sg_split own = best_of_lane(&self, lane, feature);
            if ((allowed[feature] = (trial + lane) % 7) &&
                sg_split_beats(own.score, feature, own.rank, &wanted))
                wanted = own;
        }
        sg_node_rules rules = {self.lanes.rule, allowed, slopes, &(sg_params){0}, .shape = {.n_outputs = 1}};
        /* In every third trial, a later feature of another section has the same score already. */
        sg_search_result found = {.total = self.lanes.total,
                                  .best = {trial % 3 ? -INFINITY : wanted.score, SG_LANES},
                                  &self.lanes.total};
        sg_search_section(&(sg_search){&rules, &found, _i}, &section, self.slots, 0);
        if (wanted.score <= sg_score_to_beat(&rules, &found))
            ck_assert_msg(found.best.score <= wanted.score, "trial %d", trial);
        else
            ck_assert_msg(found.best.score == wanted.score && found.best.feature == wanted.feature &&
                              found.best.rank == wanted.rank && found.best.left.g == wanted.left.g &&
                              found.best.left.h == wanted.left.h,
                          "trial %d", trial);
    }
}
END_TEST

START_TEST(no_split_in_a_run_passes_its_bound)
{
    static histogram self;
    size_t n_runs = 0, n_ruled_out = 0;
    for (int trial = 0; trial < N_TRIALS; trial++) {
        sg_run runs[SG_MOST_RUNS + 1], portable[SG_MOST_RUNS + 1];
        draw_shifted(&self, trial, trial % 5 ? 0 : 0x1p30);
        sg_bound_runs[_i](&self.lanes, runs);
        sg_bound_runs[SG_CPU_PORTABLE](&self.lanes, portable);
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            double scores[2 * MAX_BINS] = {0}, best = best_of_lane(&self, lane, 0).score;
            score_all(&self, lane, scores);
            for (size_t r = 0; r * SG_RUN_BINS + 1 < self.lanes.n_bins; r++, n_runs++) {
                double limit = runs[r].bounds[lane];
                bool holds = limit == portable[r].bounds[lane] && limit <= runs[r].highest;
                for (size_t rank = 2 * r * SG_RUN_BINS;
                     rank < 2 * SG_MIN((r + 1) * SG_RUN_BINS + 1, self.lanes.n_bins); rank++)
                    holds &= scores[rank] <= limit;
                if (!holds)
                    ck_abort_msg("trial %d, run %zu, lane %zu", trial, r, lane);
                n_ruled_out += limit < best;
            }
        }
    }
    ck_assert_msg(n_ruled_out > n_runs / 3, "the bounds are too loose to save anything");
}
END_TEST

START_TEST(lanes_are_summed_over_all_bins)
{
    static histogram self;
    for (int trial = 0; trial < N_TRIALS; trial += 5) {
        sg_pair sums[SG_LANES];
        draw_histogram(&self, trial);
        sg_sum_lanes[_i](self.slots, self.lanes.n_bins, sums);
        for (size_t lane = 0; lane < SG_LANES; lane++)
            ck_assert(sums[lane].g == self.lanes.total.g && sums[lane].h == self.lanes.total.h);
    }
}
END_TEST

/* Cuts the histogram in two parts, as if two workers had its rows, and bounds the sum of their summaries. */
static void bound(const histogram *self, sg_cpu_level cpu, double *bounds, sg_lane_bounds *by_lane)
{
    static sg_pair part[MAX_BINS * SG_LANES];
    sg_summary_cell sum[SG_MAX_CELLS];
    float mean_gradient = (float)(self->lanes.total.g / (self->lanes.total.h + 1));
    sg_summary_frame frame = {&self->cells, {1, 0.25}, mean_gradient};
    for (size_t worker = 0; worker < 2; worker++) {
        sg_histogram_summary summary;
        for (size_t at = 0; at < self->lanes.n_bins * SG_LANES; at++)
            part[at] = at % 3 % 2 == worker ? self->slots[at] : (sg_pair){0};
        sg_summarize[cpu](part, &frame, &summary);
        sg_add_summary[cpu](sum, worker == 0, &summary, &frame);
    }
    sg_bounded_node node = {self->lanes.rule, 1, &self->lanes.total};
    memcpy(node.slopes, self->lanes.slopes, sizeof node.slopes);
    sg_bound_summary[cpu](&node, &self->cells, sum, &mean_gradient, bounds, by_lane);
}

/* The best score in a cell, of those that the split before it does not have too. */
static double best_inside(const histogram *self, size_t cell, const double *scores)
{
    size_t first = self->cells.edges[cell];
    double best = -INFINITY;
    for (size_t rank = 2 * first; rank < 2 * (size_t)self->cells.edges[cell + 1]; rank++)
        if (!first || scores[rank] != scores[2 * first - 2 + rank % 2])
            best = fmax(best, scores[rank]);
    return best;
}

START_TEST(no_split_in_a_cell_passes_its_bound)
{
    static histogram self;
    size_t n_cells = 0, n_ruled_out = 0;
    for (int trial = 0; trial < N_TRIALS; trial++) {
        double bounds[SG_MAX_CELLS * SG_LANES] = {0}, portable[SG_MAX_CELLS * SG_LANES] = {0};
        sg_lane_bounds summaries[2];
        draw_histogram(&self, trial);
        bound(&self, _i, bounds, &summaries[0]);
        bound(&self, SG_CPU_PORTABLE, portable, &summaries[1]);
        ck_assert_mem_eq(bounds, portable, sizeof bounds);
        ck_assert_mem_eq(&summaries[0], &summaries[1], sizeof *summaries);
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            double scores[2 * MAX_BINS] = {0}, best = best_of_lane(&self, lane, 0).score;
            score_all(&self, lane, scores);
            for (size_t cell = 0; cell < self.cells.count; cell++, n_cells++) {
                double inside = best_inside(&self, cell, scores), limit = bounds[cell * SG_LANES + lane];
                if (!(inside - 1e-10 * fabs(inside) <= limit && limit <= summaries->highest[lane]))
                    ck_abort_msg("trial %d, cell %zu: %g passes %g", trial, cell, inside, limit);
                n_ruled_out += limit < best;
            }
        }
    }
    ck_assert_msg(n_ruled_out > n_cells / 3, "the bounds are too loose to save anything");
}
END_TEST

START_TEST(scores_and_leaves_follow_the_textbook)
{
    sg_leaf_rule rule = {.l2 = 1, .min_weight = 2, .lower = -INFINITY, .upper = INFINITY};
    sg_pair total = {2, 10};
    for (int plain = 0; plain < 2; plain++) {
        ck_assert_double_eq_tol(sg_split_score(&rule, plain, -6, 3, total, 0), 36.0 / 4 + 64.0 / 8, 1e-12);
        ck_assert(sg_split_score(&rule, plain, -6, 1.5, total, 0) == -INFINITY);
        ck_assert(sg_split_score(&rule, plain, -6, 8.5, total, 0) == -INFINITY);
    }
    ck_assert(sg_split_score(&rule, false, -6, 3, total, 1) == -INFINITY);
    rule.l1 = 2;
    ck_assert_double_eq_tol(sg_split_score(&rule, false, -6, 3, total, -1), 16.0 / 4 + 36.0 / 8, 1e-12);
    ck_assert(sg_leaf_value(&rule, -6, 3) == 1 && sg_leaf_value(&rule, 1.5, 3) == 0);
    rule.upper = 0.25;
    ck_assert(sg_leaf_value(&rule, -6, 3) == 0.25);
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, a_search_finds_the_first_of_the_best_splits);
    add_level_test(tests, no_split_in_a_run_passes_its_bound);
    add_level_test(tests, lanes_are_summed_over_all_bins);
    add_level_test(tests, no_split_in_a_cell_passes_its_bound);
    tcase_add_test(tests, scores_and_leaves_follow_the_textbook);
}
