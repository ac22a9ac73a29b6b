/* Turns cells into what rows store, by each column's rule. */
#include <math.h>

#include "common/base/hash.h"
#include "common/base/number.h"
#include "data/io/format_interface.h"
#include "data/io/totals_row.h"
#include "data/rows/rows.h"
#include "data/schema/category_codes.h"

enum { MAX_CACHED_CODE = 1 << 17 };

/* The payload sits where a conversion to float keeps it. */
static double box(size_t word)
{
    uint64_t bits = 0x7ff8000000000000U | (uint64_t)(SG_MIN(word, (size_t)SG_MAX_BOXED_WORDS) + 1) << 29;
    double nan;
    memcpy(&nan, &bits, sizeof nan);
    return nan;
}

static void refuse(sg_rows *rows, size_t row, ptrdiff_t column, sg_cell_kind kind, sg_string text)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    if (kind == SG_CELL_UNCLEAR_DATE && rule->date)
        sg_rows_fail(rows, row, column, SG_EPARSE, "'%s' " SG_UNCLEAR_DATE, SG_SHOW(text));
    else
        sg_rows_fail(rows, row, column, SG_ETYPE,
                     "'%s' is not a %s%s; mend it, or give it to --na if it means missing", SG_SHOW(text),
                     rule->date ? "date" : "number",
                     rule->date ? " (if it is one, give --date-format)" : sg_cell_decimal_hint(text));
}

/* What is stored for a number or a date that is not a category. */
static inline double take_amount(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    if (rule->sampled)
        sg_rows_sample(rows, row, rule->feature, value);
    else if (rule->known)
        return sg_feature_store(rule->known, value);
    else if (!rows->binding->schema && rule->role == SG_ROLE_FEATURE)
        sg_precision_add(&rows->columns[column].precision, value);
    return value.high;
}

double sg_column_meaning(sg_rows *rows, size_t row, ptrdiff_t column, const sg_word *word)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    const sg_dictionary *words = &rows->columns[column].words;
    sg_string text = sg_word_text(words, word);
    if (word->kind == SG_CELL_MISSING || (word->kind == SG_CELL_PLACEHOLDER && rule->strict))
        return NAN;
    if (rule->strict && !rule->date && sg_cell_is_truth(text))
        return take_amount(rows, row, column, (sg_amount){sg_text_among(text, "true")});
    if (rule->strict)
        refuse(rows, row, column, word->kind, text);
    if (!rule->codes) {
        bool amount = !rule->categorical && (word->kind == SG_CELL_NUMBER || word->kind == SG_CELL_DATE);
        return amount ? word->value : box((size_t)(word - words->words));
    }
    ptrdiff_t code = sg_codes_find(rule->codes, &rows->notation, text, &rows->scratch);
    if (code != SG_NO_CODE)
        return (double)code;
    if (rows->scratch.failed)
        sg_rows_fail_memory(rows);
    else if (rule->role == SG_ROLE_LABEL)
        sg_rows_fail(rows, row, column, SG_ERANGE, "the class '%s' is not in the training data",
                     SG_SHOW(text));
    else if (!column && rows->binding->n_labels && sg_text_means_total(text) &&
             rule->known->kind == SG_FEATURE_CATEGORY && !sg_source_allows_totals(rows->source))
        sg_rows_fail(rows, row, SG_NO_COLUMN, SG_EINVAL, "%s",
                     sg_totals_remark(rows->source, text.data).text);
    else if (rule->known->kind == SG_FEATURE_ORDERED && rows->shard && word->kind != SG_CELL_PLACEHOLDER)
        sg_rows_fail(rows, row, column, SG_ERANGE,
                     "'%s' has no place in the column's order; add it to --ordered", SG_SHOW(text));
    return NAN;
}

static bool is_amount(int kind)
{
    return kind == SG_CELL_NUMBER || kind == SG_CELL_DATE;
}

/* Keeps the words that are no amounts, and one example of each kind that is. From here on the column can only
 * prove to be numbers or dates, so boxes that point at the wrong word do no harm. */
