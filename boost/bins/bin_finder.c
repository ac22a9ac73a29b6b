/* The coordinator's side of finding bins: merges the workers' counts, refines heavy cells, and picks the
 * cuts. */
#include "boost/bins/value_counts.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/sort.h"
#include "model/cut_table.h"

enum { FIRST_SHIFT = 20, CELLS_PER_BIN = 4, MIN_PIECES = 16 };

typedef struct {
    sg_key_cells settled, counted;
} feature_counts;

struct sg_bin_finder {
    const sg_schema *schema;
    size_t max_bins;
    bool started;
    feature_counts *features;
};

sg_status sg_bin_finder_new(const sg_schema *schema, size_t max_bins, sg_bin_finder **out, sg_error *err)
{
    *out = NULL;
    sg_bin_finder *finder = malloc(sizeof *finder);
    if (finder)
        *finder = (sg_bin_finder){schema, SG_MIN(max_bins, SG_MAX_CUTS + 1),
                                  .features = calloc(schema->n_features, sizeof(feature_counts))};
    if (!finder || !finder->features) {
        sg_bin_finder_free(finder);
        return sg_fail_memory(err);
    }
    *out = finder;
    return SG_OK;
}

void sg_bin_finder_free(sg_bin_finder *finder)
{
    if (!finder)
        return;
    for (size_t f = 0; finder->features && f < finder->schema->n_features; f++) {
        free(finder->features[f].settled.items);
        free(finder->features[f].counted.items);
    }
    free(finder->features);
    free(finder);
}

/* Moves `added` into `list`. With `same_pass`, cells of equal index become one. */
static sg_status merge_lists(sg_key_cells *list, sg_key_cells *added, bool same_pass, sg_error *err)
{
    sg_key_cell *merged = malloc((list->count + added->count + 1) * sizeof *merged);
    size_t n = 0;
    for (size_t a = 0, b = 0; merged && (a < list->count || b < added->count);) {
        bool own = b == added->count || (a < list->count && list->items[a].low <= added->items[b].low);
        sg_key_cell next = own ? list->items[a++] : added->items[b++];
        if (same_pass && n && merged[n - 1].index == next.index) {
            merged[n - 1].high = SG_MAX(merged[n - 1].high, next.high);
            merged[n - 1].count += next.count;
        } else {
            merged[n++] = next;
        }
    }
    free(list->items);
    free(added->items);
    *list = (sg_key_cells){merged, n};
    *added = (sg_key_cells){0};
    return merged ? SG_OK : sg_fail_memory(err);
}

sg_status sg_bin_finder_merge(sg_bin_finder *finder, sg_cursor *in, sg_error *err)
{
    while (in->left) {
        feature_counts *feature = &finder->features[sg_cursor_below(in, finder->schema->n_features)];
        sg_key_cells added = {.count = sg_cursor_count(in)};
        added.items = malloc((added.count + 1) * sizeof *added.items);
        if (!added.items)
            return sg_fail_memory(err);
        sg_key_cell last = {0};
        for (size_t i = 0; i < added.count; i++) {
            last.index += (uint32_t)sg_cursor_uint(in);
            last.low = last.high + (uint32_t)sg_cursor_below(in, (1ULL << 32) - last.high);
            last.high = last.low + (uint32_t)sg_cursor_below(in, (1ULL << 32) - last.low);
            last.count = sg_cursor_uint(in);
            added.items[i] = last;
        }
        SG_TRY(merge_lists(&feature->counted, &added, true, err));
    }
    return SG_OK;
}

void sg_counts_cut(sg_cursor *in, sg_buf *parts, size_t n_parts)
{
    enum { NUMBERS_A_CELL = 4 };
    while (in->left) {
        sg_cursor start = *in;
        sg_buf *part = &parts[sg_cursor_uint(in) % n_parts];
        for (size_t n_numbers = NUMBERS_A_CELL * sg_cursor_count(in); n_numbers; n_numbers--)
            sg_cursor_uint(in);
        sg_buf_put(part, start.at, start.left - in->left);
    }
}

