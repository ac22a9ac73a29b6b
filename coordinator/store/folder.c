/* Creates, locks, opens and removes the files of a store. */
#include "coordinator/store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/mounts.h"
#include "common/base/system.h"
#include "coordinator/store/check_pages.h"

enum {
    LOCK_PATIENCE_MS = 500, /* A process that was just killed holds its lock a moment longer. */
    SNAPSHOT_ATTEMPTS = 20,
    MARKER_SIZE = 128, /* The size of the sealed manifest, itself, then zeros: one write, within a sector. */
};
_Static_assert((int)SG_SEALED_MANIFEST_SIZE < (int)MARKER_SIZE, "the marker must hold a manifest");

sg_status sg_store_folder_init(sg_store_folder *folder, const char *path, sg_error *err)
{
    folder->lock_fd = folder->marker_fd = -1;
    if (!*path)
        return sg_fail(err, SG_EUSAGE, "the store's folder has an empty name");
    SG_TRY(sg_path_check(path, err));
    SG_TRY(sg_path_format(folder->path, err, "%s", path));
    char base[PATH_MAX] = ""; /* The host of the library may change its working folder later. */
    if (*path != '/' && !getcwd(base, sizeof base))
        return sg_fail_errno(err, "cannot find the working folder");
    const char *slash = *base ? "/" : "";
    SG_TRY(sg_path_format(folder->data, err, "%s%s%s/data.mdb", base, slash, path));
    SG_TRY(sg_path_format(folder->readers, err, "%s" SG_READERS_SUFFIX, folder->data));
    SG_TRY(sg_path_format(folder->draft, err, "%s%s%s/draft.mdb", base, slash, path));
    return sg_path_format(folder->marker, err, "%s%s%s/marker", base, slash, path);
}

static void close_marker(sg_store_folder *folder)
{
    if (folder->marker_fd >= 0)
        close(folder->marker_fd);
    folder->marker_fd = -1;
}

void sg_store_folder_release(sg_store_folder *folder)
{
    close_marker(folder);
    if (folder->lock_fd >= 0) {
        flock(folder->lock_fd, LOCK_UN); /* A forked child may share the descriptor. */
        close(folder->lock_fd);
    }
    folder->lock_fd = -1;
}

sg_status sg_store_folder_lock(sg_store_folder *folder, sg_error *err)
{
    SG_TRY(sg_folder_make(folder->path, 0700, err));
    sg_status rc = sg_lock_take(folder->path, LOCK_PATIENCE_MS, &folder->lock_fd, err);
    if (rc == SG_EBUSY)
        return sg_fail(err, rc, "the store %s is in use by another coordinator or training run",
                       folder->path);
    return rc;
}

sg_status sg_store_folder_lock_to_write(sg_store_folder *folder, sg_error *err)
{
    const char *kind = sg_network_file_system(folder->path);
    if (kind)
        return sg_fail(
            err, SG_EINVAL,
            "%s is on a network file system (%s), where a live store is not safe; name a folder on a "
            "local disk, or start the coordinator with --snapshot SECONDS",
            folder->path, kind);
    return sg_store_folder_lock(folder, err);
}

sg_status sg_store_folder_remake(sg_store_folder *folder, sg_error *err)
{
    struct stat info;
    if (fstat(folder->lock_fd, &info) == 0 && info.st_nlink)
        return SG_OK;
    sg_store_folder_release(folder);
    return sg_store_folder_lock_to_write(folder, err);
}

static bool absent(const char *path)
{
    return access(path, F_OK) && (errno == ENOENT || errno == ENOTDIR);
}

bool sg_store_folder_used(const sg_store_folder *folder)
{
    return !absent(folder->data) || !absent(folder->marker);
}

sg_status sg_store_folder_read_marker(const sg_store_folder *folder, sg_Manifest *marker, sg_error *err)
{
    *marker = (sg_Manifest){0};
    if (absent(folder->marker))
        return SG_OK;
    SG_SCOPED(sg_buf) bytes = {0};
    sg_status rc = sg_file_read(folder->marker, MARKER_SIZE, &bytes, err);
    sg_cursor cursor = sg_cursor_of(sg_buf_bytes(&bytes));
    if (rc == SG_OK && bytes.size) /* A power cut can leave a new file empty. */
        rc = sg_manifest_open(sg_cursor_sized(&cursor), marker, err);
    if (rc == SG_ECORRUPT || rc == SG_ELIMIT)
        return sg_fail(err, SG_ECORRUPT, "its marker is unreadable (remove %s to trust the data file alone)",
                       folder->marker);
    return rc;
}

