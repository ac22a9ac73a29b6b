#include "common/stats/embedding_config.h"

#include <string.h>

#include "common/base/hash.h"
#include "common/base/memory.h"
#include "common/base/number.h"
#include "common/reduce/accumulator.h"
#include "common/stats/item.h"
#include "common/stats/option_words.h"
#include "common/tensor/codec.h"

enum { MAX_WORDS_SIZE = 4096 };

#define AT(field) offsetof(sg_embedding_options, field)
const sg_option sg_embedding_option_table[] = {
    {"rule", SG_OPTION_TEXT, AT(rule), "NAME", NULL,
     "How a flush updates a row: add, sgd, adagrad, adam, ftrl or newton; sgd if not given."},
    {"learning-rate", SG_OPTION_REAL, AT(params.learning_rate), "X", NULL, "The size of a step.", 1e-30,
     1e30},
    {"initial-accumulator", SG_OPTION_REAL, AT(params.initial_accumulator), "X", NULL,
     "Where the sum of squared gradients starts.", 0, 1e30},
    {"beta1", SG_OPTION_REAL, AT(params.beta1), "X", NULL, "How much of the mean gradient a step keeps.", 0,
     0.9999999},
    {"beta2", SG_OPTION_REAL, AT(params.beta2), "X", NULL, "Likewise of the mean squared gradient.", 0,
     0.9999999},
    {"epsilon", SG_OPTION_REAL, AT(params.epsilon), "X", NULL, "Keeps a step's divisor from 0.", 1e-30, 1e30},
    {"beta", SG_OPTION_REAL, AT(params.beta), "X", NULL, "Shortens a key's first steps.", 0, 1e30},
    {"l1", SG_OPTION_REAL, AT(params.l1), "X", NULL, "The penalty on a value's size.", 0, 1e30},
    {"l2", SG_OPTION_REAL, AT(params.l2), "X", NULL, "The penalty on half its square.", 0, 1e30},
    {"initial", SG_OPTION_REAL, AT(initial), "X", NULL, "Where each value starts; 0 if not given.", -1e30,
     1e30},
    {"initial-range", SG_OPTION_REAL, AT(initial_range), "X", NULL,
     "Spread the starts evenly, up to this far on either side, by a hash of the seed, key and column.", 0,
     1e30},
    {"seed", SG_OPTION_INT, AT(seed), "N", NULL, "The seed of that hash."},
    {"flush-shards", SG_OPTION_INT, AT(flush_shards), "N", NULL,
     "Flush to the next stamp as soon as the shards 0 to N - 1 are in.", 0, SG_MAX_SHARDS},
    {0},
};

static bool is_of_rule(const sg_option *option)
{
    return option->offset >= AT(params);
}

/* Whether a group that tracks it has had the option set. */
static bool is_given(sg_options group, const sg_option *option)
{
    return *group.given >> (option - group.table) & 1;
}

static sg_status find_rule(const char *name, const sg_rule **out, sg_error *err)
{
    SG_SCOPED(sg_buf) known = {0};
    for (*out = sg_rules; (*out)->name; ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return SG_OK;
        sg_buf_printf(&known, "%s%s", known.size ? ", " : "", (*out)->name);
    }
    SG_TRY(sg_buf_status(&known, err));
    SG_TRY(sg_name_check(sg_bytes_of_text(name), "rule's name", err));
    return sg_fail(err, SG_EUSAGE, "unknown rule '%s'; the rules are %s", name, (const char *)known.data);
}

sg_status sg_embedding_config_parse(sg_kind kind, const sg_shape *shape, const char *words,
                                    sg_embedding_config *out, sg_error *err)
{
    *out = (sg_embedding_config){0};
    SG_TRY(sg_row_shape_of(kind, shape, &out->layout, err));
    sg_embedding_options *options = &out->options, defaults = {0};
    sg_options given = {sg_embedding_option_table, options, &(uint64_t){0}};
    sg_options taken = {sg_embedding_option_table, &defaults, &(uint64_t){0}};
    sg_status rc = sg_options_apply_words(given, words, err);
    if (rc == SG_OK)
        rc = find_rule(options->rule ? options->rule : "sgd", &out->rule, err);
    sg_options_release(given);
    options->rule = NULL;
    SG_TRY(rc);
    SG_TRY(sg_options_apply_words(taken, out->rule->defaults, err));
    out->rule_options = *taken.given;
    for (const sg_option *option = given.table; option->name; option++) {
        if (is_of_rule(option) && is_given(given, option) && !is_given(taken, option))
            return sg_fail(err, SG_EUSAGE, "the rule %s takes no --%s", out->rule->name, option->name);
        if (is_of_rule(option) && !is_given(given, option))
            memcpy((char *)options + option->offset, (char *)&defaults + option->offset, sizeof(double));
    }
    if (options->seed && options->initial_range == 0)
        return sg_fail(err, SG_EUSAGE, "--seed has no effect without --initial-range");
    return SG_OK;
}