static void overflow(sg_rows *rows, sg_column *column)
{
    sg_dictionary kept = {0};
    bool seen[SG_CELL_KIND_COUNT] = {0};
    for (const sg_word *word = column->words.words; word && word < column->words.words + column->words.count;
         word++) {
        if (is_amount(word->kind) && seen[word->kind])
            continue;
        seen[word->kind] = true;
        sg_word *copy = sg_dictionary_add(&kept, sg_word_text(&column->words, word));
        if (copy)
            *copy = (sg_word){copy->start, copy->size,  copy->hash, word->count,
                              word->place, word->value, word->kind};
        else
            sg_rows_fail_memory(rows);
    }
    sg_dictionary_release(&column->words);
    column->words = kept;
    column->overflowed = true;
}

/* A text file can only spell out that a value is missing. Elsewhere "NA" is a word like any other, unless it
 * stands among numbers, and so it is in a text file if the model has such a category. */
static bool is_word_for_a_value(const sg_column_rule *rule, sg_string text)
{
    return rule->typed || (rule->codes && sg_dictionary_find(&rule->codes->spelled, text));
}

static void note_notation(sg_column *column, sg_cell cell, sg_string text)
{
    if (cell.order)
        column->shows |= 1 << cell.order;
    if (cell.kind == SG_CELL_NUMBER && memchr(text.data, ',', text.size))
        column->shows |= SG_SHOWS_COMMA;
}

static void learn_word(sg_rows *rows, size_t row, ptrdiff_t column, sg_word *word, sg_string text)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    if (!sg_text_is_utf8(text))
        sg_rows_fail(rows, row, column, SG_EPARSE, "'%s' %s", SG_SHOW(text),
                     memchr(text.data, 0, text.size) ? "holds a NUL byte; remove it, or check --encoding"
                                                     : SG_NOT_UTF8);
    sg_cell cell = sg_cell_read(&rows->notation, text);
    word->kind = cell.kind == SG_CELL_TEXT ? sg_cell_kind_of_words(text) : cell.kind;
    if (word->kind == SG_CELL_MISSING && !cell.marked && is_word_for_a_value(rule, text))
        word->kind = SG_CELL_PLACEHOLDER;
    word->place = rows->line + row;
    word->value = cell.amount.high;
    if (is_amount(word->kind) && !rule->categorical && !rule->strict) {
        word->value = take_amount(rows, row, column, cell.amount);
        note_notation(&rows->columns[column], cell, text);
        rows->columns[column].n_spelled++;
    }
    word->value = sg_column_meaning(rows, row, column, word);
}

/* NULL after a failure. */
static sg_word *count_word(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    if (text.size > SG_MAX_FIELD_BYTES) {
        sg_rows_fail(rows, row, column, SG_ELIMIT,
                     "the value is longer than the limit of %d bytes; --ignore the column",
                     SG_MAX_FIELD_BYTES);
        return NULL;
    }
    sg_word *word = sg_dictionary_add(&rows->columns[column].words, text);
    if (!word)
        sg_rows_fail_memory(rows);
    else if (!word->count++)
        learn_word(rows, row, column, word, text);
    return word;
}

static void check_spelled(sg_rows *rows, ptrdiff_t column)
{
    bool label = rows->binding->rules[column].role == SG_ROLE_LABEL;
    sg_column *state = &rows->columns[column];
    if (!state->overflowed && state->n_spelled > (label ? SG_MAX_SPELLED_LABELS : SG_MAX_SPELLED_NUMBERS))
        overflow(rows, state);
}

static double read_text(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    sg_column *state = &rows->columns[column];
    if (!text.size && !(rule->typed && rule->categorical))
        return NAN;
    if (rule->typed && !rule->strict && !rule->categorical && sg_cell_is_padded(text))
        state->shows |= SG_SHOWS_PADDING;
    if (rule->strict || state->overflowed) {
        sg_cell cell = sg_cell_read(&rows->notation, text);
        bool fits = !rule->strict || rule->role == SG_ROLE_LABEL || rule->date == (cell.kind == SG_CELL_DATE);
        state->known_min = INFINITY;
        state->plain = sg_rule_is_plain(rule) && !rule->carried && !rows->notation.na.count;
        if (is_amount(cell.kind) && fits) {
            state->n_dates += cell.kind == SG_CELL_DATE;
            if (!rows->binding->schema)
                note_notation(state, cell, text);
            return take_amount(rows, row, column, cell.amount);
        }
    }
    size_t whole;
    if (rule->role == SG_ROLE_FEATURE && !rule->categorical && !rule->strict &&
        sg_text_to_index(text, &whole) && sg_cell_read(&rows->notation, text).kind == SG_CELL_NUMBER &&
        sg_small_set_add(&state->small, text, (double)whole)) {
        state->small.place = state->small.place ? state->small.place : rows->line + row;
        state->small_plain = !rows->notation.na.count;
        return (double)whole;
    }
    const sg_word *word = count_word(rows, row, column, text);
    if (!word)
        return NAN;
    double value = word->value;
    state->n_dates += word->kind == SG_CELL_DATE && !rule->categorical;
    check_spelled(rows, column);
    return value;
}

