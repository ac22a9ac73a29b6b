/* Builds the histograms of a batch of nodes, and shows each section to a visitor while it is still in cache.
 *
 * Of two siblings only the one with fewer rows is built; the other is their parent less that one. work.h says
 * how threads share this. */
#ifndef SG_BOOST_HISTOGRAMS_BUILD_H
#define SG_BOOST_HISTOGRAMS_BUILD_H

#include "boost/histograms/row_major_bins.h"
#include "boost/trees/grower.h"

typedef struct sg_histograms sg_histograms;

typedef struct {
    /* By growing tree. A batch may be empty, and its parents are routed already. The nodes' places run on
     * from one batch to the next, and are at most the set-up's max_summarized_nodes. */
    const sg_batch *batches;
    const sg_tree *trees;
    const sg_pair *quanta; /* And by plane. */
    uint32_t n_trees;
    /* Gets a node's sections in any order, on any threads. */
    void (*visit)(void *context, const sg_section_view *view);
    void *context;
    bool hold; /* Large nodes' histograms stay readable until the next batch, as far as there is room. */
    /* With one plane, a section after the first may be left out if none of its features has this much weight
     * outside its common bin. */
    double min_weight;
} sg_histogram_request;

/* About the most that building takes beside the budget, for batches of so many nodes. */
uint64_t sg_histograms_scratch_bytes(const sg_setup *setup, uint64_t n_threads, uint64_t n_batched);

/* The matrix must outlive it. */
SG_NODISCARD sg_status sg_histograms_new(const sg_bin_matrix *matrix, sg_team team, sg_cpu_level cpu,
                                         size_t budget_bytes, sg_histograms **out, sg_error *err);
void sg_histograms_free(sg_histograms *self);
SG_NODISCARD sg_status sg_histograms_build(sg_histograms *histograms, const sg_histogram_request *request,
                                           sg_team team, sg_error *err);

typedef struct {
    uint32_t node;            /* From sg_node_index. */
    const sg_pair *histogram; /* NULL unless it is held. */
} sg_searched_node;

/* A node of the last batch. */
sg_searched_node sg_histograms_searched(const sg_histograms *self, size_t place);

#endif
