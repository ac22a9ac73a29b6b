/* Checkpoints for a state folder on a network file system or in an object store, where LMDB cannot be. The
 * live store is on a local disk, and the folder has a snapshot of it: a backup file, replaced whole. Each run
 * starts from the snapshot alone. */
#ifndef SG_SHARED_DISK_CHECKPOINT_H
#define SG_SHARED_DISK_CHECKPOINT_H

#include <stdatomic.h>

#include "coordinator/store/store.h"

typedef struct sg_shared_checkpoint sg_shared_checkpoint;

typedef struct {
    const char *folder; /* Borrowed. */
    double lease_s, interval_s;
    const atomic_bool *stop;
    bool is_shared; /* Other hosts see the folder, even if it is local to this one. */
} sg_shared_checkpoint_config;

/* Gives the folder that the live store is to be in. If the state folder is shared or not
 * local, takes its lease, and makes a local store of its snapshot, or of a store that is there. Otherwise
 * *out is NULL, and a snapshot in the folder becomes a store there. */
SG_NODISCARD sg_status sg_shared_checkpoint_new(const sg_shared_checkpoint_config *config,
                                                sg_shared_checkpoint **out, const char **store_folder,
                                                sg_error *err);
/* Moves the snapshot into a new folder, and deletes the local store, which must be closed. */
SG_NODISCARD sg_status sg_shared_checkpoint_set_aside(sg_shared_checkpoint *checkpoint, const char *aside,
                                                      sg_error *err);

/* Takes snapshots in the background. The store starts with so many rounds. */
SG_NODISCARD sg_status sg_shared_checkpoint_start(sg_shared_checkpoint *checkpoint, sg_store *store,
                                                  uint64_t n_rounds, sg_error *err);
/* *n_rounds comes in as the rounds in the store, and goes out as those in the snapshot. SG_EBUSY if another
 * run has taken the folder. It does no I/O. */
SG_NODISCARD sg_status sg_shared_checkpoint_poll(sg_shared_checkpoint *checkpoint, uint64_t *n_rounds,
                                                 sg_error *err);
/* Takes a last snapshot. */
SG_NODISCARD sg_status sg_shared_checkpoint_finish(sg_shared_checkpoint *checkpoint, sg_error *err);
/* Before the store is closed: takes no more snapshots, and with `discard` deletes the one there is. */
SG_NODISCARD sg_status sg_shared_checkpoint_detach(sg_shared_checkpoint *checkpoint, bool discard,
                                                   sg_error *err);
/* After the store is closed: deletes it, and gives the folder up. Accepts NULL. */
void sg_shared_checkpoint_free(sg_shared_checkpoint *checkpoint);

#endif