void sg_bin_finder_write_counts(const sg_bin_finder *finder, sg_buf *out)
{
    for (size_t f = 0; f < finder->schema->n_features; f++) {
        sg_key_cells cells = finder->features[f].counted;
        if (!cells.count)
            continue;
        sg_buf_uint(out, f);
        sg_buf_uint(out, cells.count);
        sg_key_cell last = {0};
        for (size_t i = 0; i < cells.count; last = cells.items[i++]) {
            sg_buf_uint(out, cells.items[i].index - last.index);
            sg_buf_uint(out, cells.items[i].low - last.high);
            sg_buf_uint(out, cells.items[i].high - cells.items[i].low);
            sg_buf_uint(out, cells.items[i].count);
        }
    }
}

/* A cell as heavy as a whole bin gets a bin of its own; the rest share the other bins. */
typedef struct {
    double heavy_from, light_rows, light_bins;
} budget;

static budget budget_of(sg_key_cells cells, size_t max_bins, bool only_single_values)
{
    budget share = {.light_bins = (double)max_bins};
    for (size_t i = 0; i < cells.count; i++)
        share.light_rows += (double)cells.items[i].count;
    share.heavy_from = share.light_rows / share.light_bins;
    for (const sg_key_cell *at = cells.items; at < cells.items + cells.count; at++) {
        if ((double)at->count >= share.heavy_from && (!only_single_values || at->low == at->high)) {
            share.light_rows -= (double)at->count;
            share.light_bins--;
        }
    }
    return share;
}

double sg_rows_per_bin(sg_key_cells cells, size_t max_bins)
{
    return budget_of(cells, max_bins, true).light_rows / (double)max_bins;
}

static void write_range(sg_buf *ranges, uint32_t low, uint32_t high, unsigned shift)
{
    sg_buf_uint(ranges, low);
    sg_buf_uint(ranges, high - low);
    sg_buf_uint(ranges, shift);
}

/* Takes the cells that must be looked into out of the list, and appends them to `ranges`. */
static size_t pick_ranges(sg_key_cells *cells, size_t max_bins, sg_buf *ranges)
{
    double bin_rows = sg_rows_per_bin(*cells, max_bins);
    bool few_cells = cells->count < 2 * max_bins; /* Every distinct value may yet get its own bin. */
    size_t n_kept = 0, n_before = cells->count;
    for (const sg_key_cell *at = cells->items; at < cells->items + n_before; at++) {
        if (at->low == at->high || (!few_cells && (double)at->count <= bin_rows / 2)) {
            cells->items[n_kept++] = *at;
            continue;
        }
        double n_pieces = fmax(MIN_PIECES, 2 * CELLS_PER_BIN * (double)at->count / bin_rows);
        unsigned shift = 0;
        while ((at->high - at->low) >> shift >= n_pieces)
            shift++;
        write_range(ranges, at->low, at->high, shift);
    }
    cells->count = n_kept;
    return n_before - n_kept;
}

sg_status sg_bin_finder_request_counts(sg_bin_finder *finder, sg_buf *request, bool *done, sg_error *err)
{
    sg_buf ranges = {0}, asked = {0};
    size_t n_requests = 0;
    sg_status rc = SG_OK;
    for (size_t f = 0; f < finder->schema->n_features && rc == SG_OK; f++) {
        feature_counts *feature = &finder->features[f];
        size_t n_ranges = ranges.size = 0;
        if (!finder->started && finder->schema->features[f].kind != SG_FEATURE_CATEGORY) {
            write_range(&ranges, 0, UINT32_MAX, FIRST_SHIFT);
            n_ranges = 1;
        } else if (feature->counted.count) {
            rc = merge_lists(&feature->settled, &feature->counted, false, err);
            n_ranges = pick_ranges(&feature->settled, finder->max_bins, &ranges);
        }
        if (!n_ranges)
            continue;
        n_requests++;
        sg_buf_uint(&asked, f);
        sg_buf_uint(&asked, n_ranges);
        sg_buf_put(&asked, ranges.data, ranges.size);
    }
    finder->started = true;
    *done = n_requests == 0;
    sg_buf_uint(request, n_requests);
    sg_buf_put(request, asked.data, asked.size);
    request->failed |= ranges.failed || asked.failed;
    sg_buf_release(&ranges);
    sg_buf_release(&asked);
    return rc == SG_OK ? sg_buf_status(request, err) : rc;
}

