/* The queue of work that is too slow for the loop: merging, a step's outcome, restoring a job, writing its
 * result, and a service's computations. The shell runs one at a time, in order. Until that has ended, its
 * job `is_computing`, and the loop leaves the job's trainer, spec and records alone. */
#include <stdlib.h>
#include <utlist.h>

#include "coordinator/core/state.h"

void sg_work_add(sg_coordinator *core, sg_work work)
{
    sg_work *added = malloc(sizeof *added);
    if (!added) {
        sg_blob_unref(work.bytes);
        sg_core_out_of_memory(core);
        return;
    }
    *added = work;
    DL_APPEND(core->work, added);
    if (work.job)
        work.job->n_works++;
}

void sg_work_add_for_service(void *core, sg_computation computation)
{
    sg_work_add(core, (sg_work){.for_service = computation});
}

void sg_work_drop_first(sg_coordinator *core)
{
    sg_work *first = core->work;
    DL_DELETE(core->work, first);
    if (first->job)
        first->job->n_works--;
    sg_blob_unref(first->bytes);
    free(first);
}

bool sg_work_is_stale(const sg_work *work)
{
    return work->stamp && (!work->job->run || work->stamp != work->job->run->accumulator.stamp);
}

sg_status sg_work_open_job(sg_work *work, sg_error *err)
{
    return sg_job_open(work->job, err);
}

sg_status sg_work_write_result(sg_work *work, sg_error *err)
{
    const sg_trainer_calls *calls = &work->job->type->trainer;
    SG_TRY(sg_job_open(work->job, err));
    SG_SCOPED(sg_buf) out = {0};
    SG_TRY((work->packed ? calls->pack_result : calls->write_result)(work->job->trainer, &out, err));
    return sg_blob_adopt(&out, &work->bytes, err);
}

static void perform(void *context)
{
    sg_work *work = context;
    if (work->job)
        work->failure.status = work->run(work, &work->failure);
    else
        work->for_service.run(work->for_service.context);
}

void sg_work_start_next(sg_coordinator *core)
{
    if (core->is_computing)
        return;
    while (core->work && sg_work_is_stale(core->work))
        sg_work_drop_first(core);
    if (!core->work)
        return;
    sg_job *job = core->work->job;
    if (job && !job->trainer)
        sg_jobs_close_idle(core);
    if (job)
        job->is_computing = true;
    core->is_computing = true;
    core->effects->computation = (sg_computation){.run = perform, .context = core->work};
}

void sg_work_ended(sg_coordinator *core)
{
    assert(core->is_computing);
    sg_work *work = core->work;
    sg_job *job = work->job;
    core->is_computing = false;
    core->is_due = true;
    if (job) {
        job->is_computing = false;
        if (job->must_close && sg_job_is_over(job->state))
            sg_curves_keep(core, job);
        if (job->must_close)
            sg_job_close(job);
    }
    if (job && !sg_is_superseded(core))
        work->end(core, work);
    else if (!job)
        work->for_service.end(work->for_service.context);
    sg_work_drop_first(core);
}
