/* Features that are stored as their rank among cuts, and thresholds in the terms of the input. */
#include <string.h>

#include "data/schema/schema.h"

uint32_t sg_feature_rank(const sg_feature *feature, sg_amount value)
{
    const sg_amount *last = feature->cuts;
    for (uint32_t n_left = feature->n_cuts; n_left > 1; n_left -= n_left / 2)
        last += sg_amount_below(value, last[n_left / 2]) ? 0 : n_left / 2;
    return (uint32_t)(last - feature->cuts) + !sg_amount_below(value, *last);
}

sg_status sg_schema_set_cuts(sg_schema *schema, size_t index, const sg_amount *cuts, size_t n_cuts,
                             sg_error *err)
{
    sg_feature *feature = &schema->features[index];
    if (n_cuts > SG_MAX_FEATURE_CUTS)
        return sg_fail(err, SG_ELIMIT, "a feature may have %d cuts", SG_MAX_FEATURE_CUTS);
    if (!(feature->cuts = sg_pool_copy(&schema->pool, cuts, n_cuts, sizeof *cuts)))
        return sg_fail_memory(err);
    feature->n_cuts = (uint32_t)n_cuts;
    feature->offset = 0;
    feature->zero_rank = n_cuts ? sg_feature_rank(feature, (sg_amount){0}) : 0;
    return SG_OK;
}

/* Doubles, numbered in their order. */
static double double_at(int64_t number)
{
    uint64_t bits = number < 0 ? (uint64_t)-number | (uint64_t)1 << 63 : (uint64_t)number;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

sg_amount sg_feature_boundary(const sg_feature *feature, float threshold)
{
    if (feature->n_cuts) {
        double rank = ceil((double)threshold) + feature->zero_rank;
        return rank < 1                 ? (sg_amount){-INFINITY}
               : rank > feature->n_cuts ? (sg_amount){INFINITY}
                                        : feature->cuts[(size_t)rank - 1];
    }
    static const int64_t infinity = (int64_t)0x7ff << 52;
    int64_t below = -infinity, at_least = infinity;
    while (below + 1 < at_least) {
        int64_t middle = below + (int64_t)(((uint64_t)at_least - (uint64_t)below) / 2);
        *(sg_feature_store(feature, (sg_amount){double_at(middle)}) < threshold ? &below : &at_least) =
            middle;
    }
    return (sg_amount){double_at(at_least)};
}
