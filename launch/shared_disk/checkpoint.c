/* Copies the local store to the shared folder periodically, and restores it from there. */
#include "launch/shared_disk/checkpoint.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/mounts.h"
#include "common/base/periodic_thread.h"
#include "common/base/system.h"
#include "coordinator/store/backup.h"
#include "coordinator/store/folder.h"
#include "coordinator/store/verify_and_restore.h"
#include "launch/shared_disk/lease_file.h"
#include "launch/state_folder.h"

/* However large the model grows, snapshots take a tenth of the file server's time at most. */
enum { PAUSE_PER_WRITING = 9, SLOW_SNAPSHOT_MS = 30 * 1000 };

struct sg_shared_checkpoint {
    sg_shared_checkpoint_config config;
    char snapshot[PATH_MAX], store_folder[PATH_MAX];
    sg_lease_file *lease;
    sg_temporary_folder temporary;
    sg_periodic_thread periodic;
    sg_store *store;
    uint64_t n_commits_saved;
    bool is_failing;
    _Atomic uint64_t n_rounds_stored, n_rounds_saved;
    _Atomic uint64_t overdue_at_ms; /* Of a snapshot under way, or 0. */
};

static sg_status restore(const char *snapshot, const char *folder, sg_error *err)
{
    /* It must surely not be there: to start afresh by mistake would overwrite it. */
    sg_path_revalidate(snapshot);
    bool exists;
    SG_TRY(sg_file_exists(snapshot, &exists, err));
    if (!exists)
        return SG_OK;
    sg_status rc = sg_store_restore(folder, snapshot, false, &(sg_store_info){0}, err);
    if (rc == SG_ECORRUPT && err)
        sg_error_set(err, rc, "%s; move it away to start afresh", err->message);
    return rc;
}

/* The store's pages are read as a plain file, so LMDB never maps it. */
static sg_status pack_store(const sg_shared_checkpoint *checkpoint, sg_error *err)
{
    SG_SCOPED(sg_store_folder) folder = {.lock_fd = -1};
    SG_TRY(sg_store_folder_init(&folder, checkpoint->config.folder, err));
    if (!sg_store_folder_used(&folder))
        return SG_OK;
    SG_TRY(sg_store_folder_lock(&folder, err));
    sg_output output;
    SG_TRY(sg_output_open(&output, checkpoint->snapshot, 0600, err));
    sg_audit audit = sg_backup_start(output.stream);
    SG_TRY(sg_output_close(&output, sg_store_folder_check(&folder, &audit, err), err));
    return sg_store_folder_remove(&folder, err);
}

static sg_status prepare_local_store(sg_shared_checkpoint *checkpoint, sg_error *err)
{
    const sg_shared_checkpoint_config *config = &checkpoint->config;
    SG_TRY(sg_path_join(checkpoint->snapshot, config->folder, SG_SNAPSHOT_NAME, err));
    SG_TRY(sg_lease_file_new(config->folder, config->lease_s, config->stop, &checkpoint->lease, err));
    if (!sg_is_object_url(config->folder)) {
        sg_folder_remove_matches(config->folder, SG_SNAPSHOT_NAME ".????????.tmp");
        SG_TRY(pack_store(checkpoint, err));
    }
    SG_TRY(sg_temporary_folder_init(&checkpoint->temporary, err));
    SG_TRY(sg_path_format(checkpoint->store_folder, err, "%s/store", checkpoint->temporary.path));
    sg_log(SG_LOG_INFO, "the live store is %s, and its snapshots go to %s", checkpoint->store_folder,
           checkpoint->snapshot);
    return restore(checkpoint->snapshot, checkpoint->store_folder, err);
}

sg_status sg_shared_checkpoint_set_aside(sg_shared_checkpoint *checkpoint, const char *aside, sg_error *err)
{
    char path[PATH_MAX];
    SG_TRY(sg_path_format(path, err, "%s/" SG_SNAPSHOT_NAME, aside));
    if (sg_is_object_url(aside)) {
        SG_TRY(sg_file_copy(checkpoint->snapshot, path, 0600, err));
        SG_TRY(sg_file_remove(checkpoint->snapshot, err));
    } else {
        SG_TRY(sg_folder_make(aside, 0700, err));
        if (rename(checkpoint->snapshot, path))
            return sg_fail_errno(err, "cannot rename %s to %s", checkpoint->snapshot, path);
    }
    return sg_folder_remove(checkpoint->store_folder, err);
}

static sg_status take_snapshot(sg_shared_checkpoint *checkpoint, sg_error *err)
{
    /* Read before the store is, so that the snapshot has at least what they say. */
    uint64_t n_rounds = checkpoint->n_rounds_stored,
             n_commits = sg_store_describe(checkpoint->store).n_commits;
    bool is_current = n_commits == checkpoint->n_commits_saved;
    if (is_current && n_rounds)
        SG_TRY(sg_file_exists(checkpoint->snapshot, &is_current, err));
    if (!is_current) {
        sg_output output;
        SG_TRY(sg_output_open(&output, checkpoint->snapshot, 0600, err));
        sg_status rc = sg_store_write_backup(checkpoint->store, output.stream, err);
        SG_TRY(
            sg_output_close(&output, rc == SG_OK ? sg_lease_file_verify(checkpoint->lease, err) : rc, err));
    }
    checkpoint->n_commits_saved = n_commits;
    checkpoint->n_rounds_saved = n_rounds;
    return SG_OK;
}

