#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/store/folder.h"
#include "tests/store/sample.h"

static sample expected;

static void put_zeros(sg_store *store, const char *key, size_t size, uint64_t ticket)
{
    sg_changes changes = {0};
    sg_buf value = {0};
    memset(sg_buf_extend(&value, size), 0, size);
    sg_changes_put_buf(&changes, sg_bytes_of_text(key), &value);
    assert_ok(sg_store_submit(store, &changes, ticket, &test_error));
}

static uint64_t await_ticket(sg_store *store, uint64_t ticket)
{
    uint64_t durable = 0;
    while (sg_store_poll(store, &durable, &test_error) != SG_OK || durable < ticket)
        ck_assert_int_eq(poll(&(struct pollfd){sg_store_fd(store), POLLIN}, 1, 60000), 1);
    return durable;
}

/* Each open also runs the page checker, which must take whatever LMDB writes. */
START_TEST(random_changes_survive_each_reopening)
{
    expected.random.seed = (uint64_t)_i;
    for (uint64_t epoch = 1; epoch <= 15; epoch++) {
        sg_store *store = open_store("state");
        ck_assert_uint_eq(sg_store_describe(store).epoch, epoch);
        ck_assert(sample_matches(&expected, store));
        for (int i = 0; i < 3; i++)
            sample_submit(&expected, store, random_below(&expected.random, i ? 30 : 1500));
        if (epoch % 2)
            await_ticket(store, expected.ticket);
        sg_store_close(store);
    }
}
END_TEST

/* Returns a process that holds the last commit until it is killed. */
static pid_t start_reader(const sg_store_folder *folder)
{
    pid_t child = fork();
    if (child == 0) {
        sg_database reader = {.mode = SG_DATABASE_READER};
        memcpy(reader.path, folder->data, PATH_MAX);
        MDB_txn *txn;
        _exit(sg_database_pin(&reader, &txn, NULL) == SG_OK ? raise(SIGSTOP) : 1);
    }
    int state;
    ck_assert(waitpid(child, &state, WUNTRACED) == child && WIFSTOPPED(state));
    return child;
}

/* A reader keeps freed pages from reuse, so their list grows into a tree with long values. */
START_TEST(a_long_list_of_free_pages_passes_the_check)
{
    sample_build(&expected, "state", 1);
    sg_database writer = {0};
    sg_store_folder folder;
    sg_audit audit = {0};
    assert_ok(sg_store_folder_init(&folder, test_path("state"), &test_error));
    assert_ok(sg_store_folder_lock(&folder, &test_error));
    assert_ok(sg_store_folder_check(&folder, &audit, &test_error));
    memcpy(writer.path, folder.data, PATH_MAX);
    writer.manifest = audit.manifest;
    pid_t reader = 0;
    for (int i = 0; i < 120; i++) {
        if (i % 60 == 0)
            reader = start_reader(&folder);
        if (i % 60 == 40)
            ck_assert(reader > 0 && kill(reader, SIGKILL) == 0 && waitpid(reader, NULL, 0) == reader);
        sg_changes changes = sample_next(&expected, i % 30 == 5 ? 3000 : 30);
        assert_ok(sg_database_commit(&writer, &changes, &test_error));
        sg_changes_release(&changes);
        assert_ok(sg_store_folder_check(&folder, &(sg_audit){0}, &test_error));
    }
    sg_database_close(&writer);
    sg_store_folder_release(&folder);
}
END_TEST

