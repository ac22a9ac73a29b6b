/* Adding, merging, rounding and encoding exact sums. */
#include "common/reduce/exact_sum.h"

#include <math.h>
#include <string.h>

enum { HAS_NAN = 1, HAS_PLUS_INFINITY = 2, HAS_MINUS_INFINITY = 4, IS_NEGATIVE = 8 };
enum { LOWEST_EXPONENT = -1074, TOP = SG_EXACT_LIMBS - 1, CARRY_EVERY = 1 << 29 };

/* Leaves every limb but the top one in [0, 2^32). The top one has the sign. */
static void carry(sg_exact *sum)
{
    for (int i = 0; i < TOP; i++) {
        sum->limbs[i + 1] += sum->limbs[i] >> 32;
        sum->limbs[i] &= UINT32_MAX;
    }
    sum->n_uncarried = 0;
}

void sg_exact_add(sg_exact *sum, double term)
{
    uint64_t bits;
    memcpy(&bits, &term, sizeof bits);
    unsigned exponent = bits >> 52 & 0x7ff;
    if (exponent == 0x7ff) {
        sum->flags |= isnan(term) ? HAS_NAN : term > 0 ? HAS_PLUS_INFINITY : HAS_MINUS_INFINITY;
        return;
    }
    uint64_t mantissa = (bits & ((1ULL << 52) - 1)) | (uint64_t)(exponent != 0) << 52;
    unsigned position = exponent - (exponent != 0);
    unsigned __int128 shifted = (unsigned __int128)mantissa << position % 32;
    int64_t sign = bits >> 63 ? -1 : 1, *limb = sum->limbs + position / 32;
    limb[0] += sign * (uint32_t)shifted;
    limb[1] += sign * (uint32_t)(shifted >> 32);
    limb[2] += sign * (uint32_t)(shifted >> 64);
    if (++sum->n_uncarried >= CARRY_EVERY)
        carry(sum);
}

void sg_exact_merge(sg_exact *sum, const sg_exact *other)
{
    for (int i = 0; i < SG_EXACT_LIMBS; i++)
        sum->limbs[i] += other->limbs[i];
    sum->flags |= other->flags;
    carry(sum);
}

static void negate(sg_exact *sum)
{
    for (int i = 0; i < SG_EXACT_LIMBS; i++)
        sum->limbs[i] = -sum->limbs[i];
    carry(sum);
}

/* The absolute value, carried, with IS_NEGATIVE among its flags. Its nonzero limbs are [*first, *end). */
static sg_exact magnitude_of(const sg_exact *sum, int *first, int *end)
{
    sg_exact magnitude = *sum;
    carry(&magnitude);
    if (magnitude.limbs[TOP] < 0) {
        negate(&magnitude);
        magnitude.flags |= IS_NEGATIVE;
    }
    for (*end = SG_EXACT_LIMBS; *end > 0 && !magnitude.limbs[*end - 1];)
        --*end;
    for (*first = 0; *first < *end && !magnitude.limbs[*first];)
        ++*first;
    return magnitude;
}

double sg_exact_value(const sg_exact *sum)
{
    if (sum->flags)
        return sum->flags == HAS_PLUS_INFINITY    ? INFINITY
               : sum->flags == HAS_MINUS_INFINITY ? -INFINITY
                                                  : NAN;
    int first, end;
    sg_exact magnitude = magnitude_of(sum, &first, &end);
    int lowest = end > 3 ? end - 3 : 0;
    unsigned __int128 leading = 0;
    for (int i = end - 1; i >= lowest; i--)
        leading = leading << 32 | (uint64_t)magnitude.limbs[i];
    leading |= first < lowest; /* Whatever lies below only breaks a tie. */
    double value = ldexp((double)leading, 32 * lowest + LOWEST_EXPONENT);
    return magnitude.flags ? -value : value;
}

void sg_exact_write(const sg_exact *sum, sg_buf *out)
{
    int first, end;
    sg_exact magnitude = magnitude_of(sum, &first, &end);
    sg_buf_uint(out, magnitude.flags);
    sg_buf_uint(out, first);
    sg_buf_uint(out, end - first);
    for (int i = first; i < end; i++)
        sg_buf_uint(out, magnitude.limbs[i]);
}

void sg_exact_merge_from(sg_exact *sum, sg_cursor *in)
{
    uint32_t flags = sg_cursor_below(in, 2 * (uint64_t)IS_NEGATIVE);
    sg_exact other = {.flags = flags & ~IS_NEGATIVE};
    size_t first = sg_cursor_below(in, SG_EXACT_LIMBS),
           count = sg_cursor_below(in, SG_EXACT_LIMBS - first + 1);
    for (size_t i = first; i < first + count; i++)
        other.limbs[i] = (int64_t)sg_cursor_below(in, 1ULL << 32);
    if (flags & IS_NEGATIVE)
        negate(&other);
    if (!in->failed)
        sg_exact_merge(sum, &other);
}