static void cache_code(sg_rows *rows, sg_column *column, size_t code, const sg_word *word)
{
    size_t n_codes = column->n_codes;
    if (!SG_GROW(column->word_of_code, column->n_codes, code + 1)) {
        sg_rows_fail_memory(rows);
        return;
    }
    memset(column->word_of_code + n_codes, 0, (column->n_codes - n_codes) * sizeof *column->word_of_code);
    column->word_of_code[code] = (uint32_t)(word - column->words.words) + 1;
}

/* The marker 0 or 1 is meant for the features: classes, weights and offsets can hardly do without these. */
static inline bool escapes_markers(const sg_rows *rows, ptrdiff_t column, double value)
{
    return column < 0 && rows->source->format->load && (value == 0 || value == 1);
}

static double count_new_number(sg_rows *rows, size_t row, ptrdiff_t column, double value)
{
    char spelled[SG_CELL_NUMBER_SIZE];
    if (isnan(value))
        return NAN;
    sg_string text = sg_cell_spell(value, spelled);
    sg_notation own = rows->notation;
    rows->notation.decimal = '.';
    if (escapes_markers(rows, column, value))
        rows->notation.na.count = rows->notation.n_na_numbers = 0;
    const sg_word *word = count_word(rows, row, column, text);
    rows->notation = own;
    if (!word)
        return NAN;
    const sg_codes *codes = rows->binding->rules[column].codes;
    if (codes && word->kind == SG_CELL_NUMBER && isnan(word->value) &&
        sg_codes_are_words(codes, &rows->scratch))
        sg_rows_fail(rows, row, column, SG_ETYPE,
                     "it holds the number %s, but the model knows it by words, such as '%s'; give the words, "
                     "not codes for them",
                     text.data, SG_SHOW(sg_word_text(&codes->spelled, codes->spelled.words)));
    if (value >= 0 && value < MAX_CACHED_CODE && value == (int32_t)value)
        cache_code(rows, &rows->columns[column], (size_t)value, word);
    /* A float32's spelling is shorter than its value. */
    value = word->kind == SG_CELL_NUMBER && !rows->binding->rules[column].categorical ? value : word->value;
    check_spelled(rows, column);
    return value;
}

/* The word of a small whole number that has been seen before, or NULL. */
static inline sg_word *known_code(const sg_column *column, double value)
{
    uint32_t code = value >= 0 && value < MAX_CACHED_CODE ? (uint32_t)(int32_t)value : UINT32_MAX;
    uint32_t word = code < column->n_codes && code == value ? column->word_of_code[code] : 0;
    return word ? &column->words.words[word - 1] : NULL;
}

static inline double count_number(sg_rows *rows, size_t row, ptrdiff_t column, double value)
{
    sg_word *word = known_code(&rows->columns[column], value);
    if (!word)
        return count_new_number(rows, row, column, value);
    word->count++;
    return word->value;
}

/* An array cannot say that it holds dates, so there numbers count as seconds, unless they plainly are not. */
static void check_number_as_date(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value)
{
    int day = value.high >= 19000101 && value.high <= 21991231 ? (int)value.high : 0;
    bool like_a_day =
        day == value.high && day % 100 && day % 100 <= 31 && day / 100 % 100 && day / 100 % 100 <= 12;
    char spelled[SG_CELL_NUMBER_SIZE];
    if (rows->source->names.count || like_a_day)
        sg_rows_fail(
            rows, row, column, SG_ETYPE,
            "it holds the number %s, but the model was trained on dates there; convert the column to dates",
            sg_amount_format(value, spelled).data);
}

