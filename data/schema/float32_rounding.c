/* Tracks whether a column's values survive rounding to float32. */
#include "data/schema/float32_rounding.h"

#include <math.h>
#include <string.h>

/* Adding and subtracting this rounds a smaller double to a whole number. */
static const double rounder = 0x1.8p52;

/* A whole number below 2^24, or a decimal of up to six digits and five places. */
static bool is_short(double value)
{
    double size = fabs(value);
    double scale = size < 10    ? 1e5
                   : size < 100 ? 1e4
                   : size < 1e3 ? 1e3
                   : size < 1e4 ? 100
                   : size < 1e5 ? 10
                                : 1;
    return size < 0x1p24 && (size * scale + rounder - rounder) / scale == size;
}

unsigned sg_precision_flags(sg_amount value)
{
    if (isnan(value.high))
        return 0;
    float rounded = (float)value.high;
    bool inexact = rounded != value.high || value.low != 0;
    /* An infinity is stored as the greatest float32 is, so it counts as both. */
    return SG_HAS_VALUE | (inexact || isinf(rounded) ? SG_HAS_INEXACT : 0) |
           (value.low != 0 || !is_short(value.high) ? SG_HAS_LONG : 0) |
           (inexact && rounded == 0 ? SG_HAS_TINY : 0);
}

void sg_precision_join(sg_precision *to, const sg_precision *from)
{
    if (!from->flags)
        return;
    if (!to->flags || sg_amount_below(from->min, to->min))
        to->min = (sg_amount){from->min.high + 0.0, from->min.low};
    if (!to->flags || sg_amount_below(to->max, from->max))
        to->max = (sg_amount){from->max.high + 0.0, from->max.low};
    to->flags |= from->flags;
}

void sg_precision_add(sg_precision *precision, sg_amount value)
{
    sg_precision_join(precision, &(sg_precision){value, value, sg_precision_flags(value)});
}

static inline double double_at(const char *doubles, ptrdiff_t stride, size_t index)
{
    double value;
    memcpy(&value, doubles + (ptrdiff_t)index * stride, sizeof value);
    return value;
}

/* One pass finds all but whether a value is long, which takes a division. That is looked for only until one
 * is. */
static inline void add_all(sg_precision *precision, const char *doubles, ptrdiff_t stride, size_t count)
{
    double min = INFINITY, max = -INFINITY, most_lost = 0, least_size = 1;
#pragma omp simd reduction(min : min, least_size) reduction(max : max, most_lost)
    for (size_t i = 0; i < count; i++) {
        double value = double_at(doubles, stride, i), lost = fabs((float)value - value);
        double size = value != 0 ? fabs(value) : 1;
        min = value < min ? value : min;
        max = value > max ? value : max;
        most_lost = lost > most_lost ? lost : most_lost;
        least_size = size < least_size ? size : least_size;
    }
    if (min > max)
        return;
    sg_precision_add(precision, (sg_amount){min});
    sg_precision_add(precision, (sg_amount){max});
    precision->flags |= (most_lost > 0 ? SG_HAS_INEXACT : 0) | ((float)least_size == 0 ? SG_HAS_TINY : 0);
    /* Values that are all float32s are not worth the search: to call them long can only cost a pass over the
     * data. */
    bool is_long = most_lost == 0 && min < max;
    for (size_t i = 0; most_lost > 0 && !is_long && !(precision->flags & SG_HAS_LONG) && i < count; i++)
        is_long = !isnan(double_at(doubles, stride, i)) && !is_short(double_at(doubles, stride, i));
    precision->flags |= is_long ? SG_HAS_LONG : 0;
}

void sg_precision_add_all(sg_precision *precision, const void *doubles, ptrdiff_t stride, size_t count)
{
    if (count == 1)
        sg_precision_add(precision, (sg_amount){double_at(doubles, 0, 0)});
    else if (stride == sizeof(double))
        add_all(precision, doubles, sizeof(double), count);
    else
        add_all(precision, doubles, stride, count);
}

void sg_precision_write(const sg_precision *precision, sg_buf *out)
{
    sg_buf_uint(out, precision->flags);
    if (precision->flags) {
        sg_amount_write(precision->min, out);
        sg_amount_write(precision->max, out);
    }
}

sg_precision sg_precision_read(sg_cursor *in)
{
    sg_precision precision = {.flags = (unsigned)sg_cursor_below(in, SG_PRECISION_FLAG_VALUES)};
    if (precision.flags) {
        precision.min = sg_amount_read(in);
        precision.max = sg_amount_read(in);
    }
    return precision;
}
