/* Locks that keep other processes out, and that a killed process does not leave behind. */
#ifndef SG_BASE_LOCK_H
#define SG_BASE_LOCK_H

#include <stdint.h>

#include "common/base/error.h"

/* Locks a folder, or a file, which it makes if need be. Closing *fd unlocks it; it is -1 on failure. SG_EBUSY
 * if another has held the lock for `patience_ms`. */
SG_NODISCARD sg_status sg_lock_take(const char *path, uint64_t patience_ms, int *fd, sg_error *err);

#endif
