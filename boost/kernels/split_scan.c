/* Finds the best thresholds of numeric features, by running sums over their bins. */
#include "boost/kernels/split_scan.h"

#include <float.h>

#include "common/base/intrinsics.h"

/* The range of the excess in a run. */
typedef struct {
    _Alignas(64) double least[SG_LANES];
    double most[SG_LANES];
} excess_range;

/* Finds the run's range, and the sums of the next run. */
typedef void add_run_function(const sg_pair *slots, size_t n_bins, double mean, sg_run *run,
                              excess_range *out);

SG_INLINE void add_run_portable(const sg_pair *slots, size_t n_bins, double mean, sg_run *run,
                                excess_range *out)
{
    double g[SG_LANES], h[SG_LANES];
    SG_EACH_LANE (lane) {
        g[lane] = run->g[lane];
        h[lane] = run->h[lane];
        out->least[lane] = out->most[lane] = g[lane] - mean * h[lane];
    }
    for (const sg_pair *row = slots; row < slots + n_bins * SG_LANES; row += SG_LANES) {
        SG_EACH_LANE (lane) {
            g[lane] += row[lane].g;
            h[lane] += row[lane].h;
            double excess = g[lane] - mean * h[lane];
            out->least[lane] = SG_MIN(out->least[lane], excess);
            out->most[lane] = SG_MAX(out->most[lane], excess);
        }
    }
    memcpy(run[1].g, g, sizeof g);
    memcpy(run[1].h, h, sizeof h);
}

#ifdef __x86_64__
/* Unpacking pairs puts four lanes in the order 0, 2, 1, 3. The compiler would undo that for every bin. */
SG_AVX2 static inline __m256d swap_middle(__m256d lanes)
{
    return _mm256_permute4x64_pd(lanes, _MM_SHUFFLE(3, 1, 2, 0));
}

SG_AVX2 static inline void add_run_avx2(const sg_pair *slots, size_t n_bins, double mean, sg_run *run,
                                        excess_range *out)
{
    __m256d g[2], h[2], least[2], most[2];
    for (size_t half = 0; half < 2; half++) {
        g[half] = swap_middle(_mm256_load_pd(run->g + 4 * half));
        h[half] = swap_middle(_mm256_load_pd(run->h + 4 * half));
        least[half] = most[half] = g[half] - mean * h[half];
    }
    for (const sg_pair *row = slots; row < slots + n_bins * SG_LANES; row += SG_LANES) {
        for (size_t half = 0; half < 2; half++) {
            __m256d a = _mm256_loadu_pd(&row[4 * half].g), b = _mm256_loadu_pd(&row[4 * half + 2].g);
            g[half] += _mm256_unpacklo_pd(a, b);
            h[half] += _mm256_unpackhi_pd(a, b);
            __m256d excess = g[half] - mean * h[half];
            least[half] = _mm256_min_pd(least[half], excess);
            most[half] = _mm256_max_pd(most[half], excess);
        }
    }
    for (size_t half = 0; half < 2; half++) {
        _mm256_store_pd(run[1].g + 4 * half, swap_middle(g[half]));
        _mm256_store_pd(run[1].h + 4 * half, swap_middle(h[half]));
        _mm256_store_pd(out->least + 4 * half, swap_middle(least[half]));
        _mm256_store_pd(out->most + 4 * half, swap_middle(most[half]));
    }
}
#endif

