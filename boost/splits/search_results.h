/* What a reducer tells the coordinator of a node: its rows and totals, and the best split of its slice. */
#ifndef SG_BOOST_SPLITS_SEARCH_RESULTS_H
#define SG_BOOST_SPLITS_SEARCH_RESULTS_H

#include "boost/splits/summaries.h"

void sg_write_search_result(const sg_summary_scope *scope, size_t node, const sg_search_result *result,
                            sg_buf *out);
/* Reads one, and keeps the better split. `results` is by node. */
void sg_merge_search_result(const sg_summary_scope *scope, sg_cursor *in, sg_search_result *results);

#endif
