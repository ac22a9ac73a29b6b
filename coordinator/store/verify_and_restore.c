/* Verifying, backing up and restoring a store from outside its coordinator. */
#include "coordinator/store/verify_and_restore.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/mounts.h"
#include "common/base/system.h"
#include "common/cluster/position.h"
#include "coordinator/store/backup.h"
#include "coordinator/store/folder.h"

enum {
    BATCH_BYTES = 16 << 20,
    RECORD_OVERHEAD_BYTES = 128,
    /* The store that was lost may have gone through epochs that its backup never saw. */
    EPOCHS_SKIPPED = 1000,
};

/* Copies records into a draft, a bounded batch at a time. */
typedef struct {
    sg_audit audit;
    sg_database draft;
    sg_changes batch;
    size_t batch_bytes;
    /* The copy is to supersede every other, and in particular one that was restored at this time. */
    bool supersedes;
    uint64_t rival_restored_ms;
} copier;

static sg_status write_batch(copier *self, sg_error *err)
{
    sg_status rc = sg_changes_check(&self->batch, err);
    if (rc == SG_OK)
        rc = sg_database_commit(&self->draft, &self->batch, err);
    sg_changes_release(&self->batch);
    self->batch_bytes = 0;
    return rc;
}

static sg_status copy_record(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    copier *self = context;
    if (self->supersedes && sg_bytes_compare(key, sg_bytes_of_text(SG_SUPERSEDED_KEY)) == 0) {
        sg_position rival;
        SG_TRY(sg_position_read(value, &rival, err));
        self->rival_restored_ms = SG_MAX(self->rival_restored_ms, rival.restored_ms);
        return SG_OK;
    }
    sg_changes_put(&self->batch, key, value);
    self->batch_bytes += RECORD_OVERHEAD_BYTES + key.size + value.size;
    return self->batch_bytes > BATCH_BYTES ? write_batch(self, err) : SG_OK;
}

static void start_copy(copier *self, const sg_store_folder *folder, bool supersedes)
{
    *self = (copier){.audit = {.visit = copy_record, .context = self}, .supersedes = supersedes};
    sg_store_folder_start_draft(folder, &self->draft);
}

static sg_status seal_copy(copier *self, uint64_t id, uint64_t epoch, sg_error *err)
{
    SG_TRY(write_batch(self, err));
    self->draft.manifest.id = id;
    self->draft.manifest.epoch = epoch;
    sg_store_info original = sg_manifest_describe(&self->audit.manifest, 0);
    uint64_t next_ms = SG_MAX(original.restored_ms, self->rival_restored_ms) + 1, now_ms = sg_unix_ms();
    self->draft.manifest.cluster = original.cluster;
    self->draft.manifest.restored_ms = self->supersedes ? SG_MAX(now_ms, next_ms) : original.restored_ms;
    self->draft.manifest.n_commits = SG_MAX(self->draft.manifest.n_commits, self->audit.manifest.n_commits);
    return write_batch(self, err);
}

static sg_status end_copy(copier *self, sg_store_folder *folder, sg_status status, sg_store_info *info,
                          sg_error *err)
{
    sg_changes_release(&self->batch);
    *info = sg_manifest_describe(&self->draft.manifest, self->draft.file_bytes);
    return sg_store_folder_end_draft(folder, &self->draft, status, err);
}

/* Gives the file that it has read. */
static sg_status audit_folder(sg_store_folder *folder, sg_audit *audit, char file[PATH_MAX], sg_error *err)
{
    bool is_used = sg_store_folder_used(folder);
    SG_TRY(sg_path_format(file, err, "%s/" SG_SNAPSHOT_NAME, folder->path));
    FILE *snapshot = is_used ? NULL : fopen(file, "rbe");
    if (snapshot) {
        sg_status rc = sg_backup_read(snapshot, audit, err);
        fclose(snapshot);
        return sg_error_wrap(err, rc, "snapshot %s", file);
    }
    /* Under the lock the pages are read as a plain file, without LMDB. */
    if (is_used && sg_network_file_system(folder->path))
        SG_TRY(sg_store_folder_lock(folder, err));
    memcpy(file, folder->data, PATH_MAX);
    return sg_store_folder_check(folder, audit, err);
}