static void put_word(const sg_embedding_options *options, const sg_option *option, sg_buf *out)
{
    char number[SG_NUMBER_TEXT_SIZE];
    const void *field = (const char *)options + option->offset;
    if (option->type == SG_OPTION_INT)
        sg_format_integer(*(const int64_t *)field, number);
    if (option->type == SG_OPTION_REAL)
        sg_format_double(*(const double *)field + 0.0, number);
    for (const char *letter = option->name; *letter; letter++)
        sg_buf_put(out, *letter == '-' ? "_" : letter, 1);
    sg_buf_printf(out, "=%s", option->type == SG_OPTION_TEXT ? *(char *const *)field : number);
}

void sg_embedding_options_words(const sg_embedding_options *options, uint64_t given, sg_buf *out)
{
    sg_options group = {sg_embedding_option_table, (void *)options, &given};
    size_t start = out->size;
    for (const sg_option *option = group.table; option->name; option++) {
        if (!is_given(group, option) && !sg_option_is_set(group, option))
            continue;
        sg_buf_put(out, " ", out->size > start);
        put_word(options, option, out);
    }
}

void sg_embedding_config_words(const sg_embedding_config *config, sg_buf *out)
{
    sg_embedding_options named = config->options;
    named.rule = (char *)config->rule->name;
    sg_embedding_options_words(&named, config->rule_options, out);
}

void sg_embedding_config_write(const sg_embedding_config *config, sg_buf *out)
{
    sg_shape_write(&config->layout.shape, out);
    sg_embedding_config_words(config, out);
}

sg_status sg_embedding_config_read(sg_kind kind, sg_bytes bytes, sg_embedding_config *out, sg_error *err)
{
    char words[MAX_WORDS_SIZE + 1];
    sg_cursor in = sg_cursor_of(bytes);
    sg_shape shape = sg_shape_read(&in);
    size_t size = SG_MIN(in.left, MAX_WORDS_SIZE);
    sg_cursor_get(&in, words, size);
    SG_TRY(sg_cursor_finish(&in, "settings", err));
    words[size] = 0;
    return sg_embedding_config_parse(kind, &shape, words, out, err);
}

sg_status sg_embedding_check_shape(const sg_embedding_config *config, const sg_float_rows *rows,
                                   const char *what, sg_error *err)
{
    char own[SG_SHAPE_TEXT_SIZE], given[SG_SHAPE_TEXT_SIZE];
    if (sg_shape_equal(&config->layout.shape, &rows->layout.shape))
        return SG_OK;
    if (!config->layout.n_dense_rows)
        return sg_fail(err, SG_ESHAPE, "its rows have a width of %zu, and the %s of %zu",
                       config->layout.width, what, rows->layout.width);
    return sg_fail(err, SG_ESHAPE, "it has the shape %s, and the %s %s",
                   sg_shape_text(&config->layout.shape, own), what,
                   sg_shape_text(&rows->layout.shape, given));
}

sg_status sg_embedding_check_saved(const sg_embedding_config *config, const sg_saved_rows *saved,
                                   sg_error *err)
{
    SG_TRY(sg_embedding_check_shape(config, &saved->rows, "values", err));
    if (saved->rule.size && sg_bytes_compare(saved->rule, sg_bytes_of_text(config->rule->name)) != 0)
        return sg_fail(err, SG_EINVAL, "its rule is %s, and the rows have another's state; put their values",
                       config->rule->name);
    if (saved->rows.n_parts != 1 + (saved->rule.size ? config->rule->n_states : 0))
        return sg_fail(err, SG_ECORRUPT, "malformed rows");
    return SG_OK;
}

void sg_initial_values(const sg_embedding_config *config, uint64_t key, sg_unaligned_float *values)
{
    const sg_embedding_options *options = &config->options;
    size_t width = config->layout.width;
    if (options->initial_range == 0) {
        float initial = (float)options->initial;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            values[i] = initial;
        return;
    }
    uint64_t stream = sg_draw((uint64_t)options->seed, key);
    for (size_t i = 0; i < width; i++) {
        double unit = ((double)(sg_draw(stream, i) >> 40) + 0.5) * 0x1p-23 - 1;
        values[i] = (float)(options->initial + options->initial_range * unit);
    }
}

void sg_initial_state(const sg_embedding_config *config, sg_unaligned_float *state)
{
    size_t width = config->layout.width;
    for (size_t part = 0; part < config->rule->n_states; part++, state += width) {
        float initial = part ? 0 : (float)config->options.params.initial_accumulator;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            state[i] = initial;
    }
}
