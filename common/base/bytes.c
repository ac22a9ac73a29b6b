/* Growable buffers, and cursors that read untrusted bytes. */
#include "common/base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/pages.h"

sg_bytes sg_bytes_of_text(const char *text)
{
    return (sg_bytes){(const uint8_t *)text, strlen(text)};
}

int sg_bytes_compare(sg_bytes a, sg_bytes b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, SG_MIN(a.size, b.size)) : 0;
    return order ? order : SG_COMPARE(a.size, b.size);
}

void *sg_buf_extend(sg_buf *buf, size_t size)
{
    size_t capacity = buf->capacity;
    if (buf->failed || size > SIZE_MAX / 2 || !SG_GROW(buf->data, buf->capacity, buf->size + size + 1)) {
        buf->failed = true;
        return NULL;
    }
    if (buf->capacity != capacity)
        sg_prefer_huge_pages(buf->data);
    buf->size += size;
    return buf->data + buf->size - size;
}

void sg_buf_put(sg_buf *buf, const void *data, size_t size)
{
    void *to = sg_buf_extend(buf, size);
    if (to && size)
        memcpy(to, data, size);
}

void sg_buf_uint(sg_buf *buf, uint64_t value)
{
    uint8_t *to = sg_buf_extend(buf, 10);
    if (!to)
        return;
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    buf->size = (size_t)(to - buf->data);
}

void sg_buf_int(sg_buf *buf, int64_t value)
{
    sg_buf_uint(buf, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

void sg_buf_double(sg_buf *buf, double value)
{
    sg_buf_put(buf, &value, sizeof value);
}

void sg_buf_sized(sg_buf *buf, sg_bytes bytes)
{
    sg_buf_uint(buf, bytes.size);
    sg_buf_put(buf, bytes.data, bytes.size);
}

void sg_buf_printf(sg_buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *to = sg_buf_extend(buf, size);
    va_start(args, format);
    if (to)
        vsnprintf(to, size + 1, format, args);
    va_end(args);
}

void sg_buf_release(sg_buf *buf)
{
    free(buf->data);
    *buf = (sg_buf){0};
}

void sg_cursor_fail(sg_cursor *cursor)
{
    *cursor = (sg_cursor){.failed = true};
}

sg_bytes sg_cursor_take(sg_cursor *cursor, size_t size)
{
    if (size > cursor->left)
        sg_cursor_fail(cursor);
    if (cursor->failed || !size)
        return (sg_bytes){0};
    cursor->at += size;
    cursor->left -= size;
    return (sg_bytes){cursor->at - size, size};
}

void sg_cursor_get(sg_cursor *cursor, void *out, size_t size)
{
    sg_bytes bytes = sg_cursor_take(cursor, size);
    if (bytes.data)
        memcpy(out, bytes.data, size);
    else if (size)
        memset(out, 0, size);
}

uint64_t sg_cursor_uint(sg_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    sg_cursor_fail(cursor);
    return 0;
}

uint64_t sg_cursor_below(sg_cursor *cursor, uint64_t limit)
{
    uint64_t value = sg_cursor_uint(cursor);
    if (value < limit)
        return value;
    sg_cursor_fail(cursor);
    return 0;
}

size_t sg_cursor_count(sg_cursor *cursor)
{
    return sg_cursor_below(cursor, cursor->left);
}

int64_t sg_cursor_int(sg_cursor *cursor)
{
    uint64_t zigzag = sg_cursor_uint(cursor);
    return (int64_t)((zigzag >> 1) ^ -(zigzag & 1));
}

double sg_cursor_double(sg_cursor *cursor)
{
    double value;
    sg_cursor_get(cursor, &value, sizeof value);
    return value;
}

sg_bytes sg_cursor_sized(sg_cursor *cursor)
{
    return sg_cursor_take(cursor, sg_cursor_uint(cursor));
}
