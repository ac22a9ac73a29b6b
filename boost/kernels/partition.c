/* Partitions a node's row numbers by a split, for each CPU level. */
#include "boost/kernels/partition.h"

#include <string.h>

#include "common/base/intrinsics.h"
#include "common/base/memory.h"

enum { GROUP = 32, RUN = 1024, CLOSE_ONE_IN = 26 };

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

static size_t partition_portable(uint16_t *rows, size_t n, const sg_route *route,
                                 sg_partition_scratch *scratch)
{
    return finish(rows, 0, 0, n, route, scratch->rows);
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

/* For each choice among eight rows, the byte shuffle that packs the chosen ones at the front. */
static _Alignas(16) uint16_t packing_shuffles[256][8];

__attribute__((constructor)) static void fill_packing_shuffles(void)
{
    for (unsigned chosen = 0; chosen < 256; chosen++)
        for (unsigned row = 0, n_packed = 0; row < 8; row++)
            if (chosen >> row & 1)
                packing_shuffles[chosen][n_packed++] = (uint16_t)(0x0100 + 0x0202 * row);
}

SG_INLINE __m128i packing_shuffle(uint8_t chosen)
{
    return _mm_load_si128((const void *)packing_shuffles[chosen]);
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

SG_AVX2 static size_t partition_avx2(uint16_t *rows, size_t n, const sg_route *route,
                                     sg_partition_scratch *scratch)
{
    size_t done = 0, n_left = 0;
    while (route->bin_bytes == 1 && n - done >= 8) {
        uint64_t bins[(RUN + GROUP) / 8];
        size_t length = SG_MIN((n - done) / 8 * 8, RUN);
        fetch_bins(rows + done, length, route->column, bins);
        memset(bins + length / 8, 0, GROUP);
        for (size_t group = 0; group < length; group += GROUP) {
            uint32_t goes_left = look_up(bins + group / 8, route->goes_left);
#pragma GCC unroll 4
            for (size_t i = 0; i < GROUP; i += 8, done += 8, goes_left >>= 8) {
                if (group + i == length)
                    break;
                __m128i eight = _mm_loadu_si128((const void *)(rows + done));
                _mm_storeu_si128((void *)(rows + n_left),
                                 _mm_shuffle_epi8(eight, packing_shuffle((uint8_t)goes_left)));
                _mm_storeu_si128((void *)(scratch->rows + done - n_left),
                                 _mm_shuffle_epi8(eight, packing_shuffle((uint8_t)~goes_left)));
                n_left += (size_t)__builtin_popcount(goes_left & 0xff);
            }
        }
    }
    return finish(rows, done, n_left, n, route, scratch->rows);
}

/* Sends up to 32 rows from `done` on to the two sides, and returns how many went left. */
SG_AVX512 SG_INLINE size_t deal(uint16_t *rows, size_t done, size_t n_left, size_t n, uint32_t goes_left,
                                uint16_t *right)
{
    __mmask32 valid = _bzhi_u32(UINT32_MAX, (unsigned)SG_MIN(n - done, GROUP));
    __m512i all = _mm512_maskz_loadu_epi16(valid, rows + done);
    _mm512_mask_storeu_epi16(rows + n_left, valid, _mm512_maskz_compress_epi16(goes_left, all));
    _mm512_storeu_si512(right + done - n_left, _mm512_maskz_compress_epi16(~goes_left, all));
    return (size_t)__builtin_popcount(goes_left & valid);
}

/* A bit for every row from `first` to `last`, listed or not. */
SG_AVX512 SG_INLINE void test_column(const sg_route *route, size_t first, size_t last, uint64_t *bits)
{
    __m512i set = _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)route->goes_left));
    __m512i powers = _mm512_set1_epi64((int64_t)0x8040201008040201);
    for (size_t word = first / 64; word <= last / 64; word++) {
        __m512i bins = _mm512_loadu_si512(route->column + 64 * word);
        bits[word] = _mm512_test_epi8_mask(_mm512_permutexvar_epi8(_mm512_srli_epi16(bins, 3), set),
                                           _mm512_permutexvar_epi8(bins, powers));
    }
}

/* Whether 32 rows have their bits within one window of two vectors. */
SG_INLINE bool fit_a_window(const uint16_t *rows)
{
    return rows[GROUP - 1] / 16 - rows[0] / 16 < 64;
}

SG_AVX512 SG_INLINE uint32_t look_up_in_window(const uint16_t *rows, const uint64_t *bits)
{
    const uint16_t *window = (const uint16_t *)bits + rows[0] / 16;
    __m512i all = _mm512_loadu_si512(rows);
    __m512i places = _mm512_sub_epi16(_mm512_srli_epi16(all, 4), _mm512_set1_epi16((int16_t)(rows[0] / 16)));
    __m512i words =
        _mm512_permutex2var_epi16(_mm512_loadu_si512(window), places, _mm512_loadu_si512(window + 32));
    return _mm512_test_epi16_mask(_mm512_shrdv_epi16(words, words, all), _mm512_set1_epi16(1));
}

/* Rows that lie close together look their side up in a bitmap of the column, 32 at a time. */
SG_AVX512 static size_t partition_avx512(uint16_t *rows, size_t n, const sg_route *route,
                                         sg_partition_scratch *scratch)
{
    if (route->bin_bytes != 1 || !n)
        return finish(rows, 0, 0, n, route, scratch->rows);
    size_t done = 0, n_left = 0;
    bool are_close = (size_t)(rows[n - 1] - rows[0]) < n * CLOSE_ONE_IN;
    if (are_close)
        test_column(route, rows[0], rows[n - 1], scratch->bits);
    while (done < n) {
        for (; are_close && n - done >= GROUP && fit_a_window(rows + done); done += GROUP)
            n_left +=
                deal(rows, done, n_left, n, look_up_in_window(rows + done, scratch->bits), scratch->rows);
        uint64_t bins[(RUN + GROUP) / 8];
        size_t length = SG_MIN(n - done, are_close ? GROUP : RUN);
        memset(bins + length / 8, 0, GROUP);
        fetch_bins(rows + done, length, route->column, bins);
        for (size_t i = 0; i < length; i += GROUP, done += GROUP)
            n_left += deal(rows, done, n_left, n, look_up(bins + i / 8, route->goes_left), scratch->rows);
    }
    memcpy(rows + n_left, scratch->rows, (n - n_left) * sizeof *rows);
    return n_left;
}
#endif

SG_KERNEL_VERSIONS(sg_partition_kernel, sg_partition, partition);
