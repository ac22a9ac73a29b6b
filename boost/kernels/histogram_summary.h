/* The summary of eight numeric features' histogram: a few bits for each cell of neighbouring bins, from which
 * follows a bound on every split in the cell. Summaries of different rows add up.
 *
 * It traces the *excess* of a split: the gradients that go left, less the node's mean gradient times their
 * hessians. That stays near 0 unless the split is good, so few bits describe it. Missing values, which are
 * cell 0, count as going left. See docs/internals/split-search.md. */
#ifndef SG_BOOST_KERNELS_HISTOGRAM_SUMMARY_H
#define SG_BOOST_KERNELS_HISTOGRAM_SUMMARY_H

#include "boost/kernels/split_scan.h"

enum { SG_MAX_CELLS = 25 };

/* Cell c has the bins from edges[c] up to edges[c + 1]. */
typedef struct {
    uint32_t count;
    uint16_t edges[SG_MAX_CELLS + 1];
} sg_cells;

/* What all workers of a node agree on. */
typedef struct {
    const sg_cells *cells;
    sg_pair quantum;
    double mean_gradient;
} sg_summary_frame;

/* One worker's summary. A word is 0 for a cell without rows, and otherwise has, from its low bits up:
 *
 *   10 bits   the step in excess from the last cell's end to this one's, in the lane's units
 *   5 and 5   how far the excess rises above and falls below both ends, as tiny floats that are rounded up
 *   12        the cell's hessians in quanta, as a float that is rounded down */
typedef struct {
    _Alignas(64) double units[SG_LANES];     /* In quanta. Each fits the upper half of a float. */
    uint64_t words[SG_MAX_CELLS * SG_LANES]; /* As wide as a double, for the vectors' sake. */
} sg_histogram_summary;

typedef struct {
    _Alignas(64) double end[SG_LANES];
    double least[SG_LANES], most[SG_LANES], weight[SG_LANES];
} sg_summary_cell;

/* An excess is off by half of the units at most, and a weight is no more than the truth. */
typedef struct {
    double units[SG_LANES];
    sg_summary_cell cells[SG_MAX_CELLS];
} sg_summary_sum;

typedef void sg_summarize_kernel(const sg_pair *slots, const sg_summary_frame *frame,
                                 sg_histogram_summary *out);
extern sg_summarize_kernel *const sg_summarize[SG_N_CPU_LEVELS];

/* With `is_first` it sets the sum instead. */
typedef void sg_add_summary_kernel(sg_summary_sum *sum, bool is_first, const sg_histogram_summary *summary,
                                   const sg_summary_frame *frame);
extern sg_add_summary_kernel *const sg_add_summary[SG_N_CPU_LEVELS];

typedef struct {
    double likely[SG_LANES];  /* About the best score of a split between cells. */
    double highest[SG_LANES]; /* Of the bounds. */
} sg_lane_bounds;

/* bounds[cell * SG_LANES + lane] is, but for rounding, at least the score of each split whose last left bin
 * is in that cell. Splits that only repeat one of a lower rank are not counted. `node` needs no slots. */
typedef void sg_bound_summary_kernel(const sg_summary_sum *sum, const sg_summary_frame *frame,
                                     const sg_lanes *node, double *bounds, sg_lane_bounds *by_lane);
extern sg_bound_summary_kernel *const sg_bound_summary[SG_N_CPU_LEVELS];

#endif
