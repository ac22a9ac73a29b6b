/* Large entries: no commit carries much more than what changed, and a crash between two of them loses
 * nothing. */
#include "tests/stats/samples.h"
#include "tests/stats/world.h"
#include "tests/support/coordinator.h"

static world cluster;
static sg_pool pool;
static const sg_handle model = {SG_KIND_PARAM, NULL, "model"}, everything = {SG_KIND_ANY};

static void assert_same(sg_summaries *a, sg_summaries *b)
{
    SG_SCOPED(sg_buf) first = {0}, second = {0};
    digest(a, &first);
    digest(b, &second);
    ck_assert_int_eq(sg_bytes_compare(sg_buf_bytes(&first), sg_buf_bytes(&second)), 0);
}

/* Only the client's own record may be left. */
static void assert_all_goes(sg_client *client)
{
    assert_ok(sg_client_delete(client, &everything, NULL, &test_error));
    world_settle(&cluster);
    ck_assert_uint_le(cluster.n_records, world_counter(&cluster, "clients"));
}

START_TEST(a_log_is_rewritten_a_slice_at_a_time)
{
    enum { N_ROWS = 400, N_ADDS = 700 };
    cluster = (world){{_i}, 0.004};
    world_start(&cluster);
    sg_client *clients[2] = {world_client(&cluster, NULL)};
    assert_ok(sg_client_open_local(&clients[1], &test_error));
    sg_summaries got[2];
    for (int side = 0; side < 2; side++) {
        test_random random = {_i};
        create(clients[side], SCALAR("a"), (sg_accumulator_settings){.fraction_bits = _i % 2 ? 48 : 0});
        for (int i = 0; i < N_ADDS; i++) {
            SG_SCOPED(sg_pool) scratch = {0};
            sg_stats rows = random_rows(&scratch, &random, N_ROWS, 23, 0);
            if (_i % 4 > 1) {
                rows.feature_ids.dtype = SG_UINT64;
                rows.hessians = (sg_tensor){0};
            }
            assert_ok(sg_client_add(clients[side],
                                    &(sg_add){0, &(sg_contents){*SCALAR("a"), &rows}, 1, &(uint32_t){i}, 1},
                                    NULL, &test_error));
        }
        assert_ok(sg_client_flush(clients[side], &(sg_flush){0, 1, SCALAR("a"), 1}, NULL, &test_error));
        world_crash(&cluster);
        assert_ok(sg_client_history(clients[side], SCALAR("a"), 1, 0, &got[side], &test_error));
    }
    ck_assert_uint_lt(cluster.most_bytes_committed, 4 * N_ROWS * 20);
    ck_assert_uint_lt(world_stored_bytes(&cluster), 5 * got->items->n_slots * (_i % 2 ? 40 : 24));
    ck_assert_uint_lt(cluster.n_records, N_ADDS - 100);
    assert_same(&got[0], &got[1]);
    assert_all_goes(clients[0]);
    ck_assert_uint_lt(cluster.most_records_deleted, 100);
    for (int side = 0; side < 2; side++)
        assert_ok(sg_client_close(clients[side], &test_error));
}
END_TEST

static sg_tensor bytes_of(uint8_t byte, size_t count)
{
    return (sg_tensor){SG_UINT8, {1, {(int64_t)count}}, memset(sg_pool_alloc(&pool, count, 1), byte, count)};
}

static void assert_model(sg_client *client, int64_t stamp, const sg_tensor *wanted)
{
    int64_t found;
    SG_SCOPED(sg_tensor) value = {0};
    assert_ok(sg_client_get(client, &model, &found, &value, &test_error));
    ck_assert(found == stamp && sg_shape_equal(&value.shape, &wanted->shape));
    ck_assert(memcmp(value.data, wanted->data, sg_shape_count(&wanted->shape)) == 0);
}

