/* Turns cells into what rows store, by each column's rule. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/data/rows.h"

enum { MAX_CACHED_CODE = 1 << 17 };

/* The payload sits where a conversion to float keeps it. */
static double box(size_t word)
{
    uint64_t bits = 0x7ff8000000000000U | (uint64_t)(SG_MIN(word, (size_t)SG_MAX_BOXED_WORDS) + 1) << 29;
    double nan;
    memcpy(&nan, &bits, sizeof nan);
    return nan;
}

static const sg_word *find_code(sg_rows *rows, const sg_dictionary *codes, sg_string text)
{
    const sg_word *code = sg_dictionary_find(codes, sg_cell_category(&rows->notation, text, &rows->scratch));
    if (code)
        return code;
    /* Tools disagree on how to write numbers and truth values. */
    static const char *const truths[2][4] = {{"false", "False", "FALSE", "0"}, {"true", "True", "TRUE", "1"}};
    char spelled[SG_CELL_NUMBER_SIZE];
    double value;
    if (sg_cell_value(&rows->notation, text, &value) == SG_CELL_NUMBER && fabs(value) < 0x1p53)
        code = sg_dictionary_find(codes, text = sg_cell_spell(value, spelled));
    bool truth = sg_text_among(text, "true|1");
    for (size_t i = 0; !code && i < SG_COUNT(truths[0]) && (truth || sg_text_among(text, "false|0")); i++)
        code = sg_dictionary_find(codes, sg_string_of(truths[truth][i]));
    return code;
}

static void refuse(sg_rows *rows, size_t row, ptrdiff_t column, sg_cell_kind kind, sg_string text)
{
    const sg_rule *rule = &rows->binding->rules[column];
    if (kind == SG_CELL_UNCLEAR_DATE && rule->date)
        sg_rows_fail(rows, row, column, SG_EPARSE, "'%s' " SG_UNCLEAR_DATE, SG_SHOW(text));
    else
        sg_rows_fail(rows, row, column, SG_ETYPE,
                     "'%s' is not a %s%s; mend it, or give it to --na if it means missing", SG_SHOW(text),
                     rule->date ? "date" : "number",
                     rule->date ? " (if it is one, give --date-format)" : sg_cell_decimal_hint(text));
}

