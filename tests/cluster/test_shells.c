/* The real shells, sockets and store, with workers on threads of this process, where sanitizers see them all.
 */
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include <statgrove/worker.h>

#include "boost/job.h"
#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/thread.h"
#include "coordinator/server.h"
#include "job/fingerprint.h"
#include "tests/support/test.h"

enum { N_ROWS = 3000, N_COLUMNS = 6, N_ROUNDS = 40, DEADLINE_MS = 200 * 1000 };

static float features[N_ROWS][N_COLUMNS], labels[N_ROWS];
static char endpoint[PATH_MAX];

typedef struct {
    sg_worker *worker;
    pthread_t thread;
    sg_status status;
} worker_thread;

static sg_table *rows(size_t first, size_t count)
{
    test_random random = {3};
    bool is_filled = labels[0] != 0;
    for (size_t row = 0; row < N_ROWS && !is_filled; row++) {
        for (size_t column = 0; column < N_COLUMNS; column++)
            features[row][column] = (float)random_unit(&random);
        labels[row] = features[row][0] * features[row][1] + (float)random_unit(&random) + 1;
    }
    sg_table *table;
    assert_ok(sg_table_from_dense(features[first], SG_FLOAT32, count, N_COLUMNS, sizeof *features,
                                  sizeof(float), &table, &test_error));
    assert_ok(sg_table_set_labels(table, &labels[first], SG_FLOAT32, &test_error));
    return table;
}

/* On the table, or else on what two workers hold. */
static sg_job_spec *job_on(const sg_table *table)
{
    sg_job_spec *spec;
    assert_ok(sg_job_spec_new(&sg_boost_job, &spec, &test_error));
    assert_ok(table ? sg_job_spec_add_table(spec, "train", table, 1, &test_error)
                    : sg_job_spec_add_set(spec, "train", &test_error));
    spec->n_holders = table ? 0 : 2;
    sg_boost_params(spec)->rounds = N_ROUNDS;
    sg_boost_params(spec)->subsample = 0.7;
    assert_ok(sg_job_identify(spec, &test_error));
    return spec;
}

static sg_server *open_server(const char *data_root)
{
    snprintf(endpoint, sizeof endpoint, "ipc://%s", test_path("socket"));
    sg_net_settings net = {.endpoint = endpoint};
    sg_server_config config = {.job_type = &sg_boost_job,
                               .listen = &net,
                               .state_folder = test_path("state"),
                               .data_roots = {(char **)&data_root, data_root != NULL}};
    config.settings.checkpoint_s = 0.01;
    sg_server *server;
    assert_ok(sg_server_open(&config, &server, &test_error));
    return server;
}

static void *work(void *context)
{
    worker_thread *running = context;
    running->status = sg_worker_run(running->worker, NULL);
    return NULL;
}

static void start_worker(worker_thread *running, sg_worker_options options)
{
    options.coordinator = endpoint;
    assert_ok(sg_worker_open(&options, &running->worker, &test_error));
    assert_ok(sg_thread_start(&running->thread, work, running, &test_error));
}

static void stop_worker(worker_thread *running)
{
    sg_worker_stop(running->worker);
    pthread_join(running->thread, NULL);
    ck_assert_int_eq(running->status, SG_OK);
    sg_worker_close(running->worker);
}

static void run_to_round(sg_server *server, uint64_t id, uint64_t round)
{
    sg_job_status status = {0};
    uint64_t deadline_ms = sg_now_ms() + DEADLINE_MS;
    while (status.n_rounds_done < round || (round == N_ROUNDS && status.state != SG_JOB_SUCCEEDED)) {
        if (sg_server_turn(server, NULL, 0, 100, &test_error) != SG_OK ||
            sg_coordinator_job_summary(sg_server_core(server), id, &status, &test_error) != SG_OK)
            ck_abort_msg("%s", test_error.message);
        if (status.state == SG_JOB_FAILED || sg_now_ms() > deadline_ms)
            ck_abort_msg("failed with '%s', waiting for '%s'", status.failure.message, status.waiting_for);
    }
}

static uint64_t model_hash(sg_server *server, uint64_t id)
{
    run_to_round(server, id, N_ROUNDS);
    sg_buf model = {0};
    assert_ok(sg_coordinator_job_result(sg_server_core(server), id, &model, &test_error));
    uint64_t hash = sg_hash(0, sg_buf_bytes(&model));
    sg_buf_release(&model);
    return hash;
}

