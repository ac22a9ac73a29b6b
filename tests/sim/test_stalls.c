/* Stories about workers that hang while their pings go on, steps that are only slow, and reads that stall. */
#include "tests/sim/sim.h"

enum { NEVER_MS = 1000 * 1000 * 1000 };

static const sim_job long_job = {.rounds = 150}, short_job = {.seed = 7};
static const sim_job held_job = {.rounds = 150, .n_holders = SIM_N_PARTS};
static const sim_worker_options plain = {0};
static sim *cluster;

static uint64_t start_training(int n_workers)
{
    cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, n_workers, plain);
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 3);
    return id;
}

static void start_holders(void)
{
    cluster = sim_new((sim_options){1});
    for (int part = 1; part <= SIM_N_PARTS; part++)
        sim_add_worker(cluster, (sim_worker_options){.part = part});
}

static void cancel(uint64_t id)
{
    assert_ok(sim_call(cluster, sg_ClusterType_MSG_JOB_CANCEL, (sg_JobRequest){.job = id}, (sg_bytes){0},
                       NULL, &test_error));
}

static void end_as_if_undisturbed(uint64_t id, sim_job job)
{
    sim_assert_fault_free_end(cluster, id, job);
    ck_assert(!sim_has_problem(cluster, ""));
    sim_free(cluster);
}

START_TEST(the_shards_of_a_hung_worker_go_to_others_and_the_next_job_does_not_wait_for_it)
{
    uint64_t id = start_training(3);
    sim_hang_worker(cluster, 1, SG_NEVER);
    sim_run_for(cluster, 13 * 1000);
    ck_assert(sim_log_has(cluster, "worker w1 is overdue"));
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES + 2);
    sim_assert_fault_free_end(cluster, id, long_job);
    uint64_t submitted_ms = sim_now(cluster), next = sim_submit(cluster, short_job);
    assert_ok(sim_finish(cluster, next, NULL, &test_error));
    ck_assert_uint_lt(sim_now(cluster) - submitted_ms, 2000);
    ck_assert_int_eq(sim_counter(cluster, "workers_lost"), 0);
    end_as_if_undisturbed(next, short_job);
}
END_TEST

START_TEST(a_worker_that_hangs_in_its_first_step_is_replaced)
{
    cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, plain);
    sim_hang_worker(cluster, 0, SG_NEVER);
    end_as_if_undisturbed(sim_submit(cluster, short_job), short_job);
}
END_TEST

START_TEST(the_next_job_runs_after_a_cancel_or_a_restart)
{
    uint64_t id = start_training(2);
    sim_hang_worker(cluster, 0, SG_NEVER);
    sim_run_for(cluster, 1000);
    cancel(id);
    if (_i)
        sim_kill_coordinator(cluster, 20 * 1000);
    end_as_if_undisturbed(sim_submit(cluster, short_job), short_job);
}
END_TEST

START_TEST(a_job_is_stuck_and_says_so_until_a_worker_can_take_over)
{
    uint64_t id = start_training(1);
    sim_hang_worker(cluster, 0, SG_NEVER);
    sim_run_for(cluster, 14 * 1000);
    ck_assert(sim_has_problem(cluster, "waiting for worker w0, whose step is overdue"));
    ck_assert_ptr_nonnull(strstr(sim_summary(cluster, id).waiting_for, "overdue"));
    cancel(id);
    id = sim_submit(cluster, short_job);
    sim_run_for(cluster, 1000);
    ck_assert(sim_has_problem(cluster, "waiting for worker w0, whose step is overdue"));
    sim_add_worker(cluster, plain);
    end_as_if_undisturbed(id, short_job);
}
END_TEST

START_TEST(an_overdue_worker_that_answers_first_keeps_its_shards)
{
    uint64_t id = start_training(2);
    sim_hang_worker(cluster, 0, 15 * 1000);
    sim_run_for(cluster, 1000);
    sim_hang_worker(cluster, 1, 15 * 1000); /* It is slow to load the other half. */
    sim_run_for(cluster, 13 * 1000);
    ck_assert_uint_eq(sim_n_shards(cluster, 1), SIM_N_FILES);
    sim_run_for(cluster, 1500);
    ck_assert(sim_log_has(cluster, "worker w0 has answered first"));
    ck_assert_uint_eq(sim_n_shards(cluster, 0), SIM_N_FILES / 2);
    end_as_if_undisturbed(id, long_job);
}
END_TEST

START_TEST(an_overdue_worker_that_answers_late_takes_a_share_again)
{
    uint64_t id = start_training(2);
    sim_hang_worker(cluster, 0, 13 * 1000);
    sim_run_for(cluster, 12900);
    ck_assert_uint_eq(sim_n_shards(cluster, 0), 0);
    sim_run_for(cluster, 500);
    ck_assert_uint_gt(sim_n_shards(cluster, 0), 0);
    end_as_if_undisturbed(id, long_job);
}
END_TEST

