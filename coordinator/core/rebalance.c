/* When shards move: once the workers have gathered, after a loss, and when it saves more time than it costs.
 */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "coordinator/core/state.h"

enum {
    SETTLE_MS = 250,      /* After a worker joins, for others that were started with it. */
    EXPECTED_MS = 1500,   /* The same, while the job knows that more are coming. */
    MAX_GATHER_MS = 5000, /* These and SG_REJOIN_MS together. */
    QUIET_WAIT_MS = 500,  /* A shorter wait is not worth a word. */
    LONG_STEP_MS = 10 * 1000,
    NEWCOMER_WINDOW_MS = 50,
    FIRST_WINDOW_MS = 1000,
    MIN_WINDOW_ROUNDS = 3,
};

/* The share of a round's time that a move must save. Timings are noisy; a newcomer's idleness is certain. */
#define NEWCOMER_GAIN 0.03
#define SPEED_GAIN 0.2
/* Replaying a round on a new owner, against growing it. */
#define REPLAY_COST 0.1

/* A worker that has not been timed is taken to be as fast, thread for thread, as those that have. */
static double speed_of_a_thread(const sg_run *run)
{
    double speed = 0, n_threads = 0;
    for (size_t i = 0; i < run->n_workers; i++) {
        speed += run->workers[i]->speed;
        n_threads += run->workers[i]->speed > 0 ? run->workers[i]->hello.n_threads : 0;
    }
    return speed > 0 ? speed / n_threads : 1;
}

/* Workers that share their memory may serve several jobs. Each job's have their part of it. */
static uint64_t memory_of(const sg_run *run, const sg_worker_state *worker)
{
    const sg_coordinator *core = run->core;
    if (!worker->hello.memory_bytes || run->n_workers == core->n_workers)
        return worker->hello.memory_bytes ? worker->hello.memory_bytes : UINT64_MAX;
    uint64_t n_sharing = 1, n_own = 1;
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_state *other = core->workers[i];
        n_sharing += other != worker && other->hello.memory_pool == worker->hello.memory_pool;
        n_own +=
            other != worker && other->hello.memory_pool == worker->hello.memory_pool && other->run == run;
    }
    return worker->hello.memory_bytes / n_sharing * n_own;
}

static void describe_workers(const sg_run *run, sg_placement *placement)
{
    double thread_speed = speed_of_a_thread(run);
    for (size_t i = 0; i < run->n_workers; i++) {
        sg_worker_state *worker = run->workers[i];
        sg_memory_estimate_engine(run, worker);
        size_t pool = 0;
        while (run->workers[pool]->hello.memory_pool != worker->hello.memory_pool)
            pool++;
        placement->workers[i] = (sg_place_worker){
            .speed = worker->speed > 0 ? worker->speed : thread_speed * worker->hello.n_threads,
            .holds = worker->inventory.key,
            .pool = pool,
            .memory_bytes = memory_of(run, worker),
            .needs_copies = worker->needs_copies,
            .engine_bytes = worker->engine_bytes,
            .least_window_bytes = worker->least_window_bytes,
        };
    }
}

static void exclude_overdue(const sg_run *run, sg_placement *placement)
{
    for (size_t i = 0; i < run->n_workers; i++) {
        if (!run->workers[i]->is_overdue)
            continue;
        uint64_t *pool_bytes = &placement->workers[placement->workers[i].pool].memory_bytes;
        *pool_bytes -= SG_MIN(*pool_bytes, run->workers[i]->overdue.memory_bytes);
        placement->workers[i].is_excluded = true;
    }
}

/* Leaves most_workers of them: those that have shards already, and the fastest. */
static void exclude_surplus(const sg_run *run, sg_placement *placement)
{
    for (size_t n_left = run->most_workers ? run->n_workers : 0; n_left > run->most_workers;) {
        sg_place_worker *worst = NULL;
        bool has_shards = true;
        n_left = 0;
        for (size_t i = 0; i < run->n_workers; i++) {
            sg_place_worker *worker = &placement->workers[i];
            bool is_owner = run->workers[i]->shards.count;
            if (worker->is_excluded)
                continue;
            n_left++;
            if (!worst || is_owner < has_shards ||
                (is_owner == has_shards && worker->speed <= worst->speed)) {
                worst = worker;
                has_shards = is_owner;
            }
        }
        if (n_left > run->most_workers)
            worst->is_excluded = true;
    }
}

