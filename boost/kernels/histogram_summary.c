/* Makes a histogram's summary, adds summaries up, and bounds the splits from their sum.
 * docs/internals/split-search.md derives the bound, and the constants below. */
#include "boost/kernels/histogram_summary.h"

/* How far a cell's box is widened, in units: half a unit for rounding the excess, half for rounding that of
 * the missing values, and 0.01 for floating point. */
#define SLACK_UNITS 1.01
/* The least unit, as a share of |mean gradient| times the hessians. It keeps the floating-point error of the
 * excess, which cancellation does not shrink, within that 0.01. */
#define LEAST_RELATIVE_UNIT 0x1p-30
/* In quanta, so that a unit is a normal float. */
#define LEAST_UNIT 0x1p-8
#define GREATEST_UNIT 0x1p126

enum {
    STEP_BITS = 10,
    STEP_MASK = (1 << STEP_BITS) - 1,
    MOST_UNITS = STEP_MASK / 2 - 1,
    REACH_BITS = 5,
    REACH_MASK = (1 << REACH_BITS) - 1,
    RISE_AT = STEP_BITS,
    FALL_AT = RISE_AT + REACH_BITS,
    WEIGHT_AT = FALL_AT + REACH_BITS,
    UNIT_DROPPED_BITS = 52 - 7,
};

/* A tiny float is the top bits of the double x + offset, counted from those of the offset, so that steps are
 * even below the offset and relative above it. */
typedef struct {
    double offset;
    int dropped_bits;
} tiny_format;

static const tiny_format reach_format = {8, 50}, weight_format = {64, 46};

SG_INLINE uint64_t to_tiny(double x, tiny_format format, bool upward)
{
    uint64_t above = sg_double_bits(x + format.offset) - sg_double_bits(format.offset);
    return (above + (upward ? (1ULL << format.dropped_bits) - 1 : 0)) >> format.dropped_bits;
}

SG_INLINE double from_tiny(uint64_t code, tiny_format format)
{
    return sg_double_of_bits((code << format.dropped_bits) + sg_double_bits(format.offset)) - format.offset;
}

SG_INLINE double greater(double a, double b)
{
    return a > b ? a : b;
}

SG_INLINE double lesser(double a, double b)
{
    return a < b ? a : b;
}

/* gcc would otherwise jam two turns of a loop into the lanes inside it, and fall back to vectors of two. */
SG_INLINE void keep_iterations_apart(void)
{
    __asm__ volatile("");
}

/* Follows the excess through a cell's bins, from `start`, where the last cell ended. */
SG_INLINE void trace_cell(const sg_pair *slots, size_t n_bins, double mean_gradient, const double *start,
                          sg_summary_cell *out)
{
    sg_summary_cell cell;
    SG_EACH_LANE (lane) {
        cell.end[lane] = cell.least[lane] = cell.most[lane] = start[lane];
        cell.weight[lane] = 0;
    }
    for (const sg_pair *row = slots; row < slots + n_bins * SG_LANES; row += SG_LANES) {
        keep_iterations_apart();
        SG_EACH_LANE (lane) {
            cell.end[lane] += row[lane].g - mean_gradient * row[lane].h;
            cell.weight[lane] += row[lane].h;
            cell.least[lane] = lesser(cell.least[lane], cell.end[lane]);
            cell.most[lane] = greater(cell.most[lane], cell.end[lane]);
        }
    }
    *out = cell;
}

SG_INLINE uint64_t nearest_whole(double x)
{
    return sg_double_bits(x + 0x1.8p52);
}

