/* The coordinator's side of finding bins: merges the workers' counts, refines heavy cells, and picks the
 * cuts. */
#include "boost/bins/value_counts.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "model/cut_table.h"

enum { FIRST_SHIFT = 20, CELLS_PER_BIN = 4, MIN_PIECES = 16 };
enum { TASKS_PER_THREAD = 8, LEAST_THREAD_BYTES = 16 << 10 };

typedef struct {
    sg_key_cells settled, counted;
    uint64_t n_asked;  /* The most cells that the answer may have. */
    sg_bytes incoming; /* During a merge. */
} feature_counts;

struct sg_bin_finder {
    const sg_schema *schema;
    size_t max_bins;
    bool started;
    feature_counts *features;
    int n_threads;
    size_t n_merged_bytes; /* A measure of the work in a visit. */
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

void sg_bin_finder_use_threads(sg_bin_finder *finder, int n_threads)
{
    finder->n_threads = n_threads;
}

typedef struct {
    sg_feature_visitor *visit;
    void *context;
    size_t n_features, n_tasks;
    sg_buf *outputs; /* By task. */
} feature_visit;

static sg_status visit_range(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const feature_visit *all = context;
    sg_buf out = all->outputs[index]; /* Neighbours share cache lines. */
    sg_status rc = SG_OK;
    for (size_t f = all->n_features * index / all->n_tasks;
         rc == SG_OK && f < all->n_features * (index + 1) / all->n_tasks; f++)
        rc = all->visit(all->context, f, &out, err);
    all->outputs[index] = out;
    return rc == SG_OK ? sg_buf_status(&out, err) : rc;
}

sg_status sg_bin_finder_visit(const sg_bin_finder *finder, sg_feature_visitor *visit, void *context,
                              sg_buf *out, sg_error *err)
{
    size_t n_threads = SG_MIN((size_t)finder->n_threads, finder->n_merged_bytes / LEAST_THREAD_BYTES);
    feature_visit all = {visit, context, finder->schema->n_features, 1, out};
    if (n_threads < 2)
        return visit_range(&all, 0, 0, err);
    all.n_tasks = SG_MIN(all.n_features, n_threads * TASKS_PER_THREAD);
    if (!(all.outputs = calloc(all.n_tasks, sizeof *all.outputs)))
        return sg_fail_memory(err);
    sg_status rc = sg_parallel_for((sg_team){finder->n_threads}, all.n_tasks, visit_range, &all, err);
    for (sg_buf *part = all.outputs; part < all.outputs + all.n_tasks; part++) {
        sg_buf_put(out, part->data, part->size);
        sg_buf_release(part);
    }
    free(all.outputs);
    return rc == SG_OK ? sg_buf_status(out, err) : rc;
}

/* Moves `added` into `list`. With `same_pass`, cells of equal index become one. */
static sg_status merge_lists(sg_key_cells *list, sg_key_cells *added, bool same_pass, sg_error *err)
{
    if (!list->items) {
        *list = *added;
        *added = (sg_key_cells){0};
        return SG_OK;
    }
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

static sg_status merge_feature(void *context, size_t f, sg_buf *out, sg_error *err)
{
    (void)out;
    feature_counts *feature = &((sg_bin_finder *)context)->features[f];
    sg_cursor in = sg_cursor_of(feature->incoming);
    if (!in.left)
        return SG_OK;
    sg_key_cells added = {.count = sg_cursor_count(&in)};
    if (!(added.items = malloc((added.count + 1) * sizeof *added.items)))
        return sg_fail_memory(err);
    sg_key_cell last = {0};
    for (size_t i = 0; i < added.count; i++)
        added.items[i] = last = sg_key_cell_read(last, &in);
    SG_TRY(merge_lists(&feature->counted, &added, true, err));
    return sg_cursor_finish(&in, "counts", err);
}

sg_status sg_bin_finder_merge(sg_bin_finder *finder, sg_cursor *in, sg_error *err)
{
    for (size_t f = 0; f < finder->schema->n_features; f++)
        finder->features[f].incoming.size = 0;
    finder->n_merged_bytes += in->left;
    while (in->left) {
        uint64_t f;
        sg_bytes counts = sg_counts_next(in, &f);
        if (f >= finder->schema->n_features || finder->features[f].incoming.size)
            sg_cursor_fail(in);
        else
            finder->features[f].incoming = counts;
    }
    SG_SCOPED(sg_buf) no_output = {0};
    return sg_bin_finder_visit(finder, merge_feature, finder, &no_output, err);
}

void sg_bin_finder_write_counts(const sg_bin_finder *finder, sg_buf *out)
{
    for (size_t f = 0; f < finder->schema->n_features; f++) {
        sg_key_cells cells = finder->features[f].counted;
        if (!cells.count)
            continue;
        size_t start = sg_counts_begin(out, f, cells.count);
        for (size_t i = 0; i < cells.count; i++)
            sg_key_cell_write(cells.items[i], i ? cells.items[i - 1] : (sg_key_cell){0}, out);
        sg_counts_end(out, start);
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

static bool is_fine_enough(const sg_key_cell *cell, bool few_cells, double bin_rows)
{
    return cell->low == cell->high || (!few_cells && (double)cell->count <= bin_rows / 2);
}

static void start_request(sg_buf *request, size_t feature, size_t n_ranges)
{
    sg_buf_uint(request, feature);
    sg_buf_uint(request, n_ranges);
}

/* Takes the cells that must be looked into out of the list, and asks for them. Returns the most cells that
 * they may become. */
static uint64_t ask_for_cells(sg_key_cells *cells, size_t feature, size_t max_bins, sg_buf *request)
{
    double bin_rows = sg_rows_per_bin(*cells, max_bins);
    bool few_cells = cells->count < 2 * max_bins; /* Every distinct value may yet get its own bin. */
    size_t n_kept = 0, n_ranges = 0;
    for (const sg_key_cell *at = cells->items; at < cells->items + cells->count; at++)
        n_ranges += !is_fine_enough(at, few_cells, bin_rows);
    if (!n_ranges)
        return 0;
    uint64_t n_asked = 0;
    start_request(request, feature, n_ranges);
    for (const sg_key_cell *at = cells->items; at < cells->items + cells->count; at++) {
        if (is_fine_enough(at, few_cells, bin_rows)) {
            cells->items[n_kept++] = *at;
            continue;
        }
        double n_pieces = fmax(MIN_PIECES, 2 * CELLS_PER_BIN * (double)at->count / bin_rows);
        unsigned shift = 0;
        while ((at->high - at->low) >> shift >= n_pieces)
            shift++;
        write_range(request, at->low, at->high, shift);
        n_asked += SG_MIN(at->count, ((at->high - at->low) >> shift) + 1);
    }
    cells->count = n_kept;
    return n_asked;
}

static sg_status request_feature(void *context, size_t f, sg_buf *request, sg_error *err)
{
    const sg_bin_finder *finder = context;
    feature_counts *feature = &finder->features[f];
    if (!finder->started && finder->schema->features[f].kind != SG_FEATURE_CATEGORY) {
        start_request(request, f, 1);
        write_range(request, 0, UINT32_MAX, FIRST_SHIFT);
    } else if (feature->counted.count) {
        SG_TRY(merge_lists(&feature->settled, &feature->counted, false, err));
        feature->n_asked = ask_for_cells(&feature->settled, f, finder->max_bins, request);
    }
    return SG_OK;
}

sg_status sg_bin_finder_request_counts(sg_bin_finder *finder, sg_buf *request, bool *done, sg_error *err)
{
    size_t empty_size = request->size;
    SG_TRY(sg_bin_finder_visit(finder, request_feature, finder, request, err));
    finder->started = true;
    *done = request->size == empty_size;
    return SG_OK;
}

uint64_t sg_bin_finder_most_cells(const sg_bin_finder *finder)
{
    uint64_t n_cells = 0;
    for (size_t f = 0; f < finder->schema->n_features; f++)
        n_cells += finder->features[f].settled.count + finder->features[f].n_asked;
    return n_cells;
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
