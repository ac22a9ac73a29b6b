/* The inside of the coordinator's side of a summary. */
#ifndef SG_BOOST_SPLITS_DISTRIBUTED_STATE_H
#define SG_BOOST_SPLITS_DISTRIBUTED_STATE_H

#include "boost/splits/distributed_search.h"
#include "common/base/parallel.h"

/* Neighbouring cells whose bins are fetched. */
typedef struct {
    uint32_t lane; /* Among those of the node's sections. */
    uint16_t first_bin, end_bin;
} sg_bin_span;

typedef struct {
    double fetched_from; /* The cells whose bounds reach this have been asked for. NaN at first. */
    sg_bin_span *spans;  /* Of the last request. */
    size_t n_spans, spans_capacity;
    size_t first_head, first_bin; /* Where the answers to those are. */
} sg_summarized_node;

typedef struct {
    sg_pair *slots;           /* One section, in all planes. */
    double *bounds, *highest; /* By cell and lane, and the greatest by section and lane. */
    void *search_scratch;
} sg_summary_search_thread;

/* Workers' summaries are kept as they came, and a section is summed only as it is searched: in cache, and by
 * any thread. */
struct sg_summary_search {
    sg_summary_scope scope;
    int n_threads;
    size_t max_nodes;
    const sg_node_rules *rules;

    sg_buf partials;
    size_t n_partials;
    size_t *places; /* Of each section in `summaries`, by summary, node and section. */
    size_t places_capacity;

    /* By node. */
    float *mean_gradients;
    sg_summarized_node *nodes;
    sg_search_result *results;
    sg_pair *result_sums;

    sg_pair *fetched; /* Two for each span, then the bins. */
    size_t n_heads, n_bins, fetched_capacity;
    sg_summary_search_thread *threads;
    sg_pool pool;
};

/* Searches what is new of a node, and lists the spans that are still needed. Its context is the summary. */
sg_parallel_task sg_summary_search_node;

#endif