SG_INLINE void summarize(const sg_pair *slots, const sg_summary_frame *frame, sg_histogram_summary *out)
{
    const sg_cells *cells = frame->cells;
    sg_summary_cell traced[1 + SG_MAX_CELLS];
    double span[SG_LANES], weight[SG_LANES], per_unit[SG_LANES], per_quantum = 1 / frame->quantum.h;
    SG_EACH_LANE (lane)
        traced->end[lane] = span[lane] = weight[lane] = 0;
    for (size_t c = 0; c < cells->count; c++) {
        sg_summary_cell *cell = &traced[c + 1];
        trace_cell(slots + (size_t)cells->edges[c] * SG_LANES, cells->edges[c + 1] - cells->edges[c],
                   frame->mean_gradient, traced[c].end, cell);
        SG_EACH_LANE (lane) {
            span[lane] = greater(span[lane], greater(cell->most[lane], -cell->least[lane]));
            weight[lane] += cell->weight[lane];
        }
    }
    SG_EACH_LANE (lane) {
        double unit = greater(span[lane] * (1.0 / MOST_UNITS),
                              fabs(frame->mean_gradient) * weight[lane] * LEAST_RELATIVE_UNIT);
        uint64_t bits = sg_double_bits(sg_clamp(unit / frame->quantum.g, LEAST_UNIT, GREATEST_UNIT));
        out->units[lane] = sg_double_of_bits(((bits >> UNIT_DROPPED_BITS) + 1) << UNIT_DROPPED_BITS);
        per_unit[lane] = 1 / (out->units[lane] * frame->quantum.g);
    }
    for (size_t c = 0; c < cells->count; c++) {
        const sg_summary_cell *cell = &traced[c + 1];
        SG_EACH_LANE (lane) {
            double start = traced[c].end[lane], end = cell->end[lane], scale = per_unit[lane];
            double rise = cell->most[lane] - greater(start, end),
                   fall = lesser(start, end) - cell->least[lane];
            /* Rows without weight must leave a mark too, however small their step. */
            rise = cell->weight[lane] > 0 ? rise : cell->most[lane] - cell->least[lane];
            uint64_t step = (nearest_whole(end * scale) - nearest_whole(start * scale)) & STEP_MASK;
            out->words[c * SG_LANES + lane] = step | to_tiny(rise * scale, reach_format, true) << RISE_AT |
                                              to_tiny(fall * scale, reach_format, true) << FALL_AT |
                                              to_tiny(cell->weight[lane] * per_quantum, weight_format, false)
                                                  << WEIGHT_AT;
        }
    }
}
SG_KERNEL(sg_summarize_kernel, sg_summarize, summarize,
          (const sg_pair *slots, const sg_summary_frame *frame, sg_histogram_summary *out),
          (slots, frame, out));

/* The value of the low STEP_BITS, with a sign. */
SG_INLINE double signed_units(uint64_t steps)
{
    const uint64_t half = STEP_MASK / 2 + 1;
    return sg_double_of_bits(((steps + half) & STEP_MASK) | sg_double_bits(0x1p52)) - (0x1p52 + (double)half);
}

SG_INLINE void add_as(sg_summary_sum *restrict sum, const bool is_first, const sg_histogram_summary *summary,
                      const sg_summary_frame *frame)
{
    const sg_cells *cells = frame->cells;
    double units[SG_LANES], last_end[SG_LANES], quantum = frame->quantum.h;
    uint64_t steps[SG_LANES];
    SG_EACH_LANE (lane) {
        units[lane] = summary->units[lane] * frame->quantum.g;
        last_end[lane] = 0;
        steps[lane] = 0;
        sum->units[lane] = (is_first ? 0 : sum->units[lane]) + units[lane];
    }
    for (size_t c = 0; c < cells->count; c++) {
        keep_iterations_apart();
        /* The only split in a cell of one bin is at its end. */
        double is_wide = cells->edges[c + 1] - cells->edges[c] > 1;
        sg_summary_cell *cell = &sum->cells[c];
        SG_EACH_LANE (lane) {
            uint64_t word = summary->words[c * SG_LANES + lane];
            steps[lane] += word;
            double end = signed_units(steps[lane]), start = end + is_wide * (last_end[lane] - end);
            double most = greater(start, end) + from_tiny(word >> RISE_AT & REACH_MASK, reach_format);
            double least = lesser(start, end) - from_tiny(word >> FALL_AT & REACH_MASK, reach_format);
            double weight = from_tiny(word >> WEIGHT_AT, weight_format) * quantum;
            last_end[lane] = end;
            cell->end[lane] = (is_first ? 0 : cell->end[lane]) + end * units[lane];
            cell->least[lane] = (is_first ? 0 : cell->least[lane]) + least * units[lane];
            cell->most[lane] = (is_first ? 0 : cell->most[lane]) + most * units[lane];
            cell->weight[lane] = (is_first ? 0 : cell->weight[lane]) + weight;
        }
    }
}

