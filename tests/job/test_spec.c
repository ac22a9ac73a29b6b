#include "boost/job.h"
#include "job/fingerprint.h"
#include "job/spec.h"
#include "job/status.h"
#include "tests/support/test.h"

static const char rows[] = "a,b,y\n1,x,0\n2,z,1\n3,x,1\n";

static void add_file(sg_job_spec *spec, const char *set, const char *path)
{
    sg_table *table;
    assert_ok(sg_table_from_files(&path, 1, &table, &test_error));
    assert_ok(sg_table_set_option(table, "label", "y", &test_error));
    assert_ok(sg_job_spec_add_table(spec, set, table, 1, &test_error));
    sg_table_free(table);
}

static sg_job_spec *job_on(const char *name, const char *text)
{
    sg_job_spec *spec;
    assert_ok(sg_job_spec_new(&sg_boost_job, &spec, &test_error));
    add_file(spec, "train", test_file(name, text));
    return spec;
}

static uint64_t id_of(sg_job_spec *spec)
{
    assert_ok(sg_job_identify(spec, &test_error));
    return sg_job_id(spec);
}

/* Frees `now`. */
static void assert_differs(sg_job_spec *now, const char *words)
{
    sg_job_spec *before = job_on("before.csv", rows);
    ck_assert_uint_ne(id_of(before), id_of(now));
    sg_buf text = {0};
    sg_job_describe_change(before, now, &text);
    ck_assert_msg(strstr((const char *)text.data, words), "'%s' lacks '%s'", (const char *)text.data, words);
    sg_buf_release(&text);
    sg_job_spec_free(before);
    sg_job_spec_free(now);
}

START_TEST(the_id_ignores_paths_names_and_workers)
{
    sg_job_spec *first = job_on("a.csv", rows), *second = job_on("b.csv", rows);
    second->name = strdup("another");
    second->n_workers_expected = 5;
    ck_assert_uint_eq(id_of(first), id_of(second));
    sg_job_spec_free(first);
    sg_job_spec_free(second);
}
END_TEST

START_TEST(every_numeric_setting_changes_the_id)
{
    for (const sg_option *row = sg_param_table; row->name; row++) {
        if (row->type != SG_OPTION_INT && row->type != SG_OPTION_REAL)
            continue;
        sg_job_spec *spec = job_on("a.csv", rows);
        void *field = (char *)sg_boost_params(spec) + row->offset;
        if (row->type == SG_OPTION_INT)
            *(int64_t *)field += 1;
        else
            *(double *)field += 1e-12;
        assert_differs(spec, row->name);
    }
}
END_TEST

START_TEST(data_sets_and_the_initial_model_change_the_id)
{
    assert_differs(job_on("a.csv", "a,b,y\n1,x,0\n2,z,1\n4,x,1\n"), "the train data has changed, first in /");
    sg_job_spec *spec = job_on("a.csv", rows);
    add_file(spec, "valid", test_path("a.csv"));
    assert_differs(spec, "the validation sets have changed");
    spec = job_on("a.csv", rows);
    sg_buf_printf(&spec->initial_result, "{}");
    assert_differs(spec, "the initial model has changed");
}
END_TEST

static sg_buf encoded_job(uint64_t *id)
{
    sg_job_spec *spec = job_on("a.csv", rows);
    add_file(spec, "holdout", test_file("b.csv", rows));
    sg_boost_params(spec)->learning_rate = 0.1 + 0.2;
    sg_buf_printf(&spec->initial_result, "{}");
    *id = id_of(spec);
    sg_buf encoded = {0};
    assert_ok(sg_job_spec_write(spec, &encoded, &test_error));
    sg_job_spec_free(spec);
    return encoded;
}

START_TEST(a_spec_reads_back_as_the_same_job)
{
    uint64_t id;
    sg_buf encoded = encoded_job(&id), again = {0};
    sg_job_spec *spec;
    assert_ok(sg_job_spec_read(&sg_boost_job, sg_buf_bytes(&encoded), &spec, &test_error));
    ck_assert_uint_eq(sg_job_id(spec), id);
    ck_assert_str_eq(spec->set_names.items[spec->shard_sets[spec->n_shards - 1]], "holdout");
    assert_ok(sg_job_spec_write(spec, &again, &test_error));
    ck_assert_int_eq(sg_bytes_compare(sg_buf_bytes(&encoded), sg_buf_bytes(&again)), 0);
    sg_job_spec_free(spec);
    encoded.data[0]++;
    assert_fails(sg_job_spec_read(&sg_boost_job, sg_buf_bytes(&encoded), &spec, &test_error), SG_EVERSION,
                 "another version");
    sg_buf_release(&encoded);
    sg_buf_release(&again);
}
END_TEST

START_TEST(a_damaged_spec_is_refused_or_sound)
{
    uint64_t id;
    sg_buf encoded = encoded_job(&id);
    sg_job_spec *spec;
    for (size_t size = 0; size < encoded.size; size++) {
        ck_assert_int_ne(sg_job_spec_read(&sg_boost_job, (sg_bytes){encoded.data, size}, &spec, NULL), SG_OK);
        ck_assert_ptr_null(spec);
        encoded.data[size] ^= 0x81;
        if (sg_job_spec_read(&sg_boost_job, sg_buf_bytes(&encoded), &spec, NULL) == SG_OK)
            ck_assert_uint_lt(spec->shard_sets[spec->n_shards - 1], spec->set_names.count);
        sg_job_spec_free(spec);
        encoded.data[size] ^= 0x81;
    }
    sg_buf_release(&encoded);
}
END_TEST

