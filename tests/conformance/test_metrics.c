/* Each step runs on a metric in this process, and as a partial that a server merges. Both must match. */
#include "common/base/bytes.h"
#include "tests/conformance/server.h"

typedef struct {
    sg_client *client;
    sg_metric *whole, *partial;
} run;

static const sg_handle handle = {SG_KIND_METRIC, "validation", "metric"};

static void write_setting(json_t *value, sg_buf *out)
{
    if (json_is_string(value))
        sg_buf_printf(out, "%s", json_string_value(value));
    else if (json_is_number(value))
        sg_buf_printf(out, "%.17g", json_number_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        sg_buf_printf(out, "%s%.17g", i ? "," : "", vector_double(json_array_get(value, i)));
}

static sg_metric *metric_of(json_t *vector_case)
{
    sg_buf settings = {0};
    const char *key;
    json_t *value;
    json_object_foreach (vector_member(vector_case, "params"), key, value) {
        if (!json_is_null(value))
            sg_buf_printf(&settings, " %s=", key);
        write_setting(value, &settings);
    }
    sg_metric *metric;
    assert_ok(
        sg_metric_new(vector_text(vector_case, "metric"), (const char *)settings.data, &metric, &test_error));
    sg_buf_release(&settings);
    return metric;
}

static void assert_metric(const sg_metric *metric, json_t *expect)
{
    sg_tensor value;
    sg_named_tensors variables;
    assert_ok(sg_metric_get_value(metric, &value, &test_error));
    assert_ok(sg_metric_get_variables(metric, &variables, &test_error));
    vector_assert_values("value", &value, vector_tensor(vector_member(expect, "value")));
    json_t *wanted = vector_member(expect, "variables");
    vector_assert(variables.count == json_object_size(wanted), "%zu variables", variables.count);
    for (size_t i = 0; i < variables.count; i++)
        vector_assert_values(variables.names[i], &variables.tensors[i],
                             vector_tensor(vector_member(wanted, variables.names[i])));
    sg_tensor_release(&value);
    sg_named_tensors_release(&variables);
}

static bool run_update(run *self, json_t *step, json_t *expect)
{
    sg_metric_batch batch = {vector_tensor(json_object_get(step, "predictions")),
                             vector_tensor(json_object_get(step, "labels")),
                             vector_tensor(json_object_get(step, "weights"))};
    sg_tensor value;
    if (!vector_succeeded(expect, sg_metric_update(self->whole, &batch, &value, &test_error)))
        return false;
    vector_assert_values("the update's value", &value, vector_tensor(vector_member(expect, "value")));
    sg_tensor_release(&value);
    sg_metric_reset(self->partial);
    assert_ok(sg_metric_update(self->partial, &batch, NULL, &test_error));
    assert_ok(sg_client_add(self->client, &(sg_add){0, &(sg_contents){handle, .metric = self->partial}, 1},
                            NULL, &test_error));
    return true;
}

static void run_step(json_t *step, void *state)
{
    run *self = state;
    json_t *expect = vector_member(step, "expect");
    if (vector_is(step, "op", "reset")) {
        sg_metric_reset(self->whole);
        assert_ok(sg_client_reset(self->client, &handle, 1, &test_error));
    } else if (!vector_is(step, "op", "update")) {
        ck_assert_str_eq(vector_text(step, "op"), "value");
    } else if (!run_update(self, step, expect)) {
        return;
    }
    sg_summaries merged;
    assert_ok(sg_client_serialize(self->client, &handle, 1, &merged, &test_error));
    assert_metric(self->whole, expect);
    assert_metric(merged.items->metric, expect);
    sg_summaries_release(&merged);
}

static void run_steps(json_t *vector_case, sg_client *client)
{
    run self = {client, metric_of(vector_case), metric_of(vector_case)};
    assert_ok(sg_client_create(client, &handle, &(sg_accumulator_settings){.metric = self.whole}, NULL,
                               &test_error));
    vector_run_steps(vector_case, run_step, &self);
    sg_metric_free(self.whole);
    sg_metric_free(self.partial);
}

static void run_division(json_t *step, void *vector_case)
{
    const sg_tensor *numerators = vector_tensor(vector_member(step, "numerator"));
    const sg_tensor *denominators = vector_tensor(vector_member(step, "denominator"));
    sg_tensor quotients;
    assert_ok(sg_tensor_new(SG_FLOAT64, &numerators->shape, &quotients, &test_error));
    ck_assert(sg_shape_equal(&numerators->shape, &denominators->shape));
    for (size_t i = 0; i < sg_shape_count(&quotients.shape); i++) {
        double a, b;
        sg_tensor_read_doubles(numerators, i, 1, &a);
        sg_tensor_read_doubles(denominators, i, 1, &b);
        ((double *)quotients.data)[i] =
            (vector_is(vector_case, "metric", "safe_div") ? sg_safe_div : sg_safe_scalar_div)(a, b);
    }
    vector_assert_values("value", &quotients,
                         vector_tensor(vector_member(vector_member(step, "expect"), "value")));
    sg_tensor_release(&quotients);
}

static void run_shape_rule(json_t *step, void *vector_case)
{
    static const char *const keys[] = {"predictions_shape", "labels_shape", "weights_shape"};
    json_t *expect = vector_member(step, "expect");
    sg_shape shapes[SG_COUNT(keys)], *given[SG_COUNT(keys)] = {0};
    for (size_t i = 0; i < SG_COUNT(keys); i++)
        if (!json_is_null(vector_member(step, keys[i])))
            *(given[i] = &shapes[i]) = vector_shape(vector_member(step, keys[i]));
    sg_status rc = vector_is(vector_case, "metric", "match_axes")
                       ? sg_match_axes(given[0], given[1], given[2], 0, &test_error)
                       : sg_expand_targets(given[0], given[1], &test_error);
    for (size_t i = 0; vector_succeeded(expect, rc) && i < SG_COUNT(keys); i++) {
        sg_shape wanted = given[i] ? vector_shape(vector_member(expect, keys[i])) : (sg_shape){0};
        vector_assert(!given[i] || sg_shape_equal(given[i], &wanted), "%s differs", keys[i]);
    }
}

static void run_case(json_t *vector_case)
{
    if (vector_is(vector_case, "metric", "safe_div") || vector_is(vector_case, "metric", "safe_scalar_div"))
        vector_run_steps(vector_case, run_division, vector_case);
    else if (vector_is(vector_case, "metric", "match_axes") ||
             vector_is(vector_case, "metric", "expand_targets"))
        vector_run_steps(vector_case, run_shape_rule, vector_case);
    else
        vector_run_on_servers(vector_case, run_steps);
}

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "metrics.json", run_case);
}
