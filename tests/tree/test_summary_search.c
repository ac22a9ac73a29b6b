/* A summary of several workers' histograms finds the very split of a full search of their sum. */
#include "boost/histograms/packing.h"
#include "boost/splits/summary_search.h"
#include "boost/trees/grower.h"
#include "tests/kernels/levels.h"

enum { MAX_FEATURES = 140, MAX_WORKERS = 40, N_TRIALS = 1500 };

typedef struct {
    test_random random;
    sg_feature_bins bins[MAX_FEATURES];
    bool allowed[MAX_FEATURES];
    int8_t slopes[MAX_FEATURES];
    sg_layout layout;
    sg_params params;
    sg_node_rules rules;
    sg_pair quantum;
    size_t n_workers;
    /* By worker; then the sum. */
    sg_pair *histograms[MAX_WORKERS + 1], totals[MAX_WORKERS + 1];
    uint64_t n_rows[MAX_WORKERS + 1];
    sg_pool pool;
} node;

static bool one_in(node *self, uint64_t n)
{
    return random_below(&self->random, n) == 0;
}

static void draw_features(node *self)
{
    size_t n_features = one_in(self, 30) ? MAX_FEATURES : 1 + random_below(&self->random, 20);
    for (size_t f = 0; f < n_features; f++) {
        uint32_t n_bins = one_in(self, 2) ? 256 : 3 + (uint32_t)random_below(&self->random, 254);
        self->bins[f] = (sg_feature_bins){one_in(self, 12), one_in(self, 3), n_bins, .n_uncommon = 1};
        self->allowed[f] = !one_in(self, 4);
        self->slopes[f] = (int8_t)((int)random_below(&self->random, 3) - 1);
    }
    ck_assert(sg_layout_init(&self->layout, self->bins, n_features, 1, false, &self->pool));
}

static void draw_rules(node *self)
{
    bool plain = !one_in(self, 3);
    self->params = (sg_params){.min_category_rows = 2, .max_category_set = 32, .min_gain = one_in(self, 8)};
    self->rules = (sg_node_rules){{plain ? 0 : one_in(self, 2), !one_in(self, 4),
                                   one_in(self, 3) ? self->quantum.h : 1 + 9 * one_in(self, 4),
                                   plain ? -INFINITY : -0.5, plain ? INFINITY : 2, plain},
                                  one_in(self, 4) ? self->allowed : NULL,
                                  plain ? NULL : self->slopes,
                                  &self->params,
                                  {1}};
}

static sg_pair *slots_of(const node *self, size_t worker, const sg_section *section)
{
    return self->histograms[worker] + self->layout.tiles[section->tile].first_slot + section->first_slot;
}

static void add_row(node *self, size_t worker, const double *places, sg_pair term)
{
    self->n_rows[worker]++;
    self->totals[worker] = sg_pair_add(self->totals[worker], term);
    for (const sg_section *section = self->layout.sections;
         section < self->layout.sections + self->layout.n_sections; section++) {
        for (size_t lane = 0; lane < section->n_features; lane++) {
            const sg_feature_bins *bins = &self->bins[section->features[lane]];
            double place = places[section->features[lane]];
            size_t bin = bins->has_missing && place > 0.9 ? 0 : 1 + (size_t)(place * (bins->n_bins - 1));
            sg_pair *slot = slots_of(self, worker, section) + bin * sg_section_stride(section) + lane;
            *slot = sg_pair_add(*slot, term);
        }
    }
}

/* Among the cases: ties, features that copy another, a large mean, rows without weight, outliers, and
 * workers whose rows are unlike the others'. */
