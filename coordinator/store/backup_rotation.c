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
#include "common/base/mounts.h"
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

/* Names the new backup. Gives a pattern for the names of this store's backups. */
static sg_status name_newest(sg_backup_rotation *rotation, uint64_t id, char pattern[80], sg_error *err)
{
    struct timespec now;
    struct tm utc;
    char time[32], name[80];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof time, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(pattern, 80, TIME_PATTERN "-%016" PRIx64 ".backup", id);
    snprintf(name, sizeof name, "%s.%06ldZ-%016" PRIx64 ".backup", time, now.tv_nsec / 1000, id);
    return sg_path_join(rotation->newest, rotation->folder, name, err);
}

/* The new one is spared by name, since the clock may have been set back. */
static sg_status publish(sg_backup_rotation *rotation, const char *draft, uint64_t id, sg_error *err)
{
    char pattern[80];
    SG_TRY(name_newest(rotation, id, pattern, err));
    if (rename(draft, rotation->newest))
        return sg_fail_errno(err, "cannot write %s", rotation->newest);
    SG_TRY(sg_file_sync_parent(rotation->newest, err));
    return prune(rotation->folder, pattern, basename(rotation->newest), rotation->n_kept - 1,
                 &rotation->n_removed, err);
}

/* There is no lock, so only backups that are older than the new one go: of two runs at once, neither can then
 * remove the other's and leave none. */
static sg_status upload(sg_backup_rotation *rotation, const char *draft, uint64_t id, sg_error *err)
{
    char pattern[80], prefix[PATH_MAX];
    SG_TRY(name_newest(rotation, id, pattern, err));
    SG_TRY(sg_file_copy(draft, rotation->newest, 0600, err));
    int prefix_size = (int)(basename(rotation->newest) - rotation->newest);
    SG_TRY(sg_path_format(prefix, err, "%.*s", prefix_size, rotation->newest));
    SG_SCOPED(sg_object_list) found = {0};
    SG_TRY(sg_object_list_prefix(prefix, SIZE_MAX, &found, err));
    sg_object_list_sort(&found);
    for (size_t i = found.count, n_matches = 1; i-- > 0;) {
        const char *url = found.items[i].url;
        if (strcmp(url, rotation->newest) >= 0 || fnmatch(pattern, url + prefix_size, FNM_PATHNAME) != 0 ||
            ++n_matches <= rotation->n_kept)
            continue;
        SG_TRY(sg_object_remove(url, err));
        rotation->n_removed++;
    }
    return SG_OK;
}

static sg_status make_draft(const sg_backup_rotation *rotation, const char *folder, const char *store,
                            char draft[PATH_MAX], sg_store_info *info, sg_error *err)
{
    SG_TRY(sg_path_format(draft, err, "%s/" DRAFT_NAME, folder));
    SG_TRY(sg_store_backup(store, draft, info, err));
    return rotation->check ? SG_ON_FAILURE(rotation->check(rotation->context, draft, err), unlink(draft))
                           : SG_OK;
}

static sg_status add_object(sg_backup_rotation *rotation, const char *store, sg_store_info *info,
                            sg_error *err)
{
    char folder[PATH_MAX], draft[PATH_MAX];
    SG_TRY(sg_object_url_check(rotation->folder, err));
    SG_TRY(sg_large_temporary_folder_make("backup", folder, err));
    sg_status rc = make_draft(rotation, folder, store, draft, info, err);
    if (rc == SG_OK)
        rc = upload(rotation, draft, info->id, err);
    sg_status removed = sg_folder_remove(folder, rc == SG_OK ? err : NULL);
    return rc == SG_OK ? removed : rc;
}

/* The lock is on a file, as NFS wants it. */
sg_status sg_backup_rotation_add(sg_backup_rotation *rotation, const char *store, sg_store_info *info,
                                 sg_error *err)
{
    if (sg_is_object_url(rotation->folder))
        return add_object(rotation, store, info, err);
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
    SG_TRY_DONE(make_draft(rotation, rotation->folder, store, draft, info, err));
    rc = publish(rotation, draft, info->id, err);
done:
    close(fd);
    return rc;
}
