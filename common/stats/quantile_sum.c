/* The quantile accumulator. Merging sketches rounds and prunes, so its result depends on their order. The
 * accumulator therefore keeps them apart, and merges them in the order of their bytes when it is read.
 *
 * A partial is one sketch's entries, or a list of sketches as `kept` has it: each after a heading. */
#include <math.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "common/stats/sketch.h"
#include "common/stats/sum.h"

#define MIN_EPSILON 1e-5
#define MAX_WEIGHT 0x1p1023 /* Under it, no order of the sketches overflows. */
enum { MAX_KEPT_BYTES = 64 << 20, MAX_KEPT_SKETCHES = 1 << 16 };

/* It has the size of an entry, and NaN where that has its value. */
typedef struct {
    double mark;
    uint64_t count, is_compacted, unused;
} heading;

typedef struct {
    size_t size, n_sketches;
    double weight;
    bool is_compacted;
} extent;

typedef struct {
    sg_quantile_config config;
    sg_buf kept;
    extent merged, prepared; /* Of `kept`; the second has the request's sketches too. */
    bool is_settled;
    sg_sketch result; /* If it is settled. */
} quantiles;

void sg_quantile_config_write(const sg_quantile_config *config, sg_buf *out)
{
    sg_buf_double(out, config->epsilon);
    sg_buf_uint(out, config->num_quantiles);
    sg_buf_uint(out, config->generate_quantiles);
}

sg_status sg_quantile_config_read(sg_bytes bytes, sg_quantile_config *config, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    config->epsilon = sg_cursor_double(&in);
    config->num_quantiles = sg_cursor_uint(&in);
    config->generate_quantiles = sg_cursor_below(&in, 2);
    return sg_cursor_finish(&in, "accumulator settings", err);
}

static sg_status create(sg_bytes bytes, uint64_t seed, void **out, sg_error *err)
{
    (void)seed;
    sg_quantile_config config;
    SG_TRY(sg_quantile_config_read(bytes, &config, err));
    SG_TRY(sg_quantile_count_check(config.num_quantiles, err));
    if (!(config.epsilon >= MIN_EPSILON && config.epsilon < 1))
        return sg_fail(err, SG_ERANGE, "epsilon must be at least %g and under 1", MIN_EPSILON);
    quantiles *self = *out = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (quantiles){config, .result = {config.epsilon}};
    return SG_OK;
}

static void abandon(void *sum)
{
    quantiles *self = sum;
    self->prepared = self->merged;
    self->kept.size = self->merged.size;
    self->kept.failed = false;
    if (!self->kept.size)
        sg_buf_release(&self->kept);
}

static void destroy(void *sum)
{
    quantiles *self = sum;
    sg_buf_release(&self->kept);
    sg_sketch_release(&self->result);
    free(self);
}

static sg_status keep(quantiles *self, const sg_sketch *sketch, bool is_compacted, sg_error *err)
{
    if (!sketch->count)
        return SG_OK;
    sg_buf_put(&self->kept, &(heading){NAN, sketch->count, is_compacted}, sizeof(heading));
    sg_sketch_write(sketch, &self->kept);
    self->prepared = (extent){self->kept.size, self->prepared.n_sketches + 1,
                              self->prepared.weight + sg_sketch_total_weight(sketch),
                              self->prepared.is_compacted || is_compacted};
    if (!(self->prepared.weight < MAX_WEIGHT))
        return sg_fail(err, SG_ERANGE, "the total weight is too great");
    return sg_buf_status(&self->kept, err);
}

static sg_status prepare(void *sum, sg_bytes partial, sg_budget budget, sg_error *err)
{
    quantiles *self = sum;
    SG_TRY(sg_budget_check(budget, partial.size + sizeof(heading), err));
    for (sg_cursor in = sg_cursor_of(partial); in.left;) {
        heading next;
        sg_cursor rest = in;
        sg_cursor_get(&rest, &next, sizeof next);
        bool is_listed = isnan(next.mark) && next.count && next.count <= rest.left / sizeof(sg_sketch_entry);
        if (is_listed)
            in = rest;
        SG_SCOPED(sg_sketch) added = {self->config.epsilon};
        SG_TRY(sg_sketch_read(sg_cursor_take(&in, is_listed ? next.count * sizeof(sg_sketch_entry) : in.left),
                              &added, err));
        SG_TRY(keep(self, &added, is_listed && next.is_compacted, err));
    }
    return SG_OK;
}

static sg_status merge(void *sum, sg_bytes partial, sg_error *err)
{
    (void)partial;
    (void)err;
    quantiles *self = sum;
    self->merged = self->prepared;
    self->is_settled = false;
    sg_sketch_release(&self->result);
    return SG_OK;
}

