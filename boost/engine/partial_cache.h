/* The partials of the steps before the first tree, kept for later jobs on the same data. With these an engine
 * that has only binned rows can answer those steps, and each job's trainer gets what it would get alone. */
#ifndef SG_BOOST_ENGINE_PARTIAL_CACHE_H
#define SG_BOOST_ENGINE_PARTIAL_CACHE_H

#include "common/base/bytes.h"

/* Starts as {0}. */
typedef struct {
    struct sg_cached_partial *latest; /* The others follow, by their last use. */
    uint64_t n_bytes;
} sg_partial_cache;

/* Appends the partial with this key, if it is there. */
bool sg_partial_cache_get(sg_partial_cache *cache, uint64_t key, sg_buf *out);
/* Does nothing if the partial is larger than most_bytes, or memory is short. */
void sg_partial_cache_put(sg_partial_cache *cache, uint64_t key, sg_bytes partial, uint64_t most_bytes);
/* Drops those that were used longest ago. With 0 it releases the cache. */
void sg_partial_cache_trim(sg_partial_cache *cache, uint64_t most_bytes);

#endif