START_TEST(format_1_is_still_read)
{
    static const char stored[] =
        "\x01\x02\x01m\x0c{\"rounds\":7}\x0d{\"label\":\"y\"}\x02\x03\x00\x00\x01\x05train\x00";
    sg_job_spec *spec;
    assert_ok(sg_job_spec_read(&sg_boost_job, (sg_bytes){(const uint8_t *)stored, sizeof stored - 1}, &spec,
                               &test_error));
    sg_buf migrated = {0};
    uint64_t id = spec->id, given = spec->given_params;
    assert_ok(sg_job_spec_write(spec, &migrated, &test_error));
    sg_job_spec_free(spec);
    assert_ok(sg_job_spec_read(&sg_boost_job, sg_buf_bytes(&migrated), &spec, &test_error));
    sg_buf_release(&migrated);
    ck_assert(spec->id == id && spec->algorithm == 2 && given && spec->given_params == given);
    ck_assert(sg_boost_params(spec)->rounds == 7 && spec->n_holders == 2 && spec->salt == 3);
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(spec->data_options, "label"), 0)), "y");
    sg_job_spec_free(spec);
}
END_TEST

static sg_job_spec *format_1_job(const char *settings)
{
    static const char rest[] = "\x02{}\x02\x03\x00\x00\x01\x05train\x00";
    sg_buf stored = {0};
    sg_buf_printf(&stored, "\x01\x02\x01m");
    sg_buf_sized(&stored, sg_bytes_of_text(settings));
    sg_buf_put(&stored, rest, sizeof rest - 1);
    sg_job_spec *spec;
    assert_ok(sg_job_spec_read(&sg_boost_job, sg_buf_bytes(&stored), &spec, &test_error));
    sg_buf_release(&stored);
    return spec;
}

START_TEST(an_earlier_job_is_matched_by_what_was_asked_for)
{
    static const char settings[] = "{\"learning-rate\":0.29999999999999999,\"max-depth\":6}";
    sg_job_spec *before = format_1_job(settings), *now = format_1_job(settings);
    now->algorithm = SG_ALGORITHM_VERSION;
    sg_boost_params(now)->max_depth = 9; /* As if that were today's default. */
    ck_assert(sg_job_asks_the_same(before, now));
    sg_options named = {sg_param_table, sg_boost_params(now), &now->given_params};
    assert_ok(sg_options_set(&named, 1, "max-depth", "9", &test_error));
    ck_assert(!sg_job_asks_the_same(before, now));
    assert_ok(sg_options_set(&named, 1, "max-depth", "6", &test_error));
    ck_assert(sg_job_asks_the_same(before, now));
    sg_boost_params(now)->learning_rate = 0.1;
    now->given_params = 0;
    ck_assert(!sg_job_asks_the_same(before, now));
    sg_job_spec_free(before);
    sg_job_spec_free(now);
}
END_TEST

/* Neither a new option nor another Jansson may change it. */
START_TEST(the_id_is_known)
{
    sg_job_spec *spec = job_on("a.csv", rows);
    spec->algorithm = 3;
    sg_boost_params(spec)->learning_rate = 0.3;
    ck_assert_uint_eq(id_of(spec), 11425082471457775864ULL);
    sg_job_spec_free(spec);
}
END_TEST

START_TEST(a_status_reads_back_even_with_broken_text)
{
    sg_job_status status = {.id = UINT64_MAX - 1,
                            .name = "a\xff",
                            .state = SG_JOB_FAILED,
                            .phase = SG_PHASE_ROUNDS,
                            .n_rounds_done = 3,
                            .n_rounds = 9,
                            .failure = {SG_EPARSE, "line 4"}},
                  read;
    json_t *json = sg_job_status_to_json(&sg_boost_job, &status);
    assert_ok(sg_job_status_from_json(&sg_boost_job, json, &read, &test_error));
    ck_assert(read.id == status.id && read.phase == status.phase && read.n_rounds_done == 3 &&
              read.n_rounds == 9);
    ck_assert_str_eq(read.name, "a\\xff");
    assert_fails(sg_job_outcome(&read, &test_error), SG_EPARSE, "line 4");
    json_object_set_new(json, "state", json_string("asleep"));
    assert_fails(sg_job_status_from_json(&sg_boost_job, json, &read, &test_error), SG_ECORRUPT, "job status");
    json_decref(json);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_id_ignores_paths_names_and_workers);
    tcase_add_test(tests, every_numeric_setting_changes_the_id);
    tcase_add_test(tests, data_sets_and_the_initial_model_change_the_id);
    tcase_add_test(tests, a_spec_reads_back_as_the_same_job);
    tcase_add_test(tests, a_damaged_spec_is_refused_or_sound);
    tcase_add_test(tests, format_1_is_still_read);
    tcase_add_test(tests, an_earlier_job_is_matched_by_what_was_asked_for);
    tcase_add_test(tests, the_id_is_known);
    tcase_add_test(tests, a_status_reads_back_even_with_broken_text);
}