START_TEST(halves_in_two_workers_give_the_model_of_the_whole_through_a_drain_and_a_restart)
{
    const sg_table *tables[] = {rows(0, N_ROWS), rows(0, 1000), rows(1000, N_ROWS - 1000)};
    sg_job_spec *whole = job_on(tables[0]), *held = job_on(NULL);
    sg_worker_options first = {.n_threads = 1, .tables = &tables[1], .n_tables = 1, .part = "a"};
    sg_worker_options second = {.n_threads = 2, .tables = &tables[2], .n_tables = 1, .part = "b"};
    sg_server *server = open_server(NULL);
    worker_thread workers[2];
    start_worker(&workers[1], second);
    start_worker(&workers[0], first);

    uint64_t id;
    assert_ok(sg_coordinator_submit(sg_server_core(server), whole, &id, &test_error));
    uint64_t wanted = model_hash(server, id); /* The arrays are shipped. */

    assert_ok(sg_coordinator_submit(sg_server_core(server), held, &id, &test_error));
    run_to_round(server, id, 5);
    stop_worker(&workers[0]);
    start_worker(&workers[0], first);
    run_to_round(server, id, 15);
    assert_ok(sg_server_checkpoint(server, &test_error));
    sg_server_close(server);
    server = open_server(NULL);
    sg_job_status status;
    assert_ok(sg_coordinator_job_summary(sg_server_core(server), id, &status, &test_error));
    ck_assert_uint_ge(status.n_rounds_durable, 15);
    ck_assert_uint_eq(model_hash(server, id), wanted);

    sg_server_close(server);
    stop_worker(&workers[0]);
    stop_worker(&workers[1]);
    sg_job_spec_free(whole);
    sg_job_spec_free(held);
    for (size_t i = 0; i < SG_COUNT(tables); i++)
        sg_table_free((sg_table *)tables[i]);
}
END_TEST

static sg_job_spec *job_on_file(const char *name)
{
    const char *path = test_path(name);
    sg_table *table;
    assert_ok(sg_table_from_files(&path, 1, &table, &test_error));
    assert_ok(sg_table_set_option(table, "label", "y", &test_error));
    sg_job_spec *spec = job_on(table);
    sg_table_free(table);
    return spec;
}

static const char *const outside[] = {"root-too/rows.csv", "root/../root-too/rows.csv", "root/link.csv"};

START_TEST(a_job_reads_only_under_the_data_root)
{
    const char *text = "x,y\n1,0.5\n2,1.5\n3,2.5\n";
    assert_ok(sg_folder_make(test_path("root"), 0700, &test_error));
    assert_ok(sg_folder_make(test_path("root-too"), 0700, &test_error));
    const char *inside = test_file("root/rows.csv", text), *secret = test_file("root-too/rows.csv", text);
    ck_assert_int_eq(symlink(secret, test_path("root/link.csv")), 0);
    sg_server *server = open_server(test_path("root"));
    /* The last is a file that turns into a link while its job is queued. */
    sg_job_spec *spec = job_on_file(_i < (int)SG_COUNT(outside) ? outside[_i] : "root/rows.csv");
    sg_job_status status = {0};
    assert_ok(sg_coordinator_submit(sg_server_core(server), spec, &status.id, &test_error));
    ck_assert_int_eq(rename(test_path("root/link.csv"), inside), 0);
    while (!sg_job_is_over(status.state)) {
        assert_ok(sg_server_turn(server, NULL, 0, 100, &test_error));
        assert_ok(sg_coordinator_job_summary(sg_server_core(server), status.id, &status, &test_error));
    }
    assert_fails(sg_job_outcome(&status, &test_error), SG_EAUTH, "--data-root");
    sg_server_close(server);
    sg_job_spec_free(spec);
}
END_TEST

static sem_t has_reported;
static atomic_bool awaits_report;
static atomic_int n_waits;

static sg_status start_observing(void *context, sg_error *err)
{
    (void)context, (void)err;
    return SG_OK;
}

static void take_report(void *context, json_t *report)
{
    (void)context;
    json_decref(report);
    if (atomic_exchange(&awaits_report, false))
        sem_post(&has_reported);
}

/* Only the loop makes reports, so a loop that waited for this step would never end. */
static sg_status advance_after_a_report(sg_trainer *trainer, sg_step *step, sg_error *err)
{
    if (sg_boost_job.trainer.progress(trainer).n_rounds_done == 3 && !n_waits++) {
        awaits_report = true;
        sem_wait(&has_reported);
    }
    return sg_boost_job.trainer.advance(trainer, step, err);
}

START_TEST(the_loop_goes_on_during_a_computation)
{
    sg_job_type slow = sg_boost_job;
    slow.trainer.advance = advance_after_a_report;
    sem_init(&has_reported, 0, 0);
    snprintf(endpoint, sizeof endpoint, "ipc://%s", test_path("socket"));
    sg_server_config config = {.job_type = &slow,
                               .listen = &(sg_net_settings){.endpoint = endpoint},
                               .observer = &(sg_observer){start_observing, take_report}};
    sg_server *server;
    assert_ok(sg_server_open(&config, &server, &test_error));
    worker_thread worker;
    start_worker(&worker, (sg_worker_options){.n_threads = 1});
    sg_table *table = rows(0, N_ROWS);
    sg_job_spec *spec = job_on(table);
    uint64_t id;
    assert_ok(sg_coordinator_submit(sg_server_core(server), spec, &id, &test_error));
    run_to_round(server, id, N_ROUNDS);
    ck_assert_int_gt(n_waits, 0);
    sg_server_close(server);
    stop_worker(&worker);
    sg_job_spec_free(spec);
    sg_table_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, halves_in_two_workers_give_the_model_of_the_whole_through_a_drain_and_a_restart);
    tcase_add_test(tests, the_loop_goes_on_during_a_computation);
    tcase_add_loop_test(tests, a_job_reads_only_under_the_data_root, 0, SG_COUNT(outside) + 1);
}
