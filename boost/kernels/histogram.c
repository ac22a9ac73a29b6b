/* The loops that add rows' gradients to histogram bins. Start here to follow a histogram to its split. Next,
 * boost/histograms/finish_sections.c derives the sibling's, and says where both go from there. */
#include "boost/kernels/histogram.h"

#include <math.h>

#include "common/base/intrinsics.h"
#include "common/base/memory.h"
#include "common/base/sort.h"

enum { TERM_BITS = 32, SUM_BITS = 52 };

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

enum { PASS_COLUMNS = 8, MAX_PASSES = SG_TILE_FEATURES / PASS_COLUMNS, NEAR_ROWS = 16, FAR_ROWS = 192 };
_Static_assert((int)STAGED_ROWS <= SG_ROW_LOOKAHEAD, "passes prefetch the rows that are staged next");

/* Some rows of a dense tile, laid out so that a pass over eight columns reads only its own part. Offsets
 * count doubles, since an address can be scaled by 8 but not by 16. */
typedef struct {
    _Alignas(64) pair_vector terms[STAGED_ROWS];
    uint16_t offsets[MAX_PASSES][STAGED_ROWS][PASS_COLUMNS];
    uint16_t bases[SG_TILE_FEATURES], strides[SG_TILE_FEATURES]; /* The tile's, as offsets. */
    size_t n_rows;
} staged_rows;

/* Where a list's rows are. */
typedef struct {
    const uint8_t *bins;
    const sg_gradient *gradients;
    size_t row_bytes, gradient_stride;
} row_places;

SG_INLINE void prefetch_row(row_places at, uint32_t row)
{
    __builtin_prefetch(at.bins + row * at.row_bytes);
    if (at.gradient_stride == 1)
        __builtin_prefetch(at.gradients + row);
}

SG_INLINE void stage_rows(staged_rows *out, row_places at, const uint32_t *rows, pair_vector rounder,
                          const size_t width)
{
    _Alignas(64) uint16_t bases[SG_TILE_FEATURES], strides[SG_TILE_FEATURES], offsets[SG_TILE_FEATURES];
    memcpy(bases, out->bases, sizeof bases);
    memcpy(strides, out->strides, sizeof strides);
    for (size_t i = 0, n = out->n_rows; i < n; i++) {
        prefetch_row(at, rows[i + NEAR_ROWS]);
        const uint8_t *row = at.bins + rows[i] * at.row_bytes;
        out->terms[i] = term_of(at.gradients + rows[i] * at.gradient_stride, rounder);
#pragma omp simd
        for (size_t c = 0; c < width; c++)
            offsets[c] = bases[c] + row[c] * strides[c];
        for (size_t pass = 0; pass < width / PASS_COLUMNS; pass++)
            memcpy(out->offsets[pass][i], offsets + pass * PASS_COLUMNS, sizeof out->offsets[pass][i]);
    }
}

SG_INLINE void add_term(sg_pair *slots, size_t offset, pair_vector term)
{
    pair_vector *sum = (pair_vector *)((double *)slots + offset);
    __asm__("" : "+r"(sum)); /* An indexed address would cost the load and the store a step each. */
    *sum += term;
}

/* Loads are scarce, so one brings two offsets. They come before any store, which they might wait for. */
SG_INLINE void add_row(sg_pair *slots, const uint16_t *offsets, const size_t n_columns, pair_vector term)
{
    uint32_t pairs[PASS_COLUMNS / 2];
#pragma GCC unroll 4
    for (size_t c = 0; c < n_columns; c += 2)
        memcpy(&pairs[c / 2], offsets + c, sizeof *pairs);
#pragma GCC unroll 8
    for (size_t c = 0; c < n_columns; c++)
        add_term(slots, (uint16_t)(pairs[c / 2] >> 16 * (c % 2)), term);
}

/* Up to eight columns of the staged rows. */
typedef struct {
    const uint16_t *offsets[PASS_COLUMNS];
    const uint32_t *upcoming; /* Rows to prefetch, one for every `spacing` that are added. */
    size_t spacing;
} column_pass;

SG_INLINE void add_pass(sg_pair *slots, const staged_rows *staged, row_places at, const column_pass pass,
                        const size_t n_columns, const bool are_neighbours)
{
    const uint32_t *upcoming = pass.upcoming;
    for (size_t i = 0, n = staged->n_rows, countdown = 1; i < n; i++) {
        if (!--countdown) {
            prefetch_row(at, *upcoming++);
            countdown = pass.spacing;
        }
        pair_vector term = staged->terms[i];
        if (are_neighbours)
            add_row(slots, *pass.offsets + i * PASS_COLUMNS, n_columns, term);
#pragma GCC unroll 8
        for (size_t c = 0; !are_neighbours && c < n_columns; c++)
            add_term(slots, pass.offsets[c][i * PASS_COLUMNS], term);
    }
}

#define EACH_WIDTH(CASE) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
#define PASS(n)                                                                                              \
    case (n):                                                                                                \
        picks ? add_pass(slots, staged, at, pass, (n), false)                                                \
              : add_pass(slots, staged, at, pass, (n), true);                                                \
        break;

