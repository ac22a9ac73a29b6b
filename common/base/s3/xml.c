/* Finds elements by their tags. That is sound, since text cannot hold a bare "<". */
#include "common/base/s3/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

static bool skip_past(sg_bytes *rest, const char *slash, const char *name, const uint8_t **tag)
{
    char text[64];
    size_t size = (size_t)snprintf(text, sizeof text, "<%s%s>", slash, name);
    if (!rest->size || !(*tag = memmem(rest->data, rest->size, text, size)))
        return false;
    *rest = (sg_bytes){*tag + size, rest->size - (size_t)(*tag + size - rest->data)};
    return true;
}

sg_bytes sg_xml_next(sg_bytes *rest, const char *name)
{
    const uint8_t *tag;
    if (!skip_past(rest, "", name, &tag))
        return (sg_bytes){0};
    const uint8_t *start = rest->data;
    return skip_past(rest, "/", name, &tag) ? (sg_bytes){start, (size_t)(tag - start)} : (sg_bytes){0};
}

/* Stores escape only ASCII. Gives 0 for anything else. */
static char entity(const char *name, size_t size)
{
    static const char *const named[] = {"&amp;", "<lt;", ">gt;", "\"quot;", "'apos;"};
    for (size_t i = 0; i < SG_COUNT(named); i++)
        if (strlen(named[i] + 1) == size && memcmp(name, named[i] + 1, size) == 0)
            return named[i][0];
    long code = *name != '#' ? 0 : name[1] == 'x' ? strtol(name + 2, NULL, 16) : strtol(name + 1, NULL, 10);
    return (char)(code > 0 && code < 128 ? code : 0);
}

bool sg_xml_text(sg_bytes xml, const char *name, char *out, size_t capacity)
{
    sg_bytes text = sg_xml_next(&xml, name);
    size_t at = 0, size = 0;
    for (; at < text.size && size + 1 < capacity; at++) {
        const char *next = (const char *)text.data + at,
                   *end = *next == '&' ? memchr(next, ';', text.size - at) : NULL;
        char meant = (char)(end ? entity(next + 1, (size_t)(end - next)) : 0);
        out[size++] = (char)(meant ? meant : *next);
        at += meant ? (size_t)(end - next) : 0;
    }
    out[size] = '\0';
    return at == text.size;
}
