/* A folder of backups, each named TIME-ID.backup after when it was taken and the store that it is of. */
#ifndef SG_STORE_BACKUP_ROTATION_H
#define SG_STORE_BACKUP_ROTATION_H

#include "common/base/file.h"
#include "coordinator/store/store.h"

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
