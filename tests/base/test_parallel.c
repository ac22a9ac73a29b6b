#include <sched.h>
#include <unistd.h>

#include "common/base/parallel.h"
#include "tests/support/test.h"

enum { MAX_TASKS = 1000, MAX_THREADS = 300 };

typedef struct {
    size_t failing_from, failing_step;
    unsigned pause_us; /* Of the first task. */
    atomic_int n_runs[MAX_TASKS];
    atomic_bool is_busy[MAX_THREADS], overlapped;
} loop_record;

static sg_status note_task(void *context, size_t index, int thread, sg_error *err)
{
    loop_record *record = context;
    if (atomic_exchange(&record->is_busy[thread], true))
        record->overlapped = true;
    record->n_runs[index]++;
    if (!index && record->pause_us)
        usleep(record->pause_us);
    record->is_busy[thread] = false;
    bool fails = index >= record->failing_from && (index - record->failing_from) % record->failing_step == 0;
    return fails ? sg_fail(err, SG_EINVAL, "task %zu.", index) : SG_OK;
}

static __typeof__(sg_parallel_for) *const loops[] = {sg_parallel_for, sg_parallel_ranges};

START_TEST(each_task_runs_once)
{
    const int thread_counts[] = {1, 2, 7, MAX_THREADS};
    const size_t task_counts[] = {0, 1, 5, MAX_TASKS};
    for (size_t t = 0; t < SG_COUNT(thread_counts); t++) {
        for (size_t n = 0; n < SG_COUNT(task_counts); n++) {
            loop_record record = {MAX_TASKS};
            assert_ok(
                loops[_i]((sg_team){thread_counts[t]}, task_counts[n], note_task, &record, &test_error));
            size_t n_wrong = 0;
            for (size_t i = 0; i < MAX_TASKS; i++)
                n_wrong += record.n_runs[i] != (i < task_counts[n]);
            ck_assert_uint_eq(n_wrong, 0);
            ck_assert(!record.overlapped);
        }
    }
}
END_TEST

/* So many threads on one processor come late. The caller then starts alone, and calls them after a pause. */
START_TEST(each_task_runs_once_when_threads_come_late)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    for (unsigned turn = 0; turn < 12; turn++) {
        loop_record record = {MAX_TASKS, .pause_us = turn % 3 == 2 ? 10000 : 0};
        assert_ok(loops[_i]((sg_team){MAX_THREADS}, MAX_TASKS, note_task, &record, &test_error));
        size_t n_wrong = record.overlapped;
        for (size_t i = 0; i < MAX_TASKS; i++)
            n_wrong += record.n_runs[i] != 1;
        ck_assert_uint_eq(n_wrong, 0);
    }
}
END_TEST

START_TEST(the_earliest_failure_is_reported)
{
    for (int n_threads = 1; n_threads <= 8; n_threads++)
        assert_fails(
            loops[_i]((sg_team){n_threads}, MAX_TASKS, note_task, &(loop_record){240, 13}, &test_error),
            SG_EINVAL, "task 240.");
}
END_TEST

START_TEST(a_cancelled_loop_runs_nothing)
{
    loop_record record = {MAX_TASKS};
    atomic_bool cancel = true;
    assert_fails(loops[_i]((sg_team){4, &cancel}, MAX_TASKS, note_task, &record, &test_error), SG_ECANCELLED,
                 "cancelled");
    ck_assert_int_eq(record.n_runs[0], 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_task_runs_once, 0, SG_COUNT(loops));
    tcase_add_loop_test(tests, each_task_runs_once_when_threads_come_late, 0, SG_COUNT(loops));
    tcase_add_loop_test(tests, the_earliest_failure_is_reported, 0, SG_COUNT(loops));
    tcase_add_loop_test(tests, a_cancelled_loop_runs_nothing, 0, SG_COUNT(loops));
}