SG_INLINE void add_staged(sg_pair *slots, const staged_rows *staged, row_places at, const sg_dense_rows *tile,
                          const uint32_t *upcoming)
{
    bool picks = tile->n_picked < tile->shape->n_columns;
    column_pass pass = {.upcoming = upcoming, .spacing = SG_CEIL_DIV(tile->n_picked, PASS_COLUMNS)};
    for (size_t first = 0; first < tile->n_picked; first += PASS_COLUMNS) {
        for (size_t c = 0; c < PASS_COLUMNS; c++) {
            size_t column = picks ? tile->picked[first + c] : first + c;
            pass.offsets[c] = &staged->offsets[column / PASS_COLUMNS][0][column % PASS_COLUMNS];
        }
        switch (SG_MIN(tile->n_picked - first, PASS_COLUMNS)) {
            EACH_WIDTH(PASS)
        }
        pass.upcoming += staged->n_rows / pass.spacing;
    }
}

/* With one pass there is nothing to keep, so a row's offsets go straight to its updates. */
SG_INLINE void add_narrow(sg_pair *slots, const staged_rows *staged, row_places at, const sg_row_list *list,
                          const size_t n_columns)
{
    _Alignas(32) uint16_t bases[16], strides[16], offsets[NEAR_ROWS][16];
    memcpy(bases, staged->bases, sizeof bases);
    memcpy(strides, staged->strides, sizeof strides);
    pair_vector rounder = rounder_of(list->quantum);
    for (const uint32_t *rows = list->rows, *end = rows + list->n_rows; rows < end; rows += NEAR_ROWS) {
#pragma GCC unroll 4
        for (size_t i = 0; i < NEAR_ROWS; i++) {
#pragma omp simd
            for (size_t c = 0; c < 16; c++)
                offsets[i][c] = bases[c] + at.bins[rows[i] * at.row_bytes + c] * strides[c];
        }
        for (size_t i = 0, n = SG_MIN((size_t)(end - rows), NEAR_ROWS); i < n; i++) {
            prefetch_row(at, rows[i + FAR_ROWS]);
            add_row(slots, offsets[i], n_columns,
                    term_of(at.gradients + rows[i] * at.gradient_stride, rounder));
        }
    }
}

#define NARROW(n)                                                                                            \
    case (n):                                                                                                \
        add_narrow(slots, &staged, at, list, (n));                                                           \
        return;

/* A tile's sums outgrow the first-level cache, but those of eight columns fit. So rows are staged, and then
 * added eight columns at a time, while the next ones come from memory. */
SG_INLINE void add_dense(sg_pair *slots, const sg_row_list *list, const sg_dense_rows *tile)
{
    staged_rows staged;
    row_places at = {tile->bins, list->gradients, tile->row_bytes, list->gradient_stride};
    size_t n_columns = tile->shape->n_columns;
    for (size_t c = 0; c < SG_TILE_FEATURES; c++) {
        staged.bases[c] = 2 * tile->shape->bases[c];
        staged.strides[c] = 2 * tile->shape->strides[c];
    }
    for (size_t i = 0; i < SG_MIN(list->n_rows, n_columns > PASS_COLUMNS ? NEAR_ROWS : FAR_ROWS); i++)
        prefetch_row(at, list->rows[i]);
    switch (tile->n_picked == n_columns ? n_columns : 0) {
        EACH_WIDTH(NARROW)
    }
    for (size_t first = 0; first < list->n_rows; first += STAGED_ROWS) {
        staged.n_rows = SG_MIN(list->n_rows - first, STAGED_ROWS);
        if (n_columns <= 16)
            stage_rows(&staged, at, list->rows + first, rounder_of(list->quantum), 16);
        else
            stage_rows(&staged, at, list->rows + first, rounder_of(list->quantum), SG_TILE_FEATURES);
        add_staged(slots, &staged, at, tile, list->rows + first + STAGED_ROWS);
    }
}
SG_KERNEL(sg_add_dense_kernel, sg_add_dense, add_dense,
          (sg_pair * slots, const sg_row_list *list, const sg_dense_rows *tile), (slots, list, tile));

SG_INLINE void prefetch_entries(const sg_sparse_rows *tile, uint32_t row)
{
    const uint64_t *start = tile->starts + row;
    __builtin_prefetch(tile->entries + start[0]);
    __builtin_prefetch(tile->entries + start[0] + 16);
    __builtin_prefetch(tile->entries + start[1]);
}