SG_INLINE void add_summary(sg_summary_sum *sum, bool is_first, const sg_histogram_summary *summary,
                           const sg_summary_frame *frame)
{
    is_first ? add_as(sum, true, summary, frame) : add_as(sum, false, summary, frame);
}
SG_KERNEL(sg_add_summary_kernel, sg_add_summary, add_summary,
          (sg_summary_sum * sum, bool is_first, const sg_histogram_summary *summary,
           const sg_summary_frame *frame),
          (sum, is_first, summary, frame));

/* Estimates the score of the split at a cell's end. It errs on the low side: by `slack` in the excess, and in
 * the weight by all that rounding may have lost. */
SG_INLINE double guess_at(const sg_lanes *node, bool plain, double mean_gradient, double excess, double slack,
                          double lightest, double heaviest, double slope)
{
    double h = sg_clamp(node->total.h / 2, lightest, heaviest);
    double g = excess - sg_clamp(excess, -slack, slack) + mean_gradient * h;
    double score = sg_split_score(&node->rule, plain, g, h, node->total, slope);
    return lesser(lightest, node->total.h - heaviest) >= node->rule.min_weight ? score : -INFINITY;
}

SG_INLINE void bound_as(const sg_summary_sum *sum, const sg_summary_frame *frame, const sg_lanes *lanes,
                        double *restrict bounds, sg_lane_bounds *out, const bool plain, const bool missing)
{
    const sg_cells *cells = frame->cells;
    const sg_lanes node = *lanes;
    const double mean_gradient = frame->mean_gradient;
    sg_lane_bounds by_lane;
    double before[SG_LANES], lost[SG_LANES];
    SG_EACH_LANE (lane) {
        by_lane.likely[lane] = by_lane.highest[lane] = -INFINITY;
        before[lane] = 0;
        lost[lane] = node.total.h;
    }
    for (size_t c = 0; c < cells->count; c++)
        SG_EACH_LANE (lane)
            lost[lane] -= sum->cells[c].weight[lane];
    for (size_t c = 0; c < cells->count; c++) {
        const sg_summary_cell *cell = &sum->cells[c];
        double is_wide = cells->edges[c + 1] - cells->edges[c] > 1, is_head = c == 0;
        SG_EACH_LANE (lane) {
            double slack = SLACK_UNITS * sum->units[lane], slope = node.slopes[lane];
            double end = cell->end[lane], least = cell->least[lane], most = cell->most[lane];
            double through = before[lane] + cell->weight[lane], heaviest = through + lost[lane];
            sg_box left = {least - slack, most + slack, through - is_wide * cell->weight[lane], heaviest};
            double bound = sg_bound_box(&node, plain, mean_gradient, left);
            double likely = guess_at(&node, plain, mean_gradient, end, slack, through, heaviest, slope);
            if (missing) {
                double excess = sum->cells->end[lane], weight = sum->cells->weight[lane];
                sg_box right = {left.least - excess, left.most - excess, left.lightest - weight,
                                heaviest - weight};
                bound = greater(bound, sg_bound_box(&node, plain, mean_gradient, right));
                likely = greater(likely, guess_at(&node, plain, mean_gradient, end - excess, slack,
                                                  through - weight, heaviest - weight, slope));
            }
            bound = is_head + cell->weight[lane] + (most - least) > 0 ? bound : -INFINITY;
            bounds[c * SG_LANES + lane] = bound;
            by_lane.highest[lane] = greater(by_lane.highest[lane], bound);
            by_lane.likely[lane] = greater(by_lane.likely[lane], likely);
            before[lane] = through;
        }
    }
    *out = by_lane;
}

SG_INLINE void bound_summary(const sg_summary_sum *sum, const sg_summary_frame *frame, const sg_lanes *node,
                             double *bounds, sg_lane_bounds *by_lane)
{
    bool missing = false;
    for (size_t lane = 0; lane < SG_LANES; lane++)
        missing |= sum->cells->end[lane] != 0 || sum->cells->weight[lane] != 0;
    if (!node->rule.plain)
        bound_as(sum, frame, node, bounds, by_lane, false, true);
    else if (missing)
        bound_as(sum, frame, node, bounds, by_lane, true, true);
    else
        bound_as(sum, frame, node, bounds, by_lane, true, false);
}
SG_KERNEL(sg_bound_summary_kernel, sg_bound_summary, bound_summary,
          (const sg_summary_sum *sum, const sg_summary_frame *frame, const sg_lanes *node, double *bounds,
           sg_lane_bounds *by_lane),
          (sum, frame, node, bounds, by_lane));