/* The job's workers as they stand. Returns how many shards someone has, or SIZE_MAX if memory is short. */
static size_t describe(sg_run *run, sg_placement *placement)
{
    if (!sg_placement_init(placement, run->n_workers, run->n_shards)) {
        sg_core_out_of_memory(run->core);
        return SIZE_MAX;
    }
    describe_workers(run, placement);
    exclude_overdue(run, placement);
    exclude_surplus(run, placement);
    for (uint32_t i = 0; i < run->n_shards; i++) {
        const sg_job_shard *shard = &run->shards[i];
        placement->shards[i].work = shard->size + 1;
        placement->shards[i].memory_bytes = shard->memory_bytes;
        placement->shards[i].movable_bytes = shard->movable_bytes;
        placement->shards[i].holder = shard->holder;
    }
    size_t n_owned = 0;
    for (size_t i = 0; i < run->n_workers; i++) {
        const sg_worker_state *worker = run->workers[i];
        for (size_t k = 0; worker->job_key == run->key && k < worker->shards.count; k++) {
            uint32_t index = worker->shards.items[k];
            if (index < run->n_shards && placement->shards[index].owner == SG_NO_OWNER) {
                placement->shards[index].owner = i;
                n_owned++;
            }
        }
        const sg_indices *kept = sg_worker_kept_shards(worker, run->data_key);
        for (size_t k = 0; kept && k < kept->count; k++)
            if (kept->items[k] < run->n_shards && !sg_indices_contain(&worker->shards, kept->items[k]))
                placement->shards[kept->items[k]].keeper = i;
    }
    return n_owned;
}

static void adopt(sg_run *run, const sg_placement *placement)
{
    run->placed_ms = run->core->now_ms;
    run->largest_share = 1;
    if (placement->spills && !run->spills)
        sg_log(SG_LOG_INFO,
               "job %016" PRIx64 " does not fit in its workers' memory, so they use scratch files",
               run->job->id);
    run->spills = placement->spills;
    for (size_t i = 0; i < run->n_workers; i++) {
        sg_worker_state *worker = run->workers[i];
        /* One that brought its shards along may have too few, so the next review looks at it too. */
        worker->is_settled |= worker->job_key != run->key && placement->workers[i].n_shards;
        if (worker->is_overdue && worker->job_key == run->key && worker->assignment && worker->shards.count)
            sg_indices_move(&worker->overdue.shards, &worker->shards);
        sg_worker_keep_shards(worker);
        worker->shards.count = 0;
        worker->budget = sg_placement_budget(placement, i, run->job->n_records > 0);
        run->largest_share = SG_MAX(run->largest_share, placement->workers[i].work);
    }
    for (uint32_t i = 0; i < run->n_shards; i++)
        if (sg_indices_add(&run->workers[placement->shards[i].owner]->shards, i, NULL) != SG_OK)
            sg_core_out_of_memory(run->core);
}

void sg_run_wait_for(sg_run *run, const char *format, ...)
{
    char text[2 * sizeof run->waiting_for], reason[sizeof run->waiting_for];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    sg_copy_printable(reason, sizeof reason, sg_bytes_of_text(text));
    run->has_logged_wait &= strcmp(reason, run->waiting_for) == 0;
    memcpy(run->waiting_for, reason, sizeof reason);
}

void sg_run_wait_for_overdue(sg_run *run, const sg_worker_state *worker)
{
    sg_run_wait_for(run, "worker %s, whose step is overdue, or for another that can take its place",
                    worker->hello.name);
    run->has_own_need = true;
}

void sg_run_describe_wait(const sg_run *run, char *out, size_t size)
{
    out[0] = '\0';
    if (sg_run_is_waiting(run) && run->has_logged_wait)
        snprintf(out, size, "%s", run->waiting_for);
    if (!run->is_placed || run->core->now_ms < run->step_started_ms + LONG_STEP_MS)
        return;
    for (size_t i = 0; i < run->n_workers && !out[0]; i++)
        if (sg_worker_is_awaited(run->workers[i]) && run->workers[i]->shards.count)
            snprintf(out, size, "worker %s, which is alive and busy with a long step",
                     run->workers[i]->hello.name);
    if (!out[0] && sg_run_awaits_reducers(run))
        snprintf(out, size, "messages between its workers");
    if (!out[0] && run->core->is_computing)
        snprintf(out, size, "the coordinator, which is busy with a long computation");
}

