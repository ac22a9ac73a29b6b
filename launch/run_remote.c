/* Runs a job on a cluster that is already up: submits it, follows it and fetches its model. */
#include "client/job_client.h"
#include "data/formats/output.h"
#include "launch/launch.h"
#include "model/binary_form.h"

sg_status sg_launch_fetch(const sg_launch *launch, sg_job_client *client, sg_JobRequest request,
                          sg_error *err)
{
    sg_blob *model;
    request.packed = !launch->model_path;
    sg_status rc = sg_job_client_bytes(client, sg_ClusterType_MSG_JOB_RESULT, request, &model, err);
    sg_bytes reply = sg_blob_bytes(model);
    if (rc == SG_OK)
        rc = launch->model_path ? sg_named_output_write(launch->model_path, SG_CONTENT_JSON, reply, err)
                                : sg_model_unpack(reply, launch->model, err);
    sg_blob_unref(model);
    return rc;
}

sg_status sg_launch_detached(const sg_launch *launch, sg_job_status *status, sg_error *err)
{
    *status = (sg_job_status){0};
    sg_job_client client;
    sg_status rc = sg_job_client_init(&client, &launch->settings->net, &launch->listener, err);
    if (rc == SG_OK)
        rc = sg_job_client_submit(&client, launch->spec, status, err);
    sg_job_client_release(&client);
    return rc == SG_OK && status->state == SG_JOB_FAILED ? sg_job_outcome(status, err) : rc;
}

sg_status sg_launch_remote(const sg_launch *launch, sg_job_status *status, sg_error *err)
{
    static const atomic_bool never;
    *status = (sg_job_status){0};
    sg_job_client client;
    sg_status rc;
    SG_TRY_DONE(sg_job_client_init(&client, &launch->settings->net, &launch->listener, err));
    if (launch->submitted) {
        sg_job_ref ref;
        rc = sg_job_client_find(&client, launch->submitted, &ref, err);
        *status = (sg_job_status){.id = ref.job, .submission = ref.submission};
    } else {
        rc = sg_job_client_submit(&client, launch->spec, status, err);
    }
    if (rc == SG_OK)
        rc = sg_job_client_follow(&client, status, err);
    sg_JobRequest request = {
        .job = status->id, .from_round = UINT64_MAX, .unfinished = sg_launch_is_finished_early(launch, rc)};
    if (request.unfinished) {
        /* The listener has asked to stop, so from here on only the timeout bounds a wait. */
        client.listener = (sg_progress_listener){.stop = &never};
        client.followed = NULL;
        rc = sg_job_client_cancel(&client, (sg_job_ref){status->id, status->submission}, false, status, err);
    }
    SG_TRY_DONE(rc);
    rc = sg_launch_fetch(launch, &client, request, err);
done:
    sg_job_client_release(&client);
    return rc;
}