static sg_status check(const char *path, sg_audit *audit, sg_store_info *info, sg_error *err)
{
    sg_store_folder folder;
    char file[PATH_MAX];
    struct stat data = {0};
    sg_status rc = sg_store_folder_init(&folder, path, err);
    if (rc == SG_OK && (rc = audit_folder(&folder, audit, file, err)) == SG_OK)
        stat(file, &data);
    if (rc == SG_OK && audit->is_superseded)
        sg_log(SG_LOG_WARNING,
               "%s is superseded: another copy of this store has changes that it lacks, so back that one up",
               path);
    *info = sg_manifest_describe(&audit->manifest, (uint64_t)data.st_size);
    sg_store_folder_release(&folder);
    return rc;
}

sg_status sg_store_verify(const char *folder, sg_store_info *info, sg_error *err)
{
    return check(folder, &(sg_audit){0}, info, err);
}

static bool lies_in(const char *file, const char *folder)
{
    char real_file[PATH_MAX], real_folder[PATH_MAX];
    return realpath(file, real_file) && realpath(folder, real_folder) &&
           strrchr(real_file, '/') == real_file + strlen(real_folder) &&
           strncmp(real_file, real_folder, strlen(real_folder)) == 0;
}

sg_status sg_store_backup(const char *folder, const char *file, sg_store_info *info, sg_error *err)
{
    if (lies_in(file, folder))
        return sg_fail(err, SG_EINVAL, "%s is in the store's own folder; write the backup elsewhere", file);
    sg_output output;
    SG_TRY(sg_output_open(&output, file, 0600, err));
    sg_audit audit = sg_backup_start(output.stream);
    return sg_output_close(&output, check(folder, &audit, info, err), err);
}

static sg_status restore(sg_store_folder *folder, FILE *stream, bool replace, sg_store_info *info,
                         sg_error *err)
{
    SG_TRY(sg_store_folder_lock_to_write(folder, err));
    if (sg_store_folder_used(folder) && !replace)
        return sg_fail(err, SG_EINVAL, "%s already holds a store; add --replace, or name another folder",
                       folder->path);
    sg_Manifest old;
    if (sg_store_folder_read_marker(folder, &old, NULL) != SG_OK)
        old = (sg_Manifest){0};
    copier copy;
    start_copy(&copy, folder, true);
    copy.rival_restored_ms = old.restored_ms;
    sg_status rc = sg_backup_read(stream, &copy.audit, err);
    if (rc == SG_OK)
        rc = seal_copy(&copy, sg_random_id(), SG_MAX(old.epoch, copy.audit.manifest.epoch) + EPOCHS_SKIPPED,
                       err);
    if (rc == SG_OK)
        rc = sg_store_folder_keep_data(folder, err);
    return end_copy(&copy, folder, rc, info, err);
}

sg_status sg_store_restore(const char *folder, const char *file, bool replace, sg_store_info *info,
                           sg_error *err)
{
    FILE *stream = stdin;
    if (strcmp(file, "-") != 0)
        SG_TRY(sg_file_open(file, &stream, err));
    sg_store_folder target;
    sg_status rc = sg_store_folder_init(&target, folder, err);
    if (rc == SG_OK)
        rc = restore(&target, stream, replace, info, err);
    sg_store_folder_release(&target);
    if (stream != stdin)
        fclose(stream);
    return sg_error_wrap(err, rc, "cannot restore %s", file);
}

static sg_status rewrite(sg_store_folder *folder, bool supersedes, sg_store_info *info, sg_error *err)
{
    if (!sg_store_folder_used(folder))
        return sg_fail(err, SG_ENOTFOUND, "there is no store in %s", folder->path);
    SG_TRY(sg_store_folder_lock_to_write(folder, err));
    copier copy;
    start_copy(&copy, folder, supersedes);
    sg_status rc = sg_store_folder_check(folder, &copy.audit, err);
    if (rc == SG_OK)
        rc = seal_copy(&copy, copy.audit.manifest.id, copy.audit.manifest.epoch, err);
    return end_copy(&copy, folder, rc, info, err);
}

static sg_status rewrite_at(const char *folder, bool supersedes, sg_store_info *info, sg_error *err)
{
    sg_store_folder target;
    sg_status rc = sg_store_folder_init(&target, folder, err);
    if (rc == SG_OK)
        rc = rewrite(&target, supersedes, info, err);
    sg_store_folder_release(&target);
    return rc;
}

sg_status sg_store_promote(const char *folder, sg_store_info *info, sg_error *err)
{
    return rewrite_at(folder, true, info, err);
}

sg_status sg_store_compact(const char *folder, sg_store_info *info, sg_error *err)
{
    return rewrite_at(folder, false, info, err);
}
