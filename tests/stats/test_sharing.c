/* What lets clients share the service: leases, conditional writes, memory limits, and an order-free merge. */
#include "tests/stats/samples.h"
#include "tests/stats/world.h"

static world cluster;
static sg_client *client, *other;
static sg_pool pool;
static const sg_handle model = {SG_KIND_PARAM, NULL, "model"}, column = {SG_KIND_QUANTILE, "box", "column"};

static void start(uint64_t seed)
{
    cluster.random.seed = seed;
    world_start(&cluster);
    client = world_client(&cluster, NULL);
    other = world_client(&cluster, NULL);
    create(client, SCALAR("a"), (sg_accumulator_settings){0});
}

static void add_shard(sg_client *sender, uint32_t shard)
{
    sg_stats rows = consecutive_rows(&pool, shard, 1, 1);
    assert_ok(sg_client_add(sender, &(sg_add){0, &(sg_contents){*SCALAR("a"), &rows}, 1, &shard, 1}, NULL,
                            &test_error));
}

/* The shards, as bits. */
static unsigned lease_bits(sg_client *asker, sg_lease lease, size_t max_count)
{
    uint32_t shards[8];
    size_t count;
    unsigned bits = 0;
    assert_ok(sg_client_lease(asker, &lease, shards, max_count, &count, &test_error));
    while (count)
        bits |= 1U << shards[--count];
    return bits;
}

START_TEST(a_dead_workers_shards_go_to_the_living)
{
    start(0);
    sg_lease lease = {{SG_KIND_ANY, NULL, "a"}, 0, 5, 1000};
    uint32_t shards[] = {0, 1, 2};
    size_t count;
    add_shard(client, 1);
    ck_assert_uint_eq(lease_bits(other, lease, 2), 1 | 4);
    ck_assert_uint_eq(lease_bits(client, lease, 8), 8 | 16);
    assert_fails(sg_client_lease(client, &lease, shards, 1, &count, &test_error), SG_ETIMEOUT,
                 "missing: 0, 2-4");
    add_shard(other, 0);
    assert_ok(sg_client_close(other, &test_error));
    ck_assert_uint_eq(lease_bits(client, lease, 8), 4);
    for (uint32_t shard = 2; shard < 5; shard++)
        add_shard(client, shard);
    ck_assert_uint_eq(lease_bits(client, lease, 8), 0);
    lease.stamp = 1;
    assert_fails(sg_client_lease(client, &lease, shards, 1, &count, &test_error), SG_ETIMEOUT, "still 0");
    assert_ok(sg_client_flush(client, &(sg_flush){0, 1, SCALAR("a"), 1}, NULL, &test_error));
    ck_assert_uint_eq(lease_bits(client, lease, 8), 31);
    lease.stamp = 0;
    ck_assert_uint_eq(lease_bits(client, lease, 8), 0);
}
END_TEST

START_TEST(a_lease_runs_out_unless_it_is_renewed)
{
    start(0);
    sg_lease brief = {*SCALAR("a"), 0, 3, 0.02}, lasting = {*SCALAR("a"), 0, 3, 1000, .timeout_s = 100};
    uint32_t shards[] = {0, 1, 2};
    size_t count = 2;
    ck_assert_uint_eq(lease_bits(other, brief, 3), 7);
    assert_ok(sg_client_renew(other, &lasting, shards, &count, &test_error));
    ck_assert_uint_eq(lease_bits(client, lasting, 3), 4);
    add_shard(other, 0);
    count = 3;
    assert_ok(sg_client_renew(other, &lasting, shards, &count, &test_error));
    ck_assert(count == 1 && shards[0] == 1);
    assert_ok(sg_client_end_lease(other, &lasting, (uint32_t[]){1, 2}, 2, &test_error));
    ck_assert_uint_eq(lease_bits(other, lasting, 3), 2);
}
END_TEST