/* Midway, which suits unseen values best, but above the lower cell. */
float sg_cut_between(const sg_key_cell *below, const sg_key_cell *above)
{
    float low = sg_float_of_key(below->high), high = sg_float_of_key(above->low);
    float middle = (float)(((double)low + high) / 2);
    return middle > low ? middle + 0.0F : high;
}

static void note_bin(sg_feature_bins *bins, uint64_t count, uint64_t n_rows)
{
    if (n_rows - count < bins->n_uncommon) {
        bins->common_bin = bins->n_bins;
        bins->n_uncommon = n_rows - count;
    }
    bins->n_bins++;
}

sg_key_cells sg_bin_finder_cells(const sg_bin_finder *finder, size_t feature)
{
    return finder->features[feature].settled;
}

size_t sg_bin_finder_max_bins(const sg_bin_finder *finder)
{
    return finder->max_bins;
}

size_t sg_choose_bins(sg_key_cells cells, size_t max_bins, size_t *ends)
{
    budget left = budget_of(cells, max_bins, false);
    size_t n_ends = 0;
    uint64_t in_bin = 0;
    for (size_t i = 0; i + 1 < cells.count && n_ends + 1 < max_bins; i++) {
        const sg_key_cell *at = &cells.items[i];
        in_bin += at->count;
        double target = left.light_rows / fmax(left.light_bins, 1), next = (double)at[1].count;
        bool heavy = (double)at->count >= left.heavy_from;
        bool bins_to_spare = cells.count - i <= max_bins - n_ends;
        if (!bins_to_spare && !heavy &&
            (double)in_bin < (next >= left.heavy_from ? target / 2 : target - next / 2))
            continue;
        ends[n_ends++] = i;
        left.light_rows -= (double)(heavy ? in_bin - at->count : in_bin);
        left.light_bins -= !heavy;
        in_bin = 0;
    }
    return n_ends;
}

uint64_t sg_bin_finder_n_present(const sg_bin_finder *finder, size_t feature)
{
    sg_key_cells cells = finder->features[feature].settled;
    uint64_t n_present = 0;
    for (size_t i = 0; i < cells.count; i++)
        n_present += cells.items[i].count;
    return n_present;
}

sg_feature_bins sg_bin_finder_bins(const sg_bin_finder *finder, size_t feature, uint64_t n_rows, float *cuts)
{
    const sg_feature *column = &finder->schema->features[feature];
    if (column->kind == SG_FEATURE_CATEGORY)
        return (sg_feature_bins){true, true, (uint32_t)column->n_categories + 1, 0,
                                 column->n_categories ? n_rows : 0};
    sg_key_cells cells = finder->features[feature].settled;
    sg_feature_bins bins = {
        .n_bins = 1, .n_uncommon = sg_bin_finder_n_present(finder, feature), .cuts = cuts};
    bins.has_missing = bins.n_uncommon < n_rows;
    size_t ends[SG_MAX_CUTS], n_ends = sg_choose_bins(cells, finder->max_bins, ends);
    uint64_t in_bin = 0;
    for (size_t i = 0, n_cuts = 0; i < cells.count; i++) {
        in_bin += cells.items[i].count;
        if (n_cuts == n_ends || ends[n_cuts] != i)
            continue;
        cuts[n_cuts++] = sg_cut_between(&cells.items[i], &cells.items[i + 1]);
        note_bin(&bins, in_bin, n_rows);
        in_bin = 0;
    }
    note_bin(&bins, in_bin, n_rows);
    return bins;
}
