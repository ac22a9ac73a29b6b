/* Column names, found as they are spelled or else in any case and with accents in any form. */
#ifndef SG_DATA_TEXT_COLUMN_NAMES_H
#define SG_DATA_TEXT_COLUMN_NAMES_H

#include "data/text/dictionary.h"
#include "data/text/text.h"

/* Starts as {0}. */
typedef struct {
    size_t count, capacity;
    size_t *words;               /* Each name's word in `exact`. */
    sg_dictionary exact, folded; /* A word counts its columns, and its place is the last of them. */
} sg_names;

enum { SG_NAME_ABSENT = -1, SG_NAME_REPEATED = -2 };

SG_NODISCARD sg_status sg_names_add(sg_names *names, sg_string name, sg_error *err);
ptrdiff_t sg_names_find(const sg_names *names, sg_string name);
bool sg_names_equal(const sg_names *a, const sg_names *b); /* The same, without repeats, in the same order. */
void sg_names_release(sg_names *names);
void sg_names_write(const sg_names *names, sg_buf *out);
SG_NODISCARD sg_status sg_names_read(sg_names *names, sg_cursor *in, sg_error *err);

static inline bool sg_names_is_repeated(const sg_names *names, size_t index)
{
    return names->exact.words[names->words[index]].count > 1;
}

static inline const char *sg_names_at(const sg_names *names, size_t index)
{
    return sg_word_text(&names->exact, &names->exact.words[names->words[index]]).data;
}

#endif
