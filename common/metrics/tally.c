#include "common/metrics/tally.h"

#include <stdlib.h>

bool sg_tally_make_tail(sg_tally *tally)
{
    if (!tally->tail)
        tally->tail = calloc(1, sizeof *tally->tail);
    return tally->tail != NULL;
}

bool sg_tally_merge(sg_tally *tally, const sg_tally *other)
{
    sg_tally added = *other;
    if (added.tail && !sg_tally_make_tail(tally))
        return false;
    if (added.tail)
        sg_exact_merge(tally->tail, added.tail);
    return sg_tally_add(tally, added.head);
}

double sg_tally_value(const sg_tally *tally, double initial)
{
    if (!tally->tail)
        return tally->head + initial;
    sg_exact sum = *tally->tail;
    sg_exact_add(&sum, tally->head);
    sg_exact_add(&sum, initial);
    return sg_exact_value(&sum);
}

void sg_tally_clear(sg_tally *tally)
{
    free(tally->tail);
    *tally = (sg_tally){0};
}

void sg_tally_write(const sg_tally *tally, sg_buf *out)
{
    sg_buf_double(out, tally->head);
    sg_buf_uint(out, tally->tail != NULL);
    if (tally->tail)
        sg_exact_write(tally->tail, out);
}

sg_tally sg_tally_read(sg_cursor *in, sg_exact *space)
{
    sg_tally tally = {sg_cursor_double(in)};
    if (sg_cursor_below(in, 2)) {
        *(tally.tail = space) = (sg_exact){0};
        sg_exact_merge_from(space, in);
    }
    return tally;
}
