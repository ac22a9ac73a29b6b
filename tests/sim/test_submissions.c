/* Stories about what users ask of a job: shared submissions, pauses and time limits. */
#include "tests/sim/sim.h"

static const sim_job anns = {.rounds = 150, .submission = 11, .who = "ann@a"};
static const sim_job bobs = {.rounds = 150, .submission = 22, .who = "bob@b", .priority = 3};
static sim *cluster;

static uint64_t start_training(sim_job job)
{
    cluster = sim_new((sim_options){1});
    sim_add_workers(cluster, 2, (sim_worker_options){0});
    uint64_t id = sim_submit(cluster, job);
    sim_run_to_round(cluster, id, 10);
    return id;
}

static bool reply_has(sg_ClusterType type, uint64_t id, uint64_t submission, const char *words)
{
    SG_SCOPED(sg_buf) reply = {0};
    sg_JobRequest request = {.job = id, .from_round = UINT32_MAX, .submission = submission, .who = "eve@e"};
    assert_ok(sim_call(cluster, type, request, (sg_bytes){0}, &reply, &test_error));
    return memmem(reply.data, reply.size, words, strlen(words));
}

static void restart(void)
{
    sim_kill_coordinator(cluster, 10);
    sim_run_for(cluster, 20);
}

START_TEST(a_job_goes_on_until_its_last_submission_is_cancelled)
{
    uint64_t id = start_training(anns);
    ck_assert_uint_eq(sim_submit(cluster, bobs), id);
    restart();
    ck_assert_uint_eq(sim_summary(cluster, id).priority, 3);
    ck_assert(!reply_has(sg_ClusterType_MSG_JOB_CANCEL, id, bobs.submission, "\"cancelled\""));
    restart();
    ck_assert(reply_has(sg_ClusterType_MSG_JOB_SHOW, id, bobs.submission, "\"cancelled\""));
    ck_assert(!reply_has(sg_ClusterType_MSG_JOB_SHOW, id, anns.submission, "\"cancelled\""));
    ck_assert_uint_eq(sim_summary(cluster, id).priority, 1);
    ck_assert_str_eq(sim_summary(cluster, id).submitter, "ann@a");
    sim_run_to_round(cluster, id, 30);
    ck_assert(reply_has(sg_ClusterType_MSG_JOB_CANCEL, id, _i ? anns.submission : 0, "\"cancelled\""));
    ck_assert_str_eq(sim_summary(cluster, id).cancelled_by, "eve@e");
    sim_assert_fault_free_end(cluster, sim_submit(cluster, bobs), bobs);
    sim_free(cluster);
}
END_TEST

START_TEST(many_submissions_push_out_only_the_same_users)
{
    cluster = sim_new((sim_options){1});
    uint64_t id = sim_submit(cluster, anns);
    for (sim_job again = bobs; again.submission < 200; again.submission++)
        sim_submit(cluster, again);
    ck_assert(reply_has(sg_ClusterType_MSG_JOB_SHOW, id, 0, "ann@a"));
    sim_job stranger = {.rounds = 150, .submission = 999, .who = "eve@e"};
    assert_fails(sim_try_submit(cluster, stranger, &id, &test_error), SG_ELIMIT, "64 submissions");
    sim_free(cluster);
}
END_TEST

START_TEST(a_pause_outlasts_a_restart_and_a_submission)
{
    uint64_t id = start_training(anns);
    ck_assert(reply_has(sg_ClusterType_MSG_JOB_PAUSE, id, 0, "\"paused\""));
    uint64_t n_rounds = sim_summary(cluster, id).n_rounds_done;
    if (_i)
        restart();
    sim_submit(cluster, anns);
    sim_run_for(cluster, 60 * 1000);
    ck_assert_uint_eq(sim_summary(cluster, id).n_rounds_done, n_rounds);
    ck_assert(reply_has(sg_ClusterType_MSG_JOB_SHOW, id, 0, "eve@e paused it"));
    ck_assert(!sim_has_problem(cluster, ""));
    ck_assert(!reply_has(sg_ClusterType_MSG_JOB_RESUME, id, 0, "paused"));
    sim_assert_fault_free_end(cluster, id, anns);
    sim_free(cluster);
}
END_TEST

START_TEST(a_time_limit_counts_only_the_time_with_workers)
{
    uint64_t id = start_training((sim_job){.rounds = 100000, .time_limit_ms = 4000});
    sim_run_for(cluster, 2000);
    ck_assert(reply_has(sg_ClusterType_MSG_JOB_PAUSE, id, 0, "\"paused\""));
    sim_run_for(cluster, 60 * 1000);
    restart();
    ck_assert(!reply_has(sg_ClusterType_MSG_JOB_RESUME, id, 0, "paused"));
    sim_kill_worker(cluster, 0);
    sim_kill_worker(cluster, 1);
    sim_run_for(cluster, 60 * 1000);
    uint64_t joined_ms = sim_now(cluster);
    sim_add_worker(cluster, (sim_worker_options){0});
    assert_ok(sim_finish(cluster, id, NULL, &test_error));
    ck_assert_double_eq_tol((double)(sim_now(cluster) - joined_ms), 2000, 500);
    restart();
    sg_job_status status = sim_summary(cluster, id);
    ck_assert(status.has_timed_out && strstr(status.warning, "the time limit of 4 s ended the job"));
    ck_assert_double_eq_tol(status.running_s, 4.1, 0.101);
    sim_free(cluster);
}
END_TEST

START_TEST(the_last_job_to_end_heads_the_past_ones)
{
    cluster = sim_new((sim_options){1});
    uint64_t id = sim_submit(cluster, anns);
    for (int64_t seed = 1; seed <= 7; seed++)
        reply_has(sg_ClusterType_MSG_JOB_CANCEL, sim_submit(cluster, (sim_job){.seed = seed}), 0, "");
    reply_has(sg_ClusterType_MSG_JOB_CANCEL, id, 0, "");
    restart();
    json_auto_t *status = sg_coordinator_status(sim_core(cluster));
    const json_t *first = json_array_get(json_object_get(status, "past_jobs"), 0);
    ck_assert_pstr_eq(json_string_value(json_object_get(first, "submitter")), "ann@a");
    sim_free(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_job_goes_on_until_its_last_submission_is_cancelled, 0, 2);
    tcase_add_test(tests, many_submissions_push_out_only_the_same_users);
    tcase_add_loop_test(tests, a_pause_outlasts_a_restart_and_a_submission, 0, 2);
    tcase_add_test(tests, a_time_limit_counts_only_the_time_with_workers);
    tcase_add_test(tests, the_last_job_to_end_heads_the_past_ones);
}
