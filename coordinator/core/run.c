/* The running job: it asks each step of the members, merges their partials and advances the trainer. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/hash.h"
#include "coordinator/core/state.h"

enum { FIRST_REMINDER_MS = 30 * 1000 };

void sg_run_release(sg_run *run)
{
    free(run->slots);
    sg_accumulator_release(&run->accumulator);
    sg_blob_unref(run->request);
    *run = (sg_run){0};
}

sg_job *sg_run_vacate(sg_coordinator *core)
{
    sg_job *job = core->run.job;
    sg_run_release(&core->run);
    for (size_t i = 0; i < core->n_members; i++)
        sg_member_forget_job(core->members[i]);
    return job;
}

void sg_run_end(sg_coordinator *core, sg_job_state state, const sg_error *failure)
{
    sg_job_end(core, sg_run_vacate(core), state, failure);
}

void sg_run_fail(sg_coordinator *core, sg_status status, const char *format, ...)
{
    sg_error failure = {.status = status};
    va_list args;
    va_start(args, format);
    vsnprintf(failure.message, sizeof failure.message, format, args);
    va_end(args);
    sg_run_end(core, SG_JOB_FAILED, &failure);
}

/* From here on, every partial of an earlier step is stale. */
static int64_t move_stamp(sg_coordinator *core)
{
    sg_accumulator *accumulator = &core->run.accumulator;
    if (sg_accumulator_flush(accumulator, accumulator->stamp, sg_next_stamp(core), &core->fatal) != SG_OK)
        return 0;
    return accumulator->stamp;
}

void sg_run_suspend(sg_coordinator *core)
{
    sg_run *run = &core->run;
    run->plan_at_ms = core->now_ms;
    if (!run->is_placed)
        return;
    run->is_placed = false;
    run->waiting_since_ms = core->now_ms;
    move_stamp(core);
    for (size_t i = 0; i < core->n_members; i++)
        if (core->members[i]->shards.count)
            core->members[i]->question = 0;
}

/* Takes over the trainer's new records. False if the job is over. */
static bool note_progress(sg_coordinator *core, const sg_step *step)
{
    sg_run *run = &core->run;
    sg_job *job = run->job;
    sg_trainer_progress progress = job->type->trainer.progress(job->trainer);
    job->phase = progress.phase;
    job->n_rounds = progress.n_rounds;
    job->n_rounds_done = progress.n_rounds_done;
    if (job->n_records < job->type->trainer.n_records(job->trainer)) {
        while (job->n_records < job->type->trainer.n_records(job->trainer))
            sg_buf_sized(&job->records, job->type->trainer.record(job->trainer, job->n_records++));
        if (job->records.failed)
            sg_core_out_of_memory(core);
        sg_journal_touch(core, job, core->checkpoint_ms);
        for (size_t i = 0; i < run->n_slots; i++)
            run->slots[i].n_kills = 0;
    }
    sg_memory_estimate(core);
    if (!step->request.size)
        sg_run_end(core, SG_JOB_SUCCEEDED, NULL);
    return step->request.size;
}

static void ask(sg_coordinator *core, const sg_step *step)
{
    sg_run *run = &core->run;
    sg_blob_unref(run->request);
    if (sg_blob_copy(step->request, &run->request, NULL) != SG_OK)
        sg_core_out_of_memory(core);
    run->sink = step->sink;
    run->step_started_ms = core->now_ms;
    run->remind_after_ms = FIRST_REMINDER_MS;
    run->slowest_us = 0;
    for (size_t i = 0; i < core->n_members; i++)
        if (core->members[i]->shards.count)
            sg_order_question(core, core->members[i], run->accumulator.stamp);
}

/* The first step of a round. False if the job is over. */
static bool begin_round(sg_coordinator *core, bool sole_owner, sg_step *step)
{
    sg_error err;
    if (core->run.job->type->trainer.begin(core->run.job->trainer, sole_owner, step, &err) == SG_OK)
        return note_progress(core, step);
    sg_run_end(core, SG_JOB_FAILED, &err);
    return false;
}

void sg_run_begin(sg_coordinator *core)
{
    sg_run *run = &core->run;
    size_t n_owners = 0;
    for (size_t i = 0; i < core->n_members; i++)
        n_owners += core->members[i]->shards.count > 0;
    sg_step step;
    if (!begin_round(core, n_owners == 1, &step))
        return;
    run->is_placed = true;
    run->is_recovering = run->window.is_open = false;
    run->pace.n_steps = run->pace.n_rounds = 0;
    core->totals.n_placements++;
    int64_t stamp = move_stamp(core);
    for (size_t i = 0; i < core->n_members; i++) {
        sg_member *member = core->members[i];
        if (member->is_surveyed || !run->job->spec->n_holders)
            member->question = 0;
        if (!member->overdue.shards.count) /* It would drop the step that it may yet answer first. */
            sg_order_assignment(core, member, run->key, stamp);
    }
    ask(core, &step);
}

