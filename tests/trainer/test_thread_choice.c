/* The choice of threads, on a made-up clock. */
#include "boost/engine/thread_choice.h"
#include "tests/trainer/rig.h"

typedef struct {
    sg_thread_choice choice;
    uint64_t now_us;
    int n_threads;
} machine;

/* Of 1,000 rounds, those that ran on `wanted` threads. Work divides, and each further thread costs a wait. */
static int run(machine *self, uint64_t work_us, uint64_t wait_us, int wanted)
{
    int count = 0;
    for (int round = 0; round < 1000; round++) {
        count += self->n_threads == wanted;
        self->now_us += work_us / (uint64_t)self->n_threads + wait_us * (uint64_t)(self->n_threads - 1);
        self->now_us += round % 7 ? 0 : 20000; /* Another process, or a change of fits. */
        self->n_threads = sg_choose_threads(&self->choice, 8, self->now_us);
        ck_assert(self->n_threads >= 1 && self->n_threads <= 8);
    }
    return count;
}

START_TEST(it_follows_what_threads_cost)
{
    machine host = {.n_threads = 8};
    ck_assert_int_gt(run(&host, 400, 500, 1), 900);
    ck_assert_int_gt(run(&host, 400, 1, 8), 750);
    ck_assert_int_gt(run(&host, 400, 100, 2), 700);
}
END_TEST

START_TEST(long_rounds_keep_all_threads)
{
    ck_assert_int_eq(run(&(machine){.n_threads = 8}, 80000, 100, 8), 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_follows_what_threads_cost);
    tcase_add_test(tests, long_rounds_keep_all_threads);
}
