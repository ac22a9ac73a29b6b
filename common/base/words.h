/* Lists of names as tables hold them: one text, with spaces between the names. */
#ifndef SG_BASE_WORDS_H
#define SG_BASE_WORDS_H

#include <stdbool.h>

bool sg_words_contain(const char *words, const char *word); /* `words` may be NULL. */

#endif
