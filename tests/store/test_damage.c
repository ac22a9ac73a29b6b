#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "coordinator/store/database.h"
#include "tests/store/sample.h"

enum { PAGE_SIZE = 4096 };

static sample expected;

static void expect_damage(const char *words)
{
    sg_store *store;
    assert_fails(sg_store_verify(test_path("state"), &(sg_store_info){0}, &test_error), SG_ECORRUPT, words);
    assert_fails(sg_store_open(test_path("state"), &store, &test_error), SG_ECORRUPT, words);
}

/* Many blows aim at the starts of pages and at the two headers, where LMDB keeps what it follows blindly. */
static void damage(sg_buf *file, test_random *random)
{
    size_t page = random_below(random, file->size / PAGE_SIZE) * PAGE_SIZE;
    size_t at = random_below(random, file->size - 64);
    switch (random_below(random, 8)) {
    case 0:
        file->size = random_below(random, 2) ? page : at;
        break;
    case 1:
        memset(file->data + page, 0, PAGE_SIZE);
        break;
    case 2:
        memmove(file->data + page, file->data + at / PAGE_SIZE * PAGE_SIZE, PAGE_SIZE);
        break;
    case 3:
        file->data[page % (2 * PAGE_SIZE) + at % 152] ^= 1 << random_below(random, 8);
        break;
    case 4:
    case 5:
        file->data[page + at % 32] ^= 1 << random_below(random, 8);
        break;
    default:
        for (size_t i = 0; i < 64; i++)
            file->data[at + i] = (uint8_t)random_bits(random);
    }
}

/* A store that opens must hold the right records, and must still hold them after more commits. */
static bool opens_unharmed(void)
{
    sg_store *store;
    sg_status verdict = sg_store_verify(test_path("state"), &(sg_store_info){0}, &test_error);
    ck_assert_int_eq(sg_store_open(test_path("state"), &store, &test_error), verdict);
    if (verdict != SG_OK) {
        assert_fails(verdict, SG_ECORRUPT, "is damaged");
        return false;
    }
    ck_assert(sample_matches(&expected, store));
    sample later = expected;
    sample_submit(&later, store, 200);
    sg_store_close(store);
    store = open_store("state");
    ck_assert(sample_matches(&later, store));
    sg_store_close(store);
    return true;
}

START_TEST(random_damage_is_reported_or_harmless)
{
    sample_build(&expected, "state", 4);
    sg_buf data = read_whole("state/data.mdb"), marker = read_whole("state/marker"), copy = {0};
    const char *wanted = getenv("SG_DAMAGE_TRIALS");
    long n_trials = wanted ? strtol(wanted, NULL, 10) : 200, n_harmless = 0;
    test_random random = {11};
    for (long i = 0; i < n_trials; i++) {
        copy.size = 0;
        sg_buf_put(&copy, data.data, data.size);
        damage(&copy, &random);
        write_whole("state/data.mdb", sg_buf_bytes(&copy));
        write_whole("state/marker", sg_buf_bytes(&marker));
        n_harmless += opens_unharmed();
    }
    printf("%ld reported, %ld harmless\n", n_trials - n_harmless, n_harmless);
    ck_assert(n_harmless > 0 && n_harmless < n_trials);
    sg_buf_release(&data);
    sg_buf_release(&marker);
    sg_buf_release(&copy);
}
END_TEST

START_TEST(an_old_foreign_empty_or_missing_data_file_is_damage)
{
    sample_build(&expected, "other", 1);
    sample_build(&expected, "state", 1);
    sg_buf old = read_whole("state/data.mdb");
    sample_build(&expected, "state", 1);
    write_whole("state/data.mdb", sg_buf_bytes(&old));
    expect_damage("ends at commit 2, but 4 were made");
    rename(test_path("other/data.mdb"), test_path("state/data.mdb"));
    expect_damage("belongs to another store");
    write_whole("state/data.mdb", (sg_bytes){0});
    expect_damage("cut short");
    unlink(test_path("state/data.mdb"));
    expect_damage("the data file is missing");
    sg_buf_release(&old);
}
END_TEST

START_TEST(a_garbled_marker_has_a_remedy)
{
    sample_build(&expected, "state", 1);
    test_file("state/marker", "nonsense");
    expect_damage("to trust the data file alone");
    unlink(test_path("state/marker"));
    ck_assert(opens_unharmed());
}
END_TEST

