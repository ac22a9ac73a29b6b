/* Bins for a feature whose values float32 cannot tell apart, such as the seconds of one minute beside a 0.
 *
 * The bin finder counts float32s. Where it would have cut one of them finer if it could, the workers read the
 * values again and list those behind it. If a bin then ends between two such values, the feature is stored as
 * its rank among exact cuts. */
#include <stdlib.h>

#include "boost/bins/value_counts.h"
#include "common/base/sort.h"
#include "data/schema/float32_rounding.h"
#include "model/cut_table.h"

/* A feature's samples share this many values by their rows, some for each bin. */
enum { SHARED_VALUES = 2048, MIN_VALUES = 4 };

void sg_bin_finder_request_values(const sg_bin_finder *finder, size_t feature, unsigned precision_flags,
                                  sg_distinct *distinct)
{
    sg_key_cells cells = sg_bin_finder_cells(finder, feature);
    if (!sg_may_merge(precision_flags) || !cells.count)
        return;
    size_t max_bins = sg_bin_finder_max_bins(finder), spare_bins = max_bins - SG_MIN(cells.count, max_bins);
    double bin_rows = spare_bins ? 1 : fmax(sg_rows_per_bin(cells, max_bins), 1), n_rows = 0;
    for (size_t i = 0; i < cells.count; i++)
        n_rows += (double)cells.items[i].count;
    for (const sg_key_cell *at = cells.items; at < cells.items + cells.count; at++) {
        bool is_true_zero = at->low == sg_float_key(0) && !(precision_flags & SG_HAS_TINY);
        /* With room for every spare bin, a feature that has no more values than bins keeps them all apart. */
        if (at->low == at->high && (double)at->count > bin_rows && !is_true_zero)
            sg_distinct_ask(distinct, (uint32_t)feature, at->low,
                            (uint32_t)(MIN_VALUES + spare_bins) +
                                (uint32_t)(SHARED_VALUES * ((double)at->count / n_rows)));
    }
}

static int compare_values(const void *a, const void *b)
{
    sg_amount x = ((const sg_distinct_value *)a)->value, y = ((const sg_distinct_value *)b)->value;
    return sg_amount_below(y, x) - sg_amount_below(x, y);
}

/* Lists a cell's values in order, with all its rows among them, and returns their number. Rows that the
 * sample lacks are spread evenly, unless they are the zeros that sparse data leaves out. */
static size_t list_values(const sg_key_cell *cell, const sg_value_sample *sample, bool omits_zeros,
                          sg_distinct_value *out)
{
    size_t count = sample->count, zero = count;
    uint64_t n_left = cell->count;
    for (size_t i = 0; i < count; i++) {
        out[i] = sample->values[i];
        n_left -= SG_MIN(out[i].count, n_left);
        zero = out[i].value.high == 0 ? i : zero;
    }
    if (omits_zeros && n_left && cell->low == sg_float_key(0)) {
        if (zero == count)
            out[count++] = (sg_distinct_value){0};
        out[zero].count += n_left;
        n_left = 0;
    }
    qsort(out, count, sizeof *out, compare_values);
    for (size_t i = 0; i < count; i++)
        out[i].count += n_left / count;
    return count;
}

sg_status sg_bin_finder_exact_cuts(const sg_bin_finder *finder, size_t feature, const sg_distinct *distinct,
                                   bool omits_zeros, sg_exact_cuts *out, sg_error *err)
{
    sg_key_cells rounded = sg_bin_finder_cells(finder, feature), cells = {0};
    size_t n_samples, most = rounded.count + 1;
    const sg_value_sample *sample = sg_distinct_of(distinct, feature, &n_samples);
    for (size_t i = 0; i < n_samples; i++)
        most += sample[i].count;
    sg_pool pool = {0};
    sg_distinct_value *values = sg_pool_alloc(&pool, most, sizeof *values);
    if (!SG_POOL_NEW(&pool, cells.items, most) || !values) {
        sg_pool_release(&pool);
        return sg_fail_memory(err);
    }
    for (const sg_key_cell *at = rounded.items; at && at < rounded.items + rounded.count; at++) {
        size_t n_values = 0;
        if (n_samples && sample->key == at->low) {
            n_values = list_values(at, sample++, omits_zeros, values + cells.count);
            n_samples--;
        }
        if (n_values < 2)
            cells.items[cells.count++] = *at;
        for (size_t i = 0; n_values > 1 && i < n_values; i++, cells.count++)
            cells.items[cells.count] = (sg_key_cell){at->low, at->high, .count = values[cells.count].count};
    }
    size_t ends[SG_MAX_CUTS];
    out->count = sg_choose_bins(cells, sg_bin_finder_max_bins(finder), ends);
    out->are_needed = false;
    for (size_t i = 0; i < out->count; i++) {
        const sg_key_cell *below = &cells.items[ends[i]];
        bool is_inside = below->high == below[1].low;
        out->are_needed |= is_inside;
        out->items[i] = is_inside ? sg_amount_between(values[ends[i]].value, values[ends[i] + 1].value)
                                  : sg_feature_boundary(&(sg_feature){0}, sg_cut_between(below, below + 1));
    }
    sg_pool_release(&pool);
    return SG_OK;
}