double sg_column_meaning(sg_rows *rows, size_t row, ptrdiff_t column, const sg_word *word)
{
    const sg_rule *rule = &rows->binding->rules[column];
    const sg_dictionary *words = &rows->columns[column].words;
    sg_string text = sg_word_text(words, word);
    if (word->kind == SG_CELL_MISSING || (word->kind == SG_CELL_PLACEHOLDER && rule->strict))
        return NAN;
    if (rule->strict && !rule->date && rows->binding->schema && sg_text_among(text, "false|true"))
        return sg_text_among(text, "true") -
               rule->offset; /* As an array of them would have been in training. */
    if (rule->strict)
        refuse(rows, row, column, word->kind, text);
    if (!rule->codes) {
        bool amount = !rule->categorical && (word->kind == SG_CELL_NUMBER || word->kind == SG_CELL_DATE);
        return amount ? word->value : box((size_t)(word - words->words));
    }
    const sg_word *code = find_code(rows, rule->codes, text);
    if (!code && rule->role == SG_ROLE_LABEL)
        sg_rows_fail(rows, row, column, SG_ERANGE, "the class '%s' is not in the training data",
                     SG_SHOW(text));
    return code ? (double)(code - rule->codes->words) : NAN;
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

static void learn_word(sg_rows *rows, size_t row, ptrdiff_t column, sg_word *word, sg_string text)
{
    if (!sg_text_is_utf8(text))
        sg_rows_fail(rows, row, column, SG_EPARSE, "'%s' %s", SG_SHOW(text),
                     memchr(text.data, 0, text.size) ? "holds a NUL byte; remove it, or check --encoding"
                                                     : SG_NOT_UTF8);
    word->kind = sg_cell_classify(&rows->notation, text, &word->value);
    word->place = rows->line + row;
    word->value = sg_column_meaning(rows, row, column, word);
    rows->columns[column].n_spelled += is_amount(word->kind) && !rows->binding->rules[column].categorical;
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

static double count_date(sg_column *column, double seconds)
{
    column->n_dates++;
    column->fine_dates |= (float)seconds != seconds;
    return seconds;
}

static double read_text(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    const sg_rule *rule = &rows->binding->rules[column];
    sg_column *state = &rows->columns[column];
    double value;
    if (!text.size)
        return NAN;
    if (rule->strict || state->overflowed) {
        sg_cell_kind kind = sg_cell_value(&rows->notation, text, &value);
        bool fits = !rule->strict || rule->role == SG_ROLE_LABEL || rule->date == (kind == SG_CELL_DATE);
        state->plain =
            rule->role == SG_ROLE_FEATURE && !rule->date && !rule->carried && !rows->notation.na.count;
        if (is_amount(kind) && fits)
            return (kind == SG_CELL_DATE ? count_date(state, value) : value) - rule->offset;
    }
    size_t whole;
    if (rule->role == SG_ROLE_FEATURE && !rule->categorical && !rule->strict &&
        sg_text_to_index(text, &whole) && sg_cell_value(&rows->notation, text, &value) == SG_CELL_NUMBER &&
        sg_small_set_add(&state->small, text, value)) {
        state->small.place = state->small.place ? state->small.place : rows->line + row;
        state->small_plain = !rows->notation.na.count;
        return value;
    }
    const sg_word *word = count_word(rows, row, column, text);
    if (!word)
        return NAN;
    value = word->kind == SG_CELL_DATE && !rule->categorical ? count_date(state, word->value) : word->value;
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

static double count_new_number(sg_rows *rows, size_t row, ptrdiff_t column, double value)
{
    char spelled[SG_CELL_NUMBER_SIZE];
    if (isnan(value))
        return NAN;
    sg_string text = sg_cell_spell(value, spelled);
    char decimal = rows->notation.decimal;
    rows->notation.decimal = '.';
    const sg_word *word = count_word(rows, row, column, text);
    rows->notation.decimal = decimal;
    if (!word)
        return NAN;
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

static inline double read_number(sg_rows *rows, size_t row, ptrdiff_t column, double value)
{
    const sg_rule *rule = &rows->binding->rules[column];
    sg_column *state = &rows->columns[column];
    if (rule->categorical || (rule->role == SG_ROLE_LABEL && !rule->strict && !state->overflowed))
        return count_number(rows, row, column, value);
    state->overflowed = true;
    bool missing = isnan(value) || (rows->notation.na.count && sg_cell_is_na_number(&rows->notation, value));
    return missing ? NAN : value - rule->offset;
}

double sg_column_number(sg_rows *rows, size_t row, ptrdiff_t column, double value)
{
    return read_number(rows, row, column, value);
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
    const sg_rule *rule = &rows->binding->rules[column];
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
        if (isinf(piece->offsets[at] = (float)value))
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
    if (!sg_text_is_utf8(text))
        sg_rows_fail(rows, row, column, SG_EPARSE, "'%s' " SG_NOT_UTF8, SG_SHOW(text));
    if (sg_tensor_set_string(&rows->open->carried, at, text, NULL) != SG_OK)
        sg_rows_fail_memory(rows);
}

static void put_query(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    double value;
    sg_cell_kind kind = sg_cell_classify(&rows->notation, text, &value);
    if (kind == SG_CELL_MISSING || (kind == SG_CELL_NUMBER && fabs(value) < 0x1p53))
        store(rows, row, column, kind == SG_CELL_MISSING ? NAN : value);
    else
        rows->open->queries[rows->open->chunk.n_rows + row] = sg_hash(0, sg_bytes_of_string(text));
}

void sg_rows_put_text(sg_rows *rows, size_t row, ptrdiff_t column, sg_string text)
{
    const sg_rule *rule = &rows->binding->rules[column];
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
    const sg_rule *rule = &rows->binding->rules[column];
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
    const sg_rule *rule = &rows->binding->rules[column];
    char spelled[SG_CELL_NUMBER_SIZE];
    for (size_t i = 0; rule->carried && i < count; i++)
        carry(rows, row + i, column, isnan(values[i]) ? sg_string_of("") : sg_cell_spell(values[i], spelled));
    if (rule->role == SG_ROLE_NONE || rule->stored == SG_VIEWED)
        return;
    if (rule->role == SG_ROLE_FEATURE && !rule->categorical && !rows->notation.na.count) {
        size_t stride = rows->binding->n_stored;
        float *to = sg_rows_values(rows) + row * stride + rule->stored;
        for (size_t i = 0; i < count; i++)
            to[i * stride] = (float)(values[i] - rule->offset);
        rows->columns[column].overflowed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const sg_column *state = &rows->columns[column];
        if (count > 1 && state->n_codes && !state->overflowed &&
            (i += put_known_codes(rows, row + i, column, values + i, count - i)) == count)
            break;
        store(rows, row + i, column,
              rule->role == SG_ROLE_QUERY ? values[i] : read_number(rows, row + i, column, values[i]));
    }
}

void sg_rows_put_integer(sg_rows *rows, size_t row, ptrdiff_t column, int64_t value)
{
    const sg_rule *rule = &rows->binding->rules[column];
    double number = (double)value;
    char text[SG_CELL_NUMBER_SIZE];
    if (fabs(number) < 0x1p53 || !(rule->categorical || rule->carried || rule->role == SG_ROLE_QUERY) ||
        rule->stored == SG_VIEWED)
        sg_rows_put_numbers(rows, row, column, &number, 1);
    else
        sg_rows_put_text(rows, row, column,
                         (sg_string){text, (size_t)snprintf(text, sizeof text, "%" PRId64, value)});
}

void sg_rows_put_value(sg_rows *rows, size_t row, ptrdiff_t column, const sg_value *value)
{
    if (value->kind == SG_VALUE_NUMBER || value->kind == SG_VALUE_DATE)
        sg_rows_put_numbers(rows, row, column, &value->number, 1);
    else if (value->kind == SG_VALUE_INTEGER)
        sg_rows_put_integer(rows, row, column, value->integer);
    else if (value->kind == SG_VALUE_UNREADABLE)
        sg_rows_fail(rows, row, column, SG_ETYPE,
                     "its type is neither number, date nor text; convert it, or ignore the column");
    else
        sg_rows_put_text(rows, row, column, value->kind == SG_VALUE_TEXT ? value->text : sg_string_of(""));
    if (value->kind == SG_VALUE_DATE && !rows->binding->rules[column].categorical)
        count_date(&rows->columns[column], value->number);
}
