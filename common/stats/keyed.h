/* Scalar and tensor accumulators: sums of gradients and hessians by key, in float64 or 128-bit fixed point.
 */
#ifndef SG_STATS_KEYED_H
#define SG_STATS_KEYED_H

#include "common/stats/rows.h"

enum { SG_MAX_FRACTION_BITS = 96 };

typedef struct {
    sg_row_layout layout;
    uint64_t fraction_bits; /* 0 for float64. */
} sg_keyed_config;

void sg_keyed_config_write(const sg_keyed_config *config, sg_buf *out);
SG_NODISCARD sg_status sg_keyed_config_read(sg_bytes bytes, sg_keyed_config *config, sg_error *err);

#endif
