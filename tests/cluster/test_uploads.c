/* The room for uploads, and when they go: the coordinator's core on a clock of the test's. */
#include "boost/job.h"
#include "common/cluster/protocol.h"
#include "coordinator/core/coordinator.h"
#include "job/fingerprint.h"
#include "tests/support/test.h"
#include "upload.pb.h"

enum { MB = 1 << 20, KEEP_MS = 100 * 1000, ABANDONED_MS = 30 * 1000, N_ROWS = 8 };

static sg_coordinator *core;
static sg_coordinator_effects effects;
static uint64_t now_ms, n_deletions;

static void step(sg_coordinator_event event)
{
    assert_ok(sg_coordinator_step(core, &event, now_ms, &effects, &test_error));
}

static void pass(uint64_t ms)
{
    now_ms += ms;
    step((sg_coordinator_event){SG_COORDINATOR_TICK});
    for (size_t i = 0; i < effects.commit.count; i++)
        n_deletions += effects.commit.items[i].kind == SG_CHANGE_DELETE_PREFIX;
    sg_changes_release(&effects.commit);
    uint64_t ticket = effects.commit_ticket;
    effects.commit_ticket = 0;
    if (ticket)
        step((sg_coordinator_event){SG_COORDINATOR_COMMITTED, .ticket = ticket});
}

/* Sends one piece of that size, unless it is 0, and sets body->offset to what the coordinator has. */
static sg_status send_piece(sg_Upload *body, size_t size)
{
    SG_SCOPED(sg_message) request = {.type = sg_ClusterType_MSG_UPLOAD};
    sg_buf bulk = {0};
    if (size) {
        sg_buf_uint(&bulk, 0);
        sg_buf_uint(&bulk, body->offset);
        sg_buf_uint(&bulk, size);
        memset(sg_buf_extend(&bulk, size), 7, size);
    }
    assert_ok(sg_blob_adopt(&bulk, &request.bulk, &test_error));
    assert_ok(sg_message_set_body(&request, sg_Upload_fields, body, &test_error));
    sg_outbox_clear(&effects.send);
    step((sg_coordinator_event){SG_COORDINATOR_MESSAGE, 1, &request});
    ck_assert_msg(!effects.send.count || effects.send.letters[0].message.status, "a reply before its commit");
    pass(0);
    ck_assert_uint_eq(effects.send.count, 1);
    return sg_message_get_body(&effects.send.letters[0].message, sg_Upload_fields, body, &test_error);
}

static json_int_t n_uploads(void)
{
    json_auto_t *status = sg_coordinator_status(core);
    return json_integer_value(json_object_get(json_object_get(status, "uploads"), "count"));
}

static float values[N_ROWS] = {1, 2, 3, 4, 5, 6, 7, 8};
static sg_table *table;
static sg_job_spec *spec;

static void set_up(void)
{
    sg_coordinator_config config = {&sg_boost_job, {.upload_mb = 3, .upload_keep_s = KEEP_MS / 1000.0}, 1};
    now_ms = 1;
    n_deletions = 0;
    effects = (sg_coordinator_effects){0};
    assert_ok(sg_coordinator_new(&config, now_ms, &core, &test_error));
    assert_ok(sg_table_from_dense(values, SG_FLOAT32, N_ROWS, 1, sizeof(float), sizeof(float), &table,
                                  &test_error));
    assert_ok(sg_table_set_labels(table, values, SG_FLOAT32, &test_error));
    assert_ok(sg_job_spec_new(&sg_boost_job, &spec, &test_error));
    assert_ok(sg_job_spec_add_table(spec, "train", table, 1, &test_error));
    assert_ok(sg_job_identify(spec, &test_error));
}

static void tear_down(void)
{
    sg_coordinator_free(core);
    sg_coordinator_effects_release(&effects);
    sg_job_spec_free(spec);
    sg_table_free(table);
}

START_TEST(a_piece_counts_once_and_none_goes_past_the_end)
{
    sg_Upload body = {1, 100}, again = body;
    assert_ok(send_piece(&body, 60));
    assert_ok(send_piece(&again, 60));
    ck_assert_uint_eq(again.offset, 60);
    assert_fails(send_piece(&body, 41), SG_ECORRUPT, "malformed upload");
    assert_fails(send_piece(&(sg_Upload){1, 200}, 0), SG_ECORRUPT, "malformed upload");
    assert_ok(send_piece(&body, 40));
    ck_assert_uint_eq(body.offset, 100);
}
END_TEST

START_TEST(a_silent_client_gives_way_and_is_forgotten)
{
    assert_fails(send_piece(&(sg_Upload){1, 3 * MB + 1}, 0), SG_ELIMIT, "accepts 3 MB");
    assert_ok(send_piece(&(sg_Upload){1, 2 * (uint64_t)MB}, 10));
    pass(ABANDONED_MS - 1);
    assert_fails(send_piece(&(sg_Upload){2, 2 * (uint64_t)MB}, 0), SG_ELIMIT,
                 "other jobs use 2.0 of the 3 MB");
    pass(1);
    assert_ok(send_piece(&(sg_Upload){2, 2 * (uint64_t)MB}, 10));
    pass(KEEP_MS);
    ck_assert_uint_eq(n_deletions, 1);
    pass(1000);
    ck_assert_uint_eq(n_deletions, 2);
    ck_assert_int_eq(n_uploads(), 0);
}
END_TEST

START_TEST(data_stays_for_as_long_as_its_job_waits)
{
    uint64_t id;
    assert_ok(send_piece(&(sg_Upload){spec->upload_key, 2 * (uint64_t)MB}, 2 * (size_t)MB));
    assert_ok(sg_coordinator_submit(core, spec, &id, &test_error));
    pass(100 * (uint64_t)KEEP_MS);
    assert_fails(send_piece(&(sg_Upload){2, 2 * (uint64_t)MB}, 0), SG_ELIMIT, "other jobs use");
    assert_ok(sg_coordinator_cancel(core, id, &test_error));
    pass(KEEP_MS);
    ck_assert_int_eq(n_uploads(), 1);
    pass(1000);
    ck_assert_int_eq(n_uploads(), 0);
}
END_TEST

START_TEST(rows_that_have_changed_are_not_sent)
{
    SG_SCOPED(sg_buf) bytes = {0};
    assert_ok(sg_shard_read_checked(spec->shards[0], &bytes, &test_error));
    values[0]++;
    bytes.size = 0;
    assert_fails(sg_shard_read_checked(spec->shards[0], &bytes, &test_error), SG_ECORRUPT, "was changed");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_piece_counts_once_and_none_goes_past_the_end);
    tcase_add_test(tests, a_silent_client_gives_way_and_is_forgotten);
    tcase_add_test(tests, data_stays_for_as_long_as_its_job_waits);
    tcase_add_test(tests, rows_that_have_changed_are_not_sent);
}
