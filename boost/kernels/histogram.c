/* The loops that add rows' gradients to histogram bins. boost/histograms/build.c calls them, and passes
 * the sums on to boost/splits/search.c, or with several workers to boost/splits/summary_search.c. */
#include "boost/kernels/histogram.h"

#include <math.h>

#include "common/base/intrinsics.h"
#include "common/base/memory.h"
#include "common/base/sort.h"

enum { TERM_BITS = 32, SUM_BITS = 52, BATCH_ROWS = 16 };

enum { STAGED_ROWS = 512 };

typedef double pair_vector __attribute__((vector_size(16), may_alias));

/* Sums are exact in any order, so four chains of additions run side by side. */
sg_pair sg_pair_sum(const sg_pair *pairs, size_t stride, size_t n)
{
    const pair_vector *at = (const pair_vector *)pairs;
    pair_vector a = {0}, b = {0}, c = {0}, d = {0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        a += at[i * stride];
        b += at[(i + 1) * stride];
        c += at[(i + 2) * stride];
        d += at[(i + 3) * stride];
    }
    for (; i < n; i++)
        a += at[i * stride];
    a += b + c + d;
    return (sg_pair){a[0], a[1]};
}

sg_gradient sg_larger_gradient(sg_gradient a, sg_gradient b)
{
    return (sg_gradient){sg_float_bits(a.g) > sg_float_bits(b.g) ? a.g : b.g,
                         sg_float_bits(a.h) > sg_float_bits(b.h) ? a.h : b.h};
}

double sg_quantum(float largest, uint64_t n_rows)
{
    int exponent, row_bits = 64 - __builtin_clzll(n_rows | 1);
    frexpf(largest, &exponent);
    return ldexp(1, exponent - SG_MIN(TERM_BITS, SUM_BITS - row_bits));
}

SG_INLINE pair_vector rounder_of(sg_pair quantum)
{
    return (pair_vector){sg_rounder(quantum.g), sg_rounder(quantum.h)};
}

SG_INLINE pair_vector term_of(const sg_gradient *gradient, pair_vector rounder)
{
#ifdef __x86_64__ /* The compiler would convert the halves one by one. */
    pair_vector term = _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const void *)gradient)));
#else
    pair_vector term = {gradient->g, gradient->h};
#endif
    return (term + rounder) - rounder;
}

/* Memory takes about as long as this many updates to deliver a row. */
SG_INLINE size_t rows_ahead(size_t n_columns)
{
    return SG_MIN(BATCH_ROWS + 1024 / n_columns, SG_ROW_LOOKAHEAD);
}

/* Vector code turns a batch of rows into offsets, which leaves a load, an add and a store for each update.
 * Offsets count doubles, since an address can be scaled by 8 but not by 16. */
SG_INLINE void add_unrolled(sg_pair *slots, const sg_row_list *list, const sg_dense_rows *tile,
                            const size_t n_columns, const bool picks)
{
    const size_t width = SG_MAX(sg_tile_row_bytes(n_columns), 16),
                 ahead = rows_ahead(picks ? tile->n_picked : n_columns), row_bytes = tile->row_bytes,
                 stride = list->gradient_stride, n_rows = list->n_rows, n_unrolled = picks ? 0 : n_columns,
                 n_picked = picks ? tile->n_picked : 0;
    const uint8_t *bins = tile->bins;
    const sg_gradient *gradients = list->gradients;
    pair_vector rounder = rounder_of(list->quantum);
    _Alignas(64) uint16_t bases[SG_TILE_FEATURES], strides[SG_TILE_FEATURES],
        offsets[BATCH_ROWS][SG_TILE_FEATURES];
    for (size_t c = 0; c < width; c++) {
        bases[c] = 2 * tile->shape->bases[c];
        strides[c] = 2 * tile->shape->strides[c];
    }
    for (size_t first = 0; first < n_rows; first += BATCH_ROWS) {
        const uint32_t *rows = list->rows + first;
        size_t n = SG_MIN(n_rows - first, BATCH_ROWS);
        for (size_t i = 0; i < n; i++) {
            const uint8_t *row = bins + rows[i] * row_bytes;
#pragma omp simd
            for (size_t c = 0; c < width; c++)
                offsets[i][c] = bases[c] + row[c] * strides[c];
        }
        for (size_t i = 0; i < n; i++) {
            __builtin_prefetch(bins + rows[i + ahead] * row_bytes);
            if (stride == 1)
                __builtin_prefetch(gradients + rows[i + ahead]);
            pair_vector term = term_of(gradients + rows[i] * stride, rounder);
#pragma GCC unroll 32
            for (size_t c = 0; c < n_unrolled; c++)
                *(pair_vector *)((double *)slots + offsets[i][c]) += term;
#pragma GCC unroll 4
            for (size_t p = 0; p < n_picked; p++)
                *(pair_vector *)((double *)slots + offsets[i][tile->picked[p]]) += term;
        }
    }
}

#define UNROLLED(n)                                                                                          \
    case (n):                                                                                                \
        add_unrolled(slots, list, tile, (n), false);                                                         \
        break;
#define UNROLLED_4(n) UNROLLED(n) UNROLLED((n) + 1) UNROLLED((n) + 2) UNROLLED((n) + 3)
#define UNROLLED_16(n) UNROLLED_4(n) UNROLLED_4((n) + 4) UNROLLED_4((n) + 8) UNROLLED_4((n) + 12)

