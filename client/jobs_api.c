/* The public API of a cluster's jobs, over the job client. */
#include <statgrove/jobs.h>

#include <stdlib.h>
#include <string.h>

#include "boost/job.h"
#include "client/job_client.h"
#include "common/base/json.h"
#include "model/binary_form.h"

enum { DEFAULT_TIMEOUT_S = 60 };

struct sg_jobs {
    sg_job_client client;
    atomic_bool stop;
    sg_pool pool;
};

sg_status sg_jobs_open(const sg_client_options *options, sg_jobs **out, sg_error *err)
{
    sg_client_options given = options ? *options : (sg_client_options){0};
    sg_jobs *jobs = *out = calloc(1, sizeof *jobs);
    SG_TRY(sg_memory_status(jobs, err));
    sg_net_settings net = {.endpoint = given.endpoint ? sg_pool_text(&jobs->pool, given.endpoint) : NULL,
                           .insecure = given.insecure,
                           .timeout_s = given.timeout_s == 0 ? DEFAULT_TIMEOUT_S : SG_MAX(given.timeout_s, 0),
                           .key_file = given.key_file ? sg_pool_text(&jobs->pool, given.key_file) : NULL};
    sg_status rc = jobs->pool.failed ? sg_fail_memory(err)
                                     : sg_job_client_init(&jobs->client, &net,
                                                          &(sg_progress_listener){.stop = &jobs->stop}, err);
    return SG_KEEP_IF_OK(rc, out, sg_jobs_close);
}

void sg_jobs_stop(sg_jobs *jobs)
{
    jobs->stop = true;
}

void sg_jobs_close(sg_jobs *jobs)
{
    if (!jobs)
        return;
    sg_job_client_release(&jobs->client);
    sg_pool_release(&jobs->pool);
    free(jobs);
}

/* Releases the value. */
static sg_status give_text(json_t *value, char **out, sg_error *err)
{
    sg_buf text = {0};
    sg_json_write(value, 0, &text);
    json_decref(value);
    SG_TRY(SG_ON_FAILURE(sg_buf_status(&text, err), sg_buf_release(&text)));
    *out = (char *)text.data;
    return SG_OK;
}

sg_status sg_jobs_list(sg_jobs *jobs, char **json, sg_error *err)
{
    json_t *all;
    *json = NULL;
    SG_TRY(sg_job_client_json(&jobs->client, sg_ClusterType_MSG_JOB_LIST, (sg_JobRequest){0}, &all, err));
    return give_text(all, json, err);
}

sg_status sg_jobs_act(sg_jobs *jobs, const char *action, const char *job, char **json, sg_error *err)
{
    static const struct {
        const char *name;
        sg_ClusterType type;
    } actions[] = {{"show", sg_ClusterType_MSG_JOB_SHOW},
                   {"pause", sg_ClusterType_MSG_JOB_PAUSE},
                   {"resume", sg_ClusterType_MSG_JOB_RESUME},
                   {"cancel", sg_ClusterType_MSG_JOB_CANCEL}};
    *json = NULL;
    size_t i = 0;
    while (i < SG_COUNT(actions) && strcmp(actions[i].name, action) != 0)
        i++;
    if (i == SG_COUNT(actions))
        return sg_fail(err, SG_EUSAGE, "the action must be show, pause, resume or cancel, not '%s'", action);
    sg_job_ref ref;
    SG_TRY(sg_job_client_find(&jobs->client, job, &ref, err));
    sg_JobRequest request = {
        .job = ref.job, .submission = ref.submission, .from_round = UINT64_MAX, .with_report = true};
    SG_SCOPED(sg_job_status) status = {0};
    SG_TRY(actions[i].type == sg_ClusterType_MSG_JOB_CANCEL
               ? sg_job_client_cancel(&jobs->client, ref, false, &status, err)
               : sg_job_client_status(&jobs->client, actions[i].type, request, &status, err));
    return give_text(sg_job_status_for_users(&sg_boost_job, &status), json, err);
}

sg_status sg_jobs_model(sg_jobs *jobs, const char *job, bool unfinished, sg_model **out, sg_error *err)
{
    sg_job_ref ref;
    *out = NULL;
    SG_TRY(sg_job_client_find(&jobs->client, job, &ref, err));
    sg_JobRequest request = {.job = ref.job, .unfinished = unfinished, .packed = true};
    sg_blob *packed;
    sg_status rc = sg_job_client_bytes(&jobs->client, sg_ClusterType_MSG_JOB_RESULT, request, &packed, err);
    if (rc == SG_OK)
        rc = sg_model_unpack(sg_blob_bytes(packed), out, err);
    sg_blob_unref(packed);
    return rc;
}

sg_status sg_jobs_remove(sg_jobs *jobs, const char *job, sg_error *err)
{
    sg_job_ref ref;
    SG_TRY(sg_job_client_find(&jobs->client, job, &ref, err));
    return sg_job_client_remove(&jobs->client, ref, err);
}