/* docs/internals/split-search.md derives the bound and its margins. `mean` is G / (H + 2 * l2). */
SG_INLINE double bound_of(const sg_lanes *node, bool plain, double mean, sg_box in)
{
    const sg_leaf_rule *rule = &node->rule;
    double total = node->total.h, slack = 1e-14 * fabs(node->total.g);
    double above = in.most - mean * rule->l2, below = mean * rule->l2 - in.least;
    double excess = SG_MAX(above, below) + slack;
    double left = SG_MAX(in.lightest, rule->min_weight),
           right = SG_MAX(total - in.heaviest, rule->min_weight);
    double at_left = (left + rule->l2) * (total - left + rule->l2);
    double at_right = (right + rule->l2) * (total - right + rule->l2);
    double bound =
        mean * node->total.g + excess * excess * (total + 2 * rule->l2) / SG_MIN(at_left, at_right);
    double margin = 1e-13 * bound;
    if (!plain) { /* L1 and limits on the values only lower a score, but they may lower it by much. */
        double closer = sg_bound_box(node, false, mean,
                                     (sg_box){in.least - slack, in.most + slack, in.lightest, in.heaviest});
        bound = SG_MIN(closer, bound);
    }
    return SG_MIN(in.heaviest, total - left) >= rule->min_weight ? bound + margin : -INFINITY;
}

SG_INLINE bool has_missing(const sg_pair *slots)
{
    bool any = false;
    for (size_t lane = 0; lane < SG_LANES; lane++)
        any |= slots[lane].g != 0 || slots[lane].h != 0;
    return any;
}

SG_INLINE void bound_as(const sg_lanes *lanes, sg_run *restrict runs, add_run_function *add_run,
                        const bool plain, const bool missing)
{
    const sg_lanes node = *lanes;
    double mean = node.total.g / (node.total.h + 2 * node.rule.l2);
    SG_EACH_LANE (lane)
        runs->g[lane] = runs->h[lane] = 0;
    sg_run *run = runs;
    for (size_t bin = 1; bin < node.n_bins; bin += SG_RUN_BINS, run++) {
        excess_range range;
        add_run(node.slots + bin * SG_LANES, SG_MIN(node.n_bins - bin, SG_RUN_BINS), mean, run, &range);
        double highest = -INFINITY;
#pragma omp simd reduction(max : highest)
        for (size_t lane = 0; lane < SG_LANES; lane++) {
            sg_box box = {range.least[lane], range.most[lane], run->h[lane], run[1].h[lane]};
            double bound = bound_of(&node, plain, mean, box);
            if (missing) {
                double h = node.slots[lane].h, excess = node.slots[lane].g - mean * h;
                double with = bound_of(
                    &node, plain, mean,
                    (sg_box){box.least + excess, box.most + excess, box.lightest + h, box.heaviest + h});
                bound = SG_MAX(bound, with);
            }
            run->bounds[lane] = bound;
            highest = SG_MAX(highest, bound);
        }
        run->highest = highest;
    }
}

SG_INLINE void bound_runs(const sg_lanes *lanes, sg_run *runs, add_run_function *add_run)
{
    bool missing = has_missing(lanes->slots);
    if (lanes->rule.plain)
        missing ? bound_as(lanes, runs, add_run, true, true) : bound_as(lanes, runs, add_run, true, false);
    else
        missing ? bound_as(lanes, runs, add_run, false, true) : bound_as(lanes, runs, add_run, false, false);
}
SG_KERNEL_WITH(sg_bound_runs_kernel, sg_bound_runs, bound_runs,
               (const sg_lanes *lanes, sg_run runs[SG_MOST_RUNS + 1]), (lanes, runs), add_run_portable,
               add_run_avx2, add_run_avx2);

