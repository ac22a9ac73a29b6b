/* Settings as table rows. */
#include "common/base/options.h"
#include "tests/support/test.h"

static struct settings {
    bool quiet;
    int64_t depth, seed;
    double rate;
    char *label;
    sg_text_list ignored;
} own, copy;

static const sg_option table[] = {
    {"quiet", SG_OPTION_FLAG, offsetof(struct settings, quiet), NULL, NULL, "Says nothing."},
    {"max-depth", SG_OPTION_INT, offsetof(struct settings, depth), "N", "6", "Levels.", 1, 32},
    {"seed", SG_OPTION_INT, offsetof(struct settings, seed), "N", NULL, "Of the draws."},
    {"rate", SG_OPTION_REAL, offsetof(struct settings, rate), "X", "0.1", "A factor.", 0, 1, "eta ~shrink"},
    {"label", SG_OPTION_TEXT, offsetof(struct settings, label), "COL", NULL, "The target."},
    {"ignore", SG_OPTION_LIST, offsetof(struct settings, ignored), "COL", NULL, "Left out."},
    {0},
};
static const sg_options options = {table, &own};

static sg_status set(const char *name, const char *text)
{
    return sg_options_set(&options, 1, name, text, &test_error);
}

START_TEST(each_type_survives_json)
{
    assert_ok(sg_options_init(options, &test_error));
    ck_assert(own.depth == 6 && own.rate == 0.1 && !own.quiet && !own.label);
    static const char *const words[][2] = {
        {"quiet", NULL},
        {"max_depth", "32"},
        {"seed", "-9223372036854775807"},
        {"rate", "0.30000000000000004"},
        {"label", "old"},
        {"label", "größe"},
        {"ignore", "a"},
        {"ignore", "b,c"},
    };
    for (size_t i = 0; i < SG_COUNT(words); i++)
        assert_ok(set(words[i][0], words[i][1]));
    json_t *json = sg_options_to_json(options);
    assert_ok(sg_options_from_json((sg_options){table, &copy}, json, &test_error));
    ck_assert(copy.quiet && copy.depth == 32 && copy.seed == -INT64_MAX && copy.rate == 0.1 + 0.2);
    ck_assert_str_eq(copy.label, "größe");
    ck_assert_uint_eq(copy.ignored.count, 2);
    ck_assert_str_eq(copy.ignored.items[1], "b,c");
    json_decref(json);
    sg_options_release((sg_options){table, &copy});
    sg_options_release(options);
}
END_TEST

START_TEST(a_mistake_is_explained_and_changes_nothing)
{
    static const char *const mistakes[][3] = {
        {"max-depth", "0", "from 1 to 32, not 0"},
        {"max-depth", "33", "from 1 to 32"},
        {"max-depth", "3.5", "a whole number"},
        {"max-depth", "", "a whole number"},
        {"max-depth", NULL, "needs a value"},
        {"seed", "9223372036854775808", "a whole number"},
        {"rate", "0,5", "needs a number"},
        {"rate", "nan", "needs a number"},
        {"rate", "1e999", "needs a number"},
        {"rate", "-1e-9", "from 0 to 1"},
        {"quiet", "yes", "true or false"},
        {"maxdepht", "3", "did you mean --max-depth?"},
        {"eta", "1", "here it is called --rate"},
        {"shrink", "1", "the nearest thing here is --rate X"},
        {"", "1", "unknown option"},
    };
    assert_ok(sg_options_init(options, &test_error));
    for (size_t i = 0; i < SG_COUNT(mistakes); i++)
        assert_fails(set(mistakes[i][0], mistakes[i][1]), SG_EUSAGE, mistakes[i][2]);
    ck_assert(own.depth == 6 && own.rate == 0.1 && !own.quiet && !own.seed);
}
END_TEST

START_TEST(json_of_the_wrong_shape_is_refused)
{
    static const char *const mistakes[][2] = {
        {"[1]", "a JSON object"},
        {"{\"rat\": null}", "did you mean --rate?"},
        {"{\"ignore\": [null]}", "ignore must be"},
        {"{\"max_depth\": 3, \"max-depth\": 3}", "two names of one option"},
        {"{\"seed\": 9007199254740993.0}", "a whole number"},
        {"{\"ignore\": [[\"a\"]]}", "ignore must be"},
        {"{\"max_depth\": true}", "a whole number"},
        {"{\"max_depth\": [3, 6]}", "takes one value"},
    };
    for (size_t i = 0; i < SG_COUNT(mistakes); i++) {
        json_t *json = json_loads(mistakes[i][0], 0, NULL);
        assert_fails(sg_options_from_json(options, json, &test_error), SG_EUSAGE, mistakes[i][1]);
        json_decref(json);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_type_survives_json);
    tcase_add_test(tests, a_mistake_is_explained_and_changes_nothing);
    tcase_add_test(tests, json_of_the_wrong_shape_is_refused);
}