SG_INLINE void add_sparse(sg_pair *slots, const sg_row_list *list, const sg_sparse_rows *tile)
{
    const sg_sparse_rows in = *tile;
    const sg_gradient *gradients = list->gradients;
    pair_vector rounder = rounder_of(list->quantum), total = {0};
    for (const uint32_t *row = list->rows, *end = row + list->n_rows; row < end; row++) {
        __builtin_prefetch(in.starts + row[2 * NEAR_ROWS]);
        prefetch_entries(&in, row[NEAR_ROWS]);
        __builtin_prefetch(gradients + row[NEAR_ROWS]);
        pair_vector term = term_of(gradients + *row, rounder);
        total += term;
        /* A row's first entries are of the features with most bins, whose sums are seldom in cache. */
        const uint32_t *upcoming = in.entries + in.starts[row[4]];
#pragma GCC unroll 12
        for (size_t i = 0; i < 12; i++)
            __builtin_prefetch(slots + upcoming[i]);
        const uint32_t *at = in.entries + in.starts[*row], *row_end = in.entries + in.starts[*row + 1];
        for (; row_end - at >= 4; at += 4) {
            const size_t four[] = {at[0], at[1], at[2], at[3]};
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++)
                add_term(slots, 2 * four[i], term);
        }
        for (; at < row_end; at++)
            add_term(slots, 2 * (size_t)*at, term);
    }
    add_term(slots, 0, total);
}
SG_KERNEL(sg_add_sparse_kernel, sg_add_sparse, add_sparse,
          (sg_pair * slots, const sg_row_list *list, const sg_sparse_rows *tile), (slots, list, tile));

sg_pair sg_gather_gradients(sg_gradient *out, const sg_row_list *list)
{
    pair_vector rounder = rounder_of(list->quantum), total = {0};
    for (size_t i = 0; i < list->n_rows; i++) {
        out[i] = list->gradients[list->rows[i] * list->gradient_stride];
        total += term_of(&out[i], rounder);
    }
    return (sg_pair){total[0], total[1]};
}

uint64_t sg_count_entries(const uint32_t *rows, size_t n_rows, const sg_sparse_rows *tile)
{
    uint64_t n_entries = 0;
    for (size_t i = 0; i < n_rows; i++)
        n_entries += tile->starts[rows[i] + 1] - tile->starts[rows[i]];
    return n_entries;
}

/* Copies whole vectors, which run over into the next row's place. */
SG_INLINE void list_entries(uint32_t *restrict granules, sg_sorted_entry *restrict entries,
                            const uint32_t *rows, size_t n_rows, const sg_sparse_rows *tile)
{
    const sg_sparse_rows in = *tile;
    size_t n = 0;
    for (size_t i = 0; i < SG_MIN(n_rows, NEAR_ROWS); i++)
        prefetch_entries(&in, rows[i]);
    for (uint32_t i = 0; i < n_rows; i++) {
        prefetch_entries(&in, rows[i + NEAR_ROWS]);
        const uint32_t *slots = in.entries + in.starts[rows[i]];
        size_t length = in.starts[rows[i] + 1] - in.starts[rows[i]];
        for (size_t first = 0; first < length; first += SG_SORTING_OVERRUN) {
#pragma omp simd
            for (size_t at = 0; at < SG_SORTING_OVERRUN; at++) {
                granules[n + first + at] = slots[first + at] / SG_BAND_ALIGNMENT;
                entries[n + first + at] = i << 16 | (slots[first + at] & UINT16_MAX);
            }
        }
        n += length;
    }
}

SG_INLINE void sort_by_band(const sg_sorted_rows *out, const uint32_t *rows, size_t n_rows,
                            const sg_sparse_rows *tile, uint32_t *scratch, size_t n_entries)
{
    uint32_t *restrict bands = scratch, *restrict places = out->starts + 1;
    sg_sorted_entry *restrict listed = scratch + n_entries + SG_SORTING_OVERRUN, *restrict sorted =
                                                                                     out->entries;
    const uint32_t *band_of = tile->bands;
    list_entries(bands, listed, rows, n_rows, tile);
    memset(out->starts, 0, (tile->n_bands + 1) * sizeof *out->starts);
#pragma GCC unroll 4
    for (size_t i = 0; i < n_entries; i++) {
        bands[i] = band_of[bands[i]];
        places[bands[i]]++;
    }
    /* A band's place is first where it begins, and moves to where the next does as it fills. */
    for (uint32_t b = 0, start = 0; b < tile->n_bands; b++) {
        uint32_t count = places[b];
        places[b] = start;
        start += count;
    }
    memset(sorted, 0, n_entries * sizeof *sorted); /* Brings it into cache faster than scattered stores do. */
#pragma GCC unroll 4
    for (size_t i = 0; i < n_entries; i++)
        sorted[places[bands[i]]++] = listed[i];
}
SG_KERNEL(sg_sort_by_band_kernel, sg_sort_by_band, sort_by_band,
          (const sg_sorted_rows *out, const uint32_t *rows, size_t n_rows, const sg_sparse_rows *tile,
           uint32_t *scratch, size_t n_entries),
          (out, rows, n_rows, tile, scratch, n_entries));

void sg_add_sorted(sg_pair *slots, uint8_t *marks, size_t first_slot, const sg_sorted_entry *entries,
                   size_t n_entries, const sg_gradient *gradients, sg_pair quantum)
{
    pair_vector rounder = rounder_of(quantum);
    for (size_t i = 0; i < n_entries; i++) {
        size_t slot = (uint16_t)(entries[i] - first_slot);
        add_term(slots, 2 * slot, term_of(gradients + (entries[i] >> 16), rounder));
        marks[slot / SG_LANES] = 1;
    }
}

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
