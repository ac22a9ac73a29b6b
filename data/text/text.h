/* Small operations on the text of cells and names. */
#ifndef SG_DATA_TEXT_TEXT_H
#define SG_DATA_TEXT_TEXT_H

#include <string.h>

#include <statgrove/tensor.h>

#include "common/base/bytes.h"

static inline sg_string sg_string_of(const char *text)
{
    return (sg_string){text, strlen(text)};
}

static inline sg_string sg_string_between(const char *begin, const char *end)
{
    return (sg_string){begin, (size_t)(end - begin)};
}

static inline sg_string sg_string_of_bytes(sg_bytes bytes)
{
    return (sg_string){(const char *)bytes.data, bytes.size};
}

static inline sg_bytes sg_bytes_of_string(sg_string text)
{
    return (sg_bytes){(const uint8_t *)text.data, text.size};
}

static inline bool sg_string_equal(sg_string a, sg_string b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool sg_string_starts(sg_string text, sg_string prefix)
{
    return text.size >= prefix.size && sg_string_equal((sg_string){text.data, prefix.size}, prefix);
}

static inline bool sg_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool sg_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool sg_is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static inline sg_string sg_trim(sg_string text)
{
    while (text.size && sg_is_blank(text.data[0]))
        text.data++, text.size--;
    while (text.size && sg_is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Whether the text is one of the lower-case words, which '|' separates, in any ASCII case. */
bool sg_text_among(sg_string text, const char *words);
bool sg_text_is_utf8(sg_string text); /* And holds no NUL. */
#define SG_BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline sg_string sg_text_without_mark(sg_string text)
{
    sg_string mark = sg_string_of(SG_BYTE_ORDER_MARK);
    return sg_string_starts(text, mark) ? (sg_string){text.data + mark.size, text.size - mark.size} : text;
}

#define SG_NOT_UTF8 "is not UTF-8 text; give the encoding, as in --encoding windows-1252"
/* Replaces *out with the valid text, trimmed, with composed accents, plain spaces and LF line ends; if
 * `fold`, also in lower case and plain letter forms. A NUL follows it. */
sg_string sg_text_normalize(sg_string text, bool fold, sg_buf *out);
size_t sg_text_count_lines(sg_string text);         /* Line ends: LF, CRLF or CR. */
bool sg_text_to_index(sg_string text, size_t *out); /* Up to nine digits, and nothing else. */

/* For a message or a terminal: cut short, with control characters and bad bytes escaped. */
typedef struct {
    char text[96];
} sg_shown;
sg_shown sg_show(sg_string text);
#define SG_SHOW(string) (sg_show(string).text)
#define SG_SHOW_NAME(name) SG_SHOW(sg_string_of(name))

#endif
