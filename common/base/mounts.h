/* Which folders are on network file systems, where neither LMDB nor a Unix socket belongs, and which
 * are in memory. */
#ifndef SG_BASE_MOUNTS_H
#define SG_BASE_MOUNTS_H

#include "common/base/file.h"

/* Such as "NFS", or NULL for a local one. A path that does not exist yet goes by its nearest folder that
 * does. */
const char *sg_network_file_system(const char *path);
bool sg_is_in_memory(const char *folder); /* On tmpfs or ramfs. */
/* The first of $TMPDIR, `usual` and /dev/shm that is local and can be written, or NULL. */
const char *sg_local_temporary_folder(const char *usual);
/* Makes a new folder on a local disk, with room for a copy of a store. `purpose` goes into its name. */
SG_NODISCARD sg_status sg_large_temporary_folder_make(const char *purpose, char path[PATH_MAX],
                                                      sg_error *err);

#endif
