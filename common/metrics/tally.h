/* An exact sum that is small while it can be. Counts and round weights add without error in one double; only
 * a term that would be rounded makes it take an sg_exact, which is 35 times the size. */
#ifndef SG_METRICS_TALLY_H
#define SG_METRICS_TALLY_H

#include "common/reduce/exact_sum.h"

/* Starts as {0}. The sum is head + tail. */
typedef struct {
    double head;
    sg_exact *tail;
} sg_tally;

/* Whether the double a + b is the true sum: only then do both differences give the other term back. */
static inline bool sg_adds_exactly(double a, double b)
{
    double sum = a + b;
    return sum - a == b && sum - b == a;
}

/* These three return false, and change nothing, if there is no memory for a tail. */
bool sg_tally_make_tail(sg_tally *tally);
bool sg_tally_merge(sg_tally *tally, const sg_tally *other);

static inline bool sg_tally_add(sg_tally *tally, double term)
{
    if (!tally->tail && sg_adds_exactly(tally->head, term))
        tally->head += term;
    else if (tally->tail || sg_tally_make_tail(tally))
        sg_exact_add(tally->tail, term);
    else
        return false;
    return true;
}

double sg_tally_value(const sg_tally *tally, double initial); /* Rounded once. */
void sg_tally_clear(sg_tally *tally);

void sg_tally_write(const sg_tally *tally, sg_buf *out);
/* The result's tail, if it has one, is `space`. */
sg_tally sg_tally_read(sg_cursor *in, sg_exact *space);

#endif
