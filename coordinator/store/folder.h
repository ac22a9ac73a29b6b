/* A store's files, and the order in which they change so that a crash leaves a whole store or none.
 *
 *   data.mdb    the records; it only ever appears by a rename of draft.mdb
 *   marker      a copy of the manifest, written after each commit
 *
 * The marker is never ahead of the data, so data that is behind it, or gone, is damage. */
#ifndef SG_STORE_FOLDER_H
#define SG_STORE_FOLDER_H

#include "coordinator/store/database.h"

/* A backup that takes the place of those files where the live store has to be elsewhere. */
#define SG_SNAPSHOT_NAME "ranks.snapshot"

typedef struct {
    char path[PATH_MAX], data[PATH_MAX], readers[PATH_MAX], draft[PATH_MAX], marker[PATH_MAX];
    int lock_fd, marker_fd;
} sg_store_folder;

/* Call sg_store_folder_release afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_store_folder_init(sg_store_folder *folder, const char *path, sg_error *err);
void sg_store_folder_release(sg_store_folder *folder);
/* Makes the folder if need be, and keeps every other writer out. */
SG_NODISCARD sg_status sg_store_folder_lock(sg_store_folder *folder, sg_error *err);
/* The same, but refuses a network file system: LMDB is not safe there, and the lock may hold on one host
 * only. */
SG_NODISCARD sg_status sg_store_folder_lock_to_write(sg_store_folder *folder, sg_error *err);
/* After that: makes and locks the folder again if it has been removed. */
SG_NODISCARD sg_status sg_store_folder_remake(sg_store_folder *folder, sg_error *err);
/* Whether a store is there, sound or not. */
bool sg_store_folder_used(const sg_store_folder *folder);

/* Checks everything, as of one commit, even while another process writes. */
SG_NODISCARD sg_status sg_store_folder_check(const sg_store_folder *folder, sg_audit *audit, sg_error *err);
/* All zero if there is no marker. */
SG_NODISCARD sg_status sg_store_folder_read_marker(const sg_store_folder *folder, sg_Manifest *marker,
                                                   sg_error *err);

/* These need the lock. */
void sg_store_folder_mark(sg_store_folder *folder, const sg_Manifest *manifest);
void sg_store_folder_start_draft(const sg_store_folder *folder, sg_database *draft);
/* Gives the data file a second name, so that it outlasts being replaced. */
SG_NODISCARD sg_status sg_store_folder_keep_data(const sg_store_folder *folder, sg_error *err);
/* If `status` is SG_OK, makes the draft the store's data, durably; else discards it and returns `status`. */
SG_NODISCARD sg_status sg_store_folder_end_draft(sg_store_folder *folder, sg_database *draft,
                                                 sg_status status, sg_error *err);
SG_NODISCARD sg_status sg_store_folder_remove(sg_store_folder *folder, sg_error *err);

#endif
