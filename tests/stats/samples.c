#include "tests/stats/samples.h"

#include "client/encode_and_decode.h"

static sg_stats empty_rows(sg_pool *pool, size_t count, int64_t width)
{
    int64_t n = (int64_t)count;
    sg_stats rows = {{SG_INT32, {1, {n}}},
                     {SG_INT64, {1, {n}}},
                     {SG_INT32, {1, {n}}},
                     {SG_FLOAT64, {width ? 2 : 1, {n, width}}},
                     {SG_FLOAT64, {width ? 3 : 1, {n, width, width}}}};
    sg_tensor *tensors[] = {&rows.partition_ids, &rows.feature_ids, &rows.dimensions, &rows.gradients,
                            &rows.hessians};
    for (size_t i = 0; i < SG_COUNT(tensors); i++)
        tensors[i]->data = sg_pool_alloc(pool, sg_shape_count(&tensors[i]->shape), sizeof(double));
    return rows;
}

sg_stats consecutive_rows(sg_pool *pool, int64_t first, size_t count, double gradient)
{
    sg_stats rows = empty_rows(pool, count, 0);
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)rows.feature_ids.data)[i] = first + (int64_t)i;
        ((double *)rows.gradients.data)[i] = gradient;
        ((double *)rows.hessians.data)[i] = 1;
    }
    return rows;
}

sg_stats random_rows(sg_pool *pool, test_random *random, size_t count, uint64_t n_ids, int64_t width)
{
    sg_stats rows = empty_rows(pool, count, width);
    for (size_t i = 0; i < count; i++) {
        ((int32_t *)rows.partition_ids.data)[i] = (int32_t)(random_below(random, n_ids) - n_ids / 2);
        ((int64_t *)rows.feature_ids.data)[i] = (int64_t)(random_below(random, n_ids) - n_ids / 2);
        ((int32_t *)rows.dimensions.data)[i] = (int32_t)(random_below(random, n_ids) - n_ids / 2);
    }
    for (size_t i = 0; i < sg_shape_count(&rows.gradients.shape); i++)
        ((double *)rows.gradients.data)[i] = 1e3 * (random_unit(random) - 0.5);
    for (size_t i = 0; i < sg_shape_count(&rows.hessians.shape); i++)
        ((double *)rows.hessians.data)[i] = random_unit(random);
    return rows;
}

void create(sg_client *client, const sg_handle *handle, sg_accumulator_settings settings)
{
    assert_ok(sg_client_create(client, handle, &settings, NULL, &test_error));
}

sg_status add_rows(sg_client *client, const sg_handle *handle, int64_t stamp, int64_t first, size_t count,
                   double gradient)
{
    sg_pool pool = {0};
    sg_stats rows = consecutive_rows(&pool, first, count, gradient);
    sg_status rc =
        sg_client_add(client, &(sg_add){stamp, &(sg_contents){*handle, &rows}, 1}, NULL, &test_error);
    sg_pool_release(&pool);
    return rc;
}

void push_rows(sg_client *client, const sg_handle *handle, int64_t stamp, int64_t first, size_t count,
               double gradient)
{
    sg_pool pool = {0};
    sg_stats rows = consecutive_rows(&pool, first, count, gradient);
    assert_ok(sg_client_push(client, &(sg_add){stamp, &(sg_contents){*handle, &rows}, 1}, &test_error));
    sg_pool_release(&pool);
}

double tensor_total(const sg_tensor *tensor)
{
    double total = 0;
    for (size_t i = 0; i < sg_shape_count(&tensor->shape); i++)
        total += tensor->dtype == SG_FLOAT32 ? ((const float *)tensor->data)[i]
                                             : ((const double *)tensor->data)[i];
    return total;
}

void assert_state(sg_client *client, const sg_handle *handle, int64_t stamp, uint64_t n_updates,
                  size_t n_slots, double total)
{
    sg_summaries got;
    assert_ok(sg_client_serialize(client, handle, 1, &got, &test_error));
    ck_assert_int_eq(got.items->stamp, stamp);
    ck_assert_uint_eq(got.items->n_updates, n_updates);
    ck_assert_int_eq(got.items->stats.gradients.shape.dims[0], n_slots);
    ck_assert_double_eq(tensor_total(&got.items->stats.gradients), total);
    sg_summaries_release(&got);
}

void digest(sg_summaries *summaries, sg_buf *out)
{
    sg_request request = {0};
    for (size_t at = 0; at < summaries->count; at++) {
        sg_summary *summary = &summaries->items[at];
        /* A metric's cells may hold one sum in several ways, so its variables stand for it. */
        sg_named_tensors variables = {0};
        sg_summary plain = *summary;
        if (summary->metric) {
            assert_ok(sg_metric_get_variables(summary->metric, &variables, &test_error));
            plain.handle.kind = SG_KIND_PARAM;
            plain.value = variables.tensors[0];
        }
        assert_ok(sg_request_summary(&request, &plain, &test_error));
        sg_buf_int(&request.items, summary->next_stamp);
        sg_named_tensors_release(&variables);
    }
    sg_buf_put(out, request.items.data, request.items.size);
    sg_buf_release(&request.items);
    sg_summaries_release(summaries);
}
