/* Lends out memory for histograms, and keeps those of nodes that may be expanded. */
#include "boost/histograms/cache.h"

#include <stdlib.h>
#include <string.h>

enum { SLAB_BYTES = 16 << 20 }; /* Large enough for huge pages; untouched parts cost nothing. */

sg_pair *sg_cache_borrow(sg_histogram_cache *cache)
{
    sg_pair *histogram = cache->spare;
    if (histogram) {
        memcpy(&cache->spare, histogram, sizeof(void *));
    } else {
        if (!cache->slab_left) {
            size_t count = SG_CEIL_DIV(SLAB_BYTES, cache->histogram_bytes);
            if (!(cache->slab = sg_pool_alloc(&cache->pool, count, cache->histogram_bytes)))
                return NULL;
            cache->slab_left = count;
        }
        histogram = (sg_pair *)(cache->slab + --cache->slab_left * cache->histogram_bytes);
    }
    cache->n_in_use++;
    return histogram;
}

void sg_cache_return(sg_histogram_cache *cache, sg_pair *histogram)
{
    if (!histogram)
        return;
    memcpy(histogram, &cache->spare, sizeof(void *));
    cache->spare = histogram;
    cache->n_in_use--;
}

void sg_cache_keep(sg_histogram_cache *cache, size_t node, sg_pair *histogram)
{
    if (!sg_grow(&cache->by_node, &cache->capacity, node + 1, sizeof(void *))) {
        sg_cache_return(cache, histogram);
        return;
    }
    while (cache->n_nodes <= node)
        cache->by_node[cache->n_nodes++] = NULL;
    sg_cache_return(cache, cache->by_node[node]);
    cache->by_node[node] = histogram;
    cache->first_node = SG_MIN(cache->first_node, node);
}

sg_pair *sg_cache_take(sg_histogram_cache *cache, size_t node)
{
    if (node >= cache->n_nodes)
        return NULL;
    sg_pair *histogram = cache->by_node[node];
    cache->by_node[node] = NULL;
    return histogram;
}

void sg_cache_drop_before(sg_histogram_cache *cache, size_t node)
{
    for (; cache->first_node < SG_MIN(node, cache->n_nodes); cache->first_node++)
        sg_cache_return(cache, sg_cache_take(cache, cache->first_node));
}

void sg_cache_release(sg_histogram_cache *cache)
{
    free(cache->by_node);
    sg_pool_release(&cache->pool);
    *cache = (sg_histogram_cache){0};
}
