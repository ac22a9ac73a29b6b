/* Copying one open store into another, as a standby does. */
#include <glob.h>
#include <unistd.h>

#include "tests/store/sample.h"

static sample expected, replaced = {{1}};
static uint64_t ticket = 1000;

static sg_status copy_part(sg_store *to, sg_changes *changes, sg_copy_part part)
{
    sg_buf wire = {0};
    sg_changes_write(changes, &wire);
    sg_changes_release(changes);
    assert_ok(sg_changes_read(sg_buf_bytes(&wire), changes, &test_error));
    sg_buf_release(&wire);
    assert_ok(sg_store_submit_copy(to, changes, &part, ++ticket, &test_error));
    assert_ok(sg_store_sync(to, &test_error));
    return sg_store_copy_status(to, &test_error);
}

/* The original changes between the parts, and each batch follows a part that shows it already. */
static void copy_while_changing(sg_store *from, sg_store *to, bool keeps_old)
{
    assert_ok(copy_part(to, &(sg_changes){0}, (sg_copy_part){.is_first = true, .cluster = 77}));
    sg_buf last_key = {0};
    for (size_t n_records = 1; n_records;) {
        sg_changes batch = sample_next(&expected, 20), same = {0}, part = {0};
        sg_buf wire = {0};
        sg_changes_write(&batch, &wire);
        assert_ok(sg_changes_read(sg_buf_bytes(&wire), &same, &test_error));
        sg_buf_release(&wire);
        assert_ok(sg_store_submit(from, &same, ++expected.ticket, &test_error));
        assert_ok(sg_store_sync(from, &test_error));
        assert_ok(sg_store_read_after(from, sg_buf_bytes(&last_key), 100000, &part, &test_error));
        if ((n_records = part.count)) {
            sg_bytes key = sg_blob_bytes(part.items[n_records - 1].key);
            last_key.size = 0;
            sg_buf_put(&last_key, key.data, key.size);
        }
        sg_changes_move(&part, &batch);
        assert_ok(copy_part(to, &part, (sg_copy_part){.is_last = !n_records, .keeps_old = keeps_old}));
    }
    sg_buf_release(&last_key);
}

static bool has_file(const char *pattern)
{
    glob_t found;
    bool exists = glob(test_path(pattern), 0, NULL, &found) == 0;
    globfree(&found);
    return exists;
}

/* Over a sound store, and over a damaged one. */
START_TEST(a_copy_of_a_changing_store_takes_the_old_ones_place)
{
    sample_build(&expected, "from", 10);
    sample_build(&replaced, "to", 10);
    sg_store *from = open_store("from"), *to;
    if (_i) {
        ck_assert_int_eq(truncate(test_path("to/data.mdb"), 10000), 0);
        assert_fails(sg_store_open(test_path("to"), &to, &test_error), SG_ECORRUPT, "damaged");
    }
    assert_ok(sg_store_open_to_replace(test_path("to"), &to, &test_error));
    uint64_t old_id = sg_store_describe(to).id;
    ck_assert_int_eq(!old_id, _i);
    sg_store_raise_epoch(to, 50);
    copy_while_changing(from, to, _i);
    sg_store_info info = sg_store_describe(to);
    ck_assert(info.id && info.id != old_id);
    ck_assert_uint_eq(info.cluster, 77);
    ck_assert_uint_eq(info.digest, sg_store_describe(from).digest);
    ck_assert_int_eq(has_file("to/replaced-*"), _i);

    expected.ticket = ticket;
    sample_submit(&expected, to, 20);
    sg_store_close(to);
    to = open_store("to");
    ck_assert(sample_matches(&expected, to));
    ck_assert_uint_eq(sg_store_describe(to).epoch, 51);
    sg_store_close(to);
    sg_store_close(from);
}
END_TEST

START_TEST(an_unfinished_copy_changes_nothing)
{
    sample_build(&replaced, "to", 10);
    sg_store *to = open_store("to");
    sg_changes part = sample_next(&expected, 100);
    assert_ok(copy_part(to, &part, (sg_copy_part){.is_first = true}));
    ck_assert(has_file("to/draft.mdb"));
    replaced.ticket = ticket++;
    sample_submit(&replaced, to, 20);
    assert_ok(sg_store_sync(to, &test_error));
    ck_assert(!has_file("to/draft.mdb"));
    part = sample_next(&expected, 100);
    assert_fails(copy_part(to, &part, (sg_copy_part){.is_last = true}), SG_EINVAL, "no copy");
    ck_assert(sample_matches(&replaced, to));
    sg_store_close(to);
}
END_TEST

START_TEST(a_malformed_batch_is_refused)
{
    static const char *const batches[] = {"\3\1k", "\1\5k", "\1", "\2\1k\1"};
    sg_changes changes = {0};
    assert_fails(sg_changes_read(sg_bytes_of_text(batches[_i]), &changes, &test_error), SG_ECORRUPT, "batch");
    sg_changes_release(&changes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_copy_of_a_changing_store_takes_the_old_ones_place, 0, 2);
    tcase_add_test(tests, an_unfinished_copy_changes_nothing);
    tcase_add_loop_test(tests, a_malformed_batch_is_refused, 0, 4);
}
