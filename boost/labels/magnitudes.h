/* How far apart the labels or the weights lie, and how close together: this says how many digits training
 * needs. Partials merge in any order. */
#ifndef SG_BOOST_LABELS_MAGNITUDES_H
#define SG_BOOST_LABELS_MAGNITUDES_H

#include "common/base/bytes.h"

enum { SG_N_MAGNITUDES = 256, SG_SPREAD_SAMPLE = 256 };

/* Starts as {0}. */
typedef struct {
    uint64_t counts[SG_N_MAGNITUDES]; /* Of the values other than 0, by their exponent as a float32. */
    /* These are for labels alone. */
    double least, most;
    double largest_offset;
    /* The distinct values with the least hashes, by rising hash: a sample that no order of rows changes. */
    size_t n_sampled;
    double sample[SG_SPREAD_SAMPLE];
} sg_spread;

/* `weights` is NULL for n weights of 1. */
void sg_spread_add_weights(sg_spread *spread, const float *weights, size_t n);
/* Adds the labels less their offsets, but for rows of weight 0. Offsets and weights may be NULL. */
void sg_spread_add_labels(sg_spread *spread, const double *labels, const double *offsets,
                          const float *weights, size_t n);
void sg_spread_write(const sg_spread *spread, sg_buf *out);
/* Adds what sg_spread_write wrote. Malformed bytes fail the cursor. */
void sg_spread_merge_from(sg_spread *spread, sg_cursor *in);

/* The number of values other than 0. */
uint64_t sg_spread_count(const sg_spread *spread);
/* That quantile of their magnitudes, rounded down to a power of two. 0 if there are none. */
double sg_spread_magnitude(const sg_spread *spread, double quantile);
/* The least power of two such that the values up to twice that sum to `total`; else the greatest there is. */
double sg_spread_magnitude_reaching(const sg_spread *spread, double total);
/* The coarsest step that keeps the detail of every sizeable group of labels. With a centre that is not NaN,
 * as a share of the group's distance from it, and of the offsets. Infinite if there is no detail. */
double sg_spread_step(const sg_spread *spread, double centre);

#endif
