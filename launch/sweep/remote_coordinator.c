/* A sweep's jobs on a running cluster. They all stay there, and are its only state. */
#include <stdlib.h>

#include "client/job_client.h"
#include "launch/sweep/coordinator.h"

typedef struct {
    sg_sweep_coordinator calls;
    const sg_launch *launch;
    sg_job_client client;
    sg_job_status waiting; /* What the listener is shown while the coordinator is away. */
} remote;

static sg_status submit(sg_sweep_coordinator *calls, sg_job_spec *spec, sg_error *err)
{
    remote *self = (remote *)calls;
    SG_SCOPED(sg_job_status) status = {0};
    SG_TRY(sg_job_client_submit(&self->client, spec, &status, err));
    self->client.followed = &self->waiting; /* From here on its restarts are waited out. */
    return SG_OK;
}

static sg_status show(sg_sweep_coordinator *calls, uint64_t id, uint64_t from_round, bool waits,
                      sg_job_status *out, sg_error *err)
{
    *out = (sg_job_status){0};
    sg_JobRequest request = {.job = id,
                             .from_round = from_round,
                             .wait_ms = waits ? SG_PROGRESS_INTERVAL_MS : 0,
                             .with_report = waits && !from_round};
    return sg_job_client_status(&((remote *)calls)->client, sg_ClusterType_MSG_JOB_SHOW, request, out, err);
}

static sg_status cancel(sg_sweep_coordinator *calls, const sg_job_spec *spec, sg_error *err)
{
    static const atomic_bool never;
    sg_job_client *client = &((remote *)calls)->client;
    if (*client->listener.stop) { /* Only the timeout bounds this wait. */
        client->listener = (sg_progress_listener){.stop = &never};
        client->followed = NULL;
    }
    SG_SCOPED(sg_job_status) status = {0};
    sg_job_ref own = {spec->id, sg_job_client_submission_id(client, spec->name)};
    return sg_job_client_cancel(client, own, false, &status, err);
}

static sg_status status(sg_sweep_coordinator *calls, json_t **out, sg_error *err)
{
    return sg_job_client_json(&((remote *)calls)->client, sg_ClusterType_MSG_STATUS, (sg_JobRequest){0}, out,
                              err);
}

static sg_status deliver(sg_sweep_coordinator *calls, uint64_t id, sg_error *err)
{
    remote *self = (remote *)calls;
    return sg_launch_fetch(self->launch, &self->client, (sg_JobRequest){.job = id}, err);
}

static const char *close_remote(sg_sweep_coordinator *calls, bool has_delivered)
{
    (void)has_delivered;
    remote *self = (remote *)calls;
    const char *place = self->client.transport ? "the cluster's jobs" : NULL;
    sg_job_client_release(&self->client);
    free(self);
    return place;
}

sg_status sg_sweep_open_remote(const sg_launch *launch, sg_sweep_coordinator **out, sg_error *err)
{
    remote *self = calloc(1, sizeof *self);
    *out = (sg_sweep_coordinator *)self;
    SG_TRY(sg_memory_status(self, err));
    self->calls = (sg_sweep_coordinator){submit, show, cancel, NULL, status, deliver, close_remote};
    self->launch = launch;
    return sg_job_client_init(&self->client, &launch->settings->net, &launch->listener, err);
}
