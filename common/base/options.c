/* Sets, checks, describes and serializes settings by their option tables. */
#include "common/base/options.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/number.h"

enum { MAX_NAME = 64 };

static void *field_of(sg_options options, const sg_option *row)
{
    return (char *)options.values + row->offset;
}

static int dashed(char letter)
{
    return letter == '_' ? '-' : letter;
}

/* Edit distance, with '_' equal to '-'. */
static size_t name_distance(const char *typed, const char *known)
{
    size_t length = strnlen(known, MAX_NAME), costs[MAX_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        costs[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t cost = SG_MIN(diagonal + (dashed(*typed) != dashed(known[j - 1])),
                                 SG_MIN(costs[j], costs[j - 1]) + 1);
            diagonal = costs[j];
            costs[j] = cost;
        }
    }
    return costs[length];
}

static bool is_same_name(const char *a, const char *b)
{
    while (*a && dashed(*a) == dashed(*b))
        a++, b++;
    return *a == *b;
}

void sg_suggestion_offer(sg_suggestion *suggestion, const char *known)
{
    size_t distance = name_distance(suggestion->typed, known);
    if (distance <= 1 + strlen(known) / 3 && (!suggestion->best || distance < suggestion->distance))
        *suggestion = (sg_suggestion){suggestion->typed, known, distance};
}

static sg_status check_range(const sg_option *row, double value, const char *text, sg_error *err)
{
    if (row->min == row->max || (value >= row->min && value <= row->max))
        return SG_OK;
    return sg_fail(err, SG_EUSAGE, "--%s must be from %.10g to %.10g, not %s", row->name, row->min, row->max,
                   text);
}

/* Up to 2^53, past which a double may stand for several. */
static bool is_whole(double value)
{
    return fabs(value) < 0x1p53 && value == floor(value);
}

/* Scripts write 5.0 for 5, and people 1e3. */
static bool parse_whole(const char *text, int64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (!errno && end != text && !*end)
        return true;
    double value;
    if (!sg_parse_double(text, text + strlen(text), &value) || !is_whole(value))
        return false;
    *out = (int64_t)value;
    return true;
}

/* Python and JSON have their own spellings of some choices. */
static const char *as_choice(const sg_option *row, const char *text)
{
    static const struct {
        const char *choices, *spelling, *choice;
    } spellings[] = {
        {"yes|no", "true", "yes"}, {"yes|no", "false", "no"}, {"0|1", "0.0", "0"}, {"0|1", "1.0", "1"}};
    for (size_t i = 0; row->placeholder && i < SG_COUNT(spellings); i++)
        if (strcmp(row->placeholder, spellings[i].choices) == 0 && strcmp(text, spellings[i].spelling) == 0)
            return spellings[i].choice;
    return text;
}

static sg_status append_text(sg_text_list *list, const char *text, sg_error *err)
{
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (items)
        list->items = items;
    if (!items || !(items[list->count] = strdup(text)))
        return sg_fail_memory(err);
    list->count++;
    return SG_OK;
}

