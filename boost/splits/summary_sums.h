/* The summaries that workers sent of one part of a batch.
 *
 * They are kept as they came, and a section is summed only as it is searched: in cache, and by any thread.
 * Past so many partials they are summed ahead, so that memory does not grow with the workers and little is
 * left to do when the last one has answered. */
#ifndef SG_BOOST_SPLITS_SUMMARY_SUMS_H
#define SG_BOOST_SPLITS_SUMMARY_SUMS_H

#include "boost/splits/slices.h"
#include "boost/splits/summaries.h"
#include "common/base/parallel.h"

typedef struct {
    sg_slice slice;      /* Empty if the node is another part's. */
    size_t first_record; /* Among those of a partial. */
    size_t first_sum;    /* Where its sections are in `earlier`. */
} sg_summed_node;

/* Starts as {0}. */
typedef struct {
    sg_summary_scope scope;
    int n_threads;
    size_t n_workers; /* Merged so far. */
    sg_summed_node *nodes;
    uint32_t *own_nodes; /* Those with a slice. */
    size_t n_own_nodes;
    size_t most_section_bytes;

    sg_buf kept;
    size_t n_kept, n_records; /* The latter in each partial. */
    size_t *places;           /* Of each record's contents in `kept`, by worker and record. */
    size_t places_capacity;

    char *earlier; /* The sums of the partials that are no longer kept. */
    size_t earlier_size, earlier_capacity;
    size_t *offsets; /* By section, and one more: its place in the sums of a whole node. */
} sg_summary_sums;

/* Its arrays come from the pool, which may fail. */
void sg_summary_sums_init(sg_summary_sums *self, const sg_layout *layout, sg_leaf_shape shape,
                          size_t most_nodes, int n_threads, sg_pool *pool);
void sg_summary_sums_release(sg_summary_sums *self);
void sg_summary_sums_start(sg_summary_sums *self, sg_summary_scope scope, size_t part, size_t n_parts);
/* Adds the nodes' rows and totals to their results. */
SG_NODISCARD sg_status sg_summary_sums_merge(sg_summary_sums *self, sg_cursor *in, sg_search_result *results,
                                             sg_error *err);
/* Sums a section of a node's slice over all workers, as sg_add_section_summary does. */
SG_NODISCARD sg_status sg_summary_sums_get(const sg_summary_sums *self, size_t node,
                                           const sg_section *section, void *sum, sg_error *err);
/* The threads that pay for summing the kept partials. */
sg_team sg_summary_sums_team(const sg_summary_sums *self);

#endif
