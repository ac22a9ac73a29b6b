/* The service's promises, one at a time, on a simulated disk. */
#include <math.h>

#include "tests/stats/samples.h"
#include "tests/stats/world.h"

static world cluster;
static sg_client *client;
static sg_pool pool;

static void start(sg_stats_settings settings)
{
    cluster.settings = settings;
    world_start(&cluster);
    client = world_client(&cluster, NULL);
    create(client, SCALAR("a"), (sg_accumulator_settings){.history = 2});
    create(client, SCALAR("b"), (sg_accumulator_settings){0});
}

static sg_add_result add_shard(sg_client *sender, int64_t stamp, uint32_t shard)
{
    sg_stats rows = consecutive_rows(&pool, shard, 1, 1);
    sg_add_result result;
    assert_ok(sg_client_add(sender, &(sg_add){stamp, &(sg_contents){*SCALAR("a"), &rows}, 1, &shard, 1},
                            &result, &test_error));
    return result;
}

static sg_status flush_a(int64_t stamp, bool may_repeat, sg_summaries *out)
{
    return sg_client_flush(client, &(sg_flush){stamp, stamp + 1, SCALAR("a"), 1, .may_repeat = may_repeat},
                           out, &test_error);
}

START_TEST(a_shard_counts_once_a_stamp_whoever_sends_it)
{
    start((sg_stats_settings){0});
    ck_assert_int_eq(add_shard(client, 0, 5).outcome, SG_ADD_APPLIED);
    world_crash(&cluster);
    sg_client *restarted = world_client(&cluster, NULL);
    ck_assert_int_eq(add_shard(restarted, 0, 5).outcome, SG_ADD_REPEATED);
    assert_state(client, SCALAR("a"), 0, 1, 1, 1);
    assert_ok(flush_a(0, false, NULL));
    sg_add_result stale = add_shard(restarted, 0, 6);
    ck_assert(stale.outcome == SG_ADD_STALE && stale.stamp == 1);
    ck_assert_int_eq(add_shard(restarted, 1, 5).outcome, SG_ADD_APPLIED);
    assert_ok(sg_client_close(restarted, &test_error));
}
END_TEST

START_TEST(a_flush_moves_all_or_nothing)
{
    start((sg_stats_settings){0});
    sg_handle both[] = {*SCALAR("a"), *SCALAR("b")};
    sg_contents model = {{SG_KIND_PARAM, NULL, "model"}, .value = &DOUBLES(1, 2)};
    assert_ok(add_rows(client, SCALAR("b"), 0, 0, 3, 2));
    assert_ok(flush_a(0, false, NULL));
    assert_fails(sg_client_flush(client, &(sg_flush){0, 1, both, 2, &model, 1, true}, NULL, &test_error),
                 SG_ESTALE, "'a'");
    assert_state(client, SCALAR("b"), 0, 1, 3, 6);
    sg_tensor value;
    assert_fails(sg_client_get(client, &model.handle, NULL, &value, &test_error), SG_ENOTFOUND, "model");

    assert_ok(sg_client_flush(client, &(sg_flush){0, 1, &both[1], 1}, NULL, &test_error));
    assert_ok(sg_client_flush(client, &(sg_flush){1, 7, &(sg_handle){SG_KIND_ANY}, 1, &model, 1}, NULL,
                              &test_error));
    world_crash(&cluster);
    int64_t stamp;
    assert_ok(sg_client_get(client, &model.handle, &stamp, &value, &test_error));
    ck_assert(stamp == 7 && tensor_total(&value) == 3);
    assert_state(client, SCALAR("a"), 7, 0, 0, 0);
    assert_state(client, SCALAR("b"), 7, 0, 0, 0);
    sg_tensor_release(&value);
}
END_TEST

