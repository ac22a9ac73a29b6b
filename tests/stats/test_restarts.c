/* Real processes under SIGKILL: eight clients push and another flushes, while each of them and the
 * coordinator is killed 20 times. What is flushed must be exactly what was sent.
 *
 * A client that restarts knows nothing, and sends all its shards of the round again. A ninth pusher is never
 * killed and names no shards, so only its sequence numbers keep its resends from counting twice. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/stats/samples.h"
#include "tests/support/coordinator.h"

enum { N_PUSHERS = 8, FLUSHER = N_PUSHERS, N_VICTIMS, N_KILLS = 20 };
enum { SHARDS_EACH = 12, N_SHARDS = N_PUSHERS * SHARDS_EACH, N_ROWS = 40, N_KEYS = 64 };

typedef struct {
    atomic_long n_checked, n_steady_pushes;
    atomic_bool should_stop, has_failed;
} shared_memory;

static shared_memory *shared;
static test_coordinator coordinator;
static const sg_handle sums[] = {{SG_KIND_SCALAR, "test", "plain"}, {SG_KIND_SCALAR, "test", "fixed"}};
static const sg_handle steady = {SG_KIND_SCALAR, NULL, "steady"};

/* Check's own assertions are for the test's process alone. */
static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", what, test_error.message);
    shared->has_failed = true;
    _exit(1);
}

#define REQUIRE_OK(call) require((call) == SG_OK, #call)

static sg_client *connect_client(void)
{
    sg_client *client;
    REQUIRE_OK(
        sg_client_open(&(sg_client_options){coordinator.endpoint, .timeout_s = -1}, &client, &test_error));
    return client;
}

/* Multiples of 1/1024, so that float64 sums them exactly too. */
static sg_stats rows_of(sg_pool *pool, int64_t round, uint32_t shard)
{
    test_random random = {(uint64_t)round * N_SHARDS + shard};
    sg_stats rows = consecutive_rows(pool, 0, N_ROWS, 0);
    for (size_t i = 0; i < N_ROWS; i++) {
        ((int64_t *)rows.feature_ids.data)[i] = (int64_t)random_below(&random, N_KEYS);
        ((double *)rows.gradients.data)[i] = (double)random_below(&random, 1 << 30) / 1024 - 5e5;
    }
    return rows;
}

static _Noreturn void push_rounds(uint32_t pusher)
{
    sg_client *client = connect_client();
    for (int64_t round = 0;; round++) {
        sg_summaries now;
        REQUIRE_OK(sg_client_wait(client, &(sg_wait){sums[0], SG_WAIT_STAMP, round, .timeout_s = -1}, &now,
                                  &test_error));
        round = now.items->stamp;
        sg_summaries_release(&now);
        for (uint32_t shard = pusher; shard < N_SHARDS; shard += N_PUSHERS) {
            sg_pool pool = {0};
            sg_stats rows = rows_of(&pool, round, shard);
            REQUIRE_OK(sg_client_push(
                client, &(sg_add){round, (sg_contents[]){{sums[0], &rows}, {sums[1], &rows}}, 2, &shard, 1},
                &test_error));
            sg_pool_release(&pool);
        }
        REQUIRE_OK(sg_client_sync(client, NULL, &test_error));
    }
}

static void check_round(int64_t round, const sg_summary *summary)
{
    double gradients[N_KEYS] = {0}, counts[N_KEYS] = {0};
    sg_pool pool = {0};
    for (uint32_t shard = 0; shard < N_SHARDS; shard++) {
        sg_stats rows = rows_of(&pool, round, shard);
        for (size_t i = 0; i < N_ROWS; i++) {
            gradients[((int64_t *)rows.feature_ids.data)[i]] += ((double *)rows.gradients.data)[i];
            counts[((int64_t *)rows.feature_ids.data)[i]]++;
        }
    }
    sg_pool_release(&pool);
    require(summary->stamp == round && summary->n_updates == N_SHARDS && summary->n_slots == N_KEYS,
            "wrong counts");
    for (size_t key = 0; key < N_KEYS; key++)
        require(((double *)summary->stats.gradients.data)[key] == gradients[key] &&
                    ((double *)summary->stats.hessians.data)[key] == counts[key],
                "wrong sums");
}

