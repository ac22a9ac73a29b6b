/* A running job: it asks each step of the workers, merges their partials and advances the trainer. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

enum { FIRST_REMINDER_MS = 30 * 1000, MOST_KEPT_BUFFERS = 8 };

void sg_run_count_time(sg_run *run)
{
    run->job->running_ms += sg_run_is_waiting(run) ? 0 : run->core->now_ms - run->counted_ms;
    run->counted_ms = run->core->now_ms;
}

void sg_run_end(sg_run *run, sg_job_state state, const sg_error *failure)
{
    sg_coordinator *core = run->core;
    sg_job_end(core, sg_run_vacate(run), state, failure);
}

void sg_run_fail(sg_run *run, sg_status status, const char *format, ...)
{
    sg_error failure = {.status = status};
    va_list args;
    va_start(args, format);
    vsnprintf(failure.message, sizeof failure.message, format, args);
    va_end(args);
    sg_run_end(run, SG_JOB_FAILED, &failure);
}

/* From here on, every partial of an earlier step is stale. */
static int64_t move_stamp(sg_run *run)
{
    sg_accumulator *accumulator = &run->accumulator;
    run->is_asked = false;
    if (sg_accumulator_flush(accumulator, accumulator->stamp, sg_next_stamp(run->core), &run->core->fatal) !=
        SG_OK)
        return 0;
    return accumulator->stamp;
}

void sg_run_suspend(sg_run *run)
{
    run->place_at_ms = run->core->now_ms;
    if (!run->is_placed)
        return;
    sg_run_count_time(run);
    run->is_placed = false;
    run->waiting_since_ms = run->core->now_ms;
    move_stamp(run);
    for (size_t i = 0; i < run->n_workers; i++)
        if (run->workers[i]->shards.count)
            run->workers[i]->awaited_stamp = 0;
}

/* Takes over the trainer's new records. False if the job is over. */
static bool note_progress(sg_run *run, const sg_step *step)
{
    sg_coordinator *core = run->core;
    sg_job *job = run->job;
    sg_trainer_progress progress = job->type->trainer.progress(job->trainer);
    sg_run_count_time(run);
    job->has_timed_out = job->spec->time_limit_ms && job->running_ms >= job->spec->time_limit_ms &&
                         progress.n_rounds_done > job->n_rounds_done && step->request.size;
    bool goes_on = step->request.size && !job->has_timed_out;
    job->phase = job->has_timed_out ? SG_PHASE_DONE : progress.phase;
    job->n_rounds = progress.n_rounds;
    job->n_rounds_done = progress.n_rounds_done;
    assert(job->n_records <= job->type->trainer.n_records(job->trainer));
    if (job->n_records < job->type->trainer.n_records(job->trainer)) {
        while (job->n_records < job->type->trainer.n_records(job->trainer))
            sg_buf_sized(&job->records, job->type->trainer.record(job->trainer, job->n_records++));
        if (job->records.failed)
            sg_core_out_of_memory(core);
        sg_journal_touch(core, job, core->checkpoint_ms);
        for (size_t i = 0; i < run->n_shards; i++)
            run->shards[i].n_kills = 0;
    }
    sg_memory_estimate(run);
    if (!goes_on)
        sg_run_end(run, SG_JOB_SUCCEEDED, NULL);
    return goes_on;
}

static void send_step(sg_run *run)
{
    sg_coordinator *core = run->core;
    size_t n_asked = 0;
    uint64_t due_ms = sg_reducers_due_ms(run);
    if (core->now_ms < due_ms) {
        sg_wake_by(core, due_ms);
        return;
    }
    run->is_asked = true;
    run->reducers = sg_reducers_choose(run);
    run->step_started_ms = core->now_ms;
    sg_send_step(run, sg_reducers_choose_relays(run));
    for (size_t rank = 0; rank < run->n_owners; rank++)
        n_asked += run->owners[rank]->shards.count;
    /* The step can end only if the workers' shards add up to the job's. */
    assert(n_asked == run->n_shards || core->fatal.status != SG_OK);
}

static void ask(sg_run *run, const sg_step *step)
{
    sg_blob_unref(run->request);
    if (sg_blob_copy(step->request, &run->request, NULL) != SG_OK)
        sg_core_out_of_memory(run->core);
    run->sink = step->sink;
    run->reduction = step->reduction;
    run->step_started_ms = run->core->now_ms;
    run->remind_after_ms = FIRST_REMINDER_MS;
    run->slowest_us = run->step_bytes = 0;
    send_step(run);
}

