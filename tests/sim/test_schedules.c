/* Random fault schedules. SG_SIM_SCHEDULES sets how many and SG_SIM_FIRST_SEED where they start, so a failure
 * is replayed with its seed and 1. SG_SIM_GARBLED is the number of runs with garbled messages. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/sim/sim.h"

static const sg_job_type *job_type; /* Of the running test. */

typedef struct {
    sg_error error;
    uint64_t trace;
} outcome;

static uint64_t setting(const char *name, uint64_t fallback)
{
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : fallback;
}

/* Each kind of fault is absent from some schedules and frequent in others. */
static double random_rate(test_random *random, double greatest)
{
    return random_below(random, 3) ? greatest * random_unit(random) : 0;
}

/* `length` is that of the work, in short jobs. The faults are spread over all of it. */
static sim *random_cluster(uint64_t seed, sim_bug bug, uint64_t length, sim_job *job)
{
    test_random random = {~seed};
    sg_coordinator_settings settings = {.lease_s = 0.6, .max_shard_kills = 1000};
    settings.checkpoint_s = 0.001 + 0.1 * random_unit(&random);
    /* The data is so small that reducers would seldom pay. */
    settings.n_reducers = (int64_t)random_below(&random, 5);
    sim *cluster = sim_new((sim_options){seed, settings, .bug = bug, .job_type = job_type});
    *job = (sim_job){.n_holders = random_below(&random, 5) ? 0 : SIM_N_PARTS, .type = job_type};
    int n_workers = (job->n_holders ? SIM_N_PARTS : 1) + (int)random_below(&random, job->n_holders ? 2 : 6);
    if (seed % 40 == 0)
        n_workers = SIM_MAX_WORKERS;
    for (int i = 0; i < n_workers; i++) {
        sim_worker_options worker = {.part = job->n_holders ? 1 + i % SIM_N_PARTS : 0};
        worker.shard_ms = 1 + random_below(&random, 4 * length);
        worker.has_no_files = random_below(&random, 4) == 0;
        worker.restart_ms = 1 + random_below(&random, 1000);
        sim_add_worker(cluster, worker);
    }
    sim_faults faults = {.message_budget = 200 * length,
                         .process_budget = 1 + random_below(&random, 12 * length)};
    double *rates[] = {
        &faults.drop,          &faults.duplicate,       &faults.delay,           &faults.outlive_connection,
        &faults.process_fault, &faults.crash_at_commit, &faults.slow_computation};
    for (size_t i = 0; i < SG_COUNT(rates); i++)
        *rates[i] = random_rate(&random, 0.2);
    faults.process_fault /= (double)length;
    sim_set_faults(cluster, faults);
    return cluster;
}

/* As a user would: submits the job again after a full disk, a loss or a superseded coordinator. */
static sg_status train(sim *cluster, sim_job job, sg_buf *model, sg_error *err)
{
    for (;; sim_run_for(cluster, 100)) {
        uint64_t id;
        sg_status rc = sim_try_submit(cluster, job, &id, err);
        if (rc == SG_OK)
            rc = sim_finish(cluster, id, model, err);
        if (rc == SG_ESUPERSEDED)
            sim_put_right(cluster);
        else if (rc != SG_EIO && rc != SG_ELOST)
            return rc;
    }
}

static outcome run_schedule(uint64_t seed, sim_bug bug, const sg_buf *wanted)
{
    sim_job job;
    sim *cluster = random_cluster(seed, bug, 1, &job);
    outcome result = {0};
    sg_buf model = {0};
    sg_status rc = train(cluster, job, &model, &result.error);
    if (rc == SG_OK && sg_bytes_compare(sg_buf_bytes(&model), sg_buf_bytes(wanted)))
        rc = sg_fail(&result.error, SG_ECORRUPT, "the model is not the fault-free one");
    if (rc != SG_OK && bug == SIM_NO_BUG)
        fputs(sim_log(cluster), stderr);
    result.error.status = rc;
    result.trace = sim_trace(cluster);
    sg_buf_release(&model);
    sim_free(cluster);
    return result;
}

