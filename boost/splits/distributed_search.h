/* Finding the best split of histograms that are spread over workers, from a fraction of their bins.
 *
 * First each worker surveys its histogram: it sends an outline of each numeric feature, and the bins of the
 * others. The outlines' sum bounds the splits in each cell, and hints at the best score. Then the bins of
 * just those cells are fetched whose bound reaches that score. Should the best split fall short of the hint,
 * the cells that reach it follow. The result is the split of a full search. */
#ifndef SG_BOOST_SPLITS_DISTRIBUTED_SEARCH_H
#define SG_BOOST_SPLITS_DISTRIBUTED_SEARCH_H

#include "boost/splits/search.h"
#include "common/base/bytes.h"

/* What both sides know of the nodes that are surveyed. */
typedef struct {
    const sg_layout *layout;
    size_t n_planes, n_nodes;
    const sg_pair *quanta; /* By plane. */
    const float *drifts;   /* By node. */
    sg_cpu_level cpu;
} sg_survey_scope;

static inline sg_outline_frame sg_survey_frame(const sg_survey_scope *scope, size_t node,
                                               const sg_section *section)
{
    return (sg_outline_frame){&section->cells, *scope->quanta, scope->drifts[node]};
}

/* The worker's side. A survey is every section of every node, in any order; then sg_pack_finish. A section is
 * its number among all of these; if it is a node's first, the rows and totals; then the size of its outline
 * or planes, and those. */
typedef uint32_t sg_section_size;
void sg_survey_write_section(const sg_survey_scope *scope, const sg_section_view *view, sg_buf *out);

/* Gives a worker's bins of one numeric feature in a surveyed node, `stride` slots apart. */
typedef struct {
    const sg_pair *(*find)(void *context, size_t node, const sg_section *section, size_t lane,
                           size_t *stride);
    void *context;
} sg_bin_source;

/* Answers sg_survey_ask. */
SG_NODISCARD sg_status sg_survey_write_bins(const sg_survey_scope *scope, sg_bin_source source,
                                            sg_cursor *question, sg_buf *out, sg_error *err);

/* The coordinator's side. */
typedef struct sg_survey sg_survey;

/* For up to the scope's number of nodes. Its layout and quanta are borrowed. */
SG_NODISCARD sg_status sg_survey_new(const sg_survey_scope *scope, int n_threads, sg_survey **out,
                                     sg_error *err);
void sg_survey_free(sg_survey *survey);
/* Appends the nodes' drifts. The rules and quanta must stay as they are until the findings are taken. */
void sg_survey_start(sg_survey *survey, const sg_node_rules *rules, size_t n_nodes, sg_buf *request);
SG_NODISCARD sg_status sg_survey_merge(sg_survey *survey, sg_cursor *in, sg_error *err);
/* Searches what has been merged, and appends a question for bins. Put it, merge the answers and ask again,
 * until *is_done. */
SG_NODISCARD sg_status sg_survey_ask(sg_survey *survey, sg_buf *question, bool *is_done, sg_error *err);
void sg_survey_merge_bins(sg_survey *survey, sg_cursor *in);
const sg_finding *sg_survey_findings(const sg_survey *survey);

#endif
