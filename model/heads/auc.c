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

sg_status sg_auc_settle(sg_auc *auc, sg_error *err)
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
    return auc->n_pending >= MAX_PENDING ? sg_auc_settle(auc, err) : SG_OK;
}

sg_status sg_auc_merge(sg_auc *auc, sg_auc *other, sg_error *err)
{
    SG_TRY(sg_auc_settle(other, err));
    return merge_cells(auc, other->cells, other->n_cells, other->n_dropped_bits, err);
}

sg_status sg_auc_write(sg_auc *auc, sg_buf *out, sg_error *err)
{
    SG_TRY(sg_auc_settle(auc, err));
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
    SG_TRY(sg_auc_settle(auc, err));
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

void sg_auc_release(sg_auc *auc)
{
    free(auc->cells);
    free(auc->pending);
    *auc = (sg_auc){0};
}
