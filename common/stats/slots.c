/* The hash table of a keyed sum, and the sort of its keys. */
#include "common/stats/slots.h"

#include "common/base/hash.h"
#include "common/base/sort.h"

static uint64_t fold_product(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Clients choose the keys, so the hash has a secret. */
static uint64_t hash_key(const sg_slot_key *key, const uint64_t secret[2])
{
    uint64_t words[2];
    memcpy(words, key, sizeof words);
    return fold_product(words[0] ^ secret[0], words[1] ^ secret[1]) * 0x9e3779b97f4a7c15U;
}

static sg_status grow_slots(sg_slots *table, sg_error *err)
{
    /* Pages cost nothing until they are touched, so a large table leaps. */
    size_t factor = table->capacity * table->slot_bytes < 1 << 20 ? 2 : 4;
    size_t capacity = SG_MAX(factor * table->capacity, SG_CEIL_DIV(512, table->slot_bytes));
    uint8_t *slots = sg_pool_enlarge(&table->slot_memory, table->count, capacity, table->slot_bytes);
    if (!slots)
        return sg_fail_memory(err);
    table->slots = slots;
    table->capacity = capacity;
    return SG_OK;
}

/* The key's number; or 0, and then the place is the empty one where it belongs. */
static inline uint32_t probe(const sg_slots *table, const sg_slot_key *key, uint64_t hash,
                             sg_index_place *place)
{
    *place = sg_index_home(&table->index, hash);
    uint32_t number;
    while ((number = sg_index_probe(place, hash)) &&
           memcmp(sg_slot_at(table, number - 1), key, sizeof *key) != 0)
        place->at++;
    return number;
}

/* Two passes ahead of the probes, so that a block's cache misses overlap: in the index, then among the slots.
 */
static inline void hash_block(const sg_slots *table, const sg_slot_key *keys, size_t n_keys, uint64_t *hashes)
{
    uint64_t secret[2] = {sg_draw(table->seed, 0), sg_draw(table->seed, 1)};
    for (size_t i = 0; i < n_keys; i++) {
        hashes[i] = hash_key(&keys[i], secret);
        sg_index_place home = sg_index_home(&table->index, hashes[i]);
        __builtin_prefetch(&home.entries[home.at]);
    }
    for (size_t i = 0; table->count && i < n_keys; i++) {
        sg_index_place home = sg_index_home(&table->index, hashes[i]);
        size_t at = (home.at + ((home.entries[home.at] ^ hashes[i]) >> 32 != 0)) & home.mask;
        uint32_t likely = (uint32_t)home.entries[at];
        __builtin_prefetch(sg_slot_at(table, likely - (likely != 0)));
    }
}

void sg_slots_look_up(const sg_slots *table, const sg_slot_key *keys, size_t n_keys, uint32_t *found)
{
    uint64_t hashes[SG_SLOT_BLOCK];
    hash_block(table, keys, n_keys, hashes);
    for (size_t i = 0; i < n_keys; i++)
        found[i] = probe(table, &keys[i], hashes[i], &(sg_index_place){0}) - 1;
}

sg_status sg_slots_find(sg_slots *table, const sg_slot_key *keys, size_t n_keys, size_t max_count,
                        uint32_t *found, sg_error *err)
{
    if (!sg_index_reserve(&table->index, table->count, n_keys))
        return sg_fail_memory(err);
    uint64_t hashes[SG_SLOT_BLOCK];
    hash_block(table, keys, n_keys, hashes);
    for (size_t i = 0; i < n_keys; i++) {
        sg_index_place place;
        uint32_t number = probe(table, &keys[i], hashes[i], &place);
        if (!number) {
            if (table->count >= SG_MIN(max_count, SG_MAX_SLOTS))
                return SG_ELIMIT;
            if (table->count == table->capacity)
                SG_TRY(grow_slots(table, err));
            *sg_slot_at(table, table->count) = keys[i];
            number = (uint32_t)++table->count;
            sg_index_put(place, hashes[i], number);
        }
        found[i] = number - 1;
    }
    return SG_OK;
}

void sg_slots_truncate(sg_slots *table, size_t count)
{
    uint64_t secret[2] = {sg_draw(table->seed, 0), sg_draw(table->seed, 1)};
    if (!count)
        sg_slots_release(table);
    while (table->count > count) {
        sg_slot_key *key = sg_slot_at(table, --table->count);
        sg_index_place place;
        probe(table, key, hash_key(key, secret), &place);
        sg_index_remove(place);
        memset(key, 0, table->slot_bytes);
    }
}

static void widen_range(sg_id_range *range, int64_t id)
{
    *range = (sg_id_range){SG_MIN(range->min, id), SG_MAX(range->max, id)};
}

void sg_slots_find_ranges(const sg_slots *table, bool is_unsigned, sg_id_range out[SG_ID_COLUMNS])
{
    int64_t flip = is_unsigned ? INT64_MIN : 0; /* Turns the order of uint64 into that of int64. */
    sg_id_range partitions = {INT64_MAX, INT64_MIN}, dimensions = partitions, features = partitions;
    for (size_t i = 0; i < table->count; i++) {
        const sg_slot_key *key = sg_slot_at(table, i);
        widen_range(&partitions, key->partition);
        widen_range(&dimensions, key->dimension);
        widen_range(&features, key->feature ^ flip);
    }
    out[SG_PARTITION] = partitions;
    out[SG_DIMENSION] = dimensions;
    out[SG_FEATURE] = (sg_id_range){features.min ^ flip, features.max ^ flip};
}

/* Each id less its least value takes only the bits that its range needs. Most keys then fit in one word with
 * their slot's number; longer ones are sorted a piece at a time, from the low end. */
uint64_t *sg_slots_sort(const sg_slots *table, const sg_id_range ranges[SG_ID_COLUMNS], sg_pool *pool)
{
    uint64_t *items = sg_pool_alloc(pool, table->count, sizeof *items);
    uint64_t *scratch = sg_pool_alloc(pool, table->count, sizeof *scratch);
    if (!items || !scratch)
        return NULL;
    uint64_t bases[SG_ID_COLUMNS];
    unsigned widths[SG_ID_COLUMNS], key_bits = 0, slot_bits = sg_bit_width(table->count);
    for (int i = 0; i < SG_ID_COLUMNS; i++) {
        bases[i] = (uint64_t)ranges[i].min;
        key_bits += widths[i] = sg_bit_width((uint64_t)ranges[i].max - bases[i]);
    }
    uint64_t slot_mask = ((uint64_t)1 << slot_bits) - 1;
    for (unsigned done = 0; table->count > 1 && done < key_bits; done += 64 - slot_bits) {
        for (size_t i = 0; i < table->count; i++) {
            size_t slot = done ? items[i] & slot_mask : i;
            const sg_slot_key *key = sg_slot_at(table, slot);
            unsigned __int128 packed = ((uint64_t)key->partition - bases[SG_PARTITION])
                                           << widths[SG_DIMENSION] |
                                       ((uint64_t)key->dimension - bases[SG_DIMENSION]);
            packed = packed << widths[SG_FEATURE] | ((uint64_t)key->feature - bases[SG_FEATURE]);
            items[i] = (uint64_t)(packed >> done) << slot_bits | slot;
        }
        sg_sort_bits(&items, &scratch, table->count, slot_bits, SG_MIN(key_bits - done, 64 - slot_bits));
    }
    for (size_t i = 0; i < table->count; i++)
        items[i] &= slot_mask;
    return items;
}

void sg_slots_release(sg_slots *table)
{
    sg_pool_release(&table->slot_memory);
    sg_index_release(&table->index);
    *table = (sg_slots){.slot_bytes = table->slot_bytes, .seed = table->seed};
}