/* Takes over what a computation did to the running job. False if nothing is to follow from it. */
static bool take_outcome(const sg_work *work)
{
    sg_run *run = work->job->run;
    /* The job may have ended, or stepped aside and started again with a trainer that is yet to be made. */
    if (!run || run->is_opening || !work->job->trainer)
        return false;
    if (work->failure.status != SG_OK) {
        sg_run_end(run, SG_JOB_FAILED, &work->failure);
        return false;
    }
    return note_progress(run, &work->step) && !sg_work_is_stale(work);
}

static sg_status begin(sg_work *work, sg_error *err)
{
    return work->job->type->trainer.begin(work->job->trainer, work->sole_owner, &work->step, err);
}

static void begun(sg_coordinator *core, sg_work *work)
{
    (void)core;
    if (take_outcome(work))
        ask(work->job->run, &work->step);
}

void sg_run_begin(sg_run *run)
{
    sg_coordinator *core = run->core;
    if (!SG_GROW(run->owners, run->owners_capacity, run->n_workers)) {
        sg_core_out_of_memory(core);
        return;
    }
    run->n_owners = 0;
    for (size_t i = 0; i < run->n_workers; i++) {
        run->workers[i]->rank = (uint32_t)run->n_owners;
        if (run->workers[i]->shards.count)
            run->owners[run->n_owners++] = run->workers[i];
    }
    assert(run->n_owners > 0 && !run->is_opening);
    core->reducers.review_at_ms = core->now_ms;
    sg_blob_unref(run->request);
    run->request = NULL;
    run->step_started_ms = core->now_ms;
    run->remind_after_ms = FIRST_REMINDER_MS;
    sg_run_count_time(run);
    run->is_placed = true;
    run->is_recovering = run->window.is_open = false;
    run->pace.n_steps = run->pace.n_rounds = 0;
    core->totals.n_placements++;
    run->timing.n_rounds_placed = 0;
    int64_t stamp = move_stamp(run);
    for (size_t i = 0; i < run->n_workers; i++) {
        sg_worker_state *worker = run->workers[i];
        if (worker->has_inventory || !run->job->spec->n_holders)
            worker->awaited_stamp = 0;
        if (!worker->overdue.shards.count) /* It would drop the step that it may yet answer first. */
            sg_send_assignment(core, worker, run->key, stamp);
    }
    sg_work_add(
        core,
        (sg_work){
            .job = run->job, .run = begin, .end = begun, .stamp = stamp, .sole_owner = run->n_owners == 1});
}

/* The step's last partial also brings on the next step. */
static sg_status merge(sg_work *work, sg_error *err)
{
    SG_TRY(work->step.sink.merge(work->step.sink.sum,
                                 (sg_bytes){sg_blob_bytes(work->bytes).data, work->partial_size}, err));
    work->is_merged = true;
    return work->is_last ? work->job->type->trainer.advance(work->job->trainer, &work->step, err) : SG_OK;
}

/* A step with reducers has counted each of those, and any other each shard. */
static bool is_covered(const sg_run *run)
{
    return sg_accumulator_covers(&run->accumulator,
                                 run->reducers ? sg_count_slots(run->reducers) : run->n_shards);
}

static void end_step(sg_run *run, const sg_step *step, bool ends_round)
{
    assert(is_covered(run));
    sg_pace_note_step(&run->pace, ends_round);
    move_stamp(run);
    run->window.compute_us += run->slowest_us;
    if (ends_round && sg_scheduler_end_round(run))
        return;
    if (ends_round && sg_rebalance_review(run))
        sg_run_begin(run);
    else if (sg_rebalance_still_fits(run))
        ask(run, step);
}

static void merged(sg_coordinator *core, sg_work *work)
{
    sg_run *run = work->job->run;
    bool is_current = !sg_work_is_stale(work);
    if (is_current && !work->is_merged) {
        sg_run_fail_for(run, work->worker, work->failure.status, sg_bytes_of_text(work->failure.message));
        return;
    }
    if (is_current && run->reducers) {
        run->timing.have_all_answered = work->is_last;
    } else if (is_current) {
        run->timing.answered = work->worker;
        run->timing.answered_compute_us = work->compute_us;
        /* Fresh pages would each cost a fault, but memory must not grow with the workers. */
        if (work->has_pieces && !work->worker->pieces.data && work->worker->rank < MOST_KEPT_BUFFERS) {
            work->worker->pieces = sg_blob_recycle(work->bytes);
            work->bytes = NULL;
        }
    }
    if (is_current && work->is_last) {
        core->totals.n_steps++;
        run->timing.has_ended_step = true;
        core->totals.step_ms += core->now_ms - run->step_started_ms;
        core->totals.compute_us += run->slowest_us;
    }
    uint64_t n_rounds_before = work->job->n_rounds_done;
    if ((work->is_last || !work->is_merged) && take_outcome(work))
        end_step(run, &work->step, work->job->n_rounds_done > n_rounds_before);
}

