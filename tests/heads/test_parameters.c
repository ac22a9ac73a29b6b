/* Names of options, and the reference page. SG_WRITE_DOCS=1 makes this test write the page afresh. */
#include <statgrove/train.h>

#include <stdlib.h>

#include "common/base/file.h"
#include "launch/options_to_spec.h"
#include "launch/translate/rules.h"
#include "model/heads/head.h"
#include "tests/support/test.h"

static const char page_path[] = SG_SOURCE_DIR "/docs/reference/parameters.md";

static void put_cell(const char *text, sg_buf *page)
{
    for (; *text; text++)
        sg_buf_printf(page, "%s%c", *text == '|' ? "\\" : "", *text);
}

static void put_others(const char *others, sg_buf *page)
{
    for (sg_other_name other; sg_option_next_other(&others, &other);)
        sg_buf_printf(page, other.is_alike ? " `%s`" : " (`%s`)", other.name);
    sg_buf_printf(page, " |\n");
}

static void put_options(const char *title, const sg_option *table, sg_buf *page)
{
    sg_buf_printf(page,
                  "\n## %s\n\n| Option | Default | Range | Meaning | Elsewhere |\n|---|---|---|---|---|\n",
                  title);
    for (const sg_option *row = table; row->name; row++) {
        sg_buf_printf(page, "| `--%s%s", row->name, row->placeholder ? " " : "");
        put_cell(row->placeholder ? row->placeholder : "", page);
        sg_buf_printf(page, "` | %s | ", row->initial ? row->initial : "");
        if (row->min != row->max)
            sg_buf_printf(page, "%.10g to %.10g", row->min, row->max);
        sg_buf_printf(page, " | ");
        put_cell(row->help, page);
        sg_buf_printf(page, " |");
        put_others(row->others, page);
    }
}

static void put_heads(sg_buf *page)
{
    sg_buf_printf(
        page,
        "\n## Objectives\n\nThe values of `--head`; [the guide](../guides/objectives.md) describes them.\n"
        "A metric in brackets is reported only if `--metric` names it.\n\n"
        "| Objective | Predicts | Metrics | Also accepted |\n|---|---|---|---|\n");
    for (const sg_head *const *head = sg_heads; *head; head++) {
        sg_buf_printf(page, "| `%s` | %s |", (*head)->name, (*head)->help);
        for (size_t m = 0; m < SG_MAX_HEAD_METRICS && (*head)->metrics[m]; m++)
            sg_buf_printf(page, (*head)->metrics[m]->is_optional ? " (`%s%s`)" : " `%s%s`",
                          (*head)->metrics[m]->name, (*head)->by_query ? "@k" : "");
        sg_buf_printf(page, " |");
        put_others((*head)->aliases, page);
    }
}

static void put_words(const char *words, sg_buf *page)
{
    for (sg_other_name word; sg_option_next_other(&words, &word);)
        sg_buf_printf(page, " `%s`", word.name);
}

static void put_condition(const char *kind, sg_setting_pattern pattern, sg_buf *page)
{
    if (!pattern.names)
        return;
    sg_buf_printf(page, " %s", kind);
    put_words(pattern.names, page);
    sg_buf_printf(page, "%s", pattern.values ? " =" : "");
    put_words(pattern.values, page);
}

static void put_rules(sg_buf *page)
{
    sg_buf_printf(page, "\n## Other libraries' parameters\n\nThe first row that fits decides, and a value "
                        "that fits none is refused. A `*` "
                        "stands for any text. One of our\nnames stands for its other names too, and an "
                        "option with no `=` gets the given value.\n\n"
                        "| Parameter | Value | If | Means |\n|---|---|---|---|\n");
    for (const sg_translation_rule *rule = sg_translation_rules; rule->setting.names; rule++) {
        sg_buf_printf(page, "|");
        put_words(rule->setting.names, page);
        sg_buf_printf(page, " |%s", rule->setting.values ? "" : " Any");
        put_words(rule->setting.values, page);
        sg_buf_printf(page, " |");
        put_condition("With", rule->with, page);
        put_condition("Without", rule->without, page);
        sg_buf_printf(page, " |");
        put_words(rule->options, page);
        if (rule->increment)
            sg_buf_printf(page, ", plus %d", rule->increment);
        if (rule->refusal || rule->warning)
            sg_buf_printf(page, " %s: %s", rule->refusal ? "Refused" : "A warning",
                          rule->refusal ? rule->refusal : rule->warning);
        else if (!rule->options)
            sg_buf_printf(page, " Nothing to set");
        sg_buf_printf(page, " |\n");
    }
}

static void put_page(sg_buf *page)
{
    static const char *const titles[SG_N_TRAIN_GROUPS] = {"Reading the data", "The model", "Where it runs",
                                                          "Reaching a cluster", "A local run's coordinator"};
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_train_settings_groups(&(sg_train_settings){0}, groups);
    sg_buf_printf(
        page,
        "# Parameters\n\n"
        "<!-- Generated from the option tables by: SG_WRITE_DOCS=1 build/tests/heads_parameters -->\n\n"
        "The settings of `statgrove train`, of its `--config` file and of `sg_training_set`. In a name, `_` "
        "may stand for `-`.\nThe command's own options, such as `--model` and `--valid`, are in "
        "[the guide](../guides/training.md). A *head* is an objective, and a *margin* is a raw score.\n\n"
        "*Elsewhere* lists XGBoost's, LightGBM's and CatBoost's names. Python, `--config` and the library "
        "take "
        "them as they are, and\nthe command line answers them with ours. A name in brackets is only the "
        "nearest thing, and is "
        "refused unless\n[a rule](#other-libraries-parameters) takes it. [Moving over](../guides/moving.md) "
        "has examples.\n");
    put_options(titles[1], groups[1].table, page);
    put_heads(page);
    for (size_t i = 0; i < SG_N_TRAIN_GROUPS; i++)
        if (i != 1)
            put_options(titles[i], groups[i].table, page);
    put_rules(page);
}

