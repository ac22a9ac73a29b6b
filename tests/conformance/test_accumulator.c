#include "tests/conformance/server.h"

static sg_kind kind_of(json_t *step)
{
    return vector_is(step, "kind", "scalar") ? SG_KIND_SCALAR : SG_KIND_TENSOR;
}

static sg_handle handle_of(json_t *step, json_t *names)
{
    return (sg_handle){kind_of(step), vector_text(names, "container"), vector_text(names, "shared_name")};
}

static sg_stats stats_of(json_t *owner)
{
    json_t *stats = vector_member(owner, "stats");
    return (sg_stats){*vector_array(vector_member(stats, "partition_ids"), SG_INT64),
                      *vector_array(vector_member(stats, "feature_ids"), SG_INT64),
                      *vector_array(vector_member(stats, "dimensions"), SG_INT64),
                      *vector_tensor(vector_member(stats, "gradients")),
                      *vector_tensor(vector_member(stats, "hessians"))};
}

static void assert_stats(const sg_stats *got, json_t *expect)
{
    sg_stats want = stats_of(expect);
    vector_assert_values("partition_ids", &got->partition_ids, &want.partition_ids);
    vector_assert_values("feature_ids", &got->feature_ids, &want.feature_ids);
    vector_assert_values("dimensions", &got->dimensions, &want.dimensions);
    vector_assert_values("gradients", &got->gradients, &want.gradients);
    vector_assert_values("hessians", &got->hessians, &want.hessians);
}

static void assert_summary(sg_status status, sg_summaries *got, json_t *expect)
{
    if (!vector_succeeded(expect, status))
        return;
    ck_assert_uint_eq(got->count, 1);
    vector_assert((int64_t)got->items->n_updates == vector_int_at(expect, "num_updates"), "%d updates",
                  (int)got->items->n_updates);
    if (json_object_get(expect, "stamp"))
        vector_assert(got->items->stamp == vector_int_at(expect, "stamp"), "the stamp is %lld",
                      (long long)got->items->stamp);
    assert_stats(&got->items->stats, expect);
    sg_summaries_release(got);
}

static void run_add(json_t *step, json_t *expect, sg_client *client)
{
    json_t *updates = vector_member(step, "updates");
    size_t count = json_array_size(updates);
    sg_pool pool = {0};
    sg_stats *stats = sg_pool_alloc(&pool, count, sizeof *stats);
    sg_contents *contents = sg_pool_alloc(&pool, count, sizeof *contents);
    sg_add_result *results = sg_pool_alloc(&pool, count, sizeof *results);
    for (size_t i = 0; i < count; i++) {
        stats[i] = stats_of(json_array_get(updates, i));
        contents[i] = (sg_contents){handle_of(step, json_array_get(updates, i)), &stats[i]};
    }
    sg_add add = {vector_int_at(step, "stamp"), contents, count};
    bool succeeded = vector_succeeded(expect, sg_client_add(client, &add, results, &test_error));
    for (size_t i = 0; succeeded && i < count; i++) {
        bool is_applied = vector_int(json_array_get(vector_member(expect, "applied"), i));
        vector_assert(results[i].outcome == (is_applied ? SG_ADD_APPLIED : SG_ADD_STALE), "update %zu", i);
    }
    sg_pool_release(&pool);
}

static void run_make_summary(json_t *step, json_t *expect)
{
    sg_stats rows = stats_of(step), summary;
    if (vector_succeeded(expect, sg_make_summary(kind_of(step), &rows, &summary, &test_error)))
        assert_stats(&summary, expect);
    sg_stats_release(&summary);
}

static void run_on_handle(json_t *step, json_t *expect, sg_client *client)
{
    sg_handle handle = handle_of(step, step);
    sg_summaries got;
    if (vector_is(step, "op", "create")) {
        sg_accumulator_settings settings = {
            vector_int_at(step, "stamp"),
            .gradient_shape = vector_shape(vector_member(step, "gradient_shape")),
            .hessian_shape = vector_shape(vector_member(step, "hessian_shape"))};
        vector_succeeded(expect, sg_client_create(client, &handle, &settings, NULL, &test_error));
    } else if (vector_is(step, "op", "is_initialized")) {
        bool exists;
        if (vector_succeeded(expect, sg_client_is_initialized(client, &handle, &exists, &test_error)))
            vector_assert(exists == vector_int_at(expect, "initialized"), "initialized is %d", exists);
    } else if (vector_is(step, "op", "flush")) {
        sg_flush flush = {vector_int_at(step, "stamp"), vector_int_at(step, "next_stamp"), &handle, 1};
        assert_summary(sg_client_flush(client, &flush, &got, &test_error), &got, expect);
    } else if (vector_is(step, "op", "serialize")) {
        assert_summary(sg_client_serialize(client, &handle, 1, &got, &test_error), &got, expect);
    } else {
        ck_assert_str_eq(vector_text(step, "op"), "deserialize");
        sg_summary summary = {handle, .stamp = vector_int_at(step, "stamp"),
                              .n_updates = (uint64_t)vector_int_at(step, "num_updates"),
                              .stats = stats_of(step)};
        vector_succeeded(expect, sg_client_deserialize(client, &summary, 1, &test_error));
    }
}

static void run_step(json_t *step, void *client)
{
    json_t *expect = vector_member(step, "expect");
    if (vector_is(step, "op", "add"))
        run_add(step, expect, client);
    else if (vector_is(step, "op", "make_summary"))
        run_make_summary(step, expect);
    else
        run_on_handle(step, expect, client);
}

static void run_steps(json_t *vector_case, sg_client *client)
{
    vector_run_steps(vector_case, run_step, client);
}

static void run_case(json_t *vector_case)
{
    vector_run_on_servers(vector_case, run_steps);
}

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "accumulator.json", run_case);
}
