/* A summary of several workers' histograms finds the very split of a full search of their sum. */
#include <stdlib.h>

#include "boost/splits/bin_requests.h"
#include "boost/splits/summary_search.h"
#include "boost/trees/grower.h"
#include "tests/kernels/levels.h"

enum { MAX_FEATURES = 140, MAX_WORKERS = 40, MAX_OUTPUTS = 3, MAX_PLANES = 2 * MAX_OUTPUTS };

typedef enum { NUMBERS, CATEGORIES, VECTORS, LIMBS, N_KINDS } kind;

typedef struct {
    test_random random;
    sg_feature_bins bins[MAX_FEATURES];
    bool allowed[MAX_FEATURES];
    int8_t slopes[MAX_FEATURES];
    sg_layout layout;
    sg_params params;
    sg_node_rules rules;
    size_t n_planes;
    sg_pair quanta[MAX_PLANES];
    float mean_gradients[MAX_OUTPUTS];
    size_t n_workers;
    /* By worker; then the sum. A histogram has a whole layout for each plane. */
    sg_pair *histograms[MAX_WORKERS + 1], totals[MAX_WORKERS + 1][2 * MAX_PLANES];
    uint64_t n_rows[MAX_WORKERS + 1];
    sg_pool pool;
} node;

static bool one_in(node *self, uint64_t n)
{
    return random_below(&self->random, n) == 0;
}

static void lay_out(node *self, size_t n_features)
{
    sg_leaf_shape shape = self->rules.shape;
    self->n_planes = sg_shape_n_sums(shape);
    ck_assert(sg_can_summarize(shape, self->rules.leaf.l2));
    ck_assert(sg_layout_init(&self->layout, self->bins, n_features, 1, false, &self->pool));
    for (size_t worker = 0; worker <= self->n_workers; worker++)
        ck_assert(SG_POOL_NEW(&self->pool, self->histograms[worker], self->n_planes * self->layout.n_slots));
}

static void draw_features(node *self, kind what)
{
    size_t n_features = what == NUMBERS && one_in(self, 30)
                            ? MAX_FEATURES
                            : 1 + random_below(&self->random, what == NUMBERS ? 20 : 8);
    for (size_t f = 0; f < n_features; f++) {
        bool is_category = what == CATEGORIES ? !one_in(self, 4) : one_in(self, 12);
        uint32_t n_bins =
            one_in(self, 2) ? 256 : 3 + (uint32_t)random_below(&self->random, is_category ? 600 : 254);
        self->bins[f] = (sg_feature_bins){is_category, one_in(self, 3), n_bins, .n_uncommon = 1};
        self->allowed[f] = !one_in(self, 4);
        self->slopes[f] = (int8_t)(is_category ? 0 : (int)random_below(&self->random, 3) - 1);
    }
    lay_out(self, n_features);
}

static void draw_rules(node *self, kind what)
{
    sg_leaf_shape shape = {what == VECTORS || (what == LIMBS && one_in(self, 3))
                               ? 2 + random_below(&self->random, MAX_OUTPUTS - 1)
                               : 1,
                           .n_lower_limbs = what == LIMBS};
    for (size_t k = 0; k < shape.n_outputs; k++) {
        self->quanta[k] =
            what == LIMBS ? (sg_pair){0x1p2, 0x1p0} : (sg_pair){0x1p-28 * (double)(1 << k), 0x1p-32};
        self->quanta[shape.n_outputs + k] = (sg_pair){0x1p-38, 0x1p-40};
    }
    bool plain = !one_in(self, 3);
    double l2 = !one_in(self, 4) ? 1 : sg_shape_n_sums(shape) > 1 ? 1e-6 : 0;
    self->params = (sg_params){.min_category_rows = 1 + (int64_t)random_below(&self->random, 6),
                               .max_category_set = one_in(self, 2) ? 128 : 4,
                               .category_smoothing = 10 * one_in(self, 2),
                               .category_l2 = 10 * one_in(self, 2),
                               .min_gain = one_in(self, 8)};
    self->rules =
        (sg_node_rules){{plain ? 0 : one_in(self, 2), l2, one_in(self, 3) ? 0x1p-32 : 1 + 9 * one_in(self, 4),
                         plain ? -INFINITY : -0.5, plain ? INFINITY : 2, plain},
                        one_in(self, 4) ? self->allowed : NULL,
                        plain || shape.n_outputs > 1 ? NULL : self->slopes,
                        &self->params,
                        shape,
                        self->bins,
                        random_below(&self->random, UINT32_MAX)};
    self->params.random_thresholds = one_in(self, 4) ? 1 << random_below(&self->random, 8) : 0;
}

