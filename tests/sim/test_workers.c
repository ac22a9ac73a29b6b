/* Stories about workers that die, freeze, join, lag or lack something. Default settings unless stated. */
#include "tests/sim/sim.h"

static const sim_job long_job = {.rounds = 150};
static const sim_worker_options plain = {0};
static sim *cluster;
static uint64_t id;

static void start_training(int n_workers)
{
    cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, n_workers, plain);
    id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 3);
}

static void end_as_if_undisturbed(void)
{
    sim_assert_fault_free_end(cluster, id, long_job);
    sim_free(cluster);
}

START_TEST(workers_that_start_together_load_each_shard_once)
{
    cluster = sim_new((sim_options){1});
    id = sim_submit(cluster, long_job);
    for (int i = 0; i < 3; i++) {
        sim_add_worker(cluster, plain);
        sim_run_for(cluster, 100);
    }
    sim_run_to_round(cluster, id, 140);
    for (int i = 0; i < 3; i++)
        ck_assert_uint_eq(sim_n_shards(cluster, i), 2);
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES);
    ck_assert_int_eq(sim_counter(cluster, "placements"), 1);
    ck_assert_int_eq(sim_counter(cluster, "resends"), 0);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_killed_worker_is_named_at_once_and_only_its_shards_move)
{
    start_training(3);
    sim_kill_worker(cluster, 1);
    sim_run_for(cluster, 5);
    ck_assert(sim_log_has(cluster, "lost worker w1, with 2 shards: its connection closed"));
    uint64_t killed_ms = sim_now(cluster);
    sim_run_to_round(cluster, id, 5);
    ck_assert_uint_lt(sim_now(cluster) - killed_ms, 500);
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES + 2);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_frozen_worker_is_lost_within_ten_seconds_and_returns_when_thawed)
{
    start_training(3);
    sim_freeze_worker(cluster, 0, 7000);
    sim_run_for(cluster, 5000);
    ck_assert(!sim_log_has(cluster, "lost worker"));
    sim_run_for(cluster, 1900);
    ck_assert(sim_log_has(cluster, "lost worker w0, with 2 shards: silent for"));
    ck_assert_uint_eq(sim_n_shards(cluster, 1), 3);
    sim_run_for(cluster, 1000);
    ck_assert_uint_eq(sim_n_shards(cluster, 0), 2);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_worker_returns_under_a_new_address)
{
    start_training(2);
    sim_break_link(cluster, 0);
    sim_run_for(cluster, 1000);
    ck_assert(sim_log_has(cluster, "lost worker w0"));
    ck_assert_uint_eq(sim_n_shards(cluster, 0), 3);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_second_worker_dies_during_the_recovery_from_the_first)
{
    start_training(3);
    sim_kill_worker(cluster, 0);
    sim_run_for(cluster, (uint64_t)_i * 2);
    sim_kill_worker(cluster, 2);
    sim_run_for(cluster, 20);
    ck_assert(strstr(strstr(sim_log(cluster), "lost worker w0"), "lost worker w2"));
    ck_assert_uint_eq(sim_n_shards(cluster, 1), SIM_N_FILES);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(with_no_worker_left_the_job_says_so_and_waits)
{
    start_training(2);
    sim_kill_worker(cluster, 0);
    sim_drain_worker(cluster, 1);
    sim_run_for(cluster, 60 * 1000);
    ck_assert(sim_log_has(cluster, "worker w1 left"));
    ck_assert(!sim_log_has(cluster, "lost worker w1"));
    ck_assert(sim_log_has(cluster, "is waiting for a worker"));
    ck_assert_str_eq(sim_summary(cluster, id).waiting_for, "a worker");
    sim_add_worker(cluster, plain);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_long_step_keeps_the_lease_and_says_who_is_busy)
{
    start_training(2);
    sim_hang_worker(cluster, 1, 11 * 1000);
    sim_run_for(cluster, 10500);
    ck_assert_ptr_nonnull(strstr(sim_summary(cluster, id).waiting_for, "worker w1, which is alive and busy"));
    sim_run_to_round(cluster, id, 5);
    ck_assert_int_eq(sim_counter(cluster, "placements"), 1);
    ck_assert_int_eq(sim_counter(cluster, "workers_lost") + sim_counter(cluster, "resends"), 0);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_late_worker_takes_a_share)
{
    start_training(2);
    int late = sim_add_worker(cluster, plain);
    sim_run_for(cluster, 500);
    ck_assert_uint_eq(sim_n_shards(cluster, late), 2);
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES + 2);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(nothing_moves_for_a_worker_that_comes_too_late_to_pay)
{
    start_training(2);
    sim_run_to_round(cluster, id, 146);
    sim_add_worker(cluster, plain);
    assert_ok(sim_finish(cluster, id, NULL, &test_error));
    ck_assert(sim_log_has(cluster, "worker w2 joined"));
    ck_assert_int_eq(sim_counter(cluster, "placements"), 1);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_slow_worker_gives_up_shards_once)
{
    start_training(2);
    sim_slow_worker(cluster, 0, 8);
    sim_run_to_round(cluster, id, 149);
    ck_assert_uint_eq(sim_n_shards(cluster, 0), 1);
    ck_assert_int_eq(sim_counter(cluster, "rebalances"), 1);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_hiccup_moves_nothing)
{
    start_training(2);
    sim_freeze_worker(cluster, 0, 3000);
    sim_run_to_round(cluster, id, 149);
    ck_assert_int_eq(sim_counter(cluster, "placements"), 1);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_worker_without_the_files_is_sent_its_shards)
{
    cluster = sim_new((sim_options){1});
    sim_add_worker(cluster, plain);
    sim_add_worker(cluster, (sim_worker_options){.has_no_files = true});
    id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 3);
    ck_assert_uint_eq(sim_n_shards(cluster, 1), 3);
    ck_assert_int_gt(sim_counter(cluster, "shipped_bytes"), 0);
    ck_assert(sim_log_has(cluster, "worker w1 cannot read the data itself"));
    ck_assert(!sim_log_has(cluster, "worker w0 cannot read"));
    end_as_if_undisturbed();
}
END_TEST

