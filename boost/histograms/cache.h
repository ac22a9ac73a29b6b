/* The histograms of nodes that may be expanded later, within a budget. A node without one costs only time:
 * both of its children are then built from their rows. */
#ifndef SG_BOOST_HISTOGRAMS_CACHE_H
#define SG_BOOST_HISTOGRAMS_CACHE_H

#include "boost/kernels/histogram.h"
#include "common/base/memory.h"

/* Starts with its first two members set. */
typedef struct {
    size_t histogram_bytes, budget_bytes;
    size_t n_in_use;
    sg_pair *spare; /* A list through each one's first bytes. */
    char *slab;
    size_t slab_left;
    sg_pair **by_node;
    size_t first_node, n_nodes, capacity;
    sg_pool pool;
} sg_histogram_cache;

static inline bool sg_cache_has_room(const sg_histogram_cache *cache, size_t n_more)
{
    return (cache->n_in_use + n_more) * cache->histogram_bytes <= cache->budget_bytes;
}

/* A histogram with any contents, whatever the budget. NULL if memory is short. */
sg_pair *sg_cache_borrow(sg_histogram_cache *cache);
void sg_cache_return(sg_histogram_cache *cache, sg_pair *histogram); /* Accepts NULL. */
/* Hands a borrowed histogram over as the node's. */
void sg_cache_keep(sg_histogram_cache *cache, size_t node, sg_pair *histogram);
/* Borrows the node's histogram, if it has one. */
sg_pair *sg_cache_take(sg_histogram_cache *cache, size_t node);
void sg_cache_drop_before(sg_histogram_cache *cache, size_t node);
void sg_cache_release(sg_histogram_cache *cache);

#endif
