/* The slow paths of a compact sum: its tail, and its bytes. */
#include "common/reduce/compact_sum.h"

#include <stdlib.h>

bool sg_compact_sum_make_tail(sg_compact_sum *sum)
{
    if (!sum->tail)
        sum->tail = calloc(1, sizeof *sum->tail);
    return sum->tail != NULL;
}

bool sg_compact_sum_merge(sg_compact_sum *sum, const sg_compact_sum *other)
{
    sg_compact_sum added = *other;
    if (added.tail && !sg_compact_sum_make_tail(sum))
        return false;
    if (added.tail)
        sg_exact_merge(sum->tail, added.tail);
    return sg_compact_sum_add(sum, added.head);
}

double sg_compact_sum_value(const sg_compact_sum *sum, double initial)
{
    if (!sum->tail)
        return sum->head + initial;
    sg_exact total = *sum->tail;
    sg_exact_add(&total, sum->head);
    sg_exact_add(&total, initial);
    return sg_exact_value(&total);
}

void sg_compact_sum_clear(sg_compact_sum *sum)
{
    free(sum->tail);
    *sum = (sg_compact_sum){0};
}

void sg_compact_sum_write(const sg_compact_sum *sum, sg_buf *out)
{
    sg_buf_double(out, sum->head);
    sg_buf_uint(out, sum->tail != NULL);
    if (sum->tail)
        sg_exact_write(sum->tail, out);
}

sg_compact_sum sg_compact_sum_read(sg_cursor *in, sg_exact *space)
{
    sg_compact_sum sum = {sg_cursor_double(in)};
    if (sg_cursor_below(in, 2)) {
        *(sum.tail = space) = (sg_exact){0};
        sg_exact_merge_from(space, in);
    }
    return sum;
}
