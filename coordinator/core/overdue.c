/* Workers that answer pings but not their step, as on a dead mount.
 *
 * A hung worker cannot be told from a slow one, so an overdue worker is left to compute while other workers
 * are given its shards too. An engine's state lasts for a round, so they begin the round anew. Whoever
 * answers first keeps the shards. An overdue worker gets no others until its task has ended, and each false
 * alarm doubles the job's patience. */
#include <inttypes.h>

#include "coordinator/core/state.h"

enum {
    LEASES_OF_PATIENCE = 2,     /* More than one, so that a frozen worker is lost first. */
    SLOWDOWN_FACTOR = 4,        /* A step may take so many times as long as the longest before it. */
    LEAST_BYTES_PER_MS = 10000, /* The slowest loading that is expected. */
    MAX_DOUBLINGS = 4,
    STEADY_ROUNDS = 2, /* After so many under one placement, loading no longer counts as a precedent. */
};

static uint64_t least_patience_ms(const sg_coordinator *core, const sg_worker_state *worker)
{
    return SG_MAX(LEASES_OF_PATIENCE * core->lease_ms, worker->run ? worker->run->job->least_patience_ms : 0);
}

static bool is_owner(const sg_worker_state *worker)
{
    return worker->run && worker->run->is_placed && worker->shards.count;
}

/* It doubles with each move within a round: a shard that hangs whoever reads it must not take every worker at
 * once. */
static uint64_t patience_ms(const sg_coordinator *core, const sg_worker_state *worker)
{
    const sg_run *run = worker->run;
    if (!run)
        return least_patience_ms(core, worker);
    const sg_pace *pace = &run->pace;
    uint64_t least_ms = least_patience_ms(core, worker) << SG_MIN(pace->n_moves, MAX_DOUBLINGS), n_bytes = 0;
    if (pace->n_rounds >= STEADY_ROUNDS)
        return least_ms + SLOWDOWN_FACTOR * SG_MAX(pace->longest_in_round_ms, pace->longest_in_last_round_ms);
    for (size_t i = 0; is_owner(worker) && i < worker->shards.count; i++)
        n_bytes += run->shards[worker->shards.items[i]].size;
    return least_ms + SLOWDOWN_FACTOR * pace->longest_ms + n_bytes / LEAST_BYTES_PER_MS;
}

void sg_pace_note_answer(sg_pace *pace, uint64_t duration_ms)
{
    pace->longest_ms = SG_MAX(pace->longest_ms, duration_ms);
    pace->longest_in_round_ms = SG_MAX(pace->longest_in_round_ms, duration_ms);
}

void sg_pace_note_step(sg_pace *pace, bool ends_round)
{
    pace->n_steps++;
    if (!ends_round)
        return;
    pace->n_rounds++;
    pace->n_moves = 0;
    pace->longest_in_last_round_ms = pace->longest_in_round_ms;
    pace->longest_in_round_ms = 0;
}

static void mark_overdue(sg_coordinator *core, sg_worker_state *worker)
{
    sg_run *run = worker->run;
    worker->is_overdue = true;
    worker->overdue.patience_ms = worker->awaited_stamp ? least_patience_ms(core, worker) : 0;
    worker->overdue.memory_bytes = is_owner(worker) ? worker->engine_bytes : 0;
    uint64_t movable_bytes = 0;
    for (size_t i = 0; is_owner(worker) && i < worker->shards.count; i++) {
        const sg_job_shard *shard = &run->shards[worker->shards.items[i]];
        worker->overdue.memory_bytes += shard->memory_bytes - shard->movable_bytes;
        movable_bytes += shard->movable_bytes;
    }
    worker->overdue.memory_bytes +=
        SG_MIN(movable_bytes, worker->budget.row_bytes + worker->budget.window_bytes);
    if (run && !run->is_placed)
        run->place_at_ms = core->now_ms;
    sg_scheduler_review_soon(core);
    sg_core_fault(core, "worker %s is overdue: it has been on one step for %.1f s; restart it if it is hung",
                  worker->hello.name, (double)worker->task_ms / 1000);
}

