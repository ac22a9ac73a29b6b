/* Makes a histogram's summary, adds summaries up, and bounds the splits from their sum.
 * docs/internals/split-search.md derives the bound, and the constants below. */
#include "boost/kernels/histogram_summary.h"

#include <float.h>

/* How far each worker's range of the excess is widened, for floating point. */
#define SLACK_UNITS 0.01
/* The least unit, as a share of |mean gradient| times the hessians. It keeps the floating-point error of the
 * excess, which cancellation does not shrink, within that slack. */
#define LEAST_RELATIVE_UNIT 0x1p-30
/* In quanta. */
#define LEAST_UNIT 0x1p-8
#define GREATEST_UNIT 0x1p119
/* Rounding outward at both ends adds up to two levels. */
#define MOST_UNITS 29.99
/* How far the hessians of joined limbs are widened, as a share of the node's. */
#define JOINED_SLACK 0x1p-40
/* A guess moves the hessians by this share of the lighter side's. */
#define WEIGHT_DOUBT 0.04

enum {
    LEVEL_BITS = 5,
    LEVEL_MASK = (1 << LEVEL_BITS) - 1,
    WEIGHT_AT = 2 * LEVEL_BITS,
    LEVELS_MASK = (1 << WEIGHT_AT) - 1,
    N_WEIGHT_CODES = 64,
    UNIT_BITS = 12,
    UNIT_DROPPED_BITS = 52 - 5,
    TOP_AT = LEVEL_BITS + UNIT_BITS,
    GREATEST_TOP = 127,
};

/* gcc would otherwise jam two turns of a loop into the lanes inside it, and fall back to vectors of two. */
SG_INLINE void keep_iterations_apart(void)
{
    __asm__ volatile("");
}

/* A cell's hessians are coded by about the fourth root of their share of 2^top, so that heavy cells get fine
 * steps and light ones still count. A double's bits stand in for its logarithm, which makes decoding exact.
 */
SG_INLINE uint64_t power_bits(uint64_t top)
{
    return sg_double_bits(1) + (top << 52);
}

SG_INLINE uint64_t to_weight_code(double quanta, uint64_t top)
{
    uint64_t below = power_bits(top) - sg_double_bits(fabs(quanta));
    double root = sg_double_of_bits(sg_double_bits(N_WEIGHT_CODES) - (below + 3) / 4);
    return (uint32_t)(int32_t)SG_MAX(root, 1);
}

SG_INLINE double whole_to_double(uint64_t whole)
{
    return sg_double_of_bits(whole | sg_double_bits(0x1p52)) - 0x1p52;
}

SG_INLINE double from_weight_code(uint64_t code, uint64_t top)
{
    uint64_t bits =
        power_bits(top) - 4 * (sg_double_bits(N_WEIGHT_CODES) - sg_double_bits(whole_to_double(code)));
    /* Code 1 stands for all that is less, and a part of a quantum would make sums inexact. */
    uint64_t is_whole = ((int64_t)code > 1) & ((int64_t)bits >= (int64_t)sg_double_bits(1));
    return sg_double_of_bits(bits & -is_whole);
}

SG_INLINE double unit_of(uint64_t head)
{
    return sg_double_of_bits(((head >> LEVEL_BITS & ((1 << UNIT_BITS) - 1)) << UNIT_DROPPED_BITS) +
                             sg_double_bits(LEAST_UNIT));
}

typedef struct {
    _Alignas(64) double end[SG_LANES];
    double least[SG_LANES], most[SG_LANES], weight[SG_LANES];
} traced_cell;

/* Follows the excess through a cell's bins, from `start`, where the last cell ended. */
SG_INLINE void trace_cell(const sg_pair *slots, size_t n_bins, double mean_gradient, const double *start,
                          traced_cell *out)
{
    traced_cell cell;
    SG_EACH_LANE (lane) {
        cell.end[lane] = start[lane];
        cell.least[lane] = INFINITY;
        cell.most[lane] = -INFINITY;
        cell.weight[lane] = 0;
    }
    for (const sg_pair *row = slots; row < slots + n_bins * SG_LANES; row += SG_LANES) {
        keep_iterations_apart();
        SG_EACH_LANE (lane) {
            cell.end[lane] += row[lane].g - mean_gradient * row[lane].h;
            cell.weight[lane] += row[lane].h;
            cell.least[lane] = SG_MIN(cell.least[lane], cell.end[lane]);
            cell.most[lane] = SG_MAX(cell.most[lane], cell.end[lane]);
        }
    }
    *out = cell;
}