static sg_status set_row(sg_options options, const sg_option *row, const char *text, sg_error *err)
{
    void *field = field_of(options, row);
    if (row->type == SG_OPTION_FLAG) {
        if (text && strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
            return sg_fail(err, SG_EUSAGE, "--%s is true or false, not '%s'", row->name, text);
        *(bool *)field = !text || text[0] == 't';
        return SG_OK;
    }
    if (!text)
        return sg_fail(err, SG_EUSAGE, "--%s needs a value", row->name);
    if (row->type == SG_OPTION_INT) {
        int64_t value;
        if (!parse_whole(text, &value))
            return sg_fail(err, SG_EUSAGE, "--%s needs a whole number, not '%s'", row->name, text);
        SG_TRY(check_range(row, (double)value, text, err));
        /* A range that starts at -1 is that of a limit, which other trainers lift with -1 and we with 0. */
        *(int64_t *)field = row->min == -1 ? SG_MAX(value, 0) : value;
        return SG_OK;
    }
    if (row->type == SG_OPTION_REAL) {
        double value;
        if (!sg_parse_double(text, text + strlen(text), &value) || !isfinite(value))
            return sg_fail(err, SG_EUSAGE, "--%s needs a number, not '%s'", row->name, text);
        SG_TRY(check_range(row, value, text, err));
        *(double *)field = value;
        return SG_OK;
    }
    if (row->type == SG_OPTION_LIST)
        return append_text(field, text, err);
    char *copy = strdup(as_choice(row, text));
    if (!copy)
        return sg_fail_memory(err);
    free(*(char **)field);
    *(char **)field = copy;
    return SG_OK;
}

bool sg_option_is_set(sg_options options, const sg_option *row)
{
    const void *field = field_of(options, row);
    switch (row->type) {
    case SG_OPTION_FLAG:
        return *(const bool *)field;
    case SG_OPTION_INT:
        return *(const int64_t *)field != 0;
    case SG_OPTION_REAL:
        return *(const double *)field != 0;
    case SG_OPTION_TEXT:
        return *(char *const *)field != NULL;
    default:
        return ((const sg_text_list *)field)->count > 0;
    }
}

sg_status sg_options_init(sg_options options, sg_error *err)
{
    for (const sg_option *row = options.table; row->name; row++)
        if (row->initial)
            SG_TRY(set_row(options, row, row->initial, err));
    return SG_OK;
}

void sg_options_release(sg_options options)
{
    for (const sg_option *row = options.table; row->name; row++) {
        if (row->type == SG_OPTION_TEXT) {
            char **text = field_of(options, row);
            free(*text);
            *text = NULL;
        } else if (row->type == SG_OPTION_LIST) {
            sg_text_list *list = field_of(options, row);
            for (size_t i = 0; i < list->count; i++)
                free(list->items[i]);
            free(list->items);
            *list = (sg_text_list){0};
        }
    }
}

bool sg_option_next_other(const char **others, sg_other_name *out)
{
    if (!*others || !**others)
        return false;
    out->is_alike = **others != '~';
    const char *name = *others + !out->is_alike;
    size_t length = strcspn(name, " ");
    snprintf(out->name, sizeof out->name, "%.*s", (int)length, name);
    *others = name + length + (name[length] == ' ');
    return true;
}

/* The row whose own or other name is nearest to the typed one. */
typedef struct {
    const sg_option *row, *second; /* `second` has that very name too. */
    bool is_exact, is_alike;
} match;

static match match_name(const sg_options *groups, size_t n_groups, const char *name, bool only_exact)
{
    match found = {0};
    sg_suggestion nearest = {.typed = name};
    for (size_t i = 0; i < n_groups; i++) {
        for (const sg_option *row = groups[i].table; row->name; row++) {
            sg_other_name other = {0};
            const char *others = row->others, *known = row->name;
            do {
                sg_suggestion before = nearest;
                if (!only_exact || is_same_name(name, known)) /* Distances are slow. */
                    sg_suggestion_offer(&nearest, known);
                if (nearest.best && (!before.best || nearest.distance < before.distance))
                    found = (match){row, NULL, nearest.distance == 0, other.is_alike};
                else if (found.is_exact && is_same_name(name, known))
                    found.second = row;
                known = other.name;
            } while (sg_option_next_other(&others, &other));
        }
    }
    return found;
}

const char *sg_options_own_name(const sg_options *groups, size_t n_groups, const char *name)
{
    match found = match_name(groups, n_groups, name, true);
    return found.is_exact && found.is_alike && !found.second ? found.row->name : name;
}

static sg_status refuse_name(const char *name, match found, sg_error *err)
{
    const sg_option *row = found.row;
    if (!row)
        return sg_fail(err, SG_EUSAGE, "unknown option --%s", name);
    if (!found.is_exact)
        return sg_fail(err, SG_EUSAGE, "unknown option --%s; did you mean --%s?", name, row->name);
    if (found.second)
        return sg_fail(err, SG_EUSAGE, "unknown option --%s; here it is --%s or --%s", name, row->name,
                       found.second->name);
    if (found.is_alike)
        return sg_fail(err, SG_EUSAGE, "unknown option --%s; here it is called --%s", name, row->name);
    return sg_fail(err, SG_EUSAGE, "unknown option --%s; the nearest thing here is --%s%s%s: %s", name,
                   row->name, row->placeholder ? " " : "", row->placeholder ? row->placeholder : "",
                   row->help);
}

sg_status sg_options_set(const sg_options *groups, size_t n_groups, const char *name, const char *text,
                         sg_error *err)
{
    for (size_t i = 0; i < n_groups; i++) {
        for (const sg_option *row = groups[i].table; row->name; row++) {
            if (!is_same_name(name, row->name))
                continue;
            SG_TRY(set_row(groups[i], row, text, err));
            if (groups[i].given)
                *groups[i].given |= 1ULL << (row - groups[i].table);
            return SG_OK;
        }
    }
    return refuse_name(name, match_name(groups, n_groups, name, !err), err);
}

static json_t *list_to_json(const sg_text_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        if (json_array_append_new(array, json_string(list->items[i]))) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

json_t *sg_options_to_json(sg_options options)
{
    json_t *object = json_object();
    for (const sg_option *row = options.table; row->name; row++) {
        void *field = field_of(options, row);
        if (row->type == SG_OPTION_TEXT && !*(char **)field)
            continue;
        json_t *value = row->type == SG_OPTION_FLAG   ? json_boolean(*(bool *)field)
                        : row->type == SG_OPTION_INT  ? json_integer(*(int64_t *)field)
                        : row->type == SG_OPTION_REAL ? json_real(*(double *)field)
                        : row->type == SG_OPTION_TEXT ? json_string(*(char **)field)
                                                      : list_to_json(field);
        if (json_object_set_new(object, row->name, value)) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

sg_status sg_options_get_json(sg_options options, const char *what, json_t **out, sg_error *err)
{
    errno = 0; /* Jansson gives no reason. */
    if ((*out = sg_options_to_json(options)))
        return SG_OK;
    return errno == ENOMEM ? sg_fail_memory(err) : sg_fail(err, SG_EUSAGE, "the %s must be UTF-8 text", what);
}

static sg_status set_from_json(const sg_options *groups, size_t n_groups, const char *name, json_t *value,
                               sg_error *err)
{
    if (json_is_string(value))
        return sg_options_set(groups, n_groups, name, json_string_value(value), err);
    if (!json_is_number(value) && !json_is_boolean(value))
        return sg_fail(err, SG_EUSAGE, "%s must be text, a number, true or false", name);
    SG_SCOPED(sg_buf) text = {0};
    sg_json_write(value, 0, &text);
    return text.failed ? sg_fail_memory(err) : sg_options_set(groups, n_groups, name, (char *)text.data, err);
}

/* A member before `name` that differs from it only in '_' and '-', or NULL. */
static const char *earlier_spelling(json_t *object, const char *name)
{
    const char *other;
    json_t *value;
    json_object_foreach (object, other, value) {
        if (other == name)
            break;
        if (!json_is_null(value) && is_same_name(other, name))
            return other;
    }
    return NULL;
}

static sg_status apply_member(const sg_options *groups, size_t n_groups, json_t *object, const char *name,
                              json_t *value, sg_error *err)
{
    match found = json_is_null(value) || json_array_size(value) > 1
                      ? match_name(groups, n_groups, name, false)
                      : (match){0};
    if (json_is_null(value))
        return found.is_exact ? SG_OK : refuse_name(name, found, err);
    const char *other = earlier_spelling(object, name);
    if (other)
        return sg_fail(err, SG_EUSAGE, "%s and %s are two names of one option: give only one", other, name);
    if (!json_is_array(value))
        return set_from_json(groups, n_groups, name, value, err);
    if (found.is_exact && found.row->type != SG_OPTION_LIST)
        return sg_fail(err, SG_EUSAGE, "%s takes one value, not a list", name);
    for (size_t i = 0; i < json_array_size(value); i++)
        SG_TRY(set_from_json(groups, n_groups, name, json_array_get(value, i), err));
    return SG_OK;
}

sg_status sg_options_apply_json(const sg_options *groups, size_t n_groups, json_t *object, sg_error *err)
{
    if (!json_is_object(object))
        return sg_fail(err, SG_EUSAGE, "settings must be a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        SG_TRY(apply_member(groups, n_groups, object, name, value, err));
    return SG_OK;
}

sg_status sg_options_from_json(sg_options options, json_t *object, sg_error *err)
{
    return sg_options_apply_json(&options, 1, object, err);
}

void sg_options_describe(const sg_option *table, sg_buf *out)
{
    for (const sg_option *row = table; row->name; row++) {
        int width = SG_MAX(25 - (int)strlen(row->name), 0);
        sg_buf_printf(out, "  --%s %-*s %s", row->name, width, row->placeholder ? row->placeholder : "",
                      row->help);
        if (row->initial)
            sg_buf_printf(out, " Default: %s.", row->initial);
        sg_buf_printf(out, "\n");
    }
}

bool sg_words_contain(const char *words, const char *word)
{
    for (size_t size; words && *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size && size == strlen(word) && memcmp(words, word, size) == 0)
            return true;
    }
    return false;
}

const sg_option *sg_options_first_given(sg_options options, const char *names)
{
    for (const sg_option *row = options.table; row->name; row++)
        if (*options.given >> (row - options.table) & 1 && (!names || sg_words_contain(names, row->name)))
            return row;
    return NULL;
}

sg_status sg_options_refuse(sg_options options, const char *names, const char *reason, sg_error *err)
{
    const sg_option *row = sg_options_first_given(options, names);
    return row ? sg_fail(err, SG_EUSAGE, "--%s %s", row->name, reason) : SG_OK;
}
