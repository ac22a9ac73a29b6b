/* Counts rows by margin, merges the counts, and computes the AUC from them. */
#include "model/heads/auc.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/sort.h"

enum { MAX_CELLS = 1 << 17, MAX_PENDING = 1 << 19, FRACTION_BITS = 48 };

typedef unsigned __int128 fixed_weight;

typedef struct sg_auc_cell {
    fixed_weight weights[2]; /* Of negatives and of positives. */
    uint32_t key;
} cell;

static fixed_weight to_fixed(uint32_t float_bits)
{
    int shift = (int)(float_bits >> 23 & 0xff) - 150 + FRACTION_BITS;
    fixed_weight mantissa = (float_bits & 0x7fffff) | 0x800000;
    return shift >= 0 ? mantissa << shift : mantissa >> SG_MIN(-shift, 24);
}

/* Counts keys by the highest bit in which they differ from the one before. */
static void note_step(size_t steps[33], uint32_t before, uint32_t key)
{
    steps[before == key ? 0 : 32 - __builtin_clz(before ^ key)]++;
}

static unsigned bits_to_drop(const size_t steps[33], unsigned at_least)
{
    unsigned bits = 32;
    for (size_t n_cells = 1; bits > at_least && n_cells + steps[bits] <= MAX_CELLS; bits--)
        n_cells += steps[bits];
    return bits;
}

static void append(cell *cells, size_t *n, cell next, unsigned n_dropped_bits)
{
    next.key = next.key >> n_dropped_bits << n_dropped_bits;
    if (*n && cells[*n - 1].key == next.key) {
        cells[*n - 1].weights[0] += next.weights[0];
        cells[*n - 1].weights[1] += next.weights[1];
    } else {
        cells[(*n)++] = next;
    }
}

static sg_status merge_cells(sg_auc *auc, const cell *added, size_t n_added, unsigned n_dropped_bits,
                             sg_error *err)
{
    cell *merged = malloc((auc->n_cells + n_added + 1) * sizeof *merged);
    if (!merged)
        return sg_fail_memory(err);
    size_t n = 0, steps[33] = {0};
    n_dropped_bits = SG_MAX(n_dropped_bits, auc->n_dropped_bits);
    for (size_t own = 0, other = 0; own < auc->n_cells || other < n_added;) {
        bool own_first = other == n_added || (own < auc->n_cells && auc->cells[own].key < added[other].key);
        append(merged, &n, own_first ? auc->cells[own++] : added[other++], n_dropped_bits);
    }
    for (size_t i = 1; i < n; i++)
        note_step(steps, merged[i - 1].key, merged[i].key);
    free(auc->cells);
    auc->cells = merged;
    auc->n_cells = 0;
    auc->n_dropped_bits = bits_to_drop(steps, n_dropped_bits);
    for (size_t i = 0; i < n; i++)
        append(merged, &auc->n_cells, merged[i], auc->n_dropped_bits);
    return SG_OK;
}

static sg_status settle(sg_auc *auc, sg_error *err)
{
    size_t n = auc->n_pending, n_cells = 0, steps[33] = {0};
    if (!n)
        return SG_OK;
    cell *cells = malloc(SG_MAX(SG_MIN(n, MAX_CELLS) * sizeof *cells, n * sizeof *auc->pending));
    if (!cells)
        return sg_fail_memory(err);
    sg_sort_keyed(auc->pending, (uint64_t *)cells, n);
    for (size_t i = 1; i < n; i++)
        note_step(steps, auc->pending[i - 1] >> 32, auc->pending[i] >> 32);
    unsigned n_dropped_bits = bits_to_drop(steps, auc->n_dropped_bits);
    for (size_t i = 0; i < n; i++) {
        cell row = {.key = auc->pending[i] >> 32};
        row.weights[auc->pending[i] >> 31 & 1] = to_fixed((uint32_t)auc->pending[i]);
        append(cells, &n_cells, row, n_dropped_bits);
    }
    auc->n_pending = 0;
    sg_status rc = merge_cells(auc, cells, n_cells, n_dropped_bits, err);
    free(cells);
    return rc;
}

sg_status sg_auc_add(sg_auc *auc, const float *margins, const float *labels, const float *weights, size_t n,
                     sg_error *err)
{
    if (!SG_GROW(auc->pending, auc->pending_capacity, auc->n_pending + n))
        return sg_fail_memory(err);
    for (size_t i = 0; i < n; i++) {
        float weight = weights ? weights[i] : 1;
        /* The weight's sign bit carries the label. */
        auc->pending[auc->n_pending] = (uint64_t)sg_float_key(margins[i]) << 32 |
                                       (uint32_t)(labels[i] > 0) << 31 | sg_float_bits(weight);
        auc->n_pending += weight > 0;
    }
    return auc->n_pending >= MAX_PENDING ? settle(auc, err) : SG_OK;
}

