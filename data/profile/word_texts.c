/* The texts of the words that a profile counts by hash. A worker gives out only those that are asked for. */
#include <stdlib.h>

#include "common/base/hash.h"
#include "data/profile/builder.h"
#include "data/rows/rows.h"

enum { MIN_ID_WORDS = 4096 };

static sg_string key_of(const uint64_t *hash)
{
    return (sg_string){(const char *)hash, sizeof *hash};
}

/* Files may order and capitalize their columns differently, so a feature's seed follows from its name.
 * A position is mixed first: under neighbouring seeds, XXH3 gives short texts each other's hashes. */
uint64_t sg_column_seed(const sg_rows *rows, ptrdiff_t column, sg_buf *scratch)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    if (rule->role == SG_ROLE_LABEL || !rows->source->names.count)
        return rule->role == SG_ROLE_LABEL ? 0 : sg_draw(0, rule->feature);
    sg_string name = sg_string_of(sg_names_at(&rows->source->names, (size_t)column));
    return sg_hash(0, sg_bytes_of_string(sg_text_normalize(name, true, scratch)));
}

sg_string sg_column_spelling(const sg_rows *rows, ptrdiff_t column, const sg_word *word, sg_buf *scratch)
{
    const sg_column_rule *rule = &rows->binding->rules[column];
    sg_string text = sg_word_text(&rows->columns[column].words, word);
    if (rule->typed && rule->categorical) /* The codes 250.0 and 250.00 are two diagnoses. */
        return sg_text_normalize(text, false, scratch);
    if (rule->role != SG_ROLE_LABEL || rule->categorical || word->kind != SG_CELL_NUMBER)
        return sg_cell_category(&rows->notation, text, scratch);
    char spelled[SG_CELL_NUMBER_SIZE];
    sg_amount value = sg_amount_of_text(text, word->value);
    return sg_text_normalize(value.low != 0 ? sg_amount_format(value, spelled)
                                            : sg_cell_spell(value.high, spelled),
                             false, scratch);
}

void sg_rows_drop_ids(sg_rows *rows)
{
    for (size_t i = 0; i < rows->binding->n_rules; i++) {
        sg_column *column = &rows->columns[i];
        if (rows->binding->rules[i].role != SG_ROLE_FEATURE ||
            column->words.count < SG_MAX(MIN_ID_WORDS, rows->n_rows / 2))
            continue;
        sg_dictionary_release(&column->words);
        column->dropped = true;
    }
}

bool sg_rows_are_fresh(const sg_rows *rows, const sg_schema *guide)
{
    bool fresh = !rows->binding->schema && rows->guide == guide;
    for (size_t i = 0; fresh && i < rows->binding->n_rules; i++)
        fresh = !rows->columns[i].dropped;
    return fresh;
}

const char *sg_profile_text(const sg_profile *profile, uint64_t hash)
{
    const sg_word *known = sg_dictionary_find(&profile->text_of_hash, key_of(&hash));
    return known ? sg_word_text(&profile->texts, &profile->texts.words[(size_t)known->value]).data : NULL;
}

uint64_t sg_profile_place_of_text(const sg_profile *profile, uint64_t hash)
{
    const sg_word *known = sg_dictionary_find(&profile->text_of_hash, key_of(&hash));
    return known ? known->place : 0;
}

bool sg_profile_note_text(sg_profile *profile, uint64_t hash, sg_string text, uint64_t place)
{
    const char *old = sg_profile_text(profile, hash);
    /* Of two texts with one hash, the same one must win in any order. */
    bool wins = !old || sg_bytes_compare(sg_bytes_of_string(text), sg_bytes_of_text(old)) < 0;
    const sg_word *copy = wins ? sg_dictionary_add(&profile->texts, text) : NULL;
    if ((wins && !copy) || !sg_count_word(&profile->text_of_hash, key_of(&hash), 0, 1, place))
        return false;
    if (wins)
        sg_dictionary_find(&profile->text_of_hash, key_of(&hash))->value =
            (double)(copy - profile->texts.words);
    return true;
}

bool sg_profile_join_texts(sg_profile *to, sg_profile *from)
{
    if (to->texts.count < from->texts.count) { /* Always the smaller into the larger. */
        sg_profile old = *to;
        to->texts = from->texts, to->text_of_hash = from->text_of_hash;
        from->texts = old.texts, from->text_of_hash = old.text_of_hash;
    }
    for (size_t i = 0; i < from->text_of_hash.count; i++) {
        const sg_word *known = &from->text_of_hash.words[i];
        uint64_t hash;
        memcpy(&hash, sg_word_text(&from->text_of_hash, known).data, sizeof hash);
        if (!sg_profile_note_text(to, hash, sg_string_of(sg_profile_text(from, hash)), known->place))
            return false;
    }
    return true;
}

