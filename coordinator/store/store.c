/* The queue of batches, and the thread that commits them. */
#include "coordinator/store/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/base/thread.h"
#include "coordinator/store/backup.h"
#include "coordinator/store/folder.h"

enum { RETRY_S = 1 };

struct sg_store {
    sg_store_folder folder;
    int event_fd;
    pthread_t writer;
    bool writer_runs;

    pthread_mutex_t database_lock; /* Held through a whole commit, so never while `lock` is. */
    sg_database database;
    sg_database copy; /* The writer's alone. Its id is 0 unless a copy is under way. */
    _Atomic uint64_t least_epoch;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    sg_changes queue;
    uint64_t submitted, durable; /* Tickets. */
    bool queued, writing, hurry, closing, abandoned;
    bool is_copy_queued;
    sg_copy_part part;
    sg_error failure; /* Of the last commit. */
    sg_error copy_failure;
    sg_store_info info;
};

static sg_status commit(sg_store *store, const sg_changes *changes, sg_store_info *info, sg_error *err)
{
    pthread_mutex_lock(&store->database_lock);
    store->database.manifest.epoch = SG_MAX(store->database.manifest.epoch, store->least_epoch);
    sg_status rc = sg_database_commit(&store->database, changes, err);
    if (rc == SG_OK)
        sg_store_folder_mark(&store->folder, &store->database.manifest);
    *info = sg_manifest_describe(&store->database.manifest, store->database.file_bytes);
    pthread_mutex_unlock(&store->database_lock);
    return rc;
}

static sg_status end_copy(sg_store *store, sg_status status, sg_error *err)
{
    if (store->copy.manifest.id)
        status = sg_store_folder_end_draft(&store->folder, &store->copy, status, err);
    store->copy.manifest.id = 0;
    return status;
}

static sg_status install_copy(sg_store *store, bool keeps_old, sg_store_info *info, sg_error *err)
{
    sg_Manifest manifest = store->copy.manifest;
    pthread_mutex_lock(&store->database_lock);
    sg_database_close(&store->database);
    sg_status rc = end_copy(store, keeps_old ? sg_store_folder_keep_data(&store->folder, err) : SG_OK, err);
    if (rc == SG_OK) {
        store->database.manifest = manifest;
        store->database.file_bytes = store->copy.file_bytes;
        *info = sg_manifest_describe(&manifest, store->copy.file_bytes);
    }
    pthread_mutex_unlock(&store->database_lock);
    return rc;
}

static sg_status write_copy_part(sg_store *store, const sg_changes *changes, const sg_copy_part *part,
                                 sg_store_info *info, sg_error *err)
{
    if (part->is_first) {
        end_copy(store, SG_ECANCELLED, NULL);
        SG_TRY(sg_store_folder_remake(&store->folder, err));
        sg_store_folder_start_draft(&store->folder, &store->copy);
        store->copy.manifest =
            (sg_Manifest){.id = sg_random_id(), .cluster = part->cluster, .restored_ms = part->restored_ms};
    }
    if (!store->copy.manifest.id)
        return sg_fail(err, SG_EINVAL, "no copy is under way");
    store->copy.manifest.epoch = SG_MAX(info->epoch, store->least_epoch);
    sg_status rc = sg_changes_check(changes, err);
    if (rc == SG_OK)
        rc = sg_database_commit(&store->copy, changes, err);
    if (rc == SG_OK) /* One sync of a whole copy would stall whoever waits for it. */
        rc = sg_database_sync(&store->copy, err);
    if (rc != SG_OK)
        return end_copy(store, rc, err);
    return part->is_last ? install_copy(store, part->keeps_old, info, err) : SG_OK;
}

/* Commits the group, which may hold what an earlier attempt left, with all that is queued. */
static void write_group(sg_store *store, sg_changes *group)
{
    bool is_copy = store->is_copy_queued;
    sg_copy_part part = store->part;
    if (is_copy)
        sg_changes_release(group);
    sg_changes_move(group, &store->queue);
    uint64_t ticket = store->submitted;
    sg_store_info info = store->info;
    store->queued = store->hurry = store->is_copy_queued = false;
    store->writing = true;
    pthread_mutex_unlock(&store->lock);

    sg_error failure = {0}, copy_failure = {0};
    if (is_copy) {
        copy_failure.status = write_copy_part(store, group, &part, &info, &copy_failure);
    } else if (sg_changes_check(group, &failure) == SG_OK && group->count) {
        end_copy(store, SG_ECANCELLED, NULL);
        failure.status = commit(store, group, &info, &failure);
    }
    if (failure.status == SG_OK)
        sg_changes_release(group);

    pthread_mutex_lock(&store->lock);
    if (is_copy && (part.is_first || store->copy_failure.status == SG_OK))
        store->copy_failure = copy_failure;
    store->writing = false;
    store->info = info;
    store->failure = failure;
    if (failure.status == SG_OK)
        store->durable = ticket;
    pthread_cond_broadcast(&store->changed);
    eventfd_write(store->event_fd, 1);
}

