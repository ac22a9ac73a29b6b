/* Building, merging, pruning and checking quantile sketches. */
#include "common/stats/sketch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/sort.h"
#include "common/tensor/codec.h"

/* Ranks are sums of doubles, so checks allow this share of the total for their rounding. */
#define ROUNDING 1e-9
enum { BLOCK_BITS = 14, BLOCK = 1 << BLOCK_BITS };

static double least_through(const sg_sketch_entry *entry)
{
    return entry->min_rank + entry->weight;
}

static double most_below(const sg_sketch_entry *entry)
{
    return entry->max_rank - entry->weight;
}

sg_status sg_sketch_new(double epsilon, sg_sketch **out, sg_error *err)
{
    *out = NULL;
    if (!(epsilon >= 0 && epsilon < 1))
        return sg_fail(err, SG_ERANGE, "epsilon must be at least 0 and under 1, not %g", epsilon);
    if (!(*out = calloc(1, sizeof **out)))
        return sg_fail_memory(err);
    (*out)->epsilon = epsilon;
    return SG_OK;
}

void sg_sketch_release(sg_sketch *sketch)
{
    free(sketch->entries);
    *sketch = (sg_sketch){sketch->epsilon};
}

void sg_sketch_free(sg_sketch *sketch)
{
    if (sketch)
        sg_sketch_release(sketch);
    free(sketch);
}

double sg_sketch_total_weight(const sg_sketch *sketch)
{
    return sketch->count ? sketch->entries[sketch->count - 1].max_rank : 0;
}

const sg_sketch_entry *sg_sketch_entries(const sg_sketch *sketch, size_t *count)
{
    *count = sketch->count;
    return sketch->entries;
}

/* Adds to `entry` what the sketch knows of its value; *next is the sketch's first entry that is not below. */
static inline void add_ranks(sg_sketch_entry *entry, const sg_sketch *sketch, size_t *next)
{
    if (*next < sketch->count && sketch->entries[*next].value == entry->value) {
        const sg_sketch_entry *same = &sketch->entries[(*next)++];
        entry->weight += same->weight;
        entry->min_rank += same->min_rank;
        entry->max_rank += same->max_rank;
        return;
    }
    entry->min_rank += *next ? least_through(&sketch->entries[*next - 1]) : 0;
    entry->max_rank +=
        *next < sketch->count ? most_below(&sketch->entries[*next]) : sg_sketch_total_weight(sketch);
}

sg_status sg_sketch_combine(const sg_sketch *a, const sg_sketch *b, sg_sketch *out, sg_error *err)
{
    double total = sg_sketch_total_weight(a) + sg_sketch_total_weight(b), max_gap = out->epsilon * total;
    if (!isfinite(total))
        return sg_fail(err, SG_ERANGE, "the total weight is too great");
    sg_sketch_entry *entries = reallocarray(NULL, a->count + b->count + 1, sizeof *entries);
    if (!entries)
        return sg_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a = j == b->count || (i < a->count && a->entries[i].value < b->entries[j].value);
        sg_sketch_entry entry = {from_a ? a->entries[i].value : b->entries[j].value};
        add_ranks(&entry, a, &i);
        add_ranks(&entry, b, &j);
        /* The entry takes the place of the one before it, if the gap that this leaves is small enough. */
        count -=
            max_gap > 0 && count > 1 && most_below(&entry) - least_through(&entries[count - 2]) <= max_gap;
        entries[count++] = entry;
    }
    sg_sketch_entry *fitted = reallocarray(entries, count + 1, sizeof *entries);
    free(out->entries);
    *out = (sg_sketch){out->epsilon, fitted ? fitted : entries, count};
    return SG_OK;
}

static sg_status check_gaps(const sg_sketch *sketch, double epsilon, sg_error *err)
{
    double widest = 0, total = sg_sketch_total_weight(sketch);
    for (size_t i = 1; i < sketch->count; i++)
        widest = fmax(widest, most_below(&sketch->entries[i]) - least_through(&sketch->entries[i - 1]));
    if (widest > (epsilon + ROUNDING) * total)
        return sg_fail(err, SG_ERANGE,
                       "the sketch's rank error is %.3g, more than epsilon; sketch at %.3g or less",
                       widest / total, epsilon / 2);
    return SG_OK;
}

sg_status sg_sketch_merge(sg_sketch *sketch, const sg_sketch *other, sg_error *err)
{
    SG_TRY(check_gaps(other, sketch->epsilon, err));
    return sg_sketch_combine(sketch, other, sketch, err);
}

void sg_sketch_write(const sg_sketch *sketch, sg_buf *out)
{
    sg_buf_put(out, sketch->entries, sketch->count * sizeof *sketch->entries);
}

static bool is_consistent(const sg_sketch *sketch)
{
    double total = sg_sketch_total_weight(sketch), slack = ROUNDING * total;
    for (size_t i = 0; i < sketch->count; i++) {
        const sg_sketch_entry *entry = &sketch->entries[i];
        bool is_sound = !isnan(entry->value) && entry->weight > 0 && entry->min_rank >= 0 &&
                        least_through(entry) <= entry->max_rank + slack;
        bool follows = i ? entry[-1].value < entry->value &&
                               least_through(entry - 1) <= entry->min_rank + slack &&
                               entry[-1].max_rank <= most_below(entry) + slack
                         : most_below(entry) <= slack;
        if (!is_sound || !follows || (i == sketch->count - 1 && least_through(entry) < total - slack))
            return false;
    }
    return isfinite(total);
}

