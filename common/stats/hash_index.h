/* An open-addressed index of things that lie elsewhere, numbered from 1. An entry holds the top 32 bits of a
 * thing's hash and its number, so a probe rarely touches a thing in vain, and growing touches none.
 *
 * It grows a little with each addition, so that none takes long. The hash's top bits say where an entry
 * belongs, its home. So entries move to the larger array in order of hash, and a hash tells which array has
 * it. */
#ifndef SG_STATS_HASH_INDEX_H
#define SG_STATS_HASH_INDEX_H

#include <stdint.h>

#include "common/base/memory.h"

typedef struct {
    uint64_t *entries; /* The hash's top half and the number; or 0. */
    unsigned bits;
    sg_pool memory;
} sg_index_array;

/* Starts as {0}. */
typedef struct {
    sg_index_array arrays[2]; /* The second is the smaller one, while it grows. */
    size_t n_moved;           /* Homes of that one. */
} sg_hash_index;

typedef struct {
    uint64_t *entries;
    size_t mask, at;
} sg_index_place;

/* Room must have been made at least once. The place holds until the next time. */
static inline sg_index_place sg_index_home(const sg_hash_index *index, uint64_t hash)
{
    const sg_index_array *old = &index->arrays[1];
    const sg_index_array *array = &index->arrays[old->entries && hash >> (64 - old->bits) >= index->n_moved];
    return (sg_index_place){array->entries, ((size_t)1 << array->bits) - 1, hash >> (64 - array->bits)};
}

/* Goes on to the first place that has this hash or is empty, and returns its number or 0. To go past a thing
 * with another key, add 1 to `at`. */
static inline uint32_t sg_index_probe(sg_index_place *place, uint64_t hash)
{
    uint64_t entry;
    while ((entry = place->entries[place->at &= place->mask]) && (entry ^ hash) >> 32)
        place->at++;
    return (uint32_t)entry;
}

/* At an empty place that a probe has found. */
static inline void sg_index_put(sg_index_place place, uint64_t hash, uint32_t number)
{
    place.entries[place.at] = hash >> 32 << 32 | number;
}

/* Makes room for so many entries beyond the `count` that it has. False if memory is short. */
bool sg_index_reserve(sg_hash_index *index, size_t count, size_t n_more);
void sg_index_remove(sg_index_place place);
void sg_index_release(sg_hash_index *index);

#endif
