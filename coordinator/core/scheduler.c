/* Which jobs run. As many do as can have the workers that they need, and the others wait for a turn.
 *
 * Turns go by stride scheduling. A job's *pass* is the time for which it has had workers, over its priority,
 * and the jobs with the least run. A new job's pass starts near the *virtual time*, which is the pass that
 * every job would have if all were served at once. So new jobs get a turn soon, yet cannot starve old ones.
 *
 * A job that waits for something of its own, such as a holder, steps aside: it is *held up* until a worker
 * joins or some time has gone by. It keeps its rounds and its deadline. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

enum {
    TURN_MS = 2000,      /* The shortest. */
    SET_UPS_A_TURN = 10, /* A job that is slow to start keeps its turn for so many times that time. */
    REVIEW_MS = 100,
    /* Before a job steps aside. The longer is for a read or a step that would have to begin again. */
    PATIENCE_MS = 2000,
    LONG_PATIENCE_MS = 10 * 1000,
    HELD_UP_MS = 120 * 1000,
};

typedef struct sg_contender {
    sg_job *job;
    bool keeps_turn;
    double finish; /* Its pass after one more turn. */
} contender;

bool sg_job_is_held_up(const sg_coordinator *core, const sg_job *job)
{
    bool is_overdue = job->holder_deadline_ms && core->now_ms >= job->holder_deadline_ms;
    return job->aside.waiting_for[0] && job->aside.n_joins == core->n_joins &&
           core->now_ms < job->aside.until_ms && !is_overdue;
}

bool sg_scheduler_awaits_old_workers(const sg_coordinator *core)
{
    return core->scheduler.n_interrupted && core->now_ms < core->started_ms + SG_REJOIN_MS;
}

static void advance_passes(sg_coordinator *core)
{
    sg_scheduler *scheduler = &core->scheduler;
    double elapsed_ms = (double)(core->now_ms - scheduler->reviewed_ms);
    scheduler->reviewed_ms = core->now_ms;
    for (size_t i = 0; i < core->n_runs; i++)
        if (core->runs[i]->n_workers)
            scheduler->virtual_ms += elapsed_ms / (double)scheduler->total_priority;
    for (size_t i = 0; i < core->n_runs; i++) {
        sg_job *job = core->runs[i]->job;
        /* Time for which nobody waited is not held against a job. */
        if (core->runs[i]->n_workers)
            job->pass =
                scheduler->n_waiting ? job->pass + elapsed_ms / sg_job_priority(job) : scheduler->virtual_ms;
    }
}

static void give_up_turn(sg_run *run)
{
    sg_coordinator *core = run->core;
    sg_job *job = run->job;
    /* It may drop a step that is only long, and must not do so every time. */
    for (size_t i = 0; i < run->n_workers; i++)
        if (run->workers[i]->is_overdue)
            job->least_patience_ms = SG_MAX(job->least_patience_ms, 2 * run->workers[i]->overdue.patience_ms);
    sg_job_set_aside(core, job, SG_JOB_QUEUED);
    sg_journal_touch(core, job, core->checkpoint_ms);
}

static bool do_others_want_workers(const sg_run *run)
{
    const sg_coordinator *core = run->core;
    for (size_t i = 0; i < core->n_runs; i++) {
        const sg_run *other = core->runs[i];
        if (other != run && other->job && other->share.target < sg_run_most_workers(other))
            return true;
    }
    return core->scheduler.n_waiting > 0;
}

static void step_aside_if_blocked(sg_run *run, sg_worker_census all)
{
    sg_coordinator *core = run->core;
    sg_worker_census own = sg_count_workers(run->workers, run->n_workers);
    bool would_lose_work = run->read || run->is_stuck || own.n_usable < run->n_workers;
    if (!sg_run_is_waiting(run) || !run->has_own_need || own.n_pinned || !all.n_usable ||
        core->config.closed || !do_others_want_workers(run) ||
        core->now_ms < run->waiting_since_ms + (would_lose_work ? LONG_PATIENCE_MS : PATIENCE_MS))
        return;
    sg_job *job = run->job;
    memcpy(job->aside.waiting_for, run->waiting_for, sizeof job->aside.waiting_for);
    job->aside.n_joins = core->n_joins;
    job->aside.until_ms = core->now_ms + HELD_UP_MS;
    sg_log(SG_LOG_INFO, "job %016" PRIx64 " lets others go first while it waits for %s", job->id,
           job->aside.waiting_for);
    give_up_turn(run);
}

static size_t least_workers(const sg_job *job, sg_worker_census all, sg_worker_census own)
{
    size_t least = SG_MAX(job->least_workers, job->spec->n_holders ? all.n_holders : 0);
    return SG_MAX(SG_MIN(least, all.n_usable - all.n_pinned + own.n_pinned), 1);
}

/* A turn has at least one round. It is not drawn out for longer than a waiting job has run so far, since that
 * job may be a short one. */
static bool keeps_turn(const sg_coordinator *core, const sg_job *job, sg_worker_census all,
                       uint64_t least_running_ms)
{
    const sg_run *run = job->run;
    if (job->had_workers && sg_scheduler_awaits_old_workers(core))
        return true;
    if (!run)
        return false;
    sg_worker_census own = sg_count_workers(run->workers, run->n_workers);
    if (own.n_pinned || !all.n_usable)
        return true;
    uint64_t turn_ms = SG_MAX(TURN_MS, SG_MIN(SET_UPS_A_TURN * run->turn.set_up_ms, least_running_ms));
    bool will_step_aside = sg_run_is_waiting(run) && run->has_own_need;
    return run->n_workers >= least_workers(job, all, own) &&
           (will_step_aside || !run->turn.set_up_ms || core->now_ms < run->turn.started_ms + turn_ms);
}

