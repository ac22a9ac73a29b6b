/* Finding the best split of histograms that are spread over workers, from a fraction of their bins.
 *
 * First each worker surveys its histogram: for every cell of some bins, the exact sums and the range of the
 * running gradient sum inside. The cells' edges give exact scores, and the best is a lower bound. The ranges
 * add up to a box round every split inside a cell, whose corners give an upper bound. Then the bins of just
 * those cells are fetched whose upper bound reaches the lower one. The result is the split of a full search.
 */
#ifndef SG_TREE_SURVEY_H
#define SG_TREE_SURVEY_H

#include "common/base/bytes.h"
#include "common/tree/search.h"

/* The worker's side. A survey is, for each node, its rows, its totals and its sections, each plane
 * by plane; then sg_pack_finish. With several planes there are no cells. */
void sg_survey_write_total(sg_pair total, sg_pair quantum, sg_buf *out);
void sg_survey_write_section(const sg_section *section, const sg_pair *slots, sg_pair quantum,
                             sg_cpu_level cpu, sg_buf *out);
/* Answers sg_survey_ask from the surveyed nodes' histograms. */
SG_NODISCARD sg_status sg_survey_write_bins(const sg_layout *layout, sg_pair *const *histograms,
                                            size_t n_nodes, sg_pair quantum, sg_cursor *question, sg_buf *out,
                                            sg_error *err);

/* The coordinator's side. */
typedef struct sg_survey sg_survey;

SG_NODISCARD sg_status sg_survey_new(const sg_layout *layout, size_t n_planes, size_t max_nodes,
                                     sg_cpu_level cpu, sg_survey **out, sg_error *err);
void sg_survey_free(sg_survey *survey);
/* The rules and quanta must stay as they are until the findings are taken. */
void sg_survey_start(sg_survey *survey, const sg_node_rules *rules, size_t n_nodes, const sg_pair *quanta);
void sg_survey_merge(sg_survey *survey, sg_cursor *in);
/* Searches the cells and appends the question for bins, which need not be put if *n_cells is 0. */
SG_NODISCARD sg_status sg_survey_ask(sg_survey *survey, sg_buf *question, size_t *n_cells, sg_error *err);
void sg_survey_merge_bins(sg_survey *survey, sg_cursor *in);
const sg_finding *sg_survey_findings(sg_survey *survey);

#endif
