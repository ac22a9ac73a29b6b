/* Stable sorting of words that pack a key above a payload, such as an index; and keys that sort as floats do.
 */
#ifndef SG_BASE_SORT_H
#define SG_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t sg_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float sg_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rises with the value. -0 has the key of 0. */
static inline uint32_t sg_float_key(float value)
{
    uint32_t bits = sg_float_bits(value + 0.0F);
    return bits ^ ((uint32_t)((int32_t)bits >> 31) | 1U << 31);
}

static inline float sg_float_of_key(uint32_t key)
{
    return sg_float_of_bits(key >> 31 ? key ^ 1U << 31 : ~key);
}

static inline unsigned sg_bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* Sorts *items by their `n_bits` bits from `first_bit` up; any higher bits must be zero. The two arrays are
 * equally long and may trade places. */
void sg_sort_bits(uint64_t **items, uint64_t **scratch, size_t n, unsigned first_bit, unsigned n_bits);
/* Sorts by the upper 32 bits of each item, stably. `scratch` has room for n items. */
void sg_sort_keyed(uint64_t *items, uint64_t *scratch, size_t n);

#endif
