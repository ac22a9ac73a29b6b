/* Prediction for a block of rows at once. A set of rows is a bit for each, so one vector operation takes the
 * whole block through a split. The bits of rows that a short block lacks may be anything. */
#ifndef SG_MODEL_PREDICT_BITSET_KERNELS_H
#define SG_MODEL_PREDICT_BITSET_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "common/base/cpu.h"

enum { SG_BITSET_ROWS = 512, SG_BITSET_WORDS = SG_BITSET_ROWS / 64, SG_STRIP_COLUMNS = 8 };
enum { SG_BITSET_MAX_LEAVES = 1 << 16, SG_BITSET_LIST_STEP = 8, SG_BITSET_SPARE_SETS = 4 };

/* Row i is bit i % 64 of word i / 64. */
typedef struct {
    _Alignas(64) uint64_t words[SG_BITSET_WORDS];
} sg_row_set;

typedef struct {
    _Alignas(64) float values[SG_BITSET_ROWS];
} sg_bitset_values;

/* Copies SG_STRIP_COLUMNS neighbouring values from each of n rows, which lie `stride` floats apart. */
typedef void sg_strip_kernel(sg_bitset_values *columns, const float *rows, size_t stride, size_t n);
extern sg_strip_kernel *const sg_copy_strip[SG_N_CPU_LEVELS];

/* *missing gets the rows with NaN, and above[j] those at or above cuts[j]. */
typedef void sg_compare_kernel(const sg_bitset_values *column, const float *cuts, size_t n_cuts,
                               sg_row_set *missing, sg_row_set *above);
extern sg_compare_kernel *const sg_compare_with_cuts[SG_N_CPU_LEVELS];

/* Adds to each of n sets the rows of all later ones. */
typedef void sg_accumulate_kernel(sg_row_set *sets, size_t n);
extern sg_accumulate_kernel *const sg_accumulate_sets[SG_N_CPU_LEVELS];

/* Adds to sets[home] the rows that are in none of the n. */
typedef void sg_add_absent_rows_kernel(sg_row_set *sets, size_t n, size_t home);
extern sg_add_absent_rows_kernel *const sg_add_absent_rows[SG_N_CPU_LEVELS];

/* All rows start in leaf 0. Split k moves some from an earlier leaf to leaf k + 1: those that are in one of
 * its two sets, or in one of the next n_listed * SG_BITSET_LIST_STEP sets of the tree's list. */
typedef struct {
    uint32_t sets[2];
    uint16_t leaf, n_listed;
} sg_bitset_split;

typedef struct {
    const sg_bitset_split *splits;
    const uint32_t *listed;
    size_t n_splits;
} sg_bitset_tree;

/* Gives each of SG_BITSET_ROWS rows its leaf. `scratch` has room for n_splits + SG_BITSET_SPARE_SETS sets. */
typedef void sg_find_leaves_kernel(const sg_bitset_tree *tree, const sg_row_set *sets, sg_row_set *scratch,
                                   uint16_t *leaves);
extern sg_find_leaves_kernel *const sg_find_leaves[SG_N_CPU_LEVELS];

/* margins[i] += values[leaves[i]], for n rows. `values` is readable up to a multiple of 32 leaves. */
typedef void sg_add_leaves_kernel(float *margins, const uint16_t *leaves, size_t n, const float *values,
                                  size_t n_leaves);
extern sg_add_leaves_kernel *const sg_add_leaves[SG_N_CPU_LEVELS];

#endif