static void advance(sg_coordinator *core)
{
    sg_run *run = &core->run;
    uint64_t n_rounds_before = run->job->n_rounds_done;
    core->totals.n_steps++;
    core->totals.step_ms += core->now_ms - run->step_started_ms;
    core->totals.compute_us += run->slowest_us;
    move_stamp(core);
    sg_step step;
    sg_error err;
    if (run->job->type->trainer.advance(run->job->trainer, &step, &err) != SG_OK) {
        sg_run_end(core, SG_JOB_FAILED, &err);
        return;
    }
    if (!note_progress(core, &step))
        return;
    bool ends_round = run->job->n_rounds_done > n_rounds_before;
    sg_pace_note_step(&run->pace, ends_round);
    if (ends_round && sg_plan_review(core))
        sg_run_begin(core);
    else if (sg_plan_still_fits(core))
        ask(core, &step);
}

void sg_run_fail_for(sg_coordinator *core, const sg_member *member, sg_status status, sg_bytes text)
{
    sg_error failure = {.status = status};
    sg_copy_printable(failure.message, sizeof failure.message, text);
    /* Bad data reads the same whoever finds it; these depend on the machine. */
    bool is_local =
        status == SG_ENOMEM || status == SG_EIO || status == SG_ECORRUPT || member->hello.holds_data;
    if (is_local && !member->hello.in_process)
        sg_error_prefix(&failure, status, "worker %s", member->hello.name);
    sg_run_end(core, SG_JOB_FAILED, &failure);
}

void sg_run_partial(sg_coordinator *core, sg_member *member, const sg_Result *result, sg_bytes partial)
{
    sg_run *run = &core->run;
    if (!run->is_placed || !member->shards.count || (result->status && result->stamp != member->question)) {
        core->totals.n_stale++;
        return;
    }
    if (result->has_outgrown && member->hello.memory_bytes) {
        sg_memory_outgrown(core, member);
        return;
    }
    if (result->status) {
        sg_run_fail_for(core, member, (sg_status)result->status, partial);
        return;
    }
    sg_update update = {result->stamp, member->shards.items, member->shards.count, partial};
    sg_update_outcome outcome;
    sg_error err;
    if (sg_accumulator_add(&run->accumulator, &update, run->sink, &outcome, &err) != SG_OK) {
        sg_run_fail_for(core, member, err.status, sg_bytes_of_text(err.message));
        return;
    }
    core->totals.n_stale += outcome == SG_UPDATE_STALE;
    core->totals.n_repeated += outcome == SG_UPDATE_REPEATED;
    if (outcome != SG_UPDATE_APPLIED)
        return;
    member->question = 0;
    sg_pace_note_answer(&run->pace, core->now_ms - member->asked_ms);
    member->window_ms += core->now_ms - member->asked_ms;
    member->totals.response_ms += core->now_ms - member->asked_ms;
    member->totals.compute_us += result->compute_us;
    member->totals.n_steps++;
    core->totals.n_partials++;
    core->timing.answered = member;
    core->timing.answered_compute_us = result->compute_us;
    run->slowest_us = SG_MAX(run->slowest_us, result->compute_us);
    if (sg_accumulator_covers(&run->accumulator, run->n_slots))
        advance(core);
}

void sg_run_welcome(sg_coordinator *core, sg_member *member)
{
    sg_run *run = &core->run;
    if (!run->job)
        return;
    /* It lives, so the break in its connection was no shard's doing. */
    for (size_t i = 0; member->job_key == run->key && i < member->shards.count; i++)
        if (member->shards.items[i] < run->n_slots && run->slots[member->shards.items[i]].n_kills)
            run->slots[member->shards.items[i]].n_kills--;
    if (run->is_placed) {
        member->shards.count = 0;
        sg_order_assignment(core, member, run->key, sg_next_stamp(core));
    } else {
        run->plan_at_ms = core->now_ms;
    }
    if (run->job->spec->n_holders && member->hello.holds_data)
        sg_order_question(core, member, sg_next_stamp(core));
}