START_TEST(a_large_put_is_whole_or_absent_and_leaves_nothing_behind)
{
    cluster = (world){{_i}, 0.06};
    world_start(&cluster);
    sg_client *client = world_client(&cluster, NULL);
    sg_tensor first = bytes_of(1, 9 << 20), second = bytes_of(2, 5 << 20);
    bool was_put;
    create(client, SCALAR("a"), (sg_accumulator_settings){0});
    assert_ok(sg_client_put_if_absent(client, &model, 0, &first, &was_put, &test_error));
    ck_assert(was_put);
    assert_ok(sg_client_put_if_absent(client, &model, 0, &second, &was_put, &test_error));
    ck_assert(!was_put);
    world_crash(&cluster);
    assert_model(client, 0, &first);
    assert_ok(sg_client_flush(client,
                              &(sg_flush){0, 1, SCALAR("a"), 1, &(sg_contents){model, .value = &second}, 1},
                              NULL, &test_error));
    world_crash(&cluster);
    assert_model(client, 1, &second);
    assert_ok(sg_client_put(client, &model, 2, &DOUBLES(1), &test_error));
    world_crash(&cluster);
    assert_all_goes(client);
    ck_assert_uint_lt(cluster.most_bytes_committed, (4 << 20) + 1000);
    assert_ok(sg_client_close(client, &test_error));
}
END_TEST

START_TEST(others_go_on_beside_a_large_put_and_its_own_client_keeps_its_order)
{
    world_start(&cluster);
    sg_client *hasty = world_client(&cluster, &(sg_client_options){.timeout_s = 0.05});
    sg_client *other = world_client(&cluster, NULL);
    sg_tensor small = bytes_of(1, 1), large = bytes_of(2, 13 << 20);
    assert_ok(sg_client_put(other, &model, 0, &small, &test_error));
    sg_status rc = sg_client_create(hasty, SCALAR("a"), NULL, NULL, NULL);
    while (rc == SG_ETIMEOUT)
        rc = sg_client_sync(hasty, NULL, NULL);
    assert_ok(rc);
    cluster.is_disk_full = true;
    assert_fails(sg_client_put(hasty, &model, 1, &large, &test_error), SG_ETIMEOUT, "no answer");
    push_rows(hasty, SCALAR("a"), 0, 0, 1, 1);
    for (int i = 0; i < 20; i++) {
        assert_model(other, 0, &small);
        assert_state(other, SCALAR("a"), 0, 0, 0, 0);
    }
    cluster.is_disk_full = false;
    assert_ok(sg_client_wait(other, &(sg_wait){*SCALAR("a"), SG_WAIT_UPDATES, 0, 1, 100}, NULL, &test_error));
    assert_model(other, 1, &large);
    sg_client_close(hasty, NULL);
    assert_ok(sg_client_close(other, &test_error));
}
END_TEST

/* With real threads, for the sanitizers. */
START_TEST(a_coordinator_sorts_and_frees_large_sums_beside_its_loop)
{
    enum { N_SLOTS = 200000 };
    test_coordinator coordinator = {0};
    coordinator_start(&coordinator);
    sg_client *client = coordinator_client(&coordinator), *other = coordinator_client(&coordinator);
    sg_handle both[] = {*SCALAR("a"), *SCALAR("b")};
    for (size_t i = 0; i < 2; i++) {
        create(other, &both[i], (sg_accumulator_settings){0});
        assert_ok(add_rows(client, &both[i], 0, 0, N_SLOTS, 1));
    }
    for (int64_t i = 0; i < 50; i++)
        push_rows(other, SCALAR("a"), 0, i * 4000, 100, 1);
    sg_summaries got, again;
    assert_ok(sg_client_serialize(client, both, 2, &got, &test_error));
    ck_assert_double_eq(tensor_total(&got.items->stats.gradients),
                        N_SLOTS + 100 * (double)(got.items->n_updates - 1));
    sg_summaries_release(&got);
    assert_ok(sg_client_flush(other, &(sg_flush){0, 1, both, 2}, &got, &test_error));
    assert_ok(sg_client_history(client, both, 2, 0, &again, &test_error));
    ck_assert_double_eq(tensor_total(&got.items->stats.gradients), N_SLOTS + 5000);
    assert_same(&got, &again);
    assert_ok(sg_client_delete(client, &everything, NULL, &test_error));
    assert_ok(sg_client_close(client, &test_error));
    assert_ok(sg_client_close(other, &test_error));
    coordinator_stop(&coordinator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_log_is_rewritten_a_slice_at_a_time, 0, 4);
    tcase_add_loop_test(tests, a_large_put_is_whole_or_absent_and_leaves_nothing_behind, 0, 4);
    tcase_add_test(tests, others_go_on_beside_a_large_put_and_its_own_client_keeps_its_order);
    tcase_add_test(tests, a_coordinator_sorts_and_frees_large_sums_beside_its_loop);
}
