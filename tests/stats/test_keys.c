/* Reads by key and partition, the types of keys, rows without hessians, and snapshots beside adds. */
#include "common/stats/sum.h"
#include "tests/stats/samples.h"
#include "tests/stats/world.h"

static sg_pool pool;

static sg_client *open_with(const sg_handle *handle, sg_accumulator_settings settings)
{
    sg_client *client;
    assert_ok(sg_client_open_local(&client, &test_error));
    create(client, handle, settings);
    return client;
}

static sg_status add(sg_client *client, const sg_handle *handle, sg_stats rows)
{
    return sg_client_add(client, &(sg_add){0, &(sg_contents){*handle, &rows}, 1}, NULL, &test_error);
}

/* NULL one time in four. */
static const sg_tensor *random_ids(test_random *random, uint64_t n_ids)
{
    size_t count = random_below(random, 2) ? random_below(random, 4) : random_below(random, 2 * n_ids);
    int64_t *ids = sg_pool_alloc(&pool, count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = (int64_t)(random_below(random, n_ids + 2) - n_ids / 2 - 1);
    sg_tensor tensor = {SG_INT64, {1, {(int64_t)count}}, ids};
    return random_below(random, 4) ? sg_pool_copy(&pool, &tensor, 1, sizeof tensor) : NULL;
}

static bool lists(const sg_tensor *ids, int64_t id)
{
    for (size_t i = 0; ids && i < sg_shape_count(&ids->shape); i++)
        if (((const int64_t *)ids->data)[i] == id)
            return true;
    return !ids;
}

static void assert_picked(const sg_stats *all, const sg_key_selection *keys, sg_summaries *got, size_t width)
{
    const sg_stats *some = &got->items->stats;
    size_t count = 0;
    for (size_t row = 0; row < (size_t)all->feature_ids.shape.dims[0]; row++) {
        if (!lists(keys->partition_ids, ((int32_t *)all->partition_ids.data)[row]) ||
            !lists(keys->feature_ids, ((int64_t *)all->feature_ids.data)[row]))
            continue;
        const struct {
            const sg_tensor *all, *some;
            size_t size;
        } columns[] = {{&all->partition_ids, &some->partition_ids, 4},
                       {&all->dimensions, &some->dimensions, 4},
                       {&all->feature_ids, &some->feature_ids, 8},
                       {&all->gradients, &some->gradients, 8 * width},
                       {&all->hessians, &some->hessians, 8 * width * width}};
        bool is_same = count < (size_t)some->feature_ids.shape.dims[0];
        for (size_t i = 0; is_same && i < SG_COUNT(columns); i++)
            is_same = !memcmp((char *)columns[i].all->data + row * columns[i].size,
                              (char *)columns[i].some->data + count * columns[i].size, columns[i].size);
        if (!is_same)
            ck_abort_msg("row %zu is missing or wrong", row);
        count++;
    }
    ck_assert_int_eq(some->feature_ids.shape.dims[0], count);
    ck_assert_int_eq(some->feature_ids.dtype, all->feature_ids.dtype);
    sg_summaries_release(got);
}

START_TEST(a_read_by_key_has_just_those_rows_of_the_whole)
{
    test_random random = {_i};
    int64_t width = _i % 2 ? 2 : 0;
    uint64_t n_ids = 2 + random_below(&random, 14);
    sg_handle handle = {width ? SG_KIND_TENSOR : SG_KIND_SCALAR, NULL, "sums"};
    sg_client *client = open_with(&handle, width ? (sg_accumulator_settings){0, 0, {1, {2}}, {2, {2, 2}}}
                                                 : (sg_accumulator_settings){0});
    sg_stats rows = random_rows(&pool, &random, _i < 2 ? 0 : random_below(&random, 2000), n_ids, width);
    if (_i % 4 > 1) /* The negative ones become the greatest. */
        rows.feature_ids.dtype = SG_UINT64;
    assert_ok(add(client, &handle, rows));
    sg_summaries all, got;
    assert_ok(sg_client_serialize(client, &handle, 1, &all, &test_error));
    for (int turn = 0; turn < 60; turn++) {
        if (turn == 30)
            assert_ok(sg_client_flush(client, &(sg_flush){0, 1, &handle, 1}, NULL, &test_error));
        sg_key_selection keys = {.partition_ids = random_ids(&random, n_ids)};
        keys.feature_ids = random_ids(&random, n_ids);
        assert_ok(turn < 30 ? sg_client_serialize_keys(client, &handle, 1, &keys, &got, &test_error)
                            : sg_client_history_keys(client, &handle, 1, 0, &keys, &got, &test_error));
        assert_picked(&all.items->stats, &keys, &got, width ? 2 : 1);
    }
    sg_summaries_release(&all);
    assert_ok(sg_client_close(client, &test_error));
}
END_TEST

static void add_to_sum(void *sum, test_random *random, size_t count)
{
    SG_SCOPED(sg_buf) partial = {0};
    sg_stats rows = random_rows(&pool, random, count, 12, 0);
    assert_ok(sg_stats_write(&rows, &partial, &test_error));
    assert_ok(sg_sum_add(&sg_scalar_sum, sum, sg_buf_bytes(&partial), SG_UNLIMITED_BUDGET, &test_error));
}

START_TEST(a_snapshot_misses_the_adds_that_come_while_it_is_filled)
{
    const sg_sum_type *type = &sg_scalar_sum;
    test_random random = {_i};
    SG_SCOPED(sg_buf) config = {0}, encoded = {0}, wanted = {0}, got = {0};
    sg_key_filter filter;
    void *sum;
    sg_keyed_config_write(&(sg_keyed_config){0}, &config);
    assert_ok(type->create(sg_buf_bytes(&config), _i, &sum, &test_error));
    add_to_sum(sum, &random, 1500);
    assert_ok(sg_key_filter_write(_i % 2 ? &VECTOR(SG_INT32, int32_t, 1, 2, 3) : NULL,
                                  _i % 4 > 1 ? &VECTOR(SG_INT32, int32_t, -2, 0, 4) : NULL, &encoded,
                                  &test_error));
    assert_ok(sg_key_filter_read(sg_buf_bytes(&encoded), &filter, &test_error));
    void *at_once = type->snapshot(sum, &filter), *slow = type->snapshot(sum, &filter);
    void *unwanted = type->snapshot(sum, &filter);
    ck_assert(type->fill_snapshot(at_once, &(size_t){SIZE_MAX}));
    for (int turn = 0; turn < 8; turn++) {
        ck_assert(!type->fill_snapshot(slow, &(size_t){1000}));
        add_to_sum(sum, &random, 100);
    }
    type->destroy(unwanted);
    type->destroy(sum);
    ck_assert(type->fill_snapshot(slow, &(size_t){SIZE_MAX}));
    type->write(at_once, SG_FOR_CLIENTS, &wanted);
    type->write(slow, SG_FOR_CLIENTS, &got);
    ck_assert(wanted.size > 500 && sg_bytes_compare(sg_buf_bytes(&wanted), sg_buf_bytes(&got)) == 0);
    type->destroy(at_once);
    type->destroy(slow);
}
END_TEST

START_TEST(unsigned_keys_come_back_as_they_went)
{
    world cluster = {0};
    world_start(&cluster);
    sg_client *client = world_client(&cluster, NULL);
    create(client, SCALAR("a"), (sg_accumulator_settings){0});
    sg_stats negative = {.feature_ids = VECTOR(SG_INT64, int64_t, -1), .gradients = DOUBLES(1)};
    assert_ok(add(client, SCALAR("a"),
                  (sg_stats){.feature_ids = VECTOR(SG_INT32, int32_t, 7), .gradients = DOUBLES(1)}));
    assert_ok(add(
        client, SCALAR("a"),
        (sg_stats){.feature_ids = VECTOR(SG_UINT64, uint64_t, UINT64_MAX, 7), .gradients = DOUBLES(4, 2)}));
    world_crash(&cluster);
    assert_fails(add(client, SCALAR("a"), negative), SG_ERANGE, "both negative");
    sg_summaries got;
    assert_ok(sg_client_flush(client, &(sg_flush){0, 1, SCALAR("a"), 1}, &got, &test_error));
    ck_assert_int_eq(got.items->stats.feature_ids.dtype, SG_UINT64);
    const uint64_t *ids = got.items->stats.feature_ids.data;
    const double *sums = got.items->stats.gradients.data;
    ck_assert(ids[0] == 7 && ids[1] == UINT64_MAX && sums[0] == 3 && sums[1] == 4);
    sg_summaries_release(&got);
    negative.partition_ids = VECTOR(SG_UINT64, uint64_t, UINT64_MAX);
    assert_fails(add(client, SCALAR("a"), negative), SG_ERANGE, "18446744073709551615 does not");
    assert_ok(sg_client_close(client, &test_error));
    world_release(&cluster);
}
END_TEST

START_TEST(rows_have_hessians_or_not_but_never_both)
{
    sg_handle wide = {SG_KIND_TENSOR, NULL, "wide"};
    sg_client *client = open_with(&wide, (sg_accumulator_settings){.gradient_shape = {1, {1}}});
    create(client, SCALAR("a"), (sg_accumulator_settings){0});
    sg_stats with = consecutive_rows(&pool, 0, 2, 3), without = with;
    without.hessians = (sg_tensor){0};
    sg_contents refused[] = {{*SCALAR("a"), &with}, {*SCALAR("absent"), &with}};
    assert_fails(sg_client_add(client, &(sg_add){0, refused, 2}, NULL, &test_error), SG_ENOTFOUND, "absent");
    assert_ok(add(client, SCALAR("a"), without));
    assert_ok(add(client, SCALAR("a"), consecutive_rows(&pool, 0, 0, 1)));
    assert_fails(add(client, SCALAR("a"), with), SG_ESHAPE, "its others have none");
    with.gradients.shape = with.hessians.shape = without.gradients.shape = (sg_shape){2, {2, 1}};
    assert_ok(add(client, &wide, without));
    assert_fails(add(client, &wide, with), SG_ESHAPE, "without a hessian shape");
    sg_summaries got;
    assert_ok(sg_client_flush(client, &(sg_flush){0, 1, &(sg_handle){SG_KIND_ANY}, 1}, &got, &test_error));
    for (size_t i = 0; i < 2; i++)
        ck_assert(tensor_total(&got.items[i].stats.gradients) == 6 && !got.items[i].stats.hessians.data);
    assert_ok(add_rows(client, SCALAR("a"), 1, 0, 1, 1));
    assert_ok(sg_client_deserialize(client, got.items, 2, &test_error));
    assert_state(client, SCALAR("a"), 0, 2, 2, 6);
    sg_summaries_release(&got);
    assert_ok(sg_client_close(client, &test_error));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_read_by_key_has_just_those_rows_of_the_whole, 0, 24);
    tcase_add_loop_test(tests, a_snapshot_misses_the_adds_that_come_while_it_is_filled, 0, 4);
    tcase_add_test(tests, unsigned_keys_come_back_as_they_went);
    tcase_add_test(tests, rows_have_hessians_or_not_but_never_both);
}
