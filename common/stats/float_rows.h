/* Rows of float32 under 64-bit keys, as bytes: an embedding's gradients, its values, and its values with
 * their rule's state.
 *
 *     shape, parts, n                                varints
 *     n rows, each a key and parts x width floats    unaligned
 *
 * An embedding's shape is [width]. A dense parameter is cut into rows with the keys 0, 1, ..., of which the
 * last is padded with zeros; from there on it is an embedding like any other. */
#ifndef SG_STATS_FLOAT_ROWS_H
#define SG_STATS_FLOAT_ROWS_H

#include <statgrove/stats.h>

#include "common/base/bytes.h"

enum { SG_MAX_WIDTH = 1 << 16, SG_MAX_DENSE_ELEMENTS = 30000000, SG_MAX_ROW_PARTS = 3 };

typedef float sg_unaligned_float __attribute__((aligned(1), may_alias));

typedef struct __attribute__((packed, may_alias)) {
    uint64_t key;
} sg_float_row;

static inline sg_unaligned_float *sg_row_floats(const sg_float_row *row)
{
    return (sg_unaligned_float *)(row + 1);
}

static inline size_t sg_row_bytes(size_t n_floats)
{
    return sizeof(sg_float_row) + n_floats * sizeof(float);
}

/* How an embedding or a dense parameter lies in rows. */
typedef struct {
    sg_shape shape;
    size_t width;
    size_t n_dense_rows; /* 0 for an embedding. */
} sg_row_shape;

SG_NODISCARD sg_status sg_row_shape_of(sg_kind kind, const sg_shape *shape, sg_row_shape *out, sg_error *err);

/* A view of encoded rows. */
typedef struct {
    sg_row_shape layout;
    size_t n_parts, count;
    uint8_t *bytes;
} sg_float_rows;

static inline size_t sg_float_rows_stride(const sg_float_rows *rows)
{
    return sg_row_bytes(rows->n_parts * rows->layout.width);
}

static inline sg_float_row *sg_float_rows_at(const sg_float_rows *rows, size_t index)
{
    return (sg_float_row *)(rows->bytes + index * sg_float_rows_stride(rows));
}

static inline sg_bytes sg_float_rows_bytes(const sg_float_rows *rows)
{
    return (sg_bytes){rows->bytes, rows->count * sg_float_rows_stride(rows)};
}

/* Given its layout, parts and count, appends the header and points `rows` at room for them. */
bool sg_float_rows_begin(sg_float_rows *rows, sg_buf *out);
SG_NODISCARD sg_status sg_float_rows_read(sg_kind kind, sg_cursor *in, sg_float_rows *out, sg_error *err);

/* Rows that take the place of an embedding's, in a put, a serialized copy or the store:
 *
 *     the number of flushes, the rule's name, the rows
 *
 * With no name the rows have values alone, and their state starts afresh. */
typedef struct {
    uint64_t n_flushes;
    sg_bytes rule;
    sg_float_rows rows;
} sg_saved_rows;

bool sg_saved_rows_begin(sg_saved_rows *saved, sg_buf *out);
SG_NODISCARD sg_status sg_saved_rows_read(sg_kind kind, sg_cursor *in, sg_saved_rows *out, sg_error *err);

#endif
