/* From sets of rows to leaves, and their values. */
#include <string.h>

#include "common/base/intrinsics.h"
#include "common/base/memory.h"
#include "model/predict/bitset_kernels.h"

enum { MAX_LEAF_BITS = 16, MAX_PERMUTED_LEAVES = 512 };

/* What each level does its own way. Being constant, these are inlined. */
typedef struct {
    /* *out gets the rows that are in either. It may be one of them. */
    void (*unite)(sg_row_set *out, const sg_row_set *a, const sg_row_set *b);
    /* *to gets the rows of *from that are among `moving`, and *from keeps the rest. */
    void (*move)(sg_row_set *from, const sg_row_set *moving, sg_row_set *to);
    /* Bit b of a row's leaf says whether it is in planes[b]. */
    void (*read_leaves)(const sg_row_set *planes, size_t n_planes, uint16_t *leaves);
} operations;

/* Left to find the vectors itself, gcc takes some of them apart. */
#define SET_OPERATIONS(level, target, bytes)                                                                 \
    typedef uint64_t level##_vector __attribute__((vector_size(bytes), may_alias));                          \
    target SG_INLINE void unite_##level(sg_row_set *out, const sg_row_set *a, const sg_row_set *b)           \
    {                                                                                                        \
        for (size_t i = 0; i < sizeof *out / (bytes); i++)                                                   \
            ((level##_vector *)out)[i] = ((const level##_vector *)a)[i] | ((const level##_vector *)b)[i];    \
    }                                                                                                        \
    target SG_INLINE void move_##level(sg_row_set *from, const sg_row_set *moving, sg_row_set *to)           \
    {                                                                                                        \
        for (size_t i = 0; i < sizeof *to / (bytes); i++) {                                                  \
            level##_vector all = ((level##_vector *)from)[i],                                                \
                           moved = all & ((const level##_vector *)moving)[i];                                \
            ((level##_vector *)to)[i] = moved;                                                               \
            ((level##_vector *)from)[i] = all ^ moved;                                                       \
        }                                                                                                    \
    }

static const sg_row_set no_rows;
static const uint16_t bit_values[16] = {1,   2,   4,    8,    16,   32,   64,    128,
                                        256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

SG_INLINE void split_rows(sg_bitset_tree tree, const sg_row_set *sets, sg_row_set *in_leaf, operations with)
{
    memset(in_leaf, 0xff, sizeof *in_leaf);
    for (size_t k = 0; k < tree.n_splits; k++) {
        const sg_bitset_split *split = &tree.splits[k];
        sg_row_set moving;
        with.unite(&moving, &sets[split->sets[0]], &sets[split->sets[1]]);
        for (size_t n = split->n_listed; n; n--)
            for (size_t i = 0; i < SG_BITSET_LIST_STEP; i++)
                with.unite(&moving, &moving, &sets[*tree.listed++]);
        with.move(&in_leaf[split->leaf], &moving, &in_leaf[k + 1]);
    }
}

/* planes[b] gets the rows whose leaf has bit b set; returns their number. Each pass finds two planes and
 * merges the leaves in fours. */
SG_INLINE size_t spell_leaves(sg_row_set *in_leaf, size_t n_leaves, sg_row_set *planes, operations with)
{
    size_t n_planes = 0;
    for (; n_leaves > 1; n_leaves = SG_CEIL_DIV(n_leaves, 4)) {
        sg_row_set odd, upper, last_two;
        with.unite(&odd, &no_rows, &no_rows);
        with.unite(&upper, &no_rows, &no_rows);
        memset(in_leaf + n_leaves, 0, 3 * sizeof *in_leaf);
        for (size_t i = 0; i < SG_CEIL_DIV(n_leaves, 4); i++) {
            const sg_row_set *four = in_leaf + 4 * i;
            with.unite(&odd, &odd, &four[1]);
            with.unite(&odd, &odd, &four[3]);
            with.unite(&last_two, &four[2], &four[3]);
            with.unite(&upper, &upper, &last_two);
            with.unite(&last_two, &last_two, &four[1]);
            with.unite(&in_leaf[i], &last_two, &four[0]);
        }
        with.unite(&planes[n_planes++], &odd, &no_rows);
        if (n_leaves > 2)
            with.unite(&planes[n_planes++], &upper, &no_rows);
    }
    return n_planes;
}

SG_INLINE void find_leaves_with(const sg_bitset_tree *tree, const sg_row_set *sets, sg_row_set *scratch,
                                uint16_t *leaves, operations with)
{
    sg_row_set planes[MAX_LEAF_BITS];
    split_rows(*tree, sets, scratch, with);
    with.read_leaves(planes, spell_leaves(scratch, tree->n_splits + 1, planes, with), leaves);
}

SET_OPERATIONS(portable, , 16)

/* Shifts the planes in from the highest: a comparison that holds gives -1. */
SG_INLINE void read_leaves_portable(const sg_row_set *planes, size_t n_planes, uint16_t *leaves)
{
    typedef uint16_t lanes __attribute__((vector_size(16)));
    lanes bits[2];
    memcpy(bits, bit_values, sizeof bits);
    for (size_t w = 0; w < SG_BITSET_WORDS; w++) {
        lanes found[8] = {0};
        for (size_t b = n_planes; b--;) {
            for (size_t i = 0; i < 8; i++) {
                uint16_t piece = (uint16_t)(planes[b].words[w] >> i / 2 * 16);
                found[i] += found[i] - (lanes)((bits[i % 2] & piece) == bits[i % 2]);
            }
        }
        memcpy(leaves + 64 * w, found, sizeof found);
    }
}

static void find_leaves_portable(const sg_bitset_tree *tree, const sg_row_set *sets, sg_row_set *scratch,
                                 uint16_t *leaves)
{
    find_leaves_with(tree, sets, scratch, leaves,
                     (operations){unite_portable, move_portable, read_leaves_portable});
}

static void add_leaves_portable(float *restrict margins, const uint16_t *leaves, size_t n,
                                const float *values, size_t n_leaves)
{
    (void)n_leaves;
    for (size_t i = 0; i < n; i++)
        margins[i] += values[leaves[i]];
}

#ifdef __x86_64__
SET_OPERATIONS(avx2, SG_AVX2, 32)
SET_OPERATIONS(avx512, SG_AVX512, 64)

SG_AVX2 static inline void read_leaves_avx2(const sg_row_set *planes, size_t n_planes, uint16_t *leaves)
{
    __m256i bits = _mm256_loadu_si256((const __m256i *)bit_values);
    for (size_t w = 0; w < SG_BITSET_WORDS; w++) {
        __m256i found[4] = {0};
        for (size_t b = n_planes; b--;) {
            for (size_t i = 0; i < 4; i++) {
                int16_t piece;
                memcpy(&piece, (const char *)&planes[b].words[w] + i * sizeof piece, sizeof piece);
                __m256i is_in = _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16(piece), bits), bits);
                found[i] = _mm256_sub_epi16(_mm256_add_epi16(found[i], found[i]), is_in);
            }
        }
        for (size_t i = 0; i < 4; i++)
            _mm256_storeu_si256((__m256i *)(leaves + 64 * w + 16 * i), found[i]);
    }
}

SG_AVX2 static void find_leaves_avx2(const sg_bitset_tree *tree, const sg_row_set *sets, sg_row_set *scratch,
                                     uint16_t *leaves)
{
    find_leaves_with(tree, sets, scratch, leaves, (operations){unite_avx2, move_avx2, read_leaves_avx2});
}

SG_AVX2 static void add_leaves_avx2(float *margins, const uint16_t *leaves, size_t n, const float *values,
                                    size_t n_leaves)
{
    size_t row = 0;
    for (; row + 8 <= n; row += 8) {
        __m256i at = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(leaves + row)));
        __m256 found = _mm256_i32gather_ps(values, at, sizeof *values);
        _mm256_storeu_ps(margins + row, _mm256_add_ps(_mm256_loadu_ps(margins + row), found));
    }
    add_leaves_portable(margins + row, leaves + row, n - row, values, n_leaves);
}

SG_AVX512 static inline void read_leaves_avx512(const sg_row_set *planes, size_t n_planes, uint16_t *leaves)
{
    for (size_t w = 0; w < SG_BITSET_WORDS; w++) {
        __m512i low = _mm512_setzero_si512(), high = low, bit = _mm512_set1_epi16(1);
        for (size_t b = 0; b < n_planes; b++) {
            uint64_t word = planes[b].words[w];
            low = _mm512_mask_add_epi16(low, (__mmask32)word, low, bit);
            high = _mm512_mask_add_epi16(high, (__mmask32)(word >> 32), high, bit);
            bit = _mm512_add_epi16(bit, bit);
        }
        _mm512_storeu_si512(leaves + 64 * w, low);
        _mm512_storeu_si512(leaves + 64 * w + 32, high);
    }
}

SG_AVX512 static void find_leaves_avx512(const sg_bitset_tree *tree, const sg_row_set *sets,
                                         sg_row_set *scratch, uint16_t *leaves)
{
    find_leaves_with(tree, sets, scratch, leaves,
                     (operations){unite_avx512, move_avx512, read_leaves_avx512});
}

/* A permutation looks 16 rows up among 32 leaves, which beats a gather unless the leaves are many. */
SG_AVX512 static void add_leaves_avx512(float *margins, const uint16_t *leaves, size_t n, const float *values,
                                        size_t n_leaves)
{
    size_t row = 0;
    for (; n_leaves <= MAX_PERMUTED_LEAVES && row + 64 <= n; row += 64) {
        __m512i at[4];
        __m512 found[4];
        for (size_t i = 0; i < 4; i++) {
            at[i] = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)(leaves + row + 16 * i)));
            found[i] = _mm512_setzero_ps();
        }
        for (size_t first = 0; first < n_leaves; first += 32) {
            __m512 low = _mm512_loadu_ps(values + first), high = _mm512_loadu_ps(values + first + 16);
            for (size_t i = 0; i < 4; i++) {
                __mmask16 reached = _mm512_cmpge_epi32_mask(at[i], _mm512_set1_epi32((int)first));
                found[i] = _mm512_mask_mov_ps(found[i], reached, _mm512_permutex2var_ps(low, at[i], high));
            }
        }
        for (size_t i = 0; i < 4; i++) {
            float *to = margins + row + 16 * i;
            _mm512_storeu_ps(to, _mm512_add_ps(_mm512_loadu_ps(to), found[i]));
        }
    }
    add_leaves_portable(margins + row, leaves + row, n - row, values, n_leaves);
}
#endif

SG_KERNEL_VERSIONS(sg_find_leaves_kernel, sg_find_leaves, find_leaves);
SG_KERNEL_VERSIONS(sg_add_leaves_kernel, sg_add_leaves, add_leaves);