/* It needs no sync: a marker that lags only proves less. */
void sg_store_folder_mark(sg_store_folder *folder, const sg_Manifest *manifest)
{
    uint8_t bytes[MARKER_SIZE] = {0};
    bytes[0] = (uint8_t)sg_manifest_seal(manifest, bytes + 1).size;
    if (folder->marker_fd < 0)
        folder->marker_fd = open(folder->marker, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (folder->marker_fd < 0 || pwrite(folder->marker_fd, bytes, sizeof bytes, 0) != sizeof bytes)
        sg_log(SG_LOG_WARNING, "cannot update %s", folder->marker);
}

typedef struct {
    int fd;
    sg_Manifest marker;
    sg_page_root root;
    sg_database reader;
    MDB_txn *pin;
} snapshot;

static void unpin(snapshot *view)
{
    mdb_txn_abort(view->pin);
    view->pin = NULL;
    sg_database_close(&view->reader);
}

/* LMDB sees nothing but the headers here, and those only once they are checked. */
static sg_status take_snapshot(const sg_store_folder *folder, snapshot *view, sg_error *err)
{
    SG_TRY(sg_store_folder_read_marker(folder, &view->marker, err));
    SG_TRY(sg_pages_root(view->fd, &view->root, err));
    if (folder->lock_fd >= 0)
        return SG_OK;
    struct stat info;
    if (fstat(view->fd, &info) || view->root.last_page > (uint64_t)info.st_size)
        return sg_fail(err, SG_ECORRUPT, "the data file is cut short");
    SG_TRY(sg_database_pin(&view->reader, &view->pin, err));
    /* The pin protects its own commit and every later one, so whichever is now the last. */
    SG_TRY(sg_pages_root(view->fd, &view->root, err));
    if (view->root.transaction < mdb_txn_id(view->pin))
        return sg_fail(err, SG_EBUSY, "its data file was replaced during the check; try again");
    return SG_OK;
}

static sg_status compare_with_marker(const sg_store_folder *folder, const snapshot *view,
                                     const sg_Manifest *manifest, sg_error *err)
{
    if (manifest->transaction != view->root.transaction)
        return sg_fail(err, SG_ECORRUPT, "the manifest is not that of the last commit");
    if (!view->marker.id)
        sg_log(SG_LOG_WARNING, "the store %s has no marker; its data file is sound, but could be an old copy",
               folder->path);
    else if (view->marker.id != manifest->id)
        return sg_fail(err, SG_ECORRUPT, "the data file belongs to another store");
    if (manifest->n_commits < view->marker.n_commits)
        return sg_fail(err, SG_ECORRUPT,
                       "the data file ends at commit %" PRIu64 ", but %" PRIu64 " were made",
                       manifest->n_commits, view->marker.n_commits);
    return SG_OK;
}

static sg_status check_file(const sg_store_folder *folder, snapshot *view, sg_audit *audit, sg_error *err)
{
    sg_status rc = take_snapshot(folder, view, err);
    /* Without the lock, a commit may fall in the middle of those reads. */
    for (int i = 1; rc != SG_OK && folder->lock_fd < 0 && i < SNAPSHOT_ATTEMPTS; i++) {
        unpin(view);
        rc = take_snapshot(folder, view, err);
    }
    SG_TRY(rc);
    SG_TRY(sg_pages_walk(view->fd, &view->root, sg_audit_record, audit, err));
    SG_TRY(sg_audit_finish(audit, err));
    return compare_with_marker(folder, view, &audit->manifest, err);
}

sg_status sg_store_folder_check(const sg_store_folder *folder, sg_audit *audit, sg_error *err)
{
    if (!sg_store_folder_used(folder))
        return sg_fail(err, SG_ENOTFOUND, "there is no store in %s", folder->path);
    snapshot view = {.fd = open(folder->data, O_RDONLY | O_CLOEXEC), .reader.mode = SG_DATABASE_READER};
    memcpy(view.reader.path, folder->data, PATH_MAX);
    sg_status rc = view.fd >= 0      ? check_file(folder, &view, audit, err)
                   : errno == ENOENT ? sg_fail(err, SG_ECORRUPT, "the data file is missing")
                                     : sg_fail_errno(err, "cannot open %s", folder->data);
    unpin(&view);
    if (view.fd >= 0)
        close(view.fd);
    if (rc == SG_ECORRUPT)
        return sg_fail(
            err, rc,
            "the store %s is damaged: %s; restore a backup with 'statgrove store restore', or move "
            "the folder away to start afresh",
            folder->path, err ? err->message : "");
    return sg_error_wrap(err, rc, "store %s", folder->path);
}

void sg_store_folder_start_draft(const sg_store_folder *folder, sg_database *draft)
{
    unlink(folder->draft);
    *draft = (sg_database){.mode = SG_DATABASE_DRAFT};
    memcpy(draft->path, folder->draft, PATH_MAX);
}

static sg_status remove_file(const char *path, sg_error *err)
{
    return unlink(path) && errno != ENOENT ? sg_fail_errno(err, "cannot remove %s", path) : SG_OK;
}

sg_status sg_store_folder_keep_data(const sg_store_folder *folder, sg_error *err)
{
    char kept[PATH_MAX];
    SG_TRY(sg_path_format(kept, err, "%s/replaced-%08x.mdb", folder->path, (unsigned)sg_random_id()));
    if (link(folder->data, kept) == 0)
        sg_log(SG_LOG_WARNING, "the data file that was replaced is kept as %s", kept);
    else if (errno != ENOENT)
        return sg_fail_errno(err, "cannot keep the old data file as %s", kept);
    return SG_OK;
}

static sg_status install_draft(sg_store_folder *folder, sg_database *draft, sg_error *err)
{
    SG_TRY(sg_database_sync(draft, err));
    close_marker(folder);
    SG_TRY(remove_file(folder->marker, err));
    SG_TRY(remove_file(folder->readers, err)); /* It holds the old file's transaction number. */
    if (rename(folder->draft, folder->data) || fsync(folder->lock_fd))
        return sg_fail_errno(err, "cannot write %s", folder->data);
    SG_TRY(sg_file_sync_parent(folder->path, err));
    sg_store_folder_mark(folder, &draft->manifest);
    return SG_OK;
}

sg_status sg_store_folder_end_draft(sg_store_folder *folder, sg_database *draft, sg_status status,
                                    sg_error *err)
{
    if (status == SG_OK)
        status = install_draft(folder, draft, err);
    sg_database_close(draft);
    unlink(folder->draft);
    return status;
}

sg_status sg_store_folder_remove(sg_store_folder *folder, sg_error *err)
{
    const char *const files[] = {folder->marker, folder->readers, folder->draft, folder->data};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        SG_TRY(remove_file(files[i], err));
    rmdir(folder->path); /* Fails, rightly, if it holds anything else. */
    return SG_OK;
}
