#include "common/base/log.h"
#include "tests/support/test.h"

static char last_line[512];

static void keep_line(void *context, const char *line)
{
    (void)context;
    snprintf(last_line, sizeof last_line, "%s", line);
}

START_TEST(text_cannot_forge_a_line_or_drive_a_terminal)
{
    sg_log_set_hook(keep_line, NULL);
    sg_log(SG_LOG_ERROR, "worker %s", "é\n\x1b[2J\xc2\x9b\xff");
    ck_assert_str_eq(strchr(last_line, 'Z'), "Z error: worker é\\x0a\\x1b[2J\\xc2\\x9b\\xff\n");
}
END_TEST

START_TEST(levels_filter_and_json_parses)
{
    sg_log_set_hook(keep_line, NULL);
    assert_ok(sg_log_configure(&(sg_log_settings){.json = true}, SG_LOG_INFO, &test_error));
    sg_log(SG_LOG_INFO, "said \"so\"");
    sg_log(SG_LOG_DEBUG, "dropped");
    json_t *entry = json_loads(last_line, 0, NULL);
    ck_assert_str_eq(json_string_value(json_object_get(entry, "message")), "said \"so\"");
    ck_assert_str_eq(json_string_value(json_object_get(entry, "level")), "info");
    json_decref(entry);
    assert_fails(sg_log_configure(&(sg_log_settings){"loud"}, SG_LOG_INFO, &test_error), SG_EUSAGE,
                 "not 'loud'");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, text_cannot_forge_a_line_or_drive_a_terminal);
    tcase_add_test(tests, levels_filter_and_json_parses);
}