/* What was compacted comes first, as it did when it was made. */
static int compare_sketches(const void *a, const void *b)
{
    const heading *first = *(const heading *const *)a, *second = *(const heading *const *)b;
    int order = SG_COMPARE(second->is_compacted, first->is_compacted);
    if (!order)
        order = SG_COMPARE(second->count, first->count);
    return order ? order : memcmp(first + 1, second + 1, first->count * sizeof(sg_sketch_entry));
}

/* Merges a run of sketches into *out. Among themselves they merge by halves, and nothing is pruned. */
static sg_status merge_run(const heading *const *run, size_t count, sg_sketch *out)
{
    if (count == 1)
        return sg_sketch_combine(out, &(sg_sketch){0, (sg_sketch_entry *)(*run + 1), (*run)->count}, out,
                                 NULL);
    SG_SCOPED(sg_sketch) whole = {0};
    SG_TRY(merge_run(run, count / 2, &whole));
    SG_TRY(merge_run(run + count / 2, count - count / 2, &whole));
    return sg_sketch_combine(out, &whole, out, NULL);
}

/* Each run is as large as the result so far, so that many small sketches cost no more than a few large ones.
 */
static size_t settle(void *sum)
{
    quantiles *self = sum;
    if (self->is_settled)
        return 0;
    size_t count = self->merged.n_sketches;
    const heading **sketches = reallocarray(NULL, count + 1, sizeof(const heading *));
    if (!sketches)
        return 0;
    for (size_t i = 0; i < count; i++)
        sketches[i] = i ? sketches[i - 1] + 1 + sketches[i - 1]->count : (const heading *)self->kept.data;
    qsort((void *)sketches, count, sizeof(const heading *), compare_sketches);
    sg_sketch_release(&self->result);
    sg_status rc = SG_OK;
    for (size_t first = 0, end = 0; first < count && rc == SG_OK; first = end) {
        for (size_t n_entries = 0; end < count && 2 * n_entries <= self->result.count;)
            n_entries += sketches[end++]->count;
        rc = merge_run(sketches + first, end - first, &self->result);
    }
    free((void *)sketches);
    self->is_settled = rc == SG_OK;
    return self->merged.size;
}

/* NULL if memory is short. Settling changes nothing that a caller can see. */
static const sg_sketch *result_of(const quantiles *self)
{
    settle((void *)self);
    return self->is_settled ? &self->result : NULL;
}

static bool compact(void *sum)
{
    quantiles *self = sum, compacted = {self->config};
    if (!self->merged.n_sketches || !result_of(self) ||
        keep(&compacted, &self->result, true, NULL) != SG_OK) {
        sg_buf_release(&compacted.kept);
        return false;
    }
    sg_buf_release(&self->kept);
    self->kept = compacted.kept;
    self->prepared = compacted.prepared;
    return merge(self, (sg_bytes){0}, NULL) == SG_OK;
}

static void write_sketch(const void *sum, sg_sum_form form, sg_buf *partial)
{
    const quantiles *self = sum;
    if (form == SG_FOR_STORAGE)
        sg_buf_put(partial, self->kept.data, self->merged.size);
    else if (result_of(self))
        sg_sketch_write(&self->result, partial);
    else
        partial->failed = true;
}

static sg_sum_size measure(const void *sum)
{
    const extent *kept = &((const quantiles *)sum)->prepared;
    return (sg_sum_size){kept->size / sizeof(sg_sketch_entry) - kept->n_sketches,
                         sizeof(quantiles) + kept->size, kept->size, kept->is_compacted,
                         kept->size > MAX_KEPT_BYTES || kept->n_sketches > MAX_KEPT_SKETCHES};
}

static void write_boundaries(const void *sum, sg_buf *out)
{
    const quantiles *self = sum;
    sg_tensor boundaries = {0};
    if (result_of(self) && sg_sketch_boundaries(&self->result, self->config.num_quantiles,
                                                self->config.generate_quantiles, &boundaries, NULL) == SG_OK)
        sg_buf_put(out, boundaries.data, (size_t)boundaries.shape.dims[0] * sizeof(double));
    else
        out->failed = true;
    sg_tensor_release(&boundaries);
}

static void describe(const void *sum, sg_buf *out)
{
    const sg_quantile_config *config = &((const quantiles *)sum)->config;
    sg_buf_printf(out, "%zu quantiles, epsilon %.15g%s", (size_t)config->num_quantiles, config->epsilon,
                  config->generate_quantiles ? ", repeated boundaries" : "");
}

const sg_sum_type sg_quantile_sum = {
    "quantile accumulator", create,  destroy,  prepare,          abandon,          merge,
    write_sketch,           measure, describe, write_boundaries, .settle = settle, .compact = compact};