START_TEST(every_schedule_ends_in_the_fault_free_model)
{
    job_type = _i ? &sim_kmeans_job : NULL;
    sg_buf wanted = sim_fault_free_model((sim_job){.type = job_type});
    uint64_t first = setting("SG_SIM_FIRST_SEED", 1), count = setting("SG_SIM_SCHEDULES", 200);
    for (uint64_t seed = first; seed < first + count; seed++) {
        outcome result = run_schedule(seed, SIM_NO_BUG, &wanted);
        ck_assert_msg(result.error.status == SG_OK, "seed %" PRIu64 ": %s", seed, result.error.message);
    }
    sg_buf_release(&wanted);
    job_type = NULL;
}
END_TEST

/* Submits the jobs at different times, then follows each. A loss takes them all, so all are submitted again.
 */
static sg_status train_together(sim *cluster, const sim_job *jobs, size_t n_jobs, const sg_buf *wanted,
                                test_random *random, sg_error *err)
{
    for (size_t i = 0; i < n_jobs; i++) {
        sg_status rc = sim_try_submit(cluster, jobs[i], &(uint64_t){0}, err);
        if (rc != SG_OK && rc != SG_EIO && rc != SG_ELOST && rc != SG_ESUPERSEDED)
            return rc;
        sim_run_for(cluster, random_below(random, 2) ? 0 : random_below(random, 1500));
    }
    for (size_t i = 0; i < n_jobs; i++) {
        SG_SCOPED(sg_buf) model = {0};
        SG_TRY(train(cluster, jobs[i], &model, err));
        if (sg_bytes_compare(sg_buf_bytes(&model), sg_buf_bytes(&wanted[i])))
            return sg_fail(err, SG_ECORRUPT, "the model of job %zu is not the one that it has alone", i);
    }
    return SG_OK;
}

START_TEST(many_jobs_at_once_each_end_in_their_own_model)
{
    enum { N_JOBS = 6 };
    static const int64_t rounds[N_JOBS] = {40, 3, 25, 2, 8, 30}; /* The long ones outlast a turn. */
    sg_buf wanted[N_JOBS];
    for (size_t i = 0; i < N_JOBS; i++)
        wanted[i] = sim_fault_free_model((sim_job){rounds[i], (int64_t)i});
    uint64_t first = setting("SG_SIM_FIRST_SEED", 1), count = setting("SG_SIM_SCHEDULES", 60);
    for (uint64_t seed = first; seed < first + count; seed++) {
        test_random random = {seed};
        sim_job first_job, jobs[N_JOBS];
        sim *cluster = random_cluster(seed, SIM_NO_BUG, 8, &first_job);
        for (size_t i = 0; i < N_JOBS; i++)
            jobs[i] = (sim_job){rounds[i], (int64_t)i, random_below(&random, 2) ? first_job.n_holders : 0,
                                .priority = 1 + (uint32_t)random_below(&random, 3)};
        sg_status rc = train_together(cluster, jobs, 2 + random_below(&random, N_JOBS - 1), wanted, &random,
                                      &test_error);
        if (rc != SG_OK)
            fputs(sim_log(cluster), stderr);
        ck_assert_msg(rc == SG_OK, "seed %" PRIu64 ": %s", seed, test_error.message);
        sim_free(cluster);
    }
    for (size_t i = 0; i < N_JOBS; i++)
        sg_buf_release(&wanted[i]);
}
END_TEST

