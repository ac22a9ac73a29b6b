/* Stories about jobs: restarts of the coordinator, the queue, failures, memory, and data that workers hold.
 */
#include "tests/sim/sim.h"

#include "coordinator/core/state.h"

static const sim_job long_job = {.rounds = 150}, short_job = {.seed = 7};
static const sim_job held_job = {.rounds = 150, .n_holders = SIM_N_PARTS};
static const sim_worker_options plain = {0};

static sim *cluster_of_two(void)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, plain);
    return cluster;
}

static sg_status ask(sim *cluster, sg_ClusterType type, uint64_t id)
{
    return sim_call(cluster, type, (sg_JobRequest){.job = id}, (sg_bytes){0}, NULL, &test_error);
}

static void assert_waits_for(sim *cluster, uint64_t id, const char *words)
{
    sg_job_status status = sim_summary(cluster, id);
    ck_assert_msg(strstr(status.waiting_for, words), "it waits for '%s'", status.waiting_for);
}

START_TEST(a_restarted_coordinator_resumes_and_no_worker_reloads)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 3, plain);
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 100);
    uint64_t n_durable = sim_summary(cluster, id).n_rounds_durable;
    ck_assert_uint_gt(n_durable, 0);
    ck_assert_uint_lt(n_durable, 100);
    sim_kill_coordinator(cluster, _i ? 60 * 1000 : 10);
    sim_run_to_round(cluster, id, 110);
    ck_assert_uint_ge(sim_summary(cluster, id).n_rounds_resumed, n_durable);
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES);
    sim_assert_fault_free_end(cluster, id, long_job);
    sim_free(cluster);
}
END_TEST

START_TEST(a_frozen_coordinator_blames_no_worker)
{
    sim *cluster = cluster_of_two();
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 3);
    sim_freeze_coordinator(cluster, 9000);
    sim_stall_link(cluster, 0, 9100);
    sim_assert_fault_free_end(cluster, id, long_job);
    ck_assert(!sim_log_has(cluster, "lost worker"));
    sim_free(cluster);
}
END_TEST

/* Each takes longer than a lease and than the workers' patience. */
START_TEST(long_computations_lose_no_worker)
{
    sim *cluster = cluster_of_two();
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 3);
    sim_slow_computations(cluster, 20 * 1000);
    sim_run_for(cluster, 15 * 1000);
    assert_waits_for(cluster, id, "a long computation");
    uint64_t asked_ms = sim_now(cluster);
    assert_ok(ask(cluster, sg_ClusterType_MSG_STATUS, 0));
    ck_assert_uint_lt(sim_now(cluster), asked_ms + 10);
    if (_i) { /* The job ends, and is given a new spec, under its running computation. */
        assert_ok(sg_coordinator_cancel(sim_core(cluster), id, &test_error));
        sim_slow_computations(cluster, 0);
        ck_assert_uint_eq(sim_submit(cluster, long_job), id);
    }
    sim_run_for(cluster, 40 * 1000);
    sim_slow_computations(cluster, 0);
    sim_assert_fault_free_end(cluster, id, long_job);
    ck_assert(!sim_log_has(cluster, "lost"));
    sim_free(cluster);
}
END_TEST

START_TEST(two_jobs_outlast_a_restart)
{
    sim *cluster = cluster_of_two();
    uint64_t first = sim_submit(cluster, long_job), second = sim_submit(cluster, short_job);
    ck_assert_uint_eq(sim_submit(cluster, long_job), first);
    ck_assert_uint_eq(sg_coordinator_n_jobs(sim_core(cluster)), 2);
    sim_kill_coordinator(cluster, 10);
    sim_assert_fault_free_end(cluster, second, short_job);
    sim_kill_coordinator(cluster, 10);
    sim_assert_fault_free_end(cluster, first, long_job);
    sim_free(cluster);
}
END_TEST

START_TEST(bad_data_fails_its_job_alone)
{
    sim *cluster = cluster_of_two();
    uint64_t bad = sim_submit(cluster, (sim_job){.bad_data = true}), good = sim_submit(cluster, short_job);
    sim_assert_fault_free_end(cluster, good, short_job);
    sim_kill_coordinator(cluster, 10);
    ck_assert_int_ne(sim_finish(cluster, bad, NULL, &test_error), SG_OK);
    ck_assert_msg(strstr(test_error.message, "rows6.csv, line 7"), "%s", test_error.message);
    sim_free(cluster);
}
END_TEST

START_TEST(a_file_that_has_changed_since_the_submission_fails_its_job)
{
    sim *cluster = sim_new((sim_options){1});
    uint64_t id = sim_submit(cluster, short_job);
    FILE *file = fopen(sim_file(2), "r+");
    ck_assert(fseek(file, -2, SEEK_END) == 0 && fputc('x', file) != EOF && fclose(file) == 0);
    sim_add_workers(cluster, 2, plain);
    assert_fails(sim_finish(cluster, id, NULL, &test_error), SG_ECORRUPT, "rows2.csv");
    sim_free(cluster);
}
END_TEST

