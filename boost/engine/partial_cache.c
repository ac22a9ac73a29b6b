/* A list of partials, by their last use. */
#include "boost/engine/partial_cache.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PARTIALS = 256 };

typedef struct sg_cached_partial {
    struct sg_cached_partial *next;
    uint64_t key;
    size_t size;
    uint8_t bytes[];
} cached_partial;

bool sg_partial_cache_get(sg_partial_cache *cache, uint64_t key, sg_buf *out)
{
    cached_partial **link = &cache->latest;
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    cached_partial *found = *link;
    if (!found)
        return false;
    *link = found->next;
    found->next = cache->latest;
    cache->latest = found;
    sg_buf_put(out, found->bytes, found->size);
    return true;
}

void sg_partial_cache_put(sg_partial_cache *cache, uint64_t key, sg_bytes partial, uint64_t most_bytes)
{
    size_t n_bytes = sizeof(cached_partial) + partial.size;
    if (n_bytes > most_bytes)
        return;
    sg_partial_cache_trim(cache, most_bytes - n_bytes);
    cached_partial *added = malloc(n_bytes);
    if (!added)
        return;
    *added = (cached_partial){cache->latest, key, partial.size};
    if (partial.size)
        memcpy(added->bytes, partial.data, partial.size);
    cache->latest = added;
    cache->n_bytes += n_bytes;
}

void sg_partial_cache_trim(sg_partial_cache *cache, uint64_t most_bytes)
{
    cached_partial **link = &cache->latest;
    cache->n_bytes = 0;
    for (size_t n_kept = 0; *link;) {
        cached_partial *item = *link;
        if (n_kept < MOST_PARTIALS && cache->n_bytes + sizeof *item + item->size <= most_bytes) {
            cache->n_bytes += sizeof *item + item->size;
            n_kept++;
            link = &item->next;
        } else {
            *link = item->next;
            free(item);
        }
    }
}