static void wait_for_work(sg_store *store)
{
    if (store->failure.status == SG_OK) {
        while (!store->queued && !store->closing)
            pthread_cond_wait(&store->changed, &store->lock);
        return;
    }
    struct timespec retry_at;
    clock_gettime(CLOCK_MONOTONIC, &retry_at);
    retry_at.tv_sec += RETRY_S;
    while (!store->hurry && !store->closing &&
           pthread_cond_timedwait(&store->changed, &store->lock, &retry_at) == 0)
        continue;
}

static void *run_writer(void *argument)
{
    sg_store *store = argument;
    sg_changes group = {0};
    pthread_mutex_lock(&store->lock);
    for (bool last = false; !last;) {
        wait_for_work(store);
        last = store->closing;
        if (!store->abandoned)
            write_group(store, &group);
    }
    pthread_mutex_unlock(&store->lock);
    sg_changes_release(&group);
    end_copy(store, SG_ECANCELLED, NULL);
    return NULL;
}

static sg_status create(sg_store *store, sg_error *err)
{
    sg_database draft;
    sg_store_folder_start_draft(&store->folder, &draft);
    draft.manifest = (sg_Manifest){.id = sg_random_id(), .epoch = 1};
    sg_status rc = sg_database_commit(&draft, &(sg_changes){0}, err);
    store->database.manifest = draft.manifest;
    store->info = sg_manifest_describe(&draft.manifest, draft.file_bytes);
    return sg_store_folder_end_draft(&store->folder, &draft, rc, err);
}

static sg_status resume(sg_store *store, bool may_be_damaged, sg_error *err)
{
    sg_audit audit = {0};
    sg_status rc = sg_store_folder_check(&store->folder, &audit, err);
    if (rc == SG_ECORRUPT && may_be_damaged) {
        /* What follows the semicolon is advice for a store that has no other copy. */
        const char *reason = err ? err->message : "the store is damaged",
                   *advice = strstr(reason, "; restore");
        sg_log(SG_LOG_WARNING, "%.*s; it will be replaced by a copy of the leader's",
               advice ? (int)(advice - reason) : INT_MAX, reason);
        return SG_OK;
    }
    SG_TRY(rc);
    store->database.manifest = audit.manifest;
    store->database.manifest.epoch++;
    return commit(store, &(sg_changes){0}, &store->info, err);
}

static sg_status start(sg_store *store, const char *folder, bool may_be_damaged, sg_error *err)
{
    SG_TRY(sg_store_folder_init(&store->folder, folder, err));
    SG_TRY(sg_store_folder_lock_to_write(&store->folder, err));
    memcpy(store->database.path, store->folder.data, PATH_MAX);
    SG_TRY(sg_store_folder_used(&store->folder) ? resume(store, may_be_damaged, err) : create(store, err));
    store->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (store->event_fd < 0)
        return sg_fail_errno(err, "cannot open the store %s", folder);
    SG_TRY(sg_thread_start(&store->writer, run_writer, store, err));
    store->writer_runs = true;
    return SG_OK;
}

