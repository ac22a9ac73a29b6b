/* The wire form of exact sums. They are whole numbers of a quantum, and go in runs of up to 256:
 *
 *   width | shift, and 0x80 if sparse | [a bit for each value: is it nonzero?] | `width` bits for each value
 *
 * A value is zigzagged, after the run's common trailing zeros (shift) are taken off. A width of 0 is a run of
 * zeros, and ends it. Readers load 8 bytes at a time, so a message ends with sg_pack_finish. */
#ifndef SG_TREE_PACKING_H
#define SG_TREE_PACKING_H

#include "common/base/bytes.h"

/* Appends values[0], values[stride], ..., n in all. */
void sg_pack(const double *values, size_t n, size_t stride, double quantum, sg_buf *out);
void sg_pack_finish(sg_buf *out);

/* Adds what sg_pack wrote to the values. */
void sg_unpack_add(double *values, size_t n, size_t stride, double quantum, sg_cursor *in);
void sg_unpack_finish(sg_cursor *in);

#endif
