#include "common/base/sort.h"

enum { INSERTION_UP_TO = 40, N_DIGITS = 4 };

static void insertion_sort(uint64_t *items, size_t n)
{
    for (size_t i = 1; i < n; i++) {
        uint64_t item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1] >> 32 > item >> 32; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static uint8_t digit_of(uint64_t item, int digit)
{
    return (uint8_t)(item >> (32 + 8 * digit));
}

void sg_sort_keyed(uint64_t *items, uint64_t *scratch, size_t n)
{
    if (n <= INSERTION_UP_TO) {
        insertion_sort(items, n);
        return;
    }
    size_t places[N_DIGITS][256] = {{0}};
    for (size_t i = 0; i < n; i++)
        for (int digit = 0; digit < N_DIGITS; digit++)
            places[digit][digit_of(items[i], digit)]++;
    uint64_t *from = items, *to = scratch;
    for (int digit = 0; digit < N_DIGITS; digit++) {
        size_t *place = places[digit];
        if (place[digit_of(from[0], digit)] == n)
            continue;
        for (size_t value = 0, start = 0; value < 256; value++) {
            size_t count = place[value];
            place[value] = start;
            start += count;
        }
        for (size_t i = 0; i < n; i++)
            to[place[digit_of(from[i], digit)]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, n * sizeof *items);
}