START_TEST(a_shard_that_kills_every_worker_fails_its_job)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 6, (sim_worker_options){.deadly_shard = 3 + 1, .restart_ms = 50});
    uint64_t id = sim_submit(cluster, short_job);
    assert_fails(sim_finish(cluster, id, NULL, &test_error), SG_EINVAL, "rows3.csv) has killed 4 workers");
    sim_free(cluster);
}
END_TEST

START_TEST(deaths_with_rounds_between_them_blame_no_shard)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, (sim_worker_options){.restart_ms = 20});
    sim_job job = {.rounds = 150, .n_workers_expected = 2};
    uint64_t id = sim_submit(cluster, job);
    for (uint64_t round = 10; round <= 100; round += 10) {
        sim_run_to_round(cluster, id, round);
        sim_kill_worker(cluster, 0);
    }
    sim_assert_fault_free_end(cluster, id, job);
    /* Each replacement was waited for, so the survivor never loaded the other half. */
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES + 10 * SIM_N_FILES / 2);
    sim_free(cluster);
}
END_TEST

START_TEST(a_cancelled_job_goes_on_when_submitted_again_and_can_be_removed)
{
    sim *cluster = cluster_of_two();
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 20);
    assert_fails(ask(cluster, sg_ClusterType_MSG_JOB_REMOVE, id), SG_EBUSY, "cancel it first");
    assert_ok(ask(cluster, sg_ClusterType_MSG_JOB_CANCEL, id));
    sim_kill_coordinator(cluster, 10);
    assert_fails(sim_finish(cluster, id, NULL, &test_error), SG_ECANCELLED, "");
    assert_fails(ask(cluster, sg_ClusterType_MSG_JOB_RESULT, id), SG_EBUSY, "no finished model");
    sim_submit(cluster, long_job);
    ck_assert_uint_ge(sim_summary(cluster, id).n_rounds_resumed, 20);
    sim_assert_fault_free_end(cluster, id, long_job);
    assert_ok(ask(cluster, sg_ClusterType_MSG_JOB_REMOVE, id));
    sim_kill_coordinator(cluster, 10);
    assert_fails(ask(cluster, sg_ClusterType_MSG_JOB_SHOW, id), SG_ENOTFOUND, "there is no job");
    sim_free(cluster);
}
END_TEST

static bool keeps_rounds(sim *cluster, uint64_t id)
{
    const sg_job *job = sg_job_find(sim_core(cluster), id);
    return job->records.capacity || job->trainer;
}

START_TEST(a_job_that_is_over_leaves_its_rounds_to_the_store)
{
    sim *cluster = cluster_of_two();
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 20);
    assert_ok(ask(cluster, sg_ClusterType_MSG_JOB_CANCEL, id));
    sim_run_for(cluster, 3000);
    ck_assert(!keeps_rounds(cluster, id));
    sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 30);
    ck_assert_uint_ge(sim_summary(cluster, id).n_rounds_resumed, 20);
    sim_fill_disk(cluster, 20 * 1000);
    sim_run_for(cluster, 15 * 1000);
    ck_assert_int_eq(sim_summary(cluster, id).state, SG_JOB_SUCCEEDED);
    ck_assert(keeps_rounds(cluster, id));
    for (int i = 0; i < 3; i++) {
        if (i == 2)
            sim_kill_coordinator(cluster, 10);
        sim_run_for(cluster, 10 * 1000);
        ck_assert(!keeps_rounds(cluster, id));
        sim_assert_fault_free_end(cluster, id, long_job);
    }
    sim_free(cluster);
}
END_TEST

START_TEST(a_full_disk_refuses_new_jobs_and_lets_the_running_one_go_on)
{
    sim *cluster = cluster_of_two();
    uint64_t id = sim_submit(cluster, long_job), other;
    sim_fill_disk(cluster, 60 * 1000);
    sim_run_to_round(cluster, id, 100);
    ck_assert_uint_eq(sim_summary(cluster, id).n_rounds_durable, 0);
    assert_fails(sim_try_submit(cluster, short_job, &other, &test_error), SG_EIO, "the disk is full");
    sim_run_for(cluster, 61 * 1000);
    ck_assert_uint_eq(sim_summary(cluster, id).n_rounds_durable, 150);
    ck_assert(sim_log_has(cluster, "commits work again"));
    sim_assert_fault_free_end(cluster, id, long_job);
    sim_free(cluster);
}
END_TEST

