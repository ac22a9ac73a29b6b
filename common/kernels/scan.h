/* Split search over eight numeric features at once, one in each vector lane.
 * Their histogram is laid out [bin][lane], and bin 0 holds the missing values. */
#ifndef SG_KERNELS_SCAN_H
#define SG_KERNELS_SCAN_H

#include "common/kernels/gain.h"

typedef struct {
    const sg_pair *slots;
    size_t n_bins;
    sg_pair total;
    sg_leaf_rule rule;
    double slopes[SG_LANES];
} sg_lanes;

/* A split's rank is twice its last left bin, plus 1 if missing values go left. */
typedef struct {
    double scores[SG_LANES], ranks[SG_LANES];
} sg_lane_splits;

/* Each lane's best split; of equal ones, that of the lowest rank. */
typedef void sg_scan_lanes_kernel(const sg_lanes *lanes, sg_lane_splits *best);
extern sg_scan_lanes_kernel *const sg_scan_lanes[SG_N_CPU_LEVELS];

/* The least and greatest running gradient sum between the bins of a cell, counted from the cell's start. */
typedef struct {
    double least[SG_LANES], most[SG_LANES];
} sg_lane_ranges;

/* Cell c is the sum of the bins from edges[c] up to edges[c + 1]. */
typedef void sg_coarsen_kernel(const sg_pair *slots, const uint16_t *edges, size_t n_cells, sg_pair *cells,
                               sg_lane_ranges *ranges);
extern sg_coarsen_kernel *const sg_coarsen[SG_N_CPU_LEVELS];

/* For a histogram of cells: bounds[cell * SG_LANES + lane] is at least the score of any split inside that
 * cell, but for rounding. */
typedef void sg_bound_cells_kernel(const sg_lanes *cells, const sg_lane_ranges *ranges, double *bounds);
extern sg_bound_cells_kernel *const sg_bound_cells[SG_N_CPU_LEVELS];

#endif
