/* From a block's values to sets of rows. */
#include <math.h>

#include "common/base/intrinsics.h"
#include "model/predict/bitset_kernels.h"

SG_INLINE void copy_strip_from(sg_bitset_values *columns, const float *rows, size_t stride, size_t first,
                               size_t n)
{
    for (size_t i = first; i < n; i++)
        for (size_t j = 0; j < SG_STRIP_COLUMNS; j++)
            columns[j].values[i] = rows[i * stride + j];
}

static void copy_strip_portable(sg_bitset_values *columns, const float *rows, size_t stride, size_t n)
{
    copy_strip_from(columns, rows, stride, 0, n);
}

typedef float four_floats __attribute__((vector_size(16), may_alias));
typedef uint32_t four_words __attribute__((vector_size(16)));

/* A bit for each of 64 values that is at or above the cut. */
SG_INLINE uint64_t compare_word(const float *values, float cut)
{
    uint64_t word = 0;
    for (size_t half = 0; half < 2; half++) {
        const four_floats *in = (const four_floats *)(values + 32 * half);
        four_words bits = {0};
        for (size_t i = 0; i < 8; i++)
            bits |= (four_words)(in[i] >= cut) & (four_words){1, 2, 4, 8} << 4 * i;
        word |= (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]) << 32 * half;
    }
    return word;
}

static void compare_portable(const sg_bitset_values *column, const float *cuts, size_t n_cuts,
                             sg_row_set *missing, sg_row_set *above)
{
    for (size_t w = 0; w < SG_BITSET_WORDS; w++) {
        missing->words[w] = ~compare_word(column->values + 64 * w, -INFINITY);
        for (size_t j = 0; j < n_cuts; j++)
            above[j].words[w] = compare_word(column->values + 64 * w, cuts[j]);
    }
}

#ifdef __x86_64__
/* Four values of each of eight rows: the first four rows go to the lower lanes. */
SG_AVX2 static inline void transpose_8x4(sg_bitset_values *columns, size_t row, const float *from,
                                         size_t stride)
{
    __m256 r[4];
    for (size_t i = 0; i < 4; i++)
        r[i] = _mm256_loadu2_m128(from + (i + 4) * stride, from + i * stride);
    __m256 low01 = _mm256_unpacklo_ps(r[0], r[1]), high01 = _mm256_unpackhi_ps(r[0], r[1]);
    __m256 low23 = _mm256_unpacklo_ps(r[2], r[3]), high23 = _mm256_unpackhi_ps(r[2], r[3]);
    _mm256_store_ps(columns[0].values + row, _mm256_shuffle_ps(low01, low23, 0x44));
    _mm256_store_ps(columns[1].values + row, _mm256_shuffle_ps(low01, low23, 0xee));
    _mm256_store_ps(columns[2].values + row, _mm256_shuffle_ps(high01, high23, 0x44));
    _mm256_store_ps(columns[3].values + row, _mm256_shuffle_ps(high01, high23, 0xee));
}

SG_AVX2 static void copy_strip_avx2(sg_bitset_values *columns, const float *rows, size_t stride, size_t n)
{
    size_t row = 0;
    for (; row + 8 <= n; row += 8) {
        for (size_t j = 0; j < SG_STRIP_COLUMNS; j += 4)
            transpose_8x4(columns + j, row, rows + row * stride + j, stride);
    }
    copy_strip_from(columns, rows, stride, row, n);
}
#define copy_strip_avx512 copy_strip_avx2

/* The signs of 32 floats. Packing interleaves the halves of its operands, which the permutation undoes. */
SG_AVX2 static inline uint64_t signs_of(const __m256 *tests)
{
    __m256i first = _mm256_packs_epi32(_mm256_castps_si256(tests[0]), _mm256_castps_si256(tests[1]));
    __m256i second = _mm256_packs_epi32(_mm256_castps_si256(tests[2]), _mm256_castps_si256(tests[3]));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_permutevar8x32_epi32(_mm256_packs_epi16(first, second), order));
}

SG_AVX2 static void compare_avx2(const sg_bitset_values *column, const float *cuts, size_t n_cuts,
                                 sg_row_set *missing, sg_row_set *above)
{
    for (size_t w = 0; w < SG_BITSET_WORDS; w++) {
        __m256 values[8], tests[8];
        for (size_t i = 0; i < 8; i++) {
            values[i] = _mm256_load_ps(column->values + 64 * w + 8 * i);
            tests[i] = _mm256_cmp_ps(values[i], values[i], _CMP_UNORD_Q);
        }
        missing->words[w] = signs_of(tests) | signs_of(tests + 4) << 32;
        for (size_t j = 0; j < n_cuts; j++) {
            for (size_t i = 0; i < 8; i++)
                tests[i] = _mm256_cmp_ps(values[i], _mm256_set1_ps(cuts[j]), _CMP_GE_OQ);
            above[j].words[w] = signs_of(tests) | signs_of(tests + 4) << 32;
        }
    }
}

SG_AVX512 static inline uint64_t word_of_masks(const __mmask16 *masks)
{
    return _mm512_kunpackd(_mm512_kunpackw(masks[3], masks[2]), _mm512_kunpackw(masks[1], masks[0]));
}

SG_AVX512 static void compare_avx512(const sg_bitset_values *column, const float *cuts, size_t n_cuts,
                                     sg_row_set *missing, sg_row_set *above)
{
    for (size_t w = 0; w < SG_BITSET_WORDS; w++) {
        __m512 values[4];
        __mmask16 tests[4];
        for (size_t i = 0; i < 4; i++) {
            values[i] = _mm512_load_ps(column->values + 64 * w + 16 * i);
            tests[i] = _mm512_cmp_ps_mask(values[i], values[i], _CMP_UNORD_Q);
        }
        missing->words[w] = word_of_masks(tests);
        for (size_t j = 0; j < n_cuts; j++) {
            for (size_t i = 0; i < 4; i++)
                tests[i] = _mm512_cmp_ps_mask(values[i], _mm512_set1_ps(cuts[j]), _CMP_GE_OQ);
            above[j].words[w] = word_of_masks(tests);
        }
    }
}
#endif

SG_KERNEL_VERSIONS(sg_strip_kernel, sg_copy_strip, copy_strip);
SG_KERNEL_VERSIONS(sg_compare_kernel, sg_compare_with_cuts, compare);

SG_INLINE void accumulate(sg_row_set *sets, size_t n)
{
    sg_row_set later = {0};
    while (n--)
        for (size_t w = 0; w < SG_BITSET_WORDS; w++)
            sets[n].words[w] = later.words[w] |= sets[n].words[w];
}
SG_KERNEL(sg_accumulate_kernel, sg_accumulate_sets, accumulate, (sg_row_set * sets, size_t n), (sets, n));

SG_INLINE void add_absent_rows(sg_row_set *sets, size_t n, size_t home)
{
    sg_row_set placed = {0};
    for (size_t i = 0; i < n; i++)
        for (size_t w = 0; w < SG_BITSET_WORDS; w++)
            placed.words[w] |= sets[i].words[w];
    for (size_t w = 0; w < SG_BITSET_WORDS; w++)
        sets[home].words[w] |= ~placed.words[w];
}
SG_KERNEL(sg_add_absent_rows_kernel, sg_add_absent_rows, add_absent_rows,
          (sg_row_set * sets, size_t n, size_t home), (sets, n, home));