/* From round 3 on, every step takes a minute. The last cluster has an idle worker. */
START_TEST(steps_that_are_only_slow_do_not_keep_shards_moving)
{
    static const int n_workers[] = {1, 2, 3, SIM_N_FILES + 1};
    uint64_t id = start_training(n_workers[_i]);
    for (int i = 0; i < n_workers[_i]; i++)
        sim_slow_worker(cluster, i, 10 * 1000 * (uint64_t)SG_MIN(n_workers[_i], SIM_N_FILES));
    sim_run_for(cluster, 10 * 60 * 1000);
    int64_t n_placements = sim_counter(cluster, "placements"), n_steps = sim_counter(cluster, "steps");
    sim_run_for(cluster, 20 * 60 * 1000);
    ck_assert_int_eq(sim_counter(cluster, "placements"), n_placements);
    ck_assert(n_workers[_i] > SIM_N_FILES || n_placements == 1);
    ck_assert_int_ge(sim_counter(cluster, "steps"), n_steps + 19);
    ck_assert(!sim_has_problem(cluster, ""));
    for (int i = 0; i < n_workers[_i]; i++)
        sim_slow_worker(cluster, i, 2);
    end_as_if_undisturbed(id, long_job);
}
END_TEST

START_TEST(a_cluster_that_was_suspended_as_a_whole_has_no_overdue_worker)
{
    uint64_t id = start_training(2);
    sim_hang_worker(cluster, 0, 61 * 1000);
    sim_run_for(cluster, 100);
    sim_freeze_coordinator(cluster, 60 * 1000);
    sim_freeze_worker(cluster, 0, 60 * 1000);
    sim_freeze_worker(cluster, 1, 60 * 1000);
    sim_run_to_round(cluster, id, 10);
    ck_assert(!sim_log_has(cluster, "overdue"));
    end_as_if_undisturbed(id, long_job);
}
END_TEST

/* In the middle of the job, or while it looks through its data. */
START_TEST(a_job_whose_only_holder_hangs_lets_the_next_go_first)
{
    start_holders();
    if (_i)
        sim_hang_worker(cluster, 1, 100 * 1000);
    uint64_t held = sim_submit(cluster, held_job);
    if (!_i) {
        sim_run_to_round(cluster, held, 3);
        sim_hang_worker(cluster, 1, 100 * 1000);
    }
    sim_run_for(cluster, 500);
    uint64_t next = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, next, 3);
    ck_assert_uint_lt(sim_now(cluster), 30 * 1000);
    ck_assert(sim_has_problem(cluster, "is waiting for worker w1"));
    assert_ok(sim_finish(cluster, next, NULL, &test_error));
    end_as_if_undisturbed(held, held_job);
}
END_TEST

START_TEST(a_twin_stands_in_for_a_hung_holder)
{
    start_holders();
    sim_add_worker(cluster, (sim_worker_options){.part = 1});
    if (_i)
        sim_hang_worker(cluster, 0, SG_NEVER);
    uint64_t id = sim_submit(cluster, held_job);
    sim_run_to_round(cluster, id, 3);
    sim_hang_worker(cluster, 0, SG_NEVER);
    end_as_if_undisturbed(id, held_job);
}
END_TEST

START_TEST(a_job_whose_shard_cannot_be_sent_says_so_and_lets_the_next_go_first)
{
    cluster = sim_new((sim_options){1});
    sim_add_worker(cluster, (sim_worker_options){.has_no_files = true});
    sim_stall_reads(cluster, SG_READ_SHARD, NEVER_MS);
    uint64_t stalled = sim_submit(cluster, long_job);
    sim_run_for(cluster, 14 * 1000);
    ck_assert(sim_has_problem(cluster, "rows0.csv, which has stalled"));
    ck_assert(!sim_log_has(cluster, "overdue"));
    sim_stall_reads(cluster, SG_READ_SHARD, 0);
    if (_i)
        cancel(stalled);
    sim_assert_fault_free_end(cluster, sim_submit(cluster, short_job), short_job);
    end_as_if_undisturbed(sim_submit(cluster, long_job), long_job);
}
END_TEST

START_TEST(a_job_whose_files_cannot_be_found_says_so_and_lets_the_next_go_first)
{
    uint64_t first = start_training(1), stalled = sim_submit(cluster, short_job);
    sim_stall_reads(cluster, SG_READ_PATHS, NEVER_MS);
    cancel(first);
    sim_run_for(cluster, 1000);
    ck_assert(sim_has_problem(cluster, "waiting for the coordinator to find its files"));
    sim_stall_reads(cluster, SG_READ_PATHS, 0);
    sim_job next = {.seed = 8};
    sim_assert_fault_free_end(cluster, sim_submit(cluster, next), next);
    end_as_if_undisturbed(stalled, short_job);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_job_whose_shard_cannot_be_sent_says_so_and_lets_the_next_go_first, 0, 2);
    tcase_add_test(tests, a_job_whose_files_cannot_be_found_says_so_and_lets_the_next_go_first);
    tcase_add_test(tests, the_shards_of_a_hung_worker_go_to_others_and_the_next_job_does_not_wait_for_it);
    tcase_add_test(tests, a_worker_that_hangs_in_its_first_step_is_replaced);
    tcase_add_loop_test(tests, the_next_job_runs_after_a_cancel_or_a_restart, 0, 2);
    tcase_add_test(tests, a_job_is_stuck_and_says_so_until_a_worker_can_take_over);
    tcase_add_test(tests, an_overdue_worker_that_answers_first_keeps_its_shards);
    tcase_add_test(tests, an_overdue_worker_that_answers_late_takes_a_share_again);
    tcase_add_loop_test(tests, steps_that_are_only_slow_do_not_keep_shards_moving, 0, 4);
    tcase_add_test(tests, a_cluster_that_was_suspended_as_a_whole_has_no_overdue_worker);
    tcase_add_loop_test(tests, a_job_whose_only_holder_hangs_lets_the_next_go_first, 0, 2);
    tcase_add_loop_test(tests, a_twin_stands_in_for_a_hung_holder, 0, 2);
}
