/* What the statistics service sees of a job. All is made when a client asks, so a job that nobody watches
 * pays nothing, and a finished one is read from the store and unloaded again. */
#include <inttypes.h>

#include "coordinator/core/state.h"

/* The service asks again at once, before the job can go on to another round. */
static void prepared(sg_coordinator *core, sg_work *work)
{
    sg_job *job = work->job;
    job->view.is_pending = false;
    job->view.failure = &work->failure;
    job->view.result = work->bytes;
    sg_journal_tick(core);
    job->view.failure = NULL;
    job->view.result = NULL;
}

sg_status sg_job_show_to_service(void *context, uint64_t id, sg_job_view_depth depth, sg_job_view *out,
                                 sg_error *err)
{
    sg_coordinator *core = context;
    sg_job *job = sg_job_find(core, id);
    if (!job)
        return SG_OK;
    *out = (sg_job_view){.round = job->n_rounds_done,
                         .has_result = job->n_records > 0,
                         .end = sg_job_is_over(job->state) ? sg_job_state_name(job->state) : NULL};
    if (depth == SG_VIEW_ROUND)
        return SG_OK;
    if (job->has_failed_to_load) {
        job->has_failed_to_load = false;
        return sg_fail(err, SG_EIO, "cannot read job %016" PRIx64 " from the store", id);
    }
    if (out->has_result && sg_journal_load(core, job))
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " is being read", id);
    if (job->is_dirty) /* The reply waits for the open batch, which must therefore have these rounds. */
        sg_journal_touch(core, job, 0);
    if (!out->has_result)
        return SG_OK;
    if (job->view.failure && job->view.failure->status != SG_OK)
        return sg_fail(err, job->view.failure->status, "%s", job->view.failure->message);
    bool lacks_result = depth == SG_VIEW_RESULT && !job->view.result;
    if (lacks_result || job->is_computing || !job->trainer) {
        if (!job->view.is_pending)
            sg_work_add(core, (sg_work){.job = job,
                                        .run = lacks_result ? sg_work_write_result : sg_work_open_job,
                                        .end = prepared});
        job->view.is_pending = true;
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " is being read", id);
    }
    if (out->round && !(out->metrics = job->type->trainer.metrics(job->trainer, out->round - 1)))
        return sg_fail_memory(err);
    if (depth == SG_VIEW_RESULT)
        sg_buf_put(&out->result, sg_blob_bytes(job->view.result).data, sg_blob_bytes(job->view.result).size);
    return sg_buf_status(&out->result, err);
}
