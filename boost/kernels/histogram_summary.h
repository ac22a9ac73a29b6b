/* The summary of eight numeric features' histogram: a few bits for each cell of neighbouring bins, from which
 * follows a bound on every split in the cell. Summaries of different rows add up.
 *
 * It traces the *excess* of a split: the gradients that go left, less the node's mean gradient times their
 * hessians. That stays near 0 unless the split is good, so few bits describe it. Missing values, which are
 * cell 0, count as going left. See docs/internals/split-search.md. */
#ifndef SG_BOOST_KERNELS_HISTOGRAM_SUMMARY_H
#define SG_BOOST_KERNELS_HISTOGRAM_SUMMARY_H

#include "boost/kernels/split_scan.h"

/* With fewer bins a summary saves too little. */
enum { SG_MAX_CELLS = 25, SG_MIN_SUMMARIZED_BINS = 16 };

/* Cell c has the bins from edges[c] up to edges[c + 1]. */
typedef struct {
    uint32_t count;
    uint16_t edges[SG_MAX_CELLS + 1];
} sg_cells;

/* What all workers of a node agree on, for one output. */
typedef struct {
    const sg_cells *cells;
    sg_pair quantum;
    double mean_gradient;
} sg_summary_frame;

/* One worker's summary. The excess is told in 32 levels, a unit apart. A lane's head has, from its low bits
 * up:
 *
 *   5 bits    the level at which the excess is 0
 *   12        the unit in quanta, as a float
 *   7         the exponent of a power of two that is above every cell's hessians, in quanta
 *
 * and each cell's word has:
 *
 *   5 and 5   the levels above and below the excess of all its splits, each xor that of the cell before
 *   6         its hessians, rounded down; 0 only if it has no rows
 *
 * So most cells without rows are 0. Both are as wide as a double, for the vectors' sake. */
enum { SG_SUMMARY_HEAD_BYTES = 3, SG_SUMMARY_WORD_BYTES = 2 };
typedef struct {
    _Alignas(64) uint64_t heads[SG_LANES];
    uint64_t words[SG_MAX_CELLS * SG_LANES];
} sg_histogram_summary;

/* One cell of a sum of summaries. */
typedef struct {
    _Alignas(64) double least[SG_LANES]; /* Of the excess. */
    double most[SG_LANES];
    double through[SG_LANES];  /* No more than the hessians of this cell and those before it. */
    double has_rows[SG_LANES]; /* 0 if it has none. */
} sg_summary_cell;

typedef void sg_summarize_kernel(const sg_pair *slots, const sg_summary_frame *frame,
                                 sg_histogram_summary *out);
extern sg_summarize_kernel *const sg_summarize[SG_N_CPU_LEVELS];

/* With `is_first` it sets the sum instead. */
typedef void sg_add_summary_kernel(sg_summary_cell *sum, bool is_first, const sg_histogram_summary *summary,
                                   const sg_summary_frame *frame);
extern sg_add_summary_kernel *const sg_add_summary[SG_N_CPU_LEVELS];

/* A node whose score is the sum of its outputs' scores. With several outputs or limbs, L2 must be above 0. */
typedef struct {
    sg_leaf_rule rule;
    size_t n_outputs;
    const sg_pair *totals;
    bool has_limbs; /* They were joined, so sums are not exact. */
    double slopes[SG_LANES];
    double excess_doubt; /* A guess takes this share of a cell's range off the middle of it. */
    bool counts_repeats; /* Not every split is tried, so one that repeats an earlier one may be the best. */
} sg_bounded_node;

typedef struct {
    double likely[SG_LANES];  /* A score that the best split probably reaches. */
    double highest[SG_LANES]; /* Of the bounds. */
} sg_lane_bounds;

/* bounds[cell * SG_LANES + lane] is, but for rounding, at least the score of each split whose last left bin
 * is in that cell. Splits that only repeat one of a lower rank need not be counted. `sums` is by output and
 * cell. */
typedef void sg_bound_summary_kernel(const sg_bounded_node *node, const sg_cells *cells,
                                     const sg_summary_cell *sums, const float *mean_gradients, double *bounds,
                                     sg_lane_bounds *by_lane);
extern sg_bound_summary_kernel *const sg_bound_summary[SG_N_CPU_LEVELS];

/* The same for one split in each lane, whose left sums are within errors[output] of left[output * SG_LANES +
 * lane]. It only raises what *by_lane has. */
typedef void sg_bound_rounded_kernel(const sg_bounded_node *node, const sg_pair *left, const sg_pair *errors,
                                     sg_lane_bounds *by_lane);
extern sg_bound_rounded_kernel *const sg_bound_rounded[SG_N_CPU_LEVELS];

#endif
