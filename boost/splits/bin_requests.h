/* A request for some bins of summarized nodes, and a worker's answer.
 *
 * A request says whether numeric features' sums are to be rounded. For each node it then has the node's
 * number, its number of spans, each plane's shifts if sums are rounded, and the spans.
 *
 * The answer has for each plane the spans' heads, packed, then their bins, packed apart since they are
 * narrower. A numeric span's head is two sums: of the missing values, and of the other bins up to its first.
 * Its further bins follow. A span of categories has only bins. All are counted in quanta, or in units if they
 * are rounded. */
#ifndef SG_BOOST_SPLITS_BIN_REQUESTS_H
#define SG_BOOST_SPLITS_BIN_REQUESTS_H

#include "boost/histograms/packing.h"
#include "boost/splits/summaries.h"
#include "common/base/parallel.h"

typedef struct {
    uint32_t lane; /* Among those of the node's sections. */
    uint32_t first_bin, end_bin;
} sg_bin_span;

static inline const sg_section *sg_span_section(const sg_layout *layout, sg_bin_span span)
{
    return &layout->sections[span.lane / SG_LANES];
}

/* What each worker's rounding may change, in units: a sum of bins from the first on, and that of the missing
 * values. The latter has hessians unless it is empty. */
#define SG_ROUNDED_BINS_ERROR 0.5
#define SG_ROUNDED_MISSING_ERROR 1.0

/* Appends one node to a request. `shifts` is NULL unless sums are rounded. */
void sg_write_spans(size_t node, const sg_shifts *shifts, size_t n_planes, const sg_bin_span *spans,
                    size_t n_spans, sg_buf *request);

/* Gives one plane of a worker's bins of one feature in a summarized node, `stride` slots apart. They
 * last until the thread's next call. */
typedef struct {
    const sg_pair *(*find)(void *context, size_t node, const sg_section *section, size_t lane, size_t plane,
                           int thread, size_t *stride);
    void *context;
    const sg_pair *totals; /* The worker's, by node and plane. */
} sg_bin_source;

SG_NODISCARD sg_status sg_write_requested_bins(const sg_summary_scope *scope, sg_bin_source source,
                                               sg_team team, sg_cursor *request, sg_buf *out, sg_error *err);

#endif
