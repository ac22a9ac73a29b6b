/* Stories about jobs that share a cluster. */
#include "coordinator/core/state.h"
#include "tests/sim/sim.h"

enum { ENDLESS = 1000000 };

static sim *cluster_of(int n_workers, sim_worker_options options)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, n_workers, options);
    return cluster;
}

static uint64_t start_endless(sim *cluster, int64_t seed, uint32_t priority)
{
    uint64_t id = sim_submit(cluster, (sim_job){ENDLESS, seed, .priority = priority});
    sim_run_to_round(cluster, id, 2);
    return id;
}

static void end(sim *cluster)
{
    ck_assert_msg(!sim_violation(cluster), "%s", sim_violation(cluster));
    sim_free(cluster);
}

/* With one worker it takes a turn, and with more a share. */
START_TEST(a_short_job_does_not_wait_for_a_long_one)
{
    sim *cluster = cluster_of(_i, (sim_worker_options){.shard_ms = 5});
    uint64_t long_job = start_endless(cluster, 0, 1), start_ms = sim_now(cluster);
    sim_job job = {.seed = 1};
    sim_assert_fault_free_end(cluster, sim_submit(cluster, job), job);
    ck_assert_uint_lt(sim_now(cluster) - start_ms, _i == 1 ? 4000 : 2000);
    sim_run_for(cluster, 2000);
    ck_assert_uint_eq(sim_summary(cluster, long_job).n_workers, _i);
    end(cluster);
}
END_TEST

START_TEST(shares_follow_the_priorities_and_move_without_a_lost_step)
{
    sim *cluster = cluster_of(6, (sim_worker_options){.shard_ms = 20});
    uint64_t low = start_endless(cluster, 0, 1), high = start_endless(cluster, 1, 2);
    sim_run_for(cluster, 5000);
    ck_assert_uint_eq(sim_summary(cluster, low).n_workers, 2);
    ck_assert_uint_eq(sim_summary(cluster, high).n_workers, 4);
    ck_assert(!sim_has_problem(cluster, ""));
    assert_ok(sg_coordinator_cancel(sim_core(cluster), high, &test_error));
    sim_run_for(cluster, 5000);
    ck_assert_uint_eq(sim_summary(cluster, low).n_workers, 6);
    ck_assert(sim_counter(cluster, "dropped_stale") <= 4); /* Those of the cancelled job. */
    end(cluster);
}
END_TEST

START_TEST(turns_follow_the_priorities_and_load_the_data_once)
{
    sim *cluster = cluster_of(1, (sim_worker_options){.shard_ms = 10});
    uint64_t ids[3];
    for (uint32_t i = 0; i < 3; i++)
        ids[i] = sim_submit(cluster, (sim_job){ENDLESS, i, .priority = 1 + 2 * (i == 2)});
    sim_run_for(cluster, 200 * 1000);
    ck_assert_double_eq_tol(sim_summary(cluster, ids[0]).running_s, 40, 8);
    ck_assert_double_eq_tol(sim_summary(cluster, ids[1]).running_s, 40, 8);
    ck_assert_double_eq_tol(sim_summary(cluster, ids[2]).running_s, 120, 8);
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES);
    end(cluster);
}
END_TEST

START_TEST(a_stream_of_new_jobs_starves_no_old_one)
{
    sim *cluster = cluster_of(1, (sim_worker_options){.shard_ms = 5});
    uint64_t old = start_endless(cluster, 0, 1), n_rounds = 0;
    /* They come faster than they end. */
    for (int i = 1; i <= 120; i++) {
        sim_submit(cluster, (sim_job){.seed = i});
        sim_run_for(cluster, 700);
        if (i % 60 == 0) {
            ck_assert_uint_gt(sim_summary(cluster, old).n_rounds_done, n_rounds + 5);
            n_rounds = sim_summary(cluster, old).n_rounds_done;
        }
    }
    end(cluster);
}
END_TEST

START_TEST(every_job_of_a_long_queue_advances_and_few_are_in_memory)
{
    enum { N_JOBS = 40 };
    sim *cluster = cluster_of(2, (sim_worker_options){.shard_ms = 20});
    uint64_t ids[N_JOBS];
    for (int i = 0; i < N_JOBS; i++)
        ids[i] = sim_submit(cluster, (sim_job){ENDLESS, i});
    sim_run_for(cluster, N_JOBS * 4000);
    size_t n_trainers = 0, n_loaded = 0;
    for (int i = 0; i < N_JOBS; i++) {
        const sg_job *job = sg_job_find(sim_core(cluster), ids[i]);
        ck_assert_uint_ge(job->n_rounds_done, 2);
        n_trainers += job->trainer != NULL;
        n_loaded += job->records.size > 0;
    }
    ck_assert_uint_le(n_trainers, 3);
    ck_assert_uint_le(n_loaded, 6);
    end(cluster);
}
END_TEST

