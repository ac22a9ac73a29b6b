/* Boundaries and sketches need not equal TensorFlow's, so they are checked against the values that went in.
 */
#include <math.h>

#include "common/base/bytes.h"
#include "tests/conformance/server.h"

typedef struct {
    double value, weight;
} point;

typedef struct {
    sg_client *client;
    sg_accumulator_settings settings;
    sg_buf stream, flushed; /* Of points. */
} run;

static const sg_handle handle = {SG_KIND_QUANTILE, "", "column"};

/* With `is_closed` the ends count too. */
static double weight_between(const sg_buf *points, double low, double high, bool is_closed)
{
    double sum = 0;
    for (size_t i = 0; i < points->size / sizeof(point); i++) {
        point p = ((const point *)points->data)[i];
        sum +=
            (is_closed ? p.value >= low && p.value <= high : p.value > low && p.value < high) ? p.weight : 0;
    }
    return sum;
}

static void run_add(run *self, json_t *step, json_t *expect)
{
    const sg_tensor *values = vector_array(vector_member(step, "values"), SG_FLOAT32);
    const sg_tensor *weights = vector_array(vector_member(step, "weights"), SG_FLOAT32);
    sg_sketch *sketch;
    sg_add_result result = {0};
    assert_ok(sg_sketch_new(self->settings.epsilon / 2, &sketch, &test_error));
    sg_add add = {vector_int_at(step, "stamp"), &(sg_contents){handle, .sketch = sketch}, 1};
    sg_status rc = sg_sketch_add(sketch, values, weights, &test_error);
    if (rc == SG_OK)
        rc = sg_client_add(self->client, &add, &result, &test_error);
    sg_sketch_free(sketch);
    if (!vector_succeeded(expect, rc))
        return;
    vector_assert((result.outcome == SG_ADD_APPLIED) == vector_int_at(expect, "applied"), "outcome %d",
                  result.outcome);
    for (int64_t i = 0; result.outcome == SG_ADD_APPLIED && i < values->shape.dims[0]; i++) {
        point p = {((float *)values->data)[i], ((float *)weights->data)[i]};
        if (p.weight > 0)
            sg_buf_put(&self->stream, &p, sizeof p);
    }
}

static void assert_sketch_fits(const run *self, const sg_sketch *sketch)
{
    size_t count;
    const sg_sketch_entry *entries = sg_sketch_entries(sketch, &count);
    double total = weight_between(&self->stream, -INFINITY, INFINITY, true), slack = 1e-9 * total;
    ck_assert_double_le(fabs(sg_sketch_total_weight(sketch) - total), slack);
    for (size_t i = 0; i < count; i++) {
        double at = weight_between(&self->stream, entries[i].value, entries[i].value, true);
        double through = weight_between(&self->stream, -INFINITY, entries[i].value, true);
        vector_assert(entries[i].weight <= at + slack && entries[i].min_rank <= through - at + slack &&
                          entries[i].max_rank >= through - slack &&
                          entries[i].max_rank - entries[i].min_rank - entries[i].weight <=
                              self->settings.epsilon * total + slack,
                      "entry %zu has wrong ranks", i);
    }
}

static void run_flush(run *self, json_t *step, json_t *expect, bool keeps_boundaries)
{
    sg_flush flush = {vector_int_at(step, "stamp"), vector_int_at(step, "next_stamp"), &handle, 1,
                      .keeps_boundaries = keeps_boundaries};
    sg_summaries got;
    if (!vector_succeeded(expect, sg_client_flush(self->client, &flush, &got, &test_error)))
        return;
    assert_sketch_fits(self, got.items->sketch);
    sg_summaries_release(&got);
    if (!keeps_boundaries) {
        self->flushed.size = 0;
        sg_buf_put(&self->flushed, self->stream.data, self->stream.size);
    }
    self->stream.size = 0;
}