/* Plus a constant, which differences lose. */
SG_INLINE uint64_t nearest_whole(double x)
{
    return sg_double_bits(x + 0x1.8p52);
}

SG_INLINE void summarize(const sg_pair *slots, const sg_summary_frame *frame, sg_histogram_summary *out)
{
    const sg_cells *cells = frame->cells;
    traced_cell traced[1 + SG_MAX_CELLS];
    double least[SG_LANES], most[SG_LANES], weight[SG_LANES], heaviest[SG_LANES], per_unit[SG_LANES];
    double per_quantum = 1 / frame->quantum.h;
    uint64_t lowest[SG_LANES], tops[SG_LANES], last_levels[SG_LANES];
    SG_EACH_LANE (lane)
        traced->end[lane] = least[lane] = most[lane] = weight[lane] = heaviest[lane] = 0;
    for (size_t c = 0; c < cells->count; c++) {
        traced_cell *cell = &traced[c + 1];
        trace_cell(slots + (size_t)cells->edges[c] * SG_LANES, cells->edges[c + 1] - cells->edges[c],
                   frame->mean_gradient, traced[c].end, cell);
        SG_EACH_LANE (lane) {
            least[lane] = SG_MIN(least[lane], cell->least[lane]);
            most[lane] = SG_MAX(most[lane], cell->most[lane]);
            heaviest[lane] = SG_MAX(heaviest[lane], cell->weight[lane]);
            weight[lane] += cell->weight[lane];
        }
    }
    SG_EACH_LANE (lane) {
        double unit = SG_MAX((most[lane] - least[lane]) * (1 / MOST_UNITS),
                             fabs(frame->mean_gradient) * weight[lane] * LEAST_RELATIVE_UNIT);
        uint64_t bits = sg_double_bits(sg_clamp(unit / frame->quantum.g, LEAST_UNIT, GREATEST_UNIT));
        uint64_t head = (((bits - sg_double_bits(LEAST_UNIT)) >> UNIT_DROPPED_BITS) + 1) << LEVEL_BITS;
        per_unit[lane] = 1 / (unit_of(head) * frame->quantum.g);
        lowest[lane] = nearest_whole(least[lane] * per_unit[lane] - 0.5);
        tops[lane] = (sg_double_bits(SG_MAX(heaviest[lane] * per_quantum, 0.5)) - sg_double_bits(0.5)) >> 52;
        uint64_t zero = nearest_whole(0) - lowest[lane];
        out->heads[lane] = zero | head | tops[lane] << TOP_AT;
        last_levels[lane] = zero | zero << LEVEL_BITS;
    }
    for (size_t c = 0; c < cells->count; c++) {
        keep_iterations_apart();
        const traced_cell *cell = &traced[c + 1];
        SG_EACH_LANE (lane) {
            uint64_t levels = (nearest_whole(cell->most[lane] * per_unit[lane] + 0.5) - lowest[lane]) |
                              (nearest_whole(cell->least[lane] * per_unit[lane] - 0.5) - lowest[lane])
                                  << LEVEL_BITS;
            /* Rows without weight must leave a mark too. */
            double start = traced[c].end[lane];
            double mark =
                cell->weight[lane] + fabs(cell->most[lane] - start) + fabs(cell->least[lane] - start);
            uint64_t code = to_weight_code(cell->weight[lane] * per_quantum, tops[lane]);
            out->words[c * SG_LANES + lane] = (levels ^ last_levels[lane]) | (mark > 0 ? code : 0)
                                                                                 << WEIGHT_AT;
            last_levels[lane] = levels;
        }
    }
}
SG_KERNEL(sg_summarize_kernel, sg_summarize, summarize,
          (const sg_pair *slots, const sg_summary_frame *frame, sg_histogram_summary *out),
          (slots, frame, out));