/* Placing at the first worker's arrival would load everything there, only to move most of it again. */
static uint64_t gathered_at_ms(const sg_run *run, size_t n_owned)
{
    const sg_coordinator *core = run->core;
    const sg_job_spec *spec = run->job->spec;
    if (n_owned == run->n_shards || spec->n_holders || run->workers[0]->hello.in_process)
        return 0;
    if (spec->n_workers_expected && run->core->n_workers >= spec->n_workers_expected)
        return 0;
    uint64_t at_ms = core->last_join_ms + SETTLE_MS;
    if (spec->n_workers_expected)
        at_ms = SG_MAX(core->last_join_ms, run->waiting_since_ms) + EXPECTED_MS;
    if (run->is_recovering)
        at_ms = SG_MAX(at_ms, core->started_ms + SG_REJOIN_MS);
    return SG_MIN(at_ms, SG_MAX(run->waiting_since_ms, run->core->workers[0]->joined_ms) + MAX_GATHER_MS);
}

static void lack_memory(sg_run *run, const sg_placement *placement, uint64_t missing_bytes)
{
    double needed_mb = SG_MEGABYTES(sg_placement_least_bytes(placement)), offered_mb = 0;
    bool has_scratch = false;
    for (size_t i = 0; i < placement->n_workers; i++) {
        offered_mb += placement->workers[i].pool == i ? SG_MEGABYTES(placement->workers[i].memory_bytes) : 0;
        has_scratch |= run->workers[i]->hello.has_scratch;
    }
    sg_run_wait_for(
        run,
        "%.0f MB more memory: it needs about %.0f MB, of which each worker needs %.0f MB beside its "
        "shards, and its workers have %.0f MB%s",
        ceil(SG_MEGABYTES(missing_bytes)), ceil(needed_mb),
        SG_MEGABYTES(sg_placement_least_overhead(placement)), offered_mb,
        has_scratch ? "" : " and no folder on a disk for --scratch");
    run->has_own_need = true;
    if (run->core->config.closed && run->core->n_workers >= run->job->spec->n_workers_expected)
        sg_run_fail(run, SG_ENOMEM, "the job does not fit; it takes %s", run->waiting_for);
}

static const sg_worker_state *find_overdue(const sg_run *run)
{
    for (size_t i = 0; i < run->n_workers; i++)
        if (run->workers[i]->is_overdue)
            return run->workers[i];
    return NULL;
}

/* An overdue worker is to blame only if the job would fit with it. */
static void explain_misfit(sg_run *run, sg_placement *placement, uint64_t missing_bytes)
{
    const sg_worker_state *overdue = find_overdue(run);
    if (overdue) {
        describe_workers(run, placement);
        missing_bytes = sg_placement_complete(placement);
    }
    if (overdue && !missing_bytes)
        sg_run_wait_for_overdue(run, overdue);
    else
        lack_memory(run, placement, missing_bytes);
}

/* Taking turns on enough workers is faster than using scratch files on few. False if it has them all. */
static bool ask_for_more_workers(sg_run *run)
{
    if (run->most_workers) {
        sg_worker_count_settle(run, 0);
        return true;
    }
    if (!sg_run_could_have_more_workers(run))
        return false;
    run->job->least_workers = SG_MAX(run->job->least_workers, run->n_workers + (run->n_workers + 1) / 2);
    sg_scheduler_review_soon(run->core);
    sg_run_wait_for(run, "more workers, as it does not fit in the memory of its share");
    return run->share.is_awaited = true;
}

