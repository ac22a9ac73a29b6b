/* The hash table of a keyed sum, and the sort of its keys. */
#include "common/stats/slots.h"

#include "common/base/hash.h"
#include "common/base/sort.h"

enum { MIN_INDEX_BITS = 4 };

static uint64_t fold_product(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Clients choose the keys, so the hash has a secret. Only its top half is set. */
static uint64_t hash_key(const sg_slot_key *key, const uint64_t secret[2])
{
    uint64_t words[2];
    memcpy(words, key, sizeof words);
    return fold_product(words[0] ^ secret[0], words[1] ^ secret[1]) * 0x9e3779b97f4a7c15U >> 32 << 32;
}

static size_t home_of(const sg_slots *table, uint64_t entry)
{
    return entry >> (64 - table->index_bits);
}

static size_t index_mask(const sg_slots *table)
{
    return ((size_t)1 << table->index_bits) - 1;
}

static sg_status grow_index(sg_slots *table, unsigned bits, sg_error *err)
{
    sg_slots old = *table;
    sg_pool memory = {0};
    uint64_t *index = sg_pool_alloc(&memory, (size_t)1 << bits, sizeof *index);
    if (!index)
        return sg_fail_memory(err);
    table->index = index;
    table->index_bits = bits;
    table->index_memory = memory;
    for (size_t i = 0, mask = index_mask(table); old.index && i <= index_mask(&old); i++) {
        if (!old.index[i])
            continue;
        size_t at = home_of(table, old.index[i]);
        while (index[at])
            at = (at + 1) & mask;
        index[at] = old.index[i];
    }
    sg_pool_release(&old.index_memory);
    return SG_OK;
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

/* Where the key's entry is, or else the free place where it would go. */
static inline size_t probe(const sg_slots *table, const sg_slot_key *key, uint64_t hash)
{
    size_t at = home_of(table, hash);
    for (uint64_t entry; (entry = table->index[at]); at = (at + 1) & index_mask(table))
        if (!((entry ^ hash) >> 32) && memcmp(sg_slot_at(table, (uint32_t)entry - 1), key, sizeof *key) == 0)
            break;
    return at;
}

/* Two passes ahead of the probes, so that a block's cache misses overlap: in the index, then among the slots.
 */
static inline void hash_block(const sg_slots *table, const sg_slot_key *keys, size_t n_keys, uint64_t *hashes)
{
    uint64_t secret[2] = {sg_draw(table->seed, 0), sg_draw(table->seed, 1)};
    for (size_t i = 0; i < n_keys; i++) {
        hashes[i] = hash_key(&keys[i], secret);
        __builtin_prefetch(&table->index[home_of(table, hashes[i])]);
    }
    for (size_t i = 0; table->count && i < n_keys; i++) {
        size_t at = home_of(table, hashes[i]);
        at = (at + ((table->index[at] ^ hashes[i]) >> 32 != 0)) & index_mask(table);
        uint32_t likely = (uint32_t)table->index[at];
        __builtin_prefetch(sg_slot_at(table, likely - (likely != 0)));
    }
}

void sg_slots_look_up(const sg_slots *table, const sg_slot_key *keys, size_t n_keys, uint32_t *found)
{
    uint64_t hashes[SG_SLOT_BLOCK];
    hash_block(table, keys, n_keys, hashes);
    for (size_t i = 0; i < n_keys; i++)
        found[i] = (uint32_t)table->index[probe(table, &keys[i], hashes[i])] - 1;
}

sg_status sg_slots_find(sg_slots *table, const sg_slot_key *keys, size_t n_keys, size_t max_count,
                        uint32_t *found, sg_error *err)
{
    unsigned bits = SG_MAX(sg_bit_width((table->count + n_keys) * 3 / 2), MIN_INDEX_BITS);
    if (bits > table->index_bits)
        SG_TRY(grow_index(table, bits, err));
    uint64_t hashes[SG_SLOT_BLOCK];
    hash_block(table, keys, n_keys, hashes);
    for (size_t i = 0; i < n_keys; i++) {
        size_t at = probe(table, &keys[i], hashes[i]);
        if (!table->index[at]) {
            if (table->count >= SG_MIN(max_count, SG_MAX_SLOTS))
                return SG_ELIMIT;
            if (table->count == table->capacity)
                SG_TRY(grow_slots(table, err));
            *sg_slot_at(table, table->count) = keys[i];
            table->index[at] = hashes[i] | ++table->count;
        }
        found[i] = (uint32_t)table->index[at] - 1;
    }
    return SG_OK;
}

/* Later entries of the run move back into the hole, if that is on their way from home. */
static void remove_entry(sg_slots *table, size_t hole)
{
    size_t mask = index_mask(table);
    for (size_t at = (hole + 1) & mask; table->index[at]; at = (at + 1) & mask) {
        if (((at - home_of(table, table->index[at])) & mask) >= ((at - hole) & mask)) {
            table->index[hole] = table->index[at];
            hole = at;
        }
    }
    table->index[hole] = 0;
}

void sg_slots_truncate(sg_slots *table, size_t count)
{
    uint64_t secret[2] = {sg_draw(table->seed, 0), sg_draw(table->seed, 1)};
    if (!count)
        sg_slots_release(table);
    while (table->count > count) {
        sg_slot_key *key = sg_slot_at(table, --table->count);
        remove_entry(table, probe(table, key, hash_key(key, secret)));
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
    sg_pool_release(&table->index_memory);
    *table = (sg_slots){.slot_bytes = table->slot_bytes, .seed = table->seed};
}
