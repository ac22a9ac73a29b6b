/* The table behind a keyed accumulator. Slots lie in one array in order of arrival, each a key and its cells.
 */
#ifndef SG_STATS_SLOTS_H
#define SG_STATS_SLOTS_H

#include "common/stats/hash_index.h"
#include "common/stats/rows.h"

enum { SG_MAX_SLOTS = 1 << 30, SG_SLOT_BLOCK = 128 };

typedef struct {
    int32_t partition, dimension;
    int64_t feature;
} sg_slot_key;

/* Starts as {.slot_bytes = ..., .seed = ...}. A slot's size is a multiple of 16, and counts its key. */
typedef struct {
    size_t slot_bytes;
    uint64_t seed;
    size_t count, capacity;
    uint8_t *slots;
    sg_pool slot_memory;
    sg_hash_index index;
} sg_slots;

static inline sg_slot_key *sg_slot_at(const sg_slots *table, size_t slot)
{
    return (sg_slot_key *)(table->slots + slot * table->slot_bytes);
}

static inline void *sg_slot_cells(const sg_slots *table, size_t slot)
{
    return sg_slot_at(table, slot) + 1;
}

/* Finds the slots of up to SG_SLOT_BLOCK keys, and makes zeroed ones for new keys.
 * SG_ELIMIT, with no message, rather than hold more than max_count. */
SG_NODISCARD sg_status sg_slots_find(sg_slots *table, const sg_slot_key *keys, size_t n_keys,
                                     size_t max_count, uint32_t *found, sg_error *err);
/* The same for a table that is not empty, but it makes no slot: an absent key gets UINT32_MAX. */
void sg_slots_look_up(const sg_slots *table, const sg_slot_key *keys, size_t n_keys, uint32_t *found);
/* Removes the newest slots. */
void sg_slots_truncate(sg_slots *table, size_t count);
/* With `is_unsigned`, that of the feature ids has the bits of the least and the greatest uint64. */
void sg_slots_find_ranges(const sg_slots *table, bool is_unsigned, sg_id_range out[SG_ID_COLUMNS]);
/* The slots' numbers in order of key, allocated from the pool; or NULL. */
uint64_t *sg_slots_sort(const sg_slots *table, const sg_id_range ranges[SG_ID_COLUMNS], sg_pool *pool);
void sg_slots_release(sg_slots *table);

#endif
