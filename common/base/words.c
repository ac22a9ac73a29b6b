#include "common/base/words.h"

#include <string.h>

bool sg_words_contain(const char *words, const char *word)
{
    for (size_t size; words && *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size && size == strlen(word) && memcmp(words, word, size) == 0)
            return true;
    }
    return false;
}
