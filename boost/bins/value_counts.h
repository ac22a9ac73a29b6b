/* The counts that a bin finder has gathered for one feature. */
#ifndef SG_BOOST_BINS_VALUE_COUNTS_H
#define SG_BOOST_BINS_VALUE_COUNTS_H

#include "boost/bins/bin_finder.h"

typedef struct {
    uint32_t low, high; /* The least and the greatest key in it. */
    uint32_t index;     /* Among the cells of the pass that counted it. */
    uint64_t count;
} sg_key_cell;

typedef struct {
    sg_key_cell *items; /* Rising. */
    size_t count;
} sg_key_cells;

/* Cells are written as differences, so *cell is the one before, or {0}. */
static inline void sg_key_cell_read(sg_key_cell *cell, sg_cursor *in)
{
    cell->index += (uint32_t)sg_cursor_uint(in);
    cell->low = cell->high + (uint32_t)sg_cursor_below(in, (1ULL << 32) - cell->high);
    cell->high = cell->low + (uint32_t)sg_cursor_below(in, (1ULL << 32) - cell->low);
    cell->count = sg_cursor_uint(in);
}

/* Adds what this or another counter wrote for the same request. */
void sg_key_counter_merge(sg_key_counter *counter, sg_bytes written);

sg_key_cells sg_bin_finder_cells(const sg_bin_finder *finder, size_t feature);
size_t sg_bin_finder_max_bins(const sg_bin_finder *finder);
/* The rows that a bin should have, once the keys that fill one alone are set aside. */
double sg_rows_per_bin(sg_key_cells cells, size_t max_bins);
/* Groups the cells into bins of about equal rows. Lists the last cell of each bin but the last, and returns
 * their number, which is below max_bins. */
size_t sg_choose_bins(sg_key_cells cells, size_t max_bins, size_t *ends);
float sg_cut_between(const sg_key_cell *below, const sg_key_cell *above);

#endif