static inline double read_number(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value, bool is_date)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    sg_column *state = &rows->columns[column];
    if (rule->categorical || (rule->role == SG_ROLE_LABEL && !rule->strict && !state->overflowed))
        return count_number(rows, row, column, value.high);
    state->overflowed = true;
    if (isnan(value.high) ||
        (!is_date && rows->notation.n_na_numbers && sg_cell_is_na_number(&rows->notation, value) &&
         !escapes_markers(rows, column, value.high)))
        return NAN;
    if (rule->date && !is_date)
        check_number_as_date(rows, row, column, value);
    return take_amount(rows, row, column, value);
}

double sg_column_number(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value)
{
    return read_number(rows, row, column, value, false);
}

static uint64_t hash_number(double value)
{
    uint64_t bits;
    value += 0.0; /* -0 is 0. */
    memcpy(&bits, &value, sizeof bits);
    return sg_draw(bits, 0);
}

static inline void store(sg_rows *rows, size_t row, ptrdiff_t column, double value)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    sg_piece *piece = rows->open;
    size_t at = piece->chunk.n_rows + row;
    if (rule->role == SG_ROLE_FEATURE) {
        piece->values[at * rows->binding->n_stored + (size_t)rule->stored] = (float)value;
    } else if (rule->role == SG_ROLE_LABEL) {
        piece->labels[(rule->feature + rows->side_label) * piece->capacity + at] = value;
        if (!isfinite(value) && (isinf(value) || !sg_unbox((float)value) || rule->strict))
            sg_rows_fail(rows, row, column, SG_EMISSING, "the label is %s; mend or remove the row",
                         isinf(value) ? "infinite" : "missing or NaN");
    } else if (isnan(value)) {
        sg_rows_fail(rows, row, column, SG_EMISSING, "the %s is missing or NaN; mend or remove the row",
                     rule->role == SG_ROLE_WEIGHT  ? "weight"
                     : rule->role == SG_ROLE_QUERY ? "query id"
                                                   : "offset");
    } else if (rule->role == SG_ROLE_QUERY) {
        piece->queries[at] = hash_number(value);
    } else if (rule->role == SG_ROLE_OFFSET) {
        if (isinf((float)(piece->offsets[at] = value)))
            sg_rows_fail(rows, row, column, SG_ERANGE, "the offset is infinite; mend or remove the row");
    } else if (value >= 0 && value <= SG_MAX_WEIGHT) {
        piece->weights[at] = (float)value;
    } else {
        sg_rows_fail(rows, row, column, SG_ERANGE, "the weight %g is %s; mend or remove the row", value,
                     value < 0 ? "negative" : "over the limit of 1e15");
    }
}

static void carry(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    size_t at = (rows->open->chunk.n_rows + row) * rows->binding->n_carried +
                rows->binding->rules[column].carried - 1;
    if (!rows->binding->verbatim && !sg_text_is_utf8(text))
        sg_rows_fail(rows, row, column, SG_EPARSE, "'%s' " SG_NOT_UTF8, SG_SHOW(text));
    if (sg_tensor_set_string(&rows->open->carried, at, text, NULL) != SG_OK)
        sg_rows_fail_memory(rows);
}

static void put_query(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    double value;
    sg_cell_kind kind = sg_cell_classify(&rows->notation, text, &value);
    if (kind == SG_CELL_MISSING && text.size && rows->binding->rules[column].typed)
        kind = SG_CELL_TEXT;
    if (kind == SG_CELL_MISSING || (kind == SG_CELL_NUMBER && fabs(value) < 0x1p53))
        store(rows, row, column, kind == SG_CELL_MISSING ? NAN : value);
    else
        rows->open->queries[rows->open->chunk.n_rows + row] = sg_hash(0, sg_bytes_of_string(text));
}

void sg_rows_put_text(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    text = sg_trim(text);
    if (rule->carried)
        carry(rows, row, column, text);
    if (rule->role == SG_ROLE_QUERY)
        put_query(rows, row, column, text);
    else if (rule->role != SG_ROLE_NONE)
        store(rows, row, column, read_text(rows, row, column, text));
}

/* Stores a feature's or a label's known codes for as long as they come, and returns how many did. */
static size_t put_known_codes(sg_rows *rows, size_t row, ptrdiff_t column, const double *values, size_t count)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    const sg_column state = rows->columns[column]; /* A copy, which the stores below cannot alias. */
    size_t stride = rows->binding->n_stored, i = 0;
    sg_word *word;
    if (rule->role == SG_ROLE_FEATURE) {
        float *to = sg_rows_values(rows) + row * stride + rule->stored;
        for (; i < count && (word = known_code(&state, values[i])); word->count++)
            to[i++ * stride] = (float)word->value;
    } else {
        double *to = rows->open->labels + rows->open->chunk.n_rows + row;
        for (; i < count && (word = known_code(&state, values[i])) && word->kind != SG_CELL_MISSING;
             word->count++)
            to[i++] = word->value;
    }
    return i;
}

