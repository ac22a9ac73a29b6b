/* A radix sort from the lowest digit up, and insertion for a few items. */
#include "common/base/sort.h"

#include <assert.h>

#include "common/base/memory.h"

enum { INSERTION_UP_TO = 40, MAX_DIGIT_BITS = 11 };

static inline void insertion_sort(uint64_t *items, size_t n, unsigned first_bit)
{
    for (size_t i = 1; i < n; i++) {
        uint64_t item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1] >> first_bit > item >> first_bit; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Sorts by one digit into *scratch, and swaps the arrays; unless all items share the digit. `places` comes
 * with the count of each of its values. */
static inline void distribute(uint64_t **items, uint64_t **scratch, size_t n, unsigned shift, size_t mask,
                              size_t *places)
{
    uint64_t *from = *items, *to = *scratch;
    if (places[from[0] >> shift & mask] == n)
        return;
    for (size_t value = 0, start = 0; value <= mask; value++) {
        size_t count = places[value];
        places[value] = start;
        start += count;
    }
    for (size_t i = 0; i < n; i++)
        to[places[from[i] >> shift & mask]++] = from[i];
    *items = to;
    *scratch = from;
}

void sg_sort_bits(uint64_t **items, uint64_t **scratch, size_t n, unsigned first_bit, unsigned n_bits)
{
    assert(first_bit < 64 && n_bits <= 64 - first_bit);
    if (n <= INSERTION_UP_TO || !n_bits) {
        insertion_sort(*items, n, first_bit);
        return;
    }
    unsigned n_digits = SG_CEIL_DIV(n_bits, SG_MIN(MAX_DIGIT_BITS, sg_bit_width(n)));
    unsigned digit_bits = SG_CEIL_DIV(n_bits, n_digits);
    size_t mask = ((size_t)1 << digit_bits) - 1, places[1 << MAX_DIGIT_BITS];
    for (unsigned shift = first_bit; shift < first_bit + n_bits; shift += digit_bits) {
        const uint64_t *from = *items;
        memset(places, 0, (mask + 1) * sizeof *places);
        for (size_t i = 0; i < n; i++)
            places[from[i] >> shift & mask]++;
        distribute(items, scratch, n, shift, mask, places);
    }
}

/* Training sorts many short lists. With the key's width fixed, one pass can count all four of its bytes. */
void sg_sort_keyed(uint64_t *items, uint64_t *scratch, size_t n)
{
    if (n <= INSERTION_UP_TO) {
        insertion_sort(items, n, 32);
        return;
    }
    size_t places[4][256] = {{0}};
    for (size_t i = 0; i < n; i++)
        for (unsigned byte = 0; byte < 4; byte++)
            places[byte][items[i] >> (32 + 8 * byte) & 255]++;
    uint64_t *sorted = items;
    for (unsigned byte = 0; byte < 4; byte++)
        distribute(&sorted, &scratch, n, 32 + 8 * byte, 255, places[byte]);
    if (sorted != items)
        memcpy(items, sorted, n * sizeof *items);
}
