#include "common/kernels/scan.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared. */
#define EACH_LANE(lane) _Pragma("omp simd") for (size_t lane = 0; lane < SG_LANES; lane++)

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
    EACH_LANE (lane) {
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
        EACH_LANE (lane) {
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

SG_INLINE void sum_cell(const sg_pair *slots, size_t n_bins, sg_pair *cell, sg_lane_ranges *out)
{
    sg_lane_ranges ranges = {{0}, {0}};
    double g[SG_LANES] = {0}, h[SG_LANES] = {0};
    for (size_t bin = 0; bin < n_bins; bin++) {
        EACH_LANE (lane) {
            ranges.least[lane] = g[lane] < ranges.least[lane] ? g[lane] : ranges.least[lane];
            ranges.most[lane] = g[lane] > ranges.most[lane] ? g[lane] : ranges.most[lane];
            g[lane] += slots[bin * SG_LANES + lane].g;
            h[lane] += slots[bin * SG_LANES + lane].h;
        }
    }
    EACH_LANE (lane) {
        cell[lane].g = g[lane];
        cell[lane].h = h[lane];
    }
    *out = ranges;
}

SG_INLINE void coarsen(const sg_pair *slots, const uint16_t *edges, size_t n_cells, sg_pair *cells,
                       sg_lane_ranges *ranges)
{
    for (size_t c = 0; c < n_cells; c++)
        sum_cell(slots + (size_t)edges[c] * SG_LANES, edges[c + 1] - edges[c], cells + c * SG_LANES,
                 ranges + c);
}
SG_KERNEL(sg_coarsen_kernel, sg_coarsen, coarsen,
          (const sg_pair *slots, const uint16_t *edges, size_t n_cells, sg_pair *cells,
           sg_lane_ranges *ranges),
          (slots, edges, n_cells, cells, ranges));

SG_INLINE double greater(double a, double b)
{
    return a > b ? a : b;
}

/* The score is convex, so over a box of left sums it is greatest at a corner. The box is first cut down to
 * the hessians that are allowed. Slopes only forbid splits, so the bound ignores them. */
SG_INLINE double bound_box(const sg_lanes *in, bool plain, double g, double h, double least, double most,
                           double cell_h)
{
    sg_leaf_rule rule = in->rule;
    double lightest = greater(h, rule.min_weight),
           heaviest = -greater(-(h + cell_h), rule.min_weight - in->total.h);
    rule.min_weight = -INFINITY;
    double bound = greater(greater(sg_split_score(&rule, plain, g + least, lightest, in->total, 0),
                                   sg_split_score(&rule, plain, g + most, lightest, in->total, 0)),
                           greater(sg_split_score(&rule, plain, g + least, heaviest, in->total, 0),
                                   sg_split_score(&rule, plain, g + most, heaviest, in->total, 0)));
    return lightest <= heaviest ? bound : -INFINITY;
}

SG_INLINE void bound_as(const sg_lanes *cells, const sg_lane_ranges *ranges, double *bounds, const bool plain,
                        const bool missing)
{
    const sg_lanes in = *cells;
    double g[SG_LANES] = {0}, h[SG_LANES] = {0};
    for (size_t cell = 1; cell < in.n_bins; cell++) {
        const sg_pair *row = in.slots + cell * SG_LANES;
        EACH_LANE (lane) {
            double least = ranges[cell].least[lane], most = ranges[cell].most[lane], cell_h = row[lane].h;
            double bound = bound_box(&in, plain, g[lane], h[lane], least, most, cell_h);
            if (missing)
                bound = greater(bound, bound_box(&in, plain, g[lane] + in.slots[lane].g,
                                                 h[lane] + in.slots[lane].h, least, most, cell_h));
            /* Splits inside an empty cell repeat the one at its start. */
            bounds[cell * SG_LANES + lane] = cell_h + (most - least) > 0 ? bound : -INFINITY;
            g[lane] += row[lane].g;
            h[lane] += cell_h;
        }
    }
}

SG_INLINE void bound_cells(const sg_lanes *cells, const sg_lane_ranges *ranges, double *bounds)
{
    bool missing = has_missing(cells->slots);
    if (cells->rule.plain)
        missing ? bound_as(cells, ranges, bounds, true, true) : bound_as(cells, ranges, bounds, true, false);
    else
        bound_as(cells, ranges, bounds, false, true);
}
SG_KERNEL(sg_bound_cells_kernel, sg_bound_cells, bound_cells,
          (const sg_lanes *cells, const sg_lane_ranges *ranges, double *bounds), (cells, ranges, bounds));
