/* Applies the rules to a set of settings, and gathers all that is wrong with them into one error. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/number.h"
#include "data/text/text.h"
#include "launch/options_to_spec.h"
#include "launch/translate/rules.h"

enum { WORD_SIZE = 64, MAX_SETTINGS = 4096 };

typedef struct {
    size_t source;
    const sg_option *row;
    const char *value; /* NULL for the source's. */
} outcome;

typedef struct {
    const sg_options *groups;
    size_t n_groups;
    sg_settings given;
    const char **typed, **own; /* Each setting's name and its option's, with '_' for '-'. */
    const sg_translation_rule **rules;
    outcome *outcomes;
    size_t n_outcomes, outcomes_capacity, n_refused;
    sg_buf refused, reasons;
    sg_pool pool;
} translation;

static void translation_release(translation *self)
{
    free(self->outcomes);
    sg_buf_release(&self->refused);
    sg_buf_release(&self->reasons);
    sg_pool_release(&self->pool);
}

static bool next_word(const char **words, char word[WORD_SIZE])
{
    if (!*words || !**words)
        return false;
    size_t length = strcspn(*words, " ");
    snprintf(word, WORD_SIZE, "%.*s", (int)length, *words);
    *words += length + ((*words)[length] == ' ');
    return true;
}

static const char *respelled(sg_pool *pool, const char *name, char from, char to)
{
    char *copy = sg_pool_text(pool, name);
    for (char *letter = copy; letter && (letter = strchr(letter, from));)
        *letter = to;
    return copy ? copy : "";
}

static bool read_number(const char *text, double *out)
{
    *out = strcasecmp(text, "true") == 0;
    return *out || strcasecmp(text, "false") == 0 || sg_parse_double(text, text + strlen(text), out);
}

static bool fits_value(const char *patterns, const char *value)
{
    double number, wanted;
    bool is_number = value && read_number(value, &number);
    for (char word[WORD_SIZE]; value && next_word(&patterns, word);)
        if (is_number && read_number(word, &wanted) ? number == wanted : fnmatch(word, value, 0) == 0)
            return true;
    return !patterns;
}

static bool fits(const translation *self, size_t index, sg_setting_pattern pattern)
{
    return (sg_words_contain(pattern.names, self->typed[index]) ||
            sg_words_contain(pattern.names, self->own[index])) &&
           fits_value(pattern.values, self->given.items[index].value);
}

static bool any_fits(const translation *self, sg_setting_pattern pattern)
{
    for (size_t i = 0; i < self->given.count; i++)
        if (fits(self, i, pattern))
            return true;
    return false;
}

static const sg_translation_rule *find_rule(const translation *self, size_t index)
{
    for (const sg_translation_rule *rule = sg_translation_rules; rule->setting.names; rule++)
        if (fits(self, index, rule->setting) && (!rule->with.names || any_fits(self, rule->with)) &&
            !any_fits(self, rule->without))
            return rule;
    return NULL;
}