/* The least that one worker needs for the whole job, found by trying. */
static uint64_t memory_needed(void)
{
    uint64_t too_little = 0, enough = (uint64_t)1 << 32;
    while (enough - too_little > 1) {
        uint64_t bytes = (too_little + enough) / 2;
        sim *cluster = sim_new((sim_options){.closed = true});
        sim_add_worker(cluster, (sim_worker_options){.memory_bytes = bytes});
        sg_status rc = sim_finish(cluster, sim_submit(cluster, long_job), NULL, &test_error);
        ck_assert_msg(rc == SG_OK || strstr(test_error.message, "the job does not fit"), "%s",
                      test_error.message);
        *(rc == SG_OK ? &enough : &too_little) = bytes;
        sim_free(cluster);
    }
    return enough;
}

START_TEST(a_survivor_is_not_given_more_than_it_has_room_for)
{
    sim_worker_options small = {.memory_bytes = memory_needed() - 1};
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, small);
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_to_round(cluster, id, 3);
    sim_kill_worker(cluster, 0);
    sim_run_for(cluster, 5000);
    assert_waits_for(cluster, id, "MB more memory");
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES);
    sim_add_worker(cluster, small);
    sim_assert_fault_free_end(cluster, id, long_job);
    sim_free(cluster);
}
END_TEST

START_TEST(workers_on_one_machine_do_not_add_up_its_memory)
{
    sim_worker_options small = {.memory_bytes = memory_needed() - 1, .memory_pool = 5};
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 4, small);
    uint64_t id = sim_submit(cluster, long_job);
    sim_run_for(cluster, 5000);
    assert_waits_for(cluster, id, "MB more memory");
    small.memory_pool = 6;
    sim_add_worker(cluster, small);
    sim_assert_fault_free_end(cluster, id, long_job);
    sim_free(cluster);
}
END_TEST

START_TEST(a_job_waits_for_its_holders_and_orders_their_rows_by_name)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_worker(cluster, plain);
    sim_add_workers(cluster, 2, (sim_worker_options){.part = 3});
    sim_add_worker(cluster, (sim_worker_options){.part = 1});
    uint64_t id = sim_submit(cluster, held_job);
    sim_run_for(cluster, 5000);
    assert_waits_for(cluster, id, "2 of 3 are here");
    sim_add_worker(cluster, (sim_worker_options){.part = 2});
    sim_run_to_round(cluster, id, 10);
    sim_kill_worker(cluster, 1); /* Its twin stands in. */
    sim_run_to_round(cluster, id, 100);
    uint64_t n_loads = sim_n_loads(cluster);
    sim_kill_coordinator(cluster, 10);
    sim_assert_fault_free_end(cluster, id, held_job);
    ck_assert_uint_eq(sim_n_loads(cluster), n_loads);
    ck_assert_int_eq(sim_counter(cluster, "shipped_bytes"), 0);
    sim_free(cluster);
}
END_TEST

START_TEST(a_job_does_not_choose_among_more_holders_than_it_asks_for)
{
    sim *cluster = sim_new((sim_options){1});
    for (int part = 1; part <= SIM_N_PARTS; part++)
        sim_add_worker(cluster, (sim_worker_options){.part = part});
    sim_run_for(cluster, 1000);
    uint64_t id = sim_submit(cluster, (sim_job){.n_holders = 2});
    assert_fails(sim_finish(cluster, id, NULL, &test_error), SG_EINVAL, "2 workers, but 3 hold");
    sim_free(cluster);
}
END_TEST

START_TEST(a_job_gives_up_on_a_holder_at_the_deadline)
{
    sim *cluster = sim_new((sim_options){1, {.holder_wait_s = 30}});
    for (int part = 1; part <= SIM_N_PARTS; part++)
        sim_add_worker(cluster, (sim_worker_options){.part = part});
    uint64_t id = sim_submit(cluster, held_job), next = sim_submit(cluster, short_job);
    sim_run_to_round(cluster, id, 3);
    sim_kill_worker(cluster, 1);
    sim_run_for(cluster, 29 * 1000);
    assert_waits_for(cluster, id, "holds the data 'part2'");
    sim_run_for(cluster, 2000);
    ck_assert_int_eq(sim_summary(cluster, id).state, SG_JOB_FAILED);
    assert_fails(sim_finish(cluster, id, NULL, &test_error), SG_ETIMEOUT, "30 s for the worker that holds");
    sim_assert_fault_free_end(cluster, next, short_job);
    sim_free(cluster);
}
END_TEST