void sg_request_text(const sg_profile *profile, const sg_column_profile *stats, uint64_t hash,
                     sg_buf *request)
{
    if (!sg_profile_text(profile, hash))
        sg_buf_put(request, (uint64_t[]){stats->seed, hash}, 2 * sizeof hash);
}

sg_status sg_text_request_read(sg_text_request *request, sg_cursor *in, sg_error *err)
{
    while (in->left) {
        uint64_t pair[2];
        sg_cursor_get(in, pair, sizeof pair);
        if (!sg_dictionary_add(&request->seeds, key_of(&pair[0])) ||
            !sg_dictionary_add(&request->hashes, key_of(&pair[1])))
            return sg_fail_memory(err);
    }
    return sg_cursor_finish(in, "request for texts", err);
}

void sg_text_request_release(sg_text_request *request)
{
    sg_dictionary_release(&request->seeds);
    sg_dictionary_release(&request->hashes);
}

static void write_text(uint64_t hash, uint64_t place, sg_string text, sg_buf *out)
{
    sg_buf_put(out, &hash, sizeof hash);
    sg_buf_uint(out, place);
    sg_buf_sized(out, sg_bytes_of_string(text));
}

void sg_profile_write_texts(const sg_profile *profile, sg_buf *out)
{
    for (size_t i = 0; i < profile->text_of_hash.count; i++) {
        const sg_word *known = &profile->text_of_hash.words[i];
        uint64_t hash;
        memcpy(&hash, sg_word_text(&profile->text_of_hash, known).data, sizeof hash);
        write_text(hash, known->place,
                   sg_word_text(&profile->texts, &profile->texts.words[(size_t)known->value]), out);
    }
}

static void write_column(const sg_rows *rows, ptrdiff_t column, uint64_t shard,
                         const sg_text_request *request, sg_buf *out)
{
    const sg_dictionary *words = &rows->columns[column].words;
    SG_SCOPED(sg_buf) scratch = {0};
    uint64_t seed = sg_column_seed(rows, column, &scratch);
    for (const sg_word *word = words->words; word && word < words->words + words->count; word++) {
        sg_string text = sg_column_spelling(rows, column, word, &scratch);
        uint64_t hash = sg_hash(seed, sg_bytes_of_string(text));
        if (word->kind == SG_CELL_MISSING ||
            (request && !sg_dictionary_find(&request->hashes, key_of(&hash))))
            continue;
        write_text(hash, shard << SG_PLACE_LINE_BITS | word->place, text, out);
    }
    out->failed |= scratch.failed;
}

static bool is_asked_of(const sg_rows *rows, ptrdiff_t column, const sg_text_request *request, sg_buf *out)
{
    sg_column_role role = rows->binding->rules[column].role;
    const sg_column *state = &rows->columns[column];
    if ((role != SG_ROLE_FEATURE && role != SG_ROLE_LABEL) || (!state->words.count && !state->dropped))
        return false;
    SG_SCOPED(sg_buf) scratch = {0};
    uint64_t seed = sg_column_seed(rows, column, &scratch);
    out->failed |= scratch.failed;
    return !request || sg_dictionary_find(&request->seeds, key_of(&seed));
}

sg_status sg_rows_write_texts(const sg_rows *rows, uint32_t shard_index, const sg_text_request *request,
                              sg_buf *out, sg_error *err)
{
    if (rows->binding->schema)
        return sg_fail(err, SG_EINVAL, "only rows that have no schema yet know their words");
    sg_rows *again = NULL;
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)rows->binding->n_rules; i++) {
        if (!is_asked_of(rows, i, request, out))
            continue;
        if (request && rows->columns[i].dropped && !again)
            SG_TRY(sg_rows_load_guided(rows->shard, rows->guide, &rows->options, &again, err));
        write_column(again ? again : rows, i, shard_index, request, out);
    }
    sg_rows_free(again);
    return sg_buf_status(out, err);
}

sg_status sg_profile_merge_texts(sg_profile *profile, sg_bytes written, sg_error *err)
{
    sg_cursor in = sg_cursor_of(written);
    while (in.left) {
        uint64_t hash;
        sg_cursor_get(&in, &hash, sizeof hash);
        uint64_t place = sg_cursor_uint(&in);
        sg_string text = sg_string_of_bytes(sg_cursor_sized(&in));
        if (!sg_text_is_utf8(text))
            sg_cursor_fail(&in);
        if (!in.failed && !sg_profile_note_text(profile, hash, text.size ? text : sg_string_of(""), place))
            return sg_fail_memory(err);
    }
    return sg_cursor_finish(&in, "list of texts", err);
}
