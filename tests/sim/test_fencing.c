/* Stories about restores, and about coordinators that are started on the wrong store. */
#include "tests/sim/sim.h"

static const sim_job long_job = {.rounds = 150}, short_job = {.seed = 7};
static sim *cluster;
static uint64_t id;

/* The backup lacks the second job, which the client has seen acknowledged. That one waits for a holder, and
 * so takes no worker. */
static void train_past_a_backup(int n_workers)
{
    cluster = sim_new((sim_options){1, {.checkpoint_s = 0.01}});
    sim_add_workers(cluster, n_workers, (sim_worker_options){0});
    id = sim_submit(cluster, long_job);
    sim_run_for(cluster, 500);
    sim_back_up(cluster);
    sim_submit(cluster, (sim_job){.n_holders = 1});
    sim_run_for(cluster, 100);
}

static sg_status show(void)
{
    return sim_call(cluster, sg_ClusterType_MSG_JOB_SHOW, (sg_JobRequest){.job = id}, (sg_bytes){0}, NULL,
                    &test_error);
}

static void end_as_if_undisturbed(void)
{
    sim_assert_fault_free_end(cluster, id, long_job);
    ck_assert(!sim_has_problem(cluster, ""));
    sim_free(cluster);
}

START_TEST(a_client_is_told_of_a_restore_once_and_workers_keep_their_shards)
{
    train_past_a_backup(2);
    sim_restore(cluster, 10);
    assert_fails(show(), SG_ELOST, "all that was acknowledged after 1970-01-01 00:00:00 UTC is lost");
    assert_ok(show());
    ck_assert_uint_eq(sg_coordinator_n_jobs(sim_core(cluster)), 1);
    sim_run_to_round(cluster, id, 100);
    ck_assert_uint_eq(sim_n_loads(cluster), SIM_N_FILES);
    end_as_if_undisturbed();
}
END_TEST

/* It learns from a worker, or from the client. */
START_TEST(the_old_coordinator_stops_and_stays_stopped_until_it_is_promoted)
{
    train_past_a_backup(_i);
    sim_restore(cluster, 10);
    sim_run_for(cluster, 500);
    assert_fails(show(), SG_ELOST, "restored");
    sim_start_on(cluster, SIM_OLD, 10);
    if (!_i)
        assert_fails(show(), SG_ESUPERSEDED, "restored elsewhere");
    sim_run_for(cluster, 1000);
    ck_assert(sim_has_problem(cluster, "superseded"));
    sim_kill_worker(cluster, 0);
    sim_kill_coordinator(cluster, 10);
    sim_add_worker(cluster, (sim_worker_options){0});
    uint64_t n_loads = sim_n_loads(cluster);
    sim_run_for(cluster, 30 * 1000);
    ck_assert(sim_has_problem(cluster, "statgrove store promote"));
    ck_assert_uint_eq(sim_n_loads(cluster), n_loads);
    sim_promote(cluster, 10);
    assert_fails(show(), SG_ELOST, "restored");
    end_as_if_undisturbed();
}
END_TEST

/* Workers that are started with the copy train for it until one, or the client, knows better. */
START_TEST(an_outdated_copy_stops_and_the_original_goes_on)
{
    train_past_a_backup(_i);
    sim_start_on(cluster, SIM_COPY, 10);
    sim_add_workers(cluster, 2, (sim_worker_options){0});
    sim_run_for(cluster, 1000);
    ck_assert(sim_has_problem(cluster, "outdated copy") == (_i > 0));
    assert_fails(show(), SG_ESUPERSEDED, "outdated copy");
    sim_run_for(cluster, 500);
    sim_start_on(cluster, SIM_LATEST, 10);
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_promoted_copy_dates_the_loss_from_when_it_was_made)
{
    train_past_a_backup(0);
    sim_kill_coordinator(cluster, 10);
    sim_back_up(cluster);
    sim_run_for(cluster, 60 * 1000);
    sim_submit(cluster, (sim_job){.seed = 8});
    sim_start_on(cluster, SIM_COPY, 60 * 1000);
    assert_fails(show(), SG_ESUPERSEDED, "as late as 1970-01-01 00:01:00");
    sim_promote(cluster, 10);
    assert_fails(show(), SG_ELOST, "acknowledged after 1970-01-01 00:00:00");
    sim_free(cluster);
}
END_TEST

START_TEST(a_new_cluster_is_not_stopped_and_does_not_make_peers_forget_the_old_one)
{
    train_past_a_backup(2);
    sim_restore(cluster, 10);
    assert_fails(show(), SG_ELOST, "restored");
    sim_start_on(cluster, SIM_UNRELATED, 10);
    assert_fails(show(), SG_ELOST, "another store");
    sim_assert_fault_free_end(cluster, sim_submit(cluster, short_job), short_job);
    sim_start_on(cluster, SIM_OLD, 10);
    sim_run_for(cluster, 1000);
    ck_assert(sim_has_problem(cluster, "restored elsewhere"));
    sim_start_on(cluster, SIM_LATEST, 10);
    assert_fails(show(), SG_ELOST, "another store");
    end_as_if_undisturbed();
}
END_TEST

START_TEST(a_coordinator_stops_even_if_it_cannot_record_that)
{
    train_past_a_backup(2);
    sim_start_on(cluster, SIM_COPY, 10);
    sim_fill_disk(cluster, 60 * 1000);
    assert_fails(show(), SG_ESUPERSEDED, "outdated copy");
    sim_free(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_client_is_told_of_a_restore_once_and_workers_keep_their_shards);
    tcase_add_loop_test(tests, the_old_coordinator_stops_and_stays_stopped_until_it_is_promoted, 0, 2);
    tcase_add_loop_test(tests, an_outdated_copy_stops_and_the_original_goes_on, 0, 2);
    tcase_add_test(tests, a_promoted_copy_dates_the_loss_from_when_it_was_made);
    tcase_add_test(tests, a_new_cluster_is_not_stopped_and_does_not_make_peers_forget_the_old_one);
    tcase_add_test(tests, a_coordinator_stops_even_if_it_cannot_record_that);
}