SG_INLINE void score_run_as(const sg_lanes *lanes, size_t last_left, sg_run *run, const bool plain,
                            const bool missing)
{
    const sg_lanes node = *lanes;
    double g[SG_LANES], h[SG_LANES], best[SG_LANES], missing_g[SG_LANES], missing_h[SG_LANES];
    SG_EACH_LANE (lane) {
        g[lane] = run->g[lane];
        h[lane] = run->h[lane];
        missing_g[lane] = node.slots[lane].g;
        missing_h[lane] = node.slots[lane].h;
        best[lane] = missing ? sg_split_score(&node.rule, plain, missing_g[lane] + g[lane],
                                              missing_h[lane] + h[lane], node.total, node.slopes[lane])
                             : -INFINITY;
    }
    for (size_t bin = last_left + 1; bin < SG_MIN(node.n_bins, last_left + 1 + SG_RUN_BINS); bin++) {
        const sg_pair *row = node.slots + bin * SG_LANES;
        SG_EACH_LANE (lane) {
            g[lane] += row[lane].g;
            h[lane] += row[lane].h;
            double score = sg_split_score(&node.rule, plain, g[lane], h[lane], node.total, node.slopes[lane]);
            if (missing) {
                double with = sg_split_score(&node.rule, plain, g[lane] + missing_g[lane],
                                             h[lane] + missing_h[lane], node.total, node.slopes[lane]);
                score = SG_MAX(with, score);
            }
            best[lane] = SG_MAX(score, best[lane]);
        }
    }
    memcpy(run->bounds, best, sizeof best);
}

SG_INLINE void score_run(const sg_lanes *lanes, size_t last_left, sg_run *run)
{
    bool missing = has_missing(lanes->slots);
    if (lanes->rule.plain)
        missing ? score_run_as(lanes, last_left, run, true, true)
                : score_run_as(lanes, last_left, run, true, false);
    else
        missing ? score_run_as(lanes, last_left, run, false, true)
                : score_run_as(lanes, last_left, run, false, false);
}
SG_KERNEL(sg_score_run_kernel, sg_score_run, score_run,
          (const sg_lanes *lanes, size_t last_left, sg_run *run), (lanes, last_left, run));

SG_INLINE void scan_run_as(const sg_lanes *node, const sg_bin_run *run, double to_reach, sg_run_split *best,
                           const bool plain)
{
    const sg_leaf_rule rule = node->rule;
    const sg_pair total = node->total;
    _Alignas(64) sg_pair sums[256];
    _Alignas(64) double scores[256];
    size_t n_bins = run->n_bins, n_padded = (n_bins / SG_LANES + 1) * SG_LANES;
    sg_pair left = sums[0] = run->start;
    for (size_t i = 0; i < n_bins; i++)
        sums[i + 1] = left = sg_pair_add(left, run->bins[i * run->stride]);
    for (size_t i = n_bins + 1; i < n_padded; i++)
        sums[i] = left;
    double highest = -INFINITY, slope = run->slope;
#pragma omp simd reduction(max : highest)
    for (size_t i = 0; i < n_padded; i++) {
        scores[i] = sg_split_score(&rule, plain, sums[i].g, sums[i].h, total, slope);
        highest = SG_MAX(scores[i], highest);
    }
    best->score = -INFINITY;
    if (highest < to_reach || highest <= -DBL_MAX) /* Clang starts the reduction there, not at -INFINITY. */
        return;
    uint32_t first = 0;
    while (scores[first] != highest)
        first++;
    *best = (sg_run_split){scores[first], first, sums[first]};
}

SG_INLINE void scan_run(const sg_lanes *node, const sg_bin_run *run, double to_reach, sg_run_split *best)
{
    node->rule.plain ? scan_run_as(node, run, to_reach, best, true)
                     : scan_run_as(node, run, to_reach, best, false);
}
SG_KERNEL(sg_scan_run_kernel, sg_scan_run, scan_run,
          (const sg_lanes *node, const sg_bin_run *run, double to_reach, sg_run_split *best),
          (node, run, to_reach, best));

SG_INLINE void sum_lanes(const sg_pair *slots, size_t n_bins, sg_pair *out)
{
    double sums[2 * SG_LANES] = {0};
    for (size_t bin = 0; bin < n_bins; bin++)
#pragma omp simd
        for (size_t i = 0; i < 2 * SG_LANES; i++)
            sums[i] += ((const double *)slots)[bin * 2 * SG_LANES + i];
    memcpy(out, sums, sizeof sums);
}
SG_KERNEL(sg_sum_lanes_kernel, sg_sum_lanes, sum_lanes, (const sg_pair *slots, size_t n_bins, sg_pair *out),
          (slots, n_bins, out));