static const sg_option *find_row(translation *self, const char *name)
{
    name = respelled(&self->pool, name, '_', '-');
    for (size_t i = 0; i < self->n_groups; i++)
        for (const sg_option *row = self->groups[i].table; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

static void refuse(translation *self, size_t index, const char *reason)
{
    const char *comma = self->n_refused++ ? ", " : "";
    sg_buf_printf(&self->refused, "%s%s", comma, SG_SHOW_NAME(self->given.items[index].name));
    sg_buf_printf(&self->reasons, "\n  %s", reason);
}

/* Tries a number on a row of its own. Texts are judged later, with the data. */
static sg_status check_value(const sg_option *row, const char *value, sg_error *err)
{
    sg_option table[] = {*row, {0}};
    table->offset = 0;
    if (!value || row->type == SG_OPTION_TEXT || row->type == SG_OPTION_LIST)
        return SG_OK;
    return sg_options_set(&(sg_options){table, &(int64_t){0}}, 1, row->name, value, err);
}

static sg_status check_unrepeated(const translation *self, outcome added, sg_error *err)
{
    const char *name = self->given.items[added.source].name;
    for (const outcome *other = self->outcomes; other != self->outcomes + self->n_outcomes; other++)
        if (other->row == added.row && strcmp(self->given.items[other->source].name, name) != 0)
            return sg_fail(err, SG_EUSAGE, "%s and %s are two names of one option: give only one",
                           self->given.items[other->source].name, name);
    return SG_OK;
}

/* For a name that is no option's. One that a rule has for other values is told those. */
static sg_status explain_unknown(const translation *self, size_t index, const char *name, sg_error *err)
{
    char known[256] = "";
    for (const sg_translation_rule *rule = sg_translation_rules; rule->setting.names; rule++) {
        const char *values = rule->setting.values;
        bool is_choice = !rule->refusal && sg_words_contain(rule->setting.names, self->typed[index]);
        for (char word[WORD_SIZE]; is_choice && next_word(&values, word);)
            if (!strchr(word, '*') && !sg_words_contain(known, word))
                snprintf(known + strlen(known), sizeof known - strlen(known), " %s", word);
    }
    const sg_setting *given = &self->given.items[index];
    if (!*known)
        return sg_options_set(self->groups, self->n_groups, name, "", err);
    return sg_fail(err, SG_EUSAGE, "%s=%s has no equal here; these values have one:%s", given->name,
                   SG_SHOW_NAME(given->value ? given->value : "..."), known);
}

static void add_outcome(translation *self, size_t index, const char *name, const char *value)
{
    outcome added = {index, find_row(self, name), value};
    sg_error problem;
    if ((added.row ? check_value(added.row, value ? value : self->given.items[index].value, &problem)
                   : explain_unknown(self, index, name, &problem)) != SG_OK ||
        check_unrepeated(self, added, &problem) != SG_OK)
        refuse(self, index, problem.message);
    else if (SG_GROW(self->outcomes, self->outcomes_capacity, self->n_outcomes + 1))
        self->outcomes[self->n_outcomes++] = added;
    else
        self->pool.failed = true;
}

static const char *passed_value(translation *self, const sg_translation_rule *rule, const char *value)
{
    char text[SG_NUMBER_TEXT_SIZE] = "";
    double number;
    if (value && strchr(value, '='))
        return strchr(value, '=') + 1;
    if (!value || !rule->increment || !read_number(value, &number))
        return NULL;
    text[sg_format_double(number + rule->increment, text)] = '\0';
    return sg_pool_text(&self->pool, text);
}

static void translate_one(translation *self, size_t index)
{
    const sg_setting *given = &self->given.items[index];
    const sg_translation_rule *rule = self->rules[index] = find_rule(self, index);
    if (!rule) {
        add_outcome(self, index, sg_options_own_name(self->groups, self->n_groups, given->name), NULL);
        return;
    }
    if (rule->refusal) {
        sg_error problem;
        sg_error_set(&problem, SG_EUSAGE, "%s=%s has no equal here: %s", given->name,
                     SG_SHOW_NAME(given->value ? given->value : "..."), rule->refusal);
        refuse(self, index, problem.message);
    }
    const char *options = rule->options;
    for (char word[WORD_SIZE]; next_word(&options, word);) {
        char *value = strchr(word, '=');
        if (value)
            *value++ = '\0';
        add_outcome(self, index, word,
                    value ? sg_pool_text(&self->pool, value) : passed_value(self, rule, given->value));
    }
}

/* The names come first, since a message has room for only some of the reasons. */
static sg_status report(const translation *self, sg_error *err)
{
    if (self->pool.failed || self->refused.failed || self->reasons.failed)
        return sg_fail_memory(err);
    if (self->n_refused == 1)
        return sg_fail(err, SG_EUSAGE, "%s", (const char *)self->reasons.data + strlen("\n  "));
    if (self->n_refused)
        return sg_fail(err, SG_EUSAGE, "%zu settings are refused: %s%s", self->n_refused,
                       (const char *)self->refused.data, (const char *)self->reasons.data);
    for (size_t i = 0; i < self->given.count; i++)
        if (self->rules[i] && self->rules[i]->warning)
            sg_log(SG_LOG_WARNING, "%s has no effect: %s", self->given.items[i].name,
                   self->rules[i]->warning);
    return SG_OK;
}

sg_status sg_translate_into(const sg_options *groups, size_t n_groups, sg_settings settings,
                            sg_translation_sink *sink, void *context, sg_error *err)
{
    if (settings.count > MAX_SETTINGS)
        return sg_fail(err, SG_ELIMIT, "there are %zu settings, and the limit is %d", settings.count,
                       MAX_SETTINGS);
    SG_SCOPED(translation) self = {groups, n_groups, settings};
    SG_POOL_NEW(&self.pool, self.typed, settings.count);
    SG_POOL_NEW(&self.pool, self.own, settings.count);
    SG_POOL_NEW(&self.pool, self.rules,
                settings.count); /* NOLINT(bugprone-sizeof-expression): of pointers. */
    SG_TRY(sg_memory_status(!self.pool.failed, err));
    for (size_t i = 0; i < settings.count; i++) {
        if (!settings.items[i].name)
            return sg_fail(err, SG_EUSAGE, "setting %zu lacks a name", i);
        self.typed[i] = respelled(&self.pool, settings.items[i].name, '-', '_');
        self.own[i] = respelled(&self.pool, sg_options_own_name(groups, n_groups, self.typed[i]), '-', '_');
    }
    for (size_t i = 0; i < settings.count; i++)
        translate_one(&self, i);
    SG_TRY(report(&self, err));
    for (const outcome *each = self.outcomes; each != self.outcomes + self.n_outcomes; each++)
        SG_TRY(sink(context, each->source, &(sg_setting){each->row->name, each->value}, err));
    return SG_OK;
}

sg_status sg_translate_settings(const sg_setting *settings, size_t count, sg_translation_sink *sink,
                                void *context, sg_error *err)
{
    sg_train_settings unused;
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_train_settings_groups(&unused, groups);
    return sg_translate_into(groups, SG_N_TRAIN_GROUPS, (sg_settings){settings, count}, sink, context, err);
}

typedef struct {
    sg_training *training;
    const sg_setting *given;
} setter;

static sg_status set_option(void *context, size_t index, const sg_setting *option, sg_error *err)
{
    const setter *self = context;
    return sg_training_set(self->training, option->name,
                           option->value ? option->value : self->given[index].value, err);
}

sg_status sg_training_set_all(sg_training *training, const sg_setting *settings, size_t count, sg_error *err)
{
    return sg_translate_settings(settings, count, set_option, &(setter){training, settings}, err);
}
