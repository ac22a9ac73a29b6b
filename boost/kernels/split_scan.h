/* Split search over eight numeric features at once, one in each vector lane.
 * Their histogram is laid out [bin][lane], and bin 0 holds the missing values. */
#ifndef SG_BOOST_KERNELS_SPLIT_SCAN_H
#define SG_BOOST_KERNELS_SPLIT_SCAN_H

#include "boost/kernels/gain.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared. */
#define SG_EACH_LANE(lane) _Pragma("omp simd") for (size_t lane = 0; lane < SG_LANES; lane++)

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

typedef struct {
    double score;
    uint32_t n_bins;
    sg_pair left;
} sg_run_split;

/* The first of the best splits that send `start` left, with some first of up to 255 bins that follow it in
 * one feature. The score is -INFINITY if it is below `to_reach`. `node` needs no slots, and one slope. */
typedef void sg_scan_run_kernel(const sg_lanes *node, sg_pair start, const sg_pair *bins, size_t n_bins,
                                double to_reach, sg_run_split *best);
extern sg_scan_run_kernel *const sg_scan_run[SG_N_CPU_LEVELS];

/* Each lane's sum over all bins. */
typedef void sg_sum_lanes_kernel(const sg_pair *slots, size_t n_bins, sg_pair *out);
extern sg_sum_lanes_kernel *const sg_sum_lanes[SG_N_CPU_LEVELS];

#endif
