/* Which copy of a store supersedes which. */
#include "common/base/system.h"
#include "common/cluster/position.h"
#include "tests/store/sample.h"

static sg_store_info reopened(const char *name)
{
    sg_store *store = open_store(name);
    sg_store_info info = sg_store_describe(store);
    sg_store_close(store);
    return info;
}

static sg_store_info restored(const char *name, const char *backup)
{
    assert_ok(sg_store_restore(test_path(name), backup, true, &(sg_store_info){0}, &test_error));
    return reopened(name);
}

START_TEST(restores_of_a_format_1_backup_share_their_cluster_and_the_later_supersedes)
{
    const char *backup = SG_SOURCE_DIR "/tests/store/fixtures/format-1.backup";
    sg_store_info first = restored("a", backup), second = restored("a", backup), info;
    ck_assert(first.cluster == second.cluster && first.id != second.id && first.cluster != first.id);
    ck_assert(first.restored_ms > 0 && second.restored_ms > first.restored_ms);
    assert_ok(sg_store_compact(test_path("a"), &info, &test_error));
    assert_ok(sg_store_backup(test_path("a"), test_path("backup"), &info, &test_error));
    ck_assert(info.cluster == first.cluster && info.restored_ms == second.restored_ms);
    ck_assert_uint_eq(restored("b", test_path("backup")).cluster, first.cluster);
    ck_assert_uint_ne(reopened("unrelated").cluster, first.cluster);
}
END_TEST

START_TEST(a_promotion_or_a_restore_supersedes_a_rival_whose_clock_was_ahead)
{
    sg_store *store = open_store("state");
    sg_position rival = {sg_store_describe(store).cluster, sg_unix_ms() + (uint64_t)24 * 3600 * 1000};
    sg_buf value = {0};
    sg_changes changes = {0};
    sg_position_write(&rival, &value);
    sg_changes_put_buf(&changes, sg_bytes_of_text(SG_SUPERSEDED_KEY), &value);
    assert_ok(sg_store_submit(store, &changes, 1, &test_error));
    sg_store_close(store);
    sg_store_info info;
    assert_ok(sg_store_backup(test_path("state"), test_path("backup"), &info, &test_error));
    ck_assert_uint_eq(info.n_records, 1);
    assert_ok(sg_store_promote(test_path("state"), &info, &test_error));
    info = _i ? reopened("state") : restored("copy", test_path("backup"));
    ck_assert(info.cluster == rival.cluster && info.restored_ms > rival.restored_ms);
    ck_assert_uint_eq(info.n_records, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, restores_of_a_format_1_backup_share_their_cluster_and_the_later_supersedes);
    tcase_add_loop_test(tests, a_promotion_or_a_restore_supersedes_a_rival_whose_clock_was_ahead, 0, 2);
}
