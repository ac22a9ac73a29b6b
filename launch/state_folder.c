/* Opens, saves and removes the checkpoints of a run that has its own coordinator. */
#include "launch/state_folder.h"

#include <unistd.h>

#include "common/base/log.h"
#include "coordinator/store/folder.h"
#include "job/fingerprint.h"
#include "job/spec.h"
#include "launch/ranks/rendezvous_file.h"

enum { CHECKPOINTS_PER_UPLOAD = 10 };

/* Describes the first job that is in the way of `spec`, if there is one. */
static sg_status describe_obstacle(const sg_coordinator *core, const sg_job_spec *spec, bool even_if_over,
                                   sg_buf *out, sg_error *err)
{
    uint64_t id = sg_coordinator_id_for(core, spec);
    for (size_t i = 0; i < sg_coordinator_n_jobs(core); i++) {
        sg_job_status other;
        SG_TRY(sg_coordinator_job_summary(core, sg_coordinator_job_id(core, i), &other, err));
        if (other.id == id || (sg_job_is_over(other.state) && !even_if_over))
            continue;
        const sg_job_spec *before = sg_coordinator_job_spec(core, other.id);
        if (before)
            sg_job_describe_change(before, spec, out);
        else
            sg_buf_printf(out, "it was made by another version of statgrove");
        break;
    }
    return sg_buf_status(out, err);
}

static sg_status set_aside(const sg_state_folder *state, const char *difference, sg_error *err)
{
    const char *folder = state->folder;
    char aside[PATH_MAX], snapshot[PATH_MAX];
    bool is_taken = true;
    for (unsigned number = 1; is_taken; number++) {
        SG_TRY(sg_path_format(aside, err, "%s.old-%u", folder, number));
        SG_TRY(sg_path_join(snapshot, aside, SG_SNAPSHOT_NAME, err));
        SG_TRY(sg_file_exists(sg_is_object_url(aside) ? snapshot : aside, &is_taken, err));
    }
    if (state->checkpoint)
        SG_TRY(sg_shared_checkpoint_set_aside(state->checkpoint, aside, err));
    else if (rename(folder, aside))
        return sg_fail_errno(err, "cannot rename %s to %s", folder, aside);
    sg_log(SG_LOG_WARNING, "starting afresh, as %s is from another job (%s); it is now %s", folder,
           difference, aside);
    return SG_OK;
}

static sg_status open_server(const sg_state_folder *state, const sg_server_config *config,
                             const sg_job_spec *spec, sg_server **out, sg_error *err)
{
    SG_TRY(sg_server_open(config, out, err));
    SG_SCOPED(sg_buf) obstacle = {0};
    SG_TRY(describe_obstacle(sg_server_core(*out), spec, state->is_default, &obstacle, err));
    const char *difference = (const char *)obstacle.data;
    if (difference && !state->is_default)
        return sg_fail(
            err, SG_EINVAL,
            "%s holds another, unfinished job (%s): finish that one, remove the folder or name another",
            state->folder, difference);
    if (difference) {
        sg_server_close(*out);
        *out = NULL;
        SG_TRY(set_aside(state, difference, err));
        SG_TRY(sg_server_open(config, out, err));
    }
    return SG_OK;
}

/* Gives the folder that the live store is to be in. */
static sg_status prepare(sg_state_folder *state, const sg_launch *launch, const char **store_folder,
                         sg_error *err)
{
    const sg_coordinator_settings *settings = &launch->settings->coordinator;
    double interval_s =
        launch->leader ? sg_leader_rank(launch->leader)->options->snapshot_s : settings->checkpoint_s;
    if (sg_is_object_url(state->folder)) /* It charges for each write, and may keep every version. */
        interval_s *= CHECKPOINTS_PER_UPLOAD;
    sg_shared_checkpoint_config config = {state->folder, settings->lease_s, interval_s, launch->listener.stop,
                                          .is_shared = launch->leader != NULL};
    SG_TRY(sg_shared_checkpoint_new(&config, &state->checkpoint, store_folder, err));
    if (launch->leader)
        sg_rendezvous_file_remove_all(state->folder);
    return SG_OK;
}

sg_status sg_state_folder_open(sg_state_folder *state, const sg_launch *launch, sg_server_config config,
                               sg_server **out, sg_error *err)
{
    const char *named = launch->settings->run.state;
    *state = (sg_state_folder){named ? named : launch->default_state, !named && launch->default_state};
    *out = NULL;
    if (state->folder) {
        SG_TRY(sg_job_identify(launch->spec, err));
        SG_TRY(prepare(state, launch, &config.state_folder, err));
    }
    SG_TRY(launch->has_many_jobs ? sg_server_open(&config, out, err)
                                 : open_server(state, &config, launch->spec, out, err));
    if (!state->checkpoint)
        return SG_OK;
    sg_job_status stored;
    const sg_coordinator *core = sg_server_core(*out);
    bool is_stored =
        sg_coordinator_job_summary(core, sg_coordinator_id_for(core, launch->spec), &stored, NULL) == SG_OK;
    return sg_shared_checkpoint_start(state->checkpoint, sg_server_store(*out),
                                      is_stored ? stored.n_rounds_durable : 0, err);
}

sg_status sg_state_folder_poll(sg_state_folder *state, sg_job_status *status, sg_error *err)
{
    return state->checkpoint ? sg_shared_checkpoint_poll(state->checkpoint, &status->n_rounds_durable, err)
                             : SG_OK;
}

sg_status sg_state_folder_save(sg_state_folder *state, sg_server *server, sg_error *err)
{
    sg_status rc = sg_server_checkpoint(server, err);
    /* After a failed commit, the earlier ones are still worth a snapshot. */
    sg_status copied =
        state->checkpoint ? sg_shared_checkpoint_finish(state->checkpoint, rc == SG_OK ? err : NULL) : SG_OK;
    return rc == SG_OK ? copied : rc;
}

sg_status sg_state_folder_close(sg_state_folder *state, sg_server *server, bool discard, sg_error *err)
{
    sg_status rc = state->checkpoint ? sg_shared_checkpoint_detach(state->checkpoint, discard, err) : SG_OK;
    if (discard && !state->checkpoint)
        rc = sg_server_destroy(server, err);
    else
        sg_server_close(server);
    sg_shared_checkpoint_free(state->checkpoint);
    if (state->checkpoint && state->is_default && !sg_is_object_url(state->folder))
        rmdir(state->folder); /* Fails, rightly, if it has checkpoints. */
    state->checkpoint = NULL;
    return rc;
}
