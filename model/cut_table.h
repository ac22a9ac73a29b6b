/* Finds which bin a number falls in, among sorted cuts. Training bins its rows with it, and the bitset
 * predictor places values among a model's thresholds. */
#ifndef SG_MODEL_CUT_TABLE_H
#define SG_MODEL_CUT_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include "common/base/cpu.h"

enum { SG_MAX_CUTS = 254 };

/* Cuts in 16 rows of 16, padded with NaN, and the last of each row. Two vector comparisons place a value. */
typedef struct {
    _Alignas(64) float ends[16];
    float cuts[256];
} sg_cut_table;

void sg_cut_table_fill(sg_cut_table *table, const float *cuts, size_t n_cuts);

/* The bin of NaN is 0; that of a number is 1 more than the number of cuts at or below it. */
typedef void sg_bin_kernel(uint8_t *bins, const float *values, size_t n, const sg_cut_table *table);
extern sg_bin_kernel *const sg_bin[SG_N_CPU_LEVELS];

#endif