/* Until the others have answered, or are overdue too, the step may be slow everywhere. */
static bool are_only_overdue_awaited(const sg_run *run)
{
    for (size_t i = 0; i < run->n_workers; i++)
        if (is_owner(run->workers[i]) && sg_worker_is_awaited(run->workers[i]) &&
            !run->workers[i]->is_overdue)
            return false;
    return true;
}

void sg_overdue_report(sg_coordinator *core, sg_worker_state *worker, uint64_t task_ms)
{
    sg_run *run = worker->run;
    if (task_ms < worker->task_ms)
        sg_overdue_end(core, worker);
    worker->task_ms = task_ms;
    if (task_ms <= patience_ms(core, worker))
        return;
    if (!worker->is_overdue)
        mark_overdue(core, worker);
    if (!is_owner(worker) || !worker->awaited_stamp || !are_only_overdue_awaited(run) ||
        !sg_rebalance_avoid_overdue(run))
        return;
    sg_log(SG_LOG_INFO, "job %016" PRIx64 " gives the shards of worker %s to others too", run->job->id,
           worker->hello.name);
    run->pace.n_moves++;
    sg_run_begin(run);
}

static void remove_shards(sg_indices *shards, const sg_indices *removed)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < shards->count; i++)
        if (!sg_indices_contain(removed, shards->items[i]))
            shards->items[n_kept++] = shards->items[i];
    shards->count = n_kept;
}

static void give_shards_back(sg_run *run, sg_worker_state *worker)
{
    sg_log(SG_LOG_INFO, "worker %s has answered first, and keeps its shards", worker->hello.name);
    sg_run_suspend(run);
    for (size_t i = 0; i < run->n_workers; i++)
        remove_shards(&run->workers[i]->shards, &worker->overdue.shards);
    sg_indices_move(&worker->shards, &worker->overdue.shards);
    /* Other overdue workers may have ended the same step, and say so only in their next reports. */
    for (size_t i = 0; i < run->n_workers; i++)
        if (run->workers[i]->overdue.shards.count)
            run->place_at_ms = run->core->now_ms + 2 * run->core->ping_interval_ms;
}

void sg_overdue_end(sg_coordinator *core, sg_worker_state *worker)
{
    sg_run *run = worker->run;
    if (!worker->is_overdue)
        return;
    sg_log(SG_LOG_INFO, "worker %s has ended its overdue step", worker->hello.name);
    worker->is_overdue = worker->is_settled = false;
    core->n_joins++;
    sg_scheduler_review_soon(core);
    if (!run)
        return;
    run->job->least_patience_ms = SG_MAX(run->job->least_patience_ms, 2 * worker->overdue.patience_ms);
    bool was_replaced = worker->overdue.shards.count;
    if (was_replaced &&
        run->pace.n_moves) /* Nobody else has ended the round, so the step may just be long. */
        sg_pace_note_answer(&run->pace, worker->task_ms);
    if (was_replaced && !run->pace.n_steps)
        give_shards_back(run, worker);
    else if (!run->is_placed)
        run->place_at_ms = core->now_ms;
    else if (was_replaced)
        sg_send_assignment(core, worker, run->key, sg_next_stamp(core));
    worker->overdue.shards.count = 0;
}

static bool has_stalled_read(const sg_run *run, const sg_worker_state *worker)
{
    return worker->shipment.read && sg_indices_contain(&worker->shards, worker->shipment.shard) &&
           run->core->now_ms > worker->shipment.read_started_ms + least_patience_ms(run->core, worker);
}

void sg_overdue_tick(sg_run *run)
{
    bool was_stuck = run->is_stuck;
    run->is_stuck = false;
    for (size_t i = 0; i < run->n_workers && !run->is_stuck; i++) {
        const sg_worker_state *worker = run->workers[i];
        if (!is_owner(worker) || !worker->awaited_stamp)
            continue;
        run->is_stuck = worker->is_overdue || has_stalled_read(run, worker);
        if (worker->is_overdue)
            sg_run_wait_for_overdue(run, worker);
        else if (run->is_stuck)
            sg_run_wait_for(run, "the coordinator's read of %s, which has stalled",
                            sg_shard_path(run->job->spec->shards[worker->shipment.shard]));
        run->has_own_need |= run->is_stuck;
    }
    if (run->is_stuck && !was_stuck) {
        run->waiting_since_ms = run->core->now_ms;
        run->has_logged_wait = false;
    }
}
