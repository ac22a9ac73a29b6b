/* The thresholds that a node tries under --random-thresholds: evenly spaced bins, from a random first one.
 * They follow from the node's key and the feature alone, so every search of the node agrees on them. */
#ifndef SG_BOOST_SPLITS_RANDOM_THRESHOLDS_H
#define SG_BOOST_SPLITS_RANDOM_THRESHOLDS_H

#include "boost/splits/search.h"
#include "common/base/hash.h"

/* Each is the last bin that goes left. Bin 0, which parts missing values from numbers, is always tried. */
typedef struct {
    uint32_t first, step, end;
} sg_thresholds;

static inline sg_thresholds sg_draw_thresholds(const sg_node_rules *rules, uint32_t feature)
{
    uint32_t n_cuts = rules->bins[feature].n_bins - 2,
             step = SG_MAX(SG_CEIL_DIV(n_cuts, (uint32_t)rules->params->random_thresholds), 1);
    /* The key's own stream samples the node's features, and that of its complement gives its children's. */
    uint64_t draw = sg_draw(sg_draw(~rules->key, 2), feature);
    return (sg_thresholds){1 + (uint32_t)((draw >> 32) * step >> 32), step, n_cuts + 1};
}

/* The one after a bin that is tried. UINT32_MAX if there is none. */
static inline uint32_t sg_next_threshold(sg_thresholds thresholds, uint32_t bin)
{
    uint32_t next = bin ? bin + thresholds.step : thresholds.first;
    return next < thresholds.end ? next : UINT32_MAX;
}

#endif