static sg_pair *slots_of(const node *self, size_t worker, const sg_section *section, size_t plane)
{
    return self->histograms[worker] + plane * self->layout.n_slots +
           self->layout.tiles[section->tile].first_slot + section->first_slot;
}

static void add_terms(node *self, size_t worker, const double *places, const sg_pair *terms)
{
    self->n_rows[worker]++;
    for (size_t plane = 0; plane < self->n_planes; plane++)
        self->totals[worker][plane] = sg_pair_add(self->totals[worker][plane], terms[plane]);
    for (const sg_section *section = self->layout.sections;
         section < self->layout.sections + self->layout.n_sections; section++) {
        for (size_t lane = 0; lane < section->n_features; lane++) {
            const sg_feature_bins *bins = &self->bins[section->features[lane]];
            double place = places[section->features[lane]];
            size_t bin = bins->has_missing && place > 0.9 ? 0 : 1 + (size_t)(place * (bins->n_bins - 1));
            for (size_t plane = 0; plane < self->n_planes; plane++) {
                sg_pair *slot =
                    slots_of(self, worker, section, plane) + bin * sg_section_stride(section) + lane;
                *slot = sg_pair_add(*slot, terms[plane]);
            }
        }
    }
}

/* Rounds each output's pair to its quanta, limb by limb. */
static void add_row(node *self, size_t worker, const double *places, sg_pair *by_output)
{
    sg_pair terms[MAX_PLANES];
    size_t n_outputs = self->rules.shape.n_outputs;
    for (size_t plane = 0; plane < self->n_planes; plane++) {
        sg_pair quantum = self->quanta[plane],
                *rest = &by_output[plane < n_outputs ? plane : plane - n_outputs];
        terms[plane] =
            (sg_pair){round(rest->g / quantum.g) * quantum.g, round(rest->h / quantum.h) * quantum.h};
        *rest = sg_pair_subtract(*rest, terms[plane]);
    }
    add_terms(self, worker, places, terms);
    add_terms(self, self->n_workers, places, terms);
}

/* Among the cases: ties, features that copy another, a large mean, rows without weight, outliers, and
 * workers whose rows are unlike the others'. With limbs a few rows weigh 10^12 times as much as the rest. */
static void draw_rows(node *self, double n_rows)
{
    test_random *random = &self->random;
    bool coarse = one_in(self, 3), copies = one_in(self, 4), sorted = one_in(self, 3), odd = one_in(self, 3);
    bool has_giants = self->rules.shape.n_lower_limbs && one_in(self, 2);
    double signal = one_in(self, 3) ? 0 : random_unit(random), mean = one_in(self, 4) ? 30 : 0;
    for (size_t row = (size_t)n_rows; row > 0; row--) {
        double places[MAX_FEATURES] = {0}, weight = has_giants && one_in(self, 100) ? 1e12 : 1;
        sg_pair pairs[MAX_OUTPUTS] = {0};
        for (size_t f = 0; f < self->layout.n_features; f++)
            places[f] = copies && f % 2 ? places[f - 1] : pow(random_unit(random), 1 + (double)(f % 3));
        for (size_t k = 0; k < self->rules.shape.n_outputs; k++) {
            double g = mean + signal * (places[k] > 0.3) + random_between(random, -1, 1),
                   h = random_unit(random);
            g = coarse ? round(g) : odd && one_in(self, 50) ? g * pow(10, random_between(random, -8, 2)) : g;
            h = coarse ? 1 : odd && one_in(self, 4) ? 0 : h;
            pairs[k] = k && odd && places[0] < 0.5 ? (sg_pair){0} : (sg_pair){g * weight, h * weight};
        }
        add_row(self, (size_t)((sorted ? places[0] : random_unit(random)) * (double)self->n_workers), places,
                pairs);
    }
}

static void draw_node(node *self, kind what, uint64_t seed)
{
    *self = (node){{seed}};
    /* With many, the search sums some summaries before the last has come, and may ask for rounded bins. */
    bool is_large = one_in(self, 8);
    self->n_workers = 1 + random_below(&self->random, is_large ? MAX_WORKERS : 8);
    draw_rules(self, what);
    draw_features(self, what);
    draw_rows(self, is_large && one_in(self, 2) ? 3000 : pow(2000, random_unit(&self->random)));
    bool is_root = one_in(self, 4);
    for (size_t k = 0; k < self->rules.shape.n_outputs && !is_root; k++) {
        sg_pair total = sg_join_limbs(self->rules.shape, self->totals[self->n_workers], k, 1);
        self->mean_gradients[k] = (float)(total.g / (total.h + 1e-3));
    }
}

