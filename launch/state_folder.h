/* The state folder of a run that has its own coordinator. It may hold the checkpoints of another job. */
#ifndef SG_LAUNCH_STATE_FOLDER_H
#define SG_LAUNCH_STATE_FOLDER_H

#include "common/base/file.h"
#include "coordinator/server.h"
#include "launch/launch.h"
#include "launch/shared_disk/checkpoint.h"

/* Starts as {0}. */
typedef struct {
    const char *folder; /* NULL if the run keeps no checkpoints. */
    bool is_default;
    sg_shared_checkpoint *checkpoint; /* If the folder has only snapshots of the store, else NULL. */
} sg_state_folder;

/* Opens the server so that it runs no job but the launch's, unless that has many. Another job in a folder
 * that the user named is left alone if it is over, and refused if not; another job in a default folder is set
 * aside. Both say what differs. Call sg_state_folder_close afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_state_folder_open(sg_state_folder *state, const sg_launch *launch,
                                            sg_server_config config, sg_server **out, sg_error *err);
/* Counts as durable only the rounds that are in the folder. Fails if another run has taken that over. */
SG_NODISCARD sg_status sg_state_folder_poll(sg_state_folder *state, sg_job_status *status, sg_error *err);
/* Returns when the folder has all that has happened so far. */
SG_NODISCARD sg_status sg_state_folder_save(sg_state_folder *state, sg_server *server, sg_error *err);
/* Closes the server, which may be NULL, and with `discard` deletes its checkpoints. */
SG_NODISCARD sg_status sg_state_folder_close(sg_state_folder *state, sg_server *server, bool discard,
                                             sg_error *err);

/* A private folder on a local disk for one run's live store, which no later run reads. Starts as {0}. */
typedef struct {
    char path[PATH_MAX];
    int lock_fd;
} sg_temporary_folder;

/* In the first of $TMPDIR, /tmp and /dev/shm that is local and can be written. Removes those that this user's
 * killed runs have left there. Release it afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_temporary_folder_init(sg_temporary_folder *folder, sg_error *err);
void sg_temporary_folder_release(sg_temporary_folder *folder); /* Removes the folder. */

#endif
