/* Rows of keyed statistics as bytes, for updates, summaries and storage alike:
 *
 *     n, gradient shape, hessian shape, value type       varints; the type has 4 added for unsigned feature
 * ids base, width                                        varints, for partitions, dimensions and feature ids
 *     n offsets from that base, of `width` bytes each    for the same three
 *     n gradients, then n hessians
 *
 * Rows without hessians have the hessian shape [0].
 * Ids are usually small or alike, so a row of float32 takes about 11 bytes where its arrays take 24. */
#ifndef SG_STATS_ROWS_H
#define SG_STATS_ROWS_H

#include <string.h>

#include <statgrove/stats.h>

#include "common/base/bytes.h"

enum { SG_PARTITION, SG_DIMENSION, SG_FEATURE, SG_ID_COLUMNS }; /* In order of significance. */
enum { SG_GRADIENTS, SG_HESSIANS, SG_VALUE_COLUMNS };
enum { SG_MAX_ROW_VALUES = 1 << 21 };

typedef enum { SG_VALUES_FLOAT64, SG_VALUES_FLOAT32, SG_VALUES_FIXED128, SG_VALUE_TYPES } sg_value_type;

typedef struct {
    sg_shape shapes[SG_VALUE_COLUMNS];
} sg_row_layout;
#define SG_NO_HESSIAN ((sg_shape){1, {0}})

typedef struct {
    int64_t min, max;
} sg_id_range;

typedef struct {
    int64_t base;
    size_t width; /* 0, 1, 2, 4 or 8. */
    uint8_t *offsets;
} sg_id_column;

/* A view of encoded rows. Nothing in them is aligned. */
typedef struct {
    size_t count;
    sg_row_layout layout;
    sg_value_type value_type;
    bool has_unsigned_ids; /* Its feature ids are uint64. */
    sg_id_column ids[SG_ID_COLUMNS];
    uint8_t *values[SG_VALUE_COLUMNS];
} sg_encoded_rows;

SG_NODISCARD sg_status sg_row_layout_check(const sg_row_layout *layout, sg_kind kind, sg_error *err);
void sg_row_layout_write(const sg_row_layout *layout, sg_buf *out);
sg_row_layout sg_row_layout_read(sg_cursor *in);

/* Given its count, layout and value type, appends the header and points `rows` at room for the columns. */
bool sg_encoded_rows_begin(sg_encoded_rows *rows, const sg_id_range ranges[SG_ID_COLUMNS], sg_buf *out);
SG_NODISCARD sg_status sg_encoded_rows_open(sg_bytes bytes, sg_encoded_rows *rows, sg_error *err);

/* Appends the rows at these positions. */
void sg_encoded_rows_pick(const sg_encoded_rows *rows, const size_t *positions, size_t count, sg_buf *out);

SG_NODISCARD sg_status sg_stats_write(const sg_stats *stats, sg_buf *out, sg_error *err);
SG_NODISCARD sg_status sg_stats_read(sg_bytes bytes, sg_stats *out, sg_error *err);

/* Whether the tensor has a type for the ids of that column. */
SG_NODISCARD sg_status sg_ids_check(const sg_tensor *ids, int column, sg_error *err);
/* Some of such a tensor's elements as 64 bits: in place, or else in `scratch`. */
const int64_t *sg_ids_widen(const sg_tensor *ids, size_t first, size_t count, int64_t *scratch);
void sg_ids_get(const sg_id_column *column, size_t first, size_t count, int64_t *out);
void sg_ids_set(const sg_id_column *column, size_t first, size_t count, const int64_t *ids);

static inline double sg_value_get(const uint8_t *values, sg_value_type type, size_t index)
{
    float narrow;
    double wide;
    if (type == SG_VALUES_FLOAT32) {
        memcpy(&narrow, values + index * sizeof narrow, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, values + index * sizeof wide, sizeof wide);
    return wide;
}

/* Scalar and tensor accumulators: sums of gradients and hessians by key, in float64 or 128-bit fixed point.
 */
enum { SG_MAX_FRACTION_BITS = 96 };

typedef struct {
    sg_row_layout layout;
    uint64_t fraction_bits; /* 0 for float64. */
} sg_keyed_config;

void sg_keyed_config_write(const sg_keyed_config *config, sg_buf *out);
SG_NODISCARD sg_status sg_keyed_config_read(sg_bytes bytes, sg_keyed_config *config, sg_error *err);

#endif