void sg_rows_put_numbers(sg_rows *rows, size_t row, ptrdiff_t column, const double *values, size_t count)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    char spelled[SG_CELL_NUMBER_SIZE];
    for (size_t i = 0; rule->carried && i < count; i++)
        carry(rows, row + i, column,
              rows->binding->verbatim ? (sg_string){spelled, sg_format_double(values[i], spelled)}
              : isnan(values[i])      ? sg_string_of("")
                                      : sg_cell_spell(values[i], spelled));
    if (rule->role == SG_ROLE_NONE || rule->stored == SG_VIEWED)
        return;
    if (sg_rule_is_plain(rule) && !rows->notation.n_na_numbers) {
        size_t stride = rows->binding->n_stored;
        float *to = sg_rows_values(rows) + row * stride + rule->stored;
        for (size_t i = 0; i < count; i++)
            to[i * stride] = (float)values[i];
        if (!rows->binding->schema)
            sg_precision_add_all(&rows->columns[column].precision, values, sizeof *values, count);
        rows->columns[column].overflowed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const sg_column *state = &rows->columns[column];
        if (count > 1 && state->n_codes && !state->overflowed &&
            (i += put_known_codes(rows, row + i, column, values + i, count - i)) == count)
            break;
        store(rows, row + i, column,
              rule->role == SG_ROLE_QUERY
                  ? values[i]
                  : read_number(rows, row + i, column, (sg_amount){values[i]}, false));
    }
}

/* Whether the column tells its values apart by their text. */
static bool is_spelled(const sg_column_rule *rule)
{
    return rule->categorical || rule->carried || rule->role == SG_ROLE_QUERY;
}

void sg_rows_put_amount(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount value)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    char text[SG_CELL_NUMBER_SIZE];
    if (fabs(value.high) < 0x1p53)
        sg_rows_put_numbers(rows, row, column, &value.high, 1);
    else if (is_spelled(rule) || rule->role == SG_ROLE_LABEL)
        sg_rows_put_text(rows, row, column, sg_amount_format(value, text));
    else if (rule->role != SG_ROLE_NONE)
        store(rows, row, column, read_number(rows, row, column, value, false));
}

static void put_date(sg_rows *rows, size_t row, ptrdiff_t column, sg_amount seconds)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    char text[SG_CELL_NUMBER_SIZE];
    bool as_text = is_spelled(rule) || (rule->known && !rule->date);
    if (as_text && sg_amount_format_date(seconds, text).size) {
        sg_rows_put_text(rows, row, column, sg_string_of(text)); /* A feature of numbers refuses it. */
    } else if (as_text || rule->role != SG_ROLE_FEATURE) {
        sg_rows_put_numbers(rows, row, column, &seconds.high, 1);
        rows->columns[column].n_dates += !rule->categorical;
    } else {
        store(rows, row, column, read_number(rows, row, column, seconds, true));
        rows->columns[column].n_dates++;
    }
}

void sg_rows_put_value(sg_rows *rows, size_t row, ptrdiff_t column, const sg_value *value)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    switch (value->kind) {
    case SG_VALUE_MISSING:
        if (rule->carried)
            carry(rows, row, column, sg_string_of(""));
        if (rule->role != SG_ROLE_NONE)
            store(rows, row, column, NAN);
        break;
    case SG_VALUE_NUMBER:
        if (value->low == 0)
            sg_rows_put_numbers(rows, row, column, &value->number, 1);
        else
            sg_rows_put_amount(rows, row, column, (sg_amount){value->number, value->low});
        break;
    case SG_VALUE_INTEGER:
        sg_rows_put_integer(rows, row, column, value->integer);
        break;
    case SG_VALUE_DATE:
        put_date(rows, row, column, (sg_amount){value->number, value->low});
        break;
    case SG_VALUE_TEXT:
        sg_rows_put_text(rows, row, column, value->text);
        break;
    default:
        sg_rows_fail(rows, row, column, SG_ETYPE,
                     "its type is neither number, date nor text; convert it, or ignore the column");
    }
}
