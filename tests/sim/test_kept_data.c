/* Stories about the data that workers keep from one job to the next. */
#include "tests/sim/sim.h"

static void run_job(sim *cluster, sim_job job)
{
    sim_assert_fault_free_end(cluster, sim_submit(cluster, job), job);
}

START_TEST(later_jobs_load_nothing_until_the_data_has_expired)
{
    sim *cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, (sim_worker_options){.has_no_files = _i});
    for (int seed = 0; seed < 3; seed++) {
        run_job(cluster, (sim_job){.seed = seed});
        sim_run_for(cluster, SIM_KEEP_MS / 2);
    }
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES);
    sim_run_for(cluster, SIM_KEEP_MS);
    run_job(cluster, (sim_job){.seed = 3});
    ck_assert_uint_eq(sim_n_loads(cluster), 2 * SIM_N_FILES);
    sim_free(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, later_jobs_load_nothing_until_the_data_has_expired, 0, 2);
}
