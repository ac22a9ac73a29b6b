#include "data/profile/precision.h"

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

/* A first pass finds the range. Only if it meets a value that could raise a new flag does a second follow. */
void sg_precision_add_all(sg_precision *precision, const void *doubles, ptrdiff_t stride, size_t count)
{
    double min = INFINITY, max = -INFINITY, fraction = 0;
    bool tiny = false;
    for (size_t i = 0; i < count; i++) {
        double value = double_at(doubles, stride, i), size = fabs(value);
        double own_fraction = fabs(size + rounder - rounder - size);
        min = value < min ? value : min;
        max = value > max ? value : max;
        fraction = own_fraction > fraction ? own_fraction : fraction;
        tiny |= (size < 0x1p-149) & (size > 0);
    }
    if (min > max)
        return;
    sg_precision_add(precision, (sg_amount){min});
    sg_precision_add(precision, (sg_amount){max});
    bool small_integers = fraction == 0 && min > -0x1p24 && max < 0x1p24;
    for (size_t i = 0; !small_integers && i < count && (tiny || !sg_may_merge(precision->flags)); i++) {
        double value = double_at(doubles, stride, i);
        if (!(precision->flags & SG_HAS_LONG) || (float)value != value)
            precision->flags |= sg_precision_flags((sg_amount){value});
    }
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
