/* A weighted quantile summary in the manner of Greenwald and Khanna (2001), with the rank bounds that Chen
 * and Guestrin (2016) gave it for weights.
 *
 * The *gap* between two neighbouring entries is the most weight that may lie strictly between their values.
 * Merging two sketches adds their gaps and their weights alike, so it keeps every gap within epsilon of the
 * total; pruning drops an entry only if that still holds. The error is thus bounded whatever the order and
 * number of merges. What gives a sketch room to prune is input finer than itself. */
#ifndef SG_STATS_SKETCH_H
#define SG_STATS_SKETCH_H

#include <statgrove/stats.h>

#include "common/base/bytes.h"

enum { SG_MAX_QUANTILES = 1 << 20 };

/* Starts as {.epsilon = ...}. */
struct sg_sketch {
    double epsilon;
    sg_sketch_entry *entries;
    size_t count;
};

void sg_sketch_release(sg_sketch *sketch);
/* Merges a and b into *out, which may be either, and prunes to out->epsilon. */
SG_NODISCARD sg_status sg_sketch_combine(const sg_sketch *a, const sg_sketch *b, sg_sketch *out,
                                         sg_error *err);
/* The entries as they lie in memory. */
void sg_sketch_write(const sg_sketch *sketch, sg_buf *out);
/* Fills an empty sketch. SG_ERANGE if the entries are too coarse for its epsilon. */
SG_NODISCARD sg_status sg_sketch_read(sg_bytes bytes, sg_sketch *sketch, sg_error *err);

SG_NODISCARD sg_status sg_quantile_count_check(uint64_t num_quantiles, sg_error *err);

/* What a quantile accumulator is created with. */
typedef struct {
    double epsilon;
    uint64_t num_quantiles;
    bool generate_quantiles;
} sg_quantile_config;

void sg_quantile_config_write(const sg_quantile_config *config, sg_buf *out);
SG_NODISCARD sg_status sg_quantile_config_read(sg_bytes bytes, sg_quantile_config *config, sg_error *err);

#endif
