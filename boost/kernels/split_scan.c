/* Scores every threshold of numeric features, by running sums over their bins. */
#include "boost/kernels/split_scan.h"

SG_INLINE bool has_missing(const sg_pair *slots)
{
    bool any = false;
    for (size_t lane = 0; lane < SG_LANES; lane++)
        any |= slots[lane].g != 0 || slots[lane].h != 0;
    return any;
}

SG_INLINE void keep_better(sg_lane_splits *best, size_t lane, double score, double rank)
{
    best->ranks[lane] = score > best->scores[lane] ? rank : best->ranks[lane];
    best->scores[lane] = score > best->scores[lane] ? score : best->scores[lane];
}

SG_INLINE void scan_as(const sg_lanes *lanes, sg_lane_splits *out, const bool plain, const bool missing)
{
    const sg_lanes in = *lanes;
    sg_lane_splits best;
    double g[SG_LANES], h[SG_LANES], missing_g[SG_LANES], missing_h[SG_LANES], rank = 0;
    SG_EACH_LANE (lane) {
        g[lane] = h[lane] = 0;
        missing_g[lane] = in.slots[lane].g;
        missing_h[lane] = in.slots[lane].h;
        best.scores[lane] =
            sg_split_score(&in.rule, plain, missing_g[lane], missing_h[lane], in.total, in.slopes[lane]);
        best.ranks[lane] = 1;
    }
    for (size_t bin = 1; bin < in.n_bins; bin++) {
        const sg_pair *row = in.slots + bin * SG_LANES;
        rank += 2;
        SG_EACH_LANE (lane) {
            g[lane] += row[lane].g;
            h[lane] += row[lane].h;
            keep_better(&best, lane,
                        sg_split_score(&in.rule, plain, g[lane], h[lane], in.total, in.slopes[lane]), rank);
            if (missing) {
                double with_g = g[lane] + missing_g[lane], with_h = h[lane] + missing_h[lane];
                keep_better(&best, lane,
                            sg_split_score(&in.rule, plain, with_g, with_h, in.total, in.slopes[lane]),
                            rank + 1);
            }
        }
    }
    *out = best;
}

SG_INLINE void scan_lanes(const sg_lanes *lanes, sg_lane_splits *best)
{
    bool missing = has_missing(lanes->slots);
    if (lanes->rule.plain)
        missing ? scan_as(lanes, best, true, true) : scan_as(lanes, best, true, false);
    else
        missing ? scan_as(lanes, best, false, true) : scan_as(lanes, best, false, false);
}
SG_KERNEL(sg_scan_lanes_kernel, sg_scan_lanes, scan_lanes, (const sg_lanes *lanes, sg_lane_splits *best),
          (lanes, best));

SG_INLINE void scan_run_as(const sg_lanes *lanes, sg_pair left, const sg_pair *bins, size_t n_bins,
                           double to_reach, sg_run_split *best, const bool plain)
{
    const sg_lanes node = *lanes;
    _Alignas(64) sg_pair sums[256];
    _Alignas(64) double scores[256];
    size_t n_padded = (n_bins / SG_LANES + 1) * SG_LANES;
    sums[0] = left;
    for (size_t i = 0; i < n_bins; i++)
        sums[i + 1] = left = sg_pair_add(left, bins[i]);
    for (size_t i = n_bins + 1; i < n_padded; i++)
        sums[i] = left;
    uint64_t n_reaching = 0;
#pragma omp simd reduction(+ : n_reaching)
    for (size_t i = 0; i < n_padded; i++) {
        scores[i] = sg_split_score(&node.rule, plain, sums[i].g, sums[i].h, node.total, node.slopes[0]);
        n_reaching += scores[i] >= to_reach;
    }
    *best = (sg_run_split){-INFINITY};
    for (uint32_t i = 0; n_reaching && i <= n_bins; i++)
        if (scores[i] > best->score)
            *best = (sg_run_split){scores[i], i, sums[i]};
}

SG_INLINE void scan_run(const sg_lanes *node, sg_pair start, const sg_pair *bins, size_t n_bins,
                        double to_reach, sg_run_split *best)
{
    if (node->rule.plain)
        scan_run_as(node, start, bins, n_bins, to_reach, best, true);
    else
        scan_run_as(node, start, bins, n_bins, to_reach, best, false);
}
SG_KERNEL(sg_scan_run_kernel, sg_scan_run, scan_run,
          (const sg_lanes *node, sg_pair start, const sg_pair *bins, size_t n_bins, double to_reach,
           sg_run_split *best),
          (node, start, bins, n_bins, to_reach, best));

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
