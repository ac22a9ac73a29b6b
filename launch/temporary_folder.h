/* A private folder on a local disk for one run's live store. No later run reads it. */
#ifndef SG_LAUNCH_TEMPORARY_FOLDER_H
#define SG_LAUNCH_TEMPORARY_FOLDER_H

#include "common/base/file.h"

/* Starts as {0}. */
typedef struct {
    char path[PATH_MAX];
    int lock_fd;
} sg_temporary_folder;

/* In the first of $TMPDIR, /tmp and /dev/shm that is local and can be written. Removes those that this user's
 * killed runs have left there. Release it afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_temporary_folder_init(sg_temporary_folder *folder, sg_error *err);
void sg_temporary_folder_release(sg_temporary_folder *folder); /* Removes the folder. */

#endif
