/* A sweep's jobs on a coordinator in this process. The state folder has the store, in `jobs`, with the best
 * job and those under way, and the file `curves` for all that are past. */
#include <stdlib.h>
#include <unistd.h>

#include "launch/local_cluster.h"
#include "launch/sweep/coordinator.h"

typedef struct {
    sg_sweep_coordinator calls;
    sg_train_settings settings;
    sg_launch launch;
    sg_local_cluster cluster;
    const char *folder;
    char store_folder[PATH_MAX], curves_path[PATH_MAX];
    bool is_default, is_new, has_rounds;
    sg_job_status watched;
} local;

static sg_coordinator *core_of(sg_sweep_coordinator *calls)
{
    return sg_server_core(((local *)calls)->cluster.server);
}

static sg_status submit(sg_sweep_coordinator *calls, sg_job_spec *spec, sg_error *err)
{
    local *self = (local *)calls;
    sg_status rc;
    /* A job that was cancelled a moment ago may still have a step to merge. */
    while ((rc = sg_coordinator_submit(core_of(calls), spec, &(uint64_t){0}, err)) == SG_EBUSY)
        SG_TRY(sg_server_turn(self->cluster.server, NULL, 0, 0, err));
    return rc;
}

static sg_status show(sg_sweep_coordinator *calls, uint64_t id, uint64_t from_round, bool waits,
                      sg_job_status *out, sg_error *err)
{
    local *self = (local *)calls;
    sg_job_status *watched = &self->watched;
    *out = (sg_job_status){0};
    if (waits) {
        SG_TRY(sg_local_cluster_turn(&self->cluster, id + watched->n_rounds_done + watched->phase, err));
        SG_TRY(sg_coordinator_job_summary(core_of(calls), id, watched, err));
        SG_TRY(sg_state_folder_poll(&self->cluster.state, watched, err));
    }
    SG_TRY(sg_coordinator_job_status(core_of(calls), id, from_round, out, err));
    out->n_rounds_durable = waits ? watched->n_rounds_durable : 0;
    self->has_rounds |= out->n_rounds_done > 0;
    return SG_OK;
}

static sg_status cancel(sg_sweep_coordinator *calls, const sg_job_spec *spec, sg_error *err)
{
    return sg_coordinator_cancel(core_of(calls), spec->id, err);
}

/* One that is still in use stays, which only takes room. */
static void discard(sg_sweep_coordinator *calls, uint64_t id)
{
    sg_status ignored = sg_coordinator_remove(core_of(calls), id, NULL);
    (void)ignored;
}

static sg_status status(sg_sweep_coordinator *calls, json_t **out, sg_error *err)
{
    return (*out = sg_coordinator_status(core_of(calls))) ? SG_OK : sg_fail_memory(err);
}

static sg_status deliver(sg_sweep_coordinator *calls, uint64_t id, sg_error *err)
{
    local *self = (local *)calls;
    sg_local_cluster_stop_workers(&self->cluster);
    return sg_local_cluster_deliver(&self->cluster, id, err);
}

static const char *close_local(sg_sweep_coordinator *calls, bool has_delivered)
{
    local *self = (local *)calls;
    bool discards = self->is_default && (has_delivered || (self->is_new && !self->has_rounds));
    sg_curve_file_release(&calls->curves);
    if (discards && self->cluster.server) /* While the store's lock keeps other runs out. */
        unlink(self->curves_path);
    bool is_saved = sg_local_cluster_close(&self->cluster, discards, self->cluster.server != NULL);
    if (discards) { /* These fail, rightly, if anything is left. */
        rmdir(self->store_folder);
        rmdir(self->folder);
    }
    const char *folder = is_saved ? self->folder : NULL;
    free(self);
    return folder;
}

/* Each goes on from its rounds when its turn comes. */
static sg_status cancel_stored_jobs(sg_coordinator *core, sg_error *err)
{
    for (size_t i = 0; i < sg_coordinator_n_jobs(core); i++)
        SG_TRY(sg_coordinator_cancel(core, sg_coordinator_job_id(core, i), err));
    return SG_OK;
}

sg_status sg_sweep_open_local(const sg_launch *launch, sg_sweep_coordinator **out, sg_error *err)
{
    local *self = calloc(1, sizeof *self);
    *out = (sg_sweep_coordinator *)self;
    SG_TRY(sg_memory_status(self, err));
    self->calls = (sg_sweep_coordinator){submit, show, cancel, discard, status, deliver, close_local};
    self->settings = *launch->settings;
    self->launch = *launch;
    self->launch.settings = &self->settings;
    self->launch.has_many_jobs = true;
    self->cluster.launch = &self->launch;
    const char *named = launch->settings->run.state;
    if ((self->folder = named ? named : launch->default_state)) {
        SG_TRY(sg_path_format(self->store_folder, err, "%s/jobs", self->folder));
        SG_TRY(sg_path_format(self->curves_path, err, "%s/curves", self->folder));
        self->is_new = access(self->folder, F_OK) != 0;
        self->is_default = !named;
        self->settings.run.state = self->store_folder;
        SG_TRY(sg_folder_make(self->folder, 0700, err));
    }
    SG_TRY(sg_local_cluster_open(&self->cluster, err));
    SG_TRY(cancel_stored_jobs(core_of(*out), err));
    if (self->folder)
        SG_TRY(sg_curve_file_open(&self->calls.curves, self->curves_path, err));
    return sg_local_cluster_start_workers(&self->cluster, err);
}