static void draw_rows(node *self)
{
    test_random *random = &self->random;
    bool coarse = one_in(self, 3), copies = one_in(self, 4), sorted = one_in(self, 3), odd = one_in(self, 3);
    double signal = one_in(self, 3) ? 0 : random_unit(random), mean = one_in(self, 4) ? 30 : 0;
    for (size_t row = (size_t)pow(2000, random_unit(random)); row > 0; row--) {
        double places[MAX_FEATURES] = {0};
        for (size_t f = 0; f < self->layout.n_features; f++)
            places[f] = copies && f % 2 ? places[f - 1] : pow(random_unit(random), 1 + (double)(f % 3));
        double g = mean + signal * (places[0] > 0.3) + random_between(random, -1, 1), h = random_unit(random);
        g = coarse ? round(g) : odd && one_in(self, 50) ? g * pow(10, random_between(random, -8, 2)) : g;
        h = coarse ? 1 : odd && one_in(self, 4) ? 0 : h;
        sg_pair term = {round(g / self->quantum.g) * self->quantum.g,
                        round(h / self->quantum.h) * self->quantum.h};
        add_row(self, (size_t)((sorted ? places[0] : random_unit(random)) * (double)self->n_workers), places,
                term);
        add_row(self, self->n_workers, places, term);
    }
}

static void draw_node(node *self, uint64_t seed)
{
    *self = (node){{seed}, .quantum = {0x1p-28, 0x1p-32}};
    /* With many, the search sums some summaries before the last has come. */
    self->n_workers = 1 + random_below(&self->random, one_in(self, 8) ? MAX_WORKERS : 8);
    draw_features(self);
    draw_rules(self);
    for (size_t worker = 0; worker <= self->n_workers; worker++)
        ck_assert(SG_POOL_NEW(&self->pool, self->histograms[worker], self->layout.n_slots));
    draw_rows(self);
    sg_pair total = self->totals[self->n_workers];
    self->rules.mean_gradient = one_in(self, 4) ? 0 : (float)(total.g / (total.h + 1e-3));
}

static sg_search_result search_in_full(node *self)
{
    sg_pair *total = &self->totals[self->n_workers];
    sg_search_result result = {self->n_rows[self->n_workers], *total, {.score = -INFINITY}, total};
    sg_search search = {&self->rules, &result, SG_CPU_PORTABLE,
                        sg_pool_alloc(&self->pool, sg_search_scratch_bytes(&self->layout, 1), 1)};
    for (size_t s = 0; s < self->layout.n_sections; s++)
        sg_search_section(&search, &self->layout.sections[s],
                          slots_of(self, self->n_workers, &self->layout.sections[s]), 0);
    return result;
}

typedef struct {
    size_t n_bytes, n_fetches;
} cost;

static void merge(sg_summary_search *summaries, bool is_bins, sg_buf *answer, cost *spent)
{
    sg_cursor in = sg_cursor_of(sg_buf_bytes(answer));
    if (is_bins)
        sg_summary_search_merge_bins(summaries, &in);
    else
        assert_ok(sg_summary_search_merge(summaries, &in, &test_error));
    assert_ok(sg_cursor_finish(&in, "answer", &test_error));
    spent->n_bytes += answer->size;
    answer->size = 0;
}

typedef struct {
    const node *self;
    size_t worker;
} holder;

static const sg_pair *find_bins(void *context, size_t place, const sg_section *section, size_t lane,
                                size_t *stride)
{
    const holder *from = context;
    ck_assert_uint_eq(place, 0);
    *stride = SG_LANES;
    return slots_of(from->self, from->worker, section) + lane;
}

static sg_search_result search_by_summaries(node *self, sg_cpu_level cpu, cost *spent)
{
    sg_summary_scope scope = {&self->layout, 1, 1, &self->quantum, &self->rules.mean_gradient, cpu};
    sg_summary_search *summaries;
    sg_buf request = {0}, answer = {0};
    assert_ok(sg_summary_search_new(&scope, 1, &summaries, &test_error));
    sg_summary_search_start(summaries, &self->rules, 1, 0, 1);
    for (size_t worker = 0; worker < self->n_workers; worker++) {
        for (const sg_section *section = self->layout.sections + self->layout.n_sections;
             section-- > self->layout.sections;)
            sg_write_section_summary(&scope,
                                     &(sg_section_view){0, self->n_rows[worker], &self->totals[worker],
                                                        section, slots_of(self, worker, section)},
                                     &answer);
        sg_pack_finish(&answer);
        merge(summaries, false, &answer, spent);
    }
    for (bool is_done = false; !is_done; spent->n_fetches += !is_done) {
        request.size = 0;
        assert_ok(sg_summary_search_request_bins(summaries, &request, &is_done, &test_error));
        for (size_t worker = 0; worker < self->n_workers && !is_done; worker++) {
            sg_cursor in = sg_cursor_of(sg_buf_bytes(&request));
            assert_ok(sg_write_requested_bins(&scope, (sg_bin_source){find_bins, &(holder){self, worker}},
                                              &in, &answer, &test_error));
            merge(summaries, true, &answer, spent);
        }
    }
    sg_search_result result = *sg_summary_search_results(summaries);
    sg_summary_search_free(summaries);
    sg_buf_release(&request);
    sg_buf_release(&answer);
    return result;
}

