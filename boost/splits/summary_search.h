/* Finding the best split of histograms that are spread over workers, from a fraction of their bins. It runs
 * in the coordinator, or in a reducer.
 *
 * First each worker sends summaries of its histograms. Their sum bounds the splits in each cell, and hints at
 * the best score. Then the bins of just those cells are fetched whose bound reaches that score; if they are
 * many, first rounded, which rules out nearly all of them. Should the best split fall short of the hint, the
 * cells that reach it follow. The result is the split of a full search, as docs/internals/split-search.md
 * shows. */
#ifndef SG_BOOST_SPLITS_SUMMARY_SEARCH_H
#define SG_BOOST_SPLITS_SUMMARY_SEARCH_H

#include "boost/splits/summaries.h"

typedef struct sg_summary_search sg_summary_search;

/* For up to most_nodes. The layout is borrowed. */
SG_NODISCARD sg_status sg_summary_search_new(const sg_layout *layout, sg_leaf_shape shape, size_t most_nodes,
                                             int n_threads, sg_summary_search **out, sg_error *err);
void sg_summary_search_free(sg_summary_search *self);
/* Starts on one part of the nodes. What the scope points to must stay as it is until the results are taken.
 */
void sg_summary_search_start(sg_summary_search *self, sg_summary_scope scope, size_t part, size_t n_parts);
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
