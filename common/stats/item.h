/* An item names an accumulator or a parameter, and carries what a request, a reply or a stored log says of
 * it. Each use sets the members that it needs. As bytes:
 *
 *     SG_ITEM_MARK
 *     a StatsItem of proto/stats.proto                after its size, a varint
 *     container, name, config, shards, boundaries     raw, with the sizes that it gives
 *     data                                            raw, after its size in 8 bytes
 */
#ifndef SG_STATS_ITEM_H
#define SG_STATS_ITEM_H

#include <statgrove/stats.h>

#include "common/base/blob.h"

enum {
    SG_MAX_ITEMS = 1 << 16,       /* In a request. */
    SG_MAX_ADD_BYTES = 1 << 28,   /* So that one add does not hold up the others for long. */
    SG_MAX_UNACKNOWLEDGED = 4096, /* Writes of one client. */
    SG_MAX_HISTORY = 1024,
};

#define SG_KIND_END (SG_KIND_DENSE + 1) /* SG_KIND_ANY lies below it, and no entry has that. */

static inline bool sg_kind_has_rows(sg_kind kind)
{
    return kind == SG_KIND_EMBEDDING || kind == SG_KIND_DENSE;
}

enum { SG_ITEM_MARK = 10 }; /* Tells it from a stored item of format 1. */

enum {
    SG_ITEM_HAS_BOUNDARIES = 1,
    SG_ITEM_IS_FLUSHED = 2,    /* It has a next stamp. */
    SG_ITEM_ANY_CONTAINER = 4, /* With an empty name, which is any name. */
    /* Conditions of a write. */
    SG_ITEM_IF_STAMP = 8, /* The parameter has expected_stamp. */
    SG_ITEM_IF_ABSENT = 16,
    SG_ITEM_IF_UPDATES = 32,   /* The accumulator to flush has n_updates. */
    SG_ITEM_MERGED_EARLY = 64, /* See sg_sum_size. */
    SG_ITEM_IS_REWRITE = 128,  /* Only in a stored log. */
    SG_ITEM_IS_CONTENTS = 256, /* These two only in an embedding's. */
    SG_ITEM_IS_HISTORY = 512,
    SG_ITEM_VALUES = 1024, /* A read of, or a wait for, an embedding's values. Its data is the keys. */
    SG_ITEM_FLAG_END = 2048
};

typedef struct {
    sg_kind kind;
    unsigned flags;
    int64_t stamp, next_stamp, expected_stamp;
    uint64_t n_updates, history, n_slots, memory_bytes;
    sg_bytes container, name, config;
    sg_bytes shards;     /* uint32, rising. */
    sg_bytes boundaries; /* float64. */
    sg_bytes data;       /* A partial. */
    sg_bytes encoded;    /* Set by sg_item_read: all of it, as it came. */
    sg_blob *owner;      /* NULL, or what those bytes lie in. It is borrowed. */
} sg_item;

void sg_item_write(const sg_item *item, sg_buf *out);
/* Writes all but the data, which the caller appends before it passes the result to sg_item_end. */
size_t sg_item_begin(const sg_item *item, sg_buf *out);
void sg_item_end(size_t data_start, sg_buf *out);
/* The item points into the cursor's bytes. False at their end, or if the cursor fails. */
bool sg_item_read(sg_cursor *in, sg_item *item);
/* The last part of that: reads the data, and checks the whole. */
bool sg_item_read_data(sg_cursor *in, sg_item *item);

/* How a write ended, when that was not a plain success: a StatsOutcome, and then the result. */
typedef struct {
    uint64_t sequence;
    sg_status status;
    sg_bytes result; /* Or the error's text. */
} sg_outcome;

void sg_outcome_write(const sg_outcome *outcome, sg_buf *out);
bool sg_outcome_read(sg_cursor *in, sg_outcome *outcome);
SG_NODISCARD sg_status sg_outcome_status(const sg_outcome *outcome, sg_error *err);

/* The one rule for names that users give to accumulators, metrics and variables. */
enum { SG_MAX_NAME_SIZE = 255 };

/* UTF-8 with no control characters, so that it is safe in JSON, a log or a terminal. It may be empty.
 * SG_ELIMIT if it is too long, else SG_EINVAL. The message calls it `what`. */
SG_NODISCARD sg_status sg_name_check(sg_bytes name, const char *what, sg_error *err);

#endif
