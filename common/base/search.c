/* Matches a search against texts. */
#include "common/base/search.h"

#include <string.h>
#include <strings.h>

static bool contains(const char *text, const char *word, size_t length)
{
    for (; *text; text++)
        if (strncasecmp(text, word, length) == 0)
            return true;
    return false;
}

bool sg_search_matches(const char *search, const char *const *texts, size_t n_texts)
{
    static const char separators[] = " /";
    for (size_t length; (length = strcspn(search += strspn(search, separators), separators));
         search += length) {
        size_t i = 0;
        while (i < n_texts && !contains(texts[i], search, length))
            i++;
        if (i == n_texts)
            return false;
    }
    return true;
}
