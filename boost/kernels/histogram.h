/* Summing gradients into histograms.
 *
 * Each term is first rounded to a multiple of a power of two, the quantum, which is chosen so that no sum
 * over all rows passes 2^53 quanta. The doubles then hold integers: every addition is exact, and no order of
 * rows, threads or workers changes a sum. */
#ifndef SG_BOOST_KERNELS_HISTOGRAM_H
#define SG_BOOST_KERNELS_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

#include "common/base/cpu.h"
#include "model/heads/gradient.h"

enum { SG_TILE_FEATURES = 32, SG_LANES = 8 };
/* Kernels prefetch this far ahead, so a list of rows must be followed by as many more valid row numbers. */
enum { SG_ROW_LOOKAHEAD = 512 };

/* A sum of gradients and a sum of hessians. A histogram is an array of these, which are called its slots. */
typedef struct {
    _Alignas(16) double g;
    double h;
} sg_pair;

SG_INLINE sg_pair sg_pair_add(sg_pair a, sg_pair b)
{
    return (sg_pair){a.g + b.g, a.h + b.h};
}

SG_INLINE sg_pair sg_pair_subtract(sg_pair a, sg_pair b)
{
    return (sg_pair){a.g - b.g, a.h - b.h};
}

/* Of n pairs that lie `stride` apart. */
sg_pair sg_pair_sum(const sg_pair *pairs, size_t stride, size_t n);

/* The greater of each of two magnitudes. A NaN counts as greater than any number. */
sg_gradient sg_larger_gradient(sg_gradient a, sg_gradient b);
/* The quantum for n_rows terms whose magnitudes are at most `largest`. */
double sg_quantum(float largest, uint64_t n_rows);

/* Adding this and taking it off again rounds a term to the quantum: all below is pushed out of the double. */
SG_INLINE double sg_rounder(double quantum)
{
    return quantum * 0x1.8p52;
}

typedef struct {
    const uint32_t *rows;
    size_t n_rows;
    const sg_gradient *gradients; /* At the row number times the stride. */
    size_t gradient_stride;
    sg_pair quantum;
} sg_row_list;

/* A row of a tile is a byte for each column. Column c's value v is the slot bases[c] + v * strides[c]. */
typedef struct {
    uint16_t bases[SG_TILE_FEATURES], strides[SG_TILE_FEATURES];
    uint32_t n_columns;
} sg_tile_shape;

SG_INLINE size_t sg_tile_row_bytes(size_t n_columns)
{
    return n_columns <= 8 ? 8 : n_columns <= 16 ? 16 : 32;
}

typedef struct {
    const sg_tile_shape *shape;
    uint8_t *bins;
    size_t row_bytes; /* At least sg_tile_row_bytes. */
    /* The columns to sum, if they are fewer than all. */
    uint32_t n_picked;
    uint8_t picked[SG_TILE_FEATURES];
} sg_dense_rows;

typedef void sg_add_dense_kernel(sg_pair *slots, const sg_row_list *list, const sg_dense_rows *tile);
extern sg_add_dense_kernel *const sg_add_dense[SG_N_CPU_LEVELS];

/* The sparse tile is cut into bands of up to 65,536 slots. All but the first start at a multiple of this. */
enum { SG_BAND_ALIGNMENT = 256 };

/* Row r has the slots entries[starts[r]] to entries[starts[r + 1] - 1]. 64 more bytes can be read. */
typedef struct {
    uint64_t *starts;
    uint32_t *entries;
    const uint32_t *bands; /* By slot over SG_BAND_ALIGNMENT. */
    size_t n_bands;
} sg_sparse_rows;

/* Each row adds to its slots, and to slot 0, the total. The gradients' stride is 1. */
typedef void sg_add_sparse_kernel(sg_pair *slots, const sg_row_list *list, const sg_sparse_rows *tile);
extern sg_add_sparse_kernel *const sg_add_sparse[SG_N_CPU_LEVELS];

/* The other way to sum sparse rows: sort their entries by band, and then add each band's while its slots are
 * in cache. An entry has its row's place in the list, below 65,536, above the low 16 bits of its slot. */
typedef uint32_t sg_sorted_entry;

typedef struct {
    uint32_t *starts; /* Of each band's entries, and their end. */
    sg_sorted_entry *entries;
} sg_sorted_rows;

enum { SG_SORTING_OVERRUN = 16 };

/* Copies the list's gradients, and returns their sum. */
sg_pair sg_gather_gradients(sg_gradient *out, const sg_row_list *list);
uint64_t sg_count_entries(const uint32_t *rows, size_t n_rows, const sg_sparse_rows *tile);
/* The scratch has 2 * (n_entries + SG_SORTING_OVERRUN) words. */
typedef void sg_sort_by_band_kernel(const sg_sorted_rows *out, const uint32_t *rows, size_t n_rows,
                                    const sg_sparse_rows *tile, uint32_t *scratch, size_t n_entries);
extern sg_sort_by_band_kernel *const sg_sort_by_band[SG_N_CPU_LEVELS];
/* `slots` are those of the band, from first_slot on. Sets a mark for each SG_LANES of them that it adds to.
 */
void sg_add_sorted(sg_pair *slots, uint8_t *marks, size_t first_slot, const sg_sorted_entry *entries,
                   size_t n_entries, const sg_gradient *gradients, sg_pair quantum);

/* out = a + sign * b, where sign is 1 or -1. `out` may be `a`. */
typedef void sg_combine_kernel(sg_pair *out, const sg_pair *a, const sg_pair *b, double sign, size_t n);
extern sg_combine_kernel *const sg_combine[SG_N_CPU_LEVELS];

/* Keeps 21 bits of each value, applies the weights, if any, pairs the two arrays up, and raises *largest to
 * the greatest magnitudes. A NaN counts as greater than any number. */
typedef void sg_weigh_kernel(sg_gradient *out, size_t stride, const float *g, const float *h,
                             const float *weights, size_t n, sg_gradient *largest);
extern sg_weigh_kernel *const sg_weigh[SG_N_CPU_LEVELS];

/* Sums one column, of which bins[i] is that of rows[i]. */
void sg_add_column(sg_pair *slots, const uint8_t *bins, const uint16_t *rows, size_t n_rows,
                   const sg_gradient *gradients, size_t gradient_stride, sg_pair quantum);

#endif