START_TEST(the_history_repeats_the_last_flushes)
{
    start((sg_stats_settings){0});
    sg_summaries got;
    for (int64_t stamp = 0; stamp < 3; stamp++) {
        assert_ok(add_rows(client, SCALAR("a"), stamp, 0, 2, (double)stamp));
        assert_ok(flush_a(stamp, false, NULL));
    }
    world_crash(&cluster);
    assert_fails(sg_client_history(client, SCALAR("a"), 1, 0, &got, &test_error), SG_ENOTFOUND, "the last 2");
    assert_fails(flush_a(0, true, &got), SG_ESTALE, "the stamp is 3");
    assert_fails(flush_a(2, false, &got), SG_ESTALE, "in the history");
    assert_ok(flush_a(2, true, &got));
    ck_assert(got.repeated && got.items->next_stamp == 3 && tensor_total(&got.items->stats.gradients) == 4);
    sg_summaries_release(&got);
    assert_ok(sg_client_history(client, SCALAR("a"), 1, 1, &got, &test_error));
    ck_assert_double_eq(tensor_total(&got.items->stats.gradients), 2);
    sg_summaries_release(&got);
    assert_state(client, SCALAR("a"), 3, 0, 0, 0);
}
END_TEST

START_TEST(a_timeout_names_what_is_missing)
{
    start((sg_stats_settings){0});
    add_shard(client, 0, 1);
    add_shard(client, 0, 4);
    sg_wait wait = {*SCALAR("a"), SG_WAIT_SHARDS, 0, 8, 0.01};
    sg_summaries got;
    assert_fails(sg_client_wait(client, &wait, &got, &test_error), SG_ETIMEOUT,
                 "6 of 8 shards missing: 0, 2-3, 5-7");
    const uint32_t *counted = got.items->shards.data;
    ck_assert(got.items->shards.shape.dims[0] == 2 && counted[0] == 1 && counted[1] == 4);
    sg_summaries_release(&got);
    wait.count = 2;
    assert_fails(sg_client_wait(client, &wait, NULL, &test_error), SG_ETIMEOUT, "missing: 0");
    wait.condition = SG_WAIT_UPDATES;
    assert_ok(sg_client_wait(client, &wait, NULL, &test_error));
    wait.count = 3;
    assert_fails(sg_client_wait(client, &wait, NULL, &test_error), SG_ETIMEOUT, "2 of 3 updates");
    assert_ok(flush_a(0, false, NULL));
    assert_fails(sg_client_wait(client, &wait, NULL, &test_error), SG_ESTALE, "past 0");
    assert_ok(sg_client_wait(client, &(sg_wait){*SCALAR("a"), SG_WAIT_OTHER_STAMP, 0}, NULL, &test_error));
    assert_fails(sg_client_wait(client, &(sg_wait){*SCALAR("a"), SG_WAIT_STAMP, 2}, NULL, &test_error),
                 SG_ETIMEOUT, "still 1");
    assert_fails(sg_client_wait(client, &(sg_wait){*SCALAR("c")}, NULL, &test_error), SG_ETIMEOUT,
                 "does not exist");
}
END_TEST

START_TEST(a_limit_refuses_the_whole_add)
{
    start((sg_stats_settings){.max_slots = 1000});
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 900, 1));
    sg_stats few = consecutive_rows(&pool, 0, 10, 1), many = consecutive_rows(&pool, 800, 201, 1);
    sg_contents both[] = {{*SCALAR("b"), &few}, {*SCALAR("a"), &many}};
    assert_fails(sg_client_add(client, &(sg_add){0, both, 2}, NULL, &test_error), SG_ELIMIT,
                 "--stats-max-slots");
    assert_state(client, SCALAR("a"), 0, 1, 900, 900);
    assert_state(client, SCALAR("b"), 0, 0, 0, 0);
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 1000, 1)); /* Keys that it has take no room. */
    assert_state(client, SCALAR("a"), 0, 2, 1000, 1900);
}
END_TEST

