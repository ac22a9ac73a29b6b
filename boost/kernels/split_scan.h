/* Split search over eight numeric features at once, one in each vector lane.
 * Their histogram is laid out [bin][lane], and bin 0 holds the missing values. */
#ifndef SG_BOOST_KERNELS_SPLIT_SCAN_H
#define SG_BOOST_KERNELS_SPLIT_SCAN_H

#include "boost/kernels/gain.h"
#include "common/base/memory.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared. */
#define SG_EACH_LANE(lane) _Pragma("omp simd") for (size_t lane = 0; lane < SG_LANES; lane++)

typedef struct {
    const sg_pair *slots;
    size_t n_bins;
    sg_pair total;
    sg_leaf_rule rule;
    double slopes[SG_LANES];
} sg_lanes;

/* Limits on some splits' left sums: on the excess, which is g - mean_gradient * h, and on h. */
typedef struct {
    double least, most, lightest, heaviest;
} sg_box;

SG_INLINE double sg_bound_edge(const sg_lanes *node, bool plain, double mean_gradient, sg_box in, double h)
{
    sg_leaf_rule any_weight = node->rule;
    any_weight.min_weight = -INFINITY;
    double low = sg_split_score(&any_weight, plain, in.least + mean_gradient * h, h, node->total, 0);
    double high = sg_split_score(&any_weight, plain, in.most + mean_gradient * h, h, node->total, 0);
    return SG_MAX(low, high);
}

/* The score is convex, so over a box it is greatest at a corner. The box is first cut down to the hessians
 * that are allowed. Slopes only forbid splits, so the bound ignores them. */
SG_INLINE double sg_bound_box(const sg_lanes *node, bool plain, double mean_gradient, sg_box in)
{
    double lightest = SG_MAX(in.lightest, node->rule.min_weight),
           heaviest = SG_MIN(in.heaviest, node->total.h - node->rule.min_weight);
    double light = sg_bound_edge(node, plain, mean_gradient, in, lightest),
           heavy = sg_bound_edge(node, plain, mean_gradient, in, heaviest);
    return lightest <= heaviest ? SG_MAX(light, heavy) : -INFINITY;
}

/* Scoring a bin costs several times as much as adding it up. So the bins after bin 0 are cut into runs, and
 * only those are scored whose bound reaches the best score so far. */
enum { SG_RUN_BINS = 15, SG_MOST_RUNS = 255 / SG_RUN_BINS };

typedef struct {
    _Alignas(64) double g[SG_LANES]; /* The sums of the earlier runs. */
    double h[SG_LANES];
    double bounds[SG_LANES]; /* Of the splits from that before its first bin to that after its last. */
    double highest;
} sg_run;

/* Fills in the runs, and the sums of one more. */
typedef void sg_bound_runs_kernel(const sg_lanes *lanes, sg_run runs[SG_MOST_RUNS + 1]);
extern sg_bound_runs_kernel *const sg_bound_runs[SG_N_CPU_LEVELS];

/* Lowers a run's bounds to its best scores. `last_left` is the bin before its first. */
typedef void sg_score_run_kernel(const sg_lanes *lanes, size_t last_left, sg_run *run);
extern sg_score_run_kernel *const sg_score_run[SG_N_CPU_LEVELS];

typedef struct {
    double score;
    uint32_t n_bins;
    sg_pair left;
} sg_run_split;

/* Up to 255 bins in a row of one feature, and what goes left before them. */
typedef struct {
    sg_pair start;
    const sg_pair *bins;
    size_t stride, n_bins;
    double slope;
} sg_bin_run;

/* The first of the best splits that send the start left, with some first of the bins. The score is -INFINITY
 * if it is below `to_reach`. `node` needs no slots and no slopes. */
typedef void sg_scan_run_kernel(const sg_lanes *node, const sg_bin_run *run, double to_reach,
                                sg_run_split *best);
extern sg_scan_run_kernel *const sg_scan_run[SG_N_CPU_LEVELS];

/* Each lane's sum over all bins. */
typedef void sg_sum_lanes_kernel(const sg_pair *slots, size_t n_bins, sg_pair *out);
extern sg_sum_lanes_kernel *const sg_sum_lanes[SG_N_CPU_LEVELS];

#endif
