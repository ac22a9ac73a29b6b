/* What a column loses when its values are stored as float32: its true range, and whether two of its values
 * can have become one. That is rare, and these flags spare most columns the pass that finds out. */
#ifndef SG_DATA_SCHEMA_FLOAT32_ROUNDING_H
#define SG_DATA_SCHEMA_FLOAT32_ROUNDING_H

#include "data/text/wide_numbers.h"

enum {
    SG_HAS_VALUE = 1,
    SG_HAS_INEXACT = 2, /* A value that is no float32. */
    SG_HAS_LONG = 4,    /* One of more than six digits. Values with fewer never round to the same float32. */
    SG_HAS_TINY = 8,    /* One that rounds to 0. */
    SG_PRECISION_FLAG_VALUES = 16,
    SG_MAY_MERGE = SG_HAS_INEXACT | SG_HAS_LONG,
    SG_SHORT_TEXT = 7, /* A plain decimal of so many bytes is never long. */
};

/* Starts as {0}. */
typedef struct {
    sg_amount min, max;
    unsigned flags;
} sg_precision;

static inline bool sg_may_merge(unsigned flags)
{
    return (flags & SG_MAY_MERGE) == SG_MAY_MERGE;
}

unsigned sg_precision_flags(sg_amount value); /* None for NaN. */
void sg_precision_add(sg_precision *precision, sg_amount value);
/* The doubles may be unaligned, and lie `stride` bytes apart. */
void sg_precision_add_all(sg_precision *precision, const void *doubles, ptrdiff_t stride, size_t count);
void sg_precision_join(sg_precision *to, const sg_precision *from);
void sg_precision_write(const sg_precision *precision, sg_buf *out);
sg_precision sg_precision_read(sg_cursor *in);

/* For a plain decimal of so many bytes, in a parser's inner loop. */
static inline void sg_precision_add_decimal(sg_precision *precision, double value, size_t size)
{
    unsigned flags = precision->flags;
    if (value < precision->min.high || value > precision->max.high ||
        (!sg_may_merge(flags) &&
         (!flags || size > SG_SHORT_TEXT || (!(flags & SG_HAS_INEXACT) && (float)value != value))))
        sg_precision_add(precision, (sg_amount){value});
}

#endif
