/* The stored form of a job, in each format. */
#include "boost/job.h"
#include "coordinator/core/coordinator.h"
#include "job/fingerprint.h"
#include "tests/support/test.h"

#define BYTES(literal) ((sg_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define KEY(rest) BYTES("job/\0\0\0\0\0\0\0\x2a/" rest)

/* Format 1, order 3, token 9, failed, boosting, 300 rounds, 0 done, 1 record, SG_ETIMEOUT, "late", "m.json".
 */
#define META "\x01\x03\x09\x03\x02\xac\x02\x00\x01\x0f\x04late\x06m.json"

static sg_status restore(sg_bytes meta, sg_bytes record_key, sg_job_status *status)
{
    sg_job_spec *spec;
    sg_buf encoded = {0};
    assert_ok(sg_job_spec_new(&sg_boost_job, &spec, &test_error));
    assert_ok(sg_job_spec_add_set(spec, "train", &test_error));
    spec->n_holders = 1;
    assert_ok(sg_job_identify(spec, &test_error));
    assert_ok(sg_job_spec_write(spec, &encoded, &test_error));
    const sg_bytes records[][2] = {
        {KEY("m"), meta}, {record_key, BYTES("plan")}, {KEY("s"), sg_buf_bytes(&encoded)}};
    sg_coordinator *core;
    sg_status rc = sg_coordinator_new(&(sg_coordinator_config){.job_type = &sg_boost_job, .epoch = 2}, 0,
                                      &core, &test_error);
    for (size_t i = 0; i < SG_COUNT(records) && rc == SG_OK; i++)
        rc = sg_coordinator_restore(core, records[i][0], records[i][1], &test_error);
    if (rc == SG_OK)
        rc = sg_coordinator_restored(core, &test_error);
    if (rc == SG_OK)
        rc = sg_coordinator_job_summary(core, 42, status, &test_error);
    sg_coordinator_free(core);
    sg_buf_release(&encoded);
    sg_job_spec_free(spec);
    return rc;
}

/* The same as a JobState. */
#define META_2                                                                                               \
    "\x02\x24\x08\x03\x11\x09\0\0\0\0\0\0\0\x18\x03\x20\x02\x28\xac\x02\x38\x01\x40\x0f\x4a\x04late\x52\x06" \
    "m.json"

START_TEST(both_formats_are_read)
{
    sg_job_status status;
    assert_ok(restore(_i ? BYTES(META_2) : BYTES(META), KEY("r\0\0\0\0\0\0\0\0"), &status));
    ck_assert_int_eq(status.state, SG_JOB_FAILED);
    ck_assert_int_eq(status.failure.status, SG_ETIMEOUT);
    ck_assert_str_eq(status.failure.message, "late");
    ck_assert_str_eq(status.name, "m.json");
    ck_assert_uint_eq(status.n_rounds, 300);
}
END_TEST

START_TEST(damage_and_newer_formats_are_reported)
{
    sg_job_status status;
    sg_bytes first = KEY("r\0\0\0\0\0\0\0\0");
    assert_fails(restore(BYTES("\x03"), first, &status), SG_EVERSION, "job 000000000000002a");
    assert_fails(restore(BYTES("\x02\x02\x50\x01"), first, &status), SG_ECORRUPT, "malformed job record");
    assert_fails(restore(BYTES(META "x"), first, &status), SG_ECORRUPT, "malformed job record");
    assert_fails(restore(BYTES(META), KEY("r\0\0\0\0\0\0\0\1"), &status), SG_ECORRUPT, "a round is missing");
    assert_fails(restore(BYTES(META), BYTES("other"), &status), SG_ECORRUPT, "lacks records");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, both_formats_are_read, 0, 2);
    tcase_add_test(tests, damage_and_newer_formats_are_reported);
}
