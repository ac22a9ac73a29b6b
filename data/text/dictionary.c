/* A hash table of byte strings. */
#include "data/text/dictionary.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/memory.h"

enum { SHORT_WORD = 8 };

/* Most cells are a few bytes long, and a library call would cost more than the whole look-up. */
static uint32_t hash_of(sg_string text)
{
    if (text.size > SHORT_WORD)
        return (uint32_t)sg_hash(0, (sg_bytes){(const uint8_t *)text.data, text.size});
    uint64_t packed = 0;
    for (size_t i = 0; i < text.size; i++)
        packed = packed << 8 | (uint8_t)text.data[i];
    return (uint32_t)sg_draw(packed, text.size);
}

static bool same_bytes(const uint8_t *a, sg_string b)
{
    if (b.size > SHORT_WORD)
        return memcmp(a, b.data, b.size) == 0;
    unsigned difference = 0;
    for (size_t i = 0; i < b.size; i++)
        difference |= a[i] ^ (uint8_t)b.data[i];
    return !difference;
}

static sg_word *find(const sg_dictionary *dictionary, sg_string text, uint32_t hash)
{
    size_t mask = dictionary->n_slots - 1;
    for (size_t i = hash & mask; dictionary->count && dictionary->slots[i]; i = (i + 1) & mask) {
        sg_word *word = &dictionary->words[dictionary->slots[i] - 1];
        if (word->hash == hash && word->size == text.size &&
            same_bytes(dictionary->text.data + word->start, text))
            return word;
    }
    return NULL;
}

sg_word *sg_dictionary_find(const sg_dictionary *dictionary, sg_string text)
{
    return find(dictionary, text, hash_of(text));
}

static void link_word(sg_dictionary *dictionary, size_t number)
{
    size_t mask = dictionary->n_slots - 1, i = dictionary->words[number].hash & mask;
    while (dictionary->slots[i])
        i = (i + 1) & mask;
    dictionary->slots[i] = (uint32_t)number + 1;
}

static bool make_room(sg_dictionary *dictionary)
{
    if (dictionary->count >= INT32_MAX ||
        !SG_GROW(dictionary->words, dictionary->capacity, dictionary->count + 1))
        return false;
    if (dictionary->count * 2 < dictionary->n_slots)
        return true;
    size_t n_slots = SG_MAX(16, dictionary->n_slots * 2);
    uint32_t *slots = calloc(n_slots, sizeof *slots);
    if (!slots)
        return false;
    free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->n_slots = n_slots;
    for (size_t i = 0; i < dictionary->count; i++)
        link_word(dictionary, i);
    return true;
}

sg_word *sg_dictionary_add(sg_dictionary *dictionary, sg_string text)
{
    uint32_t hash = hash_of(text);
    sg_word *word = find(dictionary, text, hash);
    if (word)
        return word;
    size_t start = dictionary->text.size;
    sg_buf_put(&dictionary->text, text.data, text.size);
    sg_buf_put(&dictionary->text, "", 1);
    if (text.size > UINT32_MAX || dictionary->text.failed || !make_room(dictionary))
        return NULL;
    word = &dictionary->words[dictionary->count];
    *word = (sg_word){start, (uint32_t)text.size, hash};
    link_word(dictionary, dictionary->count++);
    return word;
}

void sg_dictionary_release(sg_dictionary *dictionary)
{
    free(dictionary->words);
    free(dictionary->slots);
    sg_buf_release(&dictionary->text);
    *dictionary = (sg_dictionary){0};
}