START_TEST(summaries_lead_to_the_split_of_a_full_search)
{
    static node self;
    size_t n_splits = 0, n_second_fetches = 0;
    for (uint64_t trial = 0; trial < N_TRIALS; trial++) {
        cost spent = {0};
        draw_node(&self, trial + N_TRIALS * (uint64_t)_i);
        sg_search_result full = search_in_full(&self), found = search_by_summaries(&self, _i, &spent);
        double to_beat = sg_score_to_beat(&self.rules, &full);
        bool is_same = found.best.score == full.best.score && found.best.feature == full.best.feature &&
                       found.best.rank == full.best.rank && found.best.left.g == full.best.left.g &&
                       found.best.left.h == full.best.left.h;
        ck_assert_msg(full.best.score > to_beat ? is_same : !(found.best.score > to_beat),
                      "trial %d: %.17g at %u/%u, but a full search has %.17g at %u/%u", (int)trial,
                      found.best.score, found.best.feature, found.best.rank, full.best.score,
                      full.best.feature, full.best.rank);
        ck_assert_uint_le(spent.n_fetches, 2);
        n_splits += full.best.score > to_beat;
        n_second_fetches += spent.n_fetches == 2;
        sg_pool_release(&self.pool);
    }
    ck_assert_uint_gt(n_splits, N_TRIALS / 3);
    ck_assert_uint_gt(n_second_fetches, 0);
}
END_TEST

START_TEST(it_takes_a_small_part_of_the_bytes)
{
    static node self = {{1}, .params.max_category_set = 1, .quantum = {0x1p-28, 0x1p-32}, .n_workers = 2};
    for (size_t f = 0; f < MAX_FEATURES; f++)
        self.bins[f] = (sg_feature_bins){.n_bins = 256, .n_uncommon = 1};
    ck_assert(sg_layout_init(&self.layout, self.bins, MAX_FEATURES, 1, false, &self.pool));
    self.rules = (sg_node_rules){{0, 1, 1, -INFINITY, INFINITY, true}, .params = &self.params, {1}};
    for (size_t worker = 0; worker < self.n_workers; worker++)
        ck_assert(SG_POOL_NEW(&self.pool, self.histograms[worker], self.layout.n_slots));
    for (size_t row = 0; row < 10000; row++) {
        double places[MAX_FEATURES];
        for (size_t f = 0; f < MAX_FEATURES; f++)
            places[f] = random_unit(&self.random);
        double noise = (double)random_below(&self.random, 1 << 29) * self.quantum.g - 1;
        add_row(&self, row % 2, places, (sg_pair){noise, 0.25 + (double)row * self.quantum.h});
    }
    cost spent = {0};
    sg_buf whole = {0};
    search_by_summaries(&self, sg_cpu_supported(), &spent);
    for (size_t worker = 0; worker < self.n_workers; worker++)
        sg_pack[SG_CPU_PORTABLE](self.histograms[worker], self.layout.n_slots, self.quantum, &whole);
    ck_assert_uint_lt(spent.n_bytes, whole.size / 10);
    sg_buf_release(&whole);
    sg_pool_release(&self.pool);
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, summaries_lead_to_the_split_of_a_full_search);
    tcase_add_test(tests, it_takes_a_small_part_of_the_bytes);
}