static uint64_t snapshot_periodically(void *context)
{
    sg_shared_checkpoint *checkpoint = context;
    uint64_t started_ms = sg_now_ms();
    sg_error err;
    checkpoint->overdue_at_ms = started_ms + SLOW_SNAPSHOT_MS;
    sg_status rc = take_snapshot(checkpoint, &err);
    checkpoint->overdue_at_ms = 0;
    if (rc != SG_OK && rc != SG_EBUSY && !checkpoint->is_failing)
        sg_log(SG_LOG_WARNING, "cannot take a snapshot, and will keep trying: %s", err.message);
    if (rc == SG_OK && checkpoint->is_failing)
        sg_log(SG_LOG_WARNING, "snapshots work again");
    checkpoint->is_failing = rc != SG_OK;
    uint64_t pause_ms = PAUSE_PER_WRITING * (sg_now_ms() - started_ms);
    return SG_MAX(pause_ms, (uint64_t)(checkpoint->config.interval_s * 1000));
}

sg_status sg_shared_checkpoint_start(sg_shared_checkpoint *checkpoint, sg_store *store, uint64_t n_rounds,
                                     sg_error *err)
{
    checkpoint->store = store;
    checkpoint->n_commits_saved = sg_store_describe(store).n_commits;
    checkpoint->n_rounds_stored = checkpoint->n_rounds_saved = n_rounds;
    return sg_periodic_thread_start(&checkpoint->periodic, (uint64_t)(checkpoint->config.interval_s * 1000),
                                    snapshot_periodically, checkpoint, err);
}

sg_status sg_shared_checkpoint_poll(sg_shared_checkpoint *checkpoint, uint64_t *n_rounds, sg_error *err)
{
    checkpoint->n_rounds_stored = *n_rounds;
    *n_rounds = checkpoint->n_rounds_saved;
    uint64_t overdue_at_ms = checkpoint->overdue_at_ms;
    if (overdue_at_ms && sg_now_ms() > overdue_at_ms && atomic_exchange(&checkpoint->overdue_at_ms, 0))
        sg_log(SG_LOG_WARNING, "a snapshot is waiting for the file server of %s; training goes on",
               checkpoint->config.folder);
    return sg_lease_file_check(checkpoint->lease, err);
}

sg_status sg_shared_checkpoint_finish(sg_shared_checkpoint *checkpoint, sg_error *err)
{
    sg_periodic_thread_stop(&checkpoint->periodic);
    SG_TRY(sg_lease_file_check(checkpoint->lease, err));
    return take_snapshot(checkpoint, err);
}

sg_status sg_shared_checkpoint_detach(sg_shared_checkpoint *checkpoint, bool discard, sg_error *err)
{
    sg_periodic_thread_stop(&checkpoint->periodic);
    if (!discard)
        return SG_OK;
    SG_TRY(sg_lease_file_verify(checkpoint->lease, err));
    return sg_file_remove(checkpoint->snapshot, err);
}

void sg_shared_checkpoint_free(sg_shared_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    sg_periodic_thread_stop(&checkpoint->periodic);
    sg_lease_file_free(checkpoint->lease);
    sg_temporary_folder_release(&checkpoint->temporary);
    free(checkpoint);
}

static sg_status unpack_if_any(const sg_shared_checkpoint_config *config, sg_error *err)
{
    char snapshot[PATH_MAX];
    SG_TRY(sg_path_format(snapshot, err, "%s/" SG_SNAPSHOT_NAME, config->folder));
    if (access(snapshot, F_OK) != 0 && !sg_lease_file_exists(config->folder))
        return SG_OK;
    sg_lease_file *lease;
    SG_TRY(sg_lease_file_new(config->folder, config->lease_s, config->stop, &lease, err));
    /* Both are there only after a crash between making one and removing the other, and then hold the same. */
    sg_status rc;
    sg_store_folder folder;
    SG_TRY_DONE(sg_store_folder_init(&folder, config->folder, err));
    if (!sg_store_folder_used(&folder))
        SG_TRY_DONE(restore(snapshot, config->folder, err));
    else if (access(snapshot, F_OK) == 0)
        SG_TRY_DONE(sg_store_verify(config->folder, &(sg_store_info){0}, err));
    rc = sg_file_remove(snapshot, err);
done:
    sg_lease_file_free(lease);
    return rc;
}

sg_status sg_shared_checkpoint_new(const sg_shared_checkpoint_config *config, sg_shared_checkpoint **out,
                                   const char **store_folder, sg_error *err)
{
    *out = NULL;
    *store_folder = config->folder;
    if (!config->is_shared && !sg_is_object_url(config->folder) && !sg_network_file_system(config->folder))
        return unpack_if_any(config, err);
    sg_shared_checkpoint *checkpoint = *out = calloc(1, sizeof *checkpoint);
    SG_TRY(sg_memory_status(checkpoint, err));
    checkpoint->config = *config;
    SG_TRY(SG_KEEP_IF_OK(prepare_local_store(checkpoint, err), out, sg_shared_checkpoint_free));
    *store_folder = checkpoint->store_folder;
    return SG_OK;
}
