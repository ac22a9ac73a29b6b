#include "common/stats/radix.h"

#include <string.h>

#include "common/base/memory.h"

enum { MAX_DIGIT_BITS = 11, MIN_DIGIT_BITS = 4 };

void sg_radix_sort(uint64_t **items, uint64_t **scratch, size_t count, unsigned first_bit, unsigned n_bits)
{
    if (count < 2 || !n_bits)
        return;
    unsigned widest = SG_MIN(MAX_DIGIT_BITS, SG_MAX(sg_bit_width(count), MIN_DIGIT_BITS));
    unsigned n_passes = SG_CEIL_DIV(n_bits, widest), digit_bits = SG_CEIL_DIV(n_bits, n_passes);
    size_t mask = ((size_t)1 << digit_bits) - 1, starts[1 << MAX_DIGIT_BITS];
    for (unsigned shift = first_bit; shift < first_bit + n_bits; shift += digit_bits) {
        uint64_t *from = *items, *to = *scratch;
        memset(starts, 0, (mask + 1) * sizeof *starts);
        for (size_t i = 0; i < count; i++)
            starts[from[i] >> shift & mask]++;
        if (starts[from[0] >> shift & mask] == count)
            continue;
        for (size_t digit = 0, start = 0; digit <= mask; digit++) {
            start += starts[digit];
            starts[digit] = start - starts[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & mask]++] = from[i];
        *items = to;
        *scratch = from;
    }
}
