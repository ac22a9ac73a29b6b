/* Adds a backup to a folder, and removes the oldest. */
#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "coordinator/store/verify_and_restore.h"

#define DRAFT_NAME ".statgrove-draft"
#define TIME_PATTERN "[0-9]???????T??????.??????Z"

/* Removes the entries that match, but for `spared` and the last n_kept by name. */
static sg_status prune(const char *folder, const char *pattern, const char *spared, size_t n_kept,
                       size_t *n_removed, sg_error *err)
{
    struct dirent **entries;
    int n_entries = scandir(folder, &entries, NULL, alphasort);
    if (n_entries < 0)
        return sg_fail_errno(err, "cannot read %s", folder);
    sg_status rc = SG_OK;
    for (size_t n_matches = 0; n_entries-- > 0; free(entries[n_entries])) {
        const char *name = entries[n_entries]->d_name;
        if (rc != SG_OK || fnmatch(pattern, name, 0) != 0 || strcmp(name, spared) == 0 ||
            ++n_matches <= n_kept)
            continue;
        char path[PATH_MAX];
        if ((rc = sg_path_format(path, err, "%s/%s", folder, name)) == SG_OK)
            rc = sg_folder_remove(path, err);
        ++*n_removed;
    }
    free(entries);
    return rc;
}

static sg_status publish(sg_backup_rotation *rotation, const char *draft, uint64_t id, sg_error *err)
{
    struct timespec now;
    struct tm utc;
    char time[32], pattern[80];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof time, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
    SG_TRY(sg_path_format(rotation->newest, err, "%s/%s.%06ldZ-%016" PRIx64 ".backup", rotation->folder, time,
                          now.tv_nsec / 1000, id));
    if (rename(draft, rotation->newest))
        return sg_fail_errno(err, "cannot write %s", rotation->newest);
    SG_TRY(sg_file_sync_parent(rotation->newest, err));
    /* The new one is spared by name, since the clock may have been set back. */
    snprintf(pattern, sizeof pattern, TIME_PATTERN "-%016" PRIx64 ".backup", id);
    return prune(rotation->folder, pattern, basename(rotation->newest), rotation->n_kept - 1,
                 &rotation->n_removed, err);
}

/* The lock is on a file, as NFS wants it. */
sg_status sg_backup_rotation_add(sg_backup_rotation *rotation, const char *store, sg_store_info *info,
                                 sg_error *err)
{
    SG_TRY(sg_folder_make(rotation->folder, 0700, err));
    struct stat ours, theirs;
    if (stat(rotation->folder, &ours) == 0 && stat(store, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
        ours.st_ino == theirs.st_ino)
        return sg_fail(err, SG_EINVAL, "%s is the store's own folder; keep the backups elsewhere",
                       rotation->folder);
    char lock[PATH_MAX];
    SG_TRY(sg_path_format(lock, err, "%s/.statgrove-lock", rotation->folder));
    int fd;
    sg_status rc = sg_lock_take(lock, 0, &fd, err);
    if (rc == SG_EBUSY)
        return sg_fail(err, rc, "another backup is writing in %s", rotation->folder);
    SG_TRY(sg_error_wrap(err, rc, "cannot write in %s", rotation->folder));
    /* What a killed backup left. */
    SG_TRY_DONE(prune(rotation->folder, DRAFT_NAME "*", "", 0, &(size_t){0}, err));
    char draft[PATH_MAX];
    SG_TRY_DONE(sg_path_format(draft, err, "%s/" DRAFT_NAME, rotation->folder));
    SG_TRY_DONE(sg_store_backup(store, draft, info, err));
    if (rotation->check)
        SG_TRY_DONE(SG_ON_FAILURE(rotation->check(rotation->context, draft, err), unlink(draft)));
    rc = publish(rotation, draft, info->id, err);
done:
    close(fd);
    return rc;
}
