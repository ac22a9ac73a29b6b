/* Jobs take their turns in the order of their submission. But one that has waited a while for a holder, for
 * memory or for an overdue step steps aside for those behind it. It keeps its place, its rounds and its
 * deadline, and is tried again once a worker has joined, or when no other job is left. */
#include <inttypes.h>
#include <string.h>

#include "coordinator/core/state.h"

/* Long enough for a worker to be restarted, since stepping aside costs the job its loaded shards. */
enum { PATIENCE_MS = 10 * 1000, REVIEW_MS = 1000 };

bool sg_job_is_held_up(const sg_coordinator *core, const sg_job *job)
{
    bool is_overdue = job->holder_deadline_ms && core->now_ms >= job->holder_deadline_ms;
    return job->aside.waiting_for[0] && job->aside.n_joins == core->n_joins && !is_overdue;
}

sg_job *sg_queue_next(sg_coordinator *core)
{
    sg_job *first = NULL, *best = NULL;
    for (size_t i = 0; core->may_have_queued && i < core->n_jobs; i++) {
        sg_job *job = core->jobs[i];
        if (job->state == SG_JOB_QUEUED && !sg_job_is_held_up(core, job) &&
            (!best || sg_submission_leading(job)->priority > sg_submission_leading(best)->priority))
            best = job;
        if (job->state == SG_JOB_QUEUED && !first)
            first = job;
    }
    core->may_have_queued = first != NULL;
    return best ? best : first;
}

static void step_aside(sg_coordinator *core)
{
    sg_job *job = core->run.job;
    memcpy(job->aside.waiting_for, core->run.waiting_for, sizeof job->aside.waiting_for);
    job->aside.n_joins = core->n_joins;
    job->state = SG_JOB_QUEUED;
    /* It gives up a step that may only be long, and must not do so every time. */
    for (size_t i = 0; i < core->n_workers; i++)
        job->least_patience_ms = SG_MAX(job->least_patience_ms, 2 * core->workers[i]->overdue.patience_ms);
    sg_log(SG_LOG_INFO, "job %016" PRIx64 " lets others go first while it waits for %s", job->id,
           job->aside.waiting_for);
    sg_job_close(sg_run_vacate(core));
}

/* There must be workers that are not overdue, and none that is here for this job alone. */
static bool can_lend_workers(const sg_coordinator *core)
{
    bool any_is_free = false;
    for (size_t i = 0; i < core->n_workers; i++) {
        if (core->workers[i]->hello.once)
            return false;
        any_is_free |= !core->workers[i]->is_overdue;
    }
    return any_is_free && !core->config.closed;
}

void sg_queue_review(sg_coordinator *core)
{
    const sg_run *run = &core->run;
    if (!sg_run_is_waiting(run) || !run->has_own_need || !can_lend_workers(core))
        return;
    const sg_job *next = sg_queue_next(core);
    if (next && !sg_job_is_held_up(core, next) && core->now_ms >= run->waiting_since_ms + PATIENCE_MS)
        step_aside(core);
    else if (next)
        sg_wake_by(core, core->now_ms + REVIEW_MS);
}
