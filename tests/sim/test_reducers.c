/* Stories about workers that reduce for each other, and about links between them that fail. */
#include "tests/sim/sim.h"

enum { N_WORKERS = 4, LEASE_MS = 6000 };

static const sim_job job = {.rounds = 3000};
static sim *cluster;

static uint64_t start_training(int64_t n_reducers, sim_worker_options first)
{
    cluster = sim_new((sim_options){1, {.n_reducers = n_reducers}});
    sim_add_worker(cluster, first);
    sim_add_workers(cluster, N_WORKERS - 1, (sim_worker_options){0});
    uint64_t id = sim_submit(cluster, job);
    sim_run_for(cluster, 1000);
    return id;
}

/* A number or a flag of the status's section on reducers. */
static int64_t shown(const char *name)
{
    json_t *status = sg_coordinator_status(sim_core(cluster));
    const json_t *value = json_object_get(json_object_get(status, "reducers"), name);
    ck_assert_ptr_nonnull(value);
    int64_t number = json_is_true(value) + json_integer_value(value);
    json_decref(status);
    return number;
}

/* Runs for a while, in which rounds must end. */
static bool uses_reducers(uint64_t id)
{
    int64_t n_steps = shown("steps");
    sim_run_to_round(cluster, id, sim_summary(cluster, id).n_rounds_done + 2);
    return shown("steps") > n_steps;
}

static void end(void)
{
    ck_assert_pstr_eq(sim_violation(cluster), NULL);
    ck_assert(!sim_has_problem(cluster, ""));
    sim_free(cluster);
}

START_TEST(a_small_job_on_few_workers_keeps_to_the_coordinator)
{
    cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, (sim_worker_options){0});
    uint64_t id = sim_submit(cluster, job);
    sim_run_to_round(cluster, id, 3);
    ck_assert(!uses_reducers(id));
    end();
}
END_TEST

START_TEST(a_reducer_that_dies_or_freezes_is_replaced)
{
    uint64_t id = start_training(2, (sim_worker_options){0});
    ck_assert(uses_reducers(id));
    _i ? sim_freeze_worker(cluster, 0, 100 * LEASE_MS) : sim_kill_worker(cluster, 0);
    sim_run_for(cluster, _i ? LEASE_MS + 1500 : 1000);
    ck_assert(uses_reducers(id));
    ck_assert_int_eq(shown("ready"), 2);
    ck_assert_int_eq(shown("unreachable"), 0);
    end();
}
END_TEST

START_TEST(a_pair_that_is_cut_off_in_silence_costs_two_leases_and_its_reducers)
{
    uint64_t id = start_training(N_WORKERS, (sim_worker_options){0}), cut_ms = sim_now(cluster);
    sim_cut_workers(cluster, 0, 1, SG_NEVER);
    uses_reducers(id);
    ck_assert_uint_lt(sim_now(cluster) - cut_ms, 2 * LEASE_MS + 2000);
    sim_run_for(cluster, 1000);
    ck_assert(uses_reducers(id));
    ck_assert(sim_log_has(cluster, "has not heard from every worker"));
    ck_assert_int_eq(shown("ready"), N_WORKERS - 2);
    int64_t n_placements = sim_counter(cluster, "placements");
    sim_run_for(cluster, 5 * LEASE_MS);
    ck_assert_int_eq(shown("unreachable"), 2);
    ck_assert_int_eq(sim_counter(cluster, "placements"), n_placements);
    end();
}
END_TEST

START_TEST(a_worker_that_reaches_no_other_sends_all_through_the_coordinator_until_it_does)
{
    uint64_t id = start_training(N_WORKERS, (sim_worker_options){0});
    for (int other = 1; other < N_WORKERS; other++)
        sim_cut_workers(cluster, 0, other, 3 * LEASE_MS);
    sim_run_for(cluster, 2 * LEASE_MS + 2000);
    ck_assert(!uses_reducers(id));
    ck_assert(shown("through_coordinator"));
    sim_run_for(cluster, 2 * LEASE_MS + 3000);
    ck_assert(uses_reducers(id));
    ck_assert(!shown("through_coordinator"));
    ck_assert_int_eq(shown("unreachable"), 0);
    end();
}
END_TEST

START_TEST(an_address_that_leads_to_another_worker_is_never_used)
{
    uint64_t id = start_training(N_WORKERS, (sim_worker_options){.advertises = 2});
    ck_assert(uses_reducers(id));
    ck_assert_int_eq(shown("ready"), N_WORKERS - 1);
    sim_run_for(cluster, 2 * LEASE_MS + 1000);
    ck_assert(sim_log_has(cluster, "cannot reach worker w0 at tcp://w1:1"));
    ck_assert_int_eq(sim_counter(cluster, "placements"), 1);
    end();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_small_job_on_few_workers_keeps_to_the_coordinator);
    tcase_add_loop_test(tests, a_reducer_that_dies_or_freezes_is_replaced, 0, 2);
    tcase_add_test(tests, a_pair_that_is_cut_off_in_silence_costs_two_leases_and_its_reducers);
    tcase_add_test(tests, a_worker_that_reaches_no_other_sends_all_through_the_coordinator_until_it_does);
    tcase_add_test(tests, an_address_that_leads_to_another_worker_is_never_used);
}