SG_INLINE void add_as(sg_summary_cell *restrict sum, const bool is_first, const sg_histogram_summary *summary,
                      const sg_summary_frame *frame)
{
    double units[SG_LANES], zeros[SG_LANES], through[SG_LANES], quantum = frame->quantum.h;
    uint64_t levels[SG_LANES], tops[SG_LANES];
    SG_EACH_LANE (lane) {
        uint64_t head = summary->heads[lane], zero = head & LEVEL_MASK;
        units[lane] = unit_of(head) * frame->quantum.g;
        zeros[lane] = whole_to_double(zero);
        levels[lane] = zero | zero << LEVEL_BITS;
        tops[lane] = head >> TOP_AT & GREATEST_TOP;
        through[lane] = 0;
    }
    for (size_t c = 0, n_cells = frame->cells->count; c < n_cells; c++) {
        keep_iterations_apart();
        sg_summary_cell *cell = &sum[c];
        SG_EACH_LANE (lane) {
            uint64_t word = summary->words[c * SG_LANES + lane];
            levels[lane] ^= word & LEVELS_MASK;
            double most = whole_to_double(levels[lane] & LEVEL_MASK) - zeros[lane] + SLACK_UNITS;
            double least = whole_to_double(levels[lane] >> LEVEL_BITS) - zeros[lane] - SLACK_UNITS;
            through[lane] += from_weight_code(word >> WEIGHT_AT, tops[lane]) * quantum;
            cell->least[lane] = (is_first ? 0 : cell->least[lane]) + least * units[lane];
            cell->most[lane] = (is_first ? 0 : cell->most[lane]) + most * units[lane];
            cell->through[lane] = (is_first ? 0 : cell->through[lane]) + through[lane];
            cell->has_rows[lane] = (is_first ? 0 : cell->has_rows[lane]) + whole_to_double(word >> WEIGHT_AT);
        }
    }
}

SG_INLINE void add_summary(sg_summary_cell *sum, bool is_first, const sg_histogram_summary *summary,
                           const sg_summary_frame *frame)
{
    is_first ? add_as(sum, true, summary, frame) : add_as(sum, false, summary, frame);
}
SG_KERNEL(sg_add_summary_kernel, sg_add_summary, add_summary,
          (sg_summary_cell * sum, bool is_first, const sg_histogram_summary *summary,
           const sg_summary_frame *frame),
          (sum, is_first, summary, frame));

/* A bound and a guess for some splits in each lane, summed over the outputs. */
typedef struct {
    _Alignas(64) double bound[SG_LANES];
    double likely[SG_LANES];
    double lightest[2][SG_LANES], heaviest[2][SG_LANES]; /* Of the left and the right child. */
} scores;

/* The first output sets the sum: clearing it beforehand takes a sixth of the time. */
SG_INLINE void add_to(double *sum, bool is_first, double term)
{
    *sum = is_first ? term : *sum + term;
}

/* The least weight of a child limits the sum of the outputs' hessians, and not each. */
SG_INLINE sg_lanes output_of(const sg_bounded_node *node, size_t output)
{
    sg_lanes one = {.total = node->totals[output], node->rule};
    one.rule.min_weight = node->n_outputs > 1 || node->has_limbs ? 0 : one.rule.min_weight;
    return one;
}

SG_INLINE void add_box(scores *sum, bool is_first, size_t lane, const sg_lanes *output, bool plain,
                       double mean_gradient, sg_box box)
{
    add_to(&sum->bound[lane], is_first, sg_bound_box(output, plain, mean_gradient, box));
    add_to(&sum->lightest[0][lane], is_first, box.lightest);
    add_to(&sum->lightest[1][lane], is_first, output->total.h - box.heaviest);
    add_to(&sum->heaviest[0][lane], is_first, box.heaviest);
    add_to(&sum->heaviest[1][lane], is_first, output->total.h - box.lightest);
}