START_TEST(a_job_that_lacks_a_holder_lets_the_next_go_first_and_keeps_its_rounds)
{
    sim *cluster = sim_new((sim_options){1});
    for (int part = 1; part <= SIM_N_PARTS; part++)
        sim_add_worker(cluster, (sim_worker_options){.part = part});
    uint64_t held = sim_submit(cluster, held_job);
    sim_run_to_round(cluster, held, 20);
    sim_kill_worker(cluster, 1);
    uint64_t second = sim_submit(cluster, long_job), start_ms = sim_now(cluster);
    assert_waits_for(cluster, second, "its turn");
    sim_run_to_round(cluster, second, 10);
    ck_assert_uint_lt(sim_now(cluster) - start_ms, 4000);
    ck_assert_int_eq(sim_summary(cluster, held).state, SG_JOB_QUEUED);
    assert_waits_for(cluster, held, "holds the data 'part2'");

    sim_add_worker(cluster, (sim_worker_options){.part = 2});
    sim_run_for(cluster, 100);
    if (_i)
        sim_kill_coordinator(cluster, 10);
    sim_run_for(cluster, 20);
    ck_assert_uint_ge(sim_summary(cluster, held).n_rounds_done, 20);
    sim_run_to_round(cluster, held, 30);
    sim_assert_fault_free_end(cluster, held, held_job);
    sim_assert_fault_free_end(cluster, second, long_job);
    sim_free(cluster);
}
END_TEST

START_TEST(jobs_that_all_lack_holders_do_not_chase_each_other_and_each_gives_up_in_time)
{
    sim *cluster = sim_new((sim_options){1, {.holder_wait_s = 100}});
    sim_add_worker(cluster, (sim_worker_options){.part = 1});
    uint64_t first = sim_submit(cluster, held_job), second = sim_submit(cluster, (sim_job){.n_holders = 2});
    sim_run_for(cluster, 90 * 1000);
    const char *words = "lets others go first", *said = strstr(sim_log(cluster), words);
    ck_assert(said && !strstr(said + 1, words));
    assert_waits_for(cluster, first, "1 of 3 are here");
    assert_waits_for(cluster, second, "1 of 2 are here");
    sim_run_for(cluster, 25 * 1000);
    ck_assert_int_eq(sim_summary(cluster, first).state, SG_JOB_FAILED);
    ck_assert_int_eq(sim_summary(cluster, second).state, SG_JOB_FAILED);
    sim_free(cluster);
}
END_TEST

START_TEST(a_job_that_lacks_memory_lets_a_smaller_one_go_first_unless_a_worker_came_for_it_alone)
{
    sim_worker_options small = {.memory_bytes = memory_needed() - 1, .part = 1, .once = _i};
    sim *cluster = sim_new((sim_options){1});
    sim_add_worker(cluster, small);
    uint64_t large = sim_submit(cluster, long_job), next = sim_submit(cluster, (sim_job){.n_holders = 1});
    sim_run_for(cluster, 60 * 1000);
    ck_assert_int_eq(sim_summary(cluster, next).state, small.once ? SG_JOB_QUEUED : SG_JOB_SUCCEEDED);
    assert_waits_for(cluster, large, "MB more memory");
    sim_add_worker(cluster, plain);
    sim_assert_fault_free_end(cluster, large, long_job);
    sim_free(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_restarted_coordinator_resumes_and_no_worker_reloads, 0, 2);
    tcase_add_loop_test(tests, long_computations_lose_no_worker, 0, 2);
    tcase_add_test(tests, a_frozen_coordinator_blames_no_worker);
    tcase_add_test(tests, two_jobs_outlast_a_restart);
    tcase_add_test(tests, bad_data_fails_its_job_alone);
    tcase_add_test(tests, a_file_that_has_changed_since_the_submission_fails_its_job);
    tcase_add_test(tests, a_shard_that_kills_every_worker_fails_its_job);
    tcase_add_test(tests, deaths_with_rounds_between_them_blame_no_shard);
    tcase_add_test(tests, a_cancelled_job_goes_on_when_submitted_again_and_can_be_removed);
    tcase_add_test(tests, a_job_that_is_over_leaves_its_rounds_to_the_store);
    tcase_add_test(tests, a_full_disk_refuses_new_jobs_and_lets_the_running_one_go_on);
    tcase_add_test(tests, a_survivor_is_not_given_more_than_it_has_room_for);
    tcase_add_test(tests, workers_on_one_machine_do_not_add_up_its_memory);
    tcase_add_test(tests, a_job_waits_for_its_holders_and_orders_their_rows_by_name);
    tcase_add_test(tests, a_job_does_not_choose_among_more_holders_than_it_asks_for);
    tcase_add_test(tests, a_job_gives_up_on_a_holder_at_the_deadline);
    tcase_add_loop_test(tests, a_job_that_lacks_a_holder_lets_the_next_go_first_and_keeps_its_rounds, 0, 2);
    tcase_add_test(tests, jobs_that_all_lack_holders_do_not_chase_each_other_and_each_gives_up_in_time);
    tcase_add_loop_test(
        tests, a_job_that_lacks_memory_lets_a_smaller_one_go_first_unless_a_worker_came_for_it_alone, 0, 2);
}