SG_INLINE void add_dense(sg_pair *slots, const sg_row_list *list, const sg_dense_rows *tile)
{
    size_t n_columns = tile->shape->n_columns;
    for (size_t i = 0; i < SG_MIN(list->n_rows, rows_ahead(tile->n_picked)); i++) {
        __builtin_prefetch(tile->bins + list->rows[i] * tile->row_bytes);
        __builtin_prefetch(list->gradients + list->rows[i] * list->gradient_stride);
    }
    if (tile->n_picked < n_columns) {
        n_columns > 16 ? add_unrolled(slots, list, tile, 32, true)
                       : add_unrolled(slots, list, tile, 16, true);
        return;
    }
#ifdef SG_SANITIZED /* Instrumenting every unrolled copy takes the compiler minutes. */
    add_unrolled(slots, list, tile, n_columns, false);
#else
    switch (n_columns) {
        UNROLLED_16(1)
        UNROLLED_16(17)
    }
#endif
}
SG_KERNEL(sg_add_dense_kernel, sg_add_dense, add_dense,
          (sg_pair * slots, const sg_row_list *list, const sg_dense_rows *tile), (slots, list, tile));

SG_INLINE void add_sparse(sg_pair *slots, const sg_row_list *list, const uint64_t *starts,
                          const uint32_t *entries)
{
    pair_vector rounder = rounder_of(list->quantum), total = {0}, *sums = (pair_vector *)slots;
    const uint32_t *rows = list->rows;
    for (size_t i = 0; i < list->n_rows; i++) {
        __builtin_prefetch(starts + rows[i + 32]);
        __builtin_prefetch(list->gradients + rows[i + 16] * list->gradient_stride);
        __builtin_prefetch(entries + starts[rows[i + 16]]);
        __builtin_prefetch(entries + starts[rows[i + 16]] + 16);
        __builtin_prefetch(entries + starts[rows[i + 16] + 1]);
        pair_vector term = term_of(list->gradients + rows[i] * list->gradient_stride, rounder);
        total += term;
        for (uint64_t at = starts[rows[i]], end = starts[rows[i] + 1]; at < end; at++)
            sums[entries[at]] += term;
    }
    sums[0] += total;
}
SG_KERNEL(sg_add_sparse_kernel, sg_add_sparse, add_sparse,
          (sg_pair * slots, const sg_row_list *list, const uint64_t *starts, const uint32_t *entries),
          (slots, list, starts, entries));

void sg_add_column(sg_pair *slots, const uint8_t *bins, const uint16_t *rows, size_t n_rows,
                   const sg_gradient *gradients, size_t gradient_stride, sg_pair quantum)
{
    pair_vector rounder = rounder_of(quantum);
    for (size_t i = 0; i < n_rows; i++)
        ((pair_vector *)slots)[bins[i]] += term_of(gradients + rows[i] * gradient_stride, rounder);
}

SG_INLINE void combine(sg_pair *out, const sg_pair *a, const sg_pair *b, double sign, size_t n)
{
#pragma omp simd
    for (size_t i = 0; i < 2 * n; i++)
        ((double *)out)[i] = ((const double *)a)[i] + sign * ((const double *)b)[i];
}
SG_KERNEL(sg_combine_kernel, sg_combine, combine,
          (sg_pair * out, const sg_pair *a, const sg_pair *b, double sign, size_t n), (out, a, b, sign, n));

/* Leaves a float room for a factor of up to 8. Otherwise a weight of 3 would round differently from three
 * rows, and break ties between splits another way. */
SG_INLINE float shortened(float value)
{
    return sg_float_of_bits(sg_float_bits(value) & ~7U);
}

/* Magnitudes are compared as integers, where a NaN is simply large. */
SG_INLINE void weigh_run(sg_gradient *restrict out, const float *g, const float *h, const float *weights,
                         size_t n, sg_gradient *largest)
{
    uint32_t most_g = sg_float_bits(largest->g), most_h = sg_float_bits(largest->h);
    for (size_t i = 0; i < n; i++) {
        float weight = weights ? weights[i] : 1, weighted_g = shortened(g[i]) * weight,
              weighted_h = shortened(h[i]) * weight;
        out[i].g = weighted_g;
        out[i].h = weighted_h;
        uint32_t size_g = sg_float_bits(weighted_g) & INT32_MAX,
                 size_h = sg_float_bits(weighted_h) & INT32_MAX;
        most_g = SG_MAX(most_g, size_g);
        most_h = SG_MAX(most_h, size_h);
    }
    *largest = (sg_gradient){sg_float_of_bits(most_g), sg_float_of_bits(most_h)};
}

/* Vector code cannot write between the bins of a tile's rows, so there the pairs are moved one by one. */
SG_INLINE void weigh(sg_gradient *out, size_t stride, const float *g, const float *h, const float *weights,
                     size_t n, sg_gradient *largest)
{
    if (stride == 1) {
        weigh_run(out, g, h, weights, n, largest);
        return;
    }
    for (size_t first = 0; first < n; first += STAGED_ROWS) {
        sg_gradient staged[STAGED_ROWS];
        size_t length = SG_MIN(n - first, STAGED_ROWS);
        weigh_run(staged, g + first, h + first, weights ? weights + first : NULL, length, largest);
#pragma GCC unroll 8
        for (size_t i = 0; i < length; i++)
            memcpy(&out[(first + i) * stride], &staged[i], sizeof *staged);
    }
}
SG_KERNEL(sg_weigh_kernel, sg_weigh, weigh,
          (sg_gradient * out, size_t stride, const float *g, const float *h, const float *weights, size_t n,
           sg_gradient *largest),
          (out, stride, g, h, weights, n, largest));