SG_INLINE double bound_in(const scores *sum, size_t lane, double min_weight)
{
    return SG_MIN(sum->heaviest[0][lane], sum->heaviest[1][lane]) >= min_weight ? sum->bound[lane]
                                                                                : -INFINITY;
}

SG_INLINE double likely_in(const scores *sum, size_t lane, double min_weight)
{
    return SG_MIN(sum->lightest[0][lane], sum->lightest[1][lane]) >= min_weight ? sum->likely[lane]
                                                                                : -INFINITY;
}

/* Guesses the score of a split in the middle of a cell, and errs on the low side: the excess is moved toward
 * 0 by a share of its range, and the hessians toward half of the node's. */
SG_INLINE double guess_in(const sg_lanes *output, bool plain, double mean_gradient, sg_box box, double h,
                          double slope, double excess_doubt)
{
    double half = output->total.h / 2, excess = (box.least + box.most) / 2,
           reach = excess_doubt * (box.most - box.least);
    h = SG_MIN(h, output->total.h);
    double doubt = WEIGHT_DOUBT * (half - fabs(h - half));
    h = sg_clamp(half, h - doubt, h + doubt);
    return sg_split_score(&output->rule, plain, excess - sg_clamp(excess, -reach, reach) + mean_gradient * h,
                          h, output->total, slope);
}

static const sg_summary_cell no_cell;

/* Adds one output's share of a cell's scores. `taken_off` is the missing values' cell if they go right. */
SG_INLINE void add_cell(scores *restrict sum, bool is_first, const sg_bounded_node *node,
                        const sg_lanes *output, bool plain, double mean_gradient, const sg_cells *cells,
                        const sg_summary_cell *first, size_t c, const sg_summary_cell *taken_off)
{
    const sg_summary_cell *cell = first + c, *last = first + cells->count - 1;
    /* The only split in a cell of one bin is at its end. */
    const sg_summary_cell *before = cells->edges[c + 1] - cells->edges[c] > 1 ? cell - 1 : cell;
    double total = output->total.h, slack = node->has_limbs ? JOINED_SLACK * total : 0;
    SG_EACH_LANE (lane) {
        double lightest = before->through[lane] - taken_off->through[lane],
               through = cell->through[lane] - taken_off->through[lane];
        double told = last->through[lane];
        sg_box box = {cell->least[lane] - taken_off->most[lane], cell->most[lane] - taken_off->least[lane],
                      lightest - slack, through + (total - told) + slack};
        add_box(sum, is_first, lane, output, plain, mean_gradient, box);
        double middle = (lightest + through) / 2 * (total / SG_MAX(told, total / 2 + DBL_MIN));
        add_to(&sum->likely[lane], is_first,
               guess_in(output, plain, mean_gradient, box, middle, node->slopes[lane], node->excess_doubt));
    }
}

SG_INLINE void bound_cells(const sg_bounded_node *node, const sg_cells *cells, const sg_summary_cell *sums,
                           const float *mean_gradients, double *restrict bounds, sg_lane_bounds *out,
                           const bool plain)
{
    bool has_missing = node->has_limbs;
    for (size_t k = 0; k < node->n_outputs; k++)
        for (size_t lane = 0; lane < SG_LANES; lane++)
            has_missing |= sums[k * cells->count].has_rows[lane] > 0;
    sg_lane_bounds by_lane;
    SG_EACH_LANE (lane)
        by_lane.likely[lane] = by_lane.highest[lane] = -INFINITY;
    for (size_t c = 0; c < cells->count; c++, bounds += SG_LANES) {
        /* A joined sum may hide its lightest rows. */
        double has_rows[SG_LANES], is_kept = node->has_limbs || node->counts_repeats;
        SG_EACH_LANE (lane) {
            has_rows[lane] = is_kept;
            bounds[lane] = -INFINITY;
        }
        for (size_t k = 0; k < node->n_outputs; k++)
            SG_EACH_LANE (lane)
                has_rows[lane] += sums[k * cells->count + c].has_rows[lane];
        for (int missing_right = 0; missing_right <= (has_missing && c); missing_right++) {
            scores sum;
            for (size_t k = 0; k == 0 || k < node->n_outputs; k++) {
                const sg_summary_cell *first = sums + k * cells->count;
                sg_lanes output = output_of(node, k);
                add_cell(&sum, k == 0, node, &output, plain, mean_gradients[k], cells, first, c,
                         missing_right ? first : &no_cell);
            }
            SG_EACH_LANE (lane) {
                double bound = has_rows[lane] > 0 ? bound_in(&sum, lane, node->rule.min_weight) : -INFINITY;
                double likely = has_rows[lane] > 0 ? likely_in(&sum, lane, node->rule.min_weight) : -INFINITY;
                bounds[lane] = SG_MAX(bounds[lane], bound);
                by_lane.highest[lane] = SG_MAX(by_lane.highest[lane], bound);
                by_lane.likely[lane] = SG_MAX(likely, by_lane.likely[lane]);
            }
        }
    }
    *out = by_lane;
}

