/* Bucket boundaries from a sketch, and the bucket of each value. */
#include <math.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "common/stats/sketch.h"
#include "common/tensor/codec.h"

/* Counts the values at the ranks 0, 1/n, ..., 1, and writes them if `out` is not NULL. Each is the entry
 * whose share of the ranks, taken to the middle of its gaps, holds that rank: it is off by half a gap at
 * most. */
static size_t pick(const sg_sketch *sketch, size_t n, bool keeps_repeats, double *out)
{
    const sg_sketch_entry *entries = sketch->entries;
    size_t count = 0, at = 0, last = sketch->count - 1;
    for (size_t i = 0; i <= n; i++) {
        double rank = sg_sketch_total_weight(sketch) * ((double)i / (double)n);
        size_t before = at;
        while (i && at < last &&
               (i == n || rank > (entries[at].min_rank + entries[at].weight) / 2 +
                                     (entries[at + 1].max_rank - entries[at + 1].weight) / 2))
            at++;
        if (i && at == before && !keeps_repeats)
            continue;
        if (out)
            out[count] = entries[at].value;
        count++;
    }
    return count;
}

/* Heavy values take several quantiles each. A finer grid spends the boundaries that this leaves over. */
static size_t finest_grid(const sg_sketch *sketch, size_t n)
{
    enum { MAX_REFINEMENT = 16 };
    size_t fits = n, too_fine = SG_MIN(n * MAX_REFINEMENT, SG_MAX_QUANTILES) + 1;
    while (too_fine - fits > 1) {
        size_t middle = (fits + too_fine) / 2;
        if (pick(sketch, middle, false, NULL) <= n + 1)
            fits = middle;
        else
            too_fine = middle;
    }
    return fits;
}

sg_status sg_quantile_count_check(uint64_t num_quantiles, sg_error *err)
{
    if (num_quantiles < 1 || num_quantiles > SG_MAX_QUANTILES)
        return sg_fail(err, SG_ERANGE, "the number of quantiles must be from 1 to %d", SG_MAX_QUANTILES);
    return SG_OK;
}

sg_status sg_sketch_boundaries(const sg_sketch *sketch, size_t num_quantiles, bool generate_quantiles,
                               sg_tensor *out, sg_error *err)
{
    *out = (sg_tensor){0};
    SG_TRY(sg_quantile_count_check(num_quantiles, err));
    bool takes_all = !sketch->count || (!generate_quantiles && sketch->count <= num_quantiles + 1);
    size_t grid = takes_all || generate_quantiles ? num_quantiles : finest_grid(sketch, num_quantiles);
    size_t count = takes_all ? sketch->count : pick(sketch, grid, generate_quantiles, NULL);
    SG_TRY(sg_tensor_new(SG_FLOAT64, &(sg_shape){1, {(int64_t)count}}, out, err));
    if (!takes_all)
        pick(sketch, grid, generate_quantiles, out->data);
    for (size_t i = 0; takes_all && i < count; i++)
        ((double *)out->data)[i] = sketch->entries[i].value;
    return SG_OK;
}

static int32_t bucket_of(const double *boundaries, size_t count, double value)
{
    size_t first = 0;
    for (; count > 1; count -= count / 2)
        first += boundaries[first + count / 2 - 1] >= value ? 0 : count / 2;
    return (int32_t)first;
}

sg_status sg_bucketize(const sg_tensor *boundaries, const sg_tensor *values, sg_tensor *out, sg_error *err)
{
    *out = (sg_tensor){0};
    SG_TRY(sg_tensor_check_real(boundaries, "boundaries", err));
    SG_TRY(sg_tensor_check_real(values, "values", err));
    size_t count = sg_shape_count(&boundaries->shape);
    if (!count || count > INT32_MAX)
        return sg_fail(err, SG_EINVAL, "cannot make buckets from %zu boundaries", count);
    SG_SCOPED(sg_pool) pool = {0};
    double *edges = sg_pool_alloc(&pool, count, sizeof *edges), block[512];
    SG_TRY(sg_memory_status(edges, err));
    sg_tensor_read_doubles(boundaries, 0, count, edges);
    bool rise = !isnan(edges[0]);
    for (size_t i = 1; i < count; i++)
        rise &= edges[i - 1] <= edges[i];
    if (!rise)
        return sg_fail(err, SG_EINVAL, "the boundaries must be in rising order");
    SG_TRY(sg_tensor_new(SG_INT32, &values->shape, out, err));
    for (size_t first = 0, end = sg_shape_count(&values->shape); first < end; first += SG_COUNT(block)) {
        size_t n = SG_MIN(SG_COUNT(block), end - first);
        sg_tensor_read_doubles(values, first, n, block);
        for (size_t i = 0; i < n; i++)
            ((int32_t *)out->data)[first + i] = bucket_of(edges, count, block[i]);
    }
    return SG_OK;
}