START_TEST(sixty_four_workers_give_the_same_model)
{
    start_training(SIM_MAX_WORKERS);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_worker_for_one_job_leaves_after_it)
{
    cluster = sim_new((sim_options){1});
    sim_add_worker(cluster, (sim_worker_options){.once = true});
    sim_run_for(cluster, 5000);
    id = sim_submit(cluster, long_job);
    assert_ok(sim_finish(cluster, id, NULL, &test_error));
    sim_run_for(cluster, 100);
    ck_assert(sim_log_has(cluster, "worker w0 left"));
    end_as_if_undisturbed();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, workers_that_start_together_load_each_shard_once);
    tcase_add_test(tests, a_killed_worker_is_named_at_once_and_only_its_shards_move);
    tcase_add_test(tests, a_frozen_worker_is_lost_within_ten_seconds_and_returns_when_thawed);
    tcase_add_test(tests, a_worker_returns_under_a_new_address);
    tcase_add_loop_test(tests, a_second_worker_dies_during_the_recovery_from_the_first, 1, 6);
    tcase_add_test(tests, with_no_worker_left_the_job_says_so_and_waits);
    tcase_add_test(tests, a_long_step_keeps_the_lease_and_says_who_is_busy);
    tcase_add_test(tests, a_late_worker_takes_a_share);
    tcase_add_test(tests, nothing_moves_for_a_worker_that_comes_too_late_to_pay);
    tcase_add_test(tests, a_slow_worker_gives_up_shards_once);
    tcase_add_test(tests, a_hiccup_moves_nothing);
    tcase_add_test(tests, a_worker_without_the_files_is_sent_its_shards);
    tcase_add_test(tests, sixty_four_workers_give_the_same_model);
    tcase_add_test(tests, a_worker_for_one_job_leaves_after_it);
}
