/* Writing and reading byte strings. Numbers are little-endian or LEB128 varints.
 * Both directions remember their first failure, so a caller checks once, at the end. */
#ifndef SG_BASE_BYTES_H
#define SG_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are sent and stored as they lie in memory");

#define SG_BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* A view of bytes that someone else owns. They may be unaligned. */
typedef struct {
    const uint8_t *data;
    size_t size;
} sg_bytes;

sg_bytes sg_bytes_of_text(const char *text);
int sg_bytes_compare(sg_bytes a, sg_bytes b);

/* A growable buffer. Starts as {0}. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} sg_buf;

/* Appends `size` unset bytes and returns them, or NULL. */
void *sg_buf_extend(sg_buf *buf, size_t size);
void sg_buf_put(sg_buf *buf, const void *data, size_t size);
void sg_buf_uint(sg_buf *buf, uint64_t value);
void sg_buf_int(sg_buf *buf, int64_t value); /* Zigzag. */
void sg_buf_double(sg_buf *buf, double value);
void sg_buf_sized(sg_buf *buf, sg_bytes bytes); /* The size, then the bytes. */
/* Leaves a NUL after the text, not counted in the size. */
void sg_buf_printf(sg_buf *buf, const char *format, ...) SG_PRINTF(2);
void sg_buf_release(sg_buf *buf);

static inline sg_bytes sg_buf_bytes(const sg_buf *buf)
{
    return (sg_bytes){buf->data, buf->size};
}

static inline sg_status sg_buf_status(const sg_buf *buf, sg_error *err)
{
    return buf->failed ? sg_fail_memory(err) : SG_OK;
}

/* Reads untrusted bytes. After a failure every read gives zero. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} sg_cursor;

static inline sg_cursor sg_cursor_of(sg_bytes bytes)
{
    return (sg_cursor){bytes.data, bytes.size, false};
}

void sg_cursor_fail(sg_cursor *cursor);
sg_bytes sg_cursor_take(sg_cursor *cursor, size_t size);
void sg_cursor_get(sg_cursor *cursor, void *out, size_t size);
uint64_t sg_cursor_uint(sg_cursor *cursor);
uint64_t sg_cursor_below(sg_cursor *cursor, uint64_t limit); /* A uint that must be under `limit`. */
size_t sg_cursor_count(sg_cursor *cursor); /* A number of items to follow, of a byte or more each. */
int64_t sg_cursor_int(sg_cursor *cursor);
double sg_cursor_double(sg_cursor *cursor);
sg_bytes sg_cursor_sized(sg_cursor *cursor);

/* SG_ECORRUPT, naming `what`, if a read failed or bytes are left over. */
static inline sg_status sg_cursor_finish(const sg_cursor *cursor, const char *what, sg_error *err)
{
    return cursor->failed || cursor->left ? sg_fail(err, SG_ECORRUPT, "malformed %s", what) : SG_OK;
}

#endif
