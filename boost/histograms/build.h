/* Builds the histograms of a batch of nodes, and shows each section to a visitor while it is still in cache.
 *
 * Of two siblings only the one with fewer rows is built; the other is their parent less that one. A task is a
 * node and a tile. A task that is too large a share of the batch is cut into pieces by rows: each thread sums
 * its piece apart, and the last to finish goes on with the whole. */
#ifndef SG_BOOST_HISTOGRAMS_BUILD_H
#define SG_BOOST_HISTOGRAMS_BUILD_H

#include "boost/histograms/row_major_bins.h"
#include "boost/trees/grower.h"

typedef struct sg_histograms sg_histograms;

typedef struct {
    /* By growing tree. A batch may be empty, and its parents are routed already. The nodes' places run on
     * from one batch to the next, and are at most the set-up's max_batch_nodes. */
    const sg_batch *batches;
    const sg_tree *trees;
    const sg_pair *quanta; /* And by plane. */
    uint32_t n_trees;
    /* Gets the sections of one node and tile in order, on one thread. */
    void (*visit)(void *context, const sg_section_view *view);
    void *context;
    bool hold; /* Large nodes' histograms stay readable until the next batch, as far as there is room. */
} sg_histogram_request;

/* The matrix must outlive it. */
SG_NODISCARD sg_status sg_histograms_new(const sg_bin_matrix *matrix, int n_threads, sg_cpu_level cpu,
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
