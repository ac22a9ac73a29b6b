#include "common/stats/hash_index.h"

/* Growth starts when three quarters of the places are taken, and is over before another sixteenth is. */
enum { MIN_BITS = 4, HOMES_MOVED_FOR_EACH = 16, LEAST_HOMES_MOVED = 1024 };

static size_t size_of(const sg_index_array *array)
{
    return array->entries ? (size_t)1 << array->bits : 0;
}

static void release_array(sg_index_array *array)
{
    sg_pool_release(&array->memory);
    *array = (sg_index_array){0};
}

/* The entries stay in the old array too, where no hash leads to them any more. That keeps its runs whole. */
static void move_homes(sg_hash_index *index, size_t n_homes)
{
    const sg_index_array old = index->arrays[1], larger = index->arrays[0];
    if (!old.entries)
        return;
    size_t first = index->n_moved, old_mask = size_of(&old) - 1, mask = size_of(&larger) - 1;
    n_homes = SG_MIN(n_homes, size_of(&old) - first);
    /* A run may go round the end. Each place is visited at most once. */
    for (size_t i = 0; i <= old_mask && (i < n_homes || old.entries[(first + i) & old_mask]); i++) {
        uint64_t entry = old.entries[(first + i) & old_mask];
        if (!entry || (entry >> (64 - old.bits)) - first >= n_homes)
            continue;
        size_t at = entry >> (64 - larger.bits);
        while (larger.entries[at])
            at = (at + 1) & mask;
        larger.entries[at] = entry;
    }
    if ((index->n_moved += n_homes) > old_mask)
        release_array(&index->arrays[1]);
}

bool sg_index_reserve(sg_hash_index *index, size_t count, size_t n_more)
{
    sg_index_array larger = {.bits = SG_MAX(index->arrays[0].bits, MIN_BITS)};
    while (4 * (count + n_more) > (size_t)3 << larger.bits)
        larger.bits++;
    if (larger.bits != index->arrays[0].bits) {
        if (!SG_POOL_NEW(&larger.memory, larger.entries, (size_t)1 << larger.bits))
            return false;
        move_homes(index, SIZE_MAX);
        *index = (sg_hash_index){{larger, index->arrays[0]}};
    }
    move_homes(index, SG_MAX(HOMES_MOVED_FOR_EACH * n_more, LEAST_HOMES_MOVED));
    return true;
}

/* Later entries of the run move back into the hole, if that is on their way from home. */
void sg_index_remove(sg_index_place place)
{
    uint64_t *entries = place.entries;
    size_t hole = place.at, mask = place.mask;
    for (size_t at = (hole + 1) & mask; entries[at]; at = (at + 1) & mask) {
        size_t home = entries[at] >> __builtin_clzll(mask);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            entries[hole] = entries[at];
            hole = at;
        }
    }
    entries[hole] = 0;
}

void sg_index_release(sg_hash_index *index)
{
    release_array(&index->arrays[0]);
    release_array(&index->arrays[1]);
}