START_TEST(one_accumulator_cannot_take_all_the_memory)
{
    start((sg_stats_settings){.memory_mb = 1, .max_entries = 3});
    int64_t n_slots = 0;
    while (add_rows(client, SCALAR("a"), 0, n_slots, 1000, 1) == SG_OK)
        n_slots += 1000;
    ck_assert(strstr(test_error.message, "--stats-memory-mb") && n_slots > 5000 && n_slots < 20000);
    assert_ok(add_rows(client, SCALAR("b"), 0, 0, 5000, 1));
    sg_tensor big = {SG_UINT8, {1, {1 << 20}}, sg_pool_alloc(&pool, 1 << 20, 1)};
    assert_fails(sg_client_put(client, &(sg_handle){SG_KIND_PARAM, NULL, "p"}, 0, &big, &test_error),
                 SG_ELIMIT, "memory");
    assert_ok(flush_a(0, false, NULL));
    create(client, SCALAR("c"), (sg_accumulator_settings){0});
    assert_fails(sg_client_create(client, SCALAR("d"), NULL, NULL, &test_error), SG_ELIMIT,
                 "--stats-max-entries");
    size_t n_deleted;
    assert_ok(sg_client_delete(client, &(sg_handle){SG_KIND_ANY}, &n_deleted, &test_error));
    ck_assert_uint_eq(n_deleted, 3);
    ck_assert_int_eq(world_counter(&cluster, "memory_bytes"), 0);
    ck_assert_uint_lt(world_stored_bytes(&cluster), 100); /* The client's own record. */
}
END_TEST

START_TEST(bad_requests_get_typed_errors)
{
    start((sg_stats_settings){0});
    char long_name[257] = {0};
    memset(long_name, 'n', 256);
    assert_fails(sg_client_create(client, SCALAR(long_name), NULL, NULL, &test_error), SG_ELIMIT, "255");
    assert_fails(sg_client_create(client, SCALAR("\033[2J"), NULL, NULL, &test_error), SG_EINVAL, "control");
    assert_fails(sg_client_create(client, SCALAR("\xff"), NULL, NULL, &test_error), SG_EINVAL, "UTF-8");
    assert_fails(sg_client_delete(client, SCALAR(""), NULL, &test_error), SG_EINVAL, "empty");
    sg_handle wide = {SG_KIND_TENSOR, NULL, "a"};
    sg_accumulator_settings huge = {.gradient_shape = {1, {5000}}, .hessian_shape = {2, {5000, 5000}}};
    assert_fails(sg_client_create(client, &wide, &huge, NULL, &test_error), SG_ELIMIT, "elements");
    assert_fails(sg_client_reset(client, &wide, 1, &test_error), SG_ENOTFOUND,
                 "that name has a scalar accumulator");
    sg_handle twice[] = {*SCALAR("a"), *SCALAR("a")};
    assert_fails(sg_client_flush(client, &(sg_flush){0, 1, twice, 2}, NULL, &test_error), SG_EINVAL, "twice");
    create(client, SCALAR("fixed"), (sg_accumulator_settings){.fraction_bits = SG_DEFAULT_FRACTION_BITS});
    assert_fails(add_rows(client, SCALAR("fixed"), 0, 0, 1, NAN), SG_ERANGE, "finite");
    assert_ok(add_rows(client, SCALAR("fixed"), 0, 0, 1, 2e23));
    assert_fails(add_rows(client, SCALAR("fixed"), 0, 0, 1, 2e23), SG_ERANGE, "under 3.02e+23");
    assert_state(client, SCALAR("fixed"), 0, 1, 1, 2e23);
}
END_TEST

START_TEST(sync_reports_on_pushes)
{
    start((sg_stats_settings){0});
    push_rows(client, SCALAR("a"), 0, 0, 2, 1);
    push_rows(client, SCALAR("absent"), 0, 0, 2, 1);
    push_rows(client, SCALAR("a"), 9, 0, 2, 1);
    push_rows(client, SCALAR("a"), 0, 0, 2, 1);
    assert_state(client, SCALAR("a"), 0, 2, 2, 4);
    sg_push_report report;
    assert_fails(sg_client_sync(client, &report, &test_error), SG_ENOTFOUND, "absent");
    ck_assert(report.n_applied == 2 && report.n_stale == 1 && report.n_failed == 1 && report.stamp == 0);
    push_rows(client, SCALAR("absent"), 0, 0, 2, 1);
    assert_fails(sg_client_close(client, &test_error), SG_ENOTFOUND, "absent");
    ck_assert_int_eq(world_counter(&cluster, "clients"), 0);
}
END_TEST