/* Changes a record through LMDB, so that every page and checksum is right. NULL deletes. */
static void tamper(const char *key, const char *value)
{
    sg_database file = {.mode = SG_DATABASE_DRAFT};
    assert_ok(sg_path_format(file.path, &test_error, "%s", test_path("state/data.mdb")));
    MDB_txn *txn;
    MDB_dbi tree;
    assert_ok(sg_database_pin(&file, &txn, &test_error));
    mdb_txn_abort(txn);
    ck_assert(!mdb_txn_begin(file.env, NULL, 0, &txn) && !mdb_dbi_open(txn, NULL, 0, &tree));
    uint8_t sealed[64];
    sg_record_seal(sg_bytes_of_text(key), sg_bytes_of_text(value ? value : ""), sealed);
    MDB_val name = {strlen(key), (void *)key},
            stored = {SG_RECORD_HEADER_SIZE + (value ? strlen(value) : 0), sealed};
    ck_assert_int_eq(value ? mdb_put(txn, tree, &name, &stored, 0) : mdb_del(txn, tree, &name, NULL), 0);
    ck_assert_int_eq(mdb_txn_commit(txn), 0);
    sg_database_close(&file);
}

START_TEST(the_manifest_finds_stale_missing_and_extra_records)
{
    sg_store *store = open_store("state");
    sg_changes changes = {0};
    sg_changes_put(&changes, sg_bytes_of_text("key"), sg_bytes_of_text("new"));
    assert_ok(sg_store_submit(store, &changes, 1, &test_error));
    sg_store_close(store);
    tamper("rkey", "old");
    expect_damage("a record is stale");
    tamper("rkey", NULL);
    expect_damage("0 records are there, and the manifest lists 1");
    tamper("rkey", "new");
    expect_damage("not that of the last commit");
    tamper("rother", "");
    expect_damage("2 records are there");
    tamper("m", NULL);
    expect_damage("the manifest is missing");
}
END_TEST

START_TEST(a_newer_format_is_not_called_damage)
{
    uint8_t checked[] = {1, 0, 'm', SG_STORE_FORMAT + 1}, stored[SG_RECORD_HEADER_SIZE] = {[4] = checked[3]};
    uint32_t crc = sg_crc32c(0, (sg_bytes){checked, sizeof checked});
    memcpy(stored, &crc, sizeof crc);
    assert_fails(sg_manifest_open((sg_bytes){stored, sizeof stored}, &(sg_Manifest){0}, &test_error),
                 SG_EVERSION, "format 2");
}
END_TEST

START_TEST(a_file_cut_while_open_fails_the_next_use)
{
    sample_build(&expected, "state", 1);
    sg_store *store = open_store("state");
    ck_assert_int_eq(truncate(test_path("state/data.mdb"), _i ? 3 * PAGE_SIZE : 0), 0);
    ck_assert(!sample_matches(&expected, store));
    sample_submit(&expected, store, 10);
    for (int i = 0; i < 2; i++)
        assert_fails(sg_store_sync(store, &test_error), SG_ECORRUPT, "damaged while in use");
    sg_store_close(store);
    expect_damage("cut short");
}
END_TEST

START_TEST(a_damaged_backup_is_refused_and_replaces_nothing)
{
    sample_build(&expected, "state", 1);
    sg_store_info info;
    assert_ok(sg_store_backup(test_path("state"), test_path("backup"), &info, &test_error));
    sg_buf backup = read_whole("backup");
    test_random random = {5};
    for (int i = 0; i < 50; i++) {
        size_t at = random_below(&random, backup.size);
        backup.data[at] ^= 16;
        write_whole("backup", (sg_bytes){backup.data, i % 2 ? at : backup.size});
        backup.data[at] ^= 16;
        assert_fails(sg_store_restore(test_path("state"), test_path("backup"), true, &info, &test_error),
                     SG_ECORRUPT, "cannot restore");
    }
    ck_assert(opens_unharmed());
    sg_buf_release(&backup);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_damage_is_reported_or_harmless);
    tcase_add_test(tests, an_old_foreign_empty_or_missing_data_file_is_damage);
    tcase_add_test(tests, a_garbled_marker_has_a_remedy);
    tcase_add_test(tests, the_manifest_finds_stale_missing_and_extra_records);
    tcase_add_test(tests, a_newer_format_is_not_called_damage);
    tcase_add_loop_test(tests, a_file_cut_while_open_fails_the_next_use, 0, 2);
    tcase_add_test(tests, a_damaged_backup_is_refused_and_replaces_nothing);
}
