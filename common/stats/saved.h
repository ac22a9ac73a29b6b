/* A sketch or a metric as bytes that a user keeps: its contents, then a byte each for its kind and the
 * format, and a CRC-32C of all that. */
#ifndef SG_STATS_SAVED_H
#define SG_STATS_SAVED_H

#include <statgrove/stats.h>

#include "common/base/bytes.h"

/* Appends the ending to the contents, and copies them into a uint8 tensor. */
SG_NODISCARD sg_status sg_saved_finish(sg_buf *contents, sg_kind kind, sg_tensor *out, sg_error *err);
/* Checks the ending, and takes it off. */
SG_NODISCARD sg_status sg_saved_open(sg_bytes *bytes, sg_kind kind, sg_error *err);

#endif
