/* What a trainer makes of records that it did not write. tests/e2e/test_released.py has real ones of
 * format 1. */
#include "boost/steps/steps.h"
#include "tests/trainer/rig.h"

static test_rows rows;
static sg_job_spec *spec;
static sg_trainer *finished, *resumed;

static void start(void)
{
    rows = make_rows((rows_recipe){.n_rows = 300, .n_features = 4, .seed = 1});
    spec = make_spec(rows.table, NULL, "rounds=3 max-depth=2");
    finished = rig_run(spec, (rig_options){.n_engines = 1}).trainer;
    ck_assert_uint_eq(sg_trainer_n_records(finished), 4);
    assert_ok(sg_trainer_new(spec, spec->shard_sets, spec->n_shards, &resumed, &test_error));
}

static void stop(void)
{
    sg_trainer_free(resumed);
    sg_trainer_free(finished);
    sg_job_spec_free(spec);
    release_rows(&rows);
}

static sg_buf in_format_1(size_t index)
{
    sg_cursor in = sg_cursor_of(sg_trainer_record(finished, index));
    sg_RecordHeader header = {0};
    sg_cursor_proto(&in, sg_RecordHeader_fields, &header);
    sg_buf record = {0};
    if (index == 0) {
        sg_buf_uint(&record, 1);
        sg_buf_uint(&record, header.n_sets);
    }
    sg_buf_put(&record, in.at, in.left);
    if (index == 1)
        sg_buf_double(&record, header.starting_loss);
    return record;
}

/* The first _i records are of format 1. */
START_TEST(a_checkpoint_may_change_format_at_any_record)
{
    start();
    for (size_t i = 0; i < sg_trainer_n_records(finished); i++) {
        sg_buf old = in_format_1(i);
        assert_ok(sg_trainer_restore(
            resumed, i < (size_t)_i ? sg_buf_bytes(&old) : sg_trainer_record(finished, i), &test_error));
        sg_buf_release(&old);
    }
    sg_buf got = {0}, wanted = {0};
    assert_ok(sg_trainer_write_model(resumed, &got, &test_error));
    assert_ok(sg_trainer_write_model(finished, &wanted, &test_error));
    ck_assert_int_eq(sg_bytes_compare(sg_buf_bytes(&got), sg_buf_bytes(&wanted)), 0);
    ck_assert_double_eq(resumed->starting_loss, finished->starting_loss);
    sg_buf_release(&got);
    sg_buf_release(&wanted);
    stop();
}
END_TEST

START_TEST(a_later_format_and_a_cut_header_are_refused)
{
    start();
    sg_buf record = {0};
    sg_buf_proto(&record, sg_RecordHeader_fields, &(sg_RecordHeader){.format = 3, .n_sets = 1});
    ck_assert_int_eq(sg_trainer_restore(resumed, sg_buf_bytes(&record), &test_error), SG_EVERSION);
    for (size_t size = 0; size < record.size; size++)
        ck_assert(sg_trainer_restore(resumed, (sg_bytes){record.data, size}, &test_error) == SG_ECORRUPT);
    sg_buf_release(&record);
    stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_checkpoint_may_change_format_at_any_record, 0, 5);
    tcase_add_test(tests, a_later_format_and_a_cut_header_are_refused);
}
