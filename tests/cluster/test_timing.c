/* The parts of a round's time, on a made-up clock. Times are in milliseconds. */
#include "coordinator/core/state.h"
#include "tests/support/test.h"

static sg_worker_state workers[2];
static sg_worker_state *worker_list[] = {&workers[0], &workers[1]};
static sg_job job;
static sg_coordinator core;
static sg_run run, *run_list[] = {&run};

static void note(uint64_t from_ms, uint64_t to_ms)
{
    sg_coordinator_note_time(&core, 1000 * from_ms, 1000 * to_ms);
}

static void place(uint64_t at_ms)
{
    run.is_placed = true;
    run.timing.n_rounds_placed = 0;
    run.accumulator.stamp++;
    note(at_ms, at_ms);
}

static void start(void)
{
    job = (sg_job){.id = 7, .phase = SG_PHASE_ROUNDS};
    core = (sg_coordinator){.runs = run_list, .n_runs = 1};
    run = (sg_run){&core, &job, worker_list, 2};
    place(1000);
}

static void answer(int worker, uint64_t compute_ms, uint64_t arrived_ms, uint64_t merged_ms, bool ends_round)
{
    run.timing.answered = &workers[worker];
    run.timing.answered_compute_us = 1000 * compute_ms;
    run.timing.has_ended_step = ends_round;
    run.accumulator.stamp += ends_round;
    job.n_rounds_done += ends_round;
    note(arrived_ms, merged_ms);
}

static void assert_round(double compute, double wire, double merge, double waiting)
{
    const double expected_ms[SG_N_TIME_PARTS] = {compute, wire, merge, waiting};
    for (size_t part = 0; part < SG_N_TIME_PARTS; part++) {
        const sg_round_mean *mean = &run.timing.parts[part];
        ck_assert_double_eq_tol(1000 * mean->sum / mean->weight, expected_ms[part], 1e-6);
    }
}

START_TEST(a_merge_counts_only_once_the_slowest_has_computed)
{
    start();
    answer(0, 10, 1012, 1020, false);
    note(1025, 1025);
    answer(1, 30, 1034, 1040, true);
    assert_round(20, 4, 6, 10);

    answer(0, 10, 1052, 1057, false);
    answer(1, 10, 1057, 1062, true);
    assert_round(10, 2, 10, 0);
    ck_assert_double_eq_tol(sg_timing_round_s(&run.timing), 0.022, 1e-9);
    ck_assert_double_eq_tol(workers[1].timing.response.sum, 0.017, 1e-9);
}
END_TEST

START_TEST(a_dropped_step_and_the_time_without_workers_are_waiting)
{
    start();
    for (int round = 0; round < 5; round++)
        answer(0, 0, 1000 + round + 1, 1000 + round + 1, true);
    answer(0, 5, 1010, 1011, false);
    run.is_placed = false;
    note(1500, 1500);
    place(1800);
    answer(1, 20, 1821, 1823, true);
    assert_round(20, 1, 2, 795);
}
END_TEST

START_TEST(time_between_jobs_is_no_ones)
{
    start();
    answer(0, 10, 1010, 1010, true);
    assert_round(10, 0, 0, 0);
    run = (sg_run){&core};
    note(1010, 1010);
    note(9000, 9000);
    run.job = &job;
    place(9500);
    ck_assert_double_eq(sg_timing_round_s(&run.timing), 0);
    ck_assert_double_eq(core.time_s[SG_TIME_WAITING], 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_merge_counts_only_once_the_slowest_has_computed);
    tcase_add_test(tests, a_dropped_step_and_the_time_without_workers_are_waiting);
    tcase_add_test(tests, time_between_jobs_is_no_ones);
}