START_TEST(a_flush_waits_for_pushes_and_refuses_short_sums)
{
    start((sg_stats_settings){.max_slots = 10});
    push_rows(client, SCALAR("a"), 0, 0, 2, 1);
    push_rows(client, SCALAR("a"), 0, 0, 11, 1);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_fails(flush_a(0, false, NULL), SG_ELIMIT, "not flushed");
    assert_state(client, SCALAR("a"), 0, 1, 2, 2);
    assert_fails(sg_client_sync(client, NULL, &test_error), SG_ELIMIT, "--stats-max-slots");

    push_rows(client, SCALAR("a"), 1, 0, 2, 1);
    assert_ok(flush_a(0, false, NULL));
    assert_fails(flush_a(1, false, NULL), SG_ESTALE, "before the stamp was 1");
    assert_ok(sg_client_sync(client, NULL, &test_error));

    push_rows(client, SCALAR("a"), 0, 0, 2, 1); /* One that is late takes nothing from later sums. */
    assert_ok(flush_a(1, false, NULL));
    assert_fails(sg_client_close(client, &test_error), SG_ESTALE, "1 of the pushes");
}
END_TEST

START_TEST(a_parameter_goes_back_only_if_asked)
{
    start((sg_stats_settings){0});
    sg_contents model = {{SG_KIND_PARAM, NULL, "model"}, .value = &DOUBLES(1)};
    for (int i = 0; i < 2; i++)
        assert_ok(sg_client_put(client, &model.handle, 7, model.value, &test_error));
    assert_fails(sg_client_put(client, &model.handle, 0, model.value, &test_error), SG_ESTALE, "7, past 0");
    /* To a program that was built for 0.1.0, the bytes after keeps_boundaries are padding, and hold anything.
     */
    sg_flush flush = {0, 1, SCALAR("a"), 1, &model, 1};
    size_t end = offsetof(sg_flush, keeps_boundaries) + sizeof flush.keeps_boundaries;
    memset((char *)&flush + end, 1, sizeof flush - end);
    assert_fails(sg_client_flush(client, &flush, NULL, &test_error), SG_ESTALE, "7, past 1");
    assert_state(client, SCALAR("a"), 0, 0, 0, 0);
    assert_ok(sg_client_flush_and_rewind(client, &flush, NULL, &test_error));
    assert_ok(sg_client_rewind(client, &model.handle, 0, &DOUBLES(5), &test_error));
    int64_t stamp;
    sg_tensor value;
    assert_ok(sg_client_get(client, &model.handle, &stamp, &value, &test_error));
    ck_assert(stamp == 0 && tensor_total(&value) == 5);
    sg_tensor_release(&value);
}
END_TEST

START_TEST(a_second_create_must_have_the_same_settings)
{
    start((sg_stats_settings){0});
    world_crash(&cluster);
    create(client, SCALAR("a"), (sg_accumulator_settings){.stamp = 9});
    assert_fails(
        sg_client_create(client, SCALAR("a"), &(sg_accumulator_settings){.history = 3}, NULL, &test_error),
        SG_EINVAL, "history of 2, not 3");
    assert_fails(sg_client_create(client, SCALAR("a"), &(sg_accumulator_settings){.fraction_bits = 48}, NULL,
                                  &test_error),
                 SG_EINVAL, "float64 sums; not 48 fraction bits");
    assert_state(client, SCALAR("a"), 0, 0, 0, 0);
}
END_TEST

START_TEST(a_commit_costs_what_changed)
{
    start((sg_stats_settings){0});
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 100000, 1));
    size_t contents_bytes = world_stored_bytes(&cluster), before = cluster.bytes_committed;
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 10, 1));
    ck_assert_uint_lt(cluster.bytes_committed - before, 400);
    for (int i = 0; i < 200; i++) {
        assert_ok(add_rows(client, SCALAR("a"), 0, 0, 5000, 1));
        ck_assert_uint_lt(world_stored_bytes(&cluster), 6 * contents_bytes);
    }
    ck_assert_uint_lt(cluster.bytes_committed - before, 200 * 5000 * 18 * 3 / 2);
    before = cluster.bytes_committed;
    assert_ok(flush_a(0, false, NULL));
    ck_assert_uint_lt(cluster.bytes_committed - before, 400);
}
END_TEST