START_TEST(the_reference_page_is_current)
{
    sg_buf page = {0}, stored = {0};
    put_page(&page);
    if (getenv("SG_WRITE_DOCS"))
        assert_ok(sg_file_write(page_path, sg_buf_bytes(&page), 0666, &test_error));
    assert_ok(sg_file_read(page_path, 1 << 20, &stored, &test_error));
    ck_assert_msg(sg_bytes_compare(sg_buf_bytes(&page), sg_buf_bytes(&stored)) == 0,
                  "docs/reference/parameters.md is stale; run this test with SG_WRITE_DOCS=1");
    sg_buf_release(&page);
    sg_buf_release(&stored);
}
END_TEST

static const char *const refusals[][2] = {
    {"max-dept", "did you mean --max-depth?"},
    {"lerning_rate", "did you mean --learning-rate?"},
    {"n_estimator", "did you mean --rounds?"},
    {"eta", "here it is called --learning-rate"},
    {"num-leaves", "here it is called --max-leaves"},
    {"alpha", "--l1 or --quantile"},
    {"extra_trees", "the nearest thing here is --random-thresholds N: "},
};

START_TEST(a_wrong_name_is_pointed_to_ours)
{
    sg_params params = {0};
    sg_options group = sg_params_group(&params);
    assert_fails(sg_options_set(&group, 1, refusals[_i][0], "1", &test_error), SG_EUSAGE, refusals[_i][1]);
}
END_TEST

START_TEST(the_library_takes_names_that_mean_the_same)
{
    sg_training *training;
    assert_ok(sg_training_new(&training, &test_error));
    assert_ok(sg_training_set(training, "reg_lambda", "3", &test_error));
    assert_fails(sg_training_set(training, "n_estimators", "-1", &test_error), SG_EUSAGE, "--rounds must be");
    assert_fails(sg_training_set(training, "extra_trees", "1", &test_error), SG_EUSAGE, "nearest thing");
    assert_fails(sg_training_set(training, "alpha", "0.9", &test_error), SG_EUSAGE, "--l1 or --quantile");
    sg_training_free(training);
}
END_TEST

static sg_status note_option(void *text, size_t index, const sg_setting *option, sg_error *err)
{
    sg_buf_printf(text, "%zu:%s=%s ", index, option->name, option->value ? option->value : "same");
    return sg_buf_status(text, err);
}

START_TEST(a_set_of_settings_is_translated_or_refused_as_one)
{
    sg_setting given[] = {
        {"loss_function", "Huber:delta=2"}, {"booster", "gbtree"}, {"border_count", "31"}, {"eta", NULL}};
    SG_SCOPED(sg_buf) text = {0};
    assert_ok(sg_translate_settings(given, SG_COUNT(given), note_option, &text, &test_error));
    ck_assert_str_eq((char *)text.data, "0:head=huber 0:huber-delta=2 2:max-bins=32 3:learning-rate=same ");
    sg_training *training;
    const char *head;
    assert_ok(sg_training_new(&training, &test_error));
    given[1].value = "dart";
    given[3].value = "fast";
    assert_fails(sg_training_set_all(training, given, SG_COUNT(given), &test_error), SG_EUSAGE,
                 "2 settings are refused: booster, eta");
    assert_ok(sg_training_head(training, &head, &test_error));
    ck_assert_ptr_null(head);
    assert_ok(sg_training_set_all(training, given, 1, &test_error));
    assert_ok(sg_training_head(training, &head, &test_error));
    ck_assert_str_eq(head, "huber");
    sg_training_free(training);
}
END_TEST

START_TEST(each_rule_sets_options_that_exist)
{
    for (const sg_translation_rule *rule = sg_translation_rules; rule->setting.names; rule++) {
        const char *options = rule->options;
        for (sg_other_name word; sg_option_next_other(&options, &word);) {
            char *value = strchr(word.name, '=');
            if (value)
                *value++ = '\0';
            sg_params params = {0};
            sg_options group = sg_params_group(&params);
            sg_status rc = sg_options_set(&group, 1, word.name, value, &test_error);
            ck_assert_msg(value ? rc == SG_OK : !!strstr(test_error.message, "needs a value"), "%s",
                          test_error.message);
            sg_options_release(group);
        }
    }
}
END_TEST

START_TEST(each_name_of_a_head_finds_it)
{
    const sg_head *found;
    for (const sg_head *const *head = sg_heads; *head; head++) {
        const char *aliases = (*head)->aliases;
        for (sg_other_name alias; sg_option_next_other(&aliases, &alias);) {
            assert_ok(sg_head_find(alias.name, &found, &test_error));
            ck_assert_str_eq(found->name, (*head)->name);
        }
    }
    assert_fails(sg_head_find("poison", &found, &test_error), SG_EUSAGE, "did you mean poisson?");
    assert_fails(sg_head_find("survival:cox", &found, &test_error), SG_EUSAGE, "tweedie, ranking, custom");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_reference_page_is_current);
    tcase_add_loop_test(tests, a_wrong_name_is_pointed_to_ours, 0, SG_COUNT(refusals));
    tcase_add_test(tests, the_library_takes_names_that_mean_the_same);
    tcase_add_test(tests, a_set_of_settings_is_translated_or_refused_as_one);
    tcase_add_test(tests, each_rule_sets_options_that_exist);
    tcase_add_test(tests, each_name_of_a_head_finds_it);
}