/* After a restart it may find that its flush has happened, and then gets that summary again. */
static _Noreturn void flush_rounds(void)
{
    sg_client *client = connect_client();
    for (int64_t round = shared->n_checked;; shared->n_checked = ++round) {
        sg_status rc = sg_client_wait(client, &(sg_wait){sums[0], SG_WAIT_SHARDS, round, N_SHARDS, -1}, NULL,
                                      &test_error);
        require(rc == SG_OK || rc == SG_ESTALE, "wait");
        sg_summaries got;
        REQUIRE_OK(sg_client_flush(client, &(sg_flush){round, round + 1, sums, 2, .may_repeat = true}, &got,
                                   &test_error));
        check_round(round, &got.items[0]);
        check_round(round, &got.items[1]);
        sg_summaries_release(&got);
    }
}

static _Noreturn void push_steadily(void)
{
    sg_client *client = connect_client();
    sg_pool pool = {0};
    sg_stats rows = consecutive_rows(&pool, 0, 3, 1);
    for (; !shared->should_stop; shared->n_steady_pushes++) {
        REQUIRE_OK(sg_client_push(client, &(sg_add){0, &(sg_contents){steady, &rows}, 1}, &test_error));
        usleep(200);
    }
    REQUIRE_OK(sg_client_close(client, &test_error));
    _exit(0);
}

static pid_t start_victim(uint32_t victim)
{
    pid_t child = fork_dependent();
    if (!child && victim == FLUSHER)
        flush_rounds();
    if (!child)
        push_rounds(victim);
    return child;
}

static void kill_victim(pid_t victim)
{
    int status;
    ck_assert_int_eq(kill(victim, SIGKILL), 0);
    ck_assert_int_eq(waitpid(victim, &status, 0), victim);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a client ended by itself");
}

static void assert_exits_cleanly(pid_t child)
{
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

/* In a child, since this process must have no ZeroMQ threads while it forks. */
static void create_accumulators(void)
{
    pid_t child = fork_dependent();
    if (child) {
        assert_exits_cleanly(child);
        return;
    }
    sg_client *client = connect_client();
    REQUIRE_OK(sg_client_create(client, &sums[0], NULL, NULL, &test_error));
    REQUIRE_OK(sg_client_create(client, &sums[1], &(sg_accumulator_settings){.fraction_bits = 48}, NULL,
                                &test_error));
    REQUIRE_OK(sg_client_create(client, &steady, NULL, NULL, &test_error));
    _exit(0);
}

static void await_a_round(void)
{
    for (long before = shared->n_checked; shared->n_checked == before && !shared->has_failed;)
        usleep(1000);
    ck_assert(!shared->has_failed);
}

START_TEST(flushed_sums_equal_what_was_sent)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(shared, MAP_FAILED);
    coordinator_start(&coordinator);
    create_accumulators();
    pid_t victims[N_VICTIMS], survivor = fork_dependent();
    if (!survivor)
        push_steadily();
    for (uint32_t i = 0; i < N_VICTIMS; i++)
        victims[i] = start_victim(i);

    test_random random = {11};
    for (int i = 0; i < N_KILLS; i++) {
        await_a_round();
        uint32_t first = (uint32_t)random_below(&random, N_VICTIMS),
                 coordinator_turn = (uint32_t)random_below(&random, N_VICTIMS);
        for (uint32_t turn = 0; turn < N_VICTIMS; turn++) {
            uint32_t victim = (first + turn) % N_VICTIMS;
            usleep((useconds_t)random_below(&random, 8000));
            if (turn == coordinator_turn) {
                coordinator_kill(&coordinator);
                coordinator_start(&coordinator);
            }
            kill_victim(victims[victim]);
            victims[victim] = start_victim(victim);
        }
    }
    await_a_round();
    await_a_round();
    shared->should_stop = true;
    assert_exits_cleanly(survivor);
    for (uint32_t i = 0; i < N_VICTIMS; i++)
        kill_victim(victims[i]);
    coordinator_kill(&coordinator);
    coordinator_start(&coordinator);

    sg_client *client = coordinator_client(&coordinator);
    assert_state(client, &steady, 0, shared->n_steady_pushes, 3, 3.0 * (double)shared->n_steady_pushes);
    printf("%ld rounds and %ld unnamed pushes were exact\n", (long)shared->n_checked,
           (long)shared->n_steady_pushes);
    assert_ok(sg_client_close(client, &test_error));
    coordinator_stop(&coordinator);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, flushed_sums_equal_what_was_sent);
}