SG_INLINE void bound_summary(const sg_bounded_node *node, const sg_cells *cells, const sg_summary_cell *sums,
                             const float *mean_gradients, double *bounds, sg_lane_bounds *by_lane)
{
    const sg_bounded_node own = *node;
    sg_bounded_node scalar = *node; /* With constants, so that the loops over outputs go. */
    scalar.n_outputs = 1;
    scalar.has_limbs = false;
    if (own.rule.plain && own.n_outputs == 1 && !own.has_limbs)
        bound_cells(&scalar, cells, sums, mean_gradients, bounds, by_lane, true);
    else if (own.rule.plain)
        bound_cells(&own, cells, sums, mean_gradients, bounds, by_lane, true);
    else
        bound_cells(&own, cells, sums, mean_gradients, bounds, by_lane, false);
}
SG_KERNEL(sg_bound_summary_kernel, sg_bound_summary, bound_summary,
          (const sg_bounded_node *node, const sg_cells *cells, const sg_summary_cell *sums,
           const float *mean_gradients, double *bounds, sg_lane_bounds *by_lane),
          (node, cells, sums, mean_gradients, bounds, by_lane));

/* A box this small is nearly flat, so the score is about as far below that at its middle as the bound is
 * above. */
SG_INLINE void bound_rounded_as(const sg_bounded_node *node, const sg_pair *left, const sg_pair *errors,
                                sg_lane_bounds *restrict by_lane, const bool plain)
{
    scores sum = {{0}};
    for (size_t k = 0; k < node->n_outputs; k++, left += SG_LANES) {
        sg_lanes output = output_of(node, k);
        sg_pair error = errors[k];
        SG_EACH_LANE (lane) {
            double g = left[lane].g, h = left[lane].h;
            add_box(&sum, k == 0, lane, &output, plain, 0,
                    (sg_box){g - error.g, g + error.g, h - error.h, h + error.h});
            add_to(&sum.likely[lane], k == 0,
                   sg_split_score(&output.rule, plain, g, sg_clamp(h, 0, output.total.h), output.total,
                                  node->slopes[lane]));
        }
    }
    SG_EACH_LANE (lane) {
        double bound = bound_in(&sum, lane, node->rule.min_weight),
               middle = likely_in(&sum, lane, node->rule.min_weight);
        double likely = middle > -INFINITY ? 2 * middle - bound : -INFINITY;
        by_lane->highest[lane] = SG_MAX(by_lane->highest[lane], bound);
        by_lane->likely[lane] = SG_MAX(likely, by_lane->likely[lane]);
    }
}

SG_INLINE void bound_rounded(const sg_bounded_node *node, const sg_pair *left, const sg_pair *errors,
                             sg_lane_bounds *by_lane)
{
    const sg_bounded_node own = *node;
    own.rule.plain ? bound_rounded_as(&own, left, errors, by_lane, true)
                   : bound_rounded_as(&own, left, errors, by_lane, false);
}
SG_KERNEL(sg_bound_rounded_kernel, sg_bound_rounded, bound_rounded,
          (const sg_bounded_node *node, const sg_pair *left, const sg_pair *errors, sg_lane_bounds *by_lane),
          (node, left, errors, by_lane));
