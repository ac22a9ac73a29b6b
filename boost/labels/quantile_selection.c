/* One pass of the search for a label's quantile: weighing by cell, merging, and narrowing the range. */
#include "boost/labels/quantile_selection.h"

#include "common/base/exp_log.h"
#include "common/base/memory.h"

enum { WEIGHT_BITS = 100 };

#define SIGN_BIT ((uint64_t)1 << 63)

static uint64_t key_of(double value)
{
    uint64_t bits = sg_double_bits(value + 0.0);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static double value_of(uint64_t key)
{
    return sg_double_of_bits(key & SIGN_BIT ? key ^ SIGN_BIT : ~key);
}

void sg_selection_start(sg_selection *selection, double quantile, double centre, double total_weight)
{
    int exponent;
    frexp(total_weight, &exponent);
    *selection =
        (sg_selection){{0, UINT64_MAX, ldexp(1, WEIGHT_BITS - exponent), centre}, .quantile = quantile};
}

static void add_to_cell(sg_selection_cell *cell, sg_selection_cell more)
{
    *cell = (sg_selection_cell){cell->weight + more.weight, SG_MAX(cell->inverted_low, more.inverted_low),
                                SG_MAX(cell->high, more.high)};
}

void sg_selection_add(sg_selection *selection, const double *labels, const double *offsets,
                      const float *weights, size_t n)
{
    const sg_selection_range range = selection->range;
    unsigned shift = 0;
    while ((range.high - range.low) >> shift >= SG_SELECTION_CELLS)
        shift++;
    unsigned __int128 one = (unsigned __int128)sg_clamp(range.scale, 0, 0x1p100);
    for (size_t i = 0; i < n; i++) {
        double value = labels[i] - (offsets ? offsets[i] : 0);
        uint64_t key = key_of(isnan(range.centre) ? value : fabs(value - range.centre));
        if (key - range.low > range.high - range.low || value == range.centre)
            continue;
        unsigned __int128 weight =
            weights ? (unsigned __int128)sg_clamp(weights[i] * range.scale, 0, 0x1p100) : one;
        if (weight)
            add_to_cell(&selection->cells[(key - range.low) >> shift],
                        (sg_selection_cell){weight, ~key, key});
    }
}

void sg_selection_write_cells(const sg_selection *selection, sg_buf *out)
{
    for (const sg_selection_cell *cell = selection->cells; cell < selection->cells + SG_SELECTION_CELLS;
         cell++) {
        sg_buf_uint(out, cell->weight != 0);
        if (cell->weight)
            sg_buf_put(out, cell, sizeof *cell);
    }
}

void sg_selection_merge_cells(sg_selection *selection, sg_cursor *in)
{
    for (size_t i = 0; i < SG_SELECTION_CELLS; i++) {
        sg_selection_cell more = {0};
        if (sg_cursor_below(in, 2))
            sg_cursor_get(in, &more, sizeof more);
        add_to_cell(&selection->cells[i], more);
    }
}

/* The first cell with rows from `cell` on, or NULL. */
static const sg_selection_cell *next_filled(const sg_selection *selection, const sg_selection_cell *cell)
{
    for (; cell < selection->cells + SG_SELECTION_CELLS; cell++)
        if (cell->weight)
            return cell;
    return NULL;
}

void sg_selection_narrow(sg_selection *selection)
{
    for (size_t i = 0, is_first = !selection->total; is_first && i < SG_SELECTION_CELLS; i++)
        selection->total += selection->cells[i].weight;
    unsigned __int128 target = (unsigned __int128)(selection->quantile * (double)selection->total);
    const sg_selection_cell *cell = next_filled(selection, selection->cells), *next = NULL;
    while (cell && (next = next_filled(selection, cell + 1)) && selection->passed + cell->weight < target) {
        selection->passed += cell->weight;
        cell = next;
    }
    bool is_between = cell && next && selection->passed + cell->weight == target;
    /* A cell as wide as the range comes only from a faulty answer, and would never end. */
    selection->is_done = !cell || is_between || ~cell->inverted_low >= cell->high ||
                         cell->high - ~cell->inverted_low >= selection->range.high - selection->range.low;
    selection->value = !cell        ? NAN
                       : is_between ? (value_of(cell->high) + value_of(~next->inverted_low)) / 2
                                    : value_of(cell->high);
    if (cell) {
        selection->range.low = ~cell->inverted_low;
        selection->range.high = cell->high;
    }
    memset(selection->cells, 0, sizeof selection->cells);
}