void sg_run_fail_for(sg_run *run, const sg_worker_state *worker, sg_status status, sg_bytes text)
{
    sg_error failure = {.status = status};
    sg_copy_printable(failure.message, sizeof failure.message, text);
    /* Bad data reads the same whoever finds it; these depend on the machine. */
    bool is_local =
        status == SG_ENOMEM || status == SG_EIO || status == SG_ECORRUPT || worker->hello.holds_data;
    if (is_local && !worker->hello.in_process)
        sg_error_prefix(&failure, status, "worker %s", worker->hello.name);
    sg_run_end(run, SG_JOB_FAILED, &failure);
}

/* The loop only counts a partial's shards. */
static sg_status merge_later(void *sum, sg_bytes partial, sg_error *err)
{
    (void)sum, (void)partial, (void)err;
    return SG_OK;
}

/* With reducers a worker's own time is all that is known of it. */
static void note_answer(sg_run *run, sg_worker_state *worker, uint64_t compute_us)
{
    sg_coordinator *core = run->core;
    uint64_t before_ms = worker->totals.compute_us / 1000;
    worker->totals.compute_us += compute_us;
    uint64_t response_ms =
        run->reducers ? worker->totals.compute_us / 1000 - before_ms : core->now_ms - worker->asked_ms;
    worker->awaited_stamp = worker->links.idle_ms = 0;
    sg_pace_note_answer(&run->pace, core->now_ms - worker->asked_ms);
    worker->window_ms += response_ms;
    worker->totals.response_ms += response_ms;
    worker->totals.n_steps++;
    core->totals.n_partials++;
    run->slowest_us = SG_MAX(run->slowest_us, compute_us);
}

/* Every worker is needed until the last result, since any reducer may still ask it for more. */
static void note_result(sg_run *run, sg_worker_state *reducer, sg_bytes compute_times)
{
    reducer->links.has_counted = true;
    for (sg_cursor in = sg_cursor_of(compute_times); in.left;) {
        sg_worker_state *timed = run->owners[sg_cursor_below(&in, run->n_owners)];
        timed->links.compute_us = sg_cursor_uint(&in);
    }
    for (size_t rank = 0; is_covered(run) && rank < run->n_owners; rank++)
        note_answer(run, run->owners[rank], run->owners[rank]->links.compute_us);
}

void sg_run_partial(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result, sg_blob *partial)
{
    sg_run *run = worker->run;
    if (!run || !run->is_placed || !run->is_asked || !worker->shards.count ||
        (result->status && result->stamp != worker->awaited_stamp)) {
        core->totals.n_stale++;
        return;
    }
    if (result->has_outgrown && worker->hello.memory_bytes) {
        sg_memory_outgrown(run, worker);
        return;
    }
    if (result->status) {
        sg_run_fail_for(run, worker, (sg_status)result->status, sg_blob_bytes(partial));
        return;
    }
    if (run->reducers && !(run->reducers & worker->links.slot)) {
        core->totals.n_stale++;
        return;
    }
    sg_bytes bytes = sg_blob_bytes(partial);
    size_t partial_size = bytes.size - SG_MIN(result->times_size, bytes.size);
    uint32_t part = (uint32_t)sg_count_slots(run->reducers & (worker->links.slot - 1));
    sg_update update = run->reducers
                           ? (sg_update){result->stamp, &part, 1, bytes}
                           : (sg_update){result->stamp, worker->shards.items, worker->shards.count, bytes};
    sg_update_outcome outcome;
    if (sg_accumulator_add(&run->accumulator, &update, (sg_sink){merge_later}, &outcome, &core->fatal) !=
        SG_OK)
        return;
    core->totals.n_stale += outcome == SG_UPDATE_STALE;
    core->totals.n_repeated += outcome == SG_UPDATE_REPEATED;
    if (outcome != SG_UPDATE_APPLIED)
        return;
    if (run->reducers)
        note_result(run, worker, (sg_bytes){bytes.data + partial_size, bytes.size - partial_size});
    else
        note_answer(run, worker, result->compute_us);
    run->step_bytes += run->reducers ? result->input_bytes : bytes.size;
    assert(run->accumulator.n_covered <= run->n_shards);
    if (is_covered(run))
        sg_reducers_measure(run);
    sg_work_add(core, (sg_work){.job = run->job,
                                .run = merge,
                                .end = merged,
                                .bytes = sg_blob_ref(partial),
                                .partial_size = partial_size,
                                .stamp = run->accumulator.stamp,
                                .worker = worker,
                                .compute_us = result->compute_us,
                                .has_pieces = result->offset > 0,
                                .is_last = is_covered(run),
                                .step.sink = run->reducers ? run->reduction.sink : run->sink});
}