static void blame_shards(sg_coordinator *core, const sg_member *member)
{
    sg_run *run = &core->run;
    size_t n_suspects = 0;
    uint32_t first = 0;
    for (size_t i = member->shards.count; i-- > 0;) {
        if (++run->slots[member->shards.items[i]].n_kills >= core->config.settings.max_shard_kills) {
            first = member->shards.items[i];
            n_suspects++;
        }
    }
    if (!n_suspects)
        return;
    const char *path = run->slots[first].holder ? NULL : sg_shard_path(run->job->spec->shards[first]);
    char others[64] = "";
    if (n_suspects > 1)
        snprintf(others, sizeof others, ", or one of %zu others beside it,", n_suspects - 1);
    sg_run_fail(core, SG_EINVAL,
                "shard %u (%s)%s has killed %" PRId64
                " workers in a row, the last being %s; see their logs, and "
                "whether they ran out of memory",
                first, path ? path : "held in memory or by a worker", others, run->slots[first].n_kills,
                member->hello.name);
}

void sg_run_farewell(sg_coordinator *core, const sg_member *member, bool has_died)
{
    sg_run *run = &core->run;
    if (!run->job || (run->is_placed && !member->shards.count))
        return;
    if (run->is_placed && has_died && member->question)
        blame_shards(core, member);
    if (run->job)
        sg_run_suspend(core);
}

void sg_run_lay_out(sg_coordinator *core)
{
    sg_run *run = &core->run;
    sg_job *job = run->job;
    sg_error err;
    if (sg_job_slots(job, &run->slots, &run->n_slots, &err) != SG_OK ||
        sg_job_open(core, job, &err) != SG_OK) {
        sg_run_end(core, SG_JOB_FAILED, &err);
        return;
    }
    run->key = sg_hash(sg_draw(job->id ^ job->spec_hash, job->order), sg_buf_bytes(&job->parts)) | 1;
    sg_memory_estimate(core);
    /* A job whose last round is stored needs no worker. */
    sg_step step;
    if (job->n_records)
        begin_round(core, false, &step);
}

void sg_run_prepare(sg_coordinator *core, const sg_error *error)
{
    sg_run *run = &core->run;
    if (error) {
        sg_run_end(core, SG_JOB_FAILED, error);
        return;
    }
    run->plan_at_ms = core->now_ms;
    run->read = sg_journal_load(core, run->job);
    if (!run->read && (!run->job->spec->n_holders || run->job->parts.size))
        sg_run_lay_out(core);
}

static void start(sg_coordinator *core, sg_job *job)
{
    sg_run *run = &core->run;
    *run = (sg_run){.job = job, .is_recovering = job->was_running};
    run->plan_at_ms = run->waiting_since_ms = core->now_ms;
    job->state = SG_JOB_RUNNING;
    job->was_running = false;
    job->aside.waiting_for[0] = '\0';
    job->n_rounds_resumed = job->n_rounds_done;
    sg_journal_touch(core, job, core->checkpoint_ms);
    if (!core->config.closed)
        sg_log(SG_LOG_INFO, "job %016" PRIx64 " %s, with %" PRIu64 " of %" PRIu64 " rounds done", job->id,
               job->n_records ? "resumes" : "starts", job->n_rounds_done, job->n_rounds);
    run->read = sg_reads_check_paths(core, job->spec);
    if (!run->read)
        sg_run_prepare(core, NULL);
    for (size_t i = 0; run->job && job->spec->n_holders && i < core->n_members; i++)
        if (core->members[i]->hello.holds_data)
            sg_order_question(core, core->members[i], sg_next_stamp(core));
}

/* Not before the job's end is durable: until then a crash would have it need their shards again. But the next
 * job may be waiting for an overdue worker to drop its step. */
static void release_members(sg_coordinator *core)
{
    bool releases_all =
        !core->run.job && core->journal.due_ms == SG_NEVER && !core->journal.is_committing_jobs;
    for (size_t i = 0; i < core->n_members; i++) {
        sg_member *member = core->members[i];
        if (member->job_key && member->job_key != core->run.key && (releases_all || member->is_overdue)) {
            member->shards.count = 0;
            sg_order_assignment(core, member, 0, sg_next_stamp(core));
        }
    }
}

void sg_run_tick(sg_coordinator *core)
{
    sg_run *run = &core->run;
    if (run->job)
        sg_plan_tick(core);
    if (run->job)
        sg_queue_review(core);
    for (sg_job *job; !run->job && (job = sg_queue_next(core));) {
        start(core, job);
        if (run->job)
            sg_plan_tick(core);
    }
    release_members(core);
}
