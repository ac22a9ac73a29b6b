/* Distinct byte strings, numbered in the order in which they came. */
#ifndef SG_DATA_TEXT_DICTIONARY_H
#define SG_DATA_TEXT_DICTIONARY_H

#include <statgrove/tensor.h>

#include "common/base/bytes.h"

typedef struct {
    size_t start;
    uint32_t size, hash;
    /* The rest is the caller's, and zero in a new word. */
    uint64_t count, place;
    double value;
    int kind;
} sg_word;

/* Starts as {0}. Adding a word moves the others and their text. */
typedef struct sg_dictionary {
    sg_word *words;
    size_t count, capacity;
    uint32_t *slots; /* Open addressing: a word's number plus one. */
    size_t n_slots;
    sg_buf text;
} sg_dictionary;

sg_word *sg_dictionary_find(const sg_dictionary *dictionary, sg_string text);
sg_word *sg_dictionary_add(sg_dictionary *dictionary,
                           sg_string text); /* Finds or adds; NULL if memory is short. */
void sg_dictionary_release(sg_dictionary *dictionary);

/* A NUL follows it. */
static inline sg_string sg_word_text(const sg_dictionary *dictionary, const sg_word *word)
{
    return (sg_string){(const char *)dictionary->text.data + word->start, word->size};
}

#endif
