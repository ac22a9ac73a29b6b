/* Makes the live store's folder, and removes those that killed runs have left. */
#include "launch/state_folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/mounts.h"

#define NAME_PREFIX "statgrove-live-store-"
#define NAME_PATTERN NAME_PREFIX "XXXXXX"

enum { UNLOCKED_AT_BIRTH_S = 60 };

static void remove_and_unlock(const char *path, int lock_fd)
{
    sg_error err;
    if (sg_folder_remove(path, &err) != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err.message);
    if (lock_fd >= 0)
        close(lock_fd);
}

/* A folder in use is locked, except for a moment after it is made. */
static void remove_if_abandoned(const char *parent, const char *name)
{
    char path[PATH_MAX];
    if (strlen(name) != strlen(NAME_PATTERN) || strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
        sg_path_format(path, NULL, "%s/%s", parent, name) != SG_OK)
        return;
    struct stat info;
    int fd;
    if (lstat(path, &info) || !S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
        info.st_mtime + UNLOCKED_AT_BIRTH_S >= time(NULL) || sg_lock_take(path, 0, &fd, NULL) != SG_OK)
        return;
    remove_and_unlock(path, fd);
}

sg_status sg_temporary_folder_init(sg_temporary_folder *folder, sg_error *err)
{
    const char *parent = sg_local_temporary_folder(P_tmpdir);
    if (!parent)
        return sg_fail(err, SG_EIO, "the store needs a folder on a local disk; name one in TMPDIR");
    DIR *listing = opendir(parent);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        remove_if_abandoned(parent, entry->d_name);
    if (listing)
        closedir(listing);
    char path[PATH_MAX];
    SG_TRY(sg_path_format(path, err, "%s/" NAME_PATTERN, parent));
    if (!mkdtemp(path))
        return sg_fail_errno(err, "cannot make the folder %s", path);
    memcpy(folder->path, path, sizeof path);
    return sg_lock_take(path, 0, &folder->lock_fd, err);
}

void sg_temporary_folder_release(sg_temporary_folder *folder)
{
    if (folder->path[0])
        remove_and_unlock(folder->path, folder->lock_fd);
    folder->path[0] = '\0';
}
