/* Bins floats by a two-level search among the cuts, for each CPU level. */
#include "model/cut_table.h"

#include <math.h>

#include "common/base/intrinsics.h"

void sg_cut_table_fill(sg_cut_table *table, const float *cuts, size_t n_cuts)
{
    for (size_t i = 0; i < 256; i++)
        table->cuts[i] = i < n_cuts ? cuts[i] : NAN;
    for (size_t row = 0; row < 16; row++)
        table->ends[row] = table->cuts[16 * row + 15];
}

/* How many of 16 sorted cuts, the last of which is not, are at or below the value. */
typedef size_t rank_function(const float *cuts, float value);

SG_INLINE void bin_with(uint8_t *bins, const float *values, size_t n, const sg_cut_table *table,
                        rank_function *rank)
{
    for (size_t i = 0; i < n; i++) {
        float value = values[i];
        size_t passed = 16 * rank(table->ends, value);
        bins[i] = (uint8_t)(passed + rank(table->cuts + passed, value) + !isnan(value));
    }
}

SG_INLINE size_t rank_portable(const float *cuts, float value)
{
    size_t rank = 0;
    for (size_t step = 8; step; step /= 2)
        rank += step * (cuts[rank + step - 1] <= value);
    return rank;
}

static void bin_portable(uint8_t *bins, const float *values, size_t n, const sg_cut_table *table)
{
    bin_with(bins, values, n, table, rank_portable);
}

#ifdef __x86_64__
SG_AVX2 static inline size_t rank_avx2(const float *cuts, float value)
{
    __m256 all = _mm256_set1_ps(value);
    int low = _mm256_movemask_ps(_mm256_cmp_ps(_mm256_load_ps(cuts), all, _CMP_LE_OQ));
    int high = _mm256_movemask_ps(_mm256_cmp_ps(_mm256_load_ps(cuts + 8), all, _CMP_LE_OQ));
    return (size_t)__builtin_popcount((unsigned)(low | high << 8));
}

SG_AVX2 static void bin_avx2(uint8_t *bins, const float *values, size_t n, const sg_cut_table *table)
{
    bin_with(bins, values, n, table, rank_avx2);
}

SG_AVX512 static inline size_t rank_avx512(const float *cuts, float value)
{
    return (size_t)__builtin_popcount(
        _mm512_cmp_ps_mask(_mm512_load_ps(cuts), _mm512_set1_ps(value), _CMP_LE_OQ));
}

SG_AVX512 static void bin_avx512(uint8_t *bins, const float *values, size_t n, const sg_cut_table *table)
{
    bin_with(bins, values, n, table, rank_avx512);
}
#endif

SG_KERNEL_VERSIONS(sg_bin_kernel, sg_bin, bin);