static void try_to_place(sg_run *run)
{
    run->has_own_need = run->read != 0;
    run->share.is_awaited = false;
    if (run->read) {
        sg_run_wait_for(run, "the coordinator to %s",
                        run->read == run->job->read ? "read its stored rounds" : "find its files");
        return;
    }
    if ((run->share.is_awaited = sg_shares_are_awaited(run)))
        return;
    if (run->job->spec->n_holders && !sg_holders_are_present(run))
        return;
    if (run->is_opening) {
        sg_run_wait_for(run, "the coordinator to restore its rounds");
        return;
    }
    if (!run->n_workers) {
        sg_run_wait_for(run, "a worker");
        return;
    }
    sg_placement placement;
    size_t n_owned = describe(run, &placement);
    uint64_t at_ms = gathered_at_ms(run, n_owned), missing_bytes = 0;
    if (n_owned == SIZE_MAX || at_ms > run->core->now_ms) {
        run->place_at_ms = at_ms;
        sg_run_wait_for(run, "more workers to join");
    } else if (((missing_bytes = sg_placement_complete(&placement)) || placement.spills) &&
               ask_for_more_workers(run)) {
        run->place_at_ms = run->core->now_ms + 1;
    } else if (missing_bytes) {
        explain_misfit(run, &placement, missing_bytes);
    } else {
        run->lent.waited_ms += run->lent.n_owners ? run->core->now_ms - run->waiting_since_ms : 0;
        run->lent.n_owners = 0;
        adopt(run, &placement);
        run->waiting_for[0] = '\0';
        sg_run_begin(run);
    }
    sg_pool_release(&placement.pool);
}

bool sg_rebalance_avoid_overdue(sg_run *run)
{
    if (run->job->is_computing)
        return false;
    sg_placement placement;
    bool fits = describe(run, &placement) != SIZE_MAX && !sg_placement_complete(&placement);
    if (fits)
        adopt(run, &placement);
    sg_pool_release(&placement.pool);
    return fits;
}

bool sg_rebalance_still_fits(sg_run *run)
{
    if (run->place_at_ms == SG_NEVER)
        return true;
    run->place_at_ms = SG_NEVER;
    sg_placement placement;
    bool fits = describe(run, &placement) != SIZE_MAX && !sg_placement_complete(&placement) &&
                !(placement.spills && (run->most_workers || sg_run_could_have_more_workers(run)));
    for (uint32_t i = 0; fits && i < run->n_shards; i++)
        fits = sg_indices_contain(&run->workers[placement.shards[i].owner]->shards, i);
    for (size_t i = 0; fits && i < run->n_workers; i++)
        fits = !run->workers[i]->shards.count ||
               sg_placement_allows(&placement, i, run->job->n_records > 0, run->workers[i]->budget);
    sg_pool_release(&placement.pool);
    if (!fits)
        sg_run_suspend(run);
    return fits;
}

static void say_what_is_awaited(sg_run *run)
{
    uint64_t at_ms = sg_run_is_waiting(run) ? run->waiting_since_ms + QUIET_WAIT_MS
                                            : run->step_started_ms + run->remind_after_ms;
    if (sg_run_is_waiting(run) && run->has_logged_wait)
        return;
    if (run->core->now_ms < at_ms) {
        sg_wake_by(run->core, at_ms);
        return;
    }
    run->has_logged_wait = true;
    run->remind_after_ms *= 2;
    char reason[sizeof run->waiting_for];
    sg_run_describe_wait(run, reason, sizeof reason);
    sg_log(SG_LOG_INFO, "job %016" PRIx64 " is waiting for %s", run->job->id, reason);
}

void sg_rebalance_tick(sg_run *run)
{
    bool can_place = run->is_opening || !run->job->is_computing; /* It takes the trainer's estimates. */
    if (can_place && run->is_placed)
        sg_rebalance_still_fits(run);
    if (can_place && !run->is_placed && run->core->now_ms >= run->place_at_ms) {
        run->place_at_ms = SG_NEVER;
        try_to_place(run);
    }
    if (!run->job)
        return;
    if (can_place)
        sg_wake_by(run->core, run->place_at_ms);
    sg_overdue_tick(run);
    say_what_is_awaited(run);
}

static void open_window(sg_run *run)
{
    run->window.is_open = true;
    run->window.opened_ms = run->core->now_ms;
    run->window.first_round = run->job->n_rounds_done;
    run->window.compute_us = 0;
    run->window.least_ms = SG_MAX(run->window.least_ms, FIRST_WINDOW_MS);
    if (run->load_ms_per_work == 0)
        run->load_ms_per_work = (double)(run->core->now_ms - run->placed_ms + 1) / (double)run->largest_share;
    for (size_t i = 0; i < run->n_workers; i++)
        run->workers[i]->window_ms = 0;
}