static sg_search_result search_in_full(node *self)
{
    sg_search_result result = {self->n_rows[self->n_workers], .best.score = -INFINITY,
                               .sums = self->totals[self->n_workers]};
    sg_search_result_set_total(&result, self->rules.shape);
    sg_search search = {
        &self->rules, &result, SG_CPU_PORTABLE,
        sg_pool_alloc(&self->pool, sg_search_scratch_bytes(&self->layout, self->n_planes), 1)};
    for (const sg_section *section = self->layout.sections;
         section < self->layout.sections + self->layout.n_sections; section++)
        sg_search_section(&search, section, slots_of(self, self->n_workers, section, 0),
                          self->layout.n_slots);
    return result;
}

typedef struct {
    size_t n_bytes, n_fetches, n_rounded_fetches;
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
                                size_t plane, int thread, size_t *stride)
{
    (void)thread;
    (void)place;
    const holder *from = context;
    *stride = sg_section_stride(section);
    return slots_of(from->self, from->worker, section, plane) + lane;
}

static sg_search_result search_by_summaries(node *self, sg_cpu_level cpu, cost *spent)
{
    sg_summary_scope scope = {&self->layout,        self->rules.shape, 1,  &self->rules, &(uint32_t){0},
                              self->mean_gradients, self->quanta,      cpu};
    sg_summary_search *summaries;
    sg_buf request = {0}, answer = {0};
    assert_ok(sg_summary_search_new(scope.layout, scope.shape, 1, 1, &summaries, &test_error));
    sg_summary_search_start(summaries, scope, 0, 1);
    for (size_t worker = 0; worker < self->n_workers; worker++) {
        for (const sg_section *section = self->layout.sections + self->layout.n_sections;
             section-- > self->layout.sections;)
            sg_write_section_summary(&scope,
                                     &(sg_section_view){0, self->n_rows[worker], self->totals[worker],
                                                        section, slots_of(self, worker, section, 0),
                                                        self->layout.n_slots},
                                     &answer);
        sg_pack_finish(&answer);
        merge(summaries, false, &answer, spent);
    }
    for (bool is_done = false; !is_done; spent->n_fetches += !is_done) {
        request.size = 0;
        assert_ok(sg_summary_search_request_bins(summaries, &request, &is_done, &test_error));
        spent->n_rounded_fetches += request.data[0];
        for (size_t worker = 0; worker < self->n_workers && !is_done; worker++) {
            sg_cursor in = sg_cursor_of(sg_buf_bytes(&request));
            assert_ok(sg_write_requested_bins(
                &scope, (sg_bin_source){find_bins, &(holder){self, worker}, self->totals[worker]},
                (sg_team){1}, &in, &answer, &test_error));
            merge(summaries, true, &answer, spent);
        }
    }
    sg_search_result result = *sg_summary_search_results(summaries);
    result.sums = sg_pool_copy(&self->pool, result.sums, 2 * self->n_planes, sizeof *result.sums);
    sg_summary_search_free(summaries);
    sg_buf_release(&request);
    sg_buf_release(&answer);
    return result;
}

static bool is_same_split(const node *self, const sg_search_result *a, const sg_search_result *b)
{
    bool is_same = a->best.score == b->best.score && a->best.feature == b->best.feature &&
                   a->best.rank == b->best.rank && a->best.left.g == b->best.left.g &&
                   a->best.left.h == b->best.left.h;
    for (size_t i = 0; self->n_planes > 1 && i < 2 * self->n_planes; i++)
        is_same &= a->sums[i].g == b->sums[i].g && a->sums[i].h == b->sums[i].h;
    return is_same && (!self->bins[a->best.feature].is_category ||
                       (a->best.n_codes == b->best.n_codes &&
                        !memcmp(a->best.codes, b->best.codes, a->best.n_codes * sizeof *a->best.codes)));
}

