#include "common/base/json.h"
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

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reals_have_their_shortest_digits_and_stay_reals);
    tcase_add_test(tests, text_is_escaped_and_members_keep_their_order);
}