static sg_status open_store(const char *folder, bool may_be_damaged, sg_store **out, sg_error *err)
{
    sg_store *store = *out = malloc(sizeof *store);
    if (!store)
        return sg_fail_memory(err);
    *store = (sg_store){
        .event_fd = -1, .database_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    sg_condition_init(&store->changed);
    sg_status rc = start(store, folder, may_be_damaged, err);
    if (rc != SG_OK) {
        sg_store_close(store);
        *out = NULL;
    }
    return rc;
}

sg_status sg_store_open(const char *folder, sg_store **out, sg_error *err)
{
    return open_store(folder, false, out, err);
}

sg_status sg_store_open_to_replace(const char *folder, sg_store **out, sg_error *err)
{
    return open_store(folder, true, out, err);
}

static void stop(sg_store *store, bool abandon)
{
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    store->abandoned = abandon;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
    if (store->writer_runs)
        pthread_join(store->writer, NULL);
    store->writer_runs = false;
    sg_database_close(&store->database);
}

void sg_store_close(sg_store *store)
{
    if (!store)
        return;
    stop(store, false);
    sg_changes_release(&store->queue);
    sg_store_folder_release(&store->folder);
    if (store->event_fd >= 0)
        close(store->event_fd);
    pthread_cond_destroy(&store->changed);
    free(store);
}

sg_status sg_store_destroy(sg_store *store, sg_error *err)
{
    stop(store, true);
    sg_status rc = sg_store_folder_remove(&store->folder, err);
    sg_store_close(store);
    return rc;
}

sg_store_info sg_store_describe(sg_store *store)
{
    pthread_mutex_lock(&store->lock);
    sg_store_info info = store->info;
    pthread_mutex_unlock(&store->lock);
    return info;
}

static sg_status read_records(sg_store *store, sg_bytes key, sg_key_match match, sg_record_visitor *visit,
                              void *context, sg_error *err)
{
    pthread_mutex_lock(&store->database_lock);
    sg_status rc = sg_database_read(&store->database, key, match, visit, context, err);
    pthread_mutex_unlock(&store->database_lock);
    return rc;
}

typedef struct {
    sg_buf *out;
    bool found;
} lookup;

static sg_status keep_value(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    (void)key;
    lookup *result = context;
    result->found = true;
    sg_buf_put(result->out, value.data, value.size);
    return sg_buf_status(result->out, err);
}

sg_status sg_store_get(sg_store *store, sg_bytes key, sg_buf *out, sg_error *err)
{
    lookup result = {out};
    SG_TRY(read_records(store, key, SG_KEY_EXACT, keep_value, &result, err));
    return result.found ? SG_OK : sg_fail(err, SG_ENOTFOUND, "the store has no such record");
}

sg_status sg_store_scan(sg_store *store, sg_bytes prefix, sg_record_visitor *visit, void *context,
                        sg_error *err)
{
    return read_records(store, prefix, SG_KEY_PREFIX, visit, context, err);
}

typedef struct {
    sg_bytes after;
    size_t n_bytes, max_bytes;
    sg_changes *out;
} range;

static sg_status keep_record(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    (void)err;
    range *wanted = context;
    if (sg_bytes_compare(key, wanted->after) == 0)
        return SG_OK;
    sg_changes_put(wanted->out, key, value);
    wanted->n_bytes += key.size + value.size;
    return wanted->n_bytes < wanted->max_bytes ? SG_OK : SG_ECANCELLED;
}

sg_status sg_store_read_after(sg_store *store, sg_bytes key, size_t max_bytes, sg_changes *out, sg_error *err)
{
    sg_status rc =
        read_records(store, key, SG_KEY_OR_LATER, keep_record, &(range){key, 0, max_bytes, out}, err);
    return rc == SG_OK || rc == SG_ECANCELLED ? sg_changes_check(out, err) : rc;
}

sg_status sg_store_write_backup(sg_store *store, FILE *stream, sg_error *err)
{
    sg_audit audit = sg_backup_start(stream);
    pthread_mutex_lock(&store->database_lock);
    sg_status rc = sg_store_folder_check(&store->folder, &audit, err);
    pthread_mutex_unlock(&store->database_lock);
    return rc;
}

static sg_status submit(sg_store *store, sg_changes *changes, const sg_copy_part *part, uint64_t ticket,
                        sg_error *err)
{
    sg_status rc = sg_changes_check(changes, err);
    if (rc != SG_OK) {
        sg_changes_release(changes);
        return rc;
    }
    pthread_mutex_lock(&store->lock);
    sg_changes_move(&store->queue, changes);
    store->submitted = ticket;
    store->queued = true;
    if (part) {
        store->part = *part;
        store->is_copy_queued = store->hurry = true;
    }
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
    return SG_OK;
}

sg_status sg_store_submit(sg_store *store, sg_changes *changes, uint64_t ticket, sg_error *err)
{
    return submit(store, changes, NULL, ticket, err);
}

sg_status sg_store_submit_copy(sg_store *store, sg_changes *changes, const sg_copy_part *part,
                               uint64_t ticket, sg_error *err)
{
    return submit(store, changes, part, ticket, err);
}

void sg_store_raise_epoch(sg_store *store, uint64_t epoch)
{
    store->least_epoch = epoch;
}

int sg_store_fd(const sg_store *store)
{
    return store->event_fd;
}

static sg_status report(const sg_error *outcome, sg_error *err)
{
    if (err && outcome->status != SG_OK)
        *err = *outcome;
    return outcome->status;
}

sg_status sg_store_copy_status(sg_store *store, sg_error *err)
{
    pthread_mutex_lock(&store->lock);
    sg_status rc = report(&store->copy_failure, err);
    pthread_mutex_unlock(&store->lock);
    return rc;
}

sg_status sg_store_poll(sg_store *store, uint64_t *durable, sg_error *err)
{
    eventfd_read(store->event_fd, &(eventfd_t){0});
    pthread_mutex_lock(&store->lock);
    *durable = store->durable;
    sg_status rc = report(&store->failure, err);
    pthread_mutex_unlock(&store->lock);
    return rc;
}

sg_status sg_store_sync(sg_store *store, sg_error *err)
{
    pthread_mutex_lock(&store->lock);
    if (store->queued || store->failure.status != SG_OK)
        store->hurry = store->queued = true;
    pthread_cond_broadcast(&store->changed);
    while (store->queued || store->writing)
        pthread_cond_wait(&store->changed, &store->lock);
    sg_status rc = report(&store->failure, err);
    pthread_mutex_unlock(&store->lock);
    return rc;
}
