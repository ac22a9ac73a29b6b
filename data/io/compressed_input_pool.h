/* Ranges of a compressed or re-encoded file, which can only be unpacked from its start. The process keeps the
 * inputs that stopped partway, so that ranges which are asked for in rising order cost one pass in all.
 * Threads take turns to unpack, the earliest range first, and parse at the same time. */
#ifndef SG_DATA_IO_COMPRESSED_INPUT_POOL_H
#define SG_DATA_IO_COMPRESSED_INPUT_POOL_H

#include "data/io/input.h"

/* Appends the range's unpacked bytes; fewer if the file ends before it does. */
SG_NODISCARD sg_status sg_unpack_range(const sg_source *source, const sg_range *range, sg_buf *out,
                                       sg_error *err);
/* Whoever may ask for such ranges holds the inputs. They are closed when the last holder lets go. */
void sg_unpackers_hold(void);
void sg_unpackers_let_go(void);

#endif
