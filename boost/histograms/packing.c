/* Packs exact sums and histogram summaries for the wire, and unpacks them. */
#include "boost/histograms/packing.h"

#include <math.h>
#include <string.h>

#include "common/base/intrinsics.h"
#include "common/base/memory.h"

enum {
    RUN = SG_PACKED_RUN,
    MAX_WIDTH = 56,
    MAX_SHIFT = 52,
    WORD = sizeof(uint64_t),
    RUN_HEAD = 1 + WORD + 4
};
typedef enum { NONE, SOME, ALL, N_KINDS } run_kind;

/* How a run has its gradients, or its hessians. */
typedef struct {
    uint8_t width, shift;
} field;

SG_INLINE uint64_t low_bits(size_t n)
{
    return n < 64 ? (1ULL << n) - 1 : UINT64_MAX;
}

SG_INLINE uint64_t zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

/* From the union of the values' bits, and of the zigzagged ones'. */
SG_INLINE field field_for(uint64_t any, uint64_t widest)
{
    int shift = any ? __builtin_ctzll(any) : 0;
    return (field){(uint8_t)(any ? 64 - __builtin_clzll(widest) - shift : 0), (uint8_t)shift};
}

typedef struct {
    uint8_t *to;
    uint64_t pending;
    unsigned n_pending;
} bit_writer;

/* May spoil a word beyond. */
SG_INLINE void write_value(bit_writer *out, int64_t value, field form)
{
    out->pending |= zigzag(value >> form.shift) << out->n_pending;
    out->n_pending += form.width;
    memcpy(out->to, &out->pending, WORD);
    out->to += out->n_pending / 8;
    out->pending >>= out->n_pending & ~7U;
    out->n_pending %= 8;
}

/* Returns the end of what it wrote. */
SG_INLINE uint8_t *pack_run(const sg_pair *pairs, size_t n, sg_pair per_quantum, uint8_t *to)
{
    int64_t g[RUN], h[RUN];
    uint64_t any_g = 0, any_h = 0, widest_g = 0, widest_h = 0, present = 0;
    for (size_t i = 0; i < n; i++) {
        g[i] = (int64_t)(pairs[i].g * per_quantum.g);
        h[i] = (int64_t)(pairs[i].h * per_quantum.h);
        any_g |= (uint64_t)g[i];
        any_h |= (uint64_t)h[i];
        widest_g |= zigzag(g[i]);
        widest_h |= zigzag(h[i]);
        present |= (uint64_t)((g[i] | h[i]) != 0) << i;
    }
    run_kind kind = !present ? NONE : present == low_bits(n) ? ALL : SOME;
    *to++ = (uint8_t)kind;
    if (kind == NONE)
        return to;
    memcpy(to, &present, WORD);
    to += kind == SOME ? SG_CEIL_DIV(n, 8) : 0;
    field forms[2] = {field_for(any_g, widest_g), field_for(any_h, widest_h)};
    memcpy(to, forms, sizeof forms);
    bit_writer out = {to + sizeof forms};
    for (; present; present &= present - 1) {
        write_value(&out, g[__builtin_ctzll(present)], forms[0]);
        write_value(&out, h[__builtin_ctzll(present)], forms[1]);
    }
    return out.to + (out.n_pending > 0);
}

SG_INLINE void pack(const sg_pair *pairs, size_t n, sg_pair quantum, sg_buf *out)
{
    uint8_t *to = sg_buf_extend(out, n * sizeof *pairs + RUN_HEAD + WORD);
    if (!to)
        return;
    for (size_t first = 0; first < n; first += RUN)
        to = pack_run(pairs + first, SG_MIN(n - first, RUN), (sg_pair){1 / quantum.g, 1 / quantum.h}, to);
    out->size = (size_t)(to - out->data);
}
SG_KERNEL(sg_pack_kernel, sg_pack, pack, (const sg_pair *pairs, size_t n, sg_pair quantum, sg_buf *out),
          (pairs, n, quantum, out));

void sg_pack_finish(sg_buf *out)
{
    sg_buf_put(out, &(uint64_t){0}, WORD);
}

