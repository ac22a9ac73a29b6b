/* --sampling gradient: minimal variance sampling. A row is drawn with a chance in proportion to the size of
 * its gradients, up to 1, and then counts as the inverse of that chance, so sums keep their expectation.
 *
 * The scale at which the chances average --subsample comes from counts of the rows by size. Counts add up in
 * any order, so every cluster finds the same scale. */
#ifndef SG_BOOST_GRADIENT_SIZES_H
#define SG_BOOST_GRADIENT_SIZES_H

#include "common/base/exp_log.h"
#include "model/params.h"

/* A cell is a quarter of a power of two: the top bits of a float that is not negative. */
enum { SG_SIZE_CELL_SHIFT = 21, SG_N_SIZE_CELLS = 1 << (31 - SG_SIZE_CELL_SHIFT) };

/* Starts as {0}. */
typedef struct {
    uint64_t counts[SG_N_SIZE_CELLS];
} sg_gradient_sizes;

static inline void sg_gradient_sizes_add(sg_gradient_sizes *sizes, float size)
{
    sizes->counts[sg_float_bits(size) >> SG_SIZE_CELL_SHIFT & (SG_N_SIZE_CELLS - 1)]++;
}

void sg_gradient_sizes_write(const sg_gradient_sizes *sizes, sg_buf *out);
void sg_gradient_sizes_merge_from(sg_gradient_sizes *sizes, sg_cursor *in);
/* The size from which on a row is always drawn. Above 0. */
float sg_gradient_sizes_scale(const sg_gradient_sizes *sizes, const sg_params *params);

static inline bool sg_samples_by_gradient(const sg_params *params)
{
    return params->subsample < 1 && sg_sampling_of(params) == SG_SAMPLING_GRADIENT;
}

/* The most that a drawn row counts. Rows that are fitted well still need their hessians in the sums. */
static inline float sg_most_sample_weight(const sg_params *params)
{
    return (float)(4 / params->subsample);
}

#endif
