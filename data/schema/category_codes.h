/* Finds the category or the class that a cell stands for. Tools disagree on how to write one value, so a text
 * that is not there as it is spelled is looked up by its value: 7.0 and 007 as 7, TRUE as 1, a date as its
 * seconds, and a word in any case. */
#ifndef SG_DATA_SCHEMA_CATEGORY_CODES_H
#define SG_DATA_SCHEMA_CATEGORY_CODES_H

#include <stdatomic.h>

#include "data/text/cell.h"
#include "data/text/dictionary.h"

/* Starts as {0}. Once it is filled, any number of threads may share it. */
typedef struct sg_codes {
    sg_dictionary spelled;              /* A word's number is its code. */
    struct sg_values *_Atomic by_value; /* Made on first use. */
} sg_codes;

enum { SG_NO_CODE = -1 };

/* A lack of memory fails the scratch buffer. */
ptrdiff_t sg_codes_find(const sg_codes *codes, const sg_notation *notation, sg_string text, sg_buf *scratch);
/* Whether there are codes, and none of them is a number, a date or a truth value. */
bool sg_codes_are_words(const sg_codes *codes, sg_buf *scratch);
void sg_codes_release(sg_codes *codes);

#endif