/* NULL unless a word can be read at each of the bytes. */
SG_INLINE const uint8_t *take_padded(sg_cursor *in, size_t size)
{
    if (in->left < size + WORD) {
        sg_cursor_fail(in);
        return NULL;
    }
    in->at += size;
    in->left -= size;
    return in->at - size;
}

SG_INLINE uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, WORD);
    return word;
}

SG_INLINE double value_at(const uint8_t *bits, size_t at, uint64_t mask)
{
    uint64_t word = word_at(bits + at / 8) >> at % 8 & mask;
    return (double)(int64_t)((word >> 1) ^ -(word & 1));
}

SG_INLINE void unpack_run(sg_pair *pairs, size_t n, sg_pair quantum, sg_cursor *in)
{
    const uint8_t *kind = take_padded(in, 1);
    if (!kind || *kind == NONE)
        return;
    field forms[2];
    size_t mask_size = *kind == SOME ? SG_CEIL_DIV(n, 8) : 0;
    const uint8_t *head = take_padded(in, mask_size + sizeof forms);
    if (!head)
        return;
    uint64_t present = (*kind == SOME ? word_at(head) : UINT64_MAX) & low_bits(n);
    memcpy(forms, head + mask_size, sizeof forms);
    if (*kind >= N_KINDS || SG_MAX(forms[0].width, forms[1].width) > MAX_WIDTH)
        sg_cursor_fail(in);
    size_t pair_bits = (size_t)forms[0].width + forms[1].width;
    const uint8_t *bits = take_padded(in, SG_CEIL_DIV((size_t)__builtin_popcountll(present) * pair_bits, 8));
    if (!bits)
        return;
    sg_pair unit = {quantum.g * (double)(1LL << forms[0].shift % 63),
                    quantum.h * (double)(1LL << forms[1].shift % 63)};
    for (size_t at = 0; present; present &= present - 1, at += pair_bits) {
        sg_pair *pair = &pairs[__builtin_ctzll(present)];
        pair->g += unit.g * value_at(bits, at, low_bits(forms[0].width));
        pair->h += unit.h * value_at(bits, at + forms[0].width, low_bits(forms[1].width));
    }
}

SG_INLINE void unpack_add(sg_pair *pairs, size_t n, sg_pair quantum, sg_cursor *in)
{
    for (size_t first = 0; first < n; first += RUN)
        unpack_run(pairs + first, SG_MIN(n - first, RUN), quantum, in);
}
SG_KERNEL(sg_unpack_add_kernel, sg_unpack_add, unpack_add,
          (sg_pair * pairs, size_t n, sg_pair quantum, sg_cursor *in), (pairs, n, quantum, in));

void sg_unpack_finish(sg_cursor *in)
{
    sg_cursor_take(in, WORD);
}

static uint8_t shift_for(double n_quanta)
{
    return n_quanta >= 2 ? (uint8_t)SG_MIN(ilogb(n_quanta), MAX_SHIFT) : 0;
}

sg_shifts sg_shifts_for(sg_pair wanted, double mean_gradient, sg_pair quantum)
{
    double h = fabs(mean_gradient) * wanted.h > wanted.g ? wanted.g / fabs(mean_gradient) : wanted.h;
    return (sg_shifts){shift_for(wanted.g / quantum.g), shift_for(h / quantum.h)};
}

sg_shifts sg_read_shifts(sg_cursor *in)
{
    uint8_t g = (uint8_t)sg_cursor_below(in, MAX_SHIFT + 1);
    return (sg_shifts){g, (uint8_t)sg_cursor_below(in, MAX_SHIFT + 1)};
}

enum { SENT_WORD = SG_SUMMARY_WORD_BYTES, HEADS_SIZE = SG_LANES * SG_SUMMARY_HEAD_BYTES };

/* Moves the nonzero ones of a cell's words together, and says which they are. May overwrite what follows
 * them. */
typedef unsigned squeeze_function(const uint64_t *words, uint8_t *to);
/* The reverse. May read a word too many. */
typedef void spread_function(const uint8_t *from, unsigned present, uint64_t *words);

