/* What the statistics service sees of a job. All is made when a client asks, so a job that nobody watches
 * pays nothing, and a finished one is read from the store and unloaded again. */
#include <inttypes.h>

#include "coordinator/core/state.h"

sg_status sg_job_show_to_service(void *context, uint64_t id, sg_job_view_depth depth, sg_job_view *out,
                                 sg_error *err)
{
    sg_coordinator *core = context;
    sg_job *job = sg_job_find(core, id);
    if (!job)
        return SG_OK;
    *out = (sg_job_view){.round = job->n_rounds_done,
                         .has_model = job->n_records > 0,
                         .end = sg_job_is_over(job->state) ? sg_job_state_name(job->state) : NULL};
    if (depth == SG_VIEW_ROUND)
        return SG_OK;
    if (job->has_failed_to_load) {
        job->has_failed_to_load = false;
        return sg_fail(err, SG_EIO, "cannot read job %016" PRIx64 " from the store", id);
    }
    if (out->has_model && sg_journal_load(core, job))
        return sg_fail(err, SG_EBUSY, "job %016" PRIx64 " is being read", id);
    if (job->is_dirty) /* The reply waits for the open batch, which must therefore have these rounds. */
        sg_journal_touch(core, job, 0);
    if (!out->has_model)
        return SG_OK;
    SG_TRY(sg_job_open(core, job, err));
    if (out->round && !(out->metrics = job->type->trainer.metrics(job->trainer, out->round - 1)))
        return sg_fail_memory(err);
    return depth == SG_VIEW_MODEL ? job->type->trainer.write_result(job->trainer, &out->model, err) : SG_OK;
}
