/* A new, private folder on a local disk, for one run. No later run reads it. */
#ifndef SG_MIRROR_SCRATCH_H
#define SG_MIRROR_SCRATCH_H

#include "common/base/file.h"

/* Starts as {0}. */
typedef struct {
    char path[PATH_MAX];
    int lock_fd;
} sg_scratch;

/* In the first of $TMPDIR, /tmp and /dev/shm that is local and can be written. Removes those that this user's
 * killed runs have left there. Release it afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_scratch_make(sg_scratch *scratch, sg_error *err);
void sg_scratch_release(sg_scratch *scratch); /* Removes the folder. */

#endif
