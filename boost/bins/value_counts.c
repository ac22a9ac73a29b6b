/* Frames each feature's counts, so that they can be dealt out without being read. */
#include "boost/bins/value_counts.h"

#include <string.h>

size_t sg_counts_begin(sg_buf *out, size_t feature, size_t n_cells)
{
    sg_buf_uint(out, feature);
    sg_buf_extend(out, sizeof(uint32_t));
    size_t start = out->size;
    sg_buf_uint(out, n_cells);
    return start;
}

void sg_counts_end(sg_buf *out, size_t start)
{
    uint32_t size = (uint32_t)(out->size - start);
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
}

sg_bytes sg_counts_next(sg_cursor *in, uint64_t *feature)
{
    uint32_t size = 0;
    *feature = sg_cursor_uint(in);
    sg_cursor_get(in, &size, sizeof size);
    return sg_cursor_take(in, size);
}

void sg_counts_cut(sg_cursor *in, sg_buf *parts, size_t n_parts)
{
    while (in->left) {
        sg_cursor start = *in;
        uint64_t feature;
        sg_counts_next(in, &feature);
        sg_buf_put(&parts[feature % n_parts], start.at, start.left - in->left);
    }
}
