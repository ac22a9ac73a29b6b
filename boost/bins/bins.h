/* A feature's bins. Bin 0 holds missing values. A number's bin is 1 more than the number of cuts at or
 * below it; a category's is its code plus 1. */
#ifndef SG_BOOST_BINS_BINS_H
#define SG_BOOST_BINS_BINS_H

#include <float.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool is_category, has_missing;
    uint32_t n_bins; /* With bin 0. */
    uint32_t common_bin;
    uint64_t n_uncommon; /* Training rows outside the common bin. With none, the feature is of no use. */
    float *cuts;         /* n_bins - 2 of them, for numbers. */
    /* NULL unless its categories are ordered by their label means: see boost/labels/label_means.h. */
    uint16_t *mean_order; /* The codes, by rising mean. */
    uint8_t *mean_bins;
} sg_feature_bins;

/* Numbers below this are those in the bins up to `bin`. */
static inline float sg_bins_threshold(const sg_feature_bins *bins, uint32_t bin)
{
    return bin == 0 ? -FLT_MAX : bin + 1 >= bins->n_bins ? FLT_MAX : bins->cuts[bin - 1];
}

#endif
