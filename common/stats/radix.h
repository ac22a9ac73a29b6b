/* A stable radix sort for items that pack a key above a payload, such as an index. */
#ifndef SG_STATS_RADIX_H
#define SG_STATS_RADIX_H

#include <stddef.h>
#include <stdint.h>

/* Sorts *items by their `n_bits` bits from `first_bit` up; any higher bits must be zero. The two arrays are
 * equally long and may trade places. */
void sg_radix_sort(uint64_t **items, uint64_t **scratch, size_t count, unsigned first_bit, unsigned n_bits);

static inline unsigned sg_bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

#endif
