/* Finding the best split of histograms that are spread over workers, from a fraction of their bins.
 *
 * First each worker sends a summary of each numeric feature's histogram, and the bins of the
 * others. The summaries' sum bounds the splits in each cell, and hints at the best score. Then the bins of
 * just those cells are fetched whose bound reaches that score. Should the best split fall short of the hint,
 * the cells that reach it follow. The result is the split of a full search, as docs/internals/split-search.md
 * shows. */
#ifndef SG_BOOST_SPLITS_SUMMARY_SEARCH_H
#define SG_BOOST_SPLITS_SUMMARY_SEARCH_H

#include "boost/splits/search.h"
#include "common/base/bytes.h"

/* What both sides know of the nodes that are summarized. */
typedef struct {
    const sg_layout *layout;
    size_t n_planes, n_nodes;
    const sg_pair *quanta;       /* By plane. */
    const float *mean_gradients; /* By node. */
    sg_cpu_level cpu;
} sg_summary_scope;

static inline sg_summary_frame sg_summary_frame_of(const sg_summary_scope *scope, size_t node,
                                                   const sg_section *section)
{
    return (sg_summary_frame){&section->cells, *scope->quanta, scope->mean_gradients[node]};
}

/* The worker's side. A partial has a record for each node's rows and totals, and one for each section's
 * summary or planes, in any order; then sg_pack_finish. A record is its number, its size and its contents. */
typedef uint32_t sg_section_size;
void sg_write_section_summary(const sg_summary_scope *scope, const sg_section_view *view, sg_buf *out);
/* Deals a partial's records out to the parts, as slices.h says. */
void sg_cut_summaries(const sg_summary_scope *scope, sg_cursor *partial, sg_buf *parts, size_t n_parts);

/* Gives a worker's bins of one numeric feature in a summarized node, `stride` slots apart. */
typedef struct {
    const sg_pair *(*find)(void *context, size_t node, const sg_section *section, size_t lane,
                           size_t *stride);
    void *context;
} sg_bin_source;

/* Answers sg_summary_search_request_bins. */
SG_NODISCARD sg_status sg_write_requested_bins(const sg_summary_scope *scope, sg_bin_source source,
                                               sg_cursor *request, sg_buf *out, sg_error *err);

/* The side of the coordinator, or of a reducer. */
typedef struct sg_summary_search sg_summary_search;

/* For up to the scope's number of nodes. Its layout and quanta are borrowed. */
SG_NODISCARD sg_status sg_summary_search_new(const sg_summary_scope *scope, int n_threads,
                                             sg_summary_search **out, sg_error *err);
void sg_summary_search_free(sg_summary_search *self);
/* Starts on one part of the nodes. The rules and quanta must stay as they are until the results are taken. */
void sg_summary_search_start(sg_summary_search *self, const sg_node_rules *rules, size_t n_nodes, size_t part,
                             size_t n_parts);
size_t sg_summary_search_n_nodes(const sg_summary_search *self);
SG_NODISCARD sg_status sg_summary_search_merge(sg_summary_search *self, sg_cursor *in, sg_error *err);
/* Searches what has been merged, and appends a request for bins. Put it, merge the answers and ask again,
 * until *is_done. */
SG_NODISCARD sg_status sg_summary_search_request_bins(sg_summary_search *self, sg_buf *request, bool *is_done,
                                                      sg_error *err);
void sg_summary_search_merge_bins(sg_summary_search *self, sg_cursor *in);
const sg_search_result *sg_summary_search_results(const sg_summary_search *self); /* By node. */

/* A reducer writes what it found. The coordinator merges those in place of summaries, and then needs no bins.
 */
void sg_summary_search_write_results(const sg_summary_search *self, sg_buf *out);
void sg_summary_search_merge_results(sg_summary_search *self, sg_cursor *in);

#endif