/* By the time from request to answer, so that a slow link counts as much as a slow processor. */
static void measure_speeds(sg_run *run, uint64_t n_rounds)
{
    for (size_t i = 0; i < run->n_workers; i++) {
        sg_worker_state *worker = run->workers[i];
        if (worker->shards.count)
            worker->speed =
                (double)sg_worker_work(worker) * (double)n_rounds / (double)(worker->window_ms + 1);
    }
}

/* Balances the placement, and says whether the rounds that are left repay twice the loading of what moved. */
static bool balancing_pays(const sg_run *run, sg_placement *placement, double round_ms, double least_gain)
{
    double before = sg_placement_duration(placement);
    double moved_work = (double)SG_MIN(sg_placement_balance(placement), run->largest_share);
    double gain = 1 - sg_placement_duration(placement) / before;
    double n_done = (double)run->job->n_rounds_done, n_left = (double)run->job->n_rounds - n_done;
    double replay_ms_per_work = REPLAY_COST * round_ms * n_done / (double)run->largest_share;
    double cost_ms = moved_work * (run->load_ms_per_work + replay_ms_per_work) + round_ms;
    return gain > least_gain && gain * round_ms * n_left > 2 * cost_ms;
}

/* A slow worker must be slow in two windows running, and each such move doubles the window. */
static bool rebalance(sg_run *run, double round_ms, bool has_newcomer)
{
    sg_placement placement;
    bool pays = describe(run, &placement) != SIZE_MAX && !sg_placement_complete(&placement) &&
                (balancing_pays(run, &placement, round_ms, has_newcomer ? NEWCOMER_GAIN : SPEED_GAIN) ||
                 (run->spills && !placement.spills));
    run->window.n_uneven = pays ? run->window.n_uneven + 1 : 0;
    bool moves = pays && (has_newcomer || run->window.n_uneven > 1);
    if (moves) {
        sg_log(SG_LOG_INFO, "job %016" PRIx64 " moves shards %s", run->job->id,
               has_newcomer ? "to a new worker" : "from slow workers to faster ones");
        run->window.n_uneven = 0;
        run->window.least_ms *= has_newcomer ? 1 : 2;
        run->core->totals.n_rebalances++;
        adopt(run, &placement);
    }
    sg_pool_release(&placement.pool);
    return moves;
}

/* After most_workers has changed. */
static bool change_worker_count(sg_run *run)
{
    sg_placement placement;
    bool fits =
        describe(run, &placement) != SIZE_MAX && !sg_placement_complete(&placement) && !placement.spills;
    if (fits) {
        sg_placement_balance(&placement);
        run->core->totals.n_rebalances++;
        adopt(run, &placement);
    } else if (run->narrowing.n_before) {
        sg_worker_count_settle(run, run->narrowing.limit_before);
    }
    sg_pool_release(&placement.pool);
    return fits;
}

bool sg_rebalance_review(sg_run *run)
{
    if (!run->window.is_open) {
        open_window(run);
        return false;
    }
    bool has_newcomer = false;
    for (size_t i = 0; i < run->n_workers; i++)
        has_newcomer |= !run->workers[i]->is_settled;
    uint64_t elapsed_ms = run->core->now_ms - run->window.opened_ms;
    uint64_t n_rounds = run->job->n_rounds_done - run->window.first_round;
    bool is_full = elapsed_ms >= run->window.least_ms && n_rounds >= MIN_WINDOW_ROUNDS;
    if (!is_full && !(has_newcomer && elapsed_ms >= NEWCOMER_WINDOW_MS))
        return false;
    if (is_full)
        measure_speeds(run, n_rounds);
    for (size_t i = 0; i < run->n_workers; i++)
        run->workers[i]->is_settled = true;
    double round_ms = (double)elapsed_ms / (double)n_rounds,
           compute_share = (double)run->window.compute_us / 1000 / (double)elapsed_ms;
    open_window(run);
    if (is_full && sg_worker_count_review(run, round_ms, compute_share))
        return change_worker_count(run);
    return run->n_workers > 1 && rebalance(run, round_ms, has_newcomer);
}