/* Returns whether it splits. */
static bool check_node(node *self, sg_cpu_level cpu, cost *spent, uint64_t seed)
{
    sg_search_result found = search_by_summaries(self, cpu, spent), full = search_in_full(self);
    double to_beat = sg_score_to_beat(&self->rules, &full);
    ck_assert_msg(
        full.best.score > to_beat ? is_same_split(self, &found, &full) : !(found.best.score > to_beat),
        "seed %d: %.17g at %u/%u, but a full search has %.17g at %u/%u", (int)seed, found.best.score,
        found.best.feature, found.best.rank, full.best.score, full.best.feature, full.best.rank);
    ck_assert_uint_le(spent->n_fetches, 2 + spent->n_rounded_fetches);
    return full.best.score > to_beat;
}

START_TEST(summaries_lead_to_the_split_of_a_full_search)
{
    static node self;
    uint64_t n_trials = getenv("SG_SEARCH_TRIALS") ? strtoull(getenv("SG_SEARCH_TRIALS"), NULL, 10) : 1200;
    size_t n_splits = 0, n_second_fetches = 0, n_rounded_fetches = 0;
    for (uint64_t trial = 0; trial < n_trials; trial++) {
        cost spent = {0};
        uint64_t seed = trial + n_trials * (uint64_t)_i;
        draw_node(&self, trial % N_KINDS, seed);
        n_splits += check_node(&self, _i, &spent, seed);
        n_second_fetches += spent.n_fetches - spent.n_rounded_fetches == 2;
        n_rounded_fetches += spent.n_rounded_fetches;
        sg_pool_release(&self.pool);
    }
    ck_assert_uint_gt(n_splits, n_trials / 3);
    ck_assert_uint_gt(n_second_fetches, 0);
    ck_assert_uint_gt(n_rounded_fetches, 0);
}
END_TEST

START_TEST(it_takes_a_small_part_of_the_bytes)
{
    static const struct {
        sg_leaf_shape shape;
        size_t n_features, n_workers, least_saving;
        bool are_categories;
    } cases[N_KINDS] = {
        [NUMBERS] = {{1}, MAX_FEATURES, 2, 30},
        [CATEGORIES] = {{1}, 24, 4, 2, true},
        [VECTORS] = {{3}, 24, 8, 10},
        [LIMBS] = {{1, .n_lower_limbs = 1}, 24, 2, 10},
    };
    static node self;
    self = (node){
        {1}, .params = {.max_category_set = 128, .min_category_rows = 10}, .n_workers = cases[_i].n_workers};
    for (size_t f = 0; f < MAX_FEATURES; f++)
        self.bins[f] = (sg_feature_bins){cases[_i].are_categories, .n_bins = 256, .n_uncommon = 1};
    for (size_t plane = 0; plane < MAX_PLANES; plane++)
        self.quanta[plane] = _i == LIMBS && !plane ? (sg_pair){4, 4} : (sg_pair){0x1p-32, 0x1p-32};
    self.rules =
        (sg_node_rules){{0, 1, 1, -INFINITY, INFINITY, true}, .params = &self.params, cases[_i].shape};
    lay_out(&self, cases[_i].n_features);
    for (size_t row = 0; row < 10000; row++) {
        double places[MAX_FEATURES];
        sg_pair pairs[MAX_OUTPUTS] = {0};
        for (size_t f = 0; f < self.layout.n_features; f++)
            places[f] = random_unit(&self.random);
        for (size_t k = 0; k < MAX_OUTPUTS; k++)
            pairs[k] = (sg_pair){random_between(&self.random, -1, 1) + 0.3 * (places[k] - 0.5),
                                 random_between(&self.random, 0.2, 0.3)};
        add_row(&self, row % self.n_workers, places, pairs);
    }
    cost spent = {0};
    sg_buf whole = {0};
    ck_assert(check_node(&self, sg_cpu_supported(), &spent, 1));
    for (size_t worker = 0; worker < self.n_workers; worker++)
        for (size_t plane = 0; plane < self.n_planes; plane++)
            sg_pack[SG_CPU_PORTABLE](self.histograms[worker] + plane * self.layout.n_slots,
                                     self.layout.n_slots, self.quanta[plane], &whole);
    ck_assert_uint_lt(spent.n_bytes, whole.size / cases[_i].least_saving);
    sg_buf_release(&whole);
    sg_pool_release(&self.pool);
}
END_TEST

void add_tests(TCase *tests)
{
    add_level_test(tests, summaries_lead_to_the_split_of_a_full_search);
    tcase_add_loop_test(tests, it_takes_a_small_part_of_the_bytes, 0, N_KINDS);
}
