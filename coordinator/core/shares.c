/* Which workers each running job has. A worker serves one job at a time.
 *
 * Each job gets the least that it needs. The rest are divided by priority, up to the most that a job can use.
 * What is left over still goes to some job, as spares. A worker with shards changes jobs at a round's end,
 * and any other at once. */
#include <string.h>

#include "coordinator/core/state.h"

/* It would exit if it were taken off its job. */
static bool is_pinned(const sg_worker_state *worker)
{
    return worker->hello.once && worker->run;
}

sg_worker_census sg_count_workers(sg_worker_state *const *workers, size_t n_workers)
{
    sg_worker_census census = {0};
    for (size_t i = 0; i < n_workers; i++) {
        if (workers[i]->is_overdue && !is_pinned(workers[i]))
            continue;
        census.n_usable++;
        census.n_pinned += is_pinned(workers[i]);
        census.n_holders += workers[i]->hello.holds_data;
    }
    return census;
}

size_t sg_run_most_workers(const sg_run *run)
{
    size_t most = run->job->spec->n_shards;
    if (run->job->spec->n_holders)
        return run->share.target;
    /* While it only tries fewer, it keeps the others. */
    size_t limit = run->narrowing.n_before ? run->narrowing.n_before : run->most_workers;
    return SG_MAX(run->share.least, limit ? SG_MIN(most, limit) : most);
}

bool sg_run_could_have_more_workers(const sg_run *run)
{
    sg_worker_census all = sg_count_workers(run->core->workers, run->core->n_workers),
                     own = sg_count_workers(run->workers, run->n_workers);
    return own.n_usable - own.n_pinned < all.n_usable - all.n_pinned;
}

void sg_shares_remove_worker(sg_worker_state *worker)
{
    sg_run *run = worker->run;
    size_t at = 0;
    while (run->workers[at] != worker)
        at++;
    memmove(run->workers + at, run->workers + at + 1, (--run->n_workers - at) * sizeof *run->workers);
    worker->run = NULL;
    worker->is_leaving = false;
    sg_scheduler_review_soon(run->core);
}

void sg_shares_free_worker(sg_worker_state *worker)
{
    sg_run *run = worker->run;
    /* The others' share of a host's memory may have shrunk. */
    run->place_at_ms = run->core->now_ms;
    sg_worker_forget_job(worker);
    sg_shares_remove_worker(worker);
}

static void add_worker(sg_run *run, sg_worker_state *worker)
{
    if (!SG_GROW(run->workers, run->workers_capacity, run->n_workers + 1)) {
        sg_core_out_of_memory(run->core);
        return;
    }
    if (!run->n_workers && !run->turn.set_up_ms)
        run->turn.started_ms = run->core->now_ms;
    run->workers[run->n_workers++] = worker;
    worker->run = run;
    worker->links.before_job = sg_worker_traffic(worker);
    run->core->reducers.review_at_ms = run->core->now_ms;
    sg_run_welcome(run, worker);
}

void sg_shares_return_old_workers(sg_coordinator *core)
{
    for (size_t i = 0; i < core->n_workers; i++) {
        sg_worker_state *worker = core->workers[i];
        for (size_t k = 0; k < core->n_runs && !worker->run && !worker->assignment && worker->job_key; k++)
            if (core->runs[k]->job && worker->job_key == sg_job_key(core->runs[k]->job))
                add_worker(core->runs[k], worker);
    }
}

/* The smaller it is, the sooner a job with so many workers gets another. */
static double next_share(const sg_run *run, size_t n_workers)
{
    return ((double)n_workers + 0.5) / sg_job_priority(run->job);
}

static void set_targets(sg_coordinator *core, size_t n_left)
{
    for (size_t i = 0; i < core->n_runs; i++)
        if (!core->runs[i]->share.least)
            core->runs[i]->share.target = 0;
    for (; n_left; n_left--) {
        sg_run *best = NULL;
        for (size_t i = 0; i < core->n_runs; i++) {
            sg_run *run = core->runs[i];
            if (!run->share.least || run->share.target >= sg_run_most_workers(run))
                continue;
            double lead =
                best ? next_share(best, best->share.target) - next_share(run, run->share.target) : 1;
            /* An odd worker stays where it is. */
            if (!best || lead > 0 || (lead == 0 && run->share.n_staying > best->share.n_staying))
                best = run;
        }
        if (!best)
            return;
        best->share.target++;
    }
}

static bool is_at_work(const sg_worker_state *worker)
{
    return worker->run && worker->run->is_placed && worker->shards.count;
}

static void claim(sg_run *run, sg_worker_state *worker)
{
    size_t counts = !worker->is_overdue;
    if (worker->run)
        worker->run->share.n_staying -= counts;
    if (is_at_work(worker)) {
        worker->is_leaving = true;
        run->share.n_coming++;
        return;
    }
    if (worker->run)
        sg_shares_free_worker(worker);
    add_worker(run, worker);
    run->share.n_staying += counts;
}

static bool may_leave_for(const sg_worker_state *worker, const sg_run *run)
{
    return !worker->run || (worker->run != run && !worker->is_leaving && !is_pinned(worker) &&
                            !sg_scheduler_awaits_old_workers(run->core));
}