START_TEST(get_tells_absent_from_empty_and_bad_batches_change_nothing)
{
    sg_store *store = open_store("state");
    put_zeros(store, "empty", 0, 1);
    sg_changes changes = {0};
    sg_changes_put(&changes, sg_bytes_of_text("emp"), sg_bytes_of_text("x"));
    sg_changes_delete(&changes, (sg_bytes){(uint8_t[SG_MAX_KEY_SIZE + 1]){0}, SG_MAX_KEY_SIZE + 1});
    assert_fails(sg_store_submit(store, &changes, 2, &test_error), SG_ELIMIT, "1 to 500 bytes");
    assert_ok(sg_store_submit(store, &changes, 3, &test_error));
    ck_assert_uint_eq(await_ticket(store, 3), 3);
    sg_buf value = {0};
    assert_ok(sg_store_get(store, sg_bytes_of_text("empty"), &value, &test_error));
    assert_fails(sg_store_get(store, sg_bytes_of_text("emp"), &value, &test_error), SG_ENOTFOUND, "no such");
    sg_buf_release(&value);
    sg_store_close(store);
}
END_TEST

START_TEST(batches_share_commits)
{
    sg_store *store = open_store("state");
    for (int i = 0; i < 2000; i++)
        sample_submit(&expected, store, 1);
    assert_ok(sg_store_sync(store, &test_error));
    ck_assert_uint_lt(sg_store_describe(store).n_commits, 2000);
    ck_assert(sample_matches(&expected, store));
    sg_store_close(store);
}
END_TEST

START_TEST(the_map_grows)
{
    sg_store *store = open_store("state");
    put_zeros(store, "a", 1, 1);
    assert_ok(sg_store_sync(store, &test_error));
    put_zeros(store, "b", 70 << 20, 2);
    assert_ok(sg_store_sync(store, &test_error));
    sg_store_close(store);
    store = open_store("state");
    ck_assert_uint_eq(sg_store_describe(store).record_bytes, 3 + (70 << 20));
    assert_ok(sg_store_destroy(store, &test_error));
    ck_assert_int_ne(access(test_path("state"), F_OK), 0);
}
END_TEST

START_TEST(a_store_has_one_writer)
{
    sg_store *store = open_store("state"), *second;
    assert_fails(sg_store_open(test_path("state"), &second, &test_error), SG_EBUSY, "is in use");
    test_file("state/notes", "mine");
    assert_ok(sg_store_destroy(store, &test_error));
    ck_assert_int_eq(access(test_path("state/notes"), F_OK), 0);
    store = open_store("state");
    ck_assert_uint_eq(sg_store_describe(store).epoch, 1);
    sg_store_close(store);
}
END_TEST

/* The mount is in a namespace of this process alone, and ends with it. */
static bool mount_small_disk(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", test_path("disk"), "tmpfs", 0, "size=2m") == 0;
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = SG_MIN(bytes, limit.rlim_max);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

START_TEST(a_full_disk_acknowledges_nothing_and_loses_nothing)
{
    mkdir(test_path("disk"), 0700);
    bool mounted = _i == 0 && mount_small_disk();
    if (_i == 0 && !mounted)
        fputs("no tmpfs may be mounted here; a limit on file sizes stands in\n", stderr);
    if (!mounted)
        limit_files(2 << 20);
    sample_build(&expected, "disk/state", 3);
    sg_store *store = open_store("disk/state");
    put_zeros(store, "big", 3 << 20, 1);
    assert_fails(sg_store_sync(store, &test_error), SG_EIO, mounted ? "the disk is full" : "cannot write");
    sg_store_close(store);

    store = open_store("disk/state");
    ck_assert(sample_matches(&expected, store));
    put_zeros(store, "big", 3 << 20, 1);
    put_zeros(store, "small", 1, 2);
    ck_assert_int_eq(sg_store_sync(store, &test_error), SG_EIO);
    uint64_t durable;
    ck_assert_int_eq(sg_store_poll(store, &durable, &test_error), SG_EIO);
    ck_assert(durable == 0 && sample_matches(&expected, store));

    limit_files(RLIM_INFINITY);
    ck_assert(!mounted || mount("none", test_path("disk"), "tmpfs", MS_REMOUNT, "size=16m") == 0);
    await_ticket(store, 2);
    ck_assert_uint_gt(sg_store_describe(store).record_bytes, 3 << 20);
    sg_store_close(store);
    sg_store_close(open_store("disk/state"));
}
END_TEST

/* Commits until it is killed, and writes each durable ticket to the pipe. */
static pid_t start_writer(int *tickets)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        sg_store *store = open_store("state");
        do
            sample_submit(&expected, store, 40);
        while (sg_store_sync(store, NULL) == SG_OK && write(ends[1], &expected.ticket, sizeof(uint64_t)) > 0);
        _exit(1);
    }
    close(ends[1]);
    *tickets = ends[0];
    return child;
}