static void assert_boundaries_fit(const run *self, const double *edges, size_t count)
{
    size_t n = self->settings.num_quantiles;
    double total = weight_between(&self->flushed, -INFINITY, INFINITY, true);
    vector_assert(self->settings.generate_quantiles ? count == n + 1 : count <= n + 1, "%zu boundaries",
                  count);
    vector_assert(weight_between(&self->flushed, edges[0], edges[count - 1], true) == total, "%s",
                  "an end is missing");
    for (size_t i = 0; i < count; i++)
        vector_assert(weight_between(&self->flushed, edges[i], edges[i], true) > 0, "%g is no input",
                      edges[i]);
    for (size_t i = 1; i < count; i++) {
        double gap = weight_between(&self->flushed, edges[i - 1], edges[i], false) / total;
        vector_assert(edges[i - 1] < edges[i] ||
                          (edges[i - 1] == edges[i] && self->settings.generate_quantiles),
                      "boundary %zu does not rise", i);
        vector_assert(gap <= 1.0 / (double)n + self->settings.epsilon, "a gap of %g", gap);
    }
}

static void run_get_buckets(run *self, json_t *step, json_t *expect)
{
    bool is_ready;
    sg_tensor edges;
    sg_status rc = sg_client_get_buckets(self->client, &handle, vector_int_at(step, "stamp"), &is_ready,
                                         &edges, &test_error);
    if (!vector_succeeded(expect, rc))
        return;
    size_t count = sg_shape_count(&edges.shape),
           n_reference = json_array_size(vector_member(expect, "boundaries"));
    vector_assert(is_ready == vector_int_at(expect, "ready"), "ready is %d", is_ready);
    vector_assert(!count == !n_reference, "%zu boundaries", count);
    if (count) {
        double total = weight_between(&self->flushed, -INFINITY, INFINITY, true);
        ck_assert_double_eq_tol(total, vector_double(vector_member(expect, "total_weight")), 1e-5 * total);
        assert_boundaries_fit(self, edges.data, count);
    }
    sg_tensor_release(&edges);
}

static void run_bucketize(json_t *step, json_t *expect)
{
    sg_tensor buckets;
    sg_status rc =
        sg_bucketize(vector_array(vector_member(step, "boundaries"), SG_FLOAT32),
                     vector_array(vector_member(step, "values"), SG_FLOAT32), &buckets, &test_error);
    if (vector_succeeded(expect, rc))
        vector_assert_tensor("buckets", &buckets, vector_array(vector_member(expect, "buckets"), SG_INT32));
    sg_tensor_release(&buckets);
}

static void run_step(json_t *step, void *self)
{
    json_t *expect = vector_member(step, "expect");
    if (vector_is(step, "op", "add"))
        run_add(self, step, expect);
    else if (vector_is(step, "op", "flush") || vector_is(step, "op", "flush_summary"))
        run_flush(self, step, expect, vector_is(step, "op", "flush_summary"));
    else if (vector_is(step, "op", "get_buckets"))
        run_get_buckets(self, step, expect);
    else if (vector_is(step, "op", "bucketize"))
        run_bucketize(step, expect);
    else
        ck_abort_msg("%s: unknown op", vector_where());
}

static void run_steps(json_t *vector_case, sg_client *client)
{
    run self = {client,
                {vector_int_at(vector_case, "stamp"),
                 .epsilon = vector_double(vector_member(vector_case, "epsilon")),
                 .num_quantiles = (size_t)vector_int_at(vector_case, "num_quantiles"),
                 .generate_quantiles = vector_int_at(vector_case, "generate_quantiles")}};
    assert_ok(sg_client_create(client, &handle, &self.settings, NULL, &test_error));
    vector_run_steps(vector_case, run_step, &self);
    sg_buf_release(&self.stream);
    sg_buf_release(&self.flushed);
}

static void run_case(json_t *vector_case)
{
    vector_run_on_servers(vector_case, run_steps);
}

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "quantiles.json", run_case);
}
