/* Finds the exact weighted quantile of values that are spread over workers, whatever their order.
 *
 * Each pass cuts a range of keys, which sort as the values do, into cells, and sums the weights in each. The
 * next pass takes the cell that holds the quantile, from its least key to its greatest. Where the quantile
 * falls between two values it is midway. */
#ifndef SG_BOOST_LABELS_QUANTILE_SELECTION_H
#define SG_BOOST_LABELS_QUANTILE_SELECTION_H

#include "common/base/bytes.h"

enum { SG_SELECTION_CELLS = 256 };

/* What is asked of the values. */
typedef struct {
    uint64_t low, high;
    double scale; /* A weight times this is a whole number of at most 100 bits. */
    /* Unless it is NaN, the values are the distances from this, and those of 0 do not count. */
    double centre;
} sg_selection_range;

typedef struct {
    unsigned __int128 weight;
    uint64_t inverted_low, high; /* So that an empty cell is all zeros. */
} sg_selection_cell;

typedef struct {
    sg_selection_range range;
    sg_selection_cell cells[SG_SELECTION_CELLS];
    double quantile, value;
    unsigned __int128 total, passed; /* The weights of all values, and of those below the range. */
    bool is_done;
    size_t turn; /* For the caller: which of a label's quantiles this is. */
} sg_selection;

/* `total_weight` is that of all rows. */
void sg_selection_start(sg_selection *selection, double quantile, double centre, double total_weight);
/* Adds the labels less their offsets to the cells. Offsets and weights may be NULL. */
void sg_selection_add(sg_selection *selection, const double *labels, const double *offsets,
                      const float *weights, size_t n);
void sg_selection_write_cells(const sg_selection *selection, sg_buf *out);
void sg_selection_merge_cells(sg_selection *selection, sg_cursor *in);
/* Ends a pass. Once it is done, the value is the quantile, or NaN if no value counts. */
void sg_selection_narrow(sg_selection *selection);

#endif