static uint64_t kill_writer(pid_t child, int tickets, uint64_t acknowledged)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    while (read(tickets, &acknowledged, sizeof acknowledged) > 0)
        continue;
    close(tickets);
    return acknowledged;
}

/* Replays the writer's batches until the store matches. */
static void expect_state_between(const char *name, uint64_t least, uint64_t most)
{
    sg_store *store = open_store(name);
    while (expected.ticket < least || !sample_matches(&expected, store)) {
        ck_assert_uint_lt(expected.ticket, most);
        sg_changes changes = sample_next(&expected, 40);
        sg_changes_release(&changes);
    }
    sg_store_close(store);
}

START_TEST(a_kill_at_any_time_keeps_what_was_acknowledged)
{
    test_random random = {7};
    for (int round = 0; round < 25; round++) {
        int tickets;
        pid_t child = start_writer(&tickets);
        usleep((useconds_t)random_below(&random, round < 5 ? 3000 : 30000));
        uint64_t acknowledged = kill_writer(child, tickets, expected.ticket);
        expect_state_between("state", acknowledged, acknowledged + 1);
    }
}
END_TEST

START_TEST(backups_beside_a_writer_each_hold_one_commit)
{
    int tickets;
    uint64_t before[8];
    pid_t child = start_writer(&tickets);
    const char *names[SG_COUNT(before)] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    sg_store_info info;
    for (size_t i = 0; i < SG_COUNT(before); i++) {
        ck_assert_int_eq(read(tickets, &before[i], sizeof before[i]), sizeof before[i]);
        assert_ok(sg_store_backup(test_path("state"), test_path(names[i]), &info, &test_error));
    }
    uint64_t last = kill_writer(child, tickets, before[SG_COUNT(before) - 1]);
    for (size_t i = 0; i < SG_COUNT(before); i++) {
        assert_ok(sg_store_restore(test_path("copy"), test_path(names[i]), true, &info, &test_error));
        expect_state_between("copy", before[i], last + 1);
        assert_ok(sg_store_destroy(open_store("copy"), &test_error));
    }
}
END_TEST

START_TEST(compaction_keeps_the_records_and_the_identity)
{
    sample_build(&expected, "state", 10);
    sg_store_info before, after;
    assert_ok(sg_store_verify(test_path("state"), &before, &test_error));
    assert_ok(sg_store_compact(test_path("state"), &after, &test_error));
    ck_assert(after.id == before.id && after.epoch == before.epoch && after.n_records == before.n_records);
    ck_assert_uint_lt(after.file_bytes, before.file_bytes);
    sg_store *store = open_store("state");
    ck_assert(sample_matches(&expected, store));
    sg_store_close(store);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_changes_survive_each_reopening, 0, 3);
    tcase_add_test(tests, a_long_list_of_free_pages_passes_the_check);
    tcase_add_test(tests, get_tells_absent_from_empty_and_bad_batches_change_nothing);
    tcase_add_test(tests, batches_share_commits);
    tcase_add_test(tests, the_map_grows);
    tcase_add_test(tests, a_store_has_one_writer);
    tcase_add_loop_test(tests, a_full_disk_acknowledges_nothing_and_loses_nothing, 0, 2);
    tcase_add_test(tests, a_kill_at_any_time_keeps_what_was_acknowledged);
    tcase_add_test(tests, backups_beside_a_writer_each_hold_one_commit);
    tcase_add_test(tests, compaction_keeps_the_records_and_the_identity);
}
