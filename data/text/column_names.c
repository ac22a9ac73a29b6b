/* A list of column names, with exact and case-insensitive look-up. */
#include "data/text/column_names.h"

#include <stdlib.h>

#include "common/base/memory.h"
#include "data/limits.h"

static sg_word *note(sg_dictionary *dictionary, sg_string name, bool fold, size_t column)
{
    SG_SCOPED(sg_buf) scratch = {0};
    sg_word *word = sg_dictionary_add(dictionary, sg_text_normalize(name, fold, &scratch));
    if (scratch.failed)
        word = NULL;
    if (word) {
        word->count++;
        word->place = column;
    }
    return word;
}

sg_status sg_names_add(sg_names *names, sg_string name, sg_error *err)
{
    if (names->count == SG_MAX_COLUMNS)
        return sg_fail(err, SG_ELIMIT, "more than the limit of %d columns", SG_MAX_COLUMNS);
    if (name.size > SG_MAX_FIELD_BYTES)
        return sg_fail(err, SG_ELIMIT, "a column name is longer than the limit of %d bytes",
                       SG_MAX_FIELD_BYTES);
    if (!sg_text_is_utf8(name))
        return sg_fail(err, SG_EPARSE, "the column name '%s' " SG_NOT_UTF8, SG_SHOW(name));
    sg_word *word = note(&names->exact, name, false, names->count);
    if (!word || !note(&names->folded, name, true, names->count) ||
        !SG_GROW(names->words, names->capacity, names->count + 1))
        return sg_fail_memory(err);
    names->words[names->count++] = (size_t)(word - names->exact.words);
    return SG_OK;
}

ptrdiff_t sg_names_find(const sg_names *names, sg_string name)
{
    const sg_word *word = sg_dictionary_find(&names->exact, name);
    if (!word && names->count) {
        SG_SCOPED(sg_buf) scratch = {0};
        word = sg_dictionary_find(&names->folded, sg_text_normalize(name, true, &scratch));
    }
    return !word ? SG_NAME_ABSENT : word->count > 1 ? SG_NAME_REPEATED : (ptrdiff_t)word->place;
}

bool sg_names_equal(const sg_names *a, const sg_names *b)
{
    return a->count == a->exact.count && b->count == b->exact.count &&
           sg_bytes_compare(sg_buf_bytes(&a->exact.text), sg_buf_bytes(&b->exact.text)) == 0;
}

void sg_names_release(sg_names *names)
{
    free(names->words);
    sg_dictionary_release(&names->exact);
    sg_dictionary_release(&names->folded);
    *names = (sg_names){0};
}

void sg_names_write(const sg_names *names, sg_buf *out)
{
    sg_buf_uint(out, names->count);
    for (size_t i = 0; i < names->count; i++)
        sg_buf_sized(out, sg_bytes_of_text(sg_names_at(names, i)));
}

sg_status sg_names_read(sg_names *names, sg_cursor *in, sg_error *err)
{
    for (size_t left = sg_cursor_count(in); left && !in->failed; left--)
        SG_TRY(sg_names_add(names, sg_string_of_bytes(sg_cursor_sized(in)), err));
    return SG_OK;
}
