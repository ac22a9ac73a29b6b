/* What the text of one cell is: a number, a date, missing or words. */
#ifndef SG_DATA_TEXT_CELL_H
#define SG_DATA_TEXT_CELL_H

#include "common/base/memory.h"
#include "common/base/options.h"
#include "data/text/text.h"
#include "data/text/wide_numbers.h"

/* The numbers travel in profiles. */
typedef enum {
    SG_CELL_MISSING,
    SG_CELL_PLACEHOLDER, /* "None", "?": missing among numbers, a category among words. */
    SG_CELL_NUMBER,
    SG_CELL_DATE,
    SG_CELL_UNCLEAR_DATE,     /* 01/02/2024 */
    SG_CELL_MALFORMED_NUMBER, /* Meant as a number, but not one: "12 kg", "1,234.5", "#DIV/0!". */
    SG_CELL_TEXT,
    SG_CELL_KIND_COUNT
} sg_cell_kind;

/* How one file writes its values. */
typedef struct {
    /* '.' or ','. Else whichever a cell has, unless it may separate thousands: with 0 a comma may, with '?'
     * either. */
    char decimal;
    sg_date_order date_order;
    const char *date_format; /* For strptime, or NULL. */
    sg_text_list na;
    const sg_amount *na_numbers; /* Those of `na` that are numbers; see sg_notation_add_na. */
    size_t n_na_numbers;
    char usual_decimal; /* Settles what `decimal` leaves in doubt, unless it is 0. */
} sg_notation;

/* Adds markers of missing values, which must outlive the notation. A lack of memory fails the pool. */
void sg_notation_add_na(sg_notation *notation, sg_text_list markers, sg_pool *pool);

typedef struct {
    sg_cell_kind kind;
    sg_amount amount;    /* Of a number or a date. */
    sg_date_order order; /* That a date's text needed. */
    bool marked;         /* It is missing because of the notation's `na`. */
} sg_cell;

#define SG_UNCLEAR_DATE "could be more than one date; give --date-format dmy, mdy or ymd"

enum { SG_CELL_NUMBER_SIZE = 32 };

/* Which of 0 to 255 a column holds, plainly written. Pixels, counts and flags are too common to count as
 * words. */
typedef struct {
    uint64_t bits[4];
    uint64_t place; /* Of the first. */
} sg_small_set;

enum { SG_SMALL_LIMIT = 256 };

static inline bool sg_small_set_add(sg_small_set *set, sg_string text, double value)
{
    if (!(value >= 0 && value < SG_SMALL_LIMIT) || text.size != 1U + (value >= 10) + (value >= 100) ||
        value != (int)value)
        return false;
    set->bits[(int)value / 64] |= (uint64_t)1 << (int)value % 64;
    return true;
}

static inline bool sg_small_set_has(const sg_small_set *set, int value)
{
    return set->bits[value / 64] >> value % 64 & 1;
}

static inline size_t sg_small_set_count(const sg_small_set *set)
{
    int count = 0;
    for (int i = 0; i < SG_SMALL_LIMIT / 64; i++)
        count += __builtin_popcountll(set->bits[i]);
    return (size_t)count;
}

/* The text must be trimmed. It is quick, since it leaves all words as SG_CELL_TEXT. */
sg_cell sg_cell_read(const sg_notation *notation, sg_string text);
/* What such words are. */
sg_cell_kind sg_cell_kind_of_words(sg_string text);
/* Both together. Sets *value for a number or a date. */
sg_cell_kind sg_cell_classify(const sg_notation *notation, sg_string text, double *value);
bool sg_cell_is_na_number(const sg_notation *notation, sg_amount value);

static inline bool sg_cell_is_truth(sg_string text)
{
    return text.size >= 4 && text.size <= 5 && sg_text_among(text, "false|true");
}

/* Digits that start with a zero which a number would not have, as in the postal code 02134. */
bool sg_cell_is_padded(sg_string text);
/* The decimal mark that a number with a fraction shows, '?' if it may separate thousands, else 0. */
char sg_cell_decimal_mark(sg_string text);
/* For a message about text that was not taken as a number; may be empty. */
const char *sg_cell_decimal_hint(sg_string text);
/* A number as a category or a class: whole ones have no point or exponent. */
sg_string sg_cell_spell(double value, char out[SG_CELL_NUMBER_SIZE]);
/* The one spelling of a category, in *out: normalized, and 12 for 12.0. */
sg_string sg_cell_category(const sg_notation *notation, sg_string text, sg_buf *out);

/* Reads a plain decimal of up to 15 digits, which one division rounds correctly, and returns its end; NULL
 * for anything else. Some byte that is no digit must follow the text. */
static inline const char *sg_scan_decimal(const char *at, char mark, double *out)
{
    static const double scales[2][16] = {
        {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15},
        {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8, -1e9, -1e10, -1e11, -1e12, -1e13, -1e14, -1e15}};
    bool negative = *at == '-';
    at += negative;
    uint64_t digits = 0;
    size_t n_whole = 0, n_decimals = 0;
    for (; sg_is_digit(*at); n_whole++)
        digits = digits * 10 + (uint64_t)(*at++ - '0');
    if (*at == mark)
        for (at++; sg_is_digit(*at); n_decimals++)
            digits = digits * 10 + (uint64_t)(*at++ - '0');
    if (!n_whole || n_whole + n_decimals > 15)
        return NULL;
    *out = (double)(int64_t)digits / scales[negative][n_decimals];
    return at;
}

#endif
