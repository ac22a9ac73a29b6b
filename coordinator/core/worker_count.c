/* How many workers make a job faster. Where a round is mostly messages, the job tries half as many, and keeps
 * to that if it is no slower. Much later it takes its whole share again, since machines and links change. */
#include <inttypes.h>

#include "coordinator/core/state.h"

enum {
    LEAST_WINDOWS = 2,     /* In a row, that are mostly messages. */
    LEAST_LEFT_MS = 10000, /* A job that is nearly over cannot win a failed try back. */
    LEFT_TO_LOADING = 20,
    FIRST_RETRY_MS = 10 * 60 * 1000,
};

#define MOSTLY_MESSAGES 0.5 /* The slowest worker computes for less than this share of the time. */
#define NO_SLOWER 1.05

/* Whoever starts so many workers for one job, or fixes its reducers, has made the choice. */
static bool may_choose(const sg_run *run)
{
    const sg_coordinator_config *config = &run->core->config;
    return !config->closed && !config->settings.keeps_all_workers && !config->settings.n_reducers &&
           !run->job->spec->n_holders && !run->job->spec->n_workers_expected && !run->spills;
}

void sg_worker_count_settle(sg_run *run, size_t most_workers)
{
    run->most_workers = most_workers;
    run->narrowing.n_before = 0;
    run->narrowing.retry_at_ms =
        run->core->now_ms + ((uint64_t)FIRST_RETRY_MS << SG_MIN(run->narrowing.n_settled, 8));
    run->narrowing.n_settled++;
    sg_scheduler_review_soon(run->core);
}

static bool end_try(sg_run *run, double round_ms)
{
    if (round_ms > NO_SLOWER * run->narrowing.round_ms_before) {
        sg_worker_count_settle(run, run->narrowing.limit_before);
        return true;
    }
    sg_log(SG_LOG_INFO,
           "job %016" PRIx64 " keeps to %zu of its workers: a round takes %.3g ms, and %.3g on %zu",
           run->job->id, run->n_owners, round_ms, run->narrowing.round_ms_before, run->narrowing.n_before);
    run->narrowing.n_before = 0;
    if (run->n_owners == 1)
        sg_worker_count_settle(run, 1);
    sg_scheduler_review_soon(run->core);
    return false;
}

bool sg_worker_count_review(sg_run *run, double round_ms, double compute_share)
{
    if (!may_choose(run) || run->core->now_ms < run->narrowing.retry_at_ms)
        return false;
    if (run->narrowing.n_before)
        return end_try(run, round_ms);
    if (run->narrowing.retry_at_ms) {
        bool was_limited = run->most_workers;
        run->narrowing.retry_at_ms = run->most_workers = 0;
        sg_scheduler_review_soon(run->core);
        return was_limited;
    }
    run->narrowing.n_windows = compute_share < MOSTLY_MESSAGES ? run->narrowing.n_windows + 1 : 0;
    if (run->most_workers && !run->narrowing.n_windows)
        sg_worker_count_settle(run, run->most_workers);
    double left_ms = round_ms * (double)(run->job->n_rounds - run->job->n_rounds_done),
           loading_ms = run->load_ms_per_work * (double)run->largest_share;
    if (run->n_owners < 2 || run->narrowing.n_windows < LEAST_WINDOWS ||
        left_ms < SG_MAX(LEAST_LEFT_MS, LEFT_TO_LOADING * loading_ms))
        return false;
    run->narrowing.n_windows = 0;
    run->narrowing.n_before = run->n_owners;
    run->narrowing.limit_before = run->most_workers;
    run->narrowing.round_ms_before = round_ms;
    run->most_workers = (run->n_owners + 1) / 2;
    return true;
}
