#include "common/tree/packing.h"

#include <string.h>

#include "common/base/memory.h"

enum { RUN = 256, MAX_WIDTH = 56, SPARSE = 0x80, WORD = sizeof(uint64_t) };

static uint64_t zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

/* Keeps the nonzero values, and sets a bit for each. */
static void squeeze(int64_t *values, size_t n, uint8_t *present)
{
    size_t n_kept = 0;
    for (size_t first = 0; first < n; first += 8) {
        unsigned bits = 0;
        for (size_t i = first; i < SG_MIN(first + 8, n); i++) {
            int64_t value = values[i];
            values[n_kept] = value;
            n_kept += value != 0;
            bits |= (unsigned)(value != 0) << (i - first);
        }
        *present++ = (uint8_t)bits;
    }
}

/* Returns the end of what it wrote, and may spoil a word beyond. */
static uint8_t *pack_run(const double *values, size_t n, size_t stride, double per_quantum, uint8_t *to)
{
    int64_t whole[RUN];
    uint64_t any = 0, widest = 0;
    size_t n_nonzero = 0;
    for (size_t i = 0; i < n; i++) {
        whole[i] = (int64_t)(values[i * stride] * per_quantum);
        any |= (uint64_t)whole[i];
        widest |= zigzag(whole[i]);
        n_nonzero += whole[i] != 0;
    }
    unsigned shift = any ? (unsigned)__builtin_ctzll(any) : 0,
             width = any ? 64 - (unsigned)__builtin_clzll(widest) - shift : 0;
    *to++ = (uint8_t)width;
    if (!any)
        return to;
    bool sparse = (n - n_nonzero) * width > 2 * n;
    *to++ = (uint8_t)(shift | (sparse ? SPARSE : 0));
    if (sparse) {
        squeeze(whole, n, to);
        to += SG_CEIL_DIV(n, 8);
        n = n_nonzero;
    }
    uint64_t pending = 0;
    unsigned n_pending = 0;
    for (size_t i = 0; i < n; i++) {
        pending |= zigzag(whole[i] >> shift) << n_pending;
        n_pending += width;
        memcpy(to, &pending, WORD);
        to += n_pending / 8;
        pending >>= n_pending & ~7U;
        n_pending %= 8;
    }
    return to + (n_pending > 0);
}

void sg_pack(const double *values, size_t n, size_t stride, double quantum, sg_buf *out)
{
    uint8_t *to = sg_buf_extend(out, (n + 2) * WORD);
    if (!to)
        return;
    for (size_t first = 0; first < n; first += RUN)
        to = pack_run(values + first * stride, SG_MIN(n - first, RUN), stride, 1 / quantum, to);
    out->size = (size_t)(to - out->data);
}

void sg_pack_finish(sg_buf *out)
{
    sg_buf_put(out, &(uint64_t){0}, WORD);
}

static double value_at(const uint8_t *bits, size_t index, unsigned width)
{
    uint64_t word;
    memcpy(&word, bits + index * width / 8, WORD);
    word = word >> index * width % 8 & ((1ULL << width) - 1);
    return (double)(int64_t)((word >> 1) ^ -(word & 1));
}

static void unpack_run(double *values, size_t n, size_t stride, double quantum, sg_cursor *in)
{
    unsigned width = sg_cursor_below(in, MAX_WIDTH + 1);
    if (!width)
        return;
    uint8_t shift;
    sg_cursor_get(in, &shift, 1);
    uint64_t present[RUN / 64] = {0};
    size_t n_sent = n;
    if (shift & SPARSE) {
        sg_cursor_get(in, present, SG_CEIL_DIV(n, 8));
        n_sent = 0;
        for (size_t word = 0; word < RUN / 64; word++)
            n_sent += (size_t)__builtin_popcountll(present[word]);
        if (n % 64 && present[n / 64] >> n % 64)
            sg_cursor_fail(in);
    }
    const uint8_t *bits = sg_cursor_take(in, SG_CEIL_DIV(n_sent * width, 8)).data;
    if (!bits || in->left < WORD) {
        sg_cursor_fail(in);
        return;
    }
    double unit = quantum * (double)(1ULL << shift % 64);
    for (size_t i = 0; i < n && !(shift & SPARSE); i++)
        values[i * stride] += unit * value_at(bits, i, width);
    for (size_t word = 0, i = 0; word < RUN / 64; word++)
        for (uint64_t left = present[word]; left; left &= left - 1)
            values[(64 * word + (size_t)__builtin_ctzll(left)) * stride] += unit * value_at(bits, i++, width);
}

void sg_unpack_add(double *values, size_t n, size_t stride, double quantum, sg_cursor *in)
{
    for (size_t first = 0; first < n; first += RUN)
        unpack_run(values + first * stride, SG_MIN(n - first, RUN), stride, quantum, in);
}

void sg_unpack_finish(sg_cursor *in)
{
    sg_cursor_take(in, WORD);
}
