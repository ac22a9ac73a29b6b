#include "common/base/json.h"
#include "common/base/json_reader.h"
#include "tests/support/test.h"

static void assert_written(const char *read, unsigned flags, const char *written)
{
    json_t *value = json_loads(read, JSON_ALLOW_NUL, NULL);
    sg_buf text = {0};
    sg_json_write(value, flags, &text);
    ck_assert_str_eq((const char *)text.data, written);
    json_t *again = json_loads(written, JSON_ALLOW_NUL, NULL);
    ck_assert(json_equal(value, again));
    json_decref(value);
    json_decref(again);
    sg_buf_release(&text);
}

START_TEST(reals_have_their_shortest_digits_and_stay_reals)
{
    assert_written("[0.10000000000000001,1.0,-0.0,1e22,5e-324,1.2345678901234568e20,-9223372036854775808]", 0,
                   "[0.1,1.0,-0.0,1e+22,5e-324,123456789012345683968.0,-9223372036854775808]");
}
END_TEST

START_TEST(text_is_escaped_and_members_keep_their_order)
{
    static const char read[] = "{\"z\\\"\":[null,true,false,{}],\"a\":\"\\u0000\\u001f\\n\\\\/é😀\"}";
    assert_written(read, 0, "{\"z\\\"\":[null,true,false,{}],\"a\":\"\\u0000\\u001F\\n\\\\/é😀\"}");
    assert_written(
        read, SG_JSON_SPACED | SG_JSON_ASCII,
        "{\"z\\\"\": [null, true, false, {}], \"a\": \"\\u0000\\u001F\\n\\\\/\\u00E9\\uD83D\\uDE00\"}");
}
END_TEST

static void assert_read_as_by_jansson(const char *text, size_t size)
{
    char *alone =
        memcpy(malloc(size + !size), text, size); /* So that a sanitizer sees a read past the end. */
    json_t *wanted = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, NULL), *found;
    sg_status rc = sg_json_parse((sg_bytes){(const uint8_t *)alone, size}, &found, NULL);
    sg_buf wanted_text = {0}, found_text = {0}; /* These tell 0.0 from -0.0, and 1 from 1.0. */
    sg_json_write(wanted, 0, &wanted_text);
    sg_json_write(found, 0, &found_text);
    if (rc != (wanted ? SG_OK : SG_ECORRUPT) ||
        sg_bytes_compare(sg_buf_bytes(&wanted_text), sg_buf_bytes(&found_text)))
        ck_abort_msg("%.*s is read otherwise", (int)size, text);
    sg_buf_release(&wanted_text);
    sg_buf_release(&found_text);
    json_decref(wanted);
    json_decref(found);
    free(alone);
}

static const char *const spellings[] = {
    "[0,-0,-0.0,12.5,-1E+2,1e-7,1e308,0.1234567890123,90071992547409.93,1e-400]",
    "[9223372036854775807,-9223372036854775808,1844674407370955162]",
    " {\"a\" :\t[true ,false,\r\nnull,{},[]],\"b\":{\"a\":1,\"\\u0062\":2},\"\":\"\"} ",
    "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\u0001\\uD83D\\uDE00é😀\xed\x9f\xbf\"",
};

START_TEST(texts_are_read_or_refused_as_by_jansson_after_any_small_change)
{
    static const char bytes[] = " \t\f\"\\/,:[]{}+-.019aCdeEu\x7f\x80\xa0\xc0\xff";
    const char *text = spellings[_i];
    int size = (int)strlen(text);
    json_t *whole;
    assert_ok(sg_json_parse(sg_bytes_of_text(text), &whole, &test_error));
    json_decref(whole);
    for (int at = 0; at <= size; at++) {
        assert_read_as_by_jansson(text, (size_t)at);
        for (int n_added = 0; n_added < 2; n_added++)
            for (int n_removed = 0; n_removed < 2 && at + n_removed <= size; n_removed++)
                for (const char *added = bytes; *added && (n_added || added == bytes); added++) {
                    char changed[128];
                    assert_read_as_by_jansson(changed,
                                              (size_t)snprintf(changed, sizeof changed, "%.*s%.*s%s", at,
                                                               text, n_added, added, text + at + n_removed));
                }
    }
}
END_TEST

static size_t n_allocations_left;

static void *allocate_or_fail_once(size_t size)
{
    return n_allocations_left-- ? malloc(size) : NULL;
}

START_TEST(a_failed_allocation_is_reported_as_such)
{
    json_set_alloc_funcs(allocate_or_fail_once, free);
    for (size_t n = 0;; n++) {
        json_t *value;
        n_allocations_left = n;
        sg_status rc = sg_json_parse(sg_bytes_of_text(spellings[_i]), &value, NULL);
        bool has_failed = n_allocations_left > n;
        ck_assert_int_eq(rc, has_failed ? SG_ENOMEM : SG_OK);
        json_decref(value);
        if (!has_failed)
            break;
    }
    json_set_alloc_funcs(malloc, free);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reals_have_their_shortest_digits_and_stay_reals);
    tcase_add_test(tests, text_is_escaped_and_members_keep_their_order);
    tcase_add_loop_test(tests, texts_are_read_or_refused_as_by_jansson_after_any_small_change, 0,
                        SG_COUNT(spellings));
    tcase_add_loop_test(tests, a_failed_allocation_is_reported_as_such, 0, SG_COUNT(spellings));
}