/* Against the same rounds done in one plain loop, whose sums are rounded at each row. */
START_TEST(kmeans_finds_the_centres_of_a_plain_loop)
{
    sg_buf result = sim_fault_free_model((sim_job){.type = &sim_kmeans_job});
    ck_assert_uint_eq(result.size, 5 * sizeof(sim_centres));
    sim_centres centres = sim_first_centres, found;
    for (size_t at = 0; at < result.size; at += sizeof found) {
        double sums[SIM_N_CENTRES][3] = {0};
        for (int i = 0; i < SIM_N_FILES; i++) {
            FILE *file = fopen(sim_file(i), "re");
            char line[100];
            for (bool is_header = true; fgets(line, sizeof line, file); is_header = false) {
                double a = strtod(line, NULL), y = strtod(strrchr(line, ',') + 1, NULL);
                double *sum = sums[sim_nearest_centre(&centres, a, y)];
                sum[0] += a;
                sum[1] += y;
                sum[2] += !is_header;
            }
            fclose(file);
        }
        memcpy(&found, result.data + at, sizeof found);
        for (size_t k = 0; k < SIM_N_CENTRES; k++) {
            for (size_t i = 0; i < SIM_N_DIMENSIONS; i++) {
                centres.at[k][i] = sums[k][i] / sums[k][2];
                ck_assert_double_eq_tol(found.at[k][i], centres.at[k][i], 1e-9);
            }
        }
    }
    sg_buf_release(&result);
}
END_TEST

START_TEST(a_seed_gives_one_run)
{
    sg_buf wanted = sim_fault_free_model((sim_job){0});
    uint64_t last_trace = 0;
    for (uint64_t seed = 1; seed <= 15; seed++) {
        uint64_t trace = run_schedule(seed, SIM_NO_BUG, &wanted).trace;
        ck_assert_uint_eq(run_schedule(seed, SIM_NO_BUG, &wanted).trace, trace);
        ck_assert_uint_ne(trace, last_trace);
        last_trace = trace;
    }
    sg_buf_release(&wanted);
}
END_TEST

static const struct {
    sim_bug bug;
    const char *complaint;
} planted[] = {{SIM_BUG_NO_DEDUPLICATION, "counted twice"},
               {SIM_BUG_NO_STAMP_CHECK, "stale partial"},
               {SIM_BUG_NO_FENCING, "not fenced"},
               {SIM_BUG_REDUCERS_COUNT_TWICE, "a worker twice"}};

START_TEST(a_planted_bug_is_caught)
{
    sg_buf wanted = sim_fault_free_model((sim_job){0});
    int n_caught = 0;
    for (uint64_t seed = 1; seed <= 30; seed++)
        n_caught +=
            strstr(run_schedule(seed, planted[_i].bug, &wanted).error.message, planted[_i].complaint) != NULL;
    printf("planted bug %d: caught in %d of 30 schedules\n", _i, n_caught);
    ck_assert_int_ge(n_caught, 5);
    sg_buf_release(&wanted);
}
END_TEST

/* The transport's checksum keeps damage out, so this stands for a peer with a bug. The job may end in any
 * way, or not at all; but nothing may crash, and the coordinator must go on answering. */
START_TEST(garbled_messages_crash_nothing)
{
    uint64_t first = setting("SG_SIM_FIRST_SEED", 1), count = setting("SG_SIM_GARBLED", 100);
    for (uint64_t seed = first; seed < first + count; seed++) {
        sim *cluster = sim_new((sim_options){seed, {.n_reducers = (int64_t)seed % 3}});
        sim_job job = {.n_holders = seed % 4 ? 0 : SIM_N_PARTS};
        for (int i = 0; i < SIM_N_PARTS; i++)
            sim_add_worker(cluster,
                           (sim_worker_options){.part = job.n_holders ? i + 1 : 0, .has_no_files = i == 0});
        sim_submit(cluster, job);
        sim_run_for(cluster, seed % 2 ? 0 : 250 + seed % 200);
        sim_garble(cluster, 1 + seed % 10);
        sim_run_for(cluster, 2000);
        assert_ok(sim_call(cluster, sg_ClusterType_MSG_STATUS, (sg_JobRequest){0}, (sg_bytes){0}, NULL,
                           &test_error));
        sim_free(cluster);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_schedule_ends_in_the_fault_free_model, 0, 2);
    tcase_add_test(tests, many_jobs_at_once_each_end_in_their_own_model);
    tcase_add_test(tests, kmeans_finds_the_centres_of_a_plain_loop);
    tcase_add_test(tests, a_seed_gives_one_run);
    tcase_add_loop_test(tests, a_planted_bug_is_caught, 0, SG_COUNT(planted));
    tcase_add_test(tests, garbled_messages_crash_nothing);
}
