/* Looks a category up by its spelling, and failing that by its value. */
#include "data/schema/category_codes.h"

#include <math.h>
#include <stdlib.h>

struct sg_values {
    sg_dictionary keys; /* Each counts the codes that have it, and its place is one of them. */
    bool has_amounts;
    bool case_counts; /* Two words differ in nothing else. */
};

static bool has_digit(sg_string text)
{
    for (size_t i = 0; i < text.size; i++)
        if (sg_is_digit(text.data[i]))
            return true;
    return false;
}

/* The one spelling of a text's value, in *scratch. It is empty for what may be an id, in which case counts:
 * a single letter, or letters with digits. */
static sg_string key_of(const sg_notation *notation, sg_string text, sg_buf *scratch, bool *is_amount)
{
    sg_cell cell = sg_cell_read(notation, text);
    if (sg_cell_is_truth(text))
        cell = (sg_cell){SG_CELL_NUMBER, {sg_text_among(text, "true")}};
    *is_amount = cell.kind == SG_CELL_NUMBER || cell.kind == SG_CELL_DATE;
    if (!*is_amount)
        return text.size < 2 || has_digit(text) ? sg_string_of("") : sg_text_normalize(text, true, scratch);
    char spelled[SG_CELL_NUMBER_SIZE];
    double size = fabs(cell.amount.high);
    if (size >= 0x1p64 || (cell.kind == SG_CELL_DATE && cell.amount.low != 0))
        return sg_string_of(""); /* Its digits were not all kept. */
    return sg_text_normalize(size < 0x1p53 ? sg_cell_spell(cell.amount.high, spelled)
                                           : sg_amount_format(cell.amount, spelled),
                             false, scratch);
}

static void free_values(struct sg_values *values)
{
    if (values)
        sg_dictionary_release(&values->keys);
    free(values);
}

static const struct sg_values *values_of(const sg_codes *codes, sg_buf *scratch)
{
    static const sg_notation plain = {.decimal = '.'};
    struct sg_values *known = atomic_load(&codes->by_value);
    if (known)
        return known;
    struct sg_values *values = calloc(1, sizeof *values);
    scratch->failed |= !values;
    for (size_t i = 0; values && i < codes->spelled.count && !scratch->failed; i++) {
        bool is_amount;
        sg_string key =
            key_of(&plain, sg_word_text(&codes->spelled, &codes->spelled.words[i]), scratch, &is_amount);
        values->has_amounts |= is_amount;
        sg_word *word = key.size ? sg_dictionary_add(&values->keys, key) : NULL;
        scratch->failed |= key.size && !word;
        if (word) {
            values->case_counts |= word->count++ && !is_amount;
            word->place = i;
        }
    }
    if (!scratch->failed && atomic_compare_exchange_strong(&((sg_codes *)codes)->by_value, &known, values))
        return values;
    free_values(values);
    return known;
}

ptrdiff_t sg_codes_find(const sg_codes *codes, const sg_notation *notation, sg_string text, sg_buf *scratch)
{
    const sg_dictionary *spelled = &codes->spelled;
    if (!spelled->count)
        return SG_NO_CODE;
    const sg_word *word = sg_dictionary_find(spelled, text);
    if (!word)
        word = sg_dictionary_find(spelled, sg_cell_category(notation, text, scratch));
    if (word)
        return word - spelled->words;
    const struct sg_values *values = values_of(codes, scratch);
    bool is_amount;
    sg_string key = key_of(notation, text, scratch, &is_amount);
    if (!values || !key.size)
        return SG_NO_CODE;
    if (is_amount && (word = sg_dictionary_find(spelled, key)))
        return word - spelled->words;
    word = sg_dictionary_find(&values->keys, key);
    if (!word || word->count > 1 || (!is_amount && values->case_counts))
        return SG_NO_CODE;
    /* 01 and 001 were both padded on purpose, so they are two codes. */
    bool padded =
        sg_cell_is_padded(text) && sg_cell_is_padded(sg_word_text(spelled, &spelled->words[word->place]));
    return padded ? SG_NO_CODE : (ptrdiff_t)word->place;
}

bool sg_codes_are_words(const sg_codes *codes, sg_buf *scratch)
{
    const struct sg_values *values = codes->spelled.count ? values_of(codes, scratch) : NULL;
    return values && !values->has_amounts;
}

void sg_codes_release(sg_codes *codes)
{
    sg_dictionary_release(&codes->spelled);
    free_values(atomic_exchange(&codes->by_value, NULL));
}
