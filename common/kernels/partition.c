#include "common/kernels/partition.h"

#include <string.h>

#include "common/base/memory.h"

enum { GROUP = 32, RUN = 1024 };

/* Does the rows from `done` on, of which n_left went left so far, and brings the right ones back from
 * scratch. Each row is written to both sides and only one side moves on, so there is no branch to mispredict.
 */
SG_INLINE size_t finish(uint16_t *rows, size_t done, size_t n_left, size_t n, const sg_route *route,
                        uint16_t *scratch)
{
    const uint8_t *column = route->column;
    const uint32_t *goes_left = route->goes_left;
    for (size_t i = done; i < n; i++) {
        uint16_t row = rows[i];
        unsigned bin = route->bin_bytes == 1 ? column[row] : ((const uint16_t *)column)[row];
        rows[n_left] = scratch[i - n_left] = row;
        n_left += goes_left[bin / 32] >> bin % 32 & 1;
    }
    memcpy(rows + n_left, scratch, (n - n_left) * sizeof *rows);
    return n_left;
}

static size_t partition_portable(uint16_t *rows, size_t n, const sg_route *route, uint16_t *scratch)
{
    return finish(rows, 0, 0, n, route, scratch);
}

#ifdef __x86_64__
/* Scalar loads, eight to a word, are twice as fast as gather instructions. */
SG_INLINE void fetch_bins(const uint16_t *rows, size_t n, const uint8_t *column, uint64_t *bins)
{
    for (size_t i = 0; i < n; i += 8) {
        uint64_t word = 0;
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++)
            word |= (uint64_t)column[rows[i + j]] << 8 * j;
        __asm__("" : "+r"(word)); /* Keeps the vectorizer from undoing that. */
        bins[i / 8] = word;
    }
}

/* The byte shuffle that packs the chosen ones of eight rows at the front. */
SG_AVX2 SG_INLINE __m128i packing_shuffle(uint8_t chosen)
{
    uint64_t bytes = _pext_u64(0x0e0c0a0806040200, _pdep_u64(chosen, 0x0101010101010101) * 0xff);
    return _mm_unpacklo_epi8(_mm_cvtsi64_si128((int64_t)bytes),
                             _mm_cvtsi64_si128((int64_t)(bytes + 0x0101010101010101)));
}

/* A bit for each of 32 bins: is it in the set? */
SG_AVX2 SG_INLINE uint32_t look_up(const uint64_t *bins, const uint32_t *set)
{
    __m256i all = _mm256_loadu_si256((const void *)bins);
    __m256i byte = _mm256_and_si256(_mm256_srli_epi16(all, 3), _mm256_set1_epi8(15));
    __m256i low = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)set)), byte);
    __m256i high =
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(set + 4))), byte);
    __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)0x8040201008040201),
                                      _mm256_and_si256(all, _mm256_set1_epi8(7)));
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(_mm256_and_si256(_mm256_blendv_epi8(low, high, all), bit), bit));
}

/* Sends 32 rows to the two sides. `left` may be where they are read from. */
typedef void deal_function(const uint16_t *rows, uint32_t goes_left, uint16_t *left, uint16_t *right);

SG_AVX2 static inline void deal_avx2(const uint16_t *rows, uint32_t goes_left, uint16_t *left,
                                     uint16_t *right)
{
    for (size_t i = 0; i < GROUP; i += 8, goes_left >>= 8) {
        __m128i eight = _mm_loadu_si128((const void *)(rows + i));
        _mm_storeu_si128((void *)left, _mm_shuffle_epi8(eight, packing_shuffle((uint8_t)goes_left)));
        _mm_storeu_si128((void *)right, _mm_shuffle_epi8(eight, packing_shuffle((uint8_t)~goes_left)));
        left += __builtin_popcount(goes_left & 0xff);
        right += __builtin_popcount(~goes_left & 0xff);
    }
}

SG_AVX512 static inline void deal_avx512(const uint16_t *rows, uint32_t goes_left, uint16_t *left,
                                         uint16_t *right)
{
    __m512i all = _mm512_loadu_si512(rows);
    _mm512_storeu_si512(left, _mm512_maskz_compress_epi16(goes_left, all));
    _mm512_storeu_si512(right, _mm512_maskz_compress_epi16(~goes_left, all));
}

SG_AVX2 SG_INLINE size_t partition_with(uint16_t *rows, size_t n, const sg_route *route, uint16_t *scratch,
                                        deal_function *deal)
{
    size_t done = 0, n_left = 0;
    while (route->bin_bytes == 1 && n - done >= GROUP) {
        uint64_t bins[RUN / 8];
        size_t length = SG_MIN((n - done) / GROUP * GROUP, RUN);
        fetch_bins(rows + done, length, route->column, bins);
        for (size_t i = 0; i < length; i += GROUP, done += GROUP) {
            uint32_t goes_left = look_up(bins + i / 8, route->goes_left);
            deal(rows + done, goes_left, rows + n_left, scratch + done - n_left);
            n_left += (size_t)__builtin_popcount(goes_left);
        }
    }
    return finish(rows, done, n_left, n, route, scratch);
}

SG_AVX2 static size_t partition_avx2(uint16_t *rows, size_t n, const sg_route *route, uint16_t *scratch)
{
    return partition_with(rows, n, route, scratch, deal_avx2);
}

SG_AVX512 static size_t partition_avx512(uint16_t *rows, size_t n, const sg_route *route, uint16_t *scratch)
{
    return partition_with(rows, n, route, scratch, deal_avx512);
}
#endif

SG_KERNEL_VERSIONS(sg_partition_kernel, sg_partition, partition);
