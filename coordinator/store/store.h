/* The coordinator's durable key-value store: a folder with an LMDB file of checksummed records.
 * One thread at a time calls these; commits run on a thread of the store's own. See docs/internals/store.md.
 */
#ifndef SG_STORE_STORE_H
#define SG_STORE_STORE_H

#include <stdio.h>

#include "coordinator/store/changes.h"

typedef struct sg_store sg_store;

/* Creates the store, and its folder, if there is none; else checks all of it. Commits the next epoch.
 * SG_EBUSY if it is open elsewhere, SG_ECORRUPT for any damage, SG_EVERSION for a newer format. */
SG_NODISCARD sg_status sg_store_open(const char *folder, sg_store **out, sg_error *err);
/* The same, but a damaged store opens with a warning and the id 0. It is good only for sg_store_submit_copy.
 */
SG_NODISCARD sg_status sg_store_open_to_replace(const char *folder, sg_store **out, sg_error *err);
/* Tries to commit what was submitted; call sg_store_sync first to learn whether it did. Accepts NULL. */
void sg_store_close(sg_store *store);
/* Closes the store without waiting for commits and deletes it, with its folder if that holds nothing else.
 * A crash on the way leaves the whole store or none. */
SG_NODISCARD sg_status sg_store_destroy(sg_store *store, sg_error *err);

typedef struct {
    uint64_t id;    /* Random; tells this store from any other. */
    uint64_t epoch; /* 1 in a new store, and greater at each open. */
    uint64_t n_records, record_bytes, file_bytes, n_commits;
    uint64_t cluster, restored_ms; /* As in an sg_position. */
    uint64_t digest;               /* Stores with the same records have the same. */
} sg_store_info;
sg_store_info sg_store_describe(sg_store *store);

/* Reads see what is committed, and wait for a commit that is under way. */
/* Appends the value to *out. SG_ENOTFOUND if there is none. */
SG_NODISCARD sg_status sg_store_get(sg_store *store, sg_bytes key, sg_buf *out, sg_error *err);
/* An empty prefix gives every record. The visitor must not call the store. Any thread may call this. */
SG_NODISCARD sg_status sg_store_scan(sg_store *store, sg_bytes prefix, sg_record_visitor *visit,
                                     void *context, sg_error *err);
/* Appends a put for each record after `key`, until they have max_bytes or more. Any thread may call this. */
SG_NODISCARD sg_status sg_store_read_after(sg_store *store, sg_bytes key, size_t max_bytes, sg_changes *out,
                                           sg_error *err);
/* Writes a backup file of the last commit. Any thread may call this and sg_store_describe. Commits wait for
 * it, but sg_store_submit and sg_store_poll do not. */
SG_NODISCARD sg_status sg_store_write_backup(sg_store *store, FILE *stream, sg_error *err);

/* Queues the batch, leaves *changes {0} and returns at once. Batches become durable in order; those that
 * queue up during one commit share the next. `ticket` is the caller's number for it, above all earlier ones.
 * An empty batch is a barrier. A batch that had failed, or has a bad key, is refused whole. */
SG_NODISCARD sg_status sg_store_submit(sg_store *store, sg_changes *changes, uint64_t ticket, sg_error *err);
/* The same for part of a copy, while no commit is under way or in place of one that fails. It is not retried:
 * once its ticket is durable, ask sg_store_copy_status. An ordinary batch discards an unfinished copy. */
SG_NODISCARD sg_status sg_store_submit_copy(sg_store *store, sg_changes *changes, const sg_copy_part *part,
                                            uint64_t ticket, sg_error *err);
/* Fails if any part of the latest copy has. That copy is then gone. */
SG_NODISCARD sg_status sg_store_copy_status(sg_store *store, sg_error *err);
/* From the next commit on, the store's epoch is at least this. */
void sg_store_raise_epoch(sg_store *store, uint64_t epoch);
/* Readable when a commit has ended, until the next sg_store_poll. */
int sg_store_fd(const sg_store *store);
/* Sets *durable to the last durable ticket, or 0. Fails while commits fail, as on a full disk: the store
 * keeps the batches and retries each second, so the caller may wait or give up. */
SG_NODISCARD sg_status sg_store_poll(sg_store *store, uint64_t *durable, sg_error *err);
/* Waits until all that was submitted is durable, or a commit fails. */
SG_NODISCARD sg_status sg_store_sync(sg_store *store, sg_error *err);

#endif
