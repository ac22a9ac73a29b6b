/* The one rule for names that users give to accumulators, metrics and variables. */
#ifndef SG_STATS_NAME_H
#define SG_STATS_NAME_H

#include "common/base/bytes.h"

enum { SG_MAX_NAME_SIZE = 255 };

/* UTF-8 with no control characters, so that it is safe in JSON, a log or a terminal. It may be empty.
 * SG_ELIMIT if it is too long, else SG_EINVAL. The message calls it `what`. */
SG_NODISCARD sg_status sg_name_check(sg_bytes name, const char *what, sg_error *err);

#endif