static bool is_surplus(const sg_worker_state *worker)
{
    const sg_run *run = worker->run;
    return !run || (run->share.n_staying > run->share.target &&
                    !(worker->hello.holds_data && run->job->spec->n_holders && run->share.least));
}

/* One that can come at once, then one that has kept the job's data, then the least busy and the largest. */
static bool suits_better(const sg_run *run, const sg_worker_state *a, const sg_worker_state *b)
{
    if (is_at_work(a) != is_at_work(b))
        return is_at_work(b);
    if (!sg_worker_kept_shards(a, run->data_key) != !sg_worker_kept_shards(b, run->data_key))
        return !sg_worker_kept_shards(b, run->data_key);
    return a->shards.count != b->shards.count ? a->shards.count < b->shards.count
                                              : a->hello.n_threads > b->hello.n_threads;
}

static void claim_holders(sg_run *run)
{
    for (size_t i = 0; i < run->core->n_workers; i++)
        if (run->core->workers[i]->hello.holds_data && may_leave_for(run->core->workers[i], run))
            claim(run, run->core->workers[i]);
}

static void claim_share(sg_run *run)
{
    const sg_coordinator *core = run->core;
    while (run->share.n_staying + run->share.n_coming < run->share.target && core->fatal.status == SG_OK) {
        sg_worker_state *best = NULL;
        for (size_t i = 0; i < core->n_workers; i++) {
            sg_worker_state *worker = core->workers[i];
            if (!worker->is_overdue && may_leave_for(worker, run) && is_surplus(worker) &&
                (!best || suits_better(run, worker, best)))
                best = worker;
        }
        if (!best)
            return;
        claim(run, best);
    }
}

static void add_spare(sg_coordinator *core, sg_worker_state *worker)
{
    sg_run *best = NULL;
    for (size_t i = 0; i < core->n_runs; i++) {
        sg_run *run = core->runs[i];
        if (run->share.least &&
            (!best || next_share(run, run->n_workers) < next_share(best, best->n_workers)))
            best = run;
    }
    if (best)
        add_worker(best, worker);
}

void sg_shares_divide(sg_coordinator *core, size_t n_left)
{
    uint64_t review_at_ms = core->scheduler.review_at_ms;
    for (size_t i = 0; i < core->n_workers; i++)
        core->workers[i]->is_leaving = false;
    for (size_t i = 0; i < core->n_runs; i++) {
        sg_run *run = core->runs[i];
        run->share.n_staying = sg_count_workers(run->workers, run->n_workers).n_usable;
        run->share.n_coming = 0;
    }
    set_targets(core, n_left);
    for (size_t i = 0; i < core->n_runs; i++)
        if (core->runs[i]->share.least && core->runs[i]->job->spec->n_holders)
            claim_holders(core->runs[i]);
    for (size_t i = 0; i < core->n_runs; i++)
        claim_share(core->runs[i]);
    for (size_t i = 0; i < core->n_workers; i++)
        if (!core->workers[i]->run)
            add_spare(core, core->workers[i]);
    core->scheduler.review_at_ms = review_at_ms; /* These moves need no further review. */
}

/* The other job may be over before the remaining workers could have loaded what moves. So the job first waits
 * for its workers, until it has waited in all for as long as that loading takes. */
bool sg_shares_hand_over(sg_run *run)
{
    double moved_work = 0;
    size_t n_remaining = 0;
    for (size_t rank = 0; rank < run->n_owners; rank++) {
        const sg_worker_state *worker = run->owners[rank];
        moved_work += worker->is_leaving ? (double)sg_worker_work(worker) : 0;
        n_remaining += !worker->is_leaving;
    }
    if (n_remaining == run->n_owners)
        return false;
    double loading_ms = run->load_ms_per_work * moved_work / (double)SG_MAX(n_remaining, 1);
    run->lent.n_owners = run->n_owners;
    run->lent.until_ms = run->core->now_ms + (uint64_t)SG_MAX(loading_ms - (double)run->lent.waited_ms, 0);
    sg_run_suspend(run);
    for (size_t i = run->n_workers; i-- > 0;)
        if (run->workers[i]->is_leaving)
            sg_shares_free_worker(run->workers[i]);
    return true;
}

bool sg_shares_are_awaited(sg_run *run)
{
    enum { GATHER_MS = 1000, POLL_MS = 100 };
    uint64_t now_ms = run->core->now_ms;
    size_t n_usable = sg_count_workers(run->workers, run->n_workers).n_usable;
    bool needs_more = n_usable < run->share.least || run->job->spec->n_holders;
    if (run->share.n_coming && (needs_more || now_ms < run->waiting_since_ms + GATHER_MS))
        sg_run_wait_for(run, "its share of the workers, which comes at the end of another job's round");
    else if (n_usable < run->lent.n_owners && now_ms < run->lent.until_ms)
        sg_run_wait_for(run, "the workers that it has lent to another job");
    else if (needs_more && sg_run_could_have_more_workers(run) && sg_scheduler_awaits_old_workers(run->core))
        sg_run_wait_for(run, "the workers to return after the restart");
    else
        return false;
    run->place_at_ms = now_ms + POLL_MS;
    return true;
}
