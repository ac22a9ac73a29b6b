/* An exact sum that is small while it can be. Counts and round weights add without error in one double; only
 * a term that would be rounded makes it take an sg_exact, which is 35 times the size. */
#ifndef SG_REDUCE_COMPACT_SUM_H
#define SG_REDUCE_COMPACT_SUM_H

#include "common/reduce/exact_sum.h"

/* Starts as {0}. The sum is head + tail. */
typedef struct {
    double head;
    sg_exact *tail;
} sg_compact_sum;

/* Whether the double a + b is the true sum: only then do both differences give the other term back. */
static inline bool sg_adds_exactly(double a, double b)
{
    double sum = a + b;
    return sum - a == b && sum - b == a;
}

/* These three return false, and change nothing, if there is no memory for a tail. */
bool sg_compact_sum_make_tail(sg_compact_sum *sum);
bool sg_compact_sum_merge(sg_compact_sum *sum, const sg_compact_sum *other);

static inline bool sg_compact_sum_add(sg_compact_sum *sum, double term)
{
    if (!sum->tail && sg_adds_exactly(sum->head, term))
        sum->head += term;
    else if (sum->tail || sg_compact_sum_make_tail(sum))
        sg_exact_add(sum->tail, term);
    else
        return false;
    return true;
}

double sg_compact_sum_value(const sg_compact_sum *sum, double initial); /* Rounded once. */
void sg_compact_sum_clear(sg_compact_sum *sum);

void sg_compact_sum_write(const sg_compact_sum *sum, sg_buf *out);
/* The result's tail, if it has one, is `space`. */
sg_compact_sum sg_compact_sum_read(sg_cursor *in, sg_exact *space);

#endif