sg_status sg_auc_merge(sg_auc *auc, sg_auc *other, sg_error *err)
{
    SG_TRY(settle(other, err));
    return other->n_cells ? merge_cells(auc, other->cells, other->n_cells, other->n_dropped_bits, err)
                          : SG_OK;
}

enum { LEAST_RANGE_CELLS = 2048 };

/* All the partials' cells in a range of keys. */
typedef struct {
    const cell **sources;
    uint64_t *order; /* Their keys, each above its place among the sources. */
    size_t n_sources, steps[33];
    sg_pool pool; /* Of those. */
    cell *merged;
    size_t n_merged;
} key_range;

typedef struct {
    sg_auc *const *partials;
    size_t n_partials, n_ranges;
    const sg_auc *longest; /* Its cells are cut evenly into the ranges. */
    key_range *ranges;
    unsigned n_dropped_bits;
} gathering;

static sg_status settle_partial(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    return settle(((const gathering *)context)->partials[index], err);
}

/* A task, since handing so many pages back takes as long as merging them. */
static sg_status release_partial(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    (void)err;
    sg_auc_release(((const gathering *)context)->partials[index]);
    return SG_OK;
}

static size_t cells_before_range(const gathering *all, const sg_auc *auc, size_t range)
{
    if (!range || range == all->n_ranges)
        return range ? auc->n_cells : 0;
    uint32_t key = all->longest->cells[all->longest->n_cells * range / all->n_ranges].key;
    size_t low = 0;
    for (size_t high = auc->n_cells; low < high;) {
        size_t middle = (low + high) / 2;
        if (auc->cells[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static sg_status sort_range(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const gathering *all = context;
    key_range *range = &all->ranges[index];
    sg_auc *const *end = all->partials + all->n_partials;
    size_t n = 0;
    for (sg_auc *const *auc = all->partials; auc < end; auc++)
        range->n_sources += cells_before_range(all, *auc, index + 1) - cells_before_range(all, *auc, index);
    range->sources = sg_pool_alloc(&range->pool, range->n_sources, sizeof(void *));
    SG_POOL_NEW(&range->pool, range->order, 2 * range->n_sources);
    if (range->pool.failed)
        return sg_fail_memory(err);
    for (sg_auc *const *auc = all->partials; auc < end; auc++) {
        for (size_t i = cells_before_range(all, *auc, index), last = cells_before_range(all, *auc, index + 1);
             i < last; i++, n++) {
            range->sources[n] = &(*auc)->cells[i];
            range->order[n] = (uint64_t)range->sources[n]->key << 32 | n;
        }
    }
    sg_sort_keyed(range->order, range->order + n, n);
    for (size_t i = 1; i < n; i++)
        note_step(range->steps, range->order[i - 1] >> 32, range->order[i] >> 32);
    return SG_OK;
}

static unsigned bits_to_drop_of_all(const gathering *all)
{
    size_t steps[33] = {0};
    const uint64_t *last = NULL;
    for (const key_range *range = all->ranges; range < all->ranges + all->n_ranges; range++) {
        for (size_t bit = 0; bit < SG_COUNT(steps); bit++)
            steps[bit] += range->steps[bit];
        if (last && range->n_sources)
            note_step(steps, *last >> 32, *range->order >> 32);
        last = range->n_sources ? &range->order[range->n_sources - 1] : last;
    }
    return bits_to_drop(steps, all->n_dropped_bits);
}

static sg_status merge_range(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const gathering *all = context;
    key_range *range = &all->ranges[index];
    size_t n_cells = 1, n_merged = 0;
    for (size_t bit = all->n_dropped_bits + 1; bit < SG_COUNT(range->steps); bit++)
        n_cells += range->steps[bit];
    if (!(range->merged = malloc(n_cells * sizeof *range->merged)))
        return sg_fail_memory(err);
    for (size_t i = 0; i < range->n_sources; i++)
        append(range->merged, &n_merged, *range->sources[(uint32_t)range->order[i]], all->n_dropped_bits);
    range->n_merged = n_merged;
    sg_pool_release(&range->pool);
    return SG_OK;
}

static sg_status gather_ranges(gathering *all, sg_team team, sg_error *err)
{
    SG_TRY(sg_parallel_for(team, all->n_ranges, sort_range, all, err));
    all->n_dropped_bits = bits_to_drop_of_all(all);
    SG_TRY(sg_parallel_for(team, all->n_ranges, merge_range, all, err));
    SG_TRY(sg_parallel_ranges(team, all->n_partials, release_partial, all, err));
    size_t n_cells = 0;
    for (size_t r = 0; r < all->n_ranges; r++)
        n_cells += all->ranges[r].n_merged;
    sg_auc merged = {malloc((n_cells + 1) * sizeof(cell)), .n_dropped_bits = all->n_dropped_bits};
    if (!merged.cells)
        return sg_fail_memory(err);
    for (const key_range *range = all->ranges; range < all->ranges + all->n_ranges; range++)
        for (size_t i = 0; i < range->n_merged; i++)
            append(merged.cells, &merged.n_cells, range->merged[i], merged.n_dropped_bits);
    **all->partials = merged;
    return SG_OK;
}

/* How many bits to drop depends on all keys. So threads first sort a range of keys each, and then merge it.
 */
sg_status sg_auc_gather(sg_auc *const *partials, size_t n_partials, sg_team team, sg_error *err)
{
    gathering all = {partials, n_partials, .longest = *partials};
    SG_TRY(sg_parallel_ranges(team, n_partials, settle_partial, &all, err));
    size_t n_cells = 0;
    for (sg_auc *const *auc = partials; auc < partials + n_partials; auc++) {
        n_cells += (*auc)->n_cells;
        all.n_dropped_bits = SG_MAX(all.n_dropped_bits, (*auc)->n_dropped_bits);
        all.longest = (*auc)->n_cells > all.longest->n_cells ? *auc : all.longest;
    }
    if (n_cells == (*partials)->n_cells)
        return SG_OK;
    all.n_ranges = SG_MIN(SG_CEIL_DIV(n_cells, LEAST_RANGE_CELLS), 4 * (size_t)team.n_threads);
    if (!(all.ranges = calloc(all.n_ranges, sizeof *all.ranges)))
        return sg_fail_memory(err);
    sg_status rc = gather_ranges(&all, team, err);
    for (size_t r = 0; r < all.n_ranges; r++) {
        sg_pool_release(&all.ranges[r].pool);
        free(all.ranges[r].merged);
    }
    free(all.ranges);
    return rc;
}

sg_status sg_auc_write(sg_auc *auc, sg_buf *out, sg_error *err)
{
    SG_TRY(settle(auc, err));
    bool whole = true;
    for (size_t i = 0; i < auc->n_cells; i++)
        whole &= (uint64_t)(auc->cells[i].weights[0] | auc->cells[i].weights[1]) << (64 - FRACTION_BITS) == 0;
    sg_buf_uint(out, auc->n_dropped_bits);
    sg_buf_uint(out, whole);
    sg_buf_uint(out, auc->n_cells);
    for (size_t i = 0; i < auc->n_cells; i++) {
        sg_buf_uint(out, (auc->cells[i].key - (i ? auc->cells[i - 1].key : 0)) >> auc->n_dropped_bits);
        for (int label = 0; label < 2; label++) {
            sg_buf_uint(out, (uint64_t)(auc->cells[i].weights[label] >> (whole ? FRACTION_BITS : 64)));
            if (!whole)
                sg_buf_uint(out, (uint64_t)auc->cells[i].weights[label]);
        }
    }
    return sg_buf_status(out, err);
}

sg_status sg_auc_merge_from(sg_auc *auc, sg_cursor *in, sg_error *err)
{
    unsigned n_dropped_bits = sg_cursor_below(in, 32);
    bool whole = sg_cursor_below(in, 2);
    size_t n = sg_cursor_below(in, MAX_CELLS + 1);
    cell *cells = malloc((n + 1) * sizeof *cells);
    if (!cells)
        return sg_fail_memory(err);
    for (size_t i = 0; i < n; i++) {
        cells[i].key = (i ? cells[i - 1].key : 0) + ((uint32_t)sg_cursor_uint(in) << n_dropped_bits);
        for (int label = 0; label < 2; label++) {
            fixed_weight high = sg_cursor_uint(in);
            cells[i].weights[label] = whole ? high << FRACTION_BITS : high << 64 | sg_cursor_uint(in);
        }
    }
    sg_status rc = in->failed ? SG_OK : merge_cells(auc, cells, n, n_dropped_bits, err);
    free(cells);
    return rc;
}

sg_status sg_auc_value(sg_auc *auc, double *value, sg_error *err)
{
    SG_TRY(settle(auc, err));
    double negatives = 0, positives = 0, ordered_pairs = 0;
    for (size_t i = 0; i < auc->n_cells; i++) {
        double negative = (double)auc->cells[i].weights[0], positive = (double)auc->cells[i].weights[1];
        ordered_pairs += positive * (negatives + negative / 2);
        negatives += negative;
        positives += positive;
    }
    *value = negatives > 0 && positives > 0 ? ordered_pairs / (negatives * positives) : NAN;
    return SG_OK;
}

sg_status sg_auc_average_precision(sg_auc *auc, double *value, sg_error *err)
{
    SG_TRY(settle(auc, err));
    double passed = 0, positives = 0, precisions = 0;
    for (size_t i = auc->n_cells; i--;) {
        double positive = (double)auc->cells[i].weights[1];
        passed += positive + (double)auc->cells[i].weights[0];
        positives += positive;
        precisions += positive > 0 ? positive * (positives / passed) : 0;
    }
    *value = positives > 0 ? precisions / positives : NAN;
    return SG_OK;
}

void sg_auc_release(sg_auc *auc)
{
    free(auc->cells);
    free(auc->pending);
    *auc = (sg_auc){0};
}
