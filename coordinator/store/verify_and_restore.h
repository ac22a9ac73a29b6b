/* What an operator does to a store. Each checks all that it reads, and describes the store in *info.
 * Never call them in a process that has the same store open. */
#ifndef SG_COORDINATOR_STORE_VERIFY_AND_RESTORE_H
#define SG_COORDINATOR_STORE_VERIFY_AND_RESTORE_H

#include "common/base/file.h"
#include "coordinator/store/store.h"

/* These two work while a coordinator runs, on the state of one commit. */
SG_NODISCARD sg_status sg_store_verify(const char *folder, sg_store_info *info, sg_error *err);
SG_NODISCARD sg_status sg_store_backup(const char *folder, const char *file, sg_store_info *info,
                                       sg_error *err);

/* Refuses a folder that has a store, unless `replace`; then the old data file is kept under another name. */
SG_NODISCARD sg_status sg_store_restore(const char *folder, const char *file, bool replace,
                                        sg_store_info *info, sg_error *err);
/* Makes the store supersede all its copies, as a restore does, and lets it serve again if it was superseded.
 */
SG_NODISCARD sg_status sg_store_promote(const char *folder, sg_store_info *info, sg_error *err);
/* Rewrites the data file without its free pages. */
SG_NODISCARD sg_status sg_store_compact(const char *folder, sg_store_info *info, sg_error *err);

/* A folder of backups, each named TIME-ID.backup after when it was taken and the store that it is of. */
typedef struct {
    const char *folder;
    size_t n_kept;
    /* May be NULL. A new backup that it refuses is removed, and no older one is. */
    sg_status (*check)(void *context, const char *file, sg_error *err);
    void *context;

    char newest[PATH_MAX]; /* These two tell what sg_backup_rotation_add did. */
    size_t n_removed;
} sg_backup_rotation;

/* Backs the store up, then removes all but the latest backups of that same store. Other stores' stay: an
 * empty store that has taken a lost one's place must not push out the backups that are needed then. */
SG_NODISCARD sg_status sg_backup_rotation_add(sg_backup_rotation *rotation, const char *store,
                                              sg_store_info *info, sg_error *err);

#endif