/* Workers die before or after their add, while connections break and the coordinator crashes. */
START_TEST(leased_shards_all_count_once_through_faults)
{
    enum { N_SHARDS = 40 };
    start(_i);
    cluster.fault_rate = 0.05;
    sg_lease lease = {*SCALAR("a"), 0, N_SHARDS, 1000, .timeout_s = 100};
    for (size_t count = 1; count;) {
        uint32_t shards[3];
        assert_ok(sg_client_lease(other, &lease, shards, 3, &count, &test_error));
        size_t n_done = random_below(&cluster.random, count + 1);
        for (size_t i = 0; i < n_done; i++)
            add_shard(other, shards[i]);
        if (n_done < count) {
            assert_ok(sg_client_close(other, &test_error));
            other = world_client(&cluster, NULL);
        }
    }
    assert_state(client, SCALAR("a"), 0, N_SHARDS, N_SHARDS, N_SHARDS);
}
END_TEST

START_TEST(of_two_conditional_puts_one_succeeds_through_faults)
{
    start(_i);
    bool was_put;
    assert_fails(sg_client_compare_and_set(client, &model, 0, 1, &DOUBLES(0), &was_put, &test_error),
                 SG_ENOTFOUND, "model");
    assert_fails(sg_client_compare_and_set(client, &model, 1, 1, &DOUBLES(0), &was_put, &test_error),
                 SG_EINVAL, "above");
    cluster.fault_rate = 0.2;
    for (int64_t stamp = 0; stamp < 10; stamp++) {
        for (int second = 0; second < 2; second++) {
            sg_client *chief = second ? other : client;
            sg_tensor value = DOUBLES(second);
            assert_ok(stamp ? sg_client_compare_and_set(chief, &model, stamp - 1, stamp, &value, &was_put,
                                                        &test_error)
                            : sg_client_put_if_absent(chief, &model, 0, &value, &was_put, &test_error));
            ck_assert(was_put == !second);
        }
        int64_t found;
        SG_SCOPED(sg_tensor) value = {0};
        assert_ok(sg_client_get(other, &model, &found, &value, &test_error));
        ck_assert(found == stamp && tensor_total(&value) == 0);
    }
}
END_TEST

START_TEST(a_conditional_flush_loses_no_late_add)
{
    start(0);
    sg_flush flush = {0, 1, SCALAR("a"), 1, &(sg_contents){model, .value = &DOUBLES(1)}, 1};
    add_shard(client, 0);
    add_shard(other, 1);
    assert_fails(sg_client_flush_if(client, &flush, &(uint64_t){1}, NULL, &test_error), SG_ESTALE,
                 "2 updates now");
    bool exists;
    assert_ok(sg_client_is_initialized(client, &model, &exists, &test_error));
    ck_assert(!exists);
    assert_ok(sg_client_flush_if(client, &flush, &(uint64_t){2}, NULL, &test_error));
    assert_state(client, SCALAR("a"), 1, 0, 0, 0);
}
END_TEST

START_TEST(a_containers_limit_binds_it_alone_and_lasts)
{
    start(0);
    sg_handle sums = {SG_KIND_SCALAR, "box", "sums"}, boxed = {SG_KIND_PARAM, "box", "model"};
    sg_tensor large = {SG_UINT8, {1, {60000}}, sg_pool_alloc(&pool, 60000, 1)};
    sg_container_usage usage;
    assert_ok(sg_client_limit_memory(client, "box", 100000, &test_error));
    create(client, &sums, (sg_accumulator_settings){0});
    assert_ok(sg_client_delete(client, &(sg_handle){SG_KIND_ANY, "box"}, NULL, &test_error));
    world_crash(&cluster);
    create(client, &sums, (sg_accumulator_settings){0});
    assert_fails(add_rows(client, &sums, 0, 0, 2000, 1), SG_ELIMIT, "the container 'box'");
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 20000, 1));
    sg_summary puts[] = {
        {model, .value = large}, {boxed, .value = large}, {{SG_KIND_PARAM, "box", "b"}, .value = large}};
    assert_fails(sg_client_deserialize(client, puts, 3, &test_error), SG_ELIMIT, "'box/b'");
    for (int i = 0; i < 2; i++) /* The second takes the place of the first. */
        assert_ok(sg_client_deserialize(client, puts, 2, &test_error));
    assert_fails(add_rows(client, &sums, 0, 0, 1000, 1), SG_ELIMIT, "its memory limit");
    assert_ok(sg_client_usage(client, "box", &usage, &test_error));
    ck_assert(usage.n_entries == 2 && usage.memory_bytes > 60000 && usage.memory_bytes < 65000);
    assert_ok(sg_client_limit_memory(client, "box", 0, &test_error));
    world_crash(&cluster);
    assert_ok(add_rows(client, &sums, 0, 0, 2000, 1));
}
END_TEST