void sg_run_welcome(sg_run *run, sg_worker_state *worker)
{
    sg_coordinator *core = run->core;
    /* It lives, so the break in its connection was no shard's doing. */
    for (size_t i = 0; worker->job_key == run->key && i < worker->shards.count; i++)
        if (worker->shards.items[i] < run->n_shards && run->shards[worker->shards.items[i]].n_kills)
            run->shards[worker->shards.items[i]].n_kills--;
    if (run->is_placed) {
        worker->shards.count = 0;
        sg_send_assignment(core, worker, run->key, sg_next_stamp(core));
    } else {
        run->place_at_ms = core->now_ms;
    }
    if (run->job->spec->n_holders && worker->hello.holds_data)
        sg_send_request(core, worker, sg_next_stamp(core));
}

static void blame_shards(sg_run *run, const sg_worker_state *worker)
{
    size_t n_suspects = 0;
    uint32_t first = 0;
    for (size_t i = worker->shards.count; i-- > 0;) {
        if (++run->shards[worker->shards.items[i]].n_kills >= run->core->config.settings.max_shard_kills) {
            first = worker->shards.items[i];
            n_suspects++;
        }
    }
    if (!n_suspects)
        return;
    const char *path = run->shards[first].holder ? NULL : sg_shard_path(run->job->spec->shards[first]);
    char others[64] = "";
    if (n_suspects > 1)
        snprintf(others, sizeof others, ", or one of %zu others beside it,", n_suspects - 1);
    sg_run_fail(run, SG_EINVAL,
                "shard %u (%s)%s has killed %" PRId64
                " workers in a row, the last being %s; see their logs, and "
                "whether they ran out of memory",
                first, path ? path : "held in memory or by a worker", others, run->shards[first].n_kills,
                worker->hello.name);
}

void sg_run_farewell(sg_run *run, const sg_worker_state *worker, bool has_died)
{
    if (run->is_placed && !worker->shards.count)
        return;
    if (run->is_placed && has_died && worker->awaited_stamp)
        blame_shards(run, worker);
    if (run->job)
        sg_run_suspend(run);
}

/* It begins at once, since a job whose last round is stored needs no worker. */
static sg_status open_job(sg_work *work, sg_error *err)
{
    SG_TRY(sg_job_open(work->job, err));
    return work->job->n_records ? begin(work, err) : SG_OK;
}

static void opened(sg_coordinator *core, sg_work *work)
{
    if (sg_work_is_stale(work))
        return;
    sg_run *run = work->job->run;
    run->is_opening = false;
    run->place_at_ms = core->now_ms;
    if (work->failure.status != SG_OK)
        sg_run_end(run, SG_JOB_FAILED, &work->failure);
    else if (work->job->n_records)
        note_progress(run, &work->step);
    else
        sg_memory_estimate(run);
}

void sg_run_lay_out(sg_run *run)
{
    sg_job *job = run->job;
    sg_error err;
    if (sg_job_shards(job, &run->shards, &run->n_shards, &err) != SG_OK) {
        sg_run_end(run, SG_JOB_FAILED, &err);
        return;
    }
    for (size_t i = 0; job->known_shards && i < run->n_shards; i++) {
        run->shards[i].n_kills = job->known_shards[i].n_kills;
        run->shards[i].unforeseen_bytes = job->known_shards[i].unforeseen_bytes;
    }
    run->key = sg_job_key(job);
    run->data_key = sg_job_data_key(job->spec, sg_buf_bytes(&job->parts));
    run->is_opening = true;
    sg_work_add(run->core, (sg_work){.job = job, .run = open_job, .end = opened, .stamp = move_stamp(run)});
}

void sg_run_prepare(sg_run *run, const sg_error *error)
{
    if (error) {
        sg_run_end(run, SG_JOB_FAILED, error);
        return;
    }
    run->place_at_ms = run->core->now_ms;
    run->read = sg_journal_load(run->core, run->job);
    if (!run->read && (!run->job->spec->n_holders || run->job->parts.size))
        sg_run_lay_out(run);
}

void sg_run_tick(sg_run *run)
{
    sg_run_count_time(run);
    sg_rebalance_tick(run);
    if (run->is_placed && run->request && !run->is_asked)
        send_step(run);
}