static int by_claim(const void *a, const void *b)
{
    const contender *x = a, *y = b;
    if (x->keeps_turn != y->keeps_turn)
        return y->keeps_turn - x->keeps_turn;
    return x->finish != y->finish ? SG_COMPARE(x->finish, y->finish)
                                  : SG_COMPARE(x->job->order, y->job->order);
}

/* The jobs that could run, the strongest claim first. One that is held up counts only if it is alone. */
static size_t list_contenders(sg_coordinator *core, sg_worker_census all)
{
    sg_scheduler *scheduler = &core->scheduler;
    contender *list = scheduler->contenders;
    sg_job *held_up = NULL;
    size_t count = 0;
    uint64_t least_running_ms = UINT64_MAX;
    scheduler->n_live = 0;
    for (size_t i = 0; i < core->n_jobs; i++) {
        sg_job *job = core->jobs[i];
        bool is_live = job->state == SG_JOB_QUEUED || job->state == SG_JOB_RUNNING;
        scheduler->n_live += is_live;
        if (is_live && !sg_job_is_held_up(core, job)) {
            list[count++].job = job;
            least_running_ms = job->run ? least_running_ms : SG_MIN(least_running_ms, job->running_ms);
            continue;
        }
        job->has_pass = false;
        held_up = held_up || !is_live ? held_up : job;
    }
    if (!count && held_up)
        list[count++].job = held_up;
    scheduler->total_priority = 0;
    for (size_t i = 0; i < count; i++) {
        sg_job *job = list[i].job;
        if (!job->has_pass)
            job->pass = scheduler->virtual_ms - TURN_MS;
        job->has_pass = true;
        scheduler->total_priority += sg_job_priority(job);
        list[i] = (contender){job, keeps_turn(core, job, all, least_running_ms),
                              job->pass + (double)TURN_MS / sg_job_priority(job)};
    }
    qsort(list, count, sizeof *list, by_claim);
    return count;
}

/* Starts the jobs that fit, and returns the workers that they leave over. No job passes one that does not
 * fit, or a job that needs many workers might never get them. */
static size_t admit(sg_coordinator *core, sg_worker_census all, size_t n_contenders)
{
    size_t n_left = all.n_usable - all.n_pinned, n_admitted = 0;
    bool are_holders_taken = false;
    for (size_t i = 0; i < core->n_runs; i++)
        core->runs[i]->share.least = 0;
    for (size_t i = 0; i < n_contenders; i++) {
        const contender *next = &core->scheduler.contenders[i];
        sg_job *job = next->job;
        sg_worker_census own =
            job->run ? sg_count_workers(job->run->workers, job->run->n_workers) : (sg_worker_census){0};
        size_t least = SG_MAX(least_workers(job, all, own), own.n_pinned), n_taken = least - own.n_pinned;
        if (job->spec->n_holders && !all.n_holders) /* No other worker is of any use to it. */
            n_taken = 0;
        if (job->spec->n_holders && are_holders_taken && !own.n_pinned)
            continue;
        if (n_taken > n_left && n_admitted && !next->keeps_turn)
            break;
        n_admitted++;
        if (!job->run)
            sg_run_start(core, job);
        if (!job->run)
            continue;
        are_holders_taken |= job->spec->n_holders > 0;
        n_taken = SG_MIN(n_taken, n_left);
        n_left -= n_taken;
        job->run->share.least = least;
        job->run->share.target = own.n_pinned + n_taken;
    }
    core->scheduler.n_waiting = n_contenders - n_admitted;
    return n_left;
}

void sg_scheduler_tick(sg_coordinator *core)
{
    sg_scheduler *scheduler = &core->scheduler;
    if (core->now_ms < scheduler->review_at_ms)
        return;
    if (!SG_GROW(scheduler->contenders, scheduler->contenders_capacity, core->n_jobs + 1)) {
        scheduler->review_at_ms = SG_NEVER;
        sg_core_out_of_memory(core);
        return;
    }
    sg_runs_drop_ended(core);
    advance_passes(core);
    sg_worker_census all = sg_count_workers(core->workers, core->n_workers);
    sg_shares_return_old_workers(core);
    for (size_t i = 0; i < core->n_runs; i++)
        step_aside_if_blocked(core->runs[i], all);
    all = sg_count_workers(core->workers, core->n_workers);
    scheduler->review_at_ms = SG_NEVER; /* A job that fails as it starts asks for another review. */
    size_t n_left = admit(core, all, list_contenders(core, all));
    for (size_t i = 0; i < core->n_runs; i++) {
        sg_run *run = core->runs[i];
        if (run->job && !run->share.least && !run->is_placed)
            give_up_turn(run);
    }
    sg_runs_drop_ended(core);
    sg_shares_return_old_workers(core);
    sg_shares_divide(core, n_left);
    if (scheduler->n_live > 1)
        scheduler->review_at_ms = SG_MIN(scheduler->review_at_ms, core->now_ms + REVIEW_MS);
}

bool sg_scheduler_end_round(sg_run *run)
{
    if (!run->turn.set_up_ms)
        run->turn.set_up_ms = run->core->now_ms - run->turn.started_ms + 1;
    if (run->share.least)
        return sg_shares_hand_over(run);
    give_up_turn(run);
    return true;
}