START_TEST(after_a_restart_each_job_has_its_own_workers_back)
{
    sim *cluster = cluster_of(4, (sim_worker_options){.shard_ms = 20});
    uint64_t ids[] = {start_endless(cluster, 0, 1), start_endless(cluster, 1, 1)};
    sim_run_for(cluster, 5000);
    uint64_t n_loads = sim_n_loads(cluster), n_rounds = sim_summary(cluster, ids[1]).n_rounds_done;
    sim_kill_coordinator(cluster, 100);
    sim_run_for(cluster, 200);
    sim_run_to_round(cluster, ids[1], n_rounds + 8);
    for (size_t i = 0; i < SG_COUNT(ids); i++)
        ck_assert_uint_eq(sim_summary(cluster, ids[i]).n_workers, 2);
    ck_assert_uint_eq(sim_n_loads(cluster), n_loads);
    end(cluster);
}
END_TEST

START_TEST(a_job_on_held_data_gets_the_holders_and_another_job_the_rest)
{
    sim *cluster = cluster_of(1, (sim_worker_options){0});
    for (int part = 1; part <= SIM_N_PARTS; part++)
        sim_add_worker(cluster, (sim_worker_options){.part = part});
    uint64_t other = start_endless(cluster, 0, 1);
    sim_job job = {40, 1, SIM_N_PARTS};
    uint64_t held = sim_submit(cluster, job);
    sim_run_to_round(cluster, held, 30);
    ck_assert_uint_eq(sim_summary(cluster, other).n_workers, 1);
    ck_assert_uint_eq(sim_n_shards(cluster, 0), SIM_N_FILES);
    sim_assert_fault_free_end(cluster, held, job);
    end(cluster);
}
END_TEST

START_TEST(a_deadly_shard_fails_its_job_while_jobs_take_turns)
{
    sim *cluster = cluster_of(1, (sim_worker_options){.deadly_shard = 1, .restart_ms = 3000});
    uint64_t ids[] = {sim_submit(cluster, (sim_job){.seed = 1}), sim_submit(cluster, (sim_job){.seed = 2})};
    for (size_t i = 0; i < SG_COUNT(ids); i++) {
        ck_assert_int_eq(sim_finish(cluster, ids[i], NULL, &test_error), SG_EINVAL);
        ck_assert_ptr_nonnull(strstr(test_error.message, "has killed 4 workers"));
    }
    end(cluster);
}
END_TEST

/* A slow coordinator takes its time for each worker's partial, and slow workers take theirs for each shard.
 */
START_TEST(a_job_keeps_as_many_workers_as_make_it_faster)
{
    bool is_coordinator_slow = _i;
    sim *cluster = cluster_of(6, (sim_worker_options){.shard_ms = is_coordinator_slow ? 1 : 20});
    sim_slow_computations(cluster, is_coordinator_slow ? 20 : 0);
    uint64_t id = start_endless(cluster, 0, 1);
    sim_run_for(cluster, 60 * 1000);
    ck_assert_uint_eq(sim_summary(cluster, id).n_workers, is_coordinator_slow ? 1 : 6);
    ck_assert(sim_log_has(cluster, "keeps to 1 of its workers") == is_coordinator_slow);
    uint64_t other = start_endless(cluster, 1, 1);
    ck_assert_uint_eq(sim_summary(cluster, other).n_workers, is_coordinator_slow ? 5 : 3);
    end(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_short_job_does_not_wait_for_a_long_one, 1, 4);
    tcase_add_test(tests, shares_follow_the_priorities_and_move_without_a_lost_step);
    tcase_add_test(tests, turns_follow_the_priorities_and_load_the_data_once);
    tcase_add_test(tests, a_stream_of_new_jobs_starves_no_old_one);
    tcase_add_test(tests, every_job_of_a_long_queue_advances_and_few_are_in_memory);
    tcase_add_test(tests, after_a_restart_each_job_has_its_own_workers_back);
    tcase_add_test(tests, a_job_on_held_data_gets_the_holders_and_another_job_the_rest);
    tcase_add_test(tests, a_deadly_shard_fails_its_job_while_jobs_take_turns);
    tcase_add_loop_test(tests, a_job_keeps_as_many_workers_as_make_it_faster, 0, 2);
}
