/* Validates, normalizes and escapes UTF-8 text. */
#include "data/text/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "common/base/memory.h"

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c + 32) : c;
}

bool sg_text_among(sg_string text, const char *words)
{
    while (*words) {
        size_t i = 0;
        while (i < text.size && words[i] && words[i] != '|' && lower(text.data[i]) == words[i])
            i++;
        if (i == text.size && (!words[i] || words[i] == '|'))
            return true;
        for (words += i; *words && *words++ != '|';)
            ;
    }
    return false;
}

/* The size of the character at `at`, or a negative number. */
static ptrdiff_t decode(sg_string text, size_t at, int32_t *code)
{
    return utf8proc_iterate((const uint8_t *)text.data + at, (ptrdiff_t)(text.size - at), code);
}

bool sg_text_is_utf8(sg_string text)
{
    for (size_t at = 0; at < text.size;) {
        int32_t code = (uint8_t)text.data[at];
        ptrdiff_t size = code < 0x80 ? 1 : decode(text, at, &code);
        if (size < 0 || code == 0)
            return false;
        at += (size_t)size;
    }
    return true;
}

static int32_t plain_space(int32_t code, void *unused)
{
    (void)unused;
    return code == 0xa0 || code == 0x202f ? ' ' : code;
}

static bool is_ascii(sg_string text)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (uint8_t)text.data[i];
    return bits < 0x80;
}

sg_string sg_text_normalize(sg_string text, bool fold, sg_buf *out)
{
    uint8_t *mapped = NULL;
    if (!is_ascii(text)) {
        ptrdiff_t size = utf8proc_map_custom(
            (const uint8_t *)text.data, (ptrdiff_t)text.size, &mapped,
            UTF8PROC_COMPOSE | (fold ? UTF8PROC_CASEFOLD | UTF8PROC_COMPAT : 0), plain_space, NULL);
        out->failed |= size == UTF8PROC_ERROR_NOMEM;
        if (size >= 0)
            text = (sg_string){(const char *)mapped, (size_t)size};
    }
    text = sg_trim(text);
    out->size = 0;
    char *copy = sg_buf_extend(out, text.size + 1);
    size_t size = 0;
    for (size_t i = 0; copy && i < text.size; i++) {
        char c = text.data[i];
        if (c != '\n' || !i || text.data[i - 1] != '\r')
            copy[size++] = c == '\r' ? '\n' : fold ? lower(c) : c;
    }
    free(mapped);
    if (!copy)
        return sg_string_of("");
    copy[size] = '\0';
    return (sg_string){copy, size};
}

size_t sg_text_count_lines(sg_string text)
{
    enum { RUN = 240 }; /* So that a byte can count a run's line ends, in vector lanes. */
    if (!text.size)
        return 0;
    size_t count = sg_is_line_end(text.data[text.size - 1]);
    for (size_t start = 0; start < text.size - 1; start += RUN) {
        const char *run = text.data + start;
        size_t size = SG_MIN(text.size - 1 - start, RUN);
        uint8_t ends = 0;
#pragma omp simd reduction(+ : ends)
        for (size_t i = 0; i < size; i++)
            ends += (run[i] == '\n') | ((run[i] == '\r') & (run[i + 1] != '\n'));
        count += ends;
    }
    return count;
}

bool sg_text_to_index(sg_string text, size_t *out)
{
    *out = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!sg_is_digit(text.data[i]) || i == 9)
            return false;
        *out = *out * 10 + (size_t)(text.data[i] - '0');
    }
    return text.size > 0;
}

sg_shown sg_show(sg_string text)
{
    sg_shown shown = {{0}};
    size_t used = 0, at = 0;
    while (at < text.size && used < sizeof shown.text - 12) {
        int32_t code;
        ptrdiff_t size = decode(text, at, &code);
        bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
        if (size < 0 || reorders || utf8proc_category(code) == UTF8PROC_CATEGORY_CC) {
            used += (size_t)snprintf(shown.text + used, 5, "\\x%02x", (uint8_t)text.data[at++]);
        } else {
            memcpy(shown.text + used, text.data + at, (size_t)size);
            used += (size_t)size;
            at += (size_t)size;
        }
    }
    if (at < text.size)
        memcpy(shown.text + used, "...", 4);
    return shown;
}