static sg_sketch *random_sketch(test_random *random, size_t count)
{
    sg_sketch *sketch;
    sg_stats rows = random_rows(&pool, random, count, 1, 0);
    assert_ok(sg_sketch_new(0.005, &sketch, &test_error));
    assert_ok(sg_sketch_add(sketch, &rows.gradients, &rows.hessians, &test_error));
    return sketch;
}

static void add_sketch(int64_t stamp, const sg_sketch *sketch)
{
    assert_ok(sg_client_add(client, &(sg_add){stamp, &(sg_contents){column, .sketch = sketch}, 1}, NULL,
                            &test_error));
}

START_TEST(every_order_of_sketches_gives_the_same_boundaries)
{
    start(0);
    create(client, &column, (sg_accumulator_settings){.epsilon = 0.01, .num_quantiles = 32});
    sg_sketch *sketches[4];
    for (size_t i = 0; i < 4; i++)
        sketches[i] = random_sketch(&cluster.random, i ? 5000 : 30);
    SG_SCOPED(sg_summaries) first = {0};
    for (int64_t order = 0; order < 24; order++) {
        size_t left[] = {0, 1, 2, 3};
        for (size_t n = 4, code = (size_t)order; n; code /= n--) {
            add_sketch(order, sketches[left[code % n]]);
            left[code % n] = left[n - 1];
            if (n == 3 && order % 2)
                assert_ok(sg_client_serialize(client, &column, 1, NULL, &test_error));
            if (n == 2 && order % 3)
                world_crash(&cluster);
        }
        SG_SCOPED(sg_summaries) got = {0};
        assert_ok(sg_client_flush(client, &(sg_flush){order, order + 1, &column, 1}, order ? &got : &first,
                                  &test_error));
        ck_assert(!first.items->merged_early && first.items->boundaries.shape.dims[0] == 33);
        if (order)
            ck_assert_mem_eq(got.items->boundaries.data, first.items->boundaries.data, 33 * sizeof(double));
    }
    for (size_t i = 0; i < 4; i++)
        sg_sketch_free(sketches[i]);
}
END_TEST

START_TEST(sketches_are_merged_early_rather_than_refused)
{
    start(0);
    assert_ok(sg_client_limit_memory(client, "box", 200000, &test_error));
    create(client, &column, (sg_accumulator_settings){.epsilon = 0.01, .num_quantiles = 8});
    double weight = 0;
    for (int i = 0; i < 60; i++) {
        sg_sketch *sketch = random_sketch(&cluster.random, 1000);
        weight += sg_sketch_total_weight(sketch);
        add_sketch(0, sketch);
        sg_sketch_free(sketch);
    }
    SG_SCOPED(sg_buf) before = {0}, after = {0};
    for (int has_crashed = 0; has_crashed < 2; has_crashed++) {
        sg_summaries got;
        assert_ok(sg_client_serialize(client, &column, 1, &got, &test_error));
        ck_assert(got.items->merged_early);
        ck_assert_double_eq_tol(sg_sketch_total_weight(got.items->sketch), weight, 1e-6);
        digest(&got, has_crashed ? &after : &before);
        world_crash(&cluster);
    }
    ck_assert_int_eq(sg_bytes_compare(sg_buf_bytes(&before), sg_buf_bytes(&after)), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_dead_workers_shards_go_to_the_living);
    tcase_add_test(tests, a_lease_runs_out_unless_it_is_renewed);
    tcase_add_loop_test(tests, leased_shards_all_count_once_through_faults, 0, 10);
    tcase_add_loop_test(tests, of_two_conditional_puts_one_succeeds_through_faults, 0, 10);
    tcase_add_test(tests, a_conditional_flush_loses_no_late_add);
    tcase_add_test(tests, a_containers_limit_binds_it_alone_and_lasts);
    tcase_add_test(tests, every_order_of_sketches_gives_the_same_boundaries);
    tcase_add_test(tests, sketches_are_merged_early_rather_than_refused);
}
