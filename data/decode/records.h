/* TFRecord framing: a uint64 length, its checksum, the data, and the data's checksum. */
#ifndef SG_DATA_DECODE_RECORDS_H
#define SG_DATA_DECODE_RECORDS_H

#include "data/decode/elements.h"

bool sg_starts_with_record(sg_bytes bytes);
/* The size of the whole records in front, and their number. A bad header counts as a record that takes up the
 * rest, so that sg_record_take gets to refuse it. */
size_t sg_records_frame(sg_bytes bytes, size_t *count);
/* Verifies the next record and steps over it. */
SG_NODISCARD sg_status sg_record_take(sg_cursor *in, sg_bytes *data, sg_error *err);

#endif