static inline unsigned squeeze_portable(const uint64_t *words, uint8_t *to)
{
    unsigned present = 0;
    for (size_t lane = 0; lane < SG_LANES; lane++) {
        memcpy(to, &words[lane], SENT_WORD);
        to += words[lane] ? SENT_WORD : 0;
        present |= (unsigned)(words[lane] != 0) << lane;
    }
    return present;
}

static inline void spread_portable(const uint8_t *from, unsigned present, uint64_t *words)
{
    for (size_t lane = 0; lane < SG_LANES; lane++, present >>= 1) {
        words[lane] = (uint16_t)word_at(from) & -(present & 1);
        from += (present & 1) * SENT_WORD;
    }
}

#ifdef __x86_64__
SG_AVX512 static inline unsigned squeeze_avx512(const uint64_t *words, uint8_t *to)
{
    __m128i all = _mm512_cvtepi64_epi16(_mm512_loadu_si512(words));
    __mmask8 present = _mm_test_epi16_mask(all, all);
    _mm_storeu_si128((void *)to, _mm_maskz_compress_epi16(present, all));
    return present;
}

SG_AVX512 static inline void spread_avx512(const uint8_t *from, unsigned present, uint64_t *words)
{
    __m128i sent = _mm_maskz_loadu_epi16((__mmask8)low_bits((size_t)__builtin_popcount(present)), from);
    _mm512_storeu_si512(words, _mm512_cvtepu16_epi64(_mm_maskz_expand_epi16((__mmask8)present, sent)));
}
#endif

SG_INLINE void pack_summary(const sg_histogram_summary *summary, size_t n_cells, sg_buf *out,
                            squeeze_function *squeeze)
{
    uint8_t *head = sg_buf_extend(out, sg_packed_summary_bytes(n_cells));
    if (!head)
        return;
    for (size_t lane = 0; lane < SG_LANES; lane++)
        memcpy(head + lane * SG_SUMMARY_HEAD_BYTES, &summary->heads[lane], SG_SUMMARY_HEAD_BYTES);
    uint8_t *present = head + HEADS_SIZE, *to = present + n_cells;
    for (size_t c = 0; c < n_cells; c++) {
        unsigned lanes = squeeze(summary->words + c * SG_LANES, to);
        present[c] = (uint8_t)lanes;
        to += (size_t)__builtin_popcount(lanes) * SENT_WORD;
    }
    out->size = (size_t)(to - out->data);
}

SG_INLINE void unpack_summary(sg_histogram_summary *summary, size_t n_cells, sg_cursor *in,
                              spread_function *spread)
{
    const uint8_t *head = take_padded(in, HEADS_SIZE + n_cells);
    size_t n_words = 0;
    for (size_t c = 0; head && c < n_cells; c++)
        n_words += (size_t)__builtin_popcount(head[HEADS_SIZE + c]);
    const uint8_t *from = take_padded(in, n_words * SENT_WORD);
    if (!head || !from) {
        *summary = (sg_histogram_summary){{0}};
        return;
    }
    for (size_t lane = 0; lane < SG_LANES; lane++)
        summary->heads[lane] =
            word_at(head + lane * SG_SUMMARY_HEAD_BYTES) & low_bits(8 * SG_SUMMARY_HEAD_BYTES);
    for (size_t c = 0; c < n_cells; c++) {
        unsigned lanes = head[HEADS_SIZE + c];
        spread(from, lanes, summary->words + c * SG_LANES);
        from += (size_t)__builtin_popcount(lanes) * SENT_WORD;
    }
}

SG_KERNEL_WITH(sg_pack_summary_kernel, sg_pack_summary, pack_summary,
               (const sg_histogram_summary *summary, size_t n_cells, sg_buf *out), (summary, n_cells, out),
               squeeze_portable, squeeze_portable, squeeze_avx512);
SG_KERNEL_WITH(sg_unpack_summary_kernel, sg_unpack_summary, unpack_summary,
               (sg_histogram_summary * summary, size_t n_cells, sg_cursor *in), (summary, n_cells, in),
               spread_portable, spread_portable, spread_avx512);
