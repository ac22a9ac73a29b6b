#include "common/kernels/partition.h"

#include <string.h>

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
/* The byte shuffle that packs the chosen ones of eight rows at the front. */
SG_AVX2 SG_INLINE __m128i packing_shuffle(unsigned chosen)
{
    uint64_t bytes = _pext_u64(0x0e0c0a0806040200, _pdep_u64(chosen, 0x0101010101010101) * 0xff);
    return _mm_unpacklo_epi8(_mm_cvtsi64_si128((int64_t)bytes),
                             _mm_cvtsi64_si128((int64_t)(bytes + 0x0101010101010101)));
}

SG_AVX2 static size_t partition_avx2(uint16_t *rows, size_t n, const sg_route *route, uint16_t *scratch)
{
    size_t i = 0, n_left = 0;
    if (route->bin_bytes == 1) {
        const uint8_t *column = route->column;
        __m256i set = _mm256_loadu_si256((const void *)route->goes_left);
        for (; i + 8 <= n; i += 8) {
            __m128i batch = _mm_loadu_si128((const void *)(rows + i));
            __m256i bins = _mm256_i32gather_epi32((const void *)column, _mm256_cvtepu16_epi32(batch), 1);
            __m256i words = _mm256_permutevar8x32_epi32(set, _mm256_srli_epi32(bins, 5));
            __m256i bits = _mm256_sllv_epi32(words, _mm256_andnot_si256(bins, _mm256_set1_epi32(31)));
            unsigned left = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(bits));
            _mm_storeu_si128((void *)(rows + n_left), _mm_shuffle_epi8(batch, packing_shuffle(left)));
            _mm_storeu_si128((void *)(scratch + i - n_left),
                             _mm_shuffle_epi8(batch, packing_shuffle(left ^ 0xff)));
            n_left += (size_t)__builtin_popcount(left);
        }
    }
    return finish(rows, i, n_left, n, route, scratch);
}

SG_AVX512 SG_INLINE void store_chosen(uint16_t *to, __mmask16 chosen, __m512i batch)
{
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16(_mm512_maskz_compress_epi32(chosen, batch)));
}

SG_AVX512 static size_t partition_avx512(uint16_t *rows, size_t n, const sg_route *route, uint16_t *scratch)
{
    size_t i = 0, n_left = 0;
    if (route->bin_bytes == 1) {
        const uint8_t *column = route->column;
        /* The set stands twice, so the neighbouring bytes that a gather brings along change nothing. */
        __m512i set = _mm512_broadcast_i32x8(_mm256_loadu_si256((const void *)route->goes_left));
        for (; i + 16 <= n; i += 16) {
            __m512i batch = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)(rows + i)));
            __m512i bins = _mm512_i32gather_epi32(batch, column, 1);
            __m512i words = _mm512_permutexvar_epi32(_mm512_srli_epi32(bins, 5), set);
            __mmask16 left = _mm512_test_epi32_mask(_mm512_rorv_epi32(words, bins), _mm512_set1_epi32(1));
            store_chosen(rows + n_left, left, batch);
            store_chosen(scratch + i - n_left, (__mmask16)~left, batch);
            n_left += (size_t)__builtin_popcount(left);
        }
    }
    return finish(rows, i, n_left, n, route, scratch);
}
#endif

SG_KERNEL_VERSIONS(sg_partition_kernel, sg_partition, partition);