sg_status sg_sketch_read(sg_bytes bytes, sg_sketch *sketch, sg_error *err)
{
    if (!bytes.size)
        return SG_OK;
    if (!(sketch->entries = malloc(bytes.size)))
        return sg_fail_memory(err);
    memcpy(sketch->entries, bytes.data, bytes.size);
    sketch->count = bytes.size / sizeof *sketch->entries;
    if (bytes.size % sizeof *sketch->entries || !is_consistent(sketch))
        return sg_fail(err, SG_ECORRUPT, "malformed sketch: values must rise, and ranks fit their weights");
    return check_gaps(sketch, sketch->epsilon, err);
}

typedef struct {
    double *values, *weights;
    uint64_t *order, *scratch;
    sg_sketch exact;
} sort_space;

/* An integer that sorts as the double does. */
static uint64_t sortable(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? -bits : bits | (uint64_t)1 << 63;
}

static void sort_block(sort_space *space, size_t count)
{
    enum { LOW_BITS = 24 }; /* A float32 has none of these set, so their passes are skipped. */
    for (size_t i = 0; i < count; i++)
        space->order[i] = (sortable(space->values[i]) & ((1 << LOW_BITS) - 1)) << BLOCK_BITS | i;
    sg_sort_bits(&space->order, &space->scratch, count, BLOCK_BITS, LOW_BITS);
    for (size_t i = 0; i < count; i++) {
        size_t index = space->order[i] % BLOCK;
        space->order[i] = sortable(space->values[index]) >> LOW_BITS << BLOCK_BITS | index;
    }
    sg_sort_bits(&space->order, &space->scratch, count, BLOCK_BITS, 64 - LOW_BITS);
}

static sg_status summarize_block(sort_space *space, size_t count, sg_error *err)
{
    sg_sketch_entry *entries = space->exact.entries;
    size_t n = 0;
    sort_block(space, count);
    for (size_t i = 0; i < count; i++) {
        double value = space->values[space->order[i] % BLOCK] + 0.0; /* Turns -0 into 0. */
        double weight = space->weights ? space->weights[space->order[i] % BLOCK] : 1;
        if (weight <= 0)
            continue;
        if (isnan(value) || !isfinite(weight))
            return sg_fail(err, SG_ERANGE, "cannot rank the value %g with the weight %g", value, weight);
        if (!n || entries[n - 1].value != value) {
            entries[n] = (sg_sketch_entry){value, .min_rank = n ? entries[n - 1].max_rank : 0};
            n++;
        }
        entries[n - 1].weight += weight;
        entries[n - 1].max_rank = least_through(&entries[n - 1]);
    }
    space->exact.count = n;
    return SG_OK;
}

/* Halves the range until it fits a block, so that even an exact sketch takes only n log n. */
static sg_status summarize(const sg_tensor *values, const sg_tensor *weights, size_t first, size_t count,
                           sort_space *space, sg_sketch *out, sg_error *err)
{
    if (count <= BLOCK) {
        sg_tensor_read_doubles(values, first, count, space->values);
        if (weights)
            sg_tensor_read_doubles(weights, first, count, space->weights);
        SG_TRY(summarize_block(space, count, err));
        return sg_sketch_combine(out, &space->exact, out, err);
    }
    SG_SCOPED(sg_sketch) upper = {out->epsilon};
    bool is_small = out->epsilon * BLOCK > 1; /* Then streaming costs no more, and prunes better. */
    SG_TRY(summarize(values, weights, first, count / 2, space, out, err));
    SG_TRY(summarize(values, weights, first + count / 2, count - count / 2, space, is_small ? out : &upper,
                     err));
    return is_small ? SG_OK : sg_sketch_combine(out, &upper, out, err);
}

sg_status sg_sketch_add(sg_sketch *sketch, const sg_tensor *values, const sg_tensor *weights, sg_error *err)
{
    SG_TRY(sg_tensor_check_real(values, "values", err));
    if (weights)
        SG_TRY(sg_tensor_check_real(weights, "weights", err));
    if (weights && !sg_shape_equal(&values->shape, &weights->shape))
        return sg_fail(err, SG_ESHAPE, "values and weights must have the same shape");
    size_t count = sg_shape_count(&values->shape), block = SG_MIN(count, BLOCK);
    SG_SCOPED(sg_pool) pool = {0};
    sort_space space = {0};
    SG_POOL_NEW(&pool, space.values, block);
    if (weights)
        SG_POOL_NEW(&pool, space.weights, block);
    SG_POOL_NEW(&pool, space.order, block);
    SG_POOL_NEW(&pool, space.scratch, block);
    SG_POOL_NEW(&pool, space.exact.entries, block);
    SG_TRY(sg_memory_status(!pool.failed, err));
    SG_SCOPED(sg_sketch) batch = {sketch->epsilon / 2};
    SG_TRY(summarize(values, weights, 0, count, &space, &batch, err));
    return sg_sketch_combine(sketch, &batch, sketch, err);
}
