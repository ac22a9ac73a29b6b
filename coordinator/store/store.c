/* The queue of batches, and the thread that commits them. */
#include "coordinator/store/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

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

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    sg_changes queue;
    uint64_t submitted, durable; /* Tickets. */
    bool queued, writing, hurry, closing, abandoned;
    sg_error failure; /* Of the last commit. */
    sg_store_info info;
};

static sg_status commit(sg_store *store, const sg_changes *changes, sg_store_info *info, sg_error *err)
{
    pthread_mutex_lock(&store->database_lock);
    sg_status rc = sg_database_commit(&store->database, changes, err);
    if (rc == SG_OK)
        sg_store_folder_mark(&store->folder, &store->database.manifest);
    *info = sg_manifest_describe(&store->database.manifest, store->database.file_bytes);
    pthread_mutex_unlock(&store->database_lock);
    return rc;
}

/* Commits the group, which may hold what an earlier attempt left, with all that is queued. */
static void write_group(sg_store *store, sg_changes *group)
{
    sg_changes_move(group, &store->queue);
    uint64_t ticket = store->submitted;
    sg_store_info info = store->info;
    store->queued = store->hurry = false;
    store->writing = true;
    pthread_mutex_unlock(&store->lock);

    sg_error failure = {0};
    if (sg_changes_check(group, &failure) == SG_OK &&
        (!group->count || commit(store, group, &info, &failure) == SG_OK))
        sg_changes_release(group);

    pthread_mutex_lock(&store->lock);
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

static sg_status resume(sg_store *store, sg_error *err)
{
    sg_audit audit = {0};
    SG_TRY(sg_store_folder_check(&store->folder, &audit, err));
    store->database.manifest = audit.manifest;
    store->database.manifest.epoch++;
    return commit(store, &(sg_changes){0}, &store->info, err);
}

static sg_status start(sg_store *store, const char *folder, sg_error *err)
{
    SG_TRY(sg_store_folder_init(&store->folder, folder, err));
    SG_TRY(sg_store_folder_lock_to_write(&store->folder, err));
    memcpy(store->database.path, store->folder.data, PATH_MAX);
    SG_TRY(sg_store_folder_used(&store->folder) ? resume(store, err) : create(store, err));
    store->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (store->event_fd < 0)
        return sg_fail_errno(err, "cannot open the store %s", folder);
    SG_TRY(sg_thread_start(&store->writer, run_writer, store, err));
    store->writer_runs = true;
    return SG_OK;
}

sg_status sg_store_open(const char *folder, sg_store **out, sg_error *err)
{
    sg_store *store = *out = malloc(sizeof *store);
    if (!store)
        return sg_fail_memory(err);
    *store = (sg_store){
        .event_fd = -1, .database_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&store->changed, &monotonic);
    sg_status rc = start(store, folder, err);
    if (rc != SG_OK) {
        sg_store_close(store);
        *out = NULL;
    }
    return rc;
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

static sg_status read_records(sg_store *store, sg_bytes key, bool exact, sg_record_visitor *visit,
                              void *context, sg_error *err)
{
    pthread_mutex_lock(&store->database_lock);
    sg_status rc = sg_database_read(&store->database, key, exact, visit, context, err);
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
    SG_TRY(read_records(store, key, true, keep_value, &result, err));
    return result.found ? SG_OK : sg_fail(err, SG_ENOTFOUND, "the store has no such record");
}

sg_status sg_store_scan(sg_store *store, sg_bytes prefix, sg_record_visitor *visit, void *context,
                        sg_error *err)
{
    return read_records(store, prefix, false, visit, context, err);
}

sg_status sg_store_write_backup(sg_store *store, FILE *stream, sg_error *err)
{
    sg_audit audit = sg_backup_start(stream);
    pthread_mutex_lock(&store->database_lock);
    sg_status rc = sg_store_folder_check(&store->folder, &audit, err);
    pthread_mutex_unlock(&store->database_lock);
    return rc;
}

sg_status sg_store_submit(sg_store *store, sg_changes *changes, uint64_t ticket, sg_error *err)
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
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
    return SG_OK;
}

int sg_store_fd(const sg_store *store)
{
    return store->event_fd;
}

static sg_status last_outcome(const sg_store *store, sg_error *err)
{
    if (err && store->failure.status != SG_OK)
        *err = store->failure;
    return store->failure.status;
}

sg_status sg_store_poll(sg_store *store, uint64_t *durable, sg_error *err)
{
    eventfd_read(store->event_fd, &(eventfd_t){0});
    pthread_mutex_lock(&store->lock);
    *durable = store->durable;
    sg_status rc = last_outcome(store, err);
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
    sg_status rc = last_outcome(store, err);
    pthread_mutex_unlock(&store->lock);
    return rc;
}
