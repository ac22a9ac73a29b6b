/* The counts that a bin finder has gathered for one feature, and how they are written. */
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

/* A feature's counts are written as its number, the size of the rest in four bytes, the number of cells, and
 * the cells. The first call returns what the second takes once the cells are written. */
size_t sg_counts_begin(sg_buf *out, size_t feature, size_t n_cells);
void sg_counts_end(sg_buf *out, size_t start);
/* Returns the next feature's number of cells and its cells. */
sg_bytes sg_counts_next(sg_cursor *in, uint64_t *feature);

/* Each cell is written as its difference from the one before, or from {0}. */
static inline void sg_key_cell_write(sg_key_cell cell, sg_key_cell before, sg_buf *out)
{
    sg_buf_uint(out, cell.index - before.index);
    sg_buf_uint(out, cell.low - before.high);
    sg_buf_uint(out, cell.high - cell.low);
    sg_buf_uint(out, cell.count);
}

static inline sg_key_cell sg_key_cell_read(sg_key_cell before, sg_cursor *in)
{
    sg_key_cell cell = {.index = before.index + (uint32_t)sg_cursor_uint(in)};
    cell.low = before.high + (uint32_t)sg_cursor_below(in, (1ULL << 32) - before.high);
    cell.high = cell.low + (uint32_t)sg_cursor_below(in, (1ULL << 32) - cell.low);
    cell.count = sg_cursor_uint(in);
    return cell;
}

sg_key_cells sg_bin_finder_cells(const sg_bin_finder *finder, size_t feature);
size_t sg_bin_finder_max_bins(const sg_bin_finder *finder);
/* The rows that a bin should have, once the keys that fill one alone are set aside. */
double sg_rows_per_bin(sg_key_cells cells, size_t max_bins);
/* Groups the cells into bins of about equal rows. Lists the last cell of each bin but the last, and returns
 * their number, which is below max_bins. */
size_t sg_choose_bins(sg_key_cells cells, size_t max_bins, size_t *ends);
float sg_cut_between(const sg_key_cell *below, const sg_key_cell *above);

#endif