START_TEST(a_forgotten_client_never_counts_twice)
{
    start((sg_stats_settings){.max_clients = 1});
    sg_client *other = world_client(&cluster, NULL);
    assert_ok(add_rows(other, SCALAR("a"), 0, 0, 1, 1));
    ck_assert_int_eq(world_counter(&cluster, "clients_forgotten"), 1);
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 1, 1)); /* It was idle, so it just takes a new id. */

    push_rows(client, SCALAR("a"), 0, 0, 1, 1);
    assert_state(other, SCALAR("b"), 0, 0, 0, 0);
    assert_ok(sg_client_wait(other, &(sg_wait){*SCALAR("a"), SG_WAIT_UPDATES, 0, 3, 60}, NULL, &test_error));
    assert_ok(add_rows(other, SCALAR("a"), 0, 0, 1, 1));
    world_crash(&cluster); /* The push counted, but its acknowledgement is lost. */
    assert_fails(sg_client_sync(client, NULL, &test_error), SG_ENOTFOUND, "unknown whether");
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 1, 1));
    assert_state(client, SCALAR("a"), 0, 5, 1, 5);
    assert_ok(sg_client_close(other, &test_error));
}
END_TEST

START_TEST(a_client_outlives_a_return_to_a_backup)
{
    start((sg_stats_settings){0});
    sg_blob *key = sg_blob_ref(cluster.records->key), *old_record = sg_blob_ref(cluster.records->value);
    assert_ok(sg_client_delete(client, &(sg_handle){SG_KIND_ANY, "empty"}, NULL, &test_error));
    world_store(&cluster, sg_blob_bytes(key), sg_blob_bytes(old_record));
    world_crash(&cluster);
    assert_ok(add_rows(client, SCALAR("a"), 0, 0, 1, 1));
    assert_state(client, SCALAR("a"), 0, 1, 1, 1);
    sg_blob_unref(key);
    sg_blob_unref(old_record);
}
END_TEST

START_TEST(nothing_is_acknowledged_while_the_disk_is_full)
{
    start((sg_stats_settings){0});
    sg_client *hasty = world_client(&cluster, &(sg_client_options){.timeout_s = 0.05});
    cluster.is_disk_full = true;
    assert_fails(add_rows(hasty, SCALAR("a"), 0, 0, 1, 1), SG_ETIMEOUT, "no answer");
    while (!strstr(test_error.message, "the disk is full"))
        assert_fails(sg_client_sync(hasty, NULL, &test_error), SG_ETIMEOUT, "no answer");
    cluster.is_disk_full = false;
    sg_push_report report;
    while (sg_client_sync(hasty, &report, NULL) == SG_ETIMEOUT)
        ;
    ck_assert_uint_eq(report.n_applied, 1);
    assert_ok(sg_client_close(hasty, &test_error));
    assert_state(client, SCALAR("a"), 0, 1, 1, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_shard_counts_once_a_stamp_whoever_sends_it);
    tcase_add_test(tests, a_flush_moves_all_or_nothing);
    tcase_add_test(tests, the_history_repeats_the_last_flushes);
    tcase_add_test(tests, a_timeout_names_what_is_missing);
    tcase_add_test(tests, a_limit_refuses_the_whole_add);
    tcase_add_test(tests, one_accumulator_cannot_take_all_the_memory);
    tcase_add_test(tests, bad_requests_get_typed_errors);
    tcase_add_test(tests, sync_reports_on_pushes);
    tcase_add_test(tests, a_flush_waits_for_pushes_and_refuses_short_sums);
    tcase_add_test(tests, a_parameter_goes_back_only_if_asked);
    tcase_add_test(tests, a_second_create_must_have_the_same_settings);
    tcase_add_test(tests, a_commit_costs_what_changed);
    tcase_add_test(tests, a_forgotten_client_never_counts_twice);
    tcase_add_test(tests, a_client_outlives_a_return_to_a_backup);
    tcase_add_test(tests, nothing_is_acknowledged_while_the_disk_is_full);
}
